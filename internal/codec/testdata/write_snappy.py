"""Write Blosc arrays with Snappy, which TensorStore has and numcodecs lacks."""

import sys

import numpy as np
import tensorstore

for shuffle in range(3):
    spec = {
        "driver": "zarr",
        "kvstore": {"driver": "file", "path": f"{sys.argv[1]}/{shuffle}"},
        "metadata": {"compressor": {"id": "blosc", "cname": "snappy", "shuffle": shuffle}},
    }
    array = tensorstore.open(spec, create=True, dtype="uint32", shape=[50_000]).result()
    array.write(np.arange(50_000, dtype="uint32") // 9).result()

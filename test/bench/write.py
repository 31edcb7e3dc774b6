"""The Python side of the write benchmark: write.py create|write|digest VOLUME ARRAY SHARDS"""

import hashlib
import itertools
import json
import sys
import time

import numpy as np
import zarr

SHARD = (256, 512, 512)
CHUNK = 64


def main() -> None:
    task, volume, path, shards = sys.argv[1:]
    result: dict[str, float | str] = {}
    if task in ("create", "create_unsharded"):
        shape = (SHARD[0] * int(shards), *SHARD[1:])
        zstd = zarr.codecs.ZstdCodec(level=3)
        shard = SHARD if task == "create" else None
        zarr.create_array(
            path, shape=shape, chunks=(CHUNK,) * 3, shards=shard, dtype="uint16", compressors=zstd, overwrite=True
        )
    elif task == "write":
        values = np.asarray(zarr.open_array(volume, mode="r")[: SHARD[0], : SHARD[1], : SHARD[2]])
        start = time.perf_counter()
        array = zarr.open_array(path, mode="r+")
        for z, y, x in itertools.product(*(range(0, length, CHUNK) for length in array.shape)):
            plane = (slice(y, y + CHUNK), slice(x, x + CHUNK))
            array[z : z + CHUNK, *plane] = values[z % SHARD[0] : z % SHARD[0] + CHUNK, *plane]
        result["Seconds"] = time.perf_counter() - start
    else:
        result["Digest"] = hashlib.sha256(np.ascontiguousarray(zarr.open_array(path, mode="r")[:]).data).hexdigest()
    json.dump(result, sys.stdout)


if __name__ == "__main__":
    main()

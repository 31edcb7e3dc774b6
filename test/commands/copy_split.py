"""Write arrays to split into argv[2], or check that each of their split stores there opens alone."""

import itertools
import sys
import warnings
from pathlib import Path

import numpy as np
import zarr
from zarr.codecs import TransposeCodec

warnings.simplefilter("ignore")
VALUES = np.arange(12 * 2 * 6, dtype="i4").reshape(12, 2, 6) + 1
VALUES[5] = 0  # no store is made for it
NAMES = ["t", "y", "x"]
TRANSPOSED = [TransposeCodec(order=(2, 0, 1))]
ARRAYS = {
    "v2_dots": (2, {"attributes": {"_ARRAY_DIMENSIONS": NAMES}, "order": "F"}),
    "v2_paths": (2, {"chunk_key_encoding": {"name": "v2", "separator": "/"}}),
    "v3_paths": (3, {"dimension_names": NAMES}),
    "v3_dots": (3, {"chunk_key_encoding": {"name": "default", "separator": "."}}),
    "v3_old_keys": (3, {"chunk_key_encoding": {"name": "v2", "separator": "."}, "filters": TRANSPOSED}),
    "v3_sharded": (3, {"shards": (1, 1, 6), "chunks": (1, 1, 2), "filters": TRANSPOSED}),
}
top = Path(sys.argv[2])
for (name, (version, options)), dims in itertools.product(ARRAYS.items(), (1, 2, 3)):
    path = f"{name}_{dims}"
    if sys.argv[1] == "write":
        group = zarr.open_group(top / f"v{version}.zarr", zarr_format=version)
        options = {"chunks": (1, 1, 4)} | options
        if dims == 3:
            options |= {key: (1, 1, 1) for key in ("chunks", "shards") if key in options}
        group.create_array(path, shape=VALUES.shape, dtype="i4", fill_value=0, **options)[...] = VALUES
        print(f"{version} {path}={dims}")
        continue
    for index, (folder, suffix) in itertools.product(
        np.ndindex(VALUES.shape[:dims]), (("parts", ".zarr"), ("zips", ".zarr.zip"))
    ):
        store = top / f"{folder}{version}" / path / ("/".join(map(str, index)) + suffix)
        assert store.exists() == (index[0] != 5), store
        if index[0] in (0, 11):
            array = zarr.open_array(store if store.is_dir() else zarr.storage.ZipStore(store), mode="r")
            np.testing.assert_array_equal(array[...], VALUES[index], err_msg=str(store), strict=True)
            if name == "v2_dots":
                assert array.attrs["_ARRAY_DIMENSIONS"] == NAMES[dims:]
            if name == "v3_paths":
                assert list(array.metadata.dimension_names or ()) == NAMES[dims:]

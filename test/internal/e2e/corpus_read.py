"""Print the manifest's digest of each array path in argv[2:], read with zarr or tensorstore."""

import hashlib
import json
import os
import sys
import warnings

import numpy as np


def read_with_zarr(path):
    import zarr

    version = 3 if os.path.exists(f"{path}/zarr.json") else 2
    array = zarr.open_array(zarr.storage.LocalStore(path, read_only=True), mode="r", zarr_format=version)
    assert array.shards is None, "still sharded"
    return np.asarray(array[...], dtype=array.dtype if array.dtype.kind != "T" else object)


def read_with_zarr2(path):
    import zarr

    assert zarr.__version__.startswith("2."), zarr.__version__
    array = zarr.open_array(path, mode="r")
    assert array.compressor is None and array.order == "C" and array.dtype.byteorder != ">", "not plain"
    chunks = [name for _, _, names in os.walk(path) for name in names if not name.startswith(".")]
    assert len(chunks) == array.nchunks or array.size == 0, "chunks are absent"
    assert len(array.attrs["_ARRAY_DIMENSIONS"]) == array.ndim, "dimensions are unnamed"
    return np.asarray(array[...], dtype=array.dtype)


def read_with_tensorstore(path):
    import tensorstore

    driver = "zarr3" if os.path.exists(f"{path}/zarr.json") else "zarr"
    array = tensorstore.open({"driver": driver, "kvstore": {"driver": "file", "path": path}}, read=True).result()
    return array.read().result()


def digest(values):
    if values.dtype.kind in "OSU":
        data = b"\0".join(v if isinstance(v, bytes) else str(v).encode() for v in values.ravel().tolist())
    else:
        data = values.astype(values.dtype.newbyteorder("<")).tobytes()
    return hashlib.sha256(data).hexdigest()


def main():
    warnings.simplefilter("ignore")
    read = {"zarr2": read_with_zarr2, "zarr3": read_with_zarr, "tensorstore": read_with_tensorstore}[sys.argv[1]]
    digests = {}
    for path in sys.argv[2:]:
        try:
            digests[path] = digest(read(path))
        except Exception as error:
            digests[path] = f"error: {error!r}"
    json.dump(digests, sys.stdout)


if __name__ == "__main__":
    main()

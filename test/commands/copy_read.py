"""Print the digest of each [store, path] in the JSON file argv[2], read with zarr or tensorstore."""

import json
import os
import sys
import warnings
import zipfile

import numpy as np
from corpus_read import digest


def read_with_zarr(store, path):
    import zarr

    if os.path.isdir(store):
        opened = zarr.storage.LocalStore(store, read_only=True)
        is_v3 = os.path.exists(os.path.join(store, path, "zarr.json"))
    else:
        names = check_archive(store)
        opened = zarr.storage.ZipStore(store, mode="r")
        is_v3 = os.path.join(path, "zarr.json") in names
    array = zarr.open_array(opened, path=path, mode="r", zarr_format=3 if is_v3 else 2)
    return np.asarray(array[...], dtype=array.dtype if array.dtype.kind != "T" else object)


def check_archive(store):
    with zipfile.ZipFile(store) as archive:
        names = archive.namelist()
        assert archive.testzip() is None
        assert len(set(names)) == len(names), "a name repeats"
        assert all(entry.compress_type == zipfile.ZIP_STORED for entry in archive.infolist())
    documents = ("zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata")
    ranks = [name.count("/") if os.path.basename(name) in documents else sys.maxsize for name in names]
    assert ranks == sorted(ranks), "metadata must come first, parents before children"
    return names


def read_with_tensorstore(store, path):
    import tensorstore

    kvstore = {"driver": "file", "path": store}
    if not os.path.isdir(store):
        kvstore = {"driver": "zip", "base": kvstore}
    else:
        kvstore["path"] += "/"
    keys = tensorstore.KvStore.open(kvstore).result()
    is_v3 = keys.read(os.path.join(path, "zarr.json")).result().state == "value"
    spec = {"driver": "zarr3" if is_v3 else "zarr", "kvstore": kvstore, "path": path}
    return tensorstore.open(spec, read=True).result().read().result()


def main():
    warnings.simplefilter("ignore")
    read = {"zarr3": read_with_zarr, "tensorstore": read_with_tensorstore}[sys.argv[1]]
    with open(sys.argv[2]) as file:
        arrays = json.load(file)
    digests = []
    for store, path in arrays:
        try:
            digests.append(digest(read(store, path)))
        except Exception as error:
            digests.append(f"error: {error!r}")
    json.dump(digests, sys.stdout)


if __name__ == "__main__":
    main()

"""Read converted stores with real readers: convert_read.py TASK ARG..."""

import json
import sys
import warnings

import numpy as np
from corpus_read import digest, read_with_tensorstore


def read_with_zarr(path):
    import zarr

    array = zarr.open_array(zarr.storage.LocalStore(path) if zarr.__version__ > "3" else path, mode="r")
    return np.asarray(array[...], dtype=array.dtype if array.dtype.kind != "T" else object)


def digests(reader, *paths):
    read = read_with_tensorstore if reader == "tensorstore" else read_with_zarr
    found = {}
    for path in paths:
        try:
            found[path] = digest(read(path))
        except Exception as error:
            found[path] = f"error: {error!r}"
    json.dump(found, sys.stdout)


def same_datasets(*triples):
    """Each triple is a source, what was made of it, and the slices as JSON."""
    import xarray

    for source, result, slices in zip(*[iter(triples)] * 3, strict=True):
        window = {name: slice(*bounds) for name, bounds in json.loads(slices).items()}
        for group in (None, "surface"):
            want = xarray.open_zarr(source, group=group, consolidated=False).isel(window, missing_dims="ignore")
            got = xarray.open_zarr(result, group=group, consolidated=True)
            assert len(want.data_vars) > 0
            xarray.testing.assert_identical(want.load(), got.load())


def storage_order(*paths):
    """Checks shards against the order in which zarr-python itself stores chunks."""
    from zarr.core.indexing import morton_order_coords

    shape = (3, 5, 4)
    orders = {
        "morton": list(morton_order_coords(shape)),
        "lexicographic": list(np.ndindex(shape)),
        "colexicographic": [index[::-1] for index in np.ndindex(shape[::-1])],
    }
    for (name, order), path in zip(orders.items(), paths, strict=True):
        index = np.fromfile(f"{path}/c/0/0/0", "<u8", 2 * len(order)).reshape(*shape, 2)
        offsets, lengths = np.array([index[tuple(chunk)] for chunk in order]).T
        assert offsets[0] == 16 * len(order) + 4 and (offsets[1:] == (offsets + lengths)[:-1]).all(), name


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    globals()[sys.argv[1]](*sys.argv[2:])

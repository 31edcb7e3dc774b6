"""Read the arrays that the JSON file argv[1] lists, and print each that is not as expected."""

import json
import sys
import warnings

import numpy as np
import zarr
from corpus_read import digest


def read(path):
    if path.endswith(".npy"):
        return np.load(path)
    array = zarr.open_array(zarr.storage.LocalStore(path, read_only=True), mode="r")
    return np.asarray(array[...], dtype=array.dtype if array.dtype.kind != "T" else object)


def in_order_of(axes, values):
    """An OME-Zarr image has its axes in a fixed order, whatever the file had."""
    if not axes or not set(axes) <= set("tczyx"):
        return values
    shown = sorted(axes, key="tczyx".index)
    return values.transpose([shown.index(axis) for axis in axes])


warnings.simplefilter("ignore")
with open(sys.argv[1]) as listing:
    expected = json.load(listing)
for path, array in expected.items():
    try:
        values = in_order_of(array["Axes"], read(path))
        assert list(values.shape) == array["Shape"], f"its shape is {values.shape}"
        assert digest(values) == array["SHA256"], f"its {values.dtype} values differ"
    except Exception as error:
        print(f"{path}: {error!r}")

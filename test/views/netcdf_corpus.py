"""Check dataset.nc against the manifest with netCDF4 and h5py. Argv[1] is JSON: the arrays of each mount."""

import json
import sys

import h5py
import netCDF4
import numpy as np
from corpus_read import digest

UNITS = {"days": "D", "seconds": "s", "milliseconds": "ms", "nanoseconds": "ns"}


def restore(values, dtype, units):
    """Undo the mapping of a type."""
    values = np.asarray(values)
    if dtype.startswith(("datetime", "timedelta")):
        return values.astype(f"{dtype.split('[')[0]}[{UNITS[units.split()[0]]}]").astype(dtype)
    if dtype == "bytes" or dtype[0] == "S":
        return np.ascontiguousarray(values).view(f"S{values.shape[-1]}")[..., 0]
    if dtype == "str" or dtype[0] == "U":
        return values.astype(object)
    if dtype[0] == "V":
        return values.astype([(name, values.dtype[name]) for name in values.dtype.names])
    if values.dtype.names:
        return values.view(dtype)
    assert values.dtype == {"bool": "int8", "float16": "float32"}.get(dtype, dtype), values.dtype
    return values.astype(dtype)


def find(group, path):
    for name in path.split("/"):
        group = group[name if name[0].isalnum() or name[0] == "_" or not name[0].isascii() else "_" + name]
    return group


def check(nc, h5, array):
    path = array["Path"] or "array"
    variable = find(nc, path)
    variable.set_auto_maskandscale(False)
    variable.set_auto_chartostring(False)
    for reader, values in ("netCDF4", variable[...]), ("h5py", find(h5, path)[...]):
        values = restore(values, array["Dtype"], getattr(variable, "units", ""))
        assert list(values.shape) == array["Shape"] or (values.shape, array["Shape"]) == ((), [1]), reader
        assert digest(values) == array["SHA256"], reader


for file, case in json.load(open(sys.argv[1])).items():  # noqa: SIM115
    with netCDF4.Dataset(file) as nc, h5py.File(file) as h5:
        for array in case["Arrays"]:
            try:
                check(nc, h5, array)
            except Exception as error:
                print(f"{case['Name']}, {array['Path']}: {error!r}")

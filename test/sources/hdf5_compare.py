"""Compares each file of a folder with the group of its name in some stores: hdf5_compare.py FOLDER STORE..."""

import json
import sys
import warnings
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import xarray as xr
import zarr

warnings.simplefilter("ignore")


def plain(value):
    """Returns an attribute as JSON has it."""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, np.void):
        return {name: plain(value[name]) for name in value.dtype.names}
    if isinstance(value, np.ndarray | list):
        return [plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def compare_attributes(want, node):
    got = {name: value for name, value in node.attrs.items() if name not in ("_nc_schema", "_FillValue")}
    want = {name: plain(value) for name, value in want.items() if name != "_FillValue"}
    assert json.dumps(got, sort_keys=True) == json.dumps(want, sort_keys=True), (node, got, want)


def compare_values(want, got, where):
    assert got.shape == want.shape, (where, got.shape, want.shape)
    if want.dtype.names:
        assert got.dtype.names == want.dtype.names, where
        for name in want.dtype.names:
            compare_values(want[name], got[name], where)
    elif want.dtype.kind in "OU":
        assert [str(text) for text in got.flat] == [plain(text) for text in want.flat], (where, got, want)
    else:
        assert got.dtype.str[1:] == want.dtype.str[1:], (where, got.dtype, want.dtype)
        assert got.astype(want.dtype).tobytes() == want.tobytes(), (where, got, want)


def read(array, dtype):
    """Reads only the stored chunks of a sparse array, since zarr-python takes long over each absent one."""
    if array.nchunks < 2000:
        return np.asarray(array[...], dtype if array.shape == () and dtype.kind in "SO" else None)
    values, chunks = np.full(array.shape, array.fill_value, array.dtype), Path(array.store.root, array.path, "c")
    assert array.chunks == (1, 1)
    for key in chunks.glob("*/*"):
        index = tuple(map(int, key.relative_to(chunks).parts))
        values[index] = array[index]
    return values


def compare_hdf5(source, group):
    compare_attributes(source.attrs, group)
    members = {name: source.get(name) for name in source}
    members = {name: member for name, member in members.items() if isinstance(member, h5py.Group | h5py.Dataset)}
    shown = dict(group.members())
    assert sorted(shown) == sorted(members), (group, sorted(shown), sorted(members))
    for name, member in members.items():
        if isinstance(member, h5py.Group):
            compare_hdf5(member, shown[name])
        else:
            compare_attributes(member.attrs, shown[name])
            compare_values(member[...], read(shown[name], member.dtype), shown[name])


def compare_netcdf(source, group):
    source.set_auto_maskandscale(False)
    compare_attributes(source.__dict__, group)
    shown, schema = dict(group.members()), group.attrs["_nc_schema"]
    assert sorted(shown) == sorted([*source.variables, *source.groups]), group
    assert [v["name"] for v in schema.get("variables", [])] == list(source.variables), group
    dimensions = [(d["name"], d.get("unlimited", False)) for d in schema.get("dimensions", [])]
    assert dimensions == [(name, d.isunlimited()) for name, d in source.dimensions.items()], group
    for name, variable in source.variables.items():
        array, want = shown[name], np.asarray(variable[...], "O" if variable.dtype is str else None)
        assert (array.metadata.dimension_names or ()) == variable.dimensions, array
        compare_attributes(variable.__dict__, array)
        compare_values(want, read(array, want.dtype), array)
    for name, child in source.groups.items():
        compare_netcdf(child, shown[name])


def compare_in_xarray(path, store):
    want, got = xr.open_groups(path, engine="netcdf4"), xr.open_groups(store, engine="zarr", consolidated=False)
    assert sorted(got) == sorted(want)
    for name in want:
        xr.testing.assert_identical(got[name].load(), want[name].load())


folder, *stores = map(Path, sys.argv[1:])
for path in sorted(folder.iterdir()):
    # Converted, the sparse arrays of the large files would take zarr-python too long.
    for store in stores[:1] if path.name.startswith("large") else stores:
        group = zarr.open_group(store / path.name, mode="r", use_consolidated=False)
        if path.suffix == ".nc":
            with netCDF4.Dataset(path) as source:
                compare_netcdf(source, group)
        else:
            # HDF5 writes to a file to read the fill value of strings, so it gets a copy in memory.
            with h5py.File(path, "r+", driver="core", backing_store=False) as source:
                compare_hdf5(source, group)
    if path.suffix == ".nc":
        compare_in_xarray(path, stores[-1] / path.name)
    print(path.name)

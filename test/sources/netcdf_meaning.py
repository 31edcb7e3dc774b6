"""Writes random netCDF files, and compares what zarrfs makes of them with the originals."""

import subprocess
import sys
import warnings
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import xarray
import zarr

CLASSIC_TYPES = ["i1", "i2", "i4", "f4", "f8"]
ALL_TYPES = [*CLASSIC_TYPES, "u1", "u2", "u4", "i8", "u8"]
FORMATS = {
    "NETCDF3_CLASSIC": CLASSIC_TYPES,
    "NETCDF3_64BIT_OFFSET": CLASSIC_TYPES,
    "NETCDF3_64BIT_DATA": ALL_TYPES,
    "NETCDF4": ALL_TYPES,
}
TEXTS = ["", "K", "m s⁻¹", "NaN", '{"a": 1}', b"\xb0C \xe2\x82"]


def numbers(random, dtype, shape):
    if dtype[0] == "f":
        return random.normal(0, 100, shape).astype(dtype)
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def pick(random, choices):
    return choices[random.integers(len(choices))]


def add_attributes(random, target, types, has_strings):
    for name in random.permutation(["z", "a", "größe", "m m", "b"])[: random.integers(6)]:
        kind, dtype = random.integers(6), pick(random, types)
        if kind == 0 and has_strings:
            target.setncattr_string(name, ["one", "zwölf", ""][: random.integers(1, 4)])
        elif kind <= 1:
            target.setncattr(name, pick(random, TEXTS))
        elif kind == 2:
            target.setncattr(
                name, np.array([np.nan, -np.inf, 0.1], pick(random, ["f4", "f8"]))[: random.integers(1, 4)]
            )
        else:
            target.setncattr(name, numbers(random, dtype, random.integers(4)))


def add_variable(random, group, name, lengths, types):
    is_netcdf4 = group.data_model == "NETCDF4"
    dimensions = [d for d in ["step", "y", "x"] if random.random() < 0.6]
    if is_netcdf4:
        random.shuffle(dimensions)
    dtype = pick(random, [*types, "S1", *(["str"] if is_netcdf4 else [])])
    if dtype == "S1":
        dimensions.append("letters")
    shape = [lengths[d] for d in dimensions]
    if dtype == "S1":
        values, fill = random.choice([b"a", b"b", b"c"], shape), pick(random, [None, b"x"])
    elif dtype == "str":
        values, fill = np.array(random.choice(["a", "zwölf", "NA"], shape), object), pick(random, [None, "NA"])
    else:
        values = np.array(numbers(random, dtype, shape))
        fill = pick(random, [None, np.nan if dtype[0] == "f" else 7, *values.flat[:1]])
    options = {}
    if dtype[0] == "f" and is_netcdf4:
        options = pick(random, [{}, {"least_significant_digit": 1}, {"significant_digits": 3}])
    variable = group.createVariable(name, str if dtype == "str" else dtype, dimensions, fill_value=fill, **options)
    variable.set_auto_maskandscale(False)
    if values.size:
        variable[tuple(slice(0, length) for length in shape) or ...] = values
    add_attributes(random, variable, types, is_netcdf4)
    if dtype in ("i1", "i2") and random.random() < 0.5:
        variable._Unsigned = "true"
    if dtype in ("i1", "i2") and random.random() < 0.5:
        variable.scale_factor, variable.add_offset = 0.01, 273.15
    if dtype[0] == "f" and random.random() < 0.3:
        variable.missing_value = np.array(-999, dtype)


def write(folder, count):
    for seed in range(int(count)):
        random, model = np.random.default_rng(seed), list(FORMATS)[seed % len(FORMATS)]
        types = FORMATS[model]
        with netCDF4.Dataset(Path(folder, f"{seed}.nc"), "w", format=model) as root:
            lengths = {"step": pick(random, [0, 1, 5, 5]), "x": 3, "y": 1, "letters": 3, "spare": 2}
            is_unlimited = lengths["step"] == 0 or random.random() < 0.7
            for name in random.permutation(list(lengths)):
                root.createDimension(name, None if name == "step" and is_unlimited else lengths[name])
            step = root.createVariable(pick(random, ["step", "when"]), "f8", ["step"])
            step[:] = np.arange(lengths["step"])
            step.units = "days since 2000-01-01"
            groups = [root]
            if model == "NETCDF4":
                groups += [root.createGroup(path) for path in ["second", "first", "first/below"]]
            for group in groups:
                add_attributes(random, group, types, model == "NETCDF4")
                for name in random.permutation(["t", "q", "höhe", "a b", "u", "v"])[: random.integers(1, 7)]:
                    add_variable(random, group, name, lengths, types)


def compare_stored(group, store):
    """Compares each value and attribute as it is stored."""
    assert set(group.variables) == set(store.array_keys())
    for original, node in [(group, store), *((v, store[name]) for name, v in group.variables.items())]:
        for name in set(original.ncattrs()) - {"_FillValue", "least_significant_digit"}:
            np.testing.assert_array_equal(node.attrs[name], original.getncattr(name), err_msg=name)
    for name, variable in group.variables.items():
        variable.set_auto_maskandscale(False)
        assert variable.dtype in (str, store[name].dtype), name
        np.testing.assert_array_equal(np.array(store[name][...], object), np.array(variable[...], object), err_msg=name)
    for name, child in group.groups.items():
        compare_stored(child, store[name])


def dump(path):
    return subprocess.run(["ncdump", "-n", "file", path], check=True, capture_output=True).stdout.splitlines()


def compare(folder, converted, files):
    """Each file of the folder is a group of the converted store, and files is the files view of that."""
    for path in sorted(Path(folder).glob("*.nc")):
        print(path.name, file=sys.stderr)
        store = Path(converted, path.stem)
        with netCDF4.Dataset(path) as original:
            compare_stored(original, zarr.open_group(store, mode="r"))
            is_classic = original.data_model in ("NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET")
        with xarray.open_datatree(path, engine="netcdf4") as want:
            xarray.testing.assert_identical(xarray.open_datatree(store, engine="zarr"), want)
        want = dump(path)
        for name in ["dataset.nc", "dataset.classic.nc"][: 1 + is_classic]:
            got = dump(Path(files, path.stem, name))
            assert got == want, (name, next((a, b) for a, b in zip([*got, ""], [*want, ""], strict=False) if a != b))


def write_series(folder, model):
    """Writes months of unequal length as CDO would, with variables that are not in the order of their names."""
    start = 0
    for month, days in [(9, 30), (10, 31), (11, 29)]:
        with netCDF4.Dataset(Path(folder, f"month{month}.nc"), "w", format=model) as file:
            for name, values, units in [
                ("time", start + np.arange(days), "days since 2000-09-01"),
                ("lon", np.arange(7) * 10, "degrees_east"),
                ("lat", np.arange(5) * 10, "degrees_north"),
            ]:
                file.createDimension(name, None if name == "time" else len(values))
                file.createVariable(name, "f8", [name])[:] = values
                file[name].units = units
            for name, dtype in [("z", "f4"), ("t2m", "i2"), ("a", "f8")]:
                variable = file.createVariable(name, dtype, ["time", "lat", "lon"], fill_value=-999)
                if name == "t2m":
                    variable.scale_factor, variable.add_offset = np.float32(0.01), np.float32(0.1)
                variable[:] = np.ma.masked_less(np.random.default_rng(month).normal(0, 9, (days, 5, 7)), -9)
        start += days


def write_records(path):
    """Writes more than a million records of 12 bytes, which netCDF-C would take long over."""
    count = 1_299_709
    with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("n", None)
        for name, dtype in [("a", "i1"), ("b", "i4"), ("c", "i2")]:
            file.createVariable(name, dtype, ["n"])[0] = 0
    header = Path(path).read_bytes()[:-12]
    records = np.zeros(count, [("a", "i1", 4), ("b", ">i4"), ("c", ">i2", 2)])
    records["b"] = np.arange(count)
    Path(path).write_bytes(header[:4] + count.to_bytes(4) + header[8:] + records.tobytes())


def write_all(folder, count):
    for name in ["random", "series"]:
        Path(folder, name).mkdir()
    write(Path(folder, "random"), count)
    write_series(Path(folder, "series"), "NETCDF3_64BIT_OFFSET")
    with h5py.File(Path(folder, "unsupported.h5"), "w") as file:
        file["fine"] = np.arange(3)
        file.create_dataset("packed", data=np.arange(100), scaleoffset=0)
    with netCDF4.Dataset(Path(folder, "maps.nc"), "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("time", None)
        file.createDimension("cell", 400_000)
        file.createVariable("map", "i1", ["time", "cell"])
        file.createVariable("time", "i4", ["time"])[:] = np.arange(20)
    write_records(Path(folder, "records.nc"))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    globals()[sys.argv[1]](*sys.argv[2:])

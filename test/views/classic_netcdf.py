"""Writes stores beside xarray's netCDF-3 files of the same data, and compares those with dataset.classic.nc."""

import sys
import warnings

import netCDF4
import numpy as np
import xarray as xr
import zarr
from scipy.io import netcdf_file

warnings.simplefilter("ignore")
random = np.random.default_rng(1)


def climate():
    shape, axes = (7, 5, 9), ("time", "lat", "lon")
    rain = random.random(shape).astype("f4")
    rain[2, 1] = np.nan
    data = xr.Dataset(
        {
            "rain": (axes, rain, {"units": "mm"}),
            "temperature": (axes, random.integers(-3000, 3000, shape) / 100),
            "cover": (axes, random.integers(0, 101, shape).astype("u1")),
            "height": (axes[1:], random.integers(0, 9000, shape[1:])),
        },
        {
            "time": xr.date_range("2020-02-27", periods=7, freq="12h", calendar="noleap", use_cftime=True),
            "lat": ("lat", np.linspace(-40, 40, 5), {"units": "degrees_north"}),
            "lon": ("lon", np.arange(9) * 40.0, {"units": "degrees_east"}),
        },
        {"title": "Zürich", "number": 3, "numbers": [1.5, 2], "NAME": "kept"},
    )
    data.temperature.encoding = {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -32767}
    return data


def types():
    names = "bool", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"
    variables = {f"{name}_": (("time", "x"), random.integers(0, 100, (2, 3)).astype(name)) for name in names}
    variables |= {
        "text": ("x", np.array(["é", "東京", ""], object)),
        "fixed": (("time", "x"), np.array([["a", "éé", "c"]] * 2)),
        "bytes": ("x", np.array([b"ab", b"c", b""])),
        "scalar": ((), np.int64(-5)),
        "flags": ("x", np.array([1, 2, 1], "u1"), {"flag_values": np.array([1, 2], "u1")}),
    }
    return xr.Dataset(variables, {"time": np.array(["2020-01-01", "2020-01-03"], "M8[ns]")})


def lone():
    return xr.Dataset({"v": (("time", "x"), np.arange(15, dtype="i2").reshape(5, 3))})


LIKE_XARRAY = {"climate": (climate, 3), "climate2": (climate, 2), "types": (types, 3), "lone": (lone, 3)}
# What xarray refuses to write, and the type that holds it.
WIDE = {
    "u1": (np.array([0, 200, 255], "u1"), "i2"),
    "u2": (np.array([0, 40000, 65534], "u2"), "i4"),
    "u4": (np.array([0, 2**31, 2**32 - 2], "u4"), "f8"),
    "i8": (np.array([-(2**40), 0, 2**62], "i8"), "f8"),
    "u8": (np.array([0, 1, 2**63], "u8"), "f8"),
    "f2": (np.array([0, 1.5, 65504], "f2"), "f4"),
    "dates": (np.array(["2020-01-01", "2021-01-01T06", "1960-01-01"], "M8[ns]"), "i4"),
    "late": (np.array(["2100-01-01", "NaT", "2020-01-01T00:00:00.5"], "M8[ns]"), "f8"),
    "spans": (np.array([1, 2, 3], "m8[h]").astype("m8[ns]"), "i4"),
}


def add(group, name, dimensions, data, **attributes):
    group.create_array(name, data=data, dimension_names=dimensions, attributes=attributes)


def write(source):
    for name, (make, zarr_format) in LIKE_XARRAY.items():
        data = make()
        data.to_netcdf(f"{source}/{name}.nc", format="NETCDF3_64BIT", engine="netcdf4", unlimited_dims=["time"])
        chunks = {name: {"chunks": (3, 2, 4)} for name in data if data[name].ndim == 3}
        encoding = {name: data[name].encoding | chunks[name] for name in chunks}
        data.to_zarr(f"{source}/{name}", zarr_format=zarr_format, encoding=encoding)
    wide = zarr.open_group(f"{source}/wide", attributes={"big": 2**40, "huge": 2**63 + 1, "texts": ["a", "b"]})
    for name, (data, _) in WIDE.items():
        add(wide, name, ["x"], data)
    add(wide, "masked", ["x"], np.array([1, 255, 3], "u1"), _FillValue=255)
    add(wide, "masked8", ["x"], np.array([1, 2 - 2**63, 3]), _FillValue=2 - 2**63)
    add(wide, "signed", ["x"], np.array([1, 255, 3], "u1"), _Unsigned="false")
    add(wide, "inexact", ["x"], np.array([0, 1, 2**53 + 1]))
    add(wide, "complex", ["x"], np.zeros(3, "c8"))
    add(wide, "last", ["x", "time"], np.arange(6.0).reshape(3, 2))
    wide.create_array("empty", shape=(3, 0), dtype="f4", dimension_names=["x", "none"])
    wide.create_group("below")
    huge = zarr.open_group(f"{source}/huge")
    add(huge, "time", ["time"], np.array([0, 2**53 + 1]), units="ns since 2020-01-01")
    field = huge.create_array(
        "field", shape=(2, 50_000, 50_000), chunks=(1, 100, 100), dtype="u2", dimension_names=["time", "y", "x"]
    )
    field[1, -1, -2:] = [7, 65000]


def compare_stored(ours, theirs):
    """Compares types, values and attributes as they are in the files."""
    assert (ours.version_byte, ours.dimensions) == (2, theirs.dimensions), (ours.dimensions, theirs.dimensions)
    assert ours.variables.keys() == theirs.variables.keys()
    pairs = [("/", ours, theirs)] + [(name, ours.variables[name], want) for name, want in theirs.variables.items()]
    for name, got, want in pairs:
        if name != "/":
            assert got.dimensions == want.dimensions, name
            np.testing.assert_array_equal(got.data, want.data, name, strict=True)
        assert got._attributes.keys() == want._attributes.keys(), (name, got._attributes, want._attributes)
        for key, value in want._attributes.items():
            np.testing.assert_array_equal(got._attributes[key], value, f"{name}:{key}", strict=True)


def check(source, mount):
    for name in LIKE_XARRAY:
        ours, theirs = f"{mount}/{name}/dataset.classic.nc", f"{source}/{name}.nc"
        for mmap in True, False:
            compare_stored(netcdf_file(ours, mmap=mmap), netcdf_file(theirs, mmap=False))
        for engine in "scipy", "netcdf4":
            xr.testing.assert_identical(xr.open_dataset(ours, engine=engine), xr.open_dataset(theirs, engine=engine))

    for engine in "scipy", "netcdf4":
        wide = xr.open_dataset(f"{mount}/wide/dataset.classic.nc", engine=engine)
        assert set(wide) == {*WIDE, "masked", "masked8", "signed", "last"}, list(wide)
        for name, (data, dtype) in WIDE.items():
            assert wide[name].encoding["dtype"].str[1:] == dtype, (name, wide[name].encoding)
            np.testing.assert_array_equal(wide[name].values, data, name)
        for name, want in ("masked", [1, np.nan, 3]), ("masked8", [1, np.nan, 3]), ("signed", [1, -1, 3]):
            np.testing.assert_array_equal(wide[name].values, want, name)
        assert wide["last"].values.tolist() == [[0, 1], [2, 3], [4, 5]]
        assert wide.attrs == {"big": 2**40, "huge": str(2**63 + 1), "texts": '["a","b"]'}, wide.attrs
    assert not netcdf_file(f"{mount}/wide/below/dataset.classic.nc").variables

    huge = netCDF4.Dataset(f"{mount}/huge/dataset.classic.nc")
    assert huge.file_format == "NETCDF3_64BIT_DATA" and huge.dimensions["time"].isunlimited()
    assert huge["time"][:].tolist() == [0, 2**53 + 1]
    assert huge["field"].dtype == "u2" and huge["field"][1, -1, -3:].tolist() == [0, 7, 65000]


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](*sys.argv[2:])

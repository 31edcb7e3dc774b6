"""Write sources for a layout's arrays ("write DIR"), or check its mount ("check DIR MOUNT FORMAT")."""

import sys

import numpy as np
import xarray as xr
import zarr

LON = -179.5 + 30.0 * np.arange(12)
FILES = {
    "c": np.arange(3 * 400 * 500, dtype="f4").reshape(3, 400, 500),
    "fortran": np.asfortranarray(np.arange(300 * 7 * 110, dtype=">i8").reshape(300, 7, 110)),
    "scalar": np.array(2.5),
    "empty": np.zeros((0, 3), "u1"),
    "text": np.array(["a", "温度"]),
    "record": np.array([(1, 2.5), (3, 4.5)], dtype=[("it's (é)", ">i2"), ("L", "f4")]),
}


def year(number):
    time = xr.date_range(f"{number}-01-01", periods=5 + number % 7, freq="D")
    rain = np.random.default_rng(number).random((len(time), 12)).astype("f4")
    rain[1, 2] = np.nan
    bounds = np.stack([time.values, time.values + np.timedelta64(1, "D")], axis=1)
    dataset = xr.Dataset({"rain": (("time", "lon"), rain), "time_bnds": (("time", "nv"), bounds)}, {"time": time})
    dataset.time.attrs["bounds"] = "time_bnds"
    dataset.time.encoding["units"] = f"days since {number}-01-01"
    return dataset


def write(folder):
    for name, values in FILES.items():
        np.save(f"{folder}/{name}.npy", values)
    missing = {"_FillValue": -9.0}
    year(2020).to_zarr(f"{folder}/2020.zarr", zarr_format=2, encoding={"rain": {"chunks": (4, 5), **missing}})
    sharded = {"chunks": (2, 3), "shards": (4, 6), **missing}
    year(2021).to_zarr(f"{folder}/2021.zarr", zarr_format=3, encoding={"rain": sharded})
    with zarr.storage.ZipStore(f"{folder}/2022.zip", mode="w") as archive:
        year(2022).to_zarr(archive, zarr_format=3, consolidated=False, encoding={"rain": missing})
    for version in 2, 3:
        base = xr.Dataset({"height": ("lon", np.arange(12))}, attrs={"title": "é"})
        base.to_zarr(f"{folder}/base{version}.zarr", zarr_format=version, consolidated=True)
        base.to_zarr(f"{folder}/part{version}.zarr", zarr_format=version, consolidated=True)


def check(_, mount, version):
    want = xr.concat([year(number) for number in (2020, 2021, 2022)], "time").assign_coords(lon=LON)
    want = want.assign(height=("lon", np.arange(12)), level=((), 850), code=(("two", "nv"), [[1, np.nan], [3, 4]]))
    want = want.assign(name=("two", np.array(["é", "007"], object))).assign_attrs(title="é")
    want.lon.attrs = {"units": "degrees_east", "valid_range": [-180, 180.0]}
    for consolidated in True, False:
        xr.testing.assert_identical(xr.open_zarr(mount, consolidated=consolidated).load(), want)
        top = zarr.open_group(mount, mode="r", use_consolidated=consolidated)
        assert top.metadata.zarr_format == int(version)
        members = dict(top.members(max_depth=None))
        for name, values in FILES.items():
            np.testing.assert_array_equal(
                members[f"files/npy/{name}"][...], values.astype(values.dtype.newbyteorder("<"))
            )
        assert members["files/npy/fortran"].chunks == (17, 7, 110)
        assert {"part/height", "part/day"} <= set(members)
    days = xr.open_zarr(f"{mount}/part", consolidated=True).day.values
    np.testing.assert_array_equal(days, np.arange("2020-02-27", "2020-03-04", 2, dtype="M8[D]"))


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](*sys.argv[2:])

"""Writes stores with faulty attributes, and checks what xarray makes of them once a layout has mended them."""

import sys
import warnings
from pathlib import Path

import numpy as np
import xarray as xr
import zarr

warnings.simplefilter("ignore")
# The second chunk of rain is all zeros, and that of heat all NaN, so neither is stored.
RAIN = np.array([1, -999, 0, 0], "i2")
HEAT = np.array([-999, 2.5, np.nan, np.nan], "f4")
COUNT = np.array([1, 7, 7, 7], "u1")


def write(folder):
    for zarr_format in 2, 3:
        data = xr.Dataset(
            {"rain": ("x", RAIN, {"units": "m", "junk": 1}), "heat": ("x", HEAT), "count": ("x", COUNT)},
            attrs={"kept": 1},
        )
        fills = {"rain": {"_FillValue": 0}, "heat": {}, "count": {"_FillValue": 7}}
        encoding = {name: fill | {"chunks": 2} for name, fill in fills.items()}
        data.to_zarr(
            f"{folder}/{zarr_format}.zarr", zarr_format=zarr_format, encoding=encoding, write_empty_chunks=False
        )
    assert not any(Path(f"{folder}/2.zarr/{name}/1").exists() for name in fills)


def check_mended(data):
    np.testing.assert_array_equal(data.rain, [1, np.nan, 0, 0])
    np.testing.assert_array_equal(data.heat, [np.nan, 2.5, np.nan, np.nan])
    np.testing.assert_array_equal(data["count"], COUNT)
    np.testing.assert_array_equal(data.level, [1, np.nan])
    assert data.rain.attrs == {"units": "mm"} and data.attrs == {"kept": 1, "title": "Zürich"}, data


def check(*paths):
    for path in paths:
        if path.endswith(".nc"):
            check_mended(xr.open_dataset(path))
        else:
            check_mended(xr.open_zarr(path, consolidated=True))
            check_mended(xr.open_zarr(path, consolidated=False))


def edit(mount):
    group = zarr.open_group(mount, mode="r+", use_consolidated=False)
    group.attrs["own"] = 2
    group["rain"].attrs["own"] = 3
    group["heat"].append(np.array([4, 5], "f4"))
    zarr.consolidate_metadata(mount)
    assert zarr.open_group(mount, mode="r")["rain"].attrs["units"] == "mm"


def check_edited(store):
    for consolidated in True, False:
        stored = zarr.open_group(store, mode="r", use_consolidated=consolidated)
        assert dict(stored.attrs) == {"kept": 1, "own": 2}, dict(stored.attrs)
        assert {"units": "m", "junk": 1, "own": 3}.items() <= dict(stored["rain"].attrs).items()
        assert stored["heat"].shape == (6,) and np.isnan(stored["heat"].fill_value) and stored["rain"].fill_value == 0
        assert stored["rain"].attrs.get("_FillValue", 0) == 0
        assert stored["heat"].attrs.get("_FillValue", "AAAAAAAA+H8=") == "AAAAAAAA+H8="  # NaN, as xarray spells it


if __name__ == "__main__":
    {"write": write, "check": check, "edit": edit, "edited": check_edited}[sys.argv[1]](*sys.argv[2:])

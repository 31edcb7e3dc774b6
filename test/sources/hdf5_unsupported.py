"""Checks that arrays which are not supported cost xarray only themselves."""

import contextlib
import sys

import xarray as xr

dataset = xr.open_zarr(sys.argv[1], chunks=None, consolidated=False)
assert dataset["sound"].values.tobytes() == b"abc"
assert "szip" in dataset["szip"].attrs["zarrfs_unsupported"]
for name in set(dataset.data_vars) - {"sound"}:
    with contextlib.suppress(OSError):
        print(name, "was read as", dataset[name].values)

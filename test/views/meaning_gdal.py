"""Compares what GDAL makes of zarrfs's files with what xarray made of the stores. Argv: the stores, their mount."""

import sys

import numpy as np
from osgeo import gdal


def decoded(path: str) -> np.ndarray:
    dataset = gdal.Open(path)
    band = dataset.GetRasterBand(1)
    values = np.where(band.GetMaskBand().ReadAsArray(), band.ReadAsArray(), np.nan)
    return values * (band.GetScale() or 1) + (band.GetOffset() or 0)


gdal.UseExceptions()
source, mount = sys.argv[1:]
for version in "v2", "v3":
    for name, want in np.load(f"{source}/{version}.npz").items():
        paths = [f"{mount}/{version}/{name}.tif"]
        if not name.startswith("several"):  # GDAL takes one missing value from these
            paths.append(f"{mount}/{version}/{name}.raw")
            if name not in ("signed", "unsigned_byte"):  # which GDAL 3.6 reads from no netCDF-4 file
                paths.append(f"NETCDF:{mount}/{version}/dataset.nc:{name}")
        for path in paths:
            np.testing.assert_array_equal(decoded(path), want, path)

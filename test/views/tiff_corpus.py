"""Reads the TIFF of every numeric array of the corpus with tifffile, and compares its digest."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import tifffile
import xarray


def compare_with_xarray(path, source, key):
    """Checks the coordinates, mask and unpacked values that GDAL gives."""
    root = xarray.open_zarr(source, consolidated=False)
    want = xarray.open_zarr(Path(source, key.parent), consolidated=False)[key.name]
    want = want.assign_coords(lat=root.lat, lon=root.lon).sortby("lat", ascending=False)
    info = json.loads(subprocess.check_output(["gdalinfo", "-json", path]))
    west, dx, _, north, _, dy = info["geoTransform"]
    np.testing.assert_allclose(west + dx * (np.arange(want.lon.size) + 0.5), want.lon, rtol=1e-6)
    np.testing.assert_allclose(north + dy * (np.arange(want.lat.size) + 0.5), want.lat, rtol=1e-6)
    assert "GEOGCRS" in info["coordinateSystem"]["wkt"]
    band, stored = info["bands"][-1], tifffile.imread(path)
    stored = np.where(stored == float(band.get("noDataValue", "nan")), np.nan, stored)
    np.testing.assert_allclose(stored * band.get("scale", 1) + band.get("offset", 0), want, rtol=1e-6)


count = 0
for case in json.loads(Path(sys.argv[1]).read_text()):
    for array in case["Arrays"]:
        stem, shape = Path(sys.argv[2], case["Name"], array["Path"]), array["Shape"]
        path = Path(f"{stem}.tif")
        if len(shape) < 2 or 0 in shape or not array["Dtype"].startswith(("bool", "int", "uint", "float", "complex")):
            assert not path.exists(), path
            continue
        readings = [tifffile.imread(path)]
        with tifffile.TiffFile(path) as tiff:
            if tiff.is_geotiff:  # north is at the top
                about = json.loads(Path(f"{stem}.json").read_text())
                name = about["dimension_names"][-2]
                y = np.load(next(p for p in (group / f"{name}.npy" for group in stem.parents) if p.exists()))
                readings[0] = readings[0][..., :: 1 if y[0] > y[-1] else -1, :]
        if case["Name"].startswith("ome-"):  # both files are in the order TZCYX
            readings.append(tifffile.imread(stem.parent / "image.ome.tif", level=int(stem.name)))
            readings = [values.swapaxes(1, 2) for values in readings]
        if case["Name"].startswith("xarray-cf"):
            compare_with_xarray(path, case["Source"], Path(array["Path"]))
        for values in readings:
            values = values.reshape(shape).astype(array["Dtype"])
            assert hashlib.sha256(values.tobytes()).hexdigest() == array["SHA256"], path
            count += 1
assert count > 0
print(count, "images")

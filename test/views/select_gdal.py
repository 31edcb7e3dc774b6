"""Compares a window of a GeoZarr pyramid with what GDAL cuts from each level.

select_gdal.py ZARRFS DIRECTORY
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import zarr
from osgeo import gdal

gdal.UseExceptions()
program, directory = sys.argv[1], Path(sys.argv[2])
WEST, NORTH, STEPS = 500_000, 4_000_000, [10, 20, 60]


def write_pyramid(path, with_coordinates):
    root, layout = zarr.open_group(str(path), mode="w"), []
    for level, step in enumerate(STEPS):
        group, length = root.create_group(str(level)), 360 // step
        values = np.arange(1, length * length + 1, dtype="u2").reshape(length, length)
        group.array("a", values, chunks=5).attrs["_ARRAY_DIMENSIONS"] = ["y", "x"]
        layout.append({"asset": str(level)})
        if with_coordinates:
            centres = (np.arange(length) + 0.5) * step
            for name, coordinate in {"x": WEST + centres, "y": NORTH - centres}.items():
                group.array(name, coordinate).attrs["_ARRAY_DIMENSIONS"] = [name]
        else:
            layout[-1]["spatial:transform"] = [step, 0, WEST, 0, -step, NORTH]
    root.attrs.update({"multiscales": {"layout": layout}, "proj:code": "EPSG:32633"})


def zarrfs(*arguments):
    subprocess.run([program, *map(str, arguments)], check=True)


for with_coordinates in [True, False]:
    source, whole, cut, converted = (
        directory / f"{name}{with_coordinates}" for name in ["source", "whole", "cut", "converted"]
    )
    write_pyramid(source, with_coordinates)
    tiffs = ["copy", "--overwrite", "--view", "files", "--formats", "tif"]
    zarrfs(*tiffs, source, whole)
    for window in ["--slice=y=6:18,x=12:30", f"--select=x={WEST + 120}:{WEST + 300},y={NORTH - 180}:{NORTH - 60}"]:
        zarrfs("convert", "--overwrite", window, source, converted)
        for arguments in [[window, source], [converted]]:
            zarrfs(*tiffs, *arguments, cut)
            for level in range(len(STEPS)):
                got = gdal.Open(f"{cut}/{level}/a.tif")
                place = [WEST + 120, NORTH - 60, WEST + 300, NORTH - 180]
                want = gdal.Translate("", f"{whole}/{level}/a.tif", format="MEM", projWin=place)
                assert got.GetGeoTransform() == want.GetGeoTransform(), (arguments, level, got.GetGeoTransform())
                np.testing.assert_array_equal(got.ReadAsArray(), want.ReadAsArray())
                if level > 0:
                    finest = gdal.Open(f"{cut}/0/a.tif")
                    overview = finest.GetRasterBand(1).GetOverview(level - 1)
                    np.testing.assert_array_equal(overview.ReadAsArray(), want.ReadAsArray())

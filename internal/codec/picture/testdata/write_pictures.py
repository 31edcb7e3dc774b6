"""Write images with libpng and libjpeg into argv[1], each beside the samples that those read from it."""

import sys

import numpy as np
from osgeo import gdal, gdal_array

gdal.UseExceptions()
random = np.random.default_rng(1)


def write(driver, channels, dtype, height, width):
    values = random.integers(0, np.iinfo(dtype).max, (channels, height, width), dtype, endpoint=True)
    path = f"{sys.argv[1]}/{channels}-{dtype}-{height}x{width}.{driver}"
    gdal.GetDriverByName(driver).CreateCopy(path, gdal_array.OpenArray(values))
    np.moveaxis(gdal_array.LoadFile(path).reshape(values.shape), 0, -1).tofile(f"{path}.raw")


for size in (1, 1), (5, 4), (16, 32), (23, 37):
    for channels in 1, 2, 3, 4:
        write("PNG", channels, "u1", *size)
        write("PNG", channels, "u2", *size)
    write("JPEG", 1, "u1", *size)
    write("JPEG", 3, "u1", *size)

"""Writes pyramids in each form of "multiscales", and compares their GeoTIFFs with one whose overviews GDAL made."""

import json
import subprocess
import sys

import numpy as np
import zarr
from osgeo import gdal
from tiff_gdal import add

gdal.UseExceptions()
HEIGHT, WIDTH, FACTORS = 75, 101, (1, 2, 4)
ROWS, COLUMNS = slice(8, 48), slice(22, 61)
KEYS = ["0", "1", "2"]
FORMS = {
    "layout": {"layout": [{"asset": key} for key in KEYS]},
    "draft": {"layout": [{"group": key} for key in KEYS]},
    "datasets": [{"datasets": [{"path": key} for key in reversed(KEYS)]}],
    "matrices": {"tile_matrix_set": {"tileMatrices": [{"id": key} for key in [*KEYS, "3"]]}},
    "limits": {"tile_matrix_set": "WebMercatorQuad", "tile_matrix_limits": {key: {} for key in KEYS}},
    "named": {"tile_matrix_set": "WebMercatorQuad"},
    "southwards": {"layout": [{"asset": f"{key}/a"} for key in KEYS]},
    "pixels": {"layout": [{"asset": key} for key in KEYS]},
}
DATES = {
    "360": ([29, 59.25], "f8", {"units": "days since 2020-01-01", "calendar": "360_day"}),
    "noleap": ([1416, 1417], "i4", {"units": "hours since 2020-01-01", "calendar": "noleap"}),
    "rounded": ([737426 + 1 / 24, 737426 + 1 / 1440], "f8", {"units": "days since 0001-01-01"}),
    "single": ([45000 + 1 / 24, 45000], "f4", {"units": "days since 1900-01-01"}),
    "numpy": (["2020-02-29T01:02:03.5", "1969-12-31"], "M8[ms]", {}),
    "months": (["2020-02", "1969-12"], "M8[M]", {}),
    "vague": ([1, 2], "i4", {"units": "months since 2020-01-01"}),
}
NAMES = {
    "360": ["2020-01-30", "2020-02-30T06:00"],
    "noleap": ["2020-03-01", "2020-03-01T01:00"],
    "rounded": ["2020-01-01T01:00", "2020-01-01T00:01"],
    "single": ["2023-03-17T01:00", "2023-03-17"],
    "numpy": ["2020-02-29T01:02:03.5", "1969-12-31"],
    "months": ["2020-02", "1969-12"],
    "vague": ["1 months since 2020-01-01", "2 months since 2020-01-01"],
}


def by_gdal():
    image = gdal.GetDriverByName("GTiff").Create("/vsimem/want.tif", WIDTH, HEIGHT, 2, gdal.GDT_Int16)
    image.WriteArray(np.random.default_rng(1).integers(0, 1000, (2, HEIGHT, WIDTH)))
    image.SetGeoTransform([400000, 30, 0, 5000000, 0, -30])
    image.BuildOverviews("AVERAGE", list(FACTORS[1:]))
    return image


def levels(image):
    bands = [image.GetRasterBand(number + 1) for number in range(image.RasterCount)]
    overviews = [[band.GetOverview(i).ReadAsArray() for band in bands] for i in range(bands[0].GetOverviewCount())]
    return [image.ReadAsArray(), *map(np.array, overviews)]


def add_level(group, data, factor, dimensions="byx", flip=False, east=400000, **attributes):
    x = east + 30 * factor * (np.arange(data.shape[2]) + 0.5)
    y = 5000000 - 30 * factor * (np.arange(data.shape[1]) + 0.5)
    add(group, "x", "x", data=x)
    add(group, "y", "y", data=y[::-1] if flip else y)
    data = (data[:, ::-1] if flip else data).transpose(["byx".index(name) for name in dimensions])
    add(group, "a", dimensions, {"proj:code": "EPSG:32633"} | attributes, -1, data=data, chunks=16)


def write(source):
    root, pyramid = zarr.open_group(source), levels(by_gdal())
    for name, form in FORMS.items():
        root.create_group(name).attrs["multiscales"] = form
        for key, data, factor in zip(KEYS, pyramid, FACTORS, strict=True):
            flip = name == "southwards" and key == "1"
            add_level(root[name].create_group(key), data, factor, "yxb" if name == "pixels" else "byx", flip)

    # Levels that are arrays, of which only the first has a transform.
    arrays = root.create_group("arrays")
    arrays.attrs["multiscales"] = FORMS["layout"]
    arrays.attrs.update({"spatial:transform": [30, 0, 400000, 0, -30, 5000000], "proj:code": "EPSG:32633"})
    for key, data in zip(KEYS, pyramid, strict=True):
        add(arrays, key, "byx", fill_value=-1, data=data)

    unfit = root.create_group("unfit")
    unfit.attrs["multiscales"] = {"layout": [{"asset": key} for key in [".", *"12345", "../layout/1"]]}
    add_level(unfit, pyramid[0], 1)
    add_level(unfit.create_group("1"), pyramid[1].astype("f4"), 2)
    add_level(unfit.create_group("2"), pyramid[1], 2, east=401000)
    add_level(unfit.create_group("3"), pyramid[1], 2, scale_factor=2)
    add_level(unfit.create_group("4"), pyramid[1][:1], 2)
    add_level(unfit.create_group("5"), pyramid[2], 4)

    for name, (values, dtype, attributes) in DATES.items():
        group = root.create_group(f"dates/{name}")
        add_level(group, pyramid[2], 4)
        add(group, "b", "b", attributes, data=np.array(values, dtype))
    window = f"y={ROWS.start}:{ROWS.stop},x={COLUMNS.start}:{COLUMNS.stop},b=1:"
    print(json.dumps([[], ["--array", "*/0/a", "--array", "arrays/0", "--slice", window]]))


def check(_, whole, sliced):
    expected = by_gdal()
    pyramid = levels(expected)
    for name in [f"{form}/0/a.tif" for form in FORMS] + ["arrays/0.tif"]:
        image = gdal.Open(f"{whole}/{name}")
        assert image.GetGeoTransform() == expected.GetGeoTransform(), name
        assert image.GetRasterBand(1).GetOverview(1).GetNoDataValue() == -1, name
        for got, want in zip(levels(image), pyramid, strict=True):
            np.testing.assert_array_equal(got, want, name)
        small = {"buf_xsize": 20, "buf_ysize": 15}  # which GDAL takes from an overview
        np.testing.assert_array_equal(image.ReadAsArray(**small), expected.ReadAsArray(**small), name)

        for got, want, factor in zip(levels(gdal.Open(f"{sliced}/{name}")), pyramid, FACTORS, strict=True):
            rows, columns = (slice(cut.start // factor, -(-cut.stop // factor)) for cut in (ROWS, COLUMNS))
            np.testing.assert_array_equal(got.squeeze(), want[1, rows, columns], name)

    for name, want in ("layout/1/a.tif", pyramid[1:]), ("layout/2/a.tif", pyramid[2:]), ("unfit/a.tif", pyramid[::2]):
        for got, level in zip(levels(gdal.Open(f"{whole}/{name}")), want, strict=True):
            np.testing.assert_array_equal(got, level, name)
    info = subprocess.run(["tiffinfo", "-D", f"{whole}/layout/0/a.tif"], capture_output=True, text=True, check=True)
    assert info.stdout.count("reduced-resolution image") == 2, info

    for name, want in NAMES.items():
        image = gdal.Open(f"{whole}/dates/{name}/a.tif")
        got = [image.GetRasterBand(number).GetDescription() for number in (1, 2)]
        assert got == [f"b={date}" for date in want], (name, got)


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](*sys.argv[2:])

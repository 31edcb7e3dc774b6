"""Joins TIFFs and reads zarrfs's own back. The arguments are zarrfs, an empty folder and a mount point."""

import json
import os
import subprocess
import sys
import warnings

import numpy as np
import tifffile
import zarr

warnings.simplefilter("ignore")
ZARRFS, FOLDER, MOUNT = sys.argv[1:]
os.chdir(FOLDER)
VALUES = np.random.default_rng(1).integers(0, 60000, (3, 2, 20, 18), "u2")


def run(*args):
    return subprocess.run([ZARRFS, *args], check=True, stdout=subprocess.PIPE, text=True).stdout


def refused(*args):
    result = subprocess.run([ZARRFS, *args], capture_output=True, text=True)
    assert result.returncode == 1, result
    return result.stderr


def converted(name, *args):
    run("convert", "--verify", *args, name)
    return zarr.open_group(name, mode="r")


def write_each(folder, planes, **options):
    os.makedirs(folder)
    for number, values in zip([2, 9, 10], planes, strict=True):
        tifffile.imwrite(f"{folder}/s{number}.tif", values, **options)


def map_options(west=500, meridian=9.0, scale=2):
    keys = [1, 1, 0, 6, 1024, 0, 1, 1, 2048, 0, 1, 4326]
    keys += [3072, 0, 1, 32767, 3075, 0, 1, 24, 3076, 0, 1, 9001, 3088, 34736, 1, 0]  # a sinusoidal projection
    items = f'<Item name="SCALE" sample="1" role="scale">{scale}</Item>'
    items += '<Item name="DESCRIPTION" sample="1" role="description">nir</Item>'
    tags = {
        (33550, "d"): [30, 30, 0],
        (33922, "d"): [0, 0, 0, west, 900, 0],
        (34735, "H"): keys,
        (34736, "d"): [meridian],
        (42112, "s"): f"<GDALMetadata>{items}</GDALMetadata>",
    }
    return {"planarconfig": "separate", "metadata": None, "extratags": [(*tag, len(v), v) for tag, v in tags.items()]}


def gdalinfo(store):
    return json.loads(
        run("run", "--view", "files", store, MOUNT, "--", "gdalinfo", "-json", "-proj4", f"{MOUNT}/0.tif")
    )


def slices_are_stacked_in_natural_order():
    write_each("plain", VALUES[:, 0])
    group = converted("plain.zarr", "--concat", "z", "plain/*.tif")
    np.testing.assert_array_equal(group["0"], VALUES[:, 0])
    assert list(group["z"]) == ["s2", "s9", "s10"]


def stacks_stay_images():
    write_each(
        "cells", VALUES, imagej=True, resolution=(2, 2), metadata={"axes": "CYX", "unit": "um", "Labels": ["a", "b"]}
    )
    for dimension, axes, values in [("z", "c z y x", VALUES.swapaxes(0, 1)), ("well", "well c y x", VALUES)]:
        group = converted(f"{dimension}.zarr", "--concat", dimension, "cells")
        np.testing.assert_array_equal(group["0"], values)
        described = [axis["name"] for axis in group.attrs["ome"]["multiscales"][0]["axes"]]
        assert described == list(group["0"].metadata.dimension_names) == axes.split()


def channels_keep_their_names():
    os.mkdir("channels")
    for number, name in enumerate(["DAPI", "GFP"]):
        tifffile.imwrite(f"channels/c{number}.ome.tif", VALUES[number, 0], metadata={"Channel": {"Name": name}})
    image = converted("c.zarr", "--concat", "c", "channels").attrs["ome"]
    assert [channel["label"] for channel in image["omero"]["channels"]] == ["DAPI", "GFP"]
    tifffile.imwrite("channels/c2.ome.tif", VALUES[2, 0])
    assert "omero" not in converted("unnamed.zarr", "--concat", "c", "channels").attrs["ome"]


def maps_keep_their_place():
    write_each("maps", VALUES, **map_options())
    np.testing.assert_array_equal(converted("time.zarr", "--concat", "time", "maps")["0"], VALUES)
    info = gdalinfo("time.zarr")
    assert (
        info["geoTransform"] == [500, 30, 0, 900, 0, -30] and "+proj=sinu +lon_0=9" in info["coordinateSystem"]["proj4"]
    )
    assert [band.get("scale", 1) for band in info["bands"]] == [1, 2] * 3

    converted("cut.zarr", "--slice", "band=1:2,x=2:", "maps/s2.tif")
    info = gdalinfo("cut.zarr")
    assert info["geoTransform"][0] == 560 and [(band["scale"], band["description"]) for band in info["bands"]] == [
        (2, "nir")
    ]

    for other, message in [
        ({"west": 530}, '"x" differs'),
        ({"meridian": 15.0}, "its CRS is"),
        ({"scale": 3}, "scales"),
    ]:
        tifffile.imwrite("maps/s11.tif", VALUES[0], **map_options(**other))
        assert message in refused("convert", "--concat", "time", "maps", "refused.zarr")


def own_files_read_back():
    for store, name in [("z.zarr", "0.tif"), ("z.zarr", "image.ome.tif"), ("cut.zarr", "0.tif")]:
        with open("own.tif", "wb") as file:
            subprocess.run([ZARRFS, "cat", "--view", "files", store, name], check=True, stdout=file)
        original, again = zarr.open_group(store, mode="r"), converted(f"{store}-{name}.zarr", "own.tif")
        np.testing.assert_array_equal(again["0"], original["0"])
        assert again.attrs.get("ome") == original.attrs.get("ome"), again.attrs["ome"]
        if "x" in original:
            assert dict(again["spatial_ref"].attrs) == dict(original["spatial_ref"].attrs)


slices_are_stacked_in_natural_order()
stacks_stay_images()
channels_keep_their_names()
maps_keep_their_place()
own_files_read_back()

"""Writes OME-NGFF images, and checks what tifffile and libtiff find in their OME-TIFF files."""

import json
import logging
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile
import zarr
from tiff_stacks import Strict, check_with_libtiff

SHAPE = {"t": 2, "c": 3, "z": 4, "y": 70, "x": 100}
SCALE = {"t": 30.0, "c": 1.0, "z": 2.0, "y": 0.3, "x": 0.325}
CUT = {"c": slice(1, 3), "y": slice(8, 60), "x": slice(20, 100)}
LABELS = ["DAPI", '<b a="1">&amp;\n\t]]>', "é雪😀\x01"]
# The version, axes and type of each image, and the axes that its levels halve.
IMAGES = [
    ("0.4", "tczyx", "uint16", "yx"),
    ("0.5", "tczyx", "float32", "yx"),
    ("0.6", "tczyx", "uint8", "yx"),
    ("0.5", "yx", "int8", "yx"),
    ("0.6", "cyx", "float64", "yx"),
    ("0.5", "zyx", "int32", "zyx"),
    ("0.5", "cxyz", "int16", "yx"),
    ("0.4", "tyx", "uint32", "yx"),
]


def attributes(version, axes, halved="yx", levels=3):
    kinds = {"t": {"type": "time", "unit": "second"}, "c": {"type": "channel"}}
    described = [{"name": axis} | kinds.get(axis, {"type": "space", "unit": "micrometer"}) for axis in axes]
    datasets = []
    for level in range(levels):
        scale = [SCALE[axis] * (2**level if axis in halved else 1) for axis in axes]
        steps = [{"type": "scale", "scale": scale}, {"type": "translation", "translation": [10.0] * len(axes)}]
        if version == "0.6":
            ends = {"input": {"path": f"s{level}"}, "output": {"name": "physical"}}
            steps = [{"type": "sequence", "transformations": steps} | ends]
        datasets.append({"path": f"s{level}", "coordinateTransformations": steps})
    image = {"name": LABELS[1], "datasets": datasets}
    image |= (
        {"coordinateSystems": [{"name": "physical", "axes": described}]} if version == "0.6" else {"axes": described}
    )
    channels = [{"label": label, "color": "FF8000"} for label in LABELS]
    ome = {"multiscales": [image], "omero": {"channels": channels}}
    return ome if version == "0.4" else {"ome": {"version": version} | ome}


def level_values(axes, dtype, halved, level):
    shape = [-(-SHAPE[axis] // (2**level if axis in halved else 1)) for axis in axes]
    return np.random.default_rng(level).integers(-100, 100, shape).astype(dtype)


def write(source):
    for number, (version, axes, dtype, halved) in enumerate(IMAGES):
        old = version == "0.4"
        group = zarr.create_group(
            f"{source}/{number}", zarr_format=2 if old else 3, attributes=attributes(*IMAGES[number][:2], halved)
        )
        chunks = [{"y": 16, "x": 32}.get(axis, 2) for axis in axes]
        options = {} if old else {"dimension_names": list(axes), "shards": [2 * length for length in chunks]}
        for level in range(3):
            group.create_array(f"s{level}", data=level_values(axes, dtype, halved, level), chunks=chunks, **options)
    slide = zarr.create_group(f"{source}/slide", attributes=attributes("0.5", "cyx"))
    for level in range(2):  # the third is missing
        array = slide.create_array(
            f"s{level}",
            shape=(3, 200_000 >> level, 400_000 >> level),
            chunks=(1, 1024, 1024),
            dtype="u2",
            dimension_names=list("cyx"),
        )
        array[-1, -1, -1] = level + 1
    labels = zarr.create_group(f"{source}/labels", attributes=attributes("0.5", "yx", levels=1))
    labels.create_array("s0", shape=(4, 4), dtype="int64")
    cut = ",".join(f"{axis}={part.start}:{part.stop}" for axis, part in CUT.items())
    print(json.dumps([[], ["--slice", cut], ["--array", "0/s[12]", "--chunks", "1,1,1,32,16"]]))


def in_file_order(values, axes):
    present = [axis for axis in "tzcyx" if axis in axes]
    return values.transpose([axes.index(axis) for axis in present])


def check_image(path, axes, dtype, halved, cut):
    with tifffile.TiffFile(path) as tiff:
        assert tiff.is_bigtiff and tiff.is_ome and len(tiff.series) == 1
        levels = tiff.series[0].levels
        assert (len(levels), levels[0].axes) == (3, "".join(axis for axis in "TZCYX" if axis.lower() in axes)), path
        assert tiff.pages[0].tile == (16, 32)
        for number, level in enumerate(levels):
            want = level_values(axes, dtype, halved, number)
            for axis, name in enumerate(axes):
                part, factor = cut.get(name, slice(0, SHAPE[name])), 2**number if name in halved else 1
                indices = range(part.start // factor, -(-part.stop // factor))
                want = want.take(np.arange(SHAPE["z"]) // factor if name == "z" else indices, axis)
            np.testing.assert_array_equal(level.asarray(), in_file_order(want, axes), strict=True)
        image = ElementTree.fromstring(tiff.ome_metadata).find("{*}Image")
    pixels, stage = image.find("{*}Pixels"), image.find("{*}StageLabel")
    assert image.get("Name") == LABELS[1]
    for axis in set(axes) & set("zyx"):
        key = f"PhysicalSize{axis.upper()}"
        assert (float(pixels.get(key)), pixels.get(f"{key}Unit")) == (SCALE[axis], "µm")
        assert float(stage.get(axis.upper())) == 10 + SCALE[axis] * cut.get(axis, slice(0, 0)).start
    assert "t" not in axes or (pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit")) == ("30", "s")
    labels = [label.replace("\x01", "\ufffd") for label in LABELS][cut.get("c", slice(3)) if "c" in axes else slice(1)]
    channels = [(channel.get("Name"), int(channel.get("Color")) % 2**32) for channel in pixels.findall("{*}Channel")]
    assert channels == [(label, 0xFF8000FF) for label in labels], channels


def check(_, whole, sliced, lower):
    logging.getLogger("tifffile").addHandler(Strict(logging.WARNING))
    for number, (_, *image) in enumerate(IMAGES):
        check_image(f"{whole}/{number}/image.ome.tif", *image, {})
        check_image(f"{sliced}/{number}/image.ome.tif", *image, CUT)
    check_with_libtiff([f"{whole}/{number}/image.ome.tif" for number in range(len(IMAGES))])
    with tifffile.TiffFile(f"{lower}/0/image.ome.tif") as tiff:
        assert (len(tiff.series[0].levels), tiff.pages[0].tile) == (2, (32, 16))
        assert 'PhysicalSizeX="0.65"' in tiff.ome_metadata
        np.testing.assert_array_equal(tiff.asarray(), in_file_order(level_values(*IMAGES[0][1:], 1), "tczyx"))
    with tifffile.TiffFile(f"{whole}/slide/image.ome.tif") as tiff:
        for number, page in enumerate([tiff.pages[2], tiff.pages[2].pages[0]]):
            tiff.filehandle.seek(page.dataoffsets[-1])
            tile = np.frombuffer(tiff.filehandle.read(page.databytecounts[-1]), "<u2").reshape(page.tile)
            assert tile[(page.imagelength - 1) % 1024, (page.imagewidth - 1) % 1024] == tile.sum() == number + 1
    assert not Path(whole, "labels/image.ome.tif").exists() and Path(whole, "labels/s0.tif").exists()


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](*sys.argv[2:])

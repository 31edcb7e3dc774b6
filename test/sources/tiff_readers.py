"""Writes random stacks with tifffile, and reads them and GDAL's files back with zarr-python and xarray.

write FOLDER SEED COUNT    writes the files, and beside each what it holds
check FOLDER TREE...       compares each with its group in the trees
"""

import json
import random
import sys
import warnings
from pathlib import Path

import numpy as np
import tifffile
import xarray as xr
import zarr

warnings.simplefilter("ignore")


def storage(r, dtype):
    options = {"compression": r.choice([None, None, "zlib", "lzma"])}
    if options["compression"] and np.dtype(dtype).kind in "iu":
        options["predictor"] = r.choice([True, False])
    return options | r.choice([{}, {"rowsperstrip": r.randint(1, 9)}, {"tile": (16, 32)}])


def random_stack(r, letters, dtype):
    shape = [r.randint(9, 40) if letter in "YX" else 3 if letter == "S" else r.randint(1, 3) for letter in letters]
    rng = np.random.default_rng(r.getrandbits(32))
    return rng.integers(0, 2 if dtype == "?" else 120, shape).astype(dtype) * np.array(
        -1 if dtype[0] in "if" else 1, dtype
    )


def as_image(values, letters):
    """Returns the values in OME-Zarr's order, with samples as channels and no axis of length 1."""
    for letter in "TCSZ":
        if letter not in letters:
            values, letters = values[None], letter + letters
    values = values.transpose([letters.index(letter) for letter in "TCSZYX"])
    values = values.reshape(values.shape[0], -1, *values.shape[3:])
    return values.squeeze(), [name for name, length in zip("tczyx", values.shape, strict=True) if length > 1]


def write_ome(r, path):
    arrays, groups = {}, {}
    with tifffile.TiffWriter(path, ome=True, byteorder=r.choice("<>"), bigtiff=r.random() < 0.5) as tif:
        for group in ["", "image_1/"][: r.randint(1, 2)]:
            letters = "".join(r.sample("TCZ", 3)) + r.choice(["YX", "YX", "YXS", "SYX"])
            dtype = r.choice(["u1", "i1", "u2", "i4", "f4", "f8"])
            values = random_stack(r, letters, dtype)
            names = [f"canal {i} é" for i in range(values.shape[letters.index("C")])]
            options = storage(r, dtype) | {"photometric": "rgb" if "S" in letters else "minisblack"}
            if "S" in letters:
                options["planarconfig"] = "contig" if letters[-1] == "S" else "separate"
            metadata = {"axes": letters, "Name": "cells", "Channel": {"Name": names}, "TimeIncrement": 2.5}
            metadata |= {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 30, "PhysicalSizeZUnit": "nm"}
            overviews = r.randint(0, 1)
            tif.write(values, metadata=metadata, subifds=overviews, **options)
            arrays[group + "0"], axes = as_image(values, letters)
            if overviews:
                half = values[tuple(slice(None, None, 1 + (letter in "YX")) for letter in letters)]
                tif.write(half, subfiletype=1, **options)
                arrays[group + "1"], _ = as_image(half, letters)
            sizes = {"t": [2.5, "second"], "z": [30, "nanometer"], "y": [0.5, "micrometer"], "x": [0.25, "micrometer"]}
            labels = np.repeat(names, 3 if "S" in letters else 1).tolist()
            groups[group] = {"axes": axes, "sizes": sizes, "labels": labels}
    return arrays, groups


def write_imagej(r, path):
    letters = r.choice(["TZCYX", "TZCYX", "TZYXS"])
    dtype = "u1" if "S" in letters else r.choice(["u1", "u2", "f4"])
    values = random_stack(r, letters, dtype)
    metadata, labels = {"axes": letters, "spacing": 3, "unit": "um", "finterval": 0.5}, None
    if "C" in letters:
        labels = [f"dye {i}" for i in range(values.shape[2])]
        metadata["Labels"] = labels * values.shape[0] * values.shape[1]
    options = r.choice([{}, {"truncate": True}, {"compression": "zlib"}])
    tifffile.imwrite(
        path, values, imagej=True, byteorder=r.choice("<>"), resolution=(4, 2), metadata=metadata, **options
    )
    image, axes = as_image(values, letters)
    sizes = {"t": [0.5, "second"], "z": [3, "micrometer"], "y": [0.5, "micrometer"], "x": [0.25, "micrometer"]}
    return {"0": image}, {"": {"axes": axes, "sizes": sizes, "labels": labels}}


def write_shaped(r, path):
    letters, dtype = r.choice(["YX", "ZYX", "TZYX"]), r.choice(["?", "i2", "u8", "f2", "c8"])
    values = random_stack(r, letters, dtype)
    options = r.choice([storage(r, "f4"), {"truncate": dtype != "?"}])
    tifffile.imwrite(
        path, values, photometric="minisblack", metadata={"axes": letters}, byteorder=r.choice("<>"), **options
    )
    return {"0": values.astype("u1") if dtype == "?" else values}, {"": {"axes": list(letters.lower())}}


def write_pages(r, path):
    """Each page is stored in its own way, and a picture of another size lies between them."""
    values, other = random_stack(r, "SYX", "i2"), random_stack(r, "YXS", "u1")
    with tifffile.TiffWriter(path, byteorder=r.choice("<>")) as tif:
        for number, plane in enumerate(values):
            tif.write(plane, metadata=None, **storage(r, "i2"))
            if number == 0:
                tif.write(other, metadata=None, photometric="rgb")
    groups = {"": {"axes": ["page", "y", "x"]}, "image_1/": {"axes": ["band", "y", "x"]}}
    return {"0": values, "image_1/0": other.transpose(2, 0, 1)}, groups


def write(folder, seed, count):
    r, writers = random.Random(seed), [write_ome, write_imagej, write_ome, write_shaped, write_pages]
    for number in range(int(count)):
        path = folder / f"stack{number}.tif"
        arrays, groups = writers[number % len(writers)](r, path)
        np.savez(path.with_suffix(".npz"), **arrays)
        path.with_suffix(".json").write_text(json.dumps(groups))


def check_stack(root, groups):
    for path, want in groups.items():
        group = zarr.open_group(root / path, mode="r")
        assert list(group["0"].metadata.dimension_names) == want["axes"], group["0"].metadata
        if "sizes" not in want:
            continue
        ome = group.attrs["ome"]
        (image,) = ome["multiscales"]
        assert ome["version"] == "0.5" and [axis["name"] for axis in image["axes"]] == want["axes"]
        for level, dataset in enumerate(image["datasets"]):
            for axis, scale in zip(image["axes"], dataset["coordinateTransformations"][0]["scale"], strict=True):
                size, unit = want["sizes"].get(axis["name"], [1, None])
                assert (scale, axis.get("unit")) == (size * (2**level if axis["name"] in "yx" else 1), unit), image
        if want["labels"]:
            assert [channel["label"] for channel in ome["omero"]["channels"]] == want["labels"], ome["omero"]


def for_each_band(value, count):
    return value if isinstance(value, list) else [value] * count


def check_map(root, want):
    dataset = xr.open_zarr(root, consolidated=False, mask_and_scale=False, chunks=None)
    full, count = dataset["0"], len(want["names"])
    assert full.dims == ("band", "y", "x") and list(dataset.band) == list(range(1, count + 1))
    assert dataset.attrs["sensor"] == "a & b"
    attributes = full.attrs
    assert number_text(attributes.get("_FillValue", "None")) == number_text(want["nodata"]), attributes
    assert for_each_band(attributes.get("scales", attributes.get("scale_factor", 1)), count) == want["scales"]
    assert for_each_band(attributes.get("offsets", attributes.get("add_offset", 0)), count) == want["offsets"]
    assert for_each_band(attributes.get("long_name", ""), count) == want["names"]
    # GDAL shows the unit of a vertical CRS for bands that have none.
    assert for_each_band(attributes.get("units", ""), count) == want["units"] or "VERT_CS" in want["wkt"]
    west, a, b, north, d, e = want["transform"]
    for name in filter(str.isdigit, dataset.data_vars):
        level, suffix = dataset[name], "" if name == "0" else "_" + name
        rows, columns = np.indices(level.shape[1:]) + 0.5
        rows, columns = rows * full.shape[1] / level.shape[1], columns * full.shape[2] / level.shape[2]
        y, x = xr.broadcast(*(level[axis + ("c" if b else "") + suffix] for axis in "yx"))
        np.testing.assert_allclose(x, west + a * columns + b * rows, rtol=1e-12)
        np.testing.assert_allclose(y, north + d * columns + e * rows, rtol=1e-12)


def number_text(value):
    return "None" if str(value) == "None" else str(float(value))


def check(folder, *trees):
    for path in sorted(folder.glob("*.tif")):
        arrays, facts = np.load(path.with_suffix(".npz")), json.loads(path.with_suffix(".json").read_text())
        try:
            for tree in trees:
                for key, want in arrays.items():
                    got = zarr.open_array(Path(tree, path.stem, key), mode="r")[...]
                    # GDAL shows float16 as float32.
                    np.testing.assert_array_equal(
                        got.astype(want.dtype) if got.dtype == "f2" else got, want, strict=True
                    )
            (check_map if path.stem.startswith("gdal") else check_stack)(Path(trees[-1], path.stem), facts)
        except Exception as error:
            print(path.name, repr(error))


{"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])

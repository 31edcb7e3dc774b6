"""Writes arrays that are no maps, and checks what tifffile, libtiff and ImageJ find in their stacks."""

import json
import logging
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile
import zarr

TYPES = ["bool", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
NAMES = ["a", "é 雪", "<b>&\"'", "a.tif", "new\nline", "%s="]
HOSTILE_UNIT = "µ\nimages=9\\"


def random_arrays():
    random = np.random.default_rng(5)
    for number in range(56):
        shape = [*random.integers(1, 4, random.integers(0, 5)), *random.integers(1, 40, 2)]
        path = "/".join([*random.choice(NAMES, random.integers(0, 3)), f"{random.choice(NAMES)}{number}"])
        chunks = [int(random.integers(length // 3 + 1, length + 3)) for length in shape]
        options = {"chunks": chunks, "shards": [2 * length for length in chunks] if number % 3 else None}
        dtype = np.dtype(TYPES[number % len(TYPES)])
        data = random.integers(0, 2 if dtype.kind == "b" else 256, [*shape, dtype.itemsize], dtype="u1")
        yield f"random/{path}", data.view(dtype)[..., 0], options


def counting(shape, dtype):
    return (np.arange(np.prod(shape)).reshape(shape) % 251 - (100 if dtype[0] in "if" else 0)).astype(dtype)


def imagej_cases():
    """Yields a path, dimension names, the values, and those in ImageJ's order of TZCYX."""
    for dtype in "bool", "i1", "u1", "i2", "u2", "i4", "u4", "f2", "f4", "i8", "u8", "f8":
        values = counting((3, 9, 11), dtype)
        yield f"{dtype}", None, values, values[None, :, None]
    values = counting((2, 3, 4, 9, 11), "u2")
    yield "plane", None, values[0, 0, 0], values[:1, :1, :1]
    yield "unnamed", None, values, values
    yield "named", ["channel", "x", "time", "z", "y"], values.transpose(2, 4, 0, 1, 3), values
    yield "movie", ["time", "y", "x"], values[:, 0, 0], values[:, :1, :1]
    yield "cells/0", list("tczyx"), values.swapaxes(1, 2), values
    yield "hostile/0", list("tczyx"), values.swapaxes(1, 2), values
    rgb = counting((9, 11, 3), "u1")
    yield "rgb", None, rgb, (rgb.astype(int) @ [1 << 16, 1 << 8, 1])[None, None, None]


def write(source):
    root = zarr.open_group(source)
    for path, data, options in random_arrays():
        root.create_array(path, data=data, **options)
    for path, names, data, _ in imagej_cases():
        root.create_array(path, data=data, dimension_names=names, chunks=[5] * data.ndim)
    for name, unit in ("cells", "micrometer"), ("hostile", HOSTILE_UNIT):
        axes = [{"name": "t", "type": "time", "unit": "second"}, {"name": "c", "type": "channel"}]
        axes += [{"name": axis, "type": "space", "unit": unit} for axis in "zyx"]
        level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1.5, 1, 2, 0.3, 0.325]}]}
        root[name].attrs["ome"] = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": [level]}]}
    for name, planes, dtype in ("3GiB", 1500, "u2"), ("5GiB", 2500, "u2"), ("bigtiff", 600, "f8"):
        large = root.create_array(name, shape=(planes, 1024, 1024), chunks=(1, 256, 256), dtype=dtype, fill_value=7)
        large[-1, -8:, -8:] = counting((8, 8), "u2")
    root.create_array("empty", shape=(0, 3), dtype="u1")
    sliced = ["--array", "named", "--slice", "z=1:3,x=2:,channel=-1:", "--formats", "tif"]
    print(json.dumps([["--formats", "tif,tif32"], sliced]))


def run_imagej(paths):
    with tempfile.TemporaryDirectory() as home:
        Path(home, "list").write_text("\n".join(paths))
        java = ["java", f"-Duser.home={home}", "-XX:TieredStopAtLevel=1", "-jar", "/usr/share/java/ij.jar"]
        command = ["xvfb-run", "-a", *java, "-batch", str(Path("tiff_imagej.ijm").resolve()), f"{home}/list"]
        # ImageJ reports a file that it cannot open in a dialog, and waits.
        done = subprocess.run(["timeout", "200", *command], capture_output=True, text=True)
    lines = [line.split(";") for line in done.stdout.splitlines() if ";" in line]
    assert len(lines) == len(paths), done
    return [[[float(word) for word in part.split()] for part in line] for line in lines]


def check_imagej(mount):
    cases = list(imagej_cases())
    large = {"3GiB": 1500, "5GiB": 2500}
    paths = [f"{mount}/{path}{'.float32' if values.itemsize == 8 else ''}.tif" for path, _, values, _ in cases]
    found = run_imagej(paths + [f"*{mount}/{name}.tif" for name in large])
    for (path, _, _, want), (sizes, unit, pixels) in zip(cases, found, strict=False):
        assert (sizes[:5], pixels) == (list(want.shape), want[..., -8:, -8:].ravel().tolist()), (path, sizes, pixels)
        calibration = (sizes[5:], "".join(chr(int(code)) for code in unit))
        if wanted_unit := {"cells/0": "µm", "hostile/0": HOSTILE_UNIT}.get(path):
            assert calibration == ([2, 0.3, 0.325, 1.5], wanted_unit), calibration
    for planes, (sizes, _, pixels) in zip(large.values(), found[len(cases) :], strict=True):
        assert (sizes[:5], pixels) == ([1, planes, 1, 1024, 1024], list(range(64))), (sizes, pixels)


class Strict(logging.Handler):
    """Fails where tifffile would only complain and guess."""

    def emit(self, record):
        sys.exit(record.getMessage())


def check_with_libtiff(paths):
    info = subprocess.run(["tiffinfo", "-D", *paths], capture_output=True, text=True)
    assert (info.returncode, info.stderr) == (0, ""), info.stderr


def check(_, whole, sliced):
    logging.getLogger("tifffile").addHandler(Strict(logging.WARNING))
    for path, want, _ in random_arrays():
        got = tifffile.imread(f"{whole}/{path}.tif")
        assert got.squeeze().shape == want.squeeze().shape or want.ndim > 5, (path, got.shape, want.shape)
        assert got.dtype == {"b1": "u1", "i1": "i2", "f2": "f4"}.get(want.dtype.str[1:], want.dtype), path
        np.testing.assert_array_equal(got.reshape(want.shape), want)
    check_with_libtiff([f"{whole}/{path}.tif" for path, _, _ in random_arrays()])
    for name, planes in ("3GiB", 1500), ("5GiB", 2500), ("bigtiff", 600):
        mapped = tifffile.memmap(f"{whole}/{name}.tif", mode="r")
        assert mapped.shape == (planes, 1024, 1024) and mapped[-2, -1, -1] == 7
        assert mapped[-1, -8:, -8:].ravel().tolist() == list(range(64))
    assert [path.name for path in Path(sliced).iterdir()] == ["named.tif"]
    np.testing.assert_array_equal(
        tifffile.imread(f"{sliced}/named.tif"), counting((2, 3, 4, 9, 11), "u2")[:, 1:, -1, :, 2:]
    )
    check_imagej(whole)


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](*sys.argv[2:])

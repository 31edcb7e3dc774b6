"""Everyday jobs, which print the bytes that they read: everyday.py write DIR, or everyday.py JOB MOUNT."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

# A layer of the chunks is more than any reader's cache holds, and their edges are ragged.
SHAPE, CHUNKS, SHARDS = (90, 181, 360), (90, 32, 32), (90, 192, 192)
VALUES = np.random.default_rng(0).integers(0, 1000, SHAPE).astype("float32")


def write(folder):
    import xarray

    coordinates = {
        "time": ("time", np.arange(SHAPE[0]), {"units": "days since 2000-01-01"}),
        "lat": ("lat", np.linspace(90, -90, SHAPE[1]), {"units": "degrees_north"}),
        "lon": ("lon", np.arange(360.0), {"units": "degrees_east"}),
    }
    dataset = xarray.Dataset({"t2m": (("time", "lat", "lon"), VALUES)}, coordinates)
    dataset.to_zarr(folder / "field.zarr", encoding={"t2m": {"chunks": CHUNKS, "shards": SHARDS}}, consolidated=False)


def bytes_read():
    """Returns what this process and the children that have ended took through read calls."""
    return int(Path("/proc/self/io").read_text().split()[1])


def average(*command):
    def job(mount):
        import netCDF4

        with tempfile.TemporaryDirectory() as folder:
            before = bytes_read()
            subprocess.run([*command, mount / "dataset.nc", f"{folder}/mean.nc"], check=True)
            taken = bytes_read() - before
            mean = netCDF4.Dataset(f"{folder}/mean.nc")["t2m"][0]
            np.testing.assert_allclose(mean, VALUES.mean(0, "float64"), rtol=1e-6)
        return taken

    return job


def h5py_steps(mount):
    import h5py

    before = bytes_read()
    variable = h5py.File(mount / "dataset.nc")["t2m"]
    for step, expected in enumerate(VALUES):
        np.testing.assert_array_equal(variable[step], expected)
    return bytes_read() - before


def gdal_bands(mount):
    with tempfile.TemporaryDirectory() as folder:
        before = bytes_read()
        subprocess.run(["gdal_translate", "-q", "-of", "ENVI", mount / "t2m.tif", f"{folder}/bands"], check=True)
        taken = bytes_read() - before
        np.testing.assert_array_equal(np.fromfile(f"{folder}/bands", "float32").reshape(SHAPE), VALUES)
    return taken


def netcdf_point(mount):
    import netCDF4

    variable = netCDF4.Dataset(mount / "dataset.nc")["t2m"]
    before = bytes_read()
    series = variable[:, 80, 200]
    taken = bytes_read() - before
    np.testing.assert_array_equal(series, VALUES[:, 80, 200])
    return taken


def raw_steps(mount):
    """Reads as fast as it can, so that a buffer which is reused too early would show."""
    before = bytes_read()
    for _ in range(5):
        with open(mount / "t2m.raw", "rb", buffering=0) as file:
            steps = [file.read(VALUES[0].nbytes) for _ in VALUES]
        assert b"".join(steps) == VALUES.tobytes()
    return (bytes_read() - before) // 5


def mapped(selection):
    def job(mount):
        np.testing.assert_array_equal(np.load(mount / "t2m.npy", mmap_mode="r")[selection], VALUES[selection])
        return 0

    return job


def mapped_at_random(mount):
    """Slices in either direction, each with no page cached, so that the pages pushed for it are read."""
    random = np.random.default_rng(1)
    for _ in range(30):
        selection = []
        for length in SHAPE:
            start, stop = sorted(random.choice(length + 1, 2, replace=False))
            selection.append(slice(start, stop, random.choice([1, 1, 2, 7])))
        step = random.choice([1, -1])
        with open(mount / "t2m.npy", "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        values = np.array(np.load(mount / "t2m.npy", mmap_mode="r")[::step][*selection])
        np.testing.assert_array_equal(values, VALUES[::step][*selection])
    return 0


JOBS = {
    "cdo": average("cdo", "-s", "timmean"),
    "ncra": average("ncra"),
    "h5py": h5py_steps,
    "gdal": gdal_bands,
    "raw": raw_steps,
    "netcdf-point": netcdf_point,
    "mapped-point": mapped(np.s_[:, 80, 200]),
    "mapped-box": mapped(np.s_[:, 70:90, 100:160]),
    "mapped-at-random": mapped_at_random,
    "mapped-all": mapped(np.s_[:]),
}

if sys.argv[1] == "write":
    write(Path(sys.argv[2]))
else:
    print(JOBS[sys.argv[1]](Path(sys.argv[2])))

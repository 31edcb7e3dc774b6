"""Reads computed files through mounts while their stores change.

Usage: fresh_readers.py ZARRFS DIRECTORY
"""

import contextlib
import errno
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import netCDF4
import numpy as np
import tifffile

ZARRFS, TOP = sys.argv[1], Path(sys.argv[2])
WIDTH = 4


def put(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = TOP / "temporary"
    temporary.write_bytes(data)
    temporary.replace(path)


def define(store: Path, rows: int, rows_per_chunk: int = 1) -> None:
    """Makes or resizes the array "a" of a group."""
    array = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [rows, WIDTH],
        "data_type": "uint8",
        "fill_value": 0,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [rows_per_chunk, WIDTH]}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "codecs": [{"name": "bytes"}],
        "dimension_names": ["y", "x"],
    }
    put(store / "zarr.json", json.dumps({"zarr_format": 3, "node_type": "group"}).encode())
    put(store / "a/zarr.json", json.dumps(array).encode())


def write_chunk(store: Path, index: int, *rows: int) -> None:
    put(store / f"a/c.{index}.0", b"".join(bytes([value]) * WIDTH for value in rows))


@contextlib.contextmanager
def mounted(source: Path, ttl: float, view: str = "files") -> Iterator[Path]:
    point = TOP / "mnt"
    point.mkdir(exist_ok=True)
    subprocess.run([ZARRFS, "mount", "--view", view, "--ttl", f"{ttl}s", source, point], check=True)
    try:
        yield point
    finally:
        subprocess.run([ZARRFS, "unmount", "--force", point], check=True)


def sync(point: Path, copy: Path) -> list[str]:
    """Returns the files that rsync found it necessary to copy."""
    done = subprocess.run(["rsync", "-rt", "--out-format=%n", f"{point}/", copy], check=True, stdout=subprocess.PIPE)
    return [name for name in done.stdout.decode().split() if not name.endswith("/")]


def expect_last_row(folder: Path, value: int) -> None:
    with netCDF4.Dataset(folder / "dataset.nc") as dataset:
        from_netcdf = np.asarray(dataset["a"][:])
    for values in from_netcdf, np.load(folder / "a.npy"), tifffile.imread(folder / "a.tif"):
        np.testing.assert_array_equal(values[-1], value)


def reopened_files_are_current(rows: int, ttl: float) -> None:
    store, copy = TOP / f"{rows}.zarr", TOP / f"{rows}.copy"
    define(store, rows)
    with mounted(store, ttl) as point:
        sync(point, copy)
        expect_last_row(point, 0)
        write_chunk(store, rows - 1, 7)
        time.sleep(ttl)
        sync(point, copy)
        expect_last_row(copy, 7)
        expect_last_row(point, 7)
        time.sleep(ttl)
        if rows < 100:
            assert sync(point, copy) == []
        # Both fail if a file seems to change under them.
        subprocess.run(["tar", "-cf", TOP / "all.tar", "-C", point, "a.npy", "dataset.nc"], check=True)
        subprocess.run(["cp", point / "a.npy", point / "dataset.nc", copy], check=True)


def open_file_outlives_an_append() -> None:
    store = TOP / "append.zarr"
    define(store, 3, 2)
    write_chunk(store, 0, 1, 2)
    write_chunk(store, 1, 3, 0)
    with mounted(store, 0) as point, netCDF4.Dataset(point / "dataset.nc") as before:
        mapped = np.load(point / "a.npy", mmap_mode="r")
        define(store, 5, 2)
        write_chunk(store, 1, 3, 4)
        write_chunk(store, 2, 5, 0)
        with netCDF4.Dataset(point / "dataset.nc") as after:
            assert after["a"][:, 0].tolist() == [1, 2, 3, 4, 5]
        assert before["a"][:, 0].tolist() == mapped[:, 0].tolist() == [1, 2, 3]
        number = (point / "dataset.nc").stat().st_ino
        assert {entry.name: entry.inode() for entry in os.scandir(point)}["dataset.nc"] == number
        del mapped


def open_join_fails_once_its_rows_move() -> None:
    first, last, layout = TOP / "first.zarr", TOP / "last.zarr", TOP / "joined.yaml"
    for value, store in enumerate([first, last], 1):
        define(store, 1)
        write_chunk(store, 0, value)
    join = {"concat": {"dim": "y", "sources": [str(first), str(last)]}}
    layout.write_text(json.dumps({"zarrfs": 1, "arrays": {"a": join}}))
    with mounted(layout, 0) as point, (point / "a.raw").open("rb", 0) as one, (point / "a.npy").open("rb", 0) as two:
        define(last, 2)
        write_chunk(last, 1, 3)
        assert one.read()[::WIDTH] == bytes([1, 2])
        assert (point / "a.raw").read_bytes()[::WIDTH] == bytes([1, 2, 3])
        write_chunk(last, 1, 4)
        assert (point / "a.raw").read_bytes()[::WIDTH] == bytes([1, 2, 4])
        define(first, 2)
        try:
            values = two.read()
        except OSError as error:
            assert error.errno == errno.ESTALE
        else:
            raise AssertionError(f"read {values[-2 * WIDTH :]!r}")


def v2_chunks_move_one_by_one() -> None:
    store, copy = TOP / "v2.zarr", TOP / "v2.copy"
    define(store, 3)
    with mounted(store, 0, "v2") as point, (point / "a/0.0").open("rb", 0) as held:
        sync(point, copy)
        write_chunk(store, 2, 9)
        assert sync(point, copy) == ["a/2.0"]
        assert (copy / "a/2.0").read_bytes() == bytes([9]) * WIDTH
        define(store, 4)
        assert held.read() == bytes(WIDTH)


reopened_files_are_current(8, 0)
reopened_files_are_current(5000, 0.2)
open_file_outlives_an_append()
open_join_fails_once_its_rows_move()
v2_chunks_move_one_by_one()

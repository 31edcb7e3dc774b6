"""What scripts/test-old-kernel runs on Linux 6.1, as an ordinary user, with stores on NFS.

The guest is slow, so arrays are tiny and all tests share one Python process.
"""

import contextlib
import json
import mmap
import os
import platform
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest
import zarr

VALUES = np.arange(1, 65, dtype="<i4").reshape(8, 8)
# The user belongs to this group, but it is not the user's own.
TEAM = 100


def zarrfs(*arguments: str | Path) -> str:
    return subprocess.run(["zarrfs", *arguments], check=True, stdout=subprocess.PIPE, text=True, timeout=120).stdout


def status(point: Path) -> dict[str, object]:
    report: dict[str, object] = json.loads(zarrfs("status", "--json", point))
    return report


@contextlib.contextmanager
def mounted(store: Path, *flags: str) -> Iterator[Path]:
    """Mounts through fusermount3. Unmounting stores what was written."""
    point = Path(tempfile.mkdtemp())
    zarrfs("mount", *flags, store, point)
    try:
        yield point
    finally:
        zarrfs("unmount", "--force", point)


def read(array: Path) -> list[list[int]]:
    values: list[list[int]] = np.asarray(zarr.open_array(array, mode="r")[:]).tolist()
    return values


def litter(store: Path) -> list[Path]:
    """Returns the locks, temporaries and silly renames in a store."""
    return [*store.rglob(".zarrfs-*"), *store.rglob(".nfs*")]


@pytest.fixture
def store() -> Path:
    """Returns a group on NFS whose array a has VALUES, in two shards of four chunks."""
    path = Path(tempfile.mkdtemp(dir="/run/nfs"))
    group = zarr.create_group(path)
    group.create_array("a", data=VALUES, chunks=(2, 4), shards=(4, 8), dimension_names=["y", "x"])
    return path


def test_this_is_an_old_node() -> None:
    assert platform.release().startswith("6.1.")
    assert os.geteuid() != 0
    assert " /run/nfs nfs4 " in Path("/proc/mounts").read_text()


@pytest.mark.parametrize("view", ["store", "chunks", "v2", "files"])
def test_every_view_reads_and_maps(store: Path, view: str) -> None:
    with mounted(store, "--view", view) as point:
        if view == "files":
            assert np.load(point / "a.npy", mmap_mode="r").tolist() == VALUES.tolist()
            assert (point / "a.raw").read_bytes() == VALUES.tobytes()
        else:
            assert read(point / "a") == VALUES.tolist()
        files = [path for path in point.rglob("*") if path.is_file()]
        assert len(files) >= 4
        for path in files:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
                assert mapped[:] == path.read_bytes(), path


@pytest.mark.parametrize("view, key", [("chunks", "c/0"), ("v2", "0"), ("files", "array.raw")])
def test_a_file_that_new_kernels_stream_can_be_mapped(view: str, key: str) -> None:
    """Before Linux 6.6, direct I/O rules out shared mappings."""
    path = Path(tempfile.mkdtemp(dir="/run/nfs"))
    values = np.arange(1 << 19, dtype="<i4")
    zarr.create_array(path, data=values, chunks=values.shape, shards=values.shape, compressors=None)
    with mounted(path, "--view", view) as point:
        assert np.array_equal(np.memmap(point / key, dtype="<i4", mode="r"), values)


def test_pages_are_pushed_to_a_reader_that_scans() -> None:
    path = Path(tempfile.mkdtemp(dir="/run/nfs"))
    values = np.arange(1 << 20, dtype="<i4")
    zarr.create_array(path, data=values, chunks=(1 << 16,), shards=values.shape, compressors=None)
    with mounted(path, "--view", "files") as point:
        assert np.array_equal(np.memmap(point / "array.raw", dtype="<i4", mode="r"), values)
        requests = status(point)["requests"]
        assert isinstance(requests, dict)
        assert requests["reads"] < values.nbytes / mmap.PAGESIZE / 10


def test_run_uses_a_namespace_when_fusermount_fails(store: Path, tmp_path: Path) -> None:
    # Under no_new_privs, the setuid bit of fusermount3 has no effect.
    job = ["sh", "-c", 'readlink /proc/self/ns/user; cat "$0/a.raw"', tmp_path]
    command = ["setpriv", "--no-new-privs", "zarrfs", "run", "--view", "files", store, tmp_path, "--", *job]
    namespace, _, data = subprocess.check_output([str(word) for word in command], timeout=120).partition(b"\n")
    assert namespace.decode() != os.readlink("/proc/self/ns/user")
    assert data == VALUES.tobytes()


def test_a_killed_mount_is_replayed(store: Path) -> None:
    point = Path(tempfile.mkdtemp())
    zarrfs("mount", "--rw", store, point)
    zarr.open_array(point / "a")[:2, :4] = -1  # a part of a shard, which waits for the rest
    os.kill(int(str(status(point)["pid"])), signal.SIGKILL)
    zarrfs("unmount", "--force", point)

    with mounted(store, "--rw"):
        pass
    want = VALUES.copy()
    want[:2, :4] = -1
    assert read(store / "a") == want.tolist()
    assert litter(store) == []


def test_an_emptied_shard_can_be_written_again(store: Path) -> None:
    with mounted(store, "--rw") as point:
        array = zarr.open_array(point / "a")
        # Another program has one of the shards open, so NFS hides it rather than delete it.
        with (store / "a/c/0/0").open("rb"):
            array[:] = array.fill_value
            zarrfs("sync", point)
            assert not (store / "a/c/0/0").exists()
            assert [path.parent for path in litter(store)] == [store / "a/c/0"]
            array[:] = VALUES + 1
            zarrfs("sync", point)
    assert read(store / "a") == (VALUES + 1).tolist()
    assert litter(store) == []


def test_an_array_can_be_overwritten(store: Path) -> None:
    with mounted(store, "--rw") as point:
        assert read(point / "a") == VALUES.tolist()
        zarr.create_array(point / "a", data=VALUES[:2], overwrite=True)
        zarrfs("sync", point)
        assert litter(store) == []
    assert read(store / "a") == VALUES[:2].tolist()


def test_a_copy_can_be_verified_and_overwritten(store: Path) -> None:
    copy = Path(tempfile.mkdtemp(dir="/run/nfs"), "copy")
    for flags in [[], ["--overwrite"]]:
        zarrfs("copy", "--verify", *flags, store, copy)
        assert read(copy / "a") == VALUES.tolist()
        assert litter(copy) == []


def test_a_teams_store_stays_the_teams(store: Path) -> None:
    shutil.rmtree(store / "a/c/1")
    for path in [store, *store.rglob("*")]:
        os.chown(path, -1, TEAM)
        path.chmod(0o770 if path.is_dir() else 0o660)
    with mounted(store, "--rw") as point:
        zarr.open_array(point / "a")[:] = VALUES + 1
    assert read(store / "a") == (VALUES + 1).tolist()
    for path in (store / "a").rglob("*"):
        assert (path.stat().st_mode & 0o777, path.stat().st_gid) == (0o770 if path.is_dir() else 0o660, TEAM), path


def test_the_kernel_forgets_written_chunks() -> None:
    # With this budget zarrfs prunes above 4,096 inodes, once for each 512 new ones.
    # A chunk here takes four: its file and three directories.
    chunks, most_inodes = 1400, 4096 + 2 * 512
    path = Path(tempfile.mkdtemp(dir="/run/nfs"))
    shape = (chunks, 1, 1, 1)
    zarr.create_array(path, shape=shape, chunks=(1, 1, 1, 1), shards=shape, dtype="u1", compressors=None)
    with mounted(path, "--rw", "--cache-size", "32MiB", "--stage-dir", tempfile.mkdtemp()) as point:
        for index in range(chunks):  # as zarr-python writes, but faster
            folder = point / f"c/{index}/0/0"
            folder.mkdir(parents=True, exist_ok=True)
            temporary = folder / f"0.{index:032x}.partial"
            temporary.write_bytes(b"\x07")
            temporary.replace(folder / "0")
        requests = status(point)["requests"]
        assert isinstance(requests, dict)
        assert requests["inodes"] <= most_inodes
    assert np.all(np.asarray(zarr.open_array(path)[::100]) == 7)

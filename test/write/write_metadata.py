"""Clients that append to arrays, delete chunks and replace arrays through writable mounts.

Each function gets the store and two mounts of it.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np


def sync(mount: Path) -> None:
    os.getxattr(mount, "user.zarrfs.sync.")


def append_with_xarray(store: Path, mount: Path, _other: Path) -> None:
    import xarray as xr

    def steps(path: Path, consolidated: bool) -> int:
        dataset = xr.open_zarr(path, chunks=None, consolidated=consolidated)
        count = dataset.sizes["time"]
        assert dataset.time.values.tolist() == list(range(1, count + 1)), dataset.time.values
        assert dataset.t.values[:, 0].tolist() == list(range(280, 280 + count)), dataset.t.values
        return count

    for zarr_format in (3, 2):
        name = f"v{zarr_format}.zarr"
        for step in range(3):
            dataset = xr.Dataset({"t": (("time", "y"), np.full((1, 4), 280 + step))}, coords={"time": [step + 1]})
            options: dict[str, Any] = {"append_dim": "time"} if step else {}
            dataset.to_zarr(mount / name, zarr_format=zarr_format, **options)
            assert steps(mount / name, consolidated=True) == step + 1
            steps(store / name, consolidated=True)
        sync(mount)
        assert steps(store / name, consolidated=True) == steps(store / name, consolidated=False) == 3


def delete_and_replace_with_zarr(store: Path, mount: Path, other: Path) -> None:
    import zarr

    first = zarr.create_array(mount / "a", shape=(8,), chunks=(2,), dtype="i4")
    first[:2] = 1
    sync(mount)
    second = zarr.open_array(other / "a")
    assert np.asarray(second[:]).tolist() == [1, 1, 0, 0, 0, 0, 0, 0]
    first[2:6] = 2
    sync(mount)
    second[2:5] = 0  # which deletes one chunk, and changes a part of another
    sync(other)
    wanted = [1, 1, 0, 0, 0, 2, 0, 0]
    assert np.asarray(zarr.open_array(store / "a")[:]).tolist() == wanted

    (mount / "a/zarr.json").rename(mount / "a/zarr.json~")
    sync(mount)
    shutil.copyfile(other / "a/zarr.json~", other / "a/zarr.json")
    (other / "a/zarr.json~").unlink()
    assert np.asarray(zarr.open_array(store / "a")[:]).tolist() == wanted

    zarr.create_array(mount / "a", shape=(4,), chunks=(1,), dtype="u1", overwrite=True)[:] = 3
    sync(mount)
    assert np.asarray(zarr.open_array(store / "a")[:]).tolist() == [3] * 4
    (mount / "a/zarr.json").unlink()
    subprocess.run(["rm", "-r", other / "a"], check=True)
    assert not (store / "a").exists()


def append_with_tensorstore(store: Path, mount: Path, other: Path) -> None:
    import tensorstore as ts

    def open_at(root: Path, **options: Any) -> Any:
        return ts.open({"driver": "zarr3", "kvstore": {"driver": "file", "path": f"{root}/ts"}}, **options).result()

    for dtype in (ts.int32, ts.uint8):
        layout = ts.ChunkLayout(chunk_shape=[2])
        array = open_at(mount, create=True, delete_existing=True, dtype=dtype, shape=[2], chunk_layout=layout)
        array[:] = 1
        sync(mount)
        array = array.resize(exclusive_max=[4]).result()
        assert open_at(store).shape == (2,)
        array[2:] = 2
        assert open_at(store).read().result().tolist() in ([1, 1], [1, 1, 2, 2])
        sync(mount)
        open_at(other)[2:] = 0
        sync(other)
        assert open_at(store).read().result().tolist() == [1, 1, 0, 0]


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(Path, sys.argv[2:]))

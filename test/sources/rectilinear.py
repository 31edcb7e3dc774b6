"""Makes arrays with rectilinear grids by zarr-python, and compares what zarrfs shows of them."""

import errno
import json
import os
import sys
import warnings

import h5py
import numpy as np
import zarr

warnings.simplefilter("ignore")
rng = np.random.default_rng(22)


def random_lengths(length, unit):
    lengths = []
    while sum(lengths) < length or len(set(lengths)) < 2:
        lengths += [unit * int(rng.integers(1, 6))] * int(rng.integers(1, 3))
    return lengths


def make(root):
    """Two stores that can be joined along the first axis, in which each has a grid of its own."""
    groups = [zarr.create_group(f"{root}/{name}.zarr") for name in "ab"]
    for i, dtype in enumerate(["u1", ">i2", "f4", "f8", "c8", "bool", "i8", "str"]):
        shape = [int(n) for n in rng.integers(6, 13, 1 + i % 3)]
        inner = [int(n) for n in rng.integers(1, 4, len(shape))]
        for group in groups:
            shape[0] = 14 if group is groups[0] else 9
            lengths = [random_lengths(n, unit) for n, unit in zip(shape, inner, strict=True)]
            grid = {"chunks": inner, "shards": lengths} if i % 2 else {"chunks": lengths}
            array = group.create_array(
                f"v{i}",
                shape=[sum(axis) for axis in lengths],
                dtype=dtype,
                fill_value="?" if dtype == "str" else 1,
                dimension_names=["t", f"y{i}", f"x{i}"][: len(shape)],
                filters=[zarr.codecs.TransposeCodec(order=(2, 0, 1))] if len(shape) == 3 else None,
                **grid,
            )
            array.resize(shape)  # so that the grid reaches beyond the array
            written = tuple(slice(int(rng.integers(0, 5)), None) for _ in shape)  # which leaves some chunks absent
            array[written] = rng.integers(0, 100, shape).astype(dtype)[written]
    for start, group in zip([0, 14], groups, strict=True):
        length = group["v0"].shape[0]
        t = group.create_array("t", shape=[length], dtype="i4", chunks=[[1, 5, length - 6]], dimension_names=["t"])
        t[:] = 10 * np.arange(start, start + length)
        zarr.consolidate_metadata(group.store)


def read(path):
    return {name: array[...] for name, array in zarr.open_group(path, mode="r").arrays()}


def same(got, want, what):
    assert got.keys() == want.keys(), (what, got.keys())
    for name in want:
        np.testing.assert_array_equal(got[name], want[name], f"{what}: {name}")


def compare(root, chunks, copied, files, selected, joined, *regular):
    a, b = read(f"{root}/a.zarr"), read(f"{root}/b.zarr")
    for path in chunks, copied:
        same(read(path), a, path)
    zarr.config.set({"array.rectilinear_chunks": False})  # all that follows must be regular
    for path in regular:
        same(read(path), a, path)
    same(read(selected), {name: values[3:12] for name, values in a.items()}, "selected")
    same(read(joined), {name: np.concatenate([a[name], b[name]]) for name in a}, "joined")
    fixed = {name: values for name, values in a.items() if values.dtype.kind != "T"}
    same({name: np.load(f"{files}/{name}.npy") for name in fixed}, fixed, "npy")
    real = {name: values for name, values in a.items() if values.dtype.kind in "iuf"}
    with h5py.File(f"{files}/dataset.nc") as dataset:
        same({name: dataset[name][...] for name in real}, real, "netCDF")


def refused(number, action):
    try:
        action()
    except OSError as error:
        assert error.errno == number, error
    else:
        raise AssertionError("it was not refused")


def write(stored, mounted):
    values = np.arange(40, dtype="i4").reshape(10, 4)
    for name, lengths in {"uneven": [1, 3, 2], "even": [3, 3]}.items():
        array = zarr.create_array(f"{mounted}/{name}", shape=(6, 4), dtype="i4", chunks=[lengths, [2, 2]])
        array[:] = values[:6]
        array.append(values[6:])
        array.attrs["grown"] = True
        np.testing.assert_array_equal(zarr.open_array(f"{mounted}/{name}")[:], values)

    with open(f"{mounted}/uneven/zarr.json") as file:
        document = json.load(file)
    document["chunk_grid"]["configuration"]["chunk_shapes"][0] = [3, 1, 2, 4]
    with open(f"{mounted}/uneven/edited", "w") as file:
        json.dump(document, file)
    refused(errno.EINVAL, lambda: os.rename(f"{mounted}/uneven/edited", f"{mounted}/uneven/zarr.json"))

    zarr.create_array(f"{stored}/sharded", shape=(10, 4), dtype="i4", chunks=(2, 2), shards=[[2, 8], [4]])[:] = values
    array = zarr.open_array(f"{mounted}/sharded", mode="r+")
    refused(errno.EROFS, lambda: array.__setitem__(0, 5))
    refused(errno.EROFS, lambda: array.resize((12, 4)))
    for key in "c/0/0", "zarr.json":
        refused(errno.EROFS, lambda key=key: os.remove(f"{mounted}/sharded/{key}"))
    refused(
        errno.EROFS, lambda: zarr.create_array(f"{mounted}/new", shape=(6,), dtype="i4", chunks=(2,), shards=[[2, 4]])
    )
    np.testing.assert_array_equal(array[:], values)


def written(stored, v2):
    values = np.arange(40, dtype="i4").reshape(10, 4)
    for name in "uneven", "even", "sharded":
        np.testing.assert_array_equal(zarr.open_array(f"{stored}/{name}", mode="r")[:], values)
        array = zarr.open_array(f"{v2}/{name}", mode="r+", zarr_format=2)
        refused(errno.EROFS, lambda array=array: array.__setitem__(0, 5))
        np.testing.assert_array_equal(array[:], values)


zarr.config.set({"array.rectilinear_chunks": True})
globals()[sys.argv[1]](*sys.argv[2:])

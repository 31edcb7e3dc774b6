"""Writes with real Zarr libraries, and reads back with no mount: write_clients.py TASK PATH..."""

import json
import multiprocessing
import sys
from pathlib import Path

import numpy as np

VALUES = np.arange(1, 24 * 20 + 1, dtype="u2").reshape(24, 20)
EDITED = VALUES.copy()
EDITED[:8, :10] = 0  # a whole shard
EDITED[8:12, :5] = 0  # one chunk
EDITED[13, 3] = 9999
GROWN = np.concatenate([EDITED, VALUES[:6]])


def edit(array):
    array[:] = VALUES
    assert (array[:] == VALUES).all()
    array[:8, :10] = 0
    array[8:12, :5] = 0
    array[13, 3] = 9999


def refused(change):
    try:
        change()
    except OSError:
        return
    raise AssertionError("it was not refused")


def dataset(start, stop):
    import xarray

    return xarray.Dataset({"v": (("time", "x"), VALUES[start:stop].astype("f4"))}, {"time": np.arange(start, stop)})


def write_zarr3(mount):
    import zarr

    for _ in range(2):  # the second time, over what is there
        group = zarr.open_group(f"{mount}/g", mode="w")
        array = group.create_array("a", shape=VALUES.shape, chunks=(4, 5), dtype="u2")
        edit(array)
    array.attrs["unit"] = "K"
    array.append(VALUES[:10])
    array.resize(GROWN.shape)
    zarr.consolidate_metadata(f"{mount}/g")
    assert (zarr.open_consolidated(f"{mount}/g")["a"][:] == GROWN).all()

    path = Path(mount, "g/a/zarr.json")
    shown = json.loads(path.read_text())
    other_chunks = {"name": "regular", "configuration": {"chunk_shape": [2, 5]}}
    for change in {"data_type": "int16"}, {"codecs": shown["codecs"][:1]}, {"chunk_grid": other_chunks}:
        refused(lambda change=change: path.write_text(json.dumps(shown | change)))
        assert json.loads(path.read_text()) == shown
    refused(lambda: zarr.create_array(f"{mount}/sharded", shape=(8,), chunks=(2,), shards=(4,), dtype="u1"))

    dataset(0, 16).chunk(time=4, x=5).to_zarr(f"{mount}/x", encoding={"time": {"chunks": (4,)}})
    dataset(16, 24).chunk(time=4, x=5).to_zarr(f"{mount}/x", append_dim="time")
    edit(zarr.open_array(f"{mount}/nested"))

    # A dataset that was read from a sharded store is refused, and works as the refusal says.
    copied = dataset(0, 24)
    copied.v.encoding = {"chunks": (4, 5), "shards": (8, 10)}
    refused(lambda: copied.to_zarr(f"{mount}/refused"))
    for v in copied.variables.values():
        v.encoding.pop("shards", None)
    copied.to_zarr(f"{mount}/copied")


def read_zarr3(store):
    import xarray
    import zarr

    for consolidated in True, False:
        array = zarr.open_group(f"{store}/g", mode="r", use_consolidated=consolidated)["a"]
        assert (array.shards, array.chunks, array.attrs["unit"]) == ((8, 10), (4, 5), "K")
        assert (array[:] == GROWN).all()
        for name in "x", "copied":
            written = xarray.open_zarr(f"{store}/{name}", consolidated=consolidated)
            assert written.v.encoding["shards"] == (8, 10)
            xarray.testing.assert_equal(written, dataset(0, 24))
    assert not Path(store, "g/a/c/0/0").exists()
    for name in "nested", "ts", "v2/a":
        assert (zarr.open_array(f"{store}/{name}", mode="r")[:] == EDITED).all(), name


def write_zarr2(mount):
    import zarr

    for _ in range(2):
        group = zarr.open_group(f"{mount}/v2", mode="w")
        edit(group.create("b", shape=VALUES.shape, chunks=(4, 5), dtype="u2", dimension_separator="/"))
    group.move("b", "a")


def tensor(path, **options):
    import tensorstore

    spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": path}}
    return tensorstore.open(spec | options.pop("spec", {}), **options).result()


def make_nested(store):
    def sharding(shape, codecs, location):
        index = [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "crc32c"}]
        configuration = {"chunk_shape": shape, "codecs": codecs, "index_codecs": index, "index_location": location}
        return [{"name": "sharding_indexed", "configuration": configuration}]

    metadata = {
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [16, 20]}},
        "codecs": sharding([8, 10], sharding([4, 5], [{"name": "zstd"}], "end"), "start"),
    }
    tensor(f"{store}/nested", spec={"metadata": metadata}, create=True, shape=VALUES.shape, dtype="uint16")


def write_tensorstore(mount):
    metadata = {"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [4, 5]}}}
    for _ in range(2):
        options = {"create": True, "delete_existing": True, "shape": VALUES.shape, "dtype": "uint16"}
        array = tensor(f"{mount}/ts", spec={"metadata": metadata}, **options)
        array[:] = VALUES
        for write in [array[row].write(EDITED[row]) for row in range(len(EDITED))]:  # which contend for chunks
            write.result()


def read_tensorstore(store):
    for name, want in {"g/a": GROWN, "x/v": VALUES, "nested": EDITED, "ts": EDITED}.items():
        array = tensor(f"{store}/{name}")
        assert array.chunk_layout.read_chunk.shape == (4, 5) != array.chunk_layout.write_chunk.shape
        assert (array.read().result() == want).all(), name


def write_split(mount):
    import zarr

    refused(lambda: zarr.create_array(f"{mount}/v3", shape=(3, 24, 20), chunks=(2, 4, 5), dtype="u2"))
    for name, options in {"v3": {"shards": (1, 8, 10)}, "v2": {"zarr_format": 2, "order": "F"}}.items():
        for _ in range(2):
            array = zarr.create_array(
                f"{mount}/{name}", shape=(3, 20, 20), chunks=(1, 4, 5), dtype="u2", overwrite=True, **options
            )
            array[1] = VALUES[:20]
        array.resize((3, 24, 20))
        array[1], array[2] = VALUES, EDITED
    zarr.create_array(f"{mount}/part/a", data=VALUES)
    refused(lambda: Path(mount, "zip/new").write_bytes(b"x"))


def read_split(folder):
    import zarr

    for name in "v3", "v2":
        assert sorted(p.name for p in Path(folder, name).iterdir()) == ["1.zarr", "2.zarr"]
        assert (zarr.open_array(f"{folder}/{name}/1.zarr", mode="r")[:] == VALUES).all()
        assert (zarr.open_array(f"{folder}/{name}/2.zarr", mode="r")[:] == EDITED).all()
    assert (zarr.open_array(f"{folder}/part.zarr/a", mode="r")[:] == VALUES).all()


def write_share(mount, number, rows):
    import zarr

    array = zarr.open_array(f"{mount}/a")
    for i in range(number, rows, 4):
        array[i] = i + 1


def write_together(rows, *mounts):
    import zarr

    rows = int(rows)
    zarr.open_array(f"{mounts[0]}/a", mode="w", shape=(rows, 64), chunks=(1, 64), dtype="u2")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["zarr"])  # imported once for all writers
    with context.Pool(4) as pool:
        pool.starmap(write_share, [(mounts[number % len(mounts)], number, rows) for number in range(4)], chunksize=1)


def read_together(rows, *stores):
    import zarr

    rows = int(rows)
    for store in stores:
        array = zarr.open_array(f"{store}/a", mode="r")
        assert array.shards == (rows, 64)
        lost = (array[:] != np.arange(1, rows + 1)[:, None]).any(axis=1).sum()
        assert lost == 0, f"{store}: {lost} of {rows} chunks are lost"


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

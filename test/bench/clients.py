"""The Python side of the benchmarks: clients.py TASK true|false ARG...

A task times itself and prints its seconds. Given "true" it also prints a digest of the values.
Each imports its own library, since no environment has them all. $BENCH_READERS processes share the reading.
"""

import functools
import hashlib
import itertools
import json
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

SLAB = 64
READERS = int(os.environ.get("BENCH_READERS", 1))
CHUNKS = {"large": [64, 64, 64], "small": [16, 32, 32]}
CODECS = {
    "zstd": {"name": "zstd", "configuration": {"level": 3}},
    "blosc": {"name": "blosc", "configuration": {"cname": "lz4", "clevel": 5, "shuffle": "shuffle", "typesize": 2}},
}

Reading = Callable[[], Iterable[np.ndarray]]

# Which of the pieces of a task this process reads.
share = slice(None)


def slabs(array: Any) -> Iterator[Any]:
    starts = range(0, array.shape[0], SLAB)
    if READERS == 1:
        return (array[z : z + SLAB] for z in starts)
    corners = list(itertools.product(starts, range(0, 1024, 256), range(0, 1024, 256)))
    return (array[z : z + SLAB, y : y + 256, x : x + 256] for z, y, x in corners[share])


def tensorstore_spec(location: str) -> dict[str, Any]:
    if not location.startswith("s3://"):
        return {"driver": "zarr3", "kvstore": {"driver": "file", "path": location}}
    bucket, path = location.removeprefix("s3://").split("/", 1)
    kvstore = {
        "driver": "s3",
        "bucket": bucket,
        "path": path + "/",
        "endpoint": os.environ["AWS_ENDPOINT_URL"],
        "aws_region": "us-east-1",
        "aws_credentials": {"type": "environment"},
    }
    return {"driver": "zarr3", "kvstore": kvstore}


def volume_metadata(shape: list[int], chunks: list[int], codec: str) -> dict[str, Any]:
    inner = [{"name": "bytes", "configuration": {"endian": "little"}}, CODECS[codec]]
    return {
        "shape": shape,
        "data_type": "uint16",
        "dimension_names": ["z", "y", "x"],
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [256, 512, 512]}},
        "codecs": [{"name": "sharding_indexed", "configuration": {"chunk_shape": chunks, "codecs": inner}}],
    }


def make_volume(root: str, chunks: str, codec: str, scale: str) -> Reading:
    import tensorstore

    metadata = volume_metadata([256 * int(scale), 1024, 1024], CHUNKS[chunks], codec)
    write_volume(tensorstore.open({**tensorstore_spec(f"{root}/a"), "metadata": metadata}, create=True).result())
    with open(f"{root}/zarr.json", "w") as group:
        json.dump({"zarr_format": 3, "node_type": "group"}, group)
    return list


def write_volume(array: Any) -> None:
    random = np.random.default_rng(0)
    y, x = np.ogrid[:1024, :1024]
    block: np.ndarray = np.empty((256, 1024, 1024), "uint16")
    for start in range(0, array.shape[0], len(block)):
        for z in range(len(block)):
            smooth = 2000 + 100 * np.sin(x / 90 + (start + z) / 70) * np.cos(y / 110)
            block[z] = smooth + random.normal(0, 12, smooth.shape)
        array[start : start + len(block)].write(block).result()


def open_precomputed(root: str, create: bool = False, **metadata: Any) -> Any:
    """Returns the only channel of the first scale, with the axes z, y and x."""
    import tensorstore

    spec = {"driver": "neuroglancer_precomputed", "kvstore": {"driver": "file", "path": root}, **metadata}
    return tensorstore.open(spec, create=create).result().T[0]


def make_precomputed(root: str, data_encoding: str, scale: str) -> Reading:
    # A shard has 256 chunks, as in the Zarr volume, and a minishard 64.
    sharding: dict[str, Any]
    sharding = {"@type": "neuroglancer_uint64_sharded_v1", "hash": "identity", "preshift_bits": 6, "minishard_bits": 2}
    sharding |= {"shard_bits": 8, "minishard_index_encoding": "gzip", "data_encoding": data_encoding}
    first: dict[str, Any]
    first = {"key": "a", "size": [1024, 1024, 256 * int(scale)], "chunk_size": CHUNKS["large"], "resolution": [8, 8, 8]}
    first |= {"encoding": "raw", "sharding": sharding}
    volume = {"type": "image", "data_type": "uint16", "num_channels": 1}
    write_volume(open_precomputed(root, create=True, multiscale_metadata=volume, scale_metadata=first))
    return list


def read_precomputed(root: str) -> Reading:
    import tensorstore  # noqa: F401 (so that importing it is not timed)

    return lambda: (slab.read().result() for slab in slabs(open_precomputed(root)))


def read_tensorstore(location: str) -> Reading:
    import tensorstore

    return lambda: (slab.read().result() for slab in slabs(tensorstore.open(tensorstore_spec(location)).result()))


def read_zarr(path: str) -> Reading:
    import zarr

    return lambda: slabs(zarr.open_array(path, mode="r"))


def read_boxes(path: str) -> Reading:
    import netCDF4
    import zarr

    def boxes() -> Iterator[np.ndarray]:
        array = netCDF4.Dataset(path)["a"] if path.endswith(".nc") else zarr.open_array(path, mode="r")
        for z, y, x in np.random.default_rng(0).integers(0, np.array(array.shape) - 8, (200, 3)).tolist()[share]:
            yield array[z : z + 8, y : y + 8, x : x + 8]

    return boxes


def digest_npy(path: str) -> Reading:
    return lambda: slabs(np.load(path, mmap_mode="r").squeeze())


def timed(reading: Reading, verify: bool) -> tuple[float, list[str]]:
    """Returns the time without that of hashing and, to verify, the digest of each piece."""
    digests, hashing, start = [], 0.0, time.perf_counter()
    for values in reading():
        if verify:
            paused = time.perf_counter()
            digests.append(hashlib.sha256(np.ascontiguousarray(values).data).hexdigest())
            hashing += time.perf_counter() - paused
        del values  # before the next are read, so that their memory can be reused
    return time.perf_counter() - start - hashing, digests


def timed_together(prepare: Callable[[], Reading], verify: bool) -> tuple[float, list[str]]:
    """Times from when all readers are ready until the last is done."""
    context = multiprocessing.get_context("fork")
    barrier, results = context.Barrier(READERS + 1, timeout=600), context.SimpleQueue()

    def read(number: int) -> None:
        global share
        share = slice(number, None, READERS)
        try:
            reading = prepare()
            barrier.wait()
            _, digests = timed(reading, verify)
            barrier.wait()
            results.put((number, digests))
        except BaseException:
            barrier.abort()
            raise

    for number in range(READERS):
        context.Process(target=read, args=(number,)).start()
    barrier.wait()
    start = time.perf_counter()
    barrier.wait()
    seconds = time.perf_counter() - start
    shares = [digests for _, digests in sorted(results.get() for _ in range(READERS))]
    return seconds, [digest for turn in itertools.zip_longest(*shares) for digest in turn if digest]


def run(tasks: dict[str, Any]) -> None:
    task, verify, *arguments = sys.argv[1:]
    prepare = functools.partial(tasks[task], *arguments)
    if READERS > 1 and task.startswith("read_"):
        seconds, digests = timed_together(prepare, verify == "true")
    else:
        seconds, digests = timed(prepare(), verify == "true")
    json.dump({"Seconds": seconds, "Digest": " ".join(digests)}, sys.stdout)


if __name__ == "__main__":
    run(globals())

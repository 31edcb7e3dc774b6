"""The Python side of the benchmarks of rows: engines.py TASK true|false STORE

Each Ray job leaves every chunk in Ray's object store as a NumPy array. It runs once before it is timed, so that its
workers have started. Given "true", a task also prints a digest of the values.
"""

import functools
import hashlib
import itertools
import json
import logging
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import ray
import zarr
from loopback import RAY_OPTIONS
from zarrfs.ray import read_zarr

Chunks = Iterable[tuple[Any, np.ndarray]]


def stream(store: str) -> Chunks:
    with subprocess.Popen([os.environ["ZARRFS_BINARY"], "rows", store], stdout=subprocess.PIPE) as process:
        for batch in pa.ipc.open_stream(process.stdout):
            for row in batch.to_pylist():
                yield row["chunk_slices"], np.frombuffer(row["chunk"], row["dtype"]).reshape(row["shape"])


def ray_zarrfs(store: str) -> Chunks:
    dataset = read_zarr(store).materialize()
    return ((row["chunk_slices"], row["chunk"]) for row in dataset.iter_rows())


def ray_plain(store: str) -> Chunks:
    array = zarr.open_array(f"{store}/a", mode="r")
    axes = [[(at, at + size) for at in range(0, n, size)] for n, size in zip(array.shape, array.chunks, strict=True)]
    boxes, shared = list(itertools.product(*axes)), ray.put(array)
    read = ray.remote(lambda array, box: array[tuple(slice(*pair) for pair in box)])
    chunks = [read.remote(shared, box) for box in boxes]
    ray.wait(chunks, num_returns=len(chunks))
    return ((box, ray.get(chunk)) for box, chunk in zip(boxes, chunks, strict=True))


def digest(store: str, chunks: Chunks) -> str:
    volume = np.zeros(zarr.open_array(f"{store}/a", mode="r").shape, "uint16")
    for box, values in chunks:
        volume[tuple(slice(*pair) for pair in box)] = values
    slabs = np.split(volume, len(volume) // 64)  # as clients.py reads it
    return " ".join(hashlib.sha256(slab.data).hexdigest() for slab in slabs)


def main() -> None:
    task, verify, store = sys.argv[1:]
    job = functools.partial(globals()[task], store)
    if task.startswith("ray"):
        ray.init(logging_level=logging.ERROR, log_to_driver=False, **RAY_OPTIONS)
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        job()
    start = time.perf_counter()
    chunks = job()
    result: dict[str, Any] = {"Seconds": time.perf_counter() - start}
    if verify == "true":
        result["Digest"] = digest(store, chunks)
    ray.shutdown()
    print(json.dumps(result))


if __name__ == "__main__":
    main()

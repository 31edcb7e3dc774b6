"""The Python side of the write benchmark: write.py TASK VOLUME ARRAY SHARDS"""

import hashlib
import itertools
import json
import shutil
import sys
import time
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import zarr

SHARD = (256, 512, 512)
CHUNK = 64


def write_chunks(array: Any, values: np.ndarray) -> None:
    for z, y, x in itertools.product(*(range(0, length, CHUNK) for length in array.shape)):
        plane = (slice(y, y + CHUNK), slice(x, x + CHUNK))
        array[z : z + CHUNK, *plane] = values[z % SHARD[0] : z % SHARD[0] + CHUNK, *plane]


def values_of(volume: str) -> np.ndarray:
    return np.asarray(zarr.open_array(volume, mode="r")[: SHARD[0], : SHARD[1], : SHARD[2]])


def main() -> None:
    task, volume, path, shards = sys.argv[1:]
    result: dict[str, float | str] = {}
    shape = (SHARD[0] * int(shards), *SHARD[1:])
    handed_over = Path(f"{Path(volume).parent}.npy")  # zarr-python 2 cannot read the volume
    if task in ("create", "create_unsharded"):
        zstd = zarr.codecs.ZstdCodec(level=3)
        shard = SHARD if task == "create" else None
        zarr.create_array(
            path, shape=shape, chunks=(CHUNK,) * 3, shards=shard, dtype="uint16", compressors=zstd, overwrite=True
        )
    elif task == "create_empty":
        shutil.rmtree(path, ignore_errors=True)
        Path(path).mkdir()
        if not handed_over.exists():
            np.save(handed_over, values_of(volume))
    elif task == "write":
        values = values_of(volume)
        start = time.perf_counter()
        write_chunks(zarr.open_array(path, mode="r+"), values)
        result["Seconds"] = time.perf_counter() - start
    elif task == "write_v2":
        values = np.load(handed_over)
        start = time.perf_counter()
        options: dict[str, Any] = {"chunks": (CHUNK,) * 3, "dtype": "uint16", "compressor": numcodecs.Zstd(level=3)}
        write_chunks(zarr.open_array(path, mode="a", shape=shape, **options), values)
        result["Seconds"] = time.perf_counter() - start
    else:
        result["Digest"] = hashlib.sha256(np.ascontiguousarray(zarr.open_array(path, mode="r")[:]).data).hexdigest()
    json.dump(result, sys.stdout)


if __name__ == "__main__":
    main()

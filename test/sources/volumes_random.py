"""Writes random precomputed volumes and N5 datasets with TensorStore, and compares .npy files with them.

volumes_random.py write DIR    prints the name of each volume that it has made in DIR
volumes_random.py compare DIR MOUNT    prints what differs
"""

import gzip
import json
import sys
from pathlib import Path

import numpy as np
import tensorstore as ts

COUNT = 40
random = np.random.default_rng(22)


def pick(*choices):
    return choices[random.integers(len(choices))]


def numbers(low, high, count=3):
    return random.integers(low, high + 1, count).tolist()


def spec(path):
    return {"driver": "n5" if path.name.startswith("n5") else "neuroglancer_precomputed", "kvstore": f"file://{path}/"}


def precomputed_metadata(number):
    encoding = ["raw", "compressed_segmentation", "png", "jpeg"][number % 4]
    data_type, channels = {
        "raw": (pick("uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "float32"), pick(1, 1, 2, 5)),
        "compressed_segmentation": (pick("uint32", "uint64"), pick(1, 1, 3)),
        "png": (pick("uint8", "uint16"), pick(1, 2, 3, 4)),
        "jpeg": ("uint8", pick(1, 3)),
    }[encoding]
    scale = {"key": "a", "encoding": encoding, "resolution": [4, 4, 40], "size": numbers(1, 30)}
    scale |= {"chunk_size": numbers(3, 12), "voxel_offset": numbers(-20, 20)}
    if encoding == "compressed_segmentation":
        scale["compressed_segmentation_block_size"] = numbers(1, 9)
    if encoding == "png":
        scale["png_level"] = 6
    if number // 4 % 3:
        scale["sharding"] = {
            "@type": "neuroglancer_uint64_sharded_v1",
            "hash": pick("identity", "murmurhash3_x86_128"),
            "preshift_bits": pick(0, 1, 3),
            "minishard_bits": pick(0, 1, 3, 13),
            "shard_bits": pick(0, 1, 2, 5),
            "minishard_index_encoding": pick("raw", "gzip"),
            "data_encoding": pick("raw", "gzip"),
        }
    volume = {"type": "image", "data_type": data_type, "num_channels": channels}
    return {"multiscale_metadata": volume, "scale_metadata": scale}


def n5_metadata(number):
    rank = pick(1, 2, 3, 3, 4, 5)
    compressions = [{"type": name} for name in ["raw", "gzip", "bzip2", "xz", "zstd"]] + [
        {"type": "gzip", "useZlib": True},
        {"type": "blosc", "cname": pick("lz4", "zstd", "blosclz"), "clevel": 5, "shuffle": pick(0, 1, 2)},
    ]
    types = [f"{kind}int{bits}" for kind in ["", "u"] for bits in [8, 16, 32, 64]] + ["float32", "float64"]
    metadata = {"dimensions": numbers(1, 40 // rank, rank), "blockSize": numbers(3, 9, rank)}
    return {"metadata": metadata | {"dataType": types[number % 10], "compression": compressions[number % 7]}}


def fill(array):
    """Writes a box, so that some chunks stay absent. Few distinct values give segmentations short indices."""
    box = tuple(
        slice(low + (high - low) // pick(4, 99), high)
        for low, high in zip(array.origin, array.domain.exclusive_max, strict=True)
    )
    dtype, shape = array.dtype.numpy_dtype, array[box].shape
    values = np.frombuffer(random.bytes(1000 * dtype.itemsize), dtype)[: pick(1, 2, 3, 10, 100, 1000)]
    array[box].write(random.choice(values, shape)).result()


def write(root):
    for number in range(COUNT):
        for name, metadata in [
            (f"precomputed{number}", precomputed_metadata(number)),
            (f"n5-{number}", n5_metadata(number)),
        ]:
            path = root / name if name.startswith("pre") else root / name / "n5"
            fill(ts.open(spec(path) | metadata, create=True, context=ts.Context({"file_io_sync": False})).result())
            np.save(root / f"{name}.npy", ts.open(spec(path)).result().read().result().T)
            if name.startswith("pre") and number % 24 < 4:  # as CloudVolume leaves them
                for chunk in list((path / "a").glob("*_*")):
                    chunk.with_suffix(".gz").write_bytes(gzip.compress(chunk.read_bytes()))
                    chunk.unlink()
            print(name)


def compare(root, mount):
    wanted = list(root.glob("*.npy"))
    assert len(wanted) == 2 * COUNT
    for path in wanted:
        is_n5 = path.stem.startswith("n5")
        want, got = np.load(path), np.load(mount / path.stem / ("n5.npy" if is_n5 else "a.npy"))
        document = json.loads((root / path.stem / ("n5/attributes.json" if is_n5 else "info")).read_text())
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            print(path.stem, "is", got.shape, got.dtype, document)
        elif not is_n5 and document["scales"][0]["encoding"] == "jpeg":
            # Decoders round the inverse transform in their own ways, and the colour conversion adds those up.
            difference = np.abs(got.astype(int) - want).max()
            if difference > want.shape[0]:
                print(path.stem, "differs by", difference, document)
        elif got.tobytes() != want.tobytes():
            print(path.stem, "differs", document)


if __name__ == "__main__":
    {"write": write, "compare": compare}[sys.argv[1]](*map(Path, sys.argv[2:]))

"""Makes arrays of every bit pattern of the small types by TensorStore, and compares what zarrfs shows of them."""

import json
import os
import sys

import ml_dtypes
import numpy as np
import tensorstore as ts

NAMES = [
    name for name in ml_dtypes.__all__ if name.startswith(("bfloat", "float", "int", "uint")) and hasattr(ts, name)
]
assert len(NAMES) >= 10, NAMES


def patterns(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    bits = (ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo)(dtype).bits
    return np.resize(np.arange(2**bits, dtype=f"u{dtype.itemsize}"), (16**dtype.itemsize,) * 2).view(dtype)


def open_array(path, zarr_format, spec=None, **options):
    driver = "zarr3" if zarr_format == 3 else "zarr"
    return ts.open({"driver": driver, "kvstore": {"driver": "file", "path": path}, **(spec or {})}, **options).result()


def make(root):
    """The patterns fill the first half of each array, and the chunks of the second are absent."""
    for zarr_format, key, group in (3, "zarr.json", {"node_type": "group"}), (2, ".zgroup", {}):
        os.mkdir(f"{root}/v{zarr_format}")
        with open(f"{root}/v{zarr_format}/{key}", "w") as file:
            json.dump({"zarr_format": zarr_format, **group}, file)
    for name in NAMES:
        values = patterns(name)
        side, fill = len(values), np.array(-1 if "int" in name or "float4" in name else np.nan).astype(values.dtype)
        shape, chunks = [2 * side, side], [side // 2, side]
        v3 = {
            "data_type": name,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunks}},
            "codecs": [{"name": "bytes", "configuration": {"endian": "big"}}],
        }
        for zarr_format, metadata in (3, v3), (2, {"dtype": name, "chunks": chunks, "compressor": None}):
            path = f"{root}/v{zarr_format}/{name}"
            open_array(path, zarr_format, {"metadata": metadata}, create=True, shape=shape, fill_value=fill)[:side] = (
                values
            )


def widened(values):
    return values.astype("i1" if "int" in values.dtype.name else "f4")


def compare(root, files, v2, from_rows, *converted):
    for name in NAMES:
        for store in "v2", "v3":
            stored = open_array(f"{root}/{store}/{name}", int(store[1])).read().result()
            want = widened(stored)
            assert want[: len(want) // 2].tobytes() == widened(patterns(name)).tobytes()
            shown = {
                "npy": np.load(f"{files}/{store}/{name}.npy"),
                "v2": open_array(f"{v2}/{store}/{name}", 2).read().result(),
                "rows": open_array(f"{from_rows}/{store}/{name}", int(store[1])).read().result(),
            }
            for path in converted:
                got = open_array(f"{path}/{store}/{name}", int(path[-1])).read().result()
                assert got.dtype == stored.dtype, (path, store, name)
                shown[path] = widened(got)
            for what, got in shown.items():
                assert got.dtype == want.dtype and got.tobytes() == want.tobytes(), (what, store, name)


globals()[sys.argv[1]](*sys.argv[2:])

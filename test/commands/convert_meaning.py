"""Writes v2 arrays whose meaning is easily lost, converts them, and compares what zarr-python and xarray read."""

import subprocess
import sys
import warnings
from typing import Any

import numcodecs
import numpy as np
import xarray as xr
import zarr

warnings.simplefilter("ignore")
program, folder = sys.argv[1:]
group = zarr.open_group(f"{folder}/v2.zarr", mode="w", zarr_format=2)


def add(name: str, values: Any, dtype: Any, attributes: dict[str, Any] | None = None, **options: Any) -> None:
    options.setdefault("fill_value", None)
    attributes = {"_ARRAY_DIMENSIONS": ["x"], **(attributes or {})}
    group.create_array(name, shape=(4,), chunks=(2,), dtype=dtype, attributes=attributes, **options)[:] = values


numbers = [1, 2, 3, 100]
add("quantize_narrow", numbers, "f8", filters=[numcodecs.Quantize(2, "<f8", "<f4")])
add("quantize", numbers, "f8", filters=[numcodecs.Quantize(2, "<f8")])
add("delta_narrow", numbers, "i4", filters=[numcodecs.Delta("<i4", "i1")])
add("delta_wide", numbers, "u1", filters=[numcodecs.Delta("u1", "<i2")])
add("delta_big", numbers, ">i4", filters=[numcodecs.Delta(">i4")])
add("scaled", numbers, "f4", filters=[numcodecs.FixedScaleOffset(0, 2, "<f4", "u1")])
add("astype_narrow", numbers, "f8", filters=[numcodecs.AsType("<f4", "<f8")])
add("astype_wide", numbers, "i1", filters=[numcodecs.AsType("<i4", "i1")])
add("bitround", numbers, "f4", filters=[numcodecs.BitRound(10)])
add("packbits", [True, False, True, True], "bool", filters=[numcodecs.PackBits()])
add("signed", [1, 200, 255, 3], "u1", {"_Unsigned": "false"}, fill_value=255)
add("unsigned", [1, -56, -1, 3], "i1", {"_Unsigned": "true"}, fill_value=-1)
add("text", ["a", "NA", "", "b"], str, fill_value="NA")
add("fixed_text", ["a", "NA", "", "b"], "<U2", fill_value="NA")
add("empty_text", ["a", "NA", "", "b"], "<U2", fill_value="")

want = xr.open_zarr(f"{folder}/v2.zarr", consolidated=False, chunks=None)
for source, dest, flags in [("v2", "v3", []), ("v2", "plain", ["--no-shards"]), ("v3", "back", ["--format", "2"])]:
    subprocess.run([program, "convert", *flags, f"{folder}/{source}.zarr", f"{folder}/{dest}.zarr"], check=True)
    got = xr.open_zarr(f"{folder}/{dest}.zarr", chunks=None)
    for name in want:
        try:
            xr.testing.assert_equal(got[name], want[name])
            np.testing.assert_array_equal(
                zarr.open_array(f"{folder}/{dest}.zarr/{name}")[:], zarr.open_array(f"{folder}/v2.zarr/{name}")[:]
            )
        except Exception as error:
            print("DIFFERS", dest, name, error)

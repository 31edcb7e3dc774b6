"""Write one-chunk arrays, with the values that their writer reads back, as JSON lines.

Usage: write_chunks.py OUTPUT

Runs under zarr-python 2 and 3. Version 2 arrays are made by numcodecs alone.
"""

import base64
import itertools
import json
import lzma
import sys
import warnings
from pathlib import Path

import numcodecs
import numpy as np
import zarr

INTEGERS = ["i1", "u1", "<i2", ">i2", "<u2", "<i4", ">u4", "<i8", "<u8"]
FLOATS = ["<f2", "<f4", ">f4", "<f8"]
MODERN = not zarr.__version__.startswith("2")
rng = np.random.default_rng(3)
lines = []


def emit(document, chunk, values):
    values = np.asarray(values)
    if values.dtype.kind in "OT":
        flat = b"\0".join(text.encode() for text in values.ravel())
    else:
        flat = values.astype(values.dtype.newbyteorder("<")).tobytes()
    chunk, flat = (base64.b64encode(data).decode() for data in (chunk, flat))
    lines.append(json.dumps({"document": document, "chunk": chunk, "values": flat}))


def noise(dtype, shape, low=None, high=None):
    dtype = np.dtype(dtype)
    if dtype.kind in "iu" and low is None:
        count = int(np.prod(shape))
        return np.frombuffer(rng.bytes(count * dtype.itemsize), dtype).reshape(shape).copy()
    values = rng.uniform(-100 if low is None else low, high or 100, shape)
    if dtype.kind == "c":
        values = values + 1j * rng.uniform(-1, 1, shape)
    return (values > 0 if dtype.kind == "b" else values).astype(dtype)


def compressible(dtype, count):
    """Has runs, noise, and repeats both near and far."""
    size = count * np.dtype(dtype).itemsize
    part = np.concatenate([np.zeros(700), np.arange(3000) // 7, rng.integers(0, 256, 900), rng.integers(0, 3, 6000)])
    return np.resize(part.astype("u1"), size).view(dtype)


def v2(values, *codecs, order="C"):
    data = np.asarray(values, order=order)
    for codec in codecs:
        data = codec.encode(data)
    chunk = data = numcodecs.compat.ensure_bytes(data)
    for codec in reversed(codecs):
        data = codec.decode(data)
    flat = np.frombuffer(numcodecs.compat.ensure_bytes(data), values.dtype)
    document = {
        "zarr_format": 2,
        "shape": values.shape,
        "chunks": values.shape,
        "dtype": values.dtype.descr if values.dtype.names else values.dtype.str,
        "fill_value": None,
        "order": order,
        "filters": [codec.get_config() for codec in codecs],
        "compressor": None,
    }
    emit(document, chunk, flat.reshape(values.shape, order=order))


def v2_filters():
    for dtype, astype in itertools.product(INTEGERS + FLOATS, repeat=2):
        small = noise(dtype, 600, 0, 100)
        kinds = np.dtype(dtype).kind + np.dtype(astype).kind
        # Casting a float to an integer that cannot hold it is undefined in NumPy.
        wide = noise(dtype, 600) if kinds in ("ii", "iu", "ui", "uu", "ff") else small
        wide[0] = 5  # NumPy 2 refuses a first difference that does not fit
        mixed_64 = "u8" in dtype + astype and "i" in kinds
        v2(np.sort(small) if mixed_64 or "f" in kinds else wide, numcodecs.Delta(dtype, astype))
        v2(wide, numcodecs.AsType(astype, dtype))
        v2(small, numcodecs.FixedScaleOffset(0, 1.17, dtype, astype))
        if kinds[1] == "f" and kinds[0] != "f":
            v2(noise(dtype, 600).astype(astype), numcodecs.AsType(dtype, astype))
    for dtype, astype in itertools.product(FLOATS, ["<i2", "<i4", *FLOATS]):
        v2(noise(dtype, 600), numcodecs.FixedScaleOffset(-3.3, 97.1, dtype, astype))
        v2(noise(dtype, 600), numcodecs.FixedScaleOffset(7, 10, dtype, astype))
    for dtype, astype in itertools.product(FLOATS, repeat=2):
        v2(noise(dtype, 600), numcodecs.Quantize(2, dtype, astype))
        v2(noise(dtype, 600), numcodecs.Delta(dtype, astype))
    for dtype, astype in itertools.product(["<c8", ">c16"], repeat=2):
        v2(noise(dtype, 600), numcodecs.Delta(dtype, astype))
        v2(noise(dtype, 600), numcodecs.AsType(astype, dtype))
    for count in range(1, 19):
        v2(noise("?", count), numcodecs.PackBits())
    v2(noise("?", 50), numcodecs.AsType("<f4", "?"))
    v2(noise("?", 50), numcodecs.Delta("?"))
    v2(noise("<f4", 600), numcodecs.BitRound(5))
    v2(noise("<f4", 600), numcodecs.Delta("<i2"))
    v2(noise(">i4", (5, 7, 3)), numcodecs.Delta(">i4"), numcodecs.Shuffle(4), order="F")
    v2(noise("<i8", 60, 0, 99).view("<M8[s]"), numcodecs.Delta("<i8"))
    v2(np.array([1, 5, "NaT", 7], "<m8[s]"), numcodecs.Delta("<m8[s]"))
    v2(noise("u1", 240), numcodecs.Zlib(), numcodecs.Delta("u1"), numcodecs.BZ2())
    for size in [0, 1, 2, 3, 4, 5, 8, 16, 24]:
        v2(noise("u1", 240 * 11), numcodecs.Shuffle(size))
    record = np.dtype([("a", ">i2", (2,)), ("b", [("c", ">f8"), ("d", "S3")]), ("e", "<u4")])
    v2(np.frombuffer(rng.bytes(6 * record.itemsize), record).reshape(2, 3), order="F")


def v2_checksums():
    codecs = [numcodecs.CRC32(), numcodecs.Adler32()]
    if MODERN:
        codecs += [numcodecs.Fletcher32(), numcodecs.JenkinsLookup3(), numcodecs.JenkinsLookup3(77)]
        codecs += [numcodecs.CRC32("end"), numcodecs.CRC32C(), numcodecs.CRC32C("start")]
        for byte, count in itertools.product([0, 255], [2, 721, 1 << 20 | 3]):
            v2(np.full(count, byte, "u1"), numcodecs.Fletcher32(), numcodecs.Zlib())
    for codec, count in itertools.product(codecs, [*range(1, 27), 5000]):
        v2(noise("u1", count), codec)


class FilteredXZ(numcodecs.LZMA):
    """numcodecs can write xz with filters, but not read it."""

    def decode(self, buf, out=None):
        return lzma.decompress(buf)


def v2_compressors():
    delta = {"id": lzma.FILTER_DELTA, "dist": 3}
    lzma2 = {"id": lzma.FILTER_LZMA2, "preset": 1}
    lzma1 = {"id": lzma.FILTER_LZMA1, "preset": 1, "lc": 1, "lp": 2, "pb": 0}
    codecs = [numcodecs.Zlib(0), numcodecs.GZip(9), numcodecs.BZ2(1), numcodecs.LZ4(5)]
    codecs += [numcodecs.Zstd(-5), numcodecs.Zstd(19), numcodecs.LZMA(2, preset=1)]
    codecs += [numcodecs.LZMA(check=check, preset=1) for check in (0, 1, 4, 10)]
    codecs += [FilteredXZ(filters=[delta, {"id": lzma.FILTER_X86}, lzma2])]
    codecs += [numcodecs.LZMA(3, filters=f) for f in ([lzma2], [lzma1], [delta, delta, lzma2])]
    for codec in codecs:
        for values in (noise("u1", 1), noise("<i2", 300), compressible("<i4", 40_000)):
            v2(values, codec)
    v2(noise("<i2", 300), *codecs[:7])
    dtypes = ["u1", "<i2", "S3", "<f4", "<u8", "S16", "S20", "S300"]
    for name, shuffle, dtype in itertools.product(numcodecs.blosc.list_compressors(), range(3), dtypes):
        level = int(rng.integers(0, 10))
        count = int(rng.integers(1, 40_000)) // np.dtype(dtype).itemsize + 1
        v2(compressible(dtype, count), numcodecs.Blosc(name, level, shuffle, int(rng.choice([0, 256, 5000]))))
        v2(compressible(dtype, 8 * (count // 8 + 1)), numcodecs.Blosc(name, 9, shuffle))
    for name, shuffle in itertools.product(["lz4", "zstd", "blosclz"], range(3)):
        v2(np.cumsum(noise("<f4", 150_001)), numcodecs.Blosc(name, 1, shuffle))


def v3(values, codecs, fill=0, written=...):
    store = {}
    array = zarr.create(
        values.shape, chunks=values.shape, dtype=values.dtype, fill_value=fill, codecs=codecs, store=store
    )
    array[written] = values[written]
    (chunk,) = (data.to_bytes() for key, data in store.items() if key != "zarr.json")
    emit(json.loads(store["zarr.json"].to_bytes()), chunk, array[...])


def named(name, **configuration):
    return {"name": name, "configuration": configuration}


def sharding(shape, codecs, location="end"):
    index = [named("bytes", endian="little"), named("crc32c")]
    return named("sharding_indexed", chunk_shape=shape, codecs=codecs, index_codecs=index, index_location=location)


def v3_arrays():
    little, big = named("bytes", endian="little"), named("bytes", endian="big")
    gzip, vlen = named("gzip", level=1), named("vlen-utf8")
    for order, dtype in zip(itertools.permutations(range(4)), itertools.cycle(["u1", "i2", "f4", "f8", "c16"])):
        v3(noise(dtype, (19, 1, 3, 18)), [named("transpose", order=order), big])
    for dtype in ["f2", "f4", "f8"]:
        v3(noise(dtype, 600), [named("scale_offset", scale=0.37, offset=-11.1), big])
    v3(noise("i2", 600), [named("numcodecs.delta", dtype="<i2"), big, named("numcodecs.shuffle"), gzip])
    v3(noise("i2", 600, -90, 90), [named("scale_offset", scale=-3, offset=7), little])
    v3(noise("u8", 600, 9, 90), [named("scale_offset", scale=2**57, offset=9), little], fill=9)
    v3(noise("i8", 600, 0, 99), [named("numcodecs.delta", dtype="<i8", astype="<i2"), big])
    v3(noise("f8", 600), [named("numcodecs.fixedscaleoffset", scale=10, offset=1, astype="<i2"), big])
    v3(noise("f8", 600), [named("numcodecs.astype", encode_dtype="<f4"), big])
    flip = named("transpose", order=[1, 0])
    v3(noise("?", (5, 7)), [flip, named("numcodecs.packbits"), little], fill=False)
    delta = named("numcodecs.delta", dtype="<i4")
    v3(noise("i4", 24), [delta, sharding([6], [big, gzip])])
    v3(noise("i4", 24), [sharding([12], [delta, sharding([3], [little], "start")])], 7, np.s_[:12])
    nested = sharding([4, 3], [flip, sharding([1, 2], [big]), gzip], "start")
    v3(noise("i4", (12, 12)), [flip, nested, gzip], 7, np.s_[:5, 3:8])
    scaled = [named("scale_offset", scale=2, offset=1), sharding([4], [little])]
    v3(noise("f4", 12), scaled, 7, np.s_[:3])
    texts = np.array([f"é{i}" * (i % 4) for i in range(36)], np.dtypes.StringDType()).reshape(6, 6)
    v3(texts, [flip, vlen, named("zstd", level=1, checksum=True)], "")
    v3(texts, [sharding([2, 3], [vlen, gzip])], "none", np.s_[:3, :2])


warnings.simplefilter("ignore")
v2_filters()
v2_checksums()
v2_compressors()
if MODERN:
    v3_arrays()
Path(sys.argv[1]).write_text("\n".join(lines))

"""Writes random and odd netCDF-4 and HDF5 files: hdf5_write.py FOLDER SEED COUNT."""

import ctypes
import math
import struct
import sys
from pathlib import Path

import h5py
import netCDF4
import numpy as np

NUMBERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]
WORDS = ["", "a", "två ord", "日本語", "x" * 300, 'a "quote"\n']
LIBVERS = ["earliest", "v108", "v110", "v112", "v114", "latest"]
ENUM = h5py.enum_dtype({"red": 0, "green": 1, "blue": 7}, basetype=">i2")
PACKED = np.dtype([("a", "<i2"), ("b", "<f8"), ("c", "S3")])
PADDED = np.dtype([("a", "u1"), ("b", ">f4"), ("c", [("d", "?"), ("e", "<i8")])], align=True)

# h5py has no way to ask for shared messages, edge chunks without filters, or a cache image.
library = ctypes.CDLL(h5py.h5p.__file__)

folder, seed, count = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
rng = np.random.default_rng(seed)


def pick(*choices):
    return choices[rng.integers(len(choices))]


def chance(p):
    return rng.random() < p


def values(dtype, shape):
    dtype = np.dtype(dtype)
    if dtype.names:
        records = np.zeros(shape, dtype)
        for name in dtype.names:
            records[name] = values(dtype[name], shape)
        return records
    if dtype.kind == "O":
        return np.array([pick(*WORDS) for _ in range(math.prod(shape))], object).reshape(shape)
    numbers = np.asarray(rng.integers(0, pick(2, 100), shape))
    if dtype.kind in "fc":
        numbers = np.asarray(numbers / 7 + (2j if dtype.kind == "c" else 0))
    if dtype.kind == "V":
        return numbers.astype(f"u{dtype.itemsize}").view(dtype)
    return numbers.astype(dtype)


def some_box(shape):
    return tuple(slice(*sorted(rng.integers(0, length + 1, 2))) for length in shape)


def attributes(extra=()):
    kinds = [
        lambda: values(pick(*NUMBERS), ())[()],
        lambda: values(pick(*NUMBERS), (pick(0, 2, 5, 700),)),
        lambda: pick(np.float32("nan"), -np.inf, np.uint64(2**64 - 1)),
        lambda: pick(*WORDS),
        lambda: [pick(*WORDS), pick(*WORDS)],
        *extra,
    ]
    return {f"attr{i}": pick(*kinds)() for i in rng.permutation(pick(0, 1, 3, 3, 12))}


def h5py_attributes(node):
    extra = [
        lambda: values(pick("?", ">f4", "f2", "S4"), pick((), (3,))),
        lambda: values("i2", (2, 3)),
        lambda: values(PADDED, pick((), (2,))),
    ]
    for name, value in attributes(extra).items():
        node.attrs[name] = value


def h5py_dataset(group, name):
    dtype = pick(
        *NUMBERS,
        ">i2",
        ">u8",
        ">f8",
        "f2",
        "?",
        "c8",
        ">c16",
        "S5",
        "V4",
        ENUM,
        PACKED,
        PADDED,
        *[h5py.string_dtype()] * 2,
    )
    dtype = np.dtype(dtype)
    shape = tuple(pick(0, *range(1, 12), *range(1, 12)) for _ in range(pick(0, 1, 1, 2, 2, 3)))
    settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    options = {"dcpl": settings, "track_order": chance(0.5)}
    if dtype.kind in "iuf" and chance(0.5):
        options["fillvalue"] = 7
    if dtype.kind == "O" and chance(0.5):
        options["fillvalue"] = "none"
    if shape and chance(0.8):
        options["maxshape"] = tuple(pick(max(n, 1), max(n, 1), n + 9, None) for n in shape)
        options["chunks"] = tuple(int(rng.integers(1, max(n, 1) + 1)) for n in shape)
        if chance(0.6):
            options |= {"compression": pick(None, "gzip", "gzip", "lzf"), "shuffle": chance(0.5)}
            options["fletcher32"] = dtype.kind != "O" and chance(0.3)
        elif chance(0.4):
            settings.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    elif shape and chance(0.4) and math.prod(shape) < 1000:
        settings.set_layout(h5py.h5d.COMPACT)
    dataset = group.create_dataset(name, shape, dtype, **options)
    for box in pick([()], [()], [], [some_box(shape), some_box(shape)]):
        dataset[box] = values(dtype, np.empty(shape)[box].shape)
    h5py_attributes(dataset)


def h5py_group(group, depth):
    h5py_attributes(group)
    for i in rng.permutation(pick(1, 4, 10) if depth else 10):
        h5py_dataset(group, pick("data", "två ", "a.b") + str(i))
    if depth < 2 and chance(0.6):
        h5py_group(group.create_group("group", track_order=chance(0.5)), depth + 1)
    if chance(0.5):
        group["soft"] = h5py.SoftLink(pick("", group.name + "/") + pick(*group))


def write_hdf5(path, libver):
    creation, access = h5py.h5p.create(h5py.h5p.FILE_CREATE), h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    creation.set_userblock(pick(0, 0, 512, 16384))
    creation.set_sizes(*pick((8, 8), (8, 8), (4, 4)) if libver in LIBVERS[:2] else (8, 8))
    if chance(0.3):
        every_kind = 0x182A
        assert library.H5Pset_shared_mesg_nindexes(ctypes.c_int64(creation.id), 1) == 0
        assert library.H5Pset_shared_mesg_index(ctypes.c_int64(creation.id), 0, every_kind, 1) == 0
    access.set_libver_bounds(getattr(h5py.h5f, "LIBVER_" + libver.upper().replace("108", "18")), h5py.h5f.LIBVER_LATEST)
    with h5py.File(h5py.h5f.create(bytes(path), fcpl=creation, fapl=access)) as file:
        h5py_group(file, 0)
        file["type"] = PADDED
        file.create_dataset("committed", data=values(PADDED, (3,)), dtype=file["type"])
        file.attrs.create("committed", values(PADDED, ()), dtype=file["type"])
        file.create_dataset("vectors", (4,), np.dtype((">i2", (2, 3))), chunks=(3,), shuffle=True)[:] = values(
            "i2", (4, 2, 3)
        )


def write_large_structures(path, libver):
    """Trees of several levels, paged arrays, and heaps with indirect blocks and huge objects."""
    with h5py.File(path, "w", libver=libver) as file:
        group = file.create_group("links", track_order=True)
        group["0"] = [1, 2]
        # Such links are not shown, so they cost the comparison nothing.
        for i in range(700):
            group[f"{i:0200}"] = h5py.SoftLink("/" + "nowhere" * 110)
        group["1"] = [3, 4]
        group.attrs.update({f"a{i}": i for i in range(60)} | {"huge": np.arange(9000)})
        for i in range(300):
            file[f"nowhere{i}"] = h5py.SoftLink("/nowhere")
        for name, shape, limit in [
            ("fixed", (60, 50), None),
            ("extensible", (3, 140000), (4, None)),
            ("tree", (90, 90), (None, None)),
        ]:
            dataset = file.create_dataset(
                name, shape, "i2", chunks=(1, 1), maxshape=limit, fillvalue=-1, compression=pick(None, 1)
            )
            dataset[:2, :50] = dataset[-2:, -50:] = values("i2", (2, 50))
        resized = file.create_dataset("resized", (60, 40), "i2", chunks=(1, 1), maxshape=pick((60, 40), (60, None)))
        for row in rng.permutation(60)[:12]:
            resized[row] = values("i2", (40,))
        resized.resize(rng.integers(1, (60, 40)))
        resized.resize((60, 40))
        resized[rng.integers(60)] = 9
        skipping = file.create_dataset("skipping", (8,), ">i4", chunks=(4,), shuffle=True, compression=1)
        skipping[:] = range(8)
        skipping.id.write_direct_chunk((4,), np.arange(4, dtype=">i4").tobytes(), filter_mask=3)
        settings, unfiltered_edges = h5py.h5p.create(h5py.h5p.DATASET_CREATE), 2
        settings.set_chunk((3, 4))
        settings.set_deflate(1)
        assert library.H5Pset_chunk_opts(ctypes.c_int64(settings.id), unfiltered_edges) == 0
        h5py.h5d.create(file.id, b"edges", h5py.h5t.NATIVE_INT16, h5py.h5s.create_simple((7, 8)), settings)
        file["edges"][...] = values("i2", (7, 8))


def netcdf_variable(group, name, dimensions, lengths, classic):
    dtype = np.dtype(pick("i1", "i2", "i4", "f4", "f8", "S1") if classic else pick(*NUMBERS, "S1", "O"))
    if name in lengths:
        dtype = np.dtype(pick("i4", "f8"))
    options = {}
    if dtype.kind in "iuf":
        options["fill_value"] = pick(None, 99)
        if chance(0.2) and dtype.itemsize > 1:
            dtype, options["endian"] = dtype.newbyteorder(">"), "big"
        if dimensions and chance(0.7):
            options["chunksizes"] = [int(rng.integers(1, lengths[d] + 1)) for d in dimensions]
            options |= {
                "compression": pick(None, "zlib", "zlib", "zstd", "bzip2"),
                "shuffle": chance(0.5),
                "fletcher32": chance(0.3),
            }
    variable = group.createVariable(name, str if dtype.kind == "O" else dtype, dimensions, **options)
    variable.set_auto_maskandscale(False)
    # netCDF-C misplaces the fill values of a variable that is short on a later axis, so only the first is.
    shape = tuple(
        pick(n, n, int(rng.integers(0, n))) if d == "time" else n for d, n in ((d, lengths[d]) for d in dimensions)
    )
    if 0 not in shape and chance(0.9):
        variable[tuple(slice(n) for n in shape) or ...] = values(dtype, shape)
    if not classic:
        variable.setncatts(attributes())
    if dtype.kind == "i" and name not in lengths and chance(0.3):
        variable.scale_factor = 0.5


def netcdf_group(group, inherited, classic, depth):
    own = {f"{name}{depth}": int(rng.integers(1, 9)) for name in "xyz"}
    for name, length in own.items():
        group.createDimension(name, length)
    lengths = inherited | own
    later = [d for d in lengths if d != "time"]
    plan = {
        f"v{i}": [*pick([], ["time"]), *map(str, rng.choice(later, pick(0, 1, 2), replace=False))]
        for i in range(pick(2, 10))
    }
    x, y, z = own
    plan |= (
        pick({}, {x: [x]})
        | pick({}, {y: [y, x]})
        | pick({}, {z: [x]})
        | pick({}, {"time": ["time"]} if depth == 0 else {})
    )
    for name in rng.permutation(list(plan)):
        netcdf_variable(group, str(name), plan[name], lengths, classic)
    group.setncatts({"title": pick(*WORDS), "number": np.int16(3)} if classic else attributes())
    if not classic and depth < 2 and chance(0.5):
        netcdf_group(group.createGroup("group"), lengths, classic, depth + 1)


def write_netcdf(path):
    classic = chance(0.2)
    with netCDF4.Dataset(path, "w", format="NETCDF4_CLASSIC" if classic else "NETCDF4") as file:
        file.createDimension("time", None)
        netcdf_group(file, {"time": 7}, classic, 0)
        file.createDimension("long", 3000)
        compression = pick("blosc_lz", "blosc_lz4", "blosc_zlib", "blosc_zstd")
        file.createVariable("blosc", "i4", ["long"], compression=compression, blosc_shuffle=pick(0, 1, 2))[:] = (
            np.arange(3000) // 50
        )
        if not classic:
            kind = file.createEnumType("u1", "kind", {"land": 0, "sea": 1, "none": 255})
            file.createVariable("enum", kind, ["x0"], fill_value=255)[:1] = 1


def write_oddities(folder):
    (folder / "secret.bin").write_bytes(b"12345678")
    with h5py.File(folder / "other.h5", "w") as file:
        file["data"] = np.arange(8, dtype="u1")
    with h5py.File(folder / "unsupported.h5", "w") as file:
        file["sound"] = np.frombuffer(b"abc", "u1")
        file["link"] = h5py.ExternalLink(str(folder / "other.h5"), "data")
        file.create_dataset("outside", (8,), "u1", external=[(str(folder / "secret.bin"), 0, 8)])
        layout = h5py.VirtualLayout((8,), "u1")
        layout[:] = h5py.VirtualSource(str(folder / "other.h5"), "data", (8,))
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("szip", data=np.arange(64), compression="szip")
        file.create_dataset("references", data=[file.ref], dtype=h5py.ref_dtype)
        file.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))
    with h5py.File(folder / "odd.h5", "w") as file:
        for name in ["zarr.json", "_zarr.json", "..", "back\\slash", b"caf\xe9"]:
            file[name] = np.frombuffer(b"abc", "u1")
        file["group/up"], file["circle"], file["null"] = file, h5py.SoftLink("/circle"), h5py.Empty("f4")
        file["group"].attrs.update(CLASS="IMAGE", target=file["null"].ref, z=1 + 2j, wide=np.longdouble(1))
        file.create_dataset("enum", (1,), ENUM)
        file["dates"] = np.array(["2001-02-03"], "M8[s]").astype(h5py.opaque_dtype(np.dtype("M8[s]")))
        for name, padding, stored in [
            ("spaces", h5py.h5t.STR_SPACEPAD, b"a b  "),
            ("ended", h5py.h5t.STR_NULLTERM, b"a b\0x"),
        ]:
            text = h5py.h5t.C_S1.copy()
            text.set_size(5)
            text.set_strpad(padding)
            dataset = h5py.h5d.create(file.id, name.encode(), text, h5py.h5s.create_simple((1,)))
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([stored]), text)
        file["x"], file["group/along"], file["group/longer"] = [1, 2], np.zeros((2, 4)), np.zeros(5)
        file["x"].make_scale()
        file["group/along"].dims[0].attach_scale(file["x"])
        file["group/longer"].dims[0].attach_scale(file["x"])
    with h5py.File(folder / "maze.h5", "w") as file:
        group = file
        for _ in range(40):
            group["right"] = group.create_group("left")
            group = group["left"]
    with h5py.File(folder / "open.h5", "w", libver="latest") as file:
        file.flush()
        (folder / "unclosed.h5").write_bytes((folder / "open.h5").read_bytes())
    # With a cache image, the index in the file goes on saying that the second chunk was never written.
    with h5py.File(folder / "image.h5", "w", libver="latest") as file:
        file.create_dataset("data", (4,), "u1", chunks=(2,))[:2] = 1
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_libver_bounds(h5py.h5f.LIBVER_LATEST, h5py.h5f.LIBVER_LATEST)
    version, generate_image, save_resize_status, no_ageout = 1, True, False, -1
    config = struct.pack("i??i", version, generate_image, save_resize_status, no_ageout)
    assert library.H5Pset_mdc_image_config(ctypes.c_int64(access.id), config) == 0
    with h5py.File(h5py.h5f.open(bytes(folder / "image.h5"), h5py.h5f.ACC_RDWR, fapl=access)) as file:
        file["data"][2:] = 2
    # Without fill values, what lies beyond a short variable is not what its chunks hold there.
    with netCDF4.Dataset(folder / "short.nc", "w") as file:
        file.createDimension("a", None)
        file.createDimension("b", None)
        file.createVariable("full", "u1", ["a", "b"])[:2, :6] = 1
        file.createVariable("short", "u1", ["a", "b"], fill_value=False, chunksizes=(2, 2), compression="zlib")[
            :1, 2:3
        ] = 5


for name in "random", "odd":
    (folder / name).mkdir()
for n in range(count):
    write_hdf5(folder / f"random/{n}.h5", LIBVERS[n % len(LIBVERS)])
    write_netcdf(folder / f"random/{n}.nc")
for libver in "earliest", "latest":
    write_large_structures(folder / f"random/large-{libver}.h5", libver)
write_oddities(folder / "odd")

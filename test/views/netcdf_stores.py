"""Write the stores of the netCDF tests below argv[1], which holds some of the corpus already."""

import json
import pathlib
import sys
import warnings

import numpy as np
import xarray as xr
import zarr

NUMBERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16", "?"]
ATTRIBUTES = {
    "int": -3,
    "large": 2**64 - 1,
    "too_large": 2**70,
    "float": 1.0,
    "nan": float("nan"),
    "flag": True,
    "flags": [True, False],
    "ints": [1, 2],
    "numbers": [1, 2.5, float("inf")],
    "inexact": [2**53 + 1, 0.5],
    "text": 'é "東京"\n<&>',
    "blank": "",
    "nul": "a\0b",
    "texts": ["a", "", "東京"],
    "none": None,
    "empty": [],
    "mixed": [1, "a"],
    "nested": {"a": [[1, 2], {"b": None}], "c": " x\n y "},
    "long": "x" * 70_000,
    "long_list": list(range(20_000)),
    "CLASS": "mine",
    "NAME": "mine",
    "DIMENSION_LIST": 1,
    "_Netcdf4Dimid": "mine",
    "a/b": 1,
    "a_b": 2,
    "": 3,
}


def add(group, name, values, dimensions=None, **options):
    values = np.asarray(values)
    dtype = str if values.dtype == object else values.dtype
    array = group.create_array(name, shape=values.shape, dtype=dtype, dimension_names=dimensions, **options)
    array[...] = values
    return array


def describe(path, shape, chunks, dimensions, attributes=None, dtype="float32"):
    """Write an array that has no chunks."""
    path.mkdir(parents=True)
    metadata = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": dtype,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunks}},
        "chunk_key_encoding": {"name": "default"},
        "fill_value": "" if dtype == "string" else 7,
        "codecs": [{"name": "vlen-utf8" if dtype == "string" else "bytes", "configuration": {"endian": "little"}}],
        "dimension_names": dimensions,
        "attributes": attributes or {},
    }
    (path / "zarr.json").write_text(json.dumps(metadata))


def stations(path, version):
    time = np.datetime64("2020-01-01", "ns") + np.arange(200) * np.timedelta64(1, "D")
    level = np.arange(600.0).reshape(200, 3)
    level[1, 1] = np.nan
    dataset = xr.Dataset(
        {
            "level": (("time", "station"), level, {"units": "m"}),
            "count": (("time", "station"), np.arange(600, dtype="u1").reshape(200, 3)),
            "open": ("station", [True, False, True]),
            "delay": ("station", np.array([1, "NaT", 3], "m8[s]")),
        },
        {
            "time": time,
            "station": ["Zürich", "東京", "Oslo"],
            "owner": ("station", np.array(["a", "bb", "ccc"], object)),
            "code": ("station", [b"ZRH", b"HN", b"OSL"]),
            "height": 2.0,
        },
    )
    packing = {"dtype": "i2", "scale_factor": 0.5, "add_offset": 10.0, "_FillValue": -999, "chunks": (7, 2)}
    dataset.to_zarr(path, zarr_format=version, encoding={"level": packing, "time": {"chunks": (3,)}})


def types(group):
    add(group, "time", np.array(["2020-01-01T06", "2020-01-02"], "M8[ns]"), ["time"])
    add(group, "instant", np.array([1, "NaT"], "M8[ns]"), ["instant"])
    for name, unit in {"years": "Y", "months": "3M", "weeks": "W", "minutes": "15m"}.items():
        add(group, name, np.array([-5, 0, 41, "NaT"], f"M8[{unit}]"), ["n"])
    add(group, "span", np.array([-5, 0, 41, "NaT"], "m8[10ms]"), ["n"])
    add(group, "half", np.array([1.5, -2, 65504, np.inf], "f2"), ["n"], attributes={"_FillValue": -2})
    add(group, "gaps", np.array([1, 1e20, 3, 4], "f4"), ["n"], attributes={"missing_value": 1e20, "valid_min": 0})
    add(group, "byte", np.array([0, 255, 3, 4], "u1"), ["n"], attributes={"_FillValue": -1})
    add(group, "words", np.array([f"é{i}" for i in range(70_000)]), ["many"], chunks=(70_000,))
    add(group, "word", np.array("東京"))
    add(group, "line", np.array("東京", object))
    add(group, "raw", np.array([b"\1\2\3", b"\4\5\0"], "V3"), ["two"])
    record = np.dtype([("h", "f2"), ("u", "U2"), ("z", "c8"), ("inner", [("b", "?"), ("i", "i4")])])
    add(group, "record", np.array([(1.5, "é東", 1j, (True, 7))] * 2, record), ["two"])


def dimensions(group):
    add(group, "x", [10, 20, 30], ["x"])
    add(group, "a_longer", np.arange(4), ["x"])
    add(group, "square", np.eye(3), ["x", "x"])
    add(group, "y", np.ones((3, 2)), ["x", "y"])
    add(group, "unnamed", np.ones((2, 2, 3)), [None, None, "x"])
    add(group, "empty", np.ones((0, 3)), ["none", "x"], chunks=(1, 1))
    add(group, "scalar", 5)
    add(group, "like_group", [1], ["shares"])
    add(group, "shares/v", [1, 2, 3], ["x"])
    add(group, "shadows/v", [1, 2], ["x"])
    add(group, "both/a", [1, 2], ["x"])
    add(group, "both/b", [1, 2, 3], ["x"])


def names(group):
    for i, name in enumerate(["-a", "_-a", "b ", "c\td", "e\u0301", "東京", "_nc4_non_coord_f", "g" * 250]):
        add(group, name, [i], [name])
    add(group, "user", [1], ["x/y"], attributes={"coordinates": "-a 東京"})


def scene(group):
    wkt = (
        'PROJCS["UTM 33N",GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],'
        'PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]],PROJECTION["Transverse_Mercator"],'
        'PARAMETER["central_meridian",15],PARAMETER["scale_factor",0.9996],PARAMETER["false_easting",500000],'
        'UNIT["metre",1]]'
    )
    add(group, "crs", 0, attributes={"spatial_ref": wkt, "GeoTransform": "1000 10 0 9000 0 -20"})
    add(group, "band", np.arange(48, dtype="i2").reshape(6, 8), ["y", "x"], attributes={"grid_mapping": "crs"})


def random_group(group, rng, depth):
    group.update_attributes({f"a{i}": int(rng.integers(99)) for i in range(rng.choice([0, 3, 64, 65, 700]))})
    for i in range(rng.integers(1, 6)):
        shape = tuple(int(n) for n in rng.choice([0, 1, 2, 5, 9], rng.integers(5), p=[0.04, 0.16, 0.2, 0.3, 0.3]))
        chunks = tuple(int(rng.integers(n // 2 + 1, n + 3)) for n in shape)
        values = rng.integers(0, 100, shape).astype(rng.choice([*NUMBERS, "U3"]))
        shards = tuple(2 * n for n in chunks) if shape and rng.random() < 0.5 else None
        axes = [[None, "x", "y", "v0", "g0"][rng.integers(5)] for _ in shape]
        add(group, f"v{i}", values, axes, chunks=chunks, shards=shards)
    for i in range(rng.integers(3) if depth else 0):
        random_group(group.create_group(f"g{i}"), rng, depth - 1)


def damaged(path):
    group = zarr.open_group(path)
    add(group, "sound", [1, 2, 3])
    add(group, "numbers", [1, 2, 3])
    add(group, "text", np.array(["a", "b"], object))
    for name in "numbers", "text":
        (path / name / "c" / "0").write_bytes(b"damaged")
    describe(path / "unknown", [1], [1], ["n"], dtype="float7")
    describe(path / "novel", [10**9], [1000], ["word"], dtype="string")
    describe(path / "vast", [2**30, 2**30], [1, 1], ["p", "q"])


def main(root):
    for version in 2, 3:
        stations(root / f"stations{version}", version)
    for write in types, dimensions, names, scene:
        write(zarr.open_group(root / write.__name__))
    add(zarr.open_group(root / "attributes", attributes=ATTRIBUTES), "x", [1], ["x"], attributes=ATTRIBUTES)
    for seed in range(12):
        random_group(zarr.open_group(root / "random" / str(seed)), np.random.default_rng(seed), 2)
    damaged(root / "damaged")
    xr.open_zarr(root / "xarray-cf-v3", chunks=None).to_netcdf(root / "by-xarray.nc", unlimited_dims=["time"])
    zarr.open_group(root / "crowd", attributes={f"a{i}": i for i in range(20_000)})
    describe(root / "crowd" / "time", [2], [2], ["time"], {"units": "days since 2000-01-01"})
    for i in range(5000):
        describe(root / "crowd" / f"v{i}", [2], [2], ["time"], {"number": i})
    describe(root / "cube" / "field", [2048] * 3, [64] * 3, ["k", "j", "i"])
    describe(root / "sparse" / "time", [400_000], [1000], ["time"], {"units": "hours since 2000-01-01"})
    describe(root / "sparse" / "field", [400_000, 1800, 3600], [1, 600, 600], ["time", "lat", "lon"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(pathlib.Path(sys.argv[1]))

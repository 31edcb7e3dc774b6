"""Zarr v2 writers on a mount of the v2 view, and v3 readers of its store: write_v2.py TASK PATH..."""

import errno
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np

VALUES = np.arange(1, 12 * 10 + 1).reshape(12, 10)
TEXTS = np.array([f"é{value}" for value in VALUES.flat], dtype=object).reshape(VALUES.shape)


def v2_cases():
    import numcodecs as nc

    scale = nc.FixedScaleOffset(offset=0, scale=2, dtype="<f8", astype="<i2")
    return {
        "blosc": {"dtype": "<u2"},
        "raw": {"dtype": "<f4", "compressor": None, "fill_value": np.nan},
        "null_fill": {"dtype": "<i4", "compressor": nc.Zstd(1), "fill_value": None},
        "fortran": {"dtype": "<i4", "order": "F", "compressor": nc.Zstd(1)},
        "big_endian": {"dtype": ">i4", "fill_value": -1},
        "nested": {"dtype": "|u1", "dimension_separator": "/"},
        "zlib": {"dtype": "<i8", "compressor": nc.Zlib(1)},
        "delta": {"dtype": "<i4", "filters": [nc.Delta("<i4")], "compressor": nc.LZ4()},
        "two_filters": {"dtype": "<f8", "filters": [scale, nc.Delta("<i2"), nc.Shuffle(2)]},
        "fortran_delta": {"dtype": "<i4", "order": "F", "filters": [nc.Delta("<i4")]},
        "dates": {"dtype": "<M8[s]"},
        "texts": {"dtype": object, "object_codec": nc.VLenUTF8(), "fill_value": ""},
    }


def values_of(name, dtype):
    return TEXTS if name == "texts" else VALUES.astype(dtype)


def dataset(start, stop):
    import xarray as xr

    steps = np.arange(start, stop)
    field = steps[:, None] + np.array([0.0, 0.5, np.nan, 2.0])
    times = np.datetime64("2020-01-01", "ns") + steps * np.timedelta64(1, "h")
    variables = {
        "t": (("time", "x"), field, {"units": "K"}),
        "packed": (("time", "x"), field),
        "count": (("time", "x"), np.zeros(field.shape, "i4") + steps[:, None]),
        "bounds": (("time", "side"), np.stack([steps, steps + 1], axis=1)),
        "height": ((), 2.0),
    }
    return xr.Dataset(variables, {"time": times, "x": [0, 1, 2, 3]}, {"title": "höhe"})


ENCODING = {
    "packed": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -99},
    "time": {"units": "hours since 2020-01-01"},
}


def refused(number, change):
    try:
        change()
    except OSError as error:
        assert error.errno == number, error
        return
    raise AssertionError("it was not refused")


def files_in(path):
    return sorted(str(file.relative_to(path)) for file in path.rglob("*") if file.is_file())


def fill_with_zarr2(path):
    import zarr

    root = zarr.open_group(str(path), mode="w")
    root.attrs["source"] = "zarr-python 2"
    for name, options in v2_cases().items():
        array = root.create(f"sub/{name}", shape=VALUES.shape, chunks=(2, 5), **options)
        array[:] = values_of(name, options["dtype"])
        array.attrs["name"] = name
    root.create("sparse", shape=(8,), chunks=(2,), dtype="i2", fill_value=7)[2] = 1
    image = root.create_group("image")
    image.create("0", shape=VALUES.shape, chunks=(4, 5), dtype="u2", dimension_separator="/")[:4] = 1
    axes = [{"name": name, "type": "space"} for name in "yx"]
    levels = [{"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1]}]}]
    image.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": levels}]
    zarr.consolidate_metadata(str(path))


def check_with_zarr2(path):
    import zarr

    for root in zarr.open_group(str(path), mode="r"), zarr.open_consolidated(str(path), mode="r"):
        assert root.attrs.asdict() == {"source": "zarr-python 2"}
        for name, options in v2_cases().items():
            array = root[f"sub/{name}"]
            assert array.attrs.asdict() == {"name": name}, name
            assert (array.dtype, array.order) == (np.dtype(options["dtype"]), options.get("order", "C")), name
            assert (array[:] == values_of(name, options["dtype"])).all(), name
        assert root["sparse"][:].tolist() == [7, 7, 1, 7, 7, 7, 7, 7]
        assert root["sparse"].nchunks_initialized == 1
        assert (root["image/0"].fill_value, root["image/0"][:].sum()) == (0, 40)
        assert root["image"].attrs["multiscales"][0]["version"] == "0.4"


def write_zarr2(mount, plain):
    import numcodecs as nc
    import zarr

    fill_with_zarr2(plain / "z2")
    for _ in range(2):  # the second time, over what is there
        fill_with_zarr2(mount / "z2")
    check_with_zarr2(mount / "z2")
    assert files_in(mount / "z2") == files_in(plain / "z2")
    for key in files_in(plain / "z2"):
        assert (mount / "z2" / key).read_bytes() == (plain / "z2" / key).read_bytes(), key

    options = {"shape": (4,), "chunks": (2,)}
    refused(errno.EINVAL, lambda: zarr.open(f"{mount}/bad", "w", dtype=object, object_codec=nc.Pickle(), **options))
    refused(errno.EINVAL, lambda: (mount / "z2/zarr.json").write_text("{}"))
    refused(errno.EINVAL, lambda: (mount / "z2/sub/blosc/0").mkdir())
    refused(errno.EINVAL, lambda: (mount / "z2/sub/blosc/.zattrs").write_text("{"))

    # What is cut off must not come back.
    for separator in "./":
        options = {"shape": (2050, 2), "chunks": (1, 2), "dtype": "i4", "dimension_separator": separator}
        cut = zarr.open(f"{mount}/cut", "w", fill_value=-1, **options)
        cut[:3], cut[-1] = 1, 1
        cut.resize(1, 2)
        cut.resize(2050, 2)
        assert cut[:3, 0].tolist() + cut[-1].tolist() == [1, -1, -1, -1, -1]

    # A rename by an editor, and the deletion of the documents in either order.
    array = mount / "z2/sub/fortran"
    (array / ".zarray").rename(array / ".zarray~")
    (array / ".zarray~").rename(array / ".zarray")
    for order in sorted, lambda names: sorted(names, reverse=True):
        shutil.copytree(array, mount / "doomed")
        for name in order(os.listdir(mount / "doomed")):
            (mount / "doomed" / name).unlink()
        (mount / "doomed").rmdir()


def write_xarray(mount, store, plain):
    import xarray as xr

    make_v3(store)
    dataset(0, 1).to_zarr(mount / "x", zarr_format=2, encoding=ENCODING)
    for step in range(1, 4):
        dataset(step, step + 1).to_zarr(mount / "x", append_dim="time")
    xr.testing.assert_identical(xr.open_zarr(mount / "x", consolidated=True), dataset(0, 4))
    # netCDF-C cannot write this title to any Zarr store, and xarray cannot read its scalars.
    source = dataset(0, 4).drop_vars("height").drop_attrs(deep=False)
    source.assign(letters=("time", np.array([b"ab", b"c", b"d", b"e"]))).to_netcdf(plain / "source.nc")


def make_v3(store):
    import zarr
    from zarr.codecs import Crc32cCodec

    # zarr-python leaves out the first chunks of time and count, which are zero.
    shards = {"t": {"chunks": (1, 2), "shards": (8, 4)}, "packed": ENCODING["packed"] | {"chunks": (1, 4)}}
    dataset(0, 1).to_zarr(store / "old", encoding=ENCODING | shards)
    root = zarr.create_group(store / "v3")
    options = {"shape": VALUES.shape, "chunks": (2, 5), "dtype": "i4"}
    names = {"dimension_names": ["y", "x"], "fill_value": 5}
    root.create_array("sharded", shards=(6, 10), **options, **names)[:2] = VALUES[:2]
    root.create_array("dotted", shards=(6, 10), chunk_key_encoding={"name": "default", "separator": "."}, **options)
    root.create_array("loose", **options | {"dimension_names": ["y", None], "fill_value": 5})
    root.create_array("checked", shards=(6, 10), compressors=Crc32cCodec(), **options)[:] = VALUES
    for name in "doomed_sharded", "doomed_loose":
        root.create_array(name, shards=(6, 10) if "sharded" in name else None, **options)[:] = VALUES
    zarr.consolidate_metadata(store / "v3")


def update_zarr2(mount, plain):
    """Runs on a later mount."""
    import zarr

    check_with_zarr2(mount / "z2")
    assert files_in(mount / "z2") == files_in(plain / "z2")
    for key in files_in(plain / "z2"):
        if not Path(key).name.startswith("."):
            assert (mount / "z2" / key).read_bytes() == (plain / "z2" / key).read_bytes(), key

    root = zarr.open_group(f"{mount}/v3")
    assert (zarr.open_consolidated(f"{mount}/v3")["checked"][:] == VALUES).all()
    refused(errno.EROFS, lambda: root["checked"].attrs.update(a=1))
    refused(errno.EROFS, lambda: (mount / "v3/checked/0.0").unlink())
    assert (root["sharded"][2:] == 5).all()
    for name in "sharded", "dotted", "loose":
        root[name][3, 1:] = 9
        root[name].append(VALUES[:2])
        root[name].attrs["edited"] = True
        chunks = [key for key in files_in(mount / "v3" / name) if key[0] != "."]
        assert len(chunks) == (6 if name == "sharded" else 4), chunks
    for name in "doomed_sharded", "doomed_loose":
        (mount / "v3" / name / ".zarray").unlink()
        shutil.rmtree(mount / "v3" / name)
    zarr.consolidate_metadata(f"{mount}/v3")


def update_xarray(mount):
    import xarray as xr

    for name, length in ("x", 4), ("old", 1):
        xr.testing.assert_identical(xr.open_zarr(mount / name, consolidated=True), dataset(0, length))
        dataset(length, 6).to_zarr(mount / name, append_dim="time")


def read_zarr3(store):
    import xarray as xr
    import zarr

    assert not [key for key in files_in(store) if Path(key).name.startswith(".")]
    for consolidated in True, False:
        root = zarr.open_group(store / "z2", mode="r", zarr_format=3, use_consolidated=consolidated)
        for name, options in v2_cases().items():
            array = root[f"sub/{name}"]
            assert (array[:] == values_of(name, options["dtype"])).all(), name
            assert (array.chunks, dict(array.attrs)) == ((2, 5), {"name": name}), name
            assert len(files_in(store / "z2/sub" / name)) == 2, name
        assert root["sparse"][:].tolist() == [7, 7, 1, 7, 7, 7, 7, 7]
        assert root["image"].attrs["ome"]["version"] == "0.5"
        assert root["image/0"].metadata.dimension_names == ("y", "x")

        for name in "x", "old":
            xr.testing.assert_identical(xr.open_zarr(store / name, consolidated=consolidated), dataset(0, 6))
        assert len(files_in(store / "x")) == 1 + 2 * len(dataset(0, 1).variables)

        root = zarr.open_group(store / "v3", mode="r", use_consolidated=consolidated)
        assert sorted(root) == ["checked", "dotted", "loose", "sharded"]
        for name, fill in ("sharded", 5), ("dotted", 0), ("loose", 5):
            want = np.concatenate([np.full(VALUES.shape, fill), VALUES[:2]])
            want[3, 1:] = 9
            if name == "sharded":
                want[:2] = VALUES[:2]
            assert (root[name][:] == want).all(), name
            assert (root[name].fill_value, dict(root[name].attrs)) == (fill, {"edited": True}), name
        assert root["loose"].metadata.dimension_names == ("y", None)

    for name in "ncz", "nc":
        copied = xr.open_zarr(store / name, consolidated=False)
        xr.testing.assert_equal(copied.drop_vars("letters"), dataset(0, 4).drop_vars("height"))
        assert copied.letters.values.tolist() == [b"ab", b"c", b"d", b"e"]
        assert copied.t.encoding["shards"]
    raster = zarr.open_group(store / "gdal", mode="r", zarr_format=3)["gdal"]
    assert raster.shards and (raster[:] == VALUES).all()
    assert (zarr.open_array(store / "cut", mode="r")[:] == 1).sum() == 2
    assert (zarr.open_array(store / "ts", mode="r")[:] == VALUES).all()


def tensor(driver, path, **options):
    import tensorstore

    spec = {"driver": driver, "kvstore": {"driver": "file", "path": str(path)}}
    return tensorstore.open(spec | options.pop("spec", {}), **options).result()


def write_tensorstore(mount):
    for _ in range(2):
        options = {"create": True, "delete_existing": True, "shape": (6, 10), "dtype": "uint16"}
        array = tensor("zarr", mount / "ts", spec={"metadata": {"chunks": [4, 5]}}, **options)
        array[:] = VALUES[:6].astype("u2")
    array = array.resize(exclusive_max=VALUES.shape).result()
    for write in [array[row].write(VALUES[row].astype("u2")) for row in range(6, 12)]:  # which contend for chunks
        write.result()


def read_tensorstore(store):
    names = "blosc", "raw", "null_fill", "fortran", "big_endian", "nested"
    for name in "ts", "gdal/gdal", *(f"z2/sub/{name}" for name in names):
        array = tensor("zarr3", store / name)
        assert array.chunk_layout.read_chunk.shape != array.chunk_layout.write_chunk.shape, name
        assert (array.read().result() == VALUES).all(), name
    assert json.loads((store / "ts/zarr.json").read_text())["zarr_format"] == 3


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(Path, sys.argv[2:]))

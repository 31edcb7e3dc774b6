"""Read the stores of netcdf_stores.py through dataset.nc. Argv: the stores, a whole mount, a narrowed one."""

import json
import pathlib
import sys
import unittest
import warnings

import h5netcdf
import h5py
import netCDF4
import numpy as np
import xarray as xr
import zarr
from netcdf_stores import ATTRIBUTES
from numpy.testing import assert_array_equal

STORES, MOUNT, NARROWED = map(pathlib.Path, sys.argv[1:])


def file_of(name):
    return MOUNT / name / "dataset.nc"


class Readers(unittest.TestCase):
    def open(self, name, reader=netCDF4.Dataset):
        return self.enterContext(reader(file_of(name)))

    def test_xarray_sees_what_open_zarr_does(self):
        cases = [(name, None) for name in ("stations2", "stations3", "xarray-cf-v2", "xarray-cf-v3")]
        for name, group in [*cases, ("xarray-cf-v2", "surface"), ("xarray-cf-v3", "surface")]:
            source = xr.open_zarr(STORES / name, group=group, chunks=None).load()
            for engine in "netcdf4", "h5netcdf":
                with self.subTest(name=name, group=group, engine=engine):
                    shown = xr.load_dataset(file_of(name), group=group, engine=engine)
                    xr.testing.assert_identical(shown, source)
                    for key, variable in source.variables.items():
                        self.assertTrue(variable.dtype.kind in "OTU" or shown[key].dtype == variable.dtype, key)

    def test_selection(self):
        source = xr.open_zarr(STORES / "stations3", chunks=None)[["level"]].isel(time=slice(5, 40))
        shown = xr.load_dataset(NARROWED / "stations3" / "dataset.nc")
        xr.testing.assert_identical(shown, source)
        self.assertEqual(shown.level.encoding["chunksizes"], (4, 3))

    def test_chunks_and_time_axis(self):
        nc = self.open("stations3")
        self.assertEqual(nc["level"].chunking(), [7, 2])
        self.assertEqual([name for name, d in nc.dimensions.items() if d.isunlimited()], ["time"])
        self.assertEqual((nc["level"]._FillValue.dtype, nc["level"][:].mask.sum()), ("i2", 1))
        self.assertFalse(np.ma.is_masked(nc["count"][:]), "0 and 255 are not missing")

    def test_types(self):
        source, nc = zarr.open_group(STORES / "types", mode="r"), self.open("types")
        shown = xr.open_dataset(file_of("types"))
        for name in "time", "instant", "years", "months", "weeks", "minutes", "span", "words", "word", "line":
            assert_array_equal(shown[name].values, source[name][...], name)
        self.assertEqual(nc["time"].units, "seconds since 1970-01-01 00:00:00")
        self.assertEqual(nc["half"][:].tolist(), [1.5, None, 65504, np.inf])
        self.assertEqual(nc["gaps"][:].tolist(), [1, None, 3, 4])
        self.assertEqual(nc["gaps"].valid_min.dtype, "f4")
        self.assertEqual(nc["byte"][:].tolist(), [0, 255, 3, 4])
        self.assertEqual(nc["raw"][:].tolist(), [[1, 2, 3], [4, 5, 0]])
        for record in self.open("types", h5py.File)["record"][1], nc["record"][1]:
            self.assertEqual((record["h"], record["inner"]["i"]), (1.5, 7))
            self.assertEqual(np.array(record["u"]).tobytes().rstrip(b"\0").decode(), "é東")

    def test_nczarr(self):
        for name in "nczarr-nccopy", "nczarr-netcdf4":
            nc = self.open(name)
            self.assertEqual((nc["constant"].shape, nc["inner/speed"].dimensions), ((), ("time", "x")))
            self.assertEqual((nc["level"].ncattrs(), nc["level"]._FillValue), (["_FillValue", "units"], 99))

    def test_attributes(self):
        renamed = {"a/b": "a_b_2", "": "_"} | {n: "_" + n for n in ("CLASS", "NAME", "DIMENSION_LIST", "_Netcdf4Dimid")}
        as_json = {"too_large", "inexact", "nul", "none", "mixed", "nested"}
        dtypes = {"int": "i4", "large": "u8", "float": "f8", "flag": "i1", "ints": "i4", "numbers": "f8"}
        nc, other = self.open("attributes"), self.open("attributes", h5netcdf.File)
        for shown in nc.__dict__, nc["x"].__dict__, dict(other.attrs), dict(other["x"].attrs):
            self.assertEqual(list(shown), [renamed.get(name, name) for name in ATTRIBUTES])
            for name, want in ATTRIBUTES.items():
                got = shown[renamed.get(name, name)]
                if isinstance(got, bytes):  # h5netcdf leaves text of under two characters undecoded
                    got = got.decode()
                if name in as_json:
                    self.assertEqual(json.loads(got), want)
                else:
                    assert_array_equal(got, want, name)
            self.assertEqual({name: shown[name].dtype for name in dtypes}, dtypes)

    def test_dimensions(self):
        want = {
            "x": ("x",),
            "a_longer": ("x_4",),
            "square": ("x", "x"),
            "y": ("x", "y"),
            "unnamed": ("dim_2", "dim_2_2", "x"),
            "empty": ("none", "x"),
            "scalar": (),
            "like_group": ("shares_1",),
            "shares/v": ("x",),
            "shadows/v": ("x",),
            "both/a": ("x_2",),
            "both/b": ("x",),
        }
        source = zarr.open_group(STORES / "dimensions", mode="r")
        for reader in netCDF4.Dataset, h5netcdf.File:
            nc = self.open("dimensions", reader)
            self.assertEqual({name: nc[name].dimensions for name in want}, want)
            self.assertEqual([list(nc[g].dimensions) for g in ("shares", "shadows", "both")], [[], ["x"], ["x_2"]])
            for name in want:
                assert_array_equal(nc[name][...], source[name][...], name, strict=True)
        h5 = self.open("dimensions", h5py.File)
        self.assertTrue(h5py.h5ds.is_attached(h5["shares/v"].id, h5["x"].id, 0))

    def test_names(self):
        nc = self.open("names")
        for i, name in enumerate(["_-a_2", "_-a", "b_", "c_d", "é", "東京", "__nc4_non_coord_f", "g" * 240]):
            self.assertEqual((nc[name].dimensions, nc[name][0]), ((name,), i))
        self.assertEqual((nc["user"].dimensions, nc["user"].coordinates), (("x_y",), "_-a_2 東京"))

    def test_random_hierarchies(self):
        nc, h5 = (
            self.enterContext(netCDF4.Dataset(file_of("random"), auto_complex=True)),
            self.open("random", h5py.File),
        )
        nc.set_auto_mask(False)
        for metadata in (STORES / "random").rglob("zarr.json"):
            path, node = str(metadata.parent.relative_to(STORES / "random")), zarr.open(metadata.parent, mode="r")
            with self.subTest(path):
                if isinstance(node, zarr.Group):
                    self.assertEqual(nc[path].__dict__, dict(node.attrs))
                    self.assertEqual(list(h5[path].attrs), list(node.attrs))
                    continue
                hidden = "/_nc4_non_coord_".join(path.rsplit("/", 1))
                dataset = h5[hidden if hidden in h5 else path]
                self.assertEqual((nc[path].shape, dataset.shape), (node.shape, node.shape))
                assert_array_equal((dataset.asstr() if node.dtype.kind == "U" else dataset)[...], node[...])
                assert_array_equal(nc[path][...], node[...])

    def test_thousands_of_variables_and_attributes(self):
        nc, h5 = self.open("crowd"), self.open("crowd", h5py.File)
        self.assertEqual(nc.__dict__, {f"a{i}": i for i in range(20_000)})
        for i in range(5000):
            self.assertEqual((nc[f"v{i}"].number, nc[f"v{i}"].shape), (i, (2,)))
        self.assertEqual(len(h5["time"].attrs["REFERENCE_LIST"]), 5000)
        self.assertEqual(h5["v4999"].dims[0][0].name, "/time")

    def test_damage_spares_the_neighbours(self):
        nc = self.open("damaged")
        self.assertEqual(list(nc.variables), ["numbers", "sound", "text"])
        for name in "numbers", "text":
            with self.assertRaises(RuntimeError):
                nc[name][:]
        self.assertEqual(nc["sound"][:].tolist(), [1, 2, 3])

    def test_far_end_of_ten_terabytes(self):
        nc = self.open("sparse")
        self.assertEqual((nc["field"][-1, -1, -1], nc["time"][-1]), (7, 7))
        self.assertGreater(file_of("sparse").stat().st_size, 10**13)

    def test_chunk_above_the_limit_is_cut(self):
        field = self.enterContext(netCDF4.Dataset(NARROWED / "cube" / "dataset.nc"))["field"]
        self.assertEqual((field.chunking(), field[-1, -1, -1]), ([255, 2048, 2048], 7))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    unittest.main(argv=sys.argv[:1], warnings="ignore")

"""Writes arrays under many conventions, saves what xarray makes of them, and compares zarrfs's files with that."""

import json
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import xarray as xr
import zarr
from numpy.testing import assert_array_equal

NAN = float("nan")
# The type, the stored values, the missing value and the other attributes.
CASES: dict[str, tuple[str, list[float], float | None, dict[str, Any]]] = {
    "unsigned": ("i2", [1, -25536, -1, 3], -1, {"_Unsigned": "true", "scale_factor": 0.5, "add_offset": 2.0}),
    "unsigned_byte": ("i1", [1, -56, -6, 3], None, {"_Unsigned": "true"}),
    "signed": ("u2", [1, 65000, 2, 3], None, {"_Unsigned": "false"}),
    "beside_nan": ("f4", [1, -9999, NAN, 3], NAN, {"missing_value": -9999.0}),
    "missing_only": ("i2", [1, -9999, 0, 3], None, {"missing_value": -9999}),
    "several": ("i2", [1, -7, -8, -9], -7, {"missing_value": [-8, -9]}),
    "several_narrow": ("i1", [1, -7, -8, 3], None, {"missing_value": [-7, -8]}),
}
CHANNELS = [{"label": 488, "color": "0000FF"}, {}]
OME_XML = """<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image Name="other"/><Image Name="%s">
<Pixels><Channel Name="DAPI"/><Channel Name="mCherry é" Color="-16776961"/></Pixels></Image></OME>"""


def coordinates(latitudes: Any) -> dict[str, Any]:
    return {"lat": ("lat", latitudes, {"units": "degrees_north"}), "lon": ("lon", [0.0, 1], {"units": "degrees_east"})}


def write_conventions(source: Path, version: int) -> None:
    path, dataset = source / f"v{version}", xr.Dataset(coords=coordinates([1.0, 0]))
    for name, (dtype, values, missing, _) in CASES.items():
        dataset[name] = ("lat", "lon"), np.array(values, dtype).reshape(2, 2)
        dataset[name].encoding["_FillValue"] = missing
    dataset.to_zarr(path, zarr_format=version, consolidated=False)
    for name, (*_, attributes) in CASES.items():  # which xarray would apply while writing
        zarr.open_array(path / name).attrs.update(attributes)
    np.savez(source / f"v{version}.npz", **xr.open_zarr(path, chunks=None).data_vars)


def write_image(source: Path) -> None:
    root = zarr.create_group(source / "slide", zarr_format=2, attributes={"bioformats2raw.layout": 3})
    root.create_group("OME", attributes={"series": ["0", "1"]})
    (source / "slide/OME/METADATA.ome.xml").write_text(OME_XML % "kidney", "utf-8")
    multiscales = [{"axes": list("czyx"), "datasets": [{"path": "0"}]}]
    image = root.create_group("1", attributes={"multiscales": multiscales, "omero": {"channels": CHANNELS}})
    image.create_array("0", data=np.arange(48, dtype="u2").reshape(2, 2, 3, 4), fill_value=0)


def write(source: Path) -> None:
    for version in 2, 3:
        write_conventions(source, version)
    write_image(source)
    gaussian = np.degrees(np.arcsin(np.polynomial.legendre.leggauss(8)[0]))
    grid = xr.Dataset(coords=coordinates(gaussian) | {"time": ("time", [0.0], {"units": "days since 2020-01-01"})})
    field = np.broadcast_to(np.abs(gaussian + 20)[:, None], (1, 8, 2))
    child = xr.Dataset({"t": (("time", "lat", "lon"), field, {"code": np.int32(167)})})
    child["station"] = ("lon", "time"), [[1.0], [2.0]]
    tree = xr.DataTree.from_dict({"/": grid, "surface": child})
    tree.to_zarr(source / "tree")
    tree["surface"].to_dataset().to_netcdf(source / "surface.nc")


def check_image(source: Path, files: Path, sliced: Path) -> None:
    for mount, labels in (files, ["488", "mCherry é"] * 2), (sliced, ["mCherry é"] * 2):
        with tifffile.TiffFile(mount / "slide/1/0.tif") as stack:
            assert stack.imagej_metadata["Labels"] == labels, stack.imagej_metadata
            assert "GDAL_NODATA" not in stack.pages[0].tags
    for name in "kidney", "liver":
        (source / "slide/OME/METADATA.ome.xml").write_text(OME_XML % name, "utf-8")
        with tifffile.TiffFile(files / "slide/1/image.ome.tif") as pyramid:
            image = tifffile.xml2dict(pyramid.ome_metadata)["OME"]["Image"]
        channels = [(channel["Name"], channel["Color"]) for channel in image["Pixels"]["Channel"]]
        assert (image["Name"], channels) == (name, [(488, 0xFFFF), ("mCherry é", -16776961)]), json.dumps(image)


def check(source: Path, files: Path, sliced: Path, v2: Path) -> None:
    for version in "v2", "v3":
        want = xr.open_zarr(source / version, chunks=None)
        xr.testing.assert_identical(xr.load_dataset(files / version / "dataset.nc"), want)
        xr.testing.assert_identical(xr.open_zarr(v2 / version, chunks=None), want)
    surface = xr.open_datatree(source / "tree", engine="zarr")["surface"].to_dataset()
    xr.testing.assert_identical(xr.load_dataset(files / "tree/surface/dataset.nc"), surface)
    assert_array_equal(tifffile.imread(files / "tree/surface/t.tif"), surface.t.sortby("lat", ascending=False)[0])
    check_image(source, files, sliced)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    paths = [Path(argument) for argument in sys.argv[2:]]
    if sys.argv[1] == "write":
        write(*paths)
    else:
        check(*paths)

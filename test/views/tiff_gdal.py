"""Writes georeferenced arrays, and checks what GDAL finds in their GeoTIFF and netCDF files."""

import json
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import zarr
from osgeo import gdal, osr

gdal.UseExceptions()
osr.UseExceptions()
HEIGHT, WIDTH = 37, 50
ROWS, COLUMNS = slice(3, 30), slice(17, 45)
METRES, DEGREES = (400000, 30, 0, 5000000, 0, -20), (-10, 0.1, 0, 60, 0, -0.25)
HOSTILE = '<a b="c">&amp; ]]> é雪\n|'
SPHERE = {"earth_radius": 6371000.0}
GRS80 = {"semi_major_axis": 6378137.0, "inverse_flattening": 298.257222101}
ORIGIN = {"latitude_of_projection_origin": 40.0, "longitude_of_projection_origin": 10.0}
# CF's grid mappings, and what PROJ calls them.
MAPPINGS = {
    "+proj=aea +lat_0=40 +lon_0=10 +lat_1=30 +lat_2=50": ("albers_conical_equal_area", {"standard_parallel": [30, 50]}),
    "+proj=aeqd +lat_0=40 +lon_0=10": ("azimuthal_equidistant", {}),
    "+proj=laea +lat_0=40 +lon_0=10 +x_0=1000": ("lambert_azimuthal_equal_area", {"false_easting": 1000}),
    "+proj=lcc +lat_0=40 +lon_0=10 +lat_1=30 +lat_2=50": ("lambert_conformal_conic", {"standard_parallel": [30, 50]}),
    "+proj=lcc +lat_0=40 +lon_0=10 +lat_1=35 +lat_2=35": ("lambert_conformal_conic", {"standard_parallel": 35}),
    "+proj=cea +lon_0=10 +lat_ts=30": ("lambert_cylindrical_equal_area", {"standard_parallel": 30}),
    "+proj=merc +lon_0=10 +lat_ts=30": ("mercator", {"standard_parallel": 30}),
    "+proj=merc +lon_0=10 +k=0.9": ("mercator", {"scale_factor_at_projection_origin": 0.9}),
    "+proj=ortho +lat_0=40 +lon_0=10": ("orthographic", {}),
    "+proj=sinu +lon_0=10": ("sinusoidal", {}),
    "+proj=stere +lat_0=40 +lon_0=10 +k=0.9": ("stereographic", {"scale_factor_at_projection_origin": 0.9}),
    "+proj=tmerc +lat_0=40 +lon_0=10 +k=0.9": ("transverse_mercator", {"scale_factor_at_central_meridian": 0.9}),
    "+proj=stere +lat_0=-90 +lat_ts=-71 +lon_0=10": (
        "polar_stereographic",
        {"latitude_of_projection_origin": -90, "standard_parallel": -71},
    ),
    "+proj=geos +lon_0=10 +h=35786023 +sweep=x": (
        "geostationary",
        {"perspective_point_height": 35786023, "sweep_angle_axis": "x"},
    ),
}


@dataclass
class Case:
    crs: str | None
    transform: tuple
    own: dict | None = None
    group: dict | None = None
    mapping: dict | None = None
    units: str | None = "m"  # None for no coordinates
    dimensions: str = "byx"
    dtype: str = "int16"
    flipped: str = ""
    in_netcdf: bool = False


def reference(definition):
    crs = osr.SpatialReference()
    crs.SetFromUserInput(definition)
    crs.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    return crs


def spatial(t):
    return {"spatial:transform": [t[1], t[2], t[0], t[4], t[5], t[3]], "spatial:dimensions": ["y", "x"]}


def cases():
    utm, rotated = reference("EPSG:32633"), (400000, 30, 5, 5000000, 4, -20)
    by_gdal = {"crs_wkt": utm.ExportToWkt(), "GeoTransform": " ".join(map(str, METRES))}
    yield Case("EPSG:32633", METRES, mapping=by_gdal, in_netcdf=True)
    yield Case("EPSG:32633", METRES, mapping=by_gdal, units=None, in_netcdf=True)
    yield Case("EPSG:32633", METRES, mapping=by_gdal | {"GeoTransform": "0 30 0 0 0 -20"})
    yield Case("EPSG:32633", METRES, mapping=by_gdal, units="km")
    yield Case("EPSG:32633", METRES, own={"_CRS": {"wkt": utm.ExportToWkt()}}, in_netcdf=True)
    yield Case("EPSG:32633", METRES, own={"_CRS": {"url": "http://www.opengis.net/def/crs/EPSG/0/32633"}})
    yield Case("EPSG:32633", METRES, group={"proj:code": "EPSG:32633"} | spatial(METRES), units=None)
    yield Case("EPSG:32633", METRES, group={"proj:code": "EPSG:32633"} | spatial(METRES), in_netcdf=True)
    yield Case("EPSG:32633", METRES, own={"proj:wkt2": utm.ExportToWkt()} | spatial(METRES), units=None, in_netcdf=True)
    yield Case("EPSG:32633", rotated, own={"proj:code": "EPSG:32633"} | spatial(rotated), units=None)
    yield Case("EPSG:4258", DEGREES, own={"proj:code": "EPSG:4258"} | spatial(DEGREES), units=None)
    yield Case(None, METRES, mapping={"crs_wkt": "PROJCS[["})
    for flipped in "y", "x", "xy":
        yield Case("EPSG:4326", DEGREES, units="degrees", flipped=flipped)
    for dimensions in "yx", "xy", "yxb", "xby", "tbyx":
        yield Case("EPSG:32633", METRES, mapping=by_gdal, dimensions=dimensions)
    for dtype in "u1", "i1", ">u2", "i4", "u4", "i8", "u8", "f2", "f4", ">f8", "c8", "c16":
        yield Case("EPSG:32633", METRES, own={"proj:code": "EPSG:32633"}, dtype=dtype)
    custom = ["+proj=laea +lat_0=41 +lon_0=7 +ellps=GRS80", "+proj=robin +R=6371000", "ESRI:54009"]
    custom += ["+proj=tmerc +lon_0=9 +ellps=bessel +towgs84=598.1,73.7,418.2,0.202,0.045,-2.455,6.7"]
    for definition in ["EPSG:3035", "EPSG:3413", "EPSG:32633+5773", *custom]:
        crs = reference(definition)
        yield Case(definition, METRES, own={"proj:wkt2": crs.ExportToWkt(["FORMAT=WKT2"])})
        yield Case(definition, METRES, own={"proj:projjson": json.loads(crs.ExportToPROJJSON())})
        yield Case(definition, METRES, mapping={"spatial_ref": crs.ExportToWkt()})
    for definition, (name, parameters) in MAPPINGS.items():
        for figure, words in (SPHERE, "+R=6371000"), (GRS80, "+ellps=GRS80"):
            mapping = {"grid_mapping_name": name} | ORIGIN | parameters | figure
            yield Case(f"{definition} {words}", (100000, 30, 0, 200000, 0, -20), mapping=mapping)
    plain = {"grid_mapping_name": "latitude_longitude"}
    yield Case("+proj=longlat +R=6371000", DEGREES, mapping=plain | SPHERE, units="degrees")
    pole = {"grid_north_pole_latitude": 39.25, "grid_north_pole_longitude": -162.0}
    yield Case(
        "+proj=ob_tran +o_proj=longlat +o_lat_p=39.25 +lon_0=18 +R=6371000",
        DEGREES,
        mapping={"grid_mapping_name": "rotated_latitude_longitude"} | pole | SPHERE,
        units="rotated",
    )


def values(case):
    """Returns the bands as they must be in the GeoTIFF."""
    shape = [{"t": 2, "b": 3}[name] for name in case.dimensions if name not in "yx"] + [HEIGHT, WIDTH]
    return np.random.default_rng(1).integers(-100, 100, shape).astype(case.dtype)


def add(group, name, dimensions, attributes=None, fill_value=None, **options):
    array = group.create_dataset(name, fill_value=fill_value, **options)
    array.attrs.update({"_ARRAY_DIMENSIONS": list(dimensions)} | (attributes or {}))
    return array


def write_case(group, case):
    group.attrs.update(case.group or {})
    order = [name for name in case.dimensions if name not in "yx"] + ["y", "x"]
    data = np.flip(values(case), [order.index(name) for name in case.flipped])
    own = {"scale_factor": 0.25, "add_offset": -3.5, "units": HOSTILE} | (case.own or {})
    if case.mapping:
        own["grid_mapping"] = "crs"
        add(group, "crs", "", case.mapping, shape=(), dtype="i4")
    data = data.transpose([order.index(name) for name in case.dimensions])
    add(group, "a", case.dimensions, own, 99, data=data, chunks=[{"y": 16, "x": 12}.get(d, 3) for d in case.dimensions])
    add(group, "b", "b", data=np.array(["red", HOSTILE, "nir"]))
    t = case.transform
    for name, edge, step, length, way in ("x", t[0], t[1], WIDTH, "east"), ("y", t[3], t[5], HEIGHT, "north"):
        if case.units:
            centres = (edge + step * (np.arange(length) + 0.5)) / (1000 if case.units == "km" else 1)
            centres = centres.astype("f4" if case.units == "degrees" else "f8")
            attributes = {"units": {"degrees": f"degrees_{way}", "rotated": "degrees"}.get(case.units, case.units)}
            attributes |= {"axis": name.upper(), "actual_range": [float(centres.min()), float(centres.max())]}
            add(group, name, name, attributes, data=centres[:: -1 if name in case.flipped else 1])


def write(source):
    root = zarr.open_group(source)
    for number, case in enumerate(cases()):
        write_case(root.create_group(str(number)), case)
    placed = {"proj:code": "EPSG:32633"} | spatial(METRES)
    huge = add(root, "huge", "byx", placed, 7, shape=(2, 500_000, 1_000_000), chunks=(1, 512, 512), dtype="f4")
    huge[1, -2:, -2:] = [[1, 2], [3, 4]]
    add(root, "series", "tyx", placed, shape=(70_000, HEIGHT, WIDTH), dtype="u1")
    for name, y in ("uneven", np.arange(HEIGHT) ** 2.0), ("picture", np.arange(HEIGHT)):
        group = root.create_group(name)
        add(group, "a", "yx", shape=(HEIGHT, WIDTH), dtype="u1")
        add(group, "y", "y", data=y)
        add(group, "x", "x", data=np.arange(WIDTH))
    print(json.dumps([[], ["--slice", f"y={ROWS.start}:{ROWS.stop},x={COLUMNS.start}:{COLUMNS.stop}"]]))


def check_crs(found, case):
    if case.crs is None:
        assert found is None
        return
    want = reference(case.crs)
    if code := want.GetAuthorityCode(None):
        assert found.GetAuthorityCode(None) == code or want.GetAuthorityName(None) != "EPSG"
    assert (found.IsGeographic(), found.IsCompound()) == (want.IsGeographic(), want.IsCompound())
    np.testing.assert_allclose([found.GetSemiMajor(), found.GetSemiMinor()], [want.GetSemiMajor(), want.GetSemiMinor()])
    if found.ExportToProj4() != want.ExportToProj4():
        point, earth = (case.transform[0], case.transform[3]), reference("EPSG:4326")
        got, wanted = (osr.CoordinateTransformation(crs, earth).TransformPoint(*point)[:2] for crs in (found, want))
        assert np.isfinite(wanted).all()
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-8)


def check_case(path, case, rows, columns):
    if "y" in case.flipped:
        rows = slice(HEIGHT - rows.stop, HEIGHT - rows.start)
    if "x" in case.flipped:
        columns = slice(WIDTH - columns.stop, WIDTH - columns.start)
    transform, want = list(case.transform), values(case)[..., rows, columns]
    transform[0], transform[3] = gdal.ApplyGeoTransform(transform, columns.start, rows.start)
    tiff = gdal.Open(f"{path}/a.tif")
    np.testing.assert_array_equal(tiff.ReadAsArray().reshape(want.shape), want)
    np.testing.assert_allclose(tiff.GetGeoTransform(), transform, rtol=1e-14)
    check_crs(tiff.GetSpatialRef(), case)
    for number in range(tiff.RasterCount):
        band = tiff.GetRasterBand(number + 1)
        assert (band.GetScale(), band.GetOffset(), band.GetUnitType()) == (0.25, -3.5, HOSTILE)
        assert band.GetNoDataValue() == 99 or "c" in case.dtype
        assert "b" not in case.dimensions or band.GetDescription().endswith(["red", HOSTILE, "nir"][number % 3])
    if case.in_netcdf:
        netcdf = gdal.Open(f"NETCDF:{path}/dataset.nc:a")
        np.testing.assert_allclose(netcdf.GetGeoTransform(), transform, rtol=1e-14)
        np.testing.assert_array_equal(netcdf.ReadAsArray(), want)
        check_crs(netcdf.GetSpatialRef(), case)


def check(_, whole, sliced):
    failures = []
    for number, case in enumerate(cases()):
        for mount, rows, columns in (whole, slice(0, HEIGHT), slice(0, WIDTH)), (sliced, ROWS, COLUMNS):
            try:
                check_case(f"{mount}/{number}", case, rows, columns)
            except Exception as error:
                failures.append(
                    f"{number} {case.crs} {case.dtype} {rows}, line {error.__traceback__.tb_next.tb_lineno}: {error!r}"
                )
    assert not failures, "\n".join(failures)
    huge = gdal.Open(f"{whole}/huge.tif")
    assert (huge.GetGeoTransform(), huge.GetRasterBand(1).GetBlockSize()) == (METRES, [512, 512])
    assert huge.ReadAsArray(999_997, 499_998, 3, 2).tolist() == [[[7] * 3] * 2, [[7, 1, 2], [7, 3, 4]]]
    for name in "uneven", "picture":
        assert gdal.Open(f"{whole}/{name}/a.tif").GetGeoTransform(can_return_null=True) is None
    info = subprocess.run(["tiffinfo", "-D", f"{whole}/0/a.tif"], capture_output=True, text=True, check=True)
    assert "Tile Width: 48 Tile Length: 16" in info.stdout, info
    assert all("Unknown field" in line for line in info.stderr.splitlines()), info.stderr
    print(number + 1, "cases")


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](*sys.argv[2:])

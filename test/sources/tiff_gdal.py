"""Writes random GeoTIFFs with GDAL, and compares what GDAL sees of them and of their conversions.

write FOLDER SEED COUNT   writes the files, and beside each what GDAL reads of it
check FOLDER FILES        compares each with 0.tif in the files view of its conversion
write-scenes FOLDER       writes files with control points, RPCs and masks
check-scenes FOLDER FILES...
"""

import json
import random
import sys
from pathlib import Path

import numpy as np
from osgeo import gdal, gdal_array, osr

gdal.UseExceptions()
gdal.PushErrorHandler("CPLQuietErrorHandler")

ORIGIN = " +lat_0=10 +lon_0=20 +x_0=100 +y_0=200 +datum=WGS84"
METHODS = [
    "laea",
    "aeqd",
    "stere",
    "sterea",
    "cass",
    "gnom",
    "ortho",
    "poly",
    "robin",
    "sinu",
    "vandg",
    "mill",
    "nzmg",
    "moll",
]
SYSTEMS = [
    *[
        "EPSG:32633",
        "EPSG:32756",
        "EPSG:4326",
        "EPSG:4269",
        "EPSG:4612",
        "EPSG:2263",
        "EPSG:3857",
        "EPSG:7415",
        "EPSG:4807",
        "ESRI:102003",
    ],
    *(f"+proj={method}{ORIGIN}" for method in METHODS),
    "+proj=tmerc +k=0.9 +units=ft" + ORIGIN,
    "+proj=tmerc +to_meter=2" + ORIGIN,
    "+proj=lcc +lat_1=10 +k=0.9" + ORIGIN,
    "+proj=lcc +lat_1=5 +lat_2=30" + ORIGIN,
    "+proj=eqdc +lat_1=3 +lat_2=30" + ORIGIN,
    "+proj=omerc +lonc=20 +alpha=30 +gamma=40 +k=0.9" + ORIGIN,
    "+proj=omerc +no_uoff +lonc=20 +alpha=30 +gamma=40 +k=0.9" + ORIGIN,
    "+proj=cea +lat_ts=30" + ORIGIN,
    "+proj=eqc +lat_ts=30" + ORIGIN,
    "+proj=merc +lat_ts=30 +lon_0=4 +datum=WGS84",
    "+proj=merc +k=0.9 +datum=NAD83",
    "+proj=stere +lat_0=-90 +lat_ts=-71 +lon_0=5 +datum=WGS84",
    "+proj=stere +lat_0=90 +k=0.99 +lon_0=5 +datum=WGS84",
    "+proj=sinu +R=6371007.181",
    "+proj=utm +zone=12 +south +ellps=GRS80",
    "+proj=utm +zone=12 +datum=NAD27 +units=us-ft",
    "+proj=longlat +ellps=intl +towgs84=1,2,3",
    "+proj=longlat +ellps=bessel +pm=paris",
    'LOCAL_CS["site",UNIT["metre",1]]',
]
TYPES = [
    "Byte",
    "UInt16",
    "Int16",
    "UInt32",
    "Int32",
    "UInt64",
    "Int64",
    "Float32",
    "Float64",
    "CInt16",
    "CInt32",
    "CFloat32",
    "CFloat64",
]


def creation_options(r, kind):
    """Returns them, and the bits of a sample if those are packed."""
    options = {
        "INTERLEAVE": r.choice(["BAND", "PIXEL"]),
        "ENDIANNESS": r.choice(["LITTLE", "BIG"]),
        "BIGTIFF": r.choice(["YES", "NO"]),
        "COMPRESS": r.choice(["NONE", "LZW", "DEFLATE", "ZSTD", "PACKBITS", "LZMA"]),
        "SPARSE_OK": "TRUE",
        "BLOCKYSIZE": r.randint(1, 40),
    }
    if r.random() < 0.5:
        options.update(TILED="YES", BLOCKXSIZE=r.choice([16, 32]), BLOCKYSIZE=r.choice([16, 48]))
    packed = {"Byte": [1, 2, 4, 7], "UInt16": [10, 12], "UInt32": [17, 31], "Float32": [16]}.get(kind)
    if packed and r.random() < 0.4:
        options["NBITS"] = r.choice(packed)
    elif options["COMPRESS"] in ("LZW", "DEFLATE", "ZSTD") and not kind.startswith("C"):
        # This libtiff writes predictor 3 wrongly in a big-endian file.
        can_float = kind.startswith("Float") and options["ENDIANNESS"] == "LITTLE"
        options["PREDICTOR"] = r.choice([1, 2, 3, 3] if can_float else [1, 2, 2])
    return [f"{key}={value}" for key, value in options.items()], options.get("NBITS")


def random_values(r, kind, bits, shape):
    dtype = np.dtype(gdal_array.GDALTypeCodeToNumericTypeCode(gdal.GetDataTypeByName(kind)))
    rng = np.random.default_rng(r.getrandbits(32))
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, 2**bits - 1 if bits else np.iinfo(dtype).max, shape, dtype, True)
    values = rng.normal(0, 1000, shape)
    return (values + 1j * values[..., ::-1]).astype("c16") if dtype.kind == "c" else values.astype(dtype)


def describe_bands(r, dataset, kind, bits):
    choices = [None, 0, 1] + [-9999] * (kind in ("Int16", "Int32", "Float64"))
    choices += [float("nan"), -3.4028234663852886e38] * (kind.startswith("Float") and not bits)
    nodata = None if kind.startswith("C") else r.choice(choices)
    packing, unit = r.choice(["none", "shared", "own"]), r.choice(["", "K", "own"])
    for number in range(1, dataset.RasterCount + 1):
        band = dataset.GetRasterBand(number)
        if nodata is not None:
            band.SetNoDataValue(nodata)
        if packing != "none":
            band.SetScale(0.25 * (number if packing == "own" else 1))
            band.SetOffset(-3.5)
        band.SetUnitType(f"u{number}" if unit == "own" else unit)
        band.SetDescription(r.choice(["", f'b{number} <µ & "x">']))
    dataset.SetMetadataItem("sensor", "a & b")
    if kind == "Byte" and dataset.RasterCount == 1:
        table = gdal.ColorTable()
        table.SetColorEntry(1, (10, 20, 30))
        dataset.GetRasterBand(1).SetColorTable(table)


def add_sidecar(r, path):
    """Gives a file another place and meaning. GDAL puts them in an .aux.xml, as the file is read-only."""
    dataset = gdal.Open(str(path))
    if r.random() < 0.5:
        dataset.SetGeoTransform([r.uniform(5, 9), 0.25, 0, 45, 0, -0.5])
    if r.random() < 0.5:
        crs = osr.SpatialReference()
        crs.SetFromUserInput(r.choice(["EPSG:3035", "EPSG:4326", "+proj=laea" + ORIGIN]))
        dataset.SetSpatialRef(crs)
    for band in bands_of(dataset):
        # Where both have a scale or a description, versions of GDAL differ in which they take.
        if band.GetScale() is None:
            band.SetScale(0.5)
        if not band.GetDescription():
            band.SetDescription("from <the> sidecar")
        if dataset.RasterCount == 1 and not gdal.DataTypeIsComplex(band.DataType):
            band.SetNoDataValue(1)


def write_without_tags(folder):
    """Writes files whose place and meaning are only in their sidecars."""
    for name, options in {"world": "-co PROFILE=BASELINE -co TFW=YES", "aux": "-co PROFILE=BASELINE"}.items():
        image = gdal.GetDriverByName("MEM").Create("", 5, 4, 2, gdal.GDT_Float32)
        image.WriteArray(np.arange(40.0).reshape(2, 4, 5))
        image.SetMetadataItem("sensor", "a & b")
        image.SetGeoTransform([500, 2, 0.25, 700, 0.5, -3])
        gdal.Translate(str(folder / f"gdal {name} é.tif"), image, options=f"{options} -a_srs EPSG:32633 -a_nodata 0.1")


def write_unrectified(folder):
    """Writes scenes that control points or RPCs place."""
    model = {f"{name}_{part}": "3" for name in ["LINE", "SAMP", "LAT", "LONG", "HEIGHT"] for part in ["OFF", "SCALE"]}
    model |= {f"{name}_{part}_COEFF": "0.5 " * 20 for name in ["LINE", "SAMP"] for part in ["NUM", "DEN"]}
    for name in ["points", "points_aux", "rpc"]:
        options = ["PROFILE=BASELINE"] * name.endswith("aux")
        scene = gdal.GetDriverByName("GTiff").Create(str(folder / f"{name}.tif"), 40, 30, 2, options=options)
        scene.WriteArray(np.arange(2400).reshape(2, 30, 40).astype("u1"))
        if name == "rpc":
            scene.SetMetadata(model, "RPC")
        else:
            points = [gdal.GCP(10 + x / 9, 50 - y / 7, 3, x, y) for x, y in [(0, 0), (40, 0), (7.5, 30)]]
            scene.SetGCPs(points, osr.GetUserInputAsWKT("EPSG:4326"))
        with_mask(scene, is_internal=not options)
        scene.BuildOverviews("NEAREST", [2])


def check_unrectified(folder, *windows):
    """Compares each scene with the files of its window at the column 5 and the row 3."""

    def facts(dataset):
        points = [(p.GCPPixel, p.GCPLine, p.GCPX, p.GCPY, p.GCPZ) for p in dataset.GetGCPs()]
        model = {key: [float(word) for word in text.split()] for key, text in dataset.GetMetadata("RPC").items()}
        origin = [model.get(key) for key in ["LINE_OFF", "SAMP_OFF", "LINE_NUM_COEFF"]]
        mask = dataset.GetRasterBand(2).GetMaskBand().ReadAsArray()
        return points, dataset.GetGCPProjection(), origin, dataset.ReadAsArray().tolist(), mask.tolist()

    for path in folder.glob("*.tif"):
        want = facts(gdal.Translate("", str(path), format="MEM", srcWin=[5, 3, 20, 10]))
        for window in windows:
            got = facts(gdal.Open(f"{window}/{path.stem}/0.tif"))
            if got != want:
                print(window, path.name, [pair for pair in zip(got, want, strict=True) if pair[0] != pair[1]])


def write_one(r, path, system):
    kind, shape = r.choice(["Byte", "Float32", *TYPES]), (r.randint(1, 4), r.randint(2, 70), r.randint(2, 70))
    options, bits = creation_options(r, kind)
    dataset = gdal.GetDriverByName("GTiff").Create(str(path), *shape[::-1], gdal.GetDataTypeByName(kind), options)
    crs = osr.SpatialReference()
    crs.SetFromUserInput(system)
    dataset.SetSpatialRef(crs)
    rotation = r.choice([0, 0, 0, 0.03])
    dataset.SetGeoTransform([r.uniform(5, 9), 0.1, rotation, r.uniform(40, 50), rotation / 2, -r.choice([0.1, 1 / 3])])
    dataset.SetMetadataItem("AREA_OR_POINT", r.choice(["Area", "Point"]))
    describe_bands(r, dataset, kind, bits)
    rows = r.choice([shape[1], shape[1] // 3 + 1])  # the others stay sparse
    for number, plane in enumerate(random_values(r, kind, bits, shape), 1):
        dataset.GetRasterBand(number).WriteArray(plane[:rows])
    if r.random() < 0.2:
        with_mask(dataset)
    if min(shape[1:]) > 16 and r.random() < 0.5:
        dataset.BuildOverviews("NEAREST", r.choice([[2], [2, 4], [4, 3]]))


def with_mask(dataset, is_internal=True):
    gdal.SetConfigOption("GDAL_TIFF_INTERNAL_MASK", "YES" if is_internal else "NO")
    dataset.CreateMaskBand(gdal.GMF_PER_DATASET)
    mask = np.indices((dataset.RasterYSize, dataset.RasterXSize)).sum(0) % 3 > 0
    dataset.GetRasterBand(1).GetMaskBand().WriteArray(mask.astype("u1") * 255)


def bands_of(dataset):
    return [dataset.GetRasterBand(number + 1) for number in range(dataset.RasterCount)]


def read(band):
    return band.ReadAsArray(buf_type=gdal.GDT_CFloat64 if band.DataType == gdal.GDT_CInt32 else None)


def levels_of(dataset):
    bands = bands_of(dataset)
    overviews = [np.stack([read(band.GetOverview(i)) for band in bands]) for i in range(bands[0].GetOverviewCount())]
    return [np.stack([read(band) for band in bands]), *sorted(overviews, key=lambda level: -level.size)]


def masks_of(dataset):
    band = dataset.GetRasterBand(1)
    levels = sorted([band, *map(band.GetOverview, range(band.GetOverviewCount()))], key=lambda level: -level.XSize)
    return [level.GetMaskBand().ReadAsArray() for level in levels if level.GetMaskFlags() == gdal.GMF_PER_DATASET]


def facts_of(dataset):
    bands = bands_of(dataset)
    table = bands[0].GetColorTable()
    return {
        "transform": dataset.GetGeoTransform(),
        "wkt": dataset.GetProjection(),
        "registration": dataset.GetMetadataItem("AREA_OR_POINT"),
        "nodata": str(bands[0].GetNoDataValue()),
        "scales": [band.GetScale() or 1 for band in bands],
        "offsets": [band.GetOffset() or 0 for band in bands],
        "units": [band.GetUnitType() for band in bands],
        "names": [band.GetDescription() for band in bands],
        "colours": [band.GetColorInterpretation() for band in bands],
        "palette": table and table.GetColorEntry(1),
    }


def write(folder, seed, count):
    r = random.Random(seed)
    for number in range(int(count)):
        write_one(r, folder / f"gdal{number}.tif", SYSTEMS[number % len(SYSTEMS)])
    for number in range(int(count) // 4):
        path = folder / f"gdal_amended{number}.tif"
        write_one(r, path, r.choice(SYSTEMS[:4]))
        add_sidecar(r, path)
    write_without_tags(folder)
    for path in folder.glob("gdal*.tif"):
        dataset = gdal.Open(str(path))
        arrays = {str(i): level for i, level in enumerate(levels_of(dataset))}
        if dataset.GetRasterBand(1).GetMaskFlags() == gdal.GMF_PER_DATASET:
            arrays["mask"] = dataset.GetRasterBand(1).GetMaskBand().ReadAsArray() // 255
        np.savez(path.with_suffix(".npz"), **arrays)
        path.with_suffix(".json").write_text(json.dumps(facts_of(dataset)))


def check_one(path, shown):
    original, converted = gdal.Open(str(path)), gdal.Open(str(shown / "0.tif"))
    want, got = facts_of(original), facts_of(converted)
    np.testing.assert_allclose(got.pop("transform"), want.pop("transform"), rtol=1e-14)
    if want["registration"] is None:  # GDAL gives none with a CRS from a sidecar
        want["registration"] = got["registration"]
    assert got == want, {key: (got[key], want[key]) for key in got if got[key] != want[key]}
    for got_level, want_level in zip(levels_of(converted), levels_of(original), strict=True):
        np.testing.assert_array_equal(got_level, want_level)
    for got_mask, want_mask in zip(masks_of(converted), masks_of(original), strict=True):
        np.testing.assert_array_equal(got_mask, want_mask)

    # Other programs read the grid mapping, and not the keys that it keeps.
    mapping = json.loads((path.parent / "out.zarr" / path.stem / "spatial_ref/zarr.json").read_text())["attributes"]
    crs = original.GetSpatialRef()
    if not crs.IsLocal():
        translated = osr.SpatialReference()
        translated.SetFromUserInput(mapping["spatial_ref"])
        crs.StripVertical()
        assert translated.ExportToProj4() == crs.ExportToProj4() or translated.IsSame(crs), mapping
        if "crs_wkt" not in mapping:
            assert gdal.Open(f"NETCDF:{shown}/dataset.nc:0").GetSpatialRef().GetName() == crs.GetName()


def check(folder, files):
    for path in sorted(folder.glob("gdal*.tif")):
        try:
            check_one(path, Path(files) / path.stem)
        except Exception as error:
            print(path.name, repr(error))


COMMANDS = {"write": write, "check": check, "write-scenes": write_unrectified, "check-scenes": check_unrectified}
COMMANDS[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])

"""Write the synthetic stores that `zarrfs demo` embeds. Needs zarr 3 and xarray."""

import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import xarray as xr
import zarr

DATA = Path(__file__).resolve().parent.parent / "cmd" / "zarrfs" / "internal" / "demo" / "data"
LAYOUT = """zarrfs: 1
base: base.zarr
mounts:
  climate: climate.zarr
  cells: cells.zarr.zip
"""


def write_climate(path: Path) -> None:
    months: np.ndarray = np.arange("2020-01", "2021-01", dtype="datetime64[M]").astype("datetime64[ns]")
    lat, lon = np.arange(87.5, -90, -5), np.arange(-177.5, 180, 5)
    y: np.ndarray
    x: np.ndarray
    y, x = np.meshgrid(np.radians(lat), np.radians(lon), indexing="ij")
    elevation = np.round(np.maximum(2500 * np.sin(2 * x) * np.cos(3 * y), 0), -1)
    season = -np.cos(np.arange(12) * np.pi / 6)[:, None, None]
    temperature = 250 + 50 * np.cos(y) + 15 * season * np.sin(y) - elevation / 150
    dataset = xr.Dataset(
        {
            "temperature": (
                ("time", "lat", "lon"),
                temperature.round(1).astype("float32"),
                {"units": "K", "standard_name": "air_temperature"},
            ),
            "elevation": (("lat", "lon"), elevation.astype("int16"), {"units": "m"}),
        },
        coords={
            "time": ("time", months, {"axis": "T", "standard_name": "time"}),
            "lat": ("lat", lat, {"units": "degrees_north", "standard_name": "latitude"}),
            "lon": ("lon", lon, {"units": "degrees_east", "standard_name": "longitude"}),
        },
        attrs={"title": "Synthetic monthly climate", "Conventions": "CF-1.8"},
    )
    encoding = {
        "temperature": {"chunks": (1, 18, 36), "shards": (6, 36, 72)},
        "elevation": {"chunks": (18, 36), "shards": (36, 72)},
        "time": {"units": "days since 2020-01-01", "dtype": "int32"},
    }
    dataset.to_zarr(path, zarr_format=3, encoding=encoding, consolidated=True)


def write_cells(path: Path) -> None:
    y, x = np.mgrid[:256, :256]
    centres = np.random.default_rng(1).uniform(10, 246, (24, 2))
    distance = np.min([np.hypot(y - row, x - column) for row, column in centres], axis=0)
    image = np.stack([distance < 6, abs(distance - 14) < 1.5]).astype("uint8") * 200
    space = [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
    datasets = [
        {"path": str(level), "coordinateTransformations": [{"type": "scale", "scale": [1.0, size, size]}]}
        for level, size in enumerate([0.5, 1.0])
    ]
    window = {"min": 0, "max": 255, "start": 0, "end": 255}
    channels = [
        {"label": label, "color": color, "window": window}
        for label, color in [("nucleus", "0000FF"), ("membrane", "00FF00")]
    ]
    multiscale = {"name": "cells", "axes": [{"name": "c", "type": "channel"}, *space], "datasets": datasets}
    ome = {"version": "0.5", "multiscales": [multiscale], "omero": {"channels": channels}}
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(path, "w") as archive:
        group = zarr.create_group(folder, attributes={"ome": ome})
        for level, step in enumerate([1, 2]):
            group.create_array(
                str(level),
                data=image[:, ::step, ::step],
                chunks=(1, 64, 64),
                shards=(2, 128, 128),
                dimension_names=["c", "y", "x"],
            )
        for file in sorted(Path(folder).rglob("*")):
            if file.is_file():
                archive.writestr(zipfile.ZipInfo(str(file.relative_to(folder))), file.read_bytes())


def main() -> None:
    shutil.rmtree(DATA, ignore_errors=True)
    zarr.create_group(DATA / "base.zarr")
    write_climate(DATA / "climate.zarr")
    write_cells(DATA / "cells.zarr.zip")
    (DATA / "demo.yaml").write_text(LAYOUT)


if __name__ == "__main__":
    main()

"""The Python side of the everyday jobs: field.py TASK true|false ARG..., run as clients.py is."""

from pathlib import Path
from typing import Any

import numpy as np
from clients import Reading, run

# The chunks and shards of each store.
LAYOUTS = {
    "maps": ((1, 181, 360), (120, 181, 360)),
    "cubes": ((120, 32, 32), (360, 192, 192)),
    "series": ((720, 10, 10), (720, 100, 120)),
}
SELECTIONS = {
    "map": np.s_[360],
    "point": np.s_[:, 90, 180],
    "box": np.s_[310:410, 70:110, 150:210],
    "all": np.s_[:],
}


def field(scale: int) -> Any:
    """Returns daily temperatures: a smooth climate, and weather as noise."""
    import xarray

    days, lat, lon = np.arange(720 * scale), np.linspace(-90, 90, 181), np.arange(360.0)
    random = np.random.default_rng(0)
    values: np.ndarray = np.empty((len(days), len(lat), len(lon)), "float32")
    for day in days:
        climate = 250 + 50 * np.cos(np.radians(lat))[:, None] + 5 * np.sin(np.radians(lon) + day / 58)
        values[day] = climate + random.normal(0, 1, climate.shape)
    coordinates = {
        "time": ("time", days, {"units": "days since 2000-01-01", "calendar": "standard"}),
        "lat": ("lat", lat, {"units": "degrees_north"}),
        "lon": ("lon", lon, {"units": "degrees_east"}),
    }
    return xarray.Dataset({"t2m": (("time", "lat", "lon"), values, {"units": "K"})}, coordinates)


def make_store(path: str, layout: str, scale: str) -> Reading:
    from zarr.codecs import ZstdCodec

    chunks, shards = LAYOUTS[layout]
    encoding = {"chunks": chunks, "shards": shards, "compressors": ZstdCodec(level=3)}
    field(int(scale)).to_zarr(path, zarr_format=3, consolidated=False, encoding={"t2m": encoding})
    return list


def make_netcdf(path: str, scale: str) -> Reading:
    encoding = {"zlib": True, "complevel": 1, "chunksizes": (1, 181, 360)}
    field(int(scale)).to_netcdf(path, engine="netcdf4", unlimited_dims=["time"], encoding={"t2m": encoding})
    return list


def make_months(path: str, scale: str) -> Reading:
    """Writes the field as netCDF-4 files of 30 steps each."""
    Path(path).mkdir()
    whole = field(int(scale))
    encoding = {"zlib": True, "complevel": 1, "chunksizes": (1, 181, 360)}
    for month, start in enumerate(range(0, whole.sizes["time"], 30)):
        steps = whole.isel(time=slice(start, start + 30))
        steps.to_netcdf(f"{path}/{month:04}.nc", engine="netcdf4", unlimited_dims=["time"], encoding={"t2m": encoding})
    return list


def import_xarray(pattern: str, dest: str) -> Reading:
    import dask.array  # noqa: F401 - like the others, it is loaded before the clock starts
    import netCDF4  # noqa: F401
    import xarray
    from zarr.codecs import ZstdCodec

    def convert() -> list[np.ndarray]:
        chunks, shards = LAYOUTS["maps"]
        encoding = {"chunks": chunks, "shards": shards, "compressors": ZstdCodec(level=3)}
        # With a task for each file, rather than for each of its chunks, xarray is at its fastest.
        joined = xarray.open_mfdataset(pattern, engine="netcdf4", chunks={"time": -1}, data_vars="minimal")
        joined.chunk(time=shards[0]).to_zarr(dest, zarr_format=3, consolidated=False, encoding={"t2m": encoding})
        return []

    return convert


def select_netcdf(path: str, selection: str) -> Reading:
    import netCDF4

    return lambda: [netCDF4.Dataset(path)["t2m"][SELECTIONS[selection]]]


def select_npy(path: str, selection: str) -> Reading:
    return lambda: [np.array(np.load(path, mmap_mode="r")[SELECTIONS[selection]])]


def select_zarr(path: str, selection: str) -> Reading:
    import zarr

    return lambda: [zarr.open_array(path, mode="r")[SELECTIONS[selection]]]


if __name__ == "__main__":
    run(globals())

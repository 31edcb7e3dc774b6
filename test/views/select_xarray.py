"""Compares --select, --chunks by dimension and convert --array with xarray.

select_xarray.py ZARRFS DIRECTORY MOUNTPOINT
"""

import json
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import xarray as xr
import zarr

warnings.filterwarnings("ignore", "Consolidated metadata")
program, directory, mount = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])


def zarrfs(*arguments, stdin=None, status=0):
    done = subprocess.run([program, *map(str, arguments)], input=stdin, capture_output=True)
    assert done.returncode == status, (arguments, done.stderr.decode())
    return done.stdout if status == 0 else done.stderr.decode()


def climate(calendar, start="1999-12-29", steps=24):
    time = xr.date_range(start, periods=steps + 1, freq="7h", calendar=calendar, use_cftime=calendar != "standard")
    values = np.random.default_rng(steps).random((steps, 3, 5, 4), "f4")
    data = xr.Dataset(
        {
            "t": (("time", "band", "lat", "lon"), values, {"grid_mapping": "crs"}),
            "other": (("time", "lat"), values[:, 0, :, 0]),
            "time_bnds": (("time", "nv"), np.stack([time[:-1], time[1:]], axis=1)),
            "crs": ((), 0, {"grid_mapping_name": "latitude_longitude"}),
        },
        {
            "time": ("time", time[:-1], {"bounds": "time_bnds"}),
            "band": np.array(["red", "green", "nir"], object),
            "lat": np.array([30.3, 30.2, 30.1, 30, 29.9], "f4"),
            "lon": [-1.5, -0.5, 0.5, 1.5],
            "area": (("lat", "lon"), values[0, 0]),
        },
    )
    data.time.encoding = {"units": "days since 1990-01-01", "dtype": "f8", "chunks": (5,)}
    data.lon.encoding = {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -99}
    data.t.encoding = {"chunks": (5, 1, 2, 3)}
    return data


def stored(data, name, **options):
    data.to_zarr(directory / name, **options)
    return directory / name


def same(got, want):
    assert all(want.sizes.values()), want.sizes
    xr.testing.assert_equal(got.load(), want.load())


def every_command(source, select, want):
    out = directory / "out"
    (directory / "out.nc").write_bytes(zarrfs("cat", "--view", "files", "--select", select, source, "dataset.nc"))
    with xr.open_dataset(directory / "out.nc") as got:
        same(got, want)
    zarrfs("copy", "--overwrite", "--view", "v2", "--select", select, source, out)
    same(xr.open_zarr(out), want)
    zarrfs("convert", "--overwrite", "--verify", "--select", select, source, out)
    same(xr.open_zarr(out), want)


def calendars():
    for number, calendar in enumerate(["standard", "360_day", "noleap", "all_leap", "julian"]):
        source = stored(climate(calendar), calendar, zarr_format=2 + number % 2)
        whole = xr.open_zarr(source)
        want = whole.sel(time=slice("1999-12-30T04:00", "2000-01-02"), lat=slice(30.2, 30), lon=slice(-0.5, None))
        every_command(source, "time=1999-12-30T04:00:2000-01-02,lat=30:30.2,lon=-0.5:", want)
    want = whole.sel(time="1999", lat=[np.float32(30.1)], band=slice("green", "nir"))
    every_command(source, "time=1999, lat=30.1, band=green:nir", want)
    assert "the nearest is 30.1" in zarrfs("info", "--select", "lat=30.12", source, status=1)
    assert "run from 1999-12-29 to 2000-01-04T17:00" in zarrfs(
        "convert", "--select", "time=2001:", source, mount, status=1
    )
    assert "--select time=1999:2000" in zarrfs("ls", "--view", "v2", "--slice", "time=1999:2000", source, status=1)


def groups():
    data = climate("standard")[["other"]]
    finer = xr.Dataset({"a": ("x", np.arange(9))}, {"x": np.linspace(4, 0, 9)})
    coarser = xr.Dataset({"a": (("time", "x"), np.arange(120).reshape(24, 5))}, {"x": np.arange(5.0)})
    source = stored(xr.DataTree.from_dict({"/": data, "finer": finer, "coarser": coarser}), "tree")
    zarrfs("convert", "--array", "*/a", "--select", "x=1:2,time=2000", source, directory / "cut tree")
    got, whole = xr.open_datatree(directory / "cut tree", engine="zarr"), xr.open_datatree(source, engine="zarr")
    same(got["coarser/a"], whole["coarser/a"].sel(x=slice(1, 2), time="2000"))
    same(got["finer/a"], whole["finer/a"].sel(x=slice(2, 1)))


def layouts():
    data = climate("noleap")
    data.t.encoding["compressors"] = [zarr.codecs.ZstdCodec(level=7)]
    stored(data.isel(time=slice(0, 16)), "history")
    stored((data.isel(time=slice(8, None))).assign(other=lambda d: d.other + 1), "scenario")
    for name, text in {
        "early": "base: history\nselect: time=:1999",
        "late": "base: scenario\nselect: {time: '2000:'}",
        "joined": "concat: {dim: time, sources: [early.yaml, late.yaml]}\nselect: {lat: 30:30.2}",
    }.items():
        (directory / f"{name}.yaml").write_text(f"zarrfs: 1\n{text}")
    want = data.assign(other=data.other + (data.time.dt.year == 2000)).sel(lat=slice(30.2, 30))
    every_command(directory / "joined.yaml", "lon=0:", want.sel(lon=slice(0, None)))
    assert zarr.open_array(directory / "out/t").compressors == zarr.open_array(directory / "history/t").compressors
    zarrfs("convert", "--start", directory / "joined.yaml", directory / "in parts")
    zarrfs("convert", "--part=0/1", directory / "joined.yaml", directory / "in parts")
    zarrfs("copy", directory / "joined.yaml", directory / "copied")
    same(xr.open_zarr(directory / "copied", consolidated=False), want)


def joined_mount():
    data, parts = climate("360_day")[["other"]], directory / "parts"
    pieces = [data.isel(time=slice(start, start + 8)) for start in (0, 8, 16)]
    stored(pieces[1], "parts/1.zarr")
    chosen = ["--concat", "time", "--array", "other", "--select", "time=1999-12-30:2000-01-04"]
    task = json.dumps(json.loads(zarrfs("rows", "--plan", 1, *chosen, parts))["tasks"][0])
    zarrfs("mount", "--view", "files", "--ttl", 0, *chosen, parts, mount)
    for added, first_step in [(2, 8), (0, 0)]:
        zarrfs("rows", "--task", task, *chosen[:4], parts)
        stored(pieces[added], f"parts/{added}.zarr")
        with xr.open_dataset(mount / "dataset.nc") as got:
            same(got, data.isel(time=slice(first_step, None)).sel(time=slice("1999-12-30", "2000-01-04")))
    assert "plan again" in zarrfs("rows", "--task", task, *chosen[:4], parts, status=1)
    zarrfs("unmount", mount)


def shared_conversion():
    source, out = directory / "noleap", directory / "shared"
    shapes = ["--chunks", "time=-1,lat=2,lon=2", "--shards", "lat=4"]
    zarrfs("convert", "--start", "--array", "t", "--select", "time=2000", *shapes, source, out)
    for step in ["--part=1/2", "--part=0/2", "--finish"]:
        zarrfs("convert", step, source, out)
    want = xr.open_zarr(source).drop_vars("other").sel(time="2000")
    same(xr.open_zarr(out), want)
    group, steps = zarr.open_group(out), want.sizes["time"]
    assert (group["t"].chunks, group["t"].shards) == ((steps, 1, 2, 2), (steps, 1, 4, 2))
    assert group["area"].chunks == (2, 2)


def rows_and_write():
    source, out = stored(climate("noleap"), "rolling"), directory / "written"
    chosen = ["--array", "t", "--select", "time=2000-01-01:2000-01-02"]
    tasks = [json.dumps(task) for task in json.loads(zarrfs("rows", "--plan", 2, *chosen, source))["tasks"]]
    header = zarrfs("rows", "--limit", 0, *chosen, source)
    zarrfs("write", "--create", "--chunks", "lon=1,time=2", "--shards", "time=4", out, stdin=header)
    for task in tasks:
        zarrfs("write", out, stdin=zarrfs("rows", "--task", task, source))
    got = zarr.open_array(out / "t")
    np.testing.assert_array_equal(got[:], xr.open_zarr(source).t.sel(time=slice("2000-01-01", "2000-01-02")))
    assert (got.chunks, got.shards) == ((2, 1, 2, 1), (4, 1, 2, 1))

    zarrfs("convert", "--start", *chosen, source, directory / "overtaken")
    zarr.open_array(source / "time")[:] += 1
    assert "plan again" in zarrfs("rows", "--task", tasks[0], source, status=1)
    assert "since --start" in zarrfs("convert", "--part=0/1", source, directory / "overtaken", status=1)


def growing_mount(view):
    data = climate("standard")[["other"]]
    source = stored(data.isel(time=slice(8, 14)), f"growing {view}")
    zarrfs("mount", "--view", view, "--ttl", 0, "--select", "time=2000", source, mount)

    def check():
        with xr.open_zarr(mount) if view == "v2" else xr.open_dataset(mount / "dataset.nc") as got:
            same(got, xr.open_zarr(source).sel(time="2000"))

    check()
    data.isel(time=slice(14, None)).to_zarr(source, append_dim="time")
    check()
    data.to_zarr(source, mode="w")  # with an earlier part
    check()
    zarrfs("unmount", mount)


def writable_mount():
    (directory / "new").mkdir()
    zarrfs("mount", "--rw", "--shards", "time=10,lat=-1", directory / "new", mount)
    climate("standard")[["t"]].to_zarr(mount / "a.zarr")
    zarrfs("unmount", mount)
    assert zarr.open_array(directory / "new/a.zarr/t").shards == (10, 1, 6, 3)


calendars()
groups()
layouts()
joined_mount()
shared_conversion()
rows_and_write()
writable_mount()
growing_mount("files")
growing_mount("v2")

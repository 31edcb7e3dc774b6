"""Sets of stores as xarray writes them: cases.py write DIR, and cases.py compare DIR zarr|netcdf MOUNT.

Each case is a folder of stores, and is compared with what xarray.concat makes of them.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

warnings.simplefilter("ignore")
RANDOM = np.random.default_rng(18)
GRID = {"lat": ("lat", [60.0, 30.0, 0.0], {"units": "degrees_north"}), "lon": ("lon", [0.0, 90.0, 180.0, 270.0])}


def field(times, **encoding):
    values = RANDOM.normal(280, 10, (len(times), 3, 4)).astype("float32")
    values[0, 0, 0] = np.nan
    dataset = xr.Dataset(
        {"t2m": (("time", "lat", "lon"), values, {"units": "K"}), "land": (("lat", "lon"), np.eye(3, 4, dtype="int8"))},
        {"time": times, **GRID},
        {"title": f"from {times[0]}"},
    )
    dataset.t2m.encoding = encoding
    return dataset


def years(calendar="standard", lengths=(4, 4, 3), **encoding):
    times = [xr.date_range(str(1999 + i), periods=n, freq="25D", calendar=calendar) for i, n in enumerate(lengths)]
    return [field(each, **encoding) for each in times]


def with_bounds(datasets):
    for dataset in datasets:
        day = pd.Timedelta(days=1).to_pytimedelta()
        times = dataset.time.to_index()
        dataset["time_bnds"] = (("time", "nv"), np.stack([times, times + day], 1))
        dataset.time.attrs["bounds"] = "time_bnds"
        dataset.time.encoding["units"] = f"days since {times[0].strftime('%Y-%m-%d')}"
    return datasets


def packed(scale, offset, fill):
    return {"dtype": "int16", "scale_factor": scale, "add_offset": offset, "_FillValue": fill}


def repacked():
    datasets = years()
    for i, dataset in enumerate(datasets):
        dataset.t2m.encoding = packed(0.002 + i / 1000, 280.0 + i, -32767 + i)
    return datasets


def members(**encoding):
    return [field(pd.date_range("2000", periods=2), **encoding).assign_coords(seed=i) for i in range(11)]


def datasets_of_cases():
    """Yields the name, the dimension, the datasets in the order of the result, and their Zarr formats."""
    yield "sharded", "time", years(chunks=(2, 2, 2), shards=(4, 4, 4)), [3]
    yield "v2", "time", years(chunks=(2, 2, 2)), [2]
    yield "formats", "time", years(chunks=(2, 2, 2)), [3, 2]
    yield "ragged", "time", years(lengths=(3, 5, 1), chunks=(2, 3, 3)), [3]
    yield "packed", "time", repacked(), [2, 3]
    yield "packed_alike", "time", years(**packed(0.01, 280.0, -32767)), [3]
    for calendar in ["standard", "noleap", "360_day", "all_leap", "julian"]:
        yield f"calendar_{calendar}", "time", with_bounds(years(calendar)), [2 + len(calendar) % 2]
    hours = ["2020-01-01T00", "2020-01-01T06", "2020-01-01T06:30"]
    yield "steps", "time", [field(pd.to_datetime([hour])) for hour in hours], [3]
    yield "scalar_time", "time", [field(pd.to_datetime([hour])).isel(time=0) for hour in hours], [3]
    yield "start_of_forecast", "time", [d.assign_coords(start=d.time[0].item()) for d in years()], [2]
    yield "last_axis", "time", [d.transpose("lat", "lon", "time") for d in years()], [3]
    whole = field(pd.date_range("2000", periods=2))
    yield "descending", "lat", [whole.isel(lat=slice(0, 2)), whole.isel(lat=slice(2, 3))], [3]
    stations = [xr.Dataset({"rain": ("station", [1.0 + i, 2])}, {"station": [f"s{i}", f"s{i}b"]}) for i in (2, 10)]
    yield "labels", "station", stations, [2]
    yield "members", "member", members(), [3]
    yield "members_v2", "member", members(chunks=(1, 2, 2)), [2]


def write(root):
    layout = {"zarrfs": 1, "mounts": {}}
    for name, dim, datasets, formats in datasets_of_cases():
        # The names are in another order than the coordinate, where there is one.
        numbers = range(len(datasets)) if dim == "member" else RANDOM.permutation(len(datasets))
        stores = [f"{name}/part {number}.zarr" for number in numbers]
        for i, (dataset, store) in enumerate(zip(datasets, stores, strict=True)):
            dataset.to_zarr(root / store, zarr_format=formats[i % len(formats)], consolidated=i % 2 == 0)
        (root / f"{name}.json").write_text(json.dumps({"dim": dim, "stores": stores}))
        layout["mounts"][name] = {"concat": {"dim": dim, "sources": [f"{name}/*.zarr"]}}
    (root / "all.yaml").write_text(json.dumps(layout))


def expected(root, case):
    datasets = [xr.open_zarr(root / store, consolidated=False, chunks=None).load() for store in case["stores"]]
    if case["dim"] == "member":
        labels = pd.Index([Path(store).stem for store in case["stores"]], name="member", dtype=object)
        return xr.concat(datasets, labels, data_vars="all", coords="different", compat="equals", join="exact")
    return xr.concat(datasets, case["dim"], data_vars="minimal", coords="different", compat="equals", join="exact")


def compare(root, kind, mount):
    failed = []
    for file in sorted(root.glob("*.json")):
        if not (mount / file.stem).exists():
            continue
        want = expected(root, json.loads(file.read_text()))
        if kind == "zarr":
            got = xr.open_zarr(mount / file.stem, consolidated=True, chunks=None)
        else:
            got = xr.open_dataset(mount / file.stem / "dataset.nc")
        try:
            xr.testing.assert_equal(got, want)
            assert got.attrs == want.attrs
            assert all(got[name].attrs.get("units") == want[name].attrs.get("units") for name in want.variables)
            assert all(got[name].dtype == want[name].dtype for name in want.data_vars)
            print(file.stem)
        except AssertionError as error:
            failed.append(f"{file.stem}: {error}")
    assert not failed, "\n".join(failed)


if sys.argv[1] == "write":
    write(Path(sys.argv[2]))
else:
    compare(Path(sys.argv[2]), sys.argv[3], Path(sys.argv[4]))

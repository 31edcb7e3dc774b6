"""How keywords reach the program. No engine is started."""

import datetime
import json

import numpy as np
import pytest
import zarr
import zarrfs.ray
import zarrfs.spark
from zarrfs import _convert, _reading
from zarrfs._storage import flags

CHOICE = {"select": {"time": slice("1990", "2019"), "level": 500}, "concat": "time"}
SPELLED = {"--select=time=1990:2019", "--select=level=500", "--concat=time", "--array=t"}


class Called(Exception):
    """Holds the arguments of the first call of the program."""


def refuse(command, arguments, storage):
    raise Called(*arguments)


def test_dates_and_numbers_select_as_they_do_in_xarray(tmp_path):
    group = zarr.open_group(tmp_path)
    units = {"units": "hours since 2020-01-01"}
    group.create_array("time", data=np.arange(48), dimension_names=["time"], attributes=units)
    group.create_array("lat", data=np.array([30.2, 30.1, 30], "f4"), dimension_names=["lat"])
    group.create_array("t", data=np.arange(144, dtype="i2").reshape(48, 3), dimension_names=["time", "lat"])
    select = {"time": slice(datetime.datetime(2020, 1, 1, 22), np.datetime64("2020-01-02T01")), "lat": np.float32(30.1)}
    source = _reading.Source.of(tmp_path, None, "t", select=select, chunks={"time": 3})
    chunks = [
        row["chunk"] for task in source.plan(2)["tasks"] for rows in source.read(task) for row in rows.to_pylist()
    ]
    assert [np.frombuffer(chunk, "i2").tolist() for chunk in chunks] == [[67, 70, 73], [76]]


def test_follow_reaches_the_plan_and_its_tasks(tmp_path):
    (tmp_path / "x").write_bytes(b"abcd")
    array = {"zarr_format": 2, "shape": [2], "chunks": [2], "dtype": "|u1", "fill_value": 0}
    (tmp_path / "refs.json").write_text(json.dumps({".zarray": array, "0": ["/old/x", 1, 2]}))
    source = _reading.Source.of(tmp_path / "refs.json", None, follow={"/old": tmp_path})
    (task,) = source.plan(1)["tasks"]
    assert [row["chunk"] for rows in source.read(task) for row in rows.to_pylist()] == [b"bc"]


@pytest.mark.parametrize(
    "read",
    [
        lambda: zarrfs.ray.read_zarr("era5/*.zarr", arrays="t", **CHOICE),
        lambda: zarrfs.spark.read_blocks(None, "era5/*.zarr", "t", **CHOICE),
        lambda: zarrfs.spark.read_vectors(None, "era5/*.zarr", "t", **CHOICE),
        lambda: zarrfs.spark.ZarrDataSource(
            {"path": "era5/*.zarr", "arrays": "t", "concat": "time", "select": '{"time": "1990:2019", "level": 500}'}
        ).schema(),
    ],
)
def test_every_reader_plans_with_select_and_concat(read, monkeypatch):
    monkeypatch.setattr(_reading, "run", refuse)
    with pytest.raises(Called) as call:
        read()
    assert set(call.value.args) >= SPELLED
    assert call.value.args[-1].endswith("/era5/*.zarr")


@pytest.mark.parametrize(("concat", "repeated"), [("time", ["--concat=time", "--array=t"]), (None, [])])
def test_a_task_repeats_only_what_says_which_arrays_are_joined(concat, repeated, monkeypatch):
    monkeypatch.setattr(_reading, "start", refuse)
    with pytest.raises(Called) as call:
        next(_reading.Source.of("/era5", None, "t", concat=concat, select="time=1990").read({}))
    assert list(call.value.args) == [*repeated, *flags(task=json.dumps({})), "/era5"]


def test_every_step_of_a_conversion_joins_the_same_arrays(monkeypatch):
    calls = []
    monkeypatch.setattr(_convert, "run", lambda command, arguments, storage: calls.append(set(arguments)))
    _convert.convert("era5/*.zarr", "out", 1, None, {"arrays": "t", **CHOICE}, lambda run_part, count: run_part(0))
    assert [call >= SPELLED for call in calls] == [True] * 3

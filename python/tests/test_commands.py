"""The rows and write commands against NumPy, zarr-python, pyarrow, Polars and DuckDB."""

import io
import json
import os
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import polars
import pyarrow as pa
import pytest
import zarr
import zarrfs
from support import ARRAYS, CHUNK_ROWS, IMAGE, LABEL, SECRET, assert_same, command, damaged, downloaded, stored, window
from zarrfs._program import start
from zarrfs._storage import Storage
from zarrfs.numpy import decode, encode


def table(*arguments):
    return pa.ipc.open_stream(command("rows", *arguments)).read_all()


def stream(rows):
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)
    return sink.getvalue()


def test_long_form(source):
    rows = table(source).to_pylist()
    assert len({(row["array"], tuple(row["chunk_index"])) for row in rows}) == len(rows) == CHUNK_ROWS
    for row in rows:
        assert_same(np.frombuffer(row["chunk"], row["dtype"]).reshape(row["shape"]), ARRAYS[row["array"]][window(row)])
    tasks = json.loads(command("rows", source, "--plan", 3))["tasks"]
    assert [row for task in tasks for row in table(source, "--task", json.dumps(task)).to_pylist()] == rows


def test_wide_form(source):
    rows = table(source, "--align", "--overlap", 3, "--array", "image", "--array", "g", "--slice", "t=1:").to_pylist()
    assert [(row["t_start"], row["t_stop"]) for row in rows] == [(t, min(t + 4, 21)) for t in range(0, 21, 4)]
    for row in rows:
        assert row["image"] == IMAGE[1:][row["t_start"] : row["t_stop"] + 3].tobytes()
        assert row["g/label"] == LABEL[1:][row["t_start"] : row["t_stop"] + 3].tobytes()


def test_duckdb_reads_and_polars_filters_for_write(source, tmp_path):
    rows = pa.ipc.open_stream(command("rows", source))
    assert duckdb.from_arrow(rows).sum("octet_length(chunk)").fetchone() == (sum(a.nbytes for a in ARRAYS.values()),)
    frame = polars.read_ipc_stream(command("rows", source, "--array", "image"))
    top = frame.filter(polars.col("chunk_index").list.first() == 0).write_ipc_stream(None).getvalue()
    command("write", tmp_path, "--create", "--shape", "5,10", "--fill-value", "NaN", stdin=top)
    assert_same(stored(tmp_path / "image"), np.vstack([IMAGE[:4], np.full((1, 10), np.nan, "float32")]))


def test_write_is_the_inverse(source, tmp_path):
    command("write", "--create", tmp_path, stdin=command("rows", source))
    copy = zarr.open_group(tmp_path, mode="r")
    for path, values in ARRAYS.items():
        assert_same(np.asarray(copy[path][...]), values)
    image = copy["image"]
    assert (image.chunks, image.shards, image.fill_value) == ((4, 4), (8, 8), -1)
    assert image.metadata.dimension_names == ("t", "x")


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.filterwarnings("ignore:Consolidated")
def test_a_new_array_joins_consolidated_metadata(source, tmp_path, zarr_format):
    zarr.open_group(tmp_path, zarr_format=zarr_format).create_array("h/old", data=LABEL)
    zarr.consolidate_metadata(tmp_path)
    command("write", "--create", tmp_path, stdin=command("rows", source))
    group = zarr.open_consolidated(tmp_path)
    assert_same(group["g"]["label"][...], LABEL)
    assert_same(group["h"]["old"][...], LABEL)
    assert set(table(tmp_path)["array"].to_pylist()) == {*ARRAYS, "h/old"}


def test_processes_share_a_shard(tmp_path, s3, monkeypatch):
    for name, value in Storage.of(s3).environment.items():
        monkeypatch.setenv(name, value)
    zarr.create_array(tmp_path / "in", data=LABEL, chunks=(3,))
    rows = table(tmp_path / "in")
    for dest in (tmp_path / "out", "s3://bucket/shared"):
        command("write", dest, "--start", "--chunks", 4, "--shards", 24, stdin=stream(rows[:0]))
        assert "zarrfs:" in command("rows", dest, status=1)
        with ThreadPoolExecutor(len(rows)) as pool:
            for job in [pool.submit(command, "write", dest, stdin=stream(rows[i : i + 1])) for i in range(len(rows))]:
                job.result()
        command("write", dest, "--finish", stdin=stream(rows[:0]))
    assert_same(stored(tmp_path / "out"), LABEL)
    assert_same(downloaded(s3, "shared", tmp_path), LABEL)


def test_a_failed_stream_is_no_stream_to_pyarrow(tmp_path):
    zarr.create_array(tmp_path, data=np.arange(1 << 18), chunks=(1 << 14,))
    (tmp_path / "c" / "9").write_bytes(b"no zstd")
    with start("rows", ["--cache-size=2M", str(tmp_path)], Storage()) as process:
        reader = pa.ipc.open_stream(process.stdout)
        with pytest.raises((pa.ArrowInvalid, OSError)):
            reader.read_all()
        with pytest.raises(zarrfs.ZarrfsError, match="c/9"):
            process.finish()


def test_mistakes(source, tmp_path):
    assert "--align" in command("rows", source, "--overlap", 1, status=2)
    assert '"scalar"' in command("rows", source, "--align", status=1)
    assert "2 lengths" in command("rows", source, "--chunks", "2,2", status=1)
    assert "c/3" in command("rows", damaged(tmp_path), status=1)
    assert "--create" in command("write", tmp_path / "out", "--chunks", 1, status=2)
    wide = command("rows", source, "--align", "--array", "image")
    assert "long form" in command("write", tmp_path / "out", "--create", stdin=wide, status=1)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([1.5], "int32"), ([-1], "uint64"), ([2**53 + 1], "float64"), ([0.1], "float32"), (["long"], "U2"), ([1], "str")],
)
def test_no_value_is_changed_to_fit(values, dtype):
    with pytest.raises(ValueError, match="change|cannot hold"):
        encode(np.array(values), dtype)


def test_values_survive_encoding():
    assert_same(decode(encode(np.array([1, np.nan], ">f8"), "float32"), "float32", [2]), np.array([1, np.nan], "f4"))
    words = np.array([["", "é\0"]], object)
    assert_same(decode(encode(words, "str"), "str", [-1, 2]), words)


def test_secrets_travel_by_environment_and_descriptor(tmp_path, monkeypatch):
    (tmp_path / "key.json").write_text(json.dumps({"private_key": SECRET}))
    storage = Storage.of({"token": tmp_path / "key.json", "headers": {"Authorization": SECRET}}, "gs://bucket")
    (tmp_path / "key.json").unlink()  # as on a worker
    (tmp_path / "echo").write_text('#!/bin/sh\necho "$*"; cat "$GOOGLE_APPLICATION_CREDENTIALS"; echo "$ZARRFS_ARGS"')
    (tmp_path / "echo").chmod(0o755)
    monkeypatch.setenv("ZARRFS_BINARY", str(tmp_path / "echo"))
    with start("rows", [], storage) as process:
        assert process.finish().decode() == f'rows\n{{"private_key": "{SECRET}"}}["--header=Authorization: {SECRET}"]\n'
    assert SECRET not in repr(storage)
    with pytest.raises(ValueError, match="no storage option 'secert'"):
        Storage.of({"secert": SECRET})


def test_options_for_azure_and_billed_buckets():
    environment = Storage.of({"account_name": "mine", "sas_token": SECRET}, "az://container").environment
    assert {name: value for name, value in environment.items() if value} == {
        "AZURE_STORAGE_ACCOUNT": "mine",
        "AZURE_STORAGE_SAS_TOKEN": SECRET,
    }
    assert environment["AZURE_STORAGE_KEY"] == environment["AZURE_STORAGE_CONNECTION_STRING"] == ""
    for value, arguments in {True: ["--requester-pays"], "mine": ["--requester-pays=mine"], False: []}.items():
        assert Storage.of({"requester_pays": value}, "gs://bucket").arguments == arguments


@pytest.mark.skipif(not os.access("/dev/fuse", os.W_OK), reason="no access to /dev/fuse")
def test_mount(source):
    with zarrfs.mount(source, view="files", array=["image"]) as path:
        still_open = np.load(path / "image.npy", mmap_mode="r")
        assert_same(np.array(still_open), IMAGE)
    assert not path.exists()
    with pytest.raises(zarrfs.ZarrfsError, match="choose one of"), zarrfs.mount(source, view="sideways"):
        pass

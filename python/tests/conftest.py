"""Stores and servers. Run the tests with `go test -tags integration ./test/python`."""

import os
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import zarr
from support import IMAGE, LABEL, SECRET


def pytest_configure():
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    if routes or not (Path.home() / "ray_bootstrap_config.yaml").exists():
        raise pytest.UsageError("these tests keep to loopback: python tests/loopback.py -m pytest")


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A sharded array with absent chunks, one of another type and rank, and a 0-D one."""
    path = tmp_path_factory.mktemp("source") / "my störe.zarr"
    group = zarr.open_group(path)
    group.create_array("image", data=IMAGE, chunks=(4, 4), shards=(8, 8), fill_value=-1, dimension_names=["t", "x"])
    group.create_array("g/label", data=LABEL, chunks=(4,), dimension_names=["t"])
    group.create_array("scalar", data=np.array(2.5))
    return str(path)


@contextmanager
def serving(command, health, **environment):
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                try:
                    urllib.request.urlopen(health).close()
                    break
                except OSError:
                    time.sleep(0.05)
            assert server.poll() is None
            yield
        finally:
            server.kill()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """The storage options of a MinIO that has s3://bucket."""
    home, url = tmp_path_factory.mktemp("minio"), "http://127.0.0.1:9000"
    (home / "data" / "bucket").mkdir(parents=True)
    with serving(
        [os.environ["MINIO"], "server", "--quiet", "--address", "127.0.0.1:9000", home / "data"],
        f"{url}/minio/health/cluster",
        HOME=str(home),
        MINIO_UPDATE="off",
        MINIO_BROWSER="off",
        MINIO_CALLHOME_ENABLE="off",
        MINIO_CI_CD="on",
        MINIO_ROOT_USER="tester",
        MINIO_ROOT_PASSWORD=SECRET,
    ):
        yield {"key": "tester", "secret": SECRET, "client_kwargs": {"endpoint_url": url}}


@pytest.fixture(scope="session")
def gcs(tmp_path_factory):
    """The storage options of a fake-gcs-server that has gs://bucket."""
    data, url = tmp_path_factory.mktemp("gcs"), "http://127.0.0.1:9001"
    (data / "bucket").mkdir()
    flags = ["-scheme", "http", "-host", "127.0.0.1", "-port", "9001", "-backend", "memory", "-log-level", "error"]
    with serving([os.environ["FAKE_GCS"], *flags, "-data", data], f"{url}/storage/v1/b/bucket"):
        yield {"endpoint_url": url, "project": "tests"}

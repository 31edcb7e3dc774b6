"""Runs a Python script or module where Ray and Spark can reach nothing but loopback: loopback.py ARG...

They get a network, a process table and a HOME of their own, so nothing outlives the run either.
"""

import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).resolve().parent
RAY_OPTIONS = {"num_gpus": 0, "resources": {"TPU": 0}, "include_dashboard": False, "_node_ip_address": "127.0.0.1"}


def main():
    with tempfile.TemporaryDirectory(prefix="eng") as home:  # short, since Ray's sockets lie in it
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # or else Ray asks the clouds' metadata services
        environment = {
            **os.environ,
            "HOME": home,
            "TMPDIR": home,
            "PYTHONPATH": f"{HERE.parent / 'src'}:{HERE}",
            "PYTHONDONTWRITEBYTECODE": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "nobody",
            "AWS_SECRET_ACCESS_KEY": "nothing",
            "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
            "STORAGE_EMULATOR_HOST": "http://127.0.0.1:9",
            "GOOGLE_APPLICATION_CREDENTIALS": os.devnull,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
            "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
            "RAY_worker_niceness": "0",  # at Ray's 15, other tests starve its actors until calls time out
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_HOME": str(Path(find_spec("pyspark").origin).parent),
            "PYSPARK_PYTHON": sys.executable,
        }
        unshare = ["setpriv", "--pdeathsig=KILL", "unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
        if os.geteuid() != 0:
            unshare.append("--map-root-user")
        script = 'ip link set lo up && "$@"; exit $?'  # the shell stays, to reap orphans
        return subprocess.call([*unshare, "sh", "-c", script, "sh", sys.executable, *sys.argv[1:]], env=environment)


if __name__ == "__main__":
    sys.exit(main())

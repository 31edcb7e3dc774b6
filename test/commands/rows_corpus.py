"""rows_corpus.py ZARRFS MANIFEST DIR: print what is wrong with each case's rows, and with a copy made from them."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numcodecs
import numpy as np
import pyarrow as pa
import zarr
from corpus_read import digest

VARIABLE = {"str": numcodecs.VLenUTF8(), "bytes": numcodecs.VLenBytes()}


def assemble(rows, array):
    codec = VARIABLE.get(array["dtype"])
    values, seen = np.empty(array["shape"], object if codec else array["dtype"]), np.zeros(array["shape"], "uint8")
    for row in (row for row in rows if row["array"] == array["path"]):
        window = (*(slice(*pair) for pair in row["chunk_slices"]), ...)
        chunk = codec.decode(row["chunk"]) if codec else np.frombuffer(row["chunk"], row["dtype"])
        values[window] = chunk.reshape(row["shape"])
        seen[window] += 1
    assert (seen == 1).all(), "not every element is in one row"
    return values


def check(program, source, copy, case):
    stream = subprocess.run([program, "rows", source], capture_output=True)
    assert stream.returncode == 0, stream.stderr
    rows = pa.ipc.open_stream(stream.stdout).read_all().to_pylist()
    written = subprocess.run([program, "write", "--create", copy], input=stream.stdout, capture_output=True)
    assert written.returncode == 0, written.stderr
    for array in case["arrays"]:
        assert digest(assemble(rows, array)) == array["sha256"], f"the rows of {array['path']!r} differ"
        if "zarr3" in case["read_by"]:
            copied = zarr.open_array(copy / array["path"], mode="r")
            values = np.asarray(copied[...], object if copied.dtype.kind == "T" else copied.dtype)
            assert digest(values) == array["sha256"], f"the copy of {array['path']!r} differs"


def main():
    program, manifest, scratch = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    with ThreadPoolExecutor(4) as pool:
        jobs = {
            case["name"]: pool.submit(check, program, manifest.parent / case["source"], scratch / case["name"], case)
            for case in json.loads(manifest.read_text())["cases"]
        }
        json.dump({name: repr(job.exception()) if job.exception() else "" for name, job in jobs.items()}, sys.stdout)


if __name__ == "__main__":
    main()

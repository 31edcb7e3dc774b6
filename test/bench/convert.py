"""TensorStore's side of the recompress benchmark: convert.py SOURCE DEST CHUNKS. It prints its seconds."""

import json
import sys
import time

import tensorstore
from clients import tensorstore_spec, volume_metadata


def main() -> None:
    source_path, dest_path, chunks = sys.argv[1:]
    start = time.perf_counter()
    source = tensorstore.open(tensorstore_spec(source_path)).result()
    metadata = volume_metadata(list(source.shape), [int(length) for length in chunks.split(",")], "zstd")
    dest = tensorstore.open({**tensorstore_spec(dest_path), "metadata": metadata}, create=True).result()
    dest.write(source).result()
    json.dump({"Seconds": time.perf_counter() - start}, sys.stdout)


if __name__ == "__main__":
    main()

"""Writes Parquet files into a folder, and prints the rows of those that can be read."""

import json
import os
import random
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

os.chdir(sys.argv[1])
random.seed(1)
COUNT = 700
paths = [None if random.random() < 0.2 or i > 600 else f"día{random.randrange(1 + i // 3)}.nc" for i in range(COUNT)]
offsets = [random.choice([0, -1, random.getrandbits(62)]) for _ in range(COUNT)]
table = pa.table({"other": [1.5] * COUNT, "path": paths, "offset": offsets})
readable = {}


def write(name, table, **options):
    pq.write_table(table, name, row_group_size=300, data_page_size=200, write_batch_size=50, **options)
    readable[name] = table.to_pylist()


for compression in ["none", "snappy", "gzip", "zstd", "lz4"]:
    for version in ["1.0", "2.0"]:
        for dictionary in [False, True]:
            options = {"compression": compression, "data_page_version": version, "use_dictionary": dictionary}
            write(f"{compression}-{version}-{dictionary}", table, **options)
write("dictionary-overflows", table, dictionary_pagesize_limit=300, write_page_checksum=True)
write("nulls", pa.table({"path": [None] * 5}))
write("required", pa.table({"offset": [1, -2]}, pa.schema([pa.field("offset", pa.int32(), nullable=False)])))
print(json.dumps(readable))

write("delta", table, use_dictionary=False, column_encoding={"offset": "DELTA_BINARY_PACKED"})
write("brotli", table, compression="brotli")
write("nested", pa.table({"path": [["a"]]}))
write("floats", pa.table({"offset": [1.5]}))
write("flipped", table, compression="none", write_page_checksum=True, write_statistics=False)
Path("flipped").write_bytes(Path("flipped").read_bytes().replace(b".nc", b".nd", 1))

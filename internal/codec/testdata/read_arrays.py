"""Print the name and the hash of the values of each array in a folder.

Usage: read_arrays.py zarr|tensorstore FOLDER
"""

import hashlib
import sys
import warnings
from pathlib import Path

warnings.simplefilter("ignore")


def read(path):
    if sys.argv[1] == "zarr":
        import zarr

        return zarr.open(str(path), mode="r")[...]
    import tensorstore

    driver = "zarr3" if (path / "zarr.json").exists() else "zarr"
    spec = {"driver": driver, "kvstore": {"driver": "file", "path": str(path)}}
    return tensorstore.open(spec).result().read().result()


for path in sorted(Path(sys.argv[2]).iterdir()):
    values = read(path)
    if values.dtype.kind in "OT":
        flat = b"\0".join(v.encode() if isinstance(v, str) else v for v in values.ravel())
    else:
        flat = values.astype(values.dtype.newbyteorder("<")).tobytes()
    print(path.name, hashlib.sha256(flat).hexdigest())

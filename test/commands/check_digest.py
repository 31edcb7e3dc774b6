"""Print the digest that docs/stored-formats.md defines, for each array path in argv, element by element."""

import hashlib
import sys

import numpy as np
import zarr

PRIME = 2**61 - 1


def digest(values):
    name = values.dtype.name
    shape = " ".join(map(str, values.shape))
    if values.dtype.kind in "OT":
        name = "str"
        hashes = b"".join(hashlib.sha256(text.encode()).digest()[:8] for text in values.ravel().tolist())
        values = np.frombuffer(hashes, "<u8").reshape(values.shape)
    values = np.ascontiguousarray(np.atleast_1d(values), values.dtype.newbyteorder("<"))
    words = values.view(f"<u{np.gcd(values.itemsize, 4)}")
    bases = [
        int.from_bytes(hashlib.sha256(f"zarrfs-digest-1 {axis}".encode()).digest()[:8], "little") % PRIME
        for axis in range(words.ndim)
    ]
    total = 0
    for index, word in np.ndenumerate(words):
        term = int(word)
        for base, i in zip(bases, index, strict=True):
            term *= pow(base, i, PRIME)
        total += term
    return "z1:" + hashlib.sha256(f"zarrfs-digest-1 {name} [{shape}] {total % PRIME}".encode()).hexdigest()[:16]


if __name__ == "__main__":
    for path in sys.argv[1:]:
        print(digest(np.asarray(zarr.open_array(path, mode="r")[...])))

"""Print the manifest's digest of each array whose files start with a path in argv, read with NumPy."""

import hashlib
import io
import json
import sys

import numpy as np


def digest(stem):
    mapped = np.load(f"{stem}.npy", mmap_mode="r")
    with open(f"{stem}.json", encoding="utf-8") as file:
        about = json.load(file, parse_constant=lambda word: 1 / 0)
    assert list(mapped.shape) == about["shape"], about
    data = mapped.tobytes()
    assert np.fromfile(f"{stem}.raw", dtype="u1").tobytes() == data, ".raw differs"
    if len(data) <= 1 << 20 and not mapped.dtype.names:
        saved = io.BytesIO()
        np.save(saved, mapped)
        with open(f"{stem}.npy", "rb") as file:
            assert file.read() == saved.getvalue(), "differs from what numpy.save writes"
    kind = mapped.dtype.str[1:] if mapped.dtype.kind in "SUV" else mapped.dtype.name
    assert kind == about["dtype"], about
    return f"{hashlib.sha256(data).hexdigest()} {kind} {about['shape']}".replace(",", "")


def main():
    digests = {}
    for stem in sys.argv[1:]:
        try:
            if stem.endswith(".npy"):  # a damaged file, which must be read and not mapped
                digests[stem] = str(np.load(stem).shape)
            else:
                digests[stem] = digest(stem)
        except Exception as error:
            digests[stem] = f"error: {error!r}"
    json.dump(digests, sys.stdout)


if __name__ == "__main__":
    main()

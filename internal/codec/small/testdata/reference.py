"""Prints what ml_dtypes makes of each small type, as JSON with bytes in base64."""

import base64
import json

import ml_dtypes
import numpy as np


def encoded(array):
    return base64.b64encode(array.tobytes()).decode()


reference = {}
for name in ml_dtypes.__all__:
    if not name.startswith(("bfloat", "float", "int", "uint")):
        continue
    dtype, is_integer = np.dtype(getattr(ml_dtypes, name)), "int" in name
    bits = (ml_dtypes.iinfo if is_integer else ml_dtypes.finfo)(dtype).bits
    patterns = np.arange(256**dtype.itemsize, dtype=f"<u{dtype.itemsize}")
    # The registry says that unused bits are ignored, which ml_dtypes does only for integers.
    elements = (patterns if is_integer else patterns & (2**bits - 1)).view(dtype)
    wide = elements.astype({"i": "i1", "u": "u1"}.get(name[0], "<f4"))

    numbers = np.unique(wide[np.isfinite(wide)]).astype("<f8")
    if name == "float8_e8m0fnu":
        numbers = numbers[1:]  # ml_dtypes rounds up whatever is a subnormal float32
    if not is_integer:
        # Ties are left out where there is no mantissa to make even.
        shares = [0.25, 0.75] if name == "float8_e8m0fnu" else [0.25, 0.5, 0.75]
        between = [numbers[:-1] + share * np.diff(numbers) for share in shares]
        numbers = np.concatenate([numbers, *between])
    reference[name] = {
        "Patterns": encoded(patterns),
        "Widened": encoded(wide),
        "Numbers": encoded(numbers),
        "Rounded": encoded(numbers.astype(dtype).astype("<f8")),
    }
print(json.dumps(reference))

"""The attribute _FillValue as xarray has it in Zarr v3, where a float is a double in base64."""

import base64
from typing import Any

import numpy as np


def pack_fill(value: Any, dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "c":
        return [pack_fill(part, np.dtype(float)) for part in (value.real, value.imag)]
    if dtype.kind == "f":
        return base64.b64encode(np.array(value, "<f8").tobytes()).decode()
    if isinstance(value, bytes):
        return value.decode("ascii")
    return np.array(value, dtype).tolist()


def unpack_fill(stored: Any, dtype: np.dtype[Any]) -> Any:
    if stored is None:
        return None
    if dtype.kind == "c":
        real, imaginary = (unpack_fill(part, np.dtype(float)) for part in stored)
        return complex(real, imaginary)
    if dtype.kind == "f" and isinstance(stored, str) and stored.endswith("="):
        return np.frombuffer(base64.b64decode(stored), "<f8").item()
    if dtype.kind in "biu":
        return bool(stored) if dtype.kind == "b" else int(stored)
    return np.array(stored, dtype)[()]

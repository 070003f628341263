"""Values to store, and exact comparisons of them."""

import math
import sys
import tempfile
from pathlib import Path

import numpy as np

import headrace as hr

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]


def temporary_folder():
    """Wine keeps a removed file while it is open, and TensorStore closes its files late."""
    return tempfile.TemporaryDirectory(ignore_cleanup_errors=sys.platform == "win32")


def noise(shape, dtype, seed=0):
    """Random bits, so NaNs with payloads too. They do not compress."""
    dtype = np.dtype(dtype)
    raw = np.random.default_rng(seed).integers(0, 256, math.prod(shape) * dtype.itemsize, "u1")
    return (raw & 1 if dtype.kind == "b" else raw).view(dtype).reshape(shape)


def ramp(shape, dtype, seed=0):
    """Values that compress, yet differ from those of any other row or block."""
    size = math.prod(shape)
    steps = np.random.default_rng(seed).integers(0, 8, size, "u1") == 0
    values = np.cumsum(steps, dtype="i4") % 2039 + 1
    kind = np.dtype(dtype).kind
    if kind == "b":
        values = values % 2
    elif kind == "c":
        values = values - 0.5j * values
    return values.astype(dtype).reshape(shape)


def stored(path, values, **layout):
    """A new array that holds `values`."""
    array = hr.create(path, values.shape, values.dtype, **layout)
    array[...] = values
    return array


def assert_same(actual, expected):
    """Same shape, same type and same bits, in whichever byte order."""
    actual, expected = (np.asarray(x, x.dtype.newbyteorder("=")) for x in (actual, expected))
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.tobytes() != expected.tobytes():
        np.testing.assert_array_equal(actual, expected)
        raise AssertionError("the values are equal, but their bits are not")


def files_under(folder):
    """Each file's relative path, with what changes when it is written again."""
    return {
        file.relative_to(folder).as_posix(): (status.st_ino, status.st_size, status.st_mtime_ns)
        for file in Path(folder).rglob("*")
        if file.is_file() and (status := file.stat())
    }

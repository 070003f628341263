"""Runs headrace.exe, and reads what it wrote with TensorStore."""

import subprocess
import time
from pathlib import Path

import numpy as np
import tensorstore as ts

from children import PATIENCE

ROOT = Path(__file__).resolve().parents[2]
EXE = ROOT / "dist/windows/headrace.exe"
DRIVERS = {"zarr.json": "zarr3", ".zarray": "zarr", "attributes.json": "n5"}


def command(*arguments):
    """A string is split into words, and a list has them as they are."""
    words = (each.split() if isinstance(each, str) else each for each in arguments)
    return ["wine", str(EXE), *(word for some in words for word in some)]


def run(*arguments, status=0, data=b""):
    result = subprocess.run(command(*arguments), input=data, capture_output=True, timeout=PATIENCE)
    assert result.returncode == status, result.stderr
    return result


def refused(*arguments, status=1):
    return run(*arguments, status=status).stderr.decode()


def frames(count, side=64):
    """They hold every byte that a text stream would change."""
    return np.random.default_rng(0).integers(1, 1024, (count, side, side), "u2")


def spec(path, driver):
    return {"driver": driver, "kvstore": {"driver": "file", "path": str(Path(path).resolve())}}


def create(path, values, chunks):
    """In Zarr v2."""
    metadata = {"shape": values.shape, "chunks": chunks, "dtype": values.dtype.str}
    context = ts.Context({"file_io_sync": False})
    array = ts.open(spec(path, "zarr") | {"metadata": metadata}, create=True, context=context)
    array.result()[...] = values


def open_array(path):
    driver = next(driver for name, driver in DRIVERS.items() if Path(path, name).exists())
    array = ts.open(spec(path, driver)).result()
    return array.T if driver == "n5" else array


def assert_holds(path, expected):
    np.testing.assert_array_equal(open_array(path).read().result(), expected, strict=True)
    names = [file.name for file in Path(path).rglob("*")]
    assert [name for name in names if "headrace" in name or "partial" in name] == []


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never came to that"
        time.sleep(0.002)


def text_at(path):
    """Empty while the file is absent, as it is for a moment when Wine replaces it."""
    try:
        return Path(path).read_text()
    except FileNotFoundError:
        return ""

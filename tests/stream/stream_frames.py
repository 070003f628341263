"""Frames that depend on their number alone, layouts for them, and checks by other readers."""

import json
import time
from pathlib import Path

import numpy as np
import zarr

import headrace as hr
from children import PATIENCE
from peers import open_tensorstore

FRAME = (20, 28)
LAYOUTS = {
    "n5-raw": {"format": "n5", "chunks": (4, 16, 16), "codec": "none"},
    "n5-gzip": {"format": "n5", "chunks": (4, 16, 16), "codec": "gzip:2"},
    "zarr2": {"format": "zarr2", "chunks": (4, 16, 16), "codec": "blosc-lz4:5"},
    "zarr3": {"chunks": (1, 20, 28), "codec": "zstd:1"},
    "shallow-shards": {"chunks": (4, 8, 8), "shards": (4, 16, 32), "codec": "blosc-lz4:5"},
    "deep-shards": {"chunks": (4, 8, 8), "shards": (24, 16, 32), "codec": "blosc-zstd:1"},
    "raw-shards": {"chunks": (4, 8, 8), "shards": (24, 24, 32), "codec": "none"},
}


def frames(start, stop, shape=FRAME):
    """Noise in the low byte. No value is zero, so none can be mistaken for fill."""
    values = np.empty((stop - start, *shape), "u2")
    for number in range(start, stop):
        noise = np.random.default_rng(number).integers(1, 256, shape)
        values[number - start] = noise + 256 * (number % 200)
    return values


def read_with_tensorstore(path):
    if (path / "attributes.json").exists():
        return open_tensorstore(path, "n5").read().result().T
    return open_tensorstore(path).read().result()


def read_with_zarr(path):
    return zarr.open_array(path, mode="r")[...]


def read_with_headrace(path):
    return hr.open(path)[...]


def readers_of(path):
    if (path / "attributes.json").exists():
        return [read_with_tensorstore, read_with_headrace]
    return [read_with_tensorstore, read_with_zarr, read_with_headrace]


def assert_holds(path, expected):
    for read in readers_of(path):
        np.testing.assert_array_equal(read(path), expected, strict=True, err_msg=read.__name__)


def assert_closed_with(path, expected):
    assert_holds(path, expected)
    own = [file for file in path.rglob(".*") if file.name not in (".zarray", ".zattrs")]
    assert own == []
    if hr.open(path).shards:
        sharding = json.loads((path / "zarr.json").read_text())["codecs"][0]["configuration"]
        assert sharding["index_location"] == "end"
        assert [codec["name"] for codec in sharding["index_codecs"]] == ["bytes", "crc32c"]


def stored_size(path):
    return sum(file.stat().st_size for file in Path(path).rglob("*") if file.is_file())


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never came to that"
        time.sleep(0.002)

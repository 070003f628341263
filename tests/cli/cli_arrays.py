"""Arrays on disk, made and read by other implementations."""

import hashlib
from pathlib import Path

import numpy as np
import pytest
import tensorstore as ts
import zarr

LZ4 = {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1}
ZSTD = {"id": "zstd", "level": 1}


def noise(shape, seed=0, below=64):
    """No value is zero, so a lost chunk cannot pass for the fill value."""
    return np.random.default_rng(seed).integers(1, below, shape, np.uint16)


def _open(path, driver="auto", metadata=None):
    spec = {"driver": driver, "kvstore": {"driver": "file", "path": f"{Path(path).absolute()}/"}}
    if metadata:
        spec |= {"metadata": metadata, "create": True}
    return ts.open(spec, context=ts.Context({"file_io_sync": False})).result()


def write_v2(path, values, chunks, compressor=LZ4):
    layout = {"shape": values.shape, "chunks": chunks, "dtype": values.dtype.str}
    _open(path, "zarr", {**layout, "compressor": compressor, "fill_value": 0})[...] = values


def write_sharded(path, values, chunks, shards, compressor=None):
    codecs = [{"name": "bytes"}, compressor or {"name": "zstd"}]
    sharding = {"chunk_shape": chunks, "codecs": codecs}
    metadata = {
        "shape": values.shape,
        "data_type": values.dtype.name,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shards}},
        "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
    }
    _open(path, "zarr3", metadata)[...] = values


def read(path, selection=...):
    return _open(path)[selection].read().result()


def assert_holds(path, expected):
    found = read(path)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    if not np.array_equal(found, expected):
        wrong = np.argwhere(found != expected)
        pytest.fail(f"{path}: {len(wrong)} values are wrong, from {wrong[0]} to {wrong[-1]}")


def opens(path):
    """Whether either peer takes `path` for an array. They must agree."""
    verdicts = set()
    for open_array in (_open, lambda path: zarr.open_array(path, mode="r")):
        try:
            open_array(path)
            verdicts.add(True)
        except (ValueError, FileNotFoundError):
            verdicts.add(False)
    assert len(verdicts) == 1
    return verdicts.pop()


def names(folder):
    """Every file and folder below `folder`, hidden ones too."""
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("*")}


def objects(folder):
    """The chunks or shards of a Zarr v3 array."""
    return [path for path in Path(folder, "c").rglob("[0-9]*") if path.is_file()]


def snapshot(folder="."):
    """Equal before and after only if nothing below `folder` was changed."""
    return {
        str(path): path.is_file()
        and (path.stat().st_mtime_ns, hashlib.sha1(path.read_bytes()).hexdigest())
        for path in Path(folder).rglob("*")
    }


def assert_tidy(folder):
    """A Zarr v3 array holds its metadata and its objects, and nothing else."""
    keys = {name for name in names(folder) if name.rstrip("/0123456789") != "c"}
    assert keys == {"zarr.json"}


def cut_short(path):
    Path(path).write_bytes(Path(path).read_bytes()[:-20])

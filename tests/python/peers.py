"""Readers and writers that are not ours."""

import re
from pathlib import Path

import pytest
import tensorstore as ts
import zarr

import headrace as hr
from samples import assert_same

_CONTEXT = ts.Context({"file_io_sync": False})
_NEEDS_RECENT_ZARR = r'"struct"|"numcodecs\.(delta|astype|fixedscaleoffset)"'


def open_tensorstore(path, driver=None, **spec):
    driver = driver or ("zarr3" if (path / "zarr.json").exists() else "zarr")
    spec |= {"driver": driver, "kvstore": {"driver": "file", "path": str(path)}}
    return ts.open(spec, context=_CONTEXT).result()


def read_tensorstore(path):
    return open_tensorstore(path).read().result()


def needs_recent_zarr():
    """For records and numeric filters. Python 3.11, which is Debian 12's, gets no later one."""
    if zarr.__version__.startswith("3.1."):
        pytest.skip("zarr-python 3.1 mishandles records and some numeric filters")


def read_zarr(path):
    document = Path(path, "zarr.json")
    if document.exists() and re.search(_NEEDS_RECENT_ZARR, document.read_text()):
        needs_recent_zarr()
    return zarr.open_array(path, mode="r")[...]


def assert_everyone_reads(path, expected):
    assert_same(read_tensorstore(path), expected)
    assert_same(read_zarr(path), expected)
    assert_same(hr.open(path)[...], expected)

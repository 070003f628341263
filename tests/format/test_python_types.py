"""Strings, dates and records on their way between NumPy and the library."""

import subprocess
import sys

import numpy as np
import pytest

import headrace as hr
from peers import read_zarr

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")

RECORD = np.dtype([("id", "i4"), ("x", "f8"), ("tag", "S3")])
SAMPLES = {
    "string": (str, ["", "ü\0", "a" * 5000, "😀"], "none"),
    "bytes": (bytes, [b"", b"\xff\0", b"a" * 5000, b"\0"], b"\0x"),
    "S": ("S3", [b"", b"a", b"abc", b"\xff"], b"no"),
    "U": ("U3", ["", "ü", "abc", "😀"], "no"),
    "datetime": ("M8[10ms]", ["NaT", "2020-02-29", "1960", "1970"], np.datetime64("2001", "10ms")),
    "timedelta": ("m8[s]", [1, -5, 0, 1 << 60], np.timedelta64(3, "s")),
    "record": (RECORD, [(1, 0.5, b"a"), (0, 0, b""), (-2, 1e9, b"abc"), (3, 1, b"")], (7, 2, b"z")),
}


def same(found, expected):
    return np.asarray(found).tolist() == np.asarray(expected).tolist()


@pytest.mark.parametrize("format", ["zarr2", "zarr3"])
@pytest.mark.parametrize("name", SAMPLES)
def test_zarr_python_reads_what_was_assigned_and_copied(tmp_path, name, format):
    dtype, items, fill = SAMPLES[name]
    array = hr.create(tmp_path / "a", (5, 4), dtype, chunks=(2, 3), fill_value=fill, format=format)
    expected = np.empty((5, 4), array.dtype)
    expected[...] = np.array(fill, array.dtype)
    assert same(array.fill_value, expected[0, 0])
    array[1:3] = expected[1:3] = items
    array[2, ::-1] = expected[2, ::-1] = np.array(items, array.dtype)
    array[0, 1] = expected[0, 1] = items[2]
    assert array[...].dtype == array.dtype
    assert same(array[::-2, 1:], expected[::-2, 1:])
    assert same(array[0, 1], expected[0, 1])

    hr.copy(array, tmp_path / "b", chunks=(3, 1), shards=(3, 4), verify=True)
    hr.copy(expected, tmp_path / "c")
    for path in "abc":
        assert same(read_zarr(tmp_path / path), expected)
        assert hr.verify(tmp_path / path, tmp_path / "a")


def test_verify_compares_characters(tmp_path):
    hr.copy(np.array(["ab", "cd"], object), tmp_path / "a")
    hr.copy(np.array(["ab", "ce"], object), tmp_path / "b")
    assert "at index (1" in str(hr.verify(tmp_path / "a", tmp_path / "b").faults[0])


def test_padded_and_big_endian_records_are_packed(tmp_path):
    values = np.array([(1, 2.5), (-3, 4)], np.dtype([("a", ">i2"), ("b", "<f8")], align=True))
    hr.copy(values, tmp_path / "a")
    array = hr.open(tmp_path / "a")
    assert array.dtype == np.dtype([("a", "i2"), ("b", "f8")])
    assert same(array[...], values)


def test_other_objects_are_refused_rather_than_pickled(tmp_path):
    with pytest.raises(ValueError, match="cannot hold dict"):
        hr.copy(np.array(["a", {}], object), tmp_path / "a")
    array = hr.create(tmp_path / "b", 2, str)
    with pytest.raises(ValueError, match="not valid Unicode"):
        array[0] = "\ud800"
    assert not (tmp_path / "a").exists()
    assert array[...].tolist() == ["", ""]


@pytest.mark.parametrize(("dtype", "fill"), [("S2", b"abc"), ("U1", 5), (str, b"a"), (bytes, "a")])
def test_a_fill_value_that_would_change_is_refused(tmp_path, dtype, fill):
    with pytest.raises(ValueError, match="fill value"):
        hr.create(tmp_path / "a", 2, dtype, fill_value=fill)


def test_strings_that_grow_longer_are_copied_and_compared_under_a_small_limit(tmp_path):
    values = np.full(20000, "a", object)
    values[10000:] = "b" * 8000
    hr.copy(values, tmp_path / "a", chunks=(100,))
    limit = {"memory": "24MiB", "threads": 2}
    hr.copy(tmp_path / "a", tmp_path / "b", chunks=(200,), shards=(20000,), verify=True, **limit)
    assert hr.verify(tmp_path / "a", tmp_path / "b", **limit)


def test_strings_become_objects_a_piece_at_a_time(tmp_path):
    script = f"""
import tracemalloc, numpy as np, headrace as hr
hr.configure(memory="16MiB")
values = np.full(10000, "a" * 8000, "T")
array = hr.create({str(tmp_path / "a")!r}, values.shape, str, chunks=(50,))
short = hr.create({str(tmp_path / "b")!r}, values.shape, "U4")
tracemalloc.start()
array[:] = values
short[:] = array
assert tracemalloc.get_traced_memory()[1] < 16 << 20
assert short[-1] == "aaaa" and (array[:] == values).all()
"""
    subprocess.run([sys.executable, "-c", script], check=True)

"""Reading .npy files that NumPy wrote."""

import struct

import numpy as np
import pytest
from numpy.lib import format as npy
from numpy.testing import assert_array_equal

import headrace as hr

PADDED = np.dtype([("a", "u1"), ("b", ">f8"), ("c", "<i2", (2, 3))], align=True)
NESTED = np.dtype([("größe", "<u2"), ('it\'s "x"\\\n', [("名", "S3"), ("t", "<M8[s]")])])
TYPES = ["?", "i1", "<u2", ">i4", ">u8", "<f2", ">f8", ">c8", "S5", ">U3", ">M8[ms]", "m8[D]"]

pytestmark = pytest.mark.filterwarnings("ignore:Stored array in format")


def sample(shape, dtype):
    return np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape)


def with_header(path, text, data=b""):
    path.write_bytes(b"\x93NUMPY\2\0" + struct.pack("<I", len(text)) + text.encode() + data)
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.npy"


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("order", "CF")
def test_types_and_orders(path, dtype, order):
    values = np.asarray(sample((3, 4, 5), dtype), order=order)
    np.save(path, values)
    array = hr.open(path)
    assert (array.format, array.dtype) == ("npy", values.dtype.newbyteorder("="))
    assert_array_equal(array[1:, ::2], values[1:, ::2])


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0, 2)])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_versions_scalars_and_empty_arrays(path, shape, version):
    values = sample(shape, "f4") + np.float32(3)
    with path.open("wb") as file:
        npy.write_array(file, np.asarray(values), version)
    assert_array_equal(hr.open(path)[...], values, strict=True)
    assert hr.verify(path)


@pytest.mark.parametrize(
    "dtype", [PADDED, NESTED, [("é", "u1")], [(f"field{i}", "u1") for i in range(5000)]]
)
def test_records_are_read_and_written(tmp_path, path, dtype):
    values = sample((4, 3), dtype)
    np.save(path, values)
    hr.copy(path, tmp_path / "b.npy")
    for found in (hr.open(path)[...], np.load(tmp_path / "b.npy", max_header_size=10**6)):
        assert found.dtype.names == values.dtype.names
        assert all(np.array_equal(found[name], values[name]) for name in values.dtype.names)


def test_padded_records_in_several_bands(path):
    values = sample((200_001,), PADDED)
    np.save(path, values)
    assert_array_equal(hr.open(path)[5::1000]["b"], values[5::1000]["b"])
    with pytest.raises(hr.UnsupportedError, match="padding"):
        hr.open(path, "r+")


def test_a_title_is_left_out(path):
    np.save(path, np.ones(2, [(("The title", "x"), "u2")]))
    assert hr.open(path)[...]["x"].tolist() == [1, 1]


def test_a_header_from_python_2(path):
    text = "{'descr': [(u'x', '<u2')], 'fortran_order': False, 'shape': (2L,), }\n"
    assert hr.open(with_header(path, text, b"\1\0\2\0"))[...]["x"].tolist() == [1, 2]


@pytest.mark.parametrize("order", "CF")
def test_a_part_costs_few_bytes(tmp_path, path, order):
    values = np.asarray(sample((1500, 1500), "u4"), order=order)
    np.save(path, values)
    stats = hr.copy(path, tmp_path / "b.npy", select=np.s_[1400:1410, 1300:1310])
    assert stats.bytes_read < 200_000
    assert_array_equal(np.load(tmp_path / "b.npy"), values[1400:1410, 1300:1310])
    assert np.array_equal(hr.open(path)[...], values)


@pytest.mark.parametrize("dtype", [object, [("a", "u1"), ("b", object)]])
def test_a_pickle_is_refused(path, dtype):
    np.save(path, np.zeros(3, dtype))
    with pytest.raises(hr.UnsupportedError, match="pickle"):
        hr.open(path)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{'descr': 'u1', 'fortran_order': False, 'shape': (9,)}", "truncated"),
        ("{'descr': 'u1', 'fortran_order': False, 'shape': (-1,)}", "negative"),
        (f"{{'descr': '<u8', 'fortran_order': False, 'shape': ({2**40}, {2**40})}}", "too large"),
        ("{'descr': 'u1', 'fortran_order': 1, 'shape': ()}", "True or False"),
        ("{'fortran_order': False, 'shape': ()}", "descr"),
        ("{'descr': 'u1', 'shape': (1 + 1,)}", "makes no sense"),
        ("{'descr': 'u1", "makes no sense"),
        ("[" * 10_000, "levels"),
        (" " * 2**21, "at most 1 MiB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_header_is_named(path, text, words):
    with pytest.raises(hr.Error, match=rf"a\.npy: .*{words}"):
        hr.open(with_header(path, text, b"1234"))


def test_a_file_that_was_saved_anew_is_not_misread(path):
    np.save(path, np.ones((2, 3), "i4"))
    array = hr.open(path, "r+")
    np.save(path, np.ones((3, 2), "f4"))
    with pytest.raises(hr.ChangedError):
        array[...]
    with pytest.raises(hr.ChangedError):
        array[0] = 5
    assert (np.load(path) == 1).all()

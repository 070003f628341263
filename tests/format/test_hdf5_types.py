"""HDF5's types and attributes, against h5py."""

import math

import h5py
import numpy as np
import pytest

import headrace as hr
from samples import assert_same

SHAPE = (9, 13)
COMPACT = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
COMPACT.set_layout(h5py.h5d.COMPACT)
LAYOUTS = {
    "contiguous": {},
    "compact": {"dcpl": COMPACT},
    "chunked": {"chunks": (4, 5), "compression": "gzip", "shuffle": True},
    "lzf": {"chunks": (4, 5), "compression": "lzf"},
}
each_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)

INNER = [("p", ">f4", (2, 3)), ("s", "S3")]
RECORDS = [
    np.dtype([("a", "i4"), ("b", "f8")]),
    np.dtype([("a", "u1"), ("b", ">f8"), ("c", "?"), ("z", "c8")], align=True),
    np.dtype([("a", "i2"), ("inner", INNER, (2,))], align=True),
    np.dtype({"names": ["b", "a"], "formats": ["i2", "i2"], "offsets": [2, 0]}),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.h5"


def packed(dtype):
    if dtype.names is None:
        return np.dtype(
            (packed(dtype.base), dtype.shape) if dtype.shape else dtype.newbyteorder("=").str
        )
    return np.dtype([(name, packed(dtype[name])) for name in dtype.names])


def sample(dtype, shape=SHAPE):
    if dtype.names is None:
        numbers = np.random.default_rng(1).integers(0, 100, shape)
        return (numbers * (1 - 2j) if dtype.kind == "c" else numbers).astype(dtype)
    values = np.zeros(shape, dtype)
    for name in dtype.names:
        values[name] = sample(dtype[name].base, shape + dtype[name].shape)
    return values


NUMBERS = [
    order + code
    for code in ["i2", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
    for order in "<>"
]
ENUM = h5py.enum_dtype({"off": 0, "on": 42}, ">i2")


@each_layout
@pytest.mark.parametrize("dtype", [*NUMBERS, "i1", "?", "S5", "V8", ENUM, *RECORDS], ids=str)
def test_types(path, dtype, layout):
    values = sample(np.dtype(dtype))
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=values, **layout)
    assert_same(hr.open(path / "x")[...], values.astype(packed(values.dtype)))


@pytest.mark.parametrize("dtype", [">f2", ">c16", "?", RECORDS[0]], ids=str)
def test_fill_values(path, dtype):
    fill = sample(np.dtype(dtype))[0, 0]
    with h5py.File(path, "w") as file:
        file.create_dataset("x", SHAPE, dtype, chunks=(4, 5), fillvalue=fill)
    assert_same(hr.open(path / "x")[...], np.full(SHAPE, fill, dtype))


def test_dates(path):
    values = sample(np.dtype("M8[ms]"))
    with h5py.File(path, "w") as file:
        file["x"] = values.astype(h5py.opaque_dtype(values.dtype))
    assert_same(hr.open(path / "x")[...], values)


@each_layout
def test_elements_that_are_arrays_become_axes(path, layout):
    values = sample(np.dtype(">i2"), (*SHAPE, 2, 3))
    with h5py.File(path, "w") as file:
        file.create_dataset("x", SHAPE, np.dtype((">i2", (2, 3))), **layout)[...] = values
    assert_same(hr.open(path / "x")[...], values)


@pytest.mark.parametrize("padding", [h5py.h5t.STR_NULLTERM, h5py.h5t.STR_SPACEPAD])
def test_text_is_padded_with_zeros(path, padding):
    stored = h5py.h5t.C_S1.copy()
    stored.set_size(5)
    stored.set_strpad(padding)
    raw = np.array([b"ab\0xy", b"a b  ", b"     ", b"fiver"])
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("x", (4,), h5py.Datatype(stored))
        dataset.id.write(h5py.h5s.ALL, h5py.h5s.ALL, raw, stored)
        expected = dataset[...]
    assert expected.tolist() != raw.tolist()
    assert hr.open(path / "x")[...].tolist() == expected.tolist()


def twelve_bits():
    stored = h5py.h5t.STD_I16BE.copy()
    stored.set_precision(12)
    stored.set_offset(3)
    return stored, "i2"


def three_bytes():
    stored = h5py.h5t.STD_I32LE.copy()
    stored.set_size(3)
    return stored, "i4"


def bfloat16():
    stored = h5py.h5t.IEEE_F32LE.copy()
    stored.set_fields(15, 7, 8, 0, 7)
    stored.set_precision(16)
    stored.set_size(2)
    return stored, "f4"


@pytest.mark.parametrize("nbit", [False, True])
@pytest.mark.parametrize("make", [twelve_bits, three_bytes, bfloat16])
def test_odd_numbers_widen(path, make, nbit):
    stored, dtype = make()
    values = sample(np.dtype(dtype)) - 50
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    if nbit:
        creation.set_chunk((4, 5))
        creation.set_filter(h5py.h5z.FILTER_NBIT)
    with h5py.File(path, "w") as file:
        dataset = h5py.h5d.create(file.id, b"x", stored, h5py.h5s.create_simple(SHAPE), creation)
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, values)
    assert_same(hr.open(path / "x")[...], values)


@each_layout
@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_strings(path, layout, encoding):
    words = ["é" * (i % 7) ** 5 + "x" * (i % 3) for i in range(math.prod(SHAPE))]
    if encoding == "ascii":
        words = [word.encode("latin-1") for word in words]
    values = np.array(words, h5py.string_dtype(encoding)).reshape(SHAPE)
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("x", data=values, **layout)
    assert hr.open(path / "x")[...].tolist() == values.tolist()
    hr.copy(path / "x", "memory://hdf5-strings", codec="zstd", overwrite=True)
    assert hr.open("memory://hdf5-strings")[...].tolist() == values.tolist()


def test_strings_in_many_bands_of_a_file_with_short_addresses(path):
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    creation.set_sizes(4, 4)
    words = [str(i) for i in range(5000)]
    with h5py.File(h5py.h5f.create(bytes(path), fcpl=creation)) as file:
        file["x"] = words
        file["one"] = "alone"
        file.create_dataset("some", (5,), h5py.string_dtype(), chunks=(2,), fillvalue="none")[0] = (
            "a"
        )
    assert hr.open(path / "x")[...].tolist() == words
    assert hr.open(path / "one")[()] == "alone"
    assert hr.open(path / "some")[...].tolist() == ["a", *["none"] * 4]


def test_a_string_that_is_not_utf8_is_an_error(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=[b"caf\xe9"], dtype=h5py.string_dtype())
    with pytest.raises(hr.errors.DamagedError, match=r"a\.h5/x.*not UTF-8.*café"):
        hr.open(path / "x")[...]


@each_layout
def test_strings_in_a_record_get_the_length_of_the_longest(path, layout):
    def record(name, raw, pair, empty):
        inner = [("x", "f4"), ("pair", pair, (2,))]
        return np.dtype([("n", "u1"), ("name", name), ("raw", raw), ("in", inner), ("no", empty)])

    values = np.zeros(SHAPE, record("U5", "S3", "U2", "U1"))
    values["n"] = sample(np.dtype("u1"))
    values["name"], values["raw"], values["in"]["pair"] = "CD4", b"\xff", ["a", "ü"]
    values[-1, -1] = (7, "größe", b"abc", (0.5, ["", "🧬🧬"]), "")
    text = h5py.string_dtype()
    with h5py.File(path, "w") as file:
        stored = values.astype(record(text, h5py.string_dtype("ascii"), text, text))
        file.create_dataset("x", data=stored, **layout)
    read = hr.open(path / "x")[...]
    assert read.dtype == values.dtype
    np.testing.assert_array_equal(read, values)


def test_a_huge_unwritten_table_of_strings_is_not_searched(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (2**40,), [("name", h5py.string_dtype())], chunks=(100,))
        file.create_dataset("few", (3,), [("name", h5py.string_dtype())], chunks=(2,))
    assert hr.open(path / "few")[...].tolist() == [("",)] * 3
    with pytest.raises(hr.errors.UnsupportedError, match="unwritten records"):
        hr.open(path / "x")


@pytest.mark.parametrize(
    ("dtype", "words"),
    [
        (h5py.ref_dtype, "references"),
        (h5py.vlen_dtype("i4"), "variable-length sequences"),
    ],
)
def test_other_types_are_refused_by_name(path, dtype, words):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (3,), dtype)
    with pytest.raises(hr.errors.UnsupportedError, match=f"a.h5/x: .*{words}"):
        hr.open(path / "x")


def test_attributes_are_exact(path):
    given = {
        "large": np.uint64(2**64 - 1),
        "small": np.array(-(2**63), ">i8"),
        "single": np.float32(0.1),
        "half": np.array([6e-8, -1.5, 65504], "f2"),
        "whole": 3.0,
        "far": np.array([np.inf, -np.inf]),
        "one": np.array([-1], "i1"),
        "table": np.arange(6).reshape(2, 3),
        "flag": np.True_,
        "text": 'a "µ"\\\n',
        "texts": np.array(["a", ""], h5py.string_dtype()),
        "CLASS": "IMAGE",
    }
    with h5py.File(path, "w") as file:
        attrs = file.create_dataset("x", (1,), "i1").attrs
        attrs.update(given, nan=np.nan, fixed=np.bytes_("ab"), z=1 + 2j, nothing=h5py.Empty("f4"))
        attrs["record"] = np.array(
            (1, "x", 2.5), [("a", "i1"), ("s", h5py.string_dtype()), ("b", "f8")]
        )
    found = dict(hr.open(path / "x").attrs)
    assert math.isnan(found.pop("nan"))
    assert (type(found["whole"]), type(found["flag"])) == (float, bool)
    others = {"fixed": "ab", "z": [1, 2], "nothing": [], "record": {"a": 1, "s": "x", "b": 2.5}}
    assert found == {name: np.asarray(value).tolist() for name, value in given.items()} | others


def test_attributes_that_json_cannot_hold_are_named(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (1,), "i1").attrs.update(to=file.ref, unit=np.bytes_(b"\xb0C"))
    with pytest.warns(hr.errors.HeadraceWarning) as caught:
        assert dict(hr.open(path / "x").attrs) == {"unit": "°C"}
    assert "'to' is left out" in str(caught[0].message)
    assert "'unit' is not UTF-8" in str(caught[1].message)

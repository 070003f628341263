"""The data types that are not plain numbers, and every spelling of a fill value."""

import base64
import math

import numpy as np
import pytest
import zarr

import headrace as hr
from peers import needs_recent_zarr, open_tensorstore, read_zarr
from samples import assert_same
from zarr_documents import BIG, LITTLE, named, strict_document, write_v2, write_v3

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")

POINT = [("x", "<f4"), ("y", "<i2")]
RECORD = [("id", "<u8"), ("at", POINT), ("tag", "S3"), ("name", "<U2"), ("n", "i1")]
MIXED = [("a", ">i4"), ("b", "<f8"), ("c", ">U2"), ("d", ">c8"), ("e", "?")]

# A type, three of its values, and a fill value.
TYPES = [
    ("S5", [b"abcde", b"", b"a\0b"], b"no"),
    ("<U3", ["é\U0001f52cx", "", "ab"], "ü\U0001f52c"),
    (">U3", ["é\U0001f52cx", "", "ab"], "ü"),
    ("V3", [b"\1\2\3", b"\0\0\0", b"\xff\0\0"], b"\xfe\xff\0"),
    ("<M8[ns]", [1, -1, "NaT"], "2001-02-03"),
    (">M8[10ms]", [1, 2**62, -5], "NaT"),
    ("<m8[D]", [1, "NaT", -5], 7),
    (
        RECORD,
        [(2**64 - 1, (1.5, -2), b"abc", "é", n) for n in (1, 2, 3)],
        (1, (2, 3), b"x", "y", 4),
    ),
    (MIXED, [(n, 0.5, "éa", 1 - 2j, True) for n in (1, 2, 3)], (258, math.inf, "z", 3j, False)),
]
TEXTS = [
    ("T", ["é\U0001f52c" * 99, "", "a\0"], "none"),
    ("bytes", [b"\xff" * 999, b"", b"a\0"], b"\0\xfe"),
]


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(("dtype", "items", "fill"), TYPES, ids=lambda value: str(value)[:12])
def test_a_type_crosses_between_us_zarr_python_and_both_versions(
    tmp_path, version, dtype, items, fill
):
    if np.dtype(dtype).names:
        needs_recent_zarr()
    expected = np.array([*items, fill, fill, fill], dtype)
    options = {"shape": 6, "chunks": (2,), "dtype": expected.dtype, "fill_value": expected[-1]}
    zarr.create_array(tmp_path / "theirs", zarr_format=version, **options)[:3] = expected[:3]
    hr.create(tmp_path / "ours", format=f"zarr{version}", **options)[:3] = expected[:3]
    hr.copy(tmp_path / "theirs", tmp_path / "copy", format=f"zarr{5 - version}")
    for name in ("theirs", "ours", "copy"):
        assert_same(hr.open(tmp_path / name)[...], expected)
        hr.open(tmp_path / name, "r+")[3] = expected[0]
        assert_same(read_zarr(tmp_path / name), expected[[0, 1, 2, 0, 4, 5]])
        strict_document(tmp_path / name)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(("dtype", "items", "fill"), TEXTS, ids=["string", "bytes"])
def test_values_of_any_length_cross_too(tmp_path, version, dtype, items, fill):
    expected = [*items, fill, fill, fill]
    theirs = zarr.dtype.VariableLengthBytes() if dtype == "bytes" else str
    options = {"shape": 6, "chunks": (2,), "fill_value": fill}
    array = zarr.create_array(tmp_path / "theirs", dtype=theirs, zarr_format=version, **options)
    array[:3] = np.array(items, object)
    array = hr.create(tmp_path / "ours", dtype=dtype, format=f"zarr{version}", **options)
    array[:3] = np.array(items, object)
    hr.copy(tmp_path / "theirs", tmp_path / "copy", format=f"zarr{5 - version}")
    for name in ("theirs", "ours", "copy"):
        assert hr.open(tmp_path / name)[...].tolist() == expected
        assert read_zarr(tmp_path / name).tolist() == expected


def test_a_time_in_a_record(tmp_path):
    values = np.array([("2001-02-03", 1), ("NaT", 2)], [("when", "M8[s]"), ("long", "m8[10ms]")])
    hr.create(tmp_path, 2, values.dtype, chunks=1, fill_value=values[1])[0] = values[0]
    assert_same(read_zarr(tmp_path), values)


def test_tensorstore_reads_our_records_and_bytes_in_zarr_v2(tmp_path):
    dtype = np.dtype([("id", "<i4"), ("box", "<f8", (2, 3))])
    array = hr.create(tmp_path / "r", 4, dtype, chunks=2, format="zarr2", fill_value=(7, 0.5))
    array[0] = np.array((1, np.arange(6).reshape(2, 3)), dtype)
    for field in dtype.names:
        assert_same(
            open_tensorstore(tmp_path / "r", field=field).read().result(), array[...][field]
        )
    hr.create(tmp_path / "s", 4, "S3", format="zarr2", fill_value=b"a")
    assert open_tensorstore(tmp_path / "s").shape == (4, 3)


def test_tensorstore_reads_our_records_and_opaque_values_in_zarr_v3(tmp_path):
    array = hr.create(tmp_path / "r", 4, POINT, chunks=2, fill_value=(0.5, 7))
    array[0] = np.array((1, 2), POINT)
    assert open_tensorstore(tmp_path / "r", field="y").read().result().tolist() == [2, 7, 7, 7]
    hr.create(tmp_path / "v", 4, "V3", fill_value=b"abc")
    assert open_tensorstore(tmp_path / "v").shape == (4, 3)


def b64(content):
    return base64.b64encode(bytes(content)).decode()


def test_a_record_with_padding_and_arrays_is_read_packed_and_written_as_it_was(tmp_path):
    inner = np.dtype([("u", "u1"), ("v", ">i4")], align=True)
    dtype = np.dtype(
        [("a", "u1"), ("b", inner, (2,)), ("c", ">f8", (2, 2)), ("d", "S1")], align=True
    )
    values = np.zeros(4, dtype)
    values[:] = [(n, [(1, n), (2, -n)], [[n, 1], [2, 3]], b"x") for n in (5, 6, 7, 7)]
    path = write_v2(
        tmp_path / "a", {"0": values[:2]}, dtype=dtype.descr, fill_value=b64(values[3:].tobytes())
    )
    array = hr.open(path, "r+")
    assert array.dtype.names == dtype.names and array.dtype.itemsize == 44 < dtype.itemsize
    assert_same(array[...], values.astype(array.dtype))
    array[2] = array[0]
    assert (path / "1").read_bytes() == values[0:1].tobytes() + values[3:].tobytes()

    hr.copy(path, tmp_path / "b", format="zarr2")
    assert_same(hr.open(tmp_path / "b")[...], array[...])
    with pytest.raises(hr.UnsupportedError, match=r"'b' is an array.*Zarr v2"):
        hr.copy(path, tmp_path / "b", overwrite=True)
    assert hr.open(tmp_path / "b").format == "zarr2"


@pytest.mark.parametrize("name", ["struct", "structured"])
def test_big_endian_records_in_zarr_v3(tmp_path, name):
    values = np.array([(1, 2.5), (-3, 4), (9, 0), (9, 0)], [("a", ">i2"), ("b", ">f4")])
    data_type = named(name, fields=[["a", "int16"], {"name": "b", "data_type": "float32"}])
    document = {"data_type": data_type, "codecs": [BIG]}
    write_v3(tmp_path, {"c/0": values[:2]}, fill_value={"a": 9}, **document)
    assert_same(hr.open(tmp_path)[...], values)
    write_v3(tmp_path, fill_value=b64(values[3:].tobytes()), **document)
    with pytest.raises(hr.DamagedError, match="either byte order"):
        hr.open(tmp_path)


def test_records_are_written_big_endian_on_request(tmp_path):
    values = np.array([(1, 2.5), (-3, 4)], [("a", "<i2"), ("b", "<f4")])
    hr.copy(values, tmp_path / "a", codec=[BIG])
    assert (tmp_path / "a/c/0").read_bytes() == values.astype(">i2,>f4").tobytes()
    assert_same(read_zarr(tmp_path / "a"), values)
    with pytest.raises(ValueError, match="little-endian"):
        hr.copy(values, tmp_path / "b", codec=[BIG], format="zarr2")


VLEN = {"filters": [{"id": "vlen-utf8"}]}
VLEN_BYTES = {"filters": [{"id": "vlen-bytes"}]}


@pytest.mark.parametrize(
    ("members", "spelled", "meant"),
    [
        ({"dtype": "<i4"}, [-32767], -32767),
        ({"dtype": "<i4"}, "-7", -7),
        ({"dtype": "<u8"}, 1e19, 10**19),
        ({"dtype": "|b1"}, "true", True),
        ({"dtype": "|b1"}, 1, True),
        ({"dtype": "<f4"}, "-inf", -math.inf),
        ({"dtype": "<f4"}, "0x3fc00000", 1.5),
        ({"dtype": "<f8"}, 10**25, 1e25),
        ({"dtype": "<c8"}, 2, 2 + 0j),
        ({"dtype": "<c8"}, [1, "Infinity"], complex(1, math.inf)),
        ({"dtype": "<c16"}, {"re": 1.0, "im": -2.0}, 1 - 2j),
        ({"dtype": "<M8[s]"}, "NaT", np.datetime64("NaT", "s")),
        ({"dtype": "<m8[s]"}, "NaT", np.timedelta64("NaT", "s")),
        ({"dtype": "<M8[s]"}, "5", np.datetime64(5, "s")),
        *(
            ({"dtype": f"<M8[{unit}]"}, str(time), time)
            for unit in ("Y", "M", "W", "D", "h", "m", "s", "10ms", "us", "ns")
            for time in [np.datetime64("1931-05-06T07:08:09.123456789").astype(f"M8[{unit}]")]
        ),
        ({"dtype": "|S3"}, "YQ==", b"a"),
        ({"dtype": "|S3"}, "YQAAAA==", b"a"),
        ({"dtype": "|S3"}, [88], b"X"),
        ({"dtype": "|S3"}, "N/A", b"N/A"),
        ({"dtype": ">S3"}, 0, b""),
        ({"dtype": "|V2"}, "", np.void(b"\0\0")),
        ({"dtype": "<U3"}, 0, ""),
        ({"dtype": "<U3"}, "YQ", "YQ"),
        ({"dtype": "<U3"}, "\ud800", "\ud800"),
        ({"dtype": [["a", "<i2"]]}, 0, np.zeros((), [("a", "<i2")])),
        ({"dtype": "|O", **VLEN}, 0, ""),
        ({"dtype": "|O", **VLEN}, None, ""),
        ({"dtype": "|O", **VLEN}, "0", "0"),
        ({"dtype": "|O", **VLEN}, math.nan, "nan"),
        ({"dtype": "|O", **VLEN_BYTES}, "AQID", b"\1\2\3"),
        ({"dtype": "|O", **VLEN_BYTES}, 0, b""),
        ({"dtype": "|S0", **VLEN_BYTES}, "WA==", b"X"),
    ],
    ids=repr,
)
def test_a_fill_value_means_what_it_spells_and_survives_a_copy(tmp_path, members, spelled, meant):
    path = write_v2(tmp_path / "a", fill_value=spelled, **members)
    hr.copy(path, tmp_path / "b")
    strict_document(tmp_path / "b")
    for values in (hr.open(path)[...], hr.open(tmp_path / "b")[...], read_zarr(tmp_path / "b")):
        np.testing.assert_array_equal(values, np.full(4, meant, values.dtype))


@pytest.mark.parametrize(
    ("dtype", "spelled"),
    [
        *(("<i4", "NaN"), ("<i4", math.nan), ("|u1", -1), ("<u8", 2.0**64), ("<i2", [1, 2])),
        *(("<f4", ""), ("<c8", [1, 2, 3]), ("<M8[s]", "2001-02-30T00:00:00"), ("<M8[s]", 0.5)),
        *(("<M8[ns]", "9999-01-01T00:00:00.000000000"), ("|S2", "YWJj"), ("|S2", [256])),
        *(
            ("<U1", "ab"),
            ("|V2", "no base64"),
            ([["a", "<i2"]], "AA=="),
            ([["a", "<i2"]], {"b": 1}),
        ),
    ],
    ids=repr,
)
def test_a_fill_value_that_the_type_cannot_hold_is_refused(tmp_path, dtype, spelled):
    with pytest.raises(hr.DamagedError, match=r"\.zarray: the fill_value"):
        hr.open(write_v2(tmp_path, dtype=dtype, fill_value=spelled))


@pytest.mark.parametrize(
    ("data_type", "codec", "fill", "dtype", "meant"),
    [
        ("r16", LITTLE, [1, 2], "V2", b"\1\2"),
        ("r8", {"name": "bytes"}, "AQ==", "V1", b"\1"),
        ({"name": "uint8"}, "bytes", 3, "u1", 3),
        ("complex_float32", LITTLE, [1, 2], "c8", 1 + 2j),
        (named("numpy.timedelta64", unit="μs", scale_factor=5), BIG, 0, "m8[5us]", 0),
        ("bytes", "vlen-bytes", [1, 2], "O", b"\1\2"),
        ("variable_length_utf8", "numcodecs.vlen-utf8", "x", "T", "x"),
    ],
    ids=repr,
)
def test_other_names_of_zarr_v3_types(tmp_path, data_type, codec, fill, dtype, meant):
    values = hr.open(write_v3(tmp_path, data_type=data_type, codecs=[codec], fill_value=fill))[...]
    assert values.dtype == np.dtype(dtype) and values[3] == np.array(meant, dtype)


STRINGS = b"\2\0\0\0" + b"\2\0\0\0\xc3\xa9" + b"\0\0\0\0"


@pytest.mark.parametrize(
    "members",
    [
        {"dtype": "|O", "compressor": {"id": "vlen-utf8"}},
        {"dtype": "<U5", **VLEN},
        {"dtype": "<U0", **VLEN},
        {"dtype": "|T16", **VLEN},
    ],
    ids=repr,
)
def test_the_object_codec_says_what_the_strings_are(tmp_path, members):
    path = write_v2(tmp_path, {"0": STRINGS}, fill_value="", **members)
    assert hr.open(path)[...].tolist() == ["é", "", "", ""]


def test_the_characters_of_early_nczarr_have_one_byte(tmp_path):
    path = write_v2(tmp_path, {"0": b"ab"}, dtype="<U1", _NCZARR_ARRAY={"storage": "chunked"})
    assert hr.open(path)[...].tolist() == [b"a", b"b", b"", b""]


@pytest.mark.parametrize(
    ("write", "members", "words"),
    [
        (write_v2, {"dtype": "|O", "filters": [{"id": "pickle"}]}, "pickle"),
        (
            write_v2,
            {
                "dtype": "|O",
                "filters": [{"id": "json2"}],
                "order": "F",
                "shape": [2, 2],
                "chunks": [2, 2],
            },
            'json2 with the order "F"',
        ),
        (write_v2, {"dtype": "|O"}, "vlen-utf8"),
        (write_v2, {"dtype": "<i2", **VLEN}, "vlen-utf8"),
        (write_v2, {"dtype": "i4"}, "byte order"),
        (write_v2, {"dtype": "<f16"}, "f16"),
        (write_v2, {"dtype": "|S99999999999"}, "bytes"),
        (write_v2, {"dtype": [["a", "|O"]]}, "'.O'"),
        (write_v2, {"dtype": [["a", "<i2"], ["a", "<i2"]]}, "name of its own"),
        (write_v2, {"dtype": [["a", "<i2", [2**40, 2**40]]]}, "bytes"),
        (write_v2, {"dtype": [["a", [["b", ">i2"], ["c", "|u1"]], [10**5]]]}, "65536"),
        (write_v2, {"dtype": [["", "|V4"]]}, "0 bytes"),
        (write_v3, {"data_type": "float4_e2m1fn"}, "float4_e2m1fn"),
        (write_v3, {"data_type": "u8"}, "u8"),
        (write_v3, {"data_type": "r12"}, "r12"),
        (write_v3, {"data_type": "string"}, "vlen-utf8"),
        (write_v3, {"data_type": named("fixed_length_utf32", length_bytes=6)}, "multiple of 4"),
        (write_v3, {"data_type": named("numpy.datetime64", unit="eon", scale_factor=1)}, "eon"),
    ],
    ids=lambda value: getattr(value, "__name__", None) or repr(value),
)
def test_a_type_that_we_cannot_read_is_refused_by_name(tmp_path_factory, write, members, words):
    with pytest.raises((hr.DamagedError, hr.UnsupportedError), match=words):
        hr.open(write(tmp_path_factory.mktemp("a"), **members))

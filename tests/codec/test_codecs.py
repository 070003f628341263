"""Each codec against numcodecs, in both directions, through Zarr v2 arrays of one chunk."""

import bz2
import gzip
import itertools
import json
import lzma
import struct
import zlib

import imagecodecs
import numcodecs
import numpy as np
import pytest
import zarr
from zarr.codecs import numcodecs as v3

import headrace as hr

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

MIB = 2**20
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 4096\n" % (
    b"a" * 64
)

RAW_LZMA = [{"id": lzma.FILTER_DELTA, "dist": 2}, {"id": lzma.FILTER_LZMA2, "preset": 1, "lc": 1}]
COMPRESSORS = [
    {"id": "zlib", "level": 1},
    {"id": "gzip", "level": 5},
    {"id": "zstd", "level": 1, "checksum": True},
    {"id": "blosc", "cname": "lz4"},
    {"id": "bz2", "level": 1},
    {"id": "lz4", "acceleration": 2},
    {"id": "lzma", "preset": 1},
    {"id": "lzma", "preset": 1 | lzma.PRESET_EXTREME, "check": lzma.CHECK_SHA256},
    {"id": "lzma", "format": lzma.FORMAT_ALONE, "preset": 0},
    {"id": "lzma", "format": lzma.FORMAT_RAW, "filters": RAW_LZMA},
    {"id": "lzma", "format": lzma.FORMAT_RAW, "filters": [{"id": lzma.FILTER_LZMA1, "preset": 0}]},
]
CHECKSUMS = [
    *({"id": name} for name in ("crc32", "adler32", "crc32c", "fletcher32", "jenkins_lookup3")),
    {"id": "crc32", "location": "end"},
    {"id": "adler32", "location": "end"},
    {"id": "crc32c", "location": "start"},
    {"id": "jenkins_lookup3", "initval": 0xFEEDFACE},
]
ZLIB, GZIP, ZSTD, BLOSC, BZ2, LZ4, XZ = COMPRESSORS[:7]
SHUFFLE = {"id": "shuffle", "elementsize": 2}
UTF8 = {"id": "vlen-utf8"}


def each(name, values):
    return pytest.mark.parametrize(name, values, ids=lambda value: json.dumps(value)[:70])


@pytest.fixture(autouse=True)
def without_sync(known_defaults):
    hr.configure(sync=False)


@pytest.fixture
def make(tmp_path):
    """Makes an array with these codecs, and with `chunk` as its one chunk."""
    numbers = itertools.count()

    def make(codecs, dtype, length, chunk=None):
        path = tmp_path / f"{next(numbers)}.zarr"
        path.mkdir()
        metadata = {"zarr_format": 2, "shape": [length], "chunks": [length], "order": "C"}
        metadata.update(dtype=np.dtype(dtype).str, fill_value=None)
        metadata.update(filters=codecs[:-1] or None, compressor=codecs[-1] if codecs else None)
        if metadata["dtype"] == "|O" and len(codecs) == 1:
            metadata.update(filters=codecs, compressor=None)
        (path / ".zarray").write_text(json.dumps(metadata))
        if chunk is not None:
            (path / "0").write_bytes(chunk)
        return path

    return make


def encode(codecs, values):
    for codec in codecs:
        values = numcodecs.get_codec(codec).encode(values)
    return numcodecs.compat.ensure_bytes(values)


def decode(codecs, chunk):
    for codec in reversed(codecs):
        chunk = numcodecs.get_codec(codec).decode(chunk)
    return chunk


def ramp(length, dtype="<u2"):
    noise = np.random.default_rng(length).integers(0, 4, length)
    return (np.arange(length) // 7 % 251 + noise).astype(dtype)


def written(make, codecs, values):
    path = make(codecs, values.dtype, len(values))
    hr.open(path, mode="r+")[...] = values
    return (path / "0").read_bytes()


def read(make, codecs, like, chunk):
    return hr.open(make(codecs, like.dtype, len(like), chunk))[...]


def both_ways(make, codecs, values):
    np.testing.assert_array_equal(read(make, codecs, values, encode(codecs, values)), values)
    ours = decode(codecs, written(make, codecs, values))
    assert numcodecs.compat.ensure_bytes(ours) == values.tobytes()


def bit_for_bit(make, codecs, values):
    theirs = encode(codecs, values)
    assert written(make, codecs, values) == theirs, codecs
    expected = numcodecs.compat.ensure_bytes(decode(codecs, np.frombuffer(theirs, "u1")))
    assert read(make, codecs, values, theirs).astype(values.dtype).tobytes() == expected, codecs


def refused(path, words, **limits):
    with pytest.raises(hr.Error, match=words) as caught:
        hr.copy(path, "memory://refused", chunks=(1024,), codec="none", overwrite=True, **limits)
    assert f"{path.name}/0" in str(caught.value)


@each("codec", COMPRESSORS)
def test_compressors_go_both_ways(make, codec):
    noise = np.random.default_rng(0).integers(0, 256, 5000, dtype="u1")
    for values in (ramp(1), ramp(70), ramp(20000), noise):
        both_ways(make, [codec], values)


@each("codec", CHECKSUMS)
def test_checksums_agree_at_every_length_and_catch_a_changed_bit(make, codec):
    random = np.random.default_rng(0)
    for length in (1, 2, 11, 12, 13, 24, 63, 64, 65, 40001):
        bit_for_bit(make, [codec], random.integers(0, 256, length, dtype="u1"))
    for value in (0, 255):
        bit_for_bit(make, [codec], np.full(40000, value, "u1"))
    chunk = bytearray(encode([codec], ramp(2000)))
    chunk[77] ^= 1
    refused(make([codec], "<u2", 2000, chunk), "checksum")


def test_fletcher32_may_have_its_old_byte_order(make):
    codecs, values = [{"id": "fletcher32"}], ramp(100)
    chunk = encode(codecs, values)
    old = chunk[:-4] + bytes(chunk[i] for i in (-3, -4, -1, -2))
    np.testing.assert_array_equal(read(make, codecs, values, old), values)


@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2", "<f4", ">f8", "<c16", "S3", "S20"])
def test_shuffle_takes_any_element_size(make, dtype):
    values = ramp(1200, dtype)
    for size in {values.itemsize, 1, 2, 3, 8}:
        bit_for_bit(make, [{"id": "shuffle", "elementsize": size}], values)
    chunk = encode([{"id": "shuffle", "elementsize": values.itemsize}, ZLIB], values)
    for settings in ({}, {"elementsize": 0}, {"elementsize": str(values.itemsize)}):
        array = hr.open(make([{"id": "shuffle", **settings}, ZLIB], dtype, len(values), chunk))
        np.testing.assert_array_equal(array[5:900:7], values[5:900:7])


def test_shuffle_leaves_the_bytes_after_the_last_element(make):
    values, shuffle = ramp(100, "<f8"), {"id": "shuffle", "elementsize": 8}
    chunk = encode([shuffle], values) + encode([{"id": "fletcher32"}], values)[-4:]
    codecs = [{"id": "fletcher32"}, {"id": "shuffle", "elementsize": 0}]
    np.testing.assert_array_equal(read(make, codecs, values, chunk), values)
    assert written(make, codecs, values) == chunk


def test_a_long_chain_keeps_its_buffers_apart(make):
    crc = {"id": "crc32"}
    delta = {"id": "delta", "dtype": "<u2"}
    both_ways(make, [delta, crc, SHUFFLE, crc, LZ4, crc, ZLIB, crc, crc, BZ2, crc], ramp(9000))


@each("codecs", [[BZ2], [XZ], [SHUFFLE, ZLIB]])
def test_a_large_chunk_is_decoded_in_slices(make, codecs):
    values = np.repeat(ramp(1024), 3 * 1024 * len(codecs) ** 2)
    path = make(codecs, values.dtype, len(values), encode(codecs, values))
    stats = hr.copy(path, path.with_name("part.zarr"), select=np.s_[-9:], chunks=(9,), codec="none")
    np.testing.assert_array_equal(hr.open(path.with_name("part.zarr"))[...], values[-9:])
    assert stats.peak_memory < values.nbytes * len(codecs)


NUMBERS = ["u1", "i1", "<u2", ">i2", "<i4", ">u4", "<i8", "<u8", "<f2", "<f4", ">f4", "<f8"]
FLOATS = ["<f2", "<f4", ">f4", "<f8"]


def numbers(dtype, low=0, high=100):
    return np.random.default_rng(1).uniform(low, high, 1300).astype(dtype)


@pytest.mark.parametrize("dtype", [*NUMBERS, "?"])
def test_astype(make, dtype):
    for stored in [*NUMBERS, "?"]:
        codec = {"id": "astype", "decode_dtype": dtype, "encode_dtype": stored}
        values = numbers(dtype)
        if values.dtype.kind in "iu" and np.dtype(stored).kind in "iu":
            values = np.frombuffer(np.random.default_rng(2).bytes(8000), dtype)
        bit_for_bit(make, [codec], values)


def test_float16_rounds_as_numpy_does(make):
    halves = np.arange(2**16, dtype="u2").view("f2")
    exact = np.sort(halves[np.isfinite(halves)].astype("f8"))
    ties = (exact[1:] + exact[:-1]) / 2
    edges = [65519.9, 65520, 1e9, -np.inf, np.nan, 1e-30]
    values = np.concatenate([exact, ties, np.nextafter(ties, 0), edges])
    bit_for_bit(make, [{"id": "astype", "decode_dtype": "<f8", "encode_dtype": "<f2"}], values)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_delta(make, dtype):
    for stored in NUMBERS:
        kinds = {np.dtype(dtype).kind, np.dtype(stored).kind}
        # NumPy sums these as floats, and turns floats out of range into what the CPU likes.
        values = numbers(dtype)
        if len(kinds) > 1 and ("f" in kinds or "<u8" in (dtype, stored)):
            values = np.sort(values)
        bit_for_bit(make, [{"id": "delta", "dtype": dtype, "astype": stored}], values)


def test_delta_takes_complex_numbers_and_another_type_than_the_array(make):
    bit_for_bit(make, [{"id": "delta", "dtype": "<c8"}], numbers("<f4").view("<c8"))
    bit_for_bit(make, [{"id": "delta", "dtype": "int16"}], numbers("<f8"))


def test_delta_refuses_to_lose_a_whole_chunk(make):
    with pytest.raises(hr.Error, match="does not fit"):
        written(make, [{"id": "delta", "dtype": "<i4", "astype": "i1"}], np.full(9, 1000, "<i4"))


@pytest.mark.parametrize("dtype", NUMBERS)
def test_fixedscaleoffset(make, dtype):
    settings = [(3, 2), (3, 0.7), (0.3, 2), (1.1, 1.9)]
    for stored, (offset, scale) in itertools.product(["u1", ">i4", "<f2", "<f4"], settings):
        codec = {"id": "fixedscaleoffset", "dtype": dtype, "astype": stored}
        bit_for_bit(make, [{**codec, "offset": offset, "scale": scale}], numbers(dtype, 5, 60))


@pytest.mark.parametrize("dtype", FLOATS)
def test_quantize_and_bitround(make, dtype):
    values = numbers(dtype, -50, 50)
    for stored, digits in itertools.product(FLOATS, (-1, 0, 1, 2)):
        codec = {"id": "quantize", "digits": digits, "dtype": dtype, "astype": stored}
        bit_for_bit(make, [codec], values)
    native = values.astype(values.dtype.newbyteorder("="))
    for kept in (0, 3, 10):
        codecs = [{"id": "bitround", "keepbits": kept}]
        rounded = np.frombuffer(encode(codecs, native), native.dtype).astype(dtype)
        assert written(make, codecs, values) == rounded.tobytes()
        np.testing.assert_array_equal(read(make, codecs, values, rounded.tobytes()), rounded)


def test_packbits(make):
    for length in (1, 7, 8, 9, 1000):
        bit_for_bit(make, [{"id": "packbits"}], ramp(length) % 2 == 0)


@pytest.mark.filterwarnings("ignore:the copy is stored without")
def test_a_filter_alone_reads_only_what_is_wanted(make):
    codecs = [{"id": "astype", "decode_dtype": "<f8", "encode_dtype": "<u2"}]
    values = ramp(MIB, "<f8")
    path = make(codecs, values.dtype, len(values), encode(codecs, values))
    part = path.with_name("part.zarr")
    stats = hr.copy(path, part, select=np.s_[70001:70009], chunks=(8,), codec="none")
    assert stats.bytes_read < 20000
    np.testing.assert_array_equal(hr.open(part)[...], values[70001:70009])


STRINGS = np.array(["", "plain", "žluťoučký", "日本語", "😀\0", '"\\\n', "x" * 200_000], object)


@each("behind", [[], [SHUFFLE | {"elementsize": 1}, ZLIB], *([c] for c in COMPRESSORS + CHECKSUMS)])
def test_strings_go_through_every_codec(make, behind):
    codecs = [UTF8, *behind]
    assert read(make, codecs, STRINGS, encode(codecs, STRINGS)).tolist() == STRINGS.tolist()
    assert decode(codecs, written(make, codecs, STRINGS)).tolist() == STRINGS.tolist()


def test_bytes_need_not_be_text(make):
    codecs, values = [{"id": "vlen-bytes"}], np.array([b"", b"\xff\0", b"abc"], object)
    assert read(make, codecs, values, encode(codecs, values)).tolist() == values.tolist()
    assert written(make, codecs, values) == encode(codecs, values)


def test_json_that_holds_only_strings(make):
    codecs = [{"id": "json2"}, ZLIB]
    assert read(make, codecs, STRINGS, encode(codecs, STRINGS)).tolist() == STRINGS.tolist()
    assert decode(codecs, written(make, codecs, STRINGS)).tolist() == STRINGS.tolist()
    for text in ('["a",5,"|O",[2]]', '[["a"],["b"],"|O",[2]]', '["a",{},"|O",[2]]'):
        refused(make(codecs, object, 2, zlib.compress(text.encode())), "other than strings")
    refused(make(codecs, object, 2, zlib.compress(b'["a","b","c","|O",[3]]')), "the 2 strings")


@pytest.mark.parametrize(
    ("chunk", "words"),
    [
        (struct.pack("<III", 2, 0, 0), "holds 2 strings"),
        (struct.pack("<II2s", 1, 2**32 - 1, b"ab"), "past its end"),
        (struct.pack("<II2s", 1, 1, b"ab"), "after its last"),
        *(
            (struct.pack("<II", 1, len(text)) + text, "UTF-8")
            for text in (b"\x80", b"\xc0\xaf", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"a\xe2\x82")
        ),
    ],
)
def test_damaged_strings_are_named(make, chunk, words):
    refused(make([UTF8], object, 1, chunk), words)


@pytest.mark.parametrize(
    ("name", "words"),
    [("pickle", "run any code"), *((n, n) for n in ("vlen-array", "msgpack2", "zfpy", "pcodec"))],
)
def test_other_codecs_are_refused_by_name(make, name, words):
    with pytest.raises(hr.Error, match=words):
        hr.open(make([{"id": name}], "<f4", 4))


@pytest.mark.parametrize(
    ("codec", "write"),
    [
        (ZLIB, gzip.compress),
        (GZIP, zlib.compress),
        (XZ, lambda data: lzma.compress(data, lzma.FORMAT_ALONE, preset=0)),
        (COMPRESSORS[8], lambda data: lzma.compress(data, preset=0)),
        (BZ2, lambda data: bz2.compress(data[:99]) + bz2.compress(data[99:]) + bytes(9)),
        (ZSTD, lambda data: encode([ZSTD], data) + bytes(9)),
        (LZ4, lambda data: imagecodecs.lz4f_encode(data, contentchecksum=True)),
    ],
)
def test_a_siblings_bytes_are_read_but_never_passed_through(make, codec, write):
    values = ramp(3000)
    for codecs in ([codec], [{"id": "crc32c"}, codec]):
        path = make(codecs, values.dtype, len(values), write(encode(codecs[:-1], values)))
        target = make(codecs, values.dtype, len(values))
        hr.open(target, mode="r+")[...] = hr.open(path)
        assert (target / "0").read_bytes() != (path / "0").read_bytes()
        np.testing.assert_array_equal(zarr.open_array(target)[...], values)


@pytest.mark.parametrize(
    ("codec", "like"),
    [
        ({"id": "zstd", "level": 99, "checksum": "true"}, ZSTD),
        ({"id": "zlib", "level": "12"}, ZLIB),
        ({"id": "bz2", "level": None}, BZ2),
        ({"id": "lzma", "format": "1", "preset": "6", "check": None}, XZ),
        (
            {"id": "blosc", "cname": "LZ4", "clevel": -1, "shuffle": "BYTE", "blocksize": None},
            BLOSC,
        ),
        ({"id": "numcodecs.lz4"}, LZ4),
        ({"id": "imagecodecs_zstd", "level": None}, ZSTD),
        ({"id": "imagecodecs_deflate", "level": 12, "raw": False}, ZLIB),
        ({"id": "imagecodecs_blosc", "level": None, "compressor": 1}, BLOSC),
        ({"id": "imagecodecs_lzma", "level": 2}, XZ),
        ({"id": "imagecodecs_lz4", "header": True}, LZ4),
    ],
)
def test_settings_and_names_as_writers_spell_them(make, codec, like):
    values = ramp(500)
    np.testing.assert_array_equal(read(make, [codec], values, encode([like], values)), values)
    assert bytes(decode([like], written(make, [codec], values))) == values.tobytes()


@pytest.mark.parametrize(
    "name", ["blosc", "bz2", "deflate", "gzip", "lz4", "lz4f", "lzma", "zlib", "zstd"]
)
def test_imagecodecs_goes_both_ways(make, name):
    codecs, values = [{"id": f"imagecodecs_{name}"}], ramp(100_000)
    chunk = getattr(imagecodecs, f"{name}_encode")(values.tobytes())
    np.testing.assert_array_equal(read(make, codecs, values, chunk), values)
    ours = written(make, codecs, values)
    assert getattr(imagecodecs, f"{name}_decode")(ours, out=values.nbytes) == values.tobytes()


@pytest.mark.filterwarnings("ignore:Numcodecs codecs are not in")
@pytest.mark.parametrize(
    ("dtype", "filters", "compressors"),
    [
        ("i4", [v3.Delta(dtype="int32", astype="int16")], [v3.Shuffle(elementsize=2), v3.LZ4()]),
        ("f8", [v3.FixedScaleOffset(offset=1, scale=2, astype="i2")], [v3.BZ2(), v3.CRC32()]),
        ("f4", [v3.Quantize(digits=1), v3.BitRound(keepbits=12)], [v3.LZMA(), v3.Adler32()]),
        ("f8", [v3.AsType(encode_dtype="f4")], [v3.Fletcher32(), v3.JenkinsLookup3()]),
        ("u2", [], [v3.CRC32C(location="start"), v3.Shuffle(), v3.Zlib()]),
    ],
)
def test_zarr_v3_names_go_both_ways(tmp_path, dtype, filters, compressors):
    values = ramp(600, dtype).reshape(20, 30)
    options = {"chunks": (8, 16), "filters": filters, "compressors": compressors}
    theirs = zarr.create_array(tmp_path, data=values, **options)
    ours = hr.open(tmp_path, mode="r+")
    np.testing.assert_array_equal(ours[...], values)
    ours[3:, 5:] = values[3:, 5:] = 9
    np.testing.assert_array_equal(theirs[...], values)


@pytest.mark.parametrize(("text", "name"), [("bzip2:2", "bz2"), ("xz:1", "lzma"), ("lz4", "lz4")])
def test_the_new_compressors_can_be_chosen(tmp_path, text, name):
    hr.copy(ramp(500), tmp_path / "a.zarr", format="zarr2", codec=text)
    theirs = zarr.open_array(tmp_path / "a.zarr")
    assert theirs.compressors[0].codec_id == name
    np.testing.assert_array_equal(theirs[...], ramp(500))
    with pytest.raises(ValueError, match="level must be between"):
        hr.copy(ramp(500), tmp_path / "b.zarr", format="zarr2", codec=f"{name}:-5")


def n5_block(tmp_path, values, payload):
    attributes = {"dimensions": [len(values)], "blockSize": [len(values)], "dataType": "uint16"}
    attributes["compression"] = {"type": "lz4", "blockSize": 6}
    (tmp_path / "attributes.json").write_text(json.dumps(attributes))
    (tmp_path / "0").write_bytes(struct.pack(">HHI", 0, 1, len(values)) + payload)
    return hr.open(tmp_path)


@pytest.mark.parametrize("skipped", [0, 4], ids=["zarr-python", "z5"])
def test_n5_lz4_as_others_than_java_write_it(tmp_path, skipped):
    values = ramp(5000, ">u2")
    block = n5_block(tmp_path, values, encode([LZ4], values)[skipped:])
    np.testing.assert_array_equal(block[...], values)


def test_n5_lz4_is_written_as_java_does(tmp_path):
    noise = np.random.default_rng(0).integers(0, 2**16, 700)
    values = np.concatenate([np.arange(1024) // 50, noise]).astype(">u2")
    hr.copy(values, tmp_path / "a.n5", codec='{"type": "lz4", "blockSize": 2048}')
    rest, pieces = (tmp_path / "a.n5" / "0").read_bytes()[8:], []
    while rest:
        magic, token, stored, size = struct.unpack_from("<8sBII", rest)
        body, rest = rest[21 : 21 + stored], rest[21 + stored :]
        pieces.append(imagecodecs.lz4_decode(body, out=size) if token == 0x21 else body)
        assert (magic, token) == (b"LZ4Block", 0x11 if stored == size else 0x21)
    assert pieces == [values[:1024].tobytes(), values[1024:].tobytes(), b""]
    np.testing.assert_array_equal(hr.open(tmp_path / "a.n5")[...], values)


def test_n5_lz4_as_java_writes_it(shared):
    case = shared / "cases" / "n5_lz4_block_stream"
    np.testing.assert_array_equal(hr.open(case / "a.n5/s0")[...], np.load(case / "expected.npy"))


CHAINS = [[], *([codec] for codec in COMPRESSORS), [SHUFFLE, ZLIB]]


@each("codecs", CHAINS)
def test_damage_names_the_chunk_and_the_cause(make, codecs):
    def damaged(chunk, words, length=2000):
        refused(make(codecs, "<u2", length, chunk), words)

    chunk = encode(codecs, ramp(2000))
    damaged(b"", "is empty")
    damaged(LFS_POINTER, "git lfs pull")
    damaged(LFS_POINTER, "git lfs pull", length=len(LFS_POINTER) // 2)
    damaged(chunk[: len(chunk) // 2], "truncated" if codecs else "has 2000 bytes")
    damaged(chunk, "decodes to 4000" if codecs else "has 4000 bytes", length=2001)
    damaged(chunk, "more than|decodes to 4000" if codecs else "has 4000 bytes", length=1999)
    damaged(chunk + bytes(2 * MIB), "far more" if codecs else "uncompressed chunk")


@each("codec", [ZLIB, GZIP, ZSTD, BZ2, XZ])
def test_a_stream_that_fails_its_own_checksum_says_so(make, codec):
    chunk = bytearray(encode([codec], ramp(2000)))
    chunk[{"gzip": -6, "bz2": 11, "lzma": -28}.get(codec["id"], -1)] ^= 1
    refused(make([codec], "<u2", 2000, chunk), "checksum")


@each("codec", [ZLIB, ZSTD, BLOSC, LZ4, {"id": "lzma", "preset": 0}])
def test_a_chunk_that_inflates_too_far_is_refused_within_the_limit(make, codec):
    bomb = encode([codec], np.zeros(17 * MIB, "u1"))
    refused(make([codec], "u1", MIB, bomb), "decodes to", memory="16MiB")
    refused(make([UTF8, codec], object, 10, bomb), "memory", memory="16MiB")


def test_a_header_that_asks_for_a_huge_dictionary_is_refused(make):
    chunk = lzma.compress(bytes(1000), lzma.FORMAT_ALONE, preset=0)
    refused(make([XZ], "u1", 1000, b"\x5d" + struct.pack("<I", 2**31) + chunk[5:]), "dictionary")
    frame = b"\x28\xb5\x2f\xfd\x00" + bytes([20 << 3]) + b"\x01\x00\x00"
    refused(make([ZSTD], "u1", 5 * MIB, frame), "dictionary")


def test_a_small_chunk_with_the_largest_preset_takes_little_memory(make):
    values = ramp(1000)
    chunk = lzma.compress(values.tobytes(), lzma.FORMAT_ALONE, preset=0)
    path = make([XZ], "<u2", 1000, b"\x5d" + struct.pack("<I", 64 * MIB) + chunk[5:])
    hr.copy(path, path.with_name("b.zarr"), format="zarr2", codec="xz:9", memory="16MiB")
    np.testing.assert_array_equal(zarr.open_array(path.with_name("b.zarr"))[...], values)

"""zarr-python and TensorStore read what we write, and we read what they write."""

import json
import math

import numpy as np
import pytest
import zarr

import headrace as hr
import zarr_documents
from peers import assert_everyone_reads, open_tensorstore, read_tensorstore, read_zarr
from samples import DTYPES, assert_same, noise, ramp, stored
from zarr_documents import BIG, CRC, LITTLE

SHAPE, CHUNKS, SHARDS = (11, 14, 9), (4, 3, 5), (8, 6, 10)
BLOSC_COMPRESSORS = ["blosclz", "lz4", "lz4hc", "zlib", "zstd"]
SHUFFLES = ["noshuffle", "shuffle", "bitshuffle"]


def named(name, **configuration):
    return {"name": name, "configuration": configuration} if configuration else {"name": name}


GZIP = named("gzip", level=1)
ZSTD = named("zstd", level=1, checksum=False)
# Not its own inverse, so that applying it the wrong way round shows.
ROTATE = named("transpose", order=[1, 2, 0])


def blosc(cname="lz4", shuffle="shuffle", typesize=2, blocksize=0, clevel=3):
    return named(
        "blosc", cname=cname, clevel=clevel, shuffle=shuffle, typesize=typesize, blocksize=blocksize
    )


def sharded(*codecs, chunks=CHUNKS, **options):
    return zarr_documents.sharded(chunks, *codecs, **options)


def v3(*codecs, grid=CHUNKS, keys=None, dtype="u2", shape=SHAPE, fill=None):
    kind = np.dtype(dtype).kind
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": list(shape),
        "data_type": np.dtype(dtype).name,
        "chunk_grid": named("regular", chunk_shape=list(grid)),
        "chunk_key_encoding": keys or named("default", separator="/"),
        "fill_value": {"b": False, "c": [0.0, 0.0]}.get(kind, 0) if fill is None else fill,
        "codecs": list(codecs),
    }


def v2(compressor, dtype="<u2", order="C", separator=".", shape=SHAPE, grid=CHUNKS, fill=None):
    return {
        "zarr_format": 2,
        "shape": list(shape),
        "chunks": list(grid),
        "dtype": np.dtype(dtype).str,
        "compressor": compressor,
        "filters": None,
        "fill_value": fill,
        "order": order,
        "dimension_separator": separator,
    }


def v2_blosc(cname="lz4", shuffle=1):
    return {"id": "blosc", "cname": cname, "clevel": 3, "shuffle": shuffle, "blocksize": 0}


def start_array(path, metadata):
    """Writes the metadata, and returns the array's shape and type."""
    path.mkdir()
    name = "zarr.json" if metadata["zarr_format"] == 3 else ".zarray"
    (path / name).write_text(json.dumps(metadata))
    return metadata["shape"], np.dtype(metadata.get("data_type") or metadata["dtype"])


def write_with(peer, path, selection, values):
    array = zarr.open_array(path, mode="r+") if peer == "zarr" else open_tensorstore(path)
    array[selection] = values


SMALL = {
    **{f"v3 {dtype} big": v3(BIG, ZSTD, dtype=dtype) for dtype in DTYPES},
    **{f"v3 {t} sharded": v3(sharded(LITTLE), grid=SHARDS, dtype=t) for t in DTYPES},
    **{f"v2 {dtype} big F": v2(None, f">{dtype}", "F") for dtype in DTYPES},
    **{f"v2 {dtype} blosc": v2(v2_blosc(), dtype) for dtype in DTYPES},
    "v2 zlib nested": v2({"id": "zlib", "level": 4}, separator="/"),
    "v2 gzip": v2({"id": "gzip", "level": 9}),
    "v2 zstd F": v2({"id": "zstd", "level": 3}, order="F"),
    "v2 automatic shuffle": v2(v2_blosc(shuffle=-1), "u1"),
    "v3 gzip 0": v3(LITTLE, named("gzip", level=0)),
    "v3 zstd checksum": v3(LITTLE, named("zstd", level=-5, checksum=True)),
    "v3 crc": v3(LITTLE, CRC),
    "v3 blosc crc": v3(BIG, blosc(), CRC),
    "v3 crc inside gzip": v3(LITTLE, CRC, GZIP),
    "v3 two compressors": v3(LITTLE, blosc(), ZSTD),
    "v3 transpose": v3(ROTATE, BIG, GZIP),
    "v3 two transposes": v3(ROTATE, named("transpose", order=[0, 2, 1]), LITTLE),
    "v3 dotted keys": v3(LITTLE, keys=named("default", separator=".")),
    "v3 v2 keys": v3(LITTLE, keys=named("v2", separator=".")),
    "v3 nested v2 keys": v3(LITTLE, keys=named("v2", separator="/")),
    "index at start": v3(sharded(LITTLE, blosc(), at="start"), grid=SHARDS),
    "index without crc": v3(sharded(LITTLE, GZIP, CRC, index=[LITTLE]), grid=SHARDS),
    "index big-endian": v3(sharded(BIG, index=[BIG, CRC], at="start"), grid=SHARDS),
    "transpose inside shards": v3(sharded(ROTATE, LITTLE, ZSTD), grid=SHARDS),
    "transpose before shards": v3(ROTATE, sharded(LITTLE, chunks=(2, 2, 2)), grid=SHARDS),
    "transposes on both sides": v3(ROTATE, sharded(ROTATE, BIG, chunks=(2, 2, 2)), grid=SHARDS),
}


@pytest.mark.filterwarnings("ignore:Combining a `sharding_indexed`")
@pytest.mark.parametrize("metadata", SMALL.values(), ids=SMALL)
@pytest.mark.filterwarnings("ignore:Zarr v3 has no zlib")
def test_all_three_take_turns_on_one_array(tmp_path, path, metadata):
    shape, dtype = start_array(path, metadata)
    model = np.zeros(shape, dtype)
    turns = {"zarr": np.s_[:7, 1:], "tensorstore": np.s_[5:, :8, 2:]}
    for seed, (peer, selection) in enumerate(turns.items()):
        model[selection] = ramp(model[selection].shape, dtype, seed)
        write_with(peer, path, selection, model[selection])
        assert_same(hr.open(path)[...], model)
    assert_same(hr.open(path)[9:2:-2, 4, 1::3], model[9:2:-2, 4, 1::3])

    model[2:10, 5:, 3:8] = noise((8, 9, 5), dtype)
    hr.open(path, "r+")[2:10, 5:, 3:8] = model[2:10, 5:, 3:8]
    assert_everyone_reads(path, model)
    assert hr.verify(path)

    hr.copy(path, tmp_path / "kept")
    assert_everyone_reads(tmp_path / "kept", model)


def test_an_uneven_transpose_before_shards_agrees_with_tensorstore(tmp_path, path):
    start_array(path, v3(ROTATE, sharded(LITTLE, GZIP, chunks=(3, 5, 4)), grid=SHARDS))
    model = ramp(SHAPE, "u2")
    write_with("tensorstore", path, ..., model)
    array = hr.open(path, "r+")
    assert (array.chunks, array.shards) == (CHUNKS, SHARDS)
    array[3:9, 2:, 4] = model[3:9, 2:, 4] = 7
    assert_same(read_tensorstore(path), model)
    hr.copy(path, tmp_path / "b", shards=(4, 6, 5))
    assert_same(read_tensorstore(tmp_path / "b"), model)


# One chunk is 1.4 MB of uint16, which is many blosc blocks and a short last one.
WIDE = {"shape": (5, 701, 533), "grid": (3, 467, 499)}
# One chunk is over 4 MiB, which zstd and gzip decode as a stream.
HUGE = {"shape": (3, 1200, 1100), "grid": (2, 1111, 1030)}
LARGE = {
    **{
        f"blosc {cname} {shuffle}": v3(LITTLE, blosc(cname, shuffle, clevel=1), **WIDE)
        for cname in BLOSC_COMPRESSORS
        for shuffle in SHUFFLES
    },
    "blosc small blocks": v3(LITTLE, blosc("zstd", blocksize=5000), **WIDE),
    "blosc odd typesize": v3(LITTLE, blosc(typesize=3), **WIDE),
    "blosc wide typesize": v3(LITTLE, blosc(typesize=8), **WIDE),
    "blosc narrow typesize": v3(LITTLE, blosc(typesize=1), dtype="f4", **WIDE),
    "blosc level 0": v3(LITTLE, blosc(clevel=0), **WIDE),
    "blosc big-endian": v3(BIG, blosc(typesize=8), dtype="c8", **WIDE),
    "blosc transposed": v3(ROTATE, LITTLE, blosc(), **WIDE),
    "blosc bytes bitshuffle": v2(v2_blosc(shuffle=2), "u1", **WIDE),
    "blosc F big-endian": v2(v2_blosc("zstd"), ">i4", "F", **WIDE),
    "blosc in shards": v3(
        sharded(LITTLE, blosc(), chunks=WIDE["grid"]), shape=WIDE["shape"], grid=(6, 934, 499)
    ),
    "raw F big-endian": v2(None, ">u2", "F", **WIDE),
    "huge raw crc": v3(LITTLE, CRC, **HUGE),
    "huge zstd": v3(LITTLE, ZSTD, **HUGE),
    "huge zstd crc transposed": v3(ROTATE, BIG, named("zstd", level=1, checksum=True), CRC, **HUGE),
    "huge gzip": v3(LITTLE, GZIP, **HUGE),
    "huge zlib F": v2({"id": "zlib", "level": 1}, order="F", **HUGE),
}


@pytest.mark.parametrize("name", LARGE)
def test_parts_of_large_chunks_are_read_copied_and_changed(tmp_path, path, name):
    shape, dtype = start_array(path, LARGE[name])
    model = ramp(shape, dtype)
    # Blocks that do not compress are stored differently.
    model[1, 100:300] = noise(model[1, 100:300].shape, dtype)
    writer, reader = ("zarr", read_tensorstore) if len(name) % 2 else ("tensorstore", read_zarr)
    write_with(writer, path, ..., model)

    array = hr.open(path, "r+")
    for selection in np.s_[..., 2, 466], np.s_[1, 250:480, 490:], np.s_[:, ::97, 7], np.s_[-1, -1]:
        assert_same(array[selection], model[selection])
    assert_same(array[...], model)

    job = {"chunks": (4, 64, 96), "shards": (4, 256, 384), "codec": "blosc-lz4"}
    least = hr.plan(path, tmp_path / "b", **job).minimum_memory
    hr.copy(path, tmp_path / "b", memory=least * 5 // 4, **job)
    assert_same(read_tensorstore(tmp_path / "b"), model)

    array[1:, 400:500, 100] = model[1:, 400:500, 100] = 1
    assert_same(reader(path), model)


@pytest.mark.parametrize("format", ["zarr2", "zarr3", "sharded"])
@pytest.mark.parametrize(
    "codec",
    [
        *(f"blosc-{cname}" for cname in BLOSC_COMPRESSORS),
        *("none", "blosc-zstd:9", "blosc-lz4:0", "zstd", "zstd:19", "gzip", "gzip:1", "gzip:2"),
    ],
)
def test_peers_read_each_named_codec(path, format, codec):
    layout = {"shards": (200, 300)} if format == "sharded" else {"format": format}
    values = ramp((150, 250), "f4")
    hr.copy(values, path, chunks=(100, 150), codec=codec, **layout)
    assert hr.open(path).codec.startswith(codec)
    assert_everyone_reads(path, values)


@pytest.mark.parametrize(
    ("layout", "codec"),
    [
        ({"format": "zarr2"}, {"id": "zlib", "level": 3}),
        ({"format": "zarr2"}, v2_blosc("zstd", 2)),
        ({}, [ROTATE, BIG, blosc("lz4hc", "bitshuffle"), CRC]),
        ({"shards": SHARDS}, [ROTATE, LITTLE, named("zstd", level=2, checksum=True)]),
    ],
)
def test_a_codec_may_be_the_formats_own_json(path, layout, codec):
    values = ramp(SHAPE, "u2")
    stored(path, values, chunks=CHUNKS, codec=codec, **layout)
    assert_everyone_reads(path, values)
    if "format" in layout:
        assert json.loads((path / ".zarray").read_text())["compressor"] == codec
    else:
        codecs = json.loads((path / "zarr.json").read_text())["codecs"]
        assert (codecs[0]["configuration"]["codecs"] if layout else codecs) == codec


FILLS = [
    *(("?", True), ("i1", -128), ("i8", -(2**63)), ("i8", 2**53 + 1), ("u8", 2**64 - 1)),
    *(("f2", 0.1), ("f2", 6e-8), ("f2", np.nan), ("f4", 0.1), ("f4", np.nan), ("f4", -np.inf)),
    *(("f4", 3.4028235e38), ("f8", np.inf), ("f8", 5e-324), ("f8", 9.969209968386869e36)),
    *(("c8", 1.5 - 2j), ("c16", complex(np.nan, -np.inf))),
]


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(("dtype", "fill"), FILLS)
def test_fill_values_mean_the_same_to_everyone(tmp_path, version, dtype, fill):
    expected = np.full(3, fill, dtype)
    hr.create(tmp_path / "ours", 3, dtype, fill_value=fill, format=f"zarr{version}")
    assert_everyone_reads(tmp_path / "ours", expected)
    theirs = tmp_path / "theirs"
    zarr.create_array(theirs, shape=3, dtype=dtype, fill_value=fill, zarr_format=version)
    assert_same(hr.open(theirs).fill_value, expected[0])
    hr.copy(theirs, tmp_path / "converted", format=f"zarr{5 - version}")
    assert_everyone_reads(tmp_path / "converted", expected)


def test_a_nan_with_a_payload_survives_as_a_fill_value(tmp_path, path):
    start_array(path, v3(LITTLE, dtype="f4", fill="0x7fc00123"))
    hr.copy(path, tmp_path / "b")
    assert_same(read_tensorstore(tmp_path / "b"), np.full(SHAPE, 0x7FC00123, "u4").view("f4"))


def test_a_big_endian_fill_value_is_not_swapped(path):
    start_array(path, v2(None, ">i4", fill=258))
    hr.open(path, "r+")[0, 0, 0] = 258
    assert_everyone_reads(path, np.full(SHAPE, 258, "i4"))


def test_without_a_fill_value_absent_chunks_read_as_zero(path):
    start_array(path, v2(None, "f4"))
    assert hr.open(path).fill_value is None
    assert not hr.open(path)[...].any()


@pytest.mark.parametrize("version", [2, 3])
def test_attributes_survive_exactly(tmp_path, path, version):
    attrs = {
        "z": [2**64 - 1, -(2**63), 2**53 + 1, 10**30],
        "a": {
            "floats": [0.1, 1.0, 1e-320, 1e300],
            "text": 'é"\\\n\U0001f52c',
            "": [None, True, {}],
        },
    }
    zarr.create_array(path, shape=3, dtype="u1", attributes=attrs, zarr_format=version)
    assert repr(hr.open(path).attrs) == repr(attrs)
    hr.copy(path, tmp_path / "b", format=f"zarr{5 - version}")
    hr.open(tmp_path / "b", "r+").attrs["more"] = 2**63
    assert repr(dict(zarr.open_array(tmp_path / "b").attrs)) == repr(attrs | {"more": 2**63})


def test_a_nan_attribute_is_read_as_a_float(path):
    zarr.create_array(path, shape=3, dtype="u1", attributes={"missing": math.nan}, zarr_format=2)
    hr.open(path, "r+").attrs["other"] = 1
    assert math.isnan(hr.open(path).attrs["missing"])


def test_dimension_names_cross_between_the_versions(tmp_path, path):
    zarr.create_array(path, shape=(2, 3), dtype="u1", dimension_names=("y", "é"))
    hr.copy(path, tmp_path / "v2", format="zarr2")
    assert zarr.open_array(tmp_path / "v2").attrs["_ARRAY_DIMENSIONS"] == ["y", "é"]
    assert hr.open(tmp_path / "v2").dims == ("y", "é")
    hr.copy(tmp_path / "v2", tmp_path / "v3", format="zarr3")
    assert open_tensorstore(tmp_path / "v3").domain.labels == ("y", "é")
    assert dict(zarr.open_array(tmp_path / "v3").attrs) == {}


@pytest.mark.parametrize("format", ["zarr2", "zarr3"])
def test_peers_read_an_array_of_no_dimensions(path, format):
    hr.copy(np.array(2.5), path, format=format)
    assert_everyone_reads(path, np.array(2.5))


def test_a_change_to_the_metadata_keeps_what_we_do_not_understand(path):
    extension = {"extension": {"must_understand": False, "x": 1}}
    start_array(path, v3(LITTLE) | extension)
    array = hr.open(path, "r+")
    array.resize((1, 2, 3))
    array.attrs["a"] = 1
    assert json.loads((path / "zarr.json").read_text()).items() >= extension.items()

"""Zarr v3's lists of codecs: filters, shards within shards, and codecs around shards."""

import numpy as np
import pytest
import zarr

import headrace as hr
from cli_process import MIB, least_memory, measured
from peers import open_tensorstore, read_tensorstore, read_zarr
from samples import assert_same, noise, ramp
from zarr_documents import BIG, CRC, LITTLE, named, sharded, strict_document, write_v3

pytestmark = pytest.mark.filterwarnings(
    "ignore::zarr.errors.ZarrUserWarning", "ignore::headrace.HeadraceWarning"
)

SHAPE, GRID = (11, 14, 17), (8, 8, 16)
GZIP, ZSTD = named("gzip", level=1), named("zstd", level=1, checksum=False)
BLOSC = named("blosc", cname="lz4", clevel=3, shuffle="shuffle", typesize=4, blocksize=0)
# Not its own inverse, so that applying it the wrong way round shows.
ROTATE = named("transpose", order=[1, 2, 0])
DELTA = named("numcodecs.delta", dtype="<i4")
WIDEN = named("numcodecs.astype", encode_dtype="<i8", decode_dtype="<i4")
FOUR, TWO = (4, 4, 4), (2, 2, 2)

BY_ZARR_PYTHON = {
    "filter, big-endian": [DELTA, BIG, GZIP],
    "filter that widens, big-endian": [WIDEN, BIG, BLOSC],
    "transpose, filter": [ROTATE, DELTA, LITTLE],
    "filter, transpose": [WIDEN, ROTATE, LITTLE],
    "filters in shards": [sharded(FOUR, DELTA, WIDEN, BIG, named("numcodecs.crc32"))],
    "filter before shards": [WIDEN, sharded(FOUR, BIG, ZSTD)],
    "compressor around shards": [sharded(FOUR, LITTLE), GZIP],
    "checksum around shards": [ROTATE, sharded((4, 8, 2), BIG, BLOSC, at="start"), CRC],
    "compressor around inner shards": [sharded(FOUR, sharded(TWO, LITTLE), ZSTD)],
}
BY_TENSORSTORE = {
    "two levels": [sharded((4, 8, 8), sharded((1, 4, 2), LITTLE, BLOSC))],
    "three levels": [
        sharded((8, 4, 8), sharded(FOUR, sharded(TWO, BIG, ZSTD, index=[BIG]), at="start"))
    ],
    "transposes at each level": [
        ROTATE,
        sharded((4, 8, 2), ROTATE, sharded((4, 1, 2), ROTATE, LITTLE, CRC)),
    ],
    "transposed index": [
        sharded((4, 2, 8), LITTLE, index=[named("transpose", order=[1, 2, 0, 3]), LITTLE, CRC])
    ],
}


@pytest.mark.parametrize("name", BY_ZARR_PYTHON | BY_TENSORSTORE)
def test_we_and_a_peer_take_turns_on_one_array(tmp_path, name):
    codecs = (BY_ZARR_PYTHON | BY_TENSORSTORE)[name]
    path = write_v3(
        tmp_path / "a", grid=GRID, shape=SHAPE, data_type="int32", fill_value=-3, codecs=codecs
    )
    theirs = zarr.open_array(path) if name in BY_ZARR_PYTHON else open_tensorstore(path)
    model = np.full(SHAPE, -3, "i4")
    theirs[1:9, :9, 5:] = model[1:9, :9, 5:] = ramp((8, 9, 12), "i4")
    ours = hr.open(path, "r+")
    for selection in np.s_[...], np.s_[9:2:-2, 4, 1::3], np.s_[3, 2:7, 6], np.s_[::5, ::5, ::5]:
        assert_same(ours[selection], model[selection])

    ours[5:, 7:12, :7] = model[5:, 7:12, :7] = noise((6, 5, 7), "i4")
    assert_same((read_zarr if name in BY_ZARR_PYTHON else read_tensorstore)(path), model)
    assert hr.verify(path)
    hr.copy(path, tmp_path / "b")
    assert_same(read_tensorstore(tmp_path / "b"), model)


@pytest.mark.parametrize("around", [[], [GZIP]])
def test_strings_in_nested_shards(tmp_path, around):
    codecs = [sharded((4, 6), sharded((2, 3), named("vlen-utf8"), ZSTD), *around)]
    document = {"shape": [9, 7], "data_type": "string", "fill_value": "?", "codecs": codecs}
    path = write_v3(tmp_path / "a", grid=(8, 6), **document)
    model = np.full((9, 7), "?", "T")
    model[:5, 2:] = [[f"é{row}{column}" * 9**column for column in range(5)] for row in range(5)]
    zarr.open_array(path)[:5, 2:] = model[:5, 2:]
    assert hr.open(path)[...].tolist() == model.tolist()
    hr.open(path, "r+")[3:, 1] = model[3:, 1] = "x" * 100_000
    assert read_zarr(path).tolist() == model.tolist()
    hr.copy(path, tmp_path / "b")
    assert read_zarr(tmp_path / "b").tolist() == model.tolist()


def test_only_the_wanted_chunks_of_an_inner_shard_are_read(tmp_path):
    codecs = [sharded((512, 512), sharded((64, 64), LITTLE))]
    path = write_v3(tmp_path / "a", grid=(512, 512), shape=[512, 512], codecs=codecs)
    values = noise((512, 512), "i2")
    open_tensorstore(path)[...] = values
    stats = hr.copy(path, tmp_path / "b", select=np.s_[70:120, 130:190])
    assert_same(read_tensorstore(tmp_path / "b"), values[70:120, 130:190])
    assert stats.bytes_read < 2 * 64 * 64 * 2


@pytest.mark.parametrize("around", [[], [ZSTD]])
def test_large_inner_shards_are_copied_in_the_memory_that_is_asked_for(tmp_path, around):
    codecs = [sharded((2048, 2048), sharded((256, 256), LITTLE, BLOSC), *around)]
    path = write_v3(tmp_path / "a", grid=(2048, 4096), shape=[2048, 4096], codecs=codecs)
    values = noise((2048, 4096), "i2")
    hr.open(path, "r+")[...] = values
    command = f"copy {path} {tmp_path}/b --chunks 512,512 --shards none --codec none --no-sync"
    limit = least_memory(command).replace(" MiB", "")
    assert measured(f"{command} --memory {limit}MiB")[1] <= float(limit) * MIB
    assert_same(read_tensorstore(tmp_path / "b"), values)


def test_a_damaged_inner_index_is_named(tmp_path):
    path = write_v3(tmp_path, grid=[4], codecs=[sharded([4], sharded([2], LITTLE, at="start"))])
    hr.open(path, "r+")[...] = [1, 2, 3, 4]
    (path / "c/0").write_bytes(b"\1" + (path / "c/0").read_bytes()[1:])
    with pytest.raises(hr.DamagedError, match="c/0: the shard index fails its checksum"):
        hr.open(path)[...]


@pytest.mark.parametrize(
    "index", [..., ["bytes", "crc32c"], [CRC], [named("endian"), CRC]], ids=str
)
def test_index_codecs_as_the_drafts_spelled_them(tmp_path, index):
    codec = sharded([2], LITTLE)
    open_tensorstore(write_v3(tmp_path, grid=[4], codecs=[codec]))[...] = [1, 2, 3, 4]
    del codec["configuration"]["index_codecs"], codec["configuration"]["index_location"]
    if index is not ...:
        codec["configuration"]["index_codecs"] = index
    assert hr.open(write_v3(tmp_path, grid=[4], codecs=[codec]))[...].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("shards", [None, (16, 16)])
@pytest.mark.parametrize(
    ("codec", "names"),
    [
        ([DELTA, BIG, ZSTD], ["numcodecs.delta", "bytes", "zstd"]),
        (
            [{"id": "delta", "dtype": "<i4"}, {"id": "shuffle", "elementsize": 4}, {"id": "bz2"}],
            ["numcodecs.delta", "bytes", "numcodecs.shuffle", "numcodecs.bz2"],
        ),
        ([{"id": "fletcher32"}, CRC], ["bytes", "numcodecs.fletcher32", "crc32c"]),
        ([{"id": "crc32c", "location": "start"}], ["bytes", "numcodecs.crc32c"]),
    ],
)
def test_given_codecs_get_their_zarr_v3_names_and_places(tmp_path, shards, codec, names):
    values = ramp((20, 20), "i4")
    hr.copy(values, tmp_path / "a", chunks=(8, 8), shards=shards, codec=codec)
    written = strict_document(tmp_path / "a")["codecs"]
    written = written[0]["configuration"]["codecs"] if shards else written
    assert [codec["name"] for codec in written] == names
    assert_same(read_zarr(tmp_path / "a"), values)


@pytest.mark.parametrize("last", [[], [{"id": "zlib", "level": 1}]])
def test_in_zarr_v2_all_but_the_compressor_are_filters(tmp_path, last):
    values = ramp((20, 20), "i4")
    hr.copy(values, tmp_path / "a", format="zarr2", codec=[DELTA, {"id": "shuffle"}, *last])
    document = strict_document(tmp_path / "a")
    assert [codec["id"] for codec in document["filters"]] == ["delta", "shuffle"]
    assert [document["compressor"]] == (last or [None])
    assert_same(read_zarr(tmp_path / "a"), values)


def test_a_filter_that_zarr_v3_has_no_place_for_is_refused(tmp_path):
    with pytest.raises(ValueError, match="delta must come before"):
        hr.copy(ramp((9,), "i4"), tmp_path / "a", codec=[{"id": "shuffle"}, DELTA])
    assert not (tmp_path / "a").exists()


def nest(depth):
    return sharded(TWO, nest(depth - 1)) if depth else LITTLE


@pytest.mark.parametrize(
    ("codecs", "words"),
    [
        ([DELTA, ROTATE, LITTLE], "'transpose' after 'delta'"),
        ([named("packbits")], "'packbits' is not"),
        ([named("reshape", shape=[-1]), LITTLE], "reshape"),
        ([named("numcodecs.zfpy")], "zfpy"),
        ([sharded(TWO, LITTLE, index=[LITTLE, GZIP])], "index_codecs"),
        ([sharded(FOUR, sharded((3, 2, 2), LITTLE))], "multiple"),
        ([sharded(FOUR, sharded((2, 2), LITTLE))], "2 axes"),
        ([LITTLE, *[CRC] * 16], "at most 16"),
        ([nest(9)], "8 deep"),
    ],
)
def test_a_list_that_we_cannot_follow_is_refused(tmp_path_factory, codecs, words):
    document = {"shape": SHAPE, "data_type": "int32", "codecs": codecs}
    with pytest.raises((hr.DamagedError, hr.UnsupportedError), match=words):
        hr.open(write_v3(tmp_path_factory.mktemp("a"), grid=GRID, **document))


def test_the_deepest_shards_that_we_take_are_written_rightly(tmp_path):
    path = write_v3(tmp_path, grid=FOUR, shape=FOUR, codecs=[nest(8)])
    hr.open(path, "r+")[...] = ramp(FOUR, "i2")
    assert_same(read_tensorstore(path), ramp(FOUR, "i2"))

"""Metadata as people really wrote it, attributes, and the limits."""

import json
import math
import re
import sys
import tempfile

import numpy as np
import pytest
import zarr

import headrace as hr
from cli_process import LAUNCHER, MIB, run
from zarr_documents import LITTLE, named, sharded, strict_document, write_v2, write_v3

PAIR = np.array([1, 2], "<i2")
OPTIONAL = {"name": "later", "must_understand": False}


@pytest.mark.parametrize(
    "members",
    [
        {"zarr_format": "2", "shape": ["4"], "chunks": [2.0]},
        {"order": "f"},
        {"order": ..., "filters": ..., "compressor": ..., "fill_value": ...},
        {"filters": [], "dimension_separator": None},
        {"filters": [None], "compressor": {}},
        {"compressor": {"id": "null"}},
        {"compressor": "none"},
        {"_nczarr_array": {"dimrefs": ["/x"]}, "attributes": {}},
    ],
    ids=repr,
)
def test_loose_zarr_v2_is_read(tmp_path, members):
    assert hr.open(write_v2(tmp_path, {"0": PAIR}, **members))[...].tolist() == [1, 2, 0, 0]


@pytest.mark.parametrize(
    "members",
    [
        {"chunk_key_encoding": "default", "codecs": ["bytes"]},
        {"codecs": []},
        {"codecs": ...},
        {"codecs": [LITTLE, OPTIONAL], "storage_transformers": [OPTIONAL], "other": OPTIONAL},
        {"dimension_names": [], "attributes": None, "extensions": [], "fill_value": None},
    ],
    ids=repr,
)
def test_loose_zarr_v3_is_read(tmp_path, members):
    assert hr.open(write_v3(tmp_path, {"c/0": PAIR}, **members))[...].tolist() == [1, 2, 0, 0]


def test_chunk_shapes_that_zarr_python_let_through(tmp_path):
    assert hr.open(write_v2(tmp_path / "a", chunks=[True])).chunks == (1,)
    assert hr.open(write_v2(tmp_path / "b", {"0": PAIR[:1]}, shape=[], chunks=[1]))[()] == 1
    empty = write_v3(tmp_path / "c", shape=[0], grid=[0], codecs=[sharded([3], LITTLE)])
    assert hr.open(empty).shards == (3,)


@pytest.mark.parametrize(
    ("encoding", "key", "scalar"),
    [
        (named("default"), "c/1/0", "c"),
        (named("default", separator="."), "c.1.0", "c"),
        ("v2", "1.0", "0"),
        (named("v2", separator="/"), "1/0", "0"),
    ],
)
def test_every_key_encoding(tmp_path, encoding, key, scalar):
    keys = {"chunk_key_encoding": encoding}
    path = write_v3(tmp_path / "a", {key: PAIR}, shape=[2, 2], grid=[1, 2], **keys)
    assert hr.open(path)[...].tolist() == [[0, 0], [1, 2]]
    assert hr.open(write_v3(tmp_path / "b", {scalar: PAIR[:1]}, shape=[], grid=[], **keys))[()] == 1


@pytest.mark.parametrize(("separator", "key"), [(".", "0/0"), ("/", "0.0")])
def test_chunks_that_contradict_the_separator_are_not_read_as_fill(tmp_path, separator, key):
    write_v2(tmp_path, {key: PAIR}, shape=[2, 2], chunks=[1, 2], dimension_separator=separator)
    with pytest.raises(hr.DamagedError, match=f"dimension_separator.*named like {key}"):
        hr.open(tmp_path)


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"chunk_key_encoding": named("suffix", suffix=".tif")}, "'suffix'"),
        ({"chunk_key_encoding": ...}, "chunk_key_encoding"),
        ({"chunk_grid": named("hexagonal")}, "'hexagonal'"),
        ({"storage_transformers": [named("concat")]}, "'concat'"),
        ({"offset": 3}, '"offset"'),
        ({"shape": [1] * 33, "grid": [1] * 33}, "at most 32"),
        ({"grid": [0]}, "between 1 and"),
        ({"grid": [2**41]}, "1 TiB"),
        ({"grid": [2**25], "codecs": [sharded([1], LITTLE)]}, r"2\^24"),
        ({"attributes": json.loads('{"a":' * 256 + "1" + "}" * 256)}, "256 deep"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_what_we_lack_or_is_past_a_limit_is_refused(tmp_path_factory, members, words):
    with pytest.raises((hr.DamagedError, hr.UnsupportedError), match=f"zarr.json: .*{words}"):
        hr.open(write_v3(tmp_path_factory.mktemp("a"), **members))


def peak_of(command):
    """How the command ended, and its peak resident size."""
    with tempfile.NamedTemporaryFile("r") as report:
        result = run(command, None, through=[sys.executable, "-I", "-S", LAUNCHER, report.name])
        return result, json.load(report)["peak_memory"]


@pytest.mark.parametrize(
    "members",
    [
        {"grid": [2**24], "codecs": [sharded([1], LITTLE)]},
        {"grid": [2**24], "codecs": [sharded([2**24], sharded([1], LITTLE))]},
        {"grid": [2**33], "codecs": [LITTLE, named("crc32c")]},
    ],
    ids=["index", "inner index", "chunk"],
)
def test_what_cannot_fit_is_refused_before_it_is_allocated(tmp_path, members):
    path = write_v3(tmp_path / "a", {"c/0": b"\0" * 99}, **members)
    for command in (f"copy {path} {tmp_path}/b", f"verify {path}"):
        result, peak = peak_of(f"{command} --memory 64MiB")
        assert result.returncode == 1 and "needs at least" in result.stderr, result.stderr
        assert peak <= 64 * MIB


@pytest.mark.parametrize("item", ["0", '""', "NaN", "1e400", "9" * 20, '{"":[[]]}'])
def test_dense_attributes_are_refused_or_copied_under_the_limit(tmp_path, item):
    text = '{"a": [' + ",".join([item] * (300_000 // len(item + ","))) + "]}"
    command = f"copy {write_v2(tmp_path / 'a', {'.zattrs': text.encode()})} {tmp_path}/b"
    limit = 20 * MIB
    while (outcome := peak_of(f"{command} --memory {limit} --no-sync"))[0].returncode:
        assert outcome[1] <= limit
        limit = int(re.search(r"needs at least (\d+) MiB", outcome[0].stderr)[1]) * MIB
    assert outcome[1] <= limit


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\0")]
)
def test_metadata_as_editors_and_c_programs_save_it(tmp_path, encoding, end):
    file = write_v3(tmp_path, attributes={"unit": "µ\U0001f52c"}) / "zarr.json"
    text = json.dumps(json.loads(file.read_text()), ensure_ascii=False)
    file.write_bytes((text + end).encode(encoding))
    assert dict(hr.open(tmp_path).attrs) == {"unit": "µ\U0001f52c"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b'{"unit": "\xb0C"}', "UTF-8"),
        (b'{"a": 00123456789012345678901234567890}', "not valid JSON"),
        (b'{"a": "\\ud800\\x"}', "not valid JSON"),
        (b"[1]", "not a JSON object"),
    ],
)
def test_unreadable_attributes_are_named(tmp_path, text, words):
    with pytest.raises(hr.DamagedError, match=rf"\.zattrs: .*{words}"):
        hr.open(write_v2(tmp_path, {".zattrs": text}))


ATTRIBUTES = r"""{
  "z": [18446744073709551615, -9223372036854775809, 123456789012345678901234567890, null],
  "floats": [0.1, 1.0, -0.0, 5e-324, 1.7976931348623157e308, 1e400, 1e-400, 0.30000000000000004],
  "text": ["é\ud83d\udd2c", "\u0000\"\\", "\ud800", "a\udc00\ud800\ud83d\udd2cb", "\\ud800", ""],
  "twice": 1, "\udfff": {"b": 1, "a": {}}, "twice": [2], "NaN": "Infinity"
}"""


def test_attributes_survive_reading_copying_and_updating(tmp_path):
    expected = json.loads(ATTRIBUTES)
    path = write_v2(tmp_path / "a", {".zattrs": ATTRIBUTES.encode()})
    assert repr(dict(hr.open(path).attrs)) == repr(expected)
    hr.copy(path, tmp_path / "b")
    array = hr.open(tmp_path / "b", "r+")
    array.attrs.update(new=1, twice=3)
    del array.attrs["NaN"], expected["NaN"]
    expected.update(new=1, twice=3)
    assert repr(strict_document(tmp_path / "b")["attributes"]) == repr(expected)
    assert (tmp_path / "b/zarr.json").read_text().count("twice") == 1


def test_a_bare_nan_is_a_float_when_read_and_a_string_when_copied(tmp_path):
    path = write_v2(tmp_path / "a", {".zattrs": b'{"range": [NaN, null, -Infinity]}'})
    assert repr(hr.open(path).attrs["range"]) == repr([math.nan, None, -math.inf])
    with pytest.warns(hr.HeadraceWarning, match="NaN"):
        hr.copy(path, tmp_path / "b")
    assert strict_document(tmp_path / "b")["attributes"] == {"range": ["NaN", None, "-Infinity"]}


def test_many_attributes_keep_their_order(tmp_path):
    attrs = {f"key {n * 7919 % 5003}": {"n": n} for n in range(5000)}
    hr.create(tmp_path / "a", 1, "u1", attrs={"first": list(attrs.values())}).attrs.update(attrs)
    hr.copy(tmp_path / "a", tmp_path / "b", format="zarr2")
    assert list(zarr.open_array(tmp_path / "b").attrs.asdict().items())[1:] == list(attrs.items())


def test_metadata_past_the_limit_is_refused_unread(tmp_path):
    with open(write_v2(tmp_path) / ".zattrs", "wb") as file:
        file.truncate(2**26 + 1)
    with pytest.raises(hr.UnsupportedError, match=r"\.zattrs: .*at most 64"):
        hr.open(tmp_path)

"""Files that other implementations wrote, and stores with traits that broke other readers."""

import hashlib
import json
import shutil
import subprocess

import numpy as np
import pytest

import headrace as hr
from peers import read_tensorstore, read_zarr
from samples import assert_same

pytestmark = pytest.mark.filterwarnings(
    "ignore::headrace.HeadraceWarning", "ignore::zarr.errors.ZarrUserWarning"
)

# How many arrays the corpus has of each.
FORMATS = {"zarr2": 193, "zarr3": 120, "hdf5": 54, "n5": 14, "tiff": 9}
CASES = {"v2": 17, "v3": 8, "n5": 2, "nc4": 2, "tiff": 2, "zip": 1}


def digest(values):
    values = np.asarray(values)
    if values.dtype.kind in "OSTU":
        items = (item.encode() if isinstance(item, str) else item for item in values.flat)
        return hashlib.sha256(b"\n".join(items)).hexdigest()
    return hashlib.sha256(values.astype(values.dtype.newbyteorder("<")).tobytes()).hexdigest()


def type_name(array):
    dtype = array.dtype
    if dtype.names:
        return ",".join(dtype[name].name for name in dtype.names)
    return {"T": "string", "O": "bytes", "S": dtype.str[1:], "U": dtype.str[1:]}.get(
        dtype.kind, dtype.name
    )


def check_each(shared, format, check):
    """Reports every array that fails, not only the first."""
    entries = map(json.loads, (shared / "corpus/arrays.jsonl").read_text().splitlines())
    entries = [entry for entry in entries if entry["format"] == format]
    wrong = {}
    for number, entry in enumerate(entries):
        try:
            check(shared / "corpus" / entry["path"], entry, str(number))
        except (AssertionError, hr.Error, ValueError) as error:
            wrong[entry["path"]] = str(error)
    assert wrong == {}
    assert len(entries) == FORMATS[format]


@pytest.mark.parametrize("format", FORMATS)
def test_each_array_gives_its_hash(shared, format):
    def check(source, entry, name):
        array = hr.open(source)
        assert (list(array.shape), type_name(array)) == (entry["shape"], entry["dtype"])
        assert digest(array[...]) == entry["sha256"]

    check_each(shared, format, check)


@pytest.mark.parametrize("format", FORMATS)
def test_each_array_keeps_its_hash_in_a_plain_copy(shared, tmp_path, format):
    def check(source, entry, name):
        hr.copy(source, tmp_path / name, sync=False)
        copied = hr.open(tmp_path / name)
        assert (copied.format, type_name(copied)) == ("zarr3", entry["dtype"])
        assert digest(copied[...]) == entry["sha256"], "by headrace"
        assert digest(read_zarr(tmp_path / name)) == entry["sha256"], "by zarr-python"

    check_each(shared, format, check)


def read_by_peer(path):
    is_number = hr.open(path).dtype.kind in "biufc"
    return read_tensorstore(path) if is_number else read_zarr(path)


@pytest.mark.parametrize("format", FORMATS)
def test_the_command_converts_each_array_to_shards_and_keeps_its_hash(shared, tmp_path, format):
    command = shutil.which("headrace")
    assert command, "the headrace executable is not on PATH"

    def check(source, entry, name):
        options = ["--format", "zarr3", "--shards", "auto", "--no-sync", "--quiet"]
        result = subprocess.run(
            [command, "copy", source, tmp_path / name, *options], capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        copied = hr.open(tmp_path / name)
        assert list(copied.shape) == entry["shape"] and (copied.shards or not copied.shape)
        assert digest(copied[...]) == entry["sha256"], "by headrace"
        assert digest(read_by_peer(tmp_path / name)) == entry["sha256"], "by a peer"

    check_each(shared, format, check)


@pytest.mark.parametrize("format", FORMATS)
def test_each_array_keeps_its_hash_in_other_chunks(shared, tmp_path, format):
    def check(source, entry, name):
        chunks = [n // 3 + 1 for n in entry["shape"]]
        shards = [2 * n for n in chunks] or None
        hr.copy(
            source, tmp_path / name, chunks=chunks, shards=shards, codec="blosc-lz4", sync=False
        )
        assert digest(read_by_peer(tmp_path / name)) == entry["sha256"]

    check_each(shared, format, check)


def load_cases(shared, kind):
    for folder in sorted((shared / "cases").glob(f"{kind}_*")):
        case = json.loads((folder / "case.json").read_text())
        yield folder, folder / case["path"], case


def assert_equal(actual, expected):
    """A .npy file holds strings of any length as fixed text."""
    if actual.dtype.kind == "T":
        assert actual.tolist() == expected.tolist()
    else:
        assert_same(actual, expected)


@pytest.mark.parametrize("kind", CASES)
def test_each_awkward_store_is_read_and_converted(shared, tmp_path, kind):
    cases = list(load_cases(shared, kind))
    for folder, source, case in cases:
        expected = np.load(folder / case["expected"])
        assert_equal(hr.open(source)[...], expected)
        assert hr.verify(source), folder.name
        for shards in ("keep", "auto"):
            target = tmp_path / f"{folder.name}-{shards}"
            hr.copy(source, target, shards=shards, sync=False)
            assert_equal(hr.open(target)[...], expected)
            assert_equal(np.asarray(read_zarr(target)), expected)
            assert_equal(np.asarray(read_by_peer(target)), expected)
    assert len(cases) == CASES[kind]


def test_each_broken_store_gets_an_error_that_names_the_cause(shared, tmp_path):
    cases = list(load_cases(shared, "bad"))
    for number, (folder, source, case) in enumerate(cases):
        for codec in (None, "keep", "zstd:2"):
            target = tmp_path / f"{number}-{codec}"
            with pytest.raises((hr.DamagedError, hr.UnsupportedError)) as caught:
                hr.copy(source, target, codec=codec) if codec else hr.open(source)[...]
            message = str(caught.value).replace(folder.name, "")
            assert all(word in message for word in case["error_mentions"]), message
            with pytest.raises(hr.Error):
                hr.open(target)
    assert len(cases) == 7

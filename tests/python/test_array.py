"""Creating and opening arrays, their properties, attributes, resizing and pickling."""

import copy
import importlib.resources
import math
import os
import pickle
import re
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from headrace._location import display_name
from peers import assert_everyone_reads
from samples import assert_same, files_under, ramp, stored

both_formats = pytest.mark.parametrize("format", ["zarr3", "zarr2"])


def test_the_package_is_typed_and_has_the_projects_version():
    project = (Path(__file__).parents[2] / "CMakeLists.txt").read_text()
    assert hr.__version__ == re.search(r"project\(headrace VERSION (\S+)", project)[1]
    for name in ("py.typed", "_native/__init__.pyi"):
        assert (importlib.resources.files(hr) / name).is_file()


@pytest.mark.parametrize("dims", ["zyx", "z, y, x", ["z", "y", "x"]])
def test_the_names_of_axes_may_be_one_string(path, dims):
    assert hr.create(path, (2, 3, 4), "u1", dims=dims).dims == ("z", "y", "x")


def test_an_array_describes_itself_as_it_was_created(path):
    made = hr.create(
        path,
        shape=(100, 512),
        dtype="u2",
        chunks=(10, 64),
        shards=(100, 512),
        codec="blosc-lz4:5",
        format="zarr3",
        fill_value=7,
        dims=("t", None),
        attrs={"unit": "counts"},
    )
    for a in (made, hr.open(str(path)), hr.open(path.as_uri())):
        assert (a.shape, a.chunks, a.shards) == ((100, 512), (10, 64), (100, 512))
        assert (a.dtype, a.codec, a.format) == (np.uint16, "blosc-lz4:5", "zarr3")
        assert (a.ndim, a.size, a.nbytes, len(a)) == (2, 51200, 102400, 100)
        assert (a.dims, a.attrs) == (("t", None), {"unit": "counts"})
        assert_same(a.fill_value, np.uint16(7))
        assert path.as_posix() in repr(a) and "(100, 512)" in repr(a)


def test_the_defaults_are_blosc_zstd_in_chunks_near_a_mebibyte(path):
    a = hr.create(path, (3000, 3000, 3000), "f4")
    assert (a.format, a.codec, a.shards, a.dims) == ("zarr3", "blosc-zstd:1", None, None)
    assert 2**19 <= math.prod(a.chunks) * 4 <= 2**21
    assert list(files_under(path)) == ["zarr.json"]


def test_none_means_no_compression_and_one_chunk(path):
    values = ramp((30, 40), "u2")
    stored(path, values, chunks=None, codec=None)
    assert (path / "c/0/0").read_bytes() == values.astype("<u2").tobytes()


def test_numpy_can_use_an_array_directly(path):
    values = ramp((4, 5), "i2")
    array = stored(path, values)
    assert_same(np.asarray(array), values)
    assert_same(np.array(array, "f8"), values.astype("f8"))
    assert_same(np.stack(list(array)), values)
    with pytest.raises(ValueError, match="copy"):
        array.__array__(copy=False)


@pytest.mark.parametrize(
    "name",
    [
        b"-x",
        "größe 測定 [1] #%20.zarr".encode(),
        *(
            pytest.param(name, marks=pytest.mark.posix("Windows forbids the name"))
            for name in (b"caf\xe9", "größe 測定 [1] #?%20.zarr".encode(), b"a\nb")
        ),
    ],
)
def test_any_file_name_works(tmp_path, name):
    raw = os.path.join(os.fsencode(tmp_path), name)
    values = ramp((9,), "u2")
    hr.copy(stored(raw, values), raw + b"2", chunks=4)
    assert sorted(os.listdir(os.fsencode(tmp_path))) == [name, name + b"2"]
    array = pickle.loads(pickle.dumps(hr.open(Path(os.fsdecode(raw + b"2")))))
    assert_same(array[:], values)
    assert repr(array).isprintable()


def test_an_array_in_memory_can_be_opened_again_by_its_name(path):
    values = ramp((20, 20), "f4")
    stored("memory://test_array/a", values, chunks=(3, 7), shards=(6, 14), overwrite=True)
    hr.copy("memory://test_array/a", path)
    assert_everyone_reads(path, values)


def test_a_relative_path_outlives_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    array = hr.create("a.zarr", 3, "u1")
    monkeypatch.chdir("/")
    pickle.loads(pickle.dumps(array))[0] = 1
    hr.copy(np.uint8([2]), array, at=1)
    array[2] = 3
    assert hr.open(tmp_path / "a.zarr")[:].tolist() == [1, 2, 3]


def test_a_pickled_array_keeps_its_mode(path):
    stored(path, np.arange(3))
    for clone in (pickle.loads(pickle.dumps(hr.open(path))), copy.deepcopy(hr.open(path))):
        assert clone[2] == 2
        with pytest.raises(PermissionError):
            clone[0] = 1


def test_an_address_is_shown_without_its_secrets():
    assert display_name(b"https://me:p@ss@host/a.zarr?sig=1#x") == "https://host/a.zarr"
    assert display_name(b"/data/me@lab/what?.zarr") == "/data/me@lab/what?.zarr"


def test_read_async_gives_futures(path):
    values = ramp((64, 50), "i4")
    array = stored(path, values, chunks=(5, 20))
    out = np.zeros_like(values)
    futures = [array.read_async(np.s_[row], out=out[row]) for row in range(64)]
    assert all(isinstance(future, Future) for future in futures)
    assert_same(np.stack([future.result() for future in futures]), values)
    assert_same(out, values)
    with pytest.raises(IndexError):
        array.read_async(64)
    (path / "c/0/0").write_bytes(b"broken")
    assert isinstance(array.read_async().exception(), hr.DamagedError)


@both_formats
def test_attributes_are_stored_at_once(path, format):
    array = hr.create(path, 3, "u1", format=format, dims=["x"])
    attrs = array.attrs
    attrs["unit"] = "µm \x00 \U0001f52c"
    attrs.update({"scale": np.float32(0.5), "gone": 1}, origin=np.arange(2), none=None)
    del attrs["gone"]
    expected = {"unit": "µm \x00 \U0001f52c", "scale": 0.5, "origin": [0, 1], "none": None}
    assert attrs == array.attrs == hr.open(path).attrs == expected
    attrs["origin"].append(2)
    assert pickle.loads(pickle.dumps(attrs)) == expected
    with pytest.raises(KeyError):
        del attrs["gone"]
    attrs.clear()
    assert (hr.open(path).attrs, hr.open(path).dims) == ({}, ("x",))


def test_a_nested_attribute_is_replaced_not_merged(path):
    array = hr.create(path, 3, "u1", attrs={"a": {"x": 1}})
    array.attrs["a"] = {"y": None}
    assert hr.open(path).attrs == {"a": {"y": None}}


@both_formats
def test_an_older_handle_does_not_undo_a_newer_change(path, format):
    first, second = hr.create(path, 3, "u1", format=format), hr.open(path, "r+")
    first.attrs["a"] = 1
    second.resize(9)
    first.attrs["b"] = 2
    assert (hr.open(path).shape, hr.open(path).attrs) == ((9,), {"a": 1, "b": 2})


def test_threads_share_a_handle_while_it_changes(path):
    array = stored(path, np.arange(8), chunks=3)

    def work(number):
        array.attrs[f"key{number}"] = number
        array.resize(8 + number % 3)
        return array[:8].tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(24))) == [list(range(8))] * 24
    assert array.attrs == hr.open(path).attrs == {f"key{n}": n for n in range(24)}


@pytest.mark.parametrize("layout", [{"format": "zarr2"}, {}, {"shards": (8, 6)}])
@pytest.mark.parametrize("smaller", [(5, 7), (8, 6), (0, 11), (20, 1)])
def test_what_a_resize_cuts_off_is_fill_when_it_grows_again(path, layout, smaller):
    values = ramp((13, 11), "i2")
    array = stored(path, values, chunks=(4, 3), fill_value=-1, **layout)
    array.resize(smaller)
    assert array.shape == hr.open(path).shape == smaller
    array.resize((21, 12))
    expected = np.full((21, 12), -1, "i2")
    kept = np.s_[: min(smaller[0], 13), : min(smaller[1], 11)]
    expected[kept] = values[kept]
    assert_everyone_reads(path, expected)


def test_an_empty_array_grows_by_appending(path):
    values = ramp((10, 4), "f8")
    array = hr.create(path, (0, 4), "f8")
    for row in values:
        array.resize((len(array) + 1, 4))
        array[-1] = row
    assert_everyone_reads(path, values)


@pytest.mark.parametrize("layout", [{"format": "zarr2"}, {}, {"shards": 4}])
def test_chunks_that_hold_only_fill_are_not_stored(path, layout):
    array = hr.create(path, 8, "f4", chunks=2, fill_value=np.nan, **layout)
    empty = files_under(path).keys()
    array[:] = 1
    array[:5] = np.nan
    array[5:] = np.nan
    assert files_under(path).keys() == empty


def test_negative_zero_is_not_taken_for_a_fill_of_zero(path):
    assert_same(stored(path, np.full(4, -0.0))[:], np.full(4, -0.0))


@both_formats
def test_overwrite_leaves_nothing_of_the_old_array(path, format):
    stored(path, np.arange(1, 9), chunks=2, attrs={"old": 1}, format="zarr2")
    hr.create(path, 8, "i8", chunks=2, format=format, overwrite=True)
    assert hr.open(path).attrs == {}
    assert_everyone_reads(path, np.zeros(8, "i8"))

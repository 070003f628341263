"""Bad input gets an error that names the cause, of a class that a Python user would catch."""

import errno
import logging
import os
import pickle
import warnings

import numpy as np
import pytest

import headrace as hr
from children import run_python
from samples import assert_same, files_under, noise, ramp, stored


def raises(builtin, words, function, *arguments, **options):
    with pytest.raises(builtin, match=words) as caught:
        function(*arguments, **options)
    error = caught.value
    assert isinstance(error, hr.Error)
    clone = pickle.loads(pickle.dumps(error))
    assert (type(clone), str(clone)) == (type(error), str(error))
    return clone


def test_a_missing_array_is_a_file_not_found_error(tmp_path, path):
    raises(FileNotFoundError, "a.zarr", hr.open, path)
    raises(FileNotFoundError, tmp_path.name, hr.open, tmp_path)
    raises(FileNotFoundError, "a.zarr", hr.copy, path, tmp_path / "b")
    raises(FileNotFoundError, "a.zarr", hr.verify, path)
    raises(FileNotFoundError, "a.zarr", hr.copy, np.arange(3), path, at=0)
    assert os.listdir(tmp_path) == []


def test_the_keys_of_a_dict_are_not_taken_for_an_offset(path):
    array = hr.create(path, (10, 10), "u2")
    raises(
        TypeError, "axis must be a string", hr.copy, np.ones((1, 1), "u2"), array, at={0: 7, 1: 5}
    )
    assert not array[:].any()


@pytest.mark.posix("names a file in Latin-1")
def test_a_message_is_safe_to_print(tmp_path):
    error = raises(FileNotFoundError, "red", hr.open, os.fsencode(tmp_path) + b"/\x1b[31mred\xff")
    assert str(error).isprintable()


@pytest.mark.parametrize(
    ("arguments", "builtin", "words"),
    [
        ({"shape": (-1, 4)}, ValueError, "shape"),
        ({"shape": (1.5, 4)}, TypeError, "shape"),
        ({"shape": {100, 3}}, TypeError, "in order"),
        ({"shape": (2**64, 4)}, ValueError, "shape"),
        ({"shape": (2**62, 2**62)}, ValueError, "shape"),
        ({"dtype": [("a", "u1", (2,))]}, ValueError, "Zarr v2"),
        ({"dtype": "nonsense"}, TypeError, "nonsense"),
        ({"chunks": (0, 4)}, ValueError, "chunk"),
        ({"chunks": (-2, 4)}, ValueError, "chunk"),
        ({"chunks": (4,)}, ValueError, "chunk"),
        ({"chunks": (2**40, 2**40)}, ValueError, "chunk"),
        ({"chunks": "big"}, ValueError, "big"),
        ({"chunks": (3, 4), "shards": (8, 8)}, ValueError, "multiple"),
        ({"chunks": (4, 4), "shards": (8, 8), "format": "zarr2"}, ValueError, "shard"),
        ({"format": "zarr4"}, ValueError, "zarr4"),
        ({"codec": "magic"}, ValueError, "magic"),
        ({"codec": "gzip:99"}, ValueError, "level"),
        ({"codec": "zstd:fast"}, ValueError, "fast"),
        ({"codec": [{"name": "magic"}]}, ValueError, "magic"),
        ({"codec": 5}, TypeError, "codec"),
        ({"fill_value": 256}, ValueError, "256"),
        ({"fill_value": np.int64(-1)}, ValueError, "-1"),
        ({"fill_value": 1.5}, ValueError, "1.5"),
        ({"fill_value": np.nan}, ValueError, "nan"),
        ({"fill_value": 1e300, "dtype": "f4"}, ValueError, "300"),
        ({"fill_value": 1j, "dtype": "f4"}, ValueError, "1j"),
        ({"fill_value": [1, 2]}, ValueError, "fill"),
        ({"dims": ("x",)}, ValueError, "name"),
        ({"dims": {"y", "x"}}, TypeError, "in order"),
        ({"dims": 2}, TypeError, "in order"),
        ({"dims": (1, 2)}, TypeError, "name"),
        ({"attrs": {1: 2}}, TypeError, "attribute"),
        ({"attrs": {"a": object()}}, TypeError, "JSON"),
        ({"attrs": {"a": "\ud800"}}, ValueError, "Unicode"),
        ({"storage_options": {"anon": True}}, ValueError, "anon"),
        ({"storage_options": {"anon": [1]}}, TypeError, "anon"),
        ({"storage_options": {"credentials": "key"}}, TypeError, "callable"),
    ],
)
def test_a_refused_create_leaves_the_old_array_alone(path, arguments, builtin, words):
    stored(path, np.arange(3))
    before = files_under(path)
    arguments = {"shape": (8, 8), "dtype": "u1", "overwrite": True} | arguments
    raises(builtin, words, hr.create, path, **arguments)
    assert files_under(path) == before


@pytest.mark.parametrize(
    ("options", "builtin", "words"),
    [
        ({"overwrite": False}, FileExistsError, "overwrite"),
        ({"memory": "1KiB"}, MemoryError, "at least"),
        ({"memory": "lots"}, ValueError, "lots"),
        ({"memory": -1}, ValueError, "memory"),
        ({"memory": 0}, ValueError, "memory"),
        ({"threads": 0}, ValueError, "threads"),
        ({"threads": 2**40}, ValueError, "threads"),
        ({"chunks": (3, 4), "shards": (8, 8)}, ValueError, "multiple"),
        ({"select": np.s_[8]}, IndexError, "outside axis 0"),
        ({"select": np.s_[::-1]}, ValueError, "backwards"),
        ({"select": [1, 2]}, IndexError, "index arrays"),
        ({"at": (3, 0), "overwrite": False}, IndexError, "10"),
        ({"at": (0, 0, 0), "overwrite": False}, ValueError, "need as many axes"),
        ({"at": (0, 0), "overwrite": False, "chunks": (2, 2)}, ValueError, "own format, chunks"),
        ({"chunk": (4, 4)}, TypeError, "'chunk'"),
        ({"progress": "yes"}, TypeError, "progress"),
    ],
)
@pytest.mark.parametrize("job", [hr.copy, hr.plan])
def test_a_refused_copy_leaves_the_destination_alone(tmp_path, job, options, builtin, words):
    stored(tmp_path / "src", ramp((8, 8), "u2"))
    stored(tmp_path / "dst", ramp((10, 10), "u2"))
    before = files_under(tmp_path)
    raises(builtin, words, job, tmp_path / "src", tmp_path / "dst", **{"overwrite": True} | options)
    assert files_under(tmp_path) == before


@pytest.mark.posix("makes a symbolic link")
def test_overwrite_spares_the_source_and_folders_that_are_not_arrays(tmp_path, path):
    stored(path, np.arange(3))
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/draft.tex").write_text("years of work")
    (tmp_path / "link").symlink_to(path)
    before = files_under(tmp_path)
    for name in ("thesis", "thesis/draft.tex", "a.zarr", "a.zarr/c/new", "link", "."):
        with pytest.raises(hr.Error):
            hr.copy(path, tmp_path / name, overwrite=True)
    raises(FileExistsError, "thesis", hr.create, tmp_path / "thesis", 3, "u1", overwrite=True)
    assert files_under(tmp_path) == before


def test_a_read_only_array_refuses_every_change(path):
    stored(path, np.arange(3), attrs={"a": 1})
    array, before = hr.open(path), files_under(path)
    raises(PermissionError, r"r\+", array.__setitem__, 0, 1)
    raises(PermissionError, r"r\+", array.resize, 5)
    raises(PermissionError, r"r\+", array.attrs.update, b=2)
    raises(PermissionError, r"r\+", array.attrs.pop, "a")
    raises(PermissionError, r"r\+", hr.copy, np.arange(3), array)
    assert files_under(path) == before


def test_wrong_arguments_are_named(path):
    array = stored(path, np.zeros((2, 3), "u2"))
    raises(FileExistsError, "overwrite", hr.create, path, 3, "u1")
    raises(ValueError, "mode", hr.open, path, "w")
    raises(TypeError, "location", hr.open, None)
    raises(ValueError, "empty", hr.open, "")
    raises(ValueError, "NUL", hr.open, "a\0b")
    raises(ValueError, "gopher", hr.open, "gopher://127.0.0.1/a")
    raises(ValueError, r"\(3, 2\)", array.read, out=np.empty((3, 2), "u2"))
    raises(ValueError, "int16", array.read, out=np.empty((2, 3), "i2"))
    raises(ValueError, "read-only", array.read, out=np.broadcast_to(np.uint16(0), (2, 3)))
    raises(TypeError, "list", array.read, out=[])
    raises(ValueError, r"\(4,\)", array.__setitem__, 0, np.arange(4))
    raises(ValueError, "shape|axes", array.resize, (2, 3, 4))
    raises(ValueError, "shape", array.resize, (2, -3))
    raises(ValueError, "float32", hr.copy, np.ones((2, 3), "f4"), array)
    raises(ValueError, "dst_options", hr.copy, array[:], array, dst_options={"anon": True})
    raises(ValueError, "threads", hr.configure, threads=-1)


@pytest.mark.parametrize("codec", [None, "blosc-lz4", "zstd", "gzip"])
@pytest.mark.parametrize("shards", [None, 2000])
def test_a_cut_object_is_named_and_its_neighbours_still_read(tmp_path, path, codec, shards):
    values = ramp((4000,), "u2")
    array = stored(path, values, chunks=1000, shards=shards, codec=codec)
    os.truncate(path / "c/1", (path / "c/1").stat().st_size - 9)
    raises(hr.DamagedError, "c/1", array.read)
    assert_same(array[:1000], values[:1000])
    raises(hr.DamagedError, "c/1", hr.copy, path, tmp_path / "b")
    with pytest.raises(hr.Error):
        hr.open(tmp_path / "b")


@pytest.mark.posix("sets a resource limit")
def test_a_failed_write_keeps_its_errno_and_the_old_values(path):
    values = noise((100_000,), "u1")
    stored(path, values)
    before = files_under(path)
    code = """
        import pickle, resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        try:
            hr.open(sys.argv[1], "r+")[0] = 1
        except OSError as error:
            print(isinstance(error, hr.Error), pickle.loads(pickle.dumps(error)).errno, error)
    """
    output = run_python(code, path)
    assert output.startswith(f"True {errno.EFBIG} ") and str(path) in output
    assert files_under(path) == before


def test_a_warning_points_at_the_caller_and_can_be_made_an_error(tmp_path, path):
    # Zarr v2 cannot leave one axis without a name.
    stored(path, ramp((4, 4), "u2"), dims=("y", None))
    with pytest.warns(hr.HeadraceWarning, match="name") as caught:
        hr.copy(path, tmp_path / "b", format="zarr2")
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.raises(hr.HeadraceWarning), warnings.catch_warnings(action="error"):
        hr.copy(path, tmp_path / "c", format="zarr2")
    assert not (tmp_path / "c").exists()


def test_other_messages_go_to_logging(path, caplog):
    hr.copy(np.arange(9), path)
    assert caplog.records == []
    with caplog.at_level(logging.DEBUG, "headrace"):
        hr.copy(np.arange(9), path, overwrite=True)
    assert {record.name for record in caplog.records} == {"headrace"}


@pytest.mark.parametrize("name", [name for name in hr.__all__ if name.endswith("Error")])
def test_an_error_can_be_rebuilt_as_dask_does_it(name):
    kind = getattr(hr, name)
    assert type(kind.__new__(kind, "text")) is kind

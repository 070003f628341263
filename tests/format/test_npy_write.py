"""Writing .npy files, which NumPy then reads."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

import headrace as hr
from children import finish, start_python
from executable import headrace, measured

MIB = 1 << 20
VALUES = np.random.default_rng(0).integers(1, 999, (5, 700, 301), "u2")


@pytest.fixture
def path(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out/a.npy"


@pytest.fixture
def source(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=VALUES, chunks=(2, 300, 100))
    return tmp_path / "a.zarr"


def alone(path):
    return os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("select", [np.s_[...], np.s_[1:, 7, ::3], np.s_[1, 2, 3], np.s_[:0]])
def test_a_copy_is_what_numpy_would_save(source, path, select):
    hr.copy(source, path, select=select, verify=True)
    assert_array_equal(np.load(path), VALUES[select], strict=True)
    assert path.stat().st_size == 128 + VALUES[select].nbytes
    assert alone(path)


@pytest.mark.parametrize("dtype", ["?", ">f8", "c16", "S3", "U4", "M8[us]"])
def test_from_memory_in_any_order(path, dtype):
    values = VALUES[:, :20, :9].astype(dtype).T
    hr.copy(values, path.with_suffix(".bin"), format="npy")
    assert_array_equal(np.load(path.with_suffix(".bin"), mmap_mode="r"), values)


@pytest.mark.filterwarnings("ignore:npy has no fill value")
@pytest.mark.parametrize("fill", [0, 7, None])
@pytest.mark.parametrize("way", ["new", "memory", "at"])
def test_absent_chunks_come_out_as_the_fill_value(tmp_path, path, fill, way):
    layout = {"shape": (3, 700_000), "chunks": (1, 700_000), "dtype": "u1", "zarr_format": 2}
    zarr.create_array(tmp_path / "b.zarr", fill_value=fill, **layout)[1, :5] = 3
    expected = np.full((3, 700_000), fill or 0, "u1")
    expected[1, :5] = 3
    if way == "at":
        np.save(path, np.ones_like(expected))
    target = f"memory://{path}" if way == "memory" else path
    hr.copy(tmp_path / "b.zarr", target, at=(0, 0) if way == "at" else None, verify=True)
    assert np.array_equal(hr.open(target)[...] if way == "memory" else np.load(path), expected)


def test_a_sparse_source_costs_only_its_data(tmp_path, path):
    zarr.create_array(tmp_path / "b.zarr", shape=(2**15, 2**17), chunks=(1, 2**16), dtype="u1")[
        9
    ] = 1
    assert hr.copy(tmp_path / "b.zarr", path).bytes_written <= MIB
    assert np.load(path, mmap_mode="r")[8:11, -1].tolist() == [0, 1, 0]
    path.unlink()


def test_columns_become_rows_within_the_limit(tmp_path, path):
    values = np.add.outer(np.arange(4096, dtype="u4") << 12, np.arange(4096, dtype="u4"))
    hr.copy(values, tmp_path / "b.zarr", chunks=(4096, 64), codec="zstd:1", sync=False)
    stats = measured("copy", tmp_path / "b.zarr", path, "--memory=48MiB", "--no-sync")
    assert stats["peak_memory"] < 48 * MIB
    assert np.array_equal(np.load(path, mmap_mode="r"), values)
    path.unlink()


def test_a_dry_run_writes_nothing(source, path):
    assert "npy" in headrace("copy", source, path, "--dry-run").stdout
    assert os.listdir(path.parent) == []


def test_only_a_npy_file_is_replaced_and_only_if_asked(source, path):
    np.save(path, [1, 2])
    with pytest.raises(FileExistsError, match="Use overwrite"):
        hr.copy(source, path)
    with pytest.raises(ValueError, match="overlap"):
        hr.copy(path, f"{path.parent}/../out/a.npy", overwrite=True)
    hr.copy(source, path, overwrite=True)
    assert_array_equal(np.load(path), VALUES)

    path.write_text("notes")
    with pytest.raises(FileExistsError, match="left alone"):
        hr.copy(source, path, overwrite=True)
    with pytest.raises(FileExistsError, match="left alone"):
        hr.copy(VALUES, source, format="npy", overwrite=True)
    assert path.read_text() == "notes"
    assert alone(path)


def test_a_link_is_written_through(source, path):
    np.save(path, [1])
    link = source.with_name("link.npy")
    link.symlink_to(path)
    hr.copy(source, link, overwrite=True)
    assert_array_equal(np.load(path), VALUES)


@pytest.mark.parametrize("option", ["--chunks=1,9,9", "--shards=auto", "--codec=zstd"])
def test_a_layout_is_refused(source, path, option):
    assert (
        "has no chunks, shards or codec" in headrace("copy", source, path, option, status=2).stderr
    )


def test_what_it_cannot_hold(tmp_path, path):
    with pytest.raises(hr.UnsupportedError, match="variable length"):
        hr.copy(hr.create(tmp_path / "s.zarr", 3, str), path)
    with pytest.warns(hr.HeadraceWarning) as seen:
        hr.copy(hr.create(tmp_path / "b.zarr", 3, "u1", dims="x", attrs={"a": 1}), path)
    assert len(seen) == 2
    array = hr.open(path, "r+")
    with pytest.raises(hr.UnsupportedError, match="resized"):
        array.resize(4)
    with pytest.raises(hr.UnsupportedError, match="no attributes"):
        array.attrs["a"] = 1
    with pytest.raises(hr.UnsupportedError, match="local disk"):
        hr.create("memory://a.npy", 3, "u1")


@pytest.mark.parametrize("change", [False, True])
def test_a_failed_copy_leaves_the_old_file_and_resumes(source, path, change):
    np.save(path, [1, 2])
    chunk = source / "c/2/2/3"
    valid, times = chunk.read_bytes(), chunk.stat()
    chunk.write_bytes(bytes(len(valid)))
    os.utime(chunk, ns=(times.st_atime_ns, times.st_mtime_ns))
    with pytest.raises(hr.DamagedError):
        hr.copy(source, path, overwrite=True, threads=1, sync=False)
    assert np.load(path).tolist() == [1, 2]
    chunk.write_bytes(valid)
    os.utime(chunk, ns=(times.st_atime_ns, times.st_mtime_ns))
    if change:
        zarr.open_array(source)[:2] = 0
    stats = hr.copy(source, path, overwrite=True)
    assert (stats.objects_skipped > 0) != change
    assert_array_equal(np.load(path), zarr.open_array(source)[:])
    assert alone(path)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_copy_shows_no_file_and_runs_again(source, path, number):
    code = """
        def wait(progress):
            print(flush=True)
            sys.stdin.read()
        hr.copy(*sys.argv[1:], progress=wait)
    """
    with start_python(code, source, path) as child:
        child.stdout.readline()
        with pytest.raises(hr.UnfinishedError, match="another process"):
            hr.copy(source, path)
        child.send_signal(number)
        child.communicate()
    assert not path.exists()
    assert "unfinished" in headrace("info", path).stdout
    assert not hr.verify(path)
    hr.copy(source, path)
    assert_array_equal(np.load(path), VALUES)
    assert alone(path)


@pytest.mark.parametrize("fill", [0, 5])
def test_create(path, fill):
    array = hr.create(path, (3, 4), "i4", fill_value=fill)
    array[1, 1:] = [1, 2, 3]
    expected = [[fill] * 4, [fill, 1, 2, 3], [fill] * 4]
    assert np.load(path).tolist() == array[...].tolist() == expected
    assert alone(path)


@pytest.mark.parametrize(("dtype", "order"), [("<u2", "C"), (">u2", "F")])
def test_assignment_changes_nothing_else(source, path, dtype, order):
    model = np.array(VALUES, dtype, order=order)
    np.save(path, model)
    array, inode = hr.open(path, "r+"), path.stat().st_ino
    for k, pick in enumerate(
        [np.s_[1:4], np.s_[2, 3, 4], np.s_[..., 7], np.s_[::-2, 9::50], np.s_[:, 1:, 5::4]]
    ):
        array[pick] = model[pick] = (VALUES[pick] + 1) * k
        assert np.array_equal(np.load(path), model)
    array[...] = hr.open(source)
    assert np.array_equal(array[...], VALUES)
    assert path.stat().st_ino == inode


def test_at(source, path):
    np.save(path, np.zeros((7, 800, 400), "u2"))
    headrace("copy", source, path, "--at=1,50,9", "--verify")
    assert np.array_equal(np.load(path), np.pad(VALUES, [(1, 1), (50, 50), (9, 90)]))
    assert alone(path)


def test_concurrent_writers_of_interleaved_values_lose_nothing(path):
    array = hr.create(path, (200, 400), "u1")
    code = """
        array = hr.open(sys.argv[1], "r+")
        hr.configure(sync=False)
        print(flush=True)
        for row in range(200):
            array[row, int(sys.argv[2]) :: 4] = 1
    """
    children = [start_python(code, path, first) for first in (0, 1)]
    for child in children:
        child.stdout.readline()

    def write(first):
        for row in range(0, 200, 10):
            array[row : row + 10, first::4] = 1

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, (2, 3)))
    for child in children:
        finish(child)
    assert np.load(path).all()


def test_a_copy_that_fails_while_tidying_up_runs_again(source, path):
    journal = path.with_name(".a.npy.headrace") / ".headrace-create.json"

    def spoil(progress):
        if progress.activity == "verifying" and journal.is_file():
            journal.unlink()
            journal.mkdir()

    with pytest.raises(hr.StorageError, match="cannot remove"):
        hr.copy(source, path, verify=True, progress=spoil)
    journal.rmdir()
    assert_array_equal(np.load(path), VALUES)
    with pytest.raises(FileExistsError):
        hr.copy(source, path, select=0)
    hr.copy(source, path)
    assert alone(path)

"""Repeated small reads come from memory, and never show what has been overwritten."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zarr

import headrace as hr
from children import run_python
from counting import counted, decoded
from samples import assert_same, noise, ramp, stored

pytestmark = pytest.mark.usefixtures("without_sync")

OLD, NEW = noise((64, 64), "u2", 1), noise((64, 64), "u2", 2)
LAYOUT = {"chunks": (16, 16), "codec": "zstd:1"}
WINDOW = np.s_[10:20, 10:20]


@pytest.mark.parametrize("shards", [None, (32, 64)])
def test_a_viewer_that_pans_over_known_chunks_of_an_immutable_array_makes_no_request(
    web, path, shards
):
    stored(path, OLD, shards=shards, **LAYOUT)
    array = hr.open(f"{web.url}/a.zarr", storage_options={"immutable": True})
    assert_same(array[WINDOW], OLD[WINDOW])
    web.log.clear()
    for selection in (WINDOW, np.s_[:32:5, 31::-3], np.s_[3, 4]):
        assert_same(array[selection], OLD[selection])
    assert_same(array.vindex[[1, 30], [30, 1]], OLD[[1, 30], [30, 1]])
    assert web.log == []
    assert_same(array[10:40, 10:20], OLD[10:40, 10:20])
    assert len(web.log) == 2


@pytest.mark.parametrize("where", ["a.zarr", "a.n5", "memory://cached"])
def test_a_local_chunk_is_decoded_once(tmp_path, where):
    array = stored(where if "://" in where else tmp_path / where, OLD, overwrite=True, **LAYOUT)
    assert [decoded(array, WINDOW) for _ in range(3)] == [4 * 512, 0, 0]


def test_what_is_read_is_the_callers_own(path):
    array = stored(path, OLD, **LAYOUT)
    array[:16, :16][...] = 0
    assert_same(array[:16, :16], OLD[:16, :16])


def test_of_a_large_blosc_chunk_only_the_window_is_decoded_and_kept(path):
    values = ramp((2048, 2048), "u2")
    array = stored(path, values, chunks=values.shape, codec="blosc-lz4", checksum=False)
    assert 0 < decoded(array, WINDOW) < values.nbytes / 8
    assert decoded(array, np.s_[12:15, 11]) == 0
    for selection in (np.s_[12:15, 11], np.s_[12:25, 11], np.s_[10:20:2]):
        assert_same(array[selection], values[selection])


def test_threads_that_share_a_chunk_decode_it_once(path):
    values = ramp((64, 65536), "u2")
    array = stored(path, values, chunks=values.shape, codec="zstd:1")
    rows = []
    with ThreadPoolExecutor(8) as pool:
        spent = counted("bytes_decoded", lambda: rows.extend(pool.map(array.read, range(64))))
    assert spent == values.nbytes
    assert_same(np.array(rows), values)


def test_tasks_that_cut_a_large_zstd_chunk_decode_it_once(path):
    array = hr.create(path, (32, 1 << 20), "u1", chunks=None, codec="zstd:1")
    array[...] = 1
    assert [decoded(array, np.s_[row : row + 12]) for row in (0, 12, 24)] == [array.nbytes, 0, 0]


def shrink_and_grow(path):
    array = hr.open(path, "r+")
    array.resize((4, 4))
    array.resize((64, 64))


def through_a_link(path):
    (path.parent / "link").symlink_to(path)
    hr.open(f"file://{path.parent}/./link/", "r+")[...] = NEW


CHANGES = {
    "assignment": lambda path: hr.open(path, "r+").__setitem__(..., NEW),
    "erasure": lambda path: hr.open(path, "r+").__setitem__(..., 0),
    "oindex": lambda path: hr.open(path, "r+").oindex.__setitem__([15, 16], 9),
    "link": through_a_link,
    "copy into": lambda path: hr.copy(NEW, path, at=(0, 0)),
    "copy over": lambda path: hr.copy(NEW, path, overwrite=True, **LAYOUT),
    "create over": lambda path: hr.create(path, (64, 64), "u2", overwrite=True, **LAYOUT),
    "resize": shrink_and_grow,
}


@pytest.mark.parametrize("change", CHANGES)
def test_this_processs_changes_show_through_every_handle(web, path, change):
    # Nothing tells the one on the web that it is the same array.
    handles = [stored(path, OLD, **LAYOUT), hr.open(f"{web.url}/a.zarr")]
    for array in handles:
        assert decoded(array, WINDOW) > decoded(array, WINDOW) == 0
    CHANGES[change](path)
    expected = zarr.open_array(path, mode="r")[WINDOW]
    assert (expected != OLD[WINDOW]).any()
    for array in handles:
        assert_same(array[WINDOW], expected)


def test_an_absent_chunk_shows_once_it_is_written(path):
    array = hr.create(path, (64, 64), "u2", **LAYOUT)
    assert not array[WINDOW].any()
    zarr.open_array(path, mode="r+")[...] = NEW
    assert_same(array[WINDOW], NEW[WINDOW])


def test_others_changes_to_a_local_array_show_at_once(path):
    array = stored(path, OLD, **LAYOUT)
    theirs = zarr.open_array(path, mode="r+")
    for values in (NEW, OLD, NEW):
        array[WINDOW]
        theirs[WINDOW] = values[WINDOW]
        assert_same(array[WINDOW], values[WINDOW])


def test_so_does_one_within_the_same_tick_of_the_files_clock(path, tmp_path):
    array = stored(path, OLD, **LAYOUT)
    stored(tmp_path / "b", NEW, **LAYOUT)
    chunk, other = path / "c/0/0", (tmp_path / "b/c/0/0").read_bytes()
    assert len(other) == chunk.stat().st_size
    # A time that is yet to come keeps the tick from ending.
    times = (2**32, 2**32)
    os.utime(chunk, times)
    assert decoded(array, (0, 0)) > decoded(array, (0, 0)) == 0
    chunk.write_bytes(other)
    os.utime(chunk, times)
    assert array[0, 0] == NEW[0, 0]


def test_others_changes_to_a_remote_array_show_at_once(web, path):
    stored(path, OLD, **LAYOUT)
    array, theirs = hr.open(f"{web.url}/a.zarr"), zarr.open_array(path, mode="r+")
    for values in (NEW, OLD * 0, OLD):
        array[WINDOW]
        theirs[...] = values
        assert_same(array[WINDOW], values[WINDOW])


def test_a_known_remote_chunk_costs_one_byte(web, path):
    stored(path, OLD, **LAYOUT)
    array = hr.open(f"{web.url}/a.zarr")
    array[WINDOW]
    web.log.clear()
    assert decoded(array, WINDOW) == 0
    assert [request.reply_size for request in web.log] == [1] * 4


def test_a_failed_read_leaves_nothing_behind(web, path):
    stored(path, OLD, **LAYOUT)
    array, valid = hr.open(f"{web.url}/a.zarr"), (path / "c/1/1").read_bytes()
    (path / "c/1/1").write_bytes(b"damaged")
    with pytest.raises(hr.DamagedError):
        array[WINDOW]
    (path / "c/1/1").write_bytes(valid)
    assert_same(array[WINDOW], OLD[WINDOW])


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """256 MiB, in chunks of 1 MiB."""
    path = tmp_path_factory.mktemp("large") / "a"
    hr.create(path, (256, 1 << 20), "u1", chunks=(1, 1 << 20), codec="zstd:1")[...] = 1
    return path


def test_scans_do_not_push_out_what_is_in_use(large):
    hr.configure(memory="64MiB")
    array = hr.open(large)
    assert decoded(array, (0, 0)) > decoded(array, (0, 0)) == 0
    array[:, ::4096]
    for row in range(1, 100):
        hr.open(large)[row, 0]
        array[row, 0]
    assert decoded(array, (0, 0)) == 0


def test_a_job_that_needs_the_memory_gets_it(large, path):
    hr.configure(memory="64MiB")
    array = hr.open(large)
    for row in [*range(24)] * 2:
        array[row, 0]
    assert decoded(array, (23, 0)) == 0
    wide = hr.create(path, (56 << 20,), "u1", chunks=None, codec=None)
    wide[...] = 1
    assert sum(decoded(array, (row, 0)) for row in range(24)) >= 16 << 20


def test_the_cache_stays_within_the_limit(large):
    code = """
        def status(field):
            with open("/proc/self/status") as lines:
                return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))

        hr.configure(memory="64MiB")
        a = hr.open(sys.argv[1])
        before = status("VmRSS")
        for row in range(256):
            a[row, 0], a[row, 0], a[row, 0]
        print(status("VmHWM") - before, hr.stats().bytes_decoded)
    """
    if not os.path.exists("/proc/self/status"):
        pytest.skip("reads /proc/self/status")
    growth, spent = map(int, run_python(code, large).split())
    assert growth <= 64 << 20
    assert spent <= 2 * 256 << 20

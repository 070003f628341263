"""A stopped copy writes nothing more, cannot pass for a whole array, and resumes."""

import os
import signal
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
import zarr

import headrace as hr
from peers import open_tensorstore, read_tensorstore
from samples import assert_same, files_under, noise, stored

# Slow to compress, so that a copy is still running long after its first objects appear.
JOB = {"chunks": (1, 256, 256), "codec": "zstd:19"}
OBJECTS = 128
OTHER_SIGNAL = signal.SIGBREAK if sys.platform == "win32" else signal.SIGUSR1


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    values = noise((OBJECTS, 256, 256), "u1") % 4
    return stored(tmp_path_factory.mktemp("interrupt") / "src", values, chunks=(2, 256, 256))


def signal_self(number):
    if sys.platform == "win32":
        signal.raise_signal(number)  # os.kill() would end the process.
    else:
        os.kill(os.getpid(), number)


@contextmanager
def signal_once_begun(path, number=signal.SIGINT, objects=4):
    """Signals this process from another thread, which can run only if the call frees the GIL."""
    done = threading.Event()

    def watch():
        while not done.wait(0.002):
            if sum((path / f"c/{n}/0/0").exists() for n in range(OBJECTS)) >= objects:
                signal_self(number)
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def assert_stopped_early(path):
    left = files_under(path)
    assert 0 < sum(name.startswith("c/") for name in left) < OBJECTS
    time.sleep(0.2)  # Room for a stray thread to give itself away.
    assert files_under(path) == left


def test_ctrl_c_stops_a_copy_and_the_same_call_resumes_it(source, path):
    with pytest.raises(KeyboardInterrupt), signal_once_begun(path):
        hr.copy(source, path, **JOB)
    assert_stopped_early(path)
    with pytest.raises(hr.UnfinishedError):
        hr.open(path)
    with pytest.raises(FileNotFoundError):
        zarr.open_array(path, mode="r")
    with pytest.raises(ValueError, match="NOT_FOUND"):
        open_tensorstore(path, "zarr3")
    assert "unfinished" in str(hr.verify(path))
    with pytest.raises(hr.Error, match="overwrite"):
        hr.copy(source, path, chunks=(4, 64, 64))

    done = hr.plan(source, path, **JOB).objects_done
    stats = hr.copy(source, path, memory="200MiB", threads=3, overwrite=True, **JOB)
    assert (stats.objects_skipped, stats.objects_written) == (done, OBJECTS - done)
    assert done > 0
    assert_same(read_tensorstore(path), source[...])
    assert len(files_under(path)) == OBJECTS + 1


def test_ctrl_c_stops_an_assignment(source, path):
    array, values = hr.create(path, source.shape, source.dtype, **JOB), source[...]
    with pytest.raises(KeyboardInterrupt), signal_once_begun(path):
        array[...] = values
    assert_stopped_early(path)
    for plane, expected in zip(array, values, strict=True):
        assert np.array_equal(plane, expected) or not plane.any()


def test_what_a_signal_handler_raises_comes_out(source, path):
    def leave(number, frame):
        raise SystemExit(number)

    previous = signal.signal(OTHER_SIGNAL, leave)
    try:
        with pytest.raises(SystemExit) as caught, signal_once_begun(path, OTHER_SIGNAL):
            hr.copy(source, path, **JOB)
    finally:
        signal.signal(OTHER_SIGNAL, previous)
    assert caught.value.code == OTHER_SIGNAL
    assert_stopped_early(path)


def stop_part_way(progress):
    if progress.done > 0:
        raise LookupError("enough")


def test_what_a_progress_callable_raises_comes_out(source, path):
    with pytest.raises(LookupError, match="enough"):
        hr.copy(source, path, progress=stop_part_way, **JOB)
    assert "zarr.json" not in files_under(path)


def test_a_copy_is_not_resumed_from_a_source_that_changed(source, tmp_path, path):
    hr.copy(source, tmp_path / "src")
    with pytest.raises(KeyboardInterrupt), signal_once_begun(path):
        hr.copy(tmp_path / "src", path, **JOB)
    hr.open(tmp_path / "src", "r+")[0, 0, 0] = 9
    with pytest.raises(hr.Error, match="overwrite"):
        hr.copy(tmp_path / "src", path, **JOB)


def test_a_copy_from_numpy_starts_again(source, path):
    values = source[...]
    with pytest.raises(KeyboardInterrupt), signal_once_begun(path):
        hr.copy(values, path, **JOB)
    # What the first run stored must not show through where the second stores nothing.
    values[:-1] = 0
    assert hr.copy(values, path, **JOB).objects_skipped == 0
    assert_same(read_tensorstore(path), values)


def test_a_callback_may_call_the_library(source, path):
    seen = []
    hr.configure(memory="16MiB")
    hr.copy(source, path, codec="blosc-lz4", progress=lambda _: seen.append(source[5, 5, 5]))
    assert set(seen) == {source[5, 5, 5]}

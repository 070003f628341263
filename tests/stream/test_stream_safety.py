"""Kills, full disks and readers: no flushed frame is lost, and the shape claims no other."""

import errno
import json
import os
import random
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from children import finish, start_python
from stream_frames import (
    FRAME,
    LAYOUTS,
    assert_closed_with,
    assert_holds,
    frames,
    read_with_headrace,
    readers_of,
    wait_until,
)

# Appends the frames of a file after those that are there, and tells of each flush.
CAMERA = """
    import itertools, json
    path, source, options, every = sys.argv[1:]
    values = np.load(source)
    stream = hr.stream(path, values.shape[1:], "u2", append=True, **json.loads(options))
    print(stream.frames, flush=True)
    for number in range(stream.frames, len(values)):
        stream.append(values[number])
        if stream.frames % int(every) == 0:
            stream.flush()
            print(stream.frames, flush=True)
    print("taken", flush=True)
    sys.stdin.read()
"""


def start_camera(path, values, options, every):
    np.save(path.parent / "frames.npy", values)
    return start_python(CAMERA, path, path.parent / "frames.npy", json.dumps(options), every)


def kill(child):
    """Returns what it had yet to be heard saying."""
    child.kill()
    with child:
        return child.stdout.read().split()


@pytest.mark.parametrize("layout", ["n5-gzip", "zarr2", "deep-shards", "raw-shards"])
def test_a_kill_at_seeded_points(tmp_path, layout):
    path, values, dice = tmp_path / "cam", frames(0, 200), random.Random(layout)
    found = 0
    for _ in range(3):
        options = {**LAYOUTS[layout], "sync": dice.random() < 0.5}
        child = start_camera(path, values, options, every=dice.choice([3, 7, 10]))
        heard = [child.stdout.readline().strip()]
        assert int(heard[0]) == found
        for _ in range(dice.randint(0, 4)):
            if heard[-1] != "taken":
                heard.append(child.stdout.readline().strip())
        time.sleep(dice.random() * 0.003)
        flushed = max(int(word) for word in heard + kill(child) if word != "taken")
        found = len(hr.open(path))
        assert found >= flushed
        assert_holds(path, values[:found])
    # What the last run wrote beyond the shape must not show through fill.
    with hr.stream(path, append=True, sync=False) as stream:
        stream.append(np.zeros((30, *FRAME), "u2"))
    assert_closed_with(path, np.concatenate([values[:found], np.zeros((30, *FRAME), "u2")]))


@pytest.mark.parametrize("layout", ["n5-raw", "deep-shards"])
def test_every_finished_layer_outlives_a_kill_without_any_flush(tmp_path, layout):
    path, values = tmp_path / "cam", frames(0, 50)
    child = start_camera(path, values[:35], LAYOUTS[layout], every=1000)
    assert [child.stdout.readline() for _ in range(2)] == ["0\n", "taken\n"]
    wait_until(lambda: len(hr.open(path)) == 32)
    with pytest.raises(FileExistsError, match="another stream"):
        hr.stream(path, append=True)
    kill(child)
    with hr.stream(path, append=True) as stream:
        assert stream.frames == 32
        stream.append(values[32:])
    assert_closed_with(path, values)


def test_a_flush_within_a_step_outlives_a_kill(tmp_path):
    path, values = tmp_path / "cam", frames(0, 18)
    options = {"inner_shape": (2, 3), "chunks": (1, 2, 2, 8, 8), "shards": (2, 2, 2, 16, 16)}
    child = start_camera(path, values[:10], options, every=10)
    assert [child.stdout.readline() for _ in range(2)] == ["0\n", "10\n"]
    kill(child)
    assert len(hr.open(path)) == 1
    with hr.stream(path, append=True) as stream:
        assert (stream.frames, stream.inner_shape) == (10, (2, 3))
        stream.append(values[10:])
    assert_closed_with(path, values.reshape(3, 2, 3, *FRAME))


@pytest.mark.posix("forks")
def test_a_forked_child_that_outlives_a_kill_does_not_keep_the_array(tmp_path):
    code = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        stream = hr.stream(sys.argv[1], (20, 28), "u2", chunks=(4, 8, 8))
        stream.append(np.ones((5, 20, 28), "u2"))
        stream.flush()
        if os.fork() == 0:
            print(flush=True)
        sys.stdin.read()
    """
    with start_python(code, tmp_path / "cam") as parent:
        assert parent.stdout.readline() == "\n"
        with pytest.raises(FileExistsError, match="another stream"):
            hr.stream(tmp_path / "cam", append=True)
        parent.kill()
        parent.wait()
        with hr.stream(tmp_path / "cam", append=True) as stream:
            stream.append(np.ones((2, *FRAME), "u2"))
    assert_closed_with(tmp_path / "cam", np.ones((7, *FRAME), "u2"))


RECORDS_FOURTEEN = """
    import json
    with hr.stream(sys.argv[1], (20, 28), "u2", **json.loads(sys.argv[2])) as stream:
        stream.append(np.ones((14, 20, 28), "u2"))
"""


@pytest.mark.parametrize("layout", ["n5-raw", "deep-shards"])
@pytest.mark.parametrize("more", [1, 9])
def test_a_forgotten_stream_leaves_the_next_recording_in_its_place_alone(tmp_path, layout, more):
    path = tmp_path / "cam"
    forgotten = hr.stream(path, FRAME, "u2", **LAYOUTS[layout])
    forgotten.append(frames(0, 1))
    path.rename(tmp_path / "moved")
    finish(start_python(RECORDS_FOURTEEN, path, json.dumps(LAYOUTS[layout])))
    with pytest.raises(hr.ChangedError, match="0 frames are safe"), forgotten:
        forgotten.append(frames(1, 1 + more))
    assert_closed_with(path, np.ones((14, *FRAME), "u2"))


def test_a_record_of_a_later_version_is_left_alone(tmp_path):
    hr.stream(tmp_path, FRAME, "u2").close()
    (tmp_path / ".headrace-stream").mkdir()
    (tmp_path / ".headrace-stream/record.json").write_text('{"headrace_stream": 2}')
    with pytest.raises(hr.UnsupportedError, match="later version"):
        hr.stream(tmp_path, append=True)


FILLS_THE_DISK = """
import json, sys
import numpy as np
import headrace as hr

values, flushed = np.load(sys.argv[2]), 0
try:
    with hr.stream(sys.argv[1], values.shape[1:], "u2", **json.loads(sys.argv[3])) as stream:
        for frame in values:
            stream.append(frame)
            if stream.frames % 7 == 0:
                stream.flush()
                flushed = stream.frames
except hr.StorageError as error:
    assert error.__context__ is None
    print(json.dumps([error.errno, str(error), flushed, stream.safe_frames]))
"""


@pytest.mark.posix("mounts a tmpfs")
@pytest.mark.parametrize(
    "layout", [{"format": "n5", "codec": "none"}, {"shards": (64, 128, 128), "codec": "zstd"}]
)
def test_a_full_disk(tmp_path, in_tmp_path, small_disk, layout):
    through, disk = small_disk
    values = frames(0, 120, (128, 128))
    np.save("frames.npy", values)
    (disk / "ballast").write_bytes(bytes(9 << 19))
    options = json.dumps({"chunks": (4, 64, 64), **layout})
    command = [*through, sys.executable, "-c", FILLS_THE_DISK, "disk/cam", "frames.npy", options]
    code, message, flushed, safe = json.loads(subprocess.check_output(command))
    assert code == errno.ENOSPC and "disk/cam" in message and f"{safe} frames are safe" in message
    assert 0 < flushed <= safe
    assert_holds(disk / "cam", values[:safe])

    (disk / "ballast").unlink()
    with hr.stream(disk / "cam", append=True) as stream:
        stream.append(values[stream.frames :])
    assert_closed_with(disk / "cam", values)


@pytest.mark.posix("sets a resource limit")
def test_a_limit_on_the_size_of_files_fails_every_later_call(tmp_path):
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 18, 1 << 18))
        stack = np.random.default_rng(0).integers(0, 1 << 16, (5, 64, 64), "u2")
        stream = hr.stream(sys.argv[1], (64, 64), "u2", chunks=(2, 64, 64), shards=(512, 64, 64))
        stream.append(stack)
        stream.flush()
        for step in (lambda: [stream.append(stack) for _ in range(40)] and stream.flush(),
                     lambda: stream.append(stack), stream.flush, stream.close):
            try:
                step()
            except OSError as error:
                print(error)
        stream.close()
    """
    errors = finish(start_python(code, tmp_path / "cam")).splitlines()
    safe = len(hr.open(tmp_path / "cam"))
    assert len(errors) == 4 and len(set(errors)) == 1
    assert os.strerror(errno.EFBIG) in errors[0] and f"{safe} frames are safe" in errors[0]
    stack = np.random.default_rng(0).integers(0, 1 << 16, (5, 64, 64), "u2")
    assert safe >= 5
    assert_holds(tmp_path / "cam", np.tile(stack, (41, 1, 1))[:safe])


@pytest.mark.posix("Wine replaces no open file atomically, so others miss it for a moment")
@pytest.mark.parametrize("layout", ["n5-gzip", "shallow-shards", "deep-shards", "raw-shards"])
def test_others_read_it_while_it_grows(tmp_path, layout):
    path, values = tmp_path / "cam", frames(0, 60)
    stream = hr.stream(path, FRAME, "u2", sync=False, **LAYOUTS[layout])
    reads = threading.Semaphore(0)

    def record():
        for first in range(0, len(values), 5):
            reads.acquire()
            for frame in values[first : first + 5]:
                stream.append(frame)
                if stream.frames % 2:
                    stream.flush()

    camera = threading.Thread(target=record)
    camera.start()
    try:
        while camera.is_alive():
            for read in readers_of(path):
                safe, start = stream.safe_frames, time.monotonic()
                reads.release()
                try:
                    seen = read(path)
                    np.testing.assert_array_equal(seen, values[: len(seen)])
                except Exception:
                    # The chunks of a flush stay for one second after they are replaced.
                    if time.monotonic() - start < 1:
                        raise
                else:
                    assert len(seen) >= safe
    finally:
        reads.release(len(values))
        camera.join()
    stream.close()
    assert_closed_with(path, values)


def test_handles_from_during_the_stream_still_read_after_it(tmp_path):
    path = Path(tmp_path, "cam")
    with hr.stream(path, FRAME, "u2", **LAYOUTS["deep-shards"]) as stream:
        stream.append(frames(0, 6))
        stream.flush()
        early = hr.open(path)
        np.testing.assert_array_equal(early[...], frames(0, 6))
        stream.append(frames(6, 30))
    np.testing.assert_array_equal(early[...], frames(0, 6))
    np.testing.assert_array_equal(read_with_headrace(path), frames(0, 30))

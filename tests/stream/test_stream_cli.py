"""headrace stream, the examples, and the page."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from cli_process import LAUNCHER, MIB, PATIENCE, command, refused
from stream_frames import assert_closed_with, frames, read_with_tensorstore, wait_until

ROOT = Path(__file__).parents[2]
NEW = "stream cam --frame 20,28 --dtype uint16 --chunks 4,8,8 --shards 16,32,32"
pytestmark = pytest.mark.usefixtures("in_tmp_path")


def feed(arguments, data, status=0, through=()):
    result = subprocess.run(
        [*through, *command(arguments)], input=data, capture_output=True, timeout=PATIENCE
    )
    assert result.returncode == status, result.stderr
    return result


def start(hangup):
    """What a hangup does is inherited, and the tests themselves may run under nohup."""
    before = signal.signal(signal.SIGHUP, hangup)
    try:
        return subprocess.Popen(
            command(NEW), bufsize=0, stdin=subprocess.PIPE, stderr=subprocess.PIPE
        )
    finally:
        signal.signal(signal.SIGHUP, before)


def test_frames_from_a_pipe_and_more_after_them(tmp_path):
    result = feed(f"{NEW} --flush-every 5 --dims z,y,x --stats -", frames(0, 22).tobytes())
    stats = json.loads(result.stdout)
    assert (stats["frames"], stats["backlog"]) == (22, 0) and "longest_stall" in stats
    assert b"streamed 22 frames" in result.stderr
    feed("stream cam --append", frames(22, 25).tobytes())
    assert_closed_with(tmp_path / "cam", frames(0, 25))
    assert hr.open("cam").dims == ("z", "y", "x")


def test_inner_axes_and_a_pyramid(tmp_path):
    command = "stream cam --frame 20,28 --dtype u2 --inner 2,3 --pyramid 2"
    assert b"--dims t,c,z,y,x" in feed(command, b"", status=2).stderr
    feed(f"{command} --dims t,c,z,y,x", frames(0, 12).tobytes())
    assert_closed_with(tmp_path / "cam/0", frames(0, 12).reshape(2, 2, 3, 20, 28))
    assert hr.open("cam/1").shape == (2, 2, 2, 10, 14)


def test_half_a_frame_at_the_end_is_an_error_that_keeps_the_whole_ones(tmp_path):
    result = feed(NEW, frames(0, 7).tobytes()[:-100], status=1)
    assert b"1020 of a frame's 1120 bytes, with 6 frames saved" in result.stderr
    assert_closed_with(tmp_path / "cam", frames(0, 6))


@pytest.mark.posix("signals another process")
@pytest.mark.parametrize("name", ["INT", "TERM", "HUP"])
def test_an_interrupt_keeps_every_whole_frame_that_was_sent(tmp_path, name):
    with start(hangup=signal.SIG_DFL) as process:
        process.stdin.write(frames(0, 5).tobytes())
        wait_until(lambda: (tmp_path / "cam/zarr.json").exists() and len(hr.open("cam")) == 4)
        process.send_signal(signal.SIGSTOP)
        process.stdin.write(frames(5, 11).tobytes()[:-1])
        process.send_signal(signal.Signals["SIG" + name])
        process.send_signal(signal.SIGCONT)
        assert process.wait(PATIENCE) == 130
        assert b"10 frames saved" in process.stderr.read()
    assert_closed_with(tmp_path / "cam", frames(0, 10))


@pytest.mark.posix("signals another process")
def test_under_nohup_it_goes_on_after_a_hangup(tmp_path):
    with start(hangup=signal.SIG_IGN) as process:
        process.stdin.write(frames(0, 5).tobytes())
        wait_until(lambda: (tmp_path / "cam/zarr.json").exists() and len(hr.open("cam")) == 4)
        process.send_signal(signal.SIGHUP)
        process.communicate(frames(5, 11).tobytes(), PATIENCE)
    assert process.returncode == 0
    assert_closed_with(tmp_path / "cam", frames(0, 11))


def test_the_limit_holds_for_the_whole_process():
    arguments = "stream cam --frame 512,512 --dtype u2 --chunks 16,128,128 --memory 96MiB --no-sync"
    feed(arguments, b"\1" * (256 * MIB), through=[sys.executable, "-I", "-S", LAUNCHER, "report"])
    assert json.loads(Path("report").read_text())["peak_memory"] <= 96 * MIB
    assert len(hr.open("cam")) == 512


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("stream cam", 2, "--frame and --dtype"),
        ("stream cam --frame 4,4 --dtype nonsense", 2, "nonsense"),
        ("stream cam --frame 4,0 --dtype u2", 2, "at least 1"),
        ("stream cam --append", 1, "no array"),
        ("stream cam --frame 4,4 --dtype u2 --memory 1MiB", 1, "--memory is 1 MiB"),
    ],
)
def test_wrong_usage(arguments, status, words):
    assert words in refused(arguments, status)


def test_both_cameras_record_the_same_frames(tmp_path):
    python = [sys.executable, ROOT / "examples/camera.py"]
    compiled = Path(shutil.which("headrace")).parent / "examples/camera"
    for name, program in (("python.n5/s0", python), ("cpp.n5/s0", [compiled])):
        if program[0] is compiled and not compiled.exists():
            pytest.skip("the C++ example is not built")
        output = subprocess.check_output([*program, name, "40", "64"], text=True, timeout=PATIENCE)
        assert "40 frames" in output
        z, y, x = np.ogrid[:40, :64, :64]
        expected = 100 + ((x + z) ^ y) % 256
        np.testing.assert_array_equal(read_with_tensorstore(tmp_path / name), expected)

"""headrace.exe stream, the C++ library, and the manual's script."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from children import PATIENCE
from under_wine import EXE, ROOT, assert_holds, command, frames, run, text_at, wait_until

SMALL = r"stream T:\cam.n5\s0 --frame 64,64 --dtype uint16 --chunks 4,32,32"


def start():
    return subprocess.Popen(
        command(SMALL), bufsize=0, stdin=subprocess.PIPE, stderr=subprocess.PIPE
    )


def wait_for_frames(count):
    shown = f'"dimensions":[64,64,{count}]'
    wait_until(lambda: shown in "".join(text_at("cam.n5/s0/attributes.json").split()))


@pytest.mark.parametrize(("codec", "compression"), [("none", "raw"), ("gzip:2", "gzip")])
def test_piped_frames_become_n5_on_two_threads(codec, compression):
    values = frames(130, 1024)
    layout = f"--frame 1024,1024 --dtype uint16 --chunks 32,128,128 --codec {codec}"
    options = r"--threads 2 --trace T:\trace.json --stats -"
    job = command(r"stream T:\cam.n5\s0", layout, options)
    with subprocess.Popen(job, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for frame in values:
            process.stdin.write(frame.data)
        process.stdin.close()
        assert json.load(process.stdout)["frames"] == 130
    assert process.returncode == 0
    assert_holds("cam.n5/s0", values)
    assert json.loads(text_at("cam.n5/s0/attributes.json"))["compression"]["type"] == compression

    events = json.loads(text_at("trace.json"))["traceEvents"]
    workers = {event["tid"] for event in events if event.get("args") == {"name": "worker"}}
    busy = {event["tid"] for event in events if event["name"] in ("encode", "write")}
    assert len(workers & busy) >= 2


def test_shards_take_flushes_and_more_frames_later():
    values = frames(45)
    layout = "--frame 64,64 --dtype uint16 --chunks 4,32,32 --shards 16,64,64 --codec blosc-zstd"
    run("stream cam.zarr --flush-every 3", layout, data=values[:22].tobytes())
    run("stream cam.zarr --append", data=values[22:].tobytes())
    assert_holds("cam.zarr", values)


def test_frames_come_from_a_file_too():
    frames(9).tofile("frames.raw")
    with open("frames.raw", "rb") as file:
        subprocess.run(command(SMALL), stdin=file, check=True, timeout=PATIENCE)
    assert_holds("cam.n5/s0", frames(9))


def test_ctrl_c_saves_the_frames_that_were_sent():
    with start() as process:
        process.stdin.write(frames(7).tobytes())
        wait_for_frames(4)
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130
        assert b"7 frames saved" in process.stderr.read()
    assert_holds("cam.n5/s0", frames(7))


def test_a_second_stream_is_refused_until_the_first_is_killed():
    values = frames(12)
    with start() as process:
        process.stdin.write(values[:10].tobytes())
        wait_for_frames(8)
        assert b"another stream" in run(r"stream t:\CAM.n5\s0 --append", status=1).stderr
        process.kill()
    run(SMALL, "--append", data=values[8:].tobytes())
    assert_holds("cam.n5/s0", values)


@pytest.mark.parametrize(
    "names", [["camera.exe"], ["camera_c.exe", "headrace_c.dll"]], ids=["C++", "C"]
)
def test_a_program_links_against_the_library(names):
    camera = shutil.copy(Path(os.environ["HEADRACE_WINDOWS_BUILD"], names[0]), ".")
    for name in names[1:]:
        shutil.copy(EXE.parent / name, ".")
    subprocess.run(["wine", camera, r"T:\cam.n5\s0", "40", "64"], check=True, timeout=PATIENCE)
    z, y, x = np.ogrid[:40, :64, :64]
    assert_holds("cam.n5/s0", (100 + ((x + z) ^ y) % 256).astype("u2"))


def test_the_manuals_script_feeds_the_exe(tmp_path, monkeypatch):
    section = (ROOT / "docs/streaming.md").read_text().partition("script on Windows\n")[2]
    script = re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]
    (tmp_path / "headrace").write_text(f'#!/bin/sh\nexec wine "{EXE}" "$@"\n')
    (tmp_path / "headrace").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    subprocess.run([sys.executable, "-c", script], check=True, timeout=PATIENCE)
    numbers = np.arange(1, 101, dtype="u2")[:, None, None]
    assert_holds("cam.n5/s0", np.broadcast_to(numbers, (100, 512, 512)))

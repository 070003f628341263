"""headrace.exe copy: formats, memory, kills and the console."""

import contextlib
import json
import os
import pty
import re
import signal
import subprocess
import sys
import termios
from pathlib import Path

import numpy as np
import pytest

from children import PATIENCE
from under_wine import (
    ROOT,
    assert_holds,
    command,
    create,
    frames,
    open_array,
    run,
    text_at,
    wait_until,
)

MIB = 1 << 20


def test_the_planes_workload_becomes_shards_within_its_limit():
    generate = [sys.executable, ROOT / "bench/workloads.py", "planes", "planes", "--scale=0.25"]
    subprocess.run(generate, check=True, timeout=5 * PATIENCE)
    layout = "--chunks 64,64,64 --shards 512,512,512 --codec blosc-lz4:5"
    result = run(r"copy T:\planes T:\out.zarr --memory 128MiB --stats -", layout)
    assert 0 < json.loads(result.stdout)["peak_memory"] <= 128 * MIB
    source, output = open_array("planes"), open_array("out.zarr")
    assert output.shape == source.shape == (128, 1536, 1536)
    assert output.chunk_layout.write_chunk.shape == (512, 512, 512)
    for z in (0, 64):
        assert np.array_equal(output[z : z + 64], source[z : z + 64])


@pytest.mark.parametrize("codec", ["none", "gzip", "blosc-lz4", "blosc-zstd", "zstd"])
@pytest.mark.parametrize("format", ["zarr2", "zarr3", "n5"])
def test_each_format_is_written_and_read_with_each_codec(format, codec):
    create("in.zarr", frames(20), (1, 64, 64))
    run(f"copy in.zarr out --format {format} --codec {codec} --chunks 8,24,24 --verify")
    assert_holds("out", frames(20))


@pytest.mark.parametrize("codec", ["bzip2", "xz"])
def test_n5_has_its_rarer_codecs(codec):
    create("in.zarr", frames(20), (1, 64, 64))
    run(f"copy in.zarr out.n5/s0 --codec {codec} --chunks 8,24,24 --verify")
    assert_holds("out.n5/s0", frames(20))


def test_a_copy_merges_into_shards_and_overwrites():
    values = frames(20)
    create("in.zarr", values, (1, 64, 64))
    run("copy in.zarr out.zarr --chunks 4,16,16 --shards 8,32,32")
    run("copy in.zarr out.zarr --select 10:,:30,:30 --at 3,5,7")
    merged = values.copy()
    merged[3:13, 5:35, 7:37] = values[10:, :30, :30]
    assert_holds("out.zarr", merged)
    run("copy in.zarr out.zarr --overwrite --format zarr2")
    assert_holds("out.zarr", values)


def test_npy_files_pyramids_and_previews():
    np.save("in.npy", frames(20))
    run(r"copy T:\in.npy T:\image.ome.zarr --pyramid 2")
    run(r"copy T:\image.ome.zarr\0 T:\out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), frames(20))
    assert open_array("image.ome.zarr/1").shape == (10, 32, 32)
    run(r"preview T:\image.ome.zarr T:\image.png")
    assert Path("image.png").read_bytes().startswith(b"\x89PNG\r\n")


@pytest.mark.parametrize("sync", ["", "--no-sync"])
def test_a_killed_copy_resumes(sync):
    values = frames(64, 256)
    create("in.zarr", values, (1, 256, 256))
    job = f"copy in.zarr out.n5/s0 --chunks 1,128,128 --codec xz --threads 1 {sync}"
    journal = "out.n5/s0/.headrace-create.json"

    def is_frozen_midway(process):
        """A frozen process cannot finish between our look and the kill."""
        process.send_signal(signal.SIGSTOP)
        if re.search(r'"finished": [1-9]', text_at(journal)):
            return True
        process.send_signal(signal.SIGCONT)
        assert process.poll() is None
        return False

    with subprocess.Popen(command(job), stdin=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: is_frozen_midway(process))
        finally:
            process.kill()
    assert "unfinished" in json.loads(run("info out.n5/s0 --json").stdout)
    assert json.loads(run(job, "--stats -").stdout)["objects_skipped"] > 0
    assert_holds("out.n5/s0", values)


def test_a_console_gets_a_progress_bar_and_any_script():
    create("数据.zarr", frames(64, 256), (1, 256, 256))
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    job = command("copy 数据.zarr größe.n5/s0 --codec xz --threads 1 --log debug")
    shown = b""
    with subprocess.Popen(job, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        # Linux tells of a terminal's end with an error.
        with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while piece := terminal.read(4096):
                shown += piece
    assert process.returncode == 0
    assert re.search(r"\[#*.*\].*%", shown.decode()) and "größe.n5" in shown.decode()

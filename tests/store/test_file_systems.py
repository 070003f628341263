"""Lustre, NFS and SMB, as far as a preloaded library can imitate them."""

import itertools
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from children import PATIENCE, run_python, start_python
from peers import assert_everyone_reads
from samples import files_under, ramp, stored

pytestmark = pytest.mark.usefixtures("without_sync", "in_tmp_path")

WRITER_TESTS = Path(__file__).parents[1] / "python" / "test_concurrency.py"
STREAM = ["headrace", "stream", "s.zarr", "--frame=64,64", "--dtype=uint8", "-q"]


def run(command, env=None, **options):
    return subprocess.run(command, env=env, capture_output=True, timeout=PATIENCE, **options)


@pytest.mark.parametrize("kind", ["no-locks", "local-locks", "denied-locks network"])
def test_concurrent_writers_lose_nothing(simulating, tmp_path, kind):
    chosen = "four_processes or four_copies or threads_write or empty_object or a_reader_sees"
    command = [sys.executable, "-m", "pytest", WRITER_TESTS, "-k", chosen, "-q"]
    done = run([*command, "-p", "no:cacheprovider", "--basetemp", tmp_path / "t"], simulating(kind))
    assert done.returncode == 0, done.stdout.decode()


def test_a_second_stream_is_refused_until_the_first_is_killed(simulating):
    env = simulating("no-locks")
    code = """
        stream = hr.stream("s.zarr", (64, 64), "u1")
        print(flush=True)
        input()
    """
    with start_python(code, env=env) as first:
        first.stdout.readline()
        assert b"another stream" in run([*STREAM, "--append"], env, input=b"").stderr
        first.kill()
    assert run([*STREAM, "--append"], env, input=b"x" * 4096).returncode == 0
    assert_everyone_reads(Path("s.zarr"), np.full((1, 64, 64), ord("x"), "u1"))
    assert not [name for name in files_under(Path("s.zarr")) if "headrace" in name]


@pytest.mark.parametrize("shards", [None, (16, 64)])
def test_stale_handles_cost_only_another_attempt(simulating, shards):
    values = ramp((64, 64), "u2")
    stored("a.zarr", values, chunks=(8, 16), shards=shards)
    code = """
        a = hr.open("a.zarr", "r+")
        for row in range(64):
            a[row, 3] = a[row, 3] + 1
    """
    run_python(code, env=simulating("network stale"))
    values[:, 3] += 1
    assert_everyone_reads(Path("a.zarr"), values)


def test_a_write_error_that_an_old_kernels_syncfs_hides_is_found(simulating):
    stored("a.zarr", np.full(40, 0xFF, "u1"), chunks=1, codec=None)
    done = run(["headrace", "copy", "a.zarr", "b.zarr"], simulating("old-kernel"))
    assert (done.returncode, b"Input/output error" in done.stderr) == (1, True)
    assert not Path("b.zarr/zarr.json").exists()


@pytest.mark.parametrize("again", [[], ["--append"]], ids=["same command", "append"])
@pytest.mark.parametrize("layout", [["--pyramid=3"], ["--format=zarr2", "--dims=t,y,x"]], ids=str)
def test_a_stream_that_is_killed_while_it_starts_can_be_run_again(simulating, layout, again):
    for step in itertools.count(1):
        where = Path(str(step))
        where.mkdir()
        killed = run([*STREAM, *layout], simulating(f"kill={step}"), input=b"", cwd=where)
        if killed.returncode == 0 or (step > 1 and not any(where.glob("*/.headrace-create.json"))):
            break
        assert killed.returncode == -signal.SIGKILL
        done = run([*STREAM, *layout, *again], input=b"x" * 8192, cwd=where)
        assert done.returncode == 0, done.stderr
        first = where / "s.zarr" / ("0" if "--pyramid=3" in layout else "")
        assert_everyone_reads(first, np.full((2, 64, 64), ord("x"), "u1"))
        assert not [name for name in files_under(where) if "headrace" in name]
    assert step > 4


def grow(path):
    hr.open(path, "r+").resize((12, 8))


def append(path):
    with hr.stream(path, append=True) as stream:
        stream.append(np.zeros((12 - stream.frames, 8), "u2"))


@pytest.mark.parametrize("then", [grow, append])
@pytest.mark.parametrize("layout", [{}, {"shards": (4, 8)}, {"format": "n5"}], ids=str)
def test_a_killed_resize_never_brings_values_back(simulating, layout, then):
    shapes = set()
    for step in itertools.count(1):
        path = Path(f"{step}.zarr")
        stored(path, np.full((12, 8), 7, "u2"), chunks=(2, 4), **layout)
        code = f"import headrace as hr; hr.open('{path}', 'r+').resize((3, 8))"
        if run([sys.executable, "-c", code], simulating(f"kill={step}")).returncode == 0:
            break
        kept = hr.open(path).shape[0]
        shapes.add(kept)
        if kept == 3:
            then(path)
        assert hr.open(path)[:, 0].tolist() == [7] * kept + [0] * (12 - kept)
    assert shapes == {12, 3}


def test_a_resize_record_of_a_later_version_is_left_alone():
    array = stored("a.zarr", np.ones(4, "u1"))
    Path("a.zarr/.headrace-resize.record").write_text(json.dumps({"headrace_resize": 2}))
    with pytest.raises(hr.UnsupportedError, match="later headrace"):
        array.resize(8)
    assert hr.open("a.zarr").shape == (4,)

"""A copy that is killed or interrupted loses nothing, and the same command finishes it."""

import random
import signal
from pathlib import Path

import numpy as np
import pytest

from cli_arrays import assert_holds, assert_tidy, noise, objects, opens, read, write_v2
from cli_jobs import KINDS, make_job
from cli_process import info, refused, run, stats

POINTS = dict(zip(KINDS, (15, 12, 15, 8), strict=True))


def assert_misleads_no_reader(job):
    if not opens("b.zarr"):
        assert "--at" not in job.flags
    elif "--at" in job.flags:
        # Each shard is the old one or the new one.
        found = read("b.zarr")
        for z, y, x in np.ndindex(7, 4, 4):
            box = np.s_[16 * z : 16 * z + 16, 64 * y : 64 * y + 64, 64 * x : 64 * x + 64]
            assert any(np.array_equal(found[box], whole[box]) for whole in (job.old, job.expected))
    else:
        found = read("b.zarr")
        assert any(np.array_equal(found, whole) for whole in (job.old, job.expected))


@pytest.mark.parametrize("kind", KINDS)
def test_a_kill_at_any_of_50_points_loses_nothing(kind):
    job = make_job(kind)
    whole = stats(job.command)
    job.assert_done()
    assert (whole["bytes_spilled"] > 0) == (kind == "spill")
    total = whole["bytes_written"] + whole["bytes_spilled"]

    def after_bytes(share):
        return lambda process: process.bytes_written() > share * total and job.unfinished()

    def after_objects(share):
        # With sync on, objects are put in place in batches, long after their bytes were written.
        return lambda _: job.objects_placed() > share * job.objects

    rng = random.Random(kind)
    for i in range(POINTS[kind]):
        share = 0.9 * (i + rng.random()) / POINTS[kind] if i else 0
        after = after_objects if i % 3 == 2 else after_bytes
        flags = rng.choice(["", "--no-sync"])
        print(f"killing {after.__name__}({share:.3f}) {flags}")
        with job.frozen(after(share), flags) as process:
            assert process.finish(signal.SIGKILL).returncode == -signal.SIGKILL
        assert_misleads_no_reader(job)
        job.rerun()


def test_a_kill_while_overwrite_removes_the_old_array_loses_nothing():
    job = make_job("overwrite")
    doomed = Path("b.zarr/c/7/4/4")
    with job.frozen(lambda _: not doomed.exists()) as process:
        process.finish(signal.SIGKILL)
    assert_misleads_no_reader(job)
    job.rerun()


def test_a_resumed_copy_may_be_killed_again():
    job = make_job("new")
    job.kill_midway()
    job.reset = lambda: None
    with job.frozen(lambda process: process.bytes_written() > 100_000) as process:
        process.finish(signal.SIGKILL)
    job.rerun()


@pytest.mark.parametrize("kind", ["new", "merge"])
def test_info_and_verify_tell_of_an_unfinished_copy(kind):
    job = make_job(kind)
    job.kill_midway()
    assert opens("b.zarr") == (kind == "merge")

    [unfinished] = info("b.zarr")["unfinished"]
    assert unfinished["source"].endswith("a.zarr")
    assert 0 < unfinished["objects_done"] < unfinished["objects"] == job.objects
    how_far = f"{unfinished['objects_done']} of {job.objects}"
    for text in (run("info b.zarr").stdout, run("verify b.zarr", 1).stderr):
        assert "unfinished" in text
        assert how_far in text

    job.rerun()
    assert "unfinished" not in info("b.zarr")
    run("verify b.zarr")


def test_an_unfinished_array_is_no_source_and_takes_no_other_values():
    make_job("new").kill_midway()
    assert "unfinished" in refused("copy b.zarr c.zarr")
    assert "unfinished" in refused("copy a.zarr b.zarr --at 0,0,0")


@pytest.mark.parametrize("kind", ["new", "overwrite", "merge"])
def test_resuming_with_other_limits_skips_what_is_finished(kind):
    job = make_job(kind)
    job.kill_midway()
    done = info("b.zarr")["unfinished"][0]["objects_done"]
    before = {path: path.stat().st_mtime_ns for path in objects("b.zarr")}

    found = stats(f"{job.command} --threads 3 --memory 32MiB")
    job.assert_done()
    assert found["objects_skipped"] == done > 0
    assert found["objects_written"] == job.objects - done
    assert sum(path.stat().st_mtime_ns == before.get(path) for path in objects("b.zarr")) == done


def test_a_changed_source_is_refused_and_overwrite_starts_again():
    job = make_job("new")
    job.kill_midway()
    changed = noise(job.expected.shape, seed=2)
    write_v2("changed.zarr", changed, (1, 192, 192))
    Path("changed.zarr/0.0.0").replace("a.zarr/0.0.0")
    job.expected[0] = changed[0]

    error = refused(job.command)
    assert "changed" in error
    assert "--overwrite" in error
    assert stats(f"{job.command} --overwrite")["objects_skipped"] == 0
    assert_holds("b.zarr", job.expected)
    assert_tidy("b.zarr")


def test_another_job_is_refused_and_overwrite_replaces_the_unfinished_one():
    job = make_job("new")
    job.kill_midway()
    other = "copy a.zarr b.zarr --chunks 96,96,96"
    error = refused(other)
    assert "unfinished" in error
    assert "--overwrite" in error
    run(f"{other} --overwrite")
    job.objects = 4
    job.assert_done()


@pytest.mark.parametrize("kind", ["new", "merge"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_stops_the_copy_with_status_130_and_it_resumes(kind, number):
    job = make_job(kind)
    with job.frozen_midway() as process:
        assert process.finish(number).returncode == 130
    [unfinished] = info("b.zarr")["unfinished"]
    assert unfinished["objects_done"] < job.objects
    assert_misleads_no_reader(job)
    assert stats(job.command)["objects_skipped"] == unfinished["objects_done"]
    job.assert_done()

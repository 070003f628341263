"""Several processes on one destination."""

import shutil
from contextlib import ExitStack

import pytest

from cli_arrays import assert_holds, assert_tidy, noise, write_sharded, write_v2
from cli_jobs import make_job
from cli_process import error_of, refused, run, started


def run_together(commands):
    with ExitStack() as stack:
        processes = [stack.enter_context(started(command)) for command in commands]
        return [process.finish() for process in processes]


@pytest.mark.parametrize("kind", ["new", "overwrite", "merge"])
def test_a_second_process_on_a_running_job_is_turned_away(kind):
    job = make_job(kind)
    with job.frozen_midway() as first:
        assert "b.zarr" in refused(job.command)
        assert first.finish().returncode == 0
    job.assert_done()


def test_overwrite_does_not_remove_a_running_job():
    job = make_job("new")
    with job.frozen_midway() as first:
        assert "b.zarr" in refused("copy a.zarr b.zarr --overwrite")
        assert first.finish().returncode == 0
    job.assert_done()


@pytest.mark.parametrize("kind", ["new", "overwrite", "merge"])
def test_processes_started_together_on_one_job_do_not_damage_it(kind):
    job = make_job(kind)
    for _ in range(3):
        job.reset()
        results = run_together([job.command] * 3)
        losers = [result for result in results if result.returncode != 0]
        assert len(losers) < len(results)
        for result in losers:
            assert result.returncode == 1
            assert "b.zarr" in error_of(result)
        job.assert_done()


@pytest.mark.parametrize("shards", [1 << 17, 1 << 22], ids=["many shards", "one shard"])
def test_four_copies_to_adjacent_unaligned_offsets_all_arrive(shards):
    start, length = 12_345, 700_001
    old = noise((3_000_000,), seed=9)
    write_sharded("old.zarr", old, (1 << 14,), (shards,))
    expected, commands = old.copy(), []
    for i in range(4):
        at = start + i * length
        expected[at : at + length] = noise((length,), seed=i)
        write_v2(f"{i}.zarr", expected[at : at + length], (50_000,))
        commands.append(f"copy {i}.zarr b.zarr --at {at}")

    for _ in range(5):
        shutil.copytree("old.zarr", "b.zarr")
        for result in run_together(commands):
            assert result.returncode == 0, result.stderr
        assert_holds("b.zarr", expected)
        assert_tidy("b.zarr")
        shutil.rmtree("b.zarr")


def test_a_copy_may_go_beside_an_unfinished_one():
    job = make_job("merge")
    job.kill_midway()
    run("copy a.zarr b.zarr --select :,:30 --at 5,0,41")
    job.expected[5:101, :30, 41:233] = job.expected[5:101, 30:60, 41:233]
    job.rerun()

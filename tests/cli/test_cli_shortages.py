"""A shortage gives status 1 and names the path. Once it is mended, the same command finishes."""

import os
from pathlib import Path

import pytest

from cli_arrays import assert_holds, assert_tidy, noise, opens, write_v2
from cli_jobs import make_job
from cli_process import MIB, error_of, refused, run, stats

# Root obeys permissions once it lacks these capabilities.
UNPRIVILEGED = (
    ["setpriv", "--inh-caps=-all", "--bounding-set=-dac_override,-dac_read_search"]
    if os.geteuid() == 0
    else []
)


def test_a_full_disk(small_disk):
    through, disk = small_disk
    values = noise((64, 128, 256), below=1 << 16)
    write_v2("a.zarr", values, (1, 128, 256))
    (disk / "ballast").write_bytes(bytes(4 * MIB))
    arguments = "copy a.zarr disk/b.zarr --chunks 4,32,32 --shards 4,128,128 --codec zstd"

    error = error_of(run(arguments, 1, through))
    assert "disk/b.zarr" in error
    assert "No space left" in error
    assert not (disk / "b.zarr/zarr.json").exists()

    (disk / "ballast").unlink()
    run(arguments, through=through)
    assert_holds(disk / "b.zarr", values)
    assert_tidy(disk / "b.zarr")


def test_a_copy_does_without_a_scratch_disk_that_is_too_small(small_disk):
    through, _ = small_disk
    job = make_job("spill")
    assert stats(job.command)["bytes_spilled"] > 6 * MIB
    job.reset()
    assert stats(f"{job.command} --scratch disk", through=through)["bytes_spilled"] == 0
    assert_holds("b.zarr", job.expected)
    assert_tidy("b.zarr")


def test_a_missing_scratch_folder_is_refused_before_the_work():
    job = make_job("spill")
    assert "nowhere" in refused(f"{job.command} --scratch nowhere")


@pytest.mark.parametrize("kind", ["new", "merge", "spill"])
def test_a_file_size_limit(kind):
    job = make_job(kind)
    error = error_of(run(job.command, 1, ["prlimit", "--fsize=20000"]))
    assert "File too large" in error
    assert "b.zarr" in error or "scratch" in error
    assert opens("b.zarr") == (kind == "merge")
    job.rerun()


@pytest.mark.parametrize("kind", ["new", "merge"])
def test_too_few_file_descriptors(kind):
    job = make_job(kind)
    statuses = []
    for limit in (4, 5, 6, 7, 8, 10, 64):
        job.reset()
        result = run(f"{job.command} --threads 4", None, ["prlimit", f"--nofile={limit}"])
        statuses.append(result.returncode)
        if result.returncode != 0:
            error = error_of(result)
            assert ".zarr" in error
            assert "ulimit -n" in error
            run(job.command)
        job.assert_done()
    assert set(statuses) == {0, 1}
    assert statuses[-1] == 0


def test_a_read_only_parent_folder(values):
    Path("out").mkdir(0o555)
    error = refused("copy a.zarr out/b.zarr", through=UNPRIVILEGED)
    assert "out" in error
    assert "Permission denied" in error
    Path("out").chmod(0o755)
    run("copy a.zarr out/b.zarr", through=UNPRIVILEGED)
    assert_holds("out/b.zarr", values)


def test_a_read_only_folder_inside_the_destination():
    job = make_job("merge")
    folder = Path("b.zarr/c/5/2")
    folder.chmod(0o555)
    error = error_of(run(job.command, 1, UNPRIVILEGED))
    assert str(folder) in error
    assert "Permission denied" in error
    folder.chmod(0o755)
    job.rerun()


def test_an_unreadable_chunk_is_not_taken_for_an_absent_one(values):
    Path("a.zarr/7.1.1").chmod(0)
    assert "a.zarr/7.1.1" in error_of(run("copy a.zarr b.zarr", 1, UNPRIVILEGED))
    Path("a.zarr/7.1.1").chmod(0o644)
    run("copy a.zarr b.zarr", through=UNPRIVILEGED)
    assert_holds("b.zarr", values)


def test_a_read_only_source_is_enough(values):
    for path in [Path("a.zarr"), *Path("a.zarr").iterdir()]:
        path.chmod(0o555)
    for arguments in ("info a.zarr", "copy a.zarr b.zarr", "verify a.zarr b.zarr"):
        run(arguments, through=UNPRIVILEGED)
    Path("a.zarr").chmod(0o755)
    assert_holds("b.zarr", values)

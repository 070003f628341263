"""A group is copied as one job, with one budget, one progress bar and one journal."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr

import headrace as hr
from children import KILL
from cli_arrays import names, noise, snapshot
from cli_process import MIB, error_of, measured, refused, run, started, stats
from cloud_arrays import flags

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def make_group(small=12):
    """Writes a.zarr, and returns its arrays by path."""
    root = zarr.create_group("a.zarr", zarr_format=2, attributes={"title": "µ"})
    arrays = {"large": noise((48, 128, 128))}
    arrays |= {f"g{i % 3}/s{i}": noise((5, 7), i) for i in range(small)}
    for path, values in arrays.items():
        root.create_array(path, data=values, chunks=(4, *values.shape[1:]))
    Path("a.zarr/docs").mkdir()
    Path("a.zarr/docs/notes.bin").write_bytes(noise(400_000).tobytes())
    Path("a.zarr/empty.txt").touch()
    return arrays


def assert_copied(path, arrays):
    root = zarr.open_group(path, mode="r")
    assert root.attrs["title"] == "µ"
    for name, values in arrays.items():
        np.testing.assert_array_equal(root[name][...], values)
    for name in ("docs/notes.bin", "empty.txt"):
        assert Path(path, name).read_bytes() == Path("a.zarr", name).read_bytes()
    assert [name for name in names(path) if ".headrace" in name or "partial" in name] == []


def test_one_progress_bar_and_one_plan():
    arrays = make_group()
    plan = hr.plan("a.zarr", "b.zarr")
    assert not Path("b.zarr").exists()
    assert (plan.arrays, plan.side_files, plan.shape) == (13, 2, (48, 128, 128))
    assert plan.nbytes == sum(values.nbytes for values in arrays.values())

    heard = []
    result = hr.copy("a.zarr", "b.zarr", progress=heard.append, verify=True)
    assert_copied("b.zarr", arrays)
    assert result.objects_written == plan.objects == 12 + 2 * 12 + 2
    copying = [progress for progress in heard if progress.activity == "copying"]
    assert {progress.total for progress in copying} == {plan.nbytes + 800_000}
    assert [progress.done for progress in copying] == sorted(progress.done for progress in copying)
    assert (heard[-1].activity, heard[-1].done, heard[-1].total) == (
        "verifying",
        plan.nbytes,
        plan.nbytes,
    )


@pytest.mark.parametrize("threads", [1, 16])
def test_two_thousand_arrays_fit_in_little_memory(threads):
    root = zarr.create_group("a.zarr", zarr_format=2)
    root.create_array("0", data=noise((64, 64)), chunks=(32, 64))
    for index in range(1, 2000):
        shutil.copytree("a.zarr/0", f"a.zarr/{index}")
    command = f"copy a.zarr b.zarr --chunks 16,64 --shards 64,64 --threads {threads} --no-sync"
    plan = run(f"{command} --dry-run --memory 256MiB").stdout
    limit = int(re.search(r"needs at least (\d+) MiB", plan)[1]) + 4
    assert limit < 100
    result, peak = measured(f"{command} --memory {limit}MiB")
    assert peak <= limit * MIB
    assert result["objects_written"] == 2000
    np.testing.assert_array_equal(zarr.open_array("b.zarr/1999")[...], noise((64, 64)))


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_killed_copy_shows_nothing_and_resumes(share):
    arrays = make_group()
    options = "--codec gzip:9 --no-sync"
    total = stats(f"copy a.zarr whole.zarr {options}")["bytes_written"]
    with started(f"copy a.zarr b.zarr {options} --threads 1") as process:
        process.freeze_when(lambda: process.bytes_written() > share * total)
        process.finish(KILL)
    if Path("b.zarr/.headrace-create.json").exists():
        if not Path("b.zarr/zarr.json").exists():
            with pytest.raises(hr.UnfinishedError):
                hr.open("b.zarr")
        run(f"copy a.zarr b.zarr {options} --overwrite")
    assert_copied("b.zarr", arrays)


def test_a_damaged_array_stops_the_job_which_resumes_only_with_the_same_source():
    arrays = make_group()
    chunk = Path("a.zarr/g1/s4/0.0")
    valid = chunk.read_bytes()
    chunk.write_bytes(valid[:9])
    # On one thread the arrays go in turn, so the six before this one are finished.
    assert "a.zarr/g1/s4/0.0" in error_of(run("copy a.zarr b.zarr --no-sync --threads 1", 1))
    assert not list(Path("b.zarr").rglob("zarr.json"))
    assert json.loads(Path("b.zarr/.headrace-create.json").read_text())["finished"] >= 12
    chunk.write_bytes(valid)
    assert "the source has changed" in refused("copy a.zarr b.zarr")
    run("copy a.zarr b.zarr --overwrite")
    assert_copied("b.zarr", arrays)


def test_what_was_finished_is_skipped():
    arrays = make_group()

    def stop(progress):
        if progress.done == progress.total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hr.copy("a.zarr", "b.zarr", progress=stop)
    assert hr.plan("a.zarr", "b.zarr").objects_done == 38
    result = hr.copy("a.zarr", "b.zarr")
    assert (result.objects_written, result.objects_skipped) == (0, 38)
    assert_copied("b.zarr", arrays)


def test_nothing_is_overwritten_unasked_or_copied_into_itself():
    arrays = make_group(1)
    run("copy a.zarr b.zarr")
    assert "already exists" in refused("copy a.zarr b.zarr")
    before = snapshot()
    for command in ("a.zarr a.zarr/inner", "a.zarr/g0 a.zarr --overwrite", "a.zarr b.zarr --at 0"):
        assert run(f"copy {command}", None).returncode in (1, 2)
    assert snapshot() == before
    Path("b.zarr/stale.txt").touch()
    run("copy a.zarr b.zarr --overwrite --format zarr2")
    assert not Path("b.zarr/stale.txt").exists() and not list(Path("b.zarr").rglob("zarr.json"))
    assert_copied("b.zarr", arrays)


def test_to_a_bucket_and_back(service):
    arrays = make_group()
    url, options = f"{service.scheme}://{service.new_bucket()}/b.zarr", service.options()
    run(["copy", "a.zarr", url, "--verify", *flags("dst", options)])
    run(["copy", url, "c.zarr", *flags("src", options)])
    assert_copied("c.zarr", arrays)

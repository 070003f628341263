"""One copy, made by many processes: with --part, and on an executor."""

import multiprocessing
import os
import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import zarr

import headrace as hr
from children import KILL
from cli_arrays import assert_holds, assert_tidy, cut_short, noise, opens, write_sharded, write_v2
from cli_process import error_of, refused, run, started, stats
from cloud_arrays import flags, open_with_peer
from fault_server import files, forward_to
from pyramid_model import assert_pyramid

pytestmark = pytest.mark.usefixtures("in_tmp_path")
LAYOUT = {"chunks": (4, 16, 16), "shards": (8, 32, 32)}
COPY = "copy a.zarr b.zarr --chunks 4,16,16 --shards 8,32,32"
OBJECTS = 3 * 2 * 3


@pytest.fixture
def values(in_tmp_path):
    result = noise((20, 50, 70))
    write_v2("a.zarr", result, (1, 32, 32))
    return result


@pytest.mark.parametrize("count", [1, 4, 25])
def test_the_last_part_publishes_and_each_object_is_written_once(values, count):
    written = []
    for index in reversed(range(count)):
        assert not opens("b.zarr")
        limits = {"memory": ["8MiB", "1GiB"][index % 2], "threads": 1 + index % 3}
        written.append(hr.copy("a.zarr", "b.zarr", part=(index, count), **LAYOUT, **limits))
    counts = [part.objects_written for part in written]
    assert sum(counts) == OBJECTS and max(counts) - min(counts) <= 1
    assert_holds("b.zarr", values)
    assert_tidy("b.zarr")


def run_at_once(commands):
    with ExitStack() as stack:
        for process in [stack.enter_context(started(command)) for command in commands]:
            result = process.finish()
            assert result.returncode == 0, result.stderr


def test_parts_run_at_once(values):
    run_at_once(f"{COPY} --part {index}/6" for index in range(6))
    assert_holds("b.zarr", values)
    assert_tidy("b.zarr")


def test_a_pyramid_in_parts_at_once_in_a_bucket(values, service):
    bucket = service.new_bucket()
    command = ["copy", "a.zarr", f"{service.scheme}://{bucket}/p.zarr", "--pyramid=4"]
    command += ["--chunks=4,8,8", "--shards=4,16,16", *flags("dst", service.options())]
    run_at_once([*command, f"--part={index}/4"] for index in range(4))
    assert [key for key in service.sizes(bucket) if ".headrace" in key] == []
    service.download_folder(bucket, "p.zarr", Path("p.zarr"))
    assert_pyramid("p.zarr", values, 4)


def test_a_repeated_part_is_harmless_before_and_after_the_end(values):
    run(f"{COPY} --part 0/2")
    assert "2 parts" in error_of(run("copy b.zarr c.zarr", 1))
    again = stats(f"{COPY} --part 0/2")
    assert (again["objects_written"], again["objects_skipped"]) == (0, OBJECTS // 2)
    run(f"{COPY} --part 1/2")
    assert stats(f"{COPY} --part 0/2")["objects_written"] == 0
    assert_holds("b.zarr", values)
    assert_tidy("b.zarr")


def test_the_last_part_removes_what_one_left_that_was_killed_as_it_ended(values):
    run(f"{COPY} --part 0/2")
    shutil.copy("b.zarr/.headrace-create-ended/0", "b.zarr/.headrace-create-0-of-2.json")
    os.mkdir("b.zarr/.headrace-create-0-of-2")
    Path("b.zarr/.headrace-create-0-of-2/draft").touch()
    run(f"{COPY} --part 1/2")
    run("verify b.zarr a.zarr")
    assert_tidy("b.zarr")


def test_nothing_is_published_once_the_objects_of_an_ended_part_are_gone(values):
    run(f"{COPY} --part 0/2")
    shutil.rmtree("b.zarr/c")
    assert "Run all parts again" in error_of(run(f"{COPY} --part 1/2", 1))
    assert not opens("b.zarr")
    for index in (1, 0):
        run(f"{COPY} --part {index}/2")
    assert_holds("b.zarr", values)
    assert_tidy("b.zarr")


def test_a_part_never_takes_another_array_for_its_result(values):
    run(COPY)
    zarr.open_array("a.zarr")[0, 0, 0] = 999
    assert "already exists" in refused(f"{COPY} --part 0/2")
    assert "already exists" in refused("copy a.zarr b.zarr --part 1/2")


def test_a_part_that_has_ended_is_not_reported_as_no_work(values):
    run(f"{COPY} --part 0/2")
    shown = run("info b.zarr").stdout
    assert "in 2 parts: progress unknown" in shown and "0 of 0" not in shown


def test_other_jobs_and_a_changed_source_are_refused(values):
    run(f"{COPY} --part 0/3")
    for command in (COPY, f"{COPY} --part 1/4", f"{COPY} --part 1/3 --codec gzip"):
        assert "different, unfinished copy" in refused(command)
    zarr.open_array("a.zarr")[0, 0, 0] = values[0, 0, 0] = 999
    assert "the source has changed" in error_of(run(f"{COPY} --part 0/3", 1))
    run(f"{COPY} --overwrite")
    assert_holds("b.zarr", values)
    assert_tidy("b.zarr")


@pytest.mark.parametrize("part", ["2/2", "-1/2", "0/0", "1", "a/b", "0/2 --overwrite"])
def test_wrong_usage(values, part):
    assert "part" in refused(f"{COPY} --part={part}", 2)


def test_parts_of_a_copy_into_an_existing_array(values):
    expected = noise((30, 64, 96), seed=1)
    write_sharded("b.zarr", expected, **LAYOUT)
    run_at_once(f"copy a.zarr b.zarr --at 3,5,7 --part {index}/3" for index in range(3))
    expected[3:23, 5:55, 7:77] = values
    assert_holds("b.zarr", expected)
    assert_tidy("b.zarr")


def test_a_petabyte_splits_into_ten_thousand_even_parts(serve):
    shape = (50_000, 100_000, 100_000)
    zarr.create_array("a.zarr", shape=shape, dtype="u2", chunks=(1, 1024, 1024))
    layout = {"chunks": (64,) * 3, "shards": (512,) * 3}
    assert hr.plan("a.zarr", "b.zarr", **layout).objects == 0
    source = f"{serve(files('.')).url}/a.zarr"  # No listing shows that it is empty.
    whole = hr.plan(source, "b.zarr", **layout)
    assert whole.nbytes == 10**15 and whole.objects == 98 * 196 * 196
    for index in (0, 1, 4999, 7777, 9999):
        objects = hr.plan(source, "b.zarr", part=(index, 10_000), **layout).objects
        assert objects - whole.objects // 10_000 in (0, 1)


@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_an_executor_runs_a_group_and_the_stats_add_up(values, kind):
    root = zarr.create_group("g.zarr")
    for name in ("a", "b/c"):
        root.create_array(name, data=values, chunks=(8, 32, 32))
    Path("g.zarr/notes.txt").write_text("kept")
    write_v2("b.zarr", values[0], (8, 8))
    heard = []
    spawn = multiprocessing.get_context("spawn")
    with ThreadPoolExecutor(3) if kind == "threads" else ProcessPoolExecutor(2, spawn) as pool:
        result = hr.copy("g.zarr", "b.zarr", executor=pool, overwrite=True, progress=heard.append)
    assert result.objects_written == 2 * OBJECTS + 1
    assert heard[-1].done == heard[-1].total == 2 * values.nbytes
    for name in ("a", "b/c"):
        assert_holds(f"b.zarr/{name}", values)
    assert sorted(os.listdir("b.zarr")) == ["a", "b", "notes.txt", "zarr.json"]


def test_a_failed_task_fails_the_copy(values):
    cut_short("a.zarr/19.1.2")
    with ThreadPoolExecutor(2) as pool, pytest.raises(hr.DamagedError, match=r"19\.1\.2"):
        hr.copy("a.zarr", "b.zarr", executor=pool, **LAYOUT)
    assert not opens("b.zarr")


def test_wrong_executors(values):
    with pytest.raises(hr.InvalidTypeError, match="executor"):
        hr.copy("a.zarr", "b.zarr", executor=4)
    with ThreadPoolExecutor(1) as pool, pytest.raises(hr.InvalidArgumentError, match="memory"):
        hr.copy(values, "b.zarr", executor=pool)
    assert not Path("b.zarr").exists()


def test_a_cluster_copies_to_a_bucket_though_a_worker_is_killed_halfway(minio, serve):
    from distributed import Client, LocalCluster

    values = noise((64, 64, 64))
    write_v2("a.zarr", values, (1, 64, 64))
    bucket, forward = minio.new_bucket(), forward_to(minio.url)
    workers, uploads = [], []

    # Its running task is lost, with those that wait for it.
    def kill_halfway(request):
        if request.method == "PUT" and "/c/" in request.path:
            uploads.append(request.path)
            if len(uploads) >= 16 and workers:
                os.kill(workers.pop(), KILL)
        return forward(request)

    options = minio.options(serve(kill_halfway).url)
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        workers.append(min(client.run(os.getpid).values()))
        url = f"s3://{bucket}/b.zarr"
        result = hr.copy("a.zarr", url, executor=client, dst_options=options, **LAYOUT)
        assert not workers

    assert result.objects_written + result.objects_skipped == 32
    assert [key for key in minio.sizes(bucket) if ".headrace" in key] == []
    found = open_with_peer(minio, bucket, "b.zarr", Path("b.zarr").absolute())
    np.testing.assert_array_equal(found.read().result(), values)


def test_a_part_is_not_advised_to_overwrite(tmp_path):
    hr.copy(np.arange(8), tmp_path / "a", chunks=2)
    hr.copy(tmp_path / "a", tmp_path / "unfinished", part=(0, 2))
    hr.copy(np.arange(3), tmp_path / "finished")
    for name in ("unfinished", "finished"):
        with pytest.raises(hr.Error, match=r"(?i)remove it"):
            hr.copy(tmp_path / "a", tmp_path / name, chunks=4, part=(0, 2))

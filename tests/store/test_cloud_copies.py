"""Whole jobs on buckets and web servers."""

import itertools
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest

import headrace as hr
from cloud_arrays import (
    copy,
    create_sharded,
    flags,
    headrace,
    measured_copy,
    noise,
    open_with_peer,
    write_v2,
)
from fault_server import Rule, files

MiB = 1 << 20


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, "the copy ended too early"
        time.sleep(0.01)


def gcs_uploads(server):
    """The object name and the request that began each upload."""
    return [(parse_qs(urlsplit(r.target).query)["name"][0], r) for r in server.requests("^POST")]


@pytest.fixture(scope="module")
def planes(minio, tmp_path_factory):
    """192 MiB in planes, in a bucket that anyone may read."""
    folder = tmp_path_factory.mktemp("planes")
    values = write_v2(folder, noise((96, 1024, 1024)), (1, 1024, 1024))
    bucket = minio.new_bucket(public=["GetObject", "ListBucket"])
    minio.upload_folder(folder, bucket, "planes")
    return values, f"s3://{bucket}/planes", flags("src", {"endpoint": minio.url, "anon": "true"})


def test_bucket_to_bucket_stays_in_its_memory_and_resumes_after_a_kill(
    minio, planes, serve, tmp_path
):
    values, source, source_flags = planes
    bucket = minio.new_bucket()
    # The last of four shards hangs in the middle of its multipart upload.
    server = serve(minio.backend, [Rule("c/0/1/1.*partNumber=2", "stall")])
    arguments = [source, f"s3://{bucket}/out", *source_flags]
    arguments += flags("dst", minio.options(server.url))
    arguments += ["--chunks=32,64,64", "--shards=96,512,512", "--codec=none", "--memory=96MiB"]

    with subprocess.Popen(["headrace", "copy", "--quiet", *arguments]) as process:
        try:
            wait_for(lambda: server.requests("c/0/1/1.*partNumber=2"), process)
            wait_for(lambda: "out/c/0/0/0" in minio.sizes(bucket), process)
        finally:
            process.kill()
    assert "out/zarr.json" not in minio.sizes(bucket)
    assert "out/c/0/1/1" in minio.open_uploads(bucket)
    with pytest.raises(hr.Error, match=r"unfinished|not ended"):
        hr.open(f"s3://{bucket}/out", storage_options=minio.options())

    server.rules = []
    stats, peak = measured_copy(tmp_path, *arguments)
    assert peak <= 96 * MiB
    assert stats["objects_written"] + stats["objects_skipped"] == 4
    assert minio.open_uploads(bucket) == []
    shards = {f"out/c/0/{y}/{x}" for y in (0, 1) for x in (0, 1)}
    assert set(minio.sizes(bucket)) == {"out/zarr.json", *shards}
    assert np.array_equal(open_with_peer(minio, bucket, "out", tmp_path / "out"), values)


@pytest.mark.posix("signals another process")
def test_ctrl_c_leaves_no_upload_behind(minio, planes, serve):
    _, source, source_flags = planes
    bucket = minio.new_bucket()
    server = serve(minio.backend, [Rule("partNumber=2", "stall")])
    command = ["headrace", "copy", source, f"s3://{bucket}/out", *source_flags, "--quiet"]
    command += ["--select=:20", "--shards=20,1024,1024", "--codec=none"]
    with subprocess.Popen(command + flags("dst", minio.options(server.url))) as process:
        wait_for(lambda: server.requests("partNumber=2"), process)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert minio.open_uploads(bucket) == []


def test_the_journal_is_written_at_most_once_a_second_and_spares_finished_work(
    gcs, serve, tmp_path
):
    values = write_v2(tmp_path / "in", noise((40, 100)), (1, 100))
    bucket = gcs.new_bucket()
    turn = ThreadPoolExecutor(1)

    def slow_uploads(request):
        if "%2Fc%2F" in request.target:
            turn.submit(time.sleep, 0.1).result()
        return gcs.backend(request)

    def journal_writes():
        return [request for name, request in gcs_uploads(server) if ".headrace-" in name]

    server = serve(slow_uploads, [Rule("name=out%2Fc%2F39", "stall")])
    arguments = [tmp_path / "in", f"gs://{bucket}/out", *flags("dst", gcs.options(server.url))]
    with turn, subprocess.Popen(["headrace", "copy", "--quiet", *arguments]) as process:
        try:
            wait_for(lambda: sum(r.status == 200 for r in journal_writes()) >= 3, process)
        finally:
            process.kill()
        times = [request.time for request in journal_writes()]
    assert all(later - earlier >= 1 for earlier, later in itertools.pairwise(times))

    server.rules, server.backend = [], gcs.backend
    stats = copy(*arguments)
    assert stats["objects_skipped"] > 0
    assert stats["objects_written"] + stats["objects_skipped"] == 40
    assert np.array_equal(open_with_peer(gcs, bucket, "out", tmp_path / "out"), values)


def test_a_copy_at_an_unaligned_offset_writes_each_shard_once(gcs, serve, tmp_path):
    shard, chunk, offset = 1 << 22, 1 << 16, 13_760_905
    tokens, old = noise(2 * shard, "i4", 100), noise(offset - 3 * shard, "i4", 100, seed=1)
    create_sharded(tmp_path / "in", [tokens.size], "int32", [chunk], [shard])[...] = tokens
    create_sharded(tmp_path / "out", [1 << 36], "int32", [chunk], [shard])[3 * shard : offset] = old
    bucket = gcs.new_bucket()
    for name in ("in", "out"):
        gcs.upload_folder(tmp_path / name, bucket, name)
    server = serve(gcs.backend)
    options = gcs.options(server.url)

    sides = [*flags("src", options), *flags("dst", options)]
    copy(f"gs://{bucket}/in", f"gs://{bucket}/out", "--at", offset, *sides)

    written = Counter(name for name, _ in gcs_uploads(server) if ".headrace-" not in name)
    assert written == {"out/c/3": 1, "out/c/4": 1, "out/c/5": 1}
    sizes = {key: size for key, size in gcs.sizes(bucket).items() if key.startswith("out/")}
    assert set(sizes) == {"out/zarr.json", *written}
    assert sum(request.size for request in server.log) <= 1.02 * sum(sizes.values())
    result = open_with_peer(gcs, bucket, "out", tmp_path / "result")
    assert np.array_equal(result[3 * shard : offset + tokens.size], np.concatenate([old, tokens]))


@pytest.mark.parametrize("fault", ["429", "500", "503", "reset", "short", "stall", "lost"])
def test_values_are_right_when_one_request_in_five_fails(service, serve, tmp_path, fault):
    values = write_v2(tmp_path / "in", noise((12, 64, 64)), (1, 64, 32))
    bucket = service.new_bucket()
    service.upload_folder(tmp_path / "in", bucket, "in")
    server = serve(service.backend, [Rule(fault=fault, every=5)])
    options = {**service.options(server.url), "timeout": "0.3"}
    root = f"{service.scheme}://{bucket}"

    sides = [*flags("src", options), *flags("dst", options)]
    stats = copy(f"{root}/in", f"{root}/out", "--chunks=4,16,16", "--shards=4,32,32", *sides)

    assert stats["retries"] >= 5
    assert not [key for key in service.sizes(bucket) if ".headrace-" in key]
    assert np.array_equal(open_with_peer(service, bucket, "out", tmp_path / "out"), values)
    assert np.array_equal(hr.open(f"{root}/out", storage_options=options)[1:, 5:], values[1:, 5:])


@pytest.mark.parametrize(
    "rule",
    [Rule(drop=["range"]), Rule(fault="gzip"), Rule(fault="any", every=5)],
    ids=["ignores-range", "gzipped", "flaky"],
)
def test_values_are_right_from_an_odd_web_server(serve, tmp_path, rule):
    values = write_v2(tmp_path / "v2", noise((2, 2048, 1024)), (1, 2048, 1024))
    create_sharded(tmp_path / "v3", values.shape, "uint16", [1, 64, 64], [1, 1024, 512])[...] = (
        values
    )
    server = serve(files(tmp_path), [rule])
    for name in ("v2", "v3"):
        array = hr.open(f"{server.url}/{name}", storage_options={"timeout": "1"})
        assert np.array_equal(array[1, 1500, 100:900], values[1, 1500, 100:900])
        assert np.array_equal(array[...], values)


@pytest.mark.parametrize("requests_before", [1, 2, 3])
def test_a_shard_replaced_during_a_read_gives_old_or_new_values(
    service, serve, tmp_path, requests_before
):
    # They compress differently, so the two indexes have nothing in common.
    old, new = noise((64, 1 << 16), below=60000), noise((64, 1 << 16), below=9, seed=1)
    for name, values in (("old", old), ("new", new)):
        create_sharded(tmp_path / name, old.shape, "uint16", [1, 1 << 16], old.shape)[...] = values
    bucket = service.new_bucket()
    service.upload_folder(tmp_path / "old", bucket, "a")
    count = itertools.count()

    def replace_in_between(request):
        if request.path.endswith("c/0/0") and next(count) == requests_before:
            service.upload_folder(tmp_path / "new", bucket, "a")
        return service.backend(request)

    options = service.options(serve(replace_in_between).url)
    array = hr.open(f"{service.scheme}://{bucket}/a", storage_options=options)
    for row, got in [*zip((0, 31, 62), array[::31], strict=True), (5, array[5])]:
        assert np.array_equal(got, old[row]) or np.array_equal(got, new[row])
    assert next(count) > requests_before
    assert np.array_equal(array[7], new[7])


def test_writers_that_share_a_shard_lose_nothing(service, tmp_path):
    bucket = service.new_bucket()
    create_sharded(tmp_path / "empty", [16, 100], "uint16", [3, 100], [18, 100])
    service.upload_folder(tmp_path / "empty", bucket, "a")
    values = noise((16, 100))

    def write(row):
        url = f"{service.scheme}://{bucket}/a"
        hr.open(url, mode="r+", storage_options=service.options())[row] = values[row]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(16)))
    assert np.array_equal(open_with_peer(service, bucket, "a", tmp_path / "out"), values)


def test_simultaneous_copies_to_adjacent_offsets_all_arrive(service, tmp_path):
    bucket = service.new_bucket()
    create_sharded(tmp_path / "empty", [4000], "uint16", [64], [2048])
    service.upload_folder(tmp_path / "empty", bucket, "a")
    pieces = [write_v2(tmp_path / str(i), noise(1000, seed=i), (300,)) for i in range(4)]
    arguments = [f"{service.scheme}://{bucket}/a", *flags("dst", service.options())]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: copy(tmp_path / str(i), *arguments, "--at", 1000 * i), range(4)))
    assert set(service.sizes(bucket)) == {"a/zarr.json", "a/c/0", "a/c/1"}
    assert np.array_equal(open_with_peer(service, bucket, "a", tmp_path / "out"), np.hstack(pieces))


def test_overwrite_replaces_an_array_and_spares_its_neighbours(service, tmp_path):
    bucket = service.new_bucket()
    values = write_v2(tmp_path / "in", noise((8, 8)), (2, 2))
    service.upload_folder(tmp_path / "in", bucket, "a")
    service.put(bucket, "a2/notes", b"keep")
    arguments = [tmp_path / "in", f"{service.scheme}://{bucket}/a", "--chunks=8,8"]
    arguments += flags("dst", service.options())
    assert "--overwrite" in headrace("copy", *arguments).stderr
    copy(*arguments, "--overwrite")
    assert set(service.sizes(bucket)) == {"a/zarr.json", "a/c/0/0", "a2/notes"}
    assert np.array_equal(open_with_peer(service, bucket, "a", tmp_path / "out"), values)


def test_a_row_of_a_large_blosc_chunk_fetches_under_a_megabyte(serve, tmp_path):
    values = write_v2(tmp_path, noise((1, 4096, 4096)), (1, 4096, 4096))
    assert (tmp_path / "0.0.0").stat().st_size > 16e6
    server = serve(files(tmp_path))
    assert np.array_equal(hr.open(server.url)[0, 3000], values[0, 3000])
    assert sum(request.reply_size for request in server.log) < 1e6


def test_many_small_chunks_are_fetched_128_at_a_time(serve, tmp_path):
    values = write_v2(tmp_path, noise((300, 1000)), (1, 1000))
    server = serve(files(tmp_path), [Rule(r"/[1-9]\d*\.0", gather=128)])
    array = hr.open(server.url, storage_options={"timeout": "60"})
    assert np.array_equal(array[...], values)


def test_an_array_opens_without_list_permission(minio, serve, tmp_path):
    values = write_v2(tmp_path, noise((4, 10)), (1, 10))
    (tmp_path / "3.0").unlink()
    bucket = minio.new_bucket(public=["GetObject"])
    minio.upload_folder(tmp_path, bucket, "a")

    def like_aws(request):
        reply = minio.backend(request)
        if reply.status == 404:
            reply.status, reply.body = 403, "<Error><Code>AccessDenied</Code></Error>"
        return reply

    options = {"endpoint": serve(like_aws).url, "anon": True}
    with pytest.warns(Warning, match="absent or forbidden"):
        array = hr.open(f"s3://{bucket}/a", storage_options=options)
    assert np.array_equal(array[:3], values[:3])
    with pytest.raises(PermissionError, match=r"a/3\.0.*missing=403"):
        array[3]
    values[3] = 0
    options["missing"] = 403
    copy(f"s3://{bucket}/a", tmp_path.with_suffix(".out"), *flags("src", options))
    assert np.array_equal(hr.open(tmp_path.with_suffix(".out"))[...], values)

"""S3-compatible services that treat conditions, erasing or listings otherwise than AWS does."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from children import finish, start_python
from cloud_services import QUIRKS
from fault_server import Reply, Rule
from peers import assert_everyone_reads
from samples import assert_same, ramp, stored

pytestmark = pytest.mark.usefixtures("without_sync", "in_tmp_path")

VALUES = ramp((40, 8), "u2")


class Bucket:
    """Behind a server of no known make, whose listings leave out what `unlisted` matches."""

    def __init__(self, minio, serve, quirk=None):
        self.minio, self.name, self.unlisted = minio, minio.new_bucket(), None
        self.imitation = minio.imitating(quirk)
        self.server = serve(self.answer)
        self.options = minio.options(self.server.url)
        self.url = f"s3://{self.name}/a"
        self.unsafe = quirk in ("refuses conditions", "ignores conditions")

    def answer(self, request):
        reply = self.imitation(request)
        if self.unlisted and "list-type" in request.target:
            entry = r"<(Contents|CommonPrefixes)><(Key|Prefix)>(.*?)</\2>.*?</\1>"
            reply.body = re.sub(entry, self.listed, reply.body.decode())
        return reply

    def listed(self, entry):
        return "" if re.search(self.unlisted, entry[3].replace("%2F", "/")) else entry[0]

    def open(self, mode="r", **options):
        return hr.open(self.url, mode, storage_options=self.options | options)

    def copy_in(self, source, **options):
        return hr.copy(source, self.url, dst_options=self.options, **options)

    def assert_holds(self, values, below=""):
        folder = Path(f"download-{len(self.server.log)}")
        assert_everyone_reads(self.minio.download_folder(self.name, "a", folder) / below, values)


@pytest.fixture(params=QUIRKS)
def bucket(request, minio, serve):
    return Bucket(minio, serve, request.param)


@pytest.fixture
def plain(minio, serve):
    return Bucket(minio, serve)


def test_a_copy_resumes_and_ends(bucket):
    source = stored("s.zarr", VALUES, chunks=(4, 8))
    bucket.server.rules.append(Rule("PUT .*/c/4/0", reply={"status": 400}, times=1))
    with pytest.raises(OSError, match="c/4/0"):
        bucket.copy_in(source, shards=(8, 8))
    bucket.copy_in(source, shards=(8, 8))
    bucket.assert_holds(VALUES)
    assert hr.verify(bucket.open())
    with pytest.raises(FileExistsError):
        bucket.copy_in(source, shards=(8, 8))


def test_parts_make_a_pyramid(bucket):
    source = stored("s.zarr", VALUES, chunks=(4, 8))
    for part in (1, 0, 1):
        bucket.copy_in(source, pyramid=2, part=(part, 2))
    bucket.assert_holds(VALUES, "0")
    assert hr.verify(bucket.open())


def test_create_and_writes_of_whole_objects_work(bucket):
    layout = {"chunks": (16, 8), "format": "zarr2", "attrs": {"a": 1}}
    array = hr.create(bucket.url, VALUES.shape, "u2", storage_options=bucket.options, **layout)
    array[...] = 9
    source = stored("s.zarr", VALUES)
    for _ in range(2):
        hr.copy(source, array)
    array[16:32] = 0
    expected = VALUES.copy()
    expected[16:32] = 0
    bucket.assert_holds(expected)
    assert hr.verify(bucket.open())


@pytest.mark.parametrize("layout", [{"shards": (8, 8, 8)}, {"pyramid": 2}], ids=str)
def test_a_stream_flushes_and_goes_on(bucket, layout):
    frames = ramp((10, 8, 8), "u2")
    how = {"chunks": (4, 8, 8), "append": True, "storage_options": bucket.options, **layout}
    for some in (frames[:3], frames[3:]):
        with hr.stream(bucket.url, (8, 8), "u2", **how) as stream:
            stream.append(some[:2])
            stream.flush()
            stream.append(some[2:])
    bucket.assert_holds(frames, "0" if "pyramid" in layout else "")


def test_a_merge_is_safe_or_refused(bucket):
    bucket.copy_in(VALUES, chunks=(4, 8), shards=(8, 8))
    array = bucket.open("r+")
    changes = [
        lambda: array.__setitem__(3, 0),
        lambda: array.oindex.__setitem__([3], 0),
        lambda: hr.copy(np.zeros((1, 8), "u2"), array, at=(3, 0)),
        lambda: array.attrs.update(a=1),
        lambda: array.resize((48, 8)),
    ]
    for change in changes:
        if bucket.unsafe:
            with pytest.raises(hr.UnsupportedError, match="sole_writer"):
                change()
        else:
            change()
    assert array[3].any() == bucket.unsafe
    assert hr.verify(bucket.open())


@pytest.mark.parametrize("shards", [None, 4])
def test_threads_that_fill_and_empty_one_object_lose_nothing(bucket, shards):
    options = bucket.options | {"sole_writer": bucket.unsafe}
    array = hr.create(bucket.url, 4, "u1", chunks=4, shards=shards, storage_options=options)

    def flicker(position):
        for value in (1, 0) * 4:
            array[position] = value
            assert array[position] == value

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(flicker, range(4)))
    bucket.assert_holds(np.zeros(4, "u1"))


def test_processes_that_write_one_shard_all_arrive_or_are_all_refused(bucket):
    hr.create(bucket.url, 24, "u2", chunks=1, shards=24, storage_options=bucket.options)
    code = f"""
        a = hr.open({bucket.url!r}, "r+", storage_options={bucket.options!r})
        try:
            for n in range(int(sys.argv[1]), 24, 3):
                a[n] = n + 1
        except hr.UnsupportedError:
            print("refused", end="")
    """
    said = {finish(child) for child in [start_python(code, first) for first in range(3)]}
    assert said == {"refused" if bucket.unsafe else ""}
    bucket.assert_holds(np.arange(1, 25, dtype="u2") * (not bucket.unsafe))


def test_an_overwrite_that_may_not_erase_leaves_the_array_sound(minio, serve):
    bucket = Bucket(minio, serve, "allows no delete")
    bucket.copy_in(VALUES)
    with pytest.raises(PermissionError, match="erase"):
        bucket.copy_in(VALUES * 2, overwrite=True)
    bucket.assert_holds(VALUES)
    assert hr.verify(bucket.open())


def test_a_conflict_is_retried(plain):
    plain.copy_in(VALUES)
    conflict = {"status": 409, "body": "<Error><Code>ConditionalRequestConflict</Code></Error>"}
    plain.server.rules.append(rule := Rule("PUT .*/c/0/0", reply=conflict, times=2))
    plain.open("r+")[0, 0] = 77
    assert (rule.used, plain.open()[0, 0]) == (2, 77)


def test_a_chunk_that_is_not_yet_listed_is_copied_and_verified(plain):
    plain.copy_in(VALUES, chunks=(4, 8))
    plain.unlisted = "c/7/"
    hr.copy(plain.open(), "b.zarr")
    assert_everyone_reads(Path("b.zarr"), VALUES)
    plain.minio.put(plain.name, "a/c/7/0", b"damaged")
    assert [Path(fault.object).parent.name for fault in hr.verify(plain.open()).faults] == ["7"]


def test_overwriting_leaves_no_chunk_that_was_not_yet_listed(plain):
    plain.copy_in(VALUES, chunks=(4, 8))
    plain.unlisted = "c/7/"
    plain.copy_in(VALUES * 0, chunks=(4, 8), overwrite=True)
    plain.assert_holds(VALUES * 0)


def test_a_level_that_is_not_yet_listed_is_copied(plain):
    plain.copy_in(VALUES, pyramid=2)
    plain.unlisted = "a/0/"
    hr.copy(plain.open(), "b.zarr")
    assert_everyone_reads(Path("b.zarr/0"), VALUES)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_listed_chunk_that_is_missing_is_an_error(plain, sparse):
    plain.copy_in(VALUES * (np.arange(40)[:, None] >= 4 * sparse).astype("u2"), chunks=(4, 8))
    missing = vars(Reply(404, "<Error><Code>NoSuchKey</Code></Error>"))
    plain.server.rules.append(Rule("GET .*/c/7/0", reply=missing))
    with pytest.raises(hr.ChangedError, match="c/7/0: was listed, but is missing"):
        hr.copy(plain.open(), "b.zarr")
    assert not hr.verify(plain.open())


def test_headers_go_with_each_upload(plain):
    options = plain.options | {"header.Cache-Control": "max-age=60"}
    hr.copy(VALUES, plain.url, dst_options=options)
    uploads = plain.server.requests("PUT .*/a/(c/|zarr.json)")
    assert [request.headers["cache-control"] for request in uploads] == ["max-age=60"] * 2


def test_fsspecs_endpoint_is_used(plain, monkeypatch):
    plain.copy_in(VALUES)
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    # If the setting were missed, this would keep the request on loopback.
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:9")
    monkeypatch.setenv("FSSPEC_S3_ENDPOINT_URL", plain.options.pop("endpoint"))
    assert_same(plain.open()[...], VALUES)


def test_a_new_group_is_never_stored_before_its_parent(plain):
    """A concurrent writer below it would not find the consolidated metadata above the gap."""
    hr.create_group(plain.url, storage_options=plain.options)
    hr.create(f"{plain.url}/p/q/r/x", (2,), "u1", storage_options=plain.options)
    stored = [request.path.partition("/a/")[2] for request in plain.server.requests("PUT ")]
    groups = ["p/zarr.json", "p/q/zarr.json", "p/q/r/zarr.json"]
    assert [key for key in stored if key in groups] == groups

"""An array that changes under a handle, a loader or a copy never gives stale or mixed values."""

import os
import shutil
import time
from collections import Counter
from email.utils import formatdate
from pathlib import Path

import pytest
import zarr

import headrace as hr
from fault_server import Reply, files
from peers import assert_everyone_reads
from samples import assert_same, files_under, ramp, stored

pytestmark = pytest.mark.usefixtures("without_sync", "in_tmp_path")

OLD, NEW = ramp((16, 8), "i4", 1), ramp((16, 8), "i4", 2) + 1000
LAYOUT = {"chunks": (2, 8)}
REPLACEMENTS = {
    "chunks": lambda: hr.copy(OLD, "a", chunks=(4, 4), overwrite=True),
    "type": lambda: hr.copy(OLD.astype("f4"), "a", overwrite=True, **LAYOUT),
    "codec": lambda: hr.copy(OLD, "a", codec="gzip", overwrite=True, **LAYOUT),
    "format": lambda: hr.copy(OLD, "a", format="zarr2", overwrite=True, **LAYOUT),
    "smaller": lambda: hr.copy(OLD[:4], "a", overwrite=True, **LAYOUT),
    "group": lambda: hr.create_group("a", overwrite=True),
    "nothing": lambda: shutil.rmtree("a"),
}


@pytest.fixture
def web(serve):
    return serve(files("."))


def dated(backend):
    def answer(request):
        reply = backend(request)
        if reply.status < 300:
            modified = formatdate(Path(request.path[1:]).stat().st_mtime, usegmt=True)
            reply.headers |= {"last-modified": modified, "date": formatdate(usegmt=True)}
        return reply

    return answer


def make_old(folder):
    for path in Path(folder).rglob("*"):
        os.utime(path, (time.time() - 3600,) * 2)


@pytest.mark.parametrize("replace", REPLACEMENTS)
def test_nothing_goes_on_with_a_replaced_array(web, replace):
    array = stored("a", OLD, **LAYOUT)
    remote, loader = hr.open(f"{web.url}/a"), hr.Loader("a", batch_size=4)
    array[15], remote[15]
    REPLACEMENTS[replace]()
    before = files_under(Path())
    uses = [
        lambda: array[15],
        lambda: array[...],
        lambda: array.vindex[[15], [0]],
        lambda: remote[15],
        lambda: list(loader),
        lambda: array.__setitem__(15, 1),
        lambda: array.oindex.__setitem__([15], 1),
        lambda: hr.copy(array, "b"),
    ]
    for use in uses:
        with pytest.raises(hr.ChangedError):
            use()
    assert files_under(Path()) == before


def test_a_handle_outlives_growth_and_new_attributes():
    array = stored("a", OLD, **LAYOUT)
    theirs = zarr.open_array("a", mode="r+")
    theirs.resize((32, 8))
    theirs.attrs["a"] = 1
    array[0] = 5
    assert_same(array[1:], OLD[1:])


def test_outdated_consolidated_metadata_gives_no_wrong_values(web):
    hr.create_group("g")
    stored("g/a", OLD, **LAYOUT)
    with pytest.warns(UserWarning, match="onsolidated"):
        zarr.consolidate_metadata("g")
    zarr.create_array("g/a", data=OLD.astype("f4"), overwrite=True, **LAYOUT)
    with pytest.raises(hr.ChangedError, match="consolidated"):
        hr.open(f"{web.url}/g")["a"][...]


def test_a_bucket_is_asked_for_the_metadata_only_where_a_chunk_is_newer(minio, serve):
    def a_day_later(request):
        reply = minio.backend(request)
        reply.headers["date"] = formatdate(time.time() + 86400 * server.days, usegmt=True)
        return reply

    server, url = serve(a_day_later), f"s3://{minio.new_bucket()}/a"
    hr.copy(OLD, url, dst_options=minio.options(), **LAYOUT)
    for server.days, asked in ((1, 0), (-1, 1)):
        array = hr.open(url, storage_options=minio.options(server.url))
        server.log.clear()
        assert_same(array[...], OLD)
        assert bool(server.requests("zarr.json")) == asked


def test_a_public_bucket_of_googles_is_read_past_its_cache(gcs, serve):
    cache = {}

    def caching(request):
        if request.method != "GET" or "alt=media" not in request.target:
            return gcs.backend(request)
        key = request.target, request.headers.get("range")
        return cache.setdefault(key, gcs.backend(request))

    url = f"gs://{gcs.new_bucket()}/a"
    options = gcs.options(serve(caching).url)
    for values in (OLD, NEW):
        hr.copy(values, url, dst_options=gcs.options(), overwrite=True, **LAYOUT)
        assert_same(hr.open(url, storage_options=options)[...], values)


@pytest.mark.parametrize(("source", "target"), [("g/a", "g/a"), ("g/a", "g"), ("g", "g/a")])
def test_overwriting_spares_a_source_that_is_the_destination_by_another_name(web, source, target):
    hr.create_group("g")
    stored("g/a", OLD, **LAYOUT)
    before = files_under(Path("g"))
    with pytest.raises(hr.InvalidArgumentError, match="under different names"):
        hr.copy(f"{web.url}/{source}", target, overwrite=True)
    assert files_under(Path("g")) == before


@pytest.mark.parametrize("source", ["g/a/.headrace-staged-1", "g/.headrace-staged-1/a"])
def test_so_it_does_where_the_source_is_in_a_staging_folder(web, source):
    hr.create_group("g")
    stored(source, OLD, **LAYOUT)
    before = files_under(Path("g"))
    with pytest.raises(hr.InvalidArgumentError, match="under different names"):
        hr.copy(f"{web.url}/{source}", "g", overwrite=True)
    assert files_under(Path("g")) == before


def interrupt_copy(web, source, **options):
    """It fails late enough to have noted its progress."""
    backend = web.backend

    def refuse_the_last(request):
        if not request.path.endswith("c/7/0"):
            return backend(request)
        time.sleep(0.3)
        return Reply(400)

    web.backend = refuse_the_last
    with pytest.raises(OSError, match="c/7/0"):
        hr.copy(source, "b", **options)
    web.backend = backend


@pytest.fixture(params=["array", "pyramid"])
def job(request, web):
    stored("g/a", OLD, **LAYOUT)
    options = {"pyramid": 2} if request.param == "pyramid" else {}
    return f"{web.url}/g/a", options, Path("b/0" if options else "b")


def test_a_copy_from_the_web_resumes_while_its_source_is_the_same(web, job):
    source, options, result = job
    interrupt_copy(web, source, **options)
    assert hr.copy(source, "b", **options).objects_skipped > 0
    assert_everyone_reads(result, OLD)


def test_a_resume_asks_for_the_versions_of_chunks_once_before_and_once_after(web, job):
    source, options, _ = job
    interrupt_copy(web, source, **options)
    web.log.clear()
    assert hr.copy(source, "b", **options).objects_skipped > 0
    asked = Counter(request.path for request in web.requests("/c/") if request.reply_size <= 1)
    assert max(asked.values()) == 2


def test_it_does_not_once_a_chunk_has_changed(web, job):
    source, options, result = job
    interrupt_copy(web, source, **options)
    hr.open("g/a", "r+")[...] = NEW
    with pytest.raises(hr.ChangedError, match="source has changed"):
        hr.copy(source, "b", **options)
    hr.copy(source, "b", overwrite=True, **options)
    assert_everyone_reads(result, NEW)


def test_it_starts_again_where_the_server_names_no_versions(web, job):
    source, options, result = job
    plain = web.backend

    def without_tags(request):
        reply = plain(request)
        reply.headers.pop("etag", None)
        return reply

    web.backend = without_tags
    interrupt_copy(web, source, **options)
    hr.open("g/a", "r+")[...] = NEW
    hr.copy(source, "b", **options)
    assert_everyone_reads(result, NEW)
    with pytest.raises(hr.UnsupportedError, match="immutable"):
        hr.copy(source, "c", part=(0, 2))


def test_a_change_during_a_copy_from_the_web_is_noticed(serve):
    array = stored("a", OLD, **LAYOUT)
    make_old("a")
    backend = dated(files("."))

    def change_before_the_last(request):
        if request.path.endswith("c/7/0") and array[0, 0] == OLD[0, 0]:
            time.sleep(0.3)
            array[...] = NEW
        return backend(request)

    with pytest.raises(hr.ChangedError, match="changed while"):
        hr.copy(f"{serve(change_before_the_last).url}/a", "b")


def test_a_source_that_is_older_than_the_copy_is_fetched_only_once(serve):
    stored("a", OLD, **LAYOUT)
    make_old("a")
    server = serve(dated(files(".")))
    hr.copy(f"{server.url}/a", "b")
    assert len(server.requests("/c/")) == 8


@pytest.mark.parametrize("on_the_web", [False, True])
@pytest.mark.parametrize("changes", [False, True])
def test_parts_that_saw_different_versions_publish_nothing(web, on_the_web, changes):
    # Both parts read the middle chunk.
    array = stored("a", OLD, chunks=(6, 8))
    source = f"{web.url}/a" if on_the_web else "a"
    hr.copy(source, "b", part=(0, 2), **LAYOUT)
    if not changes:
        hr.copy(source, "b", part=(1, 2), **LAYOUT)
        return assert_everyone_reads(Path("b"), OLD)
    array[...] = NEW
    with pytest.raises(hr.ChangedError, match="run all parts again"):
        hr.copy(source, "b", part=(1, 2), **LAYOUT)
    assert not Path("b/zarr.json").exists()

"""oindex and vindex touch the chunks that hold a picked value, once each, and no others."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import headrace as hr
from counting import counted
from fault_server import Rule
from peers import read_zarr
from samples import assert_same, files_under, noise, ramp, stored

pytestmark = pytest.mark.usefixtures("without_sync")

VALUES = noise((100, 100), "u2")


@pytest.fixture(params=["1GiB", "48MiB"], ids=["with a cache", "without"])
def memory(request):
    hr.configure(memory=request.param)


@pytest.mark.parametrize(
    ("how", "selection", "chunks"),
    [
        ("oindex", ([95, 3, 4, 3], [50, -1]), {"0/5", "0/9", "9/5", "9/9"}),
        ("oindex", ([19, 20], np.s_[::-70]), {"1/2", "1/9", "2/2", "2/9"}),
        ("vindex", ([95, 3, 4, 95], [50, -1, 98, 51]), {"0/9", "9/5"}),
        ("vindex", np.eye(100, dtype=bool), {f"{n}/{n}" for n in range(10)}),
    ],
)
def test_each_chunk_is_requested_once_and_all_at_once(web, path, memory, how, selection, chunks):
    stored(path, VALUES, chunks=(10, 10))
    web.rules.append(Rule("/c/", gather=len(chunks)))
    found = getattr(hr.open(f"{web.url}/a.zarr"), how)[selection]
    assert_same(
        found, VALUES[selection] if how == "vindex" else VALUES[selection[0]][:, selection[1]]
    )
    assert sorted(r.path.removeprefix("/a.zarr/c/") for r in web.requests("/c/")) == sorted(chunks)


def test_a_shards_index_is_read_once(web, path, memory):
    stored(path, VALUES, chunks=(10, 10), shards=(100, 100))
    found = hr.open(f"{web.url}/a.zarr").vindex[[0, 50, 99], [99, 50, 0]]
    assert_same(found, VALUES[[0, 50, 99], [99, 50, 0]])
    assert len(web.requests("/c/")) == 1 + 3


def test_rows_far_apart_in_a_large_chunk_decode_only_their_blocks(path):
    values = ramp((4096, 2048), "u2")
    array = stored(path, values, chunks=values.shape, codec="blosc-lz4", checksum=False)
    assert counted("bytes_decoded", lambda: array.oindex[[4000, 5]]) < values.nbytes / 8
    assert counted("bytes_decoded", lambda: array.vindex[[4000, 5], [0, 9]]) < values.nbytes / 8
    assert_same(array.oindex[[4000, 5, 2000, 2001]], values[[4000, 5, 2000, 2001]])
    assert_same(array.vindex[[4000, 5, 5], [0, 9, 2]], values[[4000, 5, 5], [0, 9, 2]])


def test_a_write_rewrites_its_shards_once_and_decodes_only_its_chunks(path):
    array = stored(path, VALUES, chunks=(10, 10), shards=(50, 50))
    before, start = files_under(path), hr.stats()
    array.vindex[[0, 49, 1, 99], [0, 49, 1, 99]] = 7
    end = hr.stats()
    assert end.objects_written - start.objects_written == 2
    assert end.bytes_decoded - start.bytes_decoded == 3 * 200
    changed = {name for name, state in files_under(path).items() if state != before[name]}
    assert changed == {"c/0/0", "c/1/1"}


def test_a_write_never_replaces_a_damaged_object_that_it_does_not_fill(path):
    for shards in (None, (20, 20)):
        array = stored(path, VALUES, chunks=(10, 10), shards=shards, overwrite=True)
        (path / "c/0/0").write_bytes(b"damaged")
        with pytest.raises(hr.DamagedError, match=re.escape("c/0/0")):
            array.vindex[[0, 99], [0, 99]] = 7
        assert (path / "c/0/0").read_bytes() == b"damaged"


def test_writers_to_the_same_shards_lose_nothing(minio, tmp_path):
    bucket = minio.new_bucket()
    layout = {"chunks": (4, 4), "shards": (8, 8)}
    local = hr.create(tmp_path / "local", (16, 8), "u2", **layout)
    remote = hr.create(f"s3://{bucket}/a", (16, 8), "u2", storage_options=minio.options(), **layout)
    values = ramp((16, 8), "u2")
    for array in (local, remote):
        with ThreadPoolExecutor(4) as pool:
            rows = [np.arange(first, 16, 4) for first in range(4)]
            list(pool.map(array.oindex.__setitem__, rows, [values[each] for each in rows]))
        assert_same(array[...], values)
    assert_same(read_zarr(tmp_path / "local"), values)

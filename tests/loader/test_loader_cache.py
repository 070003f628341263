"""The disk cache of remote chunks."""

import os
import re
import stat
import threading
from email.utils import formatdate

import h5py
import numpy as np
import pytest
import tifffile

import headrace as hr
from children import KILL, PATIENCE, finish, start_python
from fault_server import files
from loader_data import check, flat, random

VALUES, OTHER = random((96, 20_000)), random((96, 20_000), seed=1)
CHUNK = re.compile(r"/c/")
CHUNK_SIZE, CHUNKS = 40_000, 48


def save(path, values=VALUES, **layout):
    layout = {"chunks": (2, 20_000), "codec": "none", **layout}
    if path.suffix == ".h5":
        with h5py.File(path.with_suffix(".new"), "w") as file:
            file.create_dataset("data", data=values, chunks=layout["chunks"], compression="gzip")
        path.with_suffix(".new").replace(path)
    elif path.suffix == ".tif":
        tifffile.imwrite(path, values, rowsperstrip=2, compression="zlib")
    else:
        hr.copy(values, path, overwrite=True, **({} if path.suffix == ".npy" else layout))


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def load(web, tmp_path, cache):
    save(tmp_path / "a.zarr")

    def make(name="a.zarr", **options):
        options = {"batch_size": 4, "shuffle": True, "cache": cache, **options}
        return hr.Loader(f"{web.url}/{name}", ["data"], **options)

    return make


def fetched(web, loader, values=VALUES):
    """Checks an epoch. Returns the bytes that the server sent, in units of a raw chunk."""
    web.log.clear()
    assert check(loader, data=values)
    return sum(request.reply_size for request in web.log) // CHUNK_SIZE


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def entries(cache):
    return sorted(cache.glob("*/??/*"))


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("b.zarr", {}),
        ("b.zarr", {"shards": (24, 20_000), "codec": "zstd"}),
        ("b.zarr", {"chunks": (96, 20_000), "codec": "blosc-lz4", "checksum": False}),
        ("b.n5", {"chunks": (5, 20_000), "codec": "gzip"}),
        ("b.zip", {}),
        ("b.h5", {}),
        ("b.tif", {}),
        ("b.npy", {}),
    ],
)
def test_chunks_are_fetched_once_until_they_change(web, load, tmp_path, name, layout):
    save(tmp_path / name, **layout)
    loader = load(name)
    assert 30 < fetched(web, loader) <= CHUNKS + 2
    # A new loader of an HDF5 file reads its index of chunks again.
    assert fetched(web, loader) == 0 and fetched(web, load(name, seed=1)) <= 3 * (name == "b.h5")
    if (tmp_path / name).is_dir():
        hr.open(tmp_path / name, mode="r+")[...] = OTHER
    else:
        save(tmp_path / name, OTHER, **layout)
        with pytest.raises(hr.ChangedError):
            flat(loader)
        loader = load(name)
    assert fetched(web, loader, OTHER) > 30 and fetched(web, loader, OTHER) == 0


def test_a_chunk_that_is_erased_reads_as_fill(web, load, tmp_path):
    loader = load()
    fetched(web, loader)
    (tmp_path / "a.zarr/c/0/0").unlink()
    fetched(web, loader, VALUES * (np.arange(96) > 1).astype("u1")[:, None])


def test_each_object_is_validated_once_an_epoch_unless_it_is_immutable(web, load):
    for options, requests in (({}, CHUNKS), ({"storage_options": {"immutable": True}}, 0)):
        fetched(web, load(**options))
        fetched(web, load(samples=500, **options))
        assert sum(bool(CHUNK.search(request.path)) for request in web.log) == requests


def test_an_object_is_validated_once_even_if_it_cannot_stay_open(web, tmp_path, cache):
    values = random((1200, 4))
    save(tmp_path / "b.zarr", values, chunks=(1, 4))
    options = {"batch_size": 100, "memory": "18MiB", "threads": 1, "cache": cache}
    loader = hr.Loader(f"{web.url}/b.zarr", indices=[*range(1200)] * 2, **options)
    for _ in range(2):
        fetched(web, loader, values)
        assert sum(bool(CHUNK.search(request.path)) for request in web.log) == 1200


def test_chunks_that_an_epoch_has_not_used_make_way(web, load):
    def first_half_once(epoch):
        return range(48, 96) if epoch else range(48)

    loader = load(order=first_half_once, shuffle=False, cache_size=CHUNKS // 2 * 40_960 + 8192)
    assert [fetched(web, loader) for _ in range(4)] == [24, 24, 24, 0]


def test_views_and_windows_use_it(web, load, cache):
    view = hr.concat([f"{web.url}/a.zarr"] * 2, 0).select(np.s_[91:101])
    loader = hr.Loader(view, hr.Field(patch_axes=(0,)), patch=9, stride=1, cache=cache)
    joined = np.concatenate([VALUES[91:], VALUES[:5]])
    expected = np.stack([joined[:9], joined[1:]])
    assert [fetched(web, loader, expected) for _ in range(2)] == [6, 0]


def test_a_chunk_that_is_replaced_within_a_second_is_not_stale(serve, tmp_path, cache):
    backend, now = files(tmp_path), formatdate(usegmt=True)

    def with_coarse_versions(request):
        request.headers.pop("if-match", None)
        reply = backend(request)
        reply.headers |= {"etag": '"same"', "last-modified": now, "date": now}
        return reply

    web = serve(with_coarse_versions)
    save(tmp_path / "a.zarr")
    loader = hr.Loader(f"{web.url}/a.zarr", batch_size=8, cache=cache)
    fetched(web, loader)
    hr.open(tmp_path / "a.zarr", mode="r+")[...] = OTHER
    fetched(web, loader, OTHER)


def test_nothing_is_kept_of_a_server_without_versions(serve, tmp_path, cache):
    save(tmp_path / "a.zarr")
    backend = files(tmp_path)

    def without_versions(request):
        reply = backend(request)
        reply.headers.pop("etag", None)
        return reply

    web = serve(without_versions)
    with pytest.warns(hr.HeadraceWarning, match="immutable=true"):
        fetched(web, hr.Loader(f"{web.url}/a.zarr", cache=cache))
    assert entries(cache) == []


def test_locations_that_differ_only_in_their_query_share_nothing(serve, tmp_path, cache):
    save(tmp_path / "0/a")
    save(tmp_path / "1/a", OTHER)
    web = serve(lambda request: files(tmp_path / request.target[-1])(request))
    for number, values in enumerate((VALUES, OTHER)):
        options = {"cache": cache, "storage_options": {"immutable": True}}
        fetched(web, hr.Loader(f"{web.url}/a?set={number}", **options), values)


@pytest.mark.parametrize("shuffle", [False, True, "window"])
def test_half_the_room_saves_half_of_each_later_epoch(web, load, cache, shuffle):
    room = CHUNKS // 2 * 40_960 + 8192
    loader = load(shuffle=shuffle, cache_size=room)
    assert [fetched(web, loader) for _ in range(3)] == [CHUNKS, CHUNKS // 2, CHUNKS // 2]
    assert fetched(web, load(shuffle=shuffle, cache_size=room, seed=1)) == CHUNKS // 2
    assert size_of(cache) <= room
    load(cache_size=room // 2)
    assert 0.4 * room < size_of(cache) <= room // 2


def test_eviction_follows_the_order(web, tmp_path, cache):
    """Each pair of chunks is used four times in a row, and the memory holds few samples."""
    values = random((48, 400_000))
    save(tmp_path / "b.zarr", values, chunks=(4, 400_000), codec="zstd")
    numbers = np.arange(48).reshape(6, 2, 4).transpose(0, 2, 1).ravel()
    options = {"order": lambda epoch: numbers, "memory": "22MiB", "threads": 1}
    once = size_of(tmp_path / "b.zarr") // CHUNK_SIZE
    assert fetched(web, hr.Loader(f"{web.url}/b.zarr", **options), values) > 1.9 * once
    loader = hr.Loader(f"{web.url}/b.zarr", cache=cache, cache_size="5MB", **options)
    assert fetched(web, loader, values) < 1.2 * once


def test_idle_data_makes_way_but_data_in_use_does_not(web, load, tmp_path):
    save(tmp_path / "b.zarr", OTHER)
    # So few chunks that an eviction compares them all.
    room = {"indices": range(48), "cache_size": 24 * 40_960 + 8192}
    first = load(**room)
    fetched(web, first)
    second = load("b.zarr", **room)
    assert [fetched(web, second, OTHER) for _ in range(2)] == [24, 0]
    assert fetched(web, first) == 24 and fetched(web, second, OTHER) == 0


@pytest.mark.parametrize("immutable", [False, True])
def test_damaged_entries_are_fetched_again(web, load, cache, immutable):
    loader = load(storage_options={"immutable": immutable})
    fetched(web, loader)
    paths = entries(cache)
    for path, place in zip(paths, (0, 9, 25, 75, 5000, -1), strict=False):
        data = bytearray(path.read_bytes())
        data[place] ^= 1
        path.write_bytes(data)
    for path, size in zip(paths[6:], (0, 30, 20_000), strict=False):
        os.truncate(path, size)
    paths[9].write_bytes(paths[10].read_bytes())
    paths[11].unlink()
    assert fetched(web, loader) >= 10
    fetched(web, loader)
    assert fetched(web, loader) == 0


def test_the_folder_is_private_and_other_files_in_it_are_left_alone(web, load, cache):
    fetched(web, load())
    (own,) = cache.iterdir()
    assert stat.S_IMODE(own.stat().st_mode) == 0o700
    others = [cache / "notes.txt", entries(cache)[0].with_name("notes.txt")]
    for path in others:
        path.write_text("mine")
    fetched(web, load(cache_size=0))
    assert entries(cache) == others[1:] and others[0].exists()


def test_a_disk_that_fails_costs_only_speed(web, load, cache):
    loader = load()
    for number in range(64):
        (next(cache.iterdir()) / f"{number:02x}").write_text("not a folder")
    with pytest.warns(hr.HeadraceWarning, match="no more chunks are added"):
        assert fetched(web, loader) == CHUNKS


def test_bad_arguments_are_named_and_local_data_is_not_cached(load, tmp_path, cache):
    assert flat(hr.Loader(tmp_path / "a.zarr", cache=cache)) and not cache.exists()
    for options, words in [
        ({"cache": None, "cache_size": "1GB"}, "cache_size needs cache"),
        ({"cache": "s3://bucket/cache"}, "folder on this machine"),
        ({"cache": tmp_path / "a.zarr/zarr.json"}, "zarr.json"),
        ({"cache_size": "lots"}, "lots"),
    ]:
        with pytest.raises(hr.Error, match=words):
            load(**options)


RANK = """
    url, cache, rank, room = sys.argv[1:]
    loader = hr.Loader(url, batch_size=4, shuffle=True, rank=int(rank), world_size=2, cache=cache,
                       cache_size=room)
    expected = np.random.default_rng(0).integers(0, 120, (96, 20_000))
    for epoch in range(3):
        for batch in loader:
            assert (batch["data"] == expected[batch.indices]).all()
"""


@pytest.mark.parametrize("room", [10**8, 10**6])
def test_ranks_share_one_cache_and_its_size(web, load, cache, room):
    for child in [start_python(RANK, f"{web.url}/a.zarr", cache, r, room) for r in range(2)]:
        finish(child)
    kept = min(CHUNKS, room // 40_960)
    assert size_of(cache) <= room and len(entries(cache)) == kept
    assert fetched(web, load(cache_size=room)) == CHUNKS - kept


@pytest.mark.parametrize("after", [3, 20, 60])
def test_a_kill_leaves_a_cache_that_works(serve, tmp_path, cache, after):
    save(tmp_path / "a.zarr")
    backend, reached = files(tmp_path), threading.Event()

    def count(request):
        if len(web.log) > after:
            reached.set()
        return backend(request)

    web = serve(count)
    child = start_python(RANK, f"{web.url}/a.zarr", cache, 0, "3MB")
    assert reached.wait(PATIENCE)
    child.send_signal(KILL)
    child.communicate()
    loader = hr.Loader(f"{web.url}/a.zarr", batch_size=4, cache=cache, cache_size="3MB")
    fetched(web, loader)
    assert fetched(web, loader) == 0 and size_of(cache) < 3e6

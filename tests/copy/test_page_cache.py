"""With sync on, what is on the disk leaves the page cache."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr

import headrace as hr
from page_cache import cached_bytes, skip_unless_pages_can_be_evicted

MIB = 1 << 20
VALUES = np.random.default_rng(1).integers(1, 256, (16, 1024, 1024), "u1")
RAW = {"codec": "none", "chunks": (4, 256, 256)}


@pytest.fixture(autouse=True)
def on_a_disk(tmp_path, in_tmp_path):
    skip_unless_pages_can_be_evicted(tmp_path)
    yield
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("verify", [False, True])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("few.zarr", RAW | {"chunks": (16, 512, 512)}),
        # So many are synced together with the whole file system.
        ("many.n5", RAW | {"chunks": (4, 128, 128)}),
        ("shards.zarr", RAW | {"shards": (16, 512, 512)}),
        ("pyramid.zarr", RAW | {"pyramid": 4, "dims": "cyx"}),
        ("a.npy", {}),
        ("a.zip", RAW),
    ],
)
def test_a_copy_leaves_little_of_its_result(name, options, verify):
    hr.copy(VALUES, name, verify=verify, **options)
    assert cached_bytes(name) < MIB
    stored = hr.open(f"{name}/0" if "pyramid" in options else name)
    np.testing.assert_array_equal(stored[:], VALUES)


@pytest.mark.parametrize("name", ["a.zarr", "a.npy"])
def test_a_copy_into_an_array_leaves_little(name):
    hr.create(name, VALUES.shape, "u1", codec=None)
    hr.copy(VALUES, name, at=(0, 0, 0), verify=True)
    assert cached_bytes(name) < MIB


def test_a_side_file_is_evicted_and_metadata_is_not():
    zarr.create_group("a.zarr").create_array("b", data=VALUES[0])
    Path("a.zarr/notes.bin").write_bytes(VALUES[0])
    hr.copy("a.zarr", "b.zarr")
    assert cached_bytes("b.zarr/notes.bin") == cached_bytes("b.zarr/b/c") == 0
    assert cached_bytes("b.zarr/zarr.json") > 0 and cached_bytes("b.zarr/b/zarr.json") > 0


def test_a_large_file_is_evicted_while_it_is_written():
    seen = []

    class Source:
        shape, dtype = (128, *VALUES.shape[1:]), VALUES.dtype

        def __getitem__(self, box):
            if box[0].stop == self.shape[0]:
                drafts = Path("a.zarr").rglob("*.partial")
                seen.extend((draft.stat().st_size, cached_bytes(draft)) for draft in drafts)
            return np.broadcast_to(VALUES[0], self.shape)[box]

    layout = {"codec": "none", "chunks": (1, 1024, 1024), "shards": Source.shape}
    hr.copy(Source(), "a.zarr", threads=1, memory="64MiB", **layout)
    size, cached = max(seen)
    assert size >= 96 * MIB and cached <= 48 * MIB


def test_the_source_stays():
    hr.copy(VALUES, "a.zarr", pyramid=1, dims="cyx", sync=False, **RAW)
    hr.copy("a.zarr", "b.zarr", verify=True)
    hr.copy("a.zarr", "c.zarr", pyramid=3, verify=True)
    hr.pyramid("a.zarr", levels=3)
    assert cached_bytes("a.zarr/0") >= VALUES.nbytes


@pytest.mark.parametrize("name", ["a.zarr", "a.npy", "a.zip"])
def test_without_sync_the_result_stays(name):
    hr.copy(VALUES, name, codec="none", sync=False, verify=True)
    assert cached_bytes(name) >= VALUES.nbytes


@pytest.mark.parametrize("name", ["a.zarr", "a.npy"])
def test_only_a_small_write_to_an_array_stays(name):
    array = hr.create(name, (48, 1024, 1024), "u1", codec=None)
    array[:16] = VALUES
    assert cached_bytes(name) >= VALUES.nbytes
    array[:] = VALUES[0]
    assert cached_bytes(name) < MIB


def test_a_stream_of_compressed_chunks_leaves_little():
    with hr.stream("a.zarr", VALUES.shape[1:], "u1", chunks=(4, 256, 256)) as stream:
        stream.append(VALUES)
    assert cached_bytes("a.zarr") < MIB


def evict(*paths):
    os.sync()
    for path in paths:
        with open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@pytest.mark.parametrize("shards", [None, (8, 1024, 1024)])
def test_a_cold_source_gives_the_same_copy(shards):
    values = np.random.default_rng(0).integers(1, 99, (40, 1024, 1024), "u1")
    hr.copy(values, "a", chunks=(1, 256, 1024), shards=shards, codec="blosc-lz4", checksum=False)
    evict(*(path for path in Path("a").rglob("*") if path.is_file()))
    hr.copy(
        hr.open("a").select(np.s_[:, 100:]), "b", chunks=(40, 64, 64), codec="lz4", format="zarr2"
    )
    np.testing.assert_array_equal(zarr.open_array("b")[...], values[:, 100:])


def test_a_cold_read_of_a_damaged_archive_fails():
    values = np.random.default_rng(0).integers(1, 99, (40, 1024, 1024), "u1")
    layout = {"chunks": (1, 64, 1024), "shards": (1, 1024, 1024), "codec": "blosc-lz4:0"}
    hr.copy(values, "a.zip", checksum=False, **layout)
    stored = Path("a.zip").read_bytes()
    Path("a.zip").write_bytes(stored.replace(values[30, 500].tobytes(), bytes(1024)))
    evict("a.zip")
    with pytest.raises(hr.DamagedError):
        hr.open("a.zip")[:, :, ::2]


def test_a_shard_keeps_no_disk_space_beyond_its_end():
    values = np.random.default_rng(0).integers(0, 256, (41, 1024, 1024), "u1")
    hr.copy(values, "a", chunks=(1, 256, 1024), shards=values.shape, codec="none")
    shard = Path("a/c/0/0/0").stat()
    assert shard.st_blocks * 512 < shard.st_size + (256 << 10)

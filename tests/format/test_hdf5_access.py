"""HDF5 on other stores, in other processes, within a memory limit, and damaged."""

import os
import struct
import sys
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
import pytest

import headrace as hr
from children import run_python
from cli_process import measured, run
from fault_server import FaultServer, Rule, files
from samples import assert_same

VALUES = np.random.default_rng(1).integers(1, 20, (60, 500), "i4")
NAMES = ("deflate", "szip", "contiguous")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and forks")


@pytest.fixture
def path(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("deflate", data=VALUES, chunks=(10, 100), compression="gzip")
        file.create_dataset("szip", data=VALUES, chunks=(10, 100), compression="szip")
        file["contiguous"] = VALUES
        file["strings"] = ["a", "bc"]
    return tmp_path / "a.h5"


@pytest.fixture(scope="module")
def many_chunks(tmp_path_factory):
    path = tmp_path_factory.mktemp("many") / "many.h5"
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("x", (100, 1000), "i4", chunks=(1, 1))
        for row in range(100):
            dataset[row] = np.arange(1000) + 1000 * row
    return path


def check_all(location):
    for name in NAMES:
        assert_same(hr.open(f"{location}/{name}")[...], VALUES)
    assert hr.open(f"{location}/strings")[...].tolist() == ["a", "bc"]


def test_over_http_with_faults(path):
    with closing(FaultServer(files(path.parent), [Rule(fault="503", every=25)])) as server:
        check_all(f"{server.url}/a.h5")


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_inside_a_zip(path, method):
    with zipfile.ZipFile(path.with_suffix(".zip"), "w", method) as archive:
        archive.write(path, "a.h5")
    check_all(path.with_suffix(".zip") / "a.h5")


def test_a_failed_request_is_reported_as_such_and_forgotten(many_chunks):
    with closing(FaultServer(files(many_chunks.parent))) as server:
        array = hr.open(f"{server.url}/many.h5/x")
        server.rules.append(Rule(reply={"status": 403}))
        with pytest.raises(PermissionError, match=r"many\.h5"):
            array[50, 5]
        server.rules.clear()
        assert array[50, 5] == 50005


def test_one_value_needs_little_of_the_index(many_chunks):
    with closing(FaultServer(files(many_chunks.parent))) as server:
        assert hr.open(f"{server.url}/many.h5/x")[99, 999] == 99999
        assert len(server.log) <= 8
        assert sum(request.reply_size for request in server.log) < many_chunks.stat().st_size / 5


def test_a_large_index_fits_a_small_limit(many_chunks, tmp_path):
    copy = tmp_path / "b.zarr"
    stats, peak = measured(f"copy {many_chunks}/x {copy} --chunks 50,1000 --memory 48MiB --no-sync")
    assert peak <= 48 << 20
    assert stats["bytes_read"] < 10 * many_chunks.stat().st_size
    assert_same(hr.open(copy)[...], np.arange(100_000, dtype="i4").reshape(100, 1000))


def test_contiguous_data_larger_than_the_limit(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (1 << 27,), "u1")[-1] = 7
    _, peak = measured(f"copy {tmp_path}/a.h5/x {tmp_path}/b.zarr --memory 64MiB --no-sync")
    assert peak <= 64 << 20
    assert hr.open(tmp_path / "b.zarr")[-2:].tolist() == [0, 7]


@on_linux
def test_many_arrays_hold_no_file(path):
    arrays = [hr.open(path / name) for name in NAMES * 5]
    for array in arrays:
        assert_same(array[3], VALUES[3])
    assert path not in [link.resolve() for link in Path("/proc/self/fd").iterdir()]


def test_a_replaced_file_is_noticed(path):
    arrays = [hr.open(path / name) for name in NAMES]
    with h5py.File(path, "w") as file:
        file["other"] = 1
    for array in arrays:
        with pytest.raises(hr.errors.ChangedError):
            array[0]


@on_linux
def test_a_fork_while_other_threads_are_in_the_library(path):
    code = """
        import threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        expected, done = hr.open(sys.argv[1])[:10], threading.Event()
        arrays = [hr.open(location) for location in sys.argv[1:]]

        def read(location):
            while not done.is_set():
                assert (hr.open(location)[:10] == expected).all()

        threads = [threading.Thread(target=read, args=(location,)) for location in sys.argv[1:]]
        for thread in threads:
            thread.start()
        for _ in range(10):
            if (child := os.fork()) == 0:
                os._exit(0 if all((array[:10] == expected).all() for array in arrays) else 1)
            assert os.waitpid(child, 0)[1] == 0
        done.set()
    """
    with closing(FaultServer(files(path.parent))) as server:
        run_python(code, path / "szip", f"{server.url}/a.h5/deflate")


@pytest.mark.parametrize("size", [9, 100, 5000, -1])
def test_a_truncated_file(path, size):
    os.truncate(path, size % path.stat().st_size)
    result = run(["verify", str(path / "deflate")], 1)
    assert "a.h5" in result.stderr and "truncated" in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_a_damaged_index_is_not_read_as_fill(path):
    path.write_bytes(path.read_bytes().replace(b"TREE\1", b"FREE\1"))
    with pytest.raises(hr.errors.DamagedError, match=r"a\.h5/deflate: .*signature"):
        hr.open(path / "deflate")[0]


def test_a_damaged_string_heap(path):
    path.write_bytes(path.read_bytes().replace(b"GCOL", b"GONE"))
    with pytest.raises(hr.errors.DamagedError, match=r"a\.h5/strings.*heap of strings"):
        hr.open(path / "strings")[0]


@pytest.mark.parametrize("damage", ["heap of strings", "'unit': claims 2130706433 bytes"])
def test_damage_on_which_the_library_would_hang_or_fill_the_memory(tmp_path, damage):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (1,), "i1").attrs["unit"] = "m"
    data = bytearray(path.read_bytes())
    heap = data.index(b"GCOL")
    length = data.index(struct.pack("<IQ", 1, heap))
    data[heap + 24 if "heap" in damage else length + 3] = 127
    path.write_bytes(data)
    assert damage in run(["info", str(path / "x")], 1).stderr


@pytest.mark.parametrize(
    ("filters", "stored", "words"),
    [
        ({"compression": "gzip"}, zlib.compress(bytes(1 << 24)), "more than"),
        ({"compression": "gzip"}, zlib.compress(bytes(7)), "decodes to 7 bytes"),
        ({"compression": "gzip", "scaleoffset": 0}, zlib.compress(bytes(1 << 24)), "more than"),
        ({"fletcher32": True}, b"\1" * 404, "checksum"),
        ({"compression": "lzf"}, b"\0a\xe0\xff\x05", "lzf"),
        ({"compression": "lzf"}, b"\x1fshort", "ends too soon"),
    ],
    ids=range(6),
)
def test_a_damaged_chunk_is_named(tmp_path, filters, stored, words):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("x", (200,), "i4", chunks=(100,), **filters)
        dataset.id.write_direct_chunk((100,), stored)
    with pytest.raises(hr.errors.DamagedError, match=f"a.h5/x, chunk 1: .*{words}"):
        hr.open(tmp_path / "a.h5/x")[...]

"""What a call adds to the process stays under its limit, as the kernel counts it."""

import sys

import numpy as np
import pytest

import headrace as hr
from children import growth
from samples import assert_same, ramp

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="reads /proc/self/status")

MIB = 1 << 20
SHAPE = (96, 1024, 1024)


@pytest.fixture(scope="module")
def planes(tmp_path_factory):
    """192 MiB in planes, once for each codec."""
    folder, plane = tmp_path_factory.mktemp("planes"), ramp(SHAPE[1:], "u2")
    for codec in ("blosc-lz4", "zstd:1"):
        array = hr.create(folder / codec, SHAPE, "u2", chunks=(1, *SHAPE[1:]), codec=codec)
        for number in range(SHAPE[0]):
            array[number] = plane + number
    return folder


def test_the_measure_sees_memory_that_is_freed_again():
    assert growth("", "np.ones(64 << 20, 'u1').sum()") > 60 * MIB


def test_the_measure_counts_idle_threads_but_not_their_whole_stacks():
    prepare = "from threading import Event, Thread"
    call = "[Thread(target=Event().wait, daemon=True).start() for _ in range(32)]"
    assert 0 < growth(prepare, call) < 24 * MIB


@pytest.mark.parametrize("threads", [1, 2, 32])
@pytest.mark.parametrize("codec", ["blosc-lz4", "zstd:1"])
def test_a_copy_stays_under_its_limit(planes, path, codec, threads):
    call = (
        "hr.copy(*sys.argv[1:], chunks=(64, 64, 64), shards=(128, 512, 512), codec='blosc-zstd:1',"
        f" memory='32MiB', threads={threads})"
    )
    assert growth("", call, planes / codec, path) <= 32 * MIB
    assert_same(hr.open(path)[:, 700], hr.open(planes / codec)[:, 700])


def test_a_swapped_numpy_source_is_copied_within_the_limit(path):
    prepare = f"values = np.full({SHAPE}, 7, '>u2')"
    assert growth(prepare, "hr.copy(values, sys.argv[1], memory='16MiB')", path) <= 16 * MIB
    assert np.all(hr.open(path)[::19, ::93] == 7)


def test_verify_stays_under_its_limit(planes):
    call = "assert hr.verify(*sys.argv[1:], memory='24MiB', threads=8)"
    assert growth("", call, planes / "blosc-lz4", planes / "zstd:1") <= 24 * MIB


def test_calls_on_many_threads_share_the_default_limit(planes):
    prepare = (
        "hr.configure(memory='24MiB', threads=8); a = hr.open(sys.argv[1]);"
        " out = np.ones(a.shape, a.dtype)"
    )
    call = "[f.result() for f in [a.read_async(np.s_[n::12], out[n::12]) for n in range(12)]]"
    assert growth(prepare, call, planes / "zstd:1") <= 24 * MIB


@pytest.mark.parametrize(
    "values",
    [
        "7",
        "np.full(1024, 7.0)",
        "np.broadcast_to(np.full(1024, 7.0), a.shape)",
        "np.full(a.shape, 7, 'u1')",
        "np.full(a.shape, 7, '>u2')",
        "np.full(a.shape, 7, 'u2').transpose(0, 2, 1)",
    ],
)
def test_assignment_broadcasts_and_casts_within_the_limit(path, values):
    array = hr.create(path, SHAPE, "u2", chunks=(32, 64, 64), shards=(96, 512, 512))
    prepare = f"hr.configure(memory='32MiB'); a = hr.open(sys.argv[1], 'r+'); values = {values}"
    assert growth(prepare, "a[...] = values", path) <= 32 * MIB
    assert np.all(array[::19, ::93] == 7)


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_assigning_a_stored_array_stays_within_the_limit(planes, path, dtype):
    array = hr.create(path, SHAPE, dtype, chunks=(16, 128, 128), codec="blosc-lz4")
    prepare = "hr.configure(memory='32MiB'); a = hr.open(sys.argv[1], 'r+')"
    assert growth(prepare, "a[...] = hr.open(sys.argv[2])", path, planes / "blosc-lz4") <= 32 * MIB
    assert_same(array[:, 700], hr.open(planes / "blosc-lz4")[:, 700].astype(dtype))


@pytest.mark.posix("reads /proc/self/fd")
def test_small_calls_leak_nothing(path):
    prepare = (
        "a = hr.create(sys.argv[1], (64, 64), 'u2', chunks=(8, 8), shards=(16, 16)); a[...] = 1;"
        " a[0, 0]; files = len(os.listdir('/proc/self/fd'))"
    )
    call = (
        "assert sum(int(hr.open(sys.argv[1])[n % 64, 3]) for n in range(10_000)) == 10_000;"
        " assert len(os.listdir('/proc/self/fd')) == files"
    )
    assert growth(prepare, call, path) <= 2 * MIB

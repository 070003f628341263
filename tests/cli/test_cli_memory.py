"""--memory bounds the peak resident size, as the kernel reports it."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from cli_arrays import LZ4, ZSTD, noise, read, write_v2
from cli_process import MIB, least_memory, measured

LIMIT = 40 * MIB


@dataclass
class Case:
    method: str
    shape: tuple
    source_chunks: tuple
    compressor: dict
    flags: str

    def write(self, path, times=1):
        """Repeats the values along the first axis by hard links, so that size costs nothing."""
        self.values = noise(self.shape, below=4)
        write_v2(path, self.values, self.source_chunks, self.compressor)
        period = self.shape[0] // self.source_chunks[0]
        for chunk in list(Path(path).glob("[0-9]*")):
            first, rest = chunk.name.split(".", 1)
            for turn in range(1, times):
                Path(path, f"{int(first) + turn * period}.{rest}").hardlink_to(chunk)
        metadata = json.loads(Path(path, ".zarray").read_text())
        metadata["shape"][0] *= times
        Path(path, ".zarray").write_text(json.dumps(metadata))

    def copy(self, source, flags, method=True):
        """The peak of a copy that gave the right values, and went the intended way."""
        shutil.rmtree("b.zarr", ignore_errors=True)
        stats, peak = measured(f"copy {source} b.zarr {self.flags} --no-sync {flags}")
        if method:
            assert (stats["chunks_passed_through"] > 0) == (self.method == "pass")
            assert (stats["bytes_spilled"] > 0) == (self.method == "spill")
        assert abs(stats["peak_memory"] - peak) < 2 * MIB
        length = json.loads(Path("b.zarr/zarr.json").read_text())["shape"][0]
        assert np.array_equal(read("b.zarr", np.s_[length - self.shape[0] :]), self.values)
        return peak


CASES = [
    Case("tiles", (64, 1024, 1024), (1, 1024, 1024), LZ4, "--chunks 64,64,64 --shards 64,512,512"),
    Case("pass", (64, 1024, 1024), (64, 64, 64), LZ4, "--shards 64,512,512"),
    Case(
        "spill",
        (256, 512, 512),
        (1, 512, 512),
        ZSTD,
        "--chunks 256,16,16 --shards 256,256,256 --codec blosc-lz4",
    ),
]


@pytest.fixture(scope="module", params=CASES, ids=lambda case: case.method)
def sources(request, tmp_path_factory):
    """A case, its 128 MiB array, and one ten times as large."""
    folder = tmp_path_factory.mktemp("sources")
    request.param.write(folder / "small")
    request.param.write(folder / "large", 10)
    yield request.param, folder / "small", folder / "large"
    del request.param.values
    shutil.rmtree(folder)


@pytest.mark.parametrize("threads", [1, 2, 32])
def test_a_copy_stays_under_the_limit(sources, threads):
    case, small, _ = sources
    assert case.copy(small, f"--memory {LIMIT} --threads {threads}") <= LIMIT


def test_memory_does_not_grow_with_the_array(sources):
    case, small, large = sources
    # One thread, because near the limit a little jitter decides whether a second one fits.
    peaks = [case.copy(source, f"--memory {LIMIT} --threads 1") for source in (small, large)]
    assert peaks[1] <= min(LIMIT, peaks[0] + 2 * MIB)


@pytest.mark.parametrize("threads", [1, 32])
def test_the_least_memory_that_a_refusal_names_is_enough(sources, threads):
    case, small, _ = sources
    least = least_memory(f"copy {small} b.zarr {case.flags} --threads {threads}")
    peak = case.copy(small, f"--memory '{least}' --threads {threads}", method=False)
    assert peak <= float(least.removesuffix(" MiB")) * MIB < LIMIT


@pytest.mark.parametrize("threads", [2, 32])
def test_verifying_stays_under_the_limit(sources, threads):
    case, small, _ = sources
    limits = f"--memory {LIMIT} --threads {threads}"
    assert case.copy(small, f"--verify {limits}", method=False) <= LIMIT
    for arguments in (f"verify b.zarr {small}", f"verify {small}"):
        assert measured(f"{arguments} {limits}")[1] <= LIMIT


def test_the_environment_sets_the_limit_too(sources, monkeypatch):
    case, small, _ = sources
    monkeypatch.setenv("HEADRACE_MEMORY", str(LIMIT))
    assert case.copy(small, "") <= LIMIT


def test_a_merge_into_shards_larger_than_the_limit_stays_under_it():
    values = noise((1 << 26,), below=1 << 16)
    write_v2("a.zarr", values, (1 << 18,))
    measured(f"copy a.zarr b.zarr --shards {1 << 26} --no-sync")
    arguments = f"copy a.zarr b.zarr --select :{1 << 25} --at 1234567 --memory {LIMIT} --no-sync"
    assert measured(arguments)[1] <= LIMIT
    values[1234567 : 1234567 + (1 << 25)] = values[: 1 << 25].copy()
    assert np.array_equal(read("b.zarr"), values)

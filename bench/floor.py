"""The least time that a job could take, from the bare loops of bare.cc.

A row describes its job as a Work. docs/performance.md says what is counted.
"""

import ctypes
import math
import operator
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from os.path import getsize
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from inputs import HERE, Server
from measure import GIB, MIB, settle
from stored import Stored, Stream, whole_folder

STEP = 256 << 10  # As in bare.cc.
SAMPLED_COPY, SAMPLED_WRITES = GIB, 20_000
# Requests in flight, to a server with and without latency.
DISTANT, NEAR = 256, 16


@dataclass
class Floor:
    seconds: float
    # Seconds on one core, and what cannot be divided among cores.
    parts: dict[str, float]


@cache
def library() -> ctypes.CDLL:
    libraries = [f"-l{name}" for name in ("lz4", "zstd", "deflate", "isal", "curl")]
    paths = [f"-I{sys.prefix}/include", f"-L{sys.prefix}/lib", f"-Wl,-rpath,{sys.prefix}/lib"]
    with tempfile.TemporaryDirectory() as folder:
        command = ["c++", "-std=c++20", "-O2", "-shared", "-fPIC", str(HERE / "bare.cc")]
        subprocess.run([*command, "-o", f"{folder}/bare.so", *paths, *libraries], check=True)
        return ctypes.CDLL(f"{folder}/bare.so")


def prepared(name: str, *arguments: Any) -> Callable[[], int]:
    """A call into bare.cc with its arguments converted, so that only the loop is timed."""

    def convert(value: Any) -> Any:
        if isinstance(value, list):
            kind: Any = ctypes.c_long if isinstance(value[0], int) else ctypes.c_char_p
            return (kind * len(value))(
                *(v if isinstance(v, int) else os.fsencode(v) for v in value)
            )
        if isinstance(value, np.ndarray):
            return value.ctypes.data_as(ctypes.c_void_p)
        if isinstance(value, str | Path):
            return os.fsencode(value)
        return ctypes.c_long(value) if isinstance(value, int) else value

    function, converted = getattr(library(), name), [*map(convert, arguments)]
    function.restype = ctypes.c_long

    def call() -> int:
        if (result := int(function(*converted))) < 0:
            raise SystemExit(f"the bare loop {name} failed")
        return result

    return call


def timed(call: Callable[[], object], clock: Callable[[], float] = time.thread_time) -> float:
    start = clock()
    call()
    return clock() - start


def codec_seconds(streams: Sequence[Stream], direction: str) -> float:
    """With the fastest library or setting. Blosc's shuffle is left out: the copy can do it."""
    out = np.ones(2 * max((stream.decoded_size for stream in streams), default=0) + MIB, np.uint8)

    def run(name: str, level: int, data: bytes, seconds: ctypes.c_double) -> int:
        arguments = level, data, len(data), out, len(out), ctypes.byref(seconds)
        return prepared("run_codec", name, *arguments)()

    first, second = ctypes.c_double(), ctypes.c_double()
    for stream in streams:
        names, data = [stream.codec], stream.data
        if stream.codec == "deflate":
            # ISA-L has only the low levels.
            names = ["libdeflate", "isal" if stream.level <= 2 else "libdeflate"]
        elif stream.codec == "zstd" and stream.level >= 5 and direction == "encode":
            # On noisy values, these levels are faster if they skip matches of four bytes.
            names = ["zstd", "zstd-min-match"]
        if direction == "encode" and stream.compressed:
            data = out[: run(f"{names[0]} decode", 0, data, ctypes.c_double())].tobytes()
        if direction == "encode" or stream.compressed:
            for name, seconds in zip(names, (first, second), strict=False):
                made = run(f"{name} {direction}", stream.level, data, seconds)
                if (len(data) if direction == "encode" else made) != stream.decoded_size:
                    raise SystemExit(f"a {stream.codec} stream has the wrong size")
    return min(first.value, second.value or math.inf)


def request_seconds(server: Server, method: str, sizes: dict[Path, int]) -> float:
    """The CPU time of the client and of the server, which is among this process's descendants."""
    servers = psutil.Process().children(recursive=True)

    def cpu_time() -> float:
        return time.thread_time() + float(sum(sum(each.cpu_times()[:2]) for each in servers))

    urls = [f"{server.url}/{key}" for key in sizes]
    in_flight = DISTANT if server.latency else NEAR
    arguments = [*sizes.values()], in_flight, server.ca_file, server.s3_keys
    return timed(prepared("request", method, len(urls), urls, *arguments), cpu_time)


@dataclass
class Work:
    """What a job cannot avoid."""

    # The bytes of the values.
    copied: int
    reads: Stored | None = None
    # The size of the array that the values come from or go into, where they are in memory.
    from_array: int = STEP
    into_array: int = STEP
    # The values go into a new array, whose pages have yet to be touched.
    new_array: bool = False
    # Where the reads and writes go, if not to the disk.
    server: Server | None = None
    # The reads come from the disk, once the server has confirmed each.
    revalidates: bool = False
    sync: bool = False
    # The chunks are written as they were read, so only the reads and writes count.
    passes_through: bool = False
    # The job is this many calls of one chunk each, and the floor is that of one, on one core.
    calls: int = 0
    writes: Stored | None = None

    def keep(self, output: Path) -> None:
        """Takes the first output that it is shown as what the job must write."""
        if not self.writes:
            self.writes = whole_folder(output)
            self.writes.sizes = {p.relative_to(output): n for p, n in self.writes.sizes.items()}

    def floor(self, cores: int, scratch: Path) -> Floor:
        parts: dict[str, float] = dict.fromkeys(("read", "decode", "copy", "encode", "write"), 0)
        waits: dict[str, float] = {}
        inputs = list({path for path, _, _ in self.reads.extents}) if self.reads else []
        written = sum(self.writes.sizes.values()) if self.writes else 0
        settle(inputs, written + min(self.copied, SAMPLED_COPY))
        # Both take new pages, whose cost on a virtual machine varies tenfold.
        parts["copy"] = min(self.copy_seconds() for _ in range(3))
        if self.writes:
            # Preallocation speeds up large files, but may not pay for small ones.
            preallocate_by_try = [False] if self.server else [True, False, True]
            tries = [self.write(self.writes, scratch, each) for each in preallocate_by_try]
            parts["write"], waits["waiting for the disk"] = map(min, zip(*tries, strict=True))
            checksums = [
                Stream("crc32c", 0, data, len(data), False) for data in self.writes.checksummed
            ]
            encoded = (codec_seconds(each, "encode") for each in (self.writes.streams, checksums))
            parts["encode"] = self.writes.scale * sum(encoded)
        if self.reads:
            parts["read"] = self.read_seconds(self.reads)
            parts["decode"] = self.reads.scale * codec_seconds(self.reads.streams, "decode")
            if self.server:
                waits["latency"] = self.server.latency * math.ceil(len(self.reads.sizes) / DISTANT)
        if self.passes_through:
            parts = {name: parts[name] for name in ("read", "write")}
        if self.calls:
            parts, cores = {name: part / self.calls for name, part in parts.items()}, 1
        return Floor(max([sum(parts.values()) / cores, *waits.values()]), parts | waits)

    def read_seconds(self, reads: Stored) -> float:
        seconds = 0.0
        if server := self.server:
            sizes = {path.relative_to(server.root): n for path, n in reads.sizes.items()}
            seconds += request_seconds(server, "HEAD" if self.revalidates else "GET", sizes)
        if not server or self.revalidates:
            columns = map(list, zip(*reads.extents, strict=True))
            seconds += reads.scale * timed(prepared("read_files", len(reads.extents), *columns))
        return seconds

    def copy_seconds(self) -> float:
        size = min(self.copied, SAMPLED_COPY)
        source, target = (
            np.empty(math.ceil(min(each, size) / STEP) * STEP, np.uint8)
            for each in (self.from_array, size if self.new_array else self.into_array)
        )
        source.fill(1)
        if not self.new_array:
            target.fill(1)
        copy = prepared("copy_values", source, len(source), target, len(target), size)
        return timed(copy) * self.copied / size

    def write(self, writes: Stored, scratch: Path, preallocate: bool) -> tuple[float, float]:
        """The CPU time, and the time spent waiting for the disk."""
        if self.server:
            beside = replace(self.server, url=f"{self.server.url}-floor")
            return request_seconds(beside, "PUT", writes.sizes), 0
        # Neighbours, so that they share folders as the whole does.
        first = random.Random(0).randint(0, max(0, len(writes.sizes) - SAMPLED_WRITES))
        paths = [*writes.sizes][first : first + SAMPLED_WRITES]
        sizes, scale = [writes.sizes[path] for path in paths], len(writes.sizes) / len(paths)
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            places, data = [folder / path for path in paths], random.Random(0).randbytes(STEP)
            write = prepared("write_files", len(paths), places, sizes, data, preallocate)
            start = time.perf_counter()
            cpu = timed(write) + (timed(os.sync) if self.sync else 0)
            return scale * cpu, scale * (time.perf_counter() - start - cpu)


def cold_floor(files: Sequence[Path], warm_seconds: float) -> Floor:
    """The larger of the job's time with a warm cache, and that of reading its files cold."""

    def read(in_flight: int) -> float:
        shares = (list(files[first::in_flight]) for first in range(min(in_flight, len(files))))
        calls = [
            prepared("read_files", len(paths), paths, [0] * len(paths), [*map(getsize, paths)])
            for paths in shares
        ]
        settle(files, sum(map(getsize, files)), cold=True)
        with ThreadPoolExecutor(in_flight) as pool:
            return timed(lambda: list(pool.map(operator.call, calls)), time.perf_counter)

    parts = {"warm time": warm_seconds, "cold read": min(map(read, (8, 32, 128)))}
    return Floor(max(parts.values()), parts)

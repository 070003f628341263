"""Follows memory, rate and the time of each append through 20,000 camera frames."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from measure import MIB, note
from recorders import CHUNKS, MEMORY, SIDE
from report import Table
from stream import open_output
from workloads import scaled

PERIODS = 5


def resident_memory() -> int:
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) * 1024


def record(output: Path, source: np.ndarray, period: int) -> Table:
    import headrace as hr

    table: Table = [
        ("frames", "frames/s", "memory added", "median append", "99th percentile", "longest")
    ]
    before = resident_memory()
    with hr.stream(
        output,
        (SIDE, SIDE),
        "u2",
        chunks=CHUNKS,
        shards=(2048, SIDE, SIDE),
        codec="blosc-lz4:5",
        memory=MEMORY,
    ) as stream:
        for _ in range(PERIODS):
            start, seconds = time.perf_counter(), []
            for _ in range(period):
                called = time.perf_counter()
                stream.append(source[stream.frames % len(source)])
                seconds.append(time.perf_counter() - called)
                if stream.frames % 512 == 0:
                    stream.flush()
            rate = period / (time.perf_counter() - start)
            times = (f"{1000 * each:.1f} ms" for each in np.percentile(seconds, [50, 99, 100]))
            added = f"{(resident_memory() - before) / MIB:.0f} MiB"
            table.append((f"to {stream.frames:,}", f"{rate:.0f}", added, *times))
    note(str(stream.stats))
    return table


def study(args: argparse.Namespace) -> Table:
    """The frames are blocks of one value, which compress so well that they fit any disk."""
    y, x = np.ogrid[:SIDE, :SIDE]
    blocks = (100 + y // 64 * 32 + x // 64).astype(np.uint16)
    source = np.stack([blocks + number for number in range(7)])
    period = scaled(20_000 // PERIODS, args.scale)
    with tempfile.TemporaryDirectory(dir=args.output) as folder:
        table = record(Path(folder, "output"), source, period)
        array = open_output(Path(folder, "output"), "zarr3")
        assert array.shape == (PERIODS * period, SIDE, SIDE)
        for number in range(PERIODS * period - 1, 0, -period):
            assert np.array_equal(array[number].read().result(), source[number % len(source)])
    return table

"""How a copy's cost follows its size, its chunks, its memory and its threads."""

import argparse
import dataclasses
import statistics
from typing import Any

from arrays import Bench
from measure import GIB, MIB, Run, format_size, note
from report import Table, format_time, time_and_memory
from rows import HEADRACE, Copy, make_rows
from workloads import scaled


def variants(scale: float) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each one's row, and what it changes in that row's job."""
    deep = scaled(50, scale)
    thin = max(deep // 10, 1)
    small = {"first": (deep,), "chunks": (deep, 64, 64), "shards": (deep, 512, 512)}
    large = {**small, "first": (10 * deep,)}
    changes: dict[str, dict[str, Any]] = {
        f"its first {deep} planes, in 576 chunks": small,
        "10 times the planes": large,
        "that in 10 times the chunks": {
            **large,
            "chunks": (thin, 64, 64),
            "shards": (10 * thin, 512, 512),
        },
        "that in 10 times the files": {
            **large,
            "chunks": (thin, 64, 64),
            "shards": (thin, 512, 512),
        },
    }
    found = {f"`planes`, {name}": ("planes", change) for name, change in changes.items()}
    for row in ("planes", "rechunk"):
        for limit in (64 * MIB, 256 * MIB, GIB, 4 * GIB):
            found[f"`{row}` within {format_size(limit)}"] = (row, {"memory": limit})
    for threads in (1, 2, 64):
        name = f"`planes` on {threads} thread{'s' * (threads > 1)}"
        found[name] = ("planes", {"threads": threads, "memory": GIB})
    return found


def study(args: argparse.Namespace) -> Table:
    """Idle is the share of the cores' time that the process did not use."""
    chosen, rows = variants(args.scale), make_rows(args.scale)
    runs: dict[str, list[Run]] = {name: [] for name in chosen}
    for _ in range(args.repeats):
        for name, (row, change) in chosen.items():
            own = argparse.Namespace(**{**vars(args), **change})
            job = rows[row].job
            assert isinstance(job, Copy)
            job = dataclasses.replace(job, **{k: v for k, v in change.items() if k != "threads"})
            bench = Bench(row, dataclasses.replace(rows[row], job=job), own)
            run = bench.run(HEADRACE)
            if run.peak_memory > job.memory:
                raise SystemExit(f"{name}: headrace went over its memory limit")
            note(f"{name}: {run.seconds:.4g} s")
            runs[name].append(run)

    table: Table = [("job", "time", "peak", "CPU time", "idle")]
    for name, done in runs.items():
        cores = min(args.threads, chosen[name][1].get("threads", args.threads))
        cpu = statistics.median(run.cpu_seconds for run in done)
        idle = statistics.median(1 - run.cpu_seconds / (cores * run.seconds) for run in done)
        table.append((name, *time_and_memory(done), format_time(cpu), f"{max(idle, 0):.1%}"))
    return table

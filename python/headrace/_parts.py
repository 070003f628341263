"""Running the parts of a copy on an executor, and adding up what they did."""

import dataclasses
import time
from collections.abc import Callable
from concurrent.futures import as_completed

from ._progress import Listener, Progress
from ._stats import Stats, sum_stats
from ._timeline import Receipt, Timeline, with_receipt
from ._workers import Gate, Pool, guarding


def run_parts(
    pool: Pool,
    gate: Gate,
    copy: Callable[..., Stats],
    count: int,
    nbytes: int,
    listener: Listener | None,
    timeline: Timeline,
) -> Stats:
    """Calls `copy(part=...)` for each part. Only locations go out, and only stats come back."""
    started = time.monotonic()
    results: list[Stats] = []
    skipped = 0
    with guarding(gate, pool):
        parts = {pool.submit(copy_part, gate, copy, index, count): index for index in range(count)}
        for future in as_completed(parts):
            receipt = future.result()
            timeline.add(f"part {parts[future]}/{count}", receipt)
            results.append(stats := receipt.stats)
            skipped += stats.objects_written == 0
            if listener is not None:
                done, spared = (nbytes * each // count for each in (len(results), skipped))
                listener(Progress("copying", done, nbytes, spared, stats.peak_memory))
    return dataclasses.replace(sum_stats(results), seconds=time.monotonic() - started)


def copy_part(gate: Gate, copy: Callable[..., Stats], index: int, count: int) -> Receipt:
    with gate.passed():
        return with_receipt(lambda: copy(part=(index, count)))

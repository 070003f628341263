"""Runs headrace and its peers in turn, and measures the floor in each round."""

import argparse
import os
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from unittest.mock import patch

from floor import Floor
from measure import Run, core_count, format_size, note

# A peer that is slower than the best by more than this is not run again.
STILL_IN_THE_RACE = 1.25


@dataclass
class Rival:
    label: str
    run: Callable[[], Run]
    # The reference is what the row's target names, and runs in every round. An aside runs once,
    # under other conditions than the rest, and so cannot be the best.
    role: Literal["reference", "peer", "aside"] = "peer"
    # headrace under the same conditions, where those differ for it too.
    ours: Callable[[], Run] | None = None
    # The speed-up over this peer that is a target of its own.
    target: float = 0
    # Our run and theirs, for each round that it took part in.
    pairs: list[tuple[Run, Run]] = field(default_factory=list)

    @property
    def ratios(self) -> list[float]:
        return [theirs.seconds / ours.seconds for ours, theirs in self.pairs]

    @property
    def speed_up(self) -> float:
        return statistics.median(self.ratios)

    @property
    def runs(self) -> list[Run]:
        return [theirs for _, theirs in self.pairs]


@dataclass
class Result:
    row: str
    limit: int | None
    ours: list[Run]
    rivals: Sequence[Rival]
    # What the measured process holds that the limit is not for.
    beside_limit: int = 0
    # These have an entry for each of `ours`.
    floors: list[float] = field(default_factory=list)
    other_build: list[float] = field(default_factory=list)

    def over(self, seconds: Sequence[float]) -> float:
        """Our time over these, as the median of the rounds."""
        return statistics.median(a.seconds / b for a, b in zip(self.ours, seconds, strict=True))

    @property
    def best(self) -> Rival | None:
        peers = (rival for rival in self.rivals if rival.role in ("reference", "peer"))
        return min(peers, key=lambda rival: rival.speed_up, default=None)


def with_build(build: Path, ours: Callable[[], Run]) -> Run:
    """Every run is a process of its own, which finds headrace through the environment."""
    path = f"{build}{os.pathsep}{os.environ['PATH']}"
    with patch.dict(os.environ, PATH=path, PYTHONPATH=str(build / "python")):
        return ours()


def contest(
    row: str,
    limit: int | None,
    ours: Callable[[], Run],
    rivals: Sequence[Rival],
    floor: Callable[[int, Path], Floor],
    args: argparse.Namespace,
) -> Result:
    """`floor` is given the number of cores, and a folder to write in."""

    def noted(label: str, runner: Callable[[], Run]) -> Run:
        run = runner()
        stored = f", {run.stored_bytes:,} bytes stored" if run.stored_bytes else ""
        cpu = f", {run.cpu_seconds_per_gb:.3g} CPU s/GB" if run.cpu_seconds_per_gb else ""
        note(f"{row}: {label}: {run.seconds:.4g} s, {format_size(run.peak_memory)}{stored}{cpu}")
        return run

    result, racing = Result(row, limit, [], rivals), rivals
    for _ in range(args.repeats):
        result.ours.append(noted("headrace", ours))
        if args.other_build:
            run = noted("the other build", lambda: with_build(args.other_build, ours))
            result.other_build.append(run.seconds)
        least = floor(min(args.threads, core_count()), args.output)
        parts = ", ".join(f"{name} {seconds:.3g}" for name, seconds in least.parts.items())
        note(f"{row}: floor: {least.seconds:.4g} s, from {parts}")
        result.floors.append(least.seconds)
        for rival in racing:
            own = noted(f"headrace for {rival.label}", rival.ours) if rival.ours else None
            rival.pairs.append((own or result.ours[-1], noted(rival.label, rival.run)))
        reach = STILL_IN_THE_RACE * result.best.speed_up if result.best else 0
        racing = [
            rival
            for rival in racing
            if rival.role == "reference" or (rival.role == "peer" and rival.speed_up <= reach)
        ]
    return result

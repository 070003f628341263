"""The results as Markdown tables, and their places in docs/performance.md."""

import re
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from contest import Result
from measure import Run, format_size

PAGE = Path(__file__).resolve().parents[1] / "docs/performance.md"
COLUMNS = (
    *("row", "limit", "time", "peak", "best peer", "its time", "its peak"),
    *("speed-up (range)", "against the others"),
)
Table = list[Sequence[str]]


def format_time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.2 else f"{seconds * 1000:.3g} ms"


def format_ratio(ratio: float) -> str:
    return f"{ratio:,.0f}" if ratio >= 20 else f"{ratio:.{1 if ratio >= 2 else 2}f}"


def time_and_memory(runs: Sequence[Run]) -> list[str]:
    memory = format_size(max(run.peak_memory for run in runs))
    if scratch := max(run.peak_scratch for run in runs):
        memory += f", {format_size(scratch)} of scratch"
    return [format_time(statistics.median(run.seconds for run in runs)), memory]


def cells(result: Result) -> list[str]:
    limit = format_size(result.limit) if result.limit else "default"
    line = [f"`{result.row}`", limit, *time_and_memory(result.ours)]
    if best := result.best:
        low, high = map(format_ratio, (min(best.ratios), max(best.ratios)))
        spread = f" ({low} to {high})" if len(best.pairs) > 1 else ""
        others = (rival for rival in result.rivals if rival is not best)
        line += [best.label, *time_and_memory(best.runs)]
        line.append(f"**{format_ratio(best.speed_up)}**{spread}")
        line.append("; ".join(f"{rival.label} {format_ratio(rival.speed_up)}" for rival in others))
    return line + [""] * (len(COLUMNS) - len(line))


def markdown(table: Table) -> str:
    lines = ["| " + " | ".join(line) + " |\n" for line in table]
    return "".join([lines[0], "|---" * len(table[0]) + "|\n", *lines[1:]])


def place_of(name: str) -> re.Match[str]:
    """The table that follows the comment <!-- NAME -->."""
    found = re.search(rf"<!-- {name} -->\n((?:\|.*\n)*)", PAGE.read_text())
    if not found:
        raise SystemExit(f"{PAGE} has no place for the table '{name}'")
    return found


def publish(name: str, table: Table) -> None:
    place = place_of(name)
    page = place.string
    PAGE.write_text(page[: place.start(1)] + markdown(table) + page[place.end(1) :])


def publish_row(result: Result, order: Iterable[str]) -> None:
    """The other rows keep their figures."""
    stood = (line[2:-2].split(" | ") for line in place_of("rows")[1].splitlines()[2:])
    lines = {line[0].strip("`"): line for line in [*stood, cells(result)]}
    publish("rows", [COLUMNS, *(lines[row] for row in order if row in lines)])

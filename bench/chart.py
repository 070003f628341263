"""Draws a row's speed against its memory."""

import statistics
from collections.abc import Sequence

from contest import Result
from measure import MIB, Run, format_size
from report import PAGE

OURS, THEIRS = "#c8401e", "#3b6b8f"


def draw(result: Result, title: str) -> None:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.4), layout="constrained")
    axes = figure.add_subplot(title=title, xscale="log", xlim=(16, 1 << 15), ylim=(0, 1.12))

    def peak(runs: Sequence[Run]) -> float:
        return max(run.peak_memory for run in runs) / MIB

    # Each peer's speed is taken relative to ours in the same rounds.
    points = [(rival.label, peak(rival.runs), 1 / rival.speed_up) for rival in result.rivals]
    points = [point for point, rival in zip(points, result.rivals, strict=True) if not rival.ours]
    seconds = statistics.median(run.seconds for run in result.ours)
    axes.plot(peak(result.ours), 1, "o", color=OURS, markersize=9)
    text = f"headrace: {seconds:.1f} s in {peak(result.ours):.0f} MiB"
    axes.annotate(
        text, (peak(result.ours), 1), (9, -4), textcoords="offset points", color=OURS, weight="bold"
    )
    # The labels stand in a column, since the points may lie close together.
    for rank, (label, memory, speed) in enumerate(sorted(points, key=lambda point: point[2])):
        axes.plot(memory, speed, "o", color=THEIRS)
        line = {"arrowstyle": "-", "color": "0.75", "relpos": (1, 0.5)}
        axes.annotate(label, (memory, speed), (300, 0.07 + 0.1 * rank), ha="right", arrowprops=line)
    ticks = [1 << power for power in range(4, 15, 2)]
    axes.set_xticks(ticks, [format_size(tick * MIB).replace(".00", "") for tick in ticks])
    axes.minorticks_off()
    axes.set(xlabel="peak memory", ylabel="speed, relative to headrace")
    axes.spines[["top", "right"]].set_visible(False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "headrace"}):
        figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})

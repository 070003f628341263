"""Compares headrace with its peers, and prints Markdown tables.

At full scale it also writes them, and the chart, into docs/performance.md, which has the method.
"""

import argparse
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path

import arrays
import join_tokens
import join_year
import pyramid
import samples
import scaling
import stream
import stream_long
import stream_plate
import threads
import xarray_cluster
import xarray_sum
import zarr_pipeline
from chart import draw
from contest import Result
from measure import core_count, format_size, machine_memory
from report import COLUMNS, Table, cells, markdown, misses, publish, publish_row
from rows import make_rows

ROWS: dict[str, Callable[[str, argparse.Namespace], Result]] = {
    **dict.fromkeys(make_rows(1), arrays.compare),
    "pyramid": pyramid.compare,
    "join-year": join_year.compare,
    "join-tokens": join_tokens.compare,
    **dict.fromkeys(stream.ROWS, stream.compare),
    **dict.fromkeys(stream_plate.ROWS, stream_plate.compare),
    "xarray-sum": xarray_sum.compare,
    **dict.fromkeys(zarr_pipeline.ROWS, zarr_pipeline.compare),
    **dict.fromkeys(samples.ROWS, samples.compare),
}
# These have a table each.
STUDIES: dict[str, Callable[[argparse.Namespace], Table]] = {
    "scaling": scaling.study,
    "threads": threads.study,
    "long-stream": stream_long.study,
    "cluster": xarray_cluster.study,
}
PEERS = (
    *("tensorstore", "zarr", "zarrs", "z5py", "netcdf4", "acquire-zarr", "xarray"),
    *("zarr-beluga", "insitubatch", "annbatch", "zarrista", "cubed", "ngff-zarr", "obstore"),
)


def parse_arguments() -> argparse.Namespace:
    cores = core_count()
    build = Path(__file__).resolve().parents[1] / "build"
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="ROW", help=f"{', '.join([*ROWS, *STUDIES])}; default: all")
    add("--peers", nargs="+", metavar="PEER", help="for the rows of rows.py, only these, or none")
    add("--repeats", type=int, default=3, metavar="N", help="rounds (3)")
    add("--scale", type=float, default=1, metavar="N", help="of the inputs; 0.125 is a quick run")
    add("--threads", type=int, default=cores, metavar="N", help="in the rows of rows.py")
    add("--data", type=Path, default=build / "bench/data", help="where the inputs are kept")
    add("--output", type=Path, default=build / "bench/output", help="a folder on the disk to test")
    add(
        "--other-build",
        type=lambda path: Path(path).resolve(),
        metavar="DIR",
        help="a CMake build folder, whose headrace also runs in each round of each row",
    )
    args = parser.parse_args()
    if args.other_build and not all(
        (args.other_build / part).exists() for part in ("headrace", "python/headrace")
    ):
        parser.error(f"{args.other_build} lacks the command or the Python package")
    if unknown := set(args.names) - {*ROWS, *STUDIES}:
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    if min(args.repeats, args.scale, args.threads) <= 0:
        parser.error("--repeats, --scale and --threads must be positive")
    if not shutil.which("headrace"):
        parser.error("found no headrace on PATH. Use `make bench`.")
    # Two cores say little about how a job scales.
    args.unpublished = {"threads"} if cores <= 2 else set()
    args.names = args.names or [name for name in (*ROWS, *STUDIES) if name not in args.unpublished]
    args.publish = args.scale == 1 and args.threads == cores and not args.peers
    return args


def main() -> None:
    args = parse_arguments()
    args.output.mkdir(parents=True, exist_ok=True)
    print(
        subprocess.check_output(["headrace", "--version"], text=True).strip(),
        *(f"{each.name} {each.version}" for each in distributions() if each.name.lower() in PEERS),
        f"{platform.machine()}, {args.threads} threads, {format_size(machine_memory())}\n",
        sep="; ",
    )
    # Not the results themselves, which keep the samples of their floors in memory.
    rows: Table = [COLUMNS]
    missed: list[str] = []
    try:
        for name in filter(ROWS.__contains__, args.names):
            result = ROWS[name](name, args)
            rows.append(cells(result))
            missed += misses(result)
            peak = max(run.peak_memory for run in result.ours) - result.beside_limit
            if result.limit and peak > result.limit:
                sys.exit(f"{name}: headrace went over its memory limit")
            if args.publish:
                publish_row(result, ROWS)
            if args.publish and name == "planes":
                draw(result, "Converting 2.25 GiB of planes to sharded Zarr")
    finally:
        print(markdown(rows), *missed, "", sep="\n", flush=True)
    for name in filter(STUDIES.__contains__, args.names):
        print(markdown(table := STUDIES[name](args)), flush=True)
        if args.publish and name not in args.unpublished:
            publish(name, table)


if __name__ == "__main__":
    main()

"""Makes a sharded OME-Zarr pyramid of a volume far larger than the memory limit, and draws it."""

import shlex
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from PIL import Image

from measure import MIB, Run, format_size, measure
from specimen import write_specimen

LIMIT = 64 * MIB


def headrace(arguments: str) -> Run:
    print(f"\n$ headrace {arguments}", flush=True)
    run = measure(["headrace", *shlex.split(arguments)])
    print(run.stdout, end="", flush=True)
    return run


def show(picture: Path) -> None:
    """Draws it in the terminal, with two pixels to a character."""
    columns, lines = shutil.get_terminal_size()
    rows = max(1, min(columns // 2, lines - 3))
    with Image.open(picture) as image:
        pixels = np.asarray(image.convert("RGB").resize((2 * rows, 2 * rows)))
    cell = "\x1b[38;2;{};{};{};48;2;{};{};{}m\N{UPPER HALF BLOCK}"
    for upper, lower in zip(pixels[::2], pixels[1::2], strict=True):
        print("".join(cell.format(*pair) for pair in np.hstack([upper, lower])) + "\x1b[0m")


def main() -> None:
    # Not in /tmp, which may be memory.
    build = Path(__file__).resolve().parent.parent / "build"
    build.mkdir(exist_ok=True)
    picture = build / "demo.png"
    with tempfile.TemporaryDirectory(prefix="demo-", dir=build) as folder, chdir(folder):
        print("Generating a volume in three channels, stored plane by plane.", flush=True)
        size = write_specimen(Path(folder, "planes.zarr"))

        memory = f"--memory {LIMIT // MIB}MiB"
        layout = "--pyramid auto --chunks z=16,y=128,x=128 --shards z=48,y=640,x=640"
        headrace("info planes.zarr")
        runs = {
            "copy": headrace(f"copy planes.zarr flower.ome.zarr {layout} {memory}"),
            "verify": headrace(f"verify flower.ome.zarr/0 planes.zarr/0 {memory}"),
        }
        headrace("info flower.ome.zarr")
        runs["preview"] = headrace(
            f"preview flower.ome.zarr demo.png --project max --size 1280 {memory}"
        )
        shutil.move("demo.png", picture)

    print(f"\n{format_size(size)} is {size / LIMIT:.0f} times the limit of {format_size(LIMIT)}.")
    for name, run in runs.items():
        print(f"{name}: {run.seconds:.2f} s, peak memory {format_size(run.peak_memory)}")
    if max(run.peak_memory for run in runs.values()) > LIMIT:
        sys.exit("headrace went over its memory limit")
    print()
    if sys.stdout.isatty() and sys.stdout.encoding.lower() == "utf-8":
        show(picture)
    print(f"The picture is in {picture}")


if __name__ == "__main__":
    main()

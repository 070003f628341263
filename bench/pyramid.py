"""Makes a full pyramid of `planes` inside 256 MiB, against ngff-zarr and our own plain copy.

Each pyramid is checked against TensorStore's downsampling. ngff-zarr runs in a process of its own,
and its time is that from opening the source to the end of the write.
"""

import argparse
import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorstore as ts

from contenders import compressor, open_tensorstore
from contest import Result, Rival, contest
from floor import Work
from inputs import workload_folder
from measure import GIB, MIB, Run, distinct_files, measure, settle, stored_bytes
from stored import sample, zarr2_chunks

LIMIT, CODEC = 256 * MIB, "blosc-lz4:5"
LAYOUT = ["--chunks=64,64,64", "--shards=512,512,512", f"--codec={CODEC}"]
OURS, PLAIN, PEER = "headrace", "our plain copy", "ngff-zarr"


def contend(source: str, output: str, shapes: str, threads: str) -> None:

    import dask
    import dask.array
    import ngff_zarr as nz

    dask.config.set(num_workers=int(threads))
    full, *lower = json.loads(shapes)
    factors = [
        {axis: round(a / b) for axis, a, b in zip("zyx", full, shape, strict=True)}
        for shape in lower
    ]
    start = time.perf_counter()
    # In blocks of one shard, and with the faster of its two methods that take the mean.
    values = open_tensorstore(source).read().result()
    blocks = dask.array.from_array(values, 512, name=False)  # type: ignore[no-untyped-call]
    image = nz.to_ngff_image(blocks, dims=("z", "y", "x"))
    levels = nz.to_multiscales(image, factors, nz.Methods.DASK_BIN_SHRINK, chunks=64, cache=False)
    # It cannot write a checksum.
    nz.to_ngff_zarr(output, levels, chunks_per_shard=8, compressors=[compressor(CODEC, 2)])
    print(time.perf_counter() - start)


def open_levels(output: Path) -> list[Any]:
    [image] = json.loads((output / "zarr.json").read_text())["attributes"]["ome"]["multiscales"]
    return [open_tensorstore(str(output / level["path"])) for level in image["datasets"]]


def check_levels(source: Path, levels: list[Any], rounds_up: bool) -> None:
    """A mean that lies halfway goes to the even number, unless the contender `rounds_up`."""
    finer = open_tensorstore(str(source))
    for number, level in enumerate(levels):
        factors = [1 + (a != b) for a, b in zip(finer.shape, level.shape, strict=True)]
        rounded = rounds_up and number > 0
        means = ts.downsample(finer.astype(ts.float32) if rounded else finer, factors, "mean")
        for start in range(0, level.shape[0], 64):
            slab = slice(start, min(start + 64, level.shape[0]))
            expected = means[slab].read().result()
            expected = np.floor(expected + 0.5) if rounded else expected
            if not np.array_equal(level[slab].read().result(), expected):
                raise SystemExit(f"level {number} is wrong in {slab}")
        finer = level


def compare(name: str, args: argparse.Namespace) -> Result:
    source = workload_folder(args.data, "planes", args.scale)
    work = Work(2 * open_tensorstore(str(source)).size, sample(zarr2_chunks(source)))
    shapes: list[tuple[int, ...]] = []  # Of headrace's levels, which the peer must match.

    def convert(who: str) -> Run:
        with tempfile.TemporaryDirectory(dir=args.output) as folder:
            output = Path(folder, "output.zarr")
            settle(
                distinct_files(source), int((8 if who == PEER else 4) * GIB * min(1, args.scale))
            )
            if who == PEER:
                arguments = [str(source), str(output), json.dumps(shapes), str(args.threads)]
                run = measure([sys.executable, __file__, *arguments])
                run.seconds = float(run.stdout)
            else:
                flags = [*LAYOUT, f"--memory={LIMIT}", f"--threads={args.threads}", "--no-sync"]
                flags += ["--quiet", *["--pyramid=auto"] * (who == OURS)]
                run = measure(["headrace", "copy", source, output, *flags])
            run.stored_bytes = stored_bytes(output)
            if who != PLAIN:
                levels = open_levels(output)
                shapes[:] = shapes or [level.shape for level in levels]
                if shapes != [level.shape for level in levels]:
                    raise SystemExit(f"{who} made other levels than {shapes}")
                check_levels(source, levels, rounds_up=who == PEER)
                work.keep(output)
        return run

    rivals = [
        Rival(PEER, partial(convert, PEER), "reference"),
        Rival(PLAIN, partial(convert, PLAIN), "aside"),
    ]
    return contest(name, LIMIT, partial(convert, OURS), rivals, work.floor, args)


if __name__ == "__main__":
    contend(*sys.argv[1:])

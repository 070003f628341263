"""What a full pyramid of `planes` costs beside our own plain conversion, inside 256 MiB.

Each pyramid is checked against TensorStore's downsampling.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import tensorstore as ts

from contenders import open_tensorstore
from contest import Result, Rival, contest
from inputs import workload_folder
from measure import GIB, MIB, Run, distinct_files, measure, settle

LIMIT = 256 * MIB
LAYOUT = ["--chunks=64,64,64", "--shards=512,512,512", "--codec=blosc-lz4:5"]


def check_levels(source: Path, output: Path) -> None:
    finer = open_tensorstore(str(source))
    for name in sorted((path.name for path in output.iterdir() if path.is_dir()), key=int):
        level = open_tensorstore(str(output / name))
        factors = [1 + (a != b) for a, b in zip(finer.shape, level.shape, strict=True)]
        expected = ts.downsample(finer, factors, "mean")
        for start in range(0, level.shape[0], 64):
            slab = slice(start, min(start + 64, level.shape[0]))
            if not np.array_equal(level[slab].read().result(), expected[slab].read().result()):
                raise SystemExit(f"level {name} is wrong in {slab}")
        finer = level


def convert(source: Path, args: argparse.Namespace, pyramid: bool) -> Run:
    with tempfile.TemporaryDirectory(dir=args.output) as folder:
        output = Path(folder, "output.zarr")
        command = ["headrace", "copy", str(source), str(output), *LAYOUT, f"--memory={LIMIT}"]
        settle(distinct_files(source), int(4 * GIB * min(1, args.scale)))
        run = measure([*command, "--quiet", "--no-sync", *["--pyramid=auto"] * pyramid])
        if pyramid:
            check_levels(source, output)
    return run


def compare(name: str, args: argparse.Namespace) -> Result:
    source = workload_folder(args.data, "planes", args.scale)
    plain = Rival("our plain copy", partial(convert, source, args, False))
    return contest(name, LIMIT, partial(convert, source, args, True), [plain], args.repeats)

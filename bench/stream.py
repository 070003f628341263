"""Streams 1,024 frames of 2048 x 2048 uint16, or an eighth of that with gzip.

Memory leaves out the frames that are replayed. Every output is checked.
"""

import argparse
import json
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import tensorstore as ts

import recorders
from contest import Result, Rival, contest
from floor import Work
from inputs import HERE, workload_folder
from measure import GIB, Run, measure, settle, stored_bytes
from recorders import CHUNKS, DEPTH, MEMORY, SIDE, slabs

ROWS = {f"camera-{name}": name for name in recorders.ROWS}


def open_output(path: Path, format: str) -> ts.TensorStore:
    spec = {"driver": format, "kvstore": {"driver": "file", "path": str(path)}}
    array = ts.open(spec).result()
    return array.T if format == "n5" else array


def check(path: Path, format: str, source: np.ndarray, count: int) -> None:
    """One column of chunks in each slab, a different one each time, and all of the last slab."""
    array = open_output(path, format)
    assert array.shape == (count, SIDE, SIDE), array.shape
    for number, slab in enumerate(slabs(source, count)):
        left = number * CHUNKS[2] % SIDE
        columns = slice(None) if number == count // DEPTH - 1 else slice(left, left + CHUNKS[2])
        found = array[number * DEPTH : (number + 1) * DEPTH, :, columns].read().result()
        assert np.array_equal(found, slab[:, :, columns]), f"{path}: slab {number} differs"


def record(
    row: str, file: Path, count: int, work: Work, disk: Path, who: str, sync: bool = False
) -> Run:
    settle([file], touch=count * SIDE * SIDE * 2 + 3 * GIB)
    with tempfile.TemporaryDirectory(dir=disk) as folder:
        output = Path(folder, "output")
        arguments = [who, row, str(file), str(output), str(count), str(sync)]
        run = measure([sys.executable, HERE / "recorders.py", *arguments])
        run.seconds = json.loads(run.stdout.splitlines()[-1])["seconds"]
        run.peak_memory -= file.stat().st_size
        run.stored_bytes = stored_bytes(output)
        source = np.memmap(file, np.uint16, "r").reshape(-1, SIDE, SIDE)
        check(output, recorders.ROWS[row].format, source, count)
        work.keep(output)
    return run


def compare(name: str, args: argparse.Namespace) -> Result:
    row = ROWS[name]
    file = workload_folder(args.data, "camera", 1) / "frames.u16"
    count = max(round((4 if row == "n5-gzip" else 32) * args.scale), 1) * DEPTH
    work = Work(count * SIDE * SIDE * 2, from_array=file.stat().st_size)
    run = partial(record, row, file, count, work, args.output)
    rivals = [Rival("TensorStore", partial(run, "tensorstore"), "reference")]
    other = "z5py" if recorders.ROWS[row].format == "n5" else "acquire-zarr"
    if find_spec(other.replace("-", "_")):
        rivals.append(Rival(other, partial(run, other)))
    if row != "n5-gzip":
        copying = partial(run, "headrace copying")
        rivals.append(Rival("TensorStore, without `borrow`", rivals[0].run, "aside", copying))
        theirs, ours = (partial(run, who, True) for who in ("tensorstore", "headrace"))
        rivals.append(Rival("TensorStore, both syncing", theirs, "aside", ours))
    return contest(name, MEMORY, partial(run, "headrace"), rivals, work.floor, args)

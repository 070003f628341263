"""Checks what a contender wrote, with TensorStore as the reader."""

import math
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from contenders import Box, blocks, copied_shape, open_tensorstore, relative, target_box
from measure import core_count
from rows import Copy, Shape

SAMPLES = 64


def slabs(target: Box, source_chunks: Shape, chunks: Shape) -> Iterator[Box]:
    """Covers `target` with boxes of at least 2**26 values that decode few chunks twice."""
    block = list(map(max, source_chunks, chunks))
    for axis in reversed(range(len(block))):
        while math.prod(block) < 1 << 26 and block[axis] < target[axis].stop:
            block[axis] *= 2
    return blocks(target, block)


def samples(target: Box) -> Iterator[Box]:
    """Small boxes at both far corners, and at seeded places between."""
    rng = np.random.default_rng(0)
    sizes = [min(70, side.stop - side.start) for side in target]
    lows = [side.start for side in target]
    highs = [side.stop - size for side, size in zip(target, sizes, strict=True)]
    places = rng.integers(lows, highs, (SAMPLES, len(target)), endpoint=True).tolist()
    for place in (lows, highs, *places):
        yield tuple(slice(start, start + size) for start, size in zip(place, sizes, strict=True))


def digest(part: Any) -> int:
    return zlib.crc32(part.read().result())


@cache
def source_digest(path: Path, edges: tuple[tuple[int, int], ...]) -> int:
    return digest(open_tensorstore(str(path))[tuple(slice(*edge) for edge in edges)])


def check_copy(job: Copy, source_path: Path, output_path: Path) -> None:
    source, output = open_tensorstore(str(source_path)), open_tensorstore(str(output_path))
    layout = output.chunk_layout
    shape = source.shape if job.at else copied_shape(job, source.shape)
    # At a small scale, zarrs_reencode cuts the shards down to the array.
    shards, wanted = (
        tuple(map(min, each, shape)) for each in (layout.write_chunk.shape, job.shards)
    )
    found = (output.shape, output.dtype, layout.read_chunk.shape, shards)
    if found != (shape, source.dtype, job.chunks, wanted):
        raise SystemExit(f"{output_path} has the wrong shape, type or layout: {found}")

    target = target_box(job, source.shape)
    source_chunks = source.chunk_layout.read_chunk.shape

    def compare(box: Box) -> None:
        edges = tuple((side.start, side.stop) for side in relative(box, target))
        if digest(output[box]) != source_digest(source_path, edges):
            raise SystemExit(f"{output_path} differs from {source_path} in {box}")

    boxes = samples(target) if job.sampled else slabs(target, source_chunks, job.chunks)
    with ThreadPoolExecutor(max(1, core_count() // 2)) as pool:
        list(pool.map(compare, boxes))

    if job.at:
        start, stop, margin = target[0].start, target[0].stop, job.chunks[0]
        for beside in (output[start - margin : start], output[stop : stop + margin]):
            if beside.read().result().any():
                raise SystemExit(f"{output_path} was changed outside {target}")

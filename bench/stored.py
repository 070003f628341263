"""Finds stored chunks, and cuts a seeded sample of them into the streams that a codec sees."""

import itertools
import json
import math
import os
import random
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from measure import MIB

SAMPLED_FILES, SAMPLED_CHUNKS, SAMPLED_BYTES = 256, 4096, 256 * MIB


@dataclass(frozen=True)
class Chunk:
    path: Path
    offset: int
    size: int
    codec: str  # "blosc", "zstd", "deflate" or "none".
    decoded_size: int
    level: int = 0
    checksum: bool = False
    # The decoded bytes that the job needs, if not all.
    wanted: range | None = None


@dataclass(frozen=True)
class Stream:
    """What one call of a compressor made."""

    codec: str
    level: int
    data: bytes
    decoded_size: int
    # False for a stream that did not shrink, and is stored as it was.
    compressed: bool = True


@dataclass
class Stored:
    """The files that a job reads or writes, and a sample of their chunks."""

    sizes: dict[Path, int]
    # Of the sample: the path, offset and size of what a reader needs, and what that holds.
    extents: list[tuple[Path, int, int]] = field(default_factory=list)
    streams: list[Stream] = field(default_factory=list)
    checksummed: list[bytes] = field(default_factory=list)
    # The stored bytes of all chunks over those of the sample.
    scale: float = 0


def blosc_streams(chunk: Chunk, frame: bytes) -> Iterator[tuple[int, Stream]]:
    """The streams of the blocks that are wanted, each with its offset in the frame."""
    flags, item_size, size, block_size = struct.unpack_from("<2xBBII", frame)
    # These are c-blosc's mappings of the level.
    codec, level = {1: ("lz4", 10 - chunk.level), 4: ("zstd", 2 * chunk.level - 1)}[flags >> 5]
    if flags & 0x02:  # Nothing shrank.
        yield 16, Stream(codec, level, frame[16 : 16 + size], size, False)
        return
    wanted = chunk.wanted or range(size)
    for block in range(wanted.start // block_size, math.ceil(wanted.stop / block_size)):
        [at] = struct.unpack_from("<I", frame, 16 + 4 * block)
        length = min(block_size, size - block * block_size)
        count = item_size if length == block_size and not flags & 0x10 else 1
        for _ in range(count):
            [stored] = struct.unpack_from("<I", frame, at)
            data = frame[at + 4 : at + 4 + stored]
            yield at + 4, Stream(codec, level, data, length // count, stored != length // count)
            at += 4 + stored


def sample(chunks: Sequence[Chunk], sizes: dict[Path, int] | None = None) -> Stored:
    stored = Stored(sizes or {chunk.path: chunk.path.stat().st_size for chunk in chunks})
    taken = decoded = 0
    for chunk in random.Random(0).sample(chunks, min(len(chunks), SAMPLED_CHUNKS)):
        with open(chunk.path, "rb") as file:
            data = os.pread(file.fileno(), chunk.size, chunk.offset)
        found = [(0, Stream(chunk.codec, chunk.level, data, chunk.decoded_size))]
        if chunk.codec == "blosc":
            found = list(blosc_streams(chunk, data))
        start, size = min(at for at, _ in found), sum(len(stream.data) for _, stream in found)
        stored.extents.append((chunk.path, chunk.offset + start, size))
        stored.streams += [stream for _, stream in found if stream.codec != "none"]
        stored.checksummed += [data] * chunk.checksum
        taken += chunk.size
        decoded += sum(stream.decoded_size for _, stream in found)
        if decoded >= SAMPLED_BYTES:
            break
    stored.scale = sum(chunk.size for chunk in chunks) / taken
    return stored


def zarr2_chunks(array: Path, boxes: Iterable[Sequence[int | slice]] = ((),)) -> list[Chunk]:
    """Those that the boxes touch, each once. A box may leave out the last axes."""
    metadata = json.loads((array / ".zarray").read_text())
    shape, chunk = metadata["shape"], metadata["chunks"]
    item_size = np.dtype(metadata["dtype"]).itemsize
    strides = [item_size * math.prod(chunk[axis + 1 :]) for axis in range(len(chunk))]

    def along(side: int | slice, length: int, step: int, stride: int) -> list[tuple[int, int, int]]:
        """Each chunk's index, and the offsets in it of the first and last wanted values."""
        start, stop = side.indices(length)[:2] if isinstance(side, slice) else (side, side + 1)
        return [
            (at // step, max(start - at, 0) * stride, (min(stop - at, step) - 1) * stride)
            for at in range(start // step * step, stop, step)
        ]

    wanted: dict[str, range] = {}
    for box in boxes:
        sides = [*box, *[slice(None)] * (len(shape) - len(box))]
        for place in itertools.product(*map(along, sides, shape, chunk, strides)):
            indices, firsts, lasts = zip(*place, strict=True)
            key, span = ".".join(map(str, indices)), range(sum(firsts), sum(lasts) + item_size)
            before = wanted.get(key, span)
            wanted[key] = range(min(span.start, before.start), max(span.stop, before.stop))
    codec, size = (metadata["compressor"] or {"id": "none"})["id"], item_size * math.prod(chunk)
    return [
        Chunk(path, 0, path.stat().st_size, codec, size, wanted=span)
        for key, span in wanted.items()
        if (path := array / key).exists()
    ]


def netcdf_chunks(path: Path, name: str) -> list[Chunk]:
    import h5py  # type: ignore[import-untyped]

    with h5py.File(path) as file:
        variable = file[name]
        if not variable.chunks:
            return [Chunk(path, variable.id.get_offset(), variable.nbytes, "none", variable.nbytes)]
        found: list[Any] = []
        variable.id.chunk_iter(found.append)
        codec = {"gzip": "deflate", None: "none"}[variable.compression]
        size = variable.dtype.itemsize * math.prod(variable.chunks)
        return [Chunk(path, each.byte_offset, each.size, codec, size) for each in found]


def zarr3_chunks(path: Path, metadata: dict[str, Any]) -> list[Chunk]:
    """Those of one file, which is a chunk or a shard with its index at the end."""
    shape = metadata["chunk_grid"]["configuration"]["chunk_shape"]
    codecs = {codec["name"]: codec.get("configuration", {}) for codec in metadata["codecs"]}
    extents = [[0, size := path.stat().st_size]]
    if sharding := codecs.get("sharding_indexed"):
        count = math.prod(shape) // math.prod(shape := sharding["chunk_shape"])
        start = size - 16 * count - 4 * (len(sharding["index_codecs"]) - 1)
        extents = np.fromfile(path, "<i8", 2 * count, offset=start).reshape(-1, 2).tolist()
        codecs = {codec["name"]: codec.get("configuration", {}) for codec in sharding["codecs"]}
    [codec] = codecs.keys() - {"bytes", "crc32c"} or ["none"]
    settings, checksum = codecs.get(codec, {}), "crc32c" in codecs
    level = settings.get("clevel", settings.get("level", 0))
    decoded = np.dtype(metadata["data_type"]).itemsize * math.prod(shape)
    return [
        Chunk(path, offset, size - 4 * checksum, codec, decoded, level, checksum)
        for offset, size in extents
        if offset >= 0
    ]


def n5_chunks(path: Path, metadata: dict[str, Any]) -> list[Chunk]:
    header, compression = 4 + 4 * len(metadata["blockSize"]), metadata["compression"]
    codec = {"raw": "none", "gzip": "deflate"}[compression["type"]]
    size = np.dtype(metadata["dataType"]).itemsize * math.prod(metadata["blockSize"])
    level = compression.get("level", 0)
    return [Chunk(path, header, path.stat().st_size - header, codec, size, level)]


def whole_folder(folder: Path) -> Stored:
    """All the arrays of Zarr v3 or N5 in it."""
    readers = {"zarr.json": zarr3_chunks, "attributes.json": n5_chunks}
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    sizes = {path: path.stat().st_size for path in sorted(paths, key=str)}

    @cache
    def array_of(parent: Path) -> tuple[str, dict[str, Any]]:
        for name in readers:
            if parent / name in sizes:
                return name, json.loads((parent / name).read_text())
        return array_of(parent.parent)

    files = [path for path in sizes if path.name.isdigit()]
    chosen = random.Random(0).sample(files, min(len(files), SAMPLED_FILES))
    chunks = []
    for path in chosen:
        name, metadata = array_of(path.parent)
        chunks += readers[name](path, metadata)
    stored = sample(chunks, sizes)
    stored.scale *= sum(sizes[path] for path in files) / sum(sizes[path] for path in chosen)
    return stored

"""One timed recording, in a process of its own: recorders.py WHO ROW FRAMES_FILE DST COUNT SYNC

Prints its seconds, from opening to closing, as JSON. headrace and acquire-zarr get single frames,
and the others whole slabs. headrace and TensorStore are told that they need not copy them.
"""

import json
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

SIDE, DEPTH = 2048, 32
CHUNKS = (DEPTH, 256, 256)
MEMORY = 1 << 30


@dataclass(frozen=True)
class Row:
    format: str
    codec: str
    shards: tuple[int, ...] | None = None


ROWS = {
    "n5-raw": Row("n5", "none"),
    "n5-gzip": Row("n5", "gzip:2"),
    "zarr-lz4": Row("zarr3", "blosc-lz4:5", (DEPTH, SIDE, SIDE)),
}


def slabs(source: np.ndarray, count: int) -> Iterator[np.ndarray]:
    for number in range(count // DEPTH):
        first = number % (len(source) - DEPTH + 1)
        yield source[first : first + DEPTH]


def with_headrace(
    row: Row, source: np.ndarray, path: str, count: int, sync: bool, borrow: bool = True
) -> float:
    from headrace import stream as open_stream

    start = time.perf_counter()
    # acquire-zarr cannot write a checksum for each chunk, so no one does.
    layout = {"chunks": CHUNKS, "checksum": False, **vars(row)}
    with open_stream(path, (SIDE, SIDE), "u2", memory=MEMORY, sync=sync, **layout) as stream:
        for slab in slabs(source, count):
            for frame in slab:
                stream.append(frame, borrow=borrow)
    return time.perf_counter() - start


def tensorstore_metadata(row: Row, count: int) -> dict[str, Any]:
    shape = (count, SIDE, SIDE)
    if row.format == "n5":
        compression = {"type": "raw"} if row.codec == "none" else {"type": "gzip", "level": 2}
        layout = {"dimensions": shape[::-1], "blockSize": CHUNKS[::-1]}
        return {**layout, "dataType": "uint16", "compression": compression}
    blosc = {"cname": "lz4", "clevel": 5, "shuffle": "shuffle"}
    codecs = [{"name": "blosc", "configuration": blosc}] if row.codec != "none" else []
    sharding = {"chunk_shape": CHUNKS, "codecs": [{"name": "bytes"}, *codecs]}
    return {
        "shape": shape,
        "data_type": "uint16",
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": row.shards}},
        "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
    }


def with_tensorstore(row: Row, source: np.ndarray, path: str, count: int, sync: bool) -> float:
    import tensorstore as ts

    start = time.perf_counter()
    spec = {
        "driver": row.format,
        "kvstore": {"driver": "file", "path": path},
        "metadata": tensorstore_metadata(row, count),
    }
    array = ts.open(spec, create=True, context=ts.Context({"file_io_sync": sync})).result()
    if row.format == "n5":
        array = array.T
    writes: deque[Any] = deque()
    for number, slab in enumerate(slabs(source, count)):
        if len(writes) == 2:
            writes.popleft().result()
        target = array[number * DEPTH : (number + 1) * DEPTH]
        writes.append(target.write(slab, can_reference_source_data_indefinitely=True))
    for write in writes:
        write.result()
    return time.perf_counter() - start


def with_z5py(row: Row, source: np.ndarray, path: str, count: int, sync: bool) -> float:
    """It never syncs, and writes only the members of a group."""
    import z5py

    start = time.perf_counter()
    group = z5py.File(f"{path}.n5", "w")
    codec = {"compression": "raw"} if row.codec == "none" else {"compression": "gzip", "level": 2}
    array = group.create_dataset(
        "s0", (count, SIDE, SIDE), "uint16", chunks=CHUNKS, n_threads=os.cpu_count(), **codec
    )
    for number, slab in enumerate(slabs(source, count)):
        array[number * DEPTH : (number + 1) * DEPTH] = slab
    seconds = time.perf_counter() - start
    os.rename(f"{path}.n5/s0", path)
    return seconds


def with_acquire_zarr(row: Row, source: np.ndarray, path: str, count: int, sync: bool) -> float:
    """It has no setting for sync, so that is done for it at the end."""
    import acquire_zarr as aqz

    start = time.perf_counter()
    dimensions = [
        aqz.Dimension(
            name=name,
            kind=aqz.DimensionType.SPACE,
            array_size_px=extent,
            chunk_size_px=chunk,
            shard_size_chunks=shard // chunk,
        )
        for name, extent, chunk, shard in zip(
            "zyx", (0, SIDE, SIDE), CHUNKS, row.shards or CHUNKS, strict=True
        )
    ]
    array = aqz.ArraySettings(dimensions=dimensions, data_type=np.uint16)
    if row.codec != "none":
        array.compression = aqz.CompressionSettings(
            compressor=aqz.Compressor.BLOSC1,
            codec=aqz.CompressionCodec.BLOSC_LZ4,
            level=5,
            shuffle=1,
        )
    stream = aqz.ZarrStream(aqz.StreamSettings(store_path=path, arrays=[array]))
    for slab in slabs(source, count):
        for frame in slab:
            stream.append(frame)
    stream.close()
    if sync:
        os.sync()
    return time.perf_counter() - start


RECORDERS: dict[str, Callable[..., float]] = {
    "headrace": with_headrace,
    "headrace copying": partial(with_headrace, borrow=False),
    "tensorstore": with_tensorstore,
    "z5py": with_z5py,
    "acquire-zarr": with_acquire_zarr,
}


def load_frames(file: Path) -> np.ndarray:
    return np.fromfile(file, np.uint16).reshape(-1, SIDE, SIDE)


if __name__ == "__main__":
    who, name, file, destination, frames, synced = sys.argv[1:]
    arguments = ROWS[name], load_frames(Path(file)), destination, int(frames), synced == "True"
    print(json.dumps({"seconds": RECORDERS[who](*arguments)}))

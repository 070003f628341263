"""Unchanged zarr-python code under each codec pipeline.

Each contender runs in a process of its own, and its time is that from opening the array to having
read or written the values. What was read or written is checked against TensorStore.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import chunk_readers
from contest import Result, Rival, contest
from floor import Work
from inputs import Server, slow_server, workload_folder
from measure import GIB, Run, distinct_files, measure, settle
from stored import sample, zarr2_chunks

OURS, DEFAULT = "headrace", "default pipeline"
_FUSED = {"codec_pipeline.path": "zarr.core.codec_pipeline.FusedCodecPipeline"}
_ZARRS = {"codec_pipeline.path": "zarrs.ZarrsCodecPipeline"}
# What zarr-python is set to. But "obstore" chooses the store through which a URL is read, and
# "rayon_threads" sizes the pool of zarrs, which makes one request on each thread.
SETTINGS: dict[str, dict[str, Any]] = {
    OURS: {"codec_pipeline.path": "headrace.zarr.Pipeline"},
    DEFAULT: {},
    "Fused pipeline": _FUSED,
    "Fused pipeline, 1 worker": {**_FUSED, "codec_pipeline.max_workers": 1},
    "zarrs pipeline": _ZARRS,
    "default pipeline, obstore, 128 requests": {"obstore": True, "async.concurrency": 128},
    "Fused pipeline, obstore, 128 requests": {**_FUSED, "obstore": True, "async.concurrency": 128},
    "zarrs pipeline, obstore, 128 requests": {
        **_ZARRS,
        "obstore": True,
        "rayon_threads": 128,
        "threading.max_workers": 128,
        "codec_pipeline.chunk_concurrent_minimum": 128,
        "codec_pipeline.chunk_concurrent_maximum": 128,
    },
}
_LOCAL_PEERS = [DEFAULT, "Fused pipeline", "zarrs pipeline"]
_REMOTE_PEERS = [DEFAULT, *(name for name in SETTINGS if "128" in name)]
_SMALL_READS = 2000
# A time, and a checksum of the values that were read.
Outcome = tuple[float, int]


def checksum(values: np.ndarray, before: int = 0) -> int:
    return zlib.crc32(np.ascontiguousarray(values).data, before)


def small_boxes(shape: tuple[int, ...]) -> list[tuple[slice, ...]]:
    grid = [length // 64 for length in shape]
    numbers = np.random.default_rng(0).permutation(np.prod(grid))[:_SMALL_READS]
    corners = np.transpose(np.unravel_index(numbers, grid)).tolist()
    return [tuple(slice(64 * at, 64 * at + 64) for at in corner) for corner in corners]


def read_all(source: Any, _output: str) -> Outcome:
    import zarr

    start = time.perf_counter()
    values = np.asarray(zarr.open_array(source, mode="r")[...])
    return time.perf_counter() - start, checksum(values)


def read_chunks(source: Any, _output: str) -> Outcome:
    import zarr

    array, times, total = zarr.open_array(source, mode="r"), [], 0
    for box in small_boxes(array.shape):
        start = time.perf_counter()
        values = np.asarray(array[box])
        times.append(time.perf_counter() - start)
        total = checksum(values, total)
    return statistics.median(times), total


def write_shards(source: Any, output: str) -> Outcome:
    import zarr
    from zarr.codecs import BloscCodec

    values = stored(source).read().result()
    start = time.perf_counter()
    array = zarr.create_array(
        output,
        shape=values.shape,
        dtype=values.dtype,
        chunks=(64, 64, 64),
        shards=(512, 512, 512),
        compressors=BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"),
    )
    array[...] = values
    return time.perf_counter() - start, 0


# For each row: the workload, the array in it, the job and the peers.
ROWS: dict[str, tuple[str, str, Callable[[Any, str], Outcome], list[str]]] = {
    "zarr-read": ("cubes", "", read_all, _LOCAL_PEERS),
    "zarr-write": ("cubes", "", write_shards, _LOCAL_PEERS),
    "zarr-chunks": ("cubes", "", read_chunks, [*_LOCAL_PEERS, "Fused pipeline, 1 worker"]),
    "zarr-genotypes": ("genotypes", "calls", read_all, _REMOTE_PEERS),
}


def stored(path: str | Path, driver: str = "zarr") -> Any:
    import tensorstore as ts

    return ts.open({"driver": driver, "kvstore": f"file://{path}/"}).result()


def contend(row: str, who: str, source: str, output: str) -> None:
    import aiohttp  # noqa: F401
    import fsspec.implementations.http  # noqa: F401
    import zarr

    settings = dict(SETTINGS[who])
    store: Any = source
    if settings.pop("obstore", False):
        store = zarr.storage.ObjectStore(chunk_readers.http_store(source), read_only=True)
    if threads := settings.pop("rayon_threads", None):
        os.environ["RAYON_NUM_THREADS"] = str(threads)
    zarr.config.set(settings)
    zarr.ones((1,))[...]  # Loads the pipeline, which is no part of the time.
    print(json.dumps(ROWS[row][2](store, output)))
    if who == OURS:
        from headrace.zarr import stats

        if stats().fallbacks:
            raise SystemExit(f"calls fell back: {stats()}")


def true_checksum(array: Any, job: Callable[..., Outcome]) -> int:
    bands = [np.s_[at : min(at + 512, array.shape[0])] for at in range(0, array.shape[0], 512)]
    total = 0
    for box in small_boxes(array.shape) if job is read_chunks else bands:
        total = checksum(array[box].read().result(), total)
    return total


def describe(path: Path, job: Callable[..., Outcome], server: Server | None) -> Work:
    array = stored(path)
    size = array.size * array.dtype.numpy_dtype.itemsize
    if job is write_shards:
        return Work(size, from_array=size)
    if job is read_all:
        return Work(size, sample(zarr2_chunks(path)), new_array=True, server=server)
    chunks = zarr2_chunks(path, small_boxes(array.shape))
    return Work(sum(chunk.decoded_size for chunk in chunks), sample(chunks), calls=len(chunks))


def compare(name: str, args: argparse.Namespace) -> Result:
    workload, member, job, peers = ROWS[name]
    path = workload_folder(args.data, workload, args.scale) / member
    expected, files = true_checksum(stored(path), job), distinct_files(path)

    def run_once(source: str, who: str) -> Run:
        settle(files, 8 * GIB)
        output = os.path.join(tempfile.mkdtemp(dir=args.output.resolve()), "out.zarr")
        try:
            run = measure([sys.executable, __file__, name, who, source, output])
            run.seconds, found = json.loads(run.stdout)
            if job is write_shards:
                found = true_checksum(stored(output, "zarr3"), job)
                work.keep(Path(output))
        finally:
            shutil.rmtree(os.path.dirname(output))
        if found != expected:
            raise SystemExit(f"{name}: {who} gave other values than TensorStore")
        return run

    is_remote = peers is _REMOTE_PEERS
    with slow_server(path.parent) if is_remote else nullcontext() as server:
        work = describe(path, job, server)
        run = partial(run_once, f"{server.url}/{path.name}" if server else str(path))
        rivals = [
            Rival(who, partial(run, who), "reference" if who == DEFAULT else "peer")
            for who in peers
        ]
        return contest(name, None, partial(run, OURS), rivals, work.floor, args)


if __name__ == "__main__":
    contend(*sys.argv[1:])

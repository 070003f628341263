"""Joins 2,755 token caches into one array. Both they and the result are in a MinIO on loopback.

TensorStore runs in a process of its own, and its time is that from opening the caches to the end of
the write. It also checks every output against the caches on disk.
"""

import argparse
import itertools
import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorstore as ts

from contenders import byte_codecs, open_tensorstore
from contest import Result, Rival, contest
from floor import Work
from inputs import Server, minio_server, workload_folder
from measure import GIB, MIB, Run, distinct_files, measure, note, settle, stored_bytes
from stored import whole_folder
from workloads import CONTEXT

LIMIT = 256 * MIB
CHUNK, SHARD, CODEC = 1 << 18, 1 << 27, "blosc-lz4:5"
# The most that headrace may write, as a multiple of the size of the result.
MAX_WRITTEN = 1.02
PEERS = ("TensorStore's stack", "TensorStore's stack, through NumPy")


def in_bucket(path: str) -> dict[str, Any]:
    return {
        "driver": "s3",
        "bucket": "data",
        "path": path,
        "endpoint": os.environ["AWS_ENDPOINT_URL"],
        "aws_region": os.environ["AWS_REGION"],
        "aws_credentials": {"type": "environment"},
    }


def contend(count: str, who: str, threads: str) -> None:
    """It is told the names of the caches, so it need not list them."""
    context = ts.Context(
        {"data_copy_concurrency": {"limit": int(threads)}, "s3_request_concurrency": {"limit": 32}}
    )
    start = time.perf_counter()
    specs = [
        {"driver": "zarr3", "kvstore": in_bucket(f"caches/{n:04}/")} for n in range(int(count))
    ]
    opening = [ts.open(spec, context=context, recheck_cached="open") for spec in specs]
    source = ts.concat([future.result() for future in opening], 0)
    sharding = {"chunk_shape": [CHUNK], "codecs": [{"name": "bytes"}, *byte_codecs(CODEC, 4)]}
    metadata = {
        "shape": source.shape,
        "data_type": "int32",
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [SHARD]}},
        "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
    }
    spec = {"driver": "zarr3", "kvstore": in_bucket("output/"), "metadata": metadata}
    output = ts.open(spec, create=True, context=context).result()

    def move(first: int) -> None:
        box = slice(first, min(first + SHARD, source.shape[0]))
        if who == PEERS[1]:
            values = source[box].read().result()
            output[box].write(values, can_reference_source_data_indefinitely=True).result()
            return
        # Without a transaction, it would write the shard again for every few caches.
        with ts.Transaction() as pending:
            output.with_transaction(pending)[box].write(source[box]).result()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(move, range(0, source.shape[0], SHARD)))
    print(time.perf_counter() - start)


def check_and_erase(caches: list[Path], work: Work, disk: Path) -> int:
    """Returns the size of the result."""
    found = ts.open({"driver": "zarr3", "kvstore": in_bucket("output/")}).result().read().result()
    parts = [open_tensorstore(str(cache)) for cache in caches]
    ends = list(itertools.accumulate(part.shape[0] for part in parts))
    for cache, part, values in zip(caches, parts, np.split(found, ends[:-1]), strict=True):
        if not np.array_equal(values, part.read().result()):
            raise SystemExit(f"the result differs from {cache}")
    output = ts.KvStore.open(in_bucket("output/")).result()
    with tempfile.TemporaryDirectory(dir=disk) as folder:
        copy = ts.KvStore.open(
            {"driver": "file", "path": f"{folder}/"}, context=ts.Context(CONTEXT)
        ).result()
        for key in output.list().result():
            copy[key] = output[key]
        work.keep(Path(folder))
        size = stored_bytes(Path(folder))
    output.delete_range(ts.KvStore.KeyRange()).result()
    return size


def compare(name: str, args: argparse.Namespace) -> Result:
    source = workload_folder(args.data, "caches", args.scale)
    caches = sorted(source.iterdir())
    work = Work(
        4 * sum(open_tensorstore(str(cache)).size for cache in caches), whole_folder(source)
    )

    def run_once(who: str) -> Run:
        settle([], int(4 * GIB * min(1, args.scale)))
        if who in PEERS:
            run = measure([sys.executable, __file__, str(len(caches)), who, str(args.threads)])
            run.seconds = float(run.stdout)
        else:
            flags = ["--concat=0", f"--chunks={CHUNK}", f"--shards={SHARD}", f"--codec={CODEC}"]
            flags += [f"--memory={LIMIT}", f"--threads={args.threads}", "--quiet", "--stats=-"]
            run = measure(
                ["headrace", "copy", "s3://data/caches/*", "s3://data/output", *flags],
                watch_scratch=True,
            )
        run.stored_bytes = check_and_erase(caches, work, args.output)
        if who not in PEERS:
            stats = json.loads(run.stdout)
            written = stats["bytes_written"] / run.stored_bytes
            note(f"{name}: wrote {written:.5f} times the result, in {stats['read_requests']} reads")
            if written > MAX_WRITTEN:
                raise SystemExit(f"{name}: headrace wrote too much")
        return run

    with minio_server(args.output) as environment:
        os.environ.update(environment)
        keys = "{AWS_ACCESS_KEY_ID}:{AWS_SECRET_ACCESS_KEY}".format(**environment)
        work.server = Server(f"{environment['AWS_ENDPOINT_URL']}/data/caches", source, s3_keys=keys)
        bucket = ts.KvStore.open(in_bucket("caches/")).result()
        for file in distinct_files(source):
            bucket[file.relative_to(source).as_posix()] = file.read_bytes()
        rivals = [Rival(who, partial(run_once, who)) for who in PEERS]
        return contest(name, LIMIT, partial(run_once, "headrace"), rivals, work.floor, args)


if __name__ == "__main__":
    contend(*sys.argv[1:])

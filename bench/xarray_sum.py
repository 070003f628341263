"""Sums remote genotypes through xarray.

Each contender runs in a process of its own, and its time is that from opening the dataset to
having the sum. Every sum is checked.
"""

import argparse
import json
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import chunk_readers
from contest import Result, Rival, contest
from floor import Work
from inputs import slow_server, workload_folder
from measure import GIB, Run, distinct_files, measure, settle
from stored import sample, zarr2_chunks

FUSED = {"codec_pipeline.path": "zarr.core.codec_pipeline.FusedCodecPipeline"}
TUNED: dict[str, Any] = {
    "engine": "zarr",
    "chunks": {"variants": 5000, "samples": -1},
    "zarr": {"async.concurrency": 128},
    "dask": {"num_workers": 4},
}
# What xarray is given, what zarr-python and Dask are set to, and whether the store is obstore's.
CONTENDERS: dict[str, dict[str, Any]] = {
    "headrace": {"engine": "headrace", "chunks": {}},
    "xarray's Zarr backend untuned": {"engine": "zarr", "chunks": {}},
    "xarray's Zarr backend": TUNED,
    "xarray on obstore": {**TUNED, "obstore": True},
    "xarray on obstore, Fused pipeline": {**TUNED, "obstore": True, "zarr": TUNED["zarr"] | FUSED},
}


def contend(url: str, options: dict[str, Any]) -> None:
    import dask
    import dask.array
    import xarray as xr

    xr.backends.list_engines()
    store: Any = url
    if options["engine"] == "zarr":
        import aiohttp  # noqa: F401
        import fsspec.implementations.http  # noqa: F401
        import zarr

        zarr.config.set(options.pop("zarr", {}))
        if options.pop("obstore", False):
            store = zarr.storage.ObjectStore(chunk_readers.http_store(url), read_only=True)
    dask.config.set(options.pop("dask", {}))
    start = time.perf_counter()
    total = int(xr.open_dataset(store, **options).calls.sum().compute())
    print(json.dumps([time.perf_counter() - start, total]))


def true_sum(path: Path) -> int:
    import tensorstore as ts

    array = ts.open({"driver": "zarr", "kvstore": f"file://{path}/"}).result()
    bands = range(0, array.shape[0], 1000)
    return sum(
        int(array[at : min(at + 1000, array.shape[0])].read().result().sum()) for at in bands
    )


def compare(name: str, args: argparse.Namespace) -> Result:
    path = workload_folder(args.data, "genotypes", args.scale)
    expected, files = true_sum(path / "calls"), distinct_files(path)

    def run_once(url: str, who: str) -> Run:
        settle(files, 2 * GIB)
        run = measure([sys.executable, __file__, url, who])
        run.seconds, total = json.loads(run.stdout)
        if total != expected:
            raise SystemExit(f"{who} gave {total}, not {expected}")
        return run

    with slow_server(path.parent) as server:
        chunks = zarr2_chunks(path / "calls")
        # The sum's pass over the values stands for the copy.
        work = Work(sum(chunk.decoded_size for chunk in chunks), sample(chunks), server=server)
        ours, *peers = (
            Rival(who, partial(run_once, f"{server.url}/{path.name}", who)) for who in CONTENDERS
        )
        return contest(name, None, ours.run, peers, work.floor, args)


if __name__ == "__main__":
    contend(sys.argv[1], CONTENDERS[sys.argv[2]])

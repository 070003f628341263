"""Loads an epoch of shuffled batches. Every sample is checked against TensorStore and NumPy."""

import argparse
import itertools
import json
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from contest import Result, Rival, contest
from epochs import IMAGES, JOBS, LIMIT, PER_STORE, ROWS_PER_CHUNK, SCALE, Job, digest
from feeder_peers import open_tensorstore
from floor import Work
from inputs import HERE, Server, slow_server, workload_folder
from measure import GIB, MIB, Run, distinct_files, measure, note, settle
from stored import netcdf_chunks, sample, zarr2_chunks


@dataclass
class Row:
    job: str
    ours: str
    # The first is the reference.
    peers: tuple[str, ...]
    source: str = "zarr"


# With NumPy, and the digests of the samples.
INTERPRETER = 64 * MIB
PLAIN, CACHED = "TensorStore", "TensorStore, 128 MiB cache"
BY_WINDOW, LOCAL = "TensorStore, window by window", "headrace from local disk"
# It has the whole dataset in memory, which a real one would not fit.
ALL_CACHED = "TensorStore, all cached"
UNBATCHED = "zarr-beluga without batching"
ROW_LOADERS = ("insitubatch", "annbatch")
ROWS = {
    "samples": Row("images", "exact", (PLAIN, CACHED, ALL_CACHED, "xarray")),
    "samples-window": Row("images", "window", (PLAIN, CACHED, ALL_CACHED)),
    "samples-netcdf": Row("images", "exact", ("xarray",), "netcdf"),
    "samples-http": Row("images", "exact", (PLAIN,), "http"),
    "samples-http-window": Row("images", "window", (PLAIN, CACHED), "http"),
    "samples-http-cached": Row("images", "cached", (LOCAL,), "http"),
    "samples-http-revalidated": Row("images", "revalidated", (LOCAL,), "http"),
    "load-all": Row("images", "load_all", ("TensorStore, store by store",)),
    "weather-windows": Row(
        "weather", "window", (CACHED, BY_WINDOW, "zarr-beluga", UNBATCHED, *ROW_LOADERS)
    ),
    "patches-3d": Row("patches", "exact", (PLAIN, CACHED)),
    "matrix-rows": Row("matrix", "window", (BY_WINDOW, *ROW_LOADERS)),
}


def expected_digests(job: Job, stores: list[str], drawn: list[int]) -> dict[int, int]:
    """By sample number: of all the samples, or of those `drawn` if the job has random patches."""
    arrays = open_tensorstore(stores, job.arrays)
    if job is IMAGES:
        return dict(
            enumerate(
                digest(job.probe(image.transpose(2, 0, 1)) * SCALE, label)
                for data, labels in zip(arrays, open_tensorstore(stores, ["label"]), strict=True)
                for image, label in zip(
                    data.read().result().reshape(-1, 224, 224, 3),
                    labels.read().result().flat,
                    strict=True,
                )
            )
        )
    values = arrays[0].read().result()
    indices = drawn if job.random_patches else range(*job.positions(values.shape))
    return {index: digest(job.probe(job.cut(values, index))) for index in indices}


def mixing(job: Job, order: list[int]) -> str:
    """How well the full batches are shuffled."""
    batches = np.sort(np.reshape(order[: len(order) // job.batch * job.batch], (-1, job.batch)))
    if job.patch:
        share = np.mean(np.diff(batches) < job.patch[0])
        return f"{share:.0%} of the samples overlapped the next one in their batch"
    size, unit = (PER_STORE, "stores") if job is IMAGES else (ROWS_PER_CHUNK, "chunks")
    least = min((len(set(batch // size)) for batch in batches), default=0)
    return f"each batch drew on at least {least} {unit}"


def make_netcdf(stores: Sequence[Path], folder: Path) -> None:
    """As xarray's to_netcdf() writes them by default: contiguous, without compression."""
    import xarray as xr

    folder.mkdir(exist_ok=True)
    for store in stores:
        if not (target := folder / f"{store.stem}.nc").exists():
            dataset = xr.open_dataset(
                store, engine="zarr", consolidated=False, mask_and_scale=False
            )
            dataset.drop_encoding().to_netcdf(target, engine="netcdf4")


def describe(row: Row, stores: list[Path], drawn: list[int], server: Server) -> Work:
    job = JOBS[row.job]
    names = [*job.arrays, *["label"] * (job is IMAGES)]
    boxes: list[Any] = [()]
    if job.random_patches:
        shape = open_tensorstore([str(stores[0])], job.arrays)[0].shape
        boxes = [job.box(shape, index) for index in drawn]
    chunks = [
        chunk
        for store, name in itertools.product(stores, names)
        for chunk in (
            netcdf_chunks(store, name)
            if row.source == "netcdf"
            else zarr2_chunks(store / name, boxes)
        )
    ]
    return Work(
        len(drawn) * job.batch_bytes // job.batch,
        sample(chunks),
        into_array=job.batch_bytes,
        new_array=row.ours == "load_all",
        server=server if row.source == "http" and row.ours != "cached" else None,
        revalidates=row.ours == "revalidated",
    )


def compare(name: str, args: argparse.Namespace) -> Result:
    row = ROWS[name]
    job = JOBS[row.job]
    folder = workload_folder(args.data, job.workload, args.scale)
    stores = sorted(folder.glob("*.zarr")) or [folder]
    originals = [str(store) for store in stores]
    if row.source == "netcdf":
        make_netcdf(stores, folder := folder.with_name(f"{folder.name}-netcdf"))
        stores = sorted(folder.glob("*.nc"))
    expected: dict[int, int] = {}

    def run_once(tool: str) -> Run:
        settle(distinct_files(folder), 4 * GIB if row.ours == "load_all" else GIB)
        remote = row.source == "http" and tool != LOCAL
        places = [f"{server.url}/{store.name}" if remote else store for store in stores]
        run = measure([sys.executable, HERE / "feeders.py", row.job, tool, order_file, *places])
        result = json.loads(run.stdout)
        order = result["order"]
        if not expected:  # headrace runs first.
            np.save(order_file, order)
            expected.update(expected_digests(job, originals, order))
        found = dict(zip(order, result["digests"], strict=True))
        count = job.random_patches or len(expected)
        complete = tool == "xarray" or len(found) == len(order) == count
        if not complete or not found.items() <= expected.items():
            raise SystemExit(f"{name}: {tool} gave wrong samples")
        if tool == "window" or tool in ROW_LOADERS:
            note(f"{name}: {tool}: {mixing(job, order)}")
        run.seconds = count / result["rate"]
        return run

    rivals = [Rival(peer, partial(run_once, peer)) for peer in row.peers]
    rivals[0].role = "reference"
    for rival in rivals:
        if rival.label in (ALL_CACHED, UNBATCHED):
            rival.role = "aside"
    limit = None if row.ours == "load_all" else LIMIT
    with slow_server(folder) as server, tempfile.TemporaryDirectory(dir=args.output) as scratch:
        np.save(order_file := Path(scratch, "order.npy"), [])
        # The order is known once headrace has run.
        work = cache(lambda: describe(row, stores, np.load(order_file).tolist(), server))
        ours = partial(run_once, row.ours)
        result = contest(name, limit, ours, rivals, lambda *given: work().floor(*given), args)
    result.beside_limit = INTERPRETER + job.batch_bytes
    return result

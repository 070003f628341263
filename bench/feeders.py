"""One epoch of shuffled batches: feeders.py JOB TOOL ORDER.npy STORE...

Prints its rate and a digest of each sample, as JSON. The stores are open before the clock starts,
except for `load_all`. Caches go into a temporary folder beside ORDER.npy.
"""

import collections
import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import feeder_peers as peers
from epochs import CACHE, IMAGES, JOBS, LIMIT, Batch, Epoch, Task, digest, unlabelled


def open_loader(task: Task, shuffle: bool | str = True, **options: Any) -> Any:
    import headrace as hr

    job = task.job
    options |= {"batch_size": job.batch, "shuffle": shuffle, "memory": LIMIT, "window": job.window}
    if job is IMAGES:
        fields = {"data": hr.Field(axes=(2, 0, 1), dtype="f4", scale=1 / 255), "label": hr.Field()}
        return hr.Loader(task.stores, fields, sample_ndim=2, **options)
    arrays = [f"{task.stores[0]}/{name}" for name in job.arrays]
    if job.patch:
        options |= {
            "patch": job.patch,
            "stride": 1,
            "block": job.block,
            "random_patches": job.random_patches,
        }
    if len(arrays) == 1:
        return hr.Loader(arrays, **options)
    field = hr.Field(patch_axes=(1,), axes=(1, 0, 2, 3))
    return hr.Loader(hr.stack(arrays, "variable"), field, **options)


def with_headrace(task: Task, second_epoch: bool = False, **options: Any) -> Epoch:
    def unpack(batch: Any) -> Batch:
        if task.job is IMAGES:
            return batch.indices, batch["data"], batch["label"]
        return unlabelled(batch.indices, batch["data"])

    loader = open_loader(task, **options)
    if second_epoch:
        collections.deque(loader, maxlen=0)
    return lambda: map(unpack, loader)


def with_disk_cache(task: Task, immutable: bool) -> Epoch:
    options = {"cache": task.scratch, "storage_options": {"immutable": immutable}}
    return with_headrace(task, second_epoch=True, **options)


def all_with_headrace(task: Task) -> Epoch:
    import headrace  # noqa: F401

    def epoch() -> list[Batch]:
        batch = open_loader(task).load_all()
        return [(batch.indices, batch["data"], batch["label"])]

    return epoch


TOOLS: dict[str, Callable[[Task], Epoch]] = {
    "exact": with_headrace,
    "window": partial(with_headrace, shuffle="window"),
    "cached": partial(with_disk_cache, immutable=True),
    "revalidated": partial(with_disk_cache, immutable=False),
    "load_all": all_with_headrace,
    "headrace from local disk": partial(with_headrace, second_epoch=True),
    "TensorStore": peers.with_tensorstore,
    "TensorStore, 128 MiB cache": partial(peers.with_tensorstore, cache=CACHE),
    "TensorStore, all cached": partial(peers.with_tensorstore, cache=16 << 30),
    "TensorStore, store by store": peers.all_with_tensorstore,
    "TensorStore, window by window": peers.windows_with_tensorstore,
    "xarray": peers.with_xarray,
    "zarr-beluga": peers.with_beluga,
    "zarr-beluga without batching": partial(peers.with_beluga, batching=False),
    "insitubatch": peers.with_insitubatch,
    "annbatch": peers.with_annbatch,
}


def run_tool(tool: str, task: Task) -> None:
    job, epoch, probes = task.job, TOOLS[tool](task), []
    start = time.perf_counter()
    for indices, values, labels in epoch():
        if values.shape[1:] != job.shape or values.dtype != job.dtype or not values.flags["C"]:
            raise SystemExit(f"{tool} gave a batch of the wrong shape, type or layout")
        probes.append((indices, job.probe(values), labels.copy()))
    seconds = time.perf_counter() - start
    order = [index for indices, _, _ in probes for index in indices.tolist()]
    digests = [digest(*pair) for _, *batch in probes for pair in zip(*batch, strict=True)]
    print(json.dumps({"rate": len(order) / seconds, "order": order, "digests": digests}))


if __name__ == "__main__":
    name, tool, order_file, *stores = sys.argv[1:]
    with tempfile.TemporaryDirectory(dir=Path(order_file).parent) as scratch:
        run_tool(tool, Task(JOBS[name], stores, np.load(order_file), scratch))

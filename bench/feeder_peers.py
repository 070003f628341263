"""The loader's peers, tuned. Each function opens the stores and returns the epoch to be timed."""

import collections
import itertools
import os
from collections.abc import Iterable, Iterator
from importlib import import_module
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from epochs import IMAGES, PER_STORE, SCALE, Batch, Epoch, Task, unlabelled

# The researcher's loop is so slow that it gets only this many batches.
XARRAY_BATCHES = 2
T = TypeVar("T")


def read_ahead(reads: Iterable[T], count: int) -> Iterator[T]:
    """Takes from `reads` so early that `count` more have started when one is yielded."""
    coming = iter(reads)
    flying = collections.deque(itertools.islice(coming, count))
    while flying:
        flying.extend(itertools.islice(coming, 1))
        yield flying.popleft()


def open_tensorstore(stores: list[str], names: Iterable[str], cache: int = 0) -> list[Any]:
    """One array for each store. Several names are stacked along a new second axis."""
    import tensorstore as ts

    context = ts.Context(
        {"cache_pool": {"total_bytes_limit": cache}, "http_request_concurrency": {"limit": 128}}
    )

    def start(store: str, name: str) -> Any:
        url = f"{'' if '://' in store else 'file://'}{store}/{name}".rstrip("/")
        spec = {"driver": "zarr", "kvstore": f"{url}/", "recheck_cached_data": False}
        return ts.open(spec, context=context)

    opening = [[start(store, name) for name in names] for store in stores]
    opened = ([future.result() for future in futures] for futures in opening)
    return [ts.stack(arrays, axis=1) if arrays[1:] else arrays[0] for arrays in opened]


def with_tensorstore(task: Task, cache: int = 0) -> Epoch:
    """Reads the samples in our order, in the way that is fastest for the job."""
    if task.job is IMAGES:
        return images_with_tensorstore(task, cache)
    [array] = open_tensorstore(task.stores, task.job.arrays, cache)
    return (read_stacked if task.job.random_patches else read_in_place)(task, array)


def read_stacked(task: Task, array: Any) -> Epoch:
    """One read for each batch, one batch ahead."""
    import tensorstore as ts

    def start(indices: np.ndarray) -> tuple[np.ndarray, Any]:
        samples = [task.job.cut(array, index).translate_to[0] for index in indices.tolist()]
        return indices, ts.stack(samples).read()

    reads = read_ahead(map(start, task.batches()), 1)
    return lambda: (unlabelled(indices, read.result()) for indices, read in reads)


def read_in_place(task: Task, array: Any) -> Epoch:
    """One read for each sample, straight into three reused batches, two batches ahead."""
    import tensorstore as ts

    buffers = itertools.cycle([task.job.new_batch() for _ in range(3)])

    def start(indices: np.ndarray) -> tuple[Batch, list[Any]]:
        out = next(buffers)[: len(indices)]
        copies = [
            ts.array(row, copy=False, write=True).write(task.job.cut(array, index))
            for row, index in zip(out, indices.tolist(), strict=True)
        ]
        return unlabelled(indices, out), copies

    def epoch() -> Iterator[Batch]:
        for batch, copies in read_ahead(map(start, task.batches()), 2):
            for copy in copies:
                copy.result()
            yield batch

    return epoch


def images_with_tensorstore(task: Task, cache: int) -> Epoch:
    """Reads stay in flight while NumPy converts, into one buffer. Labels are read beforehand."""
    data = open_tensorstore(task.stores, ["data"], cache)
    reads = [array.read() for array in open_tensorstore(task.stores, ["label"])]
    labels = np.concatenate([read.result().ravel() for read in reads])
    out = task.job.new_batch()

    def epoch() -> Iterator[Batch]:
        places = (divmod(index, PER_STORE) for index in task.order.tolist())
        coming = (data[store][divmod(within, 5)].read() for store, within in places)
        images = read_ahead(coming, task.job.batch)
        for indices in task.batches():
            for row in out[: len(indices)]:
                np.multiply(next(images).result().transpose(2, 0, 1), SCALE, out=row)
            yield indices, out[: len(indices)], labels[indices]

    return epoch


def windows_with_tensorstore(task: Task) -> Epoch:
    """Reads the rows of many batches once, while NumPy gathers batches from the previous read."""
    [array] = open_tensorstore(task.stores, task.job.arrays)
    out, loads = task.job.new_batch(), list(task.loads())

    def epoch() -> Iterator[Batch]:
        for read, batches in read_ahead(((array[rows].read(), b) for rows, b in loads), 1):
            rows = read.result()
            for indices, positions in batches:
                batch = out[: len(indices)]
                # With the default mode, take() would fill a temporary array first.
                rows.take(positions.ravel(), 0, batch.reshape(-1, *rows.shape[1:]), "clip")
                yield unlabelled(indices, batch)

    return epoch


def all_with_tensorstore(task: Task) -> Epoch:
    import tensorstore  # noqa: F401

    def epoch() -> Iterator[Batch]:
        data, labels = (open_tensorstore(task.stores, [name]) for name in ("data", "label"))
        out = np.empty((len(data), 5, 5, *task.job.shape), np.float32)
        for part, read in zip(out, read_ahead((array.read() for array in data), 4), strict=True):
            np.multiply(np.moveaxis(read.result(), -1, 2), SCALE, out=part)
        label = np.concatenate([read.result().ravel() for read in [a.read() for a in labels]])
        yield np.arange(len(label)), out.reshape(-1, *task.job.shape), label

    return epoch


def with_xarray(task: Task) -> Epoch:
    """What each of the researcher's DataLoader workers does: it opens a store for each sample."""
    import xarray as xr

    def sample(index: int) -> tuple[np.ndarray, np.ndarray]:
        store, within = divmod(index, PER_STORE)
        path = task.stores[store]
        options: dict[str, Any] = {"engine": "netcdf4"}
        if path.endswith(".zarr"):
            options = {"engine": "zarr", "consolidated": False}
        with xr.open_dataset(path, mask_and_scale=False, **options) as dataset:
            picked = dataset.isel(lat_lag=within // 5, lon_lag=within % 5)
            return picked["data"].values.transpose(2, 0, 1) * SCALE, picked["label"].values

    def epoch() -> Iterator[Batch]:
        for indices in task.batches()[:XARRAY_BATCHES]:
            images, labels = zip(*map(sample, indices.tolist()), strict=True)
            yield indices, np.array(images), np.stack(labels)

    sample(0)
    return epoch


def with_beluga(task: Task, batching: bool = True) -> Epoch:
    """As its WindowLoader does on the CPU, but without PyTorch and into one reused buffer.

    With a GPU it would stack the samples there, so it also runs without that copy.
    """
    folder, group = os.path.split(task.stores[0])
    reader = import_module("beluga").open_zarr_group(
        folder, group, variables=task.job.arrays, sched={"decode_concurrency": 4}
    )
    out = task.job.new_batch()

    def epoch() -> Iterator[Batch]:
        stream = reader.stream(task.order.tolist(), task.job.patch[0], queue_depth=2 * len(out))
        for indices in task.batches() if batching else task.order[:, None]:
            samples = [np.from_dlpack(next(stream)) for _ in indices]
            values = np.stack(samples, out=out[: len(indices)]) if batching else samples[0][None]
            yield unlabelled(indices, values)

    return epoch


def with_insitubatch(task: Task) -> Epoch:
    """In its own order. Each time step of each variable is a shifted view, and they are stacked.

    With such views it keeps nearly all the data in memory, which is faster than its `cache_dir`.
    """
    library, job = import_module("insitubatch"), task.job
    store = library.obstore_store(f"file://{task.stores[0]}")
    arrays = library.open_geometries(store, variables=list(job.arrays))
    steps = range(*job.patch or (1,))
    views = {f"{name}+{step}": arrays[name].shift(step) for step in steps for name in job.arrays}
    first = arrays[job.arrays[0]]
    dataset = library.InSituDataset(
        store,
        library.split_by_chunk(first, fractions=(1, 0, 0)),
        views,
        batch_size=job.batch,
        block_chunks=job.window // first.sample_chunk_size if job.window else 128,
    )
    dataset.scheduler_config.decode_threads = os.cpu_count()
    out = job.new_batch()

    def epoch() -> Iterator[Batch]:
        for batch in dataset.train:
            parts = [batch.arrays[label] for label in views]
            values = out[: len(batch)] if job.patch else parts[0]
            if job.patch:
                np.stack(parts, 1, out=values.reshape(len(batch), -1, *job.shape[2:]))
            yield unlabelled(batch.sample_indices, values)

    return epoch


def with_annbatch(task: Task) -> Epoch:
    """Rows come from its own sampler, and windows of rows from a custom one in our order."""
    import zarr

    job = task.job
    zarr.config.set(
        {"codec_pipeline.path": "zarrs.ZarrsCodecPipeline", "codec_pipeline.strict": True}
    )
    arrays = [zarr.open_array(f"{task.stores[0]}/{name}", mode="r") for name in job.arrays]
    if job.window:
        rows = arrays[0].chunks[0]
        options = {"chunk_size": rows, "preload_nchunks": job.window // rows, "shuffle": True}
        options |= {"batch_size": job.batch, "return_index": True}
        loader = import_module("annbatch").Loader(**options).add_datasets(arrays)
        return lambda: (unlabelled(batch["index"], batch["X"]) for batch in loader)

    # It numbers the rows of all the arrays consecutively.
    variables = np.arange(len(arrays))
    requests = [
        {
            "requests": np.add.outer(variables * arrays[0].shape[0], rows).ravel(),
            "splits": [np.add.outer(at, variables * len(rows)).ravel() for _, at in batches],
        }
        for rows, batches in task.loads()
    ]
    sampler = SimpleNamespace(sample=lambda _: requests)
    loader = import_module("annbatch").Loader(batch_sampler=sampler).add_datasets(arrays)
    return lambda: (
        unlabelled(indices, batch["X"].reshape(-1, *job.shape))
        for indices, batch in zip(task.batches(), loader, strict=True)
    )

"""One epoch of shuffled images as float32 CHW batches: feeders.py TOOL STORE...

Prints its rate and a digest of each sample, as JSON. The stores are open before the clock starts,
except for `load_all`.
"""

import collections
import json
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

BATCH, PER_STORE, LIMIT = 128, 25, 256 << 20
SCALE = np.float32(1 / 255)
# The researcher's loop is so slow that it gets only this many batches.
XARRAY_BATCHES = 2
# The pixels that are checked: some from each of a sample's chunks, at next to no cost.
PROBED = np.s_[3::73, 5::71]

# The samples' numbers, their images and their labels.
Batch = tuple[np.ndarray, np.ndarray, np.ndarray]
Epoch = Callable[[], Iterable[Batch]]


def shuffled_batches(stores: int) -> list[np.ndarray]:
    order = np.random.default_rng(0).permutation(stores * PER_STORE)
    return [order[start : start + BATCH] for start in range(0, len(order), BATCH)]


def with_headrace(stores: list[str], shuffle: Any = True, whole: bool = False) -> Epoch:
    import headrace as hr

    def open_loader() -> Any:
        fields = {"data": hr.Field(axes=(2, 0, 1), dtype="f4", scale=1 / 255), "label": hr.Field()}
        return hr.Loader(
            stores, fields, sample_ndim=2, batch_size=BATCH, shuffle=shuffle, memory=LIMIT
        )

    def unpack(batch: Any) -> Batch:
        return batch.indices, batch["data"], batch["label"]

    if whole:
        return lambda: [unpack(open_loader().load_all())]
    loader = open_loader()
    return lambda: map(unpack, loader)


def open_tensorstore(stores: list[str], name: str, cache: int = 0) -> list[Any]:
    import tensorstore as ts

    context = ts.Context(
        {"cache_pool": {"total_bytes_limit": cache}, "http_request_concurrency": {"limit": 128}}
    )
    specs = (
        {
            "driver": "zarr",
            "kvstore": f"{'' if '://' in store else 'file://'}{store}/{name}/",
            "recheck_cached_data": False,
        }
        for store in stores
    )
    return [future.result() for future in [ts.open(spec, context=context) for spec in specs]]


def with_tensorstore(stores: list[str], cache: int = 0, ahead: int = BATCH) -> Epoch:
    """Reads stay in flight while NumPy converts, into one buffer. Labels are read beforehand."""
    data = open_tensorstore(stores, "data", cache)
    reads = [array.read() for array in open_tensorstore(stores, "label")]
    labels = np.concatenate([read.result().ravel() for read in reads])
    out = np.empty((BATCH, 3, 224, 224), np.float32)

    def epoch() -> Iterator[Batch]:
        batches = shuffled_batches(len(stores))
        places = (divmod(index, PER_STORE) for index in np.concatenate(batches).tolist())
        coming = (data[store][divmod(within, 5)].read() for store, within in places)
        flying = collections.deque(read for _, read in zip(range(ahead), coming, strict=False))
        for indices in batches:
            for row in out[: len(indices)]:
                image = flying.popleft().result()
                if (read := next(coming, None)) is not None:
                    flying.append(read)
                np.multiply(image.transpose(2, 0, 1), SCALE, out=row)
            yield indices, out[: len(indices)], labels[indices]

    return epoch


def all_with_tensorstore(stores: list[str]) -> Epoch:
    import tensorstore  # noqa: F401

    def epoch() -> Iterator[Batch]:
        data, labels = open_tensorstore(stores, "data"), open_tensorstore(stores, "label")
        out = np.empty((len(stores), 5, 5, 3, 224, 224), np.float32)
        coming = (array.read() for array in data)
        flying = collections.deque(read for _, read in zip(range(4), coming, strict=False))
        for part in out:
            images = flying.popleft().result()
            if (read := next(coming, None)) is not None:
                flying.append(read)
            np.multiply(np.moveaxis(images, -1, 2), SCALE, out=part)
        label = np.concatenate([read.result().ravel() for read in [a.read() for a in labels]])
        yield np.arange(len(label)), out.reshape(-1, 3, 224, 224), label

    return epoch


def with_xarray(stores: list[str]) -> Epoch:
    """What each of the researcher's DataLoader workers does: it opens a store for each sample."""
    import xarray as xr

    def sample(index: int) -> tuple[np.ndarray, np.ndarray]:
        store, within = divmod(index, PER_STORE)
        path = stores[store]
        options: dict[str, Any] = {"engine": "netcdf4"}
        if path.endswith(".zarr"):
            options = {"engine": "zarr", "consolidated": False}
        with xr.open_dataset(path, mask_and_scale=False, **options) as dataset:
            picked = dataset.isel(lat_lag=within // 5, lon_lag=within % 5)
            return picked["data"].values.transpose(2, 0, 1) * SCALE, picked["label"].values

    def epoch() -> Iterator[Batch]:
        for indices in shuffled_batches(len(stores))[:XARRAY_BATCHES]:
            images, labels = zip(*map(sample, indices.tolist()), strict=True)
            yield indices, np.stack(images), np.stack(labels)

    sample(0)
    return epoch


TOOLS: dict[str, Callable[[list[str]], Epoch]] = {
    "exact": with_headrace,
    "window": lambda stores: with_headrace(stores, "window"),
    "load_all": lambda stores: with_headrace(stores, whole=True),
    "TensorStore": with_tensorstore,
    "TensorStore, 128 MiB cache": lambda stores: with_tensorstore(stores, cache=128 << 20),
    "TensorStore, all cached": lambda stores: with_tensorstore(stores, cache=16 << 30),
    "TensorStore, store by store": all_with_tensorstore,
    "xarray": with_xarray,
}


def run_tool(tool: str, stores: list[str]) -> None:
    epoch = TOOLS[tool](stores)
    probes, mixed = [], []
    start = time.perf_counter()
    for indices, images, labels in epoch():
        probes.append((indices, images[..., *PROBED].copy(), labels.copy()))
        if len(indices) == BATCH:
            mixed.append(len(set((indices // PER_STORE).tolist())))
    seconds = time.perf_counter() - start
    found = [
        (int(index), zlib.crc32(values.tobytes(), int(label)))
        for batch in probes
        for index, values, label in zip(*batch, strict=True)
    ]
    print(
        json.dumps({"rate": len(found) / seconds, "stores": min(mixed, default=0), "found": found})
    )


if __name__ == "__main__":
    run_tool(sys.argv[1], sys.argv[2:])

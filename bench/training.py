"""Whether a loader keeps a GPU busy: trains ResNet-18 on `samples`. It needs torchvision."""

import argparse
import itertools
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

import numpy as np

from epochs import IMAGES, LIMIT, PER_STORE
from feeder_peers import open_tensorstore, read_ahead
from inputs import workload_folder
from report import Table

# An epoch is too short to time alone.
EPOCHS = 5
# Each call gives an epoch of images and labels on the GPU.
Feed = Callable[[], Iterable[tuple[Any, Any]]]


def with_headrace(stores: list[str], **options: Any) -> Feed:
    import headrace as hr
    from headrace.torch import Loader

    fields = {"data": hr.Field(axes=(2, 0, 1), dtype="f4", scale=1 / 255), "label": hr.Field()}
    options |= {"batch_size": IMAGES.batch, "shuffle": True, "drop_last": True, "memory": LIMIT}
    loader = Loader(stores, fields, sample_ndim=2, device="cuda", **options)
    return lambda: ((batch["data"], batch["label"]) for batch in loader)


def with_tensorstore(stores: list[str]) -> Feed:
    """Threads read and pin the next batches, which are uploaded as bytes and cast on the GPU."""
    import tensorstore as ts
    import torch

    data = open_tensorstore(stores, ["data"])
    labels = np.concatenate(
        [a.read().result().ravel() for a in open_tensorstore(stores, ["label"])]
    )
    rng = np.random.default_rng(0)

    def read(indices: np.ndarray) -> list[torch.Tensor]:
        places = (divmod(index, PER_STORE) for index in indices.tolist())
        images = ts.stack([data[store][divmod(within, 5)] for store, within in places]).read()
        return [torch.from_numpy(each).pin_memory() for each in (images.result(), labels[indices])]

    def epoch() -> Iterator[tuple[Any, Any]]:
        order = rng.permutation(len(labels))[: len(labels) - len(labels) % IMAGES.batch]
        with ThreadPoolExecutor(2) as pool:
            reads = (pool.submit(read, batch) for batch in order.reshape(-1, IMAGES.batch))
            for future in read_ahead(reads, 2):
                images, label = (each.cuda(non_blocking=True) for each in future.result())
                yield images.permute(0, 3, 1, 2) / 255, label

    return epoch


def study(args: argparse.Namespace) -> Table:
    import torch

    torch.backends.cudnn.benchmark = True
    model = import_module("torchvision.models").resnet18(num_classes=2)
    model = model.to("cuda", memory_format=torch.channels_last)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)

    def samples_per_second(feed: Feed, epochs: int) -> float:
        count, start = 0, time.perf_counter()
        for images, labels in itertools.chain.from_iterable(feed() for _ in range(epochs)):
            with torch.autocast("cuda", torch.bfloat16):
                scores = model(images.contiguous(memory_format=torch.channels_last))
                loss = torch.nn.functional.cross_entropy(scores, labels.long())
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            count += len(labels)
        torch.cuda.synchronize()
        return count / (time.perf_counter() - start)

    stores = sorted(map(str, workload_folder(args.data, "samples", args.scale).iterdir()))
    resident = list(with_headrace(stores)())
    feeds: dict[str, Feed] = {
        "already on the GPU": lambda: resident,
        "headrace": with_headrace(stores),
        "headrace, with `cast_on_device=False`": with_headrace(stores, cast_on_device=False),
        "TensorStore": with_tensorstore(stores),
    }
    for feed in feeds.values():
        samples_per_second(feed, 1)
    rounds = [[samples_per_second(f, EPOCHS) for f in feeds.values()] for _ in range(args.repeats)]
    table: Table = [("batches", "samples/s", "of the GPU's limit")]
    for number, label in enumerate(feeds):
        rate = statistics.median(rates[number] for rates in rounds)
        share = statistics.median(rates[number] / rates[0] for rates in rounds)
        table.append((label, f"{rate:,.0f}", f"{share:.0%}"))
    return table

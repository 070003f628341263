"""Reads with zarrista and obstore, which leave it to their user how to go through the chunks."""

import asyncio
import itertools
import json
import math
import os
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

Reader = Callable[[Any], Any]


def http_store(url: str) -> Any:
    from obstore.store import HTTPStore

    options: Any = {"allow_http": True}
    if url.startswith("https:"):
        options["root_certificate"] = Path(os.environ["SSL_CERT_FILE"]).read_bytes()
    return HTTPStore(url, client_options=options)


def chunks_of(out: np.ndarray, chunk: Sequence[int]) -> list[tuple[list[int], np.ndarray]]:
    """Each chunk's index, and its part of `out`."""
    grid = (range(math.ceil(length / step)) for length, step in zip(out.shape, chunk, strict=True))
    return [
        ([*index], out[*(slice(at * n, at * n + n) for at, n in zip(index, chunk, strict=True))])
        for index in itertools.product(*grid)
    ]


def read_concurrently(
    out: np.ndarray,
    chunk: Sequence[int],
    in_flight: int,
    fill: Callable[[list[int], np.ndarray], Awaitable[None]],
) -> np.ndarray:
    waiting = iter(chunks_of(out, chunk))

    async def work() -> None:
        for index, part in waiting:
            await fill(index, part)

    async def run() -> None:
        await asyncio.gather(*(work() for _ in range(in_flight)))

    asyncio.run(run())
    return out


def with_obstore(url: str, in_flight: int) -> Reader:
    """Fetches the objects of an uncompressed array, each of whole rows, into their places."""
    store = http_store(url)
    metadata = json.loads(bytes(store.get(".zarray").bytes()))

    async def fill(index: list[int], part: np.ndarray) -> None:
        response = await store.get_async(".".join(map(str, index)))
        part.data.cast("B")[:] = await response.bytes_async()

    return lambda _: read_concurrently(
        np.empty(metadata["shape"], metadata["dtype"]), metadata["chunks"], in_flight, fill
    )


def with_remote_zarrista(url: str, method: str) -> Reader:
    """Reads the whole array, with 128 requests in flight."""

    async def open_array() -> Any:
        return await import_module("zarrista").AsyncArray.open(http_store(url))

    async def read(selection: Any) -> Any:
        options = {"concurrent_target": 128, "chunk_concurrent_minimum": 128}
        return (await array.retrieve_array_subset(selection, **options)).to_numpy()

    async def fill(index: list[int], part: np.ndarray) -> None:
        encoded = await array.retrieve_encoded_chunk(index)
        part[...] = (await encoded.decode_async()).to_numpy()[*map(slice, part.shape)]

    array = asyncio.run(open_array())
    if method == "in one call":
        return lambda selection: asyncio.run(read(selection))
    chunk = array.chunk_shape([0] * len(array.shape))
    return lambda _: read_concurrently(np.empty(array.shape, array.dtype.name), chunk, 128, fill)


def with_zarrista(path: str, method: str, threads: int) -> Reader:
    library = import_module("zarrista")
    array = library.Array.open(library.store.FilesystemStore(path))
    chunk = array.chunk_shape([0] * len(array.shape))

    def one_chunk(selection: Sequence[slice]) -> Any:
        index = [side.start // step for side, step in zip(selection, chunk, strict=True)]
        return array.retrieve_chunk(index).to_numpy()

    def fill(index: list[int], part: np.ndarray) -> None:
        part[...] = array.retrieve_chunk(index, concurrent_target=1).to_numpy()[
            *map(slice, part.shape)
        ]

    def every_chunk(_: Any) -> np.ndarray:
        out = np.empty(array.shape, array.dtype.name)
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, *zip(*chunks_of(out, chunk), strict=True)))
        return out

    ways: dict[str, Reader] = {
        "in one call": lambda selection: array[selection].to_numpy(),
        "as a chunk": one_chunk,
        "chunk by chunk": every_chunk,
    }
    return ways[method]

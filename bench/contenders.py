"""A row's job as each Python library does it: contenders.py TOOL JOB.pickle SOURCE DESTINATION

Prints the seconds that the job took, without the interpreter's start and imports, and for a read
its CPU time, and the size and digest of its values.
"""

import argparse
import importlib
import itertools
import json
import pickle
import statistics
import tempfile
import time
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import chunk_readers
from measure import MIB, note
from rows import Copy, Read, Shape

Box = tuple[slice, ...]


def blocks(box: Box, block: Sequence[int]) -> Iterator[Box]:
    """Cuts `box` along a grid that starts at zero."""
    axes = (
        [
            slice(max(edge, side.start), min(edge + step, side.stop))
            for edge in range(side.start // step * step, side.stop, step)
        ]
        for side, step in zip(box, block, strict=True)
    )
    return itertools.product(*axes)


def relative(box: Box, origin: Box) -> Box:
    pairs = zip(box, origin, strict=True)
    return tuple(slice(side.start - base.start, side.stop - base.start) for side, base in pairs)


def copied_shape(job: Copy, source_shape: Shape) -> Shape:
    return (*job.first, *source_shape[len(job.first) :])


def target_box(job: Copy, source_shape: Shape) -> Box:
    """Where the values go in the destination."""
    shape = copied_shape(job, source_shape)
    pairs = zip(job.at or (0,) * len(shape), shape, strict=True)
    return tuple(slice(start, start + length) for start, length in pairs)


def for_each_block(job: Copy, target: Box, move: Callable[[Box], None]) -> None:
    with ThreadPoolExecutor(job.blocks_in_flight) as pool:
        list(pool.map(move, blocks(target, job.block)))


def compressor(codec: str, item_size: int) -> dict[str, Any]:
    name, level = codec.split(":")
    if name == "zstd":
        return {"name": "zstd", "configuration": {"level": int(level), "checksum": False}}
    blosc = {"cname": name.removeprefix("blosc-"), "clevel": int(level), "shuffle": "shuffle"}
    return {"name": "blosc", "configuration": {**blosc, "typesize": item_size, "blocksize": 0}}


def byte_codecs(codec: str, item_size: int) -> list[dict[str, Any]]:
    """What headrace writes for NAME:LEVEL."""
    return [compressor(codec, item_size), {"name": "crc32c"}]


def open_tensorstore(location: str, context: Any = None) -> Any:
    import tensorstore as ts

    url = location if "://" in location else {"driver": "file", "path": location + "/"}
    return ts.open({"driver": "auto", "kvstore": url}, context=context).result()


def tensorstore_context(args: argparse.Namespace) -> Any:
    import tensorstore as ts

    settings = {"file_io_sync": args.sync, "data_copy_concurrency": {"limit": args.threads}}
    if args.tool == "tensorstore":
        settings["http_request_concurrency"] = {"limit": 128}
        if args.sync:  # Many syncs in flight share the file system's journal commits.
            settings["file_io_concurrency"] = {"limit": 64}
    return ts.Context(settings)


def copy_with_tensorstore(job: Copy, args: argparse.Namespace, held: Any) -> None:
    import tensorstore as ts

    context = tensorstore_context(args)
    source = open_tensorstore(args.source, context)
    target = target_box(job, source.shape)
    if job.at:
        destination = open_tensorstore(args.destination, context)
    else:
        codecs = [{"name": "bytes"}, *byte_codecs(job.codec, source.dtype.numpy_dtype.itemsize)]
        sharding = {"chunk_shape": job.chunks, "codecs": codecs}
        metadata = {
            "shape": copied_shape(job, source.shape),
            "data_type": source.dtype.name,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": job.shards}},
            "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
        }
        kvstore = {"driver": "file", "path": args.destination}
        spec = {"driver": "zarr3", "kvstore": kvstore, "metadata": metadata}
        destination = ts.open(spec, create=True, context=context).result()

    def direct(box: Box) -> None:
        destination[box].write(source[relative(box, target)].translate_to[0]).result()

    def transaction(box: Box) -> None:
        with ts.Transaction() as pending:
            values = source[relative(box, target)].translate_to[0]
            destination.with_transaction(pending)[box].write(values).result()

    def numpy(box: Box) -> None:
        values = source[relative(box, target)].read().result() if held is None else held[box]
        destination[box].write(values, can_reference_source_data_indefinitely=True).result()

    if args.tool == "tensorstore-default":
        direct(target)
    elif args.method == "one transaction":
        transaction(target)
    else:
        ways = {
            "through NumPy": numpy,
            "block by block": direct,
            "a transaction a block": transaction,
        }
        for_each_block(job, target, ways[args.method])


def open_zarr(args: argparse.Namespace) -> Any:
    import zarr

    settings = {
        "codec_pipeline.path": "zarr.core.codec_pipeline.FusedCodecPipeline",
        "codec_pipeline.max_workers": args.threads,
    }
    if args.tool == "zarrs":
        settings = {
            "codec_pipeline.path": "zarrs.ZarrsCodecPipeline",
            # Or it would fall back on zarr-python's own without a word.
            "codec_pipeline.strict": True,
            "threading.max_workers": args.threads,
        }
    zarr.config.set(settings)
    if args.tool == "obstore-zarr":
        zarr.config.set({"async.concurrency": int(args.method.split()[0])})
        if "default pipeline" in args.method:
            zarr.config.set(
                {"codec_pipeline.path": "zarr.core.codec_pipeline.BatchedCodecPipeline"}
            )
        store = zarr.storage.ObjectStore(chunk_readers.http_store(args.source), read_only=True)
        return zarr.open_array(store, mode="r", zarr_format=2)
    return zarr.open_array(args.source, mode="r")


def create_zarr(job: Copy, path: str, source: Any) -> Any:
    import zarr

    return zarr.create_array(
        path,
        shape=copied_shape(job, source.shape),
        dtype=source.dtype,
        chunks=job.chunks,
        shards=job.shards,
        compressors=byte_codecs(job.codec, source.dtype.itemsize),
        # Spares it comparing each chunk with the fill value.
        config={"write_empty_chunks": True},
    )


def copy_with_zarr(job: Copy, args: argparse.Namespace, held: Any) -> None:
    import zarr

    stored = open_zarr(args)
    source = stored if held is None else held
    target = target_box(job, source.shape)
    if job.at:
        destination = zarr.open_array(args.destination, mode="r+")
    else:
        destination = create_zarr(job, args.destination, source)

    def move(box: Box) -> None:
        destination[box] = source[relative(box, target)]

    for_each_block(job, target, move)


def plan_with_cubed(job: Copy, args: argparse.Namespace) -> Callable[[], Any]:
    """With the least memory for each task that it accepts, in steps of 16 MiB."""
    cubed = importlib.import_module("cubed")
    warnings.filterwarnings("ignore", "There is a mismatch")  # Even where chunks and shards match.
    destination = create_zarr(job, args.destination, open_zarr(args))
    for allowed in range(16 * MIB, 4096 * MIB, 16 * MIB):
        spec = cubed.Spec(
            str(Path(args.destination).parent),
            allowed_mem=allowed,
            executor_name="threads",
            executor_options={"max_workers": args.threads},
            zarr_compressor=None,  # As its makers advise for a local disk.
        )
        with suppress(ValueError):
            values = cubed.from_zarr(args.source, spec=spec).rechunk(job.shards)
            result = cubed.to_zarr(values, destination, compute=False)
            cubed.plan(result).validate()
            note(f"cubed: {allowed // MIB} MiB allowed for each task")
            return partial(result.compute, _return_in_memory_array=False)
    raise SystemExit("cubed found no plan")


def write_with_headrace(job: Copy, args: argparse.Namespace, held: Any) -> None:
    import headrace as hr

    hr.copy(
        held,
        args.destination,
        chunks=job.chunks,
        shards=job.shards,
        codec=job.codec,
        threads=args.threads,
        sync=args.sync,
    )


def time_reads(job: Read, read: Callable[[Any], Any]) -> dict[str, Any]:
    times, digest, cpu, size = [], 0, 0.0, 0
    for selection in job.selections:
        cpu -= time.process_time()
        start = time.perf_counter()
        values = read(selection)
        times.append(time.perf_counter() - start)
        cpu += time.process_time()
        size += values.nbytes
        digest = zlib.crc32(np.ascontiguousarray(values).data, digest)
        time.sleep(job.pause)
    return {
        "seconds": statistics.median(times),
        "digest": digest,
        "cpu_seconds": cpu,
        "bytes": size,
    }


def read_with_tensorstore(job: Read, location: str, context: Any = None) -> dict[str, Any]:
    array = open_tensorstore(location, context)
    return time_reads(job, lambda selection: array[selection].read().result())


def read_with_netcdf4(job: Read, location: str) -> dict[str, Any]:
    import netCDF4

    path, name = location.rsplit("/", 1)
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        return time_reads(job, file[name].__getitem__)


def read_with_z5py(job: Read, args: argparse.Namespace) -> dict[str, Any]:
    """It opens only the members of a group."""
    import z5py

    with tempfile.TemporaryDirectory() as folder:
        group = z5py.File(f"{folder}/group.zarr", "a", use_zarr_format=True, zarr_format=2)
        Path(folder, "group.zarr/array").symlink_to(args.source)
        array = group["array"]
        array.n_threads = args.threads if job.selections == ((slice(None),),) else 1
        return time_reads(job, array.__getitem__)


def run(job: Copy | Read, args: argparse.Namespace) -> dict[str, Any]:
    library = importlib.import_module(args.tool.partition("-")[0])
    if isinstance(job, Copy):
        ways = {"headrace": write_with_headrace, "zarr": copy_with_zarr, "zarrs": copy_with_zarr}
        held = open_tensorstore(args.source).read().result() if job.from_memory else None
        copy: Callable[[], Any] = partial(
            ways.get(args.tool, copy_with_tensorstore), job, args, held
        )
        if args.tool == "cubed":
            copy = plan_with_cubed(job, args)
        start = time.perf_counter()
        copy()
        return {"seconds": time.perf_counter() - start}
    if args.tool == "headrace":
        library.configure(threads=args.threads)
        return time_reads(job, library.open(args.source).__getitem__)
    if args.tool == "z5py":
        return read_with_z5py(job, args)
    if args.tool == "obstore":
        return time_reads(job, chunk_readers.with_obstore(args.source, int(args.method.split()[0])))
    if args.tool == "zarrista" and job.server:
        return time_reads(job, chunk_readers.with_remote_zarrista(args.source, args.method))
    if args.tool == "zarrista":
        return time_reads(job, chunk_readers.with_zarrista(args.source, args.method, args.threads))
    if args.tool in ("zarr", "zarrs", "obstore-zarr"):
        return time_reads(job, open_zarr(args).__getitem__)
    if args.tool == "netCDF4":
        return read_with_netcdf4(job, args.source)
    return read_with_tensorstore(job, args.source, tensorstore_context(args))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool")
    parser.add_argument("job", type=Path)
    parser.add_argument("source")
    parser.add_argument("destination")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--sync", action="store_true")
    parser.add_argument("--method", default="through NumPy")
    args = parser.parse_args()
    print(json.dumps(run(pickle.loads(args.job.read_bytes()), args)))


if __name__ == "__main__":
    main()

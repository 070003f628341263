"""Joins a year of packed daily NetCDF files into sharded time series of float32.

A peer runs in a process of its own, and its time is that from opening the files to the end of
`to_zarr`. xarray checks every output against the files.
"""

import argparse
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from contenders import byte_codecs
from contest import Result, Rival, contest
from floor import Work
from inputs import workload_folder
from measure import GIB, MIB, Run, distinct_files, measure, settle, stored_bytes
from stored import netcdf_chunks, sample

LIMIT = 256 * MIB
CODEC = "blosc-lz4:5"
# Along latitude and longitude. Both span all times.
CHUNK, SHARD = (6, 6), (48, 72)
PEERS = ("xarray with Dask", "xarray, loading it all first")


def contend(source: str, output: str, who: str, threads: str) -> None:
    import dask
    import dask.array
    import netCDF4  # noqa: F401
    import zarr

    zarr.config.set({"codec_pipeline.path": "zarr.core.codec_pipeline.FusedCodecPipeline"})
    dask.config.set(num_workers=int(threads))
    start = time.perf_counter()
    # Nested, and with no comparison of what the files share.
    dataset = xr.open_mfdataset(
        sorted(Path(source).iterdir()),
        engine="netcdf4",
        chunks=-1,
        combine="nested",
        concat_dim="time",
        data_vars="minimal",
        coords="minimal",
        compat="override",
        join="override",
    )
    dataset = dataset.drop_encoding().astype("f4")
    if who == PEERS[1]:
        dataset.load()
    shards = (dataset.sizes["time"], *SHARD)
    encoding = {
        "chunks": (shards[0], *CHUNK),
        "shards": shards,
        "compressors": byte_codecs(CODEC, 4),
    }
    dataset = dataset.chunk(dict(zip(dataset.t2m.dims, shards, strict=True)))
    dataset.to_zarr(output, encoding={"t2m": encoding}, consolidated=False, write_empty_chunks=True)
    print(time.perf_counter() - start)


def check(files: list[Path], output: Path) -> None:
    found = xr.load_dataset(output, engine="zarr", consolidated=False)
    if found.t2m.dtype != np.float32 or found.sizes["time"] != 24 * len(files):
        raise SystemExit(f"{output} has the wrong type or length")
    for day, file in enumerate(files):
        xr.testing.assert_equal(
            found.isel(time=slice(24 * day, 24 * day + 24)), xr.load_dataset(file).astype("f4")
        )


def compare(name: str, args: argparse.Namespace) -> Result:
    source = workload_folder(args.data, "year", args.scale)
    files = sorted(distinct_files(source))
    chunks = [chunk for file in files for chunk in netcdf_chunks(file, "t2m")]
    # From int16 to float32.
    work = Work(2 * sum(chunk.decoded_size for chunk in chunks), sample(chunks))

    def run_once(who: str) -> Run:
        with tempfile.TemporaryDirectory(dir=args.output) as folder:
            output = Path(folder, "output.zarr")
            settle(files, int(6 * GIB * min(1, args.scale)))
            if who in PEERS:
                run = measure([sys.executable, __file__, source, output, who, str(args.threads)])
                run.seconds = float(run.stdout)
            else:
                blocks = "time={},latitude={},longitude={}".format
                flags = [
                    f"--chunks={blocks(24 * len(files), *CHUNK)}",
                    f"--shards={blocks(24 * len(files), *SHARD)}",
                ]
                flags += ["--concat=time", "--unpack", "--dtype=float32", f"--codec={CODEC}"]
                flags += [
                    f"--memory={LIMIT}",
                    f"--threads={args.threads}",
                    "--no-sync",
                    "--quiet",
                    "--log=error",
                ]
                run = measure(
                    ["headrace", "copy", source / "*.nc", output, *flags], watch_scratch=True
                )
            check(files, output)
            work.keep(output)
            run.stored_bytes = stored_bytes(output)
        return run

    rivals = [Rival(who, partial(run_once, who)) for who in PEERS]
    return contest(name, LIMIT, partial(run_once, "headrace"), rivals, work.floor, args)


if __name__ == "__main__":
    contend(*sys.argv[1:])

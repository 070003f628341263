"""Loads an epoch of 5,000 images from 200 stores. Every sample is checked against TensorStore."""

import argparse
import json
import sys
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from contest import Result, Rival, contest
from feeders import BATCH, LIMIT, PROBED, SCALE, open_tensorstore
from inputs import HERE, slow_server, workload_folder
from measure import GIB, MIB, Run, distinct_files, measure, note, settle


@dataclass
class Row:
    source: str
    ours: str
    peers: tuple[str, ...]


# With NumPy, and the digests of the samples.
INTERPRETER = 64 * MIB
# It has the whole dataset in memory, which a real one would not fit.
ALL_CACHED = "TensorStore, all cached"
ROWS = {
    "samples": Row(
        "zarr", "exact", ("TensorStore", "TensorStore, 128 MiB cache", ALL_CACHED, "xarray")
    ),
    "samples-window": Row("zarr", "window", ("TensorStore", ALL_CACHED)),
    "samples-netcdf": Row("netcdf", "exact", ("xarray",)),
    "samples-http": Row("http", "exact", ("TensorStore",)),
    "samples-http-window": Row("http", "window", ("TensorStore",)),
    "load-all": Row("zarr", "load_all", ("TensorStore, store by store",)),
}


def expected_digests(stores: list[str]) -> list[int]:
    pairs = zip(open_tensorstore(stores, "data"), open_tensorstore(stores, "label"), strict=True)
    return [
        zlib.crc32((image[PROBED].transpose(2, 0, 1) * SCALE).tobytes(), int(label))
        for data, labels in pairs
        for image, label in zip(
            data.read().result().reshape(-1, 224, 224, 3), labels.read().result().flat, strict=True
        )
    ]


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


def compare(name: str, args: argparse.Namespace) -> Result:
    row, folder = ROWS[name], workload_folder(args.data, "samples", args.scale)
    stores = sorted(folder.glob("*.zarr"))
    expected = expected_digests([str(store) for store in stores])
    if row.source == "netcdf":
        make_netcdf(stores, folder := folder.with_name(f"{folder.name}-netcdf"))
        stores = sorted(folder.glob("*.nc"))

    def run_once(root: str, tool: str) -> Run:
        settle(distinct_files(folder), 4 * GIB if row.ours == "load_all" else GIB)
        places = [f"{root}/{store.name}" for store in stores]
        run = measure([sys.executable, HERE / "feeders.py", tool, *places])
        result = json.loads(run.stdout)
        found = dict(result["found"])
        complete = tool == "xarray" or len(found) == len(result["found"]) == len(expected)
        if not complete or any(expected[index] != value for index, value in found.items()):
            raise SystemExit(f"{name}: {tool} gave wrong samples")
        if tool == "window":
            note(f"{name}: each batch drew on at least {result['stores']} stores")
        run.seconds = len(expected) / result["rate"]
        return run

    with slow_server(folder) as url:
        run = partial(run_once, url if row.source == "http" else str(folder))
        rivals = [Rival(peer, partial(run, peer)) for peer in row.peers]
        for rival in rivals:
            if rival.label in ("TensorStore", ALL_CACHED):
                rival.role = "aside" if rival.label == ALL_CACHED else "reference"
        limit = None if row.ours == "load_all" else LIMIT
        result = contest(name, limit, partial(run, row.ours), rivals, args.repeats)
    result.beside_limit = INTERPRETER + BATCH * 3 * 224 * 224 * 4
    return result

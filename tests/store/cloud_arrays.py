"""Arrays that TensorStore writes and reads, and the command line, for the cloud tests."""

import json
import subprocess
import sys

import numpy as np
import tensorstore as ts

from children import LAUNCHER

LZ4 = {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1}


def noise(shape, dtype="u2", below=1000, seed=0):
    return np.random.default_rng(seed).integers(1, below, shape, dtype)


def create(path, driver, metadata):
    spec = {
        "driver": driver,
        "kvstore": {"driver": "file", "path": str(path)},
        "metadata": metadata,
    }
    return ts.open(spec, create=True, context=ts.Context({"file_io_sync": False})).result()


def write_v2(path, values, chunks):
    layout = {"shape": values.shape, "chunks": chunks, "dtype": values.dtype.str}
    create(path, "zarr", {**layout, "compressor": LZ4})[...] = values
    return values


def create_sharded(path, shape, dtype, chunks, shards):
    sharding = {
        "chunk_shape": chunks,
        "codecs": [{"name": "blosc", "configuration": {"clevel": 1}}],
    }
    metadata = {
        "shape": shape,
        "data_type": dtype,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shards}},
        "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
    }
    return create(path, "zarr3", metadata)


def open_with_peer(service, bucket, prefix, folder):
    """TensorStore's view of a Zarr v3 array in a bucket."""
    service.download_folder(bucket, prefix, folder)
    return ts.open({"driver": "zarr3", "kvstore": {"driver": "file", "path": str(folder)}}).result()


def flags(side, options):
    return [f"--{side}-option={key}={value}" for key, value in options.items()]


def headrace(*arguments):
    """The finished process."""
    command = ["headrace", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def copy(*arguments):
    """The stats of a copy that must succeed."""
    done = headrace("copy", *arguments, "--stats", "-")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def measured_copy(folder, *arguments):
    """The same, with the peak resident size as the system saw it."""
    report = folder / "report.json"
    command = [sys.executable, "-S", LAUNCHER, report, "headrace", "copy", *arguments, "--stats=-"]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), json.loads(report.read_text())["peak_memory"]

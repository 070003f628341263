"""Pyramid levels equal NumPy's, and come from one pass over the source."""

import random
import signal
from pathlib import Path

import numpy as np
import pytest
import zarr

import headrace as hr
from cli_arrays import ZSTD, noise, write_v2
from cli_process import MIB, least_memory, measured, run, started, stats
from fault_server import files
from pyramid_model import assert_pyramid, halved, levels_of

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_the_model_itself():
    values = np.array([[1, 2, 9], [1, 2, 4], [7, 8, 3]], "u1")
    assert halved(values, (0, 1)).tolist() == [[2, 6], [8, 3]]
    assert halved(values, (0, 1), labels=True).tolist() == [[1, 4], [7, 3]]


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i8", "f4", "f8"])
@pytest.mark.parametrize("labels", [False, True], ids=["mean", "mode"])
def test_every_type(dtype, labels):
    if labels and dtype[0] == "f":
        labels = False
    values = np.random.default_rng(0).integers(-3, 4 if labels else 120, (13, 27, 71)).astype(dtype)
    if dtype == "u4":
        values = np.abs(values.view("i4")).astype("u4")
    hr.copy(values, "p.zarr", pyramid=4, labels=labels, chunks=(4, 8, 32), shards=(8, 16, 64))
    assert_pyramid("p.zarr", values, 4, labels)
    assert levels_of("p.zarr")[1].shape == (7, 14, 36)


@pytest.mark.parametrize("seed", range(25))
def test_any_shape_and_layout(seed):
    rng = random.Random(seed)
    rank = rng.randint(2, 5)
    shape = [rng.randint(1, 3) for _ in range(rank - 2)] + [rng.randint(9, 50) for _ in "yx"]
    values = noise(shape, seed, below=60000)
    write_v2("a.zarr", values, [rng.randint(1, size) for size in shape])
    chunks = [rng.randint(1, size + 2) for size in shape]
    layout = {"chunks": chunks, "codec": rng.choice(["none", "zstd", "blosc-lz4"])}
    if rng.random() < 0.3:
        layout["format"] = "zarr2"
    elif rng.random() < 0.7:
        layout["shards"] = [size * rng.randint(1, 3) for size in chunks]
    dims = "tczyx"[-rank:]
    hr.copy("a.zarr", "p.zarr", pyramid=3, dims=dims, threads=rng.randint(1, 4), **layout)
    assert_pyramid("p.zarr", values, 3)


def test_a_selection_that_drops_an_axis():
    values = noise((3, 20, 30, 40))
    write_v2("a.zarr", values, (1, 4, 30, 40))
    run("copy a.zarr p.zarr --select 1,1:,::2 --pyramid 3 --chunks 4,4,8")
    assert_pyramid("p.zarr", values[1, 1:, ::2], 3)


def test_a_sparse_image_stays_sparse_and_keeps_its_fill_value():
    shape = (4096, 65536, 65536)
    source = zarr.create_array("a.zarr", shape=shape, chunks=(32,) * 3, dtype="u1", fill_value=7)
    source[64:96, 1024:1056, 2048:2080] = 200
    assert hr.copy("a.zarr", "p.zarr", pyramid=5).objects_written == 5
    top = zarr.open_array("p.zarr/4", mode="r")[:8, 60:70, 120:140]
    expected = np.full(top.shape, 7)
    expected[4:6, 4:6, 8:10] = 200
    np.testing.assert_array_equal(top, expected)


def test_each_source_chunk_is_fetched_once(serve):
    values = noise((32, 64, 64))
    write_v2("a.zarr", values, (8, 32, 32))
    server = serve(files(Path.cwd()))
    run(f"copy {server.url}/a.zarr p.zarr --pyramid 4 --chunks 8,8,8 --shards 16,32,32")
    assert_pyramid("p.zarr", values, 4)
    # This server gives no dates, so at the end one byte of each shows that it is unchanged.
    asked = server.requests(r"a\.zarr/\d")
    fetched = [request.path for request in asked if request.reply_size > 1]
    assert len(set(fetched)) == 16
    # One is looked at for the plan.
    assert len(fetched) <= 17


def test_the_least_memory_holds_even_where_it_spills():
    values = noise((128, 256, 256))
    write_v2("a.zarr", values, (1, 256, 256), ZSTD)
    command = "copy a.zarr p.zarr --pyramid 3 --chunks 64,16,16 --shards 64,64,64 --codec blosc-lz4"
    limit = int(least_memory(command).split()[0])
    result, peak = measured(f"{command} --memory {limit}MiB")
    assert peak <= limit * MIB
    assert result["bytes_decoded"] < 4 * values.nbytes
    assert_pyramid("p.zarr", values, 3)


@pytest.mark.parametrize("share", [0.2, 0.6, 0.93])
def test_a_killed_pyramid_resumes(share):
    values = noise((64, 192, 192))
    write_v2("a.zarr", values, (1, 192, 192))
    flags = "--pyramid 4 --chunks 8,16,16 --shards 8,32,32 --codec gzip:6 --no-sync"
    total = stats(f"copy a.zarr whole.zarr {flags}")["bytes_written"]
    with started(f"copy a.zarr p.zarr {flags} --threads 1") as process:
        process.freeze_when(lambda: process.bytes_written() > share * total)
        process.finish(signal.SIGKILL)
    if Path("p.zarr/.headrace-create.json").exists():
        run(f"copy a.zarr p.zarr {flags}")
    assert_pyramid("p.zarr", values, 4)

"""xarray and Dask through a cluster of processes, and through other pools of them."""

import importlib.util
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import headrace as hr
from children import run_python
from fault_server import forward_to
from peers import assert_everyone_reads
from samples import ramp, stored

MIB = 1 << 20
VALUES = ramp((50, 70), "u2")
SHARDED = {"chunks": (8, 8), "shards": (16, 32)}


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="1GiB",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_worker_keeps_to_its_share(client, path, tmp_path):
    stored(path, np.ones(1 << 22, "u1"), chunks=1 << 18)
    plan = client.submit(hr.plan, path, tmp_path / "b", codec="gzip").result()
    assert (plan.memory_limit, plan.threads) == (256 * MIB, 1)


def test_store_and_copy_are_right_on_workers(client, da, path, tmp_path):
    source = da.from_array(VALUES, (7, 11))
    da.store(source, hr.create(path, VALUES.shape, "u2", **SHARDED), lock=False, scheduler=client)
    assert_everyone_reads(path, VALUES)
    for factor in (1, 2):
        lazy = hr.open(path).to_dask(9) * factor
        stats = hr.copy(lazy, tmp_path / "b", executor=client, overwrite=True, **SHARDED)
        assert (stats.objects_written, stats.retries) == (12, 0)
        assert_everyone_reads(tmp_path / "b", VALUES * factor)


def test_a_copy_that_fails_on_a_worker_can_be_made_again(client, da, path):
    source = da.from_array(VALUES, (16, 32))
    failing = source.map_blocks(lambda block: block.reshape(3), meta=VALUES[:0])
    with client.as_current(), pytest.raises(ValueError, match="reshape"):
        hr.copy(failing, path, executor=client)
    with pytest.raises(hr.InvalidArgumentError, match="memory://"):
        hr.copy(source, "memory://for-a-cluster", executor=client)
    hr.copy(source, path, executor=client)
    assert_everyone_reads(path, VALUES)


def test_store_and_copy_are_right_in_a_pool_of_processes(da, path, tmp_path):
    source = da.from_array(VALUES, (7, 25))
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        array = hr.create(path, VALUES.shape, "u2", **SHARDED)
        da.store(source, array, lock=False, scheduler="processes", pool=pool)
        assert hr.copy(source, tmp_path / "b", executor=pool, **SHARDED).objects_written == 12
    assert_everyone_reads(path, VALUES)
    assert_everyone_reads(tmp_path / "b", VALUES)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self/status")
@pytest.mark.parametrize("chunks", [(256, 4096), (32768, 8192)], ids=["small", "one of 256 MiB"])
def test_genotypes_in_a_bucket_are_summed_in_little_memory(client, xr, gcs, serve, path, chunks):
    band = np.random.default_rng(0).integers(0, 50, (8, 8192), "i1") // 48
    calls = np.broadcast_to(band[:, None], (8, 4096, 8192)).reshape(32768, 8192)
    layout = {"chunks": chunks, "codec": "blosc-lz4", "dims": ("variants", "samples")}
    layout["checksum"] = False
    hr.create_group(path).create_array("calls", calls.shape, "i1", **layout)[...] = calls
    del calls
    bucket = gcs.new_bucket()
    gcs.upload_folder(path, bucket, "g")
    server = serve(forward_to(gcs.url))
    options = {"token": "anon", "endpoint_url": server.url, "immutable": True}
    dataset = xr.open_dataset(
        f"gs://{bucket}/g", engine="headrace", chunks={"variants": 512}, storage_options=options
    )
    assert dataset.calls.data.chunksize == (512, 8192)

    def status(field):
        with open("/proc/self/status") as lines:
            return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))

    # So that the workers' imports do not count.
    client.run(exec, "import dask.array, headrace._xarray")
    before = client.run(status, "VmHWM")
    server.log.clear()
    assert client.compute(dataset.calls.sum()).result() == 4096 * int(band.sum())
    growth = [peak - before[worker] for worker, peak in client.run(status, "VmHWM").items()]
    assert max(growth) < 200 * MIB
    # Each worker opens the array once, and the tasks fetch only their own blocks.
    assert len(server.requests("zarr.json")) <= 2
    in_chunks = sum(size for key, size in gcs.sizes(bucket).items() if "/c/" in key)
    assert sum(request.reply_size for request in server.log) < 2 * in_chunks + 64 * 64 * 1024


def test_a_data_loaders_workers_divide_the_defaults(path):
    if not importlib.util.find_spec("torch"):
        pytest.skip("PyTorch is not installed")
    stored(path, VALUES)
    code = """
        import warnings
        from torch.utils.data import DataLoader

        def limit(_=None):
            return hr.plan(sys.argv[1], sys.argv[1] + ".copy").memory_limit

        warnings.simplefilter("ignore")
        loader = DataLoader([0, 1], num_workers=2, collate_fn=limit, multiprocessing_context="fork")
        print(limit(), *loader, limit())
        hr.configure(memory=123456789)
        print(*loader)
    """
    whole, *halves, after, first, second = map(int, run_python(code, path).split())
    assert halves == [whole // 2] * 2 and after == whole
    assert first == second == 123456789

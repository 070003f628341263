"""Unchanged zarr-python code with headrace.zarr.Pipeline."""

import asyncio
import json
import logging
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numcodecs
import numpy as np
import obstore.store
import pytest
import zarr
from zarr.errors import ChunkNotFoundError
from zarr.storage import FsspecStore, LocalStore, MemoryStore, ObjectStore, StorePath, WrapperStore

import headrace as hr
from children import run_python
from headrace.zarr import stats
from samples import assert_same, ramp

VALUES = ramp((40, 30), "u2")
DEFAULT = {"codec_pipeline.path": "zarr.core.codec_pipeline.BatchedCodecPipeline"}
SET_BY_VARIABLE = os.environ | {"ZARR_CODEC_PIPELINE__PATH": "headrace.zarr.Pipeline"}


def write(store, **layout):
    array = zarr.create_array(store, shape=(40, 30), dtype="u2", chunks=(8, 8), **layout)
    array[...] = VALUES
    return array


def forbid_chunks(monkeypatch, kind):
    """From now on, such a store fails if it is asked for a chunk."""
    for method in ("get", "set"):

        async def checked(self, key, *arguments, original=getattr(kind, method), **keywords):  # noqa: B008
            assert "c/" not in key
            return await original(self, key, *arguments, **keywords)

        monkeypatch.setattr(kind, method, checked)


def test_a_program_that_does_not_set_it_loads_nothing_else_of_headrace():
    code = """
        import zarr
        zarr.ones(3)[:]
        print(sorted(name for name in sys.modules if name.startswith("headrace")))
    """
    assert run_python(code) == "['headrace', 'headrace.zarr']\n"


def test_without_the_extension_every_call_falls_back():
    code = """
        sys.modules["headrace._native"] = None
        import zarr, headrace.zarr
        print(zarr.ones(3)[:].sum(), *headrace.zarr.stats().fallbacks)
    """
    assert run_python(code, env=SET_BY_VARIABLE) == "3.0 headrace cannot be loaded\n"


@pytest.mark.parametrize("kind", ["path", "fsspec", "obstore"])
def test_a_folder_is_served_without_its_store(served, tmp_path, monkeypatch, kind):
    store = {
        "path": LocalStore(tmp_path),
        "fsspec": FsspecStore.from_url(f"file://{tmp_path}", {"auto_mkdir": True}),
        "obstore": ObjectStore(obstore.store.LocalStore(tmp_path)),
    }[kind]
    forbid_chunks(monkeypatch, type(store))
    assert_same(write(store, name="é 1/a")[...], VALUES)
    assert_same(hr.open(tmp_path / "é 1/a")[...], VALUES)


@pytest.mark.parametrize("kind", ["fsspec", "obstore", "provider"])
def test_a_bucket_is_served_with_the_credentials_of_its_store(served, minio, monkeypatch, kind):
    bucket, ours = minio.new_bucket(), minio.options()
    keys = {name: ours[name] for name in ("access_key_id", "secret_access_key")}
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    if kind == "fsspec":
        options = dict(zip(("key", "secret"), keys.values(), strict=True))
        options["client_kwargs"] = {"endpoint_url": ours["endpoint"]}
        store = FsspecStore.from_url(f"s3://{bucket}/top", options)
    else:
        if kind == "provider":
            keys = {"credential_provider": lambda keys=keys: keys | {"expires_at": None}}
        options = {"endpoint": ours["endpoint"], "client_options": {"allow_http": True}}
        store = ObjectStore(obstore.store.S3Store(bucket, prefix="top", **options, **keys))
    forbid_chunks(monkeypatch, type(store))
    array = write(store, name="a", shards=(16, 16))
    array[3, 4] = 7
    assert array.oindex[[3, 20], 4].tolist() == [7, VALUES[20, 4]]
    assert hr.open(f"s3://{bucket}/top/a", storage_options=ours)[3, 4] == 7


def test_a_google_bucket_is_served_without_its_store(served, gcs, monkeypatch):
    bucket = gcs.new_bucket()
    hr.copy(VALUES, f"gs://{bucket}/top/a", chunks=8, dst_options=gcs.options())
    metadata = json.loads(gcs.get(bucket, "top/a/zarr.json"))
    store = ObjectStore(
        obstore.store.GCSStore(bucket, prefix="top", base_url=gcs.url, skip_signature=True)
    )
    forbid_chunks(monkeypatch, ObjectStore)
    array = zarr.Array(zarr.AsyncArray(metadata, StorePath(store, "a")))
    assert_same(array[...], VALUES)


@pytest.mark.parametrize("kind", ["fsspec", "obstore"])
def test_a_web_server_gets_the_headers_of_the_store(served, tmp_path, web, monkeypatch, kind):
    write(tmp_path, name="a b")
    headers = {"x-key": "secret"}
    if kind == "fsspec":
        store = FsspecStore.from_url(web.url, {"headers": headers}, read_only=True)
    else:
        options = {"default_headers": headers, "allow_http": True}
        store = ObjectStore(
            obstore.store.HTTPStore(web.url, client_options=options), read_only=True
        )
    forbid_chunks(monkeypatch, type(store))
    assert_same(zarr.open_array(store, path="a b", mode="r")[...], VALUES)
    assert [each.headers["x-key"] for each in web.requests("/c/")] == ["secret"] * 20


def test_a_store_with_an_option_that_we_lack_makes_the_requests_itself(served, tmp_path, web):
    write(tmp_path)
    options = {"cookies": {"a": "b"}}
    assert_same(zarr.open_array(web.url, mode="r", storage_options=options)[...], VALUES)
    assert [each.headers["cookie"] for each in web.requests("/c/")] == ["a=b"] * 20


def test_a_subclass_of_a_store_is_never_bypassed(served, tmp_path):
    class Renaming(LocalStore):
        async def get(self, key, *arguments, **keywords):
            return await super().get(key.replace("c/", "d/"), *arguments, **keywords)

        async def set(self, key, value):
            await super().set(key.replace("c/", "d/"), value)

    assert_same(write(Renaming(tmp_path))[...], VALUES)
    assert sorted(os.listdir(tmp_path)) == ["d", "zarr.json"]


def test_a_fallback_is_counted_and_logged(pipeline, path, caplog):
    with caplog.at_level(logging.DEBUG, "headrace.zarr"):
        array = write(path, zarr_format=2, compressors=numcodecs.Base64())
        assert_same(array[...], VALUES)
    assert pipeline() == {"the codec 'base64' is not supported": 2}
    assert "base64" in caplog.text


@pytest.mark.parametrize("shards", [None, (16, 16)])
def test_missing_chunks_are_an_error_on_request(pipeline, path, shards):
    write(path, shards=shards)
    (path / "c/0/0").unlink()
    with zarr.config.set({"array.read_missing_chunks": False}):
        array = zarr.open_array(path)
    assert_same(array[16:], VALUES[16:])
    assert not pipeline()
    for _ in range(2):
        with pytest.raises(ChunkNotFoundError, match="c/0/0"):
            array[:4, :4]
    assert zarr.open_array(path)[1, 1] == 0


def test_errors_are_those_of_the_default_pipeline(pipeline, path):
    write(path, compressors=zarr.codecs.Crc32cCodec())
    (path / "c/0/0").write_bytes(b"x" * 132)
    with pytest.raises(ValueError, match="Stored and computed checksum"):
        zarr.open_array(path)[0]
    with pytest.raises(ValueError, match="read-only mode"):
        zarr.open_array(path, mode="r")[20] = 1


def test_a_failed_write_raises_what_the_store_did(pipeline):
    class Full(WrapperStore):
        async def set(self, key, value):
            if key.startswith("c/"):
                raise ZeroDivisionError
            await super().set(key, value)

    with pytest.raises(ZeroDivisionError):
        write(Full(MemoryStore()))
    assert not pipeline()


def test_fields_other_byte_orders_and_buffers_are_served(served, path):
    array = zarr.create_array(
        path, shape=5, chunks=2, dtype=[("a", ">i2"), ("b", "f4")], zarr_format=2
    )
    array["a"] = np.arange(5)
    assert array[1:4]["a"].tolist() == [1, 2, 3]
    out = zarr.core.buffer.cpu.NDBuffer(np.zeros((3, 60))[:, ::2])
    write(path / "plain").get_basic_selection(np.s_[:3], out=out)
    assert_same(out.as_numpy_array(), VALUES[:3].astype(float))


@pytest.mark.parametrize("dtype", ["m8[s]", [("a", "U1")]])
def test_without_a_fill_value_absent_chunks_are_those_of_zarr_python(served, path, dtype):
    array = zarr.create_array(path, shape=4, chunks=2, dtype=dtype, zarr_format=2, fill_value=None)
    array[:2] = np.zeros(2, dtype)
    with zarr.config.set(DEFAULT):
        expected = zarr.open_array(path)[...]
    assert_same(expected[:2], np.zeros(2, dtype))
    assert_same(array[...], expected)
    if dtype == "m8[s]":
        assert_same(hr.open(path)[...], expected)


def test_a_write_stops_when_the_program_ends():
    code = """
        import asyncio, logging, zarr

        # With any pipeline, zarr-python closes its loop at exit, and asyncio reports unended tasks.
        logging.getLogger("asyncio").disabled = True

        class Endless(zarr.storage.WrapperStore):
            async def set(self, key, value):
                if key == "c/0":
                    os.kill(os.getpid(), 2)
                    await asyncio.sleep(3600)
                await super().set(key, value)

        try:
            zarr.create_array(Endless(zarr.storage.MemoryStore()), shape=2, dtype="u1")[:] = 1
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(code, env=SET_BY_VARIABLE) == "interrupted\n"


def test_small_reads_see_what_another_pipeline_has_written(served, path):
    array = write(path)
    with zarr.config.set(DEFAULT):
        other = zarr.open_array(path)
    for number in range(40):
        other[0, 0] = number
        assert array[0, 0] == number


def test_an_array_is_pickled_without_its_engine(served, path):
    array = write(path)
    copy = pickle.loads(pickle.dumps(array))
    assert copy == array
    assert_same(copy[...], VALUES)


def test_a_store_is_used_on_the_loop_of_the_caller(served):
    loops = set()

    class Watched(WrapperStore):
        async def get(self, *arguments, **keywords):
            loops.add(asyncio.get_running_loop())
            return await super().get(*arguments, **keywords)

    async def main():
        array = await zarr.api.asynchronous.create_array(Watched(MemoryStore()), data=VALUES)
        assert_same(await array.getitem(...), VALUES)
        return asyncio.get_running_loop()

    assert {asyncio.run(main())} == loops


def test_a_copy_that_holds_all_memory_can_read_through_the_pipeline(served, tmp_path):
    da = pytest.importorskip("dask.array")
    values = ramp((64, 256, 256), "f8")
    source = zarr.create_array(tmp_path / "a", data=values, chunks=(8, 256, 256))
    hr.configure(memory="40MiB")
    hr.copy(da.from_zarr(source), tmp_path / "b", chunks=(64, 16, 16))
    assert_same(zarr.open_array(tmp_path / "b")[:, 0], values[:, 0])


@pytest.mark.parametrize("kind", ["disk", "memory"])
def test_threads_that_write_into_one_shard_lose_nothing(served, path, kind):
    array = zarr.create_array(
        path if kind == "disk" else {}, shape=(40, 30), chunks=(8, 10), shards=(40, 30), dtype="u2"
    )
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda row: array.__setitem__(row, VALUES[row]), range(40)))
    assert_same(array[...], VALUES)


@pytest.mark.parametrize("scheduler", ["threads", "processes"])
def test_dask_stores_unaligned_blocks_into_shards_without_loss(path, scheduler):
    code = """
        import dask.array as da, zarr
        values = np.arange(1, 3601).reshape(60, 60)
        layout = dict(shape=(60, 60), chunks=(8, 8), shards=(32, 32), dtype="i8")
        array = zarr.create_array(sys.argv[1], **layout)
        options = dict(lock=False, scheduler=sys.argv[2], num_workers=3, chunksize=1)
        da.store(da.from_array(values, (7, 11)), array, **options)
    """
    run_python(code, path, scheduler, env=SET_BY_VARIABLE)
    assert_same(zarr.open_array(path)[...], np.arange(1, 3601).reshape(60, 60))


def test_a_forked_data_loader_reads_what_its_parent_has_read(path):
    pytest.importorskip("torch")
    write(path)
    code = """
        import torch, zarr, headrace.zarr
        array = zarr.open_array(sys.argv[1])
        whole = array[...]

        class Rows(torch.utils.data.Dataset):
            def __len__(self):
                return 40

            def __getitem__(self, row):
                return array[row].astype("i4"), headrace.zarr.stats().reads

        workers = dict(num_workers=2, multiprocessing_context="fork")
        loader = torch.utils.data.DataLoader(Rows(), 4, **workers)
        rows, reads = map(torch.cat, zip(*loader))
        print((rows.numpy() == whole).all(), int(reads.max()))
    """
    quiet = SET_BY_VARIABLE | {"PYTHONWARNINGS": "ignore"}
    assert run_python(code, path, env=quiet) == "True 21\n"


def test_stats_do_not_change_afterwards(served, path):
    before = stats()
    write(path)[0]
    assert (stats().reads - before.reads, stats().writes - before.writes) == (1, 1)

"""zarr-python's stores, arrays and groups as locations."""

import json
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import h5py
import icechunk
import numcodecs
import numpy as np
import pytest
import tensorstore as ts
import xarray as xr
import zarr
from kerchunk.hdf import SingleHdf5ToZarr
from zarr.storage import FsspecStore, LocalStore, MemoryStore, StorePath, WrapperStore, ZipStore

import headrace as hr
from children import growth, run_python
from samples import assert_same, ramp

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")

VALUES = np.random.default_rng(0).integers(1, 1 << 16, (300, 200), "u2")
icechunk.set_logs_filter("error")


def repository(folder):
    return icechunk.Repository.open_or_create(icechunk.local_filesystem_storage(str(folder)))


def dataset(start=0):
    rain = ("time", "x"), ramp((6, 4), "f4") + start, {"units": "mm"}
    coords = {"time": np.arange(start, start + 6), "x": np.arange(4.0)}
    return xr.Dataset({"rain": rain, "c": ("x", np.arange(4))}, coords, {"title": "Rain"})


@pytest.fixture(params=["memory", "wrapped", "fsspec", "icechunk"])
def store(request, tmp_path):
    """One that headrace reaches only through its methods."""
    if request.param == "icechunk":
        return repository(tmp_path / "repository").writable_session("main").store
    if request.param == "fsspec":
        return FsspecStore.from_url(f"memory://{tmp_path}")
    return MemoryStore() if request.param == "memory" else WrapperStore(MemoryStore())


@pytest.mark.parametrize("shards", [None, (200, 200)])
def test_an_array_is_read_copied_and_verified(store, path, shards):
    array = zarr.create_array(store, name="g/a", data=VALUES, chunks=(100, 100), shards=shards)
    for given in (array, StorePath(store, "g/a")):
        assert_same(hr.open(given)[50:, 3], VALUES[50:, 3])
    assert list(hr.open(store).members()) == ["g", "g/a"]
    hr.copy(array, path, chunks=(7, 200), shards=None)
    assert_same(zarr.open_array(path)[...], VALUES)
    assert hr.verify(array, path)
    array[0, 0] += 1
    assert not hr.verify(path, array)


def test_a_dataset_is_copied_in_appended_to_and_copied_out(store, tmp_path):
    dataset().to_zarr(tmp_path / "a.zarr")
    hr.copy(tmp_path / "a.zarr", store, verify=True)
    hr.copy(dataset(6), store, append="time")
    both = xr.concat([dataset(), dataset(6)], "time", data_vars="minimal")
    xr.testing.assert_identical(xr.open_zarr(store, consolidated=False), both)
    assert not [key for key in zarr.core.sync.collect_aiterator(store.list()) if "headrace" in key]
    hr.copy(store, tmp_path / "b.zarr")
    xr.testing.assert_identical(xr.open_zarr(tmp_path / "b.zarr", consolidated=False), both)


def test_a_store_is_replaced_only_on_request_and_never_before_it_is_read(store):
    class Alias(WrapperStore):
        """Nothing shows that it reads the other."""

        def __init__(self):
            super().__init__(MemoryStore())

        async def get(self, key, prototype, wanted):
            whole = await store.get(key, prototype) if key[:2] in ("c/", "za") else None
            return whole and whole[wanted.start : wanted.end]

        async def getsize(self, key):
            return await store.getsize(key)

        supports_listing = False

    hr.copy(VALUES, store, chunks=(100, 100), codec=None)
    with pytest.raises(hr.AlreadyExistsError):
        hr.copy(VALUES[:5], store)
    with pytest.raises(hr.InvalidArgumentError, match="overlap"):
        hr.copy(store, store, overwrite=True)
    hr.copy(Alias(), store, select=np.s_[100:150], overwrite=True)
    assert_same(zarr.open_array(store)[...], VALUES[100:150])
    assert zarr.open_array(store).nchunks_initialized == 2


def test_dask_and_pyramids_write_into_a_store(store):
    da = pytest.importorskip("dask.array")
    hr.copy(da.from_array(VALUES, 70), StorePath(store, "image"), pyramid=2, dims="yx")
    assert_same(zarr.open_array(store, path="image/0")[...], VALUES)
    assert zarr.open_array(store, path="image/1")[...].min() > 0


def test_threads_that_write_into_one_shard_lose_nothing(store):
    array = hr.create(store, (24, 200), "u2", chunks=(4, 200), shards=(24, 200))
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda row: array.__setitem__(row, VALUES[row]), range(24)))
    assert_same(zarr.open_array(store)[...], VALUES[:24])


def test_an_array_as_the_destination_is_written_into(store):
    array = zarr.create_array(store, shape=(400, 200), dtype="u2", chunks=(64, 64))
    hr.copy(VALUES, array, at=(10, 0))
    assert_same(array[10:310], VALUES)


def test_a_resize_erases_what_falls_outside(store):
    hr.copy(np.arange(1, 9), store, chunks=2)
    array = hr.open(store, "r+")
    array.resize(3)
    array.resize(7)
    array.append([9])
    assert zarr.open_array(store)[...].tolist() == [1, 2, 3, 0, 0, 0, 0, 9]


def test_shards_are_read_through_a_chained_url(path, tmp_path):
    zarr.create_array(path, data=VALUES, chunks=(100, 100), shards=(200, 200))
    options = {"simplecache": {"cache_storage": str(tmp_path / "cache")}}
    store = FsspecStore.from_url(f"simplecache::file://{path}", options, read_only=True)
    assert_same(hr.open(store)[150:], VALUES[150:])


def test_an_array_is_never_mistaken_for_one_of_the_other_version(path, tmp_path):
    zarr.create_array(path, data=VALUES)
    older = zarr.create_array(path, data=VALUES[::-1], zarr_format=2)
    with pytest.raises(hr.UnsupportedError, match="both Zarr v2 and v3"):
        hr.open(older)
    hr.copy(older, tmp_path / "copy")
    assert_same(zarr.open_array(tmp_path / "copy")[...], VALUES[::-1])


def test_the_loader_takes_stores_and_its_state_outlasts_them():
    def loader():
        stores = [MemoryStore(), MemoryStore()]
        for store, values in zip(stores, np.split(VALUES, 2), strict=True):
            zarr.create_array(store, name="x", data=values, chunks=(10, 200))
        return hr.Loader(stores, ["x"], batch_size=100, shuffle=False)

    first = loader()
    assert_same(next(iter(first))["x"], VALUES[:100])
    second = loader()
    second.load_state_dict(first.state_dict())
    assert_same(np.concatenate([batch["x"] for batch in second]), VALUES[100:])


def test_a_store_of_a_known_kind_is_opened_by_its_path(tmp_path):
    zarr.create_array(tmp_path / "a", data=VALUES)
    assert str(tmp_path / "a") in repr(hr.open(LocalStore(tmp_path / "a")))
    hr.copy(VALUES, tmp_path / "a.zip")
    assert_same(hr.open(ZipStore(tmp_path / "a.zip", mode="r"))[...], VALUES)


@pytest.mark.parametrize(
    "kind", [LocalStore, lambda _, read_only: MemoryStore(read_only=read_only)]
)
def test_a_read_only_store_is_never_written(path, kind):
    store = kind(path, read_only=True)
    for write in (lambda: hr.copy(VALUES, store), lambda: hr.create(store, 3, "u1")):
        with pytest.raises(hr.AccessError, match="read-only"):
            write()
    assert not path.exists()


def test_a_shared_store_takes_partial_writes_only_from_a_sole_writer(path):
    store = WrapperStore(LocalStore(path))
    hr.copy(VALUES, store, chunks=(100, 100))
    with pytest.raises(hr.UnsupportedError, match="sole_writer"):
        hr.open(store, "r+")[0] = 0
    hr.open(store, "r+", {"sole_writer": True})[0] = 0
    assert zarr.open_array(path)[:2].any(axis=1).tolist() == [False, True]


def test_another_process_can_read_a_private_store_but_not_write_to_it():
    array = hr.create(MemoryStore(), 4, "u1", chunks=2)
    array[:] = 7
    code = """
        import pickle
        array = pickle.loads(bytes.fromhex(sys.argv[1]))
        print(array[1:].sum())
        try:
            array[:2] = 1
        except hr.AccessError as error:
            print("another process" in str(error))
    """
    assert run_python(code, pickle.dumps(array).hex()) == "21\nTrue\n"


def test_a_failure_of_the_store_is_no_missing_chunk_and_the_copy_can_be_repeated(path):
    class Failing(WrapperStore):
        async def get(self, key, *arguments, **keywords):
            if key == "c/2/1":
                raise ConnectionError("the line is down")
            return await super().get(key, *arguments, **keywords)

    zarr.create_array(store := MemoryStore(), data=VALUES, chunks=(100, 100))
    with pytest.raises(hr.StorageError, match=r"c/2/1.*the line is down"):
        hr.copy(Failing(store), path)
    zarr.create_array(other := MemoryStore(), data=VALUES[::-1], chunks=(100, 100))
    hr.copy(other, path)
    assert_same(zarr.open_array(path)[...], VALUES[::-1])


def test_an_array_with_a_codec_that_we_lack_is_read_by_zarr_python(path):
    array = zarr.create_array({}, data=VALUES, zarr_format=2, compressors=numcodecs.Base64())
    hr.copy(array, path)
    assert_same(zarr.open_array(path)[...], VALUES)


def test_what_is_copied_into_icechunk_can_be_committed(tmp_path):
    dataset().to_zarr(tmp_path / "a.zarr")
    session = repository(tmp_path / "repository").writable_session("main")
    hr.copy(tmp_path / "a.zarr", StorePath(session.store, "in/side"))
    with pytest.raises(hr.UnsupportedError, match="in parts"):
        hr.copy(tmp_path / "a.zarr", StorePath(session.store, "parts"), part=(0, 2))
    assert list(hr.open(session)) == ["in"]
    session.commit("Rain")
    later = repository(tmp_path / "repository").readonly_session("main").store
    xr.testing.assert_identical(xr.open_zarr(later, group="in/side"), dataset())
    assert list(hr.open(later)["in/side"]) == ["c", "rain", "time", "x"]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """128 MiB that does not compress, as Zarr, in Icechunk and behind references to HDF5."""
    folder = tmp_path_factory.mktemp("large")
    values = np.random.default_rng(0).integers(0, 1 << 32, (32, 1024, 1024), "u4")
    layout = {"name": "a", "data": values, "chunks": (1, 512, 1024)}
    zarr.create_array(folder / "zarr", **layout, compressors=None)
    with repository(folder / "icechunk").transaction("main", message="Noise") as store:
        zarr.create_array(store, **layout, compressors=None)
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset(**layout)
    references = SingleHdf5ToZarr(str(folder / "a.h5")).translate()
    (folder / "kerchunk").write_text(json.dumps(references))
    return folder


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self/status")
@pytest.mark.parametrize("kind", ["icechunk", "kerchunk", "zarr"])
def test_a_copy_out_of_or_into_a_store_stays_under_its_limit(large, path, kind):
    session = "icechunk.Repository.open_or_create(icechunk.local_filesystem_storage({}))"
    session += ".writable_session('main')"
    prepare = {
        "icechunk": f"src = {session.format('src')}.store",
        "kerchunk": "src = zarr.storage.FsspecStore.from_url('reference://', {'fo': src})",
        "zarr": f"session = {session.format('dst')}; dst = session.store",
    }[kind]
    start = "import icechunk, zarr; icechunk.set_logs_filter('error'); src, dst = sys.argv[1:]"
    call = "hr.copy(src, dst, chunks=(8, 256, 256), codec='blosc-lz4', memory='64MiB')"
    call += "; session.commit('Copy')" if kind == "zarr" else ""
    assert growth(f"{start}; {prepare}", call, large / kind, path) <= 64 << 20
    result = repository(path).readonly_session("main").store if kind == "zarr" else path
    expected = zarr.open_array(large / "zarr/a")[5]
    assert_same(zarr.open_array(result, path="a", mode="r")[5], expected)


def test_a_shard_that_a_store_cannot_take_within_the_limit_is_refused(large):
    with pytest.raises(hr.MemoryLimitError):
        hr.copy(large / "zarr/a", MemoryStore(), shards=(32, 1024, 1024), memory="64MiB")


def test_other_formats_of_store_are_refused_by_name(large, tmp_path):
    kvstore = {"driver": "ocdbt", "base": f"file://{tmp_path}/ocdbt/"}
    ts.open({"driver": "zarr3", "kvstore": kvstore}, create=True, shape=[3], dtype="uint8").result()
    for location, words in {
        large / "icechunk": r"Icechunk.*session\.store",
        large / "kerchunk": "kerchunk.*reference://",
        tmp_path / "ocdbt": "OCDBT.*TensorStore",
    }.items():
        with pytest.raises(hr.UnsupportedError, match=words):
            hr.open(location)


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("az://container/a?sig=hidden", "az://.*FsspecStore"),
        ("simplecache::s3://bucket/a", "chained.*FsspecStore"),
        ("simplecache::/folder/a", "chained"),
        ("zip://a::https://user:hidden@127.0.0.1/b.zip", "chained"),
        ("s3://bucket/a.zip|zip:b", "pipeline"),
    ],
)
def test_urls_that_only_other_packages_open_are_refused_by_name(in_tmp_path, tmp_path, url, words):
    for call in (lambda: hr.open(url), lambda: hr.copy(VALUES, url)):
        with pytest.raises(hr.UnsupportedError, match=words) as raised:
            call()
        assert "hidden" not in str(raised.value)
    assert not [*tmp_path.iterdir()]

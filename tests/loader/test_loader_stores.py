"""Finding and opening stores, near and far, and what is said of bad ones."""

import os
import pickle
import shutil
import sys
import warnings

import numpy as np
import pytest
import xarray as xr

import headrace as hr
from fault_server import Rule, files
from loader_data import Images, check, random, write


@pytest.fixture
def own(images, tmp_path):
    """Three of the stores, to be spoilt."""
    for path in images.paths[:3]:
        shutil.copytree(path, tmp_path / path.name)
    return tmp_path


def test_a_pattern_gives_its_stores_in_natural_order(images, monkeypatch):
    loader = images.loader(images.pattern)
    assert loader.stores == [str(path) for path in images.paths]
    monkeypatch.chdir(images.folder.parent)
    name = images.folder.name
    for pattern, numbers in [
        (f"{name}/1*.zarr/", [1, 10]),
        (f"{name}/??.z*r", [10]),
        (f"{name}/[2-47].zarr", [2, 3, 4, 7]),
        (f"{name}/[!1-9].zarr", [0]),
        (f"{name}/**/3.zarr", [3]),
        (f"file://{images.folder}/5.*", [5]),
    ]:
        assert images.loader(pattern).stores == [str(images.paths[n]) for n in numbers]
    labels = hr.Loader(f"{name}/*/label", sample_ndim=2).load_all()["data"]
    np.testing.assert_array_equal(labels, images.label)
    with pytest.raises(FileNotFoundError, match=r"\*\.nc: matches nothing"):
        images.loader(f"{name}/*.nc")


def test_a_name_that_exists_is_no_pattern(tmp_path):
    values = random((3, 2))
    np.save(tmp_path / "a[1].npy", values)
    np.save(tmp_path / "a1.npy", values + 1)
    assert check(hr.Loader(tmp_path / "a[1].npy"), data=values) == [0, 1, 2]


def test_a_folder_with_brackets_is_no_pattern_within_one(tmp_path):
    for number, folder in enumerate(["run[1]", "run1"]):
        (tmp_path / "set" / folder).mkdir(parents=True)
        np.save(tmp_path / "set" / folder / "a.npy", [number])
    for pattern in ("set/run[1]/*.npy", "s*/run[1]/a.npy"):
        assert hr.Loader(tmp_path / pattern).load_all()["data"].tolist() == [0]
    assert hr.Loader(tmp_path / "set/run[12]/*.npy").load_all()["data"].tolist() == [1]


@pytest.mark.skipif(sys.platform == "win32", reason="makes symbolic links")
def test_links_that_lead_to_a_folder_again_repeat_no_store(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    np.save(tmp_path / "a/b/x.npy", [1, 2])
    for name, target in [("latest", "a"), ("a/up", ".."), ("a/b/top", "../..")]:
        (tmp_path / name).symlink_to(target)
    assert hr.Loader(tmp_path / "**/*.npy").stores == [str(tmp_path / "a/b/x.npy")]


def test_opened_groups_arrays_and_dicts_are_stores_too(images):
    first, second, third = images.paths[:3]
    arrays = {"data": hr.open(second / "data"), "label": second / "label"}
    loader = images.loader(iter([hr.open(first), arrays, os.fsencode(third)]))
    assert images.check(loader) == images.check(pickle.loads(pickle.dumps(loader))) == [*range(75)]
    assert list(hr.Loader(arrays, sample_ndim=2).read([0])) == ["data", "label"]
    for store in (hr.open(first / "label"), first / "label", first):
        loader = hr.Loader(store, {"y": hr.Field(path="label")}, sample_ndim=2)
        assert check([loader.load_all()], y=images.label) == [*range(25)]


def test_a_missing_field_or_store_is_named(images, own):
    shutil.rmtree(own / "1.zarr/label")
    with pytest.raises(FileNotFoundError, match=r"1\.zarr/label"):
        images.loader(own / "*.zarr")
    with pytest.raises(FileNotFoundError, match=r"1\.zarr/label"):
        hr.Loader(own / "*.zarr", ["label"])
    with pytest.raises(FileNotFoundError, match=r"9\.zarr"):
        images.loader([own / "0.zarr", own / "9.zarr"])


@pytest.mark.parametrize(
    ("field", "shape", "dtype", "words"),
    [
        ("data", (5, 5, 12, 11, 3), "u1", "one shape"),
        ("data", (5, 5, 12, 10), "u1", "one shape"),
        ("data", (5, 5, 12, 10, 3), "u2", "one type"),
        ("label", (5, 4), "i1", "the same samples"),
    ],
)
def test_a_store_unlike_the_others_is_named(images, own, field, shape, dtype, words):
    hr.create(own / "2.zarr" / field, shape, dtype, format="zarr2", overwrite=True)
    with pytest.raises(ValueError, match=rf"2\.zarr/{field}: .*{words}"):
        images.loader(own / "*.zarr")


def save(dataset, path):
    if path.suffix == ".nc":
        dataset.to_netcdf(path, engine="netcdf4")
    else:
        dataset.to_zarr(path, zarr_format=2, consolidated=False)
    return path


@pytest.mark.parametrize("ending", [".zarr", ".nc"])
def test_axes_in_another_order_are_refused_though_the_shapes_agree(tmp_path, ending):
    usual = xr.Dataset({"x": (list("abhw"), random((3, 3, 4, 4))), "y": (list("ab"), np.eye(3))})
    usual["mask"] = usual.x.transpose(*"abwh")
    first, turned, crossed, renamed = (
        save(dataset, tmp_path / f"{number}{ending}")
        for number, dataset in enumerate(
            [usual, usual.transpose(*"abwh"), usual.assign(y=usual.y.T), usual.rename(a="c", h="i")]
        )
    )
    with pytest.raises(ValueError, match=r"1\.\w+/x: .*\(a, b, w, h\), but .*0\.\w+/x has"):
        hr.Loader([first, turned], ["x", "y"], sample_ndim=2)
    with pytest.raises(ValueError, match=r"2\.\w+/y: has the dimensions \(b, a\)"):
        hr.Loader(crossed, ["x", "y"], sample_ndim=2)
    with pytest.raises(ValueError, match="/mask: has the dimensions"):
        hr.Loader(first, ["x", "mask"], sample_ndim=2, patch=(2, 2))
    assert hr.Loader([first, renamed], ["x", "y", "mask"], sample_ndim=2).num_samples == 18
    fields = {"x": hr.Field(), "mask": hr.Field(patch_axes=(1, 0), axes=(1, 0))}
    whole = hr.Loader(first, fields, sample_ndim=2, patch=(2, 2)).load_all()
    np.testing.assert_array_equal(whole["x"], whole["mask"])


@pytest.mark.parametrize("ending", [".zarr", ".nc"])
def test_stores_that_encode_a_field_differently_give_a_warning(tmp_path, ending):
    paths = []
    for number in (1, 2):
        times = np.datetime64(f"202{number}-01-01", "ns") + np.arange(3).astype("m8[D]")
        dataset = xr.Dataset({"t": ("n", [1.0, 2, 3]), "day": ("n", times), "n": [1, 2, 3]})
        dataset.t.encoding = {"dtype": "i2", "scale_factor": 0.5**number, "_FillValue": -1}
        dataset.n.attrs = {"units": "m", "history": str(number)}
        paths.append(save(dataset, tmp_path / f"{number}{ending}"))
    for field, words in [("t", "scale_factor is 0.25, but .* 0.5"), ("day", "units is .*2022")]:
        with pytest.warns(hr.HeadraceWarning, match=rf"2\.\w+/{field}: its {words}"):
            hr.Loader(paths, [field])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        hr.Loader(paths, ["n"])


@pytest.mark.parametrize("format", ["zarr2", "zarr3", "n5"])
def test_a_store_that_vanishes_does_not_read_as_fill(tmp_path, format):
    values = np.array([[1, 2], [0, 0], [3, 4]], "u1")
    hr.copy(values, tmp_path / "a", chunks=(1, 2), format=format)
    loader = hr.Loader(tmp_path / "a")
    assert check(loader, data=values) == [0, 1, 2]
    (tmp_path / "a").rename(tmp_path / "b")
    for load in (loader.load_all, lambda: list(loader)):
        with pytest.raises(hr.ChangedError, match="a: has been moved, removed"):
            load()


@pytest.mark.parametrize("shuffle", [False, True, "window"])
def test_a_damaged_chunk_is_named_and_the_epoch_can_go_on_once_it_is_mended(images, own, shuffle):
    chunk = own / "1.zarr/data/1.0.1.0.0"
    valid = chunk.read_bytes()
    chunk.write_bytes(valid[:40])
    loader, batches = images.loader(own / "*.zarr", shuffle=shuffle), []
    with pytest.raises(hr.DamagedError, match=r"1\.zarr/data/1\.0\.1\.0\.0"):
        for batch in loader:
            batches.append(batch)
    with pytest.raises(hr.DamagedError, match=r"1\.zarr"):
        loader.load_all()
    chunk.write_bytes(valid)
    loader.load_state_dict(loader.state_dict())
    assert sorted(images.check([*batches, *loader])) == list(range(75))


@pytest.mark.parametrize(
    ("field", "options", "words"),
    [
        ({"axes": (0, 1)}, {}, "not an order"),
        ({"axes": (0, 1, 1)}, {}, "not an order"),
        ({"dtype": "c8"}, {}, "only real numbers"),
        ({"dtype": "i4", "scale": 2}, {}, "floating type"),
        ({"mean": [1, 2]}, {}, "one for each channel"),
        ({"mean": [1, 2, 3], "std": [1, 2]}, {}, "3 means but 2"),
        ({"mean": [1, 2, 3], "channel_axis": 0}, {}, "no axis 0 of 3"),
        ({"mean": []}, {}, "one for each channel"),
        ({"mean": "a"}, {}, "real numbers"),
        ({"std": [1, 0, 1]}, {}, "deviation of zero"),
        ({"scale": np.nan}, {}, "finite"),
        ({"scale": 1e50}, {}, "beyond float32"),
        ({"std": 1e-50}, {}, "beyond float32"),
        ({"mean": [1] * 5}, {"sample_ndim": 0}, "channel_axis"),
        ({}, {"sample_ndim": 6}, "too few axes"),
        ({}, {"sample_ndim": -1}, "sample_ndim"),
        ({}, {"batch_size": 0}, "batch_size must be at least 1"),
        ({}, {"batch_size": 1.5}, "whole numbers"),
        ({}, {"shuffle": "yes"}, "shuffle must be"),
        ({}, {"window": 4}, "needs shuffle"),
        ({}, {"shuffle": "window", "window": 0}, "window must be"),
        ({}, {"rank": 2, "world_size": 2}, "from 0 to 1"),
        ({}, {"patch": (4, 4)}, "too short for a patch"),
        ({}, {"patch": (1, 1, 1, 1)}, "no patch"),
        ({"patch_axes": ()}, {"patch": 2}, "no field has axes"),
        ({}, {"patch": 0}, "at least 1"),
        ({}, {"stride": 2}, "shape of a patch"),
        ({}, {"patch": 3, "random_patches": 26}, "only 25"),
        ({}, {"patch": 3, "random_patches": 2, "shuffle": "window"}, "windowed"),
        ({}, {"memory": "1MiB"}, r"needs at least \d+ MiB"),
        ({}, {"threads": 0}, "threads"),
    ],
)
def test_bad_arguments_are_explained(images, field, options, words):
    with pytest.raises(hr.Error, match=words):
        hr.Loader(images.paths[0], {"data": hr.Field(**field)}, **{"sample_ndim": 2, **options})


def test_what_is_no_list_of_stores_is_refused(images):
    for stores in ([], 3, [None], np.zeros((2, 2)), {"data": images.paths[0]}, set(images.paths)):
        with pytest.raises(hr.Error):
            images.loader(stores)


def test_more_than_the_machine_holds_is_refused(tmp_path):
    array = hr.create(tmp_path / "a", (2**40, 2**20), "u1", chunks=(1, 2**20))
    with pytest.raises(MemoryError, match="in batches"):
        hr.Loader(array).load_all()
    with pytest.raises(MemoryError, match="smaller batches"):
        hr.Loader(array, batch_size=2**62)


@pytest.mark.parametrize("shuffle", [True, "window"])
def test_many_requests_are_in_flight_and_each_chunk_is_fetched_once(images, serve, shuffle):
    chunk = r"GET .*/(data|label)/\d"
    rules = [Rule(r"\.zarray", gather=8), Rule(chunk, gather=40)]
    server = serve(files(images.folder), rules)
    stores = [f"{server.url}/{path.name}" for path in images.paths[:-1]]
    loader = images.loader([*stores, images.paths[-1]], shuffle=shuffle)
    assert sorted(images.check(loader)) == list(range(275))
    assert len(server.requests(chunk)) == 10 * 17
    with pytest.raises(hr.Error, match="list of the stores"):
        images.loader(f"{server.url}/*.zarr")


def test_a_remote_shard_index_is_read_once_and_a_large_chunk_in_part(tmp_path, serve):
    values = random((64, 1 << 16))
    write(tmp_path / "shards", values[:, :100], (1, 100), shards=(32, 100))
    hr.copy(values, tmp_path / "raw", chunks=values.shape, codec=None)
    server = serve(files(tmp_path))
    loader = hr.Loader(f"{server.url}/shards", batch_size=8, shuffle=True)
    assert len(check(loader, data=values[:, :100])) == 64
    assert len(server.requests("shards/c/")) == 2 + 64
    assert check([hr.Loader(f"{server.url}/raw").read([3, 30])], data=values) == [3, 30]
    assert sum(request.reply_size for request in server.requests("raw/c/")) < values.nbytes / 8


def test_a_pattern_in_a_bucket(service, tmp_path):
    images, bucket = Images(tmp_path, 2), service.new_bucket()
    service.upload_folder(images.paths[0], bucket, "set/9.zarr")
    service.upload_folder(images.paths[1], bucket, "set/10.zarr")
    service.put(bucket, "set/notes.txt", b"notes")
    pattern = f"{service.scheme}://{bucket}/s*/*.zarr"
    loader = images.loader(pattern, shuffle="window", storage_options=service.options())
    assert sorted(images.check(loader)) == list(range(50))

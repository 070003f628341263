"""engine="headrace" gives what xarray's own engines do, with fewer round trips and larger tasks."""

import asyncio
import json
import pickle
import warnings

import numpy as np
import pytest

import headrace as hr
from datasets_for_xarray import assert_alike, quietly, weather
from fault_server import Rule
from samples import assert_same, ramp, stored

KINDS = {
    "zarr2": ("zarr", "to_zarr", {"zarr_format": 2}),
    "zarr3": ("zarr", "to_zarr", {"zarr_format": 3}),
    "netcdf4": ("netcdf4", "to_netcdf", {"engine": "netcdf4"}),
    "classic": ("netcdf4", "to_netcdf", {"engine": "netcdf4", "format": "NETCDF3_64BIT"}),
}


def save(data, location, kind):
    """Returns xarray's own engine for it."""
    engine, method, options = KINDS[kind]
    quietly(getattr(data, method), location, **options)
    return engine


@pytest.mark.parametrize("kind", KINDS)
def test_a_dataset_is_decoded_as_xarray_does(xr, path, kind):
    engine = save(weather(xr), path, kind)
    for options in [
        {},
        {"decode_cf": False},
        {"mask_and_scale": False, "decode_times": False},
        {"drop_variables": "heat", "decode_timedelta": False},
        {"drop_variables": ["x", "nothing"], "decode_coords": False},
    ]:
        with warnings.catch_warnings(action="error"):
            ours = xr.open_dataset(path, engine="headrace", **options)
        assert_alike(ours.load(), quietly(xr.load_dataset, path, engine=engine, **options))


@pytest.mark.filterwarnings("ignore:.*(specification|fixed|portable)")
@pytest.mark.parametrize(
    ("dtype", "missing"),
    [("f4", 0.5), ("f8", -np.inf), ("c8", 1 - 2j), ("i8", -(2**63)), ("u1", 0), ("U3", "n/a")],
)
def test_a_missing_value_is_written_and_read_as_xarray_does(xr, path, tmp_path, dtype, missing):
    data = xr.Dataset({"v": ("x", np.array([missing], dtype), {"_FillValue": missing})})
    hr.copy(data, path)
    save(data, tmp_path / "theirs", "zarr3")
    assert hr.open(path / "v").attrs == hr.open(tmp_path / "theirs/v").attrs
    found = xr.open_dataset(path, engine="headrace", mask_and_scale=False)
    assert found["v"].attrs == {"_FillValue": missing}


def test_a_missing_value_out_of_range_is_harmless_but_nonsense_is_refused(xr, path):
    array = hr.create(path, (2,), "u1", attrs={"_FillValue": -9999})
    assert xr.load_dataarray(path, engine="headrace").values.tolist() == [0, 0]
    array.attrs["_FillValue"] = "none"
    with pytest.raises(hr.DamagedError, match="_FillValue"):
        xr.open_dataset(path, engine="headrace")


def test_missing_bytes_may_be_in_base64_as_xarray_writes_them(xr, path):
    hr.create(path, (2,), "S2", attrs={"_FillValue": "LS0="})
    found = xr.open_dataarray(path, engine="headrace", mask_and_scale=False)
    assert found.attrs["_FillValue"] == b"--"


@pytest.mark.parametrize("kind", KINDS)
def test_the_encoding_lets_xarray_write_it_again(xr, path, tmp_path, kind):
    save(weather(xr), path, kind)
    dataset = xr.open_dataset(path, engine="headrace", chunks={})
    for again in ("zarr2", "zarr3", "netcdf4"):
        engine = save(dataset, tmp_path / again, again)
        found = quietly(xr.load_dataset, tmp_path / again, engine=engine)
        xr.testing.assert_allclose(found, dataset.compute())
        assert found["heat"].encoding["dtype"] == "i2"


@pytest.mark.parametrize("kind", ["zarr2", "zarr3", "netcdf4"])
def test_trees_and_groups_are_those_of_xarray(xr, path, kind):
    data = weather(xr)[["heat", "count"]]
    nodes = {"/": data, "/a": data[["count"]] + 1, "/a/b": xr.Dataset({"v": ("k", [1, 2])})}
    engine = save(xr.DataTree.from_dict({**nodes, "/empty": xr.Dataset()}), path, kind)
    for group in (None, "a", "/a/b"):
        ours, theirs = (
            quietly(xr.open_datatree, path, engine=name, group=group, chunks={})
            for name in ("headrace", engine)
        )
        xr.testing.assert_identical(ours, theirs)
        ours, theirs = (
            quietly(xr.open_groups, path, engine=name, group=group) for name in ("headrace", engine)
        )
        assert ours.keys() == theirs.keys()
        for key in ours:
            assert_alike(ours[key], theirs[key])
    assert_alike(xr.open_dataset(path, engine="headrace", group="a/b"), nodes["/a/b"])
    with pytest.raises(FileNotFoundError, match="nowhere"):
        xr.open_dataset(path, engine="headrace", group="nowhere")


def test_plain_hdf5_gets_the_names_that_netcdf_makes_up(xr, tmp_path):
    import h5py

    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["a"], file["b"], file["g/c"] = np.ones((2, 3)), np.ones((3, 3)), np.ones((2, 7), "u1")
        file["g/words"] = np.array(["é", "b"], h5py.string_dtype())
        file["g/plain"] = np.array([b"a", b"b"], h5py.string_dtype("ascii"))
        file["a"].attrs.update(one=np.array([1], "i2"), two=[1.5, 2], text="é")
    for group in (None, "g"):
        assert_alike(
            xr.load_dataset(tmp_path / "a.h5", engine="headrace", group=group),
            xr.load_dataset(tmp_path / "a.h5", engine="netcdf4", group=group),
        )


@pytest.mark.parametrize("name", ["scan.zarr", "scan.n5", "scan.npy", "scan.tif"])
def test_an_array_by_itself_is_one_variable(xr, tmp_path, name):
    values = ramp((5, 6), "u2")
    if name.endswith(".tif"):
        pytest.importorskip("tifffile").imwrite(tmp_path / name, values)
    else:
        hr.copy(values, tmp_path / name)
    found = xr.open_dataarray(tmp_path / name, engine="headrace")
    assert found.name == "scan"
    assert_same(found.values, values)


def test_the_levels_of_an_image_get_dimensions_of_their_own(xr, path):
    hr.copy(ramp((2, 8, 8), "u1"), path, pyramid=2, dims="zyx")
    dataset = xr.open_dataset(path, engine="headrace")
    assert dataset["0"].dims == ("z", "y", "x")
    assert dataset["1"].dims[1:] == ("y_1", "x_1")


@pytest.mark.parametrize(
    ("multiscale", "dims"),
    [
        ({"version": "0.1", "datasets": [{"path": "0"}]}, tuple("tczyx")),
        ({"version": "0.3", "axes": [*"ctzyx"], "datasets": [{"path": 0}]}, tuple("ctzyx")),
        ({"axes": [{"name": n} for n in "tµzyx"], "datasets": [{"path": "./0"}]}, tuple("tµzyx")),
        ({"axes": [*"tczyx"]}, tuple(f"phony_dim_{n}" for n in range(5))),
    ],
)
def test_an_image_names_the_axes_of_its_levels(xr, path, multiscale, dims):
    hr.copy(ramp((1, 2, 3, 4, 5), "u1"), path / "0", format="zarr2")
    (path / ".zgroup").write_text('{"zarr_format": 2}')
    (path / ".zattrs").write_text(json.dumps({"multiscales": [multiscale]}))
    assert xr.open_dataset(path, engine="headrace")["0"].dims == dims


def test_an_array_that_cannot_be_opened_can_be_dropped(xr, path):
    save(weather(xr)[["count", "rain"]], path, "zarr2")
    (path / ".zmetadata").unlink()
    (path / "rain/.zarray").write_text("{")
    with pytest.raises(hr.DamagedError, match="rain") as caught:
        xr.open_dataset(path, engine="headrace")
    assert "drop_variables" in caught.value.__notes__[0]
    assert list(xr.open_dataset(path, engine="headrace", drop_variables="rain")) == ["count"]
    with pytest.raises(FileNotFoundError, match="consolidated"):
        xr.open_dataset(path, engine="headrace", consolidated=True)


def test_selections_are_lazy_and_fetch_only_their_chunks(xr, web, path):
    values = ramp((40, 40), "f4")
    data = xr.Dataset({"v": (("y", "x"), values)})
    quietly(data.to_zarr, path, encoding={"v": {"chunks": (10, 10)}})
    points = {"y": xr.DataArray([39, 0], dims="p"), "x": xr.DataArray([0, -1], dims="p")}
    for selection, chunks in [
        ({"y": 3, "x": -4}, 1),
        ({"y": slice(25, 5, -2), "x": 0}, 3),
        ({"y": [35, 1, 2], "x": [0, 39]}, 4),
        (points, 2),
        ({"y": xr.DataArray([[1, 2], [3, 4]], dims=("p", "q"))}, 4),
        ({"y": slice(0, 0)}, 0),
    ]:
        web.log.clear()
        picked = xr.open_dataset(f"{web.url}/a.zarr", engine="headrace").isel(selection)
        assert web.requests("/v/c/") == []
        xr.testing.assert_identical(picked.load(), data.isel(selection))
        assert len(web.requests("/v/c/")) == chunks
    lazy = xr.open_dataset(path, engine="headrace")
    xr.testing.assert_identical(
        lazy.transpose()["v"][::-1, [3, 1]], data.transpose()["v"][::-1, [3, 1]]
    )
    if hasattr(lazy, "load_async"):
        xr.testing.assert_identical(asyncio.run(lazy.load_async()), data)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_opening_many_arrays_takes_a_few_round_trips(xr, web, path, zarr_format):
    times = {"units": "days since 2000-01-01"}
    data = xr.Dataset(
        {f"v{n}": (f"d{n % 6}", np.arange(3)) for n in range(12)}
        | {f"t{n}": ("d0", np.arange(3), times) for n in range(3)},
        {f"d{n}": np.arange(3) for n in range(6)},
    )
    quietly(data.to_zarr, path, zarr_format=zarr_format)
    # None of these is answered before all of its kind have been asked for.
    web.rules += [Rule(r"/d\d/(c/)?0$", gather=6), Rule(r"/t\d/(c/)?0$", gather=3)]
    dataset = xr.open_dataset(
        f"{web.url}/a.zarr",
        engine="headrace",
        consolidated=True,
        storage_options={"immutable": True},
    )
    assert len(dataset.indexes) == 6
    assert len(web.requests(r"/[dtv]\d+/")) == 6 + 3
    assert len(web.log) <= 6 + 3 + 8


def test_a_dataset_pickles_and_has_the_same_tokens_each_time(xr, da, path):
    from dask.base import tokenize

    save(weather(xr), path, "zarr3")
    first, second = (xr.open_dataset(path, engine="headrace", cache=False) for _ in range(2))
    xr.testing.assert_identical(pickle.loads(pickle.dumps(first)), first.copy(deep=True))
    assert first.chunk()["heat"].data.name == second.chunk()["heat"].data.name
    assert first.chunk()["heat"].data.name != first.chunk()["rain"].data.name
    assert len({tokenize(xr.open_dataset(path, engine="headrace", chunks={})) for _ in "ab"}) == 1


def vast(path, **layouts):
    """Arrays of 100,000 x 10,000 values, of which nothing is stored."""
    group = hr.create_group(path)
    for name, layout in layouts.items():
        group.create_array(name, (100_000, 10_000), dims=("y", "x"), **layout)


def test_tasks_hold_many_whole_chunks_and_agree_between_variables(xr, da, path):
    chunks = {"chunks": (1000, 1000)}
    vast(path, a={"dtype": "i1", **chunks}, b={"dtype": "f4", **chunks})
    dataset = xr.open_dataset(path, engine="headrace", chunks={})
    assert {dim: sizes[0] for dim, sizes in dataset.chunks.items()} == {"y": 1000, "x": 10_000}
    assert dataset["a"].encoding["chunks"] == (1000, 1000)


@pytest.mark.parametrize(
    ("layout", "task"),
    [
        ({"chunks": (1000, 1000)}, (6000, 10_000)),
        ({"chunks": (10, 10)}, (40, 10_000)),
        ({"chunks": (500, 500), "shards": (20_000, 5000)}, (20_000, 5000)),
        ({"chunks": (500, 500), "shards": (100_000, 10_000)}, (6500, 10_000)),
        ({"chunks": (100_000, 10_000), "codec": "blosc-lz4", "checksum": False}, (6667, 10_000)),
        ({"chunks": (50_000, 10_000), "codec": "blosc-lz4"}, (50_000, 10_000)),
        ({"chunks": (50_000, 10_000), "codec": "zstd"}, (50_000, 10_000)),
    ],
)
def test_the_default_task_suits_the_layout_and_to_zarr(xr, da, path, tmp_path, layout, task):
    vast(path, a={"dtype": "i1", **layout})
    dataset = xr.open_dataset(path, engine="headrace", chunks={})
    assert dataset["a"].data.chunksize == hr.open(path / "a").to_dask().chunksize == task
    quietly(dataset.to_zarr, tmp_path / "b", compute=False)


@pytest.mark.parametrize("chunks", [{"y": 7}, {"y": 48, "x": 100}, -1, "auto"])
def test_any_task_size_works_without_warnings_or_waste(xr, da, path, chunks):
    values = ramp((128, 256), "i4")
    stored(path, values, chunks=(32, 128), codec="zstd:1", dims=("y", "x"))
    with warnings.catch_warnings(action="error"):
        array = xr.open_dataarray(path, engine="headrace", chunks=chunks)
    before = hr.stats().bytes_decoded
    assert_same(array.values, values)
    assert hr.stats().bytes_decoded - before == values.nbytes

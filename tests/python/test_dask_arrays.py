"""Dask arrays from stored ones, and copies from Dask arrays and xarray's objects."""

import pickle
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import headrace as hr
from children import run_python
from datasets_for_xarray import assert_alike, quietly, weather
from peers import assert_everyone_reads, read_zarr
from samples import assert_same, files_under, ramp, stored

VALUES = ramp((50, 70), "u2")
SHARDED = {"chunks": (8, 8), "shards": (16, 32)}


def test_to_dask_takes_any_chunks_and_any_index(da, path):
    array = stored(path, VALUES, dims=("y", "x"), **SHARDED)
    for chunks, size in [(None, (50, 70)), (7, (7, 7)), ({"y": 9}, (9, 70)), ({-1: 5}, (50, 5))]:
        lazy = array.to_dask(chunks)
        assert lazy.chunksize == size
        assert_same(pickle.loads(pickle.dumps(lazy))[::-3, [9, 2]].compute(), VALUES[::-3, [9, 2]])
    assert_same(da.from_array(array, 20)[3, 5:].compute(), VALUES[3, 5:])
    with pytest.raises(hr.InvalidArgumentError, match="no axis 'z'"):
        array.to_dask({"z": 3})


@pytest.mark.parametrize("values", [np.array(2.5), np.ones((0, 3)), np.array(["a", "bc"], object)])
def test_scalars_empty_arrays_and_strings_go_both_ways(da, path, tmp_path, values):
    hr.copy(da.from_array(values, 1), path)
    assert hr.open(path).to_dask().compute().tolist() == values.tolist()


@pytest.mark.parametrize(
    ("codec", "checksum", "rows"),
    [(None, False, 4), ("blosc-lz4", False, 4), ("blosc-lz4", True, 32), ("zstd", False, 32)],
)
def test_tasks_share_a_huge_chunk_only_if_it_can_be_read_in_part(da, path, codec, checksum, rows):
    shape = (32, 1 << 24)
    array = hr.create(path, shape, "u1", chunks=shape, codec=codec, checksum=checksum)
    assert array.to_dask().chunksize == (rows, 1 << 24)


def test_names_depend_on_the_array_and_the_chunks_alone(da, path, tmp_path):
    name = stored(path, VALUES).to_dask().name
    assert name == hr.open(path).to_dask().name != hr.open(path).to_dask(5).name
    assert name != stored(tmp_path / "b", VALUES).to_dask().name


@pytest.mark.parametrize("blocks", [(7, 11), (50, 3), (16, 32)])
def test_store_without_a_lock_loses_nothing(da, path, blocks):
    array = hr.create(path, VALUES.shape, "u2", **SHARDED)
    da.store(da.from_array(VALUES, blocks), array, lock=False, num_workers=8)
    assert_everyone_reads(path, VALUES)


@pytest.mark.parametrize("blocks", [(7, 11), (1, 70), (32, 32), (50, 70)])
def test_a_copy_writes_each_shard_once(da, path, blocks):
    seen = []
    source = da.from_array(VALUES, blocks)
    assert hr.plan(source, path, **SHARDED).objects == 12
    before = hr.stats().objects_written
    stats = hr.copy(source, path, verify=True, progress=seen.append, **SHARDED)
    assert (stats.objects_written, stats.retries) == (12, 0)
    assert hr.stats().objects_written - before == 12
    assert any(each.done == each.total == VALUES.nbytes for each in seen)
    assert_everyone_reads(path, VALUES)
    assert len(files_under(path)) == 13


def test_so_does_one_into_an_array_at_an_offset(da, path):
    array = hr.create(path, (64, 96), "u2", fill_value=9, **SHARDED)
    stats = hr.copy(da.from_array(VALUES, 9), array, at=(5, 20), select=np.s_[:, 1:], threads=4)
    assert (stats.objects_written, stats.retries) == (12, 0)
    expected = np.full((64, 96), 9, "u2")
    expected[5:55, 20:89] = VALUES[:, 1:]
    assert_everyone_reads(path, expected)


def test_a_copy_cannot_be_opened_until_it_is_whole(da, path):
    def failing(block, block_id=None):
        with pytest.raises(hr.UnfinishedError):
            hr.open(path)
        if block_id == (1, 1):
            raise ZeroDivisionError
        return block + 1

    source = da.from_array(VALUES, (16, 32))
    with pytest.raises(ZeroDivisionError):
        hr.copy(source.map_blocks(failing, meta=VALUES[:0]), path, **SHARDED)
    with pytest.raises(hr.UnfinishedError):
        hr.open(path)
    hr.copy(source * 0, path, **SHARDED)
    assert not read_zarr(path).any()
    with pytest.raises(FileExistsError):
        hr.copy(source, path)
    with ThreadPoolExecutor(2) as pool:
        hr.copy(source, path, overwrite=True, executor=pool, memory="128MiB")
    assert_everyone_reads(path, VALUES)


def test_other_formats_and_pyramids(da, xr, tmp_path):
    source = da.from_array(VALUES, 13)
    hr.copy(source, tmp_path / "a.npy", memory="256MiB")
    assert_same(np.load(tmp_path / "a.npy"), VALUES)
    hr.copy(source, tmp_path / "a.n5", chunks=(16, 16))
    assert_same(hr.open(tmp_path / "a.n5")[...], VALUES)
    hr.copy(xr.DataArray(source, dims=("y", "x")), tmp_path / "lazy", pyramid=3, chunks=(8, 8))
    hr.copy(VALUES, tmp_path / "eager", pyramid=3, chunks=(8, 8))
    for level in "012":
        assert_same(read_zarr(tmp_path / "lazy" / level), read_zarr(tmp_path / "eager" / level))
    assert {each.name for each in tmp_path.iterdir()} == {"a.npy", "a.n5", "lazy", "eager"}


def test_bad_arguments_are_refused_before_anything_is_written(da, xr, path, tmp_path):
    source, other = da.from_array(VALUES, 13), hr.create(tmp_path / "b", (50, 70), "f4")
    for data, target, options, words in [
        (source[source[:, 0] > 3], path, {}, "compute_chunk_sizes"),
        (source, path, {"part": (0, 2)}, "part"),
        (source, path, {"chunks": (3,)}, "chunks"),
        (source, path, {"threads": 0}, "threads"),
        (source, other, {}, "float32"),
        (xr.Dataset({"a/b": ("x", [1])}), path, {}, "a/b"),
        (xr.Dataset({"..": ("x", [1])}), path, {}, "Rename"),
        (xr.Dataset({"zarr.json": ("x", [1])}), path, {}, "^the source/zarr.json: .*Rename"),
        (xr.Dataset({"a": ("x", [1])}), path, {"select": 0}, "isel"),
    ]:
        with pytest.raises(hr.InvalidArgumentError, match=words):
            hr.copy(data, target, **options)
    assert not path.exists()
    assert len(files_under(tmp_path)) == 1


@pytest.mark.filterwarnings("ignore:.*(NaN or Infinity|dtype=object)")
@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_dataset_is_copied_as_to_zarr_would(da, xr, path, tmp_path, zarr_format, lazy):
    data = weather(xr)
    data["count"].attrs["worst"] = np.nan
    data = data.chunk(time=(1, 3, 2)) if lazy else data
    hr.copy(data, path, format=f"zarr{zarr_format}", chunks={"time": 4, "x": 2})
    quietly(data.compute().to_zarr, tmp_path / "b", zarr_format=zarr_format)
    ours = quietly(xr.load_dataset, path, engine="zarr", consolidated=True)
    assert_alike(ours, quietly(xr.load_dataset, tmp_path / "b", engine="zarr"))
    assert ours["heat"].encoding["chunks"] == (4, 4, 2)
    assert ours["heat"].encoding["dtype"] == "i2"


def test_data_arrays_and_trees_come_back_the_same(da, xr, tmp_path):
    data = weather(xr)[["rain", "count"]].chunk(y=3)
    for number, array in enumerate([data["rain"], data["rain"].rename(None), data["x"]]):
        hr.copy(array, tmp_path / str(number))
        found = quietly(xr.load_dataarray, tmp_path / str(number), engine="zarr")
        xr.testing.assert_identical(found, array.compute())
    tree = xr.DataTree.from_dict({"/": data, "/a/b": data[["count"]] * 2, "/c": None})
    hr.copy(tree, tmp_path / "tree")
    found = quietly(xr.open_datatree, tmp_path / "tree", engine="zarr")
    xr.testing.assert_identical(found.load(), tree.compute())


def test_a_dataset_that_we_opened_keeps_its_layout(da, xr, path, tmp_path):
    layout = {"codec": "gzip:3", **SHARDED}
    hr.create_group(path).create_array("v", (50, 70), "u2", dims=("y", "x"), **layout)[...] = VALUES
    hr.copy(xr.open_dataset(path, engine="headrace", chunks={"y": 7}), tmp_path / "b")
    copied = hr.open(tmp_path / "b/v")
    assert {name: getattr(copied, name) for name in layout} == layout
    assert_everyone_reads(tmp_path / "b/v", VALUES)


def test_describing_a_source_needs_no_disk(da, xr, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    data = xr.Dataset({"v": (("y", "x"), da.from_array(VALUES, 13))})
    url = f"memory://{tmp_path.name}"
    plan = hr.plan(data, url)
    assert (plan.source, plan.arrays, plan.nbytes) == ("the source", 1, VALUES.nbytes)
    hr.copy(data, url)
    assert_same(hr.open(url)["v"][...], VALUES)


def test_an_image_with_its_channels_last_is_put_in_order(da, xr, path):
    values = ramp((20, 30, 3), "u2")
    with pytest.warns(hr.HeadraceWarning, match="^the source: .* in that order"):
        hr.copy(xr.DataArray(da.from_array(values, 7), dims=("y", "x", "c")), path, pyramid=2)
    assert_same(read_zarr(path / "0"), values.transpose(2, 0, 1))


def test_a_codec_that_cannot_be_written_gives_way_to_the_default(xr, path):
    data = xr.Dataset({"v": (("y", "x"), VALUES)})
    data["v"].encoding = {"headrace": {"codec": "ccitt-group4", "chunks": (8, 8)}}
    hr.copy(data, path)
    assert (hr.open(path / "v").codec, hr.open(path / "v").chunks) == ("blosc-zstd:1", (8, 8))


def test_nothing_imports_dask_or_xarray_unasked(path):
    code = """
        hr.copy(np.ones(3), sys.argv[1])
        hr.open(sys.argv[1]).oindex[[0]]
        print(sorted({"dask", "distributed", "xarray", "torch"} & {*sys.modules}))
    """
    assert run_python(code, path) == "[]\n"

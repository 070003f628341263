"""Zarr v3 arrays whose chunks differ in size, as zarr-python writes them."""

import json
import pickle

import numpy as np
import pytest
import xarray as xr

import headrace as hr
from samples import assert_same, ramp

zarr = pytest.importorskip("zarr", minversion="3.5")

VALUES = ramp((40, 23), "i4")
GRIDS = {
    "one axis": {"chunks": [[3, 7, 7, 7, 1, 15], [10, 10, 10]]},
    "many boxes": {"chunks": [[1, 2, 5] * 5, [1, 3] * 6]},
    "beyond the edge": {"chunks": [[30, 25, 9], [23]]},
    "shards": {"chunks": (2, 4), "shards": [[10, 4, 26], [8, 16]]},
}


@pytest.fixture(autouse=True)
def rectilinear_chunks(without_sync):
    with zarr.config.set({"array.rectilinear_chunks": True}):
        yield


def write(store, grid, **options):
    """Leaves some chunks out, and returns the values."""
    shape = [*map(sum, grid.get("shards", grid["chunks"]))]
    array = zarr.create_array(store, shape=shape, dtype="i4", fill_value=-1, **grid, **options)
    array.resize(VALUES.shape)
    array[11:] = VALUES[11:]
    return array[...]


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_it_is_read_and_copied_to_a_regular_grid(tmp_path, grid):
    values = write(tmp_path / "a", grid, attributes={"unit": "m"})
    array = pickle.loads(pickle.dumps(hr.open(tmp_path / "a")))
    for selection in (..., np.s_[5:38:3, ::-4], np.s_[17, 22], np.s_[[39, 0, 12], 2:9]):
        assert_same(array[selection], values[selection])
    hr.copy(tmp_path / "a", tmp_path / "b")
    copy = zarr.open_array(tmp_path / "b")
    assert_same(copy[...], values)
    assert (copy.chunks, copy.fill_value, copy.attrs["unit"]) == (array.chunks, -1, "m")
    assert hr.verify(tmp_path / "a", tmp_path / "b")


@pytest.mark.filterwarnings("ignore:Consolidated")
def test_it_is_a_member_like_any_other(tmp_path, web):
    values = write(tmp_path / "g", GRIDS["one axis"], name="v", dimension_names=["t", "x"])
    zarr.consolidate_metadata(tmp_path / "g")
    assert_same(xr.open_dataset(f"{web.url}/g", engine="headrace").v.values, values)
    for name in ("copy", "copy.zip"):
        hr.copy(tmp_path / "g", tmp_path / name)
        assert_same(hr.open(tmp_path / name)["v"][...], values)
        assert hr.verify(tmp_path / "g", tmp_path / name)


def test_it_cannot_be_changed_and_damage_is_found(path):
    write(path, GRIDS["one axis"])
    with pytest.raises(hr.AccessError, match="can only be read"):
        hr.open(path, "r+")
    (path / "c/5/1").write_bytes((path / "c/4/1").read_bytes())
    assert ["c/5/1" in str(fault) for fault in hr.verify(path)] == [True]


@pytest.mark.parametrize("rows", [[3, 7], [0, 40], [[5, -8]], [], 0, [[2**62, 2**62], 1]])
def test_a_grid_that_does_not_fit_is_refused(path, rows):
    write(path, GRIDS["one axis"])
    document = json.loads((path / "zarr.json").read_text())
    document["chunk_grid"]["configuration"]["chunk_shapes"][0] = rows
    (path / "zarr.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=r"zarr\.json"):
        hr.open(path)

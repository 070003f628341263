"""An image's display windows come from its values."""

import json
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import xarray as xr
import yaozarrs
import zarr
from ome_zarr_models import open_ome_zarr

import headrace as hr

pytestmark = pytest.mark.usefixtures("in_tmp_path")

RNG = np.random.default_rng(0)
# Two channels of different brightness, each with a hot pixel.
CELLS = np.stack([RNG.integers(100, 200, (90, 120)), RNG.integers(1000, 4000, (90, 120))])
CELLS = CELLS.astype("u2")
CELLS[:, 5, 5] = 60000


def store(values, dims, path="a.zarr", **options):
    zarr.create_array(path, data=values, dimension_names=list(dims), **options)


def windows(group="p.zarr"):
    if isinstance(group, str):
        group = zarr.open_group(group, mode="r")
    channels = group.attrs.get("ome", group.attrs)["omero"]["channels"]
    found = [channel["window"] for channel in channels]
    assert all(w["min"] <= w["start"] < w["end"] <= w["max"] for w in found)
    return [(w["start"], w["end"]) for w in found]


def assert_windows_of_cells(group="p.zarr"):
    np.testing.assert_allclose(windows(group), [(100, 199), (1000, 4000)], rtol=0.03)


@pytest.mark.parametrize(
    "layout", [{}, {"format": "zarr2"}, {"chunks": (2, 8, 8), "shards": (2, 32, 32)}]
)
def test_each_channel_has_its_own_without_outliers(layout):
    store(CELLS, "cyx")
    hr.copy("a.zarr", "p.zarr", pyramid=2, **layout)
    assert_windows_of_cells()
    yaozarrs.validate_zarr_store("p.zarr")
    open_ome_zarr(zarr.open_group("p.zarr", mode="r"))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.zeros((4, 4), "u2"), (0, 1)),
        (np.full((4, 4), 200, "u2"), (0, 200)),
        (np.full((4, 4), -3, "i4"), (-3, 0)),
        (np.ones((4, 4), bool), (0, 1)),
        (np.full((4, 4), np.nan, "f4"), (0, 1)),
        (np.float16([[np.nan, 0.25], [np.inf, -0.5]]), (-0.5, 0.25)),
        (np.int16([[-9999, -9999], [10, 20]]), (10, 20)),
    ],
)
def test_a_window_has_a_width_and_no_missing_value(values, expected):
    marked = {"missing_value": -9999} if values.dtype == "i2" else {}
    store(values, "yx", attributes=marked)
    hr.copy("a.zarr", "p.zarr", pyramid=1)
    assert windows() == [expected]


@pytest.mark.parametrize("shards", ["none", (512, 512)])
def test_the_one_spot_of_a_sparse_image_is_found(shards):
    source = zarr.create_array("a.zarr", shape=(4096, 4096), chunks=(128, 128), dtype="u2")
    source[3001, 1234] = 900
    hr.copy("a.zarr", "p.zarr", pyramid=2, shards=shards)
    assert windows() == [(0, 900)]


def test_a_specimen_between_the_sampled_chunks_counts():
    values = RNG.integers(100, 110, (512, 512)).astype("u2")
    values[:64, :64] = 3000
    hr.copy(values, "p.zarr", pyramid=4, chunks=(64, 64), sync=False)
    assert windows() == [(100, 3000)]


def test_8_bit_colours_keep_the_whole_range():
    store(np.zeros((4, 4, 3), "u1") + np.uint8([200, 30, 0]), ["y", "x", "rgb"])
    hr.copy("a.zarr", "p.zarr", pyramid=1)
    assert windows() == [(0, 255)] * 3
    hr.copy("a.zarr", "dyes.zarr", pyramid=1, channels=["Cy3", "GFP", "DAPI"])
    assert windows("dyes.zarr") == [(0, 200), (0, 30), (0, 1)]


def test_little_of_a_large_image_is_read_back():
    values = RNG.integers(0, 1000, (64, 256, 256), "u2")
    stats = hr.copy(values, "p.zarr", pyramid=2, chunks=(16, 32, 32), codec="none", sync=False)
    assert stats.bytes_read < values.nbytes / 10 and stats.read_requests < 40
    # The mean of eight such values stays far from both ends.
    np.testing.assert_allclose(windows(), [(0, 1000)], atol=15)


def test_parts_and_dask_give_the_same_metadata():
    store(CELLS, "cyx")
    options = {"pyramid": 3, "chunks": (1, 32, 32), "sync": False}
    hr.copy("a.zarr", "p.zarr", **options)
    # The last of these finds the result published, with its windows.
    for part in (1, 0, 1):
        hr.copy("a.zarr", "parts.zarr", part=(part, 2), **options)
    hr.copy(xr.DataArray(da.from_array(CELLS, 32), dims=list("cyx")), "dask.zarr", **options)
    assert Path("parts.zarr/zarr.json").read_text() == Path("p.zarr/zarr.json").read_text()
    assert windows("dask.zarr") == windows()


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("format", ["zarr2", "zarr3"])
def test_stated_bounds_are_kept_and_consolidated_metadata_agrees(format):
    axes = [{"name": "c", "type": "channel"}, *({"name": n, "type": "space"} for n in "yx")]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1]}]}
    channels = [{"color": "00FF00", "window": {"start": 5, "end": 9}}, {"color": "FF00FF"}]
    ome = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": [level]}]}
    paths = ["", "inner", "other"]
    for factor, path in enumerate(paths, 1):
        attributes = {"ome": {**ome, "omero": {"channels": channels}}}
        zarr.create_group("a.zarr", path=path, attributes=attributes)
        store(CELLS // factor, "cyx", name=f"{path}/0")
    zarr.consolidate_metadata("a.zarr")
    hr.copy("a.zarr", "p.zarr", format=format)
    for use_consolidated in (True, False):
        root = zarr.open_group("p.zarr", mode="r", use_consolidated=use_consolidated)
        for factor, path in enumerate(paths, 1):
            stated, measured = windows(root[path] if path else root)
            assert stated == (5, 9)
            np.testing.assert_allclose(measured, np.divide((1000, 4000), factor), rtol=0.03)
    json.loads(Path("p.zarr", ".zmetadata" if format == "zarr2" else "zarr.json").read_text())

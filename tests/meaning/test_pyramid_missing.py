"""Coarser levels leave missing values out, and say how to read their values."""

from pathlib import Path

import numpy as np
import pytest
import zarr

import headrace as hr
from cli_process import run
from pyramid_model import assert_pyramid, levels_of

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def with_holes(dtype, marker):
    rng = np.random.default_rng(0)
    values = rng.integers(1, 100, (9, 21, 70)).astype(dtype)
    values[rng.random(values.shape) < 0.4] = marker
    values[:4, :8, :32] = marker
    return values


def store(values, **attributes):
    zarr.create_array("a.zarr", data=values, dimension_names=list("zyx"), attributes=attributes)


@pytest.mark.parametrize("codec", ["zstd", "blosc-lz4"])
@pytest.mark.parametrize(
    ("dtype", "marker", "labels"),
    [("i2", -9999, False), ("u1", 0, False), ("f4", -9999, False), ("u2", 65535, True)],
)
def test_a_marker_is_left_out(dtype, marker, labels, codec):
    values = with_holes(dtype, marker)
    store(values, missing_value=marker)
    hr.copy("a.zarr", "p.zarr", pyramid=4, labels=labels, chunks=(4, 8, 32), codec=codec)
    assert_pyramid("p.zarr", values, 4, labels, missing=marker)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_nan_is_left_out_without_being_declared(dtype):
    values = with_holes(dtype, np.nan)
    store(values)
    hr.copy("a.zarr", "p.zarr", pyramid=4)
    assert_pyramid("p.zarr", values, 4)


@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_a_mean_of_valid_values_is_not_the_marker(dtype):
    store(np.tile(np.array([-1, 1], dtype), (1, 4, 20)), missing_value=0)
    hr.copy("a.zarr", "p.zarr", pyramid=2)
    coarse = levels_of("p.zarr")[1]
    assert (coarse != 0).all() and (abs(coarse) <= 1).all()


def test_levels_say_how_to_read_their_values_but_not_where_they_lie():
    reading = {"missing_value": -1, "scale_factor": 0.5, "add_offset": 3.0, "units": "K"}
    store(with_holes("i2", -1), **reading, voxel_size={"x": {"size": 2, "unit": "meter"}})
    hr.copy("a.zarr", "p.zarr", pyramid=3)
    assert zarr.open_array("p.zarr/2").attrs.asdict() == reading


def test_levels_with_other_missing_values_are_not_resumed():
    store(with_holes("i2", -1))
    flags = "--pyramid 2 --chunks 2,8,32 --no-sync"
    run(f"copy a.zarr p.zarr {flags} --part 0/2")
    zarr.open_array("a.zarr").attrs["missing_value"] = -1
    with pytest.raises(hr.UnfinishedError):
        hr.copy("a.zarr", "p.zarr", pyramid=2, chunks=(2, 8, 32), part=(1, 2))
    assert not Path("p.zarr/zarr.json").exists()


@pytest.mark.parametrize(("dtype", "marker"), [("f4", np.nan), ("i2", -9999)])
def test_a_stream_leaves_them_out_too_even_when_it_goes_on(dtype, marker):
    values = with_holes(dtype, marker)
    attrs = {} if dtype == "f4" else {"missing_value": marker}
    with hr.stream("p.zarr", (21, 70), dtype, dims=list("zyx"), pyramid=3, attrs=attrs) as stream:
        stream.append(values[:5])
    with hr.stream("p.zarr", append=True) as stream:
        stream.append(values[5:])
    assert_pyramid("p.zarr", values, 3, missing=marker)

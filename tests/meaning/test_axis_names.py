"""An axis that nothing names is never averaged if it may hold colours, channels, time or places."""

import re
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import tifffile
import xarray as xr

import headrace as hr
from cli_process import refused, run
from ome_stores import assert_models_accept, convert, ome_of, ramp, write_image
from pyramid_model import assert_pyramid, levels_of

pytestmark = pytest.mark.usefixtures("in_tmp_path")
IMAGE = Path("p.zarr")
RED = np.broadcast_to(np.uint8([200, 0, 0]), (12, 12, 3))


def axes():
    return "".join(axis["name"] for axis in ome_of(IMAGE)["multiscales"][0]["axes"])


def channels():
    return [(each["label"], each["color"]) for each in ome_of(IMAGE)["omero"]["channels"]]


@pytest.mark.parametrize(
    ("shape", "select", "first", "second"),
    [
        ((12, 14, 3), "...", "y,x,c", "z,y,x"),
        ((40, 40, 6), "...", "y,x,c", "z,y,x"),
        ((2, 12, 14), "...", "c,y,x", "z,y,x"),
        ((5, 4, 12, 14), "...", "z,c,y,x", "c,z,y,x"),
        ((5, 12, 14, 3), "1", "y,x,c", "z,y,x"),
    ],
)
def test_a_short_axis_is_refused_with_advice_that_works(shape, select, first, second):
    np.save("a.npy", ramp(shape))
    copy = f"copy a.npy p.zarr --pyramid 2 --select {select}"
    assert re.findall(r"--dims ([a-z,]+)", refused(copy, 2)) == [first, second]
    assert not IMAGE.exists()
    for dims in (first, second):
        summary = run(f"{copy} --dims {dims} --overwrite").stderr
        assert f"the axes are {', '.join(sorted(dims[::2], key='tczyx'.index))}" in summary
        assert_models_accept(IMAGE)


@pytest.mark.parametrize("source", [RED, da.from_array(RED, 5)], ids=["numpy", "dask"])
@pytest.mark.parametrize("dims", ["yxc", "Y, X, C", ("y", "x", "rgb"), "yxs"], ids=str)
def test_named_colours_keep_their_brightness(source, dims):
    with pytest.warns(hr.HeadraceWarning, match="in that order"):
        assert hr.copy(source, IMAGE, pyramid=2, dims=dims).axes.endswith(", y, x")
    assert [level[:, 0, 0].tolist() for level in levels_of(IMAGE)] == [[200, 0, 0]] * 2


def test_axes_of_equal_length_are_put_in_order():
    values = ramp((3, 3, 3))
    convert(xr.DataArray(values, dims=("y", "x", "s")), IMAGE, pyramid=1)
    assert_pyramid(IMAGE, np.moveaxis(values, -1, 0), 1)


def test_without_levels_a_short_axis_gets_a_warning():
    (warning,) = convert(RED, IMAGE, pyramid=1)
    assert 'dims="y,x,c"' in warning


def test_pages_are_not_averaged_until_they_are_named():
    tifffile.imwrite("a.tif", ramp((6, 8, 8)), metadata=None, photometric="minisblack")
    assert "z is a guess" in run("copy a.tif p.zarr --pyramid 2").stderr
    assert levels_of(IMAGE)[1].shape == (6, 4, 4)
    for flags in ("--dims z,y,x", "--voxel-size 1,1,1"):
        assert "guess" not in run(f"copy a.tif p.zarr --pyramid 2 --overwrite {flags}").stderr
        assert levels_of(IMAGE)[1].shape == (3, 4, 4)


@pytest.mark.parametrize("shape", [(6, 40, 40), (12, 420, 420)])
def test_nor_are_a_few_planes_that_may_be_channels(shape):
    assert "z is a guess" in hr.copy(ramp(shape), IMAGE, pyramid=2).axes
    assert len(levels_of(IMAGE)[1]) == shape[0]


def test_alpha_is_not_shown():
    tifffile.imwrite("a.tif", ramp((8, 8, 4), "u1"))
    convert("a.tif", IMAGE, pyramid=1)
    assert [each["active"] for each in ome_of(IMAGE)["omero"]["channels"]] == [1, 1, 1, 0]


def test_a_letter_outweighs_a_misspelled_type():
    group = write_image(Path("a.zarr"), "cyx", (2, 8, 8))
    entry = group.attrs["multiscales"][0]
    entry["axes"][1]["type"] = "Space"
    group.attrs["multiscales"] = [entry]
    convert("a.zarr/0", IMAGE, pyramid=2)
    assert levels_of(IMAGE)[1].shape == (2, 4, 4)


def test_dims_override_the_file():
    metadata = {"axes": "ZYX", "spacing": 2, "unit": "um"}
    tifffile.imwrite("a.tif", ramp((6, 8, 8)), imagej=True, resolution=(2, 2), metadata=metadata)
    convert("a.tif", IMAGE, pyramid=2, dims="tyx")
    level = ome_of(IMAGE)["multiscales"][0]["datasets"][1]
    assert (axes(), level["coordinateTransformations"][0]["scale"]) == ("tyx", [1, 1, 1])


@pytest.mark.parametrize("dims", ["y,x", "y,y,x", "t,c,y,x"])
def test_dims_must_fit(dims):
    np.save("a.npy", RED)
    assert "needs 3 different names" in refused(f"copy a.npy p.zarr --dims {dims}", 2)


def test_channels_get_names_and_colours():
    names = ["DAPI:0000ff", "GFP", "a<b>: far:#ABCDEF", "phase:gray"]
    convert(ramp((4, 8, 8)), IMAGE, pyramid=1, dims="cyx", channels=names)
    expected = [("DAPI", "0000FF"), ("GFP", "00FF00"), ("a<b>: far", "ABCDEF"), ("phase", "FFFFFF")]
    assert channels() == expected
    convert("p.zarr/0", "part.zarr", select=np.s_[1::2])
    convert("part.zarr", IMAGE, pyramid=1, overwrite=True)
    assert channels() == expected[1::2]


def test_the_channels_of_an_existing_image_are_named():
    write_image(Path("a.zarr"), "cyx", (2, 8, 8))
    assert "has 2 channels, but 1 name is given" in refused("copy a.zarr p.zarr --channels A", 2)
    run("copy a.zarr p.zarr --channels A:red,B:blue")
    assert channels() == [("A", "FF0000"), ("B", "0000FF")]
    assert_models_accept(IMAGE)


def test_categories_take_the_mode():
    values = np.tile(np.uint8([0, 200]), (16, 10))
    colors = (np.arange(768).reshape(3, 256) * 85).astype("u2")
    tifffile.imwrite("a.tif", values, metadata=None, colormap=colors)
    flags = xr.DataArray(values, dims=("y", "x"), attrs={"flag_values": [0, 200]})
    for source in ("a.tif", flags):
        convert(source, IMAGE, pyramid=2, overwrite=True)
        assert_pyramid(IMAGE, values, 2, labels=True)

"""Channels, positions, levels and labels follow the views of an image."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr

import headrace as hr
from cli_arrays import noise
from cli_process import refused, run
from ome_stores import assert_models_accept, ome_of
from pyramid_model import assert_pyramid, levels_of

pytestmark = pytest.mark.usefixtures("in_tmp_path", "without_sync")


def image(path, seed=0, channels=("DAPI", "GFP", "RFP")):
    values = noise((2, len(channels), 32, 48), seed)
    hr.copy(
        values, path, pyramid=2, dims="tcyx", channels=channels, voxel_size={"y": 0.5, "x": 0.25}
    )
    return values


def placement(path, level=0):
    dataset = ome_of(path)["multiscales"][0]["datasets"][level]
    found = {each["type"]: each[each["type"]] for each in dataset["coordinateTransformations"]}
    return found["scale"], found.get("translation", [0] * len(found["scale"]))


def channel_names(path):
    return [channel["label"] for channel in ome_of(path)["omero"]["channels"]]


def test_a_crop_keeps_its_place_its_channels_and_its_labels():
    values = image("a.zarr")
    cells = noise((2, 1, 32, 48), 1)
    hr.copy(cells, "a.zarr/labels/cells", labels=True)
    run("copy a.zarr b.zarr --select c=1:,y=8:24,x=16:")
    assert_models_accept("b.zarr")
    assert_pyramid("b.zarr", values[:, 1:, 8:24, 16:], 2)
    assert_pyramid("b.zarr/labels/cells", cells[..., 8:24, 16:], 2, labels=True)
    assert channel_names("b.zarr") == ["GFP", "RFP"]
    for path in ("b.zarr", "b.zarr/labels/cells"):
        for level in range(2):
            scale, origin = placement("a.zarr", level)
            assert placement(path, level) == (scale, [*origin[:2], origin[2] + 4, origin[3] + 4])


def test_one_time_point_drops_its_axis():
    values = image("a.zarr")
    hr.copy(hr.open("a.zarr").select(t=1), "b.zarr")
    assert_models_accept("b.zarr")
    assert_pyramid("b.zarr", values[1], 2)
    assert [axis["name"] for axis in ome_of("b.zarr")["multiscales"][0]["axes"]] == list("cyx")


def test_images_join_along_channels_and_time():
    first, second = image("a.zarr"), image("b.zarr", 1, ["Cy5"])
    hr.copy(["a.zarr", "b.zarr"], "c.zarr", concat="c")
    assert_models_accept("c.zarr")
    both = np.concatenate([first, second], 1)
    assert_pyramid("c.zarr", both, 2)
    assert channel_names("c.zarr") == ["DAPI", "GFP", "RFP", "Cy5"]
    hr.copy(hr.open("c.zarr").select(t=slice(1)), "one.zarr")
    hr.copy("one.zarr", "c.zarr", append="t")
    assert_pyramid("c.zarr", np.concatenate([both, both[:1]]), 2)


def test_images_with_other_voxel_sizes_do_not_join():
    image("a.zarr")
    hr.copy(noise((2, 3, 32, 48)), "b.zarr", pyramid=2, dims="tcyx", voxel_size={"y": 1, "x": 1})
    with pytest.raises(hr.InvalidArgumentError, match=r"b\.zarr"):
        hr.concat(["a.zarr", "b.zarr"], "t")


def test_files_stack_as_channels_that_are_named_after_them():
    values = noise((2, 40, 50))
    for name, plane in zip(("dapi", "gfp"), values, strict=True):
        tifffile.imwrite(
            f"{name}.tif", plane, imagej=True, resolution=(4, 4), metadata={"unit": "um"}
        )
    run("copy dapi.tif gfp.tif out.zarr --stack c --pyramid 2")
    assert_models_accept("out.zarr")
    assert_pyramid("out.zarr", values, 2)
    assert channel_names("out.zarr") == ["dapi", "gfp"]
    assert placement("out.zarr")[0] == [1, 0.25, 0.25]


def test_a_step_scales_the_voxels():
    values = image("a.zarr")
    hr.copy("a.zarr/0", "b.zarr", select={"x": slice(4, None, 2)}, pyramid=1)
    np.testing.assert_array_equal(zarr.open("b.zarr/0", mode="r"), values[..., 4::2])
    scale, origin = placement("b.zarr")
    assert (scale[2:], origin[2:]) == ([0.5, 0.5], [0, 1]) and len(levels_of("b.zarr")) == 1


def test_an_append_must_lie_on_the_same_grid_with_the_same_channels():
    image("a.zarr")
    image("swapped.zarr", channels=("GFP", "DAPI", "RFP"))
    hr.copy(
        noise((2, 3, 32, 48)), "coarse.zarr", pyramid=2, dims="tcyx", voxel_size={"y": 1, "x": 1}
    )
    assert "'GFP' where" in refused("copy swapped.zarr a.zarr --append t", 2)
    assert "voxel size" in refused("copy coarse.zarr a.zarr --append t", 2)
    assert "voxel size" in refused("copy coarse.zarr a.zarr --at t=0", 2)


def test_a_map_is_appended_and_patched_only_in_its_place():
    rasterio = pytest.importorskip("rasterio")
    for name, west, crs in [("a", 0, 32633), ("east", 40, 32633), ("zone", 0, 32634)]:
        place = {"crs": f"EPSG:{crs}", "transform": rasterio.Affine(10, 0, west, 0, -10, 900)}
        with rasterio.open(f"{name}.tif", "w", "GTiff", 4, 4, 1, dtype="uint16", **place) as file:
            file.write(noise((1, 4, 4)))
    run("copy a.tif a.tif series.zarr --stack time")
    assert "position" in refused("copy east.tif series.zarr --append time", 2)
    assert "coordinate system" in refused("copy zone.tif series.zarr --append time", 2)
    run("copy a.tif series.zarr --append time")
    run("copy a.tif wide.zarr")
    run("copy east.tif wide.zarr --append x")
    assert "position" in refused("copy east.tif wide.zarr --at x=0", 2)
    run("copy east.tif wide.zarr --at x=4")


def test_an_excluded_well_leaves_its_plate(shared):
    hr.copy(shared / "corpus/ome2024-ngff-challenge/hcs.zarr", "out.zarr", exclude="A/1")
    wells = [well["path"] for well in ome_of("out.zarr")["plate"]["wells"]]
    assert "A/1" not in wells and all(Path("out.zarr", well).exists() for well in wells)

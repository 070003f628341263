"""Channels, positions, levels and labels follow the views of an image."""

import numpy as np
import pytest
import tifffile
import zarr

import headrace as hr
from cli_arrays import noise
from cli_process import run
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

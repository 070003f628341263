"""The axes, levels, scales and layouts of new pyramids."""

import shutil

import numpy as np
import pytest
import tifffile
import zarr

import headrace as hr
from ome_stores import (
    add_levels,
    assert_models_accept,
    assert_schemas_accept,
    attributes_of,
    convert,
    multiscale,
    new_group,
    ome_of,
    ramp,
    write_image,
    write_label,
)
from peers import assert_everyone_reads
from pyramid_model import assert_pyramid


def entry_of(image):
    return ome_of(image)["multiscales"][0]


def axes_of(image):
    return "".join(axis["name"] for axis in entry_of(image)["axes"])


def shapes_of(image):
    return [zarr.open_array(image / level["path"]).shape for level in entry_of(image)["datasets"]]


def placed(image, kind):
    rank = len(entry_of(image)["axes"])
    return [
        next(
            (step[kind] for step in level["coordinateTransformations"] if kind in step), [0] * rank
        )
        for level in entry_of(image)["datasets"]
    ]


@pytest.mark.parametrize("format", ["zarr3", "zarr2"])
@pytest.mark.parametrize("rank", [2, 3, 4, 5])
def test_an_array_in_memory_becomes_an_image_of_its_rank(tmp_path, rank, format):
    values = ramp((2, 2, 5, 9, 11)[-rank:])
    assert convert(values, tmp_path / "b", pyramid=3, format=format) == []
    assert_models_accept(tmp_path / "b")
    assert axes_of(tmp_path / "b") == "tczyx"[-rank:]
    expected = [(2, 2, 5, 9, 11), (2, 2, 3, 5, 6), (2, 2, 2, 3, 3)]
    assert shapes_of(tmp_path / "b") == [shape[-rank:] for shape in expected]
    assert placed(tmp_path / "b", "scale")[2] == [1, 1, 4, 4, 4][-rank:]
    assert placed(tmp_path / "b", "translation")[2] == [0, 0, 1.5, 1.5, 1.5][-rank:]
    assert_everyone_reads(tmp_path / "b/0", values)
    assert (tmp_path / "b/1" / ("c/0" if format == "zarr3" else "0")).is_dir()


@pytest.mark.parametrize("format", ["zarr3", "zarr2"])
@pytest.mark.parametrize("labels", [False, True])
def test_a_new_image_passes_the_strict_schema(tmp_path, shared, format, labels):
    convert(ramp((2, 5, 9, 11)), tmp_path / "b", pyramid=2, format=format, labels=labels)
    assert_schemas_accept(tmp_path / "b", shared, strict=True)
    assert entry_of(tmp_path / "b")["type"] == ("mode" if labels else "mean")
    assert ("image-label" in ome_of(tmp_path / "b")) == labels


@pytest.mark.parametrize(
    ("voxel_size", "depths"),
    [
        ("2,0.5,0.5", [16, 16, 16, 8]),
        ("z=2um,y=500nm,x=500nm", [16, 16, 16, 8]),
        ("1.2,1,1", [16, 8, 4, 2]),
        ("3,1,1", [16, 16, 16, 8]),
        ("0.1,1,1", [16, 8, 4, 2]),
        ("y=0.1,x=0.1", [16, 8, 4, 2]),
        ("7nm", [16, 8, 4, 2]),
    ],
)
def test_z_is_halved_as_the_voxel_size_warrants(tmp_path, voxel_size, depths):
    convert(ramp((16, 32, 32)), tmp_path / "b", pyramid=4, voxel_size=voxel_size)
    assert shapes_of(tmp_path / "b") == [(z, 32 >> n, 32 >> n) for n, z in enumerate(depths)]


def test_each_level_says_where_its_centres_are(tmp_path):
    convert(ramp((16, 32, 32)), tmp_path / "b", pyramid=4, voxel_size=(2, 0.5, 0.5))
    assert {axis["unit"] for axis in entry_of(tmp_path / "b")["axes"]} == {"micrometer"}
    assert placed(tmp_path / "b", "scale") == [[2, 0.5, 0.5], [2, 1, 1], [2, 2, 2], [4, 4, 4]]
    expected = [[0, 0, 0], [0, 0.25, 0.25], [0, 0.75, 0.75], [1, 1.75, 1.75]]
    assert placed(tmp_path / "b", "translation") == expected


def test_levels_end_when_one_is_small(tmp_path):
    assert convert(ramp((1, 2, 1025)), tmp_path / "b", pyramid="auto") == []
    assert shapes_of(tmp_path / "b") == [(1, 2, 1025), *((1, 1, n) for n in (513, 257, 129, 65))]
    assert placed(tmp_path / "b", "scale")[-1] == [1, 2, 16]
    (warning,) = convert(ramp((3, 2)), tmp_path / "c", pyramid=9)
    assert "one voxel" in warning and shapes_of(tmp_path / "c") == [(3, 2), (2, 1), (1, 1)]


def test_levels_take_the_layout_of_the_one_before(tmp_path):
    convert(ramp((40, 50)), tmp_path / "b", pyramid=3, chunks="y=16,x=16", shards=(32, 512))
    levels = [zarr.open_array(tmp_path / "b" / path) for path in "012"]
    assert [(level.chunks, level.shards) for level in levels] == [
        ((16, 16), (32, 512)),
        ((16, 16), (32, 32)),
        ((10, 13), (10, 13)),
    ]


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_hyperstack_is_put_in_order_with_its_voxel_size(tmp_path, compression):
    values = ramp((2, 5, 3, 12, 14))
    metadata = {"axes": "TZCYX", "spacing": 2, "unit": "um", "finterval": 30}
    options = {"resolution": (2, 2), "compression": compression, "rowsperstrip": 5}
    tifffile.imwrite(tmp_path / "a.tif", values, imagej=True, metadata=metadata, **options)
    (warning,) = convert(tmp_path / "a.tif", tmp_path / "b", pyramid=2, verify=True)
    assert "(t, z, c, y, x)" in warning and axes_of(tmp_path / "b") == "tczyx"
    assert placed(tmp_path / "b", "scale") == [[30, 1, 2, 0.5, 0.5], [30, 1, 2, 1, 1]]
    assert_models_accept(tmp_path / "b")
    assert_everyone_reads(tmp_path / "b/0", values.transpose(0, 2, 1, 3, 4))

    convert(tmp_path / "a.tif", tmp_path / "c", pyramid=2, select=np.s_[1, 1::2, :2, 3:])
    assert placed(tmp_path / "c", "scale")[0] == [1, 4, 0.5, 0.5]
    assert_everyone_reads(tmp_path / "c/0", values[1, 1::2, :2, 3:].transpose(1, 0, 2, 3))


@pytest.mark.parametrize(
    "options", [{}, {"tile": (16, 16), "compression": "zlib"}], ids=["strips", "tiles"]
)
def test_the_colours_of_a_tiff_stack_become_channels(tmp_path, options):
    values = ramp((5, 20, 36, 3), "u1")
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb", metadata=None, **options)
    convert(tmp_path / "a.tif", tmp_path / "b", pyramid=2)
    assert axes_of(tmp_path / "b") == "czyx"
    assert shapes_of(tmp_path / "b") == [(3, 5, 20, 36), (3, 5, 10, 18)]
    assert_everyone_reads(tmp_path / "b/0", np.moveaxis(values, -1, 0))


@pytest.mark.parametrize(
    "layout", [{}, {"shards": (8, 6, 2)}, {"format": "zarr2"}, {"format": "n5"}], ids=str
)
def test_stored_arrays_are_put_in_order(tmp_path, layout):
    values = ramp((10, 13, 3))
    values[:4] = 0
    dims = ("y", "x", "Channel")
    hr.create(tmp_path / "a", values.shape, "u2", chunks=(4, 3, 2), dims=dims, **layout)[:] = values
    convert(tmp_path / "a", tmp_path / "b", pyramid=2)
    assert_models_accept(tmp_path / "b")
    assert_everyone_reads(tmp_path / "b/0", np.moveaxis(values, -1, 0))


@pytest.mark.parametrize(
    ("dims", "types"),
    [
        (("time", "lat", "lon"), ["time", "space", "space"]),
        (("angle", "z", "y", "x"), ["other", "space", "space", "space"]),
        (("dim_0", "dim_1", "dim_2"), ["space"] * 3),
        (("t", None, None, None), ["time", "space", "space", "space"]),
    ],
    ids=["known", "custom", "unknown", "partial"],
)
def test_axes_are_typed_by_their_names(tmp_path, dims, types):
    hr.create(tmp_path / "a", (4,) * len(dims), "f4", dims=dims, fill_value=3)
    convert(tmp_path / "a", tmp_path / "b", pyramid=2)
    assert_models_accept(tmp_path / "b")
    assert [axis["type"] for axis in entry_of(tmp_path / "b")["axes"]] == types
    assert shapes_of(tmp_path / "b")[1] == tuple(2 if kind == "space" else 4 for kind in types)
    assert zarr.open_array(tmp_path / "b/1").fill_value == 3


def test_one_level_keeps_the_axes_and_scale_of_its_image(tmp_path):
    write_image(tmp_path / "a", "cyx", (2, 16, 16), scale=[1, 3, 3])
    convert(tmp_path / "a/1", tmp_path / "b", pyramid=2)
    assert axes_of(tmp_path / "b") == "cyx"
    assert placed(tmp_path / "b", "scale") == [[1, 6, 6], [1, 12, 12]]


def test_a_part_of_a_level_keeps_its_place(tmp_path):
    paths = ("scale0/image", "scale1/image")
    entry = multiscale("cyx", (3, 16, 16), paths, [1, 3, 3])
    shift = {"type": "translation", "translation": [0, 10, 20]}
    entry["datasets"][1]["coordinateTransformations"].append(shift)
    entry["coordinateTransformations"] = [{"type": "scale", "scale": [1, 2, 2]}]
    add_levels(new_group(tmp_path / "a", {"multiscales": [entry]}), (3, 16, 16), paths)
    convert(tmp_path / "a/scale1/image", tmp_path / "b", pyramid=2, select=np.s_[1:, -4:, 1::2])
    assert placed(tmp_path / "b", "scale") == [[1, 12, 24], [1, 24, 48]]
    assert placed(tmp_path / "b", "translation") == [[0, 68, 52], [0, 74, 64]]


@pytest.mark.parametrize("member", ["labels/cells", "labels/cells/0"])
@pytest.mark.parametrize("marked", [True, False], ids=["marked", "listed"])
@pytest.mark.parametrize("root", ["a", "a.zip"])
def test_labels_that_are_taken_from_their_image_get_the_mode(tmp_path, root, member, marked):
    write_image(tmp_path / "a", "yx", (8, 8))
    write_label(tmp_path / "a", "yx", (8, 8))
    if not marked:
        del zarr.open_group(tmp_path / "a/labels/cells").attrs["image-label"]
    shutil.make_archive(tmp_path / "a", "zip", tmp_path / "a")
    convert(tmp_path / root / member, tmp_path / "b", pyramid=2)
    assert_pyramid(tmp_path / "b", ramp((8, 8)), 2, labels=True)


def test_n5_states_its_voxel_size_backwards(tmp_path):
    array = hr.create(tmp_path / "a.n5", (4, 8, 8), "u1")
    array.attrs["pixelResolution"] = {"dimensions": [4, 5, 40], "unit": "nm"}
    convert(tmp_path / "a.n5", tmp_path / "b", pyramid=2)
    assert placed(tmp_path / "b", "scale") == [[40, 5, 4], [40, 10, 8]]
    assert {axis["unit"] for axis in entry_of(tmp_path / "b")["axes"]} == {"nanometer"}


@pytest.mark.parametrize("format", ["zarr3", "zarr2"])
@pytest.mark.parametrize("levels", [2, 4])
def test_an_image_and_its_labels_get_new_levels(tmp_path, format, levels):
    source, target, old = tmp_path / "a", tmp_path / "b", ("s0", "s1", "s2")
    group = write_image(source, "czyx", (2, 6, 20, 24), old, [1, 2, 1, 1], {"lab": "ours"})
    entry = group.attrs["multiscales"][0] | {"name": "embryo"}
    shift = {"type": "translation", "translation": [0, 10, 20, 30]}
    entry["datasets"][0]["coordinateTransformations"].append(shift)
    group.attrs["multiscales"] = [entry]
    write_label(source, "zyx", (6, 20, 24), ("0",), [2, 1, 1])
    assert convert(source, target, pyramid=levels, format=format) == []
    assert_models_accept(target)
    shapes = [(6, 20, 24), (6, 10, 12), (3, 5, 6), (2, 3, 3)][:levels]
    assert shapes_of(target) == [(2, *shape) for shape in shapes]
    assert shapes_of(target / "labels/cells") == shapes
    assert set(zarr.open_group(target)) == {"labels", *(f"s{n}" for n in range(levels))}
    assert placed(target, "translation")[:2] == [[0, 10, 20, 30], [0, 10, 20.5, 30.5]]
    assert (entry_of(target)["name"], attributes_of(target)["lab"]) == ("embryo", "ours")
    assert (entry_of(target)["type"], entry_of(target / "labels/cells")["type"]) == ("mean", "mode")


def test_a_given_voxel_size_reaches_the_labels_of_every_image(tmp_path):
    new_group(tmp_path / "a", {"bioformats2raw.layout": 3})
    for series in "01":
        write_image(tmp_path / "a" / series, "zyx", (4, 16, 16))
        write_label(tmp_path / "a" / series, "yx", (2, 2), ("0",), [8, 8])
    convert(tmp_path / "a", tmp_path / "b", pyramid=3, voxel_size="4,0.5,0.5")
    assert_models_accept(tmp_path / "b")
    assert placed(tmp_path / "b/1", "scale") == [[4, 0.5, 0.5], [4, 1, 1], [4, 2, 2]]
    assert placed(tmp_path / "b/1/labels/cells", "scale") == [[4, 4], [8, 8], [8, 8]]
    assert shapes_of(tmp_path / "b/1/labels/cells") == [(2, 2), (1, 1), (1, 1)]


def test_other_levels_of_the_same_array_stay(tmp_path):
    entries = [multiscale("yx", (8, 8), ("0", "half")), multiscale("yx", (8, 8), ("0", "1"))]
    group = new_group(tmp_path / "a", {"multiscales": entries})
    add_levels(group, (8, 8))
    group.create_array("half", data=ramp((4, 4)))
    convert(tmp_path / "a", tmp_path / "b", pyramid=2)
    assert_models_accept(tmp_path / "b")
    assert set(zarr.open_group(tmp_path / "b")) == {"0", "1", "1_"}
    assert_everyone_reads(tmp_path / "b/1", ramp((8, 8))[::2, ::2])


@pytest.mark.parametrize(
    ("array", "options", "words"),
    [
        ({"shape": (9,)}, {}, "2 to 5 axes"),
        ({"shape": (2,) * 6}, {}, "2 to 5 axes"),
        ({"dims": ("t", "time", "y")}, {}, "make no OME-Zarr image"),
        ({"dims": ("y", "y", "x")}, {}, "make no OME-Zarr image"),
        ({"dtype": "c8"}, {}, "not complex64"),
        ({}, {"pyramid": 0}, "1 to 64 levels"),
        ({}, {"format": "n5"}, "n5 cannot hold"),
        ({}, {"voxel_size": "1,2"}, "2 sizes for 3 axes"),
        ({}, {"voxel_size": "1,0,1"}, "not a positive number"),
        ({}, {"voxel_size": "nan"}, "not a positive number"),
        ({}, {"voxel_size": "w=1"}, "no axis is named 'w'"),
        ({}, {"voxel_size": "z=1s"}, "no unit for the axis z"),
        ({}, {"voxel_size": "40,4,4nm"}, "only some"),
        ({"dims": ("c", "y", "x")}, {"voxel_size": "2,1,1"}, "c holds channels"),
    ],
    ids=str,
)
def test_what_cannot_be_an_image_is_refused(tmp_path, array, options, words):
    source = hr.create(tmp_path / "a", **{"shape": (4, 4, 4), "dtype": "u1", **array})
    with pytest.raises(ValueError, match=words):
        convert(source, tmp_path / "b", **{"pyramid": 2, **options})
    assert not (tmp_path / "b").exists()


def test_a_group_without_an_image_has_no_pyramid(tmp_path):
    new_group(tmp_path / "a").create_array("v", data=ramp((4, 4)))
    with pytest.raises(ValueError, match="name one of its arrays"):
        convert(tmp_path / "a", tmp_path / "b", pyramid=2)

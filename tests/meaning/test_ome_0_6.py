"""OME-Zarr 0.6 in and out, and the choice of a version."""

import io
import json

import ngff_zarr
import numpy as np
import pytest
import xarray as xr
import zarr
from PIL import Image

import cli_process
import headrace as hr
from fault_server import files
from ome_stores import (
    add_levels,
    assert_models_accept,
    attributes_of,
    convert,
    group_paths,
    multiscale,
    new_group,
    ome_of,
    ramp,
    write_image,
    write_label,
)

SHAPE = (2, 12, 16)
SPACE = [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
AXES = [{"name": "c", "type": "channel", "discrete": True}, *SPACE]
WINDOW = {"min": 0, "max": 255, "start": 0, "end": 250}
OMERO = {"channels": [{"color": color, "window": WINDOW} for color in ("0000FF", "000000")]}
TURN = [[1, 0, 0], [0, 0, -1], [0, 1, 0]]


def between(start, end, **transformation):
    return {**transformation, "input": start, "output": end}


def level(path, scale, translation):
    steps = [{"type": "scale", "scale": scale}, {"type": "translation", "translation": translation}]
    step = between({"path": path}, {"name": "own"}, type="sequence", transformations=steps)
    return {"path": path, "coordinateTransformations": [{**step, "name": f"{path} to own"}]}


def write_0_6(path, others=(), transformations=(), axes=AXES, **ome):
    """An image of two levels, whose intrinsic coordinate system is called "own"."""
    entry = {
        "name": "embryo",
        "coordinateSystems": [{"name": name, "axes": axes} for name in ("own", *others)],
        "datasets": [
            level("s0", [1, 0.5, 0.25], [0, 100, -7]),
            level("s1", [1, 1, 0.5], [0, 100.25, -6.875]),
        ],
    }
    if transformations:
        entry["coordinateTransformations"] = list(transformations)
    group = new_group(path, {"ome": {"version": "0.6", "multiscales": [entry], **ome}}, 3)
    add_levels(group, SHAPE, ("s0", "s1"), dimension_names=[axis["name"] for axis in axes])
    return path


def write_0_6_label(image, **link):
    link = between({"name": "own"}, {"name": "own", "path": "labels/cells"}, **link)
    write_0_6(image, transformations=[link])
    new_group(image / "labels", {"ome": {"version": "0.6", "labels": ["cells"]}}, 3)
    write_0_6(image / "labels/cells", **{"image-label": {}})
    return image


def edit(path, change):
    attributes = attributes_of(path)
    change(attributes["ome"])
    zarr.open_group(path).attrs.put(attributes)


@pytest.fixture
def scene(tmp_path):
    """Two images, a matrix in an array, and a displacement field."""
    root = tmp_path / "scene.zarr"
    left, right = ({"name": "own", "path": path} for path in ("left", "right"))
    steps = [
        between(left, {"name": "slide"}, type="translation", translation=[0, 5, 6]),
        between(right, left, type="affine", path="coordinateTransformations/matrix"),
    ]
    systems = [{"name": "slide", "axes": AXES}]
    ome = {"scene": {"coordinateSystems": systems, "coordinateTransformations": steps}}
    group = new_group(root, {"ome": {"version": "0.6", **ome}}, 3)
    group.create_array("coordinateTransformations/matrix", data=np.eye(3, 4))
    steps = [
        between({"name": "own"}, {"name": "atlas"}, type="rotation", rotation=TURN),
        between({"name": "own"}, {"name": "warped"}, type="displacements", path="field"),
    ]
    write_0_6(root / "left", ["atlas", "warped"], steps, omero=OMERO)
    vectors = {"name": "d", "type": "displacement", "discrete": True}
    write_0_6(root / "left/field", axes=[vectors, *SPACE])
    write_0_6_label(root / "right", type="identity")
    return root


def all_attributes(root):
    return {path.relative_to(root): attributes_of(path) for path in group_paths(root)}


def assert_valid_0_6(root):
    assert_models_accept(root)
    schemas = {"multiscales": "image", "image-label": "label", "series": "ome"}
    schemas |= {key: key for key in ("plate", "well", "scene")}
    for attributes in all_attributes(root).values():
        for key in schemas.keys() & attributes.get("ome", {}):
            assert attributes["ome"]["version"] == "0.6"
            ngff_zarr.validate(attributes, version="0.6", model=schemas[key])


def placement(path):
    """The scale and the translation of each level, as ngff-zarr reads them."""
    images = ngff_zarr.from_ngff_zarr(str(path)).images
    return [([*image.scale.values()], [*image.translation.values()]) for image in images]


def test_a_copy_of_0_6_is_the_same(scene, tmp_path):
    assert convert(scene, tmp_path / "new") == []
    assert all_attributes(tmp_path / "new") == all_attributes(scene)
    assert_valid_0_6(tmp_path / "new")


def test_a_new_pyramid_keeps_all_else(scene, tmp_path):
    new = tmp_path / "new"
    assert convert(scene, new, pyramid=3) == []
    assert_valid_0_6(new)
    for path in ("", "left/field"):
        assert attributes_of(new / path) == attributes_of(scene / path)
    (before,), (after,) = (ome_of(root / "left")["multiscales"] for root in (scene, new))
    for key in ("name", "coordinateSystems", "coordinateTransformations"):
        assert after[key] == before[key]
    assert after["datasets"][0] == before["datasets"][0]
    for image in ("left", "right/labels/cells"):
        assert placement(new / image)[2] == ([1, 2, 1], [0, 100.75, -6.625])


def test_another_voxel_size_under_a_transformation_is_told(scene, tmp_path):
    (warning,) = convert(scene / "left", tmp_path / "new", pyramid=1, voxel_size="y=1nm,x=1nm")
    assert "now apply to the new voxel size" in warning
    own, atlas, _ = ome_of(tmp_path / "new")["multiscales"][0]["coordinateSystems"]
    assert (own["axes"][1]["unit"], atlas["axes"][1]["unit"]) == ("nanometer", "micrometer")


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_scale_and_translation_go_down_exactly(tmp_path, version):
    old, new = write_0_6(tmp_path / "old", omero=OMERO), tmp_path / "new"
    assert convert(old, new, ome_version=version) == []
    assert_models_accept(new)
    ngff_zarr.validate(attributes_of(new), version=version)
    assert placement(new) == placement(old)
    assert "0.6" not in json.dumps(attributes_of(new))


@pytest.mark.parametrize("options", [{"format": "zarr2"}, {"ome_version": "0.5"}], ids=str)
def test_what_only_0_6_holds_is_named_and_comes_back(scene, tmp_path, options):
    down, up = tmp_path / "down", tmp_path / "up"
    scenes, systems = sorted(convert(scene, down, **options), key=lambda text: "/left" in text)
    assert "has no scenes" in scenes and "'atlas', 'warped'" in systems
    assert_models_accept(down)
    assert placement(down / "left") == placement(scene / "left")

    assert convert(down, up, ome_version="0.6") == []
    assert_valid_0_6(up)
    assert ome_of(up) == ome_of(scene)
    for image in ("left", "right"):
        (before,), (after,) = (ome_of(root / image)["multiscales"] for root in (scene, up))
        assert {**after, "datasets": 0} == {**before, "datasets": 0}


def test_what_would_be_misplaced_before_0_6_is_refused(tmp_path):
    def shear(ome):
        (step,) = ome["multiscales"][0]["datasets"][1]["coordinateTransformations"]
        step["transformations"][0] = {"type": "rotation", "rotation": TURN}

    edit(write_0_6(tmp_path / "turned"), shear)
    write_0_6_label(tmp_path / "shifted", type="translation", translation=[0, 3, 3])
    for name, words in [("turned", "no scale or translation"), ("shifted", "aligns labels/cells")]:
        with pytest.raises(hr.Error, match=f"{words}.*--ome-version 0.6"):
            hr.copy(tmp_path / name, tmp_path / f"{name}.zarr", ome_version="0.5")
        assert not (tmp_path / f"{name}.zarr").exists()
        convert(tmp_path / name, tmp_path / f"{name}.zarr", ome_version="0.6")
        assert all_attributes(tmp_path / f"{name}.zarr") == all_attributes(tmp_path / name)


def test_a_plate_becomes_0_6(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    wells = [{"path": "B/2", "rowIndex": 0, "columnIndex": 0}]
    plate = {"rows": [{"name": "B"}], "columns": [{"name": "2"}], "wells": wells, "version": "0.4"}
    new_group(old, {"plate": plate, "bioformats2raw.layout": 3}).create_group("B")
    new_group(old / "B/2", {"well": {"images": [{"path": "0"}], "version": "0.4"}})
    new_group(old / "OME", {"series": ["B/2/0"]})
    write_image(old / "B/2/0", "cyx", SHAPE, attributes={"omero": {**OMERO, "version": "0.4"}})
    write_label(old / "B/2/0", "yx", SHAPE[1:])
    assert convert(old, new, ome_version="0.6") == []
    assert_valid_0_6(new)
    assert ome_of(new / "B/2/0/labels") == {"version": "0.6", "labels": ["cells"]}
    assert not any('"0.5"' in file.read_text() for file in new.rglob("zarr.json"))


def test_the_scale_that_all_levels_share_becomes_their_own(tmp_path):
    entry = multiscale("yx", (6, 6))
    entry["coordinateTransformations"] = [
        {"type": "scale", "scale": [3, 5]},
        {"type": "translation", "translation": [10, 20]},
    ]
    add_levels(new_group(tmp_path / "old", {"multiscales": [entry]}), (6, 6))
    assert convert(tmp_path / "old", tmp_path / "new", ome_version="0.6") == []
    assert_valid_0_6(tmp_path / "new")
    assert placement(tmp_path / "new") == [([3, 5], [10, 20]), ([6, 10], [10, 20])]


def test_a_mirrored_axis_cannot_be_0_6(tmp_path):
    write_image(tmp_path / "old", "yx", (6, 6), scale=[-1.0, 1.0])
    with pytest.raises(hr.Error, match=r"not positive. Use --ome-version 0.5"):
        hr.copy(tmp_path / "old", tmp_path / "new", ome_version="0.6")
    assert convert(tmp_path / "old", tmp_path / "new", ome_version="0.5") == []


@pytest.mark.parametrize(("version", "warnings"), [("0.6rc0", 0), ("0.6.dev3", 1)])
def test_a_draft_becomes_the_release(tmp_path, version, warnings):
    def as_draft(ome):
        ome["version"] = version
        for dataset in ome["multiscales"][0]["datasets"]:
            dataset["coordinateTransformations"][0].update(input=dataset["path"], output="own")

    part = {"transformation": {"type": "identity"}, "input_axes": [0, 1, 2]}
    part["output_axes"] = part["input_axes"]
    step = between("own", "atlas", type="byDimension", transformations=[part])
    edit(write_0_6(tmp_path / "old", ["atlas"], [step]), as_draft)
    assert len(convert(tmp_path / "old", tmp_path / "new")) == warnings
    assert_valid_0_6(tmp_path / "new")


@pytest.mark.parametrize("version", ["0.4", "0.5", "0.6"])
def test_an_array_becomes_an_image_of_any_version(tmp_path, version):
    new = tmp_path / "new"
    convert(ramp((8, 8)), new, pyramid=2, voxel_size="y=2um,x=2um", ome_version=version)
    assert (new / ".zgroup").exists() == (version == "0.4")
    ngff_zarr.validate(attributes_of(new), version=version, strict=True)
    assert_models_accept(new)
    assert placement(new) == [([2, 2], [0, 0]), ([4, 4], [1, 1])]


def test_one_level_of_0_6_keeps_its_version_and_place(scene, tmp_path):
    (warning,) = convert(scene / "left/s1", tmp_path / "new", pyramid=1)
    assert "other coordinate systems, which are left out" in warning
    assert_valid_0_6(tmp_path / "new")
    assert placement(tmp_path / "new") == placement(scene / "left")[1:]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("image new --ome-version 0.7", "Use 0.4, 0.5 or 0.6"),
        ("image new --ome-version 0.4 --format zarr3", "Leave the format out"),
        ("image new --ome-version 0.6 --format zarr2", "Leave the format out"),
        ("image new.n5 --ome-version 0.5", "ends in .zarr"),
        ("image new --ome-version 0.4 --shards 1,16,16", "has no shards"),
        ("plain new --ome-version 0.6", "holds no OME-Zarr"),
        ("image/s0 new --ome-version 0.6", "Add --pyramid"),
    ],
)
def test_a_version_that_cannot_be_had_is_a_usage_error(tmp_path, in_tmp_path, arguments, words):
    write_0_6(tmp_path / "image")
    new_group(tmp_path / "plain")
    assert words in cli_process.refused(f"copy {arguments}", 2)


def test_all_that_transformations_name_is_found_without_a_listing(scene, serve):
    with pytest.warns(hr.HeadraceWarning, match="cannot be listed"):
        found = list(hr.open(serve(files(scene)).url).members())
    assert found == list(hr.open(scene).members())


def test_the_tools_read_0_6(scene, tmp_path):
    assert (
        json.loads(cli_process.run(f"info {scene} --json").stdout)["kind"] == "OME-Zarr 0.6 scene"
    )

    def show_first_channel(ome):
        ome["omero"]["channels"][1]["active"] = False

    edit(scene / "left", show_first_channel)
    picture = np.asarray(Image.open(io.BytesIO(hr.preview(scene / "left").png)))
    assert picture.shape == (12, 16, 3) and picture.max(axis=(0, 1)).tolist() == [0, 0, 255]

    cli_process.run(f"resave {scene} {tmp_path}/new --cc0")
    assert_valid_0_6(tmp_path / "new")
    assert zarr.open_array(tmp_path / "new/left/s0").shards is not None


def test_xarray_names_levels_after_the_intrinsic_axes(tmp_path):
    def put_another_first(ome):
        other = {"name": "first", "axes": [{"name": name} for name in "uvw"]}
        ome["multiscales"][0]["coordinateSystems"].insert(0, other)

    edit(write_0_6(tmp_path), put_another_first)
    add_levels(zarr.open_group(tmp_path), SHAPE, ("s0", "s1"), overwrite=True)
    assert xr.open_dataset(tmp_path, engine="headrace")["s0"].dims == ("c", "y", "x")

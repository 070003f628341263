"""OME-Zarr from each version to 0.5 and 0.4."""

import json

import pytest
import zarr

import headrace as hr
from ome_stores import (
    add_levels,
    assert_models_accept,
    assert_schemas_accept,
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
from peers import assert_everyone_reads

WINDOW = {"min": 0, "max": 255, "start": 0, "end": 9}
OMERO = {"version": "0.4", "channels": [{"color": "FF0000", "window": WINDOW, "gain": 2}]}


@pytest.fixture
def plate(tmp_path):
    root = tmp_path / "plate.zarr"
    wells = [{"path": "B/2", "rowIndex": 1, "columnIndex": 0, "dose": 5}]
    layout = {"rows": [{"name": "A"}, {"name": "B"}], "columns": [{"name": "2"}], "wells": wells}
    new_group(root, {"plate": {**layout, "version": "0.4"}, "bioformats2raw.layout": 3, "lab": 1})
    new_group(root / "B", {"treated": True})
    new_group(root / "B/2", {"well": {"images": [{"path": "0"}], "version": "0.4"}})
    new_group(root / "OME", {"series": ["B/2/0"]})
    (root / "OME/METADATA.ome.xml").write_text("<OME/>")
    extra = {"omero": OMERO, "_creator": {"name": "x"}}
    write_image(root / "B/2/0", "cyx", (1, 9, 12), attributes=extra, fill_value=7)
    write_label(root / "B/2/0", "yx", (9, 12))
    return root


def test_a_plate_becomes_0_5(plate, tmp_path):
    target = tmp_path / "new.zarr"
    assert convert(plate, target) == []
    assert_models_accept(target)
    assert attributes_of(target).keys() == {"ome", "lab"}
    assert ome_of(target).keys() == {"version", "plate", "bioformats2raw.layout"}
    assert attributes_of(target / "B") == {"treated": True}
    assert ome_of(target / "OME") == {"version": "0.5", "series": ["B/2/0"]}
    assert ome_of(target / "B/2/0/labels") == {"version": "0.5", "labels": ["cells"]}
    assert attributes_of(target / "B/2/0")["_creator"] == {"name": "x"}
    assert not any('"0.4"' in file.read_text() for file in target.rglob("zarr.json"))
    assert (target / "OME/METADATA.ome.xml").read_text() == "<OME/>"
    level = zarr.open_array(target / "B/2/0/1")
    assert (level.fill_value, level.metadata.dimension_names) == (7, ("c", "y", "x"))
    assert level.attrs == {}
    assert_everyone_reads(target / "B/2/0/0", ramp((1, 9, 12)))


def test_both_versions_pass_the_schemas(plate, tmp_path, shared):
    convert(plate, tmp_path / "new")
    convert(tmp_path / "new", tmp_path / "old", format="zarr2")
    assert_schemas_accept(tmp_path / "new", shared)
    assert_schemas_accept(tmp_path / "old", shared)


@pytest.mark.parametrize("through", ["zarr3", "n5"])
def test_a_round_trip_loses_no_attribute(plate, tmp_path, through):
    convert(plate, tmp_path / "new", format=through)
    assert convert(tmp_path / "new", tmp_path / "back", format="zarr2") == []
    for path in group_paths(plate):
        assert attributes_of(tmp_path / "back" / path.relative_to(plate)) == attributes_of(path)
    assert_models_accept(tmp_path / "back")
    assert (tmp_path / "back/B/2/0/0/0/0/0").is_file()
    assert_everyone_reads(tmp_path / "back/B/2/0/0", ramp((1, 9, 12)))


@pytest.mark.parametrize("format", ["zarr3", "zarr2"])
@pytest.mark.parametrize(("version", "axes"), [("0.1", None), ("0.2", None), ("0.3", "zyx")])
def test_old_versions_get_axes_and_scales(tmp_path, version, axes, format):
    shape = (3, 11, 13) if axes else (1, 2, 3, 11, 13)
    entry = {"version": version, "datasets": [{"path": path} for path in "0123"]}
    entry |= {"axes": list(axes)} if axes else {}
    add_levels(new_group(tmp_path / "old", {"multiscales": [entry]}), shape, "0123")
    assert convert(tmp_path / "old", tmp_path / "new", format=format) == []
    assert_models_accept(tmp_path / "new")
    made = ome_of(tmp_path / "new")["multiscales"][0]
    expected = multiscale(axes or "tczyx", shape, "0123")
    assert (made["axes"], made["datasets"]) == (expected["axes"], expected["datasets"])


def test_old_wells_get_their_indexes(plate, tmp_path):
    attributes = attributes_of(plate)
    attributes["plate"] |= {"version": "0.2", "wells": [{"path": "B/2"}]}
    (plate / ".zattrs").write_text(json.dumps(attributes))
    assert convert(plate, tmp_path / "new") == []
    wells = ome_of(tmp_path / "new")["plate"]["wells"]
    assert wells == [{"path": "B/2", "rowIndex": 1, "columnIndex": 0}]


def test_every_entry_of_multiscales_is_converted(tmp_path):
    entries = [multiscale("zyx", (2, 8, 8)), multiscale("yx", (8, 8), ("flat/0", "flat/1"))]
    group = new_group(tmp_path / "old", {"multiscales": entries})
    add_levels(group, (2, 8, 8))
    add_levels(group, (8, 8), ("flat/0", "flat/1"))
    assert convert(tmp_path / "old", tmp_path / "new") == []
    assert_models_accept(tmp_path / "new")
    assert not any("version" in entry for entry in ome_of(tmp_path / "new")["multiscales"])
    assert zarr.open_array(tmp_path / "new/flat/1").metadata.dimension_names == ("y", "x")


def test_unknown_keys_of_0_5_survive_in_0_4(tmp_path):
    entry = multiscale("yx", (4, 4))
    ome = {"version": "0.5", "multiscales": [entry], "_creator": "inner", "note": 1}
    add_levels(new_group(tmp_path / "new", {"ome": ome, "_creator": "outer"}, 3), (4, 4))
    (warning,) = convert(tmp_path / "new", tmp_path / "old", format="zarr2")
    assert "original__creator" in warning
    assert attributes_of(tmp_path / "old") == {
        "multiscales": [entry],
        "_creator": "inner",
        "note": 1,
        "original__creator": "outer",
    }


@pytest.mark.parametrize(
    "attributes",
    [
        {"labels": ["cat", "dog"], "series": ["a"], "plate": "P1", "well": {"depth": 3}},
        {"multiscales": [{"datasets": [{"path": "sub"}]}], "ome": 4},
        {"multiscales": "yes"},
    ],
    ids=["words", "groups", "text"],
)
def test_other_uses_of_the_same_words_are_left_alone(tmp_path, attributes):
    new_group(tmp_path / "old", attributes).create_group("sub")
    assert convert(tmp_path / "old", tmp_path / "new") == []
    assert attributes_of(tmp_path / "new") == attributes


FAULTS = {
    "no such array": lambda entry: entry["datasets"].append({"path": "2"}),
    "has 3 axes": lambda entry: entry["axes"].insert(0, {"name": "z", "type": "space"}),
    "without a scale": lambda entry: entry["datasets"][1].pop("coordinateTransformations"),
    "without a type": lambda entry: [axis.pop("type") for axis in entry["axes"]],
    "states no axes": lambda entry: entry.pop("axes"),
    "not as OME-Zarr allows": lambda entry: entry.update(axes=7),
    "other than a scale": lambda entry: entry.update(coordinateTransformations={"type": 1}),
    "0.9 is not known": lambda entry: entry.update(version="0.9"),
    "dialect": lambda entry: entry.update(version="0.4-dev"),
}


@pytest.mark.parametrize("words", FAULTS)
def test_an_imperfect_image_converts_with_a_warning(tmp_path, words):
    entry = multiscale("yx", (6, 6))
    FAULTS[words](entry)
    add_levels(new_group(tmp_path / "old", {"multiscales": [entry]}), (6, 6))
    assert any(words in warning for warning in convert(tmp_path / "old", tmp_path / "new"))
    assert_everyone_reads(tmp_path / "new/0", ramp((6, 6)))


def test_a_fault_of_many_wells_is_told_once(tmp_path):
    wells = [{"path": f"A/{n}", "rowIndex": 0, "columnIndex": n} for n in range(50)]
    new_group(tmp_path / "old", {"plate": {"wells": wells}})
    (warning,) = convert(tmp_path / "old", tmp_path / "new")
    assert "old/A/0 (and 49 more): is listed as a well" in warning


def mutations(value):
    """Every way to put something else in one place."""
    yield from (None, 0, "..", [], {}, [None], [[]])
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for changed in mutations(value[key]):
                copy = value.copy()
                copy[key] = changed
                yield copy


@pytest.mark.filterwarnings("ignore::headrace.HeadraceWarning")
@pytest.mark.parametrize(
    "options", [{}, {"format": "zarr2", "pyramid": 2, "voxel_size": 2}], ids=str
)
def test_no_damaged_attribute_is_more_than_an_error(plate, tmp_path, options):
    planned = 0
    for first, path in enumerate(group_paths(plate), len(options)):
        original = attributes_of(path)
        for attributes in list(mutations(original))[first::12]:
            if not isinstance(attributes, dict):
                continue
            (path / ".zattrs").write_text(json.dumps(attributes))
            try:
                hr.plan(plate, tmp_path / "new", **options)
                planned += 1
            except hr.Error as error:
                assert "pyramid" in options and "plate.zarr" in str(error)
        (path / ".zattrs").write_text(json.dumps(original))
    assert planned > 40


def test_a_series_list_without_a_group_becomes_one(plate, tmp_path):
    (plate / "OME/.zgroup").unlink()
    convert(plate, tmp_path / "b")
    assert ome_of(tmp_path / "b/OME") == {"version": "0.5", "series": ["B/2/0"]}
    assert {file.name for file in (tmp_path / "b/OME").iterdir()} == {
        "zarr.json",
        "METADATA.ome.xml",
    }


def test_an_attribute_called_ome_is_set_aside_with_a_warning(tmp_path):
    write_image(tmp_path / "a", "yx", (4, 4), attributes={"ome": "<OME/>"})
    (warning,) = convert(tmp_path / "a", tmp_path / "b")
    assert "original_ome" in warning and attributes_of(tmp_path / "b")["original_ome"] == "<OME/>"

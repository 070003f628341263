"""Every public hierarchy, into both versions of Zarr."""

import json

import pytest
import xarray as xr
import zarr

import headrace as hr
from ome_stores import NODE_FILES, assert_models_accept, assert_schemas_accept, convert
from peers import needs_recent_zarr
from test_corpus_all import digest

pytestmark = pytest.mark.filterwarnings("ignore")

KINDS = {
    "ome-image": 9,
    "ome-plate": 2,
    "bioformats2raw": 2,
    "xarray": 3,
    "vcz": 3,
    "n5": 4,
    "netcdf": 3,
}


def entries(shared, name):
    return [json.loads(line) for line in (shared / "corpus" / name).read_text().splitlines()]


def check_values(shared, group, target):
    prefix = group["path"] + "/"
    arrays = [
        entry for entry in entries(shared, "arrays.jsonl") if entry["path"].startswith(prefix)
    ]
    root = zarr.open_group(target, mode="r")
    copied = [node for _, node in root.members(max_depth=None) if isinstance(node, zarr.Array)]
    assert arrays and len(copied) == group["arrays"]
    for entry in arrays:
        path = entry["path"].removeprefix(prefix)
        assert digest(root[path][...]) == entry["sha256"], entry["path"]


def check_side_files(source, target):
    for file in source.rglob("*"):
        in_array = any((up / ".zarray").exists() for up in file.parents)
        if file.is_file() and file.name not in NODE_FILES and not in_array:
            assert (target / file.relative_to(source)).read_bytes() == file.read_bytes()


def check_datasets(source, target, kind, refused):
    """With `refused`, there are groups of the source that xarray cannot read."""
    nested = [
        path for path, node in hr.open(source).members().items() if isinstance(node, hr.Group)
    ]
    for group in (None, *nested):
        for options in ({}, {"decode_cf": False}):
            engine = "netcdf4" if kind == "netcdf" else "zarr"
            try:
                expected = xr.load_dataset(source, engine=engine, group=group, **options)
            except (KeyError, AttributeError, ValueError, RuntimeError):
                if refused:
                    continue
                raise
            copied = xr.load_dataset(
                target, engine="zarr", group=group, consolidated=True, **options
            )
            # xarray hides these in any Zarr group.
            for hidden in [name for name in expected.attrs if name.lower().startswith("_nc")]:
                stored = zarr.open_group(target, path=group, mode="r").attrs[hidden]
                assert stored == expected.attrs.pop(hidden).tolist()
            xr.testing.assert_identical(copied, expected)


@pytest.mark.parametrize("format", ["zarr3", "zarr2"])
@pytest.mark.parametrize("kind", KINDS)
def test_each_hierarchy_converts(shared, tmp_path, kind, format):
    if kind == "netcdf":
        needs_recent_zarr()
    groups = [group for group in entries(shared, "groups.jsonl") if group["kind"] == kind]
    assert len(groups) == KINDS[kind]
    for number, group in enumerate(groups):
        source, target = shared / "corpus" / group["path"], tmp_path / str(number)
        warned = convert(source, target, format=format)
        check_values(shared, group, target)
        note = group.get("note", "")
        if kind in ("xarray", "vcz", "netcdf"):
            check_datasets(source, target, kind, "refuses" in note)
        elif "fails the official schema" in note:
            assert warned
        elif kind != "n5":
            assert warned == [] or "Legacy" in note
            assert_schemas_accept(target, shared)
            assert_models_accept(target)
            check_side_files(source, target)

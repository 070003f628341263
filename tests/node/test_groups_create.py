"""Making and changing groups, as zarr-python then sees them."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import zarr
from numpy.testing import assert_array_equal

import headrace as hr
from group_samples import VALUES, consolidate, write_sample

VERSIONS = pytest.mark.parametrize("version", [2, 3])


def seen_by_zarr(path, consolidated=False):
    root = zarr.open_group(path, mode="r", use_consolidated=consolidated)
    nodes = {"": root, **dict(root.members(max_depth=None))}
    return {name: (getattr(node, "shape", None), dict(node.attrs)) for name, node in nodes.items()}


@VERSIONS
def test_groups_between_are_made_in_the_format_of_the_one_above(tmp_path, version):
    path = tmp_path / "g.zarr"
    group = hr.create_group(path, attrs={"a": 1, "b": 2}, format=f"zarr{version}")
    hr.create(path / "p/q/x", (4, 6), "u2")[...] = VALUES
    hr.copy(VALUES, path / "r/y")
    hr.create_group(path / "s/t", attrs={"c": 3})
    group.create_group("u").create_array("v/z", (2,), "f4", attrs={"d": 4})
    del group.attrs["a"]
    hr.open(path, "r+")["p"].attrs["e"] = 5
    assert seen_by_zarr(path) == {
        **{name: (None, {}) for name in ("p/q", "r", "s", "u", "u/v")},
        "": (None, {"b": 2}),
        "p": (None, {"e": 5}),
        "p/q/x": ((4, 6), {}),
        "r/y": ((4, 6), {}),
        "s/t": (None, {"c": 3}),
        "u/v/z": ((2,), {"d": 4}),
    }
    assert_array_equal(zarr.open_group(path, zarr_format=version)["p/q/x"][...], VALUES)


def test_under_no_group_nothing_more_is_made(tmp_path):
    hr.create(tmp_path / "g.zarr/a/x", (2,), "u1")
    assert os.listdir(tmp_path / "g.zarr") == ["a"] and os.listdir(tmp_path / "g.zarr/a") == ["x"]
    # The group may come afterwards.
    assert list(hr.create_group(tmp_path / "g.zarr").members()) == ["a", "a/x"]


def test_another_format_than_the_groups_gives_a_warning(tmp_path):
    hr.create_group(tmp_path / "g.zarr", format="zarr2")
    with pytest.warns(hr.HeadraceWarning, match="is zarr3 in a group that is zarr2"):
        hr.create(tmp_path / "g.zarr/x", (2,), "u1", format="zarr3")
    assert hr.open(tmp_path / "g.zarr")["x"].format == "zarr3"


def test_n5(tmp_path):
    group = hr.create_group(tmp_path / "g", attrs={"a": 1}, format="n5")
    assert hr.create(tmp_path / "g/raw/s0", (2,), "u1").format == "n5"
    group["raw"].attrs["scales"] = [1]
    assert json.loads((tmp_path / "g/attributes.json").read_text()) == {"a": 1, "n5": "2.0.0"}
    assert hr.open(tmp_path / "g/raw").attrs == {"scales": [1]}
    for attrs in ({"n5": "9"}, {"dimensions": [1], "blockSize": [1]}):
        with pytest.raises(ValueError, match="N5 keeps"):
            group.attrs.update(attrs)
        with pytest.raises(ValueError, match="N5 keeps"):
            group.create_group("other", attrs=attrs)


def test_what_is_there_is_replaced_only_on_request(tmp_path):
    path = write_sample(tmp_path / "g.zarr")
    for name in ("", "2"):
        with pytest.raises(FileExistsError, match="Use overwrite"):
            hr.create_group(path / name)
    hr.create_group(path, attrs={"new": 1}, format="zarr2", overwrite=True)
    assert sorted(os.listdir(path)) == [".zattrs", ".zgroup"]

    (tmp_path / "papers").mkdir()
    (tmp_path / "papers/thesis.txt").touch()
    for overwrite in (False, True):
        with pytest.raises(FileExistsError, match="left alone"):
            hr.create_group(tmp_path / "papers", overwrite=overwrite)


def test_wrong_requests_change_nothing(tmp_path):
    path = write_sample(tmp_path / "g.zarr")
    before = sorted(tmp_path.rglob("*"))
    group = hr.open(path)
    for change in (
        lambda: group.attrs.update(a=1),
        lambda: group.create_group("b"),
        lambda: group["2"].resize((1, 1)),
    ):
        with pytest.raises(PermissionError, match="read-only"):
            change()
    for name in ("../x", "", "/"):
        with pytest.raises(ValueError, match="no path below"):
            hr.open(path, "r+").create_array(name, (1,), "u1", overwrite=True)
    for name, format in (("a.npy", None), ("a.nc", None), ("a", "hdf5")):
        with pytest.raises(ValueError):
            hr.create_group(tmp_path / name, format=format)
    assert sorted(tmp_path.rglob("*")) == before


@VERSIONS
def test_changes_reach_consolidated_metadata(tmp_path, version):
    path = write_sample(tmp_path / "g.zarr", version)
    shutil.copytree(path, tmp_path / "other.zarr")
    group = hr.open(consolidate(path), "r+")
    group["a/x"].resize((9, 6))
    hr.open(path / "2", "r+").attrs["unit"] = "K"
    group.attrs["title"] = "new"
    group["empty"].attrs["k"] = 1
    group.create_array("p/q/x", (3,), "u1")
    group.create_group("a/b", overwrite=True)
    hr.copy(tmp_path / "other.zarr", path / "empty/copied")
    own = seen_by_zarr(path)
    assert own["a/x"][0] == (9, 6) and "empty/copied/a/b/deep" in own and "a/b/deep" not in own
    assert seen_by_zarr(path, consolidated=True) == own


@VERSIONS
def test_threads_make_arrays_in_one_group(tmp_path, version):
    path = consolidate(write_sample(tmp_path / "g.zarr", version))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: hr.create(path / f"p/q/{n}", (n,), "u1"), range(8)))
    seen = seen_by_zarr(path, consolidated=True)
    assert [seen[f"p/q/{n}"][0] for n in range(8)] == [(n,) for n in range(8)]


def test_in_memory(tmp_path):
    url = f"memory://{tmp_path.name}"
    group = hr.create_group(url, format="zarr2")
    group.create_array("a/x", (4, 6), "u2", chunks=(2, 2))
    array = group["a"]["x"]
    array[...] = VALUES
    array.resize((1, 6))
    array.resize((4, 6))
    assert hr.open(f"{url}/a/x")[...].sum() == VALUES[0].sum()

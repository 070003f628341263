"""Opening groups of every format, and finding their members."""

import json
import os
import pickle
import shutil
import zipfile
from collections.abc import Mapping

import h5py
import netCDF4
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

import headrace as hr
from group_samples import (
    ARRAYS,
    NODES,
    VALUES,
    arrays_in,
    consolidate,
    edit,
    leave_unfinished,
    write_many,
    write_sample,
)


def write_hdf5(path):
    with h5py.File(path, "w", track_order=True) as file:
        file.attrs["title"] = "t"
        for name in ARRAYS:
            file.create_dataset(name, data=VALUES, chunks=(2, 3)).attrs["name"] = name
        file["a"].attrs["n"] = 1
        file.create_group("empty")
    return path


def write_n5(path):
    for name in ARRAYS:
        hr.create(path / name, (4, 6), "u2", format="n5", attrs={"name": name})[...] = VALUES
    (path / "attributes.json").write_text('{"n5": "2.0.0", "title": "t"}')
    (path / "a/attributes.json").write_text('{"n": 1}')
    (path / "empty").mkdir()
    return path


def zipped(folder):
    return shutil.make_archive(folder, "zip", folder.parent, folder.name)


WRITERS = {
    "zarr2": lambda folder: write_sample(folder / "g.zarr", 2),
    "zarr3": lambda folder: write_sample(folder / "g.zarr", 3),
    "n5": lambda folder: write_n5(folder / "g.n5"),
    "n5 by another name": lambda folder: write_n5(folder / "g"),
    "hdf5": lambda folder: write_hdf5(folder / "g.h5"),
    "zarr2 in a zip": lambda folder: zipped(write_sample(folder / "g.zarr", 2)),
    "zarr3 in a zip": lambda folder: zipped(write_sample(folder / "g.zarr", 3)),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_group_is_a_mapping_of_its_members(tmp_path, kind):
    group = hr.open(WRITERS[kind](tmp_path))
    assert isinstance(group, hr.Group) and isinstance(group, Mapping)
    assert (group.format, group.attrs) == (kind.split()[0], {"title": "t"})
    assert list(group) == list(dict(group.items())) == ["2", "10", "a", "empty"]
    assert len(group) == len(group.values()) == 4
    assert list(group.members()) == NODES
    assert list(group.members(2)) == [path for path in NODES if path != "a/b/deep"]
    assert group.members(0) == {}
    assert group["a"].attrs == {"n": 1}
    assert group["empty"] and list(group["empty"]) == []
    for array in (group["a/b/deep"], group["/a/"]["b"]["./deep"], group.members()["a/b/deep"]):
        for same in (array, pickle.loads(pickle.dumps(array))):
            assert_array_equal(same[...], VALUES)
            assert same.attrs == {"name": "a/b/deep"}
    assert list(pickle.loads(pickle.dumps(group["a/b"]))) == ["deep"]

    assert "a/x" in group and "a/b" in group and 2 not in group
    for path in ("b", "a/y", "a/x/0", "a/x/c", "zarr.json", "..", "a/../2", "a\0"):
        assert path not in group and group.get(path) is None
        with pytest.raises(KeyError) as raised:
            group[path]
        assert isinstance(raised.value, hr.Error)
    with pytest.raises(hr.InvalidTypeError):
        group[0]


def test_every_hierarchy_of_the_corpus_has_its_arrays(shared):
    corpus = shared / "corpus"
    known = [json.loads(line) for line in (corpus / "arrays.jsonl").read_text().splitlines()]
    for line in (corpus / "groups.jsonl").read_text().splitlines():
        entry = json.loads(line)
        members = hr.open(corpus / entry["path"]).members()
        found = {f"{entry['path']}/{p}": n for p, n in members.items() if isinstance(n, hr.Array)}
        assert len(found) == entry["arrays"], entry["path"]
        for array in known:
            if array["path"].startswith(entry["path"] + "/"):
                assert list(found[array["path"]].shape) == array["shape"]


@pytest.mark.parametrize("format", ["NETCDF4", "NETCDF3_64BIT_OFFSET"])
def test_netcdf_keeps_the_order_of_its_variables(tmp_path, format):
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format=format) as file:
        file.title = "t"
        file.createDimension("y", None)
        file.createDimension("x", 6)
        for name in "cab":
            file.createVariable(name, "i4", ("y", "x"))[:] = VALUES + ord(name)
    group = hr.open(tmp_path / "a.nc")
    assert (group.format, group.attrs, list(group)) == ("netcdf", {"title": "t"}, ["c", "a", "b"])
    for name, array in group.items():
        assert array.dims == ("y", "x")
        assert_array_equal(array[...], VALUES + ord(name))
    with pytest.raises(PermissionError, match="can only be read"):
        hr.open(tmp_path / "a.nc", "r+")


def test_a_name_in_a_file_cannot_lead_outside_a_copy(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createVariable("abcv", "i4")
    (tmp_path / "a.nc").write_bytes((tmp_path / "a.nc").read_bytes().replace(b"abcv", b"../v"))
    with pytest.raises(hr.UnsupportedError, match=r"'\.\./v', which cannot be part of a path"):
        hr.copy(tmp_path / "a.nc", tmp_path / "out.zarr")
    assert os.listdir(tmp_path) == ["a.nc"]


def test_npz_and_other_archives_without_a_group(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", x=VALUES, **{"sub/y": VALUES + 1})
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive:
        archive.write(write_hdf5(tmp_path / "g.h5"), "g.h5")
        archive.writestr("notes/read.txt", "notes")
    group = hr.open(tmp_path / "a.npz")
    assert list(group) == ["g.h5", "sub", "x"]
    assert_array_equal(group["sub/y"][...], VALUES + 1)
    assert_array_equal(group["g.h5/a/x"][...], VALUES)
    assert_array_equal(pickle.loads(pickle.dumps(group.members()["x"]))[...], VALUES)

    np.savez(tmp_path / "none.npz")
    assert list(hr.open(tmp_path / "none.npz")) == []
    with zipfile.ZipFile(tmp_path / "text.zip", "w") as archive:
        archive.writestr("read.txt", "notes")
    with pytest.raises(FileNotFoundError, match="holds no array or group"):
        hr.open(tmp_path / "text.zip")


def test_a_folder_without_metadata_is_a_group_if_it_leads_to_arrays(tmp_path):
    path = write_sample(tmp_path / "g.zarr", 2)
    for name in (".zgroup", "a/.zgroup", "a/b/.zgroup"):
        (path / name).unlink()
    (path / "notes/more").mkdir(parents=True)
    (path / "notes/attributes.json").write_text("{}")
    group = hr.open(path)
    assert (group.format, group.attrs) == ("zarr2", {"title": "t"})
    assert list(group.members()) == NODES and "notes" not in group
    assert group["a"].attrs == hr.open(path / "a").attrs == {"n": 1}
    for other in (path / "notes", path / "a/x/0.0/y", tmp_path):
        with pytest.raises(FileNotFoundError):
            hr.open(other)


def test_n5_needs_no_attributes_but_chunk_folders_are_no_groups(tmp_path):
    hr.create(tmp_path / "volume/raw/s0", (4, 6), "u2", format="n5")[...] = VALUES
    group = hr.open(tmp_path / "volume")
    assert (group.format, list(group.members())) == ("n5", ["raw", "raw/s0"])
    (tmp_path / "volume").rename(tmp_path / "v.n5")
    with pytest.raises(FileNotFoundError):
        hr.open(tmp_path / "v.n5/raw/s0/0")


@pytest.mark.posix("makes a symbolic link")
def test_links_that_lead_back_are_left_out(tmp_path):
    path = write_sample(tmp_path / "g.zarr")
    (path / "a/b/up").symlink_to(path / "a")
    (path / "a/out").symlink_to(tmp_path)
    (path / "alias").symlink_to(path / "a/x")
    with pytest.warns(hr.HeadraceWarning, match="a link to a folder that holds it"):
        assert arrays_in(hr.open(path)) == [*ARRAYS, "alias"]

    with h5py.File(write_hdf5(tmp_path / "g.h5"), "a") as file:
        file["a/b/hard"] = file["a"]
        file["a/b/soft"] = h5py.SoftLink("/")
    assert list(hr.open(tmp_path / "g.h5").members()) == NODES


def with_unknown_codec(folder):
    edit(write_sample(folder / "g.zarr") / "10/zarr.json", codecs=[{"name": "bytes"}, "zfp9"])
    return folder / "g.zarr"


def with_cut_metadata(folder):
    (write_sample(folder / "g.zarr", 2) / "10/.zarray").write_text('{"shape": [')
    return folder / "g.zarr"


def with_external_link(folder):
    with h5py.File(write_hdf5(folder / "g.h5"), "a") as file:
        del file["10"]
        file["10"] = h5py.ExternalLink("other.h5", "/x")
    return folder / "g.h5"


def with_unfinished_copy(folder):
    shutil.rmtree(write_sample(folder / "g.zarr") / "10")
    leave_unfinished(folder / "g.zarr/10")
    return folder / "g.zarr"


@pytest.mark.parametrize(
    "write", [with_unknown_codec, with_cut_metadata, with_external_link, with_unfinished_copy]
)
def test_a_member_that_cannot_be_read_stops_a_copy_but_not_its_neighbours(tmp_path, write):
    path = write(tmp_path)
    group = hr.open(path)
    assert sorted(group) == ["10", "2", "a", "empty"] and "10" in group
    assert_array_equal(group["a/x"][...], VALUES)
    faults = {}
    assert set(group.members(on_error=faults.__setitem__)) == set(NODES) - {"10"}
    assert list(faults) == ["10"]
    for attempt in (lambda: group["10"], group.members, lambda: hr.copy(path, tmp_path / "out")):
        with pytest.raises(type(faults["10"]), match=f"{path.name}/10"):
            attempt()
    assert not (tmp_path / "out").exists()
    assert [fault.object for fault in hr.verify(path).faults] == [(path / "10").as_posix()]


def test_nothing_in_an_unfinished_copy_passes_for_a_group(tmp_path):
    source = write_sample(tmp_path / "g.zarr")
    (source / "a/x/c/1/1").write_bytes(b"damaged")
    with pytest.raises(hr.DamagedError):
        hr.copy(source, tmp_path / "out.n5", threads=1)
    (tmp_path / "out.n5/a/x").mkdir(parents=True, exist_ok=True)
    for path in ("out.n5", "out.n5/a", "out.n5/a/x"):
        with pytest.raises(hr.UnfinishedError, match=r"out\.n5: is an unfinished copy"):
            hr.open(tmp_path / path)


@pytest.mark.parametrize("version", [2, 3])
def test_stale_consolidated_metadata_on_a_disk_misleads_nothing(tmp_path, version):
    path = consolidate(write_sample(tmp_path / "g.zarr", version))
    zarr.open_array(path / "2", mode="r+").resize((8, 6))
    shutil.move(path / "10", path / "new")
    group = hr.open(path, consolidated=True)
    assert group["2"].shape == group.members()["2"].shape == (8, 6)
    assert list(group) == ["2", "a", "empty", "new"]
    with pytest.raises(FileNotFoundError, match="no consolidated metadata"):
        hr.open(path / "empty", consolidated=True)


@pytest.mark.posix("names a file in Latin-1")
def test_names_need_not_be_utf8(tmp_path):
    path = write_sample(tmp_path / "g.zarr")
    name = os.fsdecode(b"caf\xe9")
    (path / "2").rename(path / name)
    assert name in list(hr.open(path))
    assert_array_equal(hr.open(path)[name][...], VALUES)


def test_more_arrays_than_the_limit_can_hold_are_refused(tmp_path):
    path = write_many(tmp_path / "g.zarr", 1500)
    assert len(hr.open(path)) == 1500
    with pytest.raises(MemoryError, match=r"more arrays, groups and files than .* 3 MiB"):
        hr.verify(path, memory="3MiB")

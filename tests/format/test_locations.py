"""Finding the array that a location names."""

import contextlib
import json
import shutil

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

import headrace as hr
from executable import headrace
from fault_server import FaultServer, Reply, files, ranged

VALUES = np.arange(12, dtype="u2").reshape(3, 4)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    zarr.create_group("g.zarr").create_array("x", data=VALUES)
    shutil.make_archive("a", "zip", "g.zarr")
    np.save("a b.npy", VALUES)
    for name in ("folder.zip", "folder.npy", "folder.nc/x"):
        shutil.copytree("g.zarr/x", name)
    shutil.copy("a.zip", "download")
    shutil.copy("a b.npy", "misnamed.tif")
    (tmp_path / "link").symlink_to("a.zip")
    (tmp_path / "notes.txt").write_text("notes")
    (tmp_path / "empty.nc").touch()
    (tmp_path / "lfs.zip").write_text("version https://git-lfs.github.com/spec/v1\n")
    return tmp_path


def serving(backend):
    return contextlib.closing(FaultServer(backend))


FOUND = ["a.zip/x", "a.zip//x/", "a b.npy", "a b.npy/", "download/x", "misnamed.tif", "link/x"]
FOUND += ["folder.zip", "folder.npy", "folder.nc/x"]
REFUSED = {
    "a.zip/y": "has no array 'y'. It holds: x",
    "a.zip/x/zarr.json": "Name the folder",
    "a b.npy/x": "has no array 'x'",
    "g.zarr/x/zarr.json": "Name the folder",
    "notes.txt": "is a file, but not",
    "empty.nc": "is empty",
    "lfs.zip/x": "git-lfs",
    "absent.npy": "does not exist",
}


@pytest.mark.parametrize("name", [*FOUND, "g.zarr/../a.zip/./x", "a.zip/y/../x"])
def test_local(folder, name):
    assert_array_equal(hr.open(name)[...], VALUES)
    assert hr.verify(f"{folder.as_uri()}/{name.replace(' ', '%20')}", "g.zarr/x")
    found = json.loads(headrace("info", name, "--json").stdout)
    assert (found["shape"], found["stored_objects"]) == ([3, 4], 1)


@pytest.mark.parametrize("absent", [404, 403])
def test_on_a_web_server_with_a_query(folder, absent):
    def backend(request):
        reply = files(folder)(request) if request.target.endswith("?key=a/b") else Reply(400)
        return Reply(absent) if reply.status == 404 else reply

    with serving(backend) as server:
        for name in FOUND:
            url = f"{server.url}/{name.replace(' ', '%20')}?key=a/b"
            assert_array_equal(hr.open(url)[...], VALUES)
            assert hr.verify(url)
        assert "npy" in headrace("info", f"{server.url}/a%20b.npy?key=a/b").stdout


def test_a_server_that_goes_by_the_query_or_by_an_escaped_slash(folder):
    def backend(request):
        known = request.target.endswith("?id=7") or request.target == "/o/data%2Fa.npy"
        data = (folder / "a b.npy").read_bytes()
        return ranged(request, data, {"etag": '"1"'}) if known else Reply(404)

    with serving(backend) as server:
        for target in ("/fetch?id=7", "/o/data%2Fa.npy"):
            assert_array_equal(hr.open(server.url + target)[...], VALUES)


def test_a_plain_remote_array_opens_in_one_request(folder):
    with serving(files(folder)) as server:
        hr.open(f"{server.url}/g.zarr/x")
        hr.open(f"{server.url}/a%20b.npy")
        assert [request.path for request in server.log] == ["/g.zarr/x/zarr.json", "/a b.npy"]


@pytest.mark.parametrize(("name", "words"), REFUSED.items())
def test_errors_are_the_same_on_a_disk_and_a_server(folder, name, words):
    with serving(files(folder)) as server:
        for location in (name, f"{server.url}/{name.replace(' ', '%20')}"):
            with pytest.raises(hr.Error, match=words):
                hr.open(location)
    assert words in headrace("verify", name, status=1).stderr


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("a.zip/y", {}, "lies inside the file"),
        ("a.zip/y.npy", {}, "lies inside the file"),
        ("link/x", {"overwrite": True}, "lies inside the file"),
        ("a.zip/x", {"at": (0, 0)}, "can only be read"),
        ("b.npz", {}, "cannot be written"),
        ("a b.npy", {"format": "zarr3", "overwrite": True}, "left alone"),
    ],
)
def test_a_file_that_is_only_read_is_no_destination(folder, name, options, words):
    before = sorted(folder.rglob("*"))
    with pytest.raises(hr.Error, match=words):
        hr.copy("g.zarr/x", name, **options)
    assert sorted(folder.rglob("*")) == before


def test_overwrite_spares_a_folder_that_holds_the_source_or_the_way_to_it(folder):
    shutil.copy("a.zip", "g.zarr")
    (folder / "g.zarr/link.zip").symlink_to(folder / "a.zip")
    for source in ("g.zarr/a.zip/x", "g.zarr/link.zip/x"):
        with pytest.raises(ValueError, match="overlap"):
            hr.copy(source, "g.zarr", overwrite=True)

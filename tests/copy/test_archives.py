"""A destination that ends in .zip or .ozx is one archive."""

import io
import json
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.array as da
import ngff_zarr
import numpy as np
import pytest
import tifffile
import xarray as xr
import zarr
from numpy.testing import assert_array_equal

import headrace as hr

pytestmark = pytest.mark.usefixtures("in_tmp_path", "without_sync")

VALUES = np.arange(4 * 40 * 50, dtype="u2").reshape(4, 40, 50)


@pytest.fixture
def source():
    hr.copy(VALUES, "s.zarr", chunks=(1, 20, 50))
    return "s.zarr"


@pytest.fixture
def stack():
    tifffile.imwrite("s.tif", VALUES, imagej=True, metadata={"axes": "ZYX"})
    return "s.tif"


def zarr_in(archive):
    with zipfile.ZipFile(archive) as checked:
        assert checked.testzip() is None
        assert not [name for name in checked.namelist() if "headrace" in name]
    return zarr.open(zarr.storage.ZipStore(archive), mode="r")


def files_here():
    return sorted(path.name for path in Path().iterdir())


class Stop(Exception):
    pass


def stop_at(activity):
    def listen(progress):
        if progress.activity == activity:
            raise Stop

    return listen


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.zip", {}), ("a.Zarr.ZIP", {"format": "zarr2"}), ("a.zip", {"shards": "auto"})],
)
def test_an_array_becomes_one_file(source, name, options):
    assert hr.plan(source, name, **options).destination.endswith(f"/{name}")
    assert files_here() == [source]
    hr.copy(source, name, verify=True, sync=True, **options)
    assert files_here() == [name, source]
    assert_array_equal(zarr_in(name)[...], VALUES)
    assert hr.verify(source, name)


def test_an_entry_may_be_larger_than_the_buffer():
    values = np.random.default_rng(0).integers(0, 256, 5 << 18, "u1")
    for chunks in (None, (1 << 19,)):
        hr.copy(values, "a.zip", chunks=chunks, codec=None, verify=True, overwrite=True)
        assert_array_equal(zarr_in("a.zip")[...], values)


def test_a_group_keeps_its_names_and_side_files_and_joins_no_parent():
    group = zarr.create_group("g.zarr", attributes={"a": 1})
    group.create_array("é/x", data=VALUES)
    Path("g.zarr/empty.txt").touch()
    zarr.create_group("parent.zarr", zarr_format=2)
    hr.copy("g.zarr", "parent.zarr/new/g.zip")
    assert [path.name for path in Path("parent.zarr/new").iterdir()] == ["g.zip"]
    copied = zarr_in("parent.zarr/new/g.zip")
    assert (copied.metadata.zarr_format, copied.attrs["a"]) == (3, 1)
    assert_array_equal(copied["é/x"][...], VALUES)
    hr.copy("parent.zarr/new/g.zip", "back.zarr")
    assert Path("back.zarr/empty.txt").is_file()
    assert hr.verify("g.zarr", "back.zarr")


def test_ozx_follows_rfc_9(stack):
    hr.copy(stack, "i.zarr", pyramid=2, format="zarr2")
    hr.copy(stack, "i.zarr/labels/cells", pyramid=2, labels=True)
    hr.copy("i.zarr", "i.ozx", verify=True)
    with zipfile.ZipFile("i.ozx") as archive:
        entries = archive.infolist()
        assert json.loads(archive.comment) == {
            "ome": {"version": "0.5", "zipFile": {"centralDirectory": {"jsonFirst": True}}}
        }
    folders = ["", "0/", "1/", "labels/", "labels/cells/", "labels/cells/0/", "labels/cells/1/"]
    assert [entry.filename for entry in entries[:7]] == [f"{each}zarr.json" for each in folders]
    offsets = [entry.header_offset for entry in entries]
    assert offsets == [0, *sorted(offsets[1:])]
    assert {entry.compress_type for entry in entries} == {zipfile.ZIP_STORED}
    assert b"PK\6\6" in Path("i.ozx").read_bytes()[-300:]
    assert zarr_in("i.ozx")["0"].shards is not None
    images = ngff_zarr.from_ngff_zarr("i.ozx").images
    assert len(images) == 2
    assert_array_equal(images[0].data.compute(), VALUES)
    assert hr.verify("i.zarr", "i.ozx")


def test_an_array_in_ozx_is_an_image_and_keeps_its_shards(stack):
    hr.copy(stack, "a.ozx", chunks=(1, 20, 25), shards=(2, 20, 50))
    (image,) = ngff_zarr.from_ngff_zarr("a.ozx").images
    assert tuple(image.dims) == ("z", "y", "x")
    hr.copy("a.ozx", "b.ozx")
    assert zarr_in("b.ozx")["0"].shards == (2, 20, 50)


def test_dask_and_xarray_are_sources():
    lazy = da.from_array(VALUES, (2, 40, 50))
    hr.copy(lazy, "a.zip")
    assert_array_equal(zarr_in("a.zip")[...], VALUES)
    hr.copy(xr.Dataset({"v": (("z", "y", "x"), lazy)}), "d.zip")
    assert_array_equal(xr.open_zarr(zarr.storage.ZipStore("d.zip"), consolidated=False).v, VALUES)
    hr.copy(xr.DataArray(lazy, dims=("z", "y", "x")), "i.ozx")
    assert_array_equal(ngff_zarr.from_ngff_zarr("i.ozx").images[0].data.compute(), VALUES)
    assert files_here() == ["a.zip", "d.zip", "i.ozx"]


@pytest.mark.parametrize("activity", ["verifying", "packing"])
def test_a_failed_copy_shows_nothing_and_resumes(source, activity):
    with pytest.raises(Stop):
        hr.copy(source, "a.zip", verify=True, progress=stop_at(activity))
    assert not Path("a.zip").exists()
    with pytest.raises(hr.UnfinishedError):
        hr.open("a.zip")
    assert hr.plan(source, "a.zip").objects_done == 8
    stats = hr.copy(source, "a.zip")
    assert (stats.objects_skipped, stats.objects_written) == (8, 0)
    assert_array_equal(zarr_in("a.zip")[...], VALUES)
    assert files_here() == ["a.zip", source]


def test_nothing_of_another_unfinished_copy_is_packed(source):
    with pytest.raises(Stop):
        hr.copy(source, "a.zip", progress=stop_at("packing"))
    hr.copy(np.zeros_like(VALUES), "a.zip", chunks=(1, 20, 50))
    assert not zarr_in("a.zip")[...].any()


def test_a_copy_that_fails_while_tidying_up_runs_again(source):
    journal = Path(".a.zip.headrace/.headrace-create.json")

    def spoil(progress):
        if progress.activity == "packing" and journal.is_file():
            journal.unlink()
            journal.mkdir()

    with pytest.raises(hr.StorageError):
        hr.copy(source, "a.zip", progress=spoil)
    journal.rmdir()
    assert_array_equal(zarr_in("a.zip")[...], VALUES)
    with pytest.raises(FileExistsError):
        hr.copy(source, "a.zip", select=0)
    hr.copy(source, "a.zip")
    assert files_here() == ["a.zip", source]


def test_verify_reads_the_archive_itself(source):
    def spoil(progress):
        if progress.activity == "packing" and progress.done == progress.total:
            (draft,) = Path(".a.zip.headrace").glob("*/.*.partial")
            with draft.open("r+b") as file:
                file.seek(100)
                file.write(b"\0")

    with pytest.raises(hr.DamagedError, match="differs from what was written"):
        hr.copy(source, "a.zip", verify=True, progress=spoil)
    assert not Path("a.zip").exists()


def test_the_old_archive_stays_until_the_new_one_is_complete(source):
    hr.copy(VALUES[0], "a.zip")
    with pytest.raises(FileExistsError, match="Use overwrite"):
        hr.copy(source, "a.zip")
    with pytest.raises(Stop):
        hr.copy(source, "a.zip", overwrite=True, progress=stop_at("packing"))
    assert_array_equal(zarr_in("a.zip")[...], VALUES[0])
    hr.copy(source, "a.zip", overwrite=True)
    assert_array_equal(zarr_in("a.zip")[...], VALUES)


@pytest.mark.posix("makes a symbolic link")
def test_overwrite_spares_the_source_and_all_that_is_no_such_archive(source):
    Path("notes.zip").write_text("notes")
    Path("cut.zip").write_bytes(b"PK\3\4 and no more")
    Path("folder.zip").mkdir()
    with zipfile.ZipFile("backup.zip", "w") as archive:
        archive.writestr("letter.txt", "text")
        archive.writestr("a.zarr/zarr.json", "{}")
    for name in ("notes.zip", "cut.zip", "folder.zip", "backup.zip"):
        with pytest.raises(FileExistsError, match="left alone"):
            hr.copy(source, name, overwrite=True)

    hr.copy(source, "a.zip")
    Path("link.zip").symlink_to("a.zip")
    for pair in (("a.zip", "a.zip"), ("a.zip", "link.zip"), (source, f"{source}/a.zip")):
        with pytest.raises(ValueError, match="overlap"):
            hr.copy(*pair, overwrite=True)
    Path(".b.zip.headrace").symlink_to("folder.zip")
    with pytest.raises(FileExistsError, match="is a link"):
        hr.copy(source, "b.zip")


def test_each_refusal_has_advice_that_works(source):
    zarr.create_group("g.zarr").create_array("x", data=VALUES)
    for src, options in (("g.zarr", {}), (source, {"format": "zarr2"})):
        with pytest.raises(ValueError, match=r"holds OME-Zarr.*ends in \.zip"):
            hr.copy(src, "a.ozx", **options)
        hr.copy(src, "a.zip", overwrite=True, **options)
    with pytest.raises(ValueError, match=r"ends in \.npy"):
        hr.copy(source, "b.zip", format="npy")
    with pytest.raises(PermissionError, match="Copy it to Zarr to change it"):
        hr.copy(source, "a.zip", at=(0, 0, 0))
    with ThreadPoolExecutor(1) as pool:
        for options in ({"part": (0, 2)}, {"executor": pool}):
            with pytest.raises(ValueError, match=r"in parts.*\.zarr"):
                hr.copy(source, "b.zip", **options)
    with pytest.raises(ValueError, match=r"\.zarr"):
        hr.stream("b.ozx", (40, 50), "u2")
    assert files_here() == ["a.zip", "g.zarr", source]


def test_the_command_sums_up_the_values(source):
    command = ["headrace", "copy", source, "a.zip", "--no-sync"]
    assert "copied 15.6 KiB" in subprocess.run(command, capture_output=True, text=True).stderr


def test_an_archive_in_a_bucket(service, stack):
    bucket = service.new_bucket()
    url = f"{service.scheme}://{bucket}/d/a.ozx"
    Path("scratch").mkdir()
    options = {"dst_options": service.options(), "scratch": "scratch", "pyramid": 2}
    with pytest.raises(Stop):
        hr.copy(stack, url, progress=stop_at("packing"), **options)
    assert service.sizes(bucket) == {}
    assert hr.copy(stack, url, verify=True, **options).objects_written == 0
    assert list(service.sizes(bucket)) == ["d/a.ozx"]
    assert not list(Path("scratch").iterdir())
    assert zipfile.ZipFile(io.BytesIO(service.get(bucket, "d/a.ozx"))).testzip() is None
    assert_array_equal(hr.open(url, storage_options=service.options())["0"][...], VALUES)

    with pytest.raises(FileExistsError, match="Use overwrite"):
        hr.copy(stack, url, **options)
    hr.copy(stack, url, overwrite=True, **options)
    for key in ("notes.zip", "folder.zip/a"):
        service.put(bucket, key, b"notes")
        with pytest.raises(FileExistsError, match="left alone"):
            hr.copy(stack, url.replace("d/a.ozx", key.split("/")[0]), overwrite=True, **options)

"""One choice of chunks, shards and codec for many arrays, and what a group's copy refuses."""

import json

import h5py
import numpy as np
import pytest
import zarr

import headrace as hr
from cli_process import error_of, run
from ome_stores import convert, new_group, ramp, write_image, write_label
from peers import assert_everyone_reads, open_tensorstore

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
SHAPE = (2, 6, 40, 50)


def blocks(path):
    array = zarr.open_array(path, mode="r")
    return array.chunks, array.shards


@pytest.fixture
def image(tmp_path):
    root = tmp_path / "image.zarr"
    group = write_image(root, "czyx", SHAPE, "012", chunks=(1, 3, 20, 25))
    write_label(root, "zyx", SHAPE[1:], "012")
    group.create_array("tables/boxes", data=ramp((5, 2, 2, 2)), chunks=(5, 1, 2, 2))
    return root


@pytest.fixture
def climate(tmp_path):
    group = new_group(tmp_path / "climate.zarr", version=3)
    sizes = {"time": 12, "lat": 8, "lon": 10, "ends": 2}
    for name, dims in {
        "t2m": ("time", "lat", "lon"),
        "turned": ("lon", "lat", "time"),
        "land": ("lat", "lon"),
        "bounds": ("time", "ends"),
        "time": ("time",),
        "crs": (),
    }.items():
        values = ramp([sizes[dim] for dim in dims])
        group.create_array(name, data=values, chunks=values.shape, dimension_names=dims)
    return tmp_path / "climate.zarr"


@pytest.mark.parametrize(
    ("chunks", "shards"),
    [
        ("1,4,16,16", "1,512,32,64"),
        ("z=4,y=16,x=16", "Z=512, Y=32, X=64"),
        ("1,4,16,16", "z=512,y=32,x=64"),
    ],
)
def test_one_layout_serves_levels_and_labels(image, tmp_path, chunks, shards):
    target = tmp_path / "b"
    run(["copy", image, target, "--chunks", chunks, "--shards", shards, "--no-sync"])
    assert blocks(target / "0") == ((1, 4, 16, 16), (1, 512, 32, 64))
    assert blocks(target / "1") == ((1, 4, 16, 16), (1, 8, 32, 32))
    assert blocks(target / "2") == ((1, 4, 10, 13), (1, 8, 10, 13))
    assert blocks(target / "labels/cells/0") == ((4, 16, 16), (8, 32, 64))
    assert blocks(target / "tables/boxes") == ((5, 1, 2, 2), None)
    assert_everyone_reads(target / "2", ramp(SHAPE)[..., ::4, ::4])
    assert_everyone_reads(target / "labels/cells/0", ramp(SHAPE[1:]))


def test_kept_chunks_give_way_to_the_shards(image, tmp_path):
    convert(image, tmp_path / "b", shards=(1, 6, 32, 32))
    assert blocks(tmp_path / "b/0") == ((1, 3, 16, 32), (1, 6, 32, 32))
    assert blocks(tmp_path / "b/2") == ((1, 3, 10, 13), (1, 6, 10, 13))


def test_without_options_every_array_keeps_its_chunks(image, tmp_path):
    convert(image, tmp_path / "b")
    for path in ("0", "2", "labels/cells/1", "tables/boxes"):
        assert blocks(tmp_path / "b" / path) == blocks(image / path)


@pytest.mark.parametrize("chunks", [(1, 4, 5), "time=1,lat=4,lon=5"], ids=["places", "names"])
def test_variables_follow_the_largest_by_name(climate, tmp_path, chunks):
    convert(climate, tmp_path / "b", chunks=chunks)
    found = {name: array.chunks for name, array in zarr.open_group(tmp_path / "b").arrays()}
    assert found == {
        "t2m": (1, 4, 5),
        "turned": (5, 4, 1),
        "land": (4, 5),
        "bounds": (1, 2),
        "time": (12,),
        "crs": (),
    }


def test_one_array_takes_names_too(climate, tmp_path):
    convert(climate / "t2m", tmp_path / "b", chunks={"LON": 4, "time": 5}, shards="time=-1,lat=4")
    assert blocks(tmp_path / "b") == ((5, 4, 4), (15, 4, 4))
    assert_everyone_reads(tmp_path / "b", ramp((12, 8, 10)))
    made = hr.create(tmp_path / "c", (50, 60), "u1", dims=("y", "x"), chunks="x=7")
    assert made.chunks == (50, 7)


@pytest.mark.parametrize("more", ["", "--part 0/1"])
def test_one_level_takes_the_names_of_its_images_axes(image, tmp_path, more):
    run(f"copy {image}/1 {tmp_path}/b --chunks z=2,y=8,x=8 {more}")
    assert blocks(tmp_path / "b") == ((1, 2, 8, 8), None)
    assert_everyone_reads(tmp_path / "b", ramp(SHAPE)[..., ::2, ::2])


@pytest.mark.parametrize("member", ["", "t2m"])
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--chunks depth=4", "no axis is named 'depth'. Use one of: "),
        ("--chunks lat=4,LAT=2", "given twice"),
        ("--chunks lat=0", "between 1 and"),
        ("--chunks lat=4,5", "such as z=64"),
        ("--chunks 1,0,1", "between 1 and"),
        ("--chunks 1,1,1,1,1", "5 axes"),
        ("--chunks lat=3 --shards lat=100", "not a multiple"),
        ("--shards lat=4 --format zarr2", "has no shards"),
        ("--codec snail", "snail"),
    ],
)
def test_a_layout_that_cannot_be_is_refused(climate, tmp_path, member, options, words):
    result = run(["copy", climate / member, tmp_path / "b", *options.split()], None)
    assert result.returncode in (1, 2) and words in result.stderr
    assert not (tmp_path / "b").exists()


def test_one_array_that_the_codec_does_not_suit_keeps_its_own(tmp_path):
    group = new_group(tmp_path / "a", version=3)
    group.create_array("numbers", data=ramp((4, 6)))
    group.create_array("words", shape=2, dtype=str)[:] = ["a", "bc"]
    codec = [{"name": "transpose", "configuration": {"order": [1, 0]}}, {"name": "bytes"}]
    (warning,) = convert(tmp_path / "a", tmp_path / "b", codec=json.dumps(codec))
    assert "a/words: the codec" in warning
    assert "transpose" in (tmp_path / "b/numbers/zarr.json").read_text()
    assert zarr.open_array(tmp_path / "b/words")[:].tolist() == ["a", "bc"]


def test_a_group_becomes_an_n5_container(image, tmp_path):
    zarr.open_group(image / "tables").attrs.update(dimensions=[2], dataType="text", kind="boxes")
    convert(image, tmp_path / "b.n5", chunks="y=16")
    assert json.loads((tmp_path / "b.n5/attributes.json").read_text()).keys() == {
        "n5",
        "multiscales",
    }
    assert json.loads((tmp_path / "b.n5/tables/attributes.json").read_text()) == {
        "original_dimensions": [2],
        "dataType": "text",
        "kind": "boxes",
    }
    assert np.array_equal(
        open_tensorstore(tmp_path / "b.n5/0", "n5").read().result().T, ramp(SHAPE)
    )


@pytest.mark.parametrize(
    ("target", "options", "words"),
    [
        ("b", ["--select", "depth=0"], "no axis"),
        ("b.npy", [], "holds one array"),
        ("climate.zarr/../other", ["--at", "0"], "offset"),
        ("b.n5", [], "climate.zarr/crs: N5 has no arrays without axes"),
    ],
)
def test_what_a_group_cannot_be_is_refused(climate, tmp_path, target, options, words):
    hr.create(tmp_path / "other", (3,), "u2")
    result = run(["copy", climate, tmp_path / target, *options], None)
    assert result.returncode in (1, 2) and words in error_of(result)
    assert {path.name for path in tmp_path.iterdir()} == {"climate.zarr", "other"}


@pytest.mark.parametrize(
    ("name", "format"),
    [("zarr.json", "zarr3"), ("g/.zattrs", "zarr2"), ("attributes.json", "n5"), ("..", "zarr3")],
)
def test_a_member_that_would_overwrite_something_is_refused(tmp_path, name, format):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file[name] = [1, 2]
    with pytest.raises(hr.Error, match="name"):
        convert(tmp_path / "a.h5", tmp_path / "b", format=format)
    assert [path.name for path in tmp_path.iterdir()] == ["a.h5"]


def test_a_side_file_that_would_be_taken_for_metadata_is_refused(image, tmp_path):
    (image / "tables/attributes.json").write_text('{"mine": 1}')
    with pytest.raises(hr.Error, match=r"tables/attributes\.json: in n5 this name is needed"):
        convert(image, tmp_path / "b.n5")
    convert(image, tmp_path / "b")
    assert (tmp_path / "b/tables/attributes.json").read_text() == '{"mine": 1}'


@pytest.mark.parametrize("format", ["zarr3", "zarr2"])
def test_side_files_are_copied_from_anywhere(tmp_path, format):
    group = new_group(tmp_path / "a")
    group.create_array("wide", shape=(1000, 1000), chunks=(1, 1), dtype="u1")[5, 5] = 1
    (tmp_path / "a/plain").mkdir()
    names = ["wide/README.md", "plain/.zattrs"]
    for name in names:
        (tmp_path / "a" / name).write_text('{"mine": 1}')
    assert convert(tmp_path / "a", tmp_path / "b", format=format) == []
    assert [(tmp_path / "b" / name).read_text() for name in names] == ['{"mine": 1}'] * 2

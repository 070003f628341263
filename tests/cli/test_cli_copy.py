"""Each flag of `copy` has its effect, and bad input is refused with its cause."""

import json
from pathlib import Path

import numpy as np
import pytest
import zarr

from cli_arrays import (
    assert_holds,
    assert_tidy,
    cut_short,
    noise,
    objects,
    opens,
    snapshot,
    write_sharded,
    write_v2,
)
from cli_process import error_of, least_memory, refused, run, stats


def test_layout_flags_shape_the_new_array(values):
    run("copy a.zarr b.zarr --chunks 8,16,16 --shards 16,32,32 --codec blosc-zstd:5 --verify")
    array = zarr.open_array("b.zarr")
    assert (array.chunks, array.shards) == ((8, 16, 16), (16, 32, 32))
    blosc = array.compressors[0].to_dict()["configuration"]
    assert (blosc["cname"], blosc["clevel"], blosc["shuffle"]) == ("zstd", 5, "shuffle")
    np.testing.assert_array_equal(array[:], values)
    assert_holds("b.zarr", values)
    assert_tidy("b.zarr")


def test_layout_and_attributes_are_kept_by_default():
    source = zarr.create_array(
        "a.zarr",
        shape=(8, 8),
        dtype="f4",
        chunks=(2, 2),
        shards=(4, 4),
        fill_value=7,
        dimension_names=("y", "x"),
        attributes={"unit": "µm"},
    )
    source[:3] = 1
    run("copy a.zarr b.zarr")
    copy = zarr.open_array("b.zarr")
    assert copy.metadata.to_dict() == source.metadata.to_dict()
    np.testing.assert_array_equal(copy[:], source[:])


def test_format_zarr2(values):
    run("copy a.zarr b.zarr --format zarr2 --codec gzip:1 --no-sync")
    array = zarr.open_array("b.zarr")
    assert array.metadata.zarr_format == 2
    np.testing.assert_array_equal(array[:], values)


def test_a_codec_may_be_json(values):
    codecs = [{"name": "bytes", "configuration": {"endian": "big"}}, {"name": "crc32c"}]
    run(["copy", "a.zarr", "b.zarr", "--codec", json.dumps(codecs)])
    assert json.loads(Path("b.zarr/zarr.json").read_text())["codecs"] == codecs
    assert_holds("b.zarr", values)


@pytest.mark.parametrize(
    ("flag", "selection"),
    [
        ("--select 2:10,:,-32:", np.s_[2:10, :, -32:]),
        ("--select -5:", np.s_[-5:]),
        ("--select=-5:-1,::2", np.s_[-5:-1, ::2]),
        ("--select -1", np.s_[-1]),
        ("--select :,7", np.s_[:, 7]),
    ],
)
def test_select_reads_as_in_numpy(values, flag, selection):
    run(f"copy a.zarr b.zarr {flag}")
    assert_holds("b.zarr", values[selection])


def test_at_writes_each_touched_shard_once_and_keeps_the_rest(values):
    expected = noise((64, 128, 128), seed=1)
    write_sharded("b.zarr", expected, (8, 16, 16), (32, 64, 64))
    before = snapshot("b.zarr")
    found = stats("copy a.zarr b.zarr --at 3,21,55")
    expected[3:23, 21:71, 55:125] = values
    assert_holds("b.zarr", expected)
    assert_tidy("b.zarr")
    changed = dict(snapshot("b.zarr").items() - before.items())
    assert len(changed) == found["objects_written"] == 4


def test_absent_chunks_stay_absent():
    source = zarr.create_array("a.zarr", shape=(1 << 36,), dtype="i4", chunks=(1 << 18,))
    source[10**10] = 5
    run(f"copy a.zarr b.zarr --shards {1 << 27} --memory 64MiB")
    assert len(objects("b.zarr")) == 1
    assert zarr.open_array("b.zarr")[10**10 - 1 : 10**10 + 2].tolist() == [0, 5, 0]


def test_a_missing_source_is_named():
    assert "missing.zarr" in refused("copy missing.zarr b.zarr")


def test_a_folder_that_is_no_array_is_named():
    Path("photos").mkdir()
    assert "photos" in refused("copy photos b.zarr")


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("}", "", ".zarray"),
        ('"shape"', '"shapes"', "shape"),
        ("[20,50,70]", "[20,-50,70]", "shape"),
        ("[1,32,32]", "[1,32]", "chunks"),
        ("<u2", "<q9", "q9"),
        ('"blosc"', '"rot13"', "rot13"),
    ],
)
def test_broken_metadata_is_named(values, old, new, named):
    path = Path("a.zarr/.zarray")
    path.write_text(path.read_text().replace(old, new))
    error = refused("copy a.zarr b.zarr")
    assert "a.zarr" in error
    assert named in error


@pytest.mark.parametrize("flags", ["--shards 4,64,64", "--chunks 8,8,8"], ids=["passed", "decoded"])
def test_a_damaged_chunk_is_named_and_the_copy_does_not_open(values, flags):
    cut_short("a.zarr/13.1.1")
    assert "a.zarr/13.1.1" in error_of(run(f"copy a.zarr b.zarr {flags}", 1))
    assert not opens("b.zarr")


def test_verify_finds_damage_that_passing_through_cannot():
    write_v2("a.zarr", noise((4, 64, 64)), (1, 64, 64))
    chunk = bytearray(Path("a.zarr/2.0.0").read_bytes())
    chunk[16:] = b"\xff" * (len(chunk) - 16)  # The frame's header stays valid.
    Path("a.zarr/2.0.0").write_bytes(chunk)
    run("copy a.zarr b.zarr --verify", 1)
    assert not opens("b.zarr")


def test_shards_that_are_no_multiple_of_the_chunks_are_refused(values):
    error = refused("copy a.zarr b.zarr --chunks 8,8,8 --shards 16,20,16", 2)
    assert "multiple" in error
    assert "20" in error


def test_chunks_with_too_few_axes_are_refused(values):
    assert "have 2 axes," in refused("copy a.zarr b.zarr --chunks 8,8", 2)


@pytest.mark.parametrize(
    ("flags", "named"), [("--at 1,0,0", "(20, 50, 70)"), ("--select 20 --overwrite", "20")]
)
def test_a_region_outside_the_array_is_refused(values, flags, named):
    write_v2("b.zarr", values, (8, 8, 8))
    assert named in refused(f"copy a.zarr b.zarr {flags}")


@pytest.mark.parametrize("flags", ["--chunks 4,4,4", "--codec zstd", "--format zarr2"])
def test_at_leaves_the_layout_alone(values, flags):
    write_v2("b.zarr", values, (8, 8, 8))
    refused(f"copy a.zarr b.zarr --at 0,0,0 {flags}", 2)


def test_at_needs_an_array(values):
    assert "b.zarr" in refused("copy a.zarr b.zarr --at 0,0,0")


@pytest.mark.parametrize("flags", ["", "--dry-run"])
def test_too_little_memory_is_refused_with_the_least_that_works(values, flags):
    error = refused(f"copy a.zarr b.zarr --memory 1MiB {flags}")
    assert "at least" in error
    assert "--memory" in error
    run(f"copy a.zarr b.zarr {flags} --memory '{least_memory('copy a.zarr b.zarr')}'")

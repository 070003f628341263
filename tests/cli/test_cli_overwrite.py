"""What --overwrite may remove, and what it never does."""

from pathlib import Path

import pytest
import zarr

from cli_arrays import assert_holds, assert_tidy, noise, snapshot, write_v2
from cli_process import refused, run


@pytest.fixture
def old(values):
    write_v2("b.zarr", noise((9, 9), seed=1), (2, 2))


def test_an_existing_array_needs_overwrite(old):
    error = refused("copy a.zarr b.zarr")
    assert "b.zarr" in error
    assert "--overwrite" in error


def test_nothing_of_the_old_array_is_left(values, old):
    run("copy a.zarr b.zarr --overwrite")
    assert_holds("b.zarr", values)
    assert_tidy("b.zarr")


def test_a_group_is_replaced(values):
    zarr.create_group("b.zarr").create_array("inner", shape=(4,), dtype="u1")[:] = 1
    run("copy a.zarr b.zarr --overwrite")
    assert_holds("b.zarr", values)
    assert_tidy("b.zarr")


def test_an_empty_folder_needs_no_overwrite(values):
    Path("b.zarr").mkdir()
    run("copy a.zarr b.zarr")
    assert_holds("b.zarr", values)


@pytest.mark.parametrize("flags", ["", "--overwrite"])
@pytest.mark.parametrize("destination", ["papers", "papers/thesis.tex", "arrays"])
def test_what_is_no_array_or_group_is_never_removed(values, destination, flags):
    Path("papers").mkdir()
    Path("papers/thesis.tex").write_text("years of work")
    write_v2("arrays/one.zarr", values, (8, 32, 32))
    assert destination in refused(f"copy a.zarr {destination} {flags}")


def test_links_out_of_the_old_array_are_not_followed(old):
    Path("papers").mkdir()
    Path("papers/thesis.tex").write_text("years of work")
    Path("b.zarr/c").symlink_to("../papers")
    before = snapshot("papers")
    run("copy a.zarr b.zarr --overwrite")
    assert snapshot("papers") == before


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("missing.zarr b.zarr", 1),
        ("a.zarr b.zarr --memory 1MiB", 1),
        ("a.zarr b.zarr --chunks 8,8,8 --shards 9,9,9", 2),
        ("a.zarr b.zarr --codec rot13", 2),
        ("a.zarr b.zarr --stats missing/stats.json", 1),
    ],
)
def test_a_refused_job_removes_nothing(old, arguments, status):
    refused(f"copy {arguments} --overwrite", status)


def test_a_dry_run_removes_nothing(old):
    before = snapshot()
    run("copy a.zarr b.zarr --overwrite --dry-run")
    assert snapshot() == before


@pytest.mark.parametrize(
    "destination",
    [
        "g.zarr/a --overwrite",
        "./g.zarr//a/ --overwrite",
        "g.zarr/a/../a --overwrite",
        "file://{here}/g.zarr/a --overwrite",
        "link --overwrite",
        "g.zarr --overwrite",
        "g.zarr/a/inner",
        "link/inner",
        "g.zarr/a --select :2 --at 1",
    ],
)
def test_a_source_that_overlaps_its_destination_is_refused(destination):
    zarr.create_group("g.zarr").create_array("a", shape=(4,), dtype="u1", chunks=(2,))[:] = 1
    Path("link").symlink_to("g.zarr/a")
    assert "overlap" in refused(f"copy g.zarr/a {destination.format(here=Path.cwd())}", 2)


def test_a_name_that_begins_like_the_sources_is_no_overlap(values):
    run("copy a.zarr a.zarr2")
    assert_holds("a.zarr2", values)


STAGED = ".headrace-staged-0123"


@pytest.fixture
def group(values):
    zarr.create_group("g").create_group("inner")


def test_a_kept_staging_folder_can_replace_the_group_that_holds_it(group, values):
    write_v2(f"g/{STAGED}", values, (8, 32, 32))
    run(f"copy g/{STAGED} g --overwrite")
    assert_holds("g", values)
    assert_holds(f"g/{STAGED}", values)


@pytest.mark.parametrize(
    ("source", "destination"),
    [
        (f"g/inner/{STAGED}", "g --overwrite"),
        (f"g/inner/{STAGED}", "g --overwrite --pyramid 2"),
        (f"g/{STAGED}", f"g/{STAGED}/inner"),
    ],
)
def test_any_other_overlap_of_a_staging_folder_is_refused(group, values, source, destination):
    write_v2(source, values, (8, 32, 32))
    assert "overlap" in refused(f"copy {source} {destination}", 2)


def test_a_staging_folder_that_is_reached_by_a_link_in_the_destination_is_refused(group, values):
    write_v2(f"g/{STAGED}", values, (8, 32, 32))
    Path("g/link").symlink_to(STAGED)
    assert "overlap" in refused("copy g/link g --overwrite", 2)


@pytest.mark.parametrize("source", [STAGED, f"g/{STAGED}"])
def test_a_staging_folder_that_links_into_the_destination_is_refused(group, values, source):
    write_v2(source, values, (8, 32, 32))
    Path(f"{source}/.zarray").rename("g/inner/moved")
    Path(f"{source}/.zarray").symlink_to(Path("g/inner/moved").resolve())
    assert "overlap" in refused(f"copy {source} g --overwrite", 2)

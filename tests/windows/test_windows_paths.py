"""Locations as people type them on Windows."""

import json
import zipfile
from pathlib import Path

import pytest

from under_wine import assert_holds, create, frames, refused, run

LONG = ["a rather long name for a folder " + "x" * 60] * 5


@pytest.mark.parametrize(
    ("typed", "parts"),
    [
        (r"T:\data\cam.n5\s0", ["data"]),
        ("t:/data/cam.n5/s0/", ["data"]),
        (r".\data\..\other\cam.n5\s0", ["other"]),
        (r"\\lab\data\run 1\cam.n5\s0", ["run 1"]),
        (r"\\?\T:\data\cam.n5\s0", ["data"]),
        (r"\\?\UNC\lab\data\cam.n5\s0", []),
        ("file:///T:/run%201/cam.n5/s0", ["run 1"]),
        (r"T:\größe\数据 🔬\cam.n5\s0", ["größe", "数据 🔬"]),
        pytest.param("\\".join(["T:", *LONG, r"cam.n5\s0"]), LONG, id="long"),
        pytest.param("\\".join([*LONG, r"cam.n5\s0"]), LONG, id="long and relative"),
        pytest.param("\\".join([r"\\lab\data", *LONG, r"cam.n5\s0"]), LONG, id="long on a share"),
    ],
)
def test_a_location_is_written_and_read(typed, parts):
    create("in.zarr", frames(5), (1, 64, 64))
    run("copy in.zarr", [typed], "--chunks 2,32,32")
    assert_holds(Path(*parts, "cam.n5/s0"), frames(5))
    assert "n5" in json.loads(Path(*parts, "cam.n5/attributes.json").read_text())
    run("verify", [typed], "in.zarr")


def test_results_and_errors_spell_names_in_utf8():
    create("数据.zarr", frames(2), (1, 64, 64))
    assert json.loads(run(r"info t:\数据.zarr --json").stdout)["location"] == "T:/数据.zarr"
    assert "T:/größe.zarr" in refused(r"info T:\größe.zarr")
    run(r"verify T:\数据.zarr --stats T:\größe.json")
    assert json.loads(Path("größe.json").read_text())["bytes_read"] > 0


def test_a_drive_that_is_not_there_is_an_error():
    create("in.zarr", frames(2), (1, 64, 64))
    assert "Q:/" in refused(r"copy in.zarr Q:\data\out.zarr")


def test_a_source_is_not_overwritten_under_another_spelling():
    create("in.zarr", frames(2), (1, 64, 64))
    assert "overlap" in refused(r"copy T:\in.zarr t:/IN.ZARR --overwrite", status=2)
    assert_holds("in.zarr", frames(2))


@pytest.mark.parametrize(
    ("names", "words"), [(["T", "t"], "'T' and 't'"), (["aux"], "device"), (["a:b"], "':'")]
)
def test_members_that_windows_cannot_name_are_refused_beforehand(names, words):
    create("array", frames(2), (1, 64, 64))
    with zipfile.ZipFile("in.zip", "w") as archive:
        archive.writestr(".zgroup", '{"zarr_format": 2}')
        for name in names:
            for file in Path("array").iterdir():
                archive.write(file, f"{name}/{file.name}")
    assert words in refused("copy in.zip out.zarr", status=2)
    assert not Path("out.zarr").exists()

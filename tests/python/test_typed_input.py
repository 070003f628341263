"""Arguments as people type them. zarr-python and TensorStore read what was made."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import zarr

import headrace as hr

pytestmark = pytest.mark.usefixtures("in_tmp_path", "without_sync")

VALUES = np.arange(3 * 16 * 20, dtype="u2").reshape(3, 16, 20)


def test_a_tilde_is_the_home_folder(monkeypatch):
    os.makedirs("home/scratch")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, os.path.abspath("home"))
    hr.create("~/a.zarr", (4, 4), "u1")
    hr.copy(Path("~/a.zarr"), "~/b.zarr", scratch="~/scratch", trace="~/trace.json")
    hr.preview("~/b.zarr", "~/b.png")
    assert hr.verify("~/a.zarr", "file://~/b.zarr")
    assert os.listdir() == ["home"]
    assert set(os.listdir("home")) == {"a.zarr", "b.zarr", "b.png", "scratch", "trace.json"}
    hr.create("./~/c.zarr", (4,), "u1")
    assert os.listdir("~") == ["c.zarr"]


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [
        *((text, (2, 8, 4)) for text in ["2x8x4", "2X8X4", "2 \u00d7 8 \u00d7 4", "2 8  4"]),
        *((text, (2, 8, 4)) for text in ["(2, 8, 4)", "[2,8,4,]", " 2, 8, 4 "]),
        (4, (4, 4, 4)),
        ("4", (4, 4, 4)),
        (np.int64(4), (4, 4, 4)),
        # The first axis is so short that such a chunk would be mostly padding.
        (8, (3, 8, 8)),
        (-1, (3, 16, 20)),
        ((1, -1, -1), (1, 16, 20)),
        ({"Z": 1, "*": 8}, (1, 8, 8)),
        ("{z=1, *=8}", (1, 8, 8)),
        ("NONE", (3, 16, 20)),
    ],
)
def test_chunks(chunks, expected):
    hr.create("a.zarr", VALUES.shape, "u2", chunks=chunks, dims=list("zyx"))
    assert zarr.open_array("a.zarr").chunks == expected


@pytest.mark.parametrize(
    ("chunks", "shards", "expected"),
    [(4, 8, (4, 8, 8)), (8, 16, (3, 16, 16)), ((1, 8, 8), (1, -1, -1), (1, 16, 24))],
)
def test_shards(chunks, shards, expected):
    hr.copy(VALUES, "a.zarr", chunks=chunks, shards=shards)
    stored = zarr.open_array("a.zarr")
    assert stored.shards == expected
    np.testing.assert_array_equal(stored[...], VALUES)


@pytest.mark.parametrize(
    ("chunks", "cube", "plane"), [(4, (4, 4, 4), (4, 4)), ((1, -1, 5), (1, 16, 5), (16, 5))]
)
def test_chunks_of_a_group(chunks, cube, plane):
    group = zarr.open_group("a.zarr")
    group.create_array("cube", data=VALUES, dimension_names=list("zyx"))
    group.create_array("plane", data=VALUES[0], dimension_names=list("yx"))
    hr.copy("a.zarr", "b.zarr", chunks=chunks)
    copy = zarr.open_group("b.zarr")
    assert (copy["cube"].chunks, copy["plane"].chunks) == (cube, plane)


@pytest.mark.parametrize(
    ("chunks", "cause"),
    [
        ((8,), r"\(8,\)"),
        ("(8,)", r"\(8,\)"),
        (0, "0: an extent must be between 1 and"),
        ((1, -2, 4), r"\(1, -2, 4\)"),
        ("2,,4", "not a list of whole numbers"),
        ("2x8 4", "not a list of whole numbers"),
    ],
)
def test_doubtful_chunks_are_refused(chunks, cause):
    with pytest.raises(hr.InvalidArgumentError, match=cause):
        hr.copy(VALUES, "a.zarr", chunks=chunks)


def test_any_letter_case():
    hr.create("a", "4x6", "UInt16", format="Zarr2", codec="None", chunks="Auto")
    document = json.loads(Path("a/.zarray").read_text())
    assert (document["shape"], document["dtype"], document["compressor"]) == ([4, 6], "<u2", None)
    hr.copy("a", "b", format="N5", codec="KEEP")
    assert json.loads(Path("b/attributes.json").read_text())["compression"] == {"type": "raw"}
    hr.copy("a", "c", format="NPY", codec="NONE")
    assert np.load("c").shape == (4, 6)
    # In a code, the case has a meaning.
    assert hr.create("d", 4, "U2").dtype == np.dtype("U2")
    assert hr.create("e", 4, "DateTime64[M]").dtype == np.dtype("M8[M]")

"""Arguments as people type them. tests/python/test_typed_input.py has more spellings."""

import os

import numpy as np
import pytest
import zarr

from cli_process import refused, run

VALUES = np.arange(6 * 16 * 20, dtype="u2").reshape(6, 16, 20)


@pytest.fixture(autouse=True)
def source(own_folder):
    np.save("a.npy", VALUES)


def test_a_tilde_is_the_home_folder(monkeypatch):
    os.makedirs("home/scratch")
    monkeypatch.setenv("HOME", os.path.abspath("home"))
    run("copy a.npy ~/b.zarr --scratch=~/scratch --stats=~/stats.json --trace ~/trace.json")
    run("preview ~/b.zarr ~/b.png")
    assert set(os.listdir()) == {"a.npy", "home"}
    assert set(os.listdir("home")) == {"b.zarr", "b.png", "scratch", "stats.json", "trace.json"}


def test_a_layout():
    run("copy a.npy b --chunks -1,8,4 --format ZARR2 --codec None")
    stored = zarr.open_array("b", zarr_format=2)
    assert (stored.chunks, stored.compressors) == ((6, 8, 4), ())
    run("copy a.npy c --chunks '[2, 8, 8]' --shards 8")
    assert zarr.open_array("c").shards == (8, 8, 8)


@pytest.mark.parametrize(
    ("text", "index"),
    [
        ("...,0", np.s_[..., 0]),
        ("[1, ..., ::2]", np.s_[1, ..., ::2]),
        ("1,2:,...,3", np.s_[1, 2:, ..., 3]),
    ],
)
def test_an_ellipsis(text, index):
    run(["copy", "a.npy", "b.zarr", "--select", text])
    np.testing.assert_array_equal(zarr.open_array("b.zarr")[...], VALUES[index])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--select ...,0,...", "only one ellipsis"),
        ("--chunks 2 8 8", "without spaces, or put it in quotes"),
        ("--chunks 2, 8, 8", "without spaces, or put it in quotes"),
    ],
)
def test_doubtful_input_is_refused_with_its_cause(flags, cause):
    assert cause in refused(f"copy a.npy b.zarr {flags}", status=2)

"""Patterns, lists of sources, and names with fields."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import tifffile

import headrace as hr
from cli_arrays import assert_holds, noise
from cli_process import refused, run

pytestmark = pytest.mark.usefixtures("in_tmp_path", "without_sync")


def write_grid(pattern, values, *labels):
    Path(pattern).parent.mkdir(exist_ok=True)
    for index in np.ndindex(*map(len, labels)):
        names = [along[at] for along, at in zip(labels, index, strict=True)]
        tifffile.imwrite(pattern.format(*names), values[index])


def test_a_pattern_is_in_the_order_of_its_numbers():
    values = noise((12, 3))
    for number, row in enumerate(values):
        np.save(f"part{number}.npy", row)
    np.testing.assert_array_equal(hr.concat("part*.npy"), values.ravel())
    with pytest.raises(hr.NotFoundError, match="matches nothing"):
        hr.concat("other*.npy")
    assert "--concat" in refused("copy 'part*.npy' out", 2)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("b é.npy\na.npy\n", "utf-8"),
        ("b é.npy\r\n\r\n# a comment\r\n  a.npy  ", "utf-8-sig"),
        ('"b é.npy"\r\n"a.npy"\r\n', "utf-16"),
    ],
)
def test_a_list_as_people_save_it(text, encoding):
    values = noise((2, 3))
    np.save("b é.npy", values[0])
    np.save("a.npy", values[1])
    Path("list.txt").write_bytes(text.encode(encoding))
    run("copy @list.txt out --concat 0")
    assert_holds("out", values.ravel())


@pytest.mark.parametrize(
    ("text", "words"), [(b"\n", "no location"), (b"a\0\1b", "list.txt"), (b"gone.npy", "gone.npy")]
)
def test_a_bad_list_is_refused(text, words):
    Path("list.txt").write_bytes(text)
    assert words in run("copy @list.txt out --concat 0", None).stderr
    assert not Path("out").exists()


def test_each_field_of_a_name_is_an_axis():
    values = noise((3, 2, 11, 4, 5))
    write_grid("acq/img_t{:03}_c{}_z{}.tif", values, (1, 2, 3), ("DAPI", "GFP"), range(11))
    view = hr.open("acq/img_t{t}_c{c}_z{z}.tif")
    assert view.dims == tuple("tczyx")
    np.testing.assert_array_equal(view, values)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(view)), values)
    run("copy 'acq/img_t{t}_c{c}_z{z}.tif' out.zarr --pyramid 1")
    assert_holds("out.zarr/0", values)
    channels = hr.open("out.zarr").attrs["ome"]["omero"]["channels"]
    assert [channel["label"] for channel in channels] == ["DAPI", "GFP"]


def test_a_folder_is_arranged_by_the_numbers_in_its_names():
    values = noise((3, 2, 4, 4, 5))
    write_grid("acq/img_t{:03}_c{}_z{:03}.tif", values, (1, 2, 3), (1, 2), range(4))
    folder = hr.open("acq")
    assert folder.dims == tuple("tczyx")
    np.testing.assert_array_equal(folder, values)


@pytest.mark.parametrize("source", ["acq/t{t}_z{z}.tif", "acq"])
def test_a_gap_is_refused(source):
    write_grid("acq/t{}_z{}.tif", noise((3, 4, 4, 5)), range(3), range(4))
    Path("acq/t1_z2.tif").unlink()
    with pytest.raises(hr.Error, match="grid" if source == "acq" else "t=1, z=2|t1_z2"):
        hr.copy(source, "out")
    assert not Path("out").exists()


def test_a_name_that_only_looks_like_a_pattern_is_itself():
    for name in ("a{t}.npy", "b[1].npy", "@c.npy"):
        np.save(name, noise((3,)))
        hr.copy(name, "out", overwrite=True)
        assert_holds("out", noise((3,)))
    hr.copy(noise((3,)), "memory://names/d[1]")
    hr.copy(noise((4,)), "memory://names/d1")
    np.savez("e[1].npz", member=noise((3,)))
    for name in ("memory://names/d[1]", "e[1].npz/member"):
        hr.copy(name, "out", overwrite=True)
        assert_holds("out", noise((3,)))

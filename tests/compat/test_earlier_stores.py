"""What each earlier version stored still opens, resumes and goes on."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from stream_frames import assert_closed_with, assert_holds
from write_stores import ARRAYS, COPIES, FLUSHED, STREAMS, VALUES, at_home

ARCHIVES = sorted(Path(__file__).with_name("stores").glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name.removesuffix(".tar.xz"))
def stores(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_there_are_stores():
    assert ARCHIVES


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_opens(stores, name):
    np.testing.assert_array_equal(hr.open(stores / name)[...], VALUES, strict=True)


@pytest.mark.parametrize("name", COPIES)
def test_an_interrupted_copy_resumes_where_it_stopped(stores, name):
    if at_home(stores, ["true"]).returncode != 0:
        pytest.skip("this system does not let us mount the source at its old path")
    arguments = json.loads((stores / "copies.json").read_text())[name].split()
    before = {path: path.stat().st_ino for path in (stores / name).glob("**/c/0/0/0")}
    assert before and any((stores / name).glob(".headrace*.json"))
    result = at_home(stores, ["headrace", "copy", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert {path: path.stat().st_ino for path in before} == before
    assert_holds(stores / name / {"group": "a", "pyramid": "0"}.get(name, ""), VALUES)
    assert not any((stores / name).glob(".headrace*"))


@pytest.mark.parametrize("name", STREAMS)
def test_a_killed_stream_goes_on(stores, name):
    with hr.stream(stores / name, append=True) as stream:
        assert stream.frames == FLUSHED
        stream.append(VALUES[FLUSHED:])
    assert_closed_with(stores / name / ("0" if "pyramid" in STREAMS[name] else ""), VALUES)


# The earlier sets have no plate.
@pytest.mark.parametrize(
    "stores",
    [path for path in ARCHIVES if not path.name.startswith(("0.1.", "journal-2."))],
    indirect=True,
)
def test_a_killed_plate_goes_on(stores):
    plate = stores / "plate.ome.zarr"
    with hr.stream(plate, append=True) as stream:
        stream.append(VALUES[stream.frames :])
    expected = [{"n": number} if number < FLUSHED else None for number in range(len(VALUES))]
    assert hr.frame_metadata(plate) == expected
    assert_closed_with(plate / "B/2/0/0", VALUES.reshape(3, 2, 2, *VALUES.shape[1:])[:, :, 1])

"""The metadata of single frames, and frames that the camera dropped."""

import datetime
import json
import warnings

import numpy as np
import pytest

import headrace as hr
from acquisitions import assert_pyramid_of, snapshot
from stream_frames import FRAME, LAYOUTS, assert_closed_with, frames, wait_until

pytestmark = pytest.mark.usefixtures("without_sync")


def lines_of(path):
    files = sorted((path / "frame-metadata").iterdir())
    return [[json.loads(line) for line in file.read_bytes().splitlines()] for file in files]


@pytest.mark.parametrize("layout", ["n5-raw", "zarr2", "deep-shards"])
def test_each_frame_has_its_entry(path, layout):
    values = frames(0, 16)
    odd = {"text": 'µm\n"\u2028', "big": 10**30, "list": [None, {}]}
    with hr.stream(path, FRAME, "u2", **LAYOUTS[layout]) as stream:
        stream.append(values[0], metadata=odd)
        stream.append(values[1])
        stream.skip(9)
        stream.append(values[11:13], metadata={"stack": 1})
        stream.append(values[13:], metadata=[{}, None, {"last": True}])
        assert stream.frames == 16
    expected = [odd, *[None] * 10, {"stack": 1}, {"stack": 1}, {}, None, {"last": True}]
    assert hr.frame_metadata(path) == expected
    values[2:11] = 0
    assert_closed_with(path, values)
    [[header, first, *others]] = lines_of(path)
    assert (header, first) == ({"headrace_frame_metadata": 1}, {"frame": 0, "metadata": odd})
    skipped = [range(e["frame"], e["frame"] + e["skipped"]) for e in others if "skipped" in e]
    assert [frame for run in skipped for frame in run] == list(range(2, 11))


def test_numpy_values_times_and_nan(path):
    moment = datetime.datetime(2026, 3, 1, 12, 30, tzinfo=datetime.UTC)
    given = {"a": np.float32(0.5), "b": np.arange(2), "c": moment, "d": np.datetime64(5, "ns")}
    with hr.stream(path, FRAME, "u2") as stream:
        stream.append(frames(0, 1), metadata={**given, "e": float("nan")})
    [found] = hr.frame_metadata(path)
    assert np.isnan(found.pop("e"))
    times = {"c": "2026-03-01T12:30:00+00:00", "d": "1970-01-01T00:00:00.000000005"}
    assert found == {"a": 0.5, "b": [0, 1], **times}


@pytest.mark.parametrize(
    ("metadata", "words"),
    [
        ("text", "must be a dict"),
        ([{}], "needs 2 entries"),
        ([], "needs 2 entries"),
        ([{}, {"a": object()}], "type object"),
        ([{}, {"a": "x" * 300_000}], "at most 256"),
    ],
)
def test_bad_metadata_takes_no_frame(path, metadata, words):
    with hr.stream(path, FRAME, "u2") as stream:
        with pytest.raises(hr.Error, match=words):
            stream.append(frames(0, 2), metadata=metadata)
        with pytest.raises(hr.InvalidArgumentError, match="cannot skip -1"):
            stream.skip(-1)
        stream.append(frames(0, 1))
    assert hr.frame_metadata(path) == [None]
    assert not (path / "frame-metadata").exists()


def test_it_is_safe_with_its_frames_and_a_resumed_stream_discards_the_rest(tmp_path):
    def entry(number):
        return {"n": number, "padding": "x" * 100_000}

    with hr.stream(tmp_path / "a", FRAME, "u2", chunks=(32, 20, 28)) as stream:
        for number in range(55):
            stream.append(frames(number, number + 1), metadata=entry(number))
        wait_until(lambda: stream.safe_frames == 32)
        assert hr.frame_metadata(tmp_path / "a") == [entry(number) for number in range(32)]
        snapshot(tmp_path / "a", tmp_path / "b")
    ahead = [line["frame"] for file in lines_of(tmp_path / "b") for line in file[1:]]
    assert max(ahead) > 40
    for _ in range(2):
        with hr.stream(tmp_path / "b", append=True) as stream:
            stream.append(frames(0, 11))
            stream.append(frames(0, 1), metadata={"new": 1})
    later = [*[None] * 11, {"new": 1}]
    assert hr.frame_metadata(tmp_path / "b") == [entry(number) for number in range(32)] + 2 * later


def test_skipped_frames_keep_the_others_in_their_channel_and_level(path):
    values = frames(0, 12)
    with hr.stream(path, FRAME, "u2", inner_shape=(2, 3), dims="tczyx", pyramid=2) as stream:
        stream.append(values[:2])
        stream.skip(5)
        stream.append(values[7:], metadata={})
    values[2:7] = 0
    assert_pyramid_of(path, values.reshape(2, 2, 3, *FRAME))
    assert sorted(hr.open(path)) == ["0", "1"]


def test_an_empty_file_is_not_taken_for_frames_without_metadata(path):
    with hr.stream(path, FRAME, "u2") as stream:
        stream.append(frames(0, 1), metadata={"n": 0})
    (path / "frame-metadata/000000.jsonl").write_text("")
    with pytest.raises(hr.DamagedError, match=r"000000\.jsonl: is empty"):
        hr.frame_metadata(path)


def test_files_of_a_later_version_are_left_alone(path):
    with hr.stream(path, FRAME, "u2", inner_shape=1) as stream:
        stream.append(frames(0, 1), metadata={})
    for name in ("frame-metadata/000000.jsonl", "headrace-acquisition.json"):
        later = (path / name).read_text().replace("1", "2", 1)
        (path / name).write_text(later)
        with pytest.raises(hr.UnsupportedError, match=f"{name}: was written by a later version"):
            hr.frame_metadata(path)
        with pytest.raises(hr.UnsupportedError, match="later version"):
            hr.stream(path, append=True)
        assert (path / name).read_text() == later


@pytest.mark.parametrize(
    ("image", "name", "options", "keeps"),
    [
        (False, "b.n5", {"chunks": 4, "verify": True}, True),
        (False, "b.zip", {}, True),
        (False, "b", {"pyramid": 2}, True),
        (False, "b", {"select": np.s_[1:]}, False),
        (False, "b.npy", {}, False),
        (True, "b", {"format": "zarr2"}, True),
        (True, "b", {"select": {"t": slice(1, None)}}, False),
    ],
)
def test_a_copy_of_all_frames_keeps_it_and_another_says_so(path, image, name, options, keeps):
    entries = [{"n": number} for number in range(6)]
    pyramid = 2 if image else None
    with hr.stream(path, FRAME, "u2", inner_shape=2, dims="tcyx", pyramid=pyramid) as stream:
        stream.append(frames(0, 6), metadata=entries)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        hr.copy(path, path.parent / name, **options)
    assert any("metadata is left out" in str(each.message) for each in warned) != keeps
    if keeps:
        assert hr.frame_metadata(path.parent / name) == entries
    else:
        assert not (path.parent / name / "frame-metadata").exists()

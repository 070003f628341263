"""Frames in any order of acquisition end up in OME-Zarr's order."""

import random

import numpy as np
import pytest
from ome_zarr_models.common.omero import Omero

import headrace as hr
from acquisitions import Acquisition, assert_pyramid_of, level_paths, ome_of, snapshot, validated
from stream_frames import FRAME, assert_holds, frames

pytestmark = pytest.mark.usefixtures("without_sync")

EXTENTS = {"t": 3, "p": 2, "c": 2, "z": 5, "y": 9, "x": 14}
ORDERS = ["tpczyx", "tpzcyx", "tczpyx", "ptzcyx", "pcyx", "zcyx", "ztyx", "cztyx", "tpzyxc", "zyxc"]


def channels_of(image):
    validated(image)
    return Omero.model_validate(ome_of(image)["omero"]).channels


def random_layout(dims, dice):
    chunks = [1 if name == "p" else dice.choice([1, 2, 3, 8][name in "yx" :]) for name in dims]
    layout = {"chunks": [max(c, 6) if n in "yx" else c for n, c in zip(dims, chunks, strict=True)]}
    if dice.random() < 0.7:
        factors = [1 if name == "p" else dice.choice([1, 2, 3]) for name in dims]
        layout["shards"] = np.multiply(layout["chunks"], factors).tolist()
    else:
        layout["format"] = dice.choice(["zarr2", "zarr3"])
    return {**layout, "codec": dice.choice(["none", "zstd"])}


@pytest.mark.parametrize("dims", ORDERS)
def test_any_order_with_flushes_and_a_copy_of_a_killed_stream(tmp_path, dims):
    dice = random.Random(dims)
    run = Acquisition(dims, tuple(EXTENTS[name] for name in dims))
    names = ["left", "right"] if "p" in dims else None
    options = run.arguments(positions=names, pyramid=3, **random_layout(dims, dice))
    stop = dice.randrange(1, len(run.frames))
    with hr.stream(tmp_path / "a", **options) as stream:
        for number, frame in enumerate(run.frames):
            stream.append(frame, borrow=dice.random() < 0.5)
            if dice.random() < 0.1 or number + 1 == stop:
                stream.flush()
            if number + 1 == stop:
                snapshot(tmp_path / "a", tmp_path / "b")
    with hr.stream(tmp_path / "b", append=True) as stream:
        assert (stream.frames, stream.frame_shape) == (stop, run.frame_shape)
        stream.append(run.frames[stop:])
    for root in (tmp_path / "a", tmp_path / "b"):
        for number, values in enumerate(run.images()):
            image = root / str(number) if names else root
            axes = ome_of(image)["multiscales"][0]["axes"]
            assert [axis["name"] for axis in axes] == run.stored_dims
            assert_pyramid_of(image, values)
            validated(image)


@pytest.mark.parametrize(
    ("dims", "halves_z"),
    [("tczyx", True), ("tzcyx", True), ("zcyx", True), ("ztyx", False), ("tzpyx", False)],
)
def test_z_is_halved_unless_time_or_positions_alternate_faster(path, dims, halves_z):
    run = Acquisition(dims, tuple(EXTENTS[name] for name in dims))
    with hr.stream(path, **run.arguments(pyramid=2)) as stream:
        stream.append(run.frames)
    coarse = hr.open(level_paths(path / "0" if "p" in dims else path)[1])
    assert coarse.shape[coarse.dims.index("z")] == (3 if halves_z else 5)


@pytest.mark.parametrize("dims", ["tzcyx", "zcyx", "pzcyx"])
@pytest.mark.parametrize("missing", [1, 2, 3, 5])
def test_a_close_within_a_step_leaves_levels_of_frames_and_fill(path, dims, missing):
    run = Acquisition(dims, tuple(EXTENTS[name] for name in dims))
    taken = len(run.frames) - missing
    names = ["a", "b"] if "p" in dims else None
    stream = hr.stream(path, **run.arguments(pyramid=3, positions=names))
    stream.append(run.frames[:taken])
    if dims == "zcyx" and missing == 2:
        stream.close()
    else:
        with pytest.warns(hr.HeadraceWarning, match="fill for the rest"):
            stream.close()
    values = run.images(taken)[-1]
    if dims == "zcyx":
        values = values[:, : (taken + 1) // 2]
    assert_pyramid_of(path / "1" if names else path, values)


@pytest.mark.parametrize("dims", ["t,y,x,c", "tyxs", "TYXC", ["t", "y", "x", "s"]])
def test_a_colour_camera(path, dims):
    values = frames(0, 3, (*FRAME, 3)).astype("u1")
    with hr.stream(path, (*FRAME, 3), "u1", dims=dims, pyramid=2) as stream:
        stream.append(values)
    assert_pyramid_of(path, values.transpose(0, 3, 1, 2))
    channels = channels_of(path)
    assert [channel.color for channel in channels] == ["FF0000", "00FF00", "0000FF"]
    assert {(channel.window.start, channel.window.end) for channel in channels} == {(0, 255)}


def test_channels_get_names_colours_and_windows_that_suit_the_values(path):
    values = np.random.default_rng(0).integers(100, 400, (4, 2, 64, 64), "u2")
    values[:, 1] += 3000
    options = {"inner_shape": 2, "dims": "tcyx", "channels": ["DAPI", "mine:FFAA00"]}
    with hr.stream(path, (64, 64), "u2", **options) as stream:
        stream.append(values)
        assert channels_of(path)[0].window.end == 65535
    first, second = channels_of(path)
    assert [(c.label, c.color) for c in (first, second)] == [("DAPI", "0000FF"), ("mine", "FFAA00")]
    assert 100 <= first.window.start < 120 < 380 < first.window.end < 400
    assert 3100 <= second.window.start < second.window.end < 3400
    with pytest.raises(hr.InvalidArgumentError, match="'DAPI' as channel 0, and 'mine' is given"):
        hr.stream(path, append=True, channels=["mine", "DAPI"])
    with hr.stream(path, (64, 64), "u2", append=True, **options) as stream:
        stream.append(values * 2)
    assert channels_of(path)[0].window == first.window


def test_named_channels_on_the_first_axis_fix_its_length(path):
    run = Acquisition("czyx", (2, 3, *FRAME))
    with hr.stream(path, **run.arguments(channels="DAPI,GFP")) as stream:
        validated(path)
        stream.append(run.frames)
        with pytest.raises(hr.InvalidArgumentError, match="has 6 of its 6 frames"):
            stream.append(run.frames[0])
    assert_holds(path / "0", run.images()[0])


def test_a_plain_array_keeps_the_order_of_acquisition(path):
    run = Acquisition("tpzcyx", (2, 2, 3, 2, *FRAME))
    with hr.stream(path, **run.arguments()) as stream:
        stream.append(run.frames)
    assert hr.open(path).dims == tuple(run.dims)
    assert_holds(path, run.frames.reshape(run.shape))


def test_appending_to_a_copied_image_follows_the_given_order(path):
    run = Acquisition("tzcyx", (2, 2, 2, *FRAME))
    hr.copy(run.images()[0][:1], path, dims="t,c,z,y,x", pyramid=2)
    with hr.stream(path, append=True, **run.arguments()) as stream:
        stream.append(run.frames[4:])
    assert_pyramid_of(path, run.images()[0])
    with pytest.raises(hr.InvalidArgumentError, match=r"order \(t, z, c, y, x\), not \(t, c, z"):
        hr.stream(path, append=True, dims="tczyx")


@pytest.mark.parametrize("options", [{}, {"format": "n5"}, {"pyramid": 2, "dims": "tczyx"}])
def test_append_knows_the_frame_after_a_clean_close(path, options):
    values = frames(0, 12)
    with hr.stream(path, FRAME, "u2", inner_shape=(2, 3), **options) as stream:
        stream.append(values[:6])
    with hr.stream(path, append=True) as stream:
        assert (stream.frames, stream.frame_shape, stream.inner_shape) == (6, FRAME, (2, 3))
        for frame in values[6:]:
            stream.append(frame)
    assert_holds(path / "0" if "pyramid" in options else path, values.reshape(2, 2, 3, *FRAME))


def test_append_may_take_whole_steps_as_its_frames(path):
    with hr.stream(path, FRAME, "u2", inner_shape=2) as stream:
        stream.append(frames(0, 2))
    with hr.stream(path, (2, *FRAME), append=True) as stream:
        assert stream.frames == 1
        stream.append(frames(2, 4), metadata={"n": 1})
    assert hr.frame_metadata(path) == [None, {"n": 1}]
    with pytest.raises(hr.InvalidArgumentError, match=r"has frames of \(2, 20, 28\)"):
        hr.stream(path, FRAME, append=True)

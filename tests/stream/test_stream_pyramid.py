"""A live pyramid is the one that a copy makes."""

import json
import re

import numpy as np
import pytest
import zarr
from ome_zarr_models.v05.image import Image

import headrace as hr
from children import start_python
from stream_frames import assert_closed_with, assert_holds, frames

FRAME = (21, 30)
ZYX = list("zyx")


def assert_as_a_copy(path, values, **options):
    model = path.parent / "copy.zarr"
    hr.copy(values, model, sync=False, **options)
    assert sorted(hr.open(path)) == sorted(hr.open(model))
    for level in hr.open(model):
        assert_closed_with(path / level, zarr.open_array(model / level)[...])
    # A stream describes its image before it has values, so it gives no display windows.
    expected = dict(hr.open(model).attrs)
    expected.get("ome", expected).pop("omero", None)
    assert hr.open(path).attrs == expected


@pytest.mark.parametrize(
    ("inner", "count", "options"),
    [
        ((), 27, {"dims": ZYX, "chunks": (4, 8, 8), "shards": (8, 16, 16)}),
        ((), 16, {"dims": ZYX, "chunks": (3, 7, 7), "format": "zarr2"}),
        ((), 13, {"voxel_size": (2, 0.5, 0.5)}),
        ((2, 5), 20, {"dims": list("tczyx"), "chunks": (1, 1, 2, 8, 8)}),
    ],
)
def test_the_levels_equal_those_of_a_copy(tmp_path, inner, count, options):
    path, values = tmp_path / "cam.zarr", frames(0, count, FRAME)
    options = {"pyramid": 4, **options}
    with hr.stream(path, FRAME, "u2", inner_shape=inner, sync=False, **options) as stream:
        for frame in values[:10]:
            stream.append(frame)
            if stream.frames % 3 == 0:
                stream.flush()
    with hr.stream(path, FRAME, append=True, sync=False) as stream:
        stream.append(values[10:])
    assert_as_a_copy(path, values.reshape(-1, *inner, *FRAME), **options)
    if "format" not in options:
        Image.from_zarr(zarr.open_group(path, mode="r"))


def test_a_flush_shows_the_settled_frames_of_every_level(tmp_path):
    path, values = tmp_path / "cam.zarr", frames(0, 11, FRAME)
    hr.copy(values, tmp_path / "copy.zarr", pyramid=3)
    with hr.stream(path, FRAME, "u2", dims=ZYX, pyramid=3, attrs={"camera": "left"}) as stream:
        stream.append(values)
        stream.flush()
        for level, count in enumerate((11, 5, 2)):
            assert_holds(path / str(level), hr.open(tmp_path / f"copy.zarr/{level}")[:count])
    assert hr.open(path).attrs["camera"] == "left"


def halved_axes(path):
    fine, coarse = (zarr.open_array(path / level) for level in "01")
    shapes = zip(fine.metadata.dimension_names, fine.shape, coarse.shape, strict=True)
    return "".join(name for name, a, b in shapes if a != b)


@pytest.mark.parametrize("inner", [(), (10,), (2, 10)])
@pytest.mark.parametrize("voxel_size", [None, 0.5])
def test_frames_are_not_averaged_until_they_are_named(tmp_path, inner, voxel_size):
    options = {"inner_shape": inner, "pyramid": 2, "voxel_size": voxel_size, "sync": False}
    with pytest.warns(hr.HeadraceWarning, match="z is a guess") as warned:
        stream = hr.stream(tmp_path / "a", FRAME, "u2", **options)
    with stream:
        stream.append(frames(0, 60, FRAME))
    dims = re.search('dims="(.*)"', str(warned[0].message))[1]
    with hr.stream(tmp_path / "b", FRAME, "u2", dims=dims, **options) as stream:
        stream.append(frames(0, 60, FRAME))
    assert (halved_axes(tmp_path / "a"), halved_axes(tmp_path / "b")) == ("yx", "zyx")


@pytest.mark.parametrize(("inner", "frame"), [((2,), FRAME), ((), (*FRAME, 3))])
def test_an_axis_that_may_hold_channels_is_refused(tmp_path, inner, frame):
    with pytest.raises(hr.Error, match="dims"):
        hr.stream(tmp_path / "a", frame, "u2", inner_shape=inner, pyramid=2)
    assert not (tmp_path / "a").exists()


@pytest.mark.posix("ends by a signal")
def test_after_a_kill_the_coarser_levels_catch_up(tmp_path):
    code = """
        import json
        stream = hr.stream(sys.argv[1], (21, 30), "u2", **json.loads(sys.argv[3]))
        stream.append(np.load(sys.argv[2]))
        while stream.safe_frames < 20:
            os.sched_yield()
        os.kill(os.getpid(), 9)
    """
    path, values = tmp_path / "cam.zarr", frames(0, 37, FRAME)
    options = {"pyramid": 3, "dims": ZYX, "chunks": (4, 8, 8), "shards": (16, 32, 32)}
    np.save(tmp_path / "frames.npy", values[:23])
    with start_python(code, path, tmp_path / "frames.npy", json.dumps(options)) as child:
        assert child.wait() == -9
    with hr.stream(path, append=True) as stream:
        assert stream.frames == 20
        stream.append(values[20:])
    assert_as_a_copy(path, values, **options)

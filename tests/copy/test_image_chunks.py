"""The chunks that we choose for an image hold one time point and one channel."""

import numpy as np
import pytest
import tifffile
import zarr

import headrace as hr

pytestmark = pytest.mark.usefixtures("in_tmp_path")

MOVIE = np.ones((6, 2, 5, 40, 50), "u2")


@pytest.mark.parametrize("pyramid", [None, 2])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (1, 1, 5, 40, 50)),
        ({"chunks": "auto", "shards": "auto"}, (1, 1, 5, 40, 50)),
        ({"shards": (6, 2, 5, 20, 50)}, (1, 1, 5, 20, 50)),
        ({"chunks": {"y": 8, "x": 8}}, (1, 1, 5, 8, 8)),
        ({"chunks": {"t": 3}}, (3, 1, 5, 40, 50)),
        ({"chunks": "none"}, MOVIE.shape),
    ],
)
def test_a_tiff_of_several(options, expected, pyramid):
    tifffile.imwrite("a.ome.tif", MOVIE, metadata={"axes": "TCZYX"})
    hr.copy("a.ome.tif", "o.zarr", pyramid=pyramid, sync=False, **options)
    result = zarr.open_array("o.zarr/0" if pyramid else "o.zarr")
    assert result.chunks == expected
    np.testing.assert_array_equal(result[...], MOVIE)


def test_the_planes_grow_in_place_of_the_time_points():
    zarr.create_array("a.zarr", shape=(64, 4096, 4096), chunks=(64,) * 3, dtype="u1")
    assert hr.plan("a.zarr", "o.zarr", pyramid=2, dims=list("tyx")).chunks == (1, 1024, 1024)


@pytest.mark.parametrize(
    ("chunks", "of_image"), [((1, 1, 2, 8, 8),) * 2, ((1, 2, 2, 8, 8), (1, 1, 5, 40, 50))]
)
def test_only_a_new_image_gives_up_chunks_of_several_channels(chunks, of_image):
    zarr.create_array("a.zarr", data=MOVIE, chunks=chunks, dimension_names=list("tczyx"))
    assert hr.plan("a.zarr", "o.zarr").chunks == chunks
    assert hr.plan("a.zarr", "o.zarr", pyramid=2).chunks == of_image


@pytest.mark.parametrize("dims", [("time", "y", "x"), ("y", "x", "c")])
def test_other_arrays_are_chunked_along_all_axes(dims):
    zarr.create_array("a.zarr", shape=(6, 5, 3), dtype="u1", dimension_names=dims)
    assert hr.plan("a.zarr", "o.zarr", chunks="auto").chunks == (6, 5, 3)


@pytest.mark.parametrize(
    ("dims", "inner", "frame"),
    [("tyx", (), (40, 50)), ("tcyx", (2,), (40, 50)), ("tcyx", (), (3, 40, 50))],
)
def test_a_live_pyramid(dims, inner, frame):
    hr.stream("o.zarr", frame, "u2", inner_shape=inner, dims=list(dims), pyramid=2).close()
    assert zarr.open_array("o.zarr/0").chunks == (*[1] * (len(dims) - 2), 40, 50)

"""Index arrays and masks in `[]`, against NumPy; and `append`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zarr

import headrace as hr
from samples import assert_same, ramp

VALUES = ramp((5, 6, 7, 4), "i4")
S = np.s_


@pytest.mark.parametrize(
    "selection",
    [
        S[[1, 4, -2]],
        S[:, [0, 5]],
        S[:, [0, 5], [1, 2]],
        S[:, [0, 5], :, [1, 2]],
        S[1, :, [1, 2]],
        S[:, 1, [1, 2]],
        S[::-2, None, [[0], [5]], [1, 2, 3]],
        S[..., [3, 0]],
        S[:, [1], ..., [2], 0],
        S[:, [1], None, [2]],
        S[[]],
        VALUES % 3 == 0,
        S[:, VALUES[0, :, :, 0] % 3 == 0],
        S[[True, False, True, False, False], 2:],
    ],
    ids=lambda selection: "",
)
def test_brackets_read_and_write_as_numpy_does(path, selection):
    hr.copy(VALUES, path, chunks=(2, 3, 3, 3))
    array, expected = hr.open(path, "r+"), VALUES.copy()
    assert_same(array[selection], expected[selection])
    array[selection] = expected[selection] = -expected[selection]
    assert_same(zarr.open_array(path)[...], expected)


@pytest.mark.parametrize("format", ["zarr3", "zarr2", "n5"])
def test_append_grows_any_axis(tmp_path, format):
    array = hr.create(tmp_path / "a", (0, 3), "f4", chunks=2, dims=("t", "x"), format=format)
    assert array.append([[1, 2, 3]]) == (1, 3)
    assert array.append(np.array([[4]]), axis=-1) == (1, 4)
    hr.copy(np.ones((2, 4), "u1"), tmp_path / "b")
    assert array.append(hr.open(tmp_path / "b"), "t") == array.shape == (3, 4)
    array.append(array)
    assert hr.open(tmp_path / "a")[...].tolist() == [[1, 2, 3, 4], [1] * 4, [1] * 4] * 2


@pytest.mark.parametrize(
    ("values", "axis"),
    [([1, 2, 3], 0), ([[1, 2]], 0), ([["a"] * 3], 0), ([[1] * 3], 2), ([[1] * 3], "y")],
)
def test_a_refused_append_leaves_the_shape(path, values, axis):
    with pytest.raises(hr.InvalidArgumentError):
        hr.create(path, (2, 3), "u1").append(values, axis)
    assert hr.open(path).shape == (2, 3)


@pytest.mark.parametrize("where", ["disk", "bucket"])
def test_concurrent_appends_all_arrive(request, path, where):
    location, options = path, None
    if where == "bucket":
        minio = request.getfixturevalue("minio")
        location, options = f"s3://{minio.new_bucket()}/a", minio.options()
    hr.create(location, 0, "i4", chunks=4, storage_options=options)
    handles = [hr.open(location, "r+", options) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: handles[n].append([n + 1] * 3), range(6)))
    rows = hr.open(location, storage_options=options)[:].reshape(-1, 3).tolist()
    assert sorted(rows) == [[n + 1] * 3 for n in range(6)]

"""Pyramid levels as NumPy makes them, and as zarr-python reads ours."""

import warnings

import numpy as np
import zarr


def halved(values, axes, labels=False, missing=np.nan):
    """The rounded mean or the mode of each block. NaN marks what is missing or beyond an edge."""
    padding = [(0, size % 2 if axis in axes else 0) for axis, size in enumerate(values.shape)]
    padded = np.pad(values.astype("f8"), padding, constant_values=np.nan)
    padded[padded == missing] = np.nan
    corners = np.ndindex(*(2 if axis in axes else 1 for axis in range(values.ndim)))
    steps = [2 if axis in axes else 1 for axis in range(values.ndim)]
    blocks = np.stack(
        [padded[tuple(map(slice, corner, padded.shape, steps))] for corner in corners]
    )
    if labels:
        blocks.sort(axis=0)
        votes = (blocks[:, None] == blocks[None]).sum(axis=0)
        result = np.take_along_axis(blocks, votes.argmax(axis=0)[None], 0)[0]
    else:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Mean of empty slice")
            result = np.nanmean(blocks, axis=0)
    result[np.isnan(blocks).all(axis=0)] = missing
    return (result if values.dtype.kind == "f" else np.rint(result)).astype(values.dtype)


def levels_of(path):
    group = zarr.open_group(path, mode="r")
    (image,) = group.attrs.get("ome", group.attrs)["multiscales"]
    return [group[level["path"]][...] for level in image["datasets"]]


def assert_pyramid(path, values, count, labels=False, missing=np.nan):
    """The metadata has tests of its own, so the shapes say which axes were halved."""
    levels = levels_of(path)
    assert len(levels) == count
    for level, found in enumerate(levels):
        if level > 0:
            axes = [axis for axis in range(values.ndim) if found.shape[axis] != values.shape[axis]]
            assert axes
            values = halved(values, axes, labels, missing)
        assert (found.shape, found.dtype) == (values.shape, values.dtype)
        np.testing.assert_allclose(found, values, rtol=1e-6 * (values.dtype.kind == "f"))

"""Acquisitions in any order, and checks of their OME-Zarr by other readers."""

import math
import shutil
import warnings
from dataclasses import dataclass

import numpy as np
import zarr
from ome_zarr_models import open_ome_zarr

from stream_frames import assert_holds, frames

PLATE_384 = [f"{row}/{column}" for row in "ABCDEFGHIJKLMNOP" for column in range(1, 25)]


@dataclass
class Acquisition:
    """`shape` has the extent of each letter of `dims`. A last c is a colour camera's."""

    dims: str
    shape: tuple[int, ...]

    def __post_init__(self):
        self.leading = self.dims.index("y")
        self.frame_shape = self.shape[self.leading :]
        self.inner_shape = self.shape[1 : self.leading]
        self.frames = frames(0, math.prod(self.shape[: self.leading]), self.frame_shape)
        self.stored_dims = [name for name in "tczyx" if name in self.dims]
        self.count = self.shape[self.dims.index("p")] if "p" in self.dims else 1

    def arguments(self, **more):
        shapes = {"frame_shape": self.frame_shape, "inner_shape": self.inner_shape}
        return {**shapes, "dtype": "u2", "dims": self.dims, **more}

    def images(self, taken=None):
        """The values of each position's image, with fill after the first `taken` frames."""
        values = self.frames.copy()
        values[len(values) if taken is None else taken :] = 0
        values = values.reshape(self.shape)
        order = [self.dims.index(name) for name in "ptczyx" if name in self.dims]
        return list(values.transpose(order)) if "p" in self.dims else [values.transpose(order)]


def validated(path):
    """The model of the group, which ome-zarr-models checks with all that is under it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Object at .* is not recognized")
        return open_ome_zarr(zarr.open_group(path, mode="r"))


def ome_of(path):
    attributes = zarr.open_group(path, mode="r").attrs.asdict()
    return attributes.get("ome", attributes)


def level_paths(image):
    return [image / level["path"] for level in ome_of(image)["multiscales"][0]["datasets"]]


def assert_pyramid_of(image, values):
    """Each level is the mean of the one before, along the axes whose scale doubles."""
    levels = ome_of(image)["multiscales"][0]["datasets"]
    scales = np.array([level["coordinateTransformations"][0]["scale"] for level in levels])
    for number, path in enumerate(level_paths(image)):
        if number > 0:
            means = values.astype("f8")
            for axis in np.flatnonzero(scales[number] > scales[number - 1]):
                starts = np.arange(0, means.shape[axis], 2)
                last = np.minimum(starts + 1, means.shape[axis] - 1)
                means = (means.take(starts, axis) + means.take(last, axis)) / 2
            values = np.rint(means).astype(values.dtype)
        assert_holds(path, values)


def snapshot(path, destination):
    """Copies an open stream's files, which gives what a kill would leave."""
    shutil.copytree(path, destination, ignore=shutil.ignore_patterns("*.headrace-lock"))

"""Small OME-Zarr 0.4 filesets that zarr-python writes, and a look at what resave makes of them."""

import json
import re
from pathlib import Path

import numpy as np
import zarr

from cli_arrays import assert_holds, noise, read

STATS = "_ome2024_ngff_challenge_stats"
AXIS_TYPES = {"t": "time", "c": "channel"}


def new_group(path, attributes=None):
    return zarr.create_group(str(path), zarr_format=2, attributes=attributes)


def write_image(path, values, chunks, levels=1, axes="tczyx", attributes=None, **array):
    """Each level takes every other value of the last two axes of the one before."""
    rank = values.ndim
    multiscale = {
        "version": "0.4",
        "axes": [{"name": name, "type": AXIS_TYPES.get(name, "space")} for name in axes[-rank:]],
        "datasets": [
            {
                "path": str(level),
                "coordinateTransformations": [
                    {"type": "scale", "scale": [1.0] * (rank - 2) + [2.0**level] * 2}
                ],
            }
            for level in range(levels)
        ],
    }
    group = new_group(path, {"multiscales": [multiscale], **(attributes or {})})
    for level in range(levels):
        part = values[..., :: 2**level, :: 2**level]
        group.create_array(
            str(level),
            shape=part.shape,
            dtype=part.dtype,
            chunks=np.minimum(chunks, part.shape).tolist(),
            chunk_key_encoding={"name": "v2", "separator": "/"},
            compressors={"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1},
            **{"fill_value": 0, **array},
        )[...] = part


def write_labelled_image(path, label_rank=5):
    """Two levels of (1, 2, 4, 64, 96), and the same of the label image "cells"."""
    write_image(path, noise((1, 2, 4, 64, 96)), (1, 1, 1, 32, 32), levels=2)
    new_group(Path(path, "labels"), {"labels": ["cells"]})
    write_image(
        Path(path, "labels/cells"),
        noise((1, 1, 4, 64, 96)[-label_rank:], seed=1).astype("u1"),
        (1, 1, 1, 32, 32)[-label_rank:],
        levels=2,
        attributes={"image-label": {"version": "0.4", "source": {"image": "../../"}}},
    )


def document(path, name="zarr.json"):
    return json.loads(Path(path, name).read_text())


def layout(path):
    """The chunks and the shards, as zarr-python sees them."""
    array = zarr.open_array(str(path), mode="r")
    return array.chunks, array.shards


def files_in(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()}


def assert_same_values(source, result):
    arrays = [path.parent.relative_to(source) for path in Path(source).rglob(".zarray")]
    assert arrays
    for path in arrays:
        assert_holds(Path(result, path), read(Path(source, path)))


def crate_of(folder):
    """With its UUIDs numbered in the order in which they come."""
    numbers = {}
    return json.loads(
        re.sub(
            r'"#[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"',
            lambda found: f'"#{numbers.setdefault(found[0], len(numbers))}"',
            Path(folder, "ro-crate-metadata.json").read_text(),
        )
    )

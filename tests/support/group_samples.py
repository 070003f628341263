"""Hierarchies that zarr-python writes, and what headrace finds in them."""

import json
import warnings

import numpy as np
import zarr

import headrace as hr

VALUES = np.arange(24, dtype="u2").reshape(4, 6)
NODES = ["2", "10", "a", "a/b", "a/b/deep", "a/x", "empty"]
ARRAYS = ["2", "10", "a/b/deep", "a/x"]


def write_sample(path, version=3):
    root = zarr.create_group(path, zarr_format=version, attributes={"title": "t"})
    root.create_group("a", attributes={"n": 1})
    root.create_group("empty")
    for name in ARRAYS:
        root.create_array(name, data=VALUES, chunks=(2, 3), attributes={"name": name})
    return path


def write_many(path, count, version=3):
    """Arrays without chunks, named v0 and so on."""
    root = zarr.create_group(path, zarr_format=version)
    root.create_array("v0", shape=(4, 6), dtype="u2", fill_value=7, attributes={"unit": "K"})
    documents = {file.name: file.read_bytes() for file in (path / "v0").iterdir()}
    for number in range(1, count):
        (path / f"v{number}").mkdir()
        for name, text in documents.items():
            (path / f"v{number}" / name).write_bytes(text)
    return path


def consolidate(path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        zarr.consolidate_metadata(path)
    return path


def edit(path, **members):
    path.write_text(json.dumps(json.loads(path.read_text()) | members))


def arrays_in(group):
    return [path for path, node in group.members().items() if isinstance(node, hr.Array)]


def leave_unfinished(place):
    """Makes `place` a copy that failed halfway."""
    source = place.parent.parent / "damaged-source.zarr"
    hr.copy(VALUES, source, chunks=(2, 3), codec="zstd", format="zarr3", overwrite=True)
    (source / "c/1/1").write_bytes(b"damaged")
    try:
        hr.copy(source, place, chunks=(1, 3), threads=1)
    except hr.DamagedError:
        return
    raise AssertionError("the copy did not fail")

"""Small datasets that zarr-python writes, and what NumPy makes of them."""

import importlib.util
import sys
from pathlib import Path

import numpy as np
import pytest
import zarr
from numcodecs import Blosc

import headrace as hr

IMAGE = (12, 10, 3)
FIELDS = {"data": hr.Field(axes=(2, 0, 1), dtype="f4", scale=1 / 255), "label": hr.Field()}
SHUFFLES = [{}, {"shuffle": True}, {"shuffle": "window", "window": 40}]
each_shuffle = pytest.mark.parametrize("how", SHUFFLES, ids=["none", "exact", "window"])


def needs(*modules):
    """Marks that skip, except where the set-up has installed environment.yml, as in CI."""
    promised = Path(sys.prefix, ".stamps/conda").exists()
    return [
        pytest.mark.skipif(not promised and not importlib.util.find_spec(m), reason=f"needs {m}")
        for m in modules
    ]


def random(shape, dtype="u1", seed=0):
    numbers = np.random.default_rng(seed).integers(0, 120, shape)
    return (numbers / 7 if np.dtype(dtype).kind == "f" else numbers).astype(dtype)


def write(path, values, chunks, **options):
    options = options or {"zarr_format": 2, "compressors": Blosc("lz4")}
    array = zarr.create_array(
        path, shape=values.shape, dtype=values.dtype, chunks=chunks, **options
    )
    array[...] = values
    return path


class Images:
    """Stores of 5 x 5 labelled images, whose chunks cut both the grid and the images."""

    def __init__(self, folder, stores):
        data, label = random((stores, 5, 5, *IMAGE)), random((stores, 5, 5), "i1", seed=1)
        self.folder, self.pattern = folder, str(folder / "*.zarr")
        self.paths = [folder / f"{number}.zarr" for number in range(stores)]
        for path, images, labels in zip(self.paths, data, label, strict=True):
            zarr.create_group(path, zarr_format=2)
            write(path / "data", images, (3, 3, 6, 5, 3))
            write(path / "label", labels, (5, 5))
        self.stored, self.label = data.reshape(-1, *IMAGE), label.ravel()
        self.data = self.stored.transpose(0, 3, 1, 2).astype("f4") * np.float32(1 / 255)

    def loader(self, stores=None, **options):
        options = {"sample_ndim": 2, "batch_size": 16, **options}
        return hr.Loader(self.paths if stores is None else stores, FIELDS, **options)

    def check(self, batches):
        return check(batches, data=self.data, label=self.label)


def check(batches, **expected):
    """Compares each batch with NumPy's samples of the same numbers, and returns those."""
    seen = []
    for batch in batches:
        assert list(batch) == list(expected)
        indices = np.asarray(batch.indices)
        for name, values in expected.items():
            np.testing.assert_array_equal(np.asarray(batch[name]), values[indices], strict=True)
        seen += indices.tolist()
    return seen


def order(batches):
    return [batch.indices.tolist() for batch in batches]


def flat(batches):
    return [index for batch in order(batches) for index in batch]


def blank(folder, shape, chunks, name="blank"):
    """An array without stored chunks, for tests of the order alone."""
    return hr.create(folder / name, shape, "u1", chunks=chunks)

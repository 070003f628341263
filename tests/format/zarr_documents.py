"""Zarr metadata, put together by hand."""

import json

import numpy as np


def named(name, **configuration):
    return {"name": name, "configuration": configuration}


LITTLE, BIG = named("bytes", endian="little"), named("bytes", endian="big")
CRC = {"name": "crc32c"}


def sharded(chunks, *codecs, index=(LITTLE, CRC), at="end"):
    return named(
        "sharding_indexed",
        chunk_shape=list(chunks),
        codecs=list(codecs),
        index_codecs=list(index),
        index_location=at,
    )


def _write(path, name, document, chunk_files):
    """A member that is `...` is left out."""
    path.mkdir(exist_ok=True)
    members = {key: value for key, value in document.items() if value is not ...}
    (path / name).write_text(json.dumps(members))
    for key, content in chunk_files.items():
        (path / key).parent.mkdir(parents=True, exist_ok=True)
        (path / key).write_bytes(content.tobytes() if isinstance(content, np.ndarray) else content)
    return path


def write_v2(path, files=None, **members):
    document = {
        "zarr_format": 2,
        "shape": [4],
        "chunks": [2],
        "dtype": "<i2",
        "compressor": None,
        "filters": None,
        "fill_value": 0,
        "order": "C",
    }
    return _write(path, ".zarray", document | members, files or {})


def write_v3(path, files=None, grid=(2,), **members):
    document = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [4],
        "data_type": "int16",
        "chunk_grid": named("regular", chunk_shape=list(grid)),
        "chunk_key_encoding": {"name": "default"},
        "fill_value": 0,
        "codecs": [LITTLE],
    }
    return _write(path, "zarr.json", document | members, files or {})


def strict_document(path):
    """Fails unless the array's metadata is JSON as the standard has it."""

    def refuse(token):
        raise AssertionError(f"a bare {token}")

    file = path / "zarr.json" if (path / "zarr.json").exists() else path / ".zarray"
    return json.loads(file.read_text(encoding="utf-8"), parse_constant=refuse)

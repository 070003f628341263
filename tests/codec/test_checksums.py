"""New Zarr v3 arrays notice a changed bit."""

import json
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from executable import headrace
from peers import assert_everyone_reads
from samples import ramp, stored

pytestmark = pytest.mark.usefixtures("without_sync", "in_tmp_path")

VALUES = ramp((4, 32, 32), "u2")


def codecs_of(path):
    codecs = json.loads(Path(path, "zarr.json").read_text())["codecs"]
    codecs = codecs[0].get("configuration", {}).get("codecs", codecs)
    return [codec["name"] for codec in codecs[1:]]


def streamed(path, values, **layout):
    with hr.stream(path, values.shape[1:], values.dtype, **layout) as stream:
        stream.append(values)


@pytest.mark.parametrize("make", [stored, streamed, lambda p, v, **how: hr.copy(v, p, **how)])
@pytest.mark.parametrize(
    ("layout", "codecs", "name"),
    [
        ({}, ["blosc", "crc32c"], "blosc-zstd:1"),
        ({"codec": "gzip:2", "shards": "auto"}, ["gzip", "crc32c"], "gzip:2"),
        ({"checksum": False}, ["blosc"], "blosc-zstd:1"),
        ({"codec": None}, [], "none"),
        ({"codec": {"name": "gzip", "configuration": {"level": 2}}}, ["gzip"], "gzip:2"),
    ],
)
def test_a_codec_by_name_gets_a_checksum(make, layout, codecs, name):
    make("a", VALUES, **layout)
    array = hr.open("a")
    assert (codecs_of("a"), array.codec, array.checksum) == (codecs, name, "crc32c" in codecs)
    assert_everyone_reads(Path("a"), VALUES)


@pytest.mark.parametrize("checksum", [False, True])
def test_a_kept_codec_stays_as_it_is(checksum):
    stored("a", VALUES, checksum=checksum)
    assert hr.copy("a", "b").chunks_passed_through > 0
    assert hr.open("b").checksum == checksum


def test_the_command_line_can_leave_it_out():
    stored("a", VALUES)
    headrace("copy", "a", "b", "--codec=zstd")
    headrace("copy", "a", "c", "--codec=zstd", "--no-checksum")
    assert (codecs_of("b"), codecs_of("c")) == (["zstd", "crc32c"], ["zstd"])


def test_no_flipped_bit_reads_as_a_value():
    array = stored("a", VALUES)
    chunk = Path("a/c/0/0/0")
    valid = chunk.read_bytes()
    for bit in np.random.default_rng(0).integers(0, 8 * len(valid), 50):
        flipped = bytearray(valid)
        flipped[bit // 8] ^= 1 << bit % 8
        chunk.write_bytes(flipped)
        with pytest.raises(hr.DamagedError):
            array[0, 0, 0]
        assert not hr.verify("a")

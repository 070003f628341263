"""`info` and `verify`."""

import json
import re
from pathlib import Path

import numpy as np
import zarr

from cli_arrays import cut_short, noise, objects, write_sharded, write_v2
from cli_process import info, refused, run


def faults(arguments):
    lines = run(arguments, 1).stderr.splitlines()
    found = [line for line in lines if line.startswith("headrace: ")]
    assert re.fullmatch(rf"found {len(found)} faults?", lines[-1])
    return found


def test_info_tells_shape_layout_codec_and_size():
    write_sharded("a.zarr", noise((20, 50)), (5, 10), (10, 30))
    text = run("info a.zarr").stdout
    for words in ("zarr3", "uint16", "(20, 50)", "(5, 10)", "(10, 30)", "zstd"):
        assert words in text
    found = info("a.zarr")
    assert (found["shape"], found["chunks"], found["shards"]) == ([20, 50], [5, 10], [10, 30])
    assert found["stored_objects"] == 4
    assert found["stored_bytes"] == sum(path.stat().st_size for path in objects("a.zarr"))
    assert "unfinished" not in found


def test_info_keeps_a_stores_text_from_driving_the_terminal():
    name = "\x1b[2J\x9b\u202e"
    zarr.create_array(
        "a.zarr", shape=(2,), dtype="u1", dimension_names=[name], attributes={name: name}
    )
    assert not set(run("info a.zarr").stdout) & {"\x1b", "\x9b"}
    assert info("a.zarr")["attrs"] == {name: name}


def test_info_and_verify_name_what_is_missing(values):
    for arguments in ("info b.zarr", "info b.zarr --json", "verify b.zarr", "verify a.zarr b.zarr"):
        assert "b.zarr" in refused(arguments)


def test_verify_accepts_equal_values_in_another_layout(values):
    write_sharded("b.zarr", values, (7, 9, 11), (14, 18, 33))
    assert "every chunk decodes" in run("verify b.zarr").stderr
    assert "all values are equal" in run("verify a.zarr b.zarr").stderr


def test_verify_reports_every_bad_chunk_once(values):
    bad = [f"a.zarr/{z}.{z % 2}.{z % 3}" for z in range(20)]
    for path in bad[1:]:
        cut_short(path)
    Path(bad[0]).write_bytes(b"")
    named = [re.search(r"a\.zarr/[\d.]+", line)[0] for line in faults("verify a.zarr")]
    assert sorted(named) == sorted(bad)


def test_verify_reports_bad_shards_on_both_sides():
    values = noise((32, 32))
    for name in ("a.zarr", "b.zarr"):
        write_sharded(name, values, (4, 4), (8, 8))
    cut_short("a.zarr/c/0/1")
    shard = Path("b.zarr/c/3/2")
    shard.write_bytes(bytes(16) + shard.read_bytes()[16:])
    named = {re.search(r".\.zarr/c/\d/\d", line)[0] for line in faults("verify a.zarr b.zarr")}
    assert named == {"a.zarr/c/0/1", "b.zarr/c/3/2"}


def test_verify_finds_single_values_that_differ(values):
    values[3, 4, 5] += 1
    values[19, 49, 69] += 1
    write_v2("b.zarr", values, (1, 32, 32))
    assert len(faults("verify a.zarr b.zarr")) == 2


def test_verify_finds_a_missing_chunk_only_by_comparing(values):
    write_v2("b.zarr", values, (8, 8, 8))
    Path("b.zarr/1.1.1").unlink()
    run("verify b.zarr")
    assert faults("verify b.zarr a.zarr")
    assert faults("verify a.zarr b.zarr")


def test_verify_finds_another_shape(values):
    write_v2("b.zarr", values[:-1], (8, 8, 8))
    assert "(19, 50, 70)" in run("verify a.zarr b.zarr", 1).stderr


def test_nan_equals_nan():
    values = np.array([1, np.nan, 3], "f4")
    write_v2("a.zarr", values, (2,))
    write_v2("b.zarr", values, (3,))
    run("verify a.zarr b.zarr")


def test_quiet_verify_still_reports_faults_and_stats(values):
    cut_short("a.zarr/0.0.0")
    result = run("verify a.zarr --quiet --stats -", 1)
    assert "a.zarr/0.0.0" in result.stderr
    assert json.loads(result.stdout)["bytes_read"] > 0

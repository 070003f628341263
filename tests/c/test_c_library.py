"""The shared library, called through ctypes. zarr-python and TensorStore read what it stores."""

import ctypes
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import zarr

import headrace as hr
from children import PATIENCE
from peers import open_tensorstore

ROOT = Path(__file__).parents[2]
HEADER = (ROOT / "include/headrace/headrace_c.h").read_text()
STATUSES = {int(number): name for name, number in re.findall(r"(HR_\w+) = (\d+)", HEADER)}
FUNCTIONS = re.findall(r"^HR_API (.*?) (hr_\w+)\((.*?)\);", HEADER, re.MULTILINE | re.DOTALL)
C_TYPES = {
    "void": None,
    "const char*": ctypes.c_char_p,
    "double": ctypes.c_double,
    "hr_status": ctypes.c_int32,
    "int32_t": ctypes.c_int32,
    "int64_t": ctypes.c_int64,
    "uint64_t": ctypes.c_uint64,
}
VALUES = np.arange(6 * 20 * 30, dtype="u2").reshape(6, 20, 30)
pytestmark = pytest.mark.usefixtures("in_tmp_path")


class Failure(Exception):
    pass


class Library:
    """`library.open(...)` calls hr_open with one context, and returns its result."""

    def __init__(self, path):
        self.raw = ctypes.CDLL(path)
        for result, name, parameters in FUNCTIONS:
            kinds = [text.strip().rpartition(" ")[0] for text in parameters.split(",")]
            function = getattr(self.raw, name)
            function.restype = C_TYPES.get(result, ctypes.c_void_p)
            function.argtypes = [C_TYPES.get(kind, ctypes.c_void_p) for kind in kinds if kind]
        self.context = self.raw.hr_context_create()

    def __getattr__(self, name):
        def call(*arguments):
            status = getattr(self.raw, f"hr_{name}")(self.context, *map(to_c, arguments))
            if status != 0:
                raise Failure(f"{STATUSES[status]}: {self.raw.hr_message(self.context).decode()}")
            return json.loads(self.raw.hr_result(self.context) or "null")

        return call

    def handle(self, name, *arguments):
        handle = ctypes.c_void_p()
        getattr(self, name)(*arguments, ctypes.byref(handle))
        return handle


def to_c(value):
    if isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False)
    if isinstance(value, tuple):
        return (ctypes.c_int64 * len(value))(*value)
    if isinstance(value, np.ndarray):
        return value.ctypes.data
    return value.encode() if isinstance(value, str) else value


@pytest.fixture(scope="module")
def build():
    folder = Path(shutil.which("headrace")).parent
    if not (folder / "libheadrace_c.so").exists():
        pytest.skip("the C library is not built")
    return folder


@pytest.fixture
def c(build):
    library = Library(build / "libheadrace_c.so")
    yield library
    library.raw.hr_context_free(library.context)


def files_in(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_it_exports_the_functions_of_the_header_and_nothing_else(build, c):
    if not shutil.which("readelf"):
        pytest.skip("readelf is not installed")
    command = ["readelf", "--wide", "--dyn-syms", "--dynamic", build / "libheadrace_c.so"]
    listing = subprocess.check_output(command, text=True, timeout=PATIENCE)
    defined = re.findall(r"(?:GLOBAL|WEAK|UNIQUE) +\w+ +\d+ (\w+)", listing)
    assert sorted(defined) == sorted(name for _, name, _ in FUNCTIONS)
    assert "soname: [libheadrace_c.so.1]" in listing and "NODELETE" in listing
    assert c.raw.hr_version().decode() == hr.__version__


def test_the_manual_names_every_function_and_status():
    manual = (ROOT / "docs/c.md").read_text()
    names = [*STATUSES.values(), *(name for _, name, _ in FUNCTIONS)]
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_zarr_python_reads_a_new_array(c):
    options = {
        "chunks": [2, 10, 10],
        "shards": {"z": 6, "y": 20, "x": 10},
        "codec": "zstd:3",
        "fill_value": 7,
        "dims": ["z", "y", "x"],
        "attrs": {"unit": "µm"},
    }
    array = c.handle("create", "größe.zarr", "uint16", 3, (8, 20, 30), options)
    c.write(array, 3, (1, 0, 0), VALUES.shape, VALUES, VALUES.nbytes)
    assert c.array_describe(array) == options | {
        "shape": [8, 20, 30],
        "dtype": "uint16",
        "format": "zarr3",
        "shards": [6, 20, 10],
        "checksum": True,
    }
    c.raw.hr_array_free(array)
    stored = zarr.open_array("größe.zarr")
    np.testing.assert_array_equal(
        stored, np.pad(VALUES, [(1, 1), (0, 0), (0, 0)], constant_values=7)
    )
    assert (stored.chunks, stored.shards) == ((2, 10, 10), (6, 20, 10))
    assert (stored.metadata.dimension_names, stored.attrs["unit"]) == (("z", "y", "x"), "µm")


@pytest.mark.parametrize(
    "options",
    [{}, {"chunks": None, "codec": None}, {"format": "n5", "chunks": 4}, {"checksum": False}],
)
def test_a_new_array_is_as_from_python(c, options):
    c.raw.hr_array_free(c.handle("create", "c", "float32", 2, (5000, 3000), options))
    hr.create("python", (5000, 3000), "float32", **options)
    assert files_in("c") == files_in("python")


def test_it_reads_what_zarr_python_wrote_in_the_other_byte_order(c):
    zarr.create_array("a.zarr", data=VALUES.astype(">u2"), chunks=(4, 8, 8), zarr_format=2)
    array = c.handle("open", "a.zarr", None)
    box = np.empty((2, 5, 30), "u2")
    c.read(array, 3, (3, 6, 0), box.shape, box, box.nbytes)
    np.testing.assert_array_equal(box, VALUES[3:5, 6:11])
    Path("a.zarr/0.0.0").write_bytes(b"not a chunk")
    with pytest.raises(Failure, match=r"HR_DAMAGED: .*a\.zarr/0\.0\.0"):
        c.read(array, 3, None, box.shape, box, box.nbytes)
    c.raw.hr_array_free(array)


@pytest.mark.parametrize(
    ("options", "in_python"),
    [
        ({"chunks": "3,10,10", "codec": "gzip:2", "format": "zarr2", "verify": True}, {}),
        ({"select": "1:4,::2", "dtype": "float32"}, {"select": np.s_[1:4, ::2]}),
        ({"select": {"c": 2, "x": ":9"}}, {"select": {"c": 2, "x": slice(9)}}),
        ({"pyramid": 2, "voxel_size": {"y": "0.5um", "x": "500nm"}, "ome_version": 0.4}, {}),
        ({"pyramid": "auto", "channels": ["DAPI:0000FF", *"abcde"], "voxel_size": [2, 2.5]}, {}),
        ({"labels": True, "dims": "zyx"}, {}),
        ({"stack": "t", "part": [0, 1], "memory": "64MiB", "threads": 1, "sync": False}, {}),
    ],
)
def test_a_copy_is_as_from_python(c, options, in_python):
    zarr.create_array("a.zarr", data=VALUES, chunks=(4, 8, 8), dimension_names=tuple("cyx"))
    stats = c.copy("a.zarr", "c/b.zarr", options)
    expected = hr.copy("a.zarr", "python/b.zarr", **options | in_python)
    assert files_in("c") == files_in("python")
    assert stats["bytes_written"] == expected.bytes_written > 0


def test_copies_join_append_and_patch(c):
    for number, part in enumerate(np.split(VALUES, 3)):
        zarr.create_array(f"part{number}.zarr", data=part, dimension_names=tuple("tyx"))
    c.copy("part[01].zarr", "a.zarr", {"concat": "t"})
    c.copy("part2.zarr", "a.zarr", {"append": 0})
    np.testing.assert_array_equal(zarr.open_array("a.zarr"), VALUES)
    c.copy("part0.zarr", "a.zarr", {"at": {"t": 4}})
    c.copy("part2.zarr", "a.zarr", {"at": [0, 0, 0]})
    np.testing.assert_array_equal(zarr.open_array("a.zarr"), VALUES[[4, 5, 2, 3, 0, 1]])


def test_a_copy_takes_every_option_of_python(c):
    zarr.create_array("a.zarr", data=VALUES)
    names = hr._copy_options.CopyOptions.__annotations__.keys() - {"executor", "progress"}
    c.copy("a.zarr", "b.zarr", dict.fromkeys(names))
    np.testing.assert_array_equal(zarr.open_array("b.zarr"), VALUES)


def test_storage_options_reach_the_bucket(c, minio):
    url, options = f"s3://{minio.new_bucket()}", minio.options()
    array = c.handle("create", f"{url}/a.zarr", "u2", 3, VALUES.shape, {"storage_options": options})
    c.write(array, 3, None, None, VALUES, VALUES.nbytes)
    c.raw.hr_array_free(array)
    c.copy(f"{url}/a.zarr", "b.zarr", {"src_options": options})
    np.testing.assert_array_equal(zarr.open_array("b.zarr"), VALUES)


def test_a_stream_makes_a_pyramid_and_goes_on(c):
    options = {"inner_shape": [2], "dims": "t,c,y,x", "pyramid": 2, "chunks": [1, 1, 10, 10]}
    stream = c.handle("stream_open", "a.zarr", "uint16", 2, (20, 30), options)
    c.stream_append(stream, VALUES, VALUES[:4].nbytes, None, None)
    closed = c.stream_close(stream)
    c.raw.hr_stream_free(stream)
    assert closed.pop("stats")["frames"] == 4
    assert closed == {"frame_shape": [20, 30], "inner_shape": [2], "dtype": "uint16"}

    stream = c.handle("stream_open", "a.zarr", None, 0, None, {"append": True})
    c.stream_append(stream, VALUES[4:], VALUES[4:].nbytes, None, None)
    assert c.raw.hr_stream_frames(stream) == 6
    assert c.stream_describe(stream)["stats"]["frames"] == 2
    c.raw.hr_stream_free(stream)
    np.testing.assert_array_equal(zarr.open_array("a.zarr/0"), VALUES.reshape(3, 2, 20, 30))
    assert zarr.open_array("a.zarr/1").shape == (3, 2, 10, 15)


def test_a_plate_with_metadata_and_dropped_and_borrowed_frames(c):
    options = {
        "inner_shape": [2, 2],
        "dims": "tpcyx",
        "positions": {"B/2": {"x": 9000, "y": 0.5}, "A/1": {"x": 0, "z": None}},
        "channels": ["DAPI:0000FF", "GFP"],
        "voxel_size": [0.5, 0.5],
        "codec": None,
    }
    notes = [{"ms": 10}, {"ms": 10}, None, None, {"note": "µ"}, None, None, None]
    stream = c.handle("stream_open", "c/plate.zarr", "uint16", 2, (20, 30), options)
    size = VALUES[:2].nbytes
    c.stream_append(stream, VALUES, size, {"metadata": notes[0]}, None)
    c.stream_skip(stream, 2)
    c.stream_append_borrowed(stream, VALUES[2:], 2 * size, {"metadata": notes[4:]}, *[None] * 3)
    c.stream_close(stream)
    c.raw.hr_stream_free(stream)

    assert c.frame_metadata("c/plate.zarr", None) == hr.frame_metadata("c/plate.zarr") == notes
    acquired = np.insert(VALUES, [2, 2], 0, axis=0).reshape(2, 2, 2, 20, 30)
    with hr.stream("python/plate.zarr", (20, 30), "uint16", **options) as from_python:
        from_python.append(acquired)
    for number, well in enumerate(options["positions"]):
        image = zarr.open_group(f"c/plate.zarr/{well}/0")
        np.testing.assert_array_equal(image["0"], acquired[:, number])
        assert dict(image.attrs) == dict(zarr.open_group(f"python/plate.zarr/{well}/0").attrs)


def test_a_stream_takes_every_option_of_python(c):
    options = hr.stream.__kwdefaults__
    stream = c.handle("stream_open", "c", "uint16", 2, (20, 30), options)
    c.stream_append(stream, VALUES, VALUES.nbytes, None, None)
    c.raw.hr_stream_free(stream)
    np.testing.assert_array_equal(zarr.open_array("c"), VALUES)


def test_after_a_timeout_the_rest_can_be_appended(c):
    frames = np.random.default_rng(1).integers(0, 16, (48, 1024, 1024), "u1")
    options = {"chunks": [1, 1024, 1024], "codec": "gzip:1", "memory": "24MiB", "threads": 1}
    stream = c.handle("stream_open", "a.zarr", "u1", 2, (1024, 1024), options | {"timeout": 0})
    taken = ctypes.c_int64()
    with pytest.raises(Failure, match=r"HR_TIMEOUT: a\.zarr: had no room .* of 48 frames"):
        c.stream_append(stream, frames, frames.nbytes, None, ctypes.byref(taken))
    assert 0 < taken.value == c.raw.hr_stream_frames(stream) < 48
    rest = frames[taken.value :]
    c.stream_append(stream, rest, rest.nbytes, {"timeout": PATIENCE}, None)
    c.raw.hr_stream_free(stream)
    np.testing.assert_array_equal(open_tensorstore(Path("a.zarr")).read().result(), frames)


def test_configure_sets_the_limit_of_later_calls(c):
    zarr.create_array("a.zarr", data=VALUES)
    c.configure({"memory": 1000})
    try:
        with pytest.raises(Failure, match="HR_MEMORY"):
            c.copy("a.zarr", "b.zarr", None)
    finally:
        c.configure({"memory": "1GiB"})


def test_the_example_records_and_goes_on(build):
    for total in (40, 80):
        command = [build / "examples/camera_c", "cam.n5/s0", "40", "64"]
        assert f"{total} are safe" in subprocess.check_output(command, text=True, timeout=PATIENCE)
    z, y, x = np.ogrid[:80, :64, :64]
    stored = open_tensorstore(Path("cam.n5/s0"), "n5").read().result().T
    np.testing.assert_array_equal(stored, 100 + ((x + z) ^ y) % 256)
    command = [build / "examples/camera_c", "cam.n5/s0", "1", "32"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 1 and "(32, 32)" in result.stderr

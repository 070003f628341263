"""Damaged TIFF files, and what reading valid ones may cost."""

import contextlib
import json
import os
import struct
import subprocess
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile

import headrace as hr
from children import run_python
from tiff_files import assemble, check, noise, ome_xml, page, write, write_ome_files

VALUES = noise((12, 10))
ENCODERS = {
    1: bytes,
    5: imagecodecs.lzw_encode,
    8: zlib.compress,
    32773: imagecodecs.packbits_encode,
    50000: imagecodecs.zstd_encode,
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a.tif"


def refused(file, words):
    with pytest.raises(hr.Error, match=words) as caught:
        hr.open(file)[...]
    assert str(caught.value).count(file.name) == 1


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        ({"t256": [0]}, "0 as its width"),
        ({"t256": "wide"}, "no whole numbers"),
        ({"t256": [2**32 - 1], "t257": [2**32 - 1]}, "too large"),
        ({"t257": [2**31]}, "does not list them all"),
        ({"t273": [8]}, "does not list them all"),
        ({"t273": [8, 10**9, 8]}, "truncated"),
        ({"t273": (4, 2**31, b"\xf0\xff\xff\x7f")}, "truncated"),
        ({"t279": [80, 79, 80]}, "has 79 bytes"),
        ({"t279": [80, 0, 80], "t259": [8]}, "has 0 bytes"),
        ({"t259": [34712]}, "JPEG 2000"),
        ({"t259": [5], "t317": [34892]}, "predictor 34892"),
        ({"t258": [5, 6, 5], "t277": [3]}, "differ in size"),
        ({"t258": [24], "t339": [3]}, "24 bits"),
        ({"t258": [24]}, "byte order"),
        ({"t262": [6], "t277": [3]}, "YCbCr"),
        ({"t270": (2, 2**32 - 1, bytes(4))}, "more text"),
        ({"t270": "ImageJ=1\nimages=4\nslices=99999999999"}, "counts"),
        ({"t270": ome_xml((2**20, 2**20, 2**20, 12, 10), "<TiffData/>")}, "planes"),
        ({"t270": ome_xml((1, 1, 2, 12, 10), '<TiffData PlaneCount="2"/>')}, "needs 2"),
        ({"t34412": [0, 0]}, "LSM"),
        ({"t33629": (5, 2, bytes(48)), "t259": [5]}, "MetaMorph"),
    ],
)
def test_a_page_that_cannot_be_read_is_refused(file, tags, words):
    refused(assemble(file, [page(VALUES, 4, **tags)]), words)


@pytest.mark.parametrize("code", list(ENCODERS)[1:])
@pytest.mark.parametrize("fault", ["cut", "short", "long"])
def test_a_strip_of_the_wrong_size_is_damage(file, code, fault):
    encode = ENCODERS[code]
    strips, tags = page(VALUES, 4, encode, t259=[code])
    wrong = {"cut": strips[1][:-9], "short": encode(bytes(70)), "long": encode(VALUES.tobytes())}
    strips[1] = wrong[fault]
    assemble(file, [page(VALUES, 4), (strips, tags)])
    refused(file, "plane 1, rows 0 to 11: ")
    assert not hr.verify(file)


@pytest.mark.parametrize("kept", [0.2, 0.9])
def test_a_cut_jpeg_strip_is_damage(file, kept):
    values = noise((64, 64), "u1")
    stream = imagecodecs.jpeg8_encode(values)
    assemble(file, [page(values, encode=lambda _: stream[: int(kept * len(stream))], t259=[7])])
    refused(file, "not valid jpeg")


def test_a_cut_fax_strip_is_damage(file):
    assemble(file, [page(np.zeros((90, 9), bool), encode=lambda _: b"\xff", t258=[1], t259=[4])])
    refused(file, "not valid ccitt-group4")


@pytest.mark.parametrize("back_to", [0, 2, 4])
def test_a_loop_of_pages_is_refused(file, back_to):
    assemble(file, [page(noise((99, 99)))] * 5)
    with tifffile.TiffFile(file) as tiff:
        offset = tiff.pages[back_to].offset
    file.write_bytes(file.read_bytes()[:-4] + struct.pack("<I", offset))
    refused(file, "loop")


KINDS = [
    {"metadata": None},
    {"compression": "lzw", "predictor": True, "rowsperstrip": 5},
    {"compression": "jpeg", "tile": (16, 16), "bigtiff": True},
    {"truncate": True},
    {"imagej": True},
    {"imagej": True, "truncate": True},
    {"ome": True, "compression": "packbits"},
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", KINDS)
def test_a_truncated_file_is_never_misread_silently(file, options):
    whole = write(file, noise((5, 20, 30), "u1"), **options).read_bytes()
    expected = hr.open(file)[...]
    for size in range(5, len(whole), 97):
        file.write_bytes(whole[:size])
        with contextlib.suppress(hr.Error, UserWarning):
            np.testing.assert_array_equal(hr.open(file)[...], expected, strict=True)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", KINDS)
def test_any_damage_gives_values_or_an_error_and_prints_nothing(file, options, capfd):
    whole = np.frombuffer(write(file, noise((2, 6, 7), "u1"), **options).read_bytes(), "u1")
    random = np.random.default_rng(0)
    for _ in range(150):
        damaged = whole.copy()
        damaged[random.integers(4, len(whole), 2)] = random.integers(0, 256, 2)
        damaged.tofile(file)
        try:
            hr.verify(file, memory="64MiB")
        except hr.Error as error:
            assert file.name in str(error) or isinstance(error, MemoryError)
    assert capfd.readouterr() == ("", "")


def test_a_file_that_has_changed_is_not_mixed_with_the_old_one(tmp_path):
    for number in range(2):
        write(tmp_path / f"{number}.tif", noise((2, 8, 9)))
    array = hr.open(tmp_path)
    array[:, 0]
    write(tmp_path / "1.tif", noise((2, 8, 9), seed=1), compression="zlib")
    with pytest.raises(hr.Error, match=r"1\.tif: has changed"):
        array[:, 1]


@pytest.mark.parametrize(
    ("shape", "options", "most"),
    [
        ((1024, 1024), {"rowsperstrip": 1}, 4),
        ((1024, 1024), {"rowsperstrip": 1, "compression": "lzw"}, 5),
        ((500, 16, 16), {}, 4),
        ((3, 64, 64), {"tile": (32, 32), "compression": "zlib"}, 20),
    ],
)
def test_strips_and_small_pages_are_fetched_together(file, web, shape, options, most):
    values = noise(shape) >> 9
    write(file, values, **options)
    np.testing.assert_array_equal(hr.open(f"{web.url}/a.tif")[...], values)
    assert len(web.requests()) <= most


@pytest.mark.parametrize("compression", [None, "lzw"])
def test_a_few_remote_rows_cost_a_few_strips(file, web, compression):
    values = noise((2048, 1500))
    write(file, values, rowsperstrip=8, compression=compression)
    np.testing.assert_array_equal(hr.open(f"{web.url}/a.tif")[700:710], values[700:710])
    assert sum(request.reply_size for request in web.requests()) < values.nbytes / 4


def test_ome_files_over_http(tmp_path, web):
    values = noise((3, 3, 2, 8, 9))
    write_ome_files(tmp_path / "set", values)
    url = f"{web.url}/set/c0%20t0.ome.tif"
    hr.open(url)
    assert {request.path for request in web.requests()} == {"/set/c0 t0.ome.tif"}
    check(url, values)
    hr.copy(url, tmp_path / "a.zarr", sync=False)
    check(tmp_path / "a.zarr", values)


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")
def test_an_open_array_holds_no_file_and_survives_a_fork(tmp_path):
    for number in range(40):
        write(tmp_path / f"{number}.tif", np.full((8, 9), number, "u2"), compression="lzw")
    code = """
        import threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        before = os.listdir("/proc/self/fd")
        array = hr.open(sys.argv[1])
        array[...]
        assert os.listdir("/proc/self/fd") == before
        done = threading.Event()
        def keep_reading():
            while not done.is_set():
                array[...], hr.open(sys.argv[1])[...]
        threading.Thread(target=keep_reading).start()
        for _ in range(10):
            if (child := os.fork()) == 0:
                os._exit(int(array[:, 0, 0].tolist() != list(range(40))))
            print(os.waitpid(child, 0)[1], end="")
        done.set()
    """
    assert run_python(code, tmp_path) == "0" * 10


@pytest.mark.parametrize("compression", [None, "lzw", "zlib"])
def test_a_strip_larger_than_the_memory_limit(file, tmp_path, compression):
    values = np.zeros((8192, 4096), "u2")
    values[::1000] = noise((9, 4096))
    write(file, values, rowsperstrip=8192, compression=compression, predictor=bool(compression))
    options = ["--memory", "48MiB", "--no-sync", "--quiet", "--stats", "-"]
    output = subprocess.check_output(["headrace", "copy", file, tmp_path / "a.zarr", *options])
    assert json.loads(output)["peak_memory"] <= 48 << 20
    np.testing.assert_array_equal(hr.open(tmp_path / "a.zarr")[::500], values[::500])

"""Zipped stores, made by zipfile, zarr-python, NumPy and Info-ZIP."""

import io
import json
import lzma
import os
import re
import shutil
import struct
import subprocess
import warnings
import zipfile
import zlib

import numcodecs
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

import headrace as hr
from children import run_python
from executable import headrace, measured

MIB = 1 << 20
VALUES = np.arange(6 * 500, dtype="<u2").reshape(6, 500)
STORED, DEFLATED = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED


def entries(prefix="", values=VALUES):
    """A Zarr v2 array with one raw chunk for each row."""
    metadata = {
        "zarr_format": 2,
        "shape": values.shape,
        "chunks": (1, values.shape[1]),
        "dtype": values.dtype.str,
        "compressor": None,
        "filters": None,
        "fill_value": 0,
        "order": "C",
    }
    chunks = {f"{prefix}{i}.0": row.tobytes() for i, row in enumerate(values)}
    return {f"{prefix}.zarray": json.dumps(metadata).encode(), **chunks}


def write(target, content, method=STORED, comment=b"", zip64=False):
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(target, "w", method) as archive:
        for name, data in content.items() if isinstance(content, dict) else content:
            with archive.open(name, "w", force_zip64=zip64) as entry:
                entry.write(data)
        archive.comment = comment
    return target


def patch(path, name, offset, layout, *numbers):
    """Changes an entry's record in the directory."""
    data = bytearray(path.read_bytes())
    struct.pack_into(layout, data, data.rindex(name.encode()) - 46 + offset, *numbers)
    path.write_bytes(data)


def link(name):
    info = zipfile.ZipInfo(name)
    info.external_attr = 0o120777 << 16
    return info


def read(location):
    return hr.open(location)[...]


def descriptors():
    return len(os.listdir("/dev/fd"))


class Pipe(io.BytesIO):
    """Makes zipfile write data descriptors."""

    def seek(self, *_):
        raise OSError


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.zip"


@pytest.mark.parametrize("method", [STORED, DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
@pytest.mark.parametrize("zip64", [False, True])
@pytest.mark.parametrize("stream", [io.BytesIO, Pipe])
def test_methods_headers_and_descriptors(path, method, zip64, stream):
    comment = b"PK\5\6" + bytes(18) + b"x" * 60_000
    path.write_bytes(write(stream(), entries(), method, comment, zip64).getvalue())
    assert_array_equal(read(path), VALUES)
    assert_array_equal(hr.open(path)[2:4, 400:410], VALUES[2:4, 400:410])


def write_compressed(path, method, stored):
    """The usual array, with `stored` as the compressed bytes of its fourth chunk."""
    chunk = VALUES[3].tobytes()
    write(path, entries() | {"3.0": stored})
    data = bytearray(path.read_bytes())
    struct.pack_into("<H", data, data.index(b"3.0") - 30 + 8, method)
    path.write_bytes(data)
    patch(path, "3.0", 10, "<H", method)
    patch(path, "3.0", 16, "<I", zlib.crc32(chunk))
    patch(path, "3.0", 24, "<I", len(chunk))
    return path


@pytest.mark.parametrize(("method", "codec"), [(93, numcodecs.Zstd()), (95, numcodecs.LZMA())])
def test_zstd_and_xz(path, method, codec):
    write_compressed(path, method, codec.encode(VALUES[3].tobytes()))
    assert_array_equal(read(path), VALUES)


def test_a_zstd_entry_may_have_several_frames(path):
    frames = [numcodecs.Zstd().encode(half) for half in np.split(VALUES[3], 2)]
    assert_array_equal(read(write_compressed(path, 93, b"".join(frames))), VALUES)


def test_an_lzma_entry_needs_no_end_marker_and_may_name_any_window(path):
    alone = lzma.compress(VALUES[3].tobytes(), lzma.FORMAT_ALONE, preset=0)
    header = struct.pack("<HHBI", 0x1409, 5, alone[0], 1 << 30)
    # The cut falls within the marker.
    assert_array_equal(read(write_compressed(path, 14, header + alone[13:-1])), VALUES)


def zstd_with_window(data, log):
    last_raw_block = struct.pack("<I", len(data) << 3 | 1)[:3]
    return b"\x28\xb5\x2f\xfd\0" + bytes([log - 10 << 3]) + last_raw_block + data


def xz_with_window(data, log):
    stream = bytearray(lzma.compress(data, preset=0))
    # The header of the first block has the window's size, and ends with a CRC.
    stream[16] = 2 * (log - 12)
    struct.pack_into("<I", stream, 20, zlib.crc32(stream[12:20]))
    return bytes(stream)


@pytest.mark.parametrize(("method", "encode"), [(93, zstd_with_window), (95, xz_with_window)])
def test_a_window_may_have_64_mib(path, method, encode):
    chunk = VALUES[3].tobytes()
    assert_array_equal(read(write_compressed(path, method, encode(chunk, 26))), VALUES)
    larger = write_compressed(path.with_name("b.zip"), method, encode(chunk, 27))
    with pytest.raises(hr.UnsupportedError, match=r"3\.0: is zipped with a window of over 64 MiB"):
        read(larger)


def test_zip64_numbers_and_end_record(path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    write(path, entries(), DEFLATED, zip64=True)
    assert b"PK\6\6" in path.read_bytes()
    assert_array_equal(read(path), VALUES)
    path.write_bytes(b"#!/bin/sh\n" + path.read_bytes())
    assert_array_equal(read(path), VALUES)


@pytest.mark.skipif(not shutil.which("zip"), reason="Info-ZIP is not installed")
@pytest.mark.parametrize("flags", ["-0", "-9", "-fz", "-fd"])
def test_shards_zipped_by_info_zip(tmp_path, path, flags):
    values = np.random.default_rng(0).integers(0, 99, (400, 600), "u2")
    zarr.create_array(tmp_path / "d/a.zarr", data=values, chunks=(50, 50), shards=(400, 300))
    subprocess.run(["zip", "-qr", flags, path, "d"], cwd=tmp_path, check=True)
    for inner in ("", "a.zarr", "d/a.zarr"):
        assert_array_equal(hr.open(path / inner)[30:170, 5:], values[30:170, 5:])
    assert hr.verify(path, tmp_path / "d/a.zarr")


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_the_last_of_what_zarr_python_appended_counts(path):
    with zarr.storage.ZipStore(path, mode="w") as store:
        array = zarr.create_group(store).create_array("x", data=VALUES, chunks=(2, 500))
        array[2:4] = 7
        array.attrs["unit"] = "m"
        expected = array[:]
    assert_array_equal(read(path / "x"), expected)
    assert dict(hr.open(path / "x").attrs) == {"unit": "m"}
    assert list(hr.open(path)) == ["x"]


@pytest.mark.parametrize("prefix", ["top/", "./top/", "top\\", "/top/", "top//"])
def test_a_top_folder_may_be_left_out(path, prefix):
    litter = {"top/": b"", "__MACOSX/top/._x": b"?", ".DS_Store": b"?", "._top": b"?"}
    write(path, litter | {prefix + ".zgroup": b'{"zarr_format": 2}'} | entries(prefix + "x/"))
    assert_array_equal(read(path / "x"), VALUES)
    assert_array_equal(read(path / "top/x"), VALUES)


def test_names_in_utf8_and_cp437(path):
    marked = write(path, entries("größe░/") | {"other": b""}).read_bytes()
    assert_array_equal(read(path / "größe░"), VALUES)
    for encoding in ("cp437", "utf-8"):
        name = "größe░".encode(encoding)
        plain = write(path, entries("@" * len(name) + "/") | {"other": b""}).read_bytes()
        path.write_bytes(plain.replace(b"@" * len(name), name))
        assert path.read_bytes() != marked
        assert_array_equal(read(path / "größe░"), VALUES)


def test_no_name_leads_outside(tmp_path, path):
    zarr.create_array(tmp_path / "b.zarr", data=VALUES)
    write(path, entries("x/") | entries("../b.zarr/") | {"/x/0.0": bytes(1000), "/etc/y": b""})
    with pytest.warns(hr.HeadraceWarning, match="could lead outside"):
        assert_array_equal(read(path), VALUES)
    with pytest.raises(hr.Error, match="leads outside"):
        hr.open(f"{path}/x/../../b.zarr")


def test_a_link_is_neither_data_nor_absence(tmp_path, path):
    write(path, entries() | {link("2.0"): b"x" * 1000})
    with pytest.raises(hr.Error, match=r"2\.0: is a symbolic link"):
        read(path)
    zarr.create_array(tmp_path / "b.zarr", data=VALUES)
    write(path, {"zarr.json": (tmp_path / "b.zarr/zarr.json").read_bytes(), link("c"): b"b.zarr/c"})
    for use in (read, lambda source: hr.copy(source, tmp_path / "out.zarr")):
        with pytest.raises(hr.Error, match="c: is a symbolic link"):
            use(path)


@pytest.mark.parametrize(
    ("method", "offset", "layout", "number", "words"),
    [
        (STORED, 16, "<I", 1, r"a\.zip/3\.0: fails .* CRC"),
        (DEFLATED, 16, "<I", 1, r"^[^:]*3\.0: fails .* CRC"),
        (DEFLATED, 20, "<I", 50, "inflates to less than"),
        (DEFLATED, 10, "<H", 9, "Deflate64"),
        (DEFLATED, 8, "<H", 1, "encrypted"),
        (DEFLATED, 42, "<I", 5, "is not where"),
        (STORED, 20, "<I", 1 << 30, "outside the archive"),
        (STORED, 0, "<I", 0, "directory is damaged"),
    ],
)
def test_damage_names_the_entry_and_the_cause(path, method, offset, layout, number, words):
    patch(write(path, entries(), method), "3.0", offset, layout, number)
    with pytest.raises(hr.Error, match=words):
        read(path)


def test_an_entry_that_inflates_beyond_its_size_is_refused_at_once(path):
    patch(write(path, entries() | {"3.0": bytes(8 * MIB)}, DEFLATED), "3.0", 24, "<I", 1000)
    with pytest.raises(hr.DamagedError, match="inflates to more than the 1000 bytes"):
        read(path)


def test_an_archive_that_is_cut_short_does_not_pass_for_one_inside_it(path):
    write(path, {"inner.zip": write(io.BytesIO(), entries()).getvalue()})
    assert_array_equal(read(path / "inner.zip"), VALUES)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(hr.DamagedError, match="truncated"):
        hr.open(path)


def test_no_changed_byte_is_misread(path):
    values = VALUES[:2, :8] + 1
    valid = write(path, entries("", values), DEFLATED).read_bytes()
    # Nothing guards a name, and a chunk by another name is absent.
    names = {found.start() + k for found in re.finditer(rb"\d\.0", valid) for k in range(3)}
    refused = 0
    for at in set(range(len(valid))) - names:
        damaged = path.with_name(f"{at}.zip")
        damaged.write_bytes(valid[:at] + bytes([valid[at] ^ 0x81]) + valid[at + 1 :])
        try:
            assert_array_equal(read(damaged), values)
        except hr.Error:
            refused += 1
    assert refused > len(valid) / 3


def test_the_crc_of_a_stored_member_is_checked_across_its_parts(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, x=np.zeros(9 * MIB, "u1"))
    assert hr.verify(path / "x")
    with path.open("r+b") as file:
        file.seek(5 * MIB)
        file.write(b"\1")
    assert "CRC" in headrace("verify", path / "x", status=1).stderr


def test_a_large_member_is_inflated_once_within_the_limit(tmp_path):
    path = tmp_path / "a.npz"
    values = np.repeat(np.arange(1, 97, dtype="u1"), MIB).reshape(96, MIB)
    np.savez_compressed(path, x=values)
    stats = measured("copy", path / "x", tmp_path / "b.npy", "--memory=56MiB", "--no-sync")
    assert stats["peak_memory"] < 56 * MIB
    assert stats["bytes_read"] < 1.3 * path.stat().st_size
    assert np.array_equal(np.load(tmp_path / "b.npy", mmap_mode="r"), values)
    (tmp_path / "b.npy").unlink()

    before = descriptors()
    array = hr.open(path / "x")
    assert descriptors() == before
    costs = [hr.copy(array, tmp_path / f"{i}.npy", select=np.s_[i, :9]) for i in (50, 7)]
    assert [stats.bytes_spilled > 0 for stats in costs] == [True, False]
    del array
    assert descriptors() == before


@pytest.mark.parametrize("method", [STORED, DEFLATED])
def test_no_descriptor_is_held_and_a_child_can_read(path, method):
    write(path, entries("", np.ones((4, 300_000), "u1")), method)
    code = """
        before = os.listdir("/dev/fd")
        array = hr.open(sys.argv[1])
        assert array[:, 200_000:].all() and array[...].all()
        assert os.listdir("/dev/fd") == before
        import warnings; warnings.simplefilter("ignore")
        if (child := os.fork()) == 0:
            os._exit(int(array[:, 250_000].sum()))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert run_python(code, path) == "4\n"


def test_a_changed_archive_is_noticed(tmp_path, path):
    array = hr.open(write(path, entries()))
    write(path, entries("", VALUES + 1), comment=b"new")
    for use in (array.read, lambda: hr.copy(array, tmp_path / "b.zarr")):
        with pytest.raises(hr.ChangedError, match="has changed"):
            use()
    assert_array_equal(read(path), VALUES + 1)


def test_a_copy_does_not_resume_from_a_changed_archive(tmp_path, path):
    patch(write(path, entries()), "5.0", 16, "<I", 1)
    with pytest.raises(hr.DamagedError):
        hr.copy(path, tmp_path / "b.zarr")
    write(path, entries("", VALUES + 1))
    with pytest.raises(hr.ChangedError, match="source has changed"):
        hr.copy(path, tmp_path / "b.zarr")


def test_a_large_directory_fits_the_limit_that_its_refusal_names(path):
    """Its count has wrapped, too, as it does with writers that lack Zip64."""
    data = write(path, entries("x/")).read_bytes()
    start, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    record = data[data.rindex(b"PK\1\2") :][:28] + struct.pack("<H16x", 8)
    directory = b"".join(record + b"y/%06d" % i for i in range(300_000)) + data[start:end]
    count = 300_007 % 65536
    tail = struct.pack("<4s4xHHII2x", b"PK\5\6", count, count, len(directory), start)
    path.write_bytes(data[:start] + directory + tail)
    error = headrace("verify", path / "x", "--memory=24MiB", status=1).stderr
    least = int(re.search(r"directory needs at least (\d+) MiB", error)[1]) + 4
    assert measured("verify", path / "x", f"--memory={least}MiB")["peak_memory"] < least * MIB


@pytest.mark.parametrize("method", [STORED, DEFLATED])
@pytest.mark.parametrize("zip64", [False, True])
def test_a_remote_entry_takes_one_request(path, web, method, zip64):
    values = np.random.default_rng(0).integers(0, 99, (20, 65536), "u2")
    write(path, entries("x/", values), method, zip64=zip64)
    array = hr.open(f"{web.url}/a.zip/x")
    assert len(web.log) == 3
    assert_array_equal(array[...], values)
    assert len(web.log) == 3 + 20


def test_a_remote_shard_is_read_by_range(path, web):
    values = np.random.default_rng(0).integers(0, 99, (1000, 1000), "u2")
    with zarr.storage.ZipStore(path, mode="w") as store:
        zarr.create_array(store, data=values, chunks=(100, 100), shards=(1000, 1000))
    array = hr.open(f"{web.url}/a.zip")
    web.log.clear()
    assert_array_equal(array[:100, :100], values[:100, :100])
    assert len(web.log) == 2
    assert sum(request.reply_size for request in web.log) < 25_000


def test_errors_say_what_the_archive_holds(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, image=VALUES, label=VALUES[0])
    assert_array_equal(read(path / "image.npy"), VALUES)
    assert sorted(hr.open(path)) == ["image", "label"]
    with pytest.raises(FileNotFoundError, match=r"has no array 'x'\. It holds: image, label"):
        hr.open(path / "x")
    with pytest.raises(PermissionError, match="can only be read"):
        hr.open(path / "image", "r+")

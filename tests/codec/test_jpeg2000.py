"""The compressions of slides: JPEG 2000 in TIFF, and JPEG as Aperio writes it."""

import struct

import imagecodecs
import numpy as np
import pytest
import tifffile

import headrace as hr

ROWS, COLUMNS = np.mgrid[:40, :56]
COLOURS = np.stack([200 - 2 * ROWS, 30 + COLUMNS, 90 + ROWS + COLUMNS], -1).astype("u1")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a.tif"


def noise(shape, dtype):
    limits = np.iinfo(dtype)
    return np.random.default_rng(0).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def write_tiles(file, tiles, like=COLOURS, tile=(48, 64), **options):
    """A page of the shape and type of `like`, whose tiles are stored as they are given."""
    options = {"photometric": "rgb", "metadata": None} | options
    tifffile.imwrite(file, iter(tiles), shape=like.shape, dtype=like.dtype, tile=tile, **options)
    return file


def padded(values):
    return np.pad(values, [(0, 8), (0, 8), (0, 0)], "edge")


def to_ycbcr(rgb):
    matrix = [[0.299, 0.587, 0.114], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]]
    return np.rint(rgb @ np.transpose(matrix) + [0, 128, 128]).astype("u1")


def codestream(values, **options):
    return imagecodecs.jpeg2k_encode(np.ascontiguousarray(values), codecformat="j2k", **options)


def subsampled(ycbcr, dx, dy):
    """imagecodecs cannot subsample. But with one resolution and one layer each component is one
    packet, so three grey codestreams can be joined."""
    planes = [ycbcr[..., 0], ycbcr[::dy, ::dx, 1], ycbcr[::dy, ::dx, 2]]
    greys = [codestream(plane, resolutions=1) for plane in planes]
    packets = b"".join(grey[grey.index(b"\xff\x93") + 2 : -2] for grey in greys)
    first = greys[0]
    size = struct.pack(">H34sH9B", 47, first[6:40], 3, 7, 1, 1, 7, dx, dy, 7, dx, dy)
    tile_part = b"\xff\x90" + struct.pack(">HHIBB", 10, 0, 14 + len(packets), 0, 1) + b"\xff\x93"
    header = first[:4] + size + first[45 : first.index(b"\xff\x90")]
    return header + tile_part + packets + b"\xff\xd9"


def distance(file):
    return np.abs(hr.open(file)[...].astype(int) - COLOURS).max()


@pytest.mark.parametrize("code", [33003, 33004, 33005, 34712])
def test_every_type_and_layout_is_read(file, code):
    for dtype, shape, options in [
        ("u1", (37, 45, 3), {"photometric": "rgb", "tile": (16, 32)}),
        ("u2", (37, 45, 3), {"photometric": "rgb", "rowsperstrip": 16, "byteorder": ">"}),
        ("u1", (37, 45, 4), {"photometric": "rgb"}),
        ("u2", (3, 37, 45), {"photometric": "rgb", "planarconfig": "separate"}),
        ("i1", (2, 37, 45), {"photometric": "minisblack", "rowsperstrip": 16}),
        ("i2", (2, 37, 45), {"photometric": "minisblack", "tile": (32, 16), "byteorder": ">"}),
    ]:
        values = noise(shape, dtype)
        tifffile.imwrite(file, values, compression=code, **options)
        np.testing.assert_array_equal(hr.open(file)[...], values, strict=True)


def test_twelve_bits_are_not_unpacked_twice(file):
    values = noise((48, 64), "u2") >> 4
    tiles = [codestream(values, bitspersample=12)]
    write_tiles(file, tiles, values, compression=34712, photometric="minisblack")
    with tifffile.TiffFile(file, mode="r+") as tiff:
        tiff.pages[0].tags["BitsPerSample"].overwrite(12)
    np.testing.assert_array_equal(hr.open(file)[...], values, strict=True)


def test_lossy_tiles_are_what_tifffile_reads(file):
    options = {"compression": 33005, "compressionargs": {"level": 40, "reversible": False}}
    tifffile.imwrite(file, COLOURS, tile=(32, 32), **options)
    assert distance(file) > 0
    np.testing.assert_array_equal(hr.open(file)[...], tifffile.imread(file))


@pytest.mark.parametrize(("dx", "dy"), [(2, 1), (2, 2)])
@pytest.mark.parametrize("photometric", ["rgb", "ycbcr"])
def test_subsampled_ycbcr_becomes_rgb(file, dx, dy, photometric):
    write_tiles(file, [subsampled(to_ycbcr(padded(COLOURS)), dx, dy)], compression=33003)
    with tifffile.TiffFile(file, mode="r+") as tiff:
        tiff.pages[0].tags[262].overwrite({"rgb": 2, "ycbcr": 6}[photometric])
    assert distance(file) <= 5
    np.testing.assert_array_equal(hr.open(file)[...], tifffile.imread(file))


def test_only_aperios_code_makes_a_plain_codestream_ycbcr(file):
    ycbcr = codestream(to_ycbcr(padded(COLOURS)), mct=False)
    assert distance(write_tiles(file, [ycbcr], compression=33003)) <= 2
    rgb = codestream(padded(COLOURS), mct=False)
    assert distance(write_tiles(file, [rgb], compression=33005)) == 0


@pytest.mark.parametrize("space", ["srgb", "sycc"])
def test_a_jp2_file_names_its_own_colours(file, space):
    values = padded(COLOURS) if space == "srgb" else to_ycbcr(padded(COLOURS))
    tile = imagecodecs.jpeg2k_encode(values, codecformat="jp2", colorspace=space, mct=False)
    assert distance(write_tiles(file, [tile], compression=33003)) <= 2
    np.testing.assert_array_equal(hr.open(file)[...], tifffile.imread(file))


def test_tiles_may_end_at_the_edge_of_the_image(file):
    tiles = [codestream(COLOURS[y : y + 32, x : x + 32]) for y in (0, 32) for x in (0, 32)]
    assert distance(write_tiles(file, tiles, tile=(32, 32), compression=34712)) == 0


WHOLE = codestream(padded(COLOURS))


@pytest.mark.parametrize(
    ("tile", "words"),
    [
        (WHOLE[: len(WHOLE) // 2], "not valid JPEG 2000"),
        (WHOLE[:30], "not valid JPEG 2000"),
        (b"no image at all", "not valid JPEG 2000"),
        (codestream(COLOURS[:30]), "30 x 56 x 3 samples"),
        (codestream(padded(padded(COLOURS))), "56 x 72 x 3 samples"),
        (codestream(padded(COLOURS)[..., 0]), "48 x 64 x 1 samples"),
        (codestream(padded(COLOURS).astype("u2")), "of 16 bits"),
    ],
    ids=["cut", "header", "text", "small", "large", "grey", "deep"],
)
def test_a_damaged_tile_is_named(file, tile, words):
    with pytest.raises(hr.DamagedError, match=f"a.tif.*tile 0.*{words}"):
        hr.open(write_tiles(file, [tile], compression=33005))[...]


def split_tables(jpeg):
    """As Aperio stores a JPEG: the tables apart, and no marker that names the colours."""
    tables, rest, at = b"", b"", 2
    while jpeg[at + 1] != 0xDA:
        segment = jpeg[at : at + 2 + int.from_bytes(jpeg[at + 2 : at + 4])]
        tables += segment if segment[1] in (0xC4, 0xDB) else b""
        rest += segment if segment[1] == 0xC0 else b""
        at += len(segment)
    return b"\xff\xd8" + tables + b"\xff\xd9", b"\xff\xd8" + rest + jpeg[at:]


@pytest.mark.parametrize(("photometric", "sampling"), [(2, "444"), (6, "420"), (6, "422")])
def test_aperios_jpeg_has_the_colours_that_its_page_names(file, photometric, sampling):
    # Encoding RGB as if it were YCbCr leaves it unconverted, under the component IDs of YCbCr.
    values = padded(COLOURS) if photometric == 2 else to_ycbcr(padded(COLOURS))
    spaces = {"colorspace": "ycbcr", "outcolorspace": "ycbcr"}
    tables, tile = split_tables(
        imagecodecs.jpeg8_encode(values, 95, subsampling=sampling, **spaces)
    )
    write_tiles(file, [tile], compression="jpeg", jpegtables=tables, subsampling=(2, 2))
    with tifffile.TiffFile(file, mode="r+") as tiff:
        tiff.pages[0].tags[262].overwrite(photometric)
    assert distance(file) <= 5
    np.testing.assert_array_equal(hr.open(file)[...], tifffile.imread(file))

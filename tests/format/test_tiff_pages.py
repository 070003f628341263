"""How the pixels of a TIFF page are stored."""

import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr

import headrace as hr
from tiff_files import assemble, check, noise, page, write

LOSSLESS = [None, "lzw", "packbits", "zlib", "zstd", "lzma"]
LAYOUTS = [{}, {"rowsperstrip": 7}, {"tile": (16, 32)}]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a.tif"


@pytest.mark.parametrize(
    "dtype", ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16"]
)
@pytest.mark.parametrize("byteorder", "<>")
def test_every_type_in_either_byte_order(file, dtype, byteorder):
    values = noise((2, 37, 45), dtype)
    for layout in LAYOUTS:
        for compression in (None, "zlib"):
            options = {"byteorder": byteorder, "bigtiff": compression is None, **layout}
            check(write(file, values, compression=compression, **options), values)


@pytest.mark.parametrize("compression", LOSSLESS)
@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_every_compression_with_and_without_predictor(file, compression, planar):
    shape = (2, 37, 45, 3) if planar == "contig" else (2, 3, 37, 45)
    for dtype, byteorder in [("u1", "<"), ("i2", ">"), ("u4", "<"), ("f4", ">"), ("f8", "<")]:
        values = noise(shape, dtype)
        for layout, predictor in zip(
            LAYOUTS * 2, [False] * 3 + [bool(compression)] * 3, strict=True
        ):
            options = {"planarconfig": planar, "byteorder": byteorder, **layout}
            write(
                file,
                values,
                photometric="rgb",
                compression=compression,
                predictor=predictor,
                **options,
            )
            check(file, values)


@pytest.mark.parametrize("compression", LOSSLESS)
def test_a_large_strip_is_decoded_in_slices(file, compression):
    values = noise((1500, 1501)) >> 13
    values[300:1300] = 7
    options = {"compression": compression, "predictor": bool(compression)}
    if compression == "lzma":
        options["compressionargs"] = {"level": 0}
    check(write(file, values, rowsperstrip=1500, **options), values)


@pytest.mark.parametrize("bits", [2, 4, 6, 10, 12, 14, 17, 31])
def test_packed_samples(file, bits):
    values = (noise((9, 13), "u4") >> (32 - bits)).astype(np.min_scalar_type(2**bits - 1))
    digits = values[..., None] >> np.arange(bits, dtype=values.dtype)[::-1] & 1
    rows = np.packbits(digits.reshape(9, -1), axis=1)
    assemble(file, [page(rows, 4, t256=[13], t258=[bits])])
    np.testing.assert_array_equal(check(file)[...], values)


def test_complex_integers_become_complex_numbers(file):
    pairs = noise((5, 12), "i2")
    assemble(file, [page(pairs.view("u4"), t339=[5])])
    check(file, pairs.astype("f4").view("c8"))


@pytest.mark.parametrize(("code", "encode"), [(1, bytes), (5, imagecodecs.lzw_encode)])
def test_bits_filled_from_the_low_end(file, code, encode):
    def reverse(data):
        return np.packbits(
            np.unpackbits(np.frombuffer(encode(data), "u1")), bitorder="little"
        ).tobytes()

    assemble(
        file, [page(noise((9, 2), "u1"), 4, reverse, t256=[13], t258=[1], t259=[code], t266=[2])]
    )
    check(file)


def test_lzw_from_before_tiff_6(file):
    codes = [256, 7, 258, 9, 259, 257]
    stream = sum(code << 9 * k for k, code in enumerate(codes)).to_bytes(7, "little")
    values = np.array([[7, 7, 7, 9, 7, 7, 9]], "u1")
    check(assemble(file, [page(values, encode=lambda _: stream, t259=[5])]), values)


@pytest.mark.parametrize("layout", [{"rowsperstrip": 16}, {"tile": (32, 48)}])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((70, 90), {"compression": "jpeg"}),
        ((70, 90, 3), {"compression": "jpeg", "photometric": "rgb"}),
        ((70, 90, 3), {"compression": "jpeg", "photometric": "rgb", "subsampling": (1, 1)}),
        ((3, 70, 90), {"compression": "jpeg", "photometric": "rgb", "planarconfig": "separate"}),
        ((70, 90, 3), {"compression": "webp", "photometric": "rgb"}),
        ((70, 90), {"compression": "lerc"}),
    ],
)
def test_what_libtiff_decodes(file, shape, options, layout):
    write(file, noise(shape, "u1"), **options, **layout)
    try:
        array = hr.open(file)
    except hr.Error as error:
        assert "missing from this build of libtiff" in str(error)
        pytest.skip(str(error))
    # Builds of libjpeg may round differently.
    tolerance = 2 if options["compression"] == "jpeg" else 0
    np.testing.assert_allclose(
        array[...].astype(int), tifffile.imread(file), atol=tolerance, rtol=0
    )


def test_ccitt_group_4(file):
    # Three white and two black pixels, the rest white; twice the same again; the end.
    digits = "001" + "1000" + "11" + "1" + "111" * 2 + "000000000001" * 2
    stream = np.packbits([int(digit) for digit in digits]).tobytes()
    values = np.array([[0, 0, 0, 1, 1, 0, 0, 0, 0]] * 3, bool)
    check(assemble(file, [page(values, encode=lambda _: stream, t258=[1], t259=[4])]), values)


def test_a_palette_image_gives_its_indices(file):
    values = noise((20, 30), "u1")
    check(write(file, values, photometric="palette", colormap=noise((3, 256))), values)


@pytest.mark.parametrize("layout", [{"tile": (4, 16, 16)}, {"tile": (16, 16)}, {"rowsperstrip": 8}])
def test_volumes(file, layout):
    values = noise((2, 9, 20, 35))
    check(write(file, values, volumetric=True, compression="zlib", **layout), values)


@pytest.mark.parametrize("shape", [(1, 40), (40, 1), (1, 1), (3, 1, 40)])
def test_tiles_of_a_thin_image(file, shape):
    check(write(file, noise(shape), tile=(16, 16), metadata=None))


@pytest.mark.parametrize(("code", "encode"), [(1, bytes), (8, zlib.compress)])
@pytest.mark.parametrize("scatter", [{"backwards": True}, {"gap": 3}, {"gap": 100}])
def test_strips_may_lie_anywhere(file, code, encode, scatter):
    values = noise((2, 1100, 5))
    check(
        assemble(file, [page(plane, 1, encode, t259=[code]) for plane in values], **scatter), values
    )


@pytest.mark.parametrize(("code", "encode"), [(5, imagecodecs.lzw_encode), (8, zlib.compress)])
@pytest.mark.parametrize("height", [5, 21])
def test_the_last_strip_may_be_padded(file, code, encode, height):
    values = noise((24, 10))[: height + 3]
    assemble(file, [page(values, 8, encode, t257=[height], t259=[code])])
    check(file, values[:height])


@pytest.mark.parametrize("first", range(6))
def test_pages_may_be_stored_differently(file, first):
    ways = [
        {},
        {"rowsperstrip": 3, "compression": "lzw", "predictor": True},
        {"rowsperstrip": 50, "compression": "zstd"},
        {"tile": (16, 32)},
        {"tile": (32, 16), "compression": "zlib"},
        {"rowsperstrip": 11},
    ]
    values = noise((6, 50, 70))
    with tifffile.TiffWriter(file, byteorder="<>"[first % 2]) as writer:
        for plane, way in zip(values, ways[first:] + ways[:first], strict=True):
            writer.write(plane, metadata=None, **way)
    check(file, values)
    assert hr.verify(file)


def test_tiles_that_were_never_stored_are_the_nodata_value(file):
    tile = noise((16, 16), "i2")
    options = {"shape": (32, 16), "dtype": "i2", "tile": (16, 16), "compression": "zlib"}
    write(file, iter([tile, None]), extratags=[(42113, "s", 0, "-9999", True)], **options)
    assert check(file, np.vstack([tile, np.full_like(tile, -9999)])).fill_value == -9999


def test_strips_that_were_never_stored_are_the_nodata_value(file):
    values = noise((12, 5))
    strips, tags = page(values, 4, t42113="77")
    values[4:8] = 77
    check(assemble(file, [([strips[0], None, strips[2]], tags)]), values)


def test_an_uncompressed_page_needs_no_sizes(file):
    values = noise((12, 5))
    check(assemble(file, [page(values, 5, t279=None)]), values)


def test_a_stale_predictor_is_ignored_aloud(file):
    values = noise((4, 5))
    with pytest.warns(UserWarning, match="predictor"):
        array = hr.open(assemble(file, [page(values, t317=[2])]))
    np.testing.assert_array_equal(array[...], values)


@pytest.mark.filterwarnings("ignore:.*codec")
@pytest.mark.parametrize("compression", ["zstd", "lzw"])
@pytest.mark.parametrize("layout", LAYOUTS[1:])
def test_a_copy_keeps_tiles_but_not_strips(file, tmp_path, compression, layout):
    values = noise((3, 40, 70)) >> 14
    hr.copy(write(file, values, compression=compression, **layout), tmp_path / "a.zarr", sync=False)
    copy = zarr.open_array(tmp_path / "a.zarr")
    np.testing.assert_array_equal(copy[...], values)
    assert copy.chunks == ((1, 16, 32) if "tile" in layout else values.shape)
    assert copy.compressors

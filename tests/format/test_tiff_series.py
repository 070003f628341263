"""How the pages of TIFF files make an array."""

import struct
import zipfile

import numpy as np
import pytest
import tifffile

import headrace as hr
from tiff_files import assemble, check, noise, ome_xml, page, write, write_ome_files


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a.tif"


def check_warned(location, expected, words):
    with pytest.warns(UserWarning, match=words):
        array = hr.open(location)
    np.testing.assert_array_equal(array[...], expected, strict=True)


def described(file, planes, text):
    return write(file, planes, description=text, metadata=None)


def test_thumbnails_masks_and_levels_are_not_planes(file):
    values = noise((3, 32, 48))
    with tifffile.TiffWriter(file) as writer:
        for plane in values:
            writer.write(plane, subifds=1, metadata=None)
            writer.write(plane[::2, ::2], subfiletype=1, metadata=None)
            writer.write(plane[::4, ::4], subfiletype=1, metadata=None)
            writer.write(plane > 9, subfiletype=4, photometric="mask", metadata=None)
    assert check(file, values).dims == ("i", "y", "x")


@pytest.mark.parametrize("options", [{"ome": True}, {"ome": False}, None])
def test_further_series_are_numbered(file, options):
    series = [noise((2, 8, 9)), noise((5, 6), "f4"), noise((6, 7, 8), "u1")]
    with tifffile.TiffWriter(file, **options or {}) as writer:
        for values in series:
            writer.write(values, photometric="minisblack", metadata={} if options else None)
    check_warned(file, series[0], "has 3 series")
    for number, values in enumerate(series):
        check(file / str(number), values)
    with pytest.raises(FileNotFoundError, match="has no array '3'"):
        hr.open(file / "3")


@pytest.mark.parametrize(
    "shape", [(), (7,), (1, 5, 1, 6, 1), (2, 3, 1, 5, 6), (5, 6, 1, 1), (2, 1, 1)]
)
@pytest.mark.parametrize(
    "options", [{}, {"compression": "zlib"}, {"truncate": True}, {"description": "µ".encode()}]
)
def test_tifffiles_own_shapes(file, shape, options):
    values = noise(shape)
    check(write(file, values, photometric=None, **options))


def test_axes_of_a_shape_become_names(file):
    write(file, noise((2, 3, 2, 5, 6)), metadata={"axes": "QTQYX"})
    assert check(file).dims == ("q", "t", "q2", "y", "x")


@pytest.mark.parametrize(
    "text",
    [
        '{"shape": [5, 8, 9]}',
        '{"shape": [2, 9, 8]}',
        '{"shape": [2, 8, 9]',
        "ImageJ=1.54f\nimages=6\nchannels=2\nslices=3\n",
        ome_xml((1, 1, 2, 9, 9), "<TiffData/>"),
        ome_xml((1, 1, 2, 8, 9), '<TiffData IFD="0"/><TiffData IFD="1"/>'),
        ome_xml((1, 1, 2, 8, 9), "<TiffData>"),
    ],
)
def test_a_description_that_contradicts_the_pages_is_ignored_aloud(file, text):
    values = noise((2, 8, 9))
    check_warned(
        assemble(file, [page(values[0], t270=text), page(values[1])]), values, "is ignored, because"
    )


@pytest.mark.parametrize(
    "shape", [(2, 3, 4, 8, 9), (1, 3, 1, 8, 9), (1, 1, 1, 8, 9), (2, 2, 1, 8, 9, 3)]
)
@pytest.mark.parametrize(
    "options", [{}, {"truncate": True, "byteorder": ">"}, {"compression": "zlib"}]
)
def test_imagej_hyperstacks(file, shape, options):
    tifffile.imwrite(file, noise(shape, "u1" if len(shape) == 6 else "u2"), imagej=True, **options)
    with tifffile.TiffFile(file) as tiff:
        assert check(file).dims == tuple(tiff.series[0].axes.lower())


@pytest.mark.parametrize("settings", ["", "images=6", "images=6\nchannels=2\nslices=3\norder=zct"])
def test_other_imagej_descriptions(file, settings):
    check(described(file, noise((6, 8, 9)), "ImageJ=1.54f\n" + settings))


def test_imagej_voxel_size(file):
    metadata = {"axes": "TZYX", "spacing": 2.5, "unit": "um", "finterval": 0.1}
    tifffile.imwrite(file, noise((2, 3, 8, 9)), imagej=True, resolution=(4, 2), metadata=metadata)
    attrs = check(file).attrs
    assert attrs["description"].startswith("ImageJ=")
    sizes = {"z": 2.5, "y": 0.5, "x": 0.25}
    lengths = {axis: {"size": size, "unit": "micrometer"} for axis, size in sizes.items()}
    assert attrs["voxel_size"] == {"t": {"size": 0.1, "unit": "second"}} | lengths


def test_a_description_in_latin_1(file):
    assemble(file, [page(noise((4, 5)), t270=(2, 5, b"5 \xb5m\0"))])
    assert check(file).attrs["description"] == "5 µm"


def test_a_metamorph_stack(file):
    values = noise((3, 8, 9))
    notes = b"".join(struct.pack("<6I", 1, 2, 2451545, k, 2451545, k) for k in range(3))
    _, tags = page(values[0], t279=[values[0].nbytes], t33628=[0, 0], t33629=(5, 3, notes))
    assert check(assemble(file, [([values.tobytes()], tags)]), values).dims == ("z", "y", "x")


@pytest.mark.parametrize(
    ("axes", "shape"),
    [
        ("TCZYX", (2, 3, 4, 8, 9)),
        ("CZTYX", (2, 1, 4, 8, 9)),
        ("ZCYXS", (2, 2, 8, 9, 3)),
        ("TSYX", (2, 3, 8, 9)),
        ("THYX", (2, 5, 8, 9)),
        ("ZACEYX", (2, 3, 2, 2, 8, 9)),
    ],
)
def test_ome_axes(file, axes, shape):
    colours = {"photometric": "rgb", "planarconfig": 1 if axes[-1] == "S" else 2}
    write(file, noise(shape), ome=True, metadata={"axes": axes}, **colours if "S" in axes else {})
    with tifffile.TiffFile(file) as tiff:
        assert check(file).dims == tuple(tiff.series[0].axes.lower())


def test_ome_voxel_size(file):
    metadata = {"axes": "ZYX", "PhysicalSizeX": 0.1, "PhysicalSizeZ": 40, "PhysicalSizeZUnit": "nm"}
    attrs = check(write(file, noise((2, 8, 9)), ome=True, metadata=metadata)).attrs
    assert attrs["description"] == tifffile.tiffcomment(file)
    assert attrs["voxel_size"] == {
        "z": {"size": 40, "unit": "nanometer"},
        "x": {"size": 0.1, "unit": "micrometer"},
    }


def test_ome_planes_in_any_order_and_missing(file):
    planes = noise((5, 8, 9))
    data = (
        '<TiffData FirstC="1" FirstZ="1" IFD="0" PlaneCount="2"/><TiffData FirstZ="2" IFD="2"/>'
        '<TiffData IFD="4"/><TiffData FirstC="1" IFD="3"/>'
    )
    described(file, planes, ome_xml((1, 2, 3, 8, 9), data))
    expected = planes[[4, 0, 2, 3, 0, 1]].reshape(2, 3, 8, 9)
    expected[0, 1] = 0
    check_warned(file, expected, "1 of its 6 planes are not stored")


def test_ome_planes_in_several_files(tmp_path):
    values = noise((3, 4, 2, 8, 9))
    write_ome_files(tmp_path / "set", values)
    member = tmp_path / "set" / "c1 t2.ome.tif"
    np.testing.assert_array_equal(check(member)[...], values)
    check(tmp_path / "set", values)
    check(member.rename(member.with_name("renamed.tif")), values)
    with pytest.warns(UserWarning, match="1 of the folder's 12 TIFF files"):
        hr.open(tmp_path / "set")

    array = hr.open(tmp_path / "set" / "c0 t0.ome.tif")
    np.testing.assert_array_equal(array[0], values[0])
    with pytest.raises(hr.Error, match=r"c1 t2\.ome\.tif: is missing"):
        array[...]


def test_a_folder_with_a_companion_file(tmp_path):
    values = noise((2, 2, 5, 8, 9))
    stub = '<OME UUID="{}"><BinaryOnly MetadataFile="set.companion.ome" UUID="urn:uuid:0"/></OME>'
    (tmp_path / "set.companion.ome").write_text(write_ome_files(tmp_path, values, stub.format))
    check(tmp_path, values)
    check_warned(tmp_path / "c1 t0.ome.tif", values[0, 1], "Name its folder")


@pytest.mark.parametrize("name", ["../b.tif", "{}/b.tif", "x/../../b.tif", "..\\b.tif", "C:b.tif"])
def test_ome_never_leads_out_of_its_folder(tmp_path, name):
    write(tmp_path / "b.tif", noise((8, 9)))
    (tmp_path / "set").mkdir()
    other = f'<UUID FileName="{name.format(tmp_path)}">urn:uuid:1</UUID>'
    text = ome_xml((1, 1, 2, 8, 9), f'<TiffData IFD="0"/><TiffData FirstZ="1">{other}</TiffData>')
    with pytest.raises(hr.Error, match="outside its folder"):
        hr.open(described(tmp_path / "set" / "a.tif", noise((8, 9)), text))


def test_a_folder_is_stacked_in_natural_order(tmp_path):
    names = [
        "z2.tif",
        "z010.TIF",
        "z11.tiff",
        "z21.tif",
        "z100.tif",
        "z" + "9" * 30 + ".tif",
    ]
    ways = [{"rowsperstrip": 3}, {"compression": "lzw"}, {"byteorder": ">"}, {"tile": (16, 16)}]
    ways += [{"truncate": True}, {"ome": True}]
    values = noise((6, 2, 20, 30))
    for name, planes, way in zip(names, values, ways, strict=True):
        write(tmp_path / name, planes, **way)
    for litter in ("._z2.tif", ".hidden.tif", "Thumbs.db"):
        (tmp_path / litter).write_bytes(b"litter")
    (tmp_path / "more.tif").mkdir()
    check(tmp_path, values)


@pytest.mark.parametrize(
    "names",
    [
        "z0.0 z0.25 z0.5 z1 z1.05 z1.5 z10",
        "z-10 z-1.5 z-1.25 z0 z+2",
        "a_-3 a_-2 a_-1",
        "a-1 a-2 a-10",
        "s1.9 s1.10 s1.11",
    ],
)
def test_decimal_points_and_signs_in_names(tmp_path, names):
    values = noise((len(names.split()), 8, 9))
    for name, plane in zip(names.split(), values, strict=True):
        write(tmp_path / f"{name}.tif", plane)
    check(tmp_path, values)


@pytest.mark.parametrize(
    ("shape", "dims"), [((8, 9), "iyx"), ((1, 8, 9), "qyx"), ((8, 9, 3), "iyxs")]
)
def test_appended_frames_are_one_stack(file, shape, dims):
    frames = noise((4, *shape), "u1")
    for frame in frames:
        tifffile.imwrite(file, frame, append=True)
    assert check(file, frames.squeeze()).dims == tuple(dims)


def test_a_folder_of_one_file_keeps_its_axis(tmp_path):
    values = noise((1, 8, 9))
    write(tmp_path / "a.tif", values[0], metadata=None)
    assert check(tmp_path, values).dims == ("f", "y", "x")


@pytest.mark.parametrize(
    "odd", [noise((8, 10)), noise((8, 9), "i2"), noise((2, 8, 9)), b"", b"text"]
)
def test_a_file_that_does_not_fit_its_folder_is_named(tmp_path, odd):
    write(tmp_path / "1.tif", noise((8, 9)))
    (tmp_path / "2.tif").write_bytes(odd) if isinstance(odd, bytes) else write(
        tmp_path / "2.tif", odd
    )
    with pytest.raises(hr.Error, match=r"2\.tif: (is|has) "):
        hr.open(tmp_path)


@pytest.mark.parametrize(
    "names",
    ["t1_z2 t1_z010 t2_z1 t10_z0", "img.1.2 img.1.11 img.2.1", "2024.1.9 2024.1.11 2024.2.1"],
)
def test_names_that_form_no_grid_are_stacked_only_on_request(tmp_path, names):
    values = noise((len(names.split()), 8, 9))
    for name, plane in zip(names.split(), values, strict=True):
        write(tmp_path / f"{name}.tif", plane)
    with pytest.raises(hr.UnsupportedError, match="--stack t"):
        hr.open(tmp_path)
    np.testing.assert_array_equal(hr.stack(tmp_path / "*.tif", "t"), values)


def test_the_destination_of_a_copy_is_no_folder_of_tiffs(tmp_path):
    write(tmp_path / "1.tif", noise((8, 9)))
    (tmp_path / ".headrace-x").mkdir()
    with pytest.raises(FileNotFoundError):
        hr.open(tmp_path)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_files_and_folders_in_a_zip(tmp_path, file, method):
    values = noise((3, 2, 20, 30))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", method) as archive:
        for number, planes in enumerate(values):
            archive.write(write(file, planes, compression="lzw"), f"planes/{number}.tif")
    check(tmp_path / "a.zip/planes", values)
    check(tmp_path / "a.zip/planes/1.tif", values[1])

"""What a TIFF file says about its values becomes dimension names and attributes."""

import warnings

import numpy as np
import pyproj
import pytest
import rasterio
import tifffile

import headrace as hr
from tiff_files import assemble, check, noise, ome_xml, page, write, write_micromanager

RGB = [("red", "FF0000"), ("green", "00FF00"), ("blue", "0000FF")]
RAMP = np.arange(256)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a.tif"


def by_axis(array, key):
    return {axis: tuple(entry.values()) for axis, entry in array.attrs.get(key, {}).items()}


def channels(array):
    return [(entry.get("name"), entry.get("color")) for entry in array.attrs.get("channels", [])]


@pytest.mark.parametrize(
    ("shape", "options", "dims"),
    [
        ((16, 16, 3), {}, "yxs"),
        ((2, 16, 16, 3), {"compression": "jpeg"}, "qyxs"),
        ((3, 16, 16), {"planarconfig": "separate"}, "syx"),
        ((16, 16, 3), {"ome": True}, "yxs"),
        ((16, 16, 3), {"metadata": {"axes": "YXC"}}, "yxc"),
    ],
)
def test_rgb_samples_are_channels(file, shape, options, dims):
    array = hr.open(write(file, noise(shape, "u1"), photometric="rgb", **options))
    assert (array.dims, channels(array)) == (tuple(dims), RGB)
    assert array.attrs["channels"][0]["window"] == [0, 255]


def test_alpha_has_no_colour(file):
    array = check(write(file, noise((8, 9, 4)), photometric="rgb"))
    assert channels(array) == [*RGB, ("alpha", None)]


def test_a_colour_map_is_a_palette_unless_it_is_a_ramp(file):
    def attrs(*table):
        colormap = (np.array(table) * 257).astype("u2")
        write(file, noise((8, 9), "u1"), photometric="palette", colormap=colormap, metadata=None)
        return dict(check(file).attrs)

    assert attrs(RAMP // 2, RAMP, 0 * RAMP) == {"channels": [{"color": "7FFF00"}]}
    assert attrs(255 - RAMP, 255 - RAMP, 255 - RAMP) == {}
    assert attrs(RAMP * 7 % 256, RAMP, 255 - RAMP)["palette"][:2] == ["0000FF", "0701FE"]


@pytest.mark.parametrize(
    ("pixels", "unit", "size"),
    [
        (50800, "inch", (0.5, "micrometer")),
        (300, "inch", None),
        (72 / 2.54, "centimeter", None),
        (4, "centimeter", (2500, "micrometer")),
        (4, "none", None),
    ],
)
def test_resolution_counts_unless_it_is_a_default(file, pixels, unit, size):
    array = check(write(file, noise((8, 9)), resolution=(pixels, pixels), resolutionunit=unit))
    assert by_axis(array, "voxel_size").get("x") == size


def test_ome_name_channels_position_and_interval(file):
    planes = {
        "PositionX": [1.5] * 9,
        "PositionXUnit": ["mm"] * 9,
        "PositionY": [-20.0] * 9,
        "DeltaT": np.repeat([1, 31.2, 61], 3).tolist(),
    }
    names = {"Name": ["a<b", "µ", "c"], "Color": [-16776961, 16711935, 65535]}
    metadata = {"axes": "TCYX", "Name": "embryo", "Channel": names, "Plane": planes}
    array = check(write(file, noise((3, 3, 8, 9)), ome=True, metadata=metadata))
    assert array.attrs["name"] == "embryo"
    assert channels(array) == [("a<b", "FF0000"), ("µ", "00FF00"), ("c", "0000FF")]
    assert by_axis(array, "position") == {"y": (-20, "micrometer"), "x": (1.5, "millimeter")}
    assert by_axis(array, "voxel_size") == {"t": (30, "second")}


def test_ome_wavelengths_stage_label_and_uneven_times(file):
    inner = '<Channel EmissionWavelength="461"/><Channel Fluor="GFP" EmissionWavelength="510"/>'
    inner += "<TiffData/>" + "".join(f'<Plane TheT="{t}" DeltaT="{t**3}"/>' for t in range(3))
    label = '<StageLabel X="5" XUnit="nm" Y="6" YUnit="reference frame"/><Pixels '
    text = ome_xml((3, 2, 1, 8, 9), inner).replace("<Pixels ", label)
    array = hr.open(write(file, noise((6, 8, 9)), description=text, metadata=None))
    assert channels(array) == [(None, "0000FF"), ("GFP", "00FF00")]
    assert by_axis(array, "position") == {"x": (5, "nanometer")}
    assert "voxel_size" not in array.attrs


@pytest.mark.parametrize("byteorder", "<>")
def test_imagej_calibration_and_display(file, byteorder):
    luts = [np.uint8([RAMP, 0 * RAMP, RAMP]), np.uint8([0 * RAMP, RAMP, 0 * RAMP])]
    metadata = {"axes": "TZCYX", "unit": "µm", "xorigin": 10, "fps": 4}
    metadata |= {"Labels": ["DAPI", "β"] * 6, "LUTs": luts, "Ranges": (1, 9, 2, 8)}
    options = {"imagej": True, "resolution": (2, 2), "byteorder": byteorder}
    array = check(write(file, noise((2, 3, 2, 8, 9)), metadata=metadata, **options))
    lengths = {"z": (1, "micrometer"), "y": (0.5, "micrometer"), "x": (0.5, "micrometer")}
    assert by_axis(array, "voxel_size") == {"t": (0.25, "second")} | lengths
    assert by_axis(array, "position") == {"x": (-5, "micrometer")}
    assert array.attrs["channels"] == [
        {"name": "DAPI", "color": "FF00FF", "window": [1, 9]},
        {"name": "β", "color": "00FF00", "window": [2, 8]},
    ]


def test_imagej_labels_of_planes_name_no_channels(file):
    metadata = {"axes": "ZCYX", "Labels": list("abcd")}
    assert channels(check(write(file, noise((2, 2, 8, 9)), imagej=True, metadata=metadata))) == []


def test_imagej_window_and_signed_integers(file):
    metadata = {"min": 3, "max": 70, "cf": 0, "c0": -32768, "c1": 1, "vunit": "Gray Value"}
    attrs = check(write(file, noise((8, 9)), imagej=True, metadata=metadata)).attrs
    assert attrs["channels"] == [{"window": [3, 70]}]
    assert (attrs["add_offset"], attrs.get("units")) == (-32768, None)


def test_damaged_metadata_leaves_the_values_readable(file):
    values = noise((8, 9))
    assemble(file, [page(values, t50838=[99], t50839=(1, 8, bytes(8)))])
    with pytest.warns(UserWarning, match="IJMetadata is cut short"):
        np.testing.assert_array_equal(hr.open(file)[...], values)


def test_micromanager_without_a_description(tmp_path):
    values = noise((2, 2, 3, 2, 8, 9))
    first, *_ = write_micromanager(tmp_path, values)
    np.testing.assert_array_equal(tifffile.imread(first), values.swapaxes(0, 1))
    with pytest.warns(UserWarning, match="has 2 series"):
        array = hr.open(tmp_path / "run_MMStack_Pos1_1.ome.tif")
    np.testing.assert_array_equal(array[...], values[1])
    assert (array.dims, array.attrs["name"]) == (tuple("tzcyx"), "Pos1")
    assert channels(array) == [("DAPI", "0000FF"), ("Cy5", "FF0000")]
    lengths = {"z": (2, "micrometer"), "y": (0.65, "micrometer"), "x": (0.65, "micrometer")}
    assert by_axis(array, "voxel_size") == {"t": (500, "millisecond")} | lengths
    assert by_axis(array, "position") == {"y": (-7, "micrometer"), "x": (100, "micrometer")}
    check(first / "0", values[0])


def test_an_aperio_slide_is_one_image(file):
    values = noise((64, 80, 3), "u1")
    options = {"photometric": "rgb", "metadata": None}
    text = "Aperio Image Library v12.0.15\r\n80x64 (16x16)|AppMag = 20|MPP = 0.4990|Left = 2"
    with tifffile.TiffWriter(file) as writer:
        writer.write(values, tile=(16, 16), description=text, **options)
        writer.write(values[::8, ::8], description=text, **options)
        writer.write(values[::2, ::2], tile=(16, 16), **options)
        writer.write(values[:9, :9], subfiletype=1, description="Aperio\r\nlabel", **options)
    assert by_axis(check(file, values), "voxel_size") == dict.fromkeys("yx", (0.499, "micrometer"))
    check(file / "1", values[::8, ::8])


def geotiff(path, bands=1, dtype="i2", tags=(), properties=(), **options):
    options = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 5e5, 0, -20, 4e6)} | options
    with rasterio.open(path, "w", "GTiff", 32, 32, bands, dtype=np.dtype(dtype), **options) as file:
        file.write(noise((bands, 32, 32), dtype))
        file.update_tags(**dict(tags))
        for name, value in dict(properties).items():
            setattr(file, name, value)
        file.build_overviews([2])
        file.write_mask(True)
    return path


@pytest.mark.parametrize("kind", ["Area", "Point"])
@pytest.mark.parametrize("transform", [(30, 0, 5e5, 0, -20, 4e6), (3, 1, 50, 2, 4, 40)])
def test_a_geotiff_has_its_transform(file, kind, transform):
    geotiff(file, tags={"AREA_OR_POINT": kind}, transform=rasterio.Affine(*transform))
    attrs = check(file).attrs
    assert (attrs["crs"], attrs["transform"]) == ("EPSG:32633", list(transform))


@pytest.mark.parametrize(
    "crs",
    [
        "EPSG:4326",
        "EPSG:32633+5773",
        "ESRI:54009",
        "+proj=longlat +a=3396190 +b=3376200",
        "+proj=sinu +R=6371007.181",
        "+proj=utm +zone=33 +south +ellps=intl +towgs84=-87,-98,-121",
        "+proj=aea +lat_0=23 +lon_0=-96 +lat_1=29 +lat_2=45 +x_0=9000 +datum=NAD83 +units=us-ft",
        "+proj=lcc +lat_0=40 +lon_0=9 +lat_1=30 +lat_2=60 +y_0=500 +datum=WGS84",
        "+proj=lcc +lat_0=40 +lon_0=9 +lat_1=40 +k_0=0.99 +datum=WGS84",
        "+proj=stere +lat_0=-90 +lat_ts=-70 +lon_0=12 +datum=WGS84",
        "+proj=tmerc +lon_0=10 +k=0.9 +x_0=100 +ellps=GRS80",
        "+proj=merc +lat_ts=20 +lon_0=3 +datum=WGS84",
        "+proj=laea +lat_0=50 +lon_0=11 +datum=WGS84",
    ],
)
def test_coordinate_systems_agree_with_gdal(file, crs):
    ours = hr.open(geotiff(file, crs=crs)).attrs["crs"]
    with rasterio.open(file) as dataset, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = pyproj.CRS(dataset.crs).to_dict()
        assert pyproj.CRS(ours).to_dict() == {k: pytest.approx(v) for k, v in expected.items()}


def test_an_unknown_projection_is_named_as_lost(file):
    with pytest.warns(UserWarning, match="coordinate system is user-defined"):
        assert "crs" not in hr.open(geotiff(file, crs="+proj=nzmg +datum=WGS84")).attrs


@pytest.mark.parametrize(("dtype", "nodata"), [("i2", -9999), ("u1", 0), ("f4", np.nan)])
def test_nodata_is_the_missing_value(file, dtype, nodata):
    attrs = hr.open(geotiff(file, dtype=dtype, nodata=nodata)).attrs
    np.testing.assert_equal(attrs["_FillValue"], nodata)


def test_gdals_notes_on_bands(file):
    bands = {"descriptions": ["R & D", "NIR"], "offsets": [1, 1], "units": ["K", "K"]}
    array = check(geotiff(file, 2, properties=bands | {"scales": [0.5, 0.5]}))
    assert channels(array) == [("R & D", None), ("NIR", None)]
    assert [array.attrs[key] for key in ("scale_factor", "add_offset", "units")] == [0.5, 1, "K"]
    with pytest.warns(UserWarning, match="bands differ in scale"):
        attrs = hr.open(geotiff(file, 2, properties={"scales": [0.5, 2]})).attrs
    assert (attrs["scales"], attrs.get("scale_factor")) == ([0.5, 2], None)


def test_a_folder_whose_files_differ_in_their_scale_is_unpacked(tmp_path):
    for day in range(5):
        geotiff(tmp_path / f"{day}.tif", nodata=-1, properties={"scales": [3 if day == 2 else 2]})
    with pytest.warns(UserWarning, match="unpacked to float64"):
        array = hr.open(tmp_path)
    attrs = array.attrs
    assert attrs["crs"] == "EPSG:32633"
    np.testing.assert_array_equal(array[2], hr.open(tmp_path / "2.tif")[...] * 3.0)
    assert "scale_factor" not in attrs

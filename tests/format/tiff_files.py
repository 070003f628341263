"""Makes TIFF files, also such as no library would write, and compares readings of them."""

import itertools
import json
import struct
import warnings

import numpy as np
import tifffile

import headrace as hr


def noise(shape, dtype="u2", seed=0):
    random = np.random.default_rng(seed)
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return random.random(shape) < 0.3
    if dtype.kind in "fc":
        values = random.normal(size=shape)
        return (values + 1j * values[::-1] if dtype.kind == "c" else values).astype(dtype)
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def write(path, values, **options):
    """With tifffile, which is kept from taking a short axis for colours."""
    tifffile.imwrite(path, values, **{"photometric": "minisblack", **options})
    return path


def check(location, expected=None):
    """The array at `location` opens without a warning and is `expected`, or what tifffile reads."""
    if expected is None:
        expected = tifffile.imread(location)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        array = hr.open(location)
    assert (array.shape, array.dtype) == (expected.shape, expected.dtype.newbyteorder("="))
    np.testing.assert_array_equal(array[...], expected)
    part = tuple(slice(extent // 3, None, 2) for extent in expected.shape)
    np.testing.assert_array_equal(array[part], expected[part])
    return array


def page(values, rows=None, encode=bytes, **tags):
    """For `assemble`: a grey image in strips. Tags are named as in t259=[5]; None omits one."""
    height, width = values.shape
    rows = rows or height
    strips = [encode(values[top : top + rows].tobytes()) for top in range(0, height, rows)]
    own = {256: [width], 257: [height], 258: [8 * values.itemsize], 262: [1], 278: [rows]}
    return strips, own | {int(name[1:]): value for name, value in tags.items()}


def assemble(path, pages, backwards=False, gap=0):
    """A little-endian file of (strips, tags), each directory after its strips. A strip of None is
    not stored. A tag is a list of whole numbers, a text, or (type, count, bytes)."""
    data = bytearray(b"II*\0\0\0\0\0")
    link = 4
    for strips, tags in pages:
        offsets = [0] * len(strips)
        for number, strip in list(enumerate(strips))[:: -1 if backwards else 1]:
            if strip is not None:
                offsets[number] = len(data)
                data += strip + b"\xaa" * gap
        tables = {273: offsets, 279: [len(strip or b"") for strip in strips]}
        entries = []
        for tag, value in sorted((tables | tags).items()):
            if isinstance(value, str):
                value = (2, len(value.encode()) + 1, value.encode() + b"\0")
            elif isinstance(value, list):
                value = (4, len(value), struct.pack(f"<{len(value)}I", *value))
            if value is not None:
                kind, count, stored = value
                place = stored.ljust(4, b"\0") if len(stored) <= 4 else struct.pack("<I", len(data))
                data += stored if len(stored) > 4 else b""
                entries.append(struct.pack("<HHI", tag, kind, count) + place)
        struct.pack_into("<I", data, link, len(data))
        data += struct.pack("<H", len(entries)) + b"".join(entries) + bytes(4)
        link = len(data) - 4
    path.write_bytes(data)
    return path


def ome_xml(shape, tiff_data, order="XYZCT", uuid="urn:uuid:0"):
    """For one image of uint16 with the shape (T, C, Z, Y, X)."""
    sizes = " ".join(f'Size{axis}="{size}"' for axis, size in zip("TCZYX", shape, strict=True))
    return (
        f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{uuid}"><Image '
        f'ID="Image:0"><Pixels DimensionOrder="{order}" Type="uint16" {sizes}>{tiff_data}</Pixels>'
        "</Image></OME>"
    )


def write_ome_files(folder, values, describe=None):
    """One file for each time and channel of (T, C, Z, Y, X). Returns the XML that they share."""
    folder.mkdir(exist_ok=True)
    places = list(itertools.product(*map(range, values.shape[:2])))
    data = "".join(
        f'<TiffData FirstT="{t}" FirstC="{c}" IFD="0" PlaneCount="{values.shape[2]}">'
        f'<UUID FileName="c{c} t{t}.ome.tif">urn:uuid:{t}-{c}</UUID></TiffData>'
        for t, c in places
    )
    for t, c in places:
        uuid = f"urn:uuid:{t}-{c}"
        text = describe(uuid) if describe else ome_xml(values.shape, data, uuid=uuid)
        write(folder / f"c{c} t{t}.ome.tif", values[t, c], description=text, metadata=None)
    return ome_xml(values.shape, data)


def write_micromanager(folder, values):
    """What Micro-Manager leaves of (position, T, Z, C, Y, X) when it crashes: a file for each
    position and frame, with a summary and an index map but no description. Returns their paths."""
    positions, frames, slices, channels, height, width = values.shape
    summary = {"MicroManagerVersion": "1.4", "Prefix": "run", "Positions": positions}
    summary |= {"Frames": frames, "Slices": slices, "Channels": channels}
    summary |= {"ChNames": ["DAPI", "Cy5"], "ChColors": [-16776961, -65536]}
    summary |= {"PixelSize_um": 0.65, "z-step_um": -2, "Interval_ms": 500}
    summary["InitialPositionList"] = [
        {"Label": f"Pos{p}", "DeviceCoordinatesUm": {"XY": [100 * p, -7]}} for p in range(positions)
    ]
    text = json.dumps(summary).encode()
    places = list(itertools.product(range(channels), range(slices)))
    paths = []
    for p, t in itertools.product(range(positions), range(frames)):
        start = 40 + len(text) + 8 + 20 * len(places)
        index, pages = struct.pack("<II", 3453623, len(places)), b""
        for c, z in places:
            at, pixels = start + len(pages), values[p, t, z, c].tobytes()
            tags = {256: width, 257: height, 258: 16, 259: 1, 262: 1, 273: at + 162, 277: 1}
            tags |= {278: height, 279: len(pixels), 284: 1, 296: 1, 339: 1}
            entries = b"".join(struct.pack("<HHII", tag, 4, 1, tags[tag]) for tag in tags)
            entries += struct.pack("<HHII", 51123, 2, len(text), 40)
            following = 0 if (c, z) == places[-1] else at + 162 + len(pixels)
            index += struct.pack("<5I", c, z, t, p, at)
            pages += struct.pack("<H", 13) + entries + struct.pack("<I", following) + pixels
        header = [start, 54773648, 40 + len(text), 483765892, 0, 99384722, 0, 2355492, len(text)]
        paths.append(folder / f"run_MMStack_Pos{p}{f'_{t}' if t else ''}.ome.tif")
        paths[-1].write_bytes(b"II*\0" + struct.pack("<9I", *header) + text + index + pages)
    return paths

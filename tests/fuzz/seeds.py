"""Valid inputs for each fuzz target to start from, written by other libraries."""

import io
import itertools
import json
import struct
import warnings
import zipfile

import h5py
import hdf5plugin
import netCDF4
import numcodecs
import numpy as np
import tensorstore as ts
import tifffile
import z5py
import zarr
from zarr import codecs

warnings.simplefilter("ignore")

VALUES = (np.arange(12 * 20).reshape(12, 20) // 7).astype("u2")
RECORD = np.dtype([("a", ">i2"), ("b", [("c", "f4"), ("d", "S2")]), ("e", "U1")])
MARK = b"\n--\n"


def of_type(dtype):
    return VALUES.astype("U2" if dtype is str else "i8").astype("T" if dtype is str else dtype)


def compact(path):
    return json.dumps(json.loads(path.read_text()), separators=(",", ":")).encode()


def zarr_seeds(folder):
    n = numcodecs
    blosc = [n.Blosc(name, 5, shuffle, 128) for name in ("lz4", "zstd") for shuffle in (1, 2)]
    compressors = [None, *blosc, n.Zstd(), n.GZip(), n.Zlib(), n.BZ2(), n.LZMA(preset=0), n.LZ4()]
    filters = [
        *(n.Shuffle(2), n.Delta("<u2", "u1"), n.AsType("<f4", "<u2"), n.CRC32(), n.Adler32()),
        *(n.Fletcher32(), n.JenkinsLookup3(), n.FixedScaleOffset(1, 2, "<u2", "<i4")),
    ]
    inner = codecs.ShardingCodec(chunk_shape=(2, 5), index_location="start")
    version_2 = [
        *({"compressors": each} for each in compressors),
        *({"compressors": None, "filters": [each]} for each in filters),
        {"dtype": bool, "compressors": None, "filters": [n.PackBits()]},
        {"dtype": "f4", "compressors": None, "filters": [n.Quantize(2, "f4"), n.BitRound(4)]},
    ]
    version_3 = [
        {"shards": (12, 20), "compressors": [codecs.BloscCodec(), codecs.Crc32cCodec()]},
        {"serializer": inner, "shards": (12, 20), "compressors": None},
        {
            "serializer": inner,
            "compressors": None,
            "filters": [codecs.TransposeCodec(order=(1, 0))],
        },
        {"serializer": inner, "compressors": [codecs.GzipCodec()]},
        {"dtype": str, "compressors": codecs.ZstdCodec()},
    ]
    types = [{"dtype": each, "compressors": None} for each in (str, "S3", ">U2", "M8[s]", "c8")]
    types.append({"dtype": RECORD, "compressors": None})
    for version, choices in ((2, version_2 + types), (3, version_3 + types)):
        for number, options in enumerate(choices):
            path, rest = folder / f"{version}-{number}", dict(options)
            values = of_type(rest.pop("dtype", "u2"))
            array = zarr.create_array(
                path,
                shape=(12, 20),
                dtype=values.dtype,
                chunks=(6, 20),
                zarr_format=version,
                **rest,
            )
            array[...] = values
            if version == 3:
                yield compact(path / "zarr.json") + MARK + (path / "c/0/0").read_bytes()
            else:
                attributes = b'{"_ARRAY_DIMENSIONS":["y","x"],"a":[NaN,18446744073709551616]}'
                yield MARK.join(
                    [compact(path / ".zarray"), attributes, (path / "0.0").read_bytes()]
                )
    yield from extension_seeds(json.loads((folder / "3-0/zarr.json").read_text()))


def extension_seeds(document):
    """Older versions of zarr-python cannot write these."""

    def named(name, **configuration):
        return {"name": name, "configuration": configuration}

    cast = named(
        "cast_value", data_type="int8", out_of_range="wrap", scalar_map={"decode": [[1, 2]]}
    )
    grid = named("rectilinear", kind="inline", chunk_shapes=[[[3, 2], 1, 5], [4, 16]])
    for filters, members, size in (
        ([named("scale_offset", scale=2), cast], {"data_type": "float32"}, 240),
        ([named("scale_offset", offset=-1), cast], {"data_type": "int64"}, 240),
        *(([], {"data_type": name, "chunk_grid": grid}, 12) for name in ("int4", "float8_e4m3fn")),
    ):
        codecs = [*filters, named("bytes", endian="little")]
        yield (
            json.dumps(document | members | {"codecs": codecs}).encode() + MARK + bytes(range(size))
        )


def n5_seeds(folder):
    container = z5py.File(str(folder / "a.n5"), "w")
    for name in ("raw", "gzip", "bzip2", "xz", "lz4", "zstd", "blosc"):
        container.create_dataset(name, data=VALUES, chunks=(8, 20), compression=name)
        path = folder / "a.n5" / name
        for block in ("0/0", "0/1"):
            yield compact(path / "attributes.json") + MARK + (path / block).read_bytes()
    # Java's lz4: the header of a block of 2 x 2, one stored piece, and the end mark.
    sizes = (8).to_bytes(4, "little") * 2
    stream = b"LZ4Block\x10" + sizes + bytes(12) + b"LZ4Block\x10" + bytes(12)
    header = bytes([0, 0, 0, 2]) + (2).to_bytes(4, "big") * 2
    yield compact(folder / "a.n5/lz4/attributes.json") + MARK + header + stream


def as_npy(values, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, values, version)
    return file.getvalue()


def npy_seeds(_folder):
    for dtype, version in zip(
        ("u2", ">f8", "S3", "U2", "m8[ms]", RECORD, [("ü", "i2", (2, 1))]),
        itertools.cycle([(3, 0), (1, 0), (2, 0)]),
        strict=False,
    ):
        yield as_npy(np.ones((3, 4), dtype, order="F"), version)
    yield as_npy(np.float32(1)[...])


def netcdf_seeds(folder):
    for kind, unlimited in itertools.product(("CLASSIC", "64BIT_OFFSET", "64BIT_DATA"), (0, 1)):
        with netCDF4.Dataset(folder / "a.nc", "w", format=f"NETCDF3_{kind}") as file:
            file.title = "text"
            file.createDimension("t", None if unlimited else 3)
            file.createDimension("x", 5)
            file.createVariable("t", "f8", ("t",))[:] = [1, 2, 3]
            variable = file.createVariable("v", "i2", ("t", "x"), fill_value=-1)
            variable.range = np.array([0.5, np.nan], "f4")
            variable[:] = VALUES[:3, :5]
        yield (folder / "a.nc").read_bytes()


def hdf5_seeds(folder):
    shuffles = (hdf5plugin.Bitshuffle(cname=name) for name in ("none", "lz4", "zstd"))
    with h5py.File(folder / "a.h5", "w") as file:
        for choice, options in enumerate([{"compression": "lzf"}, hdf5plugin.LZ4(), *shuffles]):
            dataset = file.create_dataset(str(choice), data=VALUES, chunks=VALUES.shape, **options)
            yield bytes([choice]) + dataset.id.read_direct_chunk((0, 0))[1]
        file["strings"] = ["one", "a second"]
    content = (folder / "a.h5").read_bytes()
    places = struct.pack("<IQIIQI", 3, 32, 1, 8, 32, 2)
    yield bytes([5]) + places + content[content.index(b"GCOL") :][:4096]


GEOTIFF_TAGS = [
    (33550, "d", 3, (30, 30, 0)),
    (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0)),
    (
        34735,
        "H",
        20,
        (1, 1, 0, 4, 1024, 0, 1, 1, 2048, 0, 1, 4326, 3075, 0, 1, 1, 3080, 34736, 1, 0),
    ),
    (34736, "d", 1, (15,)),
    (42112, "s", 0, '<GDALMetadata><Item role="scale" sample="0">2</Item></GDALMetadata>'),
    (42113, "s", 0, "7"),
]
MICROMANAGER_NOTES = {"XPositionUm": 1, "Summary": {"ChNames": ["a"], "PixelSize_um": 0.5}}


def tiff_seeds(_folder):
    stack = VALUES.reshape(2, 3, 5, 8)
    grey = {"photometric": "minisblack"}
    for values, options in [
        (stack, grey),
        (stack, {**grey, "truncate": True, "bigtiff": True, "byteorder": ">"}),
        (stack, {"imagej": True, "metadata": {"axes": "ZCYX", "spacing": 2, "unit": "um"}}),
        (stack, {**grey, "ome": True, "metadata": {"axes": "TCYX", "PhysicalSizeX": 1.5}}),
        (stack[0], {"photometric": "rgb", "planarconfig": "separate", "metadata": None}),
        (VALUES, {"tile": (16, 16), "compression": "zlib", "predictor": True}),
        (VALUES.astype("f4"), {"compression": "zstd", "predictor": True, "rowsperstrip": 5}),
        (VALUES, {"compression": "lzw", "rowsperstrip": 5}),
        (VALUES.astype("u1"), {"compression": "packbits"}),
        (VALUES.astype("u1"), {"compression": "jpeg"}),
        (VALUES, {"compression": "jpeg2000", "tile": (16, 16)}),
        (VALUES, {"bitspersample": 12}),
        (VALUES > 9, {}),
        (VALUES.astype("u1"), {"colormap": np.arange(768, dtype="u2").reshape(3, 256) * 85}),
        (
            stack[0, :2],
            {"imagej": True, "metadata": {"Labels": ["a", "b"], "Ranges": (0, 1, 2, 3)}},
        ),
        (VALUES, {"description": "Aperio|MPP = 0.5", "metadata": None}),
        (VALUES, {"extratags": GEOTIFF_TAGS}),
        (VALUES, {"extratags": [(51123, "s", 0, json.dumps(MICROMANAGER_NOTES))]}),
    ]:
        file = io.BytesIO()
        tifffile.imwrite(file, values, **options)
        yield file.getvalue()


def zip_seeds(folder):
    spec = {"driver": "zarr", "kvstore": {"driver": "file", "path": str(folder)}}
    metadata = {"shape": [12, 20], "chunks": [6, 20], "dtype": "<u2", "compressor": None}
    ts.open({**spec, "metadata": metadata}, create=True).result().write(VALUES).result()
    files = {path.name: path.read_bytes() for path in sorted(folder.iterdir())}
    methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2)
    for method, top in itertools.product(methods, ("", "top/")):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", method) as archive:
            archive.comment = b"comment"
            for name, content in {**files, "v.npy": as_npy(VALUES[:2])}.items():
                with archive.open(top + name, "w", force_zip64=bool(top)) as entry:
                    entry.write(content)
        yield file.getvalue()


def meaning_seeds(_folder):
    axes = [{"name": "c", "type": "channel"}, *({"name": n, "type": "space"} for n in "yx")]
    scale = {"type": "scale", "scale": [1, 2, 2]}
    ends = {"input": {"path": "0"}, "output": {"name": "p"}}
    levels = [
        [{"path": "0", "coordinateTransformations": [each]}] for each in (scale, scale | ends)
    ]
    omero = {"channels": [{"label": "a", "color": "FF0000", "window": {"start": 0}}, {}]}
    systems = [{"name": "p", "axes": axes}]
    groups = [
        {"multiscales": [{"version": "0.4", "axes": axes, "datasets": levels[0]}], "omero": omero},
        {
            "ome": {
                "version": "0.6",
                "multiscales": [{"coordinateSystems": systems, "datasets": levels[1]}],
            }
        },
        {"vcf_zarr_version": "0.4", "image-label": {"colors": [{"label-value": 1}]}},
    ]
    names = {"_ARRAY_DIMENSIONS": ["c", "y", "x"]}
    arrays = [
        names | {"_FillValue": -1, "scale_factor": 2, "units": "days since 2000-1-1"},
        names | {"crs": "EPSG:4326", "transform": [1, 0, 0, 0, -1, 0], "palette": ["FF0000"]},
        names | {"voxel_size": {"x": {"size": 2, "unit": "nm"}}, "channels": ["a", {"name": "b"}]},
        {"resolution": [4, 4, 4], "units": ["nm"] * 3, "pixelResolution": {"dimensions": [1, 2]}},
    ]
    for pair in itertools.product(groups, arrays):
        yield MARK.join(json.dumps(each).encode() for each in pair)


BDV_XML = """<SpimData><SequenceDescription><ImageLoader format="bdv.hdf5"><hdf5>a.h5</hdf5>
</ImageLoader><ViewSetups><ViewSetup><id>0</id><voxelSize><size>1 1 2</size></voxelSize><attributes>
<tile>1</tile></attributes></ViewSetup></ViewSetups></SequenceDescription><ViewRegistrations>
<ViewRegistration setup="0"><ViewTransform><affine>1 0 0 5 0 1 0 6 0 0 2 7</affine></ViewTransform>
</ViewRegistration></ViewRegistrations></SpimData>"""


def text_seeds(_folder):
    journal = {"headrace_journal": 1, "job": "a", "source_version": "b", "target_version": "c"}
    journal |= {"source": "s", "at": [1], "objects": 9, "finished": 3, "stored": 2}
    journal |= {"done": "0:2,5:6", "clearing": False, "unsynced_boot": "u", "owner": "o"}
    texts = [
        *(
            "1.5GiB",
            "64,64",
            "0:10:2,-3,:",
            "datetime64[10ms]",
            '[["a","U2",[2]],["b",[["c","f4"]]]]',
        ),
        *("z=2um,y=500nm,t=5s", "c0_z-0.5.tif/c0_z1.tif/c1_z-0.5.tif/c1_z1.tif"),
        *(
            "time=0:744,level=-3",
            "t{t}_{c}.tif/t1_a.tif/t1_b.tif/t2_a.tif/t2_b.tif",
            '# a\r\n"b c"\n',
        ),
        *("hours since 1900-01-01 00:00:0.5 -6:00", "d since -4713-1-1T12Z", BDV_XML),
        *("https://u:p@[::1]:8/a%20b?q#f", "2015-08-30T12:36:00.5+02:00"),
        *("Sun, 30 Aug 2015 12:36:00 GMT", "[profile 'a']\nregion = b\ns3 =\n  style = path\n"),
        *('{"a": [NaN, -Infinity, 1e400, 18446744073709551616, "\\ud800"]}', json.dumps(journal)),
    ]
    return [text.encode() for text in texts]


def stream_seeds(_folder):
    acquisition = {"headrace_acquisition": 1, "frame_axes": 2, "dims": list("tcpyx")}
    acquisition |= {"positions": ["A/1", "A/2"], "grows": True}
    entries = [{"headrace_frame_metadata": 1}, {"frame": 0, "metadata": {"a": 1}}]
    entries += [{"frame": 1, "skipped": 5}]
    record = {
        "headrace_stream": 1,
        "owner": "o",
        "frame_axes": 2,
        "frames": 3,
        "moved_index": False,
    }
    parts = [json.dumps(acquisition), "\n".join(map(json.dumps, entries)), json.dumps(record)]
    return ["\n--\n".join(parts[:count]).encode() for count in (2, 3)]


SEEDS = {
    "zarr": zarr_seeds,
    "n5": n5_seeds,
    "npy": npy_seeds,
    "netcdf": netcdf_seeds,
    "hdf5": hdf5_seeds,
    "tiff": tiff_seeds,
    "zip": zip_seeds,
    "meaning": meaning_seeds,
    "text": text_seeds,
    "stream": stream_seeds,
    "cache": lambda _folder: [b"x" * place + b"\n--\n" + b"\0" * 4 for place in (4, 40, 66, 5000)],
}

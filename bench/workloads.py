"""Seeded inputs for the benchmark workloads: workloads.py NAME DIR [--scale N].

--scale multiplies the leading axis (or the number of stores), so 0.25 is a quick
run. The same arguments always give the same values, in under 1 GB of memory.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorstore as ts

from epochs import ROWS_PER_CHUNK, VARIABLES

SEED = 20240819
LZ4 = {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1}
CONTEXT = {"file_io_sync": False}
Shape = Sequence[int]


class Microscope:
    """Images of drifting smooth blobs, with fresh Poisson noise in every plane."""

    def __init__(self, size: int, dark: float, bright: float, dtype: type) -> None:
        self.size = size
        self.rng = np.random.default_rng(SEED)
        # 256 Poisson quantiles for each of 256 brightness levels: looking a pixel
        # up in this table is much faster than drawing it.
        draws = self.rng.poisson(np.linspace(dark, bright, 256)[:, None], (256, 4096))
        self.table: np.ndarray = np.sort(draws)[:, 8::16].astype(dtype).ravel()
        wave = np.linspace(0, 2 * np.pi, 2 * size, dtype=np.float32)
        field = np.zeros((2 * size, 2 * size), np.float32)
        for fy, fx, py, px in self.rng.uniform(1, 24, (12, 4)).tolist():
            field += np.outer(np.sin(fy * wave + py), np.sin(fx * wave + px))
        level = 255 * np.clip(field / field.max(), 0, 1) ** 2
        self.row_start = level.astype(np.uint16) << 8

    def planes(self, start: int, stop: int) -> np.ndarray:
        n = self.size
        out = np.empty((stop - start, n, n), self.table.dtype)
        for z, plane in enumerate(out, start):
            drift = abs(z % (2 * n) - n)
            noise = np.frombuffer(self.rng.bytes(n * n), np.uint8).reshape(n, n)
            index = self.row_start[drift : drift + n, drift : drift + n] | noise
            self.table.take(index, out=plane, mode="wrap")
        return out


class Weather:
    """Temperatures on a globe, where weather drifts east over the latitudes' climate."""

    def __init__(self, rows: int, columns: int) -> None:
        noise = np.random.default_rng(SEED).standard_normal((2, rows, columns))
        wavenumber = np.hypot(*np.meshgrid(np.fft.rfftfreq(columns), np.fft.fftfreq(rows)))
        fields = np.fft.irfft2(np.fft.rfft2(noise) * (wavenumber + 0.003) ** -1.8)
        land, self.weather = 4 * fields / fields.std()
        self.latitude = np.linspace(np.pi / 2, -np.pi / 2, rows)[:, None]
        self.longitude = np.arange(columns) / columns
        self.mean = 245 + 55 * np.cos(self.latitude) + land

    def at(self, hour: int) -> np.ndarray:
        sun = 3 * np.cos(self.latitude) * np.sin(2 * np.pi * (self.longitude + hour / 24))
        values: np.ndarray = self.mean + sun + np.roll(self.weather, 2 * hour, 1)
        return values


def create(path: Path, driver: str, metadata: dict[str, Any]) -> ts.TensorStore:
    kvstore = {"driver": "file", "path": str(path)}
    spec = {"driver": driver, "kvstore": kvstore, "metadata": metadata}
    return ts.open(spec, create=True, context=ts.Context(CONTEXT)).result()


def create_v2(path: Path, shape: Shape, chunks: Shape, dtype: str) -> ts.TensorStore:
    layout = {"shape": shape, "chunks": chunks, "dtype": dtype}
    return create(path, "zarr", {**layout, "compressor": LZ4})


def create_group(path: Path, dimensions: dict[str, Sequence[str]]) -> None:
    """Writes the metadata that xarray needs around the named Zarr v2 arrays."""
    for name, dims in dimensions.items():
        (path / name).mkdir(parents=True)
        (path / name / ".zattrs").write_text(json.dumps({"_ARRAY_DIMENSIONS": dims}))
    (path / ".zgroup").write_text(json.dumps({"zarr_format": 2}))


def consolidate(path: Path) -> None:
    files = [path / ".zgroup", *sorted(path.glob("*/.z*"))]
    metadata = {file.relative_to(path).as_posix(): json.loads(file.read_text()) for file in files}
    consolidated = {"zarr_consolidated_format": 1, "metadata": metadata}
    (path / ".zmetadata").write_text(json.dumps(consolidated))


def scaled(count: int, scale: float) -> int:
    return max(1, round(count * scale))


def volume(path: Path, scale: float, chunks: Shape) -> None:
    depth = scaled(512, scale)
    array = create_v2(path, (depth, 1536, 1536), chunks, "<u2")
    scope = Microscope(1536, 100, 1000, np.uint16)
    for z in range(0, depth, 64):
        stop = min(z + 64, depth)
        array[z:stop] = scope.planes(z, stop)


def planes(path: Path, scale: float) -> None:
    """A 2.25 GiB uint16 volume in Zarr v2 chunks of (1, 1024, 1024)."""
    volume(path, scale, (1, 1024, 1024))


def cubes(path: Path, scale: float) -> None:
    """The same values in Zarr v2 chunks of 64^3."""
    volume(path, scale, (64, 64, 64))


def maps(path: Path, scale: float) -> None:
    """1 GiB of float32 in Zarr v2, with one chunk for each time step's map of 360 x 720."""
    steps = scaled(1024, scale)
    array = create_v2(path, (steps, 360, 720), (1, 360, 720), "<f4")
    scope = Microscope(720, 100, 1000, np.uint16)
    for step in range(0, steps, 64):
        stop = min(step + 64, steps)
        array[step:stop] = scope.planes(step, stop)[:, :360] / np.float32(16) + 250


def wide(path: Path, scale: float) -> None:
    """64 whole planes of 5192 x 2947 (1.8 GiB), one zstd chunk each."""
    shape = (scaled(64, scale), 5192, 2947)
    layout = {"shape": shape, "chunks": (1, *shape[1:]), "dtype": "<u2"}
    array = create(path, "zarr", {**layout, "compressor": {"id": "zstd", "level": 1}})
    scope = Microscope(1536, 100, 1000, np.uint16)
    for z in range(shape[0]):
        tiles = scope.planes(8 * z, 8 * z + 8).reshape(4, 2, 1536, 1536)
        array[z] = tiles.swapaxes(1, 2).reshape(6144, 3072)[:5192, :2947]


def fullsize(path: Path, scale: float) -> None:
    """A 128.7 GB volume that fits a small disk: 61 blocky planes, hard-linked in turn.

    It shows memory at full size. Its speed says little, since it compresses so well.
    """
    shape, period = (1, 3, scaled(1402, scale), 5192, 2947), 61
    array = create_v2(path, shape, (1, 1, 1, 1024, 1024), "<u2")
    y, x = np.ogrid[:5192, :2947]
    blocks = (y // 256 * 12 + x // 256).astype(np.uint16) * period
    for z in range(min(period, shape[2])):
        array[0, 0, z] = blocks + z + 1
    for c, z, row, column in np.ndindex(3, shape[2], 6, 3):
        if c or z >= period:
            link = path / f"0.{c}.{z}.{row}.{column}"
            link.hardlink_to(path / f"0.0.{z % period}.{row}.{column}")


def tokens(path: Path, scale: float) -> None:
    """1 GiB of int32 in [0, 100) at the start of a sparse sharded Zarr v3 array."""
    shard, count = 1 << 27, scaled(1 << 28, scale)
    blosc = {"name": "blosc", "configuration": {"clevel": 5}}
    sharding = {"chunk_shape": [1 << 18], "codecs": [blosc]}
    metadata = {
        "shape": [1 << 36],
        "data_type": "int32",
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [shard]}},
        "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
    }
    array = create(path, "zarr3", metadata)
    rng = np.random.default_rng(SEED)
    for start in range(0, count, shard):
        values = rng.integers(0, 100, min(shard, count - start), np.int32)
        array[start : start + len(values)].write(
            values, can_reference_source_data_indefinitely=True
        ).result()
        del values


def caches(path: Path, scale: float) -> None:
    """2,755 sharded Zarr v3 arrays of int32 tokens, of uneven lengths that add up to 1 GiB."""
    rng = np.random.default_rng(SEED)
    lengths = rng.lognormal(0, 1, scaled(2755, scale))
    lengths = 1 + (lengths * scaled(1 << 28, scale) / lengths.sum()).astype(int)
    blosc = {"name": "blosc", "configuration": {"cname": "lz4", "clevel": 5}}
    sharding = {"chunk_shape": [1 << 18], "codecs": [blosc]}
    for number, length in enumerate(lengths.tolist()):
        metadata = {
            "shape": [length],
            "data_type": "int32",
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [1 << 27]}},
            "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
        }
        # Words are about as frequent as one over their rank.
        values = np.exp(rng.uniform(0, np.log(50_000), length)).astype(np.int32)
        create(path / f"{number:04}", "zarr3", metadata)[...] = values


def camera(path: Path, scale: float) -> None:
    """frames.u16, raw 2048x2048 uint16 frames to replay as a 1024-frame stream.

    Slab k of the stream is frames[k : k + 32]: free to hand over, never repeated.
    """
    path.mkdir(parents=True)
    scope = Microscope(2048, 100, 1000, np.uint16)
    with open(path / "frames.u16", "wb") as file:
        for z in range(scaled(32, scale) + 31):
            scope.planes(z, z + 1).tofile(file)


def genotypes(path: Path, scale: float) -> None:
    """int8 allele counts (variants x samples) in 2,000 chunks of 1 MB."""
    shape = (1000 * scaled(200, scale), 10_000)
    create_group(path, {"calls": ("variants", "samples")})
    array = create_v2(path / "calls", shape, (1000, 1000), "|i1")
    rng = np.random.default_rng(SEED)
    for start in range(0, shape[0], 1000):
        frequency = (1 + 127 * rng.beta(0.5, 1, (1000, 1))).astype(np.uint8)
        draws = np.frombuffer(rng.bytes(20_000_000), np.uint8).reshape(2, 1000, -1)
        array[start : start + 1000] = (draws < frequency).sum(0, dtype=np.int8)
    # HTTP cannot list, so xarray finds the array only through consolidated metadata.
    consolidate(path)


def raw(path: Path, scale: float) -> None:
    """2 GiB of uint16 in Zarr v2 without compression, in chunks of two whole planes (4 MiB)."""
    shape = (2 * scaled(512, scale), 1024, 1024)
    layout = {"shape": shape, "chunks": (2, *shape[1:]), "dtype": "<u2"}
    array = create(path, "zarr", {**layout, "compressor": None})
    scope = Microscope(1024, 100, 1000, np.uint16)
    for z in range(0, shape[0], 2):
        array[z : z + 2] = scope.planes(z, z + 2)


def bigchunk(path: Path, scale: float) -> None:
    """uint16 images of 7168 x 7168, one 103 MB chunk each."""
    count = scaled(1, scale)
    array = create_v2(path, (count, 7168, 7168), (1, 7168, 7168), "<u2")
    scope = Microscope(1792, 100, 1000, np.uint16)
    for i in range(count):
        tiles = scope.planes(16 * i, 16 * i + 16).reshape(4, 4, 1792, 1792)
        array[i] = tiles.swapaxes(1, 2).reshape(7168, 7168)


def climate(path: Path, scale: float) -> None:
    """t2m.nc: 1 GiB of hourly float32 temperatures on a quarter-degree globe, in NetCDF-4.

    The values are in steps of 1/512 K, as if they came from GRIB. The chunks are 1 MiB, shuffled
    and deflated at level 4.
    """
    import netCDF4

    shape = (scaled(256, scale), 721, 1440)
    weather = Weather(*shape[1:])
    path.mkdir(parents=True)
    with netCDF4.Dataset(path / "t2m.nc", "w") as file:
        dims = ("time", "latitude", "longitude")
        for name, length in zip(dims, shape, strict=True):
            file.createDimension(name, length)
        variable = file.createVariable(
            "t2m", "f4", dims, "zlib", complevel=4, shuffle=True, chunksizes=(1, 361, 720)
        )
        for hour in range(shape[0]):
            variable[hour] = np.round(512 * weather.at(hour)) / 512


def year(path: Path, scale: float) -> None:
    """365 NetCDF-4 files of 24 hourly temperatures on a one-degree globe, 2.1 GiB as float32.

    As in ERA5, each file packs its own range into int16. A chunk is one hour, shuffled and deflated
    at level 1. Each file counts time from its own day.
    """
    import netCDF4

    weather, rng = Weather(181, 360), np.random.default_rng(SEED)
    path.mkdir(parents=True)
    for day in range(scaled(365, scale)):
        date = np.datetime64("2021-01-01") + np.timedelta64(day, "D")
        values = np.stack([weather.at(24 * day + hour) for hour in range(24)])
        values += rng.normal(0, 0.05, values.shape)  # Or the series would repeat.
        axes = {"time": range(24), "latitude": range(90, -91, -1), "longitude": range(360)}
        with netCDF4.Dataset(path / f"{date}.nc", "w") as file:
            for name, positions in axes.items():
                file.createDimension(name, len(positions))
                file.createVariable(name, "i4" if name == "time" else "f4", name)[:] = positions
            file["time"].units = f"hours since {date}"
            variable = file.createVariable(
                "t2m",
                "i2",
                [*axes],
                "zlib",
                complevel=1,
                chunksizes=(1, 181, 360),
                fill_value=-32767,
            )
            variable.units = "K"
            variable.scale_factor = np.ptp(values) / 65530
            variable.add_offset = (values.max() + values.min()) / 2
            variable[:] = values


def samples(path: Path, scale: float) -> None:
    """200 xarray-style Zarr v2 stores of 5 x 5 labelled 224 x 224 RGB images."""
    dims = ("lat_lag", "lon_lag", "row", "col", "channel")
    scope = Microscope(224, 0.1, 200, np.uint8)
    for i in range(scaled(200, scale)):
        store = path / f"{i:05}.zarr"
        create_group(store, {"data": dims, "label": dims[:2]})
        images = scope.planes(75 * i, 75 * i + 75).reshape(5, 5, 3, 224, 224)
        data = create_v2(store / "data", (5, 5, 224, 224, 3), (3, 3, 112, 112, 3), "|u1")
        data[...] = np.moveaxis(images, 2, -1)
        label = create_v2(store / "label", (5, 5), (5, 5), "|i1")
        label[...] = scope.rng.integers(0, 2, (5, 5), np.int8)


def weather(path: Path, scale: float) -> None:
    """weather.zarr: four hourly float32 variables of 128 x 256 (1 GiB), one chunk for each hour.

    The layout is WeatherBench 2's. The values are in steps of 1/512, as if they came from GRIB.
    """
    store, shape = path / "weather.zarr", (scaled(2048, scale), 128, 256)
    axes = {
        "time": np.arange(shape[0]),
        "latitude": np.linspace(-90, 90, shape[1]),
        "longitude": np.linspace(0, 360, shape[2], endpoint=False),
    }
    create_group(store, {**dict.fromkeys(VARIABLES, (*axes,)), **{name: [name] for name in axes}})
    time = {"_ARRAY_DIMENSIONS": ["time"], "units": "hours since 2021-01-01"}
    (store / "time/.zattrs").write_text(json.dumps(time))
    for name, values in axes.items():
        create_v2(store / name, values.shape, values.shape, values.dtype.str)[...] = values
    globe, rng = Weather(*shape[1:]), np.random.default_rng(SEED)
    for number, name in enumerate(VARIABLES):
        array = create_v2(store / name, shape, (1, *shape[1:]), "<f4")
        for hour in range(shape[0]):
            values = globe.at(hour + 31 * number) - 15 * number + rng.normal(0, 0.05, shape[1:])
            array[hour] = (np.round(512 * values) / 512).astype(np.float32)
    consolidate(store)


def cells(path: Path, scale: float) -> None:
    """cells.zarr/X: float32 log counts of 131,072 cells x 2,048 genes (1 GiB), 64 rows a chunk."""
    store, shape = path / "cells.zarr", (1024 * scaled(128, scale), 2048)
    create_group(store, {"X": ("cell", "gene")})
    array = create_v2(store / "X", shape, (ROWS_PER_CHUNK, shape[1]), "<f4")
    rng = np.random.default_rng(SEED)
    expression = rng.lognormal(-1.5, 1.5, shape[1])
    for start in range(0, shape[0], 1024):
        counts = rng.poisson(expression, (1024, shape[1]))
        normalised = 1e4 * counts / counts.sum(1, keepdims=True)
        array[start : start + 1024] = np.log1p(normalised, dtype=np.float32)


WORKLOADS: dict[str, Callable[[Path, float], None]] = {
    make.__name__: make
    for make in (
        *(planes, cubes, maps, wide, fullsize, tokens, caches),
        *(camera, genotypes, raw, bigchunk, climate, year, samples, weather, cells),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=WORKLOADS)
    parser.add_argument("dir", type=Path, help="where to write; must not exist yet")
    parser.add_argument("--scale", type=float, default=1.0, metavar="N")
    args = parser.parse_args()
    if args.dir.exists():
        parser.error(f"{args.dir} already exists")
    if args.scale <= 0:
        parser.error("--scale must be positive")
    WORKLOADS[args.name](args.dir.resolve(), args.scale)


if __name__ == "__main__":
    main()

"""Streams a time-lapse of a 384-well plate with two channels, against acquire-zarr.

Run as a script, it is one timed recording: stream_plate.py WHO FRAMES_FILE DST TIME_POINTS LEVELS
"""

import argparse
import json
import math
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np

from contest import Result, Rival, contest
from floor import Work
from inputs import workload_folder
from measure import GIB, Run, measure, settle, stored_bytes
from recorders import MEMORY, load_frames

ROWS = {"camera-plate": 1, "camera-plate-pyramid": 2}
PLATE_ROWS, COLUMNS = list("ABCDEFGHIJKLMNOP"), [str(n) for n in range(1, 25)]
WELLS = list(product(PLATE_ROWS, COLUMNS))
CHANNELS, SIDE = ["DAPI", "GFP"], 1024
# A shard for each well and time point.
CHUNKS, SHARDS = (1, 1, 512, 512), (1, len(CHANNELS), SIDE, SIDE)


def load_fields(file: Path) -> np.ndarray:
    return load_frames(file).reshape(-1, SIDE, SIDE)


def events(fields: np.ndarray, time_points: int) -> Iterator[tuple[int, int, int, np.ndarray]]:
    indices = product(range(time_points), range(len(WELLS)), range(len(CHANNELS)))
    for number, index in enumerate(indices):
        yield *index, fields[number % len(fields)]


def with_headrace(fields: np.ndarray, path: str, time_points: int, levels: int) -> float:
    from headrace import stream as open_stream

    start = time.perf_counter()
    with open_stream(
        path,
        (SIDE, SIDE),
        "u2",
        inner_shape=(len(WELLS), len(CHANNELS)),
        dims="tpcyx",
        positions=[f"{row}/{column}" for row, column in WELLS],
        channels=CHANNELS,
        chunks=CHUNKS,
        shards=SHARDS,
        codec="blosc-lz4:5",
        checksum=False,
        pyramid=levels,
        memory=MEMORY,
        sync=False,
    ) as stream:
        for *_, frame in events(fields, time_points):
            stream.append(frame)
    return time.perf_counter() - start


def with_acquire_zarr(fields: np.ndarray, path: str, time_points: int, levels: int) -> float:
    """It adds levels until one fits in a chunk, which makes two."""
    import acquire_zarr as aqz

    def image() -> aqz.FieldOfView:
        kinds = ("TIME", "CHANNEL", "SPACE", "SPACE")
        dimensions = [
            aqz.Dimension(
                name=name,
                kind=getattr(aqz.DimensionType, kind),
                array_size_px=0 if name == "t" else shard,
                chunk_size_px=chunk,
                shard_size_chunks=shard // chunk,
            )
            for name, kind, chunk, shard in zip("tcyx", kinds, CHUNKS, SHARDS, strict=True)
        ]
        array = aqz.ArraySettings(dimensions=dimensions, data_type=np.uint16)
        array.compression = aqz.CompressionSettings(
            compressor=aqz.Compressor.BLOSC1,
            codec=aqz.CompressionCodec.BLOSC_LZ4,
            level=5,
            shuffle=1,
        )
        if levels > 1:
            array.downsampling_method = aqz.DownsamplingMethod.MEAN
        return aqz.FieldOfView(path="0", acquisition_id=0, array_settings=array)

    start, folder = time.perf_counter(), Path(path)
    wells = [aqz.Well(row_name=row, column_name=column, images=[image()]) for row, column in WELLS]
    plate = aqz.Plate(
        path=folder.name,
        name="plate",
        row_names=PLATE_ROWS,
        column_names=COLUMNS,
        wells=wells,
        acquisitions=[aqz.Acquisition(id=0)],
    )
    stream = aqz.ZarrStream(aqz.StreamSettings(store_path=str(folder.parent), hcs_plates=[plate]))
    keys = [f"{folder.name}/{row}/{column}/0" for row, column in WELLS]
    for _, well, _, frame in events(fields, time_points):
        stream.append(frame, keys[well])
    stream.close()
    return time.perf_counter() - start


def check(path: Path, fields: np.ndarray, time_points: int, levels: int) -> None:
    """All frames of every seventh well, and the shape of its last level."""
    from stream import open_output

    for point, well, channel, frame in events(fields, time_points):
        if well % 7 != 0:
            continue
        image = path.joinpath(*WELLS[well], "0")
        found = open_output(image / "0", "zarr3")[point, channel].read().result()
        assert np.array_equal(found, frame), f"{image}: time point {point} differs"
        side = SIDE >> (levels - 1)
        last = open_output(image / str(levels - 1), "zarr3")
        assert last.shape == (time_points, len(CHANNELS), side, side), last.shape
        assert not (image / str(levels)).exists()


def record(who: str, levels: int, file: Path, time_points: int, work: Work, disk: Path) -> Run:
    settle([file], touch=(2 * time_points + 3) * GIB)
    with tempfile.TemporaryDirectory(dir=disk) as folder:
        output = Path(folder, "store", "plate")
        arguments = [who, str(file), str(output), str(time_points), str(levels)]
        run = measure([sys.executable, __file__, *arguments])
        run.seconds = json.loads(run.stdout.splitlines()[-1])["seconds"]
        run.peak_memory -= file.stat().st_size
        run.stored_bytes = stored_bytes(output)
        check(output, load_fields(file), time_points, levels)
        work.keep(output)
    return run


def compare(name: str, args: argparse.Namespace) -> Result:
    file = workload_folder(args.data, "camera", 1) / "frames.u16"
    time_points = max(round(3 * args.scale), 1)
    work = Work(time_points * len(WELLS) * 2 * math.prod(SHARDS), from_array=file.stat().st_size)
    ours, theirs = (
        partial(record, who, ROWS[name], file, time_points, work, args.output) for who in RECORDERS
    )
    rivals = [Rival("acquire-zarr", theirs, "reference")] if find_spec("acquire_zarr") else []
    return contest(name, MEMORY, ours, rivals, work.floor, args)


RECORDERS = {"headrace": with_headrace, "acquire-zarr": with_acquire_zarr}

if __name__ == "__main__":
    who, file, destination, *counts = sys.argv[1:]
    seconds = RECORDERS[who](load_fields(Path(file)), destination, *map(int, counts))
    print(json.dumps({"seconds": seconds}))

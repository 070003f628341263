"""A made-up specimen for the demo: the head of a flower, as a confocal microscope might see it."""

import json
from pathlib import Path

import numpy as np

from workloads import SEED, create_v2

DEPTH, SIDE = 48, 1280
CELLS = 1100
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
CHANNELS = {"nuclei": "FFB000", "walls": "00B4FF", "reporter": "FF2090"}


def cell(channel: str, radius: float) -> np.ndarray:
    """One cell's brightness from 0 to 1. Planes lie twice as far apart as pixels."""
    reach = int(1.25 * radius)
    z, y, x = np.ogrid[-(reach // 2) : reach // 2 + 1, -reach : reach + 1, -reach : reach + 1]
    distance: np.ndarray = (np.sqrt((2 * z) ** 2 + y**2 + x**2) / radius).astype(np.float32)
    if channel == "nuclei":
        fading = (distance / 0.36) ** 4
    elif channel == "walls":
        fading = ((distance - 1) / 0.1) ** 2 + (4 * z / radius) ** 2
    else:
        fading = ((distance - 0.62) / 0.26) ** 4 + (4 * z / radius) ** 2
    return np.asarray(np.exp(-fading))


def stain(channel: str, rng: np.random.Generator) -> np.ndarray:
    """Cells turn by the golden angle, and grow as they move out and down a dome."""
    volume = np.zeros((DEPTH, SIDE, SIDE), np.uint16)
    for number in range(CELLS):
        age = (number + 0.5) / CELLS
        away, angle = 0.47 * SIDE * age**0.66, number * GOLDEN_ANGLE
        brightness = rng.uniform(0.75, 1)
        if channel == "nuclei":
            brightness *= 1 - 0.75 * age
        elif channel == "walls":
            brightness *= 0.25 + 0.75 * age
        else:
            # Cells whose numbers differ by a Fibonacci number lie along one spiral.
            brightness *= (0.5 + 0.5 * np.cos(2 * np.pi * number * 5 / 34)) ** 2
        values = (3000 * brightness * cell(channel, 1.5 + 16.5 * age**0.17)).astype(np.uint16)
        centre = (14 + 20 * age, SIDE / 2 + away * np.sin(angle), SIDE / 2 + away * np.cos(angle))
        starts = [round(at) - size // 2 for at, size in zip(centre, values.shape, strict=True)]
        box = tuple(slice(at, at + size) for at, size in zip(starts, values.shape, strict=True))
        volume[box] += values
    return volume


def write_specimen(path: Path) -> int:
    """Writes OME-Zarr 0.4 with one level and a chunk for each plane. Returns the values' bytes."""
    shape = (len(CHANNELS), DEPTH, SIDE, SIDE)
    array = create_v2(path / "0", shape, (1, 1, SIDE, SIDE), "<u2")
    rng = np.random.default_rng(SEED)
    for index, channel in enumerate(CHANNELS):
        volume = stain(channel, rng)
        for plane in volume:
            plane += np.frombuffer(rng.bytes(plane.size), np.uint8).reshape(plane.shape) >> 5
        array[index] = volume

    space = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    scale = {"type": "scale", "scale": [1, 1, 0.5, 0.5]}
    multiscale = {
        "version": "0.4",
        "name": "flower",
        "axes": [{"name": "c", "type": "channel"}, *space],
        "datasets": [{"path": "0", "coordinateTransformations": [scale]}],
    }
    window = {"min": 0, "max": 65535, "start": 0, "end": 3000}
    channels = [
        {"label": name, "color": colour, "active": True, "window": window}
        for name, colour in CHANNELS.items()
    ]
    attributes = {"multiscales": [multiscale], "omero": {"channels": channels}}
    (path / ".zgroup").write_text(json.dumps({"zarr_format": 2}))
    (path / ".zattrs").write_text(json.dumps(attributes))
    return 2 * int(np.prod(shape))

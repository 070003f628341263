"""Records a simulated camera: camera.py DST [FRAMES [SIDE]]

Run it again, after its end or after a kill, and it goes on where the array ends.
"""

import sys
import time
from collections.abc import Iterator

import numpy as np

import headrace as hr

FRAMES_PER_SECOND = 100


def camera(first: int, count: int, side: int) -> Iterator[np.ndarray]:
    """A drifting pattern. Like a real driver, it fills one buffer over and over."""
    y = np.arange(side)[:, None]
    pattern = (100 + (np.arange(side + 256) ^ y) % 256).astype(np.uint16)
    buffer = np.empty((side, side), np.uint16)
    start = time.monotonic()
    for number in range(first, first + count):
        buffer[...] = pattern[:, number % 256 :][:, :side]
        time.sleep(max(0, start + (number - first) / FRAMES_PER_SECOND - time.monotonic()))
        yield buffer


def record(destination: str, count: int = 1024, side: int = 2048) -> None:
    with hr.stream(
        destination,
        frame_shape=(side, side),
        dtype="u2",
        chunks=(32, 256, 256),
        codec="blosc-lz4",
        memory="1GiB",
        append=True,
    ) as stream:
        for frame in camera(stream.frames, count, side):
            stream.append(frame)
            if stream.frames % 512 == 0:
                stream.flush()
    print(stream.stats)


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 4:
        sys.exit(__doc__)
    record(sys.argv[1], *map(int, sys.argv[2:]))

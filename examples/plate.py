"""Records a simulated plate, as useq-schema plans it: plate.py DST [WELLS [TIME_POINTS [SIDE]]]

Run it again after a kill, or with more time points, and it goes on where the plate ends.
"""

import sys
from datetime import UTC, datetime
from itertools import islice

import numpy as np
import useq

import headrace as hr

PIXEL_SIZE = 0.65  # In micrometres, as are the stage's coordinates.


def plan(wells: int, time_points: int) -> useq.MDASequence:
    plate = {"plate": f"{wells}-well", "a1_center_xy": (0, 0), "selected_wells": slice(None)}
    return useq.MDASequence.model_validate(
        {
            "axis_order": "tpc",
            "time_plan": {"interval": 600, "loops": time_points},
            "stage_positions": useq.WellPlatePlan.model_validate(plate),
            "channels": ["DAPI", "GFP"],
        }
    )


def well_of(position: useq.Position) -> str:
    """useq-schema calls the well in row B and column 12 "B12", and OME-Zarr "B/12"."""
    name = str(position.name).split("_")[0]
    row = name.rstrip("0123456789")
    return f"{row}/{name[len(row) :]}"


def snap(event: useq.MDAEvent, side: int) -> np.ndarray:
    """The microscope's calls go here: wait for the event's time, move the stage, and expose."""
    level = 100 * event.index["t"] + 10 * event.index["c"] + event.index["p"]
    return np.array(level + np.add.outer(np.arange(side), np.arange(side)) % 64, np.uint16)


def record(destination: str, wells: int = 384, time_points: int = 3, side: int = 512) -> None:
    sequence = plan(wells, time_points)
    with hr.stream(
        destination,
        frame_shape=(side, side),
        dtype="u2",
        inner_shape=[sequence.sizes[axis] for axis in sequence.axis_order[1:]],
        dims=[*sequence.axis_order, "y", "x"],
        positions={well_of(at): {"x": at.x, "y": at.y} for at in sequence.stage_positions},
        channels=[channel.config for channel in sequence.channels],
        voxel_size=PIXEL_SIZE,
        pyramid="auto",
        memory="1GiB",
        append=True,
    ) as stream:
        for event in islice(sequence, stream.frames, None):
            metadata = {"time": datetime.now(UTC), "index": event.index}
            # Each frame is a new array that nothing changes, so the stream need not copy it.
            stream.append(snap(event, side), metadata=metadata, borrow=True)
    print(stream.stats)


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 5:
        sys.exit(__doc__)
    record(sys.argv[1], *map(int, sys.argv[2:]))

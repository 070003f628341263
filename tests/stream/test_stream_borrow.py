"""Frames that the stream references instead of copying them."""

import weakref

import numpy as np
import pytest

import headrace as hr
from children import run_python
from stream_frames import LAYOUTS, assert_closed_with, frames, wait_until

pytestmark = pytest.mark.usefixtures("without_sync")

LARGE = (256, 600)
RAW = {"chunks": (2, 256, 256), "codec": "none"}
WHOLE_FRAMES = {"chunks": (2, *LARGE), "codec": "none"}


@pytest.mark.parametrize("layout", ["n5-raw", "deep-shards"])
def test_a_frame_is_referenced_until_its_layer_is_written_or_flushed(path, layout):
    values = frames(0, 6)
    with hr.stream(path, values.shape[1:], "u2", **LAYOUTS[layout]) as stream:

        def lend(number):
            frame = values[number].copy()
            stream.append(frame, borrow=True)
            return weakref.ref(frame)

        lent = [lend(number) for number in range(3)]
        # It has not been copied yet, so a change shows.
        lent[0]()[0, 0] = values[0, 0, 0] = 7
        lent += [lend(3), lend(4)]
        wait_until(lambda: all(frame() is None for frame in lent[:4]))
        reused = lent[4]()
        stream.flush()
        reused[...] = 0
        del reused
        assert lent[4]() is None
        last = lend(5)
    assert last() is None
    assert_closed_with(path, values)


@pytest.mark.parametrize(
    "layout",
    [
        RAW,
        WHOLE_FRAMES,
        {**RAW, "format": "n5"},
        {**RAW, "format": "n5", "sync": True, "chunks": (4, 256, 512)},
        {**WHOLE_FRAMES, "format": "n5"},
        {**WHOLE_FRAMES, "shards": (8, *LARGE)},
        {**RAW, "shards": (4, 256, 768), "codec": "blosc-lz4"},
        {**RAW, "chunks": (64, 64, 64), "memory": "14MiB"},
    ],
)
def test_any_mix_of_borrowed_copied_and_skipped_frames(path, layout):
    values = frames(0, 23, LARGE)
    values[8:10, :, :256] = values[10:12] = values[20] = values[12, 0, 0] = 0
    with hr.stream(path, LARGE, "u2", **layout) as stream:
        stream.append(values[:4], borrow=True)
        for frame in values[4:12]:
            stream.append(frame.copy(), borrow=True)
        stream.append(values[12:14].astype(">u2"), borrow=True)
        stream.append(np.asfortranarray(values[14:16]), borrow=True)
        stream.append(values[16], borrow=True)
        stream.flush()
        stream.append(values[17:19][::-1].copy()[::-1], borrow=True)
        stream.append(values[19])
        stream.skip()
        stream.append(values[21:], borrow=True)
    assert_closed_with(path, values)
    if layout in (RAW, WHOLE_FRAMES):
        assert (path / "c/6").exists() and not (path / "c/5").exists()


def test_raw_frames_that_are_whole_chunks_pass_through_no_buffer(tmp_path):
    def peak(borrow, codec):
        path = tmp_path / f"{borrow}-{codec}"
        with hr.stream(path, LARGE, "u2", threads=1, **{**WHOLE_FRAMES, "codec": codec}) as stream:
            at_start = stream.stats.peak_memory
            for frame in frames(0, 4, LARGE):
                stream.append(frame, borrow=borrow)
        return stream.stats.peak_memory - at_start

    assert peak(True, "none") == 0 < peak(True, "zstd")


def test_borrowed_frames_are_saved_when_the_program_exits(path):
    code = """
        stream = hr.stream(sys.argv[1], (20, 28), "u2", chunks=(4, 8, 8))
        for number in range(6):
            stream.append(np.full((20, 28), number, "u2"), borrow=True)
    """
    run_python(code, path)
    assert hr.open(path)[:, 0, 0].tolist() == list(range(6))

"""What a stream takes, and what it leaves."""

import gc
import math
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import z5py
import zarr

import headrace as hr
from children import run_python
from stream_frames import FRAME, LAYOUTS, assert_closed_with, assert_holds, frames, stored_size


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cam"


def start(path, layout="deep-shards", **options):
    return hr.stream(path, FRAME, "u2", **{"sync": False, **LAYOUTS[layout], **options})


@pytest.mark.parametrize("layout", LAYOUTS)
def test_frames_and_stacks_arrive_and_every_flush_can_be_read(path, layout):
    values = frames(0, 59)
    with start(path, layout, sync=True) as stream:
        assert hr.open(path).shape == (0, *FRAME)
        buffer = np.empty(FRAME, "u2")
        for frame in values[:6]:
            buffer[...] = frame
            stream.append(buffer)
        for end in (6, 7, 24, 24, 49):
            stream.append(values[stream.frames : end])
            stream.flush()
            assert stream.safe_frames == end
            assert_holds(path, values[:end])
        stream.append(values[49:])
    assert stream.closed
    assert_closed_with(path, values)
    assert hr.verify(path)
    stats = stream.stats
    assert (stats.frames, stats.backlog) == (59, 0)
    assert stats.frames_per_second > 0 and stats.peak_backlog > 0 and stats.bytes_written > 0
    assert "59 frames" in str(stats)


@pytest.mark.parametrize("seed", range(40))
def test_any_layout_with_any_flushes_and_reopenings(path, seed):
    dice = random.Random(seed)
    inner = tuple(dice.randint(1, 4) for _ in range(dice.choice([0, 0, 1, 2])))
    frame = tuple(dice.randint(1, 9) for _ in range(dice.choice([0, 1, 2, 2])))
    chunks = (dice.randint(1, 4), *(dice.randint(1, n + 1) for n in inner + frame))
    format = dice.choice(["n5", "zarr2", "zarr3", "zarr3", "zarr3"])
    layout = {
        "format": format,
        "chunks": chunks,
        "shards": tuple(n * dice.randint(1, 3) for n in chunks) if format == "zarr3" else None,
        "codec": dice.choice(["none", "blosc-lz4", "gzip:1"]),
    }
    where = f"memory://stream-{seed}" if seed % 3 == 0 else path
    step = math.prod(inner)
    values = frames(0, step * dice.randint(1, 12), frame)
    values[[dice.random() < 0.3 for _ in values]] = 0
    expected = values.reshape(-1, *inner, *frame)

    stream = hr.stream(where, frame, "u2", inner_shape=inner, sync=False, overwrite=True, **layout)
    while stream.frames < len(values):
        stream.append(values[stream.frames : stream.frames + dice.randint(1, 7)])
        if dice.random() < 0.4:
            stream.flush()
            np.testing.assert_array_equal(hr.open(where)[...], expected[: stream.frames // step])
        if dice.random() < 0.15 and stream.frames % step == 0:
            stream.close()
            stream = hr.stream(where, frame, append=True, sync=False)
    stream.close()
    np.testing.assert_array_equal(hr.open(where)[...], expected)
    if where is path:
        assert_closed_with(path, expected)


@pytest.mark.parametrize("codec", ["none", "gzip:2"])
def test_z5py_reads_n5_after_a_flush_and_at_the_end(tmp_path, codec):
    def read():
        return z5py.File(str(tmp_path / "cam.n5"), "r")["s0"][...]

    with hr.stream(tmp_path / "cam.n5/s0", FRAME, "u2", chunks=(4, 16, 16), codec=codec) as stream:
        stream.append(frames(0, 6))
        stream.flush()
        np.testing.assert_array_equal(read(), frames(0, 6))
        stream.append(frames(6, 11))
    np.testing.assert_array_equal(read(), frames(0, 11))


@pytest.mark.parametrize("codec", ["none", "gzip:2"])
def test_z5py_reads_right_through_a_shape_that_the_blocks_have_outgrown(tmp_path, codec):
    early = {}

    def check():
        early[stream.frames] = z5py.File(str(tmp_path / "cam.n5"), "r")["s0"]
        for count, array in early.items():
            np.testing.assert_array_equal(array[...], frames(0, count))

    stream = hr.stream(tmp_path / "cam.n5/s0", FRAME, "u2", chunks=(4, 16, 16), codec=codec)
    for end in (1, 2, 6, 9):
        stream.append(frames(stream.frames, end))
        stream.flush()
        check()
    for end in (10, 13, 15):
        stream.append(frames(stream.frames, end))
        stream.close()
        check()
        stream = hr.stream(tmp_path / "cam.n5/s0", append=True)
    stream.close()


@pytest.mark.parametrize("options", [{"format": "n5"}, {"format": "zarr2"}, {"codec": "blosc-lz4"}])
def test_large_chunks_that_go_past_the_page_cache(path, options):
    values = np.random.default_rng(0).integers(0, 1 << 16, (11, 300, 512), "u2")
    options = {"codec": "none", "chunks": (4, 256, 512), "sync": True, **options}
    with hr.stream(path, (300, 512), "u2", **options) as stream:
        stream.append(values)
    assert_closed_with(path, values)


def test_any_strides_and_either_byte_order(path):
    values = frames(0, 12)
    with start(path) as stream:
        stream.append(np.asfortranarray(values[:3]))
        stream.append(values[3:6].astype(">u2"))
        stream.append(values[6:9, ::-1].copy()[:, ::-1])
        stream.append(values[:0])
        stream.append(list(values[9:]))
    assert_closed_with(path, values)


def test_a_wrong_frame_is_refused_and_the_stream_lives_on(path):
    values = frames(0, 2)
    with start(path) as stream:
        stream.append(values[0])
        for wrong in (
            values[0].T,
            values[0, 0],
            values.astype("f4"),
            values[None],
            None,
            [[1], []],
        ):
            with pytest.raises(hr.InvalidArgumentError, match="frames"):
                stream.append(wrong)
        with pytest.raises(hr.InvalidArgumentError, match="timeout"):
            stream.append(values[1], timeout=math.nan)
        with pytest.raises(TypeError, match="pickled"):
            pickle.dumps(stream)
        stream.append(values[1])
    assert_closed_with(path, values)
    stream.close()
    with pytest.raises(hr.InvalidArgumentError, match="closed"):
        stream.append(values[0])


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"frame_shape": None}, ValueError, "needs the shape"),
        ({"frame_shape": None, "append": True}, FileNotFoundError, "no array"),
        ({"frame_shape": (0, 4)}, ValueError, "at least 1"),
        ({"frame_shape": (1 << 40, 1 << 40)}, ValueError, "too large"),
        ({"dtype": str}, ValueError, "fixed size"),
        ({"format": "npy"}, ValueError, "cannot write npy"),
        ({"chunks": (8, 8)}, ValueError, "axes"),
        ({"append": True, "overwrite": True}, ValueError, "both"),
        ({"memory": "1MiB"}, MemoryError, r"at least \d+ MiB"),
        ({"frame_shape": (1 << 22, 1 << 22), "chunks": (512, 64, 64)}, MemoryError, "neither"),
        ({"format": "n5", "pyramid": 2}, ValueError, "pyramid"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(path, options, error, words):
    with pytest.raises(error, match=words):
        hr.stream(path, **{"frame_shape": FRAME, "dtype": "u2", **options})
    assert not path.exists()


def test_an_existing_array_needs_append_or_overwrite(path):
    with start(path, dims=("z", "y", "x"), attrs={"camera": "left"}) as stream:
        stream.append(frames(0, 5))
    with pytest.raises(FileExistsError, match="overwrite"):
        start(path)
    with pytest.raises(ValueError, match=r"has frames of \(20, 28\) uint16"):
        hr.stream(path, FRAME, "f4", append=True)
    with hr.stream(path, append=True) as stream:
        assert (stream.frame_shape, stream.dtype, stream.frames) == (FRAME, "u2", 5)
        hr.open(path, "r+").attrs["laser"] = 488
        stream.append(frames(5, 9))
    assert_closed_with(path, frames(0, 9))
    array = zarr.open_array(path)
    assert dict(array.attrs) == {"camera": "left", "laser": 488}
    assert array.metadata.dimension_names == ("z", "y", "x")
    with start(path, "n5-raw", overwrite=True) as stream:
        stream.append(frames(3, 4))
    assert_closed_with(path, frames(3, 4))


@pytest.mark.parametrize("shards", [None, (12, 16, 32)])
def test_it_appends_to_what_another_program_wrote(path, shards):
    array = zarr.create_array(
        path, shape=(7, *FRAME), dtype="u2", chunks=(3, 8, 8), shards=shards, fill_value=9
    )
    array[...] = frames(0, 7)
    with hr.stream(path, append=True) as stream:
        stream.append(frames(7, 10))
        stream.flush()
        assert_holds(path, frames(0, 10))
        stream.append(frames(10, 26))
    assert_closed_with(path, frames(0, 26))


@pytest.mark.parametrize("where", ["disk", "memory"])
def test_two_streams_on_one_array_are_refused(path, where):
    location = path if where == "disk" else "memory://one-stream"
    with start(location, overwrite=True) as stream:
        for option in ("append", "overwrite"):
            with pytest.raises(FileExistsError, match="another stream"):
                start(location, **{option: True})
        stream.append(frames(0, 3))
    np.testing.assert_array_equal(hr.open(location)[...], frames(0, 3))


def test_an_exception_or_forgetting_to_close_keeps_the_frames(path):
    with pytest.raises(ZeroDivisionError), start(path) as stream:
        stream.append(frames(0, 5))
        raise ZeroDivisionError
    assert_closed_with(path, frames(0, 5))
    hr.stream(path, append=True).append(frames(5, 7))
    gc.collect()
    assert_closed_with(path, frames(0, 7))
    run_python("s = hr.stream(sys.argv[1], append=True); s.append(np.ones((20, 28), 'u2'))", path)
    assert_closed_with(path, np.concatenate([frames(0, 7), np.ones((1, *FRAME), "u2")]))


@pytest.mark.posix("forks")
def test_a_forked_child_leaves_the_stream_alone(path):
    code = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        stream = hr.stream(sys.argv[1], (20, 28), "u2", chunks=(4, 8, 8), shards=(8, 32, 32))
        stream.append(np.ones((5, 20, 28), "u2"))
        if (child := os.fork()) == 0:
            for step in (stream.flush, lambda: hr.stream(sys.argv[1], append=True)):
                try:
                    step()
                except hr.Error as error:
                    print(error)
            sys.exit()
        os.waitpid(child, 0)
        stream.append(np.ones((5, 20, 28), "u2"))
        stream.close()
    """
    output = run_python(code, path)
    assert "only by the process that opened it" in output and "another stream" in output
    assert_closed_with(path, np.ones((10, *FRAME), "u2"))


def test_threads_may_share_a_stream(path):
    def work(number):
        stream.append(np.full((3, *FRAME), number, "u2"))
        if number % 9 == 0:
            stream.flush()

    with start(path) as stream, ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 41)))
    stacks = zarr.open_array(path)[...].reshape(40, -1)
    assert (stacks == stacks[:, :1]).all() and sorted(stacks[:, 0]) == list(range(1, 41))


def test_the_shape_has_whole_steps_until_the_end(path):
    values = frames(0, 17)
    stream = hr.stream(path, FRAME, "u2", inner_shape=(2, 3), chunks=(1, 1, 2, 16, 16))
    stream.append(values[:6].reshape(2, 3, *FRAME))
    stream.append(values[6:])
    stream.flush()
    assert_holds(path, values[:12].reshape(2, 2, 3, *FRAME))
    with pytest.warns(hr.HeadraceWarning, match="only 5 of its 6 frames"):
        stream.close()
    padded = np.concatenate([values, np.zeros((1, *FRAME), "u2")])
    assert_closed_with(path, padded.reshape(3, 2, 3, *FRAME))


@pytest.mark.parametrize("codec", ["none", "blosc-lz4"])
def test_a_flush_costs_one_layer_however_deep_the_shard_and_leaves_no_waste(tmp_path, codec):
    layout = {"chunks": (8, 32, 32), "shards": (256, 64, 64), "codec": codec, "sync": False}
    values = frames(0, 300, (64, 64))
    with hr.stream(tmp_path / "plain", (64, 64), "u2", **layout) as stream:
        stream.append(values)
    with hr.stream(tmp_path / "flushed", (64, 64), "u2", **layout) as stream:
        for first in range(0, 300, 3):
            before = stream.stats.bytes_written
            stream.append(values[first : first + 3])
            stream.flush()
            assert stream.stats.bytes_written - before < 2.1 * values[:8].nbytes
            if first == 150:
                stream.close()
                stream = hr.stream(tmp_path / "flushed", append=True, sync=False)
        stream.close()
    assert_closed_with(tmp_path / "flushed", values)
    assert stored_size(tmp_path / "flushed") == stored_size(tmp_path / "plain")


def test_consolidated_metadata_above_learns_the_final_shape(tmp_path):
    zarr.create_group(tmp_path, zarr_format=2)
    zarr.consolidate_metadata(tmp_path)
    with hr.stream(tmp_path / "cam", FRAME, "u2") as stream:
        stream.append(frames(0, 3))
    np.testing.assert_array_equal(zarr.open_consolidated(tmp_path)["cam"][...], frames(0, 3))

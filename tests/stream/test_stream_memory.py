"""A stream keeps to its limit, and leaves room for the process's other calls."""

import re
from contextlib import ExitStack

import numpy as np
import pytest

import headrace as hr
from children import run_python
from stream_frames import assert_closed_with, assert_holds, frames

MIB = 1 << 20


@pytest.mark.posix("reads /proc/self/status")
def test_a_shard_far_larger_than_the_memory(tmp_path):
    code = """
        def resident(field):
            return int(open("/proc/self/status").read().split(field)[1].split()[0]) * 1024

        frame = np.ones((512, 512), "u2")
        before = resident("VmRSS:")
        layout = {"chunks": (8, 128, 128), "shards": (1024, 512, 512), "codec": "none"}
        with hr.stream(sys.argv[1], (512, 512), "u2", memory="32MiB", sync=False, **layout) as s:
            for number in range(1, 401):
                frame[0, 0] = number
                s.append(frame)
        print(resident("VmHWM:") - before, s.stats.peak_memory)
    """
    added, charged = map(int, run_python(code, tmp_path / "cam").split())
    assert charged <= 32 * MIB
    # The margin is for the library's code, and is far below the 200 MiB of frames.
    assert added < 64 * MIB
    assert hr.open(tmp_path / "cam")[:, 0, 0].tolist() == list(range(1, 401))
    (tmp_path / "cam/c/0/0/0").unlink()


@pytest.mark.parametrize("layout", [{"format": "n5"}, {"shards": (128, 256, 256)}])
def test_a_layer_that_does_not_fit_spills(tmp_path, layout):
    path, shape = tmp_path / "cam", (250, 500)
    options = {"chunks": (64, 64, 64), "codec": "blosc-lz4", "sync": False, **layout}
    with pytest.raises(hr.MemoryLimitError) as refusal:
        hr.stream(path, shape, "u2", memory="1MiB", **options)
    least = int(re.search(r"at least (\d+) MiB", str(refusal.value))[1]) * MIB
    values = frames(0, 80, shape)
    assert least < values[:64].nbytes
    with hr.stream(path, shape, "u2", memory=least, **options) as stream:
        stream.append(values[:70])
        stream.flush()
        assert_holds(path, values[:70])
    assert stream.stats.bytes_spilled >= values[:70].nbytes
    assert stream.stats.peak_memory <= least
    with hr.stream(path, append=True, memory=least + 4 * MIB, sync=False) as stream:
        stream.append(values[70:])
    assert_closed_with(path, values)


def test_automatic_chunks_are_shallow_enough_to_fit(tmp_path):
    with hr.stream(tmp_path / "cam", (1024, 1024), "u2", memory="64MiB", sync=False) as stream:
        stream.append(np.ones((9, 1024, 1024), "u2"))
    assert stream.stats.bytes_spilled == 0
    assert hr.open(tmp_path / "cam").chunks[0] == 4


def test_other_calls_go_on_beside_a_stream_that_shares_their_limit(tmp_path):
    code = """
        hr.configure(memory="48MiB", sync=False)
        values = np.arange(40 * 512 * 512, dtype="u2").reshape(40, 512, 512)
        with hr.stream(sys.argv[1], (512, 512), "u2", chunks=(16, 512, 512), codec="zstd") as s:
            s.append(values)
            s.flush()
            assert (hr.open(sys.argv[1])[...] == values).all()
            hr.copy(sys.argv[1], sys.argv[1] + "-copy", chunks=(40, 64, 64))
    """
    run_python(code, tmp_path / "cam")


def test_many_streams_share_a_limit_and_an_error_names_the_holders(tmp_path):
    hr.configure(memory="256MiB", sync=False)
    # A layer has 16 MiB.
    options = {"chunks": (32, 128, 128), "codec": "blosc-lz4"}
    values = np.broadcast_to(frames(0, 1, (512, 512)), (70, 512, 512))
    with ExitStack() as stack:
        streams = []
        for number in range(8):
            path = tmp_path / f"cam{number}"
            streams.append(stack.enter_context(hr.stream(path, (512, 512), "u2", **options)))
            # The others give memory back even while they are busy.
            streams[-1].append(values)
        for stream in streams:
            stream.append(values)
        assert [stream.stats.bytes_spilled for stream in streams] == [0] * 8
        with pytest.raises(hr.MemoryLimitError, match=r"the stream \S+cam\d holds .* by 5 more"):
            hr.stream(tmp_path / "large", (2048, 2048), "u2", chunks=(8, 2048, 2048))
        assert not (tmp_path / "large").exists()
    assert hr.open(tmp_path / "cam0").shape[0] == 140
    np.testing.assert_array_equal(hr.open(tmp_path / "cam0")[-1], values[0])

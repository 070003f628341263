"""Streams into buckets."""

import json
import signal
import threading
import time

import numpy as np
import pytest

import headrace as hr
from acquisitions import Acquisition, assert_pyramid_of, validated
from children import run_python, start_python
from fault_server import Reply
from stream_frames import FRAME, LAYOUTS, assert_closed_with, assert_holds, frames, wait_until


class Bucket:
    """Behind a server that counts what is uploaded, and holds it up while the gate is shut."""

    def __init__(self, service, serve, folder):
        self.service, self.folder, self.name = service, folder, service.new_bucket()
        self.uploaded, self.can_copy, self.gate = 0, True, threading.Event()
        self.gate.set()
        self.url = f"{service.scheme}://{self.name}/cam"
        self.options = service.options(serve(self.answer).url)

    def answer(self, request):
        self.gate.wait()
        self.uploaded += len(request.body)
        if not self.can_copy and ("x-amz-copy-source" in request.headers):
            return Reply(501)
        return self.service.backend(request)

    def stream(self, *arguments, **options):
        return hr.stream(self.url, *arguments, storage_options=self.options, **options)

    def download(self, name):
        return self.service.download_folder(self.name, "cam", self.folder / name)


@pytest.fixture
def bucket(service, serve, tmp_path):
    made = Bucket(service, serve, tmp_path)
    yield made
    made.gate.set()


@pytest.mark.parametrize("layout", ["n5-gzip", "deep-shards"])
def test_all_that_was_flushed_outlives_a_kill(bucket, layout):
    code = """
        import json
        options, layout = map(json.loads, sys.argv[2:])
        stream = hr.stream(sys.argv[1], (20, 28), "u2", storage_options=options, **layout)
        stream.append(np.full((30, 20, 28), 7, "u2"))
        stream.flush()
        stream.append(np.full((1, 20, 28), 8, "u2"))
        print(flush=True)
        sys.stdin.read()
    """
    with start_python(
        code, bucket.url, *map(json.dumps, (bucket.options, LAYOUTS[layout]))
    ) as child:
        assert child.stdout.readline() == "\n"
        child.kill()
    flushed = np.full((30, *FRAME), 7, "u2")
    assert_holds(bucket.download("killed"), flushed)
    with bucket.stream(append=True) as stream:
        stream.append(frames(0, 21))
    assert_closed_with(bucket.download("closed"), np.concatenate([flushed, frames(0, 21)]))


def test_a_flush_does_not_upload_the_shard_so_far(bucket):
    values = frames(0, 60, (256, 256))
    layout = {"chunks": (2, 128, 128), "shards": (1024, 256, 256), "codec": "none"}
    with bucket.stream((256, 256), "u2", **layout) as stream:
        stream.append(values[:49])
        stream.flush()
        for end in (52, 55):
            before = bucket.uploaded
            stream.append(values[stream.frames : end])
            stream.flush()
            assert bucket.uploaded - before < values[:5].nbytes
        assert stream.stats.bytes_read < values[:2].nbytes
        assert_holds(bucket.download("flushed"), values[:55])
        bucket.can_copy = False
        stream.append(values[55:])
    assert_closed_with(bucket.download("closed"), values)


@pytest.mark.parametrize(("layout", "more"), [("zarr2", 1), ("zarr2", 9), ("deep-shards", 1)])
def test_a_second_process_takes_over_and_the_first_spoils_none_of_its_frames(bucket, layout, more):
    code = """
        import json
        with hr.stream(sys.argv[1], append=True, storage_options=json.loads(sys.argv[2])) as s:
            s.append(np.ones((7, 20, 28), "u2"))
    """
    stream = bucket.stream(FRAME, "u2", **LAYOUTS[layout])
    stream.append(frames(0, 4))
    stream.flush()
    with start_python(code, bucket.url, json.dumps(bucket.options)) as child:
        assert child.wait() == 0
    if more > 1:
        time.sleep(1)  # Between flushes, a stream trusts for so long that it has the array.
    with pytest.raises(hr.ChangedError, match="4 frames are safe"), stream:
        stream.append(frames(4, 4 + more))
    expected = np.concatenate([frames(0, 4), np.ones((7, *FRAME), "u2")])
    assert_closed_with(bucket.download("taken"), expected)


@pytest.mark.posix("signals a thread")
def test_a_store_that_hangs_times_out_and_answers_ctrl_c_and_no_frame_is_lost(
    minio, serve, tmp_path
):
    bucket = Bucket(minio, serve, tmp_path)
    values = np.repeat(frames(0, 64, (512, 1)), 1024, 2)
    stream = bucket.stream((512, 1024), "u2", chunks=(2, 512, 1024), memory="32MiB", timeout=0.05)
    bucket.gate.clear()
    try:
        with pytest.raises(TimeoutError, match=r"took \d+ of 64 frames") as stall:
            stream.append(values)
        assert stall.value.taken == stream.frames < 64
        assert stream.stats.longest_stall > 0 and stream.safe_frames == 0

        def interrupt():
            wait_until(lambda: entered)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        entered = False
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=interrupt).start()
            entered = True
            stream.flush()
    finally:
        bucket.gate.set()
    stream.append(values[stream.frames :], timeout=600)
    stream.close()
    assert_closed_with(bucket.download("closed"), values)


def test_a_plate_with_frame_metadata_goes_on_within_a_time_point(bucket):
    run, wells = Acquisition("tpzcyx", (2, 2, 3, 2, *FRAME)), ["A/1", "B/2"]
    options = {
        "positions": wells,
        "pyramid": 2,
        "chunks": (1, 2, 1, 8, 8),
        "shards": (2, 2, 2, 24, 32),
    }
    entries = [{"n": number} for number in range(len(run.frames))]
    code = """
        import json
        stream = hr.stream(sys.argv[1], **json.loads(sys.argv[2]))
        stream.append(np.load(sys.argv[3]), metadata=[{"n": number} for number in range(17)])
        stream.flush()
        os._exit(0)
    """
    np.save(bucket.folder / "frames.npy", run.frames[:17])
    arguments = json.dumps(run.arguments(storage_options=bucket.options, **options))
    run_python(code, bucket.url, arguments, bucket.folder / "frames.npy")
    with bucket.stream(append=True) as stream:
        stream.append(run.frames[stream.frames :], metadata=entries[17:])
    assert hr.frame_metadata(bucket.url, storage_options=bucket.options) == entries
    plate = bucket.download("plate")
    validated(plate)
    for well, values in zip(wells, run.images(), strict=True):
        assert_pyramid_of(plate / well / "0", values)

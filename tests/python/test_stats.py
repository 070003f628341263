import json
import pickle
import re
import signal
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, fields, replace
from pathlib import Path

import numpy as np
import pytest

import cli_process
import headrace as hr
from children import KILL, KILLED, run_python
from fault_server import Rule, files

pytestmark = pytest.mark.usefixtures("in_tmp_path")

TIMES = [f"{kind}_seconds" for kind in ("storage", "decode", "encode", "write", "memory")]
NOTHING = hr.Stats(**{field.name: 0 for field in fields(hr.Stats)} | {"bottleneck": ""})
VALUES = np.arange(1 << 16, dtype="u4").reshape(256, 256)


@pytest.fixture
def source():
    hr.copy(VALUES, "a.zarr", chunks=(64, 64), codec="zstd")
    return "a.zarr"


def spans_in(path):
    """By track, after checking that each has a name and that its spans nest."""
    events = json.loads(Path(path).read_text())["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            tracks[names[event["tid"]], event["tid"]].append(event)
    for spans in tracks.values():
        ends = []
        for span in sorted(spans, key=lambda span: (span["ts"], -span["dur"])):
            start, end = span["ts"], span["ts"] + span["dur"]
            ends = [other for other in ends if other > start + 0.01]
            assert start >= 0 and all(end <= other + 0.01 for other in ends)
            ends.append(end)
    return tracks


def names_in(path):
    return [span["name"] for spans in spans_in(path).values() for span in spans]


def test_the_times_fit_into_what_the_threads_had(source):
    stats = hr.copy(source, "b.zarr", chunks=(32, 256), codec="gzip", threads=2)
    assert all(stats[name] > 0 for name in TIMES[:4])
    assert sum(stats[name] for name in TIMES) <= 2 * stats.seconds + 1e-4


def test_everything_ends_with_the_sentence(source):
    stats = hr.copy(source, "b.zarr")
    assert re.fullmatch(r"[A-Z].* took .*: .*\.", stats.bottleneck)
    assert list(stats)[-1] == "bottleneck"
    assert str(stats).splitlines()[-1] == stats.bottleneck

    result = cli_process.run(f"copy {source} c.zarr --stats - --log info")
    printed = json.loads(result.stdout)
    assert list(printed) == list(stats)
    assert result.stderr.splitlines()[-1] == printed["bottleneck"]


def delayed(backend, seconds):
    def answer(request):
        # Metadata is quick, so that the chunks are all that holds the job up.
        time.sleep(seconds if "/c/" in request.path else 0)
        return backend(request)

    return answer


def test_a_slow_server_is_named_even_if_one_did_not_ask(source, serve):
    url = serve(delayed(files("."), 2.1)).url
    options = "--codec none --no-sync --src-option timeout=120 --stats -"
    result = cli_process.run(f"copy {url}/{source} b.zarr {options}")
    sentence = result.stderr.splitlines()[-1]
    assert sentence.startswith("Waiting for storage") and "latency" in sentence
    assert json.loads(result.stdout)["storage_seconds"] > 1


def test_throttling_is_named(source, serve):
    busy = Rule("/c/", reply={"status": 503, "headers": {"retry-after": "2"}}, times=8)
    stats = hr.copy(f"{serve(files('.'), [busy]).url}/{source}", "b.zarr", codec="none")
    assert stats.retries >= 8 and "throttled 8 of" in stats.bottleneck


def test_stats_pickle_and_add_up():
    first = replace(NOTHING, seconds=2, bytes_read=5, peak_memory=7, decode_seconds=3)
    second = replace(first, peak_memory=9, decode_seconds=0, encode_seconds=9)
    total = pickle.loads(pickle.dumps(first + second))
    assert (total.seconds, total.bytes_read, total.peak_memory) == (4, 10, 9)
    assert total.bottleneck.startswith("Encoding took 75% of the threads' time: ")
    assert sum([first] * 9 + [second]).bottleneck.startswith("Decoding took 75%")
    assert dict(total) == asdict(total) and len(total) == len(fields(total))
    with pytest.raises(TypeError):
        first + 1


def test_the_advice_for_a_sum_comes_from_what_its_parts_measured(source):
    stats = hr.copy(source, "b.zarr", codec="gzip:9")
    slow = pickle.loads(pickle.dumps(replace(stats, encode_seconds=1e6, bottleneck="")))
    for total in (slow + NOTHING, NOTHING + slow, sum([slow, NOTHING, slow])):
        assert "time: gzip:9 is slow" in total.bottleneck


@pytest.mark.parametrize(
    ("codec", "slow"),
    [
        *((codec, True) for codec in ("gzip:1", "blosc-zstd:9", "zstd:19", "blosc-lz4hc:5")),
        *((codec, False) for codec in ("none", "blosc-lz4:5", "blosc-zstd:1")),
    ],
)
def test_another_codec_is_suggested_only_if_there_is_a_faster_one(codec, slow):
    stats = replace(hr.copy(VALUES, "b.zarr", codec=codec), encode_seconds=1e6) + NOTHING
    assert (f"{codec} is slow" in stats.bottleneck) == slow


def test_a_sum_may_have_a_bottleneck_that_no_part_has():
    part = replace(NOTHING, seconds=5, write_seconds=2)
    total = replace(part, decode_seconds=3) + replace(part, encode_seconds=3)
    assert total.bottleneck.startswith("Writing took 40%")


@pytest.mark.posix("forks")
def test_the_process_counts_reads_and_writes_and_a_forked_child_starts_afresh():
    run_python("""
        assert hr.stats().bytes_read == 0 and hr.stats().bottleneck
        array = hr.create("a.zarr", shape=(1000,), dtype="u1", chunks=(250,), codec="zstd")
        array[:] = 1
        assert hr.stats().objects_written == 4
        array[:]
        assert hr.stats().bytes_decoded == 1000 and hr.stats().decode_seconds > 0

        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        if os.fork() == 0:
            fresh = hr.stats().objects_written == 0
            array[:250] = 2
            os._exit(0 if fresh and hr.stats().objects_written == 1 else 1)
        assert os.wait()[1] == 0 and hr.stats().objects_written == 4
    """)


def test_one_command_makes_one_timeline(source, serve):
    server = serve(files("."))
    Path("trace.json").write_text("something older, and long" * 10_000)
    stats = cli_process.stats(f"copy {server.url}/{source} b.zarr --codec gzip --trace trace.json")
    names = names_in("trace.json")
    assert {"storage", "decode", "encode"} <= set(names)
    assert names.count("GET") >= 17
    *opening, copying = spans_in("trace.json")["calls", 1]
    assert opening and copying["args"]["bytes_written"] == stats["bytes_written"]


def test_each_call_from_python_starts_the_trace_afresh(source):
    for name in ("b.zarr", "c.zarr"):
        hr.copy(source, name, codec="gzip", trace=Path("trace.json"))
        calls = spans_in("trace.json")["calls", 1]
        assert sum(call["args"]["bytes_written"] > 0 for call in calls) == 1


def test_a_copy_on_an_executor_traces_each_task_and_holds_the_file_until_it_ends(source):
    errors = []

    def use_the_same_file(_):
        errors.append(cli_process.run(f"verify {source} --trace trace.json", 1).stderr)

    with ThreadPoolExecutor(1) as pool:
        stats = hr.copy(source, "b", executor=pool, trace="trace.json", progress=use_the_same_file)
    assert errors and all("another process" in error for error in errors)
    [((worker, _), spans)] = spans_in("trace.json").items()
    assert " thread " in worker and all(span["name"].startswith("part ") for span in spans)
    assert sum(span["args"]["objects_written"] for span in spans) == stats.objects_written == 16
    cli_process.run(f"verify {source} --trace trace.json")


def test_the_trace_is_whole_after_a_failure(source):
    Path(source, "c/3/3").write_bytes(b"broken")
    cli_process.run(f"copy {source} b.zarr --codec gzip --trace trace.json", 1)
    assert "decode" in names_in("trace.json")


@pytest.mark.parametrize(
    "how",
    [pytest.param(signal.SIGINT, marks=pytest.mark.posix("signals another process")), KILL],
    ids=["interrupt", "kill"],
)
def test_the_trace_is_whole_after_a_signal(source, serve, how):
    server = serve(files("."), [Rule("/c/", "stall")])
    with cli_process.started(f"copy {server.url}/{source} b.zarr --trace trace.json") as process:
        assert process.freeze_when(lambda: server.requests("/c/"))
        error = cli_process.refused(f"verify {source} --trace trace.json")
        assert "another process" in error
        assert process.finish(how).returncode in (130, KILLED)
    assert "call" in names_in("trace.json")


@pytest.mark.parametrize("trace", ["absent/trace.json", ".", "values.npy"])
def test_a_bad_trace_is_refused_before_anything_is_written(trace):
    np.save("values.npy", VALUES)
    error = cli_process.refused(f"copy values.npy b.zarr --trace {trace}", status=None)
    assert f"{trace}: cannot write the trace" in error
    with pytest.raises(hr.Error, match="cannot write the trace"):
        hr.copy("values.npy", "b.zarr", trace=trace)


def test_every_field_is_on_the_page():
    page = Path(__file__).parents[2] / "docs/tuning.md"
    assert [name for name in NOTHING if f"`{name}`" not in page.read_text()] == []

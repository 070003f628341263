"""Threads and processes that share an array lose nothing."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import headrace as hr
from children import PATIENCE, finish, run_python, start_python
from peers import assert_everyone_reads
from samples import files_under, ramp, stored


def start_together(code, arguments_of_each):
    """Each child runs `code` once all of them have finished importing."""
    children = [
        start_python("print(flush=True); input()\n" + code, *arguments)
        for arguments in arguments_of_each
    ]
    for child in children:
        child.stdout.readline()
    for child in children:
        print(file=child.stdin, flush=True)
    return children


@pytest.mark.parametrize("chunks", [(1, 100), (64, 100)], ids=["own chunks", "one chunk"])
def test_four_processes_make_64_writes_into_one_shard(path, chunks):
    hr.create(path, (64, 100), "u2", chunks=chunks, shards=(64, 100))
    code = "a = hr.open(sys.argv[1], 'r+')\nfor n in range(int(sys.argv[2]), 64, 4): a[n] = n + 1"
    for child in start_together(code, [(path, first) for first in range(4)]):
        finish(child)
    assert_everyone_reads(path, np.arange(1, 65, dtype="u2").repeat(100).reshape(64, 100))
    assert sorted(files_under(path)) == ["c/0/0", "zarr.json"]


def test_four_copies_to_adjacent_unaligned_offsets_all_arrive(tmp_path, path):
    values, length = ramp((1_000_003,), "u4"), 250_000
    values[:3] = 0
    hr.create(path, values.shape, "u4", chunks=4096, shards=4096 * 100)
    offsets = range(3, len(values), length)
    for at in offsets:
        stored(tmp_path / str(at), values[at : at + length], chunks=30_000)
    code = "hr.copy(sys.argv[1], sys.argv[2], at=int(sys.argv[3]))"
    for child in start_together(code, [(tmp_path / str(at), path, at) for at in offsets]):
        finish(child)
    assert_everyone_reads(path, values)
    assert sorted(files_under(path)) == ["c/0", "c/1", "c/2", "zarr.json"]


@pytest.mark.parametrize("layout", [{"format": "zarr2"}, {"shards": 512}])
@pytest.mark.parametrize("store", ["file", "memory"])
def test_threads_write_interleaved_values_of_one_chunk(path, layout, store):
    array = hr.create(f"{store}://{path}", 256, "u2", chunks=256, **layout)

    def write(first):
        for position in range(first, 256, 8):
            array[position] = position + 1

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    assert array[:].tolist() == list(range(1, 257))


@pytest.mark.parametrize("shards", [None, 4])
def test_removing_an_empty_object_loses_no_write_to_it(path, shards):
    array = hr.create(path, 4, "u1", chunks=4, shards=shards)

    def flicker(position):
        for value in (1, 0) * 60:
            array[position] = value
            assert array[position] == value

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(flicker, range(4)))


@pytest.mark.parametrize(
    "layout", [{"chunks": (8, 4096), "shards": (64, 4096)}, {"chunks": None, "codec": None}]
)
def test_a_reader_sees_an_old_object_or_a_new_one(path, layout):
    # Each version compresses to another size, so a stale index would point at the wrong bytes.
    versions = [ramp((64, 4096), "u2", seed) // (1 + 50 * seed) + 1 for seed in range(3)]
    array = stored(path, versions[0], **layout)
    reads, done = threading.Semaphore(0), threading.Event()

    def read():
        reader, seen = hr.open(path), set()
        try:
            while not done.is_set():
                values = reader[::3]
                (match,) = [n for n in range(3) if np.array_equal(values, versions[n][::3])]
                seen.add(match)
                reads.release()
        finally:
            reads.release(1000)
        return seen

    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read)
        try:
            for turn in range(120):
                array[...] = versions[turn % 3]
                while turn < 3 and reads.acquire(blocking=False) and not reading.done():
                    pass
                # At first, wait for a read that began after the write.
                for _ in range(2 if turn < 3 and not reading.done() else 0):
                    assert reads.acquire(timeout=PATIENCE)
        finally:
            done.set()
    assert reading.result() == {0, 1, 2}


@pytest.mark.posix("forks")
def test_a_forked_child_uses_the_arrays_of_a_busy_parent(tmp_path):
    stored(tmp_path / "source", ramp((64, 128, 128), "u2"), chunks=(4, 64, 64))
    target = hr.create(tmp_path / "target", (21, 64), "u2", chunks=(1, 64), shards=(21, 64))
    code = """
        import itertools, signal, threading, warnings

        warnings.filterwarnings("ignore", "This process .* is multi-threaded")
        hr.configure(memory="24MiB", sync=False)
        source, target = hr.open(sys.argv[1] + "/source"), hr.open(sys.argv[1] + "/target", "r+")
        expected, done, turn = source.read_async().result(), threading.Event(), itertools.count()

        def repeat(work):
            while not done.is_set():
                work()

        jobs = [
            lambda: source.read_async().result(),
            lambda: target.__setitem__(20, 21),
            lambda: target.attrs.update(parent=next(turn)),
            lambda: hr.copy(source, "memory://busy", chunks=(64, 16, 16), overwrite=True),
        ]
        jobs[1]()
        threads = [threading.Thread(target=repeat, args=[job]) for job in jobs]
        for thread in threads:
            thread.start()
        try:
            for row in range(20):
                if (child := os.fork()) == 0:
                    signal.alarm(30)
                    target[row] = row + 1
                    target.attrs[f"child{row}"] = row
                    hr.copy(source, "memory://child", select=row)
                    right = np.array_equal(source.read_async().result(), expected)
                    os._exit(0 if right else 1)
                assert os.waitpid(child, 0)[1] == 0
        finally:
            done.set()
    """
    run_python(code, tmp_path)
    assert target[:, 0].tolist() == list(range(1, 22))
    assert hr.open(tmp_path / "target").attrs.keys() >= {f"child{row}" for row in range(20)}


@pytest.mark.posix("forks")
def test_a_child_that_lives_on_does_not_hold_its_parents_locks(path):
    hr.create(path, (64, 4096), "u2", chunks=(8, 4096), shards=(64, 4096))
    code = """
        import signal, threading, warnings

        warnings.filterwarnings("ignore", "This process .* is multi-threaded")
        signal.alarm(60)
        array, written = hr.open(sys.argv[1], "r+"), threading.Semaphore(0)

        def write():
            for value in range(1, 41):
                array[3] = value
                written.release()

        writer = threading.Thread(target=write)
        writer.start()
        until_parent_ends, parent_end = os.pipe()
        for _ in range(20):
            written.acquire()
            if os.fork() == 0:
                os.close(parent_end)
                os.read(until_parent_ends, 1)
                os._exit(0)
        writer.join()
    """
    run_python(code, path)
    assert hr.open(path)[3, 0] == 40


@pytest.mark.parametrize(
    "method", [pytest.param("fork", marks=pytest.mark.posix("forks")), "spawn"]
)
def test_a_process_pool_takes_arrays_and_returns_errors(path, method):
    stored(path, np.arange(6), chunks=2)
    code = """
        import multiprocessing, operator, warnings

        warnings.filterwarnings("ignore", "This process .* is multi-threaded")
        array = hr.open(sys.argv[1])
        array[:]
        with multiprocessing.get_context(sys.argv[2]).Pool(2) as pool:
            print(*pool.starmap(operator.getitem, [(array, n) for n in range(6)]))
            try:
                pool.apply(hr.open, [sys.argv[1] + "/nothing"])
            except FileNotFoundError as error:
                print(type(error).__name__)
            pool.close()
            pool.join()
    """
    assert run_python(code, path, method) == "0 1 2 3 4 5\nNotFoundError\n"


def test_python_exits_cleanly_while_daemon_threads_are_in_calls(path):
    stored(path, ramp((64, 256, 256), "u2"), chunks=(8, 64, 64))
    code = """
        import threading, time

        array, started = hr.open(sys.argv[1]), threading.Semaphore(0)

        def repeat(work):
            while True:
                work()
                started.release()

        def listen(progress):
            started.release()
            while True:
                time.sleep(0.001)

        class Lingering:
            # Keeps the exiting interpreter around until the threads have asked for the GIL.
            # On Windows, time.sleep() no longer works by then.
            def __del__(self, lock=threading.Lock()):
                lock.acquire()
                lock.acquire(timeout=0.2)

        for work in (
            lambda: array[0, 0, 0],
            lambda: array[...],
            lambda: hr.copy(array, "memory://b", codec="gzip:1", overwrite=True),
            lambda: hr.copy(array, "memory://c", progress=listen),
        ):
            started = threading.Semaphore(0)
            threading.Thread(target=repeat, args=[work], daemon=True).start()
            started.acquire()
        sys.modules["lingering"] = Lingering()
        print("leaving")
    """
    assert run_python(code, path) == "leaving\n"

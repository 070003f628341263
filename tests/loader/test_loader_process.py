"""A loader among the rest of a process: memory, files, signals, forks and the exit."""

import signal
import sys
import threading

import numpy as np
import pytest

import headrace as hr
from children import PATIENCE, finish, run_python, start_python
from fault_server import files

MIB = 1 << 20
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self")


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """96 MiB of samples of 256 KiB, each full of its own number."""
    path = tmp_path_factory.mktemp("large") / "a"
    array = hr.create(path, (384, 1 << 17), "u2", chunks=(4, 1 << 17), codec="blosc-lz4")
    array[...] = np.arange(384, dtype="u2")[:, None]
    return path


@pytest.fixture
def stalling(images, serve):
    """A server that holds requests for the second store's images until the test lets them go."""
    asked, released, backend = threading.Event(), threading.Event(), files(images.folder)

    def hold(request):
        if "/1.zarr/data/0" in request.target:
            asked.set()
            released.wait(PATIENCE)
        return backend(request)

    server = serve(hold)
    server.asked, server.released = asked, released
    yield server
    released.set()


@linux
@pytest.mark.parametrize("shuffle", ["shuffle=True", "shuffle='window', window=64"])
def test_an_epoch_stays_within_the_limit(large, shuffle):
    code = f"""
        def status(field):
            with open("/proc/self/status") as lines:
                return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))

        field = hr.Field(dtype="f4")
        hr.Loader(sys.argv[1], field).read([0])
        before = status("VmRSS")
        loader = hr.Loader(sys.argv[1], field, batch_size=16, {shuffle}, memory="48MiB", threads=4)
        for batch in loader:
            assert (batch["data"][:, ::999] == batch.indices[:, None]).all()
        print(status("VmHWM") - before, loader.stats.peak_memory)
    """
    growth, counted = map(int, run_python(code, large).split())
    # The batch that the loop holds is beyond the limit.
    assert counted <= 48 * MIB and growth < (48 + 8) * MIB


def test_the_named_minimum_is_enough(large):
    options = {"batch_size": 8, "shuffle": True, "threads": 8}
    with pytest.raises(MemoryError) as refusal:
        hr.Loader(large, memory="1MiB", **options)
    least = str(refusal.value).split()[5] + "MiB"
    loader = hr.Loader(large, memory=least, **options)
    assert sum((batch["data"][:, -1] == batch.indices).sum() for batch in loader) == 384


@linux
def test_thousands_of_stores_need_few_files(tmp_path):
    hr.copy(np.arange(8).reshape(4, 2), tmp_path / "a", chunks=(1, 2), shards=(2, 2))
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        before = len(os.listdir("/proc/self/fd"))
        loader = hr.Loader([sys.argv[1]] * 2000, batch_size=100, shuffle=True, memory="32MiB")
        assert sum((b["data"][:, 0] == b.indices % 4 * 2).sum() for b in loader) == 8000
        assert len(os.listdir("/proc/self/fd")) == before
    """
    run_python(code, tmp_path / "a")


def test_other_calls_go_on_during_an_epoch_with_what_it_leaves(large, tmp_path):
    hr.configure(memory="40MiB")
    one = iter(hr.Loader(large, batch_size=8, shuffle=True))
    next(one)
    assert hr.open(large)[31, 5] == 31
    two = iter(hr.Loader(large, batch_size=8, shuffle=True))
    next(two)
    job = {"chunks": (32, 1 << 17), "codec": "zstd", "select": np.s_[:32]}
    with pytest.raises(hr.MemoryLimitError, match="open streams and loaders hold"):
        hr.copy(large, tmp_path / "copy", **job)
    hr.copy(large, tmp_path / "copy", memory="40MiB", **job)
    assert sum(1 for _ in one) == sum(1 for _ in two) == 47
    assert hr.open(tmp_path / "copy")[31, 5] == 31


def test_leaving_the_loop_ends_the_work_even_if_a_server_stalls(images, stalling):
    loader = images.loader([f"{stalling.url}/{n}.zarr" for n in range(3)])
    for _ in loader:
        assert stalling.asked.wait(PATIENCE)
        break
    stats = loader.stats
    stalling.released.set()
    assert images.check([loader.read([25])]) == [25] and dict(loader.stats) == dict(stats)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_ctrl_c_ends_the_wait_and_loses_no_place(stalling):
    code = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        loader = hr.Loader(sys.argv[1:], ["data"], sample_ndim=2, batch_size=25)
        batches = iter(loader)
        next(batches)
        try:
            print("waiting", flush=True)
            next(batches)
        except KeyboardInterrupt:
            print(loader.state_dict()["batch"])
    """
    child = start_python(code, *(f"{stalling.url}/{n}.zarr" for n in range(2)))
    assert child.stdout.readline() == "waiting\n" and stalling.asked.wait(PATIENCE)
    child.send_signal(signal.SIGINT)
    assert finish(child) == "1\n"


@linux
def test_a_forked_child_goes_on_with_the_epoch(large):
    code = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        loader = hr.Loader(sys.argv[1], batch_size=16, shuffle=True, memory="32MiB")
        batches, unused = iter(loader), iter(loader)
        held = next(batches), next(unused)
        child = os.fork()
        seen = held[0].indices.tolist()
        del held, unused
        for batch in batches:
            assert (batch["data"][:, -1] == batch.indices).all()
            seen += batch.indices.tolist()
        assert sorted(seen) == list(range(384))
        if child:
            assert os.waitpid(child, 0)[1] == 0
    """
    run_python(code, large)


def test_the_interpreter_exits_in_the_middle_of_epochs(large):
    code = """
        import threading
        loader = hr.Loader(sys.argv[1], batch_size=4, shuffle=True, memory="32MiB")
        begun = threading.Event()

        def train():
            while True:
                for batch in loader:
                    begun.set()

        threading.Thread(target=train, daemon=True).start()
        begun.wait()
        batches = iter(loader)
        held = next(batches)
    """
    run_python(code, large)


def test_importing_headrace_leaves_torch_alone():
    run_python("hr.Loader; assert 'torch' not in sys.modules")

"""A transform runs ahead of the loop, and the loop cannot tell."""

import threading

import numpy as np
import pytest

import headrace as hr
from children import PATIENCE, run_python
from loader_data import check, order


def negate(batch):
    return {"label": -batch["label"]}


def test_the_next_batch_is_transformed_while_the_loop_holds_this_one(images):
    threads, begun = [], threading.Semaphore(0)

    def note(batch):
        threads.append(threading.current_thread())
        begun.release()
        return batch

    loader = images.loader(transform=note)
    batches = iter(loader)
    assert not threads
    next(batches)
    assert begun.acquire(timeout=PATIENCE) and begun.acquire(timeout=PATIENCE)
    assert loader.state_dict()["batch"] == 1
    batches.close()
    assert len(threads) == 2 and not threads[0].is_alive()


def test_its_result_keeps_the_order_and_the_indices(images):
    loader = images.loader(shuffle=True, transform=negate)
    batches = list(loader)
    assert order(batches) == order(images.loader(shuffle=True))
    others = [loader.read([4, 2]), loader.split(0.5, 0.5)[1].load_all()]
    assert len(check(batches + others, label=-images.label)) == 275 + 2 + 137
    assert next(iter(images.loader(transform=lambda b: {"x": b["label"][:3]}))).indices is None
    pairs = images.loader(transform=lambda batch: (batch["data"], batch["label"]))
    np.testing.assert_array_equal(np.concatenate([label for _, label in pairs]), images.label)


@pytest.mark.parametrize(
    ("error", "raised"), [(KeyError, KeyError), (StopIteration, RuntimeError), (None, TypeError)]
)
def test_its_failure_comes_in_its_batchs_place(images, error, raised):
    def fail_at_third(batch):
        if batch.indices[0] == 32 and error:
            raise error
        return None if batch.indices[0] == 32 else batch

    loader, seen = images.loader(transform=fail_at_third), []
    with pytest.raises(raised):
        seen.extend(loader)
    assert len(seen) == loader.state_dict()["batch"] == 2
    with pytest.raises(hr.Error, match="must be a function"):
        images.loader(transform="flip")


def test_it_runs_for_a_thread_that_outlives_the_main_one(images):
    code = """
        import threading
        loader = hr.Loader(sys.argv[1], ["data"], sample_ndim=2, batch_size=25, transform=dict)
        batches = iter(loader)
        next(batches)
        main = threading.main_thread()
        threading.Thread(target=lambda: main.join() or print(len(list(batches)))).start()
    """
    assert run_python(code, images.pattern) == "10\n"


@pytest.mark.posix("forks")
def test_a_forked_child_goes_on_and_the_interpreter_exits_in_the_middle(images):
    code = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        loader = hr.Loader(sys.argv[1], ["data"], sample_ndim=2, batch_size=5, transform=dict)
        batches = iter(loader)
        next(batches)
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
        else:
            assert [i for batch in batches for i in batch.indices] == list(range(5, 275))
    """
    run_python(code, images.pattern)

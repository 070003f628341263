"""Which samples come when: shuffles, epochs, ranks and resuming."""

import collections
import itertools
import json
import pickle
import shutil

import numpy as np
import pytest

import headrace as hr
from loader_data import blank, each_shuffle, flat, order


def test_the_order_never_changes(tmp_path):
    small, large = blank(tmp_path, (4, 5), (2, 3)), blank(tmp_path, 10**9, 1000, "large")

    def start(array, epoch=0, **options):
        loader = hr.Loader(array, sample_ndim=array.ndim, batch_size=6, seed=7, **options)
        loader.set_epoch(epoch)
        return next(iter(loader)).indices.tolist()

    assert start(small, shuffle=True) == [3, 6, 7, 13, 19, 15]
    assert start(small, shuffle=True, epoch=3, rank=1, world_size=2) == [6, 0, 11, 15, 7, 13]
    assert start(small, shuffle="window", window=10) == [8, 3, 6, 0, 2, 5]
    assert start(large, shuffle=True)[:3] == [484527130, 603098354, 303218139]
    assert start(large, shuffle="window", rank=2, world_size=3)[:3] == [
        988290033,
        125259269,
        764246307,
    ]


@each_shuffle
def test_the_order_depends_on_seed_and_epoch_but_not_on_limits(images, how):
    expected = order(images.loader(**how))
    assert order(images.loader(threads=1, memory="6MiB", **how)) == expected
    assert order(images.loader(threads=7, memory="2GiB", **how)) == expected
    later = images.loader(**how)
    later.set_epoch(1)
    for other in (later, images.loader(seed=1, **how)):
        assert (order(other) == expected) == (not how)


def test_each_loop_runs_the_next_epoch_unless_one_is_set(images):
    loader = images.loader(shuffle=True)
    first, second = order(loader), order(loader)
    assert first != second and loader.epoch == 2
    loader.set_epoch(0)
    assert next(iter(loader)).indices.tolist() == first[0]
    assert order(loader) == second
    loader.set_epoch(0)
    one, two = iter(loader), iter(loader)
    assert [order(pair) for pair in zip(one, two, strict=True)] == [
        list(pair) for pair in zip(first, second, strict=True)
    ]


def test_an_iterator_that_is_never_used_spends_nothing(images):
    loader = images.loader(shuffle=True)
    iter(loader)
    assert loader.stats is None and order(loader) == order(images.loader(shuffle=True))


def test_every_order_of_few_samples_is_as_likely(tmp_path):
    loader = hr.Loader(blank(tmp_path, 4, 2), batch_size=4, shuffle=True)
    counts = collections.Counter(tuple(order(loader)[0]) for _ in range(1200))
    # Chi-squared with 23 degrees of freedom, which chance exceeds once in a thousand.
    assert len(counts) == 24 and sum((n - 50) ** 2 / 50 for n in counts.values()) < 49.7


def test_a_long_order_is_a_permutation_without_pattern(tmp_path):
    size = 70_001
    (batch,) = hr.Loader(blank(tmp_path, size, size), batch_size=size, shuffle=True)
    indices = batch.indices
    assert np.array_equal(np.sort(indices), np.arange(size))
    for first, second in [(np.arange(size), indices), (indices[:-1], indices[1:])]:
        for a, b in [(first * 16 // size, second * 16 // size), (first % 16, second % 16)]:
            counts = np.bincount(a * 16 + b)
            assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 330


def test_a_window_decodes_each_chunk_once(images):
    for how in ({}, {"shuffle": "window"}, {"shuffle": "window", "window": 5}):
        loader = images.loader(**how)
        images.check(loader)
        assert loader.stats.bytes_decoded == 11 * (16 * 3 * 3 * 6 * 5 * 3 + 25)


def test_a_window_bounds_the_mixing(tmp_path):
    loader = hr.Loader(blank(tmp_path, 1000, 10), batch_size=100, shuffle="window", window=100)
    batches = order(loader)
    assert all(len({index // 10 for index in batch}) == 10 for batch in batches)
    assert all(len({index // 10 for index in batch[:20]}) > 4 for batch in batches)
    assert max(batches[0]) - min(batches[0]) > 200


def test_the_default_window_mixes_many_stores_into_each_batch(tmp_path):
    store = blank(tmp_path, (5, 5, 224, 224, 3), (3, 3, 112, 112, 3))
    loader = hr.Loader(
        [store] * 200, sample_ndim=2, batch_size=128, shuffle="window", drop_last=True
    )
    assert loader.window == 445
    assert min(len(set(batch.indices // 25)) for batch in loader) >= 32


def test_the_default_window_mixes_as_many_stores_that_have_no_chunks(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((5, 5, 224, 224, 3), "u1"))
    stores = [tmp_path / "a.npy"] * 100
    loader = hr.Loader(stores, sample_ndim=2, batch_size=128, shuffle="window", drop_last=True)
    assert min(len(set(batch.indices // 25)) for batch in loader) >= 32


def test_an_exact_shuffle_decodes_less_with_more_memory(tmp_path):
    values = np.arange(600, dtype="u2").repeat(10_000).reshape(600, -1)
    hr.copy(values, tmp_path / "a", chunks=(6, 10_000), codec="zstd")
    decoded = []
    for memory in ("7MiB", "64MiB"):
        loader = hr.Loader(tmp_path / "a", batch_size=8, shuffle=True, memory=memory, threads=1)
        assert all((batch["data"] == batch.indices[:, None]).all() for batch in loader)
        decoded.append(loader.stats.bytes_decoded / values.nbytes)
    assert 1 == decoded[1] < decoded[0] < 6


@pytest.mark.parametrize("codec", ["blosc-lz4", None])
def test_only_the_parts_of_a_chunk_that_are_needed_are_read(tmp_path, codec):
    values = np.random.default_rng(0).integers(0, 9, (64, 1 << 18), "u1")
    hr.copy(values, tmp_path / "a", chunks=values.shape, codec=codec, checksum=False)
    loader = hr.Loader(tmp_path / "a")
    before = hr.stats().bytes_read
    np.testing.assert_array_equal(loader.read([62, 1])["data"], values[[62, 1]])
    assert 0 < hr.stats().bytes_read - before < values.nbytes / 7


def test_a_window_beyond_the_limit_keeps_its_order_and_warns(tmp_path):
    values = np.arange(200, dtype="u1").repeat(100_000).reshape(200, -1)
    hr.copy(values, tmp_path / "a", chunks=(4, 100_000), codec="zstd")
    options = {"batch_size": 4, "shuffle": "window", "window": 200}
    with pytest.warns(hr.HeadraceWarning, match="decoded more than once"):
        batches = list(hr.Loader(tmp_path / "a", memory="10MiB", **options))
    assert order(batches) == order(hr.Loader(tmp_path / "a", **options))
    assert all((batch["data"] == batch.indices[:, None]).all() for batch in batches)


@pytest.mark.parametrize("shuffle", [False, True, "window"])
@pytest.mark.parametrize("drop_last", [False, True])
def test_ranks_share_the_samples_in_as_many_batches(tmp_path, shuffle, drop_last):
    for size in (0, 2, 12, 13, 25):
        array = blank(tmp_path, size, 3, str(size))
        for batch_size, world in itertools.product((1, 2, 4), (1, 3, 4)):
            options = {"batch_size": batch_size, "shuffle": shuffle, "drop_last": drop_last}
            loaders = [hr.Loader(array, rank=r, world_size=world, **options) for r in range(world)]
            ranks = [order(loader) for loader in loaders]
            assert {len(batches) for batches in ranks} == {len(loader) for loader in loaders}
            assert len({len(batches) for batches in ranks}) == 1
            batches = [batch for batches in ranks for batch in batches]
            seen = [index for batch in batches for index in batch]
            if drop_last:
                assert len(set(seen)) == len(seen) == len(batches) * batch_size
                assert size - len(seen) < world * batch_size
            else:
                assert set(seen) == set(range(size)) and len(seen) == max(size, len(batches))
                assert all(1 <= len(batch) <= batch_size for batch in batches)


@each_shuffle
def test_a_state_resumes_after_any_batch_on_any_rank(images, how):
    def make(rank=1):
        return images.loader(rank=rank, world_size=2, batch_size=23, **how)

    loader = make()
    epochs = [order(loader) for _ in range(3)]
    saver = make(rank=0)
    saver.set_epoch(1)
    states = [saver.state_dict(), *(saver.state_dict() for _ in saver)]
    for done, state in enumerate(states):
        loader.load_state_dict(json.loads(json.dumps(state)))
        assert loader.state_dict() == state
        if done % 2:
            loader.set_epoch(loader.epoch)
        rest = list(loader)
        images.check(rest)
        assert (order(rest), order(loader)) == (epochs[1][done:], epochs[2])
    loader.load_state_dict(saver.state_dict())
    assert order(loader) == epochs[2]


@pytest.mark.parametrize("seed", range(40))
def test_a_state_resumes_on_any_world_sizes_with_nothing_lost_or_repeated(tmp_path, seed):
    rng = np.random.default_rng(seed)
    array = blank(tmp_path, 200, 7)
    options = {"batch_size": int(rng.integers(2, 6)), "shuffle": (False, True, "window")[seed % 3]}
    options |= [{}, {"indices": range(9, 180)}, {"indices": range(0, 200, 2)}, {"samples": 150}][
        seed % 4
    ]
    options |= {"window": 20} if options["shuffle"] == "window" else {}
    state, seen = hr.Loader(array, **options).state_dict(), []
    for world, count in zip(
        rng.integers(1, 5, 4), [*rng.integers(0, 2, 3) + seed % 2, None], strict=True
    ):
        loaders = [hr.Loader(array, rank=r, world_size=world, **options) for r in range(world)]
        ranks = []
        for loader in loaders:
            loader.load_state_dict(json.loads(json.dumps(state)))
            ranks.append(order(itertools.islice(loader, count)))
        assert len({len(batches) for batches in ranks}) == 1
        seen += [index for batches in ranks for batch in batches for index in batch]
        state = loaders[-1].state_dict()
    whole = hr.Loader(array, **options)
    assert sorted(seen) == sorted(flat(whole))
    following = hr.Loader(array, rank=0, world_size=world, **options)
    following.set_epoch(1)
    assert order(loaders[0]) == order(following)


def test_dropping_the_last_batch_on_another_world_size_repeats_nothing(tmp_path):
    options = {"batch_size": 4, "shuffle": True, "drop_last": True}
    array, seen = blank(tmp_path, 103, 7), []
    for rank in range(3):
        saver = hr.Loader(array, rank=rank, world_size=3, **options)
        seen += flat(itertools.islice(saver, 2))
    for rank in range(2):
        loader = hr.Loader(array, rank=rank, world_size=2, **options)
        loader.load_state_dict(saver.state_dict())
        seen += flat(loader)
    assert len(set(seen)) == len(seen) == 96


def test_a_state_of_version_1_still_loads(tmp_path):
    state = {
        "epoch": 2,
        "batch": 1,
        "headrace_loader": 1,
        "sample_ndim": 2,
        "patch": [],
        "stride": [],
        "random_patches": None,
        "batch_size": 3,
        "drop_last": False,
        "shuffle": "window",
        "seed": 7,
        "world_size": 2,
        "data": "819a3f180ad44dad",
        "window": 6,
    }
    loader = hr.Loader(
        blank(tmp_path, (4, 5), (2, 3)),
        sample_ndim=2,
        batch_size=3,
        shuffle="window",
        window=6,
        seed=7,
        rank=1,
        world_size=2,
    )
    loader.load_state_dict(state)
    assert flat(loader) == [6, 2, 16, 15, 17, 12, 11]


def test_a_state_outlasts_a_break_a_pickle_and_a_move(images, tmp_path):
    loader = images.loader(images.pattern, shuffle=True)
    expected = order(images.loader(shuffle=True))
    for number, _ in enumerate(loader):
        if number == 4:
            break
    shutil.copytree(images.folder, tmp_path / "moved")
    moved = images.loader(tmp_path / "moved/*.zarr", shuffle=True)
    moved.load_state_dict(loader.state_dict())
    assert order(pickle.loads(pickle.dumps(moved))) == order(moved) == expected[5:]


def test_the_state_of_another_loader_is_refused(images):
    state = images.loader(shuffle="window").state_dict()
    for options, words in [
        ({"seed": 1}, "seed=0"),
        ({"batch_size": 8}, "batch_size=16"),
        ({"indices": [1, 5]}, "other indices"),
        ({"samples": 7}, "samples=None"),
        ({"shuffle": True}, "shuffle='window'"),
        ({"window": 9}, "window="),
        ({"stores": images.paths[1:]}, "other data"),
        ({"stores": images.paths[::-1]}, "other data"),
    ]:
        with pytest.raises(ValueError, match=words):
            images.loader(**{"shuffle": "window", **options}).load_state_dict(state)
    changes = [{"batch": 19}, {"epoch": -1}, {"batch": "1"}, {"world_size": 0}, {"earlier": [1]}]
    changes += [{"earlier": [[2, 99]]}, {"headrace_loader": 3}]
    for bad in ({}, None, *(state | change for change in changes)):
        with pytest.raises(hr.Error):
            images.loader(shuffle="window").load_state_dict(bad)

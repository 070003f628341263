"""The caller chooses the samples: numbers, splits, weights and a sampler of their own."""

import pickle

import numpy as np
import pytest

import headrace as hr
from loader_data import blank, check, each_shuffle, flat, order, random

CHOSEN = [270, 3, 4, 99, 3, *range(120, 200, 3)]


def assert_drawn_with(drawn, probabilities):
    """Chi-squared, with a bound five standard deviations above its mean."""
    expected = np.asarray(probabilities) / np.sum(probabilities) * len(drawn)
    counts, possible = np.bincount(drawn, minlength=len(expected)), expected > 0
    assert not counts[~possible].any()
    freedom = possible.sum() - 1
    statistic = ((counts - expected)[possible] ** 2 / expected[possible]).sum()
    assert statistic < freedom + 5 * (2 * freedom) ** 0.5


@each_shuffle
@pytest.mark.parametrize("chosen", [CHOSEN, range(31, 203), []], ids=["list", "range", "none"])
def test_an_epoch_has_just_the_chosen_samples_on_any_ranks(images, how, chosen):
    loader = images.loader(indices=chosen, **how)
    seen = images.check(loader)
    assert sorted(seen) == sorted(chosen) and (seen == list(chosen)) == (not how or not chosen)
    assert loader.num_samples == len(chosen) and list(loader.indices) == list(chosen)
    assert images.check([loader.load_all()]) == list(chosen)
    ranks = [images.loader(indices=chosen, rank=r, world_size=3, **how) for r in range(3)]
    assert sorted(i for rank in ranks for i in flat(rank)) == sorted(chosen)


@each_shuffle
def test_choosing_all_samples_keeps_the_order(images, how):
    assert order(images.loader(indices=np.arange(275), **how)) == order(images.loader(**how))


def test_numbers_may_come_in_any_container_and_are_copied(images):
    numbers = np.array(CHOSEN)
    loader = images.loader(indices=numbers)
    numbers[:] = 0
    for same in (tuple(CHOSEN), iter(CHOSEN), np.array(CHOSEN, ">u8")[::-1][::-1]):
        assert flat(images.loader(indices=same)) == CHOSEN
    assert flat(loader) == flat(pickle.loads(pickle.dumps(loader))) == CHOSEN


def test_the_orders_of_selections_never_change(tmp_path):
    array = blank(tmp_path, 100, 4)

    def start(**options):
        return order(hr.Loader(array, batch_size=6, seed=7, **options))[0]

    assert [
        start(indices=range(10, 50), shuffle=True),
        start(indices=range(10, 50), shuffle="window", window=8),
        start(indices=range(10, 90, 2), shuffle="window", window=8),
        start(weights=np.arange(100)),
        start(store_weights=[1]),
        order(hr.Loader(array, batch_size=6, seed=7).split(0.9, 0.1, shuffle=True)[1])[0],
    ] == [
        [23, 37, 13, 43, 14, 46],
        [14, 12, 36, 39, 38, 13],
        [66, 88, 70, 52, 46, 64],
        [90, 69, 83, 58, 74, 64],
        [54, 35, 32, 16, 0, 63],
        [7, 13, 29, 41, 44, 54],
    ]


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_split_divides_the_samples(images, shuffle):
    parts = images.loader(shuffle=True).split(0.7, 0.2, 0.1, shuffle=shuffle)
    seen = [sorted(images.check(part)) for part in parts]
    assert [len(numbers) for numbers in seen] == [192, 56, 27]
    joined = [index for numbers in seen for index in numbers]
    assert sorted(joined) == list(range(275)) and (joined == sorted(joined)) == (not shuffle)
    assert [sorted(flat(part)) for part in parts] == seen == [list(p.indices) for p in parts]
    again = parts[0].split([0.5, 0.5], shuffle=True)
    assert sorted(flat(again[0]) + flat(again[1])) == seen[0]
    with pytest.raises(ValueError, match="other indices"):
        parts[1].load_state_dict(parts[0].state_dict())


def test_a_split_of_more_samples_than_can_be_listed(tmp_path):
    volume = blank(tmp_path, (10**5,) * 3, (32,) * 3)
    train, valid = hr.Loader(volume, patch=(4, 4, 4), random_patches=100).split(0.9, 0.1)
    assert (len(train), len(valid)) == (90, 10)
    assert max(flat(train)) < train.num_samples <= min(flat(valid))


def test_samples_are_drawn_in_proportion_to_their_weights(tmp_path):
    array, weights = blank(tmp_path, 40, 4), np.arange(40) % 5 * 1e306
    for how in ({}, {"shuffle": "window", "window": 3000}):
        loader = hr.Loader(array, weights=weights, samples=30_000, batch_size=10_000, **how)
        first, second = flat(loader), flat(loader)
        assert len(first) == 30_000 and first != second
        assert_drawn_with(first, weights / 1e306)
    # Each draw is independent of the one before it.
    drawn = np.array(flat(hr.Loader(array, samples=40_000, batch_size=10_000)))
    assert_drawn_with(drawn[::2] * 40 + drawn[1::2], np.ones(1600))
    assert len(flat(hr.Loader(array, weights=weights))) == 40


def test_stores_are_drawn_in_proportion_to_their_weights_whatever_their_size(tmp_path):
    stores = [blank(tmp_path, size, 4, str(size)) for size in (30, 0, 3, 5)]
    options = {"store_weights": [1, 5, 3, 0], "samples": 30_000, "batch_size": 10_000}
    assert_drawn_with(flat(hr.Loader(stores, **options)), [1 / 30] * 30 + [1] * 3 + [0] * 5)
    some = flat(hr.Loader(stores, indices=[31, 2, 36, 0], **options))
    assert_drawn_with(some, np.bincount([0, 2, 31], [0.5, 0.5, 3]))


def test_weights_follow_their_samples_into_a_subset(tmp_path):
    array, weights = blank(tmp_path, 10, 4), np.arange(10)
    options = {"samples": 20_000, "batch_size": 10_000}
    for given in (weights, [9, 2, 5]):
        drawn = flat(hr.Loader(array, indices=[9, 2, 5], weights=given, **options))
        assert_drawn_with(drawn, np.bincount([9, 2, 5], [9, 2, 5]))
    train, valid = map(flat, hr.Loader(array, weights=weights, **options).split(0.8, 0.2))
    assert (len(train), len(valid)) == (16_000, 4000)
    assert_drawn_with(train, weights[:8])
    assert_drawn_with(valid, [0] * 8 + [8, 9])


def test_ranks_share_the_draws(images):
    options = {"weights": images.label > 60, "samples": 100}
    ranks = [images.check(images.loader(rank=r, world_size=2, **options)) for r in range(2)]
    assert ranks[0] + ranks[1] == flat(images.loader(**options))
    assert (images.label[ranks[0]] > 60).all()


def test_the_callers_order_is_asked_for_once_an_epoch_and_shared_by_the_ranks(images):
    asked = []

    def numbers(epoch):
        asked.append(epoch)
        return reversed(range(epoch, 40 + 20 * epoch))

    loader = images.loader(order=numbers)
    assert len(loader) == 3 and images.check(loader) == list(range(39, -1, -1))
    assert len(loader) == 4 and images.check(loader) == list(range(59, 0, -1))
    assert asked == [0, 1]
    assert flat(images.loader(order=numbers, rank=1, world_size=2)) == list(range(19, -1, -1))


def test_the_callers_order_resumes_only_if_it_repeats_itself(images):
    def seeded(seed):
        return images.loader(order=lambda e: np.random.default_rng([seed, e]).permutation(275))

    loader, same, other = seeded(0), seeded(0), seeded(1)
    batches = iter(loader)
    next(batches)
    for later in (same, other):
        later.load_state_dict(loader.state_dict())
    with pytest.raises(ValueError, match=r"order\(0\) gives other numbers"):
        flat(other)
    assert flat(same) == flat(batches)


@pytest.mark.parametrize("memory", ["9MiB", "64MiB"])
@each_shuffle
def test_the_callers_order_is_coalesced_like_our_own(tmp_path, how, memory):
    values = np.arange(600, dtype="u2").repeat(10_000).reshape(600, -1)
    hr.copy(values, tmp_path / "a", chunks=(6, 10_000), codec="zstd")
    options = {"batch_size": 8, "memory": memory, "threads": 1}
    own = hr.Loader(tmp_path / "a", **options, **how)
    numbers = flat(own)[::-1]
    given = hr.Loader(tmp_path / "a", order=lambda epoch: numbers, **options)
    assert check(given, data=values) == numbers
    # Without coalescing it would be six times. The amount varies with the speed of the loop.
    most = 2.3 if how == {"shuffle": True} and memory == "9MiB" else 1
    assert max(given.stats.bytes_decoded, own.stats.bytes_decoded) <= most * values.nbytes


@pytest.mark.parametrize("chosen", [range(7, 451), range(7, 451, 2)], ids=["range", "list"])
def test_a_window_decodes_only_the_chunks_of_the_chosen_samples_once(tmp_path, chosen):
    values = random((600, 100))
    hr.copy(values, tmp_path / "a", chunks=(6, 100), codec="zstd")
    loader = hr.Loader(tmp_path / "a", indices=chosen, shuffle="window", window=30, batch_size=8)
    assert sorted(check(loader, data=values)) == list(chosen)
    assert loader.stats.bytes_decoded == len({index // 6 for index in chosen}) * 600


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"indices": [3, 275]}, IndexError, "no sample 275"),
        ({"indices": [-1]}, IndexError, "no sample -1"),
        ({"indices": range(270, 280)}, IndexError, "no sample 279"),
        ({"indices": [1, 300], "weights": np.ones(275)}, IndexError, "no sample 300"),
        ({"indices": [2**70]}, ValueError, "too large for indices"),
        ({"indices": [1.5]}, TypeError, "whole numbers"),
        ({"indices": np.ones(275, bool)}, TypeError, "not a mask"),
        ({"indices": {1, 2}}, TypeError, "not a set"),
        ({"indices": [[1, 2]]}, ValueError, "flat list"),
        ({"order": lambda epoch: [0, 999]}, IndexError, "no sample 999"),
        ({"order": [1, 2]}, TypeError, "function of the epoch"),
        ({"order": range, "shuffle": True}, ValueError, "excludes shuffle"),
        ({"order": range, "indices": [1]}, ValueError, "excludes indices"),
        ({"weights": [1] * 274 + [-2]}, ValueError, r"weights\[274\] is -2"),
        ({"weights": [np.nan] * 275, "indices": [5]}, ValueError, r"weights\[0\] is nan"),
        ({"weights": np.zeros(275)}, ValueError, "weights are all zero"),
        ({"weights": [1, 2]}, ValueError, "weights has 2 numbers.*275 samples"),
        ({"weights": np.ones(275), "indices": range(274, -1, -1)}, ValueError, "could be for"),
        ({"weights": "even"}, TypeError, "real numbers"),
        ({"store_weights": [-1] * 11}, ValueError, r"store_weights\[0\] is -1"),
        ({"store_weights": [0] * 11}, ValueError, "store_weights are all zero"),
        ({"store_weights": [1]}, ValueError, "11 stores"),
        ({"store_weights": [1] * 11, "weights": [1] * 275}, ValueError, "not both"),
        ({"samples": 0}, ValueError, "samples must be at least 1"),
    ],
)
def test_a_bad_choice_is_named(images, options, error, words):
    with pytest.raises(error, match=words) as raised:
        list(images.loader(**options))
    assert isinstance(raised.value, hr.Error)


@pytest.mark.parametrize("fractions", [(), (0.5, 0.4), (1.2, -0.2), (0.999, 0.001), ("a",)])
def test_a_bad_split_is_refused(images, fractions):
    with pytest.raises(hr.Error, match=r"fractions|is none"):
        images.loader().split(*fractions)

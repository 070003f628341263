"""Indexing and assignment do what NumPy does."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import headrace as hr
import strategies
from peers import assert_everyone_reads
from samples import DTYPES, assert_same, files_under, noise, ramp, stored, temporary_folder


def selections(shape):
    return basic_indices(shape, allow_newaxis=True, allow_ellipsis=True)


@given(st.data(), strategies.shapes(shortest=0), strategies.dtypes)
def test_reads_agree_with_numpy(data, shape, dtype):
    model = data.draw(strategies.values(shape, dtype))
    with temporary_folder() as folder:
        array = stored(f"{folder}/a", model, **data.draw(strategies.layouts(shape)))
        for _ in range(3):
            selection = data.draw(selections(shape))
            expected = model[selection]
            assert type(array[selection]) is type(expected)
            assert_same(array[selection], expected)
            out = data.draw(strategies.rearranged(np.ones(expected.shape, dtype)))
            assert array.read(selection, out=out) is out
            assert_same(out, expected)


@given(st.data(), strategies.shapes(shortest=0), strategies.dtypes, st.integers(0, 1))
def test_writes_agree_with_numpy(data, shape, dtype, fill):
    model = np.full(shape, fill, dtype)
    with temporary_folder() as folder:
        layout = data.draw(strategies.layouts(shape))
        array = hr.create(f"{folder}/a", shape, dtype, fill_value=fill, **layout)
        for _ in range(3):
            selection = data.draw(selections(shape))
            wanted = model[selection].shape
            given_shape = [n if data.draw(st.integers(0, 4)) < 4 else 1 for n in wanted]
            given_shape = given_shape[data.draw(st.sampled_from([0, 0, 0, 1])) :]
            values = data.draw(strategies.values(given_shape, dtype))
            how = data.draw(st.sampled_from(["as is", "swapped", "fill"]))
            if how == "swapped":
                values = values.astype(dtype.newbyteorder())
            elif how == "fill":
                values = np.full_like(values, fill)
            model[selection] = values
            array[selection] = data.draw(strategies.rearranged(values))
            assert_same(array[...], model)


@given(st.data(), strategies.shapes(), st.sampled_from(["i4", "f8"]), st.booleans())
def test_assigning_a_stored_array_agrees_with_numpy(data, shape, dtype, broadcast):
    model = ramp(shape, "i4")
    selection = data.draw(selections(shape))
    given_shape = [1 if broadcast and n % 2 else n for n in model[selection].shape]
    values = ramp(given_shape[-4:], dtype, seed=1) + 5000 if len(given_shape) <= 4 else np.int32(7)
    with temporary_folder() as folder:
        array = stored(f"{folder}/a", model, **data.draw(strategies.layouts(shape)))
        array[selection] = stored(
            f"{folder}/b", values, **data.draw(strategies.layouts(values.shape))
        )
        model[selection] = values
        assert_same(array[...], model)


@pytest.mark.parametrize("from_store", [False, True])
@pytest.mark.parametrize(
    "layout",
    [
        {"chunks": (50, 64, 64)},
        {"chunks": (10, 50, 50), "shards": (100, 300, 200)},
        {"chunks": (7, 33, 90), "shards": (14, 66, 90)},
    ],
)
@pytest.mark.parametrize("selection", [np.s_[...], np.s_[::-1, None, 3:-2, ::-2]])
def test_values_too_large_to_cast_at_once_arrive_whole(tmp_path, layout, selection, from_store):
    model = np.zeros((90, 200, 170), "f4")
    array = hr.create(tmp_path / "a", model.shape, "f4", codec="blosc-lz4", **layout)
    values = ramp(model[selection].shape, ">i2")
    source = stored(tmp_path / "b", values, codec=None) if from_store else values
    hr.configure(memory="16MiB")
    array[selection] = source
    model[selection] = values
    assert_same(array[...], model)


ODD_VALUES = [
    *(7, -1, 300, 2**63, 2**70, 1.9, -1.9, float("nan"), 1e300, 2 + 3j, True, None, "12", "x"),
    *(np.int64(300), np.float64(2.5), np.float32("inf"), np.array(300), np.array([5])),
    *([1, 2, 3], [1, 2], [[1, 2, 3]], [[[1, 2, 3]]], [[1], [2]], [1, [2], 3], [1, 2, 300], []),
    *((1.5, 2, 3), range(3), memoryview(b"abc"), bytearray(b"abc"), {}, [np.ones(3), np.ones(3)]),
    *(np.ones((1, 1, 2, 3)), np.ones((2, 1, 3)), np.array([1, 2, 300]), np.array([1j, 2, 3])),
    *(np.array(["1", "2", "3"]), np.array([1, 2, 3], object), np.ma.array([1, 2, 3], mask=True)),
]


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "u8", "f4", "c8"])
@pytest.mark.parametrize(
    "selection", [np.s_[1, 2], np.s_[1, 2, ...], np.s_[0], np.s_[:], np.s_[:0]]
)
def test_odd_values_are_converted_or_refused_as_by_numpy(path, dtype, selection):
    model = np.zeros((2, 3), dtype)
    array = stored(path, model)
    for value in ODD_VALUES:
        with warnings.catch_warnings(action="ignore"):
            try:
                trial = model.copy()
                trial[selection] = value
            except (OverflowError, TypeError, ValueError) as error:
                with pytest.raises(type(error)) as caught:
                    array[selection] = value
                assert isinstance(caught.value, hr.Error), value
            else:
                model = trial
                array[selection] = value
        np.testing.assert_array_equal(array[...], model, err_msg=repr(value))


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_array_of_no_dimensions_holds_one_value(path, dtype):
    array = hr.create(path, (), dtype)
    array[()] = 1
    assert type(array[()]) is np.dtype(dtype).type
    assert_same(array[...], np.ones((), dtype))
    assert (array.ndim, array.size, array[None].shape) == (0, 1, (1,))
    with pytest.raises(TypeError):
        len(array)


def test_bounds_and_steps_may_be_huge_or_numpy_integers(path):
    model = ramp((10, 6), "u2")
    array = stored(path, model, chunks=(3, 4))
    for selection in [
        np.s_[-(10**30) : 10**30],
        np.s_[:: 10**30],
        np.s_[:: -(10**30)],
        np.s_[np.uint8(2) : np.int64(-1), np.array(3)],
        np.s_[-100::-1],
        np.s_[5:2],
    ]:
        assert_same(array[selection], model[selection])


@pytest.mark.parametrize(
    ("selection", "words"),
    [
        (4, "index 4 is out of bounds for axis 0 with size 4"),
        ((0, -6), "index -6 is out of bounds for axis 1 with size 5"),
        (10**30, "out of bounds"),
        ((0, 0, 0), "too many indices"),
        ((..., ...), "one ellipsis"),
        ([0, 4], "out of bounds"),
        (np.array([0.0]), "integers or booleans"),
        (np.ones((4, 4), bool), "the mask has shape"),
        (True, "masks"),
        (1.0, "float"),
        ("x", "str"),
    ],
)
def test_a_bad_index_is_an_index_error_and_writes_nothing(path, selection, words):
    array = hr.create(path, (4, 5), "u1")
    before = files_under(path)
    with pytest.raises(hr.IndexingError, match=words):
        array[selection]
    with pytest.raises(IndexError, match=words):
        array[selection] = 1
    assert files_under(path) == before


def test_a_bad_slice_is_refused(path):
    array = hr.create(path, 4, "u1")
    with pytest.raises(hr.InvalidArgumentError, match="step"):
        array[::0]
    with pytest.raises(hr.InvalidTypeError, match="whole numbers"):
        array[:1.5]


@pytest.mark.parametrize("selection", [np.s_[:], np.s_[::-1]])
def test_an_array_is_not_assigned_to_itself(path, selection):
    array = stored(path, np.arange(9), chunks=2)
    with pytest.raises(hr.InvalidArgumentError):
        array[selection] = hr.open(path)
    assert_same(array[...], np.arange(9))


def test_the_far_corner_of_a_vast_array_is_within_reach(path):
    array = hr.create(path, (2**40, 2**20), "u1", chunks=(16, 16), shards=(64, 64), fill_value=3)
    array[-2:, -2:] = [[4, 5], [6, 7]]
    assert array[-3:, -2:].tolist() == [[3, 3], [4, 5], [6, 7]]
    # The cost follows the three values, not the 2**34 shards between them.
    assert array[:: -(2**39 - 1), -1].tolist() == [7, 3, 3]
    array[:: 2**39, 0] = 9
    assert array[2**39, :2].tolist() == [9, 3]


@st.composite
def index_lists(draw, length, shape=None):
    """Unsorted, repeated and negative positions, of any integer type."""
    shape = (draw(st.integers(0, 12 if length else 0)),) if shape is None else shape
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    positions = rng.integers(-length, max(length, 1), shape)
    how = draw(st.sampled_from(["i8", ">i2", "u8", "list", "sorted"]))
    if how in ("u8", "sorted"):
        return np.sort(positions % max(length, 1)).astype("u8" if how == "u8" else "i4")
    return positions.tolist() if how == "list" and positions.size else positions.astype(">i2")


@st.composite
def masks(draw, shape):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    return rng.random(shape) < draw(st.sampled_from([0.5, 0.05, 0, 1]))


@st.composite
def outer_picks(draw, shape):
    """A selection for oindex, and the one that makes NumPy pick the same."""
    ours = []
    for n in shape:
        single = [st.integers(-n, n - 1)] if n else []
        ours.append(draw(st.one_of(index_lists(n), st.slices(n), masks((n,)), *single)))
    lists = [np.arange(n)[item] for n, item in zip(shape, ours, strict=True)]
    grid = iter(np.ix_(*(each for each in lists if each.ndim)))
    return tuple(ours), tuple(next(grid) if each.ndim else each for each in lists)


@st.composite
def point_picks(draw, shape):
    """The same for vindex. NumPy puts the points first if the index starts with one of them."""
    if draw(st.booleans()):
        first = draw(st.integers(0, len(shape) - 1))
        last = draw(st.integers(first + 1, len(shape)))
        ours = [*(draw(st.slices(n)) for n in shape[:first]), draw(masks(shape[first:last]))]
    else:
        points = draw(st.sampled_from([(9,), (40,), (3, 4), (1,), (0,)]))
        shapes = st.sampled_from([points, points, points[-1:], (1,)])
        listed = draw(st.integers(0, len(shape) - 1))
        ours = [
            draw(
                index_lists(n, draw(shapes))
                if axis == listed
                else st.one_of(index_lists(n, draw(shapes)), st.slices(n), st.integers(-n, n - 1))
            )
            for axis, n in enumerate(shape)
        ]
    return tuple(ours), tuple(ours)


def positions(shape, pointwise, theirs):
    """Where each picked value lies in the flattened array, by NumPy's own indexing."""
    numbers = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    return numbers[None][(np.array(0), *theirs)] if pointwise else numbers[theirs]


def picks_and_shapes(pointwise):
    shapes = strategies.shapes(shortest=int(pointwise)).filter(len)
    return shapes.flatmap(
        lambda shape: st.tuples(
            st.just(shape),
            st.lists((point_picks if pointwise else outer_picks)(shape), min_size=2, max_size=2),
        )
    )


@pytest.mark.parametrize("pointwise", [False, True], ids=["oindex", "vindex"])
@given(st.data(), strategies.dtypes, st.sampled_from(["1GiB", "48MiB"]))
def test_picks_read_and_write_as_numpy_does(pointwise, data, dtype, memory):
    # The smaller limit leaves no room for the cache.
    hr.configure(memory=memory)
    shape, picks = data.draw(picks_and_shapes(pointwise))
    model = data.draw(strategies.values(shape, dtype))
    model[: shape[0] // 2] = 0
    with temporary_folder() as folder:
        array = stored(f"{folder}/a", model, **data.draw(strategies.layouts(shape)))
        indexer = array.vindex if pointwise else array.oindex
        for ours, theirs in picks:
            where = positions(shape, pointwise, theirs)
            assert_same(indexer[ours], model.flat[where])
            values = data.draw(strategies.values(where.shape, dtype))
            if data.draw(st.booleans()):
                values = values.astype(dtype.newbyteorder())
            indexer[ours] = data.draw(strategies.rearranged(values))
            model.flat[where] = values
            assert_same(array[...], model)


def test_picks_take_ellipses_new_axes_and_broadcast_values(path):
    model = ramp((6, 7, 8), "f4")
    array = stored(path, model, chunks=(2, 3, 4), shards=(4, 6, 4))
    assert_same(array.oindex[..., [7, 0]], model[..., [7, 0]])
    assert_same(array.oindex[None, range(2), ..., -1], model[None, :2, :, -1])
    assert_same(array.vindex[::-1, None, [1, 2], [3, 4]], model[::-1, [1, 2], [3, 4]].T[..., None])
    assert array.oindex[1, 2, 3] == array.vindex[1, 2, 3] == model[1, 2, 3]
    array.oindex[[0, 5], :, [1, 2, 7]] = [1, 2, 3]
    model[np.ix_([0, 5], range(7), [1, 2, 7])] = [1, 2, 3]
    array.vindex[model > 20] = -1
    model[model > 20] = -1
    assert_everyone_reads(path, model)


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("a.npy", {}),
        ("a.n5", {"chunks": (4, 3)}),
        ("a.zarr", {"codec": [{"name": "bytes", "configuration": {"endian": "big"}}]}),
        (
            "a.zarr",
            {
                "chunks": (4, 3),
                "codec": [
                    {"name": "transpose", "configuration": {"order": [1, 0]}},
                    {"name": "bytes", "configuration": {"endian": "little"}},
                ],
            },
        ),
    ],
    ids=["npy", "n5", "big-endian", "transposed"],
)
def test_picks_work_however_values_are_stored(tmp_path, name, layout):
    model = noise((10, 8), "i4")
    array = stored(tmp_path / name, model, **layout)
    array.oindex[[9, 0, 9], ::-3] = model[[9, 0, 9], ::-3] = noise((3, 3), "i4", 1)
    array.vindex[[1, 9, 4], [7, 7, 0]] = model[[1, 9, 4], [7, 7, 0]] = [1, 2, 3]
    assert_same(array[...], model)
    assert_same(array.vindex[[9, 2, 3], [7, 0, 5]], model[[9, 2, 3], [7, 0, 5]])


def test_strings_are_picked_too(path):
    model = np.array([[f"{row}é" * column for column in range(40)] for row in range(6)], object)
    array = hr.create(path, model.shape, str, chunks=(2, 40))
    array[...] = model
    array.vindex[[5, 0], [1, 2]] = model[[5, 0], [1, 2]] = ["five", "zero"]
    assert array.oindex[[5, 0, 3]].dtype == array.dtype
    assert array.oindex[[5, 0, 3]].tolist() == model[[5, 0, 3]].tolist()
    assert array.vindex[model == "zero"].tolist() == ["zero"]


def test_more_points_than_can_be_sorted_within_the_limit_go_in_batches(path):
    model = noise((300, 300), "u2")
    array = stored(path, model, chunks=(100, 100), codec=None)
    rows, columns = np.random.default_rng(0).integers(0, 300, (2, 100_000))
    hr.configure(memory="8MiB")
    array.vindex[rows, columns] = model[rows, columns] = noise(rows.shape, "u2", 1)
    assert_same(array[...], model)
    assert_same(array.vindex[columns, rows], model[columns, rows])
    assert_same(array.oindex[[5, 1], rows], model[np.ix_([5, 1], rows)])


def test_points_far_apart_in_a_vast_array_cost_no_more_than_near_ones(path):
    array = hr.create(path, (2**40, 2**20), "u1", chunks=(16, 16), shards=(64, 64), fill_value=3)
    array.vindex[[0, -1, 2**39], [-1, 0, 5]] = [4, 5, 6]
    assert array.oindex[[-1, 0, 2**39], [0, -1, 5]].tolist() == [[5, 3, 3], [3, 4, 3], [3, 3, 6]]
    assert len(files_under(path)) == 4


@pytest.mark.parametrize(
    ("how", "selection", "words"),
    [
        ("oindex", [0, 4], "index 4 is out of bounds for axis 0 with size 4"),
        ("vindex", ([0], [-6]), "index -6 is out of bounds for axis 1 with size 5"),
        ("oindex", np.array([2**64 - 1], "u8"), "out of bounds"),
        ("oindex", ([], [9]), "out of bounds"),
        ("oindex", [10**30], "integers or booleans"),
        ("oindex", [1.0], "integers or booleans"),
        ("oindex", [[0], [1, 2]], "ragged"),
        ("oindex", [[0, 1]], "Use vindex"),
        ("oindex", [True, False], "the mask has shape"),
        ("vindex", np.ones((4, 4), bool), "the mask has shape"),
        ("vindex", np.ones((4, 5, 1), bool), "too many indices"),
        ("vindex", ([0, 1], [0, 1, 2]), "cannot be broadcast"),
        ("oindex", ([0], ..., ...), "one ellipsis"),
    ],
)
def test_a_bad_pick_is_an_index_error_and_writes_nothing(path, how, selection, words):
    indexer = getattr(hr.create(path, (4, 5), "u1"), how)
    before = files_under(path)
    with pytest.raises(hr.IndexingError, match=words):
        indexer[selection]
    with pytest.raises(IndexError, match=words):
        indexer[selection] = 1
    assert files_under(path) == before

"""Random shapes, layouts and memory arrangements for Hypothesis."""

import numpy as np
from hypothesis import strategies as st

from samples import DTYPES, noise, ramp

dtypes = st.sampled_from(DTYPES).map(np.dtype)
codecs = st.sampled_from([None, "blosc-lz4", "blosc-zstd:1", "zstd:1", "gzip:1", "gzip:5"])


@st.composite
def shapes(draw, shortest=1):
    ndim = draw(st.sampled_from([2, 3, 1, 2, 3, 4, 0]))
    longest = [0, 200, 40, 14, 7][ndim]
    return tuple(draw(st.integers(shortest, longest)) for _ in range(ndim))


@st.composite
def layouts(draw, shape):
    """Keyword arguments for create() or copy(), with at most a few hundred chunks."""
    across = [1, 30, 10, 5, 3][len(shape)]
    chunks = tuple(draw(st.integers(max(-(-n // across), 1), n + 2)) for n in shape)
    kind = draw(st.sampled_from(["sharded", "zarr3", "zarr2"]))
    sharded = kind == "sharded" and shape
    return {
        "format": "zarr2" if kind == "zarr2" else "zarr3",
        "chunks": chunks,
        "shards": tuple(n * draw(st.integers(1, 3)) for n in chunks) if sharded else None,
        "codec": draw(codecs),
    }


@st.composite
def values(draw, shape, dtype):
    return draw(st.sampled_from([ramp, noise]))(shape, dtype, draw(st.integers(0, 99)))


@st.composite
def rearranged(draw, original):
    """The same values, lying differently in memory."""
    how = draw(st.sampled_from(["same", "fortran", "strided", "backwards", "unaligned"]))
    shape, dtype = original.shape, original.dtype
    if how == "same" or not shape:
        return original
    if how == "fortran":
        return np.asfortranarray(original)
    if how == "unaligned":
        view = np.zeros(shape, [("pad", "u1"), ("value", dtype)])["value"]
    else:
        step = 2 if how == "strided" else -1
        view = np.zeros([n * abs(step) for n in shape], dtype)[(np.s_[::step],) * len(shape)]
    view[...] = original
    return view

"""pywarp.dask.resize and resize_backward, against the same calls in memory."""

import dask.array as da
import numpy as np
import pytest

import pywarp
import pywarp.dask
from tests.adapters.chunked import (
    assert_as_in_memory,
    assert_reads_only_what_it_needs,
    most_bytes_in_a_task,
    unevenly,
)
from tests.support.arrays import noise

METHODS = ["nearest", "linear", "cubic", "cubic_sharp", "lanczos3", "area"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(8))
def test_random_shapes_and_chunks(method, seed):
    rng = np.random.default_rng([seed, METHODS.index(method)])
    ndim = rng.integers(1, 4)
    axes = tuple(np.sort(rng.permutation(ndim)[: rng.integers(1, ndim + 1)]).tolist())
    x = noise(tuple(rng.choice([1, 2, 7, 19, 30], ndim)), rng.choice(["f4", "f8", "c16"]), seed)
    x.flat[rng.integers(x.size)] = np.nan if seed % 2 else 0
    options = {
        "axes": axes,
        "method": method,
        "antialias": bool(rng.integers(2)),
        "align_corners": method != "area" and bool(rng.integers(2)),
    }
    shape = tuple(rng.choice([1, 3, 7, 16, 33], len(axes)))
    assert_as_in_memory("resize", unevenly(x, rng), shape, **options)
    gy = pywarp.resize(x, shape, **options)
    assert_as_in_memory("resize_backward", unevenly(gy, rng), x.shape, **options)


@pytest.mark.parametrize("method", ["nearest", "lanczos3"])
@pytest.mark.parametrize(
    ("source", "target"),
    [("u1", None), (">u2", None), ("i4", None), ("f2", None), ("u1", "f4"), ("f4", "c8")],
)
def test_dtypes(source, target, method):
    lazy = da.from_array(noise((20, 21), source), 6)
    assert_as_in_memory("resize", lazy, (31, 9), method=method, dtype=target)
    assert_as_in_memory("resize", lazy, lazy.shape, method=method, dtype=target)


@pytest.mark.parametrize("x", [2**62 + np.arange(9), np.arange(9) % 3 == 0], ids=["int64", "bool"])
def test_nearest_copies_exactly(x):
    assert_as_in_memory("resize", da.from_array(x, 2), (20,), method="nearest")


def test_an_axis_longer_than_one_table():
    lazy = da.from_array(noise((60_000,)), 25_000)
    assert_as_in_memory("resize", lazy, (50_001,), method="lanczos3")
    assert_as_in_memory("resize_backward", lazy, (50_001,), method="lanczos3")


def test_no_channels():
    assert_as_in_memory("resize", da.ones((0, 6), chunks=2), (9,), axes=1)


@pytest.mark.parametrize("name", ["resize", "resize_backward"])
@pytest.mark.parametrize("shape", [(3, 50), (20, 24), (90, 8)])
@pytest.mark.parametrize(
    "options", [{"method": "nearest"}, {"method": "cubic"}, {"antialias": False}], ids=str
)
def test_dependencies(name, shape, options):
    assert_reads_only_what_it_needs(name, (40, 24), (5, 8), shape, **options)


def test_strong_shrinking_keeps_tasks_small():
    lazy = da.ones((600, 600), chunks=50)
    for result in (pywarp.dask.resize(lazy, (2, 1)), pywarp.dask.resize_backward(lazy, (2, 1))):
        assert most_bytes_in_a_task(result) < 1.1 * lazy.blocks[0, 0].nbytes


def test_strong_enlarging_gives_chunks_that_are_neither_huge_nor_tiny():
    result = pywarp.dask.resize(da.ones((4, 4), chunks=2), (10_000, 10_000))
    assert 2**19 < np.prod(result.chunksize) <= 2**22


def test_different_calls_do_not_share_keys():
    lazy = da.from_array(noise((12,)), 4)
    results = [pywarp.dask.resize(lazy, (5,), method=method) for method in ("linear", "cubic")]
    assert not np.allclose(*da.compute(*results))
    assert results[0].name == pywarp.dask.resize(lazy, (5,)).name


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.ones(4), {}, "x is a Dask array"),
        (da.ones(4)[da.ones(4) > 0], {}, "compute_chunk_sizes"),
        (da.ones(4, dtype=bool), {}, "for a bool image"),
        (da.ones(4, dtype="U1"), {}, "x.dtype is"),
        (da.ones((4, 4)), {}, "axes is given"),
        (da.ones(4), {"method": "spline3"}, "method in"),
        (da.ones(4, dtype=complex), {"dtype": float}, "a complex result"),
    ],
)
def test_refusals_come_before_computing(x, options, message):
    with pytest.raises(pywarp.InvalidType, match=message):
        pywarp.dask.resize(x, (2,), **options)


def test_the_adjoint_refuses_integers():
    with pytest.raises(pywarp.InvalidType, match=r"in: resize_backward\n\nExpect: gy\.dtype is"):
        pywarp.dask.resize_backward(da.ones(4, dtype=int), (2,))

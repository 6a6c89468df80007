"""Chunking arrays, and seeing what the graphs on them read."""

import dask.array as da
import numpy as np
from dask.core import get, get_dependencies
from dask.optimization import cull

import pywarp
import pywarp.dask


def unevenly(array, rng):
    """Cut at random, so that some chunks are one element long and some are empty."""
    cuts = [np.sort(rng.integers(0, n + 1, rng.integers(0, 4))) for n in array.shape]
    chunks = [np.diff([0, *cut, n]).tolist() for cut, n in zip(cuts, array.shape, strict=True)]
    return da.from_array(array, tuple(map(tuple, chunks)))


def _computed(value):
    if isinstance(value, tuple):
        return tuple(map(_computed, value))
    return value.compute(scheduler="sync") if isinstance(value, da.Array) else value


def assert_as_in_memory(name, lazy, *args, **options):
    in_memory = {key: _computed(value) for key, value in options.items()}
    expected = getattr(pywarp, name)(*_computed((lazy, *args)), **in_memory)
    result = getattr(pywarp.dask, name)(lazy, *args, **options)
    described = f"{name}({lazy.dtype} in {lazy.chunks}, {args}, {options})"
    copies = options.get("labels") or (options.get("method") == "nearest" and "back" not in name)
    if options.get("return_coverage"):
        _assert_same(result[1], expected[1], False, described)
        result, expected = result[0], expected[0]
    _assert_same(result, expected, copies and options.get("weights") is None, described)


def _assert_same(result, expected, is_exact, described):
    actual = _computed(result)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if isinstance(expected, np.ma.MaskedArray):
        np.testing.assert_array_equal(np.ma.getmaskarray(actual), expected.mask, described)
        actual, expected = np.ma.getdata(actual), expected.data
    if is_exact:
        np.testing.assert_array_equal(actual, expected, described, strict=True)
    elif expected.dtype.kind in "iu":
        np.testing.assert_allclose(actual, expected, 0, 1, err_msg=described)
    else:
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        eps = np.finfo(expected.dtype).eps
        tolerance = float(scale) * (eps if expected.dtype == "f2" else 200 * eps)
        if "resize" not in described:  # a tile's own origin moves positions under 256 by 2 ulps
            tolerance += float(scale) * 2 * np.spacing(256.0)
        np.testing.assert_allclose(actual, expected, 0, tolerance, err_msg=described)


def assert_reads_only_what_it_needs(name, shape, chunks, *args, **options):
    """A chunk is needed where NaNs in it reach the in-memory result."""
    lazy = da.zeros(shape, chunks=chunks)
    result = getattr(pywarp.dask, name)(lazy, *args, **options)
    args = _computed(args)
    clean = getattr(pywarp, name)(np.zeros(shape), *args, **options)
    needed = {block: set() for block in np.ndindex(result.numblocks)}
    for source, place in _places(lazy):
        x = np.zeros(shape)
        x[place] = np.nan
        reached = np.isnan(getattr(pywarp, name)(x, *args, **options)) & ~np.isnan(clean)
        for block, target in _places(result):
            if reached[target].any():
                needed[block].add(source)
    graph = dict(result.dask)
    for block, sources in needed.items():
        kept, _ = cull(graph, [(result.name, *block)])
        assert {key[1:] for key in kept if key[0] == lazy.name} == sources, block


def _places(array):
    return zip(np.ndindex(array.numblocks), da.core.slices_from_chunks(array.chunks), strict=True)


def most_bytes_in_a_task(result):
    """Run the graph, and add up what each task is handed and what it returns."""
    graph = dict(result.dask)
    values = dict(zip(graph, get(graph, list(graph)), strict=True))

    def size(value):
        if isinstance(value, tuple | list):
            return sum(map(size, value))
        return getattr(getattr(value, "points", value), "nbytes", 0)

    return max(sum(size(values[k]) for k in {key, *get_dependencies(graph, key)}) for key in graph)

"""pywarp.dask.warp, against the same calls in memory."""

import dask.array as da
import numpy as np
import pytest

import pywarp
import pywarp.dask
from pywarp._adapters.dask import graphs
from tests.adapters.chunked import (
    assert_as_in_memory,
    assert_reads_only_what_it_needs,
    most_bytes_in_a_task,
    unevenly,
)
from tests.support.arrays import SPLINES, noise

BOUNDARIES = ["constant", "edge", "symmetric", "reflect", "wrap"]
METHODS = ["nearest", "linear", "cubic", "cubic_sharp", "lanczos3"]
MATRICES = {
    "identity": np.eye(2, 3),
    "turn": [[0.8, -0.6, 7.3], [0.6, 0.8, -5.1]],
    "half turn": [[np.cos(np.pi), -np.sin(np.pi), 17], [np.sin(np.pi), np.cos(np.pi), 19]],
    "ties": [[0.1, 0.3, -0.5], [0.7, 0.1, -3.3]],
    "shrink": [[7.3, 0.4, -30], [-0.2, 9.1, -20]],
    "singular": [[0, 0, 5.5], [1, 1, -8]],
    "far": [[1, 0.1, 1e9 + 0.3], [0, -1, -1e12]],
    "wild": [[1e30, 0, 3], [1e308, -1e308, 2]],
    "horizon": [[1, 0.2, -3], [0.3, 1, -6], [0.125, 0.25, -3]],
    "no denominator": [[1, 0, 0], [0, 1, 0], [0, 0, 0]],
}


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("name", MATRICES)
def test_matrices(name, boundary):
    rng = np.random.default_rng([len(name), len(boundary)])
    x = noise((18, 20))
    x[7, 9] = np.nan
    for method in ("nearest", rng.choice(METHODS[1:])):
        options = {"axes": (0, 1), "method": method, "boundary": boundary, "fill": 2.5}
        assert_as_in_memory("warp", unevenly(x, rng), MATRICES[name], (16, 21), **options)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("method", ["linear", "bspline4"])
@pytest.mark.parametrize("name", ["identity", "turn", "ties", "shrink", "wild", "horizon"])
def test_derivatives(name, method):
    rng, x = np.random.default_rng(len(name)), noise((18, 20))
    x[7, 9] = np.nan
    for boundary, derivative in (("constant", (1, 0)), (("wrap", "edge"), (2, 1))):
        options = {"method": method, "boundary": boundary, "derivative": derivative, "fill": 2.5}
        assert_as_in_memory("warp", unevenly(x, rng), MATRICES[name], axes=(0, 1), **options)


def test_a_slope_along_the_edge_takes_nothing_from_a_nan_fill(monkeypatch):
    monkeypatch.setattr(graphs, "MODEST_WINDOW", 1)
    lazy, matrix = da.from_array(noise((30, 30)), 3), [[9, 0, -0.5], [0, 9, 0.3]]
    assert_as_in_memory("warp", lazy, matrix, (4, 4), derivative=(0, 1), fill=np.nan)


@pytest.mark.parametrize("count", [0, 3])
@pytest.mark.parametrize("chunks", [5, -1])
def test_one_image_under_many_matrices(count, chunks):
    matrices = MATRICES["turn"] + noise((count, 2, 3))
    lazy = da.from_array(noise((1, 12, 14, 2)), chunks)
    assert_as_in_memory("warp", lazy, matrices, (9, 8), axes=(1, 2), fill=(1, 2))


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("seed", range(25))
def test_random_ranks_channels_and_stacks(seed):
    rng = np.random.default_rng(seed)
    rank, is_stack = rng.integers(2, 4), seed % 3 == 0
    ndim = rank + is_stack + rng.integers(2)
    axes = tuple(np.sort(rng.permutation(range(is_stack, ndim))[:rank]).tolist())
    shape = [rng.choice([1, 2, 6, 9] if a in axes else [1, 3]) for a in range(ndim)]
    rows = rank + rng.integers(2)
    matrix = np.eye(rows, rank + 1) + rng.normal(0, 0.3, (*shape[:is_stack], rows, rank + 1))
    options = {"axes": axes, "method": METHODS[seed % 5], "boundary": BOUNDARIES[seed // 5]}
    assert_as_in_memory("warp", unevenly(noise(shape), rng), matrix, **options)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("method", ["nearest", "cubic"])
@pytest.mark.parametrize(
    ("source", "target", "fill"),
    [
        ("u1", None, 255),
        (">u2", None, 7),
        ("f2", None, 0.5),
        ("c8", None, 1j),
        ("u1", "f4", np.nan),
        ("f8", "c16", 2j),
    ],
)
def test_dtypes_and_fills(source, target, fill, method):
    lazy = da.from_array(noise((12, 14), source), 7)
    options = {"axes": (0, 1), "method": method, "fill": fill, "dtype": target}
    assert_as_in_memory("warp", lazy, MATRICES["turn"], **options)
    assert_as_in_memory("warp", lazy, MATRICES["horizon"], boundary="wrap", **options)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("dtype", [np.int64, bool])
def test_nearest_copies_exactly(dtype):
    x = (2**62 * (np.arange(81) % 2) + np.arange(81) % 3).reshape(9, 9).astype(dtype)
    assert_as_in_memory("warp", da.from_array(x, 4), MATRICES["turn"], method="nearest", fill=1)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("name", ["identity", "turn", "shrink", "far", "horizon"])
def test_dependencies(name, boundary):
    options = {"axes": (0, 1), "method": "cubic", "boundary": boundary}
    assert_reads_only_what_it_needs("warp", (30, 24), (10, 6), MATRICES[name], **options)


def test_dependencies_of_a_stack():
    matrices = np.array([MATRICES[name] for name in ("turn", "identity", "singular")])
    assert_reads_only_what_it_needs("warp", (3, 16, 16), (2, 4, 8), matrices, axes=(1, 2))


@pytest.mark.parametrize(
    ("matrix", "shape"),
    [([[3.1, 0.2, 0], [-0.2, 2.9, 5]], (40, 40)), ([[30, 1, 0], [2, 30, 0]], (4, 4))],
    ids=["tiles", "bins"],
)
def test_shrinking_keeps_tasks_small(monkeypatch, matrix, shape):
    monkeypatch.setattr(graphs, "MODEST_WINDOW", 1)
    lazy = da.random.default_rng(0).random((128, 128), chunks=16)
    result = pywarp.dask.warp(lazy, matrix, shape)
    # A window of four chunks' size, the chunks that it is cut from, and the tile.
    assert most_bytes_in_a_task(result) <= 9 * lazy.blocks[0, 0].nbytes
    assert_as_in_memory("warp", lazy, matrix, shape)


def test_a_terabyte_is_planned_without_visiting_its_points():
    lazy = da.ones((10**6, 10**6), dtype="u1", chunks=125_000)
    result = pywarp.dask.warp(lazy, [[0.8, -0.6, 3e5], [0.6, 0.8, -2e5]])
    assert len(result.dask) < 12 * lazy.npartitions


def test_spline3_needs_whole_spatial_axes():
    lazy = da.from_array(noise((3, 8, 9)), (2, -1, -1))
    matrices = MATRICES["turn"] + noise((3, 2, 3)) / 9
    assert_as_in_memory("warp", lazy, matrices, (20, 5), axes=(1, 2), method="spline3")
    with pytest.raises(pywarp.InvalidType, match=r"Hint: .*x.rechunk\({1: -1, 2: -1}\)"):
        pywarp.dask.warp(lazy.rechunk(4), matrices, axes=(1, 2), method="spline3")


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("matrix", [np.eye(2, 3), np.zeros((0, 2, 3))], ids=["one", "stack"])
def test_an_empty_batch(matrix):
    assert_as_in_memory("warp", da.ones((0, 6, 6), chunks=3), matrix, axes=(1, 2))


def test_later_changes_to_the_matrix_do_not_reach_the_graph():
    x, matrix = noise((6, 6)), np.eye(2, 3)
    result = pywarp.dask.warp(da.from_array(x, 3), matrix)
    matrix[:] = 0
    np.testing.assert_array_equal(result.compute(), x)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"matrix": da.ones((2, 3))}, "matrix.compute"),
        ({"matrix": np.full((2, 3), np.nan)}, "matrix is finite"),
        ({"shape": (4, 0)}, r"shape\[1\] >= 1"),
        ({"method": "box"}, "method in"),
        ({"boundary": "mirror"}, "boundary in"),
        ({"fill": -1}, "fill is a value of uint8"),
    ],
)
def test_refusals_come_before_computing(options, message):
    with pytest.raises(pywarp.InvalidType, match=message):
        pywarp.dask.warp(
            da.ones((4, 4), dtype="u1", chunks=2), **{"matrix": np.eye(2, 3), **options}
        )


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("method", ["nearest", "linear", *SPLINES[4:]])
@pytest.mark.parametrize("name", ["identity", "ties", "shrink"])
def test_b_splines_colours_and_mixed_boundaries(name, method):
    rng, x = np.random.default_rng(len(name)), noise((3, 18, 20, 4))
    options = {"axes": (1, 2), "method": method, "boundary": ("constant", "wrap")}
    for matrix in (MATRICES[name], [MATRICES[name]] * 3):
        for lazy in (unevenly(x, rng), da.from_array(x, (2, -1, -1, 3))):
            assert_as_in_memory("warp", lazy, matrix, (7, 9), **options, fill=noise((3, 4)))


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("matrix", [[[0.7, -3.2]], [[1, -2], [0.05, -1]]])
def test_one_axis(matrix):
    lazy = da.from_array(noise((2, 50)), (1, 7))
    assert_as_in_memory("warp", lazy, matrix, (60,), axes=(1,), method="bspline2", fill=(1, 2))

"""pywarp.dask: sample, deform, footprints and missing data, against the same calls in memory."""

import itertools

import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback
from dask.sizeof import sizeof

import pywarp
import pywarp.dask
from pywarp._adapters.dask import graphs
from tests.adapters.chunked import (
    assert_as_in_memory,
    assert_reads_only_what_it_needs,
    most_bytes_in_a_task,
    unevenly,
)
from tests.support.arrays import noise

BOUNDARIES = ["constant", "edge", "symmetric", "reflect", "wrap"]


def _geometry(rng, name, lengths, items, is_smooth):
    rank, outputs = len(lengths), tuple(rng.integers(2, 9 - len(lengths), len(lengths)).tolist())
    matrix = np.eye(rank + rng.integers(2), rank + 1) * rng.choice([1, 1, 2.7])
    matrix = matrix + rng.normal(0, 0.2, (*items[: rng.integers(2)], *matrix.shape))
    matrix[..., :rank, -1] += rng.normal(0, 2, rank)
    if name == "warp":
        return matrix, outputs
    if name == "sample" and not is_smooth:
        outputs = outputs[: rng.integers(rank + 1)] + (3,) * rng.integers(2)
    shape = (*items[: rng.integers(2) * (name == "deform")], rank, *outputs)
    listed = rng.normal(0, 0.15 if is_smooth else rng.choice([1, 9]), shape)
    if name == "sample" and is_smooth:
        listed += np.indices(outputs) * rng.choice([0.7, 2.3])
    if not is_smooth:
        listed = np.round(listed * 2) / 2 if rng.integers(2) else listed.astype("f4")
    if rng.integers(3) == 0:
        listed.flat[rng.integers(listed.size)] = rng.choice([np.nan, np.inf, 1e15][: 3 - is_smooth])
    listed = unevenly(listed, rng) if rng.integers(3) else listed
    if name == "deform":
        return listed, matrix if rng.integers(2) else None
    return (tuple(listed[a] for a in range(rank)) if rng.integers(2) else listed,)


def _holes(rng, x, method):
    """The image, and some keywords."""
    options = {"return_coverage": bool(rng.integers(2)), "min_valid": rng.choice([0.3, 0.71])}
    if rng.integers(2):
        options["nodata"] = x.flat[0]
        x = np.where(rng.random(x.shape) < 0.2, x.flat[0], x)
    if rng.integers(2):
        weights = rng.random([rng.choice([1, n]) for n in x.shape][rng.integers(2) :])
        weights = weights > 0.2 if method in ("cubic", "sum") or rng.integers(2) else weights
        options["weights"] = unevenly(weights, rng) if rng.integers(2) else weights
    lazy = unevenly(x, rng)
    masked = lazy.map_blocks(np.ma.masked_equal, x.flat[-1], meta=np.ma.array(x))
    return masked if rng.integers(3) == 0 else lazy, options


def check_a_random_call(seed):
    rng = np.random.default_rng(seed)
    name, feature = list(
        itertools.product(
            ["sample", "deform", "warp", "resize"], ["plain", "holes", "labels", "footprints"]
        )
    )[seed % 16]
    rank, is_stack = int(rng.integers(1, 4)), name in ("deform", "warp") and not rng.integers(3)
    ndim = rank + is_stack + rng.integers(2)
    axes = tuple(np.sort(rng.permutation(range(is_stack, ndim))[:rank]).tolist())
    shape = [rng.choice([1, 7, 16 - 2 * rank] if a in axes else [1, 3]) for a in range(ndim)]
    options = {"axes": axes, "method": rng.choice(["nearest", "linear", "cubic"]).item()}
    has_footprint = feature == "footprints" or (feature != "plain" and rng.integers(3) == 0)
    if has_footprint:
        options.update(
            method=rng.choice(["linear", "cubic", "area", "sum"][: 2 if rank > 2 else 4]).item(),
            antialias=True,
        )
    if name == "resize":
        arguments = (tuple(rng.integers(1, 20, rank).tolist()),)
    else:
        arguments = _geometry(rng, name, [shape[a] for a in axes], (3,) * is_stack, has_footprint)
        options["boundary"] = tuple(rng.choice(BOUNDARIES, rank).tolist())
    x = (
        rng.integers(0, 4, shape) + 2**60 * (feature == "labels")
        if feature == "labels"
        else noise(shape, seed=seed)
    )
    lazy = unevenly(x, rng)
    if feature == "holes" or (feature != "plain" and rng.integers(2)):
        lazy, keywords = _holes(rng, x, options["method"])
        options.update(keywords)
    if rng.integers(2):
        options["fill"] = rng.integers(0, 4, [n for a, n in enumerate(shape) if a not in axes])
    assert_as_in_memory(name, lazy, *arguments, **options, labels=feature == "labels")


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("seed", range(64))
def test_random_calls(seed):
    check_a_random_call(seed)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("method", ["linear", "cubic", "sum", "nearest"])
def test_the_adjoint_under_weights(method):
    rng = np.random.default_rng(len(method))
    weights = rng.random((11, 1, 14))
    weights = unevenly(
        weights > 0.3 if method in ("cubic", "sum") else weights * (weights > 0.3), rng
    )
    gy = unevenly(noise((5, 2, 17), "f4"), rng)
    assert_as_in_memory("resize_backward", gy, (11, 2, 14), method=method, weights=weights)
    assert_as_in_memory("resize_backward", gy, (11, 2, 14), method=method, min_valid=0.2)


@pytest.mark.usefixtures("route")
def test_nearest_with_holes_on_four_axes():
    x = da.from_array(noise((4, 5, 6, 4), "u1") % 5, 3)
    assert_as_in_memory("resize", x, (7, 3, 4, 5), method="nearest", nodata=2, fill=9)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("options", [{"method": "sum"}, {"antialias": True}])
def test_longitudes_that_jump_leave_no_seam(options):
    rows, columns = np.indices((5, 16)) * 2.5
    coords = da.from_array(np.stack([rows, (columns + rows / 3 + 17.2) % 40]), (2, 3, 7))
    x = da.from_array(noise((12, 40)), 6)
    assert_as_in_memory("sample", x, coords, boundary=("edge", "wrap"), **options)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("options", [{"method": "area"}, {"antialias": True}])
def test_footprints_at_a_horizon(options):
    x, matrix = da.from_array(noise((9, 8)), 4), [[1, 0.2, -3], [0.3, 1, -6], [0.13, 0.21, -1]]
    assert_as_in_memory("warp", x, matrix, **options, boundary="edge")
    assert_as_in_memory("deform", x, noise((2, 9, 8)) / 9, matrix, **options, boundary="edge")


def test_nearest_rounds_before_the_window_moves_it():
    x = da.from_array(noise((40,)), 4)
    assert_as_in_memory(
        "sample", x, [[-2.0, 0.49999999999999994]], method="nearest", boundary="wrap"
    )


def test_coordinates_that_broadcast_and_none_at_all():
    x = da.from_array(noise((20, 30, 2)), 7)
    rows = da.from_array(noise((9, 1)) * 20, 4)
    result = pywarp.dask.sample(x, (rows, np.arange(40) / 1.5), axes=(0, 1))
    assert result.chunks[0] == (4, 4, 1)
    assert_as_in_memory("sample", x, (rows, np.arange(40) / 1.5), axes=(0, 1))
    assert_as_in_memory("sample", x, np.ones((2, 0)), axes=(0, 1), nodata=0, return_coverage=True)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("boundary", ["constant", "reflect", "wrap"])
@pytest.mark.parametrize("method", ["nearest", "cubic"])
def test_a_task_reads_only_the_chunks_that_its_positions_touch(method, boundary):
    rng, options = np.random.default_rng(0), {"method": method, "boundary": boundary}
    scattered = da.from_array(rng.uniform(-9, 39, (2, 12)), (1, 4))
    assert_reads_only_what_it_needs("sample", (30, 24), (10, 6), scattered, **options)
    field = da.from_array(np.round(rng.normal(0, 0.4, (2, 20, 24)) + 4), (2, 10, 8))
    assert_reads_only_what_it_needs("deform", (30, 24), (10, 6), field, **options)


def test_scattered_points_keep_tasks_small(monkeypatch):
    monkeypatch.setattr(graphs, "MODEST_WINDOW", 1)
    x, coords = da.random.default_rng(0).random((256, 256), chunks=32), noise((2, 200)) % 1 * 255
    assert most_bytes_in_a_task(pywarp.dask.sample(x, coords)) <= 4 * x.blocks[0, 0].nbytes


def test_the_call_computes_the_positions_alone_and_notices_if_they_change():
    calls = []

    def unrepeatable(chunk):
        calls.append(chunk)
        return chunk + len(calls)

    x, coords = (
        da.zeros(shape, chunks=4).map_blocks(unrepeatable, meta=np.ones(0)) for shape in (8, (1, 3))
    )
    pywarp.dask.sample(x.rechunk(-1), coords)
    assert not calls
    result = pywarp.dask.sample(x, coords)
    assert [chunk.shape for chunk in calls] == [(1, 3)]
    with pytest.raises(pywarp.InvalidType, match="the same positions"):
        result.compute()


def test_bad_weights_are_refused_when_they_are_known():
    x = da.ones((4, 4), chunks=2)
    with pytest.raises(pywarp.InvalidType, match="not negative"):
        pywarp.dask.resize(x, (3, 3), weights=-np.ones(4))
    with pytest.raises(pywarp.InvalidType, match="not negative"):
        pywarp.dask.resize(x, (3, 3), weights=-x).compute()


@pytest.mark.parametrize("channels", [1, 2])
def test_positions_do_not_wait_unseen_in_memory(channels):
    """One chunk of channels keeps none between tasks. Several share them, and Dask can see it."""
    x = da.ones((channels, 40, 40), dtype="u1", chunks=(1, 20, 20))
    line = da.linspace(0, 39, 400, chunks=200)
    y, sizes = pywarp.dask.sample(x, (line[:, None], line), axes=(1, 2)), []
    with Callback(posttask=lambda _, result, *__: sizes.append(sizeof(result))):
        assert y.min().compute(scheduler="sync") == 1
    assert (max(sizes) >= 2 * 8 * 200**2) == (channels > 1)


@pytest.mark.parametrize("image_chunks", [(1, 30, 30), (2, 9, 11)])
@pytest.mark.parametrize("points", [-1, 13])
def test_each_component_in_a_chunk_of_its_own(image_chunks, points):
    x, fields = noise((2, 30, 30)), 3 * noise((2, 2, 30, 30))
    image = da.from_array(x, image_chunks)
    for field in (fields, fields[1]):
        lazy = da.from_array(field, (*[1] * (field.ndim - 2), points, points))
        y = pywarp.dask.deform(image, lazy, axes=(1, 2)).compute()
        np.testing.assert_allclose(y, pywarp.deform(x, field, axes=(1, 2)), atol=1e-12)

"""The vector kernels for missing data and labels, and the footprints engine on threads."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pywarp

from ..support import reference
from ..support.arrays import LAYOUTS, RESIZE_METHODS, noise, smooth, turn
from ..support.routes import taking

pytestmark = pytest.mark.cpu_only

SHAPES = {1: (1300,), 2: (37, 70), 3: (12, 11, 35)}


@pytest.mark.parametrize("rank", SHAPES)
@pytest.mark.parametrize("method", ["nearest", "linear", "cubic", "lanczos3"])
@pytest.mark.parametrize("dtype", ["f4", ">f4", "f8", "u1", "i2", "i4"])
def test_holes_by_vectors(pw, rank, method, dtype):
    shape, rng = SHAPES[rank], np.random.default_rng(rank)
    x = rng.integers(1, 100, shape).astype(dtype)
    x[rng.random(shape) < 0.1] = 0
    mask, weights = rng.random(shape) < 0.1, rng.random(shape) < 0.9
    if method in ("nearest", "linear"):
        weights = (weights * rng.uniform(1, 9, shape)).astype(rng.choice(["u1", "f4", "f8"]))
    field, matrix = noise((rank, *shape), "f4"), turn(rank, 0.1, 0.93, -1.1)
    w, layout = weights * (x != 0) * ~mask, LAYOUTS[rng.choice(["c", "fortran", "reversed"])]
    for name, geometry in ("warp", [matrix]), ("deform", [field, matrix]):
        sums, covered, valid = (
            getattr(reference, name)(image, *geometry, method=method)
            for image in (1.0 * w * x, w, w > 0)
        )
        with taking("footprints"):
            y = getattr(pw, name)(
                np.ma.MaskedArray(layout(x), mask),
                *geometry,
                method=method,
                nodata=0,
                weights=weights,
            )
        sure = abs(valid - 0.5) > 1e-4
        assert_array_equal(y.mask[sure], valid[sure] < 0.5)
        exact = (sums / np.where(covered, covered, 1))[~y.mask]
        if y.dtype.kind != "f":
            exact = np.clip(exact, np.iinfo(dtype).min, None)
        # A position may be off by 1e-5, on weights of up to 9 over half a kernel of weight 1.
        allowed = 100 * 18e-5 + np.where(abs(exact) < 1, 1, 0.5) * (y.dtype.kind != "f")
        assert (abs(y.compressed() - exact) <= allowed).all()


@pytest.mark.parametrize("rank", SHAPES)
@pytest.mark.parametrize("dtype", ["u1", "u2", "i4", "i8", "f4"])
def test_labels_by_vectors(pw, rank, dtype):
    shape = SHAPES[rank]
    x, coords = (np.indices(shape).sum(0) // 9 % 4).astype(dtype), smooth(shape, shape)
    with taking("footprints"):
        y = pw.sample(x, coords, labels=True, fill=2)
    totals = np.array([reference.sample(x == v, coords, fill=v == 2) for v in range(4)])
    assert_array_equal(y, (totals >= totals.max(0) - 1e-6).argmax(0))


@pytest.mark.parametrize(
    "options", [{"method": "area"}, {"antialias": True}, {"min_valid": 0.5}], ids=str
)
def test_any_number_of_threads_gives_the_same_bits(set_threads, options):
    x, results = noise((300, 400), "f4"), []
    for count in 1, 2, 5:
        set_threads(count)
        y = pywarp.warp(x, turn(2, 0.3, 1.3), **options)
        results.append([y, pywarp.warp_backward(x, x.shape, turn(2, 0.3, 1.3), **options)])
    assert_allclose(results[1:], [results[0]] * 2, rtol=0)


def _medium_call(rng):
    rank, method = rng.choice([1, 2, 2, 2, 3]), rng.choice([*RESIZE_METHODS, "area", "sum"])
    rank = min(rank, 2) if method in ("area", "sum") else rank
    old, new = (tuple(rng.integers(n // 2, n + 1) for n in SHAPES[rank]) for _ in range(2))
    axes, kind = tuple(range(rank)), rng.choice(["resize", "warp", "warp", "deform"])
    x = np.indices((*old, rng.choice([1, 1, 2]))).sum(0) // 5 % 7 + 1
    options = {"axes": axes, "method": method, "antialias": rng.random() < 0.7, "fill": 3}
    matrix = np.eye(rank + 1)
    matrix[:rank] = turn(rank, rng.choice([0, 0.4]), rng.uniform(0.2, 2.2), -2.3)
    matrix[:, 0] *= rng.choice([1, 0.6, -1])
    matrix[rank, :rank] = rng.choice([0, 0, 2e-4])
    geometry = {"resize": [new], "warp": [matrix, new], "deform": [noise((rank, *new)) / 5, matrix]}
    if kind != "resize":
        options["boundary"] = rng.choice(["constant", "constant", "edge", "wrap"])
    if rng.random() < 0.5:
        options |= {"nodata": 2, "weights": rng.random((*old, 1)) < 0.9, "min_valid": 0.3141}
    if rng.random() < 0.3:
        options["labels"] = True
    else:
        x, options["dtype"] = np.where(x == 2, 2, x + rng.random(x.shape)), rng.choice(["f4", "f8"])
    x = x.astype(options.get("dtype", rng.choice(["u1", "i2", "i8"])), order=rng.choice(["C", "F"]))
    return lambda: getattr(pywarp, kind)(x, *geometry[kind], **options)


@pytest.mark.parametrize("batch", range(3))
def test_vectors_agree_with_the_plain_loops(pw, batch):
    """Those are held to the dense reference, on images too small for most windows to be inside."""
    isa = pywarp._cpu.current_isa()
    with taking("footprints"):
        for number in range(60):
            run = _medium_call(np.random.default_rng([batch, number]))
            pywarp._cpu.use_isa("generic")
            expected = run()
            pywarp._cpu.use_isa(isa)
            # Values are under 8, over a coverage of 0.3 or more; a sum has up to five pixels.
            assert_allclose(run(), expected, atol=2e-10 if expected.itemsize == 8 else 2e-4)


@pytest.mark.parametrize("dtype", ["f4", ">f4", "f2", "u1", "i2"])
@pytest.mark.parametrize("layer", ["none", "mask", "weights"])
@pytest.mark.parametrize("boundary", ["constant", "reflect"])
def test_linear_on_a_plane(pw, dtype, layer, boundary):
    shape, rng = (37, 64), np.random.default_rng(0)
    nodata, w = np.nan if dtype == "f4" else 0, rng.random(shape) < 0.8
    x = np.where(w, rng.integers(1, 100, shape), nodata).astype(dtype)
    hidden = (rng.random(shape) < 0.2) & (layer != "none")
    image, w = np.ma.MaskedArray(x, hidden) if layer == "mask" else x, w & ~hidden
    options = {"nodata": nodata, "weights": ~hidden if layer == "weights" else None}
    tilted, coords = np.vstack([turn(2, 0.2, 1.2, -9), [1e-3, 0, 1]]), smooth(shape, (20, 48))
    coords[:, 3, 4:7] = np.nan, 1e30, -7
    for name, geometry in ("warp", turn(2, 0.5, 1.3, -4.1)), ("warp", tilted), ("sample", coords):
        plain = functools.partial(getattr(reference, name), boundary=boundary)
        sums, covered = (np.nan_to_num(plain(own, geometry)) for own in (np.where(w, x, 0), w))
        y, coverage = getattr(pw, name)(
            image, geometry, boundary=boundary, **options, return_coverage=True, dtype="f4"
        )
        sure, expected = abs(covered - 0.5) > 1e-4, np.where(covered >= 0.5, covered, 0)
        assert_allclose(coverage[sure], expected[sure], atol=2e-5)
        expected = np.where(expected, sums / np.maximum(covered, 0.1), nodata)
        assert_allclose(np.asarray(y)[sure], expected[sure], atol=100 * 4e-5)

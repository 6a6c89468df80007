"""Backward passes against their own forward pass: adjoint identities and finite differences."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ..support import reference
from ..support.arrays import (
    BOUNDARIES,
    GRID_MODES,
    METHODS,
    PADDING_MODES,
    RESIZE_METHODS,
    boxes,
    noise,
    scattered,
    turn,
)
from ..support.calls import DIFFERENTIABLE, OPERATORS, call
from ..support.compare import check

FLAGS = (False, True)
BATCH = noise((2, 3, 7, 9))


def _each(forward, **choices):
    for values in itertools.product(*choices.values()):
        yield forward.replace(**dict(zip(choices, values, strict=True)))


def _sample_calls():
    for lengths, dtype in [((6,), "f8"), ((5, 2), "c16"), ((3, 1, 4), "f8")]:
        x, axes = noise((*lengths, 2), dtype), range(len(lengths))
        yield call("sample", x=x, coords=scattered(lengths, 19), axes=tuple(axes))


def _warp_calls():
    projective = np.vstack([turn(2, 0.3, 1.1, -0.83), [0.013, -0.021, 1.1]])
    yield call("warp", x=BATCH, matrix=np.array([projective, projective + 0.0123]), axes=(2, 3))
    yield call("warp", x=noise((4, 5, 3), "c16"), matrix=turn(3, 0.7, 1.2, -0.31), shape=(3, 4, 5))


def _deform_calls():
    projective = np.vstack([turn(2, 0.3, 1.1, -0.83), [0.013, -0.021, 1.1]])
    stack, fields = np.array([projective, projective + 0.0123]), 2 * noise((2, 2, 5, 6))
    yield call("deform", x=BATCH, field=fields, matrix=projective, axes=(2, 3))
    yield call("deform", x=BATCH[:1], field=fields[0], matrix=stack, axes=(2, 3))
    yield call("deform", x=noise((4, 5, 3), "c16"), field=2 * noise((3, 3, 4, 5)))


def _calls(operator):
    """float64 calls with every option. No position is on a kink."""
    rois = boxes(BATCH.shape, 6, largest=1.3)
    rois[0, 1:], rois[1, 3:] = rois[0, [3, 4, 1, 2]], rois[1, 1:3] + 0.3  # inverted, and tiny
    regions = {
        "x": BATCH,
        "rois": rois * [1, 2, 2, 2, 2],
        "output_shape": (3, 4),
        "spatial_scale": 0.5,
    }
    if operator == "resize":
        forward = call(operator, x=noise((11, 2, 5, 4), "c16"), shape=(3, 13, 1), axes=(0, 2, 3))
        yield from _each(forward, method=RESIZE_METHODS[:-1], antialias=FLAGS, align_corners=FLAGS)
        yield forward.replace(method="area")
    elif operator == "resize_images":
        forward = call(operator, x=BATCH, output_shape=(12, 4))
        yield from _each(forward, mode=GRID_MODES[:2], align_corners=FLAGS)
    elif operator == "shift":
        yield from _each(
            call(operator, x=noise((2, 20, 5, 6))), ksize=[3, (1, 5)], dilate=[1, (-2, 3)]
        )
    elif operator == "assemble_2d":
        yield from _each(call(operator, x=noise((2, 20, 5, 7))), ksize=[1, 2, 3])
    elif operator in ("sample", "warp", "deform"):
        makers = {"sample": _sample_calls, "warp": _warp_calls, "deform": _deform_calls}
        for forward in makers[operator]():
            yield from _each(forward, method=METHODS, boundary=BOUNDARIES)
    elif operator == "grid_sample":
        for x, grid in [
            (BATCH, noise((2, 3, 5, 2))),
            (noise((1, 2, 3, 4, 2)), noise((1, 2, 3, 2, 3))),
        ]:
            forward = call(operator, x=x, grid=1.6 * grid)
            yield from _each(
                forward, mode=GRID_MODES, padding_mode=PADDING_MODES, align_corners=FLAGS
            )
    elif operator == "roi_warping":
        yield call(operator, **regions, round_corners=False)
    elif operator == "roi_align":
        yield from _each(call(operator, **regions), sampling_ratio=[-1, 1, 3], aligned=FLAGS)
    else:
        ys, xs = scattered((5, 6), (3, 7), margin=8)
        yield from _each(
            call(operator, im=None, xs=xs, ys=ys), im=[noise((5, 6)), noise((5, 6, 3), "c16")]
        )


def _assert_adjoint(module, forward):
    y = forward.run(module)
    gy = noise(y.shape, y.dtype, seed=1)
    gx = forward.adjoint(gy).run(module)
    # Either side sums terms of about 1, or 16 an axis for a second derivative, and their roundings
    # grow as the root of their number: 1e-14 is 100 roundings each.
    order = np.sum(forward.arguments.get("derivative", 0))
    tolerance = 1e-14 * np.sqrt(y.size) * 4.0**order
    left, right = np.vdot(forward.first, gx), np.vdot(y, gy)
    assert_allclose(left, right, 0, tolerance, equal_nan=False, err_msg=repr(forward))


def _assert_differences(module, forward):
    """Along a random direction, so that each entry of the gradient counts.

    Each of some 400 outputs is rounded by 1e-15, which the step magnifies to 1e-8: 2e-7 in all.
    """
    if "boundary" in forward.arguments:
        forward = forward.replace(fill=0.6 - 0.3j if forward.first.dtype.kind == "c" else 0.6)
    y, step, gradients = forward.run(module), 1e-7, {}
    gy = noise(y.shape, y.dtype, seed=1)
    for one in forward.family(gy)[2:]:
        names, found = one.differentiated, one.run(module)
        gradients.update(zip(names, found if len(names) > 1 else [found], strict=True))
    for name, gradient in gradients.items():
        direction = noise(gradient.shape, seed=2)
        if name == "rois":
            assert not gradient[:, 0].any()
            direction[:, 0] = 0
        ahead, behind = (
            forward.replace(**{name: forward.arguments[name] + h * direction}).run(module)
            for h in (step, -step)
        )
        slope = np.vdot(gy, ahead - behind).real / (2 * step)
        assert_allclose(
            np.vdot(gradient, direction), slope, 1e-6, 1e-6, equal_nan=False, err_msg=repr(forward)
        )


def _assert_derivatives(module, method):
    """Each order against the difference quotient of the order below."""
    step = 1e-6  # magnifies roundings of 1e-13, in derivatives of up to 100, to 1e-7
    for forward in _sample_calls():
        coords = forward.arguments["coords"]
        units = np.eye(len(coords), dtype=int)
        all_orders = [orders for orders in np.ndindex((3,) * len(coords)) if any(orders)]
        for orders, boundary in zip(
            all_orders * 3, itertools.cycle(BOUNDARIES[::-1]), strict=False
        ):
            unit = units[np.flatnonzero(orders)[-1]]
            one = forward.replace(method=method, boundary=boundary, fill=0.6, derivative=orders)
            ahead, behind = (
                one.replace(coords=coords + h * unit[:, None], derivative=orders - unit).run(module)
                for h in (step, -step)
            )
            assert_allclose(
                one.run(module), (ahead - behind) / (2 * step), 1e-6, 1e-6, err_msg=repr(one)
            )
            _assert_adjoint(module, one.replace(fill=0))


@pytest.mark.parametrize("operator", OPERATORS)
def test_adjoint_identity(pw, operator):
    for forward in _calls(operator):
        _assert_adjoint(pw, forward)


@pytest.mark.parametrize("operator", DIFFERENTIABLE)
def test_finite_differences(pw, operator):
    for forward in _calls(operator):
        _assert_differences(pw, forward)


@pytest.mark.parametrize("method", METHODS)
def test_derivative_option(pw, method):
    _assert_derivatives(pw, method)


@pytest.mark.parametrize("operator", OPERATORS)
def test_the_reference_has_exact_gradients(operator):
    for forward in _calls(operator):
        _assert_adjoint(reference, forward)
        if operator in DIFFERENTIABLE:
            _assert_differences(reference, forward)


@pytest.mark.parametrize("method", METHODS)
def test_the_reference_has_exact_derivatives(method):
    _assert_derivatives(reference, method)


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("method", ["linear", "cubic", "cubic_sharp", "lanczos3"])
def test_kinks_take_the_right_hand_derivative(pw, method, boundary):
    # A one-sided quotient is off by half the step times the next derivative, which is under 200.
    x, whole, step = noise(5), np.arange(-7.0, 12)[None], 1e-7
    options = {"method": method, "boundary": boundary, "fill": 0.5}
    slopes = []
    for order in (0, 1):
        at, beyond = (pw.sample(x, whole + h, derivative=order, **options) for h in (0, step))
        slopes.append((beyond - at) / step)
        assert_allclose(pw.sample(x, whole, derivative=order + 1, **options), slopes[-1], 0, 1e-5)
    assert_allclose(
        pw.sample_backward_coords(np.ones(19), x, whole, **options)[0], slopes[0], 0, 1e-5
    )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_kinks_under_a_matrix_a_grid_and_a_box(pw, dtype):
    x = np.array([[[[1, 2, 4, 8, 16]]]], dtype)
    one = np.ones((1, 1, 1, 1), dtype)
    for column, slope in enumerate([1, 2, 4, 8, 0]):
        matrix = [[1, 0, 0], [0, 1, column - 1e-12]]
        assert pw.warp_backward_matrix(one, x, matrix, axes=(2, 3), boundary="edge")[1, 2] == slope
        grid = np.array([[[[column / 2 - 1, 0]]]])
        assert (
            pw.grid_sample_backward_grid(one, x, grid, "bilinear", "border", True)[0, 0, 0, 0]
            == 2 * slope
        )
        gradient = pw.roi_warping_backward_rois(one, x, [[0, column, 0, column, 0]])
        assert_array_equal(gradient, [[0, slope, 0, 0, 0]])
        gradient = pw.roi_align_backward_rois(one, x, [[0, column, 0, column + 1, 1]], aligned=True)
        assert_array_equal(gradient, [[0, slope / 2, 0, slope / 2, 0]])


def test_box_gradient_passes_through_the_rounding(pw):
    rois, gy = boxes(BATCH.shape, 5), noise((5, 3, 4, 4))
    expected = pw.roi_warping_backward_rois(gy, BATCH, np.rint(rois), round_corners=False)
    assert expected.any()
    assert_allclose(pw.roi_warping_backward_rois(gy, BATCH, rois), expected, 1e-12)


@pytest.mark.parametrize("operator", DIFFERENTIABLE)
def test_a_zero_in_gy_masks_a_nan_output(pw, operator):
    for forward in _calls(operator):
        if forward.arguments.get("method") == "spline3":
            continue
        x = forward.first.copy()
        weights = forward.adjoint(np.ones(forward.run(reference).shape)).run(reference)
        x.flat[np.abs(weights).argmax()] = np.nan  # a pixel that is read
        y = forward.on(x).run(reference)
        assert np.isnan(y).any() == weights.any()
        gy = noise(y.shape, y.dtype) * ~np.isnan(y)
        check(pw, forward.on(x).gradient(gy), forward.gradient(gy).run(reference))


@pytest.mark.large
def test_sums_over_many_points_are_kept_in_float64(pw):
    x = np.tile(np.float32([0, 1]), (2, 1))
    gy = np.full((1500, 1500), 0.1, "f4")
    # 3e-7 is five float32 roundings, of one term; a running float32 sum is off by a percent.
    gradient = pw.warp_backward_matrix(gy, x, [[0, 0, 0.5], [0, 0, 0.5]])
    assert_allclose(gradient[1, 2], gy.sum(dtype="f8"), 3e-7)
    gradient = pw.roi_warping_backward_rois(gy[None, None], x[None, None], [[0, 0, 0, 1, 1]])
    assert_allclose(gradient[0, 1] + gradient[0, 3], gy.sum(dtype="f8"), 3e-7)

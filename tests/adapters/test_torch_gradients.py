"""pywarp.torch: first and second derivatives."""

import itertools

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.autograd import grad, gradcheck, gradgradcheck

import pywarp
import pywarp.torch
from tests.adapters.cases import (
    AFFINE,
    CALLS,
    DEFORM,
    FOOTPRINTS,
    GRID,
    HOLES,
    SAMPLE,
    TWICE_DIFFERENTIABLE,
    WARP,
    arrays_of,
    random,
    random_complex,
)
from tests.support.calls import call

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # PyTorch's decompositions
BOTH_MODES = {"check_forward_ad": True, "fast_mode": True}
BOTH_ORDERS = {"check_fwd_over_rev": True, "fast_mode": True}


def as_function(case):
    """The call as a function of all its arrays, and those as leaves."""
    arrays, with_arrays = arrays_of(case)

    def function(*tensors):
        on_tensors = with_arrays(*tensors)
        if "rois" in case.arguments:  # finite differences must leave the batch index whole
            index = torch.tensor(case.arguments["rois"][:, :1])
            on_tensors = on_tensors.replace(rois=torch.cat([index, tensors[1][:, 1:]], 1))
        return on_tensors.run(pywarp.torch)

    return function, [torch.tensor(array, requires_grad=True) for array in arrays]


def gradients(case, gy, create_graph):
    function, leaves = as_function(case)
    found = grad(function(*leaves), leaves, torch.tensor(gy), create_graph=create_graph)
    return [gradient.detach().resolve_conj().numpy() for gradient in found]


def assert_both_routes_agree(case, gy):
    """A fused kernel gives the gradient by geometry; under create_graph, a composition does."""
    for fused, composed in zip(gradients(case, gy, False), gradients(case, gy, True), strict=True):
        assert np.isfinite(fused).all()
        assert_allclose(composed, fused, atol=1e-10)


@pytest.mark.parametrize("name", CALLS)
def test_gradcheck_and_gradgradcheck_by_image(name):
    function, (x, *geometry) = as_function(CALLS[name])
    assert gradcheck(function, (x, *geometry), check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(function, (x, *(tensor.detach() for tensor in geometry)), **BOTH_ORDERS)


@pytest.mark.parametrize("name", ["resize", "sample_nearest", "sample_bilinear", "sample_lanczos"])
def test_complex_images(name):
    assert gradcheck(*as_function(CALLS[name].on(random_complex(*CALLS[name].first.shape))))


@pytest.mark.parametrize("name", TWICE_DIFFERENTIABLE)
def test_gradgradcheck_by_image_and_geometry(name):
    case = TWICE_DIFFERENTIABLE[name]
    torch.manual_seed(0)
    assert gradcheck(*as_function(case), **BOTH_MODES)
    assert gradgradcheck(*as_function(case), **BOTH_ORDERS)
    assert_both_routes_agree(case, case.run(pywarp) + 1)


@pytest.mark.parametrize("name", HOLES)
def test_the_quotient_is_differentiated_by_image_geometry_and_weights(name):
    torch.manual_seed(0)
    assert gradcheck(*as_function(HOLES[name]), **BOTH_MODES)
    assert gradgradcheck(*as_function(HOLES[name]), **BOTH_ORDERS)


def test_a_hole_reaches_no_gradient_and_a_background_none_by_position():
    x, at = random(6, 6).astype("f4"), random(2, 40, low=0, high=5).astype("f4")
    x = np.where(random(6, 6, seed=1) > 0.5, np.nan, np.round(x * 64) / 64)
    case = call("sample", x=x, coords=at, nodata=np.nan)
    gy = random(40).astype("f4")
    gx, by_position = gradients(case, gy, False)
    assert_allclose(gx, pywarp.sample_backward(gy, x.shape, at, weights=x == x), atol=1e-6)
    assert np.isnan(case.run(pywarp)).any()
    assert_allclose(gradients(case.on(x + 2**16), gy, False)[1], by_position, atol=1e-6)


def test_a_weight_of_zero_has_its_derivative_from_the_right():
    weights = torch.tensor([1.0, 0.0], requires_grad=True)
    for value, expected in ((5.0, 1.0), (np.nan, 0.0)):
        y = pywarp.torch.sample(torch.tensor([2.0, value]), [[0.25]], weights=weights)
        assert (y.item(), grad(y, weights)[0].tolist()) == (2, [0, expected])


@pytest.mark.parametrize("name", ["warp projective stack", "deform affine", "grid reflection"])
def test_every_way_to_a_hessian_agrees(name):
    function, leaves = as_function(TWICE_DIFFERENTIABLE[name])
    every = tuple(range(len(leaves)))

    def loss(*tensors):
        return function(*tensors).sin().sum()

    expected = torch.autograd.functional.hessian(loss, tuple(leaves))
    assert expected[1][1].any()
    for outer, inner in itertools.product((torch.func.jacrev, torch.func.jacfwd), repeat=2):
        torch.testing.assert_close(outer(inner(loss, every), every)(*leaves), expected)


def test_a_derivative_can_be_differentiated():
    assert gradcheck(*as_function(SAMPLE.replace(method="cubic", derivative=(1, 1))))
    assert gradcheck(*as_function(WARP.replace(derivative=(0, 1))))
    assert gradcheck(*as_function(DEFORM.replace(matrix=AFFINE, derivative=(1, 0))))


@pytest.mark.parametrize(
    "case",
    [
        WARP.replace(matrix=np.eye(2, 3) - 1e-12, method="linear"),
        WARP.replace(matrix=np.vstack([AFFINE, [1, 1, -2]]), axes=(0, 1), boundary="edge"),
        WARP.replace(matrix=np.vstack([AFFINE, [1, 1, -2]]), axes=(0, 1), boundary="wrap"),
        GRID.replace(grid=np.full((2, 1, 1, 2), -0.5 - 1e-12), mode="bilinear"),
        SAMPLE.replace(coords=np.array([[np.nan, 1.5, np.inf], [0.5, 0.5, 0.5]])),
        DEFORM.replace(field=np.array([[[np.nan, 1.5, np.inf]], [[0.5] * 3]]), matrix=AFFINE),
    ],
    ids=["snapped", "horizon", "periodic horizon", "snapped grid", "not finite", "a field"],
)
def test_kinks_and_undefined_positions(case):
    assert_both_routes_agree(case, random(*case.run(pywarp).shape))


def test_a_zero_gradient_masks_nan():
    x = random(6, 6)
    x[2, 2] = np.nan
    case = WARP.replace(x=x, shape=(6, 6), method="linear", fill=np.nan)
    assert_both_routes_agree(case, np.isfinite(case.run(pywarp)).astype(float))


def test_second_derivatives_ignore_an_undefined_position():
    case = SAMPLE.replace(method="cubic", coords=np.array([[np.nan, 1.3], [0.5, 0.6]]))
    torch.manual_seed(0)
    assert gradgradcheck(*as_function(case))


def test_derivative_by_a_gradient_of_zero():
    """PyTorch's jvp differentiates the backward pass at gy = 0, which masking must not spoil."""
    function, leaves = as_function(WARP)
    x, matrix = (leaf.detach() for leaf in leaves)
    step = torch.tensor(random(2, 3))
    _, slope = torch.autograd.functional.jvp(lambda m: function(x, m), matrix, step)
    difference = function(x, matrix + 1e-6 * step) - function(x, matrix - 1e-6 * step)
    assert_allclose(slope, difference / 2e-6, atol=1e-6)


def test_torch_func_grad():
    function, leaves = as_function(WARP)
    found = torch.func.grad(lambda *inputs: function(*inputs).sum(), (0, 1))(*leaves)
    torch.testing.assert_close(found, grad(function(*leaves).sum(), leaves))


@pytest.mark.parametrize("create_graph", [False, True])
def test_an_empty_batch(create_graph):
    case = GRID.replace(x=np.ones((0, 2, 3, 3)), grid=np.ones((0, 1, 1, 2)))
    found = gradients(case, np.ones((0, 2, 1, 1)), create_graph)
    assert [gradient.shape for gradient in found] == [(0, 2, 3, 3), (0, 1, 1, 2)]


@pytest.mark.parametrize("name", ["roi_warping", "roi_align"])
def test_a_second_derivative_that_is_not_offered_raises(name):
    function, leaves = as_function(CALLS[name])
    (first,) = grad(function(*leaves).sum(), leaves[1], create_graph=True)
    for leaf in leaves:
        with pytest.raises(NotImplementedError, match=f"{name} cannot differentiate its gradient"):
            grad(first.sum() + leaf.sum(), leaf, retain_graph=True)
    for outer, inner in itertools.product((torch.func.jacrev, torch.func.jacfwd), repeat=2):
        with pytest.raises(NotImplementedError, match=f"{name} cannot differentiate its gradient"):
            outer(inner(function, 1), 1)(*leaves)


def test_a_third_derivative_raises():
    function, (x, coords) = as_function(SAMPLE.replace(method="cubic"))
    value = function(x, coords)
    for _ in range(2):
        (value,) = grad(value.sum(), coords, create_graph=True)
    with pytest.raises(NotImplementedError, match="at most 2 times along an axis"):
        grad(value.sum(), coords)


@pytest.mark.parametrize("name", FOOTPRINTS)
def test_footprints_have_a_gradient_only_by_the_image(name):
    function, (x, geometry) = as_function(FOOTPRINTS[name])
    assert gradcheck(function, (x, geometry.detach()), **BOTH_MODES)
    with pytest.raises(pywarp.InvalidType, match="a gradient by position"):
        function(x, geometry)
    with pytest.raises(pywarp.InvalidType, match="a gradient by position"):
        torch.func.jacfwd(function, 1)(x.detach(), geometry.detach())

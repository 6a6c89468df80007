"""pywarp.torch: first and second derivatives."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.autograd import grad, gradcheck, gradgradcheck

import pywarp
import pywarp.torch
from tests.adapters.cases import AFFINE, CALLS, PROJECTIVE, random, random_complex
from tests.support.calls import call

_SAMPLE = call("sample", x=random(4, 2, 3), coords=random(2, 5, high=4), axes=(0, 2), fill=0.7)
_WARP = call("warp", x=random(4, 3), matrix=AFFINE, shape=(3, 2), method="cubic", fill=0.7)
_DEFORM = call("deform", x=random(4, 3), field=random(2, 3, 2), method="cubic", fill=0.7)
_STACK = _WARP.replace(x=random(2, 3, 2, 2), axes=(1, 2))
_GRID = CALLS["grid_sample"].replace(x=random(2, 1, 2, 5), grid=1.2 * random(2, 1, 3, 2))
TWICE_DIFFERENTIABLE = {
    **{
        f"sample {method} {boundary}": _SAMPLE.replace(method=method, boundary=boundary)
        for method, boundary in [
            ("nearest", "edge"),
            ("linear", "constant"),
            ("cubic", "symmetric"),
            ("cubic_sharp", "reflect"),
            ("lanczos3", "wrap"),
            ("lanczos3", "constant"),
            ("spline3", "constant"),
            ("spline3", "edge"),
            ("spline4", ("constant", "wrap")),
            ("bspline5", "edge"),
        ]
    },
    "sample broadcast": _SAMPLE.replace(coords=(random(2, 1, high=4), random(3, high=3))),
    "sample one point": call("sample", x=random(4), coords=np.array([1.3]), method="cubic"),
    "sample volume": call("sample", x=random(2, 3, 2), coords=random(3, 4, high=2)),
    "sample complex": _SAMPLE.replace(x=random_complex(4, 2, 3), fill=1j, method="cubic"),
    "sample real to complex": _SAMPLE.replace(dtype=np.complex128, fill=1j),
    "sample_bilinear": CALLS["sample_bilinear"],
    "sample_lanczos": CALLS["sample_lanczos"],
    "warp affine": _WARP,
    "warp projective": _WARP.replace(matrix=PROJECTIVE, axes=(0, 1)),
    "warp affine stack": _STACK.replace(matrix=AFFINE + random(2, 2, 3) / 9),
    "warp projective stack": _STACK.replace(matrix=PROJECTIVE + random(2, 3, 3) / 50),
    "warp of one axis": call("warp", x=random(5), matrix=PROJECTIVE[1:, 1:], method="bspline4"),
    "warp with a colour": _STACK.replace(fill=[[0.3, -2], [1, 5]]),
    "warp volume": call("warp", x=random(2, 3, 2), matrix=np.eye(3, 4) + random(3, 4) / 3),
    "warp complex": _WARP.replace(x=random_complex(4, 3), method="spline3"),
    "warp of one image": _STACK.replace(x=random(1, 3, 2, 2), matrix=AFFINE + random(2, 2, 3) / 9),
    "deform": _DEFORM,
    "deform affine": _DEFORM.replace(matrix=AFFINE),
    "deform stack of fields": CALLS["deform"],
    "deform stack of matrices": _DEFORM.replace(
        x=random(2, 4, 3), matrix=PROJECTIVE + random(2, 3, 3) / 50, axes=(1, 2)
    ),
    "grid zeros": _GRID,
    "grid border": _GRID.replace(mode="bilinear", padding_mode="border"),
    "grid reflection": _GRID.replace(padding_mode="reflection", align_corners=True),
    "grid volume": call("grid_sample", x=random(1, 1, 2, 3, 4), grid=random(1, 1, 2, 2, 3)),
}


def as_function(case):
    """The call as a function of all its arrays, and those as leaves."""
    leaves = []
    case.map_arrays(lambda array: leaves.append(torch.tensor(array, requires_grad=True)))

    def function(*tensors):
        remaining = iter(tensors)
        on_tensors = case.map_arrays(lambda _: next(remaining))
        if "rois" in case.arguments:  # finite differences must leave the batch index whole
            index = torch.tensor(case.arguments["rois"][:, :1])
            on_tensors = on_tensors.replace(rois=torch.cat([index, tensors[1][:, 1:]], 1))
        return on_tensors.run(pywarp.torch)

    return function, leaves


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
    assert gradcheck(function, (x, *geometry))
    assert gradgradcheck(function, (x, *(tensor.detach() for tensor in geometry)))


@pytest.mark.parametrize("name", ["resize", "sample_nearest", "sample_bilinear", "sample_lanczos"])
def test_complex_images(name):
    assert gradcheck(*as_function(CALLS[name].on(random_complex(*CALLS[name].first.shape))))


@pytest.mark.parametrize("name", TWICE_DIFFERENTIABLE)
def test_gradgradcheck_by_image_and_geometry(name):
    case = TWICE_DIFFERENTIABLE[name]
    torch.manual_seed(0)
    assert gradcheck(*as_function(case))
    assert gradgradcheck(*as_function(case))
    assert_both_routes_agree(case, case.run(pywarp) + 1)


def test_a_derivative_can_be_differentiated():
    assert gradcheck(*as_function(_SAMPLE.replace(method="cubic", derivative=(1, 1))))
    assert gradcheck(*as_function(_WARP.replace(derivative=(0, 1))))
    assert gradcheck(*as_function(_DEFORM.replace(matrix=AFFINE, derivative=(1, 0))))


@pytest.mark.parametrize(
    "case",
    [
        _WARP.replace(matrix=np.eye(2, 3) - 1e-12, method="linear"),
        _WARP.replace(matrix=np.vstack([AFFINE, [1, 1, -2]]), axes=(0, 1), boundary="edge"),
        _WARP.replace(matrix=np.vstack([AFFINE, [1, 1, -2]]), axes=(0, 1), boundary="wrap"),
        _GRID.replace(grid=np.full((2, 1, 1, 2), -0.5 - 1e-12), mode="bilinear"),
        _SAMPLE.replace(coords=np.array([[np.nan, 1.5, np.inf], [0.5, 0.5, 0.5]])),
        _DEFORM.replace(field=np.array([[[np.nan, 1.5, np.inf]], [[0.5] * 3]]), matrix=AFFINE),
    ],
    ids=["snapped", "horizon", "periodic horizon", "snapped grid", "not finite", "a field"],
)
def test_kinks_and_undefined_positions(case):
    assert_both_routes_agree(case, random(*case.run(pywarp).shape))


def test_a_zero_gradient_masks_nan():
    x = random(6, 6)
    x[2, 2] = np.nan
    case = _WARP.replace(x=x, shape=(6, 6), method="linear", fill=np.nan)
    assert_both_routes_agree(case, np.isfinite(case.run(pywarp)).astype(float))


def test_second_derivatives_ignore_an_undefined_position():
    case = _SAMPLE.replace(method="cubic", coords=np.array([[np.nan, 1.3], [0.5, 0.6]]))
    torch.manual_seed(0)
    assert gradgradcheck(*as_function(case))


def test_derivative_by_a_gradient_of_zero():
    """PyTorch's jvp differentiates the backward pass at gy = 0, which masking must not spoil."""
    function, leaves = as_function(_WARP)
    x, matrix = (leaf.detach() for leaf in leaves)
    step = torch.tensor(random(2, 3))
    _, slope = torch.autograd.functional.jvp(lambda m: function(x, m), matrix, step)
    difference = function(x, matrix + 1e-6 * step) - function(x, matrix - 1e-6 * step)
    assert_allclose(slope, difference / 2e-6, atol=1e-6)


def test_torch_func_grad():
    function, leaves = as_function(_WARP)
    found = torch.func.grad(lambda *inputs: function(*inputs).sum(), (0, 1))(*leaves)
    torch.testing.assert_close(found, grad(function(*leaves).sum(), leaves))


@pytest.mark.filterwarnings("ignore")  # the compiler's own
def test_torch_compile():
    def loss(x, matrix):
        return pywarp.torch.warp(2 * x, matrix, method="cubic").sin().sum()

    _, leaves = as_function(_WARP)
    compiled = torch.compile(loss, backend="eager")
    torch.testing.assert_close(grad(compiled(*leaves), leaves), grad(loss(*leaves), leaves))


@pytest.mark.parametrize("create_graph", [False, True])
def test_an_empty_batch(create_graph):
    case = _GRID.replace(x=np.ones((0, 2, 3, 3)), grid=np.ones((0, 1, 1, 2)))
    found = gradients(case, np.ones((0, 2, 1, 1)), create_graph)
    assert [gradient.shape for gradient in found] == [(0, 2, 3, 3), (0, 1, 1, 2)]


@pytest.mark.parametrize("name", ["roi_warping", "roi_align"])
def test_a_second_derivative_that_is_not_offered_raises(name):
    function, leaves = as_function(CALLS[name])
    (first,) = grad(function(*leaves).sum(), leaves[1], create_graph=True)
    for leaf in leaves:
        with pytest.raises(NotImplementedError, match=f"{name} cannot differentiate its gradient"):
            grad(first.sum() + leaf.sum(), leaf, retain_graph=True)


def test_a_third_derivative_raises():
    function, (x, coords) = as_function(_SAMPLE.replace(method="cubic"))
    value = function(x, coords)
    for _ in range(2):
        (value,) = grad(value.sum(), coords, create_graph=True)
    with pytest.raises(NotImplementedError, match="at most 2 times along an axis"):
        grad(value.sum(), coords)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # from PyTorch's own decompositions
def test_forward_mode_raises():
    x = torch.ones(3)
    with pytest.raises(NotImplementedError, match="jvp"):
        torch.func.jvp(lambda x: pywarp.torch.resize(x, (5,)), (x,), (x,))


@pytest.mark.parametrize("options", [{"method": "area"}, {"method": "sum"}, {"antialias": True}])
def test_footprints_have_a_gradient_only_by_the_image(options):
    x = torch.rand(5, 6, dtype=torch.float64, requires_grad=True)
    matrix = torch.tensor([[1.4, 0.3, 0.1], [-0.2, 1.7, 0.4]])
    assert torch.autograd.gradcheck(lambda x: pywarp.torch.warp(x, matrix, (3, 3), **options), x)
    assert torch.autograd.gradcheck(lambda x: pywarp.torch.resize(x, (3, 4), **options), x)
    with pytest.raises(pywarp.InvalidType, match="a gradient by position"):
        pywarp.torch.warp(x, matrix.requires_grad_(), **options)

"""pywarp.torch: values, memory and refusals."""

import tracemalloc

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import pywarp
import pywarp.torch
from tests.adapters.cases import AFFINE, CALLS, random, random_complex


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_values_are_those_of_the_arrays(name, dtype):
    call = CALLS[name].on(CALLS[name].first.astype(dtype))
    expected = call.run(pywarp)
    assert_array_equal(call.map_arrays(torch.tensor).run(pywarp.torch), expected, strict=True)
    assert_array_equal(call.on(torch.tensor(call.first)).run(pywarp.torch), expected, strict=True)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.T,
        lambda x: x[::2, 1:],
        lambda x: x[:1].expand(4, 6),
        lambda x: x.conj(),
        lambda x: x.conj().imag,
    ],
    ids=["transposed", "strided", "expanded", "conjugate bit", "negative bit"],
)
def test_views(view):
    x = view(torch.tensor(random_complex(5, 6)))
    assert_allclose(pywarp.torch.warp(x, AFFINE), pywarp.warp(np.array(x.tolist()), AFFINE))


def test_tensors_are_not_copied(monkeypatch):
    seen = []

    def spy(scaling, adjoint, source, target, *rest, resample=pywarp._cpu.resample):
        seen.extend([source.ctypes.data, target.ctypes.data])
        return resample(scaling, adjoint, source, target, *rest)

    monkeypatch.setattr(pywarp._cpu, "resample", spy)
    x = torch.rand(6, 8).T.requires_grad_()
    y, gy = pywarp.torch.resize(x, (3, 3)), torch.ones(()).expand(3, 3)
    (gx,) = torch.autograd.grad(y, x, gy)
    assert seen == [tensor.data_ptr() for tensor in (x, y, gy, gx)]


def test_the_image_is_not_kept_for_its_own_gradient():
    x = torch.ones(4, 4, requires_grad=True)
    tracemalloc.start()
    try:
        y = pywarp.torch.resize(pywarp.torch.resize(x, (1000, 1000)), (2, 2), method="nearest")
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert y.requires_grad
    assert held < 4 * 1000 * 1000


@pytest.mark.parametrize("code", "bBhHiIlLqQefdFD")
def test_every_result_dtype(code):
    theirs = getattr(torch, np.dtype(code).name)
    for dtype in (theirs, np.dtype(code)):
        y = pywarp.torch.resize(torch.tensor([0.0, 4.0]), 4, dtype=dtype)
        assert (y.dtype, y.tolist()) == (theirs, [0, 1, 3, 4])
    assert pywarp.torch.resize(y, 4).dtype == theirs


def test_constants_keep_their_precision():
    x = torch.tensor([[0.0, 1.0]], dtype=torch.float64)
    assert abs(pywarp.torch.warp(x, [[1, 0, 0], [0, 1, 0.1]])[0, 0] - 0.1) < 1e-15
    assert abs(pywarp.torch.sample(x, (0, np.array(0.1, ">f8"))) - 0.1) < 1e-15


@pytest.mark.parametrize("dtype", [torch.float32, np.float32])
def test_an_integer_image_gives_gradients_by_its_geometry(dtype):
    x = np.arange(20, dtype=np.uint8).reshape(4, 5)
    matrix = torch.tensor(AFFINE, requires_grad=True)
    y = pywarp.torch.warp(torch.tensor(x), matrix, dtype=dtype)
    expected = pywarp.warp_backward_matrix(np.ones(x.shape, "f4"), x, AFFINE)
    for create_graph in (True, False):
        (gradient,) = torch.autograd.grad(y.sum(), matrix, create_graph=create_graph)
        assert_allclose(gradient.detach(), expected, rtol=1e-5)


def test_an_integer_result_does_not_drop_a_gradient_silently():
    x, matrix = torch.ones(4, 5, dtype=torch.uint8), torch.tensor(AFFINE, requires_grad=True)
    with pytest.raises(pywarp.InvalidType, match="a floating result, for a gradient by matrix"):
        pywarp.torch.warp(x, matrix)
    assert pywarp.torch.warp(x, matrix, method="nearest").dtype == torch.uint8
    with torch.no_grad():
        assert pywarp.torch.warp(x, matrix).dtype == torch.uint8


@pytest.mark.parametrize("create_graph", [False, True])
def test_gradients_have_the_dtypes_of_their_tensors(create_graph):
    x = torch.tensor(random(4, 5), dtype=torch.float16, requires_grad=True)
    rows = torch.tensor([0.5, 1.25], dtype=torch.float16, requires_grad=True)
    y = pywarp.torch.sample(x, (rows, torch.tensor([1, 2])), dtype=torch.float64)
    gx, grows = torch.autograd.grad(y.sum(), (x, rows), create_graph=create_graph)
    assert (gx.dtype, grows.dtype) == (torch.float16, torch.float16)
    assert_allclose(grows.detach(), x.detach().diff(dim=0)[[0, 1], [1, 2]], atol=1e-3)


def test_changing_an_input_before_backward_is_noticed():
    x, matrix = torch.rand(4, 5, requires_grad=True), torch.tensor(AFFINE)
    y = pywarp.torch.warp(x, matrix)
    matrix += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": np.ones((4, 5))}, "x is a PyTorch tensor"),
        ({"x": torch.ones(4, 5, dtype=torch.bfloat16)}, "x.dtype is .*\nActual: torch.bfloat16"),
        ({"x": torch.ones(4, 5, device="meta")}, "x is on the CPU or a CUDA device"),
        ({"x": torch.ones(4, 5).to_sparse()}, "x is a dense tensor"),
        ({"matrix": torch.eye(2, 3, dtype=torch.bfloat16)}, "matrix.dtype is"),
        ({"matrix": [[1, 0, torch.ones((), requires_grad=True)], [0, 1, 0]]}, "matrix is an array"),
        ({"dtype": torch.bfloat16}, "dtype is .*\nActual: torch.bfloat16"),
        ({"boundary": "mirror"}, "boundary in"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(pywarp.InvalidType, match=f"performed in: warp\n\nExpect: {message}"):
        pywarp.torch.warp(**{"x": torch.ones(4, 5), "matrix": AFFINE, **changes})

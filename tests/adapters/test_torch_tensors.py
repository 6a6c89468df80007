"""pywarp.torch: values, memory and refusals."""

import tracemalloc

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.testing import assert_close

import pywarp
import pywarp.torch
from tests.adapters.cases import AFFINE, CALLS, EVERY, random, random_complex


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_values_are_those_of_the_arrays(name, dtype):
    call = EVERY[name].on(EVERY[name].first.real.astype(dtype))
    expected = torch.utils._pytree.tree_map(torch.tensor, call.run(pywarp))
    for own in (call.map_arrays(torch.tensor), call.on(torch.tensor(call.first))):
        assert_close(own.run(pywarp.torch), expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("name", [*CALLS, "holes in warp"])
def test_bfloat16_computes_in_float32(name):
    narrow = EVERY[name].map_arrays(lambda a: torch.tensor(a).bfloat16() if a.dtype != bool else a)
    x = narrow.first.requires_grad_()
    wide = x.detach().float().requires_grad_()
    y, expected = narrow.run(pywarp.torch), narrow.on(wide).run(pywarp.torch)
    assert_close(y, expected.bfloat16(), rtol=0, atol=0)
    (gx,), (wide_gx,) = torch.autograd.grad(y, x, y), torch.autograd.grad(expected, wide, y.float())
    assert_close(gx, wide_gx.bfloat16(), rtol=0, atol=0)


def test_bfloat16_as_a_result_and_its_nodata():
    x = torch.tensor([1, -9999.0, 3])
    assert pywarp.torch.resize(x, 2, dtype=torch.bfloat16).dtype == torch.bfloat16
    assert pywarp.torch.resize(x.bfloat16(), 2, dtype=torch.float64).dtype == torch.float64
    assert pywarp.torch.resize(x.bfloat16(), 1, method="area", nodata=-9999).tolist() == [2]


@pytest.mark.parametrize("name", ["warp", "grid_sample", "roi_align"])
def test_autocast_rounds_nothing(name):
    def results():
        one = CALLS[name].map_arrays(lambda a: torch.tensor(a).float().requires_grad_())
        leaves = [own for own in one.arguments.values() if isinstance(own, torch.Tensor)]
        y = one.run(pywarp.torch)
        return y, torch.autograd.grad(y.square().sum(), leaves, create_graph=True)

    with torch.autocast("cpu"):
        found = results()
    assert_close(found, results(), rtol=0, atol=0)


_IMAGES = {"x": random(2, 4, 4, 5), "axes": (2, 3)}


@pytest.mark.parametrize(
    "one",
    [
        *(
            CALLS[name].on(_IMAGES["x"])
            for name in CALLS
            if CALLS[name].first.ndim == 4 and name != "assemble_2d"
        ),
        CALLS["assemble_2d"].on(random(2, 8, 4, 5)),
        *(CALLS[name].replace(**_IMAGES) for name in ("resize", "warp", "deform", "spline_filter")),
        CALLS["sample"].replace(**_IMAGES, coords=random(2, 3, 3)),
        CALLS["resize"].replace(x=random(2, 3, 4, 4, 5), axes=(2, 4), nodata=0.0),
    ],
    ids=lambda one: one.name,
)
def test_channels_last_stays_so(one):
    layout = torch.channels_last if one.first.ndim == 4 else torch.channels_last_3d
    plain = torch.tensor(one.first, requires_grad=True)
    x = plain.detach().contiguous(memory_format=layout).requires_grad_()
    y, expected = (one.on(own).run(pywarp.torch) for own in (x, plain))
    assert y.is_contiguous(memory_format=layout)
    assert expected.is_contiguous()
    assert_close(y, expected)
    assert_close(torch.autograd.grad(y, x, y), torch.autograd.grad(expected, plain, y))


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
        ({"x": torch.ones(4, 5).to(torch.float8_e5m2)}, "x.dtype is .*\nActual: torch.float8"),
        ({"matrix": torch.ones(2, 3, device="meta")}, "tensors on cpu"),
        ({"x": torch.ones(4, 5).to_sparse()}, "x is a dense tensor"),
        ({"matrix": torch.eye(2, 3) * 1j}, "matrix.dtype is"),
        ({"matrix": [[1, 0, torch.ones(())], [0, 1]]}, "the items of matrix have one shape"),
        ({"dtype": torch.float8_e5m2}, "dtype is .*\nActual: torch.float8"),
        ({"matrix": torch.full((2, 3), np.nan)}, "matrix is finite"),
        ({"weights": -torch.ones(5)}, "weights are finite"),
        ({"weights": torch.ones(4)}, "weights broadcasts"),
        ({"boundary": "mirror"}, "boundary in"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(pywarp.InvalidType, match=f"performed in: warp\n\nExpect: {message}"):
        pywarp.torch.warp(**{"x": torch.ones(4, 5), "matrix": AFFINE, **changes})

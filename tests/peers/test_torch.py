"""resize and grid_sample, with their gradients, beside PyTorch in float64."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.nn import functional

from ..support.arrays import GRID_MODES, PADDING_MODES, noise
from ..support.calls import call


def _assert_as_autograd(both, forward, function, *arrays):
    tensors = [torch.tensor(array, requires_grad=True) for array in arrays]
    y = function(*tensors)
    gy = noise(tuple(y.shape), seed=1)
    y.backward(torch.tensor(gy))
    results = [y.detach(), *(tensor.grad for tensor in tensors)]
    for one, expected in zip(forward.family(gy), results, strict=True):
        for module in both:
            # PyTorch rounds positions of up to 60 by 1e-14, and a pixel sums up to 100 terms.
            assert_allclose(one.run(module), expected.numpy(), 0, 1e-12, err_msg=repr(one))


@pytest.mark.parametrize(
    ("mode", "method", "antialias", "align_corners"),
    [
        ("bilinear", "linear", True, False),
        ("bicubic", "cubic", True, False),
        *(
            (mode, method, False, align_corners)
            for mode, method in [
                ("linear",) * 2,
                ("bilinear", "linear"),
                ("trilinear", "linear"),
                ("bicubic", "cubic_sharp"),
            ]
            for align_corners in (False, True)
        ),
    ],
)
def test_interpolate(both, mode, method, antialias, align_corners):
    rank = {"linear": 1, "trilinear": 3}.get(mode, 2)
    options = {"antialias": antialias, "align_corners": align_corners}
    # With antialiasing, PyTorch 2.13 repeats the first row of an output that is one pixel wide.
    lengths = np.random.default_rng(0).integers(1 + antialias, 60 // rank, (8, 2, rank))
    for old, new in lengths.tolist():
        x = noise((2, 2, *old))
        forward = call("resize", x=x, shape=new, axes=range(2, x.ndim), method=method, **options)
        _assert_as_autograd(
            both,
            forward,
            lambda t, new=new: functional.interpolate(t, new, mode=mode, **options),
            x,
        )


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("padding_mode", PADDING_MODES)
@pytest.mark.parametrize("mode", GRID_MODES)
def test_grid_sample(both, mode, padding_mode, align_corners):
    options = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    for lengths in [(7, 10), (1, 2), *[(4, 5, 6), (2, 1, 3)] * (mode != "bicubic")]:
        x, rank = noise((2, 3, *lengths)), len(lengths)
        grid = noise((2, *(5, 9, 3)[:rank], rank))
        grid[:, ::2] *= 3.6
        forward = call("grid_sample", x=x, grid=grid, **options)
        _assert_as_autograd(
            both, forward, lambda *t: functional.grid_sample(*t, **options), x, grid
        )


@pytest.mark.parametrize("padding_mode", PADDING_MODES)
@pytest.mark.parametrize(
    ("length", "align_corners"), [(4, False), (8, False), (5, True), (2, True)]
)
def test_grid_sample_nearest_ties(both, padding_mode, length, align_corners):
    x = noise((1, 1, length, length))
    grid = np.stack(np.meshgrid(*[np.arange(-5, 5.1, 0.125)] * 2), -1)[None, ::5].copy()
    options = ("nearest", padding_mode, align_corners)
    expected = functional.grid_sample(torch.tensor(x), torch.tensor(grid), *options).numpy()
    for module in both:
        np.testing.assert_array_equal(module.grid_sample(x, grid, *options), expected)

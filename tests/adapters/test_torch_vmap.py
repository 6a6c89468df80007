"""pywarp.torch under vmap, against a loop. JAX shares the rules."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

import pywarp.torch
from tests.adapters.cases import (
    AFFINE,
    BOXES,
    EVERY,
    TWICE_DIFFERENTIABLE,
    arrays_of,
    batches,
    random,
)
from tests.adapters.watching import Watcher

CASES = EVERY | {
    name: one
    for name, one in TWICE_DIFFERENTIABLE.items()
    if name.count(" ") != 2 or "sample" not in name
}
CASES["one point"] = TWICE_DIFFERENTIABLE["sample one point"]


def looped(function, tensors, axes):
    each = [
        function(*(t if a is None else t.select(a, k) for t, a in zip(tensors, axes, strict=True)))
        for k in range(3)
    ]
    return [torch.stack(own) for own in zip(*map(tree_leaves, each), strict=True)]


@pytest.mark.parametrize("name", CASES)
def test_any_arrays_may_be_batched(name):
    arrays, with_arrays = arrays_of(CASES[name])
    by = () if name == "labels" else (0,) if "footprint" in name else tuple(range(len(arrays)))

    def function(*tensors):
        return with_arrays(*tensors).run(pywarp.torch)

    def loss(*tensors):
        return sum(y.real.sin().sum() for y in tree_leaves(function(*tensors)))

    def fused_gradients(*tensors):
        pull = torch.func.vjp(lambda *own: loss(*own, *tensors[len(by) :]), *tensors[: len(by)])[1]
        return pull(torch.ones((), dtype=torch.float64), create_graph=False)

    for stacks, axes in batches(CASES[name]):
        tensors = list(map(torch.tensor, stacks))
        with Watcher() as watcher:
            found = torch.vmap(function, axes)(*tensors)
        assert len(watcher.calls) == 1
        assert_close(tree_leaves(found), looped(function, tensors, axes))
        if by:
            found = torch.vmap(fused_gradients, axes)(*tensors)
            assert_close(list(found), looped(fused_gradients, tensors, axes))


@pytest.mark.parametrize("name", ["sample", "deform", "roi_align", "holes in sample"])
def test_batches_nest_and_autograd_passes_through(name):
    _, with_arrays = arrays_of(CASES[name])
    *_, (stacks, axes) = batches(CASES[name])
    tensors = [torch.tensor(own, requires_grad=True) for own in stacks]

    def function(*tensors):
        return tree_leaves(with_arrays(*tensors).run(pywarp.torch))[0]

    def over_geometry(x):
        return torch.vmap(function, (None, *axes[1:]))(x, *tensors[1:])

    found = torch.vmap(over_geometry, axes[0])(tensors[0])
    rows = [
        looped(function, [x, *tensors[1:]], (None, *axes[1:]))[0] for x in tensors[0].unbind(-1)
    ]
    assert_close(found, torch.stack(rows))
    assert_close(*(torch.autograd.grad(y.sin().sum(), tensors) for y in (found, torch.stack(rows))))


@pytest.mark.parametrize("options", [{}, {"min_valid": 0.9}])
def test_a_batch_of_fills(options):
    x, fills = torch.tensor(random(4, 5, 2)), torch.tensor(random(3, 2))
    matrices = torch.tensor(AFFINE + random(3, 2, 3))

    def function(matrix, fill):
        return pywarp.torch.warp(x, matrix, axes=(0, 1), fill=fill, **options)

    for tensors, axes in [((matrices[0], fills), (None, 0)), ((matrices, fills[:, 0]), (0, 0))]:
        assert_close([torch.vmap(function, axes)(*tensors)], looped(function, tensors, axes))


@pytest.mark.parametrize(
    ("name", "key", "place", "value"),
    [
        ("warp", "matrix", (0, 1), np.inf),
        ("deform affine", "matrix", (1, 2), np.nan),
        ("roi_align", "rois", (slice(None), 0), 2),
        ("roi_align", "rois", (slice(None), 0), -1),
        ("roi_warping", "rois", (slice(None), 3), np.nan),
        ("holes in warp stack", "weights", ..., -1),
    ],
)
def test_a_bad_traced_array_gives_nan_and_no_gradient(name, key, place, value):
    case = CASES[name].map_arrays(torch.tensor)
    x, good = case.first.requires_grad_(), case.arguments[key].requires_grad_()
    both = torch.stack([good, good]).detach()
    both[0][place] = value
    y = torch.vmap(lambda own: case.replace(**{key: own}).run(pywarp.torch))(both.requires_grad_())
    expected = case.run(pywarp.torch)
    assert (y[0].isnan() | (y[0] == 0.7)).all()  # which is the fill of an output that is missing
    assert y[0].isnan().any()
    gx, by_both = torch.autograd.grad(y, (x, both), torch.ones_like(y))
    assert_close(
        (y[1], gx, by_both[1]), (expected, *torch.autograd.grad(expected.sum(), (x, good)))
    )
    assert not by_both[0].any()


def test_an_empty_batch():
    x = torch.ones(2, 1, 4, 5)
    assert torch.vmap(lambda m: pywarp.torch.warp(x, m, axes=(2, 3)))(
        torch.ones(0, 2, 3)
    ).shape == (0, *x.shape)
    assert torch.vmap(lambda x: pywarp.torch.roi_align(x, BOXES, 2))(x[None][:0]).shape == (
        0,
        2,
        1,
        2,
        2,
    )


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # from PyTorch's own decompositions
def test_a_batch_of_jacobians():
    x, matrix = torch.tensor(random(3, 4, 5)), torch.tensor(AFFINE)
    expected = torch.autograd.functional.jacobian(pywarp.torch.warp, (x[1], matrix))
    for jacobian in (torch.func.jacfwd, torch.func.jacrev):
        found = torch.vmap(jacobian(pywarp.torch.warp, (0, 1)), (0, None))(x, matrix)
        assert_close(tuple(own[1] for own in found), expected)
    older = {"vectorize": True, "strategy": "forward-mode"}
    assert_close(
        torch.autograd.functional.jacobian(pywarp.torch.warp, (x[1], matrix), **older), expected
    )

"""pywarp.torch: arguments as PyTorch and torchvision spell them."""

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad, grad
from torch.nn import functional
from torch.testing import assert_close

import pywarp.torch
from tests.adapters.cases import AFFINE, BOXES, CALLS, random

X = torch.tensor(random(3, 2, 4, 5))
BOX_OPERATORS = [pywarp.torch.roi_align, pywarp.torch.roi_warping]


@pytest.mark.parametrize("create_graph", [False, True])
def test_align_corners_none(create_graph):
    leaves = X.clone().requires_grad_(), torch.tensor(random(3, 2, 2, 2), requires_grad=True)

    def results(grid_sample, resize, align_corners):
        y = resize(grid_sample(*leaves, align_corners=align_corners), align_corners)
        return y, grad(y.square().sum(), leaves, create_graph=create_graph)

    def ours(x, align_corners):
        return pywarp.torch.resize(x, (5, 3), axes=(2, 3), align_corners=align_corners)

    def theirs(x, align_corners):
        return functional.interpolate(x, (5, 3), mode="bilinear", align_corners=align_corners)

    assert_close(
        results(pywarp.torch.grid_sample, ours, None),
        results(functional.grid_sample, theirs, False),
    )


@pytest.mark.parametrize("operator", BOX_OPERATORS)
@pytest.mark.parametrize("container", [list, tuple])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_one_tensor_of_boxes_for_each_image(operator, container, dtype):
    rows = torch.tensor(np.vstack([BOXES, BOXES[0] + 0.4]), dtype=dtype)
    rows[:, 0] = torch.tensor([0, 2, 2])
    x, rows = X.clone().requires_grad_(), rows.requires_grad_()
    boxes = container(part.requires_grad_() for part in rows.detach()[:, 1:].split([1, 0, 2]))
    y, expected = (operator(x, rois, (2, 3), 0.9) for rois in (boxes, rows))
    assert_close(y, expected, rtol=0, atol=0)
    gx, *by_boxes = grad(y.square().sum(), (x, *boxes))
    expected_gx, by_rows = grad(expected.square().sum(), (x, rows))
    assert by_rows[:, 1:].any()
    assert_close((gx, torch.cat(by_boxes)), (expected_gx, by_rows[:, 1:]))


@pytest.mark.parametrize("dtype", [torch.float16, torch.uint8])
def test_narrow_boxes_do_not_round_the_batch_index(dtype):
    x = torch.arange(2050.0).reshape(-1, 1, 1, 1)
    y = pywarp.torch.roi_align(x, [torch.tensor([[0, 0, 1, 1]], dtype=dtype)] * len(x), 1)
    assert_close(y, x)


def test_other_lists_of_boxes():
    rows = torch.tensor(BOXES)
    assert_close(pywarp.torch.roi_align(X, list(rows), 2), pywarp.torch.roi_align(X, rows, 2))
    assert pywarp.torch.roi_align(X, [torch.ones(0, 4)] * 3, 2).shape == (0, 2, 2, 2)
    assert pywarp.torch.roi_align(X[:0], [], 2).shape == (0, 2, 2, 2)


@pytest.mark.parametrize("operator", BOX_OPERATORS)
@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        ([torch.ones(2, 5)], r"rois\[0\].shape == \(k, 4\)"),
        ([torch.ones(2, 4), torch.ones(4)], r"rois\[1\].shape == \(k, 4\)"),
        ([torch.ones(2, 4), None], r"rois\[1\] is a PyTorch tensor"),
        ([torch.ones(2, 4) * 1j], r"rois\[0\].dtype is real"),
        ([torch.ones(1, 4)] * 4, r"len\(rois\) <= len\(x\)"),
    ],
)
def test_bad_lists_of_boxes(operator, boxes, message):
    with pytest.raises(pywarp.InvalidType, match=message):
        operator(X, boxes, (2, 2))


def spellings(value):
    if isinstance(value, bool | int | float | complex):
        yield torch.from_numpy(np.array(value))
    elif isinstance(value, tuple):
        yield from (torch.tensor(value), torch.tensor(value, dtype=torch.int16), torch.Size(value))
        yield [torch.tensor(value[0]), *value[1:]]


@pytest.mark.parametrize(
    "one",
    [
        *(one for name, one in CALLS.items() if not name.startswith("sample_")),
        CALLS["resize"].replace(shape=7, axes=1, antialias=False),
        CALLS["sample"].replace(boundary="constant", fill=0.7, derivative=(0, 1)),
        CALLS["warp"].replace(boundary="constant", fill=2j, dtype=np.complex128),
        CALLS["grid_sample"].replace(align_corners=True),
        CALLS["roi_align"].replace(spatial_scale=0.7, output_shape=(2, 3)),
    ],
    ids=lambda one: one.name,
)
def test_any_number_or_shape_may_be_a_tensor(one):
    x = torch.tensor(one.first, requires_grad=True)

    def results(**changes):
        y = one.on(x).replace(**changes).run(pywarp.torch)
        return y, grad(y.abs().sum(), x)

    for name, value in one.arguments.items():
        for spelt in spellings(value):
            assert_close(results(**{name: spelt}), results(), rtol=0, atol=0)


def filled(fill, x=X[0, 0]):
    return pywarp.torch.warp(x, [[1, 0, 99], [0, 1, 0]], method="nearest", fill=fill)


def test_a_fill_is_read_exactly():
    label = torch.tensor(2**53 + 1)
    assert (filled(label, torch.zeros(2, 2, dtype=torch.int64)) == label).all()
    assert (filled(torch.tensor(1.5, dtype=torch.bfloat16)) == 1.5).all()
    with torch.no_grad():
        assert (filled(torch.tensor(3.0, requires_grad=True)) == 3).all()


def test_a_tensor_that_changes_later_does_not_reach_the_backward_pass():
    x, scale = X.clone().requires_grad_(), torch.tensor(0.5)
    y, expected = (pywarp.torch.roi_align(x, BOXES, 2, s) for s in (scale, 0.5))
    scale += 1
    assert_close(grad(y.sum(), x), grad(expected.sum(), x))


def as_dual(function, value):
    with forward_ad.dual_level():
        function(forward_ad.make_dual(value, value))


def from_an_outer_transform(function, value):
    torch.func.grad(lambda v: torch.func.grad(lambda w: function(2 * v).sum() * w)(value))(value)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # from PyTorch's own decompositions
@pytest.mark.parametrize(
    "differentiate",
    [
        lambda f, value: f(value.requires_grad_()),
        lambda f, value: torch.func.grad(lambda v: f(v).sum())(value),
        lambda f, value: torch.func.jvp(f, (value,), (value,)),
        as_dual,
        from_an_outer_transform,
    ],
)
@pytest.mark.parametrize("name", ["fill", "spatial_scale"])
def test_a_number_is_not_detached_silently(differentiate, name):
    function = filled if name == "fill" else lambda s: pywarp.torch.roi_align(X, BOXES, 2, s)
    with pytest.raises(pywarp.InvalidType, match=rf"pass {name}.detach\(\)"):
        differentiate(function, torch.tensor(0.5))


@pytest.mark.parametrize(
    "changes",
    [
        {"shape": torch.tensor([2.0, 3.0])},
        {"shape": torch.tensor([True, True])},
        {"shape": torch.tensor([[2, 3]])},
        {"fill": torch.ones(2, 2, 2)},
        {"shape": torch.ones(2, dtype=torch.int64, device="meta")},
    ],
)
def test_tensors_that_are_no_number_or_shape(changes):
    with pytest.raises(pywarp.InvalidType, match=f"Expect: {next(iter(changes))}"):
        pywarp.torch.warp(X[0, 0], AFFINE, **changes)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # from PyTorch's own decompositions
def test_a_list_may_hold_tensors():
    def moved(step):
        return pywarp.torch.warp(torch.tensor([1.0, 4.0]), [[1, step]])[0]

    step = torch.tensor(0.3, requires_grad=True)
    assert grad(moved(step), step)[0] == 3
    with forward_ad.dual_level():
        assert forward_ad.unpack_dual(moved(forward_ad.make_dual(step, step / step))).tangent == 3

"""What deform, derivatives under a matrix and shared images promise beyond the random calls."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pywarp._engines import points

from ..support.arrays import METHODS, noise, turn
from ..support.calls import call
from ..support.compare import check


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_a_float32_field_is_not_rounded_to_its_index(pw, rank):
    """At 70,000, float32 has steps of 1/128 of a pixel."""
    shape = (*(2,) * (rank - 1), 70_000)
    x = np.broadcast_to(np.arange(shape[-1]) % 2, shape).astype("f4")
    field = np.zeros((rank, *shape), "f4")
    field[-1] = 0.001
    assert_allclose(pw.deform(x, field)[..., -100::2], 0.001, 0, 1e-5)
    field[-1] = np.nextafter(np.float32(0.5), np.float32(0))
    assert_array_equal(pw.deform(x, field, method="nearest"), x)


@pytest.mark.parametrize("method", METHODS[:3])
def test_a_quarter_turn_moves_pixels_exactly(pw, method):
    x, matrix = noise((6, 6), "f4"), turn(2, np.pi / 2)
    matrix[:, -1] = 2.5 - matrix[:, :-1] @ [2.5, 2.5]
    y = pw.deform(x, np.zeros((2, 6, 6), "f4"), matrix, method=method)
    assert np.array_equal(y, np.rot90(x)) or np.array_equal(y, np.rot90(x, -1))


def test_axes_tell_a_stack_from_a_volume(pw):
    x, field = noise((3, 4, 5)), noise((3, 2, 4, 5))
    assert check(pw, call("deform", x=x, field=field)).shape == (2, 4, 5)
    assert check(pw, call("deform", x=x, field=field, axes=(1, 2))).shape == (3, 4, 5)


def test_fields_compose(pw):
    x = np.tensordot([2.0, -3.0], np.indices((20, 20)), 1)  # linear, so sampling twice is exact
    v, u = 0.1 * np.indices((20, 20))[::-1] - 1, noise((2, 20, 20))
    both = u + pw.deform(v, u, axes=(1, 2), boundary="edge")
    assert_allclose(
        pw.deform(x, both)[3:-3, 3:-3], pw.deform(pw.deform(x, v), u)[3:-3, 3:-3], 0, 1e-12
    )


@pytest.mark.parametrize("method", ["nearest", "linear", "spline3"])
@pytest.mark.parametrize("angle", [0, 0.4])
def test_one_image_under_many_matrices(pw, method, angle):
    x = noise((1, 47, 50, 2), "f4")
    matrices = np.array([turn(2, angle * k, 1.1, k - 0.3) for k in range(3)])
    forward = call("warp", x=x, matrix=matrices, axes=(1, 2), method=method, fill=(1, 2))
    for one in forward.family(noise((3, 47, 50, 2), "f4", seed=1)):
        check(pw, one)


@pytest.mark.large
def test_a_shared_image_sums_many_items_accurately(pw):
    count = 200_000
    gy, matrices = np.full((count, 2, 2), 0.1, "f4"), np.tile(np.eye(2, 3), (count, 1, 1))
    total = count * float(np.float32(0.1))
    assert_allclose(pw.warp_backward(gy, (1, 2, 2), matrices, axes=(1, 2)), total, 1e-5)
    ramp, field = np.float32([[[0, 1, 2]] * 2]), np.zeros((2, 2, 2), "f4")
    assert_allclose(
        pw.deform_backward_field(gy, ramp, field, matrices, axes=(1, 2))[1], total, 1e-5
    )


@pytest.mark.parametrize("images", [1, 5])
def test_shared_arguments_are_summed_a_few_items_at_a_time(pw, images, monkeypatch):
    monkeypatch.setattr(points, "_MOST_TERMS_HELD", 13)
    fields, matrices = noise((5, 2, 1, 3), "f4"), turn(2, 0.3) + noise((5, 2, 3)) / 9
    x, gy = noise((images, 4, 5, 2)), noise((5, 1, 3, 2))
    forward = call(
        "deform", x=x, field=fields, matrix=matrices, axes=(1, 2), fill=noise((images, 2))
    )
    check(pw, forward.replace(field=fields[0]).family(gy)[2])
    check(pw, forward.replace(matrix=matrices[0]).family(gy)[3])


def test_an_infinite_displacement_is_far_away_under_either_form_of_a_matrix(pw):
    x, field, affine = noise((1, 4, 5)), np.full((2, 1, 1), 0.5), turn(2, 0.3)
    field[0] = np.inf
    stack = np.array([[*affine, (0, 0, 1)], [*affine, (0, 0, 2)]])
    assert pw.deform(x, field, affine, axes=(1, 2), fill=7) == 7
    assert_array_equal(pw.deform(x, field, stack, axes=(1, 2), fill=7).ravel(), [7, np.nan])


@pytest.mark.parametrize("rank", [2, 3])
def test_a_last_row_that_changes_nothing_has_a_gradient(pw, rank):
    x = noise((7, 18, 19)[-rank:], "f4")
    matrix = np.eye(rank + 1)
    matrix[-3:-1, -3:] = turn(2, 0.3, 0.9, 0.7)
    forward = call("warp", x=x, matrix=matrix, axes=tuple(range(rank)))
    *_, gradient = (check(pw, one) for one in forward.family(noise(x.shape, "f4", seed=1)))
    assert gradient[-1].all()
    assert_array_equal(forward.run(pw), pw.warp(x, matrix[:-1]))

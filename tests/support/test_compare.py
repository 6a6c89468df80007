"""The comparison that most tests rest on must notice each small fault, and pass sound results."""

import numpy as np
import pytest

from . import reference, typical
from .arrays import BOUNDARIES, METHODS, noise, turn
from .bounds import Bounds
from .calls import DIFFERENTIABLE, OPERATORS, call
from .compare import assert_matches, result_dtype

GRADIENTS = [name for name in typical.NAMES if "_backward_" in name]
ROUNDING = ["resize", "sample", "warp"]
# Errors to plant, as a share of a typical element. They are ten times larger in a gradient by a
# matrix or boxes, where hundreds of terms cancel.
ERRORS = [("f4", 1e-3), ("f8", 1e-11)]
SUMS = [name for name in GRADIENTS if name.endswith(("matrix", "rois"))]


def _solved(one):
    """The reference's result, with a pair of gradients as one array."""
    return np.array(one.run(reference))


def _judge(one, result, expected):
    result = result.astype(result_dtype(one))
    if not one.takes_out:
        result, expected = tuple(result), tuple(expected)
    assert_matches(one, result, expected)


def _assert_noticed(one, result, expected):
    with pytest.raises(AssertionError, match="are wrong"):
        _judge(one, result, expected)


def _changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


def _real_bound(one, expected):
    return list(Bounds(one, expected, result_dtype(one)))[-1]


@pytest.mark.parametrize("name", typical.NAMES)
@pytest.mark.parametrize(("dtype", "error"), ERRORS)
def test_a_planted_error_is_noticed(name, dtype, error):
    one = typical.named(name, dtype)
    expected = _solved(one)
    _judge(one, expected, expected)
    last = (-1,) * expected.ndim
    for wrong in (expected[last] + error * np.abs(expected).max(), np.nan, np.inf):
        _assert_noticed(one, _changed(expected, last, wrong), expected)


@pytest.mark.parametrize("name", GRADIENTS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_zeroed_column_or_entry_of_a_gradient_is_noticed(name, dtype):
    one = typical.named(name, dtype)
    expected = _solved(one)
    entries = np.argwhere(np.abs(expected) > 1e-12)
    for index in entries[:: max(len(entries) // 16, 1)]:
        _assert_noticed(one, _changed(expected, tuple(index), 0), expected)
    for column in np.unique(entries[:, -1]):
        _assert_noticed(one, _changed(expected, (..., column), 0), expected)


@pytest.mark.parametrize("last_row", [[], [[1e-4, -2e-4, 1]]], ids=["affine", "projective"])
def test_each_entry_of_a_matrix_gradient_counts_on_a_large_image(last_row):
    x, gy = noise((200, 300), "f4"), noise((200, 300), "f4", seed=1)
    matrix = np.array([*turn(2, 0.1, 0.9, 2.3), *last_row])
    one = call("warp_backward_matrix", gy=gy, x=x, matrix=matrix)
    expected = _solved(one)
    assert (_real_bound(one, expected) < np.abs(expected) / 4).all()
    _assert_noticed(one, _changed(expected, (..., -1), 0), expected)


@pytest.mark.parametrize("name", typical.NAMES)
@pytest.mark.parametrize(("dtype", "error"), ERRORS)
def test_an_error_in_the_smallest_element_is_noticed(name, dtype, error):
    one = typical.named(name, dtype)
    expected = _solved(one)
    sizes = np.where(np.abs(expected) > 1e-12, np.abs(expected), np.inf)
    index = np.unravel_index(sizes.argmin(), sizes.shape)
    wrong = expected[index] + error * np.abs(expected).mean() * (10 if name in SUMS else 1)
    _assert_noticed(one, _changed(expected, index, wrong), expected)


@pytest.mark.parametrize("name", typical.NAMES)
@pytest.mark.parametrize(("dtype", "error"), ERRORS)
def test_an_error_in_the_dark_beside_a_bright_part_is_noticed(name, dtype, error):
    one = typical.named(name, dtype, old=(9, 40), new=(7, 37))
    if name.endswith("_matrix"):  # one matrix would sum the bright part too
        one = one.replace(matrix=np.array([one.arguments["matrix"]] * 2))
    key = next(key for key in ("x", "im", "gy") if key in one.arguments)
    dark = _solved(one)
    image = one.arguments[key].copy()
    if name.endswith("_matrix"):
        image[0] *= 1e6
    else:
        np.moveaxis(image, 1 if name.startswith("sample_") and image.ndim == 3 else -1, 0)[:9] *= (
            1e6
        )
    one = one.replace(**{key: image})
    expected = _solved(one)
    assert np.abs(expected).max() > 1e4
    index = np.unravel_index(np.abs(dark * (expected == dark)).argmax(), dark.shape)
    assert expected[index] == dark[index] != 0
    _judge(one, expected, expected)
    wrong = expected[index] * (1 + error * (10 if name in SUMS else 1))
    _assert_noticed(one, _changed(expected, index, wrong), expected)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "i4"])
@pytest.mark.parametrize("method", ["linear", "cubic", "lanczos3"])
@pytest.mark.parametrize("operator", ROUNDING)
def test_wrong_rounding_to_an_integer_is_noticed(operator, method, dtype):
    one = typical.named(operator, dtype).replace(method=method)
    one = one.on(one.first // (8 if dtype[1] == "2" else 1))  # 1e-5 of 16 bits is over half a level
    expected = _solved(one)
    held = np.clip(expected, np.iinfo(dtype).min, np.iinfo(dtype).max)
    _judge(one, np.rint(held), expected)
    for wrong in (np.trunc(held), np.floor(held), np.floor(held + 0.25)):
        _assert_noticed(one, wrong, expected)


@pytest.mark.parametrize("name", [n for n in typical.NAMES if n not in GRADIENTS])
def test_truncation_to_float16_is_noticed(name):
    one = typical.named(name, "f2")
    expected = _solved(one)
    rounded = expected.astype("f2")
    _judge(one, rounded, expected)
    too_large = np.abs(rounded) > np.abs(expected)
    if too_large.any():  # copies have nothing to round
        _assert_noticed(one, np.where(too_large, np.nextafter(rounded, 0), rounded), expected)


def _moved(one, distance):
    """The same call, looking `distance` pixels further along the last spatial axis."""
    key = (OPERATORS[one.operator] or [None, ["xs"]])[1][0]
    geometry = one.arguments[key].copy()
    columns = {"coords": -1, "xs": ..., "matrix": (1, 2), "grid": (..., 0), "rois": np.s_[:, 1::2]}
    columns["field"] = -1
    geometry[columns[key]] += distance * (2 / 11 if key == "grid" else 1)
    return one.replace(**{key: geometry})


@pytest.mark.parametrize("operator", DIFFERENTIABLE)
@pytest.mark.parametrize(("dtype", "distance"), [("f4", 1e-3), ("f8", 1e-8)])
def test_a_position_that_is_off_is_noticed(operator, dtype, distance):
    for one in typical.family(operator, dtype, new=(3, 5), channels=1):
        if operator == "roi_warping":
            one = one.replace(round_corners=False)
        _assert_noticed(one, _solved(_moved(one, distance)), _solved(one))


@pytest.mark.parametrize("operator", ["resize", "resize_images"])
def test_a_resize_that_is_off_by_a_thousandth_of_a_pixel_is_noticed(operator):
    x = noise((1, 1, 9, 11), "f4")
    step, start = (10 / 18, 0) if operator == "resize_images" else (11 / 19, (11 / 19 - 1) / 2)
    forward, shape = typical.forward(operator, new=(9, 19))
    gy = noise((1, 1, *shape[2:]), "f4")
    exact = call("warp", x=x, matrix=np.array([[1, 0, 0], [0, step, start]]), shape=shape[2:])
    exact = exact.replace(axes=(2, 3), boundary="edge")
    for one, same in zip(forward.on(x).family(gy), exact.family(gy), strict=False):
        _judge(one, _solved(same), _solved(one))
        _assert_noticed(one, _solved(_moved(same, 1e-3)), _solved(one))


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("method", [method for method in METHODS if method != "nearest"])
def test_a_float32_warp_may_be_off_by_1e_5_pixel_even_across_a_kink(method, boundary):
    forward, shape = typical.forward("warp", channels=1)
    for matrix in (forward.arguments["matrix"], turn(2, 0, 1, [0.3, -2e-6])):
        changed = forward.replace(matrix=matrix, method=method, boundary=boundary, fill=0.5)
        for one in changed.family(noise(shape, "f4")):
            for distance in (0.99e-5, -0.99e-5):
                _judge(one, _solved(_moved(one, distance)), _solved(one))


def test_the_left_hand_slope_on_a_kink_is_noticed():
    one = typical.named("warp_backward_matrix").replace(matrix=turn(2, 0, 1, [0.3, 1]))
    _assert_noticed(one, _solved(_moved(one, -1e-7)), _solved(one))


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_a_slope_may_subtract_a_bright_pixel_of_tiny_weight(boundary):
    x = _changed(noise((4, 4), "f4"), (1, 1), 1e6)
    coords = np.array([[2 - 2.0**-20], [1.5]])
    one = call("sample_backward_coords", gy=np.ones(1, "f4"), x=x, coords=coords, boundary=boundary)
    _judge(one, _solved(one.replace(x=x - x[1, 1])), _solved(one))

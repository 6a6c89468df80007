"""Each function of pywarp.matrices, against the thing that it stands for.

Positions agree to some float64 roundings of their size, and pixels differ by 2 at most. So 1e-10
holds wherever the peer works in float64.
"""

import cv2
import nibabel
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from nibabel.processing import resample_from_to
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage import transform

from pywarp import InvalidType, matrices, resize, sample, warp

from ..support.arrays import noise

X, VOLUME = noise((23, 30)), noise((9, 12, 14))
AFFINE = np.array([[0.9, 0.2, -1.3], [-0.1, 1.1, 2.4]])
PROJECTIVE = np.vstack([AFFINE, [0.002, -0.001, 1]])
SCIPY = {"order": 1, "mode": "grid-constant"}
PLANE = {"axes": (0, 1)}


@pytest.mark.parametrize("angle", [17, -100, 45, 400.5])
def test_affine_turns_as_scipy_does(angle):
    turned = warp(X, matrices.affine(X.shape, rotate=angle), **PLANE)
    assert_allclose(turned, ndimage.rotate(X, angle, reshape=False, **SCIPY), 0, 1e-10)
    expected = ndimage.rotate(X, angle, **SCIPY)
    matrix = matrices.affine(X.shape, expected.shape, rotate=angle)
    assert_allclose(warp(X, matrix, expected.shape), expected, 0, 1e-10)
    for axis, plane in enumerate([(1, 2), (0, 2), (0, 1)]):
        matrix = matrices.affine(VOLUME.shape, rotate=np.eye(3)[axis] * angle)
        expected = ndimage.rotate(VOLUME, angle * (-1) ** axis, plane, reshape=False, **SCIPY)
        assert_allclose(warp(VOLUME, matrix), expected, 0, 1e-10)
        assert_array_equal(matrix[axis], np.eye(4)[axis])


@pytest.mark.parametrize("quarters", range(-5, 6))
def test_quarter_turns_are_exact(quarters):
    expected = np.rot90(X, quarters)
    matrix, shape = matrices.enclose(matrices.affine(X.shape, rotate=90 * quarters), X.shape)
    assert not (matrix % 1).any()
    assert_array_equal(warp(X, matrix, shape, method="cubic"), expected)
    assert not (matrices.affine((4, 4, 4), rotate=(0, 90 * quarters, 0)) % 1).any()


@pytest.mark.parametrize("shape", [None, (5, 8, 30)])
def test_affine_enlarges_then_turns_then_moves(shape):
    rotate, scale, translate, center = (20, -35, 50), (2, 0.5, -1.5), (3, -4, 0.25), (1, 2, 7.5)
    options = {"rotate": rotate, "scale": scale, "translate": translate, "center": center}
    point = np.array([4.0, -1.0, 2.5])
    lands = Rotation.from_rotvec(rotate, degrees=True).apply((point - center) * scale) + translate
    lands += center if shape is None else np.subtract(shape, 1) / 2
    assert_allclose(matrices.affine(VOLUME.shape, shape, **options) @ [*lands, 1], [*point, 1])


def test_a_product_applies_its_first_matrix_first():
    a, b = matrices.affine((6, 6), rotate=90), matrices.affine((6, 6), translate=(0, 2))
    x = X[:6, :6]
    assert_array_equal(warp(x, a @ b), warp(warp(x, a), b))


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("shape", [(4, 30, 9), (1, 12, 1)])
def test_resizing(shape, align_corners):
    matrix = matrices.resizing(VOLUME.shape, shape, align_corners=align_corners)
    expected = resize(VOLUME, shape, antialias=False, align_corners=align_corners)
    assert_allclose(warp(VOLUME, matrix, shape, boundary="edge"), expected, 0, 1e-10)


def _to_world(degrees, spacing, origin):
    turn = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    return nibabel.affines.from_matvec(turn * spacing, origin)


def test_between():
    source = _to_world((5, -9, 20), (2, -1.5, 1), (-90, 17, 3))
    target = _to_world((0, 4, 11), (1, -1, 1.2), (-88, 15, 2))
    expected = resample_from_to(
        nibabel.Nifti1Image(VOLUME, source), ((15, 16, 11), target), **SCIPY
    )
    moved = warp(VOLUME, matrices.between(source, target), (15, 16, 11))
    assert np.count_nonzero(moved) > 1000
    assert_allclose(moved, expected.get_fdata(), 0, 1e-10)


def test_between_sees_through_the_rounding_of_headers():
    source = _to_world((5, -9, 20), (0.7, 0.7, 1.3), (-91.3, 126.1, -72.9))
    step = np.array([[2, 0, 0, 0.5], [0, 0, -1, 70], [0, 1, 0, 3], [0, 0, 0, 1]])
    stored = [np.float32(matrix).astype(float) for matrix in (source, source @ step)]
    assert_array_equal(matrices.between(*stored), step)
    step[0, 3] += 1e-6  # float64 holds that, and float32 does not
    assert_allclose(matrices.between(source, source @ step), step, 0, 1e-12)
    step[0, 3] += 1e-3
    assert matrices.between(stored[0], np.float32(source @ step))[0, 3] > 0.5009


def test_between_far_from_the_origin():
    source = np.array([[1e-5, 0, 5e6 + 0.1], [0, -1e-5, 7e6 + 0.1]])
    assert_array_equal(matrices.between(source, source), np.eye(3))


@pytest.mark.parametrize("inverse_map", [False, True])
def test_from_opencv(inverse_map):
    """OpenCV's positions are float32, which is 4e-6 of a pixel here for each of a few roundings."""
    x, flags = X.astype("f4"), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP * inverse_map
    for theirs, function in ((AFFINE, cv2.warpAffine), (PROJECTIVE, cv2.warpPerspective)):
        matrix = matrices.from_opencv(theirs, inverse_map=inverse_map)
        assert_allclose(
            warp(x, matrix, (20, 25)), function(x, theirs, (25, 20), flags=flags), 0, 1e-4
        )
        stack = matrices.from_opencv([theirs, theirs], inverse_map=inverse_map)
        assert_array_equal(stack, [matrix, matrix])
    theirs = transform.ProjectiveTransform(PROJECTIVE)
    expected = transform.warp(X, theirs if inverse_map else theirs.inverse, clip=False)
    matrix = matrices.from_opencv(theirs.params, inverse_map=inverse_map)
    assert_allclose(warp(X, matrix, **PLANE), expected, 0, 1e-10)


@pytest.mark.filterwarnings("ignore:Since version 1.3.0")
@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize(("x", "shape"), [(X, (11, 40)), (X, (1, 5)), (VOLUME, (4, 7, 20))])
def test_from_torch(x, shape, align_corners):
    theta = torch.tensor(np.eye(x.ndim, x.ndim + 1) + noise((2, x.ndim, x.ndim + 1)) / 3)
    grid = F.affine_grid(theta, (2, 1, *shape), align_corners)
    expected = F.grid_sample(
        torch.tensor(x).expand(2, 1, *x.shape), grid, align_corners=align_corners
    )
    stack = matrices.from_torch(theta, x.shape, shape, align_corners=align_corners)
    assert_allclose(
        warp(x[None], stack, shape, axes=range(1, x.ndim + 1)), expected[:, 0], 0, 1e-10
    )
    one = matrices.from_torch(theta[1].numpy(), x.shape, shape, align_corners=align_corners)
    assert_allclose(one, stack[1], 0, 1e-13)


@pytest.mark.parametrize("matrix", [AFFINE, PROJECTIVE, -PROJECTIVE, np.diag([0.1, 1 / 3, 1])])
def test_enclose_is_the_least_that_holds_the_input(matrix):
    moved, shape = matrices.enclose(matrix, X.shape)
    square = np.vstack([matrix, [0, 0, 1]])[:3]
    assert_allclose(np.linalg.solve(square, moved)[:, :2], np.eye(3, 2), 0, 1e-12)
    corners = np.linalg.solve(moved, [[-0.5, -0.5, 22.5, 22.5], [-0.5, 29.5] * 2, [1] * 4])
    for places, length in zip(corners[:2] / corners[2], shape, strict=True):
        assert length - 1 + 1e-6 < np.ptp(places) < length + 1e-9
        assert_allclose(places.min() + places.max(), length - 1)


@pytest.mark.parametrize(
    "matrix", [AFFINE, np.vstack([AFFINE, [1, 1, -9]]), [[0, 0, 0.5 - 1e-12]] * 2]
)
def test_positions_are_those_of_warp(matrix):
    coords = matrices.positions(matrix, (7, 40))
    assert coords.shape == (2, 7, 40)
    assert_array_equal(
        sample(X, coords, method="nearest"), warp(X, matrix, (7, 40), method="nearest")
    )
    assert_allclose(sample(X, coords), warp(X, matrix, (7, 40)), 0, 1e-10)


def test_positions_on_one_and_three_axes():
    for shape in ((5,), (3, 4, 5)):
        matrix = noise((len(shape), len(shape) + 1))
        expected = np.tensordot(matrix, [*np.indices(shape), np.ones(shape)], 1)
        assert_allclose(matrices.positions(matrix, shape), expected, 0, 1e-14)


SINGULAR = [[0.1, 0.3, 5], [0.2, 0.6, 1]]
REFUSALS = [
    ("scale is not 0", lambda: matrices.affine((4, 4), scale=(1, 0))),
    ("scale is one number", lambda: matrices.affine((4, 4), scale=(1, 2, 3))),
    ("the result is finite", lambda: matrices.affine((4, 4), scale=1e-320)),
    ("rotate is finite", lambda: matrices.affine((4, 4), rotate=np.nan)),
    ("rotate is a vector", lambda: matrices.affine((4, 4, 4), rotate=30)),
    ("rotate is one angle", lambda: matrices.affine((4, 4), rotate=(0, 30))),
    ("rotate is 0", lambda: matrices.affine(4, rotate=30)),
    ("translate.dtype is real", lambda: matrices.affine((4, 4), translate="1")),
    ("input_shape has one to three", lambda: matrices.affine((1, 3, 4, 4))),
    ("shape has 2 lengths", lambda: matrices.resizing((4, 4), (2, 2, 3))),
    (r"shape\[0\] >= 1", lambda: matrices.resizing((4, 4), (0, 2))),
    ("source has an inverse", lambda: matrices.between(SINGULAR, AFFINE)),
    ("target has an inverse", lambda: matrices.between(np.eye(4), np.zeros((4, 4)))),
    ("target.shape == source.shape", lambda: matrices.between(np.eye(4), np.eye(3))),
    ("matrix has an inverse", lambda: matrices.from_opencv([AFFINE, SINGULAR])),
    ("matrix.shape in", lambda: matrices.from_opencv(np.eye(4))),
    ("inverse_map is True or False", lambda: matrices.from_opencv(AFFINE, inverse_map=16)),
    ("theta.shape in", lambda: matrices.from_torch(np.eye(3), (4, 4))),
    ("input_shape has 2 lengths", lambda: matrices.from_torch(AFFINE, (1, 3, 4, 4))),
    ("theta needs no", lambda: matrices.from_torch(torch.eye(2, 3, requires_grad=True), (4, 4))),
    ("matrix has an inverse", lambda: matrices.enclose(SINGULAR, (4, 4))),
    ("a horizon crosses", lambda: matrices.enclose([[1, 0, 0], [0, 1, 0], [0.5, 0, 1]], (9, 9))),
    ("lengths of at most", lambda: matrices.enclose(np.eye(2, 3) * 1e-12, (4, 4))),
    ("matrix.shape in", lambda: matrices.positions(np.ones(3), (4, 4))),
    ("matrix is finite", lambda: matrices.positions(AFFINE * np.inf, (4, 4))),
]


@pytest.mark.parametrize(("message", "make"), REFUSALS, ids=[row[0] for row in REFUSALS])
def test_refusals(message, make):
    with pytest.raises(InvalidType, match=message) as refusal:
        make()
    assert str(refusal.value).splitlines()[0].split()[-1] in matrices.__all__

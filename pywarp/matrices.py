"""Matrices for `warp` and `deform`, from what they stand for.

Each is float64 and ``(d + 1, d + 1)``, from an output index to an input index, for one to three
axes. So they compose with ``@``, where ``warp(x, a @ b)`` is `a` and then `b`, and invert with
`numpy.linalg.inv`. Shapes here are spatial lengths only.
"""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _cpu
from ._core import check, dtypes, homogeneous
from ._core.degrees import cosine_and_sine
from ._core.errors import public, unmet
from ._core.methods import Floats
from ._core.specs import SNAP

__all__ = ["affine", "between", "enclose", "from_opencv", "from_torch", "positions", "resizing"]


def _lengths(name: str, shape: Any, rank: int | None = None) -> Floats:
    lengths = check.lengths(name, shape)
    if len(lengths) not in ([rank] if rank else [1, 2, 3]):
        expected = f"{name} has {rank or 'one to three'} lengths"
        raise unmet(expected, lengths, "leave out batch and channel axes")
    return np.array(lengths, np.float64)


def _per_axis(name: str, value: Any, rank: int) -> Floats:
    numbers = homogeneous.finite(name, value)
    if numbers.shape not in ((), (rank,)):
        raise unmet(f"{name} is one number, or one for each of {rank} axes", numbers.shape)
    return np.broadcast_to(numbers, rank)


def _rotation(rotate: Any, rank: int) -> Floats:
    degrees = homogeneous.finite("rotate", rotate)
    if degrees.shape != {2: (), 3: (3,)}.get(rank) and (degrees.shape or degrees):
        forms = "0 on one axis", "one angle on two axes", "a vector of three angles on three axes"
        raise unmet(f"rotate is {forms[rank - 1]}", degrees.tolist())
    if not degrees.any():
        return np.eye(rank)
    vector = degrees if rank == 3 else np.r_[degrees, 0, 0]
    angle = math.hypot(*vector)
    (cosine, sine), axis = cosine_and_sine(angle), vector / angle
    along = np.outer(axis, axis)  # Rodrigues's formula, in a form that is exact along an axis
    turn: Floats = along + cosine * (np.eye(3) - along) + sine * np.cross(np.eye(3), axis)
    return turn[-rank:, -rank:]


@np.errstate(all="ignore")
@public
def affine(
    input_shape: int | Sequence[int],
    shape: int | Sequence[int] | None = None,
    *,
    rotate: float | Sequence[float] = 0,
    scale: float | Sequence[float] = 1,
    translate: float | Sequence[float] = 0,
    center: float | Sequence[float] | None = None,
) -> Floats:
    """Enlarge a picture, turn it, and then move it.

    Parameters
    ----------
    input_shape : sequence of int
        The input's lengths.
    shape : sequence of int, optional
        The output's lengths. If it is given, `center` lands on the output's middle; otherwise it
        stays where it is.
    rotate : float or sequence of float
        Degrees. In 2-D it turns as `scipy.ndimage.rotate` does. In 3-D it is a rotation vector in
        axis order, so ``(a, 0, 0)`` turns every ``x[k]`` by `a`. Multiples of 90 are exact.
    scale : float or sequence of float
        For all axes, or for each. A negative one flips.
    translate : float or sequence of float
        In output pixels.
    center : sequence of float, optional
        The position to enlarge and turn about; by default the input's middle.

    Returns
    -------
    numpy.ndarray
        ``(d + 1, d + 1)``.

    Examples
    --------
    >>> x = np.array([[1, 2, 3], [4, 5, 6]])
    >>> pywarp.warp(x, pywarp.matrices.affine(x.shape, (3, 2), rotate=90), (3, 2))
    array([[3, 6],
           [2, 5],
           [1, 4]])
    """
    lengths = _lengths("input_shape", input_shape)
    rank = len(lengths)
    source = (lengths - 1) / 2 if center is None else _per_axis("center", center, rank)
    target = source if shape is None else (_lengths("shape", shape, rank) - 1) / 2
    factors = _per_axis("scale", scale, rank)
    if not factors.all():
        raise unmet("scale is not 0", scale, "the matrix would be singular")
    linear = _rotation(rotate, rank).T / factors[:, None]
    return homogeneous.of(
        linear, source - linear @ target - linear @ _per_axis("translate", translate, rank)
    )


@public
def resizing(
    input_shape: int | Sequence[int], shape: int | Sequence[int], *, align_corners: bool = False
) -> Floats:
    """Give the positions of `resize`, as between the levels of a pyramid.

    Parameters
    ----------
    input_shape, shape : sequence of int
        The lengths before and after.
    align_corners : bool
        As in `resize`.

    Returns
    -------
    numpy.ndarray
        ``(d + 1, d + 1)``. Unlike `resize`, `warp` does not antialias.

    Examples
    --------
    >>> pywarp.matrices.resizing((8,), (4,))
    array([[2. , 0.5],
           [0. , 1. ]])
    """
    old = _lengths("input_shape", input_shape)
    new = _lengths("shape", shape, len(old))
    if check.alignment(align_corners):
        return homogeneous.of(np.diag(np.where(new > 1, (old - 1) / np.maximum(new - 1, 1), 1)), 0)
    return homogeneous.of(np.diag(old / new), (old - new) / (2 * new))


@np.errstate(all="ignore")
@public
def between(source: Any, target: Any) -> Floats:
    """Resample an image onto the grid of another.

    Parameters
    ----------
    source, target : array
        The two images' matrices from index to world, such as NIfTI affines. Headers hold
        float32. So if both are exact in float32, an entry of the result that only their rounding
        parts from a multiple of 0.5 is that multiple.

    Returns
    -------
    numpy.ndarray
        ``(d + 1, d + 1)``.

    Examples
    --------
    >>> pywarp.matrices.between(np.float32([[0.1, 7.1], [0, 1]]), np.float32([[0.3, 7.2], [0, 1]]))
    array([[3., 1.],
           [0., 1.]])
    """
    source, target = homogeneous.regular("source", source), homogeneous.regular("target", target)
    check.expect("target.shape", target.shape, "==", source.shape, "source.shape")
    stored = np.array([source, target], np.float32)
    errors = np.where((stored == [source, target]).all(), abs(np.spacing(stored)) / 2, 0.0)
    errors[:, -1] = 0  # no header holds that row
    to_corner = homogeneous.of(np.eye(len(source) - 1), -source[:-1, -1])
    source, target = to_corner @ source, to_corner @ target  # so that a far origin loses no digits
    matrix = np.linalg.solve(source, target)
    solving = 4 * np.finfo(np.float64).eps * abs(source)
    slack = abs(np.linalg.inv(source)) @ (errors[1] + (errors[0] + solving) @ abs(matrix))
    halves = np.rint(2 * matrix) / 2
    matrix = np.where(abs(matrix - halves) <= 1.001 * slack, halves, matrix)
    return homogeneous.tidied(matrix)


@public
def from_opencv(matrix: Any, *, inverse_map: bool = False) -> Floats:
    """Convert a 2-D matrix that counts x first.

    Parameters
    ----------
    matrix : array
        That of ``cv2.warpAffine`` or ``cv2.warpPerspective``, or a scikit-image transform's
        ``params``; or a stack of such.
    inverse_map : bool
        Whether it already maps output to input, as under ``cv2.WARP_INVERSE_MAP`` and in
        ``skimage.transform.warp``.

    Returns
    -------
    numpy.ndarray
        ``(3, 3)``, or a stack of such.

    Examples
    --------
    >>> pywarp.matrices.from_opencv([[1, 0, 5], [0, 1, 0]])  # five columns to the right
    array([[ 1.,  0.,  0.],
           [ 0.,  1., -5.],
           [ 0.,  0.,  1.]])
    """
    order = [1, 0, 2]
    swapped = homogeneous.regular("matrix", matrix, (2,), stacks=True)[..., order, :][..., order]
    is_inverse = check.flag("inverse_map", inverse_map)
    return homogeneous.tidied(swapped if is_inverse else np.linalg.inv(swapped))


@np.errstate(all="ignore")
@public
def from_torch(
    theta: Any,
    input_shape: Sequence[int],
    shape: Sequence[int] | None = None,
    *,
    align_corners: bool = False,
) -> Floats:
    """Convert the `theta` of ``torch.nn.functional.affine_grid``.

    Parameters
    ----------
    theta : array or Tensor
        ``(2, 3)`` or ``(3, 4)``, or a stack of such. The result carries no gradient.
    input_shape : sequence of int
        The lengths of what ``grid_sample`` would read.
    shape : sequence of int, optional
        The grid's lengths; by default the input's.
    align_corners : bool
        As in both of those functions.

    Returns
    -------
    numpy.ndarray
        ``(d + 1, d + 1)``, or a stack of such.

    Examples
    --------
    >>> pywarp.matrices.from_torch([[1, 0, 0.5], [0, 1, 0]], (6, 8))
    array([[1., 0., 0.],
           [0., 1., 2.],
           [0., 0., 1.]])
    """
    tensor: Any = getattr(sys.modules.get("torch"), "Tensor", ())
    if isinstance(theta, tensor):
        if theta.requires_grad:
            raise unmet("theta needs no gradient", "it does", "pass theta.detach()")
        theta = np.reshape(theta.tolist(), theta.shape)
    theta = homogeneous.regular("theta", theta, (2, 3), stacks=True, projects=False)
    rank, aligned = theta.shape[-1] - 1, check.alignment(align_corners)
    old = _lengths("input_shape", input_shape, rank)
    new = old if shape is None else _lengths("shape", shape, rank)
    rows = theta[..., rank - 1 :: -1, :] * ((old - aligned) / 2)[:, None]
    linear = rows[..., rank - 1 :: -1] / (np.maximum(new - aligned, 1) / 2)
    return homogeneous.of(linear, rows[..., rank] + (old - 1) / 2 - linear @ ((new - 1) / 2))


@np.errstate(all="ignore")
@public
def enclose(matrix: Any, input_shape: int | Sequence[int]) -> tuple[Floats, tuple[int, ...]]:
    """Move the output's grid, so that the least shape holds the whole input, pixel edges included.

    Parameters
    ----------
    matrix : array
        Affine or projective, as in `warp`. No horizon may cross the input.
    input_shape : sequence of int
        The input's lengths.

    Returns
    -------
    matrix : numpy.ndarray
        ``(d + 1, d + 1)``. The picture lies in the middle.
    shape : tuple of int
        The output's lengths.

    Examples
    --------
    >>> pywarp.matrices.enclose(pywarp.matrices.affine((30, 40), rotate=30), (30, 40))[1]
    (46, 50)
    """
    matrix = homogeneous.regular("matrix", matrix)
    edges = [(-0.5, n - 0.5) for n in _lengths("input_shape", input_shape, len(matrix) - 1)]
    corners = np.linalg.solve(matrix, np.transpose(list(itertools.product(*edges, [1]))))
    if not ((corners[-1] > 0).all() or (corners[-1] < 0).all()):
        raise unmet("the whole input has a place in the output", "a horizon crosses it")
    low, high = (bound(corners[:-1] / corners[-1], 1) for bound in (np.min, np.max))
    noise = SNAP + 16 * np.spacing(abs(low) + abs(high))
    lengths = np.maximum(np.ceil(high - low - noise), 1)
    if not lengths.max() <= check.MAX_LENGTH:
        raise unmet(f"lengths of at most {check.MAX_LENGTH}", tuple(lengths.tolist()))
    moved = matrix @ homogeneous.of(np.eye(len(low)), (low + high - (lengths - 1)) / 2)
    return homogeneous.tidied(moved), tuple(map(int, lengths))


@public
def positions(matrix: Any, shape: int | Sequence[int]) -> Floats:
    """Give the coordinates that `warp` samples at.

    Parameters
    ----------
    matrix : array
        Affine or projective, as in `warp`.
    shape : sequence of int
        The output's lengths.

    Returns
    -------
    numpy.ndarray
        ``(d, *shape)``, as `sample` takes them.

    Examples
    --------
    >>> pywarp.matrices.positions([[2, 0.5]], (3,))
    array([[0.5, 2.5, 4.5]])
    """
    matrix = homogeneous.square("matrix", matrix)
    lengths = tuple(map(int, _lengths("shape", shape, len(matrix) - 1)))
    _cpu.empty((len(lengths), *lengths), dtypes.FLOAT64)  # so that a MemoryError comes at once
    indices: Any = [np.arange(n) for n in lengths]
    return _cpu.matrix_positions(matrix, indices, False).reshape(-1, *lengths)

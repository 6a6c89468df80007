"""grid_sample in PyTorch's conventions, with both gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._core import check, dtypes
from .._core.backend import Array
from .._core.boundaries import CONSTANT, EDGE, MIRRORED, REFLECT, SYMMETRIC
from .._core.errors import public, unmet
from .._core.methods import CUBIC_SHARP, LINEAR, NEAREST
from .._core.specs import GRID, TIES_EVEN, Abstract, Points, Positions, Sampling, Shaped
from .._engines import arrays, points

_MODES = {"bilinear": LINEAR, "nearest": NEAREST, "bicubic": CUBIC_SHARP}
_PADDINGS = {  # without align_corners, and with it
    "zeros": (CONSTANT, CONSTANT),
    "border": (EDGE, EDGE),
    "reflection": tuple(own._replace(position_map=MIRRORED) for own in (SYMMETRIC, REFLECT)),
}


def spec(
    x: Shaped, grid: Shaped, mode: Any, padding_mode: Any, align_corners: Any, name: str = "x.shape"
) -> Points:
    input_shape, grid_shape = x.shape, grid.shape
    check.expect(f"len({name})", len(input_shape), "in", (4, 5))
    rank, axes = len(input_shape) - 2, tuple(range(2, len(input_shape)))
    check.spatial_lengths(name, input_shape, axes)
    check.expect("grid.ndim", len(grid_shape), "==", len(input_shape))
    check.expect("grid.shape[0]", grid_shape[0], "==", input_shape[0], f"{name}[0]")
    if grid_shape[-1] != rank:
        hint = "move the components to the last axis, with x first" * (grid_shape[1] == rank)
        raise unmet(f"grid.shape[-1] == {rank}", f"{grid_shape[-1]} != {rank}", hint)
    method = _MODES[check.choice("mode", mode, _MODES)]
    boundaries = _PADDINGS[check.choice("padding_mode", padding_mode, _PADDINGS)]
    aligned = check.alignment(align_corners)
    rule = Sampling(method, (boundaries[aligned],) * rank, (0,) * rank, TIES_EVEN)
    shape, positions = input_shape[:2] + grid_shape[1:-1], Positions(GRID, True, False, aligned)
    return Points(input_shape, shape, dtypes.native(x.dtype), axes, axes, positions, rule)


@public
def grid_sample(
    x: Array,
    grid: Array,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
    *,
    out: Array | None = None,
) -> Array:
    """Sample a batch at normalised positions, as ``torch.nn.functional.grid_sample`` does.

    Parameters
    ----------
    x : array
        Floating, of shape ``(n, c, h, w)`` or ``(n, c, d, h, w)``.
    grid : array
        ``(n, H, W, 2)`` or ``(n, D, H, W, 3)``, with the last axis of `x` first. The image spans
        -1 to 1. Values that are not finite behave as in `sample`.
    mode : {"bilinear", "nearest", "bicubic"}
        All three work on volumes too. Nearest ties go to the even pixel.
    padding_mode : {"zeros", "border", "reflection"}
        What lies outside.
    align_corners : bool
        Whether -1 and 1 are the centres of the corner pixels, or their outer edges.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        Of shape ``(n, c, *grid.shape[1:-1])`` and the dtype of `x`.

    Examples
    --------
    >>> pywarp.grid_sample(np.arange(4.0).reshape(1, 1, 2, 2), np.zeros((1, 1, 1, 2)))
    array([[[[1.5]]]])
    """
    backend, x = arrays.first("x", x, dtypes.FLOATING)
    grid = arrays.beside(backend, "grid", grid, dtypes.REAL)
    return points.apply(backend, spec(x, grid, mode, padding_mode, align_corners), x, (grid,), out)


@public
def grid_sample_backward(
    gy: Array,
    input_shape: Sequence[int],
    grid: Array,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
    *,
    out: Array | None = None,
) -> Array:
    """Apply the exact adjoint of `grid_sample`.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    input_shape : tuple of int
        The whole shape of the forward input.
    grid, mode, padding_mode, align_corners
        As in `grid_sample`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        The gradient by `x`, in the dtype of `gy`.

    Examples
    --------
    >>> pywarp.grid_sample_backward(np.ones((1, 1, 1, 1)), (1, 1, 1, 2), np.zeros((1, 1, 1, 2)))
    array([[[[0.5, 0.5]]]])
    """
    backend, gy = arrays.first("gy", gy, dtypes.FLOATING)
    x = Abstract(check.input_shape(input_shape), gy.dtype)
    grid = arrays.beside(backend, "grid", grid, dtypes.REAL)
    call = spec(x, grid, mode, padding_mode, align_corners, "input_shape")
    return points.adjoint(backend, call, gy, (grid,), out)


@public
def grid_sample_backward_grid(
    gy: Array,
    x: Array,
    grid: Array,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
    *,
    out: Array | None = None,
) -> Array:
    """Differentiate ``vdot(gy, grid_sample(x, grid))`` by the grid.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    x, grid, mode, padding_mode, align_corners
        As in `grid_sample`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        In the shape of `grid`; float32 for a float16 or float32 grid, else float64.

    Examples
    --------
    >>> x = np.arange(4.0).reshape(1, 1, 2, 2)
    >>> pywarp.grid_sample_backward_grid(np.ones((1, 1, 1, 1)), x, np.zeros((1, 1, 1, 2)))
    array([[[[1., 2.]]]])
    """
    backend, gy = arrays.first("gy", gy, dtypes.FLOATING)
    x = arrays.beside(backend, "x", x, dtypes.FLOATING)
    grid = arrays.beside(backend, "grid", grid, dtypes.REAL)
    call = spec(x, grid, mode, padding_mode, align_corners)
    return points.gradient(backend, call, gy, x, (grid,), out)

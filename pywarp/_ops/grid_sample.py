"""grid_sample in PyTorch's conventions, with both gradients."""

from __future__ import annotations

from collections.abc import Sequence

from .._core import check, dtypes
from .._core.backend import Array, Backend, Coordinates, Sampling
from .._core.check import Shape, public
from .._core.methods import CUBIC_SHARP, LINEAR, NEAREST
from .._engines import arrays, points
from .._engines.points import Geometry

_MODES = {"bilinear": LINEAR, "nearest": NEAREST, "bicubic": CUBIC_SHARP}
_PADDINGS = {"zeros": "constant", "border": "edge", "reflection": "symmetric"}


def grid_rule(
    shape: Shape, mode: object, padding_mode: object, align_corners: object
) -> tuple[Sampling, tuple[tuple[float, float], ...]]:
    """The interpolant, and each spatial axis's scale and offset from grid values to pixels."""
    method = _MODES[check.choice("mode", mode, _MODES)]
    boundary = _PADDINGS[check.choice("padding_mode", padding_mode, _PADDINGS)]
    if check.alignment(align_corners):
        boundary = "reflect" if boundary == "symmetric" else boundary
        to_pixels = tuple(((length - 1) / 2, 0.0) for length in shape[2:])
    else:
        to_pixels = tuple((length / 2, -0.5) for length in shape[2:])
    return Sampling(method, boundary, (0,) * len(to_pixels), "even"), to_pixels


def _setup(
    backend: Backend, name: str, shape: Shape, grid: Array, *options: object
) -> tuple[Geometry, Sampling, Shape]:
    check.expect(f"len({name})", len(shape), "in", (4, 5))
    axes = tuple(range(2, len(shape)))
    check.spatial_lengths(name, shape, axes)
    grid = arrays.beside(backend, "grid", grid, dtypes.REAL)
    check.expect("grid.ndim", grid.ndim, "==", len(shape))
    check.expect("grid.shape[0]", grid.shape[0], "==", shape[0], f"{name}[0]")
    if grid.shape[-1] != len(axes):
        hint = "move the components to the last axis, with x first" * (grid.shape[1] == len(axes))
        raise check.Unmet(
            f"grid.shape[-1] == {len(axes)}", f"{grid.shape[-1]} != {len(axes)}", hint
        )
    rule, to_pixels = grid_rule(shape, *options)
    positions = Coordinates(tuple(grid[..., k] for k in reversed(range(len(axes)))), to_pixels)
    return points.geometry(shape, axes, grid.shape[1:-1], positions, True), rule, grid.shape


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
    where, rule, _ = _setup(backend, "x.shape", x.shape, grid, mode, padding_mode, align_corners)
    return points.gather(backend, x, where, rule, 0, dtypes.native(x.dtype), out)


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
    shape = check.input_shape(input_shape)
    where, rule, _ = _setup(backend, "input_shape", shape, grid, mode, padding_mode, align_corners)
    return points.scatter(backend, gy, shape, where, rule, out)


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
    where, rule, shape = _setup(
        backend, "x.shape", x.shape, grid, mode, padding_mode, align_corners
    )
    return points.differentiate(backend, gy, x, where, rule, 0, shape, out)

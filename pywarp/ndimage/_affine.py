"""The functions whose positions come from a matrix."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.backend import Array
from .._core.boundaries import CUT, EDGE, SHORT_WRAP, UNMAPPED
from .._core.check import Shape, with_lengths
from .._core.degrees import cosine_and_sine
from .._core.methods import Floats, Integers
from . import _arguments, _engine, _slabs
from ._arguments import Source, Target

_WILD = 1e100  # with smaller entries, no position overflows

Rows = list[list[float]]  # for each input axis, a factor for each output axis and then an offset


def _by_slabs(source: Source, target: Target, rows: Rows, leads: Sequence[float]) -> Array:
    @np.errstate(invalid="ignore", over="ignore")
    def positions_of(indices: tuple[Integers, ...]) -> Floats:
        moved = [index + lead for index, lead in zip(indices, leads, strict=True)]
        start = np.zeros(len(moved[0]))
        return np.array([sum(map(np.multiply, moved, row), start + row[-1]) for row in rows])

    return _slabs.resampled(source, target, positions_of)


def _is_tame(rows: Rows, leads: Sequence[float]) -> bool:
    return sum([abs(entry) for row in (*rows, leads) for entry in row]) < _WILD


def _on_axes(
    source: Source, target: Target, axes: Shape, rows: Rows, leads: Sequence[float]
) -> Array:
    """`rows` and `leads` are those of `axes` alone. The others are carried through."""
    positions = _engine.BY_MATRIX
    if any(leads):
        positions = positions._replace(origins=tuple([(lead, 0) for lead in leads]))
    return _engine.run(source, target, axes, axes, positions, (np.array(rows),))


def _moving_axes(source: Source, target: Target, rows: Rows, leads: Sequence[float]) -> Shape:
    """On the others, every output lies on the pixel of its own index."""
    rank, shape, method = len(rows), source.x.shape, source.method
    return tuple(
        [
            a
            for a, row in enumerate(rows)
            if row[a] != 1
            or row.count(0) != rank
            or leads[a]
            or shape[a] != target.shape[a]
            or [other[a] for other in rows].count(0) != rank - 1
            or not (method.interpolates or method.is_prefiltered)
        ]
    )


def _transformed(source: Source, target: Target, rows: Rows, leads: Sequence[float]) -> Array:
    """Output `i` reads ``row[-1] + (i + leads) @ row[:-1]`` on each axis."""
    rank = len(rows)
    if not source.x.size or not _is_tame(rows, leads):
        return _by_slabs(source, target, rows, leads)
    if rank != len(leads):
        if max(rank, len(leads)) > _engine.MOST_AXES:
            return _by_slabs(source, target, rows, leads)
        return _between_ranks(source, target, rows)
    axes = _moving_axes(source, target, rows, leads)
    if not axes:
        return _engine.copied(source, target)
    if len(axes) > _engine.MOST_AXES:
        return _by_slabs(source, target, rows, leads)
    if len(axes) < rank:
        rows, leads = [[rows[a][k] for k in (*axes, -1)] for a in axes], [leads[a] for a in axes]
    return _on_axes(source, target, axes, rows, leads)


def _between_ranks(source: Source, target: Target, rows: Rows) -> Array:
    """The side with fewer axes gets more in front, of length 1."""
    rank, (shape, dtype, out) = max(len(rows), len(target.shape)), target
    out = source.backend.empty(shape, dtype) if out is None else out
    new_rows, new_columns = rank - len(rows), rank - len(shape)
    rows = [[0.0] * (rank + 1)] * new_rows + [[0.0] * new_columns + row for row in rows]
    source = source._replace(x=source.x[(None,) * new_rows + (...,)], added_axes=new_rows)
    target = Target((1,) * new_columns + shape, dtype, out[(None,) * new_columns + (...,)])
    _on_axes(source, target, tuple(range(rank)), rows, ())
    return out


def _diagonal(scales: Sequence[float], offsets: Sequence[float]) -> Rows:
    rows = [[0.0] * len(scales) + [offset] for offset in offsets]
    for a, scale in enumerate(scales):
        rows[a][a] = scale
    return rows


def _real(name: str, value: Any) -> float:
    if type(value) is float or type(value) is int:
        return float(value)
    if isinstance(value, str) or np.iscomplexobj(value):
        raise TypeError(f"{name} must hold real numbers, not {value!r}")
    if np.size(value) != 1:
        raise RuntimeError(f"no proper {name} provided: it holds {value!r}")
    return float(np.asarray(value).item())


def shift(
    input: Array,
    shift: float | Sequence[float],
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> Array:
    """Move an array.

    Parameters
    ----------
    input, output, order, mode, cval, prefilter
        As in `map_coordinates`.
    shift : float or sequence of float
        How far the content moves along each axis, in pixels.

    Returns
    -------
    array
        In the shape of `input`.

    Examples
    --------
    >>> from pywarp import ndimage
    >>> ndimage.shift([2.0, 4.0, 8.0], 0.5, order=1, mode="nearest")
    array([2., 3., 6.])
    """
    source = _arguments.source(input, order, mode, cval, prefilter)
    rank = source.x.ndim
    target = _arguments.target(source.backend, source.x, source.x.shape, output)
    offsets = [-_real("shift", each) for each in _arguments.per_axis("shift", shift, rank)]
    return _transformed(source, target, _diagonal([1.0] * rank, offsets), [0.0] * rank)


def _within_the_pixels(source: Source) -> Source:
    """For positions that only rounding takes beyond the last pixel."""
    boundary = source.boundary
    if source.method.taps <= 2:
        return source._replace(boundary=EDGE)
    return source._replace(boundary=boundary._replace(position_map=UNMAPPED))


def zoom(
    input: Array,
    zoom: float | Sequence[float],
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> Array:
    """Enlarge or shrink an array, without antialiasing.

    Parameters
    ----------
    input, output, order, mode, cval, prefilter
        As in `map_coordinates`.
    zoom : float or sequence of float
        The factor on each axis's length.
    grid_mode : bool
        If True, the outer edges of the first and last pixels stay in place; else their centres do.

    Returns
    -------
    array
        With ``round(length * factor)`` pixels on each axis.

    Examples
    --------
    >>> from pywarp import ndimage
    >>> ndimage.zoom([0.0, 6.0], 2, order=1)
    array([0., 2., 4., 6.])
    """
    source = _arguments.source(input, order, mode, cval, prefilter)
    lengths = source.x.shape
    factors = _arguments.per_axis("zoom", zoom, len(lengths))
    # NumPy's floats keep their precision here, but its narrow integers would overflow.
    factors = [each if isinstance(each, np.floating) else _real("zoom", each) for each in factors]
    shape = tuple([round(n * factor) for n, factor in zip(lengths, factors, strict=True)])
    only_copies = bool(prefilter and source.x.size) and factors.count(1) == len(factors)
    target = _arguments.target(source.backend, source.x, shape, output, only_copies)
    if only_copies:
        return _engine.copied(source, target)
    if grid_mode and source.boundary.position_map in (CUT, SHORT_WRAP):
        advice = f"It is recommended to use mode = grid-{mode} instead of {mode} with grid_mode."
        warnings.warn(advice, stacklevel=2)
    ends = 0 if grid_mode else 1
    pairs = zip(lengths, shape, strict=True)
    scales = [(n - ends) / (m - ends) if m > ends else 1.0 for n, m in pairs]
    leads = [0.5 if grid_mode and scale != 1 else 0.0 for scale in scales]
    source = source if grid_mode or not source.x.size else _within_the_pixels(source)
    return _transformed(source, target, _diagonal(scales, [-lead for lead in leads]), leads)


def _linear_part(matrix: Floats, offset: Any, rank: int) -> tuple[Floats, Any]:
    if matrix.ndim not in (1, 2) or not len(matrix):
        raise RuntimeError(f"no proper affine matrix provided: its shape is {matrix.shape}")
    if matrix.shape in ((rank, rank + 1), (rank + 1, rank + 1)):
        if matrix[rank:].tolist() not in ([], [[0] * rank + [1]]):
            raise ValueError(
                f"Expected homogeneous transformation matrix with shape {matrix.shape}, "
                f"but bottom row was {matrix[rank].tolist()}"
            )
        return matrix[:rank, :rank], matrix[:rank, rank]
    if len(matrix) != rank:
        raise RuntimeError(f"affine matrix has wrong number of rows: {len(matrix)} for {rank} axes")
    return matrix, offset


def affine_transform(
    input: Array,
    matrix: Array,
    offset: float | Sequence[float] = 0.0,
    output_shape: Sequence[int] | None = None,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> Array:
    """Apply an affine map: output `i` reads the position ``matrix @ i + offset``.

    Parameters
    ----------
    input, output, order, mode, cval, prefilter
        As in `map_coordinates`.
    matrix : array
        For `d` input axes: ``(d,)``, a diagonal; ``(d, output axes)``; or ``(d, d + 1)`` or
        ``(d + 1, d + 1)``, whose last column takes the place of `offset`.
    offset : float or sequence of float
        The position of the first output.
    output_shape : tuple of int, optional
        By default that of an `output` array, or else of `input`.

    Returns
    -------
    array
        Of `output_shape`.

    Examples
    --------
    >>> from pywarp import ndimage
    >>> ndimage.affine_transform([0.0, 2.0, 8.0], [[0.5]], 1, order=1)
    array([2., 5., 8.])
    """
    source = _arguments.source(input, order, mode, cval, prefilter)
    if output_shape is None:
        is_array = output is not None and not isinstance(output, type | np.dtype | str)
        output_shape = np.shape(output) if is_array else source.x.shape
    rank, shape = source.x.ndim, _arguments.output_lengths(output_shape)
    target = _arguments.target(source.backend, source.x, shape, output)
    matrix, offset = _linear_part(np.asarray(_arguments.on_host(matrix), float), offset, rank)
    offsets = [_real("offset", each) for each in _arguments.per_axis("offset", offset, rank)]
    if matrix.shape[-1] != len(shape):
        raise RuntimeError(
            f"affine matrix has wrong number of columns: {matrix.shape} for {len(shape)} axes"
        )
    if matrix.ndim == 2:
        rows = [[*row, each] for row, each in zip(matrix.tolist(), offsets, strict=True)]
        return _transformed(source, target, rows, [0.0] * len(shape))
    pairs = list(zip(matrix.tolist(), offsets, strict=True))
    rows = _diagonal(matrix.tolist(), [0.0 if scale else each for scale, each in pairs])
    return _transformed(
        source, target, rows, [each / scale if scale else 0 for scale, each in pairs]
    )


def _plane(axes: Any, rank: int) -> Shape:
    given = list(axes)
    if rank < 2:
        raise ValueError("input array should be at least 2D")
    if len(given) != 2 or not all(float(axis).is_integer() for axis in given):
        raise ValueError(f"axes should contain exactly two integer values, not {given}")
    plane = sorted({int(axis) % rank for axis in given if -rank <= axis < rank})
    if len(plane) != 2:
        raise ValueError(f"invalid rotation plane specified: axes {given} of {rank}")
    return tuple(plane)


def rotate(
    input: Array,
    angle: float,
    axes: Sequence[int] = (1, 0),
    reshape: bool = True,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> Array:
    """Turn each plane of an array about its middle.

    Parameters
    ----------
    input, output, order, mode, cval, prefilter
        As in `map_coordinates`.
    angle : float
        In degrees; anticlockwise, if the first of the two axes points down.
    axes : pair of int
        Those of the plane, in either order.
    reshape : bool
        Whether the output grows to hold the whole input.

    Returns
    -------
    array
        In the shape of `input`, but for `axes` under `reshape`.

    Examples
    --------
    >>> from pywarp import ndimage
    >>> ndimage.rotate([[1, 2, 3], [4, 5, 6]], 90)
    array([[3, 6],
           [2, 5],
           [1, 4]])
    """
    x = _arguments.adopted(input)[1]
    plane = _plane(axes, x.ndim)
    source = _arguments.source(x, order, mode, cval, prefilter)
    angle = angle.to_value("deg") if hasattr(angle, "to_value") else angle  # it has a unit
    cosine, sine = cosine_and_sine(_real("angle", _arguments.on_host(angle)))
    if math.isnan(cosine):
        raise ValueError(f"angle must be finite, not {angle!r}")
    turn = np.array([[cosine, sine], [-sine, cosine]])
    old = new = np.array([x.shape[a] for a in plane])
    if reshape:
        new = np.array([int(extent + 0.5) for extent in (abs(turn) * old).sum(1)])
    shape = with_lengths(x.shape, plane, tuple(new.tolist()))
    target = _arguments.target(source.backend, x, shape, output)
    offsets = (old - 1) / 2 - turn @ ((new - 1) / 2)
    if not x.size:
        return _engine.without_pixels(source, target)
    return _on_axes(source, target, plane, np.column_stack([turn, offsets]).tolist(), ())

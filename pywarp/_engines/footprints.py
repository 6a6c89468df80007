"""The footprints engine: it walks each output's taps, however many they are.

It serves antialiased maps, "area" and "sum" under a map, labels, and missing data at points.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from .._core import check, dtypes, footprints
from .._core.backend import TAPS_PER_TABLE, Array, Arrays, Backend, Part, Parts
from .._core.boundaries import CONSTANT, Boundary
from .._core.check import Shape
from .._core.footprints import (
    COORDS,
    COVERAGE,
    FILL,
    IMAGE,
    MASK,
    MATRIX,
    MISSING,
    POLYNOMIALS,
    TABLES,
    VALUES,
    WEIGHTS,
)
from .._core.methods import Method, polynomials
from .._core.specs import AFFINE, FIELD, Missing, Points, Resizing
from .._cpu.separable import lines, tables
from . import arrays, plans, sums
from .plans import SINGLE, Dim, Operands

_LIKE_IMAGE, _LIKE_VALUES = (IMAGE, WEIGHTS, MASK, FILL), (VALUES, COVERAGE, MISSING)
_MOST_LABELS = 2**16  # that a tally starts with. A GPU walks a footprint again for each so many
_MOST_MAPPED_LABELS = 2**12  # likewise, where the footprints' sizes are not known


def _sides(image: Operands, axes: Shape, boundaries: tuple[Boundary, ...]) -> list[Any]:
    shape = image[IMAGE].shape
    sides: list[Any] = [{"length": 1}] * (3 - len(axes))
    for axis, boundary in zip(axes, boundaries, strict=True):
        n = shape[axis]
        strides = plans.dim(n, image, dict.fromkeys(_LIKE_IMAGE, len(shape) - axis)).strides
        period = boundary.period(n) * boundary.repeats
        sides += [{"length": n, "period": period, "stride": strides[:3], "boundary": boundary.code}]
    return sides


def _channels(
    operands: Operands, shape: Shape, axes: Shape, point_axes: Shape, items: dict[int, int]
) -> tuple[Dim, list[Dim]]:
    """The dimension whose channels share footprints, and the others. `items` are on axis 0."""
    ndim = operands[IMAGE].ndim
    of_image = [ndim - a for a in range(ndim) if a not in axes]
    of_values = [len(shape) - a for a in range(len(shape)) if a not in point_axes]
    dims = []
    for a, b in zip(of_image, of_values, strict=True):
        own = dict.fromkeys(_LIKE_IMAGE, a) | dict.fromkeys(_LIKE_VALUES, b)
        dims.append(plans.dim(shape[-b], operands, own | (items if a == ndim else {})))
    first = [dims.pop(0)] if items else []
    dims = sorted((own for own in dims if own.length > 1), key=lambda own: -abs(own.strides[IMAGE]))
    return dims.pop() if dims else SINGLE, first + dims


def _tally_size(operands: Operands, axes: Shape, most_taps: int) -> int:
    image = operands[IMAGE]
    most = min(most_taps, math.prod(image.shape[a] for a in axes) + 1, 256**image.dtype.itemsize)
    return 1 << (max(most, 8) - 1).bit_length()


def _run_points(
    backend: Backend,
    kind: int,
    spec: Points,
    operands: Operands,
    geometry: Arrays,
    missing: Missing | None,
) -> None:
    method, rank, source = spec.sampling.method, len(spec.axes), spec.positions.kind
    listed, count = rank * (source < AFFINE), len(spec.point_axes)
    coords = {COORDS + 3 - rank + a: array for a, array in enumerate(geometry[:listed])}
    operands, items = operands | coords, dict.fromkeys(coords, count + 1)
    fields = _kernel_fields(method, operands) | {"fills_undefined": bool(spec.fills_undefined)}
    fields["source"] = footprints.FIELD if source == FIELD else footprints.LISTED
    if len(geometry) > listed:
        matrix = geometry[listed]
        operands[MATRIX] = matrix = matrix.copy() if type(matrix) is np.ndarray else matrix
        items[MATRIX] = 3
        fields.update(matrix_rows=matrix.shape[-2], matrix_stride=matrix.strides[-2:])
        fields["source"] = fields["source"] if listed else footprints.MAPPED
    channel, dims = _channels(
        operands, spec.shape, spec.axes, spec.point_axes, items if spec.items else {}
    )
    dims.sort(key=lambda own: not own.strides[IMAGE])  # items that share an image go last
    fields["owners"] = 1 + sum(own.strides[IMAGE] != 0 for own in dims)
    points = [
        plans.dim(
            spec.shape[a],
            operands,
            dict.fromkeys(_LIKE_VALUES, len(spec.shape) - a) | dict.fromkeys(coords, count - k),
        )
        for k, a in enumerate(spec.point_axes)
        if spec.shape[a] > 1 or source >= FIELD
    ]
    if kind == footprints.VOTE:
        most_taps = _MOST_MAPPED_LABELS if method.has_footprint else method.taps**rank + 1
        fields["labels"] = _tally_size(operands, spec.axes, most_taps)
    sides = _sides(operands, spec.axes, spec.sampling.boundaries)
    dims += [SINGLE] * (3 - len(points)) + points
    plans.run(backend, kind, operands, channel, dims, missing, rank=rank, side=sides, **fields)


def _kernel_fields(method: Method, operands: Operands) -> dict[str, Any]:
    """Adds the polynomials to `operands`, if they are needed."""
    fields = {"taps": method.taps, "stretches": method.stretches, "sums": method.sums}
    if method.weights is None:
        return fields
    if method.taps <= 2:
        return fields | {"terms": 2, "is_linear": True}
    result = operands[VALUES if VALUES in operands else IMAGE]
    dtype = dtypes.arithmetic(operands[IMAGE].dtype, result.dtype)
    operands[POLYNOMIALS] = rows = polynomials(method, 0, dtype, method.stretches)
    return fields | {"terms": rows.shape[1], "is_halfway": method.is_halfway}


def gather(
    backend: Backend,
    spec: Points,
    operands: Operands,
    geometry: Arrays,
    missing: Missing | None = None,
) -> None:
    """`geometry` is as in Backend.gather_points."""
    is_complex = VALUES in operands and operands[VALUES].dtype.kind == "c"
    copies = spec.sampling.method.taps == 1 and VALUES in operands and not is_complex
    kind = footprints.VOTE if copies or (missing and missing.labels) else footprints.BLEND
    fill = plans.fill_array(missing.fill if missing else spec.fill, spec.dtype)
    _run_points(backend, kind, spec, operands | {FILL: fill}, geometry, missing)


def scatter(backend: Backend, spec: Points, gy: Array, geometry: Arrays, image: Array) -> None:
    def add(values: Array, target: Array, rows: range) -> int:
        operands = {IMAGE: target, VALUES: values}
        _run_points(backend, footprints.SCATTER, spec, operands, geometry, None)
        return 0

    sums.accumulate(backend, gy, image, spec.axes[-1], add)


def vote_resized(
    backend: Backend, spec: Resizing, parts: Parts, operands: Operands, missing: Missing
) -> None:
    """On three axes at most. The tables of taps are made for a piece of the outputs at a time."""
    if not parts:  # some axis must be taken as spatial, and so one on which a colour is constant
        last = max(
            a for a, n in enumerate(np.shape(missing.fill) or (1,) * len(spec.shape)) if n == 1
        )
        parts = {last: Part(spec.shape[last], spec.shape[last])}
    axes, taps = tuple(parts), [lines.most_taps(spec.scaling, False, p) for p in parts.values()]
    operands = operands | {FILL: plans.fill_array(missing.fill, spec.dtype)}
    fields = {
        "rank": len(axes),
        "source": footprints.TABLED,
        "taps": spec.scaling.method.taps,
        "side": _sides(operands, axes, (CONSTANT,) * len(axes)),
        "labels": _tally_size(operands, axes, min(math.prod(taps), _MOST_LABELS)),
    }
    pieces = [
        arrays.pieces(range(spec.shape[a]), max(TAPS_PER_TABLE // most, 1))
        for a, most in zip(axes, taps, strict=True)
    ]
    for box in itertools.product(*pieces):
        shape = check.with_lengths(spec.shape, axes, tuple(map(len, box)))
        where = dict(zip(axes, box, strict=True))
        own = {
            k: arrays.cropped(array, where, len(shape)) if k in _LIKE_VALUES else array
            for k, array in operands.items()
        }
        for slot, (a, outputs) in enumerate(where.items(), 3 - len(axes)):
            part = parts[a]
            inputs = arrays.moved(range(operands[IMAGE].shape[a]), part.source_start)
            targets = arrays.moved(outputs, part.target_start)
            table = tables.taps(spec.scaling, False, part, targets, inputs)
            own.update(enumerate(table, TABLES + 3 * slot))
        channel, dims = _channels(own, shape, axes, axes, {})
        dims += [SINGLE] * (3 - len(axes)) + [
            plans.dim(shape[a], own, dict.fromkeys(_LIKE_VALUES, len(shape) - a)) for a in axes
        ]
        plans.run(backend, footprints.VOTE, own, channel, dims, missing, **fields)

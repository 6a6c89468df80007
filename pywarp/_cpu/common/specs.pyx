"""Reads the points engine's spec. That takes as long as a small call, so the last one is kept."""

from cpython.object cimport PyObject

from .machine cimport lasting_pointer
from .strided cimport fields, split
from .vector cimport GRID, Boundary

import numpy as np

from ..._core.splines import tail

cdef object last_points = None
cdef Spec last_spec


cdef int describe_spec(points, Spec* spec) except -1:
    global last_points, last_spec
    cdef tuple shape, axes, point_axes, boundaries, orders, origins
    cdef bint aligned
    cdef AxisSpec* axis
    cdef int a
    if points is last_points:
        spec[0] = last_spec
        return 0
    shape, _, _, axes, point_axes, positions, sampling, fill, undefined, away = fields(points)
    spec.kind, spec.per_item, _, aligned, origins, spec.snap, _ = fields(positions)
    method, boundaries, orders, spec.ties = fields(sampling)
    spec.method, spec.taps, spec.is_normalised = <PyObject*>method, method.taps, method.normalised
    spec.interpolates = spec.taps <= 2 or method.interpolates
    spec.rank, spec.point_count, spec.has_derivative = len(axes), len(point_axes), False
    spec.rounds_away, spec.fills_undefined = away, -1 if undefined is None else undefined
    for a in range(spec.point_count):
        spec.point_axes[a] = point_axes[a]
    for a in range(spec.rank):
        axis = &spec.axes[a]
        axis.axis, axis.order = axes[a], orders[a]
        axis.length = shape[axis.axis]
        _, code, axis.position_map, _ = fields(boundaries[a])
        axis.boundary = <Boundary><int>code
        axis.tail = NULL
        axis.scale, axis.offset = 1, 0
        if spec.kind == GRID:
            axis.scale, axis.offset = (axis.length - aligned) / 2.0, 0 if aligned else -0.5
        axis.first_output, axis.first_input = origins[a] if origins else (0, 0)
        spec.has_derivative |= axis.order > 0
        rows = None if spec.interpolates else tail(method, boundaries[a], axis.length)
        if rows is not None:
            axis.tail = lasting_pointer(rows)
    spec.has_colour, spec.has_whole_fill = type(fill) is np.ndarray, isinstance(fill, int)
    spec.fill[0], spec.fill[1] = split(0 if spec.has_colour else fill)
    spec.whole_fill = fill & 0xffffffffffffffff if spec.has_whole_fill else 0
    last_spec, last_points = spec[0], points
    return 0

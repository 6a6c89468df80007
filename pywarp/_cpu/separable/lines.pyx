"""Where the outputs of a resized axis lie, in exact integers, and which inputs are near them."""

from libc.stdint cimport int64_t
from libc.stdlib cimport llabs
from libc.string cimport memset

from ..common.machine cimport Kernel, describe_kernel, floor_div, pointer
from ..common.strided cimport fields
from ..common.vector cimport CONSTANT, EDGE
from .types cimport Line, Range

import functools
import math

import numpy as np


cdef enum:  # as in _core/specs.py
    CENTRES, CORNERS, FLOOR

cdef enum:
    # Outputs with more taps are weighed only where needed, and normalised by a separate sum.
    WIDEST_WHOLE_ROW = 8192


cdef int weigh_by(Line* line, method, int real_size, bint raw) except -1:
    cdef Kernel kernel
    describe_kernel(method, 0, real_size, raw, &kernel)
    line.polynomials, line.is_halfway = kernel.polynomials, kernel.is_halfway
    line.taps, line.terms = kernel.taps, kernel.terms * (kernel.taps > 1)
    return 0


cdef int place_outputs(
    Line* line, scaling, int64_t inputs, int64_t outputs, int real_size
) except -1:
    cdef int alignment
    cdef bint antialias
    method, antialias, alignment = fields(scaling)
    memset(line, 0, sizeof(Line))
    line.inputs, line.outputs = inputs, outputs
    line.step, line.unit = 2 * inputs, 2 * outputs
    line.origin = -outputs if alignment == FLOOR else inputs - outputs
    if alignment == CORNERS:
        line.step, line.origin, line.unit = inputs - 1 if outputs > 1 else 1, 0, max(outputs - 1, 1)
    weigh_by(line, method, real_size, antialias and line.step > line.unit)
    line.is_pinned, line.renormalises = alignment == CORNERS, line.taps > 1 and antialias
    line.boundary = CONSTANT if line.renormalises else EDGE
    line.is_stretched = line.renormalises and line.step > line.unit
    line.reach = (line.taps + 1) // 2 * (line.step if line.is_stretched else line.unit)
    if line.polynomials == NULL:
        line.is_stretched, line.reach, line.sums = True, inputs + outputs, method.sums
    return 0


@functools.lru_cache(64)  # every part of the source needs it again
def _total_weight(scaling, int64_t inputs, int64_t outputs, int real_size, int64_t output) -> float:
    cdef Line line
    place_outputs(&line, scaling, inputs, outputs, real_size)
    cdef Range near = inputs_near(&line, Range(output, 1))
    cdef int64_t position = output * line.step + line.origin, piece = line.step, i, distance
    cdef double total = 0, lost = 0, term, following, inverse = 1.0 / piece
    with nogil:
        for i in range(near.first, near.first + near.count):
            distance = llabs(i * line.unit - position)
            if distance < line.reach:  # Kahan's sum, since there may be billions
                term = stretched_weight(&line, piece, inverse, distance) - lost
                following = total + term
                lost, total = (following - total) - term, following
    return total


cdef object scale_line(
    Line* line, scaling, bint adjoint, int64_t source_length, int64_t target_length, int real_size,
    Range targets,
):
    """Describe a resized axis, for use on `targets`. Returns what must outlive the line."""
    cdef int64_t inputs = target_length if adjoint else source_length
    cdef int64_t outputs = source_length if adjoint else target_length
    place_outputs(line, scaling, inputs, outputs, real_size)
    line.is_adjoint = adjoint
    if not line.is_stretched or 2 * line.reach <= WIDEST_WHOLE_ROW * line.unit or not targets.count:
        return None
    cdef Range some = sources_near(line, targets) if adjoint else targets
    totals = np.array([
        _total_weight(scaling, inputs, outputs, real_size, i)
        for i in range(some.first, some.first + some.count)
    ])
    line.totals, line.first_total = <const double*>pointer(totals), some.first
    return totals


cdef inline Range within(int64_t first, int64_t stop, int64_t length) noexcept nogil:
    first = min(max(first, 0), length)
    return Range(first, max(min(stop, length) - first, 0))


cdef Range inputs_near(const Line* line, Range outputs) noexcept nogil:
    cdef int64_t first = outputs.first * line.step + line.origin
    cdef int64_t last = first + (outputs.count - 1) * line.step
    return within(
        floor_div(first - line.reach, line.unit), floor_div(last + line.reach, line.unit) + 1,
        line.inputs,
    )


cdef Range sources_near(const Line* line, Range targets) noexcept nogil:
    """A part of the source that holds all that `targets` read."""
    if not line.is_adjoint:
        return inputs_near(line, targets) if line.unit else Range(0, line.inputs)
    if not line.unit or not line.step:
        return Range(0, line.outputs)
    cdef int64_t first = targets.first * line.unit - line.origin
    cdef int64_t last = first + (targets.count - 1) * line.unit
    return within(
        floor_div(first - line.reach, line.step), floor_div(last + line.reach, line.step) + 1,
        line.outputs,
    )


cdef Range inner_outputs(const Line* line, Range inputs) noexcept nogil:
    """Outputs of an exact line with a step, all of whose taps are among `inputs`."""
    cdef int64_t first = inputs.first * line.unit - line.origin
    cdef int64_t last = first + (inputs.count - 1) * line.unit
    return within(
        floor_div(first + line.reach, line.step) + 1, floor_div(last - line.reach, line.step),
        line.outputs,
    )


cdef int64_t taps_per_target(const Line* line) noexcept nogil:
    """A bound if the line is exact, and else about the mean."""
    if not line.unit:
        return line.taps * (1 + line.is_adjoint * line.outputs // line.inputs)
    if not line.is_adjoint:
        return min(2 * line.reach // line.unit + 1, max(line.inputs, 8))
    return min(2 * line.reach // line.step + 1, line.outputs) if line.step else line.outputs


def most_taps(scaling, bint adjoint, part) -> int:
    """A bound on the taps of each element of the target."""
    cdef Line line
    scale_line(&line, scaling, adjoint, part.source_length, part.target_length, 8, Range(0, 0))
    return taps_per_target(&line)


def periods(scaling, bint adjoint, part) -> tuple:
    """After so many targets, and so many sources, the taps repeat."""
    cdef Line line
    scale_line(&line, scaling, adjoint, part.source_length, part.target_length, 8, Range(0, 0))
    common = math.gcd(line.step, line.unit)
    return (line.unit // common, line.step // common)[:: -1 if adjoint else 1]


def near(scaling, bint adjoint, part, targets) -> range:
    """A range of the source that holds all that a range of the target reads."""
    cdef Line line
    scale_line(&line, scaling, adjoint, part.source_length, part.target_length, 8, Range(0, 0))
    cdef Range found = sources_near(&line, Range(targets.start, len(targets)))
    return range(found.first, found.first + found.count)

# The rules for positions under a matrix. simd/points/positions.h applies them to vectors.

from libc.math cimport INFINITY, fabs

from .formats cimport round_even
from .vector cimport PROJECTIVE, Patch


cdef inline double round_down(double value) noexcept nogil:
    cdef double whole = round_even(value)
    return whole - (whole > value)


cdef inline double snapped_to_halves(double position, double snap) noexcept nogil:
    cdef double half = round_even(2 * position) / 2
    return half if fabs(position - half) <= snap else position


cdef inline double nearest(double position, double snap) noexcept nogil:
    cdef double whole = round_down(position)
    return whole + (position >= whole + 0.5) if snap else round_down(position + 0.5)


cdef inline double matrix_sum(const Patch* patch, int a, int row, int column) noexcept nogil:
    cdef double origin = patch.down[a] * ((patch.top + row) + patch.lead[0]) + patch.origin[a]
    return (origin + patch.step[a] * ((patch.left + column) + patch.lead[1])) + patch.shift[a]


cdef inline double matrix_position(
    const Patch* patch, int rank, int a, int row, int column
) noexcept nogil:
    cdef double position = matrix_sum(patch, a, row, column), divisor
    if patch.kind == PROJECTIVE:
        divisor = matrix_sum(patch, rank, row, column)
        position = position / divisor if divisor != 0 else INFINITY
    return snapped_to_halves(position - patch.window[a], patch.snap)

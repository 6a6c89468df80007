# The rules for positions under a matrix or a field. simd/points/ applies them to vectors.

from libc.math cimport INFINITY, fabs

from .formats cimport read_element, round_even
from .vector cimport F32, F64, PITCH, PROJECTIVE, Field, Patch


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


cdef inline double row_sum(
    const double* row, const double* vector, int pitch, int rank
) noexcept nogil:
    cdef double total = row[0] * vector[0]
    cdef int k
    for k in range(1, rank):
        total += row[k] * vector[k * pitch]
    return total + row[rank]


cdef inline void displace_point(const Field* field, int i, double* positions) noexcept nogil:
    """Writes ``positions[axis][PITCH]``."""
    cdef int rank = field.rank, size = 4 if field.is_float else 8, a
    cdef double[3] moved
    cdef double position, divisor = 1
    for a in range(rank):
        moved[a] = field.first[a]
        moved[a] += i % field.columns if a == rank - 1 else i // field.columns * (a == rank - 2)
        moved[a] += read_element(F32 if field.is_float else F64, field.values[a] + size * i)
    if field.matrix_rows > rank:
        divisor = row_sum(field.matrix[rank], moved, 1, rank)
    for a in range(rank):
        position = moved[a]
        if field.matrix_rows:
            position = row_sum(field.matrix[a], moved, 1, rank)
            position = snapped_to_halves(position / divisor, field.snap) if divisor else INFINITY
        positions[a * PITCH + i] = position

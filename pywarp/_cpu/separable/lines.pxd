from libc.stdint cimport int64_t

from .types cimport Line, Range

cdef int weigh_by(Line* line, method, int real_size, bint raw) except -1
cdef object scale_line(
    Line* line, scaling, bint adjoint, int64_t source_length, int64_t target_length, int real_size,
    Range targets,
)
cdef Range sources_near(const Line* line, Range targets) noexcept nogil
cdef int64_t taps_per_target(const Line* line) noexcept nogil
cdef Range inner_outputs(const Line* line, Range inputs) noexcept nogil


cdef inline double stretched_weight(
    const Line* line, int64_t piece, double inverse, int64_t distance
) noexcept nogil:
    """Not yet normalised. Each polynomial spans `piece`, whose reciprocal is `inverse`."""
    if line.polynomials == NULL:
        return min(line.reach - distance, line.step, line.unit)
    cdef int beyond = (distance >= piece) + (distance >= 2 * piece), term
    cdef const double* terms = line.polynomials + (line.taps // 2 - 1 - beyond) * line.terms
    distance -= beyond * piece
    cdef double t = distance * inverse, u = (piece - distance) * inverse, inner = 0
    for term in range(line.terms - 1, 1, -1):
        inner = (inner + terms[term]) * t
    return (inner + terms[0]) * u + terms[1] * t

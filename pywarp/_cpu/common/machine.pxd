from libc.stdint cimport int64_t, uint32_t

from .vector cimport Kernels


cdef enum Route:  # the fast paths, as machine.ROUTES names them
    WINDOWS, BYTE_PAIRS, BYTE_PICKS, TRANSPOSED, SHORT_ROWS, SHARED_ROWS, FIXED_ROWS, PIXELS,
    HALVING, CROSSED, PIECES, SIGNALS, LONG_SUMS, TWO_STEPS, ALIGNED, DIRECT, STEPPED, CLAMPED,
    STAGED, PANELS, BOX_ROWS, SWEEPS, TRIMMED, BLANKED, CELLS, FOOTPRINTS, TILES


cdef struct Kernel:
    # A method, or one of its derivatives.
    const double* polynomials  # as _core.methods.polynomials makes them; NULL for a footprint
    int taps, terms
    bint is_halfway
    bint is_linear  # the weights are just 1 - fraction and fraction


cdef int describe_kernel(method, int order, int real_size, bint raw, Kernel* kernel) except -1
cdef const Kernels* kernels_for(int real_size) noexcept nogil
cdef int format_of(dtype) except -1
cdef char* pointer(array) except? NULL
cdef const double* lasting_pointer(table) except? NULL
cdef void note_route(Route route) noexcept nogil


cdef inline int64_t ceil_div(int64_t a, int64_t b) noexcept nogil:
    return floor_div(a + b - 1, b)


cdef inline int64_t floor_div(int64_t a, int64_t b) noexcept nogil:
    """Many processors divide 32 bits three times as fast, which a small call's plan feels."""
    if not (a | b) >> 32:
        return <uint32_t>a // <uint32_t>b
    return a // b if a >= 0 else -((b - 1 - a) // b)


cdef inline int64_t round_up(int64_t a, int64_t b) noexcept nogil:
    return ceil_div(a, b) * b


cdef inline const Kernels* double_kernels(const Kernels* kernels) noexcept nogil:
    return kernels + (kernels.real_size == 4)

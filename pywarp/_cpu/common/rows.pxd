from libc.stdint cimport int64_t

from .vector cimport Ahead, Kernels, Region, Rows, Sparse, real_format


cdef enum:
    MAX_ROWS = 32  # transposed at once: four AVX2 vectors of floats make a tap worth its index


cdef struct Row:
    char* data
    int64_t stride
    int format


cdef void convert(
    const Kernels* kernels, Row row, const int64_t* offset, int64_t n, char* reals, int64_t step,
    bint stores,
) noexcept nogil
cdef void load_row(
    const Kernels* kernels, Row source, int64_t n, char* reals, int64_t step
) noexcept nogil
cdef void store_row(
    const Kernels* kernels, Row target, int64_t n, const char* reals, int64_t step
) noexcept nogil
cdef void move_columns(
    const Kernels* kernels, char** rows, int count, Row like, int64_t n, char* columns, int width,
    int64_t pitch, bint stores, Ahead* ahead,
) noexcept nogil
cdef void filter_rows(
    const Kernels* kernels, const Sparse* taps, const Rows* rows, Ahead* ahead
) noexcept nogil
cdef void spread_rows(
    const Kernels* kernels, const Sparse* taps, const char* source, int64_t source_stride,
    char* target, int64_t target_stride, int64_t n,
) noexcept nogil
cdef void add_products(
    const Kernels* kernels, const char* gy, const char* y, int64_t n, int64_t width, double* sums
) noexcept nogil
cdef void pick_row(
    const char* source, const int64_t* offset, int64_t stride, int64_t n, char* target,
    int64_t target_stride, int64_t size,
) noexcept nogil
cdef void retype_row(Row row, int64_t n, int old_format) noexcept nogil


cdef inline Ahead ahead_of(Region first) noexcept nogil:
    cdef Ahead ahead
    ahead.at = ahead.end = first.row
    ahead.regions[0], ahead.regions[1] = first, Region(NULL, 0, 0, 0)
    return ahead


cdef inline Ahead nothing_ahead() noexcept nogil:
    cdef Ahead ahead
    ahead.at = ahead.end = NULL
    return ahead


cdef inline void filter_to_reals(
    const Kernels* kernels, const Sparse* taps, int format, const char* source,
    int64_t source_stride, char* target, int64_t target_stride, int64_t n,
) noexcept nogil:
    cdef Rows rows = Rows(
        source, target, source_stride, target_stride, n, format, real_format(kernels), 0
    )
    cdef Ahead ahead = nothing_ahead()
    filter_rows(kernels, taps, &rows, &ahead)


cdef inline void move_row(
    const Kernels* kernels, Row row, int64_t n, char* reals, int64_t step, bint stores
) noexcept nogil:
    if stores:
        store_row(kernels, row, n, reals, step)
    else:
        load_row(kernels, row, n, reals, step)

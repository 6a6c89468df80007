"""Operations on rows. Each gives the vector kernel what it can take, and does the rest itself."""

from libc.math cimport fabs
from libc.stdint cimport INT64_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from .formats cimport (
    copy_element, element_size, get_real, read_element, real, write_element,
)
from .vector cimport (
    BOOL, F32, F64, HALVES_AWAY, I8, I16, I32, I64, SWAPPED, U8, U16, U32, Ahead, Kernels, Rows,
    Sparse, is_readable, real_format,
)


cdef enum:
    STAGED = 64  # columns of each row converted at a time around a transposition
    NUDGED = 512  # reals at a time, where halves round away


cdef inline void convert_elements(
    Row row, const int64_t* offset, int64_t n, Row reals, bint stores, int format
) noexcept nogil:
    cdef int64_t i
    if stores:
        for i in range(n):
            write_element(
                format, row.data + i * row.stride, read_element(
                    reals.format, reals.data + i * reals.stride
                )
            )
    elif offset == NULL:
        for i in range(n):
            write_element(
                reals.format, reals.data + i * reals.stride, read_element(
                    format, row.data + i * row.stride
                )
            )
    else:
        for i in range(n):
            write_element(
                reals.format, reals.data + i * reals.stride, read_element(
                    format, row.data + offset[i]
                )
            )


cdef inline void convert_each(
    Row row, const int64_t* offset, int64_t n, Row reals, bint stores
) noexcept nogil:
    """A literal format lets the compiler drop the branches on it."""
    if row.format == U8:
        convert_elements(row, offset, n, reals, stores, U8)
    elif row.format == I8:
        convert_elements(row, offset, n, reals, stores, I8)
    elif row.format == U16:
        convert_elements(row, offset, n, reals, stores, U16)
    elif row.format == I16:
        convert_elements(row, offset, n, reals, stores, I16)
    elif row.format == U32:
        convert_elements(row, offset, n, reals, stores, U32)
    elif row.format == I32:
        convert_elements(row, offset, n, reals, stores, I32)
    elif row.format == I64:
        convert_elements(row, offset, n, reals, stores, I64)
    elif row.format == F32:
        convert_elements(row, offset, n, reals, stores, F32)
    elif row.format == F64:
        convert_elements(row, offset, n, reals, stores, F64)
    elif row.format == F64 + SWAPPED:
        convert_elements(row, offset, n, reals, stores, F64 + SWAPPED)
    else:
        convert_elements(row, offset, n, reals, stores, row.format)


cdef void convert(
    const Kernels* kernels, Row row, const int64_t* offset, int64_t n, char* reals, int64_t step,
    bint stores,
) noexcept nogil:
    """Between elements and reals. A load may go by offsets, in place of the stride."""
    if kernels.real_size == 4:
        convert_each(row, offset, n, Row(reals, 4 * step, F32), stores)
    else:
        convert_each(row, offset, n, Row(reals, 8 * step, F64), stores)


cdef inline Row typed(Row row, int format) noexcept nogil:
    row.format = format
    return row


cdef void load_row(
    const Kernels* kernels, Row source, int64_t n, char* reals, int64_t step
) noexcept nogil:
    """Convert `n` elements to reals, which lie `step` reals apart."""
    cdef int64_t done = 0, size = kernels.real_size
    if source.format == real_format(kernels):
        pick_row(source.data, NULL, source.stride, n, reals, step * size, size)
        return
    if kernels.lanes and step == 1 and source.stride == element_size(source.format):
        done = kernels.load(source.format, source.data, n, reals)
    source.data += done * source.stride
    convert(kernels, source, NULL, n - done, reals + done * size, step, False)


cdef void store_away(
    const Kernels* kernels, Row target, int64_t n, const char* reals, int64_t step
) noexcept nogil:
    """Setting a real's last bit moves a half away from zero, and nothing else across one."""
    cdef uint32_t[NUDGED] narrow
    cdef uint64_t[NUDGED] wide
    cdef int64_t size = kernels.real_size, part, i
    cdef char* nudged = <char*>narrow if size == 4 else <char*>wide
    cdef double nearly_one = 1 - (2.0**-17 if size == 4 else 2.0**-44)  # a sum of weights, rounded
    target.format -= HALVES_AWAY
    for i in range(n if target.format == BOOL else 0):
        target.data[i * target.stride] = fabs(get_real(size, reals, i * step)) >= nearly_one
    while n > 0 and target.format != BOOL:
        part = min(n, NUDGED)
        pick_row(reals, NULL, step * size, part, nudged, size, size)
        for i in range(part if size == 4 else 0):  # from 1/4 to 2**22, and below to 2**51
            narrow[i] |= <uint32_t>((narrow[i] & 0x7fffffffu) - (125u << 23)) < 24u << 23
        for i in range(part if size == 8 else 0):
            wide[i] |= <uint32_t>((wide[i] >> 52 & 2047) - 1021) < 53u
        store_row(kernels, target, part, nudged, 1)
        n, reals = n - part, reals + part * step * size
        target.data += part * target.stride


cdef void store_row(
    const Kernels* kernels, Row target, int64_t n, const char* reals, int64_t step
) noexcept nogil:
    cdef int64_t done = 0, size = kernels.real_size
    if target.format == real_format(kernels):
        pick_row(reals, NULL, step * size, n, target.data, target.stride, size)
        return
    if target.format & HALVES_AWAY:
        store_away(kernels, target, n, reals, step)
        return
    if kernels.lanes and step == 1 and target.stride == element_size(target.format):
        done = kernels.store(target.format, reals, n, target.data)
    target.data += done * target.stride
    convert(kernels, target, NULL, n - done, <char*>reals + done * size, step, True)


cdef void move_columns(
    const Kernels* kernels, char** rows, int count, Row like, int64_t n, char* columns, int width,
    int64_t pitch, bint stores, Ahead* ahead,
) noexcept nogil:
    """Load `count` rows into ``columns[n][pitch]``, or store them from there.

    The rows have the stride and format of `like`, and room for `width` pointers. Spare columns
    repeat the last row, and must still equal it when they are stored.
    """
    cdef int64_t size = kernels.real_size, x = 0, part
    cdef int r
    cdef double[MAX_ROWS][STAGED] stage
    cdef char* staged[MAX_ROWS]
    for r in range(count, width):
        rows[r] = rows[count - 1]
    if not kernels.lanes or width % kernels.lanes or n * size < 16:
        for r in range(count if stores else width):
            like.data = rows[r]
            move_row(kernels, like, n, columns + r * size, pitch, stores)
        return
    if like.stride == element_size(like.format) and n * like.stride >= 16:
        if stores and like.format == real_format(kernels):
            kernels.untranspose(columns, pitch, rows, width, n, ahead)
            return
        if not stores and is_readable(kernels, like.format):
            kernels.transpose(rows, like.format, width, n, columns, pitch, ahead)
            return
    for r in range(width):
        staged[r] = <char*>stage[min(r, count - 1)]
    while x < n:
        x = min(x, n - 16 // size)  # a transposition moves 16 bytes at least
        part = min(n - x, STAGED * 8 // size)
        if stores:
            kernels.untranspose(columns + x * pitch * size, pitch, staged, width, part, ahead)
        for r in range(count):
            like.data = rows[r] + x * like.stride
            move_row(kernels, like, part, staged[r], 1, stores)
        if not stores:
            kernels.transpose(
                staged, real_format(kernels), width, part, columns + x * pitch * size, pitch, ahead
            )
        x += part


cdef inline real peek(const char* source, real like) noexcept nogil:
    memcpy(&like, source, sizeof(real))
    return like


cdef inline void poke(char* target, real value) noexcept nogil:
    memcpy(target, &value, sizeof(real))


cdef inline void add_scaled(
    real weight, const char* source, char* target, int64_t n
) noexcept nogil:
    cdef int64_t x, at
    for x in range(n):
        at = x * sizeof(real)
        poke(target + at, peek(target + at, weight) + weight * peek(source + at, weight))


cdef inline void filter_elements(
    const Sparse* taps, const real* weight, Row source, char* target, int64_t target_stride,
    int format, int64_t n,
) noexcept nogil:
    cdef int64_t i, p, x, begin, end, size = element_size(source.format), origin = taps.origin
    cdef const int64_t* index = taps.index
    cdef const char* column
    cdef real total
    for i in range(taps.count):
        begin, end = taps.begin[i], taps.begin[i + 1]
        for x in range(n):
            column = source.data + x * size
            total = -0.0 if begin < end else 0.0  # adding to -0 changes nothing, not even a sign
            for p in range(begin, end):
                total += weight[p] * <real>read_element(
                    source.format, column + (index[p] - origin) * source.stride
                )
            write_element(format, target + i * target_stride + x * element_size(format), total)


cdef void filter_generic(const Sparse* taps, const real* weight, const Rows* rows) noexcept nogil:
    cdef Row source = Row(<char*>rows.source, rows.source_stride, rows.source_format)
    cdef char* target = rows.target
    cdef int own = F32 if real is float else F64
    cdef int64_t i, p, n = rows.n, stride = rows.target_stride
    if source.format != own or rows.target_format != own:
        filter_elements(taps, weight, source, target, stride, rows.target_format, n)
    elif n == 1:
        filter_elements(taps, weight, typed(source, own), target, stride, own, 1)
    elif n < 8:
        filter_elements(taps, weight, typed(source, own), target, stride, own, n)
    else:
        for i in range(taps.count):
            memset(target + i * stride, 0, n * sizeof(real))
            for p in range(taps.begin[i], taps.begin[i + 1]):
                add_scaled(
                    weight[p], source.data + (taps.index[p] - taps.origin) * source.stride,
                    target + i * stride, n,
                )


cdef void filter_rows(
    const Kernels* kernels, const Sparse* taps, const Rows* rows, Ahead* ahead
) noexcept nogil:
    """Make each target row a weighted sum of source rows."""
    cdef int vectors = 1 if rows.target_format == real_format(kernels) else 4
    if is_readable(kernels, rows.source_format) and rows.n >= vectors * kernels.lanes:
        kernels.filter(taps, rows, ahead)
    elif kernels.real_size == 4:
        filter_generic(taps, <const float*>taps.weight, rows)
    else:
        filter_generic(taps, <const double*>taps.weight, rows)


cdef inline void spread_generic(
    const Sparse* taps, const real* weight, const char* source, int64_t source_stride,
    char* target, int64_t target_stride, int64_t n,
) noexcept nogil:
    cdef int64_t i, p
    cdef char* row
    for i in range(taps.count):
        for p in range(taps.begin[i], taps.begin[i + 1]):
            row = target + (taps.index[p] - taps.origin) * target_stride
            if n == 1:
                add_scaled(weight[p], source + i * source_stride, row, 1)
            else:
                add_scaled(weight[p], source + i * source_stride, row, n)


cdef void spread_rows(
    const Kernels* kernels, const Sparse* taps, const char* source, int64_t source_stride,
    char* target, int64_t target_stride, int64_t n,
) noexcept nogil:
    """Add the adjoint of filter_rows to the target. Both sides are reals."""
    cdef int64_t done = n - n % kernels.lanes if kernels.lanes else 0
    if done:
        kernels.spread(taps, source, source_stride, target, target_stride, done)
    if done == n:
        return
    source += done * kernels.real_size
    target += done * kernels.real_size
    if kernels.real_size == 4:
        spread_generic(
            taps, <const float*>taps.weight, source, source_stride, target, target_stride, n - done
        )
    else:
        spread_generic(
            taps, <const double*>taps.weight, source, source_stride, target, target_stride, n - done
        )


cdef inline void add_products_generic(
    const char* gy, const char* y, int64_t first, int64_t n, int64_t width, double* sums, real like
) noexcept nogil:
    cdef int64_t i, x
    cdef double total, factor
    for i in range(first, n):
        total = 0
        for x in range(i * width, (i + 1) * width):
            factor = peek(gy + x * sizeof(real), like)
            if factor != 0:
                total += factor * peek(y + x * sizeof(real), like)
        sums[i] += total


cdef void add_products(
    const Kernels* kernels, const char* gy, const char* y, int64_t n, int64_t width, double* sums
) noexcept nogil:
    """Add to each of `n` sums the dot product of `width` reals, less the terms whose gy is 0."""
    cdef int64_t done = kernels.add_products(gy, y, n, width, sums) if kernels.lanes else 0
    if kernels.real_size == 4:
        add_products_generic(gy, y, done, n, width, sums, <float>0)
    else:
        add_products_generic(gy, y, done, n, width, sums, <double>0)


cdef inline void pick_sized(
    const char* source, const int64_t* offset, int64_t stride, int64_t n, char* target,
    int64_t target_stride, int64_t size,
) noexcept nogil:
    cdef int64_t i, k
    if offset == NULL:
        for i in range(n):
            memcpy(target + i * target_stride, source + i * stride, size)
    else:
        for i in range(n // 4):
            for k in range(4):  # the loop would cost more than the copy
                memcpy(target + k * target_stride, source + offset[4 * i + k], size)
            target += 4 * target_stride
        for k in range(n % 4):
            memcpy(target + k * target_stride, source + offset[n // 4 * 4 + k], size)


cdef void pick_row(
    const char* source, const int64_t* offset, int64_t stride, int64_t n, char* target,
    int64_t target_stride, int64_t size,
) noexcept nogil:
    """Copy `n` pieces of `size` bytes, from their offsets or else `stride` apart."""
    cdef const char* piece
    cdef int64_t i, at
    if offset == NULL and stride == size and target_stride == size:
        memcpy(target, source, n * size)
    elif offset == NULL and size == target_stride == 4 and stride == 8:  # a grid's coordinates
        pick_sized(source, NULL, 8, n, target, 4, 4)
    elif size == 4:
        pick_sized(source, offset, stride, n, target, target_stride, 4)
    elif size == 1:
        pick_sized(source, offset, stride, n, target, target_stride, 1)
    elif size == 2:
        pick_sized(source, offset, stride, n, target, target_stride, 2)
    elif size == target_stride == 3 and offset == NULL and n > 2 and stride:
        # Beyond any pixel but those at the ends lies another, so four bytes may go at once.
        memcpy(target, source, 3)
        pick_sized(source + stride, NULL, stride, n - 2, target + 3, 3, 4)
        memcpy(target + 3 * (n - 1), source + (n - 1) * stride, 3)
    elif size == 3:
        pick_sized(source, offset, stride, n, target, target_stride, 3)
    elif size == 6:
        pick_sized(source, offset, stride, n, target, target_stride, 6)
    elif size == 8:
        pick_sized(source, offset, stride, n, target, target_stride, 8)
    elif size == 12:
        pick_sized(source, offset, stride, n, target, target_stride, 12)
    elif size == 16:
        pick_sized(source, offset, stride, n, target, target_stride, 16)
    elif 16 < size <= 128:  # in pieces, since a call to memcpy would cost more than the copy
        for i in range(n):
            piece, at = source + (i * stride if offset == NULL else offset[i]), 0
            while at < size:
                at = min(at, size - 16)
                memcpy(target + i * target_stride + at, piece + at, 16)
                at += 16
    else:
        pick_sized(source, offset, stride, n, target, target_stride, size)


cdef inline void swap_sized(Row row, int64_t n, int size) noexcept nogil:
    cdef int64_t i
    for i in range(n):
        copy_element(row.data + i * row.stride, row.data + i * row.stride, size, True)


cdef void retype_row(Row row, int64_t n, int old_format) noexcept nogil:
    """Mend what was copied raw from bools, another byte order or another 64-bit integer."""
    cdef int size = element_size(row.format)
    cdef int64_t i
    cdef uint64_t value
    if old_format == BOOL:
        for i in range(n):
            row.data[i * row.stride] = row.data[i * row.stride] != 0
    elif (row.format ^ old_format) == SWAPPED:
        if size == 4:
            swap_sized(row, n, 4)
        elif size == 8:
            swap_sized(row, n, 8)
        else:
            swap_sized(row, n, size)
    elif row.format != old_format:
        for i in range(n):
            copy_element(<char*>&value, row.data + i * row.stride, 8, old_format >= SWAPPED)
            if value > <uint64_t>INT64_MAX:
                value = INT64_MAX if row.format % SWAPPED == I64 else 0
            copy_element(row.data + i * row.stride, <char*>&value, 8, row.format >= SWAPPED)

"""The taps of one box on each axis, and their derivatives by its corners."""

from libc.math cimport ceil, fabs, floor
from libc.stdint cimport int64_t

from .items cimport set_real
from .vector cimport Sparse


cdef inline int64_t add_tap(
    Table* table, int64_t begin, int64_t end, int64_t pixel, double weight
) noexcept nogil:
    """Positions ascend, so a pixel already listed is one of the last two."""
    cdef int64_t p
    for p in range(max(begin, end - 2), end):
        if table.index[p] == pixel:
            table.weight[p] += weight
            return end
    table.index[end], table.weight[end] = pixel, weight
    return end + 1


cdef inline int64_t add_sample(
    Table* table, int64_t begin, int64_t end, int64_t length, double position, double weight,
    Weights kind, double along,
) noexcept nogil:
    """`along` is how far the sample lies from the box's start to its end."""
    cdef int64_t pixel = <int64_t>min(max(position, 0.0), <double>(length - 1))
    cdef double right = position - pixel, left = 1 - right
    if not 0 <= position < length - 1:
        return add_tap(table, begin, end, pixel, weight) if kind == VALUE else end
    if kind != VALUE:
        right = along if kind == BY_END else 1 - along
        left = -right
    end = add_tap(table, begin, end, pixel, weight * left)
    return add_tap(table, begin, end, pixel + 1, weight * right)


cdef int64_t add_bin(
    const Job* job, Table* table, int64_t begin, int64_t length, double start, double size,
    int64_t j, int64_t outputs, Weights kind,
) noexcept nogil:
    """The samples of one bin of roi_align. Those outside the image are never visited."""
    cdef bint stretches = job.aligned or size >= 1
    cdef double bin = (size if stretches else 1) / outputs
    cdef double count = job.sampling_ratio if job.sampling_ratio else ceil(bin)
    cdef double first = 0, visits = count, k, position, origin = start + j * bin
    cdef int64_t end = begin, visit
    if not count >= 1 or not fabs(origin) + fabs(bin) < 1e308:
        return end
    if not job.sampling_ratio and count > 2:  # the samples are then at least half a pixel apart
        first = max(floor((-1 - origin) / (bin / count)) - 1, 0.0)
        visits = max(min(count - first, 2.0 * length + 8), 0.0)
    for visit in range(<int64_t>visits):
        k = (first + visit if bin >= 0 else count - 1 - visit) + 0.5
        position = origin + k * bin / count
        if position > length:
            break
        if position >= -1:
            end = add_sample(
                table, begin, end, length, position, 1 / count, kind,
                (j + k / count) / outputs if stretches and kind != VALUE else 0,
            )
    return end


cdef void make_table(
    const Job* job, Table* table, int axis, int64_t box, int64_t first, int64_t count, Weights kind,
    int64_t stride, int64_t top, int64_t bottom,
) noexcept nogil:
    """The taps of some outputs of a box, on pixels `top` to `bottom`, as offsets and reals.

    `axis` is 2 for rows and 3 for columns.
    """
    cdef int64_t length = job.image.shape[axis], outputs = job.values.shape[axis]
    cdef double start = job.corners[4 * box + 3 - axis], position, along, weight
    cdef double size = job.corners[4 * box + 5 - axis] - start
    cdef int64_t j, p, begin, end, pixel, n = 0
    for j in range(first, first + count):
        table.begin[j - first] = begin = end = n
        if job.averages:
            end = add_bin(job, table, begin, length, start, size, j, outputs, kind)
        else:
            position = start + (j * max(size, 0.0)) / outputs
            if -0.5 <= position <= length - 0.5:
                along = <double>j / outputs if size >= 0 else 0
                end = add_sample(table, begin, end, length, position, 1, kind, along)
        for p in range(begin, end):
            pixel, weight = table.index[p], table.weight[p]
            table.index[n] = pixel * stride
            set_real(job.kernels.real_size, table.reals, n, weight)
            n += (weight != 0) & (top <= pixel) & (pixel < bottom)
    table.begin[count] = n
    table.taps = Sparse(table.begin, table.index, table.reals, 0, count)

"""The taps of one box on each axis, and their derivatives by its corners."""

from libc.math cimport ceil, fabs, floor
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..common.formats cimport round_even, set_real
from ..common.machine cimport pointer
from ..common.vector cimport Sparse

from ..._core.backend import MOST_FLOAT32_TERMS
from ..._core.specs import SNAP


cdef enum:
    CELLS = 64  # on each axis of the grid on which overlapping boxes are counted

cdef double snap = SNAP


cdef struct Side:
    # A box on one axis, and the pixels whose samples a table takes.
    double start, size
    int64_t length, outputs, low, high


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


cdef inline int64_t pixel_under(double position, int64_t length) noexcept nogil:
    return <int64_t>min(position, <double>(length - 1)) if position > 0 else 0


cdef inline int64_t add_sample(
    Table* table, int64_t begin, int64_t end, const Side* side, double position, double weight,
    Weights kind, double along,
) noexcept nogil:
    """`along` is how far the sample lies from the box's start to its end."""
    if fabs(position - round_even(position)) <= snap:
        position = round_even(position)
    cdef int64_t pixel = pixel_under(position, side.length)
    cdef double right = position - pixel, left = 1 - right
    if not side.low <= pixel < side.high:
        return end
    if not 0 <= position < side.length - 1:
        return add_tap(table, begin, end, pixel, weight) if kind == VALUE else end
    if kind != VALUE:
        right = along if kind == BY_END else 1 - along
        left = -right
    end = add_tap(table, begin, end, pixel, weight * left)
    return add_tap(table, begin, end, pixel + 1, weight * right)


cdef int64_t add_bin(
    const Job* job, Table* table, int64_t begin, const Side* side, int64_t j, Weights kind
) noexcept nogil:
    """The samples of one bin of roi_align. Those far outside the window are never visited."""
    cdef bint stretches = job.aligned or side.size >= 1
    cdef double bin = (side.size if stretches else 1) / side.outputs
    cdef double count = job.sampling_ratio if job.sampling_ratio else ceil(bin)
    cdef double first = 0, visits = count, k, position, origin = side.start + j * bin
    cdef int64_t end = begin, visit
    if not count >= 1 or not fabs(origin) + fabs(bin) < 1e308:
        return end
    if count > 2 and fabs(bin) > 1:
        k = count / fabs(bin)  # samples to a pixel
        first = max(floor((side.low - 2 - min(origin, origin + bin)) * k) - 1, 0.0)
        visits = max(min(count - first, (side.high - side.low + 4) * k + 4), 0.0)
    for visit in range(<int64_t>visits):
        k = (first + visit if bin >= 0 else count - 1 - first - visit) + 0.5
        position = origin + k * bin / count
        if position > side.length:
            break
        if position >= -1:
            end = add_sample(
                table, begin, end, side, position, 1 / count, kind,
                (j + k / count) / side.outputs if stretches and kind != VALUE else 0,
            )
    return end


cdef inline Side side_of(
    const double* corners, int64_t box, int a, int64_t length, int64_t outputs
) noexcept nogil:
    """`a` is 0 down and 1 across."""
    cdef double start = corners[4 * box + 1 - a]
    return Side(start, corners[4 * box + 3 - a] - start, length, outputs, 0, length)


cdef inline (int64_t, int64_t) pixels_under(const Side* side) noexcept nogil:
    """The first and the last that a box may read, whether it is widened, inverted or neither."""
    return (
        pixel_under(side.start + min(side.size, 0.0) - 1, side.length),
        pixel_under(side.start + max(side.size, 1.0) + 1, side.length),
    )


cdef (int64_t, int64_t) windows_of(const Job* job, const Slot* slot, int a) noexcept nogil:
    """The first window that a box reads on an axis, and how many it does."""
    if job.image.shape[2 + a] <= job.window:
        return 0, 1
    cdef Side side = side_of(job.corners, slot.box, a, job.image.shape[2 + a], 1)
    cdef int64_t low, high
    low, high = pixels_under(&side)
    return low // job.window, max(high // job.window - low // job.window + 1, 1)


cdef void make_table(
    const Job* job, Table* table, const Slot* slot, int a, int64_t window, Weights kind,
    int64_t stride,
) noexcept nogil:
    """The taps of the slot's outputs whose samples lie in one window, as offsets and reals."""
    cdef Side side = side_of(
        job.corners, slot.box, a, job.image.shape[2 + a], job.values.shape[2 + a]
    )
    cdef int64_t top = 0 if a else slot.top, bottom = side.length if a else slot.bottom
    cdef int64_t first = slot.first[a], count = slot.count[a], j, p, begin, end, pixel, n = 0
    cdef double position, along, weight
    side.low, side.high = window * job.window, min((window + 1) * job.window, side.length)
    for j in range(first, first + count):
        table.begin[j - first] = begin = end = n
        if job.averages:
            end = add_bin(job, table, begin, &side, j, kind)
        else:
            position = side.start + (j * max(side.size, 0.0)) / side.outputs
            if -0.5 <= position <= side.length - 0.5:
                along = <double>j / side.outputs if side.size >= 0 else 0
                end = add_sample(table, begin, end, &side, position, 1, kind, along)
        for p in range(begin, end):
            pixel, weight = table.index[p], table.weight[p]
            table.index[n] = pixel * stride
            set_real(job.kernels.real_size, table.reals, n, 1 if job.counts else weight)
            n += (weight != 0) & (top <= pixel) & (pixel < bottom)
    table.begin[count] = n
    table.taps = Sparse(table.begin, table.index, table.reals, 0, count)


def most_taps_in_a_bin(rule, boxes, lengths, outputs) -> float:
    cdef const double* corners = <const double*>pointer(boxes.corners)
    cdef int64_t[2] pixels, bins
    pixels[0], pixels[1], bins[0], bins[1] = lengths + outputs
    cdef double samples = rule.sampling_ratio or 2.0**31, most = 4, taps
    cdef Side side
    cdef int64_t box
    cdef int a
    for box in range(len(boxes.corners) if rule.averages else 0):
        taps = 1
        for a in range(2):
            side = side_of(corners, box, a, pixels[a], bins[a])
            taps *= min(fabs(side.size) / side.outputs + 2, 2 * samples, <double>side.length)
        most = max(most, taps)
    return most


def most_terms_on_a_pixel(rule, boxes, lengths, outputs) -> float:
    """A bound for a scatter. It is loose where that is within MOST_FLOAT32_TERMS anyway."""
    cdef const double* corners = <const double*>pointer(boxes.corners)
    cdef const int64_t* order = <const int64_t*>pointer(boxes.order)
    cdef const int64_t* first = <const int64_t*>pointer(boxes.first)
    cdef int64_t[2] pixels, bins
    pixels[0], pixels[1], bins[0], bins[1] = lengths + outputs
    cdef int64_t[2][2] cell
    cdef double[CELLS + 1][CELLS + 1] steps  # their running sums are the terms on each cell
    cdef double most = 0, terms, total, harmless = MOST_FLOAT32_TERMS
    cdef int averages = rule.averages, is_mapped, a, y, x
    cdef int64_t image, k
    cdef Side side
    for image in range(len(boxes.images)):
        for is_mapped in range(2):
            total = 0
            memset(steps, 0, sizeof(steps) * is_mapped)
            for k in range(first[image], first[image + 1]):
                terms = 1
                for a in range(2):
                    side = side_of(corners, order[k], a, pixels[a], bins[a])
                    # A pixel weighs in the samples of a stretch two pixels long.
                    terms *= min(
                        <double>side.outputs,
                        ceil(2 * side.outputs / side.size) + averages if side.size > 1 else 2.0**31,
                    )
                    cell[a][0], cell[a][1] = pixels_under(&side)
                    cell[a][0] = cell[a][0] * CELLS // side.length
                    cell[a][1] = cell[a][1] * CELLS // side.length + 1
                total += terms
                for a in range(4 * is_mapped):
                    steps[cell[0][a // 2]][cell[1][a % 2]] += terms if a % 3 == 0 else -terms
            if total <= harmless:
                most = max(most, total)
                break
        else:
            for y in range(CELLS):
                total = 0
                for x in range(CELLS):
                    total += steps[y][x]
                    steps[y][x] = total + (steps[y - 1][x] if y else 0)
                    most = max(most, steps[y][x])
    return most

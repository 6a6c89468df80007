"""The loops behind pywarp._taps. In NumPy, a long axis's table would cost 20 times its use."""

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport llabs

from ..common.machine cimport ceil_div, pointer

import numpy as np


cdef struct Kernel:
    int64_t step, origin, unit, reach, length
    int64_t piece  # the span of each polynomial; 0 for the overlap of two boxes
    const double* polynomials  # as in _methods.polynomials
    int pieces, terms
    bint folds  # taps outside read the edge; else they are dropped


cdef Kernel kernel_of(recipe) except *:
    cdef Kernel kernel = Kernel(
        recipe.step, recipe.origin, recipe.unit, recipe.reach, recipe.length, 0, NULL, 0, 0,
        recipe.folds,
    )
    if recipe.polynomials is not None:
        kernel.polynomials = <const double*>pointer(recipe.polynomials)
        kernel.pieces, kernel.terms = len(recipe.polynomials) // 2, recipe.polynomials.shape[1]
        kernel.piece = kernel.reach // kernel.pieces
    return kernel


cdef inline double weight_at(const Kernel* kernel, double inverse, int64_t offset) noexcept nogil:
    """Not yet normalised. The offset is within the kernel's reach."""
    cdef int64_t distance = llabs(offset)
    if not kernel.piece:
        return min(kernel.reach - distance, kernel.step, kernel.unit)
    cdef int row = kernel.pieces - 1, term
    while distance >= kernel.piece and row:
        distance, row = distance - kernel.piece, row - 1
    cdef const double* terms = kernel.polynomials + row * kernel.terms
    cdef double t = distance * inverse, u = (kernel.piece - distance) * inverse, inner = 0
    for term in range(kernel.terms - 1, 1, -1):
        inner = (inner + terms[term]) * t
    return (inner + terms[0]) * u + terms[1] * t


cdef inline int64_t floor_div(int64_t a, int64_t b) noexcept nogil:
    return a // b if a >= 0 else -ceil_div(-a, b)


def total_weight(recipe, int64_t output) -> float:
    """For a kernel that drops the taps outside."""
    cdef Kernel kernel = kernel_of(recipe)
    cdef int64_t position = output * kernel.step + kernel.origin, i
    cdef int64_t first = max(floor_div(position - kernel.reach, kernel.unit) + 1, 0)
    cdef int64_t stop = min(floor_div(position + kernel.reach - 1, kernel.unit) + 1, kernel.length)
    cdef double total = 0, lost = 0, term, following, inverse = 1.0 / max(kernel.piece, 1)
    with nogil:
        for i in range(first, stop):  # Kahan's sum, since there may be billions
            term = weight_at(&kernel, inverse, i * kernel.unit - position) - lost
            following = total + term
            lost, total = (following - total) - term, following
    return total


def rows(recipe, outputs, inputs, totals) -> tuple:
    """`begin`, `index` and `weight` of some outputs' taps on some inputs.

    With each output's total weight, the other inputs are not visited.
    """
    cdef Kernel kernel = kernel_of(recipe)
    cdef int64_t count = len(outputs), low = inputs.start, high = inputs.stop
    cdef int64_t least = 0 if totals is None else low
    cdef int64_t most = kernel.length if totals is None else high
    cdef int64_t width = min(ceil_div(2 * kernel.reach, kernel.unit), most - least)
    room = count * min(width, high - low) + width
    arrays = np.zeros(count + 1, np.int64), np.empty(room, np.int32), np.empty(room)
    cdef int64_t* begin = <int64_t*>pointer(arrays[0])
    cdef int32_t* index = <int32_t*>pointer(arrays[1])
    cdef double* weight = <double*>pointer(arrays[2])
    cdef const double* known = NULL
    if totals is not None:
        known = <const double*>pointer(totals)

    # The first input within reach, and its offset from the output, advance with no division.
    cdef int64_t offset = <int64_t>outputs.start * kernel.step + kernel.origin
    cdef int64_t first = floor_div(offset - kernel.reach, kernel.unit) + 1
    cdef int64_t whole = kernel.step // kernel.unit, rest = kernel.step % kernel.unit
    cdef int64_t i, n = 0, end, p, pixel, held, at
    cdef double total, value, inverse = 1.0 / max(kernel.piece, 1)
    cdef bint carries, is_pinned
    cdef int64_t first_output = outputs.start, last_pinned = recipe.last_pinned
    offset = first * kernel.unit - offset
    with nogil:
        for i in range(count):
            pixel = first if kernel.folds else max(first, least)
            at, end, total = offset + (pixel - first) * kernel.unit, n, 0
            is_pinned = last_pinned >= 0 and first_output + i in (0, last_pinned)
            while at < kernel.reach and (kernel.folds or pixel < most):
                value = at == 0 if is_pinned else weight_at(&kernel, inverse, at)
                held = min(max(pixel, 0), kernel.length - 1)
                if end > n and index[end - 1] == held:
                    weight[end - 1] += value
                else:
                    index[end], weight[end], end = held, value, end + 1
                pixel, at = pixel + 1, at + kernel.unit
            for p in range(n, end):
                total += weight[p]
            if known != NULL:
                total = 1 if is_pinned else known[i]
            for p in range(n, end):
                held, value = index[p], weight[p]
                index[n], weight[n] = held, value / total
                n += (value != 0) & (low <= held) & (held < high)
            begin[i + 1] = n
            carries = offset - rest <= -kernel.reach
            first, offset = first + whole + carries, offset - rest + carries * kernel.unit
    for array in arrays[1:]:
        array.resize(n, refcheck=False)
    return arrays


def transposed(table, outputs, inputs) -> tuple:
    """From the taps of each of `outputs` to those on each of `inputs`."""
    cdef int64_t taps = len(table[1]), count = len(inputs), low = inputs.start, i, p, place
    cdef int64_t rows = len(outputs), first_output = outputs.start
    arrays = np.zeros(count + 2, np.int64), np.empty(taps, np.int32), np.empty(taps)
    cdef const int64_t* begin = <int64_t*>pointer(table[0])
    cdef const int32_t* index = <int32_t*>pointer(table[1])
    cdef const double* weight = <double*>pointer(table[2])
    cdef int64_t* new_begin = <int64_t*>pointer(arrays[0])
    cdef int32_t* new_index = <int32_t*>pointer(arrays[1])
    cdef double* new_weight = <double*>pointer(arrays[2])
    with nogil:
        for p in range(taps):
            new_begin[index[p] - low + 2] += 1
        for i in range(count):
            new_begin[i + 2] += new_begin[i + 1]
        for i in range(rows):  # filling a row moves its start up to be the start of the next
            for p in range(begin[i], begin[i + 1]):
                place = new_begin[index[p] - low + 1]
                new_begin[index[p] - low + 1] = place + 1
                new_index[place], new_weight[place] = first_output + i, weight[p]
    return arrays[0][: count + 1], arrays[1], arrays[2]


def bounds(taps) -> tuple:
    """`low` and `high`, such that outputs `i` to `j` read only inputs ``low[i]`` to ``high[j]``."""
    cdef int64_t count = len(taps.begin) - 1, least = taps.source_length - 1, most = 0, i, k
    arrays = np.empty(count, np.int64), np.empty(count, np.int64)
    cdef const int64_t* begin = <int64_t*>pointer(taps.begin)
    cdef const int32_t* index = <int32_t*>pointer(taps.index)
    cdef int64_t* low = <int64_t*>pointer(arrays[0])
    cdef int64_t* high = <int64_t*>pointer(arrays[1])
    for i in range(count):
        k = count - 1 - i
        if begin[k] < begin[k + 1]:
            least = min(least, <int64_t>index[begin[k]])
        if begin[i] < begin[i + 1]:
            most = max(most, <int64_t>index[begin[i + 1] - 1] + 1)
        low[k], high[i] = least, most
    return arrays

"""From a line to its table of taps. Tables are made anew for each call, in nanoseconds a tap."""

from libc.math cimport fabs
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy, memset

from ..common.arena cimport Arena, allocate, new_arena, release
from ..common.boundaries cimport CUT, SHORT_WRAP, TAIL_PIXELS, folded, mapped, tail_at
from ..common.machine cimport ceil_div, floor_div, pointer
from ..common.positions cimport nearest, round_down, snapped_to_halves
from ..common.vector cimport CONSTANT, MAX_TAPS, WRAP, Sparse
from .lines cimport inner_outputs, scale_line, sources_near, stretched_weight
from .types cimport Line, Range, Table

import numpy as np


cdef struct Draft:
    # The taps of the outputs from `first` on. It keeps those on `inputs`, counted from the first.
    int64_t* begin
    int64_t* index
    double* weight
    double* lost
    int64_t first
    Range inputs
    bint has_folded


cdef struct Merged:
    int64_t pixel[MAX_TAPS + 1]
    double weight[MAX_TAPS + 1]
    int count


cdef inline void merge(Merged* taps, int64_t pixel, double weight) noexcept nogil:
    cdef int k = 0, later
    if weight == 0:
        return
    while k < taps.count and taps.pixel[k] < pixel:
        k += 1
    if k < taps.count and taps.pixel[k] == pixel:
        taps.weight[k] += weight
        return
    for later in range(taps.count, k, -1):
        taps.pixel[later], taps.weight[later] = taps.pixel[later - 1], taps.weight[later - 1]
    taps.pixel[k], taps.weight[k], taps.count = pixel, weight, taps.count + 1


cdef int64_t add_folded(
    const Line* line, Draft* draft, int64_t row, int64_t first, const double* weights
) noexcept nogil:
    """Add an output that reaches beyond the inputs. Returns where its taps end."""
    cdef Merged taps
    cdef int64_t n = draft.begin[row], last = line.inputs - 1, pixel, edge
    cdef double lost = 0
    cdef const double* tail
    cdef int k, m
    taps.count, draft.has_folded = 0, True
    for k in range(line.taps):
        pixel = first + k
        edge = folded(line.boundary, line.inputs, pixel)
        if edge == pixel or line.boundary != CONSTANT and not line.tail:
            merge(&taps, edge, weights[k])
            continue
        if not line.tail:
            lost += weights[k]
            continue
        tail = tail_at(line.tail, llabs(pixel - edge))
        for m in range(min(line.inputs, TAIL_PIXELS)):
            merge(&taps, m if pixel < 0 else last - m, weights[k] * tail[m])
        lost += weights[k] * tail[TAIL_PIXELS]
    for k in range(taps.count):
        if taps.count == 1 and (lost == 0 or line.renormalises):  # so that it copies exactly
            taps.weight[k] = 1
        elif line.renormalises:
            taps.weight[k] /= 1 - lost
        pixel = taps.pixel[k] - draft.inputs.first
        if taps.weight[k] != 0 and 0 <= pixel < draft.inputs.count:
            draft.index[n], draft.weight[n], n = pixel, taps.weight[k], n + 1
    if draft.lost != NULL:
        draft.lost[row] = lost if taps.count else 1
    return n


cdef inline void add_plain(
    const Line* line, Draft* draft, int64_t start, int64_t stop, int taps, bint is_exact
) noexcept nogil:
    """For a kernel that is not stretched. Literal `taps` unroll the loops."""
    cdef double[32][MAX_TAPS] terms
    cdef double[MAX_TAPS] weights, spare
    cdef int k, term, count = line.terms if taps > 2 or line.terms > 2 else 2
    for k in range(taps if taps > 1 else 0):
        for term in range(count):
            terms[term][k] = line.polynomials[k * count + term]
    cdef int64_t unit = line.unit if is_exact else 1, pixel = 0, first, row
    cdef int64_t rest = start * line.step + line.origin + (unit // 2 if taps == 1 else 0)
    cdef int64_t whole_step = floor_div(line.step, unit), rest_step = line.step - whole_step * unit
    cdef int64_t low = draft.inputs.first, highest = draft.inputs.count - taps
    cdef int64_t n = draft.begin[start - draft.first]
    cdef int64_t* begin = draft.begin + 1
    cdef int64_t* index = draft.index
    cdef double* weight = draft.weight
    cdef double t, u, position, inverse = 1.0 / unit
    cdef bint carries, is_late = False
    if is_exact:
        pixel = floor_div(rest, unit)
        rest -= pixel * unit
    for row in range(start - draft.first, stop - draft.first):
        if is_exact:
            first, t, u = pixel, rest * inverse, (unit - rest) * inverse if rest else 1
            carries = rest + rest_step >= unit
            pixel, rest = pixel + whole_step + carries, rest + rest_step - carries * unit
        else:
            position = line.scale * (row + draft.first + line.first_output) + line.shift
            position = snapped_to_halves(position - line.first_input, line.snap)
            if line.position_map and not 0 <= position <= line.inputs - 1:
                if line.position_map == CUT:
                    begin[row], draft.lost[row] = n, 1
                    continue
                position = mapped(line.position_map, line.boundary, line.inputs, position)
                draft.has_folded = True
            t = nearest(position, line.snap) if taps == 1 else round_down(position)
            first, t = <int64_t>t, position - t
            is_late = taps > 2 and line.is_halfway and t >= 0.5
            t += 0.5 - is_late if taps > 2 and line.is_halfway else 0
            u = 1 - t
        first -= (taps - 1) // 2
        for k in range(taps):
            weights[k] = 0 if taps > 1 else 1
        for term in range(count - 1, 1, -1):
            for k in range(taps):
                weights[k] = (weights[k] + terms[term][k]) * t
        for k in range(taps if taps > 1 else 0):
            weights[k] = (weights[k] + terms[0][k]) * u + terms[1][k] * t
        first += is_late  # the last weight is zero
        if 0 <= first - low <= highest:
            for k in range(taps):
                index[n], weight[n] = first - low + k, weights[k]
                n += fabs(weights[k]) > 0
        else:
            for k in range(taps):  # so that the weights can stay in registers
                spare[k] = weights[k]
            n = add_folded(line, draft, row, first, spare)
        begin[row] = n


cdef void add_stretched(
    const Line* shared, Draft* draft, int64_t start, int64_t stop
) noexcept nogil:
    """Taps outside the axis are dropped. Given the totals, it visits no input that is not kept."""
    cdef Line line = shared[0]
    cdef int64_t low = draft.inputs.first, high = low + draft.inputs.count
    cdef int64_t least = low if line.totals else 0, most = high if line.totals else line.inputs
    # The first input within reach, and its offset from the output, advance with no division.
    cdef int64_t offset = start * line.step + line.origin
    cdef int64_t first = floor_div(offset - line.reach, line.unit) + 1
    cdef int64_t whole = line.step // line.unit, rest = line.step % line.unit
    cdef int64_t n = draft.begin[start - draft.first], i, end, p, pixel, at
    cdef int64_t* index = draft.index
    cdef double* weight = draft.weight
    cdef double total, value, inverse = 1.0 / line.step
    cdef bint carries, is_pinned
    offset = first * line.unit - offset
    for i in range(start, stop):
        pixel = max(first, least)
        at, end, total = offset + (pixel - first) * line.unit, n, 0
        is_pinned = line.is_pinned and (i == 0 or i == line.outputs - 1)
        while at < line.reach and pixel + end - n < most:
            value = at == 0 if is_pinned else stretched_weight(&line, line.step, inverse, llabs(at))
            weight[end], total = value, total + value
            end, at = end + 1, at + line.unit
        if line.sums:
            total = line.unit
        elif line.totals:
            total = 1 if is_pinned else line.totals[i - line.first_total]
        for p in range(n, end):
            value = weight[p]
            index[n], weight[n] = pixel - low, value / total
            n += (fabs(value) > 0) & (low <= pixel) & (pixel < high)
            pixel += 1
        draft.begin[i + 1 - draft.first] = n
        carries = offset - rest <= -line.reach
        first, offset = first + whole + carries, offset - rest + carries * line.unit


cdef void add_outputs(const Line* line, Draft* draft, int64_t start, int64_t stop) noexcept nogil:
    if line.is_stretched:
        add_stretched(line, draft, start, stop)
    elif line.taps == 1:
        add_plain(line, draft, start, stop, 1, line.unit != 0)
    elif line.taps == 2 and line.unit:
        add_plain(line, draft, start, stop, 2, True)
    elif line.taps == 2:
        add_plain(line, draft, start, stop, 2, False)
    elif line.taps == 4:
        add_plain(line, draft, start, stop, 4, line.unit != 0)
    else:
        add_plain(line, draft, start, stop, 6, line.unit != 0)


cdef void add_repeating(const Line* line, Draft* draft, int64_t stop) noexcept nogil:
    """Under a simple ratio or a mere shift, the outputs clear of the ends copy the first few."""
    cdef int64_t common = line.unit, other = line.step, start = draft.first, i, n, taps
    cdef int64_t period = 1, step = 1
    cdef Range inner = Range(0, 0)
    if other:
        while other:
            common, other = other, common - floor_div(common, other) * other
        inner, period = inner_outputs(line, draft.inputs), floor_div(line.unit, common)
        step = floor_div(line.step, common)
    elif line.repeats:
        i = draft.inputs.first - <int64_t>(line.first_output + line.shift - line.first_input)
        inner = Range(i + line.taps, max(draft.inputs.count - 2 * line.taps, 0))
    cdef int64_t first = max(inner.first, start), end = min(inner.first + inner.count, stop)
    cdef int64_t* begin = draft.begin - draft.first
    if inner.count and first + period < end:
        add_outputs(line, draft, start, first + period)
        n, start = begin[first + period], end
        taps = n - begin[first]
        for i in range(first + period, end):
            begin[i + 1] = begin[i + 1 - period] + taps
        while n < begin[end]:  # in ever longer copies, which do not overlap
            common = min(taps, begin[end] - n)
            memcpy(draft.weight + n, draft.weight + n - taps, common * sizeof(double))
            for i in range(n, n + common):
                draft.index[i] = draft.index[i - taps] + step
            n, taps, step = n + common, 2 * taps, 2 * step
    add_outputs(line, draft, start, stop)


cdef bint start_draft(Draft* draft, int64_t count, int64_t taps, Arena* arena) noexcept nogil:
    draft.begin = <int64_t*>allocate(arena, 8 * (count + 2 + 2 * taps))
    if draft.begin == NULL:
        return False
    draft.index = draft.begin + count + 2
    draft.weight, draft.begin[0] = <double*>(draft.index + taps), 0
    draft.lost = NULL
    return True


cdef void transpose(const Draft* old, int64_t rows, int64_t shift, Draft* new) noexcept nogil:
    """From the taps of each output to those on each input. Indices are rows plus `shift`."""
    cdef int64_t i, p, place
    memset(new.begin, 0, 8 * (old.inputs.count + 2))
    for p in range(old.begin[rows]):
        new.begin[old.index[p] + 2] += 1
    for i in range(old.inputs.count):
        new.begin[i + 2] += new.begin[i + 1]
    for i in range(rows):  # filling a row moves its start up to be the start of the next
        for p in range(old.begin[i], old.begin[i + 1]):
            place = new.begin[old.index[p] + 1]
            new.begin[old.index[p] + 1] = place + 1
            new.index[place], new.weight[place] = i + shift, old.weight[p]


cdef inline void find_bounds(Table* table, int64_t sources, int direction) noexcept nogil:
    """Where the outputs have a direction, each bound covers all the outputs on one side too."""
    cdef const int64_t* begin = table.taps.begin
    cdef const int64_t* index = table.taps.index
    cdef int32_t* lows = table.low
    cdef int32_t* highs = table.high
    cdef int64_t count = table.taps.count, low = sources - 1, high = 0, widest = 0, window = 1, i, k
    for k in range(count):
        i, low = k if direction < 0 else count - 1 - k, low if direction else INT32_MAX
        if begin[i] < begin[i + 1]:
            low = min(low, index[begin[i]])
        lows[i] = low
    for k in range(count):
        i, high = count - 1 - k if direction < 0 else k, high if direction else 0
        if begin[i] < begin[i + 1]:
            high, widest = max(high, index[begin[i + 1] - 1] + 1), max(
                widest, begin[i + 1] - begin[i]
            )
        highs[i], window = high, max(window, high - lows[i])
    table.widest, table.window = widest, window


cdef bint build_table(
    const Line* line, Range targets, Range sources, Arena* arena, Table* table
) noexcept nogil:
    """The taps of `targets` on `sources`, with float64 weights. False if there is no room."""
    cdef Range outputs = targets
    cdef Draft draft, transposed
    draft.inputs, draft.has_folded = sources, False
    if line.is_adjoint:
        draft.inputs, outputs = targets, sources_near(line, targets)
        outputs.count = min(outputs.first + outputs.count, sources.first + sources.count)
        outputs.first = max(outputs.first, sources.first)
        outputs.count = max(outputs.count - outputs.first, 0)
    cdef int64_t width = ceil_div(2 * line.reach, line.unit) if line.is_stretched else line.taps
    cdef int64_t kept = min(width, draft.inputs.count)
    cdef int64_t room = outputs.count * kept + (kept if line.totals else width)
    if not start_draft(&draft, outputs.count, room, arena):
        return False
    draft.first = outputs.first
    cdef bint reads_fill = line.boundary == CONSTANT or line.position_map == CUT
    if reads_fill and not line.unit and not line.is_adjoint:
        draft.lost = <double*>allocate(arena, 8 * outputs.count)
        if draft.lost == NULL:
            return False
        memset(draft.lost, 0, 8 * outputs.count)
    add_repeating(line, &draft, outputs.first + outputs.count)
    cdef bint wraps = line.boundary == WRAP or line.position_map == SHORT_WRAP
    table.direction = 0 if wraps and draft.has_folded else 1 - 2 * (line.scale < 0)
    if line.is_adjoint:
        if not start_draft(&transposed, targets.count, draft.begin[outputs.count], arena):
            return False
        transpose(&draft, outputs.count, outputs.first - sources.first, &transposed)
        draft = transposed
    table.taps = Sparse(draft.begin, draft.index, draft.weight, 0, targets.count)
    table.lost, table.low = draft.lost, <int32_t*>allocate(arena, 8 * targets.count)
    if table.low == NULL:
        return False
    table.high = table.low + targets.count
    if table.direction > 0:
        find_bounds(table, sources.count, 1)
    else:
        find_bounds(table, sources.count, table.direction)
    return True


cdef void narrow_weights(Table* table) noexcept nogil:
    """To float32, in place, by way of a buffer that lets the loop be vectorised."""
    cdef char* weights = <char*>table.taps.weight
    cdef int64_t count = table.taps.begin[table.taps.count], first = 0, n, i
    cdef float[256] narrow
    while first < count:
        n = min(count - first, 256)
        for i in range(n):
            narrow[i] = <float>(<const double*>weights)[first + i]
        memcpy(weights + 4 * first, narrow, 4 * n)
        first += n


cdef object copied(const void* data, int64_t count, dtype):
    array = np.empty(count, dtype)
    memcpy(pointer(array), data, array.nbytes)
    return array


def taps(scaling, bint adjoint, part, targets, sources) -> tuple:
    """`begin`, `index` and `weight`, as in Sparse. Indices count from the first of `sources`."""
    cdef Line line
    cdef Table table
    cdef Arena arena = new_arena()
    cdef Range some = Range(targets.start, len(targets))
    _totals = scale_line(&line, scaling, adjoint, part.source_length, part.target_length, 8, some)
    try:
        if not build_table(&line, some, Range(sources.start, len(sources)), &arena, &table):
            raise MemoryError("no room for a table of taps")
        count = table.taps.begin[some.count]
        return (
            copied(table.taps.begin, some.count + 1, np.int64),
            copied(table.taps.index, count, np.int64), copied(table.taps.weight, count, np.float64),
        )
    finally:
        release(&arena)

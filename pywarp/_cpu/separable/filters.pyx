"""One pass over a tile: which kernel filters an axis, and on what rows."""

from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

from ..common.formats cimport element_size, set_real
from ..common.machine cimport (
    BYTE_PAIRS, FIXED_ROWS, LONG_SUMS, SHARED_ROWS, SHORT_ROWS, TRANSPOSED, WINDOWS, ceil_div,
    note_route, round_up,
)
from ..common.odometer cimport Odometer, add_dim, advance, start
from ..common.panels cimport even_parts
from ..common.rows cimport MAX_ROWS, Row, filter_rows, move_columns, spread_rows
from ..common.vector cimport (
    OF_REALS, WINDOW_ROWS, Ahead, FixedTaps, Kernels, Rows, Sparse, Windows, real_format,
)
from .fixed cimport some_of
from .windows cimport from_vector
from .types cimport LONG_SUM, SUM_BLOCK, Dim, Plan, Range, View, sources_of


cdef enum:
    SUMMED_OUTPUTS = 12  # that share the reading of a block, which is about all that overlap there
    SUMMED_BYTES = 4096  # of each row at a time, so that a block stays in L2 and its sums in L1


cdef void sum_blocks(
    const Kernels* kernels, const Sparse* taps, const Rows* rows, Ahead* ahead
) noexcept nogil:
    """For up to SUMMED_OUTPUTS of SUMMED_BYTES, which it adds to."""
    cdef double[SUMMED_OUTPUTS][SUMMED_BYTES >> 3] sums
    cdef int64_t[SUMMED_OUTPUTS + 1] begin, following, outputs, counting
    cdef int64_t[SUMMED_OUTPUTS * SUM_BLOCK] index
    cdef double[SUMMED_OUTPUTS * SUM_BLOCK] weight
    cdef double[SUMMED_OUTPUTS] ones
    cdef Sparse block = Sparse(&begin[0], &index[0], &weight[0], taps.origin, 0)
    cdef Sparse adding = Sparse(&counting[0], &outputs[0], &ones[0], 0, 0)
    cdef Rows part = rows[0]
    cdef int64_t size = kernels.real_size, first, i, p, n
    part.target, part.target_stride = <char*>sums, SUMMED_BYTES
    part.new_rows = SUM_BLOCK // 3 if rows.new_rows else 0
    counting[0] = begin[0] = 0
    for i in range(taps.count):
        following[i], counting[i + 1] = taps.begin[i], i + 1
        set_real(size, ones, i, 1)
    while True:
        first, block.count = INT64_MAX, 0
        for i in range(taps.count):
            first = (
                min(first, taps.index[following[i]]) if following[i] < taps.begin[i + 1] else first
            )
        if first == INT64_MAX:
            return
        for i in range(taps.count):
            p, n = following[i], begin[block.count]
            first = first // SUM_BLOCK * SUM_BLOCK  # so that no cut of a tile changes a sum
            while p < taps.begin[i + 1] and taps.index[p] < first + SUM_BLOCK:
                index[n], n, p = taps.index[p], n + 1, p + 1
            if p > following[i]:
                memcpy(
                    <char*>weight + begin[block.count] * size,
                    <const char*>taps.weight + following[i] * size, (p - following[i]) * size,
                )
                outputs[block.count], following[i] = i, p
                block.count += 1
                begin[block.count] = n
        filter_rows(kernels, &block, &part, ahead)
        adding.count = block.count
        spread_rows(
            kernels, &adding, part.target, SUMMED_BYTES, rows.target, rows.target_stride, rows.n
        )


cdef void filter_any(
    const Plan* plan, const Dim* dim, const Sparse* taps, const Rows* rows, Ahead* ahead
) noexcept nogil:
    """Long sums go by blocks, which keeps float32 accurate and reads each input only once."""
    if dim.table.widest <= LONG_SUM:
        filter_rows(plan.kernels, taps, rows, ahead)
        return
    cdef int64_t size = plan.kernels.real_size, first = 0, x, i
    cdef int64_t columns = even_parts(rows.n, SUMMED_BYTES // size, 16)
    cdef Sparse some = taps[0]
    cdef Rows part = rows[0]
    note_route(LONG_SUMS)
    for i in range(taps.count):
        memset(rows.target + i * rows.target_stride, 0, rows.n * size)
    while first < taps.count:
        some.begin, some.count, x = taps.begin + first, min(taps.count - first, SUMMED_OUTPUTS), 0
        while x < rows.n:
            part.source = rows.source + x * element_size(rows.source_format)
            part.target = rows.target + first * rows.target_stride + x * size
            part.n, x = min(columns, rows.n - x), x + columns
            sum_blocks(plan.kernels, &some, &part, ahead)
        first += SUMMED_OUTPUTS


cdef void filter_transposed(
    const Plan* plan, Tile* tile, int axis, const View* source, const View* target, int64_t span,
    Odometer* walk, char* scratch,
) noexcept nogil:
    """Filter along rows whose pixels are `span` elements, by turning many rows into one vector."""
    cdef const Kernels* kernels = plan.kernels
    cdef const Dim* dim = &plan.dims[axis]
    cdef Range outputs = tile.targets[axis], held = tile.sources[axis], reads
    cdef Row reading = Row(NULL, source.stride[axis] // span, source.format)
    cdef Row writing = Row(NULL, target.stride[axis] // span, target.format)
    cdef char* columns = scratch + plan.strip_bytes
    cdef char* rows[MAX_ROWS]
    cdef int64_t[MAX_ROWS] source_rows, target_rows
    cdef int64_t done, low, high, pixel
    cdef int r, count, width, own = real_format(kernels)
    cdef Rows pixels
    cdef Sparse taps = dim.table.taps
    cdef bint more = True
    while more:
        count = 0
        while more and count < dim.strip_rows:
            source_rows[count], target_rows[count] = walk.source, walk.target
            count += 1
            more = advance(walk)
        width = round_up(count, kernels.lanes)
        pixel = span * width * kernels.real_size
        pixels = Rows(scratch, columns, pixel, pixel, span * width, own, own, 0)
        done = 0
        while done < outputs.count:
            taps.count = min(dim.strip, outputs.count - done)
            reads = sources_of(&dim.table, Range(outputs.first + done, taps.count))
            while (reads.count + 3) * pixel > plan.strip_bytes:
                taps.count //= 2
                reads = sources_of(&dim.table, Range(outputs.first + done, taps.count))
            low = max(reads.first - held.first, 0) & ~3  # aligned
            high = min(reads.first + reads.count - held.first, held.count)
            taps.begin, taps.origin = dim.table.taps.begin + outputs.first + done, held.first + low
            if low < high:
                for r in range(count):
                    rows[r] = source.data + source_rows[r] + low * source.stride[axis]
                move_columns(
                    kernels, rows, count, reading, (high - low) * span, scratch, width, width,
                    False, &tile.ahead,
                )
            filter_any(plan, dim, &taps, &pixels, &tile.ahead)
            for r in range(count):
                rows[r] = target.data + target_rows[r] + done * target.stride[axis]
            move_columns(
                kernels, rows, count, writing, taps.count * span, columns, width, width, True,
                &tile.ahead,
            )
            done += taps.count


cdef void filter_by_windows(
    const Plan* plan, Tile* tile, int axis, const View* source, const View* target, int64_t span
) noexcept nogil:
    """A few rows at a time, less those that the next pass will not read."""
    cdef int thinned = plan.order[1] if plan.is_read else -1, count = 0, d
    cdef Windows windows = from_vector(
        plan.dims[axis].windows, tile.targets[axis].first * span // plan.kernels.lanes,
        tile.targets[axis].count * span,
    )
    cdef const char* reads[WINDOW_ROWS]
    cdef char* writes[WINDOW_ROWS]
    cdef int64_t row, rows = 1, source_stride = 0, target_stride = 0
    cdef const uint8_t* is_read = NULL
    cdef Odometer walk
    windows.origin = tile.sources[axis].first * span
    start(&walk)
    for d in range(axis):
        if d == thinned:
            rows, source_stride, target_stride = (
                source.length[d], source.stride[d], target.stride[d]
            )
            is_read = plan.is_read + tile.sources[d].first
        else:
            add_dim(&walk, source.length[d], source.stride[d], target.stride[d])
    while True:
        for row in range(rows):
            if is_read == NULL or is_read[row]:
                reads[count] = source.data + walk.source + row * source_stride
                writes[count] = target.data + walk.target + row * target_stride
                count = (count + 1) % WINDOW_ROWS
                if not count:
                    plan.kernels.filter_along(&windows, source.format, reads, writes, &tile.ahead)
        if not advance(&walk):
            break
    if count:
        for d in range(count, WINDOW_ROWS):
            reads[d], writes[d] = reads[0], writes[0]
        plan.kernels.filter_along(&windows, source.format, reads, writes, &tile.ahead)


cdef void filter_short_rows(
    const Kernels* kernels, const Sparse* taps, const Rows* rows, const int32_t* high, Ahead* ahead
) noexcept nogil:
    """Rows shorter than a vector, of which the target's are adjacent.

    All but the last few are taken as whole vectors, which run on into the rows that follow.
    """
    cdef Sparse some = taps[0]
    cdef Rows part = rows[0]
    cdef int64_t beyond = (kernels.lanes - rows.n) * element_size(rows.source_format)
    cdef int64_t end = high[taps.count - 1] - ceil_div(beyond, rows.source_stride)
    some.count = max(taps.count - kernels.lanes // rows.n, 0)
    while some.count and high[some.count - 1] > end:
        some.count -= 1
    part.n = kernels.lanes
    filter_rows(kernels, &some, &part, ahead)
    part.n, part.target = rows.n, rows.target + some.count * rows.target_stride
    some.begin, some.count = taps.begin + some.count, taps.count - some.count
    filter_rows(kernels, &some, &part, ahead)


cdef void filter_axis(
    const Plan* plan, Tile* tile, int axis, const View* source, const View* target, char* scratch
) noexcept nogil:
    cdef const Kernels* kernels = plan.kernels
    cdef const Dim* dim = &plan.dims[axis]
    cdef Range outputs = tile.targets[axis]
    cdef int64_t source_size = element_size(source.format)
    cdef int64_t target_size = element_size(target.format)
    cdef int64_t span = 1, rows = 1
    cdef int d, ndim = plan.operands.ndim, inner = ndim
    while inner > axis + 1 and (
        source.length[inner - 1] == 1
        or source.stride[inner - 1] == span * source_size
        and target.stride[inner - 1] == span * target_size
    ):
        inner -= 1
        span *= source.length[inner]
    cdef bint are_adjacent = (
        source.stride[axis] == span * source_size and target.stride[axis] == span * target_size
    )
    # A tile that was cut again to fit its buffers may not hold whole vectors or whole pixels.
    if dim.windows.begin and are_adjacent and inner == axis + 1 and (
        outputs.first * span % kernels.lanes == 0
        and (outputs.count * span % kernels.lanes == 0
             or outputs.first + outputs.count == dim.target_length)
        and span * dim.target_length == dim.windows.n
    ):
        note_route(WINDOWS if dim.windows.kind == OF_REALS else BYTE_PAIRS)
        filter_by_windows(plan, tile, axis, source, target, span)
        return
    cdef Odometer walk
    start(&walk)
    for d in range(inner):
        if d != axis:
            add_dim(&walk, source.length[d], source.stride[d], target.stride[d])
            rows *= source.length[d]
    if dim.strip and rows >= 3 and (span == 1 or are_adjacent):  # else most lanes would be idle
        note_route(TRANSPOSED)
        filter_transposed(plan, tile, axis, source, target, span, &walk, scratch)
        return
    cdef Sparse taps = dim.table.taps
    taps.begin, taps.count = taps.begin + outputs.first, outputs.count
    taps.origin = tile.sources[axis].first
    cdef Rows lines = Rows(
        NULL, NULL, source.stride[axis], target.stride[axis], span, source.format, target.format,
        0 if dim.pass_number else plan.new_rows,
    )
    cdef FixedTaps fixed
    cdef bint is_fixed = plan.fixed.pairs and not dim.pass_number and span >= 8 * kernels.lanes
    cdef bint runs_on = 1 < span < kernels.lanes and dim.table.direction > 0 and (
        lines.source_stride > 0 and lines.target_stride == span * target_size
        and target.format == real_format(kernels) and dim.table.widest <= LONG_SUM
    )
    if is_fixed:
        fixed = some_of(plan.fixed, outputs.first, outputs.count)
        fixed.origin = taps.origin
    if is_fixed or runs_on or lines.new_rows:
        note_route(FIXED_ROWS if is_fixed else SHORT_ROWS if runs_on else SHARED_ROWS)
    while True:
        lines.source, lines.target = source.data + walk.source, target.data + walk.target
        if is_fixed:
            kernels.filter_bytes(&fixed, &lines)
        elif runs_on:
            filter_short_rows(kernels, &taps, &lines, dim.table.high + outputs.first, &tile.ahead)
        else:
            filter_any(plan, dim, &taps, &lines, &tile.ahead)
        if not advance(&walk):
            return

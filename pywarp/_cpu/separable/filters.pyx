"""One pass over a tile: which kernel filters an axis, and on what rows."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from ..common.formats cimport element_size
from ..common.machine cimport (
    BYTE_PAIRS, FIXED_ROWS, SHARED_ROWS, SHORT_ROWS, TRANSPOSED, WINDOWS, ceil_div, note_route,
    round_up,
)
from ..common.odometer cimport Odometer, add_dim, advance, start
from ..common.rows cimport MAX_ROWS, Row, filter_rows, move_columns
from ..common.vector cimport (
    OF_REALS, WINDOW_ROWS, Ahead, FixedTaps, Kernels, Rows, Sparse, Windows, real_format,
)
from .forms cimport from_vector, some_of
from .types cimport Dim, Plan, Range, View, sources_of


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
            filter_rows(kernels, &taps, &pixels, &tile.ahead)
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
            rows, source_stride, target_stride = source.length[d], source.stride[d], target.stride[d]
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
    cdef int64_t source_size = element_size(source.format), target_size = element_size(target.format)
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
        and target.format == real_format(kernels)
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
            filter_rows(kernels, &taps, &lines, &tile.ahead)
        if not advance(&walk):
            return

"""The separable engine. A task makes one tile of the target, an axis at a time, in the cache."""

from libc.stdint cimport int64_t
from libc.stdlib cimport llabs
from libc.string cimport memset

from .fixed_taps cimport fixed_taps, some_of
from ..common.formats cimport get_real, element_size, set_real
from ..common.machine cimport ceil_div, format_of, kernels_for, pointer, round_up, run
from ..common.odometer cimport MAX_DIMS, Odometer, add_dim, advance, start
from ..common.rows cimport MAX_ROWS, Row, ahead_of, filter_rows, move_columns, move_row
from ..common.vector cimport Ahead, FixedTaps, Kernels, Region, Rows, Sparse, real_format


cdef enum:
    MOST_AHEAD = 524288  # bytes; more would push itself out of L2
    PADDED_RUN = 128  # reals; padding then adds a quarter at most


cdef struct Dim:
    int64_t length, source_stride, target_stride
    int64_t tile  # outputs per task
    int64_t segment  # if not 0, the tile is one output, summed over this many inputs at a time
    int64_t strip  # if not 0, the pass may transpose, this many outputs at a time
    int strip_rows
    Sparse taps  # `begin` is NULL on a dimension that is carried through
    const int64_t* low  # outputs i to j read only inputs low[i] to high[j]
    const int64_t* high
    FixedTaps fixed  # for bytes; else it has no pairs
    int64_t new_rows  # as in Rows


cdef struct Program:
    const Kernels* kernels
    int ndim, passes, source_format, target_format
    bint stages_source, stages_target, has_segments
    int64_t buffer_bytes, strip_bytes, tile_bytes
    int order[MAX_DIMS]
    Dim dims[MAX_DIMS]


cdef struct Job:
    const Program* program
    char* source
    char* target


cdef struct View:
    char* data
    int item
    int64_t length[MAX_DIMS]
    int64_t stride[MAX_DIMS]


cdef struct Tile:
    View source, target
    int64_t first[MAX_DIMS]  # output
    Sparse taps[MAX_DIMS]
    Ahead* ahead


cdef int64_t make_dense(
    const Program* program, View* view, const View* like, char* data, int axis, int64_t length
) noexcept nogil:
    """Lay reals out in the shape of `like`, but with `length` on `axis`. Returns their count."""
    cdef int64_t count = 1
    cdef int d
    cdef bint is_padded = False
    view.data, view.item = data, real_format(program.kernels)
    for d in range(program.ndim - 1, -1, -1):
        view.length[d] = length if d == axis else like.length[d]
        if count >= PADDED_RUN and not is_padded:
            # Rows start on a cache line, and not all in the same few sets of the cache.
            count, is_padded = round_up(count, 16), True
            count += 16 * (count % 256 == 0)
        view.stride[d] = count * program.kernels.real_size
        count *= view.length[d]
    return count


cdef void move_view(
    const Program* program, const View* view, const View* dense, bint stores
) noexcept nogil:
    cdef Odometer walk
    cdef int d, inner
    start(&walk)
    for d in range(program.ndim):
        add_dim(&walk, view.length[d], view.stride[d], dense.stride[d])
    if walk.ndim == 0:
        move_row(program.kernels, Row(view.data, 0, view.item), 1, dense.data, 1, stores)
        return
    # Rows run along the view's memory, unless that would make them very short.
    inner = walk.ndim - 1
    for d in range(walk.ndim - 2, -1, -1):
        if walk.length[inner] < 8:
            if walk.length[d] > walk.length[inner]:
                inner = d
        elif walk.length[d] >= 8:
            if 0 < llabs(walk.source_stride[d]) < llabs(walk.source_stride[inner]):
                inner = d
    cdef int64_t n = walk.length[inner]
    cdef int64_t step = walk.target_stride[inner] // program.kernels.real_size
    walk.length[inner] = 1
    while True:
        move_row(
            program.kernels, Row(view.data + walk.source, walk.source_stride[inner], view.item), n,
            dense.data + walk.target, step, stores,
        )
        if not advance(&walk):
            return


cdef void filter_transposed(
    const Program* program, const Tile* tile, int axis, const View* source, const View* target,
    int64_t span, Odometer* walk, char* scratch,
) noexcept nogil:
    """Filter along rows whose pixels are `span` items, by turning many rows into one vector."""
    cdef const Kernels* kernels = program.kernels
    cdef const Dim* dim = &program.dims[axis]
    cdef const Sparse* whole = &tile.taps[axis]
    cdef Row reads = Row(NULL, source.stride[axis] // span, source.item)
    cdef Row writes = Row(NULL, target.stride[axis] // span, target.item)
    cdef char* columns = scratch + program.strip_bytes
    cdef char* rows[MAX_ROWS]
    cdef int64_t[MAX_ROWS] source_rows, target_rows
    cdef int64_t done, low, high, pixel
    cdef int r, count, width, real = real_format(kernels)
    cdef Rows pixels
    cdef Sparse taps = whole[0]
    cdef bint more = True
    while more:
        count = 0
        while more and count < dim.strip_rows:
            source_rows[count], target_rows[count] = walk.source, walk.target
            count += 1
            more = advance(walk)
        width = round_up(count, kernels.lanes)
        pixel = span * width * kernels.real_size
        pixels = Rows(scratch, columns, pixel, pixel, span * width, real, real, 0)
        done = 0
        while done < whole.count:
            taps.begin, taps.count = whole.begin + done, min(dim.strip, whole.count - done)
            low = max(dim.low[tile.first[axis] + done] - whole.origin, 0) & ~3  # aligned
            high = dim.high[tile.first[axis] + done + taps.count - 1] - whole.origin
            high = min(high, source.length[axis])
            taps.origin = whole.origin + low
            if low < high:
                for r in range(count):
                    rows[r] = source.data + source_rows[r] + low * source.stride[axis]
                move_columns(
                    kernels, rows, count, reads, (high - low) * span, scratch, width, False,
                    tile.ahead,
                )
            filter_rows(kernels, &taps, &pixels, tile.ahead)
            for r in range(count):
                rows[r] = target.data + target_rows[r] + done * target.stride[axis]
            move_columns(
                kernels, rows, count, writes, taps.count * span, columns, width, True, tile.ahead
            )
            done += taps.count


cdef void filter_short_rows(
    const Kernels* kernels, const Sparse* taps, const Rows* rows, const int64_t* high, Ahead* ahead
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
    const Program* program, const Tile* tile, int axis, const View* source, const View* target,
    char* scratch,
) noexcept nogil:
    cdef int64_t source_size = element_size(source.item), target_size = element_size(target.item)
    cdef int64_t span = 1, rows = 1
    cdef int d, inner = program.ndim
    while inner > axis + 1 and (
        source.length[inner - 1] == 1
        or source.stride[inner - 1] == span * source_size
        and target.stride[inner - 1] == span * target_size
    ):
        inner -= 1
        span *= source.length[inner]
    cdef Odometer walk
    start(&walk)
    for d in range(inner):
        if d != axis:
            add_dim(&walk, source.length[d], source.stride[d], target.stride[d])
            rows *= source.length[d]
    # Below three rows, most lanes would be idle.
    if program.dims[axis].strip and rows >= 3 and (
        span == 1
        or source.stride[axis] == span * source_size and target.stride[axis] == span * target_size
    ):
        filter_transposed(program, tile, axis, source, target, span, &walk, scratch)
        return
    cdef const Kernels* kernels = program.kernels
    cdef const Dim* dim = &program.dims[axis]
    cdef FixedTaps fixed = dim.fixed
    cdef Rows lines = Rows(
        NULL, NULL, source.stride[axis], target.stride[axis], span, source.item, target.item,
        dim.new_rows,
    )
    if fixed.pairs:
        fixed = some_of(fixed, tile.first[axis], tile.taps[axis].count)
        fixed.origin = tile.taps[axis].origin
    while True:
        lines.source, lines.target = source.data + walk.source, target.data + walk.target
        if fixed.pairs and span >= 8 * kernels.lanes:
            kernels.filter_bytes(&fixed, &lines)
        elif 1 < span < kernels.lanes and not program.has_segments and (
            lines.source_stride > 0 and lines.target_stride == span * target_size
        ):
            filter_short_rows(
                kernels, &tile.taps[axis], &lines, dim.high + tile.first[axis], tile.ahead
            )
        else:
            filter_rows(kernels, &tile.taps[axis], &lines, tile.ahead)
        if not advance(&walk):
            return


cdef const View* run_passes(
    const Program* program, const Tile* tile, View* buffers, char* scratch
) noexcept nogil:
    """Returns where the tile's values are: in the target, or in one of the two buffers."""
    cdef const View* current = &tile.source
    cdef const View* following
    cdef int turn = 0, k, axis
    if program.stages_source:
        make_dense(program, &buffers[0], current, scratch, -1, 0)
        move_view(program, current, &buffers[0], False)
        current, turn = &buffers[0], 1
    for k in range(program.passes):
        axis = program.order[k]
        following = &tile.target
        if k + 1 < program.passes or program.stages_target:
            following = &buffers[turn]
            make_dense(
                program, &buffers[turn], current, scratch + turn * program.buffer_bytes, axis,
                tile.target.length[axis],
            )
        filter_axis(program, tile, axis, current, following, scratch + 2 * program.buffer_bytes)
        current, turn = following, 1 - turn
    return current


cdef void sum_segments(const Program* program, const Tile* tile, char* scratch) noexcept nogil:
    """For outputs with so many taps that not even one's inputs fit the cache."""
    cdef Tile part = tile[0]
    cdef View total
    cdef View[2] buffers
    cdef int64_t[MAX_DIMS][2] bounds
    cdef int64_t[MAX_DIMS] skipped
    cdef int64_t i, end
    cdef int d = 0, k, size = program.kernels.real_size
    cdef const View* values
    cdef int64_t count = make_dense(program, &total, &tile.target, scratch, -1, 0)
    memset(total.data, 0, count * size)
    memset(skipped, 0, sizeof(skipped))
    while d >= 0:
        part.source.data = tile.source.data
        for k in range(program.ndim):
            if not program.dims[k].segment:
                continue
            part.source.data += skipped[k] * tile.source.stride[k]
            part.source.length[k] = min(program.dims[k].segment, tile.source.length[k] - skipped[k])
            part.taps[k].origin = tile.taps[k].origin + skipped[k]
            part.taps[k].begin = bounds[k]
            if skipped[k] == 0 or k == d:
                i = bounds[k][0] = bounds[k][1] if skipped[k] else tile.taps[k].begin[0]
                end = part.taps[k].origin + part.source.length[k]
                while i < tile.taps[k].begin[1] and tile.taps[k].index[i] < end:
                    i += 1
                bounds[k][1] = i
        values = run_passes(program, &part, buffers, scratch + program.tile_bytes)
        for i in range(count):
            set_real(
                size, total.data, i, get_real(size, total.data, i) + get_real(size, values.data, i)
            )
        d = program.ndim - 1
        while d >= 0:
            skipped[d] += program.dims[d].segment
            if 0 < skipped[d] < tile.source.length[d]:
                break
            skipped[d] = 0
            d -= 1
    move_view(program, &tile.target, &total, True)


cdef void find_tile(const Job* job, int64_t index, Tile* tile) noexcept nogil:
    cdef const Program* program = job.program
    cdef const Dim* dim
    cdef int64_t tiles, first, count, low, high
    cdef int d
    tile.source.data, tile.source.item = job.source, program.source_format
    tile.target.data, tile.target.item = job.target, program.target_format
    for d in range(program.ndim - 1, -1, -1):
        dim = &program.dims[d]
        tiles = ceil_div(dim.length, dim.tile)
        first = index % tiles * dim.tile
        index //= tiles
        count = min(dim.tile, dim.length - first)
        low, high = first, first + count
        if dim.taps.begin != NULL:
            low = dim.low[first]
            high = max(dim.high[first + count - 1], low + 1)
            tile.taps[d] = Sparse(
                dim.taps.begin + first, dim.taps.index, dim.taps.weight, low, count
            )
        tile.first[d] = first
        tile.source.data += low * dim.source_stride
        tile.source.length[d], tile.source.stride[d] = high - low, dim.source_stride
        tile.target.data += first * dim.target_stride
        tile.target.length[d], tile.target.stride[d] = count, dim.target_stride


cdef Region region_in(const View* view, int ndim) noexcept nogil:
    """The view's first rows of adjacent items."""
    cdef int64_t row_bytes = element_size(view.item)
    cdef int d = ndim - 1
    while d >= 0 and (view.stride[d] == row_bytes or view.length[d] == 1):
        row_bytes *= view.length[d]
        d -= 1
    if d < 0:
        return Region(view.data, min(row_bytes, MOST_AHEAD), 0, 1)
    if row_bytes < 64:
        return Region(view.data, 0, 0, 0)
    return Region(
        view.data, row_bytes, view.stride[d], min(view.length[d], MOST_AHEAD // row_bytes)
    )


cdef void make_tile(const void* context, int64_t index, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef const Program* program = job.program
    cdef Tile tile
    cdef View[2] buffers
    find_tile(job, index + 1, &tile)
    cdef Region reads = region_in(&tile.source, program.ndim)
    cdef Region writes = region_in(&tile.target, program.ndim)
    if program.dims[program.order[0]].new_rows or program.dims[program.order[0]].fixed.pairs:
        reads.rows = 0  # that pass prefetches for itself
    # There may be no time for both, and the smaller is the one whose use is scattered.
    cdef bint writes_less = writes.rows * writes.row_bytes < reads.rows * reads.row_bytes
    cdef Ahead ahead = ahead_of(writes if writes_less else reads)
    ahead.regions[1] = reads if writes_less else writes
    find_tile(job, index, &tile)
    tile.ahead = &ahead
    if program.has_segments:
        sum_segments(program, &tile, scratch)
        return
    cdef const View* values = run_passes(program, &tile, buffers, scratch)
    if program.stages_target:
        move_view(program, &tile.target, values, True)


cdef class Resampler:
    """A plan and its tiling, ready to run."""

    cdef Program program
    cdef object tiling  # owns the tables
    cdef int64_t tasks
    cdef readonly int64_t scratch
    cdef readonly double work

    def __init__(self, plan, tiling) -> None:
        cdef Program* program = &self.program
        cdef Dim* dim
        cdef int d
        program.kernels = kernels_for(plan.arithmetic)
        program.ndim, program.passes = len(plan.axes), len(tiling.order)
        program.source_format = format_of(plan.source_dtype)
        program.target_format = format_of(plan.target_dtype)
        program.stages_source, program.stages_target = tiling.stages_source, tiling.stages_target
        program.has_segments = any(tiling.segments)
        program.buffer_bytes = round_up(tiling.buffer * 5 // 4 * program.kernels.real_size, 64)
        program.strip_bytes = round_up(tiling.strip * MAX_ROWS * program.kernels.real_size, 64)
        program.tile_bytes = program.buffer_bytes if program.has_segments else 0
        for d in range(program.passes):
            program.order[d] = tiling.order[d]
        if tiling.fixed is not None and program.kernels.lanes:
            program.dims[program.order[0]].fixed = fixed_taps(tiling.fixed)
        program.dims[program.order[0]].new_rows = tiling.new_rows
        self.tasks = 1
        for d in range(program.ndim):
            dim, axis, table = &program.dims[d], plan.axes[d], tiling.tables[d]
            dim.length = axis.target_length
            dim.source_stride, dim.target_stride = axis.source_stride, axis.target_stride
            dim.tile, dim.segment = tiling.tiles[d], tiling.segments[d]
            dim.strip = tiling.strips[d] if program.kernels.lanes else 0
            dim.strip_rows = min(
                round_up(tiling.strip_rows[d], max(program.kernels.lanes, 1)), MAX_ROWS
            )
            self.tasks *= ceil_div(dim.length, dim.tile)
            if table is not None:
                dim.taps.begin = <int64_t*>pointer(table.begin)
                dim.taps.index = <int64_t*>pointer(table.indices)
                dim.taps.weight = pointer(table.weight)
                dim.low, dim.high = <int64_t*>pointer(table.low), <int64_t*>pointer(table.high)
        self.scratch = program.tile_bytes + 2 * (program.buffer_bytes + program.strip_bytes)
        self.tiling, self.work = tiling, tiling.work

    def __call__(self, source, target, int threads) -> int:
        cdef Job job = Job(&self.program, pointer(source), pointer(target))
        return run(make_tile, &job, self.tasks, threads, self.scratch)

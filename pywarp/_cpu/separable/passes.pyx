"""A task makes one tile of the target, an axis at a time, through buffers that stay cached."""

from libc.stdint cimport int64_t
from libc.stdlib cimport llabs

from ..common.formats cimport element_size, get_real, set_real
from ..common.machine cimport CROSSED, ceil_div, note_route, round_up
from ..common.odometer cimport Odometer, add_dim, advance, start
from ..common.rows cimport MAX_ROWS, Row, ahead_of, move_columns, move_row
from ..common.vector cimport Ahead, Kernels, Region, prefetch, real_format
from .filters cimport Tile, filter_axis
from .types cimport Dim, Plan, Range, View, lay_out, sources_of


cdef enum:
    MOST_AHEAD = 524288  # bytes; more would push itself out of L2
    SHORTEST_CUT_ROW = 128  # elements; a shorter row is cut only if nothing else can be


cdef void move_crossed(
    const Kernels* kernels, const View* view, char* reals, Odometer* walk, int along, bint stores,
    Ahead* ahead,
) noexcept nogil:
    """The view's elements are adjacent on `along`, and the buffer's on the last dimension."""
    cdef int across = walk.ndim - 1, r
    cdef int64_t n = walk.length[along], count = walk.length[across], first, x
    cdef int width = min(count // kernels.lanes * kernels.lanes, MAX_ROWS)
    cdef Row like = Row(NULL, walk.source_stride[along], view.format)
    cdef char* rows[MAX_ROWS]
    walk.length[along] = walk.length[across] = 1
    note_route(CROSSED)
    while True:
        first = 0
        while first < count:
            first = min(first, count - width)  # the last rows overlap those before
            for r in range(width):
                rows[r] = view.data + walk.source + (first + r) * walk.source_stride[across]
                for x in range(0, min(n * like.stride, 512), 64):  # or each would wait for memory
                    prefetch(rows[r] + width * walk.source_stride[across] + x)
            move_columns(
                kernels, rows, width, like, n, reals + walk.target + first * kernels.real_size,
                width, walk.target_stride[along] // kernels.real_size, stores, ahead,
            )
            first += width
        if not advance(walk):
            return


cdef void move_view(
    const Plan* plan, const View* view, const View* buffer, bint stores, Ahead* ahead
) noexcept nogil:
    cdef const Kernels* kernels = plan.kernels
    cdef Odometer walk
    cdef int d, inner
    start(&walk)
    for d in range(plan.operands.ndim):
        add_dim(&walk, view.length[d], view.stride[d], buffer.stride[d])
    if walk.ndim == 0:
        move_row(kernels, Row(view.data, 0, view.format), 1, buffer.data, 1, stores)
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
    d = walk.ndim - 1
    if (
        inner < d and 0 < kernels.lanes <= walk.length[d]
        and walk.target_stride[d] == kernels.real_size
    ):
        move_crossed(kernels, view, buffer.data, &walk, inner, stores, ahead)
        return
    cdef int64_t n = walk.length[inner], step = walk.target_stride[inner] // kernels.real_size
    walk.length[inner] = 1
    while True:
        move_row(
            kernels, Row(view.data + walk.source, walk.source_stride[inner], view.format), n,
            buffer.data + walk.target, step, stores,
        )
        if not advance(&walk):
            return


cdef bint reads_fill(const Plan* plan, const Tile* tile) noexcept nogil:
    cdef const double* lost
    cdef int64_t i
    cdef int d
    for d in range(plan.operands.ndim):
        lost = plan.dims[d].table.lost if plan.dims[d].line else NULL
        for i in range(tile.targets[d].count if lost else 0):
            if lost[tile.targets[d].first + i]:
                return True
    return False


cdef void add_fill(
    const Plan* plan, const Tile* tile, const View* buffer, int d, char* reals, double lost,
    int deepest,
) noexcept nogil:
    """`lost` is the weight on the fill from the outer dimensions, and `deepest` the last to add."""
    cdef const Dim* dim = &plan.dims[d]
    cdef const double* own = dim.table.lost if dim.line else NULL
    cdef int size = plan.kernels.real_size
    cdef int64_t first = tile.targets[d].first, i
    cdef double weight = lost, fill
    for i in range(buffer.length[d]):
        if own != NULL:
            weight = 1 if own[first + i] == 1 else lost + (1 - lost) * own[first + i]
        if d + 1 < plan.operands.ndim:
            if weight != 0 or d < deepest:
                add_fill(plan, tile, buffer, d + 1, reals + i * buffer.stride[d], weight, deepest)
        elif weight != 0:
            fill = plan.operands.fill[plan.operands.is_complex and (first + i) % 2]
            set_real(size, reals, i, get_real(size, reals, i) + weight * fill)


cdef void describe_source(const Plan* plan, const Tile* tile, View* view) noexcept nogil:
    cdef int d
    view.data, view.format = plan.operands.source, plan.operands.source_format
    for d in range(plan.operands.ndim):
        view.length[d], view.stride[d] = tile.sources[d].count, plan.dims[d].source_stride
        view.data += tile.sources[d].first * view.stride[d]


cdef inline void aim(const Plan* plan, Tile* tile, int d, Range targets) noexcept nogil:
    tile.targets[d] = targets
    tile.sources[d] = sources_of(&plan.dims[d].table, targets) if plan.dims[d].line else targets


cdef int dim_to_cut(const Plan* plan, int k, const View* target) noexcept nogil:
    """A cut repeats no work on a dimension that is not filtered yet, and least on the earliest."""
    cdef int d, best = -1, cost, least = 0, number
    cdef int64_t run = 1
    for d in range(plan.operands.ndim - 1, -1, -1):
        number, run = plan.dims[d].pass_number, min(run, SHORTEST_CUT_ROW) * target.length[d]
        cost = 1 + number if 0 <= number <= k else 0
        if run < 2 * SHORTEST_CUT_ROW or d == plan.crossing and target.length[d] <= MAX_ROWS:
            cost += 100
        if number == k:
            cost += 200
        if target.length[d] > 1 and (best < 0 or cost <= least):
            best, least = d, cost
    return best


cdef void produce_halves(
    const Plan* plan, Tile* tile, int k, View* target, char* scratch
) noexcept nogil:
    cdef int d = dim_to_cut(plan, k, target), half
    cdef Range targets = tile.targets[d], sources = tile.sources[d], part
    cdef int64_t length = target.length[d], middle = length // 2
    cdef char* data = target.data
    if length >= 32:
        middle = round_up(middle, 16)
    for half in range(2):
        part = Range(half * middle, length - middle if half else middle)
        target.data, target.length[d] = data + part.first * target.stride[d], part.count
        if plan.dims[d].pass_number > k:
            tile.sources[d] = Range(sources.first + part.first, part.count)
        else:
            aim(plan, tile, d, Range(targets.first + part.first, part.count))
        produce(plan, tile, k, target, scratch)
    tile.targets[d], tile.sources[d], target.data, target.length[d] = targets, sources, data, length


cdef void produce(const Plan* plan, Tile* tile, int k, View* target, char* scratch) noexcept nogil:
    """Write what pass `k` makes of the tile. If its input does not fit the buffer, go by halves."""
    cdef int axis = plan.order[k] if k < plan.passes else -1, d, deepest = 0
    cdef View source, buffer
    if k == 0:
        describe_source(plan, tile, &source)
        if not plan.stages_source:
            filter_axis(plan, tile, axis, &source, target, scratch)
            return
    buffer.data, buffer.format = scratch + plan.place[k], real_format(plan.kernels)
    for d in range(plan.operands.ndim):
        buffer.length[d] = tile.sources[d].count if d == axis else target.length[d]
        deepest = d if plan.dims[d].line else deepest
    if lay_out(&buffer, plan.operands.ndim, plan.kernels.real_size) > plan.room[k]:
        produce_halves(plan, tile, k, target, scratch)
        return
    if k == 0:
        move_view(plan, &source, &buffer, False, &tile.ahead)
    else:
        produce(plan, tile, k - 1, &buffer, scratch)
    if axis >= 0:
        filter_axis(plan, tile, axis, &buffer, target, scratch)
        return
    if plan.operands.raw_fill:
        add_fill(plan, tile, &buffer, 0, buffer.data, 0, deepest)
    move_view(plan, target, &buffer, True, &tile.ahead)


cdef void find_tile(const Plan* plan, int64_t index, Tile* tile, View* target) noexcept nogil:
    cdef const Dim* dim
    cdef int64_t tiles, first
    cdef int d
    target.data, target.format = plan.operands.target, plan.operands.target_format
    for d in range(plan.operands.ndim - 1, -1, -1):
        dim = &plan.dims[d]
        first = 0
        if dim.tile < dim.target_length:
            tiles = ceil_div(dim.target_length, dim.tile)
            first, index = index % tiles * dim.tile, index // tiles
        aim(plan, tile, d, Range(first, min(dim.tile, dim.target_length - first)))
        target.data += first * dim.target_stride
        target.length[d], target.stride[d] = tile.targets[d].count, dim.target_stride


cdef Region region_in(const View* view, int ndim) noexcept nogil:
    """The view's first rows of adjacent elements."""
    cdef int64_t row_bytes = element_size(view.format)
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


cdef Ahead memory_of(const Plan* plan, int64_t index) noexcept nogil:
    """What to prefetch for a tile."""
    cdef Tile tile
    cdef View source, target
    find_tile(plan, index, &tile, &target)
    describe_source(plan, &tile, &source)
    cdef Region reads = region_in(&source, plan.operands.ndim)
    cdef Region writes = region_in(&target, plan.operands.ndim)
    if plan.new_rows or plan.fixed.pairs or plan.is_read or plan.skips_rows:
        reads.rows = 0  # such a pass prefetches for itself, or reads only some rows
    # There may be no time for both, and the smaller is the one whose use is scattered.
    cdef bint writes_less = writes.rows * writes.row_bytes < reads.rows * reads.row_bytes
    cdef Ahead ahead = ahead_of(writes if writes_less else reads)
    ahead.regions[1] = reads if writes_less else writes
    return ahead


cdef void make_tile(const void* context, int64_t index, char* scratch) noexcept nogil:
    cdef const Plan* plan = <const Plan*>context
    cdef Tile tile
    cdef View target
    tile.ahead.at = tile.ahead.end = NULL
    if index + 1 < plan.tasks or plan.passes > 1 and not index:
        tile.ahead = memory_of(plan, index + 1 if index + 1 < plan.tasks else 0)
    find_tile(plan, index, &tile, &target)
    cdef bint stages = plan.stages_target or plan.operands.raw_fill and reads_fill(plan, &tile)
    produce(plan, &tile, plan.passes - (not stages), &target, scratch)

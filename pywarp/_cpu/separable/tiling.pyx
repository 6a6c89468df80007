"""Orders the passes of a plan, and cuts its target into tiles. None of it depends on threads."""

from libc.math cimport ceil
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport llabs
from libc.string cimport memset

from ..common.arena cimport Arena, allocate
from ..common.formats cimport element_size
from ..common.machine cimport ceil_div, round_up
from ..common.odometer cimport MAX_DIMS
from ..common.panels cimport PANEL_BUDGET, even_parts, panel_lines
from ..common.rows cimport MAX_ROWS
from ..common.vector cimport (
    F16, I16, OF_BYTE_PAIRS, OF_REALS, U8, U16, Kernels, is_readable, real_format,
)
from .fixed cimport build_fixed
from .windows cimport build_windows
from .types cimport LONG_SUM, Dim, Plan, Range, View, lay_out, sources_of


cdef enum:
    SHORT_RUN = 24  # with fewer elements to a pixel, a pass goes along rows
    LINE = 2048  # elements; a panel of MAX_ROWS such lines, and its source, fit the budget
    STRIP = 128  # elements of a row transposed at once, so that 32 rows in and out stay in L1
    SLAB = 8  # source planes that a tile of a volume spans, against those it shares with the next
    CROSSING = 32  # elements of a transposed array that a tile spans, to use whole cache lines
    LEAST_SHARED_TAPS = 8  # of an output, to sum three at a time
    MOST_STRIP_BYTES = 4 * 1024 * 1024
    MOST_TERMS = 12  # of a vector of windows; more cost more than a transposition
    ROWS_PER_TERM = 8  # that pay for making the windows


cdef struct Extents:
    # Of each dimension under the present tiles.
    double ratio[MAX_DIMS]  # inputs to an output
    int64_t window[MAX_DIMS]  # the most inputs of a tile
    int64_t covered[MAX_DIMS]  # those of all the tiles together


cdef inline int64_t run_after(const Plan* plan, int d) noexcept nogil:
    """The elements of a pixel on `d`, or at least some thousands if there are that many."""
    cdef int64_t run = 1
    for d in range(d + 1, plan.operands.ndim):
        run = min(run, 4096) * max(plan.dims[d].source_length, plan.dims[d].target_length)
    return run


cdef inline bint is_short(const Plan* plan, int d) noexcept nogil:
    return run_after(plan, d) < SHORT_RUN


cdef bint has_adjacent_rows(const Plan* plan, int d, bint reads) noexcept nogil:
    """Whether a pass on `d` finds runs of adjacent elements in the source, or else the target."""
    cdef int size = element_size(
        plan.operands.source_format if reads else plan.operands.target_format
    )
    cdef int64_t run = 1
    cdef const Dim* dim
    for d in range(plan.operands.ndim - 1, d - is_short(plan, d), -1):
        dim = &plan.dims[d]
        if (dim.source_stride if reads else dim.target_stride) != run * size:
            return False
        run *= dim.source_length if reads else dim.target_length
        if run >= SHORT_RUN:
            break
    return True


cdef int along_rows(const Plan* plan) noexcept nogil:
    """The dimension whose pixels are a few adjacent channels, if that has taps; else -1."""
    cdef int last = plan.operands.ndim - 1
    if not plan.kernels.lanes:
        return -1
    if plan.dims[last].line:
        return last
    return last - 1 if last and plan.dims[last - 1].line and run_after(plan, last - 1) <= 4 else -1


cdef double rows_across(const Plan* plan, int axis) noexcept nogil:
    cdef double rows = 1
    cdef int d
    for d in range(axis):
        rows *= plan.dims[d].target_length
    return rows


cdef bint pairs_bytes(Plan* plan, Arena* arena) noexcept nogil:
    """Bytes with few taps go along their rows first, two taps to a multiply-add."""
    cdef int axis = along_rows(plan), d
    if axis < 0 or plan.kernels.real_size != 4 or not has_adjacent_rows(plan, axis, True):
        return False
    cdef const Dim* dim = &plan.dims[axis]
    if dim.table.widest > 2 and (  # then whole pixels, or floats, are faster
        run_after(plan, axis) > 2 or dim.target_length > 3 * dim.source_length
    ):
        return False
    for d in range(axis + 1):
        if plan.dims[d].line and plan.dims[d].table.widest > 4 and (
            plan.dims[d].table.widest > 6 or plan.dims[d].line.is_stretched
        ):
            return False
    return (
        plan.operands.source_format == plan.operands.target_format == U8
        and rows_across(plan, axis) >= ROWS_PER_TERM
        and build_windows(
            plan.kernels, &plan.dims[axis], OF_BYTE_PAIRS, run_after(plan, axis), MOST_TERMS, arena
        )
    )


cdef void choose_windows(Plan* plan, const Extents* extents, Arena* arena) noexcept nogil:
    cdef int axis = along_rows(plan)
    if axis < 0 or plan.dims[axis].windows.begin:
        return
    cdef Dim* dim = &plan.dims[axis]
    cdef double ratio = extents.ratio[axis], terms = dim.table.widest * max(ratio, 1.0)
    cdef int64_t most = MOST_TERMS
    if ratio >= 2 * dim.table.widest:  # a transposition would move mostly what nothing reads
        terms = dim.table.widest * min(ratio, 1.0 + plan.kernels.lanes // run_after(plan, axis))
        most = 3 * MOST_TERMS
    if (
        terms <= min(3 * ratio + 0.6 * dim.table.widest + 4, <double>most)
        and rows_across(plan, axis) >= ROWS_PER_TERM * terms
        and dim.target_length * run_after(plan, axis) >= plan.kernels.lanes
    ):
        build_windows(plan.kernels, dim, OF_REALS, run_after(plan, axis), most + 2, arena)


cdef void order_passes(Plan* plan, const Extents* extents) noexcept nogil:
    """Shrink first and grow last. The innermost axis costs most, so it goes when there is least."""
    cdef int ndim = plan.operands.ndim, tapped = 0, d, k
    for d in range(ndim):
        plan.dims[d].pass_number = -1
        tapped += plan.dims[d].line != NULL
    # Only the first pass repeats no work for a cut in its axis, so many axes go outermost first.
    cdef double least = 0.9 if tapped < 4 else 0.5
    plan.passes = 0
    for k in range(3 * ndim):
        d = k % ndim if k < 2 * ndim else 3 * ndim - 1 - k
        if plan.dims[d].line and plan.dims[d].pass_number < 0 and (
            plan.dims[d].windows.begin != NULL if k < ndim else k >= 2 * ndim
            or extents.ratio[d] > least
        ):
            plan.order[plan.passes], plan.dims[d].pass_number = d, plan.passes
            plan.passes += 1


cdef int panel_axis(const Plan* plan) noexcept nogil:
    """The dimension whose steps are the lines of a panel."""
    cdef int inner = -1, outer = -1, d
    for d in range(plan.operands.ndim):
        if plan.dims[d].line:
            inner, outer = d, inner
    if inner < 0:
        inner = plan.operands.ndim - 1
    if run_after(plan, inner) >= MAX_ROWS:
        return inner
    return outer if outer >= 0 else max(inner - 1, 0)


cdef int find_crossing(const Plan* plan) noexcept nogil:
    cdef int source = element_size(plan.operands.source_format), last = plan.operands.ndim - 1, d
    cdef int target = element_size(plan.operands.target_format)
    cdef const Dim* dim = &plan.dims[last]
    cdef bint reads = llabs(dim.source_stride) > source, writes = llabs(dim.target_stride) > target
    for d in range(last):
        dim = &plan.dims[d]
        if reads and dim.source_stride == source or writes and dim.target_stride == target:
            return d
    return -1


cdef void choose_tiles(Plan* plan, const Extents* extents) noexcept nogil:
    """The source of the first pass is never held, unless it is staged."""
    cdef int streamed = plan.order[0] if not plan.stages_source else -1, panel = panel_axis(plan), d
    cdef const double* ratio = &extents.ratio[0]
    cdef double source_line = 1, target_line = 1, planes = 1, longest = LINE
    cdef Dim* dim
    if streamed == panel and element_size(plan.operands.source_format) == 1:
        longest *= 2  # bytes make short rows
    for d in range(plan.operands.ndim - 1, panel, -1):
        dim = &plan.dims[d]
        dim.tile = <int64_t>(
            longest / max(source_line * (ratio[d] if d != streamed else 1), target_line)
        )
        if dim.windows.begin and dim.windows.kind == OF_BYTE_PAIRS:
            dim.tile *= 2
        elif d == streamed:
            dim.tile = <int64_t>(dim.tile / max(ratio[d], 1.0))
        # A narrow tile would spend its time on the inputs that it shares with its neighbours.
        dim.tile = even_parts(dim.target_length, max(dim.tile, 16 if dim.line else 1), 16)
        source_line *= dim.tile if d == streamed else ceil(dim.tile * ratio[d])
        target_line *= dim.tile
    for d in range(panel):
        dim = &plan.dims[d]
        dim.tile = even_parts(
            dim.target_length, <int64_t>ceil(SLAB / ratio[d]), 1
        ) if dim.line else 1
        if dim.line and dim.table.widest > LONG_SUM:  # outputs share the reading of their inputs
            dim.tile = max(dim.tile, min(dim.target_length, 6))
        if d == plan.crossing:
            dim.tile = even_parts(dim.target_length, CROSSING, 16)
        planes *= dim.tile if d == streamed else ceil(dim.tile * max(ratio[d], 1.0))
    dim = &plan.dims[panel]
    # A separable pass keeps one value an output, however many taps it has.
    cdef double held = 1 if panel == streamed else ratio[panel]
    cdef double line = planes * (held * source_line + target_line)
    cdef int64_t height = dim.target_length, most = panel_lines(height, line, PANEL_BUDGET)
    # A quarter leaves room for the next tile's prefetch, but a transposition must have its rows.
    # Windows that go first repeat their work on the rows that panels share, so those get half.
    cdef bint repeats_rows = plan.passes and plan.dims[plan.order[0]].windows.begin != NULL
    dim.tile = panel_lines(height, line, PANEL_BUDGET // (2 if repeats_rows else 4))
    if plan.crossing >= 0:  # rows of the other array are then visited in longer runs
        dim.tile = most
    if not plan.dims[max(along_rows(plan), 0)].windows.begin:
        dim.tile = min(most, max(dim.tile, <int64_t>ceil(MAX_ROWS / min(ratio[panel], 1.0))))
    dim.tile = min(
        height, max(dim.tile, CROSSING if panel == plan.crossing else 8 if dim.line else 1)
    )
    if dim.windows.begin:
        dim.tile = min(height, round_up(dim.tile, 16))
    line *= height
    for d in range(panel - 1, -1, -1):  # small planes go several to a task
        dim = &plan.dims[d]
        if not dim.line and d != plan.crossing:
            dim.tile = even_parts(dim.target_length, <int64_t>(PANEL_BUDGET // 8 / line), 1)
            line *= dim.tile


cdef void fill_transpositions(Dim* dim) noexcept nogil:
    """Change the tile a little, so that the rows which it reads make whole transpositions."""
    cdef int64_t first = (dim.target_length - dim.tile) // 2
    cdef int64_t rows = sources_of(&dim.table, Range(first, dim.tile)).count
    cdef int64_t count = min(2 * dim.tile, dim.target_length - first)
    if dim.tile == dim.target_length or not dim.table.direction:
        return
    rows = max((rows + MAX_ROWS // 2) // MAX_ROWS, 1) * MAX_ROWS
    while count and sources_of(&dim.table, Range(first, count)).count >= rows:
        count -= 1
    dim.tile = count or dim.tile


cdef void measure(const Dim* dim, int d, Extents* extents) noexcept nogil:
    cdef int64_t first = 0, count
    extents.window[d] = 0 if dim.line else dim.tile
    extents.covered[d] = 0 if dim.line else dim.target_length
    while dim.line and first < dim.target_length:
        count = sources_of(&dim.table, Range(first, min(dim.tile, dim.target_length - first))).count
        extents.window[d] = max(extents.window[d], count)
        extents.covered[d] += count
        first += dim.tile


cdef double estimate_work(const Plan* plan, const Extents* extents) noexcept nogil:
    """In rough nanoseconds. Inputs that neighbouring tiles share are worked on by each."""
    cdef double elements = 1, work, taps
    cdef const Dim* dim
    cdef int d, k
    for d in range(plan.operands.ndim):
        elements *= extents.covered[d]
    work = elements * 0.25 * plan.stages_source
    for k in range(plan.passes):
        d = plan.order[k]
        dim = &plan.dims[d]
        taps = dim.table.taps.begin[dim.target_length] - dim.table.taps.begin[0]
        taps /= dim.target_length
        if is_short(plan, d) and not dim.windows.begin:
            work += elements * 0.15
        elements *= <double>dim.target_length / extents.covered[d]
        work += elements * (0.06 + 0.04 * taps)
    return work + elements * 0.1


cdef void grow_tiles(Plan* plan, Extents* extents) noexcept nogil:
    """Under wide kernels or on many axes, until the passes cost little more than whole ones."""
    cdef Extents whole
    cdef Dim* dim
    cdef double least, work
    cdef int d, best = 0
    cdef int64_t tile
    for d in range(plan.operands.ndim):
        dim = &plan.dims[d]
        measure(dim, d, extents)
        whole.covered[d] = dim.target_length
        if dim.line:
            whole.covered[d] = sources_of(&dim.table, Range(0, dim.target_length)).count
    cdef double enough = 1.3 * estimate_work(plan, &whole)
    plan.work = estimate_work(plan, extents)
    while plan.work > enough and best >= 0:
        least, best = plan.work, -1
        for d in range(plan.operands.ndim):
            whole.covered[d], extents.covered[d] = extents.covered[d], whole.covered[d]
            work = estimate_work(plan, extents)  # were this axis not cut at all
            whole.covered[d], extents.covered[d] = extents.covered[d], whole.covered[d]
            if work < least * (1 - 1e-9):
                least, best = work, d
        if best >= 0:
            dim = &plan.dims[best]
            tile = even_parts(dim.target_length, 2 * dim.tile, 16 if dim.windows.begin else 1)
            dim.tile = tile if tile > dim.tile else dim.target_length
            measure(dim, best, extents)
            plan.work = estimate_work(plan, extents)


cdef bint converts_rows(const Plan* plan) noexcept nogil:
    """Whether the last pass can write the target's format: no tile's rows may be short."""
    cdef int format = plan.operands.target_format, d
    cdef int64_t run = 1
    cdef const Dim* dim
    for d in range(plan.operands.ndim - 1, plan.order[plan.passes - 1], -1):
        dim = &plan.dims[d]
        if dim.target_stride != run * element_size(format):
            break
        run *= dim.target_length % dim.tile or dim.tile
        if dim.tile < dim.target_length:
            break
    return (
        plan.passes > 1
        and plan.dims[plan.order[plan.passes - 1]].table.widest <= LONG_SUM
        and plan.kernels.real_size == 4
        and (format == U8 or format == U16 or format == I16 or format == F16)
        and 0 < 4 * plan.kernels.lanes <= run
    )


cdef void choose_strips(Plan* plan, const Extents* extents) noexcept nogil:
    """The outputs and rows to transpose at once, on each pass that goes along rows."""
    cdef const Kernels* kernels = plan.kernels
    cdef int64_t run, least, rows, size
    cdef double ratio
    cdef Dim* dim
    cdef int k, d
    plan.strip_bytes = 0
    for k in range(plan.passes):
        d = plan.order[k]
        dim, run, ratio = &plan.dims[d], run_after(plan, d), max(extents.ratio[d], 1.0)
        dim.strip, rows = 0, MAX_ROWS
        if run >= SHORT_RUN or not kernels.lanes or dim.windows.begin:
            continue
        # Neighbouring strips both transpose the inputs that they share: a fifth at most.
        least = <int64_t>ceil(4 * max(dim.table.widest - ratio, 1.0) / ratio)
        while least * ratio * run * rows > STRIP * MAX_ROWS and run * rows >= 3 * MAX_ROWS:
            rows //= 2
        dim.strip = even_parts(
            dim.tile, max(<int64_t>(STRIP * MAX_ROWS / (run * ratio * rows)), least), 4
        )
        size = min(<int64_t>(dim.strip * ratio) + dim.table.window, extents.window[d])
        size = run * kernels.real_size * (max(size, dim.strip, dim.table.window) + 4)
        if size * rows > MOST_STRIP_BYTES // 4:
            rows = 1
        dim.strip_rows = round_up(rows, kernels.lanes)
        if size * dim.strip_rows > MOST_STRIP_BYTES:
            size = run * kernels.real_size * (max(dim.strip, dim.table.window) + 4)
        if size * dim.strip_rows > MOST_STRIP_BYTES:
            dim.strip = 0
        else:
            plan.strip_bytes = max(plan.strip_bytes, round_up(size * dim.strip_rows, 64))


cdef void make_room(Plan* plan, const Extents* extents) noexcept nogil:
    """A buffer holds a tile's values if that fits the cache, and at least one output's inputs."""
    cdef int size = plan.kernels.real_size, k, d
    cdef int64_t most = PANEL_BUDGET * 5 // max(plan.passes + 1, 4), least
    cdef bint stores = plan.stages_target or plan.operands.raw_fill != NULL
    cdef View buffer
    for d in range(plan.operands.ndim):
        buffer.length[d] = extents.window[d]
    plan.scratch = 2 * plan.strip_bytes + 64  # windows read a little before and after a buffer
    for k in range(plan.passes + 1):
        d = plan.order[k] if k < plan.passes else 0
        least = 32 + (plan.dims[d].table.window if k < plan.passes else 1)
        plan.room[k] = max(min(lay_out(&buffer, plan.operands.ndim, size), most), least)
        plan.place[k] = plan.scratch
        if (k or plan.stages_source) and (k < plan.passes or stores):
            plan.scratch += round_up(plan.room[k] * size, 64) + 64
        buffer.length[d] = plan.dims[d].tile


cdef bint is_cramped(const Plan* plan, const Extents* extents) noexcept nogil:
    cdef int axis = plan.order[0], d
    cdef double held = plan.room[1]
    for d in range(plan.operands.ndim):
        if plan.dims[d].line and d != axis:
            held /= extents.window[d]
    return held < 1 or (
        min(held, <double>plan.dims[axis].tile) < 3
        and plan.dims[axis].table.widest >= 3.5 * extents.ratio[axis] > 3.5
    )


cdef void skip_unread_rows(Plan* plan, Arena* arena) noexcept nogil:
    cdef const Dim* dim = &plan.dims[plan.order[1]]
    cdef int64_t taps = dim.table.taps.begin[dim.target_length], p
    if taps >= dim.source_length:
        return
    cdef uint8_t* is_read = <uint8_t*>allocate(arena, dim.source_length)
    if is_read != NULL:
        memset(is_read, 0, dim.source_length)
        for p in range(taps):
            is_read[dim.table.taps.index[p]] = True
    plan.is_read = is_read


cdef void choose_first_kernel(Plan* plan, const Extents* extents, Arena* arena) noexcept nogil:
    cdef int d = plan.order[0]
    cdef const Dim* dim = &plan.dims[d]
    if dim.windows.begin and plan.passes == 2:
        skip_unread_rows(plan, arena)
    if not plan.kernels.lanes or is_short(plan, d):
        return
    plan.skips_rows = extents.ratio[d] > 1.25 * dim.table.widest
    if dim.table.widest >= max(3.5 * extents.ratio[d], <double>LEAST_SHARED_TAPS):
        plan.new_rows = <int64_t>ceil(extents.ratio[d])  # each row is read by 3.5 outputs or more
    if plan.operands.source_format == plan.operands.target_format == U8:
        if plan.kernels.real_size == 4 and dim.table.widest <= LONG_SUM:
            build_fixed(dim, False, arena, &plan.fixed)


cdef void plan_tiles(Plan* plan, Arena* arena) noexcept nogil:
    cdef Extents extents
    cdef Dim* dim
    cdef int d, own = real_format(plan.kernels), format = plan.operands.source_format
    for d in range(plan.operands.ndim):
        dim = &plan.dims[d]
        extents.ratio[d] = 1
        if dim.line:
            extents.ratio[d] = sources_of(&dim.table, Range(0, dim.target_length)).count
            extents.ratio[d] /= dim.target_length
    order_passes(plan, &extents)
    choose_windows(plan, &extents, arena)
    plan.crossing = find_crossing(plan)
    plan.stages_source = not (
        plan.passes
        and (format == own or is_readable(plan.kernels, format))
        and has_adjacent_rows(plan, plan.order[0], True)
    )
    choose_tiles(plan, &extents)
    dim = &plan.dims[panel_axis(plan)]
    if plan.passes > 1 and dim.line and is_short(plan, plan.order[0]):
        if not plan.dims[plan.order[0]].windows.begin:
            fill_transpositions(dim)
    grow_tiles(plan, &extents)
    plan.stages_target = not (
        plan.passes
        and has_adjacent_rows(plan, plan.order[plan.passes - 1], False)
        and (plan.operands.target_format == own or converts_rows(plan))
    )
    choose_strips(plan, &extents)
    make_room(plan, &extents)
    plan.is_cramped = plan.passes > 1 and is_cramped(plan, &extents)
    plan.fixed.pairs, plan.new_rows, plan.tasks = 0, 0, 1
    plan.is_read = NULL
    plan.skips_rows = False
    if not plan.stages_source:
        choose_first_kernel(plan, &extents, arena)
    for d in range(plan.operands.ndim):
        plan.tasks *= ceil_div(plan.dims[d].target_length, plan.dims[d].tile)

"""The regions engine: each box has a table of taps for each axis, whose products weigh its pixels.

With many channels, a task first transposes its group of them into a channels-last panel, so that
a tap is a vector. With few, or few boxes, it reads the planes where they lie.
"""

from libc.stdint cimport int64_t
from libc.string cimport memset

from ..common.batch cimport Batch, batch_of
from ..common.formats cimport read_element, real
from ..common.machine cimport PANELS, ceil_div, kernels_for, note_route, pointer, round_up
from ..common.panels cimport PANEL_BUDGET, panel_lines
from ..common.threads cimport run
from .planes cimport resample_by_rows
from .tables cimport (
    BY_END, BY_START, COUNT, DIFFERENTIATE, GATHER, SCATTER, VALUE, Job, Pass, Scratch, Slot, Table,
    Weights, make_table, windows_of,
)
from ..common.rows cimport MAX_ROWS, Row, add_products, ahead_of, move_columns, nothing_ahead
from ..common.vector cimport (
    BOX_ADJOINT, BOX_SLOPES, BOX_VALUES, F32, F64, Ahead, Box, BoxPass, Kernels, Region,
)


cdef enum:
    CHUNK = 128  # pixels transposed at once, which then stay in L1


cdef int64_t carve(const Job* job, Scratch* scratch, char* memory) noexcept nogil:
    """Share out a thread's memory. Returns how much that takes."""
    cdef int64_t pixel = job.width * job.kernels.real_size, used = 0
    cdef int64_t line = round_up(job.tile[1] * pixel, 64)
    cdef Table* table
    cdef int k
    for k in range(6):
        table = &scratch.across[k] if k < 3 else &scratch.down[k - 3]
        table.begin = <int64_t*>(memory + used)
        table.index = table.begin + job.room
        table.weight = <double*>(table.begin + 2 * job.room)
        table.reals = table.begin + 3 * job.room
        if job.kind == DIFFERENTIATE or k % 3 == 0:
            used += round_up(32 * job.room, 64)
    scratch.tile = memory + used
    used += line * job.tile[0]
    scratch.gy = memory + used
    used += line * job.tile[0] if job.kind == DIFFERENTIATE else 0
    scratch.panel = memory + used
    return used + (job.image.shape[2] * job.image.shape[3] * pixel if job.width > 1 else 0)


cdef inline char* plane_of(const Batch* batch, int64_t item, int64_t channel) noexcept nogil:
    return batch.data + item * batch.stride[0] + channel * batch.stride[1]


cdef void move_planes(
    const Job* job, const Batch* batch, int64_t item, const Slot* slot, int64_t top, int64_t lines,
    int64_t left, int64_t n, char* pixels, bint stores, Ahead* ahead,
) noexcept nogil:
    """Between the slot's channels of an array and ``pixels[line][column][channel]``."""
    cdef char* rows[MAX_ROWS]
    cdef Row like = Row(NULL, batch.stride[3], batch.format)
    cdef int64_t pixel = job.width * job.kernels.real_size, y, x, c, part, size
    cdef Ahead following
    if batch.stride[2] == n * like.stride:
        n, lines = n * lines, 1
    cdef int64_t most = n if n <= 2 * CHUNK else CHUNK
    for y in range(lines):
        x = 0
        while x < n:
            part = min(most, n - x)
            like.data = plane_of(batch, item, slot.channel) + (top + y) * batch.stride[2]
            like.data += (left + x) * like.stride
            for c in range(slot.channels):
                rows[c] = like.data + c * batch.stride[1]
            size = part * like.stride
            following = ahead_of(Region(like.data + size, size, batch.stride[1], slot.channels))
            move_columns(
                job.kernels, rows, slot.channels, like, part, pixels + (y * n + x) * pixel,
                job.width, job.width, stores, ahead if most == n else &following,
            )
            x += part


cdef void move_tile(const Job* job, const Slot* slot, char* pixels, bint stores) noexcept nogil:
    cdef Ahead idle = nothing_ahead()
    move_planes(
        job, &job.values, slot.box, slot, slot.first[0], slot.count[0], slot.first[1],
        slot.count[1], pixels, stores, &idle,
    )


cdef void move_panel(const Job* job, const Slot* slot, char* pixels, bint stores) noexcept nogil:
    cdef Ahead idle = nothing_ahead()
    move_planes(
        job, &job.image, slot.image, slot, slot.top, slot.bottom - slot.top, 0, job.image.shape[3],
        pixels, stores, &idle,
    )


cdef inline void resample_generic(
    const Box* box, int format, int64_t channels, BoxPass kind, real like
) noexcept nogil:
    cdef const real* down = <const real*>box.down.weight
    cdef const real* across = <const real*>box.across.weight
    cdef real* output = <real*>box.tile
    cdef real[MAX_ROWS] values, centres
    cdef real value
    cdef char* pixel
    cdef int64_t j, i, p, q, c
    for j in range(box.down.count):
        for i in range(box.across.count):
            for c in range(channels):
                values[c] = output[c] if kind == BOX_ADJOINT or box.adds else 0
            for p in range(box.down.begin[j], box.down.begin[j + 1]):
                for q in range(box.across.begin[i], box.across.begin[i + 1]):
                    pixel = box.panel + box.down.index[p] + box.across.index[q]
                    like = down[p] * across[q]
                    for c in range(channels):
                        if kind == BOX_ADJOINT:
                            (<real*>pixel)[c] += like * values[c]
                            continue
                        value = <real>read_element(format, pixel + c * sizeof(real))
                        if kind == BOX_SLOPES:
                            if p == box.down.begin[j] and q == box.across.begin[i]:
                                centres[c] = value if value - value == 0 else 0
                            value -= centres[c]
                        values[c] += like * value
            for c in range(channels):
                output[c] = values[c]
            output += channels


cdef void resample_reals(const Box* box, int format, real like) noexcept nogil:
    """Literal arguments let the compiler drop the branches on them."""
    cdef int own = F32 if real is float else F64
    if box.kind == BOX_SLOPES:
        resample_generic(box, own if box.channels > 1 else format, box.channels, BOX_SLOPES, like)
    elif box.channels > 1 and box.kind == BOX_ADJOINT:
        resample_generic(box, own, box.channels, BOX_ADJOINT, like)
    elif box.channels > 1:
        resample_generic(box, own, box.channels, BOX_VALUES, like)
    elif box.kind == BOX_ADJOINT:
        resample_generic(box, own, 1, BOX_ADJOINT, like)
    elif format == own:
        resample_generic(box, own, 1, BOX_VALUES, like)
    else:
        resample_generic(box, format, 1, BOX_VALUES, like)


cdef void resample(
    const Job* job, Scratch* scratch, const Slot* slot, const Table* down, const Table* across,
    bint adds,
) noexcept nogil:
    """From the image to the tile, or back again for a scatter."""
    cdef const Kernels* kernels = job.kernels
    cdef BoxPass kind = BOX_VALUES
    if job.kind != GATHER:
        kind = BOX_ADJOINT if job.kind == SCATTER else BOX_SLOPES
    cdef Box box = Box(down.taps, across.taps, NULL, scratch.tile, job.width, kind, adds)
    box.panel = plane_of(&job.image, slot.image, slot.channel)
    if job.width > 1:
        box.panel = scratch.panel - slot.top * job.image.shape[3] * job.width * kernels.real_size
    if job.width > 1 and kernels.lanes:
        kernels.resample_box(&box, &scratch.ahead)
    elif kind == BOX_VALUES and not adds and resample_by_rows(kernels, &box, &job.image):
        pass
    elif kernels.real_size == 4:
        resample_reals(&box, job.image.format, <float>0)
    else:
        resample_reals(&box, job.image.format, <double>0)


cdef void make_tables(
    const Job* job, Scratch* scratch, const Slot* slot, int64_t down_window, int64_t across_window
) noexcept nogil:
    cdef int64_t across = job.image.stride[3], down = job.image.stride[2]
    cdef int kind
    if job.width > 1:
        across = job.width * job.kernels.real_size
        down = across * job.image.shape[3]
    make_table(job, scratch.down, slot, 0, down_window, job.gathered[0], down)
    make_table(job, scratch.across, slot, 1, across_window, job.gathered[1], across)
    for kind in range(1, 3 if job.kind == DIFFERENTIATE else 1):
        make_table(job, &scratch.down[kind], slot, 0, down_window, <Weights>kind, down)
        make_table(job, &scratch.across[kind], slot, 1, across_window, <Weights>kind, across)


cdef Ahead values_of(const Job* job, const Slot* slot, int64_t number) noexcept nogil:
    """The values of tile `number`, to prefetch."""
    cdef const Batch* values = &job.values
    if job.tiles_across > 1:
        return nothing_ahead()
    cdef char* first = plane_of(values, job.boxes[number // job.tiles], slot.channel)
    cdef int64_t size = job.tile[0] * values.stride[2]
    cdef Region region = Region(
        first + number % job.tiles * size, size, values.stride[1], slot.channels
    )
    if region.row_bytes == region.stride:
        region.row_bytes, region.rows = region.row_bytes * region.rows, 1
    return ahead_of(region)


cdef void differentiate(
    const Job* job, Scratch* scratch, const Slot* slot, double* sums
) noexcept nogil:
    cdef int64_t pixels = slot.count[0] * slot.count[1], size = job.kernels.real_size, i
    cdef int corner
    move_tile(job, slot, scratch.gy, False)
    for i in range(pixels if slot.channels < job.width else 0):  # spare channels repeat the last
        memset(
            scratch.gy + (i * job.width + slot.channels) * size, 0,
            (job.width - slot.channels) * size,
        )
    for corner in range(4):
        resample(
            job, scratch, slot, &scratch.down[1 + corner // 2 if corner % 2 else 0],
            &scratch.across[0 if corner % 2 else 1 + corner // 2], False,
        )
        add_products(job.kernels, scratch.gy, scratch.tile, 1, pixels * job.width, sums + corner)


cdef void run_tile(
    const Job* job, Scratch* scratch, Slot slot, int64_t turns, double* sums
) noexcept nogil:
    """Without a panel, each channel takes a turn."""
    cdef int64_t first_down, downs, first_across, acrosses, turn, w
    first_down, downs = windows_of(job, &slot, 0)
    first_across, acrosses = windows_of(job, &slot, 1)
    for turn in range(turns):
        if job.kind == SCATTER:
            move_tile(job, &slot, scratch.tile, False)
        for w in range(downs * acrosses):
            if turn == 0 or downs * acrosses > 1:
                make_tables(
                    job, scratch, &slot, first_down + w // acrosses, first_across + w % acrosses
                )
            if job.kind == DIFFERENTIATE:
                differentiate(job, scratch, &slot, sums)
            else:
                resample(job, scratch, &slot, scratch.down, scratch.across, w > 0)
        if job.kind == GATHER:
            move_tile(job, &slot, scratch.tile, True)
        slot.channel += 1


cdef void region_task(const void* context, int64_t task, char* memory) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef Scratch scratch
    carve(job, &scratch, memory)
    cdef int64_t split = task % job.splits, group = task // job.splits % job.groups
    cdef int64_t used = task // job.splits // job.groups, height = job.bottom - job.top
    cdef int64_t first = job.first_box[used] * job.tiles, stop = job.first_box[used + 1] * job.tiles
    cdef int64_t channels = min(job.group, job.image.shape[1] - group * job.group), number, tile
    cdef double* sums = NULL
    cdef Slot slot
    cdef int a
    slot.image, slot.channel = job.images[used], group * job.group
    slot.channels, slot.top, slot.bottom = min(channels, job.width), job.top, job.bottom
    if job.kind == SCATTER:
        slot.top = job.top + height * split // job.splits
        slot.bottom = job.top + height * (split + 1) // job.splits
    else:
        number = stop - first
        stop = first + number * (split + 1) // job.splits
        first += number * split // job.splits
    if first == stop or slot.top == slot.bottom:
        return
    if job.width > 1 and job.kind == SCATTER and not job.adds:
        memset(
            scratch.panel, 0,
            (slot.bottom - slot.top) * job.image.shape[3] * job.width * job.kernels.real_size,
        )
    elif job.width > 1:
        move_panel(job, &slot, scratch.panel, False)
    for number in range(first, stop):
        slot.box, tile = job.boxes[number // job.tiles], number % job.tiles
        slot.first[0], slot.first[1] = tile // job.tiles_across, tile % job.tiles_across
        for a in range(2):
            slot.first[a] *= job.tile[a]
            slot.count[a] = min(job.tile[a], job.values.shape[2 + a] - slot.first[a])
        scratch.ahead = values_of(job, &slot, min(number + 1, stop - 1))
        if job.kind == DIFFERENTIATE:
            sums = job.sums + 4 * ((group * job.values.shape[0] + slot.box) * job.tiles + tile)
        run_tile(job, &scratch, slot, channels // slot.channels, sums)
    if job.width > 1 and job.kind == SCATTER:
        move_panel(job, &slot, scratch.panel, True)


cdef class RegionPass:
    """One of the three passes, ready to run. The caller keeps the arrays alive.

    `image` holds `rows` of an image that has `height` of them.
    """

    cdef Job job
    cdef readonly int64_t scratch, tasks, groups, tiles, width, kind
    cdef readonly bint averages

    def __init__(
        self, int kind, rule, arithmetic, image, height, rows, values, boxes, cut, bint adds
    ) -> None:
        cdef Job* job = &self.job
        cdef Scratch scratch
        job.counts = kind == COUNT
        kind = SCATTER if job.counts else kind
        job.kernels, job.kind, job.adds = kernels_for(arithmetic.itemsize), <Pass>kind, adds
        job.image, job.values = batch_of(image), batch_of(values)
        job.image.shape[2], job.top, job.bottom = height, rows.start, rows.stop
        job.image.data -= job.top * job.image.stride[2]
        job.averages = rule.averages
        job.aligned = rule.aligned
        job.sampling_ratio = rule.sampling_ratio
        job.gathered[0] = job.gathered[1] = VALUE
        if rule.corner:
            job.gathered[rule.corner % 2] = BY_START if rule.corner <= 2 else BY_END
        job.corners, job.boxes = <double*>pointer(boxes.corners), <int64_t*>pointer(boxes.order)
        job.images, job.first_box = <int64_t*>pointer(boxes.images), <int64_t*>pointer(boxes.first)
        job.width, job.group, job.window, job.room = cut.width, cut.group, cut.window, cut.room
        job.tile = cut.lines, cut.columns
        job.groups = ceil_div(job.image.shape[1], job.group)
        job.tiles_across = ceil_div(job.values.shape[3], job.tile[1])
        job.tiles = ceil_div(job.values.shape[2], job.tile[0]) * job.tiles_across
        self.scratch, self.tasks = carve(job, &scratch, <char*>job), len(boxes.images) * job.groups
        self.groups, self.tiles, self.width = job.groups, job.tiles, job.width
        self.kind, self.averages = kind, job.averages

    def __call__(self, int64_t splits, int threads, sums=None) -> int:
        self.job.splits = splits
        if self.width > 1:
            note_route(PANELS)
        if sums is not None:
            self.job.sums = <double*>pointer(sums)
        return run(region_task, &self.job, self.tasks * splits, threads, self.scratch)


def lines_in_tile(int64_t height, int64_t line) -> int:
    """An eighth of the budget, since the image's panel shares the cache."""
    return panel_lines(height, line, PANEL_BUDGET // 8)

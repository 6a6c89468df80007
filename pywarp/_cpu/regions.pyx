"""The regions engine: each box is a small separable resampling, with tables of its own.

With many channels, a task first transposes its group of them into a channels-last panel, so that
a tap is a vector. With few, or few boxes, it reads the planes where they lie.
"""

from libc.stdint cimport int64_t
from libc.string cimport memset

from .batch cimport Batch, batch_of
from .machine cimport ceil_div, kernels_for, pointer, round_up, run
from .regions_tables cimport (
    DIFFERENTIATE, GATHER, SCATTER, Job, Pass, Scratch, Slot, Table, Weights, make_tables,
)
from .rows cimport MAX_ROWS, Row, add_products, filter_rows, move_columns, spread_rows
from .vector cimport Kernels, Sparse, real_item


cdef int64_t carve(const Job* job, Scratch* scratch, char* memory) noexcept nogil:
    """Share out a thread's memory. Returns how much that takes."""
    cdef int64_t pixel = job.width * job.kernels.real_size, used = 0
    cdef int64_t line = round_up(job.values.shape[3] * pixel, 64)
    cdef Table* table
    cdef int k
    for k in range(7):
        table = &scratch.across[k] if k < 3 else &scratch.down[k - 3] if k < 6 else &scratch.spare
        table.begin = <int64_t*>(memory + used)
        table.index, table.row = table.begin + job.room, table.begin + 2 * job.room
        table.weight = <double*>(table.begin + 3 * job.room)
        if job.kind == DIFFERENTIATE or k % 3 == 0:
            used += round_up(32 * job.room, 64)
    scratch.line, scratch.tile = memory + used, memory + used + line
    used += line * (1 + job.lines)
    scratch.gy = memory + used
    used += line * job.lines if job.kind == DIFFERENTIATE else 0
    scratch.panel = memory + used
    return used + (job.image.shape[2] * job.image.shape[3] * pixel if job.width > 1 else 0)


cdef void move_planes(
    const Job* job, const Batch* batch, int64_t item, const Slot* slot, int64_t top, int64_t lines,
    char* pixels, bint stores,
) noexcept nogil:
    """Between the slot's channels of an array and ``pixels[line][column][channel]``."""
    cdef char* rows[MAX_ROWS]
    cdef int64_t n = batch.shape[3], y, c
    if batch.stride[2] == n * batch.stride[3]:
        n, lines = n * lines, 1
    for y in range(lines):
        for c in range(slot.channels):
            rows[c] = batch.data + item * batch.stride[0] + (slot.channel + c) * batch.stride[1]
            rows[c] += (top + y) * batch.stride[2]
        move_columns(
            job.kernels, rows, slot.channels, Row(NULL, batch.stride[3], batch.item), n,
            pixels + y * n * job.width * job.kernels.real_size, job.width, stores,
        )


cdef void resample(
    const Job* job, const Scratch* scratch, const Slot* slot, const Table* down, const Table* across
) noexcept nogil:
    """From the image to the tile, or back again for a scatter."""
    cdef const Kernels* kernels = job.kernels
    cdef int64_t pixel = job.width * kernels.real_size, n = job.values.shape[3] * job.width, r
    cdef int64_t line = n * kernels.real_size, pitch = job.image.shape[3] * pixel
    cdef Row plane = Row(scratch.panel - slot.top * pitch, pixel, real_item(kernels))
    cdef Sparse taps = down.taps
    if job.width == 1:
        plane = Row(
            job.image.data + slot.image * job.image.stride[0], job.image.stride[3], job.image.item
        )
        plane.data += slot.channel * job.image.stride[1]
        pitch = job.image.stride[2]
    if job.kind != SCATTER:
        memset(scratch.tile, 0, slot.lines * line)
    taps.count = 1
    for r in range(down.taps.count):
        taps.begin = down.begin + r
        if job.kind != SCATTER:
            filter_rows(
                kernels, &across.taps, plane.item, plane.data + down.row[r] * pitch, plane.stride,
                scratch.line, pixel, job.width,
            )
            spread_rows(kernels, &taps, scratch.line, 0, scratch.tile, line, n)
        elif slot.top <= down.row[r] < slot.bottom:
            filter_rows(kernels, &taps, plane.item, scratch.tile, line, scratch.line, 0, n)
            spread_rows(
                kernels, &across.taps, scratch.line, pixel, plane.data + down.row[r] * pitch,
                plane.stride, job.width,
            )


cdef void differentiate(
    const Job* job, Scratch* scratch, const Slot* slot, double* sums
) noexcept nogil:
    cdef int64_t pixels = slot.lines * job.values.shape[3], size = job.kernels.real_size, i
    cdef int corner
    move_planes(job, &job.values, slot.box, slot, slot.first, slot.lines, scratch.gy, False)
    for i in range(pixels if slot.channels < job.width else 0):  # spare channels repeat the last
        memset(
            scratch.gy + (i * job.width + slot.channels) * size, 0,
            (job.width - slot.channels) * size,
        )
    for corner in range(4):
        resample(
            job, scratch, slot, &scratch.down[1 + corner // 2 if corner % 2 else 0],
            &scratch.across[0 if corner % 2 else 1 + corner // 2],
        )
        add_products(job.kernels, scratch.gy, scratch.tile, 1, pixels * job.width, sums + corner)


cdef void region_task(const void* context, int64_t task, char* memory) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef Scratch scratch
    carve(job, &scratch, memory)
    cdef int64_t split = task % job.splits, group = task // job.splits % job.groups
    cdef int64_t used = task // job.splits // job.groups, height = job.image.shape[2]
    cdef int64_t first = job.first_box[used] * job.tiles, stop = job.first_box[used + 1] * job.tiles
    cdef int64_t channel = group * job.group, channels = min(
        job.group, job.image.shape[1] - channel
    )
    cdef Slot slot = Slot(job.images[used], 0, 0, 0, channel, min(channels, job.width), 0, height)
    cdef int64_t number, c, place
    cdef int kind
    if job.kind == SCATTER:
        slot.top, slot.bottom = height * split // job.splits, height * (split + 1) // job.splits
    else:
        number = stop - first
        stop = first + number * (split + 1) // job.splits
        first += number * split // job.splits
    if first == stop or slot.top == slot.bottom:
        return
    if job.width > 1 and job.kind == SCATTER:
        memset(
            scratch.panel, 0,
            (slot.bottom - slot.top) * job.image.shape[3] * job.width * job.kernels.real_size,
        )
    elif job.width > 1:
        move_planes(job, &job.image, slot.image, &slot, 0, height, scratch.panel, False)
    for number in range(first, stop):
        slot.box, slot.first = job.boxes[number // job.tiles], number % job.tiles * job.lines
        slot.lines = min(job.lines, job.values.shape[2] - slot.first)
        for kind in range(3 if job.kind == DIFFERENTIATE else 1):
            make_tables(job, &scratch, &slot, <Weights>kind)
        for c in range(channels // slot.channels):
            slot.channel = channel + c
            if job.kind == GATHER:
                resample(job, &scratch, &slot, scratch.down, scratch.across)
                move_planes(
                    job, &job.values, slot.box, &slot, slot.first, slot.lines, scratch.tile, True
                )
            elif job.kind == SCATTER:
                move_planes(
                    job, &job.values, slot.box, &slot, slot.first, slot.lines, scratch.tile, False
                )
                resample(job, &scratch, &slot, scratch.down, scratch.across)
            else:
                place = (group * job.values.shape[0] + slot.box) * job.tiles + number % job.tiles
                differentiate(job, &scratch, &slot, job.sums + 4 * place)
    if job.width > 1 and job.kind == SCATTER:
        move_planes(
            job, &job.image, slot.image, &slot, slot.top, slot.bottom - slot.top, scratch.panel,
            True,
        )


cdef class RegionPass:
    """One of the three passes, ready to run. The caller keeps the arrays alive."""

    cdef Job job
    cdef readonly int64_t scratch, tasks

    def __init__(self, int kind, rule, arithmetic, image, values, boxes, cut) -> None:
        cdef Job* job = &self.job
        cdef Scratch scratch
        job.kernels, job.kind = kernels_for(arithmetic), <Pass>kind
        job.image, job.values = batch_of(image), batch_of(values)
        job.averages = rule.averages
        job.aligned = rule.aligned
        job.sampling_ratio = rule.sampling_ratio
        job.corners, job.boxes = <double*>pointer(boxes.corners), <int64_t*>pointer(boxes.order)
        job.images, job.first_box = <int64_t*>pointer(boxes.images), <int64_t*>pointer(boxes.first)
        job.width, job.group, job.lines, job.room = cut
        job.groups = ceil_div(job.image.shape[1], job.group)
        job.tiles = ceil_div(job.values.shape[2], job.lines)
        self.scratch, self.tasks = carve(job, &scratch, <char*>job), len(boxes.images) * job.groups

    def __call__(self, int64_t splits, int threads, sums=None) -> None:
        self.job.splits = splits
        if sums is not None:
            self.job.sums = <double*>pointer(sums)
        run(region_task, &self.job, self.tasks * splits, threads, self.scratch)

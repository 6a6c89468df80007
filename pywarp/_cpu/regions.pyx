"""The regions engine: each box is a small separable resampling, with tables of its own.

With many channels, a task first transposes its group of them into a channels-last panel, so that
a tap is a vector. With few, or few boxes, it reads the planes where they lie.
"""

from libc.math cimport ceil, fabs, floor
from libc.stdint cimport int64_t
from libc.string cimport memset

from .items cimport set_real
from .machine cimport ceil_div, item_of, kernels_for, pointer, round_up, run
from .rows cimport MAX_ROWS, Row, add_products, filter_rows, move_columns, spread_rows
from .vector cimport Kernels, Sparse, real_item


cdef enum Pass:
    GATHER, SCATTER, DIFFERENTIATE


cdef enum Weights:
    VALUE, BY_START, BY_END


cdef struct Batch:
    char* data
    int item
    int64_t shape[4]
    int64_t stride[4]


cdef struct Table:
    Sparse taps
    int64_t* begin
    int64_t* index
    double* weight
    int64_t* row  # once turned to go by source row: the row of each entry of `taps`


cdef struct Job:
    const Kernels* kernels
    Pass kind
    Batch image, values
    bint averages, aligned
    int64_t sampling_ratio
    const double* corners  # [box][x1, y1, x2, y2], scaled
    const int64_t* boxes  # sorted by image
    const int64_t* images  # those that have boxes
    const int64_t* first_box  # of each of those
    int64_t width  # channels in a panel; 1 without a panel
    int64_t group, groups  # channels per task
    int64_t splits  # of an image's boxes, or for a scatter of its rows
    int64_t lines, tiles  # output rows made at once
    int64_t room  # entries in a table
    double* sums  # [group][box][tile][corner]


cdef struct Scratch:
    Table across[3]
    Table down[3]
    Table spare
    char* line
    char* tile
    char* gy
    char* panel


cdef struct Slot:
    # One tile of one box, and the channels and rows that a task has of the image.
    int64_t image, box, first, lines, channel, channels, top, bottom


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


cdef inline int64_t add_sample(
    Table* table, int64_t begin, int64_t end, int64_t length, double position, double weight,
    Weights kind, double along,
) noexcept nogil:
    """`along` is how far the sample lies from the box's start to its end."""
    cdef int64_t pixel = <int64_t>min(max(position, 0.0), <double>(length - 1))
    cdef double right = position - pixel, left = 1 - right
    if not 0 <= position < length - 1:
        return add_tap(table, begin, end, pixel, weight) if kind == VALUE else end
    if kind != VALUE:
        right = along if kind == BY_END else 1 - along
        left = -right
    end = add_tap(table, begin, end, pixel, weight * left)
    return add_tap(table, begin, end, pixel + 1, weight * right)


cdef int64_t add_bin(
    const Job* job, Table* table, int64_t begin, int64_t length, double start, double size,
    int64_t j, int64_t outputs, Weights kind,
) noexcept nogil:
    """The samples of one bin of roi_align. Those outside the image are never visited."""
    cdef bint stretches = job.aligned or size >= 1
    cdef double bin = (size if stretches else 1) / outputs
    cdef double count = job.sampling_ratio if job.sampling_ratio else ceil(bin)
    cdef double first = 0, visits = count, k, position, origin = start + j * bin
    cdef int64_t end = begin, visit
    if not count >= 1 or not fabs(origin) + fabs(bin) < 1e308:
        return end
    if not job.sampling_ratio and count > 2:  # the samples are then at least half a pixel apart
        first = max(floor((-1 - origin) / (bin / count)) - 1, 0.0)
        visits = max(min(count - first, 2.0 * length + 8), 0.0)
    for visit in range(<int64_t>visits):
        k = (first + visit if bin >= 0 else count - 1 - visit) + 0.5
        position = origin + k * bin / count
        if position > length:
            break
        if position >= -1:
            end = add_sample(
                table, begin, end, length, position, 1 / count, kind,
                (j + k / count) / outputs if stretches else 0,
            )
    return end


cdef void make_table(
    const Job* job, Table* table, int axis, int64_t box, int64_t first, int64_t count, Weights kind
) noexcept nogil:
    """The taps of some outputs of a box. `axis` is 2 for rows and 3 for columns."""
    cdef int64_t length = job.image.shape[axis], outputs = job.values.shape[axis]
    cdef double start = job.corners[4 * box + 3 - axis], position
    cdef double size = job.corners[4 * box + 5 - axis] - start
    cdef int64_t j, p, begin, end, n = 0
    for j in range(first, first + count):
        table.begin[j - first] = begin = end = n
        if job.averages:
            end = add_bin(job, table, begin, length, start, size, j, outputs, kind)
        else:
            position = start + (j * max(size, 0.0)) / outputs
            if -0.5 <= position <= length - 0.5:
                end = add_sample(
                    table, begin, end, length, position, 1, kind, <double>j / outputs if size >= 0 else 0
                )
        for p in range(begin, end):
            table.index[n], table.weight[n] = table.index[p], table.weight[p]
            n += table.weight[p] != 0
    table.begin[count] = n
    table.taps = Sparse(table.begin, table.index, table.weight, 0, count)


cdef void make_tables(const Job* job, Scratch* scratch, const Slot* slot, Weights kind) noexcept nogil:
    """Columns go by output. Rows go by source row, so that each is filtered across only once."""
    cdef Table* across = &scratch.across[<int>kind]
    cdef Table* down = &scratch.down[<int>kind]
    cdef Table* spare = &scratch.spare
    cdef int size = job.kernels.real_size
    cdef int64_t j, k, row, n = 0, rows = 0
    make_table(job, spare, 3, slot.box, 0, job.values.shape[3], kind)
    for j in range(spare.taps.count + 1):
        across.begin[j] = spare.begin[j]
    for j in range(spare.begin[spare.taps.count]):
        across.index[j] = spare.index[j]
        set_real(size, across.weight, j, spare.weight[j])
    across.taps = Sparse(across.begin, across.index, across.weight, 0, spare.taps.count)

    make_table(job, spare, 2, slot.box, slot.first, slot.lines, kind)
    cdef int64_t* cursor = spare.row
    for j in range(slot.lines):
        cursor[j] = spare.begin[j]
    for j in range(slot.lines):
        while cursor[j] < spare.begin[j + 1]:
            row, k = spare.index[cursor[j]], j
            down.row[rows], down.begin[rows] = row, n
            while k < slot.lines and cursor[k] < spare.begin[k + 1] and spare.index[cursor[k]] == row:
                down.index[n] = k
                set_real(size, down.weight, n, spare.weight[cursor[k]])
                cursor[k] += 1
                n, k = n + 1, k + 1
            rows += 1
    down.begin[rows] = n
    down.taps = Sparse(down.begin, down.index, down.weight, 0, rows)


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
        plane = Row(job.image.data + slot.image * job.image.stride[0], job.image.stride[3], job.image.item)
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


cdef void differentiate(const Job* job, Scratch* scratch, const Slot* slot, double* sums) noexcept nogil:
    cdef int64_t pixels = slot.lines * job.values.shape[3], size = job.kernels.real_size, i
    cdef int corner
    move_planes(job, &job.values, slot.box, slot, slot.first, slot.lines, scratch.gy, False)
    for i in range(pixels if slot.channels < job.width else 0):  # spare channels repeat the last
        memset(scratch.gy + (i * job.width + slot.channels) * size, 0, (job.width - slot.channels) * size)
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
    cdef int64_t channel = group * job.group, channels = min(job.group, job.image.shape[1] - channel)
    cdef Slot slot = Slot(job.images[used], 0, 0, 0, channel, min(channels, job.width), 0, height)
    cdef int64_t number, c
    cdef int kind
    if job.kind == SCATTER:
        slot.top, slot.bottom = height * split // job.splits, height * (split + 1) // job.splits
    else:
        first, stop = first + (stop - first) * split // job.splits, first + (stop - first) * (split + 1) // job.splits
    if first == stop or slot.top == slot.bottom:
        return
    if job.width > 1 and job.kind == SCATTER:
        memset(scratch.panel, 0, (slot.bottom - slot.top) * job.image.shape[3] * job.width * job.kernels.real_size)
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
                move_planes(job, &job.values, slot.box, &slot, slot.first, slot.lines, scratch.tile, True)
            elif job.kind == SCATTER:
                move_planes(job, &job.values, slot.box, &slot, slot.first, slot.lines, scratch.tile, False)
                resample(job, &scratch, &slot, scratch.down, scratch.across)
            else:
                differentiate(
                    job, &scratch, &slot,
                    job.sums + 4 * ((group * job.values.shape[0] + slot.box) * job.tiles + number % job.tiles),
                )
    if job.width > 1 and job.kind == SCATTER:
        move_planes(job, &job.image, slot.image, &slot, slot.top, slot.bottom - slot.top, scratch.panel, True)


cdef Batch batch_of(array) except *:
    cdef Batch batch
    batch.data, batch.item = pointer(array), item_of(array.dtype)
    batch.shape, batch.stride = array.shape, array.strides
    return batch


cdef class RegionPass:
    """One of the three passes, ready to run. The caller keeps the arrays alive."""

    cdef Job job
    cdef readonly int64_t scratch, tasks

    def __init__(self, int kind, rule, arithmetic, image, values, boxes, cut) -> None:
        cdef Job* job = &self.job
        cdef Scratch scratch
        job.kernels, job.kind = kernels_for(arithmetic), <Pass>kind
        job.image, job.values = batch_of(image), batch_of(values)
        job.averages, job.aligned, job.sampling_ratio = rule.averages, rule.aligned, rule.sampling_ratio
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

"""The passes of the footprints engine, and how each shares its work among threads."""

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from ..common.formats cimport (
    copy_element, element_size, read_element, real_size_for, write_element,
)
from ..common.machine cimport FOOTPRINTS, ceil_div, format_of, kernels_for, note_route, pointer
from ..common.panels cimport PANEL_BUDGET, even_parts, panel_lines
from ..common.rows cimport Row, move_row
from ..common.threads cimport run, threads_for
from ..common.vector cimport BLOCK, I64, SWAPPED, U64, Kernels
from .runs cimport (
    Bounds, Canvas, Plan, Point, Run, Stages, Vectors, bound_run, change_run, gather_runs, kArrays,
    kCoverage, kGroup, kImage, kScatter, kValues, kVote, kWeights, point_at, scatter_run,
    vectors_for,
)

import numpy as np

from ..._core.footprints import TALLY_BYTES


cdef enum:
    TILE_POINTS = 16384
    BIN_COLUMNS = 64  # points that share their bounds; more would straddle more bands
    MOST_BANDS = 64  # each looks through all the bins


cdef union Word:
    uint8_t u8
    uint16_t u16
    uint32_t u32
    uint64_t u64


cdef double load_any "load_any"(const char* address, int format) noexcept nogil:
    return read_element(format, address)


cdef void store_any "store_any"(char* address, int format, double value) noexcept nogil:
    write_element(format, address, value)


cdef uint64_t load_bits "load_bits"(const char* address, int format) noexcept nogil:
    cdef Word word
    cdef int size = element_size(format)
    copy_element(<char*>&word, address, size, format & SWAPPED)
    return word.u8 if size == 1 else word.u16 if size == 2 else word.u32 if size == 4 else word.u64


cdef void store_bits "store_bits"(char* address, int format, uint64_t bits) noexcept nogil:
    cdef Word word
    cdef int size = element_size(format)
    if size == 1:
        word.u8 = bits
    elif size == 2:
        word.u16 = bits
    elif size == 4:
        word.u32 = bits
    else:
        word.u64 = bits
    copy_element(address, <char*>&word, size, format & SWAPPED)


cdef uint64_t convert_bits "convert_bits"(uint64_t bits, int source, int target) noexcept nogil:
    cdef char[8] element
    source, target = source % SWAPPED, target % SWAPPED
    if source == target:
        return bits
    if source | 1 == target | 1 == U64:  # which a double would round
        return bits if not bits >> 63 else 0 if source == I64 else <uint64_t>-1 >> 1
    store_bits(element, source, bits)
    write_element(target, element, read_element(source, element))
    return load_bits(element, target)


cdef void move_reals "move_reals"(
    const Kernels* kernels, char* data, int64_t stride, int format, int64_t count, char* reals,
    bint stores,
) noexcept nogil:
    move_row(kernels, Row(data, stride, format), count, reals, 1, stores)


cdef struct Job:
    const Plan* plan
    Vectors vectors
    int kind
    int64_t lines, columns, tile_lines, tile_columns, across
    # Of a scatter. An owner is a group of channels of one image.
    int64_t owner_lines, pixels, bands
    Bounds* bins


cdef inline Run run_of(const Job* job, int64_t line, int64_t across) noexcept nogil:
    cdef int64_t column = across * job.tile_columns
    return Run(line, column, min(job.tile_columns, job.columns - column), NULL)


cdef void tile_task(const void* context, int64_t task, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef int64_t first = task // job.across * job.tile_lines, across = task % job.across, line
    cdef int64_t lines = min(job.tile_lines, job.lines - first)
    if job.kind <= kVote:
        if gather_runs(
            job.plan, job.kind, &job.vectors, run_of(job, first, across), lines, scratch
        ):
            note_route(FOOTPRINTS)
        return
    for line in range(first, first + lines):
        if job.kind == kScatter:
            job.bins[line * job.across + across] = bound_run(job.plan, run_of(job, line, across))
        else:
            change_run(job.plan, job.kind, &job.vectors, run_of(job, line, across), scratch)


cdef void write_band(const Plan* plan, const Canvas* canvas, Point owner) noexcept nogil:
    cdef const double* sums = <const double*>canvas.sums
    cdef int format = plan.format[kImage], parts = 1 + (plan.values_part > 0), a, k
    cdef int64_t[3] index
    cdef int64_t rest = canvas.bounds.first, _
    cdef char* pixel
    for a in range(2, -1, -1):
        index[a], rest = rest % plan.side[a].length, rest // plan.side[a].length
    for _ in range(canvas.bounds.last + 1 - canvas.bounds.first):
        pixel = owner.at[kImage]
        for a in range(3):
            pixel += index[a] * plan.side[a].stride[kImage]
        for k in range(owner.channels * parts):
            write_element(
                format,
                pixel + (k >> parts - 1) * plan.channel.stride[kImage]
                + (k & parts - 1) * element_size(format),
                sums[k],
            )
        sums += owner.channels * parts
        for a in range(2, -1, -1):
            index[a] += 1
            if index[a] < plan.side[a].length:
                break
            index[a] = 0


cdef void band_task(const void* context, int64_t task, char* scratch) noexcept nogil:
    """Sums a band in float64. A pixel's terms come in the points' order, whatever the bands."""
    cdef const Job* job = <const Job*>context
    cdef const Plan* plan = job.plan
    cdef int64_t top = task // job.bands * job.owner_lines, size = ceil_div(job.pixels, job.bands)
    cdef int64_t first = task % job.bands * size, k
    cdef Point owner = point_at(plan[0], top, 0)
    cdef Canvas canvas
    size = min(size, job.pixels - first)
    if size <= 0:
        return
    canvas.sums, canvas.bounds = scratch, Bounds(first, first + size - 1)
    canvas.channel_stride = 16 if plan.values_part else 8
    canvas.stride[2] = owner.channels * canvas.channel_stride
    canvas.stride[1] = canvas.stride[2] * plan.side[2].length
    canvas.stride[0] = canvas.stride[1] * plan.side[1].length
    memset(scratch, 0, size * canvas.stride[2])
    for k in range(top * job.across, (top + job.owner_lines) * job.across):
        if job.bins[k].first < first + size and job.bins[k].last >= first:
            scatter_run(plan, run_of(job, k // job.across, k % job.across), &canvas)
    write_band(plan, &canvas, owner)


cdef int scatter(Job* job, int threads, double work) except -1:
    cdef const Plan* plan = job.plan
    cdef int64_t owners = 1, pixel = min(plan.channel.length, kGroup) * 8
    cdef int d
    for d in range(plan.owners):
        owners *= plan.dim[d].length
    pixel *= 1 + (plan.values_part > 0)
    job.owner_lines = job.lines // owners
    job.pixels = plan.side[0].length * plan.side[1].length * plan.side[2].length
    job.bands = max(ceil_div(job.pixels * pixel, 8 * PANEL_BUDGET), ceil_div(2 * threads, owners))
    job.bands = min(job.bands, MOST_BANDS) if job.pixels > BIN_COLUMNS else 1
    bins = np.empty((job.lines * job.across, 2), np.int64)
    job.bins = <Bounds*>pointer(bins)
    run(tile_task, job, ceil_div(job.lines, job.tile_lines) * job.across, threads, 0)
    cdef int64_t scratch = ceil_div(job.pixels, job.bands) * pixel
    threads = threads_for(work, scratch, owners * job.pixels * pixel)
    return run(band_task, job, owners * job.bands, threads, scratch)


def run_footprints(int kind, record, dict arrays) -> None:
    cdef Plan* plan = <Plan*>pointer(record)
    cdef Job job
    cdef int k
    for k, array in arrays.items():
        plan.address[k] = <uint64_t>pointer(array)
        if k < kArrays:
            plan.format[k] = format_of(array.dtype)
    job.plan, job.kind, job.lines, job.columns = plan, kind, 1, plan.dim[plan.dims - 1].length
    for k in range(plan.dims - 1):
        job.lines *= plan.dim[k].length
    cdef double pixels = plan.side[0].length * plan.side[1].length * plan.side[2].length
    cdef double points = <double>job.lines * job.columns, own = job.columns
    for k in range(2, plan.rank + 1):
        own *= plan.dim[plan.dims - k].length
    # What one point reads, if the points cover the image.
    cdef double each = min(plan.channel.length, kGroup) * max(pixels / own, 1) * max(plan.taps, 1)
    cdef int64_t tile = <int64_t>max(TILE_POINTS / max(each / 256, 1), 1)
    # Shorter runs let the next line find its rows cached.
    cdef int64_t most = BIN_COLUMNS if kind == kScatter else BLOCK if each < 8 else BLOCK // 4
    k = real_size_for(plan.format[kImage], plan.format[kValues])
    if kind > kScatter:
        k = max(k, real_size_for(plan.format[kWeights], plan.format[kCoverage]))
    job.vectors = vectors_for(plan, kind, kernels_for(k))
    job.tile_columns = min(even_parts(job.columns, most, 16), tile)
    job.tile_lines = min(
        panel_lines(job.lines, job.tile_columns * each, 4 * PANEL_BUDGET), tile // job.tile_columns
    )
    job.across = ceil_div(job.columns, job.tile_columns)
    cdef double work = points * (each + 8 * plan.rank)
    cdef int64_t scratch = sizeof(Stages) + TALLY_BYTES * plan.labels
    cdef int threads = threads_for(work, scratch, <int64_t>points)
    if kind == kScatter:
        scatter(&job, threads, work)
    else:
        run(tile_task, &job, ceil_div(job.lines, job.tile_lines) * job.across, threads, scratch)

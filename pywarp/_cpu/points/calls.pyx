"""The three passes of the points engine, and how each shares its work among threads."""

from libc.math cimport fabs, isfinite
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset
from libcpp.algorithm cimport sort
from libcpp.atomic cimport atomic

from ..common.arena cimport Arena, allocate, new_arena, release
from ..common.formats cimport element_size, read_element, set_real
from ..common.machine cimport ceil_div, pointer
from ..common.odometer cimport MAX_DIMS, Odometer, add_dim, advance, start
from ..common.positions cimport matrix_position, nearest
from ..common.strided cimport Strided, describe
from ..common.threads cimport DECLINED, NO_MEMORY, PILED, checked, run, run_tasks, threads_for
from ..common.vector cimport AFFINE, F32, GRID, MOST_FLOAT32_TERMS, PROJECTIVE, Patch
from ..separable.aligned cimport warp_aligned
from .gather cimport describe_plane, gather_task
from .gradient cimport gradient_task
from .plans cimport (
    DIFFERENTIATING, GATHERING, SCATTERING, Operands, describe_fill, describe_operands, plan_points,
)
from .scatter cimport bin_task, scatter_task
from .tiles cimport pads
from .types cimport Geometry, Job, Piles, Program, Scratch, SpatialAxis, band_axis

import numpy as np

from ..._core.specs import SNAP
from ..blocks import zero


cdef enum:
    SUMS_AT_ONCE = 32768  # of 128 bytes each
    MOST_MOVED = 131072  # points; on more, the separable engine's tables pay for themselves
    SAMPLED_BLOCKS = 256  # that decide where bands end

cdef int64_t MOST_COUNTS = 2**31


def gather_points(spec, image, geometry, values, bint in_float64) -> int:
    cdef Operands operands
    describe_operands(spec, image, geometry, values, &operands)
    return gather(spec, image, &operands, in_float64)


def warp(spec, image, matrices, values) -> int:
    """As gather_points, but it declines matrices that are not finite."""
    cdef Operands operands
    describe_operands(spec, image, (matrices,), values, &operands)
    if non_finite_in(&operands.matrices) != 0:
        return DECLINED
    return gather(spec, image, &operands, False)


cdef bint moves_by_tiles(const Program* program, const Strided* matrices) noexcept nogil:
    """Whether the first matrix only translates, and tiles then beat the separable engine."""
    cdef const int64_t* strides = &matrices.stride[matrices.ndim - 2]
    cdef bint is_light = program.image_format == F32 and program.geometry.taps <= 4
    cdef int k
    if not (
        program.is_tiled and program.geometry.weightings
        and (is_light or program.item_points <= MOST_MOVED)
        and pads(&program.geometry.axes[0]) and pads(&program.geometry.axes[1])
    ):
        return False
    for k in range(4):
        if (k % 3 == 0) != read_element(
            matrices.format, matrices.data + k // 2 * strides[0] + k % 2 * strides[1]
        ):
            return False
    return True


cdef int gather(spec, image, Operands* operands, bint in_float64) except -1:
    cdef Program program
    cdef Job job
    cdef int flags
    plan_points(operands, GATHERING, in_float64, &program, &job)
    if operands.spec.kind >= AFFINE and not moves_by_tiles(&program, &operands.matrices):
        flags = warp_aligned(
            &operands.spec, &operands.image, &operands.matrices, &operands.values, False, in_float64
        )
        if not flags & DECLINED:
            return flags
    _fills = describe_fill(spec, image, operands, &job)
    job.skips_lost = program.geometry.kind == AFFINE and not (
        program.geometry.is_cut or operands.spec.has_colour or operands.spec.has_derivative
    )
    job.is_direct = program.is_direct and describe_plane(&job)
    cdef int64_t tasks = program.items * program.tasks_per_item
    cdef int threads = threads_for(program.work, sizeof(Scratch), operands.values.nbytes)
    if threads > 1 and not program.is_by_cells:  # whose channels fall back together
        job.parts = min(program.outer[0].length, ceil_div(4 * threads, tasks))
    return run(gather_task, &job, tasks * job.parts, threads, sizeof(Scratch))


cdef bint are_scattered(const Job* job) noexcept nogil:
    """Whether a few consecutive points mostly leap across the rows of the image."""
    cdef const Geometry* geometry = &job.program.geometry
    cdef int a = band_axis(geometry), last = geometry.ndim - 1, d, leaps = 0
    cdef const SpatialAxis* axis = &geometry.axes[a]
    if geometry.kind >= AFFINE:
        return False
    cdef const char* at = job.positions.coords[a]
    cdef int64_t steps = min(geometry.length[last] - 1, 16), stride = axis.coords_stride[last], _
    cdef double leap = (2 if geometry.kind == GRID else axis.length) / 8.0
    for d in range(geometry.ndim):
        at += (geometry.length[d] - 1 - steps * (d == last)) // 2 * axis.coords_stride[d]
    for _ in range(steps):
        leaps += leap < fabs(
            read_element(axis.coords_format, at + stride) - read_element(axis.coords_format, at)
        )
        at += stride
    return 2 * leaps > steps


cdef void place_bands(Job* job, int64_t blocks, int64_t* rows) noexcept nogil:
    """Between the first and the last of `rows`, so that the bands have about equal work."""
    cdef double[8 * SAMPLED_BLOCKS] spread
    cdef int64_t top = rows[0], bottom = rows[job.bands], block = 0, low, high, band
    cdef int count = 0, k
    while block < blocks:
        low, high = max(job.bins[2 * block], top), min(job.bins[2 * block + 1], bottom)
        for k in range(8 if low < high else 0):
            spread[count], count = low + (high - low) * (2 * k + 1) / 16.0, count + 1
        block += 1 + blocks // SAMPLED_BLOCKS
    sort(&spread[0], &spread[count])
    for band in range(1, job.bands):
        rows[band] = <int64_t>(spread[band * count // job.bands] + 0.5) if count else top


cdef inline int64_t gcd(int64_t a, int64_t b) noexcept nogil:
    while b:
        a, b = b, a % b
    return a


cdef void share_scatter(Job* job, int threads, int64_t rows) noexcept nogil:
    """Images and channels divide for nothing. Bands must bin the blocks, and share some of them."""
    cdef int64_t images = job.program.images, channels = job.program.outer[0].length
    cdef int64_t each = threads // gcd(threads, images) if images < 4 * threads else 1
    job.parts = each if channels >= 4 * each else gcd(channels, each)
    job.bands = min(each // job.parts, rows)
    if job.bands > 1 and are_scattered(job):  # each band would go through them all
        job.bands = 1


cdef inline int64_t image_points(const Program* program) noexcept nogil:
    return program.items // program.images * program.item_points


cdef void look_for_piles(const Program* program, Piles* piles, Arena* arena) noexcept nogil:
    """Runs of four to eight pixels keep the counts small beside the image."""
    cdef int64_t pixel = 0, stride
    cdef int a
    for a in range(program.geometry.rank):
        stride = program.geometry.axes[a].stride
        pixel = stride if stride and (not pixel or stride < pixel) else pixel
    piles.shift = 3
    while pixel >> piles.shift - 2:
        piles.shift += 1
    piles.cells = (program.last_start >> piles.shift) + 1
    piles.size = min(program.images * min(piles.cells, image_points(program) // 8), MOST_COUNTS)
    piles.counts = <atomic[uint8_t]*>allocate(arena, piles.size)
    if piles.counts != NULL:
        memset(<void*>piles.counts, 0, piles.size)


cdef int scatter(Job* job, int64_t top, int64_t bottom, int threads, Arena* arena) noexcept nogil:
    cdef const Program* program = job.program
    cdef const Geometry* geometry = &program.geometry
    cdef int64_t blocks = program.items * geometry.blocks
    cdef int64_t* rows = <int64_t*>allocate(arena, 8 * (job.bands + 1))
    cdef Piles piles
    cdef atomic[int] found
    cdef int flags = 0
    found.store(False)
    if job.bands > 1 or job.holds_part:
        job.bins = <int32_t*>allocate(arena, 8 * blocks)
    if geometry.kernels.real_size == 4 and image_points(program) > MOST_FLOAT32_TERMS:
        look_for_piles(program, &piles, arena)
        piles.found, job.piles = &found, &piles
    if arena.has_failed:
        return NO_MEMORY
    rows[0], rows[job.bands], job.band_rows = top, bottom, rows
    if job.bins != NULL:
        flags = run_tasks(
            bin_task, job, program.items * program.tasks_per_item, threads, sizeof(Scratch)
        )
        if flags & NO_MEMORY:
            return flags
        place_bands(job, blocks, rows)
    job.image -= top * geometry.axes[band_axis(geometry)].stride
    flags = run_tasks(
        scatter_task, job, program.images * job.parts * job.bands, threads, sizeof(Scratch)
    )
    return PILED if found.load() else flags


def scatter_points(spec, image, rows, geometry, values) -> int:
    cdef Operands operands
    cdef Program program
    cdef Job job
    cdef int64_t top = rows.start, bottom = rows.stop
    cdef int flags
    describe_operands(spec, image, geometry, values, &operands)
    if operands.spec.kind >= AFFINE and image.shape == spec.input_shape:
        flags = warp_aligned(
            &operands.spec, &operands.image, &operands.matrices, &operands.values, True, False
        )
        if not flags & DECLINED:
            return flags
    plan_points(&operands, SCATTERING, False, &program, &job)
    cdef int64_t size = operands.image.nbytes
    cdef int threads = threads_for(program.work + size / 16.0, sizeof(Scratch), size)
    job.holds_part = bottom - top < program.geometry.axes[band_axis(&program.geometry)].length
    share_scatter(&job, threads, bottom - top)
    if job.parts == job.bands == 1 and not job.holds_part:
        job.clears = size // program.images  # each task its own image, which it then finds cached
    else:
        zero(image)
    cdef Arena arena = new_arena()
    with nogil:
        flags = scatter(&job, top, bottom, threads, &arena)
        release(&arena)
    return checked(flags)


cdef int differentiate_matrices(
    Job* job, const Strided* gradient, int threads, Arena* arena
) noexcept nogil:
    """Each task has a 4 by 4 sum, and those of an item are added in order."""
    cdef int64_t each = job.program.tasks_per_item, at_once = max(SUMS_AT_ONCE // each, 1)
    cdef int64_t items = job.program.items, first = 0, count, item, task
    cdef int rows = gradient.shape[gradient.ndim - 2], columns = gradient.shape[gradient.ndim - 1]
    cdef double* sums = <double*>allocate(arena, 128 * each * min(at_once, items))
    cdef double total
    cdef int flags = NO_MEMORY if sums == NULL else 0, k
    while first < items and not flags & NO_MEMORY:
        count, job.gradient, job.first_task = min(at_once, items - first), <char*>sums, first * each
        memset(sums, 0, 128 * each * count)
        flags |= run_tasks(gradient_task, job, each * count, threads, sizeof(Scratch))
        for item in range(count):
            for k in range(rows * columns):
                total = 0
                for task in range(item * each, (item + 1) * each):
                    total += sums[16 * task + 4 * (k // columns) + k % columns]
                set_real(
                    element_size(gradient.format), gradient.data,
                    (first + item) * rows * columns + k, total,
                )
        first += count
    return flags


def differentiate_points(
    spec, image, geometry, values, gradient, bint by_matrix, bint in_float64
) -> int:
    cdef Operands operands
    cdef Program program
    cdef Job job
    cdef Strided result
    cdef Arena arena = new_arena()
    cdef int64_t[MAX_DIMS + 2] strides
    cdef int flags, d
    describe_operands(spec, image, geometry, values, &operands)
    describe(gradient, &result)
    plan_points(&operands, DIFFERENTIATING, in_float64, &program, &job)
    _fills = describe_fill(spec, image, &operands, &job)
    cdef int threads = threads_for(program.work, sizeof(Scratch), result.nbytes)
    job.by_matrix = by_matrix
    if by_matrix:
        with nogil:
            flags = differentiate_matrices(&job, &result, threads, &arena)
            release(&arena)
        return checked(flags)
    cdef int size = element_size(result.format), rank = program.geometry.rank
    cdef bint is_grid = operands.spec.kind == GRID
    strides[program.geometry.ndim + 1] = size * rank if is_grid else size
    for d in range(program.geometry.ndim, 0, -1):
        strides[d] = strides[d + 1] * program.geometry.length[d - 1]
    strides[0] = -size if is_grid else strides[1]
    strides[1] *= 1 if is_grid else rank
    job.gradient, job.gradient_format = result.data + is_grid * (rank - 1) * size, result.format
    job.gradient_strides = &strides[0]
    return run(
        gradient_task, &job, program.items * program.tasks_per_item, threads, sizeof(Scratch)
    )


cdef double non_finite_in(const Strided* array) noexcept nogil:
    """The first such element, or 0."""
    cdef Odometer walk
    cdef int d
    start(&walk)
    for d in range(array.ndim):
        add_dim(&walk, array.shape[d], array.stride[d], 0)
    while array.nbytes:
        if not isfinite(read_element(array.format, array.data + walk.source)):
            return read_element(array.format, array.data + walk.source)
        if not advance(&walk):
            break
    return 0


def first_non_finite(matrices):
    """Or None. NumPy would take as long as a small warp."""
    cdef Strided array
    describe(matrices, &array)
    cdef double found = non_finite_in(&array)
    return None if found == 0 else found


def matrix_positions(matrix, indices, bint rounds):
    """The positions that the passes use, or their nearest pixels, as ``(axes, points)``.

    The points are the lattice of `indices`, which has some for each axis.
    """
    matrix = np.ascontiguousarray(matrix, "d")
    cdef int rank = len(indices), rows = len(matrix), a
    planes, tops, lefts = [np.array(own, "d") for own in [[0]] * (3 - rank) + list(indices)]
    cdef int64_t height = len(tops), width = len(lefts), n = len(planes) * height * width, line, i
    positions = np.empty((rank, n))
    cdef const double* entries = <const double*>pointer(matrix)
    cdef const double* plane = <const double*>pointer(planes)
    cdef const double* top = <const double*>pointer(tops)
    cdef const double* left = <const double*>pointer(lefts)
    cdef double* found = <double*>pointer(positions)
    cdef double position
    cdef Patch patch
    memset(&patch, 0, sizeof(patch))
    patch.kind, patch.snap = PROJECTIVE if rows > rank else AFFINE, SNAP
    for a in range(rows):
        patch.down[a] = entries[a * (rank + 1) + rank - 2] if rank > 1 else 0
        patch.step[a] = entries[a * (rank + 1) + rank - 1]
        patch.shift[a] = entries[a * (rank + 1) + rank]
    for line in range(len(planes) * height):
        patch.top = top[line % height]
        for a in range(rows if rank == 3 else 0):
            patch.origin[a] = entries[4 * a] * plane[line // height]
        for a in range(rank):
            for i in range(width):
                patch.left = left[i]
                position = matrix_position(&patch, rank, a, 0, 0)
                position = nearest(position, patch.snap) if rounds else position
                found[a * n + line * width + i] = position
    return positions

"""From coordinates, a grid, a field or a matrix to the window at each point of a block."""

from libc.math cimport INFINITY, copysign, fabs, fmod
from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, int64_t
from libc.string cimport memset

from ..common.boundaries cimport MIRRORED, mapped, period_of
from ..common.formats cimport read_element, round_even, set_real
from ..common.machine cimport kernels_for, round_up
from ..common.positions cimport displace_point, matrix_position, matrix_sum, nearest, round_down
from .types cimport Block, Geometry, Positions, SpatialAxis, changes_taps, nowhere
from .weights cimport weigh_and_fold
from ..common.rows cimport Row, load_row
from ..common.vector cimport (
    AFFINE, CONSTANT, EDGE, F32, F64, FIELD, GRID, LISTED, MAX_LANES, NEARBY, PITCH, SYMMETRIC,
    TIES_AWAY, TIES_EVEN, Field, Kernels, Patch, Located,
)


cdef double FAR = 2.0**40  # beyond any axis, and far from overflow


cdef void begin_task(Block* block, bint notes_fill) noexcept nogil:
    block.specials, block.notes_fill = 0, notes_fill
    memset(block.state, 0, sizeof(block.state))


cdef inline int64_t take_digit(int64_t* number, int64_t base) noexcept nogil:
    """Divides only where it must, since a division takes as long as ten points."""
    cdef int64_t whole = number[0]
    number[0] = whole if base == 1 else 0 if whole < base else whole // base
    return whole - number[0] * base


cdef inline void read_row(
    const Positions* positions, int64_t item, int a, int rank, double* entries
) noexcept nogil:
    cdef const int64_t* strides = &positions.matrix_strides[0]
    cdef const char* row = positions.matrices + item * strides[0] + a * strides[1]
    cdef int k
    for k in range(rank + 1):
        entries[k] = read_element(positions.matrix_format, row + k * strides[2])


cdef void describe_matrix(
    const Geometry* geometry, const Positions* positions, Block* block, Patch* patch
) noexcept nogil:
    cdef int rank = geometry.rank, a
    cdef double[4] entries
    patch.rows, patch.columns = block.rows, block.columns
    patch.top, patch.left = block.index[geometry.ndim - 2], block.index[geometry.ndim - 1]
    patch.lead[0] = geometry.axes[rank - 2].first_output if rank > 1 else 0
    patch.lead[1] = geometry.axes[rank - 1].first_output
    cdef double plane = block.index[0] + geometry.axes[0].first_output
    for a in range(rank):
        patch.window[a] = geometry.axes[a].first_input
    for a in range(rank + geometry.divides):
        read_row(positions, block.item, a, rank, entries)
        patch.origin[a] = entries[0] * plane if rank == 3 else 0
        patch.down[a], patch.step[a] = entries[rank - 2] if rank > 1 else 0, entries[rank - 1]
        patch.shift[a] = entries[rank]
        if not geometry.snap:
            patch.origin[a], patch.shift[a] = patch.shift[a] + patch.origin[a], 0


cdef void describe_listed(
    const Geometry* geometry, const Positions* positions, Block* block, Patch* patch
) noexcept nogil:
    """The whole block's coordinates, copied only if whole vectors cannot be read in place."""
    cdef const Kernels* kernels = geometry.kernels
    cdef const SpatialAxis* axis
    cdef int a, d, row, last = geometry.ndim - 1
    cdef Row source
    patch.rows, patch.columns, patch.top = 1, block.count, 0
    patch.is_float = kernels.real_size == 4 or geometry.kind == FIELD
    for a in range(geometry.rank):
        patch.is_float &= geometry.axes[a].coords_format == F32
    cdef int size = 4 if patch.is_float else 8
    for a in range(geometry.rank):
        axis = &geometry.axes[a]
        source = Row(<char*>positions.coords[a], axis.coords_stride[last], axis.coords_format)
        source.data += block.item * axis.coords_item_stride
        for d in range(geometry.ndim):
            source.data += block.index[d] * axis.coords_stride[d]
        patch.next_values = source.data + block.count * source.stride
        patch.values[a], patch.step[a], patch.shift[a] = source.data, axis.scale, axis.offset
        if (
            (patch.is_float or source.format == F64)
            and source.stride == size
            and block.count % MAX_LANES == 0
            and (block.rows == 1 or axis.coords_stride[last - 1] == block.columns * size)
        ):
            continue
        patch.values[a] = <char*>block.coords[a]
        for row in range(block.rows):
            load_row(
                kernels_for(size), source, block.columns,
                <char*>block.coords[a] + row * block.columns * size, 1,
            )
            source.data += axis.coords_stride[last - 1]
        memset(<char*>block.coords[a] + block.count * size, 0, MAX_LANES * size)


cdef void displace(const Geometry* geometry, Block* block) noexcept nogil:
    """From the block's `field` to `displaced`."""
    cdef int i
    if geometry.kernels.lanes:
        geometry.kernels.displace(&block.field, block.displaced[0])
        return
    for i in range(block.count):
        displace_point(&block.field, i, block.displaced[0])


cdef void describe_field(
    const Geometry* geometry, const Positions* positions, Block* block, Patch* patch
) noexcept nogil:
    cdef Field* field = &block.field
    cdef int rank = geometry.rank, a
    field.rank, field.count, field.columns = rank, block.count, block.columns
    field.is_float, field.snap = patch.is_float, geometry.snap
    for a in range(geometry.matrix_rows):
        read_row(positions, block.item, a, rank, field.matrix[a])
    field.matrix_rows = min(geometry.matrix_rows, rank)
    for a in range(rank + 1 if geometry.divides else 0):  # 0 times an infinite field would be NaN
        if field.matrix[rank][a] != (a == rank):
            field.matrix_rows = rank + 1
    for a in range(rank):
        field.values[a], field.first[a] = patch.values[a], block.index[geometry.ndim - rank + a]


cdef void list_field(const Geometry* geometry, Block* block) noexcept nogil:
    """Turn a patch that lists a field, if it does, into one that lists the positions."""
    cdef Patch* patch = &block.patch
    cdef int a
    if patch.kind != FIELD:
        return
    displace(geometry, block)
    patch.kind, patch.is_float, patch.is_rough = LISTED, False, True
    for a in range(geometry.rank):
        patch.values[a], patch.step[a], patch.shift[a] = <char*>block.displaced[a], 1, -1


cdef bint place(
    const Geometry* geometry, const Positions* positions, Block* block, int64_t item, int64_t number
) noexcept nogil:
    """Make `block` that of `number`. Returns False if it lies below the last row."""
    cdef int d, last = geometry.ndim - 1
    if geometry.planes_first:
        block.index[0] = take_digit(&number, geometry.length[0])
    cdef int64_t row = take_digit(&number, geometry.depth)
    block.item = item
    block.index[last] = take_digit(&number, geometry.across) * geometry.block_columns
    row += take_digit(&number, geometry.panels) * geometry.depth
    block.index[last - 1] = row * geometry.block_rows
    for d in range(last - 2, geometry.planes_first - 1, -1):
        block.index[d] = take_digit(&number, geometry.length[d])
    block.columns = min(geometry.block_columns, geometry.length[last] - block.index[last])
    block.rows = min(geometry.block_rows, geometry.length[last - 1] - block.index[last - 1])
    if block.rows <= 0:
        return False
    block.count = block.rows * block.columns
    for d in range(block.specials):
        block.state[block.special[d]] = 0
    block.specials = 0
    block.patch.kind, block.patch.snap, block.patch.is_rough = geometry.kind, geometry.snap, False
    if geometry.kind < AFFINE:
        describe_listed(geometry, positions, block, &block.patch)
    else:
        describe_matrix(geometry, positions, block, &block.patch)
    if geometry.kind == FIELD:
        describe_field(geometry, positions, block, &block.patch)
    return True


cdef inline double position_at(const Patch* patch, int rank, int a, int i) noexcept nogil:
    cdef double value
    if patch.kind == LISTED or patch.kind == GRID:
        if patch.is_float:
            value = read_element(F32, patch.values[a] + 4 * i)
        else:
            value = read_element(F64, patch.values[a] + 8 * i)
        if patch.kind == LISTED or fabs(value) == INFINITY:  # which a step of 0 must not make NaN
            return value
        return (value + 1) * patch.step[a] + patch.shift[a]
    return matrix_position(patch, rank, a, i // patch.columns, i % patch.columns)


cdef inline int64_t pixel_of(
    const Geometry* geometry, const SpatialAxis* axis, double position
) noexcept nogil:
    """The pixel that a position is in, or an equivalent one that is not absurdly far."""
    cdef double pixel, period, centre
    if not fabs(position) < FAR:
        if axis.boundary <= EDGE and position == position:
            return <int64_t>copysign(FAR, position)
        if not fabs(position) < INFINITY:
            return nowhere()
        position = fmod(position, 2 * period_of(axis.boundary, axis.length))
    if geometry.taps > 1:
        return <int64_t>round_down(position + geometry.snap)
    if geometry.frame.rounding == TIES_EVEN:
        if axis.position_map == MIRRORED:
            centre = -0.5 if axis.boundary == SYMMETRIC else 0
            period = period_of(axis.boundary, axis.length)
            pixel = fmod(fabs(position - centre), period)
            position = min(pixel, period - pixel) + centre
        return <int64_t>round_even(position)
    if geometry.frame.rounding == TIES_AWAY and position < 0:
        return -<int64_t>nearest(-position, geometry.snap)
    return <int64_t>nearest(position, geometry.snap)


cdef inline int64_t locate_point(
    const Geometry* geometry, const Patch* patch, int a, int point, Located* found
) noexcept nogil:
    """Store a point's fraction, and return where its window starts."""
    cdef double position = position_at(patch, geometry.rank, a, point), fraction
    cdef const SpatialAxis* axis = &geometry.axes[a]
    if changes_taps(geometry, a) and axis.position_map != MIRRORED:
        position = mapped(axis.position_map, axis.boundary, axis.length, position)
    cdef int64_t pixel = pixel_of(geometry, axis, position)
    if geometry.taps > 1:
        fraction = position - round_down(position + patch.snap)
        fraction = fraction if fraction > patch.snap else 0
        set_real(geometry.kernels.real_size, found.rest[a], point, 1 - fraction)
        set_real(geometry.kernels.real_size, found.rest[a], PITCH + point, fraction)
    return pixel if pixel == nowhere() else pixel - geometry.frame.before


cdef void locate_generic(const Geometry* geometry, Block* block) noexcept nogil:
    cdef Located* found = &block.found
    cdef int64_t start, last, lowest, highest
    cdef int a, point
    memset(found.offset, 0, block.count * sizeof(int64_t))
    for a in range(geometry.rank):
        last, lowest, highest = geometry.frame.last[a], INT32_MAX, INT32_MIN
        block.outsides[a], block.folds_by_vectors[a] = 0, False
        for point in range(block.count):
            start = locate_point(geometry, &block.patch, a, point, found)
            if not 0 <= start <= last:
                block.outside[a][block.outsides[a]] = point
                block.outside_start[a][block.outsides[a]] = start
                block.outsides[a] += 1
                start = min(max(start, INT32_MIN), INT32_MAX)
            found.start[a][point] = start
            lowest, highest = min(lowest, start), max(highest, start)
            found.offset[point] += max(min(start, last), 0) * geometry.axes[a].stride
        found.lowest[a], found.highest[a] = lowest, highest


cdef void list_outside(const Geometry* geometry, Block* block, int a) noexcept nogil:
    """List the points on an axis that the vector kernels cannot fold."""
    cdef Located* found = &block.found
    cdef const SpatialAxis* axis = &geometry.axes[a]
    cdef int64_t start, nearby = NEARBY
    cdef int32_t low = 0, high = geometry.frame.last[a]
    cdef int i
    block.outsides[a], block.folds_by_vectors[a] = 0, False
    if changes_taps(geometry, a):  # a position just outside may round to the edge
        low, high, nearby = geometry.taps <= 2, high - (geometry.taps == 1), 0
    if low <= found.lowest[a] and found.highest[a] <= high:
        return
    if 0 <= high < NEARBY and not axis.tail and (
        axis.boundary == EDGE or axis.boundary == CONSTANT and not block.notes_fill
    ):
        block.folds_by_vectors[a], low, high = True, 1 - NEARBY, NEARBY - 1
        if low <= found.lowest[a] and found.highest[a] <= high:
            return
    block.outsides[a] = geometry.kernels.list_outside(
        found.start[a], block.count, low, high, block.outside[a]
    )
    for i in range(block.outsides[a]):
        start = found.start[a][block.outside[a][i]]
        if not -nearby < start < nearby:
            start = locate_point(geometry, &block.patch, a, block.outside[a][i], found)
        block.outside_start[a][i] = start


cdef void locate(const Geometry* geometry, Block* block) noexcept nogil:
    """Find where each window starts, whether inside the image or not."""
    list_field(geometry, block)
    if geometry.kernels.lanes:
        geometry.kernels.locate(&geometry.frame, &block.patch, &block.found)
    else:
        locate_generic(geometry, block)


cdef void bound_starts(const Geometry* geometry, Block* block) noexcept nogil:
    """Set only `lowest` and `highest` of a placed block, perhaps loosely."""
    cdef const Patch* patch = &block.patch
    cdef double low, high, corner, size
    cdef int a, k
    if geometry.kind != AFFINE:
        locate(geometry, block)
        return
    for a in range(geometry.rank):
        low, high = INFINITY, -INFINITY
        for k in range(4):
            corner = matrix_sum(patch, a, k // 2 * (block.rows - 1), k % 2 * (block.columns - 1))
            corner -= patch.window[a]
            low, high = min(low, corner), max(high, corner)
        # Below this, rounding moves no position by as much as a pixel.
        size = fabs(patch.down[a]) * (patch.top + fabs(patch.lead[0]) + block.rows)
        size += fabs(patch.step[a]) * (patch.left + fabs(patch.lead[1]) + block.columns)
        size += fabs(patch.shift[a]) + fabs(patch.origin[a]) + fabs(patch.window[a])
        if not size < 2.0**30:
            locate(geometry, block)
            return
        block.found.lowest[a] = <int32_t>low - 2 - geometry.frame.before
        block.found.highest[a] = <int32_t>high + 2 - geometry.frame.before


cdef bint is_lost(const Geometry* geometry, const Block* block) noexcept nogil:
    """Whether every window of a located block lies in the fill, beyond one end of an axis."""
    cdef const Located* found = &block.found
    cdef int a
    for a in range(geometry.rank):
        if geometry.axes[a].boundary != CONSTANT or geometry.axes[a].tail:
            continue
        if -NEARBY < found.lowest[a] and found.highest[a] < NEARBY and (
            found.highest[a] <= -geometry.taps or found.lowest[a] >= geometry.axes[a].length
        ):
            return True
    return False


cdef void weigh(const Geometry* geometry, Block* block) noexcept nogil:
    """Give a located block its weights, and bring its windows inside."""
    cdef Located* found = &block.found
    cdef int padded = round_up(block.count, MAX_LANES), a, i
    cdef int64_t start
    block.largest_offset = 0
    for a in range(geometry.rank):
        start = found.highest[a] if geometry.axes[a].stride > 0 else found.lowest[a]
        start = max(min(start, geometry.frame.last[a]), 0)
        block.largest_offset += start * geometry.axes[a].stride
    for a in range(geometry.rank):
        if geometry.kernels.lanes:
            list_outside(geometry, block, a)
        # Lanes beyond the last point must not keep what they held: it might be slow to multiply.
        for i in range(block.count, padded):
            set_real(geometry.kernels.real_size, found.rest[a], i, 1)
            set_real(geometry.kernels.real_size, found.rest[a], PITCH + i, 0)
        weigh_and_fold(geometry, block, a)
    for i in range(block.count, padded):
        found.offset[i] = found.offset[0]

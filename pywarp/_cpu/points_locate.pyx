"""From coordinates, a grid or a matrix to the window of pixels at each point of a block."""

from libc.math cimport INFINITY, copysign, fabs, fmod
from libc.stdint cimport INT64_MIN, int32_t, int64_t
from libc.string cimport memset

from .items cimport read_item, round_even, set_real
from .machine cimport double_kernels, round_up
from .points_types cimport (
    AWAY, EDGE, EVEN, REFLECT, SYMMETRIC, Block, Geometry, Positions, SpatialAxis, nowhere,
    period_of,
)
from .points_weights cimport weigh_and_fold
from .rows cimport Row, load_row
from .vector cimport (
    AFFINE, F32, F64, GRID, LISTED, MAX_LANES, PITCH, PROJECTIVE, ROUND_DOWN, TIES_EVEN, TIES_UP,
    Kernels, Line, Located,
)


cdef double FAR = 2.0**40  # beyond any axis, and far from overflow


cdef bint place(
    const Geometry* geometry, Block* block, int64_t item, int64_t number
) noexcept nogil:
    """Make `block` that of `number`. Returns False if it lies below the last row."""
    cdef int d, last = geometry.ndim - 1
    cdef int64_t row = number % geometry.depth
    number //= geometry.depth
    block.item, block.index[last] = item, number % geometry.across * geometry.block_columns
    number //= geometry.across
    block.index[last - 1] = (number % geometry.panels * geometry.depth + row) * geometry.block_rows
    number //= geometry.panels
    for d in range(last - 2, -1, -1):
        block.index[d] = number % geometry.length[d]
        number //= geometry.length[d]
    block.columns = min(geometry.block_columns, geometry.length[last] - block.index[last])
    block.rows = min(geometry.block_rows, geometry.length[last - 1] - block.index[last - 1])
    block.count, block.specials = block.rows * block.columns, 0
    memset(block.state, 0, sizeof(block.state))
    return block.rows > 0


cdef inline double row_origin(
    const double* matrix, const Block* block, int rank, int row
) noexcept nogil:
    cdef double origin = matrix[rank - 2] * (block.index[rank - 2] + row)
    return matrix[0] * block.index[0] + origin if rank == 3 else origin


cdef Line matrix_line(
    const Geometry* geometry, const Positions* positions, const Block* block, int axis, int row
) noexcept nogil:
    cdef int rank = geometry.rank, rows = rank + (geometry.kind == PROJECTIVE)
    cdef const double* matrix = positions.matrices + block.item * rows * (rank + 1)
    cdef const double* entries = matrix + axis * (rank + 1)
    cdef Line line = Line(
        geometry.kind, False, NULL, block.index[rank - 1], row_origin(entries, block, rank, row),
        entries[rank - 1], entries[rank], 0, 0, 1, geometry.snap,
    )
    if geometry.kind == PROJECTIVE:
        entries = matrix + rank * (rank + 1)
        line.divisor_origin = row_origin(entries, block, rank, row)
        line.divisor_step, line.divisor_shift = entries[rank - 1], entries[rank]
    return line


cdef Line listed_line(
    const Geometry* geometry, const Positions* positions, Block* block, int a
) noexcept nogil:
    """The whole block's coordinates, copied only if whole vectors cannot be read in place."""
    cdef const SpatialAxis* axis = &geometry.axes[a]
    cdef const Kernels* kernels = geometry.kernels
    cdef int d, row, last = geometry.ndim - 1
    cdef Row source = Row(<char*>positions.coords[a], axis.coords_stride[last], axis.coords_item)
    source.data += block.item * axis.coords_item_stride
    for d in range(geometry.ndim):
        source.data += block.index[d] * axis.coords_stride[d]
    cdef bint is_float = source.item == F32 and kernels.real_size == 4
    cdef int size = 4 if is_float else 8
    cdef Line line = Line(
        geometry.kind, is_float, source.data, 0, 0, axis.scale, axis.offset, 0, 0, 1, geometry.snap
    )
    if (
        (is_float or source.item == F64)
        and source.stride == size
        and block.count % MAX_LANES == 0
        and (block.rows == 1 or axis.coords_stride[last - 1] == block.columns * size)
    ):
        return line
    line.values = <char*>block.coords
    for row in range(block.rows):
        load_row(
            kernels if is_float else double_kernels(kernels), source, block.columns,
            <char*>block.coords + row * block.columns * size, 1,
        )
        source.data += axis.coords_stride[last - 1]
    memset(<char*>block.coords + block.count * size, 0, MAX_LANES * size)
    return line


cdef inline double position_at(const Line* line, int i) noexcept nogil:
    cdef double value, divisor, column = line.first + i
    if line.kind == LISTED or line.kind == GRID:
        if line.is_float:
            value = read_item(F32, line.values + 4 * i)
        else:
            value = read_item(F64, line.values + 8 * i)
        if line.kind == LISTED or fabs(value) == INFINITY:  # which a step of 0 must not make NaN
            return value
        return (value + 1) * line.step + line.shift
    value = (line.origin + line.step * column) + line.shift
    if line.kind == AFFINE:
        return value
    divisor = (line.divisor_origin + line.divisor_step * column) + line.divisor_shift
    return value / divisor if divisor != 0 else INFINITY


cdef inline double round_down(double value) noexcept nogil:
    cdef double whole = round_even(value)
    return whole - 1 if whole > value else whole


cdef inline int64_t pixel_of(
    const Geometry* geometry, int64_t length, double position
) noexcept nogil:
    """The pixel that a position is in, or an equivalent one that is not absurdly far."""
    cdef double pixel, period, centre
    cdef bint mirrors = geometry.boundary == SYMMETRIC or geometry.boundary == REFLECT
    if not fabs(position) < FAR:
        if geometry.boundary <= EDGE and position == position:
            return <int64_t>copysign(FAR, position)
        if not fabs(position) < INFINITY:
            return nowhere()
        position = fmod(position, 2 * period_of(geometry.boundary, length))
    if geometry.taps > 1:
        return <int64_t>round_down(position + geometry.snap)
    if geometry.ties == EVEN:
        if mirrors:
            centre = -0.5 if geometry.boundary == SYMMETRIC else 0
            period = period_of(geometry.boundary, length)
            pixel = fmod(fabs(position - centre), period)
            position = min(pixel, period - pixel) + centre
        return <int64_t>round_even(position)
    pixel = round_down(position)
    if geometry.ties == AWAY and position < 0:
        return <int64_t>pixel + (position > pixel + 0.5)
    return <int64_t>pixel + (position >= pixel + 0.5)


cdef int locate_generic(
    const Geometry* geometry, const Line* line, int n, int64_t length, const Located* found
) noexcept nogil:
    cdef int i, count = 0, size = geometry.kernels.real_size
    cdef double position, pixel, fraction
    for i in range(n):
        position = position_at(line, i)
        if geometry.taps > 1:
            pixel = round_down(position + line.snap)
            fraction = position - pixel if position - pixel > line.snap else 0
            set_real(size, found.rest, i, 1 - fraction)
            set_real(size, found.rest, PITCH + i, fraction)
        else:
            pixel = pixel_of(geometry, length, position)
        if found.lowest <= pixel <= found.highest:
            found.start[i] = <int32_t>(pixel - found.lowest)
        else:
            found.outside[count] = i
            count += 1
    return count


cdef void locate_axis(
    const Geometry* geometry, const Positions* positions, Block* block, int a
) noexcept nogil:
    cdef const Kernels* kernels = geometry.kernels
    cdef int64_t length = geometry.axes[a].length
    cdef bint is_listed = geometry.kind == LISTED or geometry.kind == GRID
    cdef int n = block.count if is_listed else block.columns, row, i, more, outside = 0
    cdef Line line
    cdef Located found
    found.rounding = ROUND_DOWN
    if geometry.taps == 1:
        found.rounding = TIES_EVEN if geometry.ties == EVEN else TIES_UP
    found.lowest = (geometry.taps - 1) // 2
    found.highest = found.lowest + (length - geometry.taps)
    for row in range(1 if is_listed else block.rows):
        if is_listed:
            line = listed_line(geometry, positions, block, a)
        else:
            line = matrix_line(geometry, positions, block, a, row)
        found.start, found.outside = block.start[a] + row * n, block.outside + outside
        found.rest = <char*>block.rest[a] + row * n * kernels.real_size
        if kernels.lanes:
            more = kernels.locate(&line, n, &found)
        else:
            more = locate_generic(geometry, &line, n, length, &found)
        for i in range(outside, outside + more):
            block.outside_pixel[i] = pixel_of(
                geometry, length, position_at(&line, block.outside[i])
            )
            block.outside[i] += row * n
        outside += more
    # Lanes beyond the last point must not hold whatever was there: it might be slow to multiply.
    for i in range(block.count, round_up(block.count, MAX_LANES)):
        set_real(kernels.real_size, block.rest[a], i, 1)
        set_real(kernels.real_size, block.rest[a], PITCH + i, 0)
    weigh_and_fold(geometry, block, a, outside)
    for i in range(block.count, round_up(block.count, MAX_LANES)):
        block.start[a][i] = block.start[a][0]


cdef void locate(const Geometry* geometry, const Positions* positions, Block* block) noexcept nogil:
    cdef int32_t* starts[3]
    cdef int64_t[3] strides
    cdef int64_t offset
    cdef int a, i
    for a in range(geometry.rank):
        locate_axis(geometry, positions, block, a)
        starts[a], strides[a] = block.start[a], geometry.axes[a].stride
    if geometry.kernels.lanes and geometry.has_short_offsets:
        block.largest_offset = geometry.kernels.offsets(
            starts, strides, geometry.rank, block.count, block.offset
        )
        return
    block.largest_offset = INT64_MIN
    for i in range(round_up(block.count, MAX_LANES)):
        offset = 0
        for a in range(geometry.rank):
            offset += starts[a][i] * strides[a]
        block.offset[i] = offset
        block.largest_offset = max(block.largest_offset, offset)

"""From a block of positions to a window of taps at each, with the boundary folded in.

A window always lies inside the image, so the kernels that use it know nothing of boundaries.
`slope` names the axis that is differentiated, or is -1.
"""

from libc.math cimport INFINITY, copysign, fabs, fmod
from libc.stdint cimport INT64_MIN, int32_t, int64_t
from libc.stdlib cimport llabs
from libc.string cimport memset

from .items cimport read_item, real, round_even, set_real
from .machine cimport double_kernels, round_up
from .rows cimport Row, load_row
from .vector cimport (
    AFFINE, F32, F64, GRID, LISTED, MAX_LANES, MAX_TAPS, PITCH, PROJECTIVE, ROUND_DOWN, TIES_EVEN,
    TIES_UP, Kernels, Line, Located, Sparse, Stencil,
)


cdef enum:
    SPLINE_REACH = 32  # pixels outside, beyond which an edge's coefficient counts under 1e-18

cdef double POLE = 3.0**0.5 - 2
cdef double FAR = 2.0**40  # beyond any axis, and far from overflow
cdef int64_t NOWHERE = INT64_MIN
cdef double[SPLINE_REACH + 1] pole_powers = [POLE**k for k in range(SPLINE_REACH)] + [0.0]


cdef bint place(const Geometry* geometry, Block* block, int64_t item, int64_t number) noexcept nogil:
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


cdef inline double row_origin(const double* matrix, const Block* block, int rank, int row) noexcept nogil:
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
        value = read_item(F32, line.values + 4 * i) if line.is_float else read_item(F64, line.values + 8 * i)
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


cdef inline int64_t period_of(Boundary boundary, int64_t length) noexcept nogil:
    return length if boundary == WRAP else 2 * length if boundary == SYMMETRIC else max(2 * length - 2, 1)


cdef inline int64_t pixel_of(const Geometry* geometry, int64_t length, double position) noexcept nogil:
    """The pixel that a position is in, or an equivalent one that is not absurdly far."""
    cdef double pixel, period, centre
    cdef bint mirrors = geometry.boundary == SYMMETRIC or geometry.boundary == REFLECT
    if not fabs(position) < FAR:
        if geometry.boundary <= EDGE and position == position:
            return <int64_t>copysign(FAR, position)
        if not fabs(position) < INFINITY:
            return NOWHERE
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


cdef void weigh_generic(
    const Weighting* weighting, int taps, const real* rest, int n, real* weights
) noexcept nogil:
    cdef const real* fraction = rest + PITCH
    cdef const double* row
    cdef int i, k, term
    for k in range(taps):
        row = weighting.polynomials + k * weighting.terms
        for i in range(n):
            weights[i] = 0
        for term in range(weighting.terms - 1, 1, -1):
            for i in range(n):
                weights[i] = (weights[i] + <real>row[term]) * fraction[i]
        for i in range(n):
            weights[i] = (weights[i] + <real>row[0]) * rest[i] + <real>row[1] * fraction[i]
        weights += PITCH


cdef inline void note(Block* block, int point, int state) noexcept nogil:
    cdef int w, a
    if not block.state[point]:
        block.special[block.specials] = point
        block.specials += 1
        for a in range(3):
            block.turn[a][point] = 0
            for w in range(2):
                block.lost[w][a][point] = 0
    block.state[point] |= NOTED | state


cdef inline void fold_onto_one(
    const Geometry* geometry, Block* block, int a, int point, int64_t pixel, bint loses, real like
) noexcept nogil:
    """Every tap reads `pixel`, or the fill. The nominal total then gives exactly that value."""
    cdef const SpatialAxis* axis = &geometry.axes[a]
    cdef int64_t start = min(pixel, axis.length - axis.window)
    cdef real* weight
    cdef int w, k
    block.start[a][point] = start
    if loses:
        note(block, point, LOSES)
    for w in range(geometry.weightings):
        weight = <real*>block.weight[w][a] + point
        for k in range(axis.window):
            weight[k * PITCH] = 0
        if loses:
            block.lost[w][a][point] = axis.weightings[w].total
        else:
            weight[(pixel - start) * PITCH] = axis.weightings[w].total


cdef inline void fold_edge(
    const Geometry* geometry, Block* block, int a, int point, int64_t first, real like
) noexcept nogil:
    """A window that hangs over an edge, under "constant" or "edge"."""
    cdef const SpatialAxis* axis = &geometry.axes[a]
    cdef int64_t last = axis.length - 1, start = max(min(first, axis.length - axis.window), 0)
    cdef int64_t pixel, edge
    cdef double[MAX_TAPS] folded
    cdef double share, kept, lost
    cdef real* weight
    cdef int w, k
    block.start[a][point] = start
    for w in range(geometry.weightings):
        weight, lost = <real*>block.weight[w][a] + point, 0
        memset(folded, 0, sizeof(folded))
        for k in range(geometry.taps):
            pixel = first + k
            edge, share = min(max(pixel, 0), last), weight[k * PITCH]
            kept = pixel == edge
            if geometry.is_spline:
                kept = pole_powers[min(llabs(pixel - edge), SPLINE_REACH)]
            if geometry.boundary == CONSTANT:
                folded[edge - start] += share * kept
                lost += share * (1 - kept)
                continue
            folded[edge - start] += share
            if geometry.is_spline and pixel != edge and last > 0:
                share *= POLE * (kept - 1) / (1 - POLE)
                folded[edge - start] -= share
                folded[edge - start + (1 if pixel < 0 else -1)] += share
        for k in range(axis.window):
            weight[k * PITCH] = folded[k]
        if lost != 0:
            note(block, point, LOSES)
            block.lost[w][a][point] = lost


cdef inline void fold_periodic(
    const Geometry* geometry, Block* block, int a, int point, int64_t first, real like
) noexcept nogil:
    cdef const SpatialAxis* axis = &geometry.axes[a]
    cdef int64_t period = period_of(geometry.boundary, axis.length)
    cdef int64_t mirror = period - (geometry.boundary == SYMMETRIC), start = axis.length - axis.window
    cdef int64_t[MAX_TAPS] pixels
    cdef real[MAX_TAPS] folded
    cdef real* weight
    cdef int w, k, taps = geometry.taps
    if not -period <= first < period:
        first %= period
    if first < 0:
        first += period
    if first + taps <= axis.length or geometry.boundary == WRAP and taps <= axis.length:
        block.start[a][point] = min(first, start)
        if first > start:
            note(block, point, TURNS)
            block.turn[a][point] = first - start
        return
    if axis.length <= first and first + taps <= period:  # wholly within the mirror image
        block.start[a][point] = mirror - (first + taps - 1)
        for w in range(geometry.weightings):
            weight = <real*>block.weight[w][a] + point
            for k in range(taps // 2):
                like = weight[k * PITCH]
                weight[k * PITCH] = weight[(taps - 1 - k) * PITCH]
                weight[(taps - 1 - k) * PITCH] = like
        return
    for k in range(taps):
        pixels[k] = first if first < axis.length else mirror - first
        start = min(start, pixels[k])
        first = first + 1 if first + 1 < period else 0
    block.start[a][point] = start
    for w in range(geometry.weightings):
        weight = <real*>block.weight[w][a] + point
        memset(folded, 0, sizeof(folded))
        for k in range(taps):
            folded[pixels[k] - start] += weight[k * PITCH]
        for k in range(axis.window):
            weight[k * PITCH] = folded[k]


cdef void weigh_and_fold(
    const Geometry* geometry, Block* block, int a, int outside, real like
) noexcept nogil:
    cdef const SpatialAxis* axis = &geometry.axes[a]
    cdef const Weighting* weighting
    cdef real* weights
    cdef int w, i, point, taps = geometry.taps
    for w in range(geometry.weightings):
        weighting = &axis.weightings[w]
        weights = <real*>block.rest[a] if weighting.is_linear else <real*>block.weights[w][a]
        block.weight[w][a] = <char*>weights
        if taps == 1:
            like = weighting.total
            for i in range(round_up(block.count, MAX_LANES)):
                weights[i] = like
        elif weighting.is_linear:
            pass
        elif geometry.kernels.lanes:
            geometry.kernels.weigh(
                block.rest[a], block.count, weighting.polynomials, taps, weighting.terms, weights
            )
        else:
            weigh_generic(weighting, taps, <real*>block.rest[a], block.count, weights)

    cdef int64_t first, last = axis.length - 1
    cdef bint loses = geometry.boundary == CONSTANT
    # How far out a window must lie before all its taps read the same.
    cdef int margin = loses if not geometry.is_spline else SPLINE_REACH
    cdef bint ends_flat = loses or not geometry.is_spline
    for i in range(outside):
        point, first = block.outside[i], block.outside_pixel[i]
        if first == NOWHERE:
            fold_onto_one(geometry, block, a, point, 0, True, like)
            note(block, point, INVALID)
            continue
        first -= (taps - 1) // 2
        if geometry.boundary > EDGE:
            fold_periodic(geometry, block, a, point, first, like)
        elif ends_flat and first + taps - 1 + margin <= 0:
            fold_onto_one(geometry, block, a, point, 0, loses, like)
        elif ends_flat and first - margin >= last:
            fold_onto_one(geometry, block, a, point, last, loses, like)
        else:
            fold_edge(geometry, block, a, point, first, like)


cdef void locate_axis(
    const Geometry* geometry, const Positions* positions, Block* block, int a
) noexcept nogil:
    cdef const Kernels* kernels = geometry.kernels
    cdef int64_t length = geometry.axes[a].length
    cdef bint is_listed = geometry.kind == LISTED or geometry.kind == GRID
    cdef int n = block.count if is_listed else block.columns, row, i, more, outside = 0
    cdef Line line
    cdef Located found
    found.rounding = ROUND_DOWN if geometry.taps > 1 else TIES_EVEN if geometry.ties == EVEN else TIES_UP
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
            block.outside_pixel[i] = pixel_of(geometry, length, position_at(&line, block.outside[i]))
            block.outside[i] += row * n
        outside += more
    # Lanes beyond the last point must not hold whatever was there: it might be slow to multiply.
    for i in range(block.count, round_up(block.count, MAX_LANES)):
        set_real(kernels.real_size, block.rest[a], i, 1)
        set_real(kernels.real_size, block.rest[a], PITCH + i, 0)
    if kernels.real_size == 4:
        weigh_and_fold(geometry, block, a, outside, <float>0)
    else:
        weigh_and_fold(geometry, block, a, outside, <double>0)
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


cdef Stencil stencil_of(const Geometry* geometry, const Block* block, int slope) noexcept nogil:
    cdef Stencil stencil
    cdef int slot, a
    stencil.count, stencil.offset = block.count, <int64_t*>block.offset
    for slot in range(3):
        a = geometry.slots[slot]
        stencil.weight[slot], stencil.stride[slot], stencil.taps[slot] = NULL, 0, 1
        if a >= 0:
            stencil.weight[slot] = block.weight[a == slope][a]
            stencil.stride[slot], stencil.taps[slot] = geometry.axes[a].stride, geometry.axes[a].window
    return stencil


cdef void list_reals(
    const Geometry* geometry, const Block* block, const Stencil* stencil, int first, int count,
    int64_t band_start, int64_t band_stop, TapList* listed, real* weights,
) noexcept nogil:
    cdef int64_t[3][MAX_TAPS] steps
    cdef int64_t offset, row, n = 0, pixel
    cdef real row_weight, weight
    cdef int point, slot, a, k, z, y, x
    cdef bint turns, turned = True
    for point in range(first, first + count):
        turns = block.state[point] & TURNS
        if turns or turned:
            for slot in range(3):
                a = geometry.slots[slot]
                for k in range(stencil.taps[slot]):
                    pixel = k + block.turn[a][point] if turns and a >= 0 else k
                    if pixel >= stencil.taps[slot]:
                        pixel -= geometry.axes[a].length
                    steps[slot][k] = pixel * stencil.stride[slot]
        turned, listed.begin[point - first] = turns, n
        for z in range(stencil.taps[0]):
            for y in range(stencil.taps[1]):
                row, row_weight = block.offset[point] + steps[0][z] + steps[1][y], 1
                if stencil.weight[1] != NULL:
                    row_weight = (<const real*>stencil.weight[1])[y * PITCH + point]
                if stencil.weight[0] != NULL:
                    row_weight *= (<const real*>stencil.weight[0])[z * PITCH + point]
                for x in range(stencil.taps[2]):
                    offset = row + steps[2][x]
                    weight = row_weight * (<const real*>stencil.weight[2])[x * PITCH + point]
                    listed.index[n], weights[n] = offset, weight
                    n += (weight != 0) & (band_start <= offset) & (offset < band_stop)
    listed.begin[count] = n


cdef void list_taps(
    const Geometry* geometry, const Block* block, int slope, int first, int count,
    int64_t band_start, int64_t band_stop, TapList* listed,
) noexcept nogil:
    """Write out the taps of some points as byte offsets, less those of no weight or off the band."""
    cdef Stencil stencil = stencil_of(geometry, block, slope)
    listed.taps = Sparse(&listed.begin[0], &listed.index[0], &listed.weight[0], 0, count)
    if geometry.kernels.real_size == 4:
        list_reals(geometry, block, &stencil, first, count, band_start, band_stop, listed, <float*>listed.weight)
    else:
        list_reals(geometry, block, &stencil, first, count, band_start, band_stop, listed, <double*>listed.weight)


cdef double fill_weight(
    const Geometry* geometry, const Block* block, int slope, int point
) noexcept nogil:
    """For a point that LOSES."""
    cdef double kept = 1, lost = 0, total
    cdef int a
    for a in range(geometry.rank):
        total = geometry.axes[a].weightings[a == slope].total
        lost = lost * total + kept * block.lost[a == slope][a][point]
        kept *= total - block.lost[a == slope][a][point]
    return lost

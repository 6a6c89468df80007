"""Each point's weights, with the boundary folded into them.

A window then always lies inside the image, so the kernels that use it know nothing of boundaries.
"""

from libc.stdint cimport int64_t
from libc.stdlib cimport llabs
from libc.string cimport memset

from ..common.boundaries cimport TAIL_PIXELS, TAIL_REACH, period_of, tail_at
from ..common.formats cimport real
from ..common.machine cimport round_up
from .types cimport (
    INVALID, READS_FILL, NOTED, WRAPS, Block, Geometry, SpatialAxis, Weighting, nowhere,
)
from ..common.vector cimport (
    CONSTANT, EDGE, MAX_LANES, MAX_TAPS, PITCH, SYMMETRIC, WRAP, Boundary, Located,
)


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


cdef void weigh_halfway(
    const Weighting* weighting, int taps, const real* rest, int n, real* weights
) noexcept nogil:
    cdef real[2 * PITCH] moved
    cdef const real* fraction = rest + PITCH
    cdef int i, k
    for i in range(n):
        moved[i] = (0.5 if fraction[i] < 0.5 else 1.5) - fraction[i]
        moved[PITCH + i] = fraction[i] + (0.5 if fraction[i] < 0.5 else -0.5)
    weigh_generic(weighting, taps, &moved[0], n, weights)
    for i in range(n):
        for k in range(taps - 1 if fraction[i] >= 0.5 else -1, -1, -1):
            weights[k * PITCH + i] = weights[(k - 1) * PITCH + i] if k else 0


cdef inline void note(Block* block, int point, int state) noexcept nogil:
    cdef int w, a
    if not block.state[point]:
        block.special[block.specials] = point
        block.specials += 1
        for a in range(3):
            block.wrap_shift[a][point] = 0
            for w in range(2):
                block.lost[w][a][point] = 0
    block.state[point] |= NOTED | state


cdef struct Folding:
    # What folding needs of an axis, held by value so that the compiler can keep it in registers.
    int a, taps, window, weightings
    Boundary boundary
    const double* tail
    int64_t length, period
    char* weight[2]
    double total[2]


cdef inline int64_t fold_onto_one(
    Folding axis, Block* block, int point, int64_t pixel, bint reads_fill, real like
) noexcept nogil:
    """Every tap reads `pixel`, or the fill. The nominal total then gives exactly that value."""
    cdef int64_t start = min(pixel, axis.length - axis.window)
    cdef real* weight
    cdef int w, k
    for w in range(axis.weightings):
        weight = <real*>axis.weight[w] + point
        for k in range(axis.taps):
            weight[k * PITCH] = 0
        if not reads_fill:
            weight[(pixel - start) * PITCH] = axis.total[w]
    if reads_fill and block.notes_fill:
        note(block, point, READS_FILL)
        for w in range(axis.weightings):
            block.lost[w][axis.a][point] = axis.total[w]
    return start


cdef inline int64_t fold_edge(
    Folding axis, Block* block, int point, int64_t first, real like
) noexcept nogil:
    """A window that hangs over an edge, under "constant" or "edge"."""
    cdef int64_t last = axis.length - 1, start = max(min(first, axis.length - axis.window), 0)
    cdef int64_t pixel, edge
    cdef double[MAX_TAPS] folded
    cdef double share, lost
    cdef const double* tail
    cdef real* weight
    cdef int w, k, m
    for w in range(axis.weightings):
        weight, lost = <real*>axis.weight[w] + point, 0
        memset(folded, 0, sizeof(folded))
        for k in range(axis.taps):
            pixel = first + k
            edge, share = min(max(pixel, 0), last), weight[k * PITCH]
            if pixel == edge or axis.boundary == EDGE and not axis.tail:
                folded[edge - start] += share
            elif not axis.tail:
                lost += share
            else:
                tail = tail_at(axis.tail, llabs(pixel - edge))
                for m in range(min(axis.length, TAIL_PIXELS)):
                    folded[(m if pixel < 0 else last - m) - start] += share * tail[m]
                lost += share * tail[TAIL_PIXELS]
        for k in range(axis.taps):
            weight[k * PITCH] = folded[k]
        if lost != 0 and block.notes_fill:
            note(block, point, READS_FILL)
            block.lost[w][axis.a][point] = lost
    return start


cdef inline int64_t fold_periodic(
    Folding axis, Block* block, int point, int64_t first, real like
) noexcept nogil:
    cdef int64_t period = axis.period, mirror = period - (axis.boundary == SYMMETRIC)
    cdef int64_t start = axis.length - axis.window
    cdef int64_t[MAX_TAPS] pixels
    cdef real[MAX_TAPS] folded
    cdef real* weight
    cdef int w, k, taps = axis.taps
    if not -period <= first < period:
        first %= period
    if first < 0:
        first += period
    if axis.length <= first and first + taps <= period:  # wholly within the mirror image
        for w in range(axis.weightings):
            weight = <real*>axis.weight[w] + point
            for k in range(taps // 2):
                like = weight[k * PITCH]
                weight[k * PITCH] = weight[(taps - 1 - k) * PITCH]
                weight[(taps - 1 - k) * PITCH] = like
        return mirror - (first + taps - 1)
    if first + taps <= axis.length or axis.boundary == WRAP and taps <= axis.length:
        if first > start:
            note(block, point, WRAPS)
            block.wrap_shift[axis.a][point] = first - start
        return min(first, start)
    for k in range(taps):
        pixels[k] = first if first < axis.length else mirror - first
        start = min(start, pixels[k])
        first = first + 1 if first + 1 < period else 0
    for w in range(axis.weightings):
        weight = <real*>axis.weight[w] + point
        memset(folded, 0, sizeof(folded))
        for k in range(taps):
            folded[pixels[k] - start] += weight[k * PITCH]
        for k in range(taps):
            weight[k * PITCH] = folded[k]
    return start


cdef inline void fold(
    Folding axis, Block* block, int64_t stride, int taps, int weightings, real like
) noexcept nogil:
    """Bring the windows that are outside in. Literal `taps` and `weightings` unroll the loops."""
    cdef Located* found = &block.found
    cdef int64_t first, start, offset, last = axis.length - 1, largest = block.largest_offset
    cdef bint reads_fill = axis.boundary == CONSTANT
    # How far out a window must lie before all its taps read the same.
    cdef int margin = TAIL_REACH if axis.tail else reads_fill, i, point
    cdef bint ends_flat = reads_fill or not axis.tail
    axis.taps, axis.weightings = taps, weightings
    for i in range(block.outsides[axis.a]):
        point, first = block.outside[axis.a][i], block.outside_start[axis.a][i]
        if first == nowhere():
            start = fold_onto_one(axis, block, point, 0, True, like)
            note(block, point, INVALID)
        elif axis.boundary > EDGE:
            start = fold_periodic(axis, block, point, first, like)
        elif ends_flat and first + taps - 1 + margin <= 0:
            start = fold_onto_one(axis, block, point, 0, reads_fill, like)
        elif ends_flat and first - margin >= last:
            start = fold_onto_one(axis, block, point, last, reads_fill, like)
        else:
            start = fold_edge(axis, block, point, first, like)
        start -= min(max(found.start[axis.a][point], 0), axis.length - axis.window)
        offset = found.offset[point] + start * stride
        found.offset[point], largest = offset, max(largest, offset)
    block.largest_offset = largest


cdef void weigh_and_fold_reals(
    const Geometry* geometry, Block* block, int a, real like
) noexcept nogil:
    cdef const SpatialAxis* axis = &geometry.axes[a]
    cdef const Weighting* weighting
    cdef real* rest = <real*>block.found.rest[a]
    cdef real* weights
    cdef int w, i, taps = geometry.taps, weightings = geometry.weightings
    cdef Folding folding
    for w in range(weightings - 1, -1, -1):  # the values last, since linear ones overwrite `rest`
        weighting = &axis.weightings[w]
        weights = rest if weighting.is_linear else <real*>block.weights[w][a]
        folding.weight[w] = block.weight[w][a] = <char*>weights
        folding.total[w] = weighting.total
        if taps == 1:
            like = weighting.total
            for i in range(round_up(block.count, MAX_LANES)):
                weights[i] = like
        elif weighting.is_linear:
            pass
        elif geometry.kernels.lanes:
            geometry.kernels.weigh(
                rest, block.count, weighting.polynomials, taps, weighting.terms,
                geometry.is_halfway, weights,
            )
        elif geometry.is_halfway:
            weigh_halfway(weighting, taps, rest, block.count, weights)
        else:
            weigh_generic(weighting, taps, rest, block.count, weights)
        if block.folds_by_vectors[a]:
            geometry.kernels.fold(
                block.found.start[a], block.count, geometry.frame.last[a], taps, axis.boundary,
                weighting.total, weights,
            )
    if not block.outsides[a]:
        return
    folding.a, folding.length, folding.window = a, axis.length, axis.window
    folding.boundary, folding.tail = axis.boundary, axis.tail
    folding.period = period_of(axis.boundary, axis.length)
    if weightings == 0:
        fold(folding, block, axis.stride, 1, 0, like)
    elif weightings == 1 and taps == 2:
        fold(folding, block, axis.stride, 2, 1, like)
    elif weightings == 2 and taps == 2:
        fold(folding, block, axis.stride, 2, 2, like)
    elif weightings == 1 and taps == 4:
        fold(folding, block, axis.stride, 4, 1, like)
    else:
        fold(folding, block, axis.stride, taps, weightings, like)


cdef void weigh_and_fold(const Geometry* geometry, Block* block, int a) noexcept nogil:
    """Weigh every point on axis `a`, then fold those that are outside."""
    if geometry.kernels.real_size == 4:
        weigh_and_fold_reals(geometry, block, a, <float>0)
    else:
        weigh_and_fold_reals(geometry, block, a, <double>0)


cdef double fill_weight(
    const Geometry* geometry, const Block* block, int slope, int point
) noexcept nogil:
    """For a point that READS_FILL."""
    cdef double kept = 1, lost = 0, total
    cdef int a
    for a in range(geometry.rank):
        total = geometry.axes[a].weightings[a == slope].total
        lost = lost * total + kept * block.lost[a == slope][a][point]
        kept *= total - block.lost[a == slope][a][point]
    return lost

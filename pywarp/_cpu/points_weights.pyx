"""Each point's weights, with the boundary folded into them.

A window then always lies inside the image, so the kernels that use it know nothing of boundaries.
"""

from libc.stdint cimport int64_t
from libc.stdlib cimport llabs
from libc.string cimport memset

from .items cimport real
from .machine cimport round_up
from .points_types cimport (
    CONSTANT, EDGE, INVALID, LOSES, NOTED, SYMMETRIC, TURNS, WRAP, Block, Geometry, SpatialAxis,
    Weighting, nowhere, period_of,
)
from .vector cimport MAX_LANES, MAX_TAPS, PITCH


cdef enum:
    SPLINE_REACH = 32  # pixels outside, beyond which an edge's coefficient counts under 1e-18

cdef double POLE = 3.0**0.5 - 2
cdef double[SPLINE_REACH + 1] pole_powers = [POLE**k for k in range(SPLINE_REACH)] + [0.0]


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
    cdef int64_t mirror = period - (geometry.boundary == SYMMETRIC)
    cdef int64_t start = axis.length - axis.window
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


cdef void weigh_and_fold_reals(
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
        if first == nowhere():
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


cdef void weigh_and_fold(const Geometry* geometry, Block* block, int a, int outside) noexcept nogil:
    """Weigh every point on axis `a`, then fold the first `outside` of the block's list."""
    if geometry.kernels.real_size == 4:
        weigh_and_fold_reals(geometry, block, a, outside, <float>0)
    else:
        weigh_and_fold_reals(geometry, block, a, outside, <double>0)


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

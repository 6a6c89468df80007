"""A table as windows, which go along a row with no transposition. See simd/kernels.h."""

from libc.stdint cimport INT32_MAX, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t

from ..common.arena cimport Arena, allocate
from ..common.formats cimport real
from ..common.machine cimport ceil_div
from ..common.vector cimport (
    BYTE_PAIR_BITS, MAX_LANES, OF_BYTE_PAIRS, OF_BYTES, Kernels, Sparse, WindowKind, Windows,
)
from .fixed cimport round_weights
from .types cimport Dim


cdef struct Cursors:
    # The next tap of each element of one vector of the target, and where in the row it reads.
    int32_t tap[4 * MAX_LANES]
    int32_t end[4 * MAX_LANES]
    int32_t channel[4 * MAX_LANES]
    int32_t at[4 * MAX_LANES]  # or INT32_MAX if there is none left
    const int64_t* index
    int32_t span


cdef inline void aim(Cursors* cursors, int j) noexcept nogil:
    cursors.at[j] = INT32_MAX
    if cursors.tap[j] < cursors.end[j]:
        cursors.at[j] = cursors.index[cursors.tap[j]] * cursors.span + cursors.channel[j]


cdef inline int32_t first_of(const Cursors* cursors, int first, int count) noexcept nogil:
    cdef int32_t least = INT32_MAX
    cdef int j
    for j in range(first, first + count):
        least = min(least, cursors.at[j])
    return least


cdef inline void take_reals(
    Cursors* cursors, const real* weights, int lanes, int32_t base, int32_t* order, real* taken,
    bint is_first,
) noexcept nogil:
    """Adding -0 changes no sum, not even its sign. An output with no taps is +0."""
    cdef int32_t place
    cdef int j
    for j in range(lanes):
        place = cursors.at[j] - base
        if place < lanes:
            taken[j] = weights[cursors.tap[j]]
            cursors.tap[j] += 1
            aim(cursors, j)
        else:
            taken[j], place = 0.0 if is_first and cursors.at[j] == INT32_MAX else -0.0, 0
        if real is float:
            order[j] = place
        else:
            order[2 * j], order[2 * j + 1] = 2 * place, 2 * place + 1


cdef inline void take_pairs(
    Cursors* cursors, const int16_t* weights, int lanes, int32_t base, uint8_t* order,
    int16_t* taken,
) noexcept nogil:
    """Each 128-bit lane gets the four words of the window from its first tap on."""
    cdef int32_t word, place
    cdef int lane, j, slot
    for lane in range(lanes // 4):
        word = min((first_of(cursors, 4 * lane, 4) - base) >> 2, lanes - 4)
        for j in range(4 * lane, 4 * lane + 4):
            order[4 * j + 1], order[4 * j + 3] = 0x80 + word + (j & 3), 0x80
            for slot in range(2):
                place = cursors.at[j] - base - 4 * word
                order[4 * j + 2 * slot], taken[2 * j + slot] = place & 15, 0
                if place < 16:
                    taken[2 * j + slot] = weights[cursors.tap[j]]
                    cursors.tap[j] += 1
                    aim(cursors, j)


cdef inline void take_bytes(
    Cursors* cursors, int count, int32_t first, int32_t last, uint8_t* order, int32_t* offset
) noexcept nogil:
    """`last` is the last place in the row for a lane's window."""
    cdef int32_t place
    cdef int lane, j
    for lane in range(count // 16):
        offset[lane] = first_of(cursors, 16 * lane, 16)
        offset[lane] = min(offset[lane] if offset[lane] < INT32_MAX else first, last)
        for j in range(16 * lane, 16 * lane + 16):
            place = cursors.at[j] - offset[lane]
            order[j], cursors.at[j] = (
                place if place < 16 else 0x80, INT32_MAX if place < 16 else cursors.at[j]
            )


cdef inline int32_t order_pairs(
    const int32_t* firsts, const int32_t* seconds, int lanes, int32_t last, uint32_t* order,
    int32_t* offset,
) noexcept nogil:
    """One term, from where each element's pair lies. It holds only if this returns under 16."""
    cdef int32_t base = last, low, p, q, strays = 0
    cdef int32_t[MAX_LANES >> 2] lows
    cdef int lane, j
    for lane in range(lanes >> 2):
        j = 4 * lane
        lows[lane] = min(firsts[j], firsts[j + 1], firsts[j + 2], firsts[j + 3])
        base = min(base, lows[lane])
    offset[0] = base
    for lane in range(lanes >> 2):
        low = min((lows[lane] - base) >> 2, lanes - 4)
        for j in range(4):
            p, q = firsts[4 * lane + j] - base - 4 * low, seconds[4 * lane + j] - base - 4 * low
            order[4 * lane + j] = 0x80008000u + p + (low + j << 8) + (<uint32_t>q << 16)
            strays |= q
    return strays


cdef inline bint take_pairs_in_order(
    const Cursors* cursors, const int16_t* weights, int lanes, int term, int32_t last,
    uint32_t* order, int32_t* offset,
) noexcept nogil:
    """Usually term `k` can hold pair `k` of every output, which is much faster to work out."""
    cdef int32_t[MAX_LANES] firsts, seconds
    cdef int32_t p, q
    cdef const int64_t* index = cursors.index
    cdef int32_t span = cursors.span
    cdef int j
    for j in range(lanes):
        if j and cursors.channel[j]:  # the same pixel's next channel
            order[lanes + j] = order[lanes + j - 1]
            firsts[j], seconds[j] = firsts[j - 1] + 1, seconds[j - 1] + 1
            continue
        p, q = cursors.tap[j] + 2 * term, cursors.end[j] - 1
        order[lanes + j] = (<uint16_t>weights[p] if p <= q else 0) | (
            <uint32_t><uint16_t>weights[p + 1] << 16 if p < q else 0
        )
        firsts[j] = index[min(p, q)] * span + cursors.channel[j]
        seconds[j] = index[min(p + 1, q)] * span + cursors.channel[j]
    return order_pairs(firsts, seconds, lanes, last, order, offset) < 16


cdef inline bint take_reals_in_order(
    const Cursors* cursors, const float* weights, int lanes, int term, int32_t last, int32_t* order,
    int32_t* offset,
) noexcept nogil:
    cdef int32_t base = INT32_MAX, p, q, strays = 0
    cdef float* taken = <float*>order + lanes
    cdef int32_t[MAX_LANES] at
    cdef int j
    for j in range(lanes):
        p, q = cursors.tap[j] + term, cursors.end[j] - 1
        taken[j] = weights[p] if p <= q else <float>-0.0
        at[j] = cursors.index[min(p, q)] * cursors.span + cursors.channel[j]
        base = min(base, at[j])
    offset[0] = base = min(base, last)
    for j in range(lanes):
        order[j], strays = at[j] - base, strays | at[j] - base
    return strays < lanes


cdef int take_in_order(
    const Kernels* kernels, const Cursors* cursors, const void* weights, bint pairs, int32_t row,
    int64_t room, char* terms, int32_t* offset,
) noexcept nogil:
    """Returns how many terms it made, or 0 if the taps lie too far apart."""
    cdef int lanes = kernels.lanes, least = INT32_MAX, most = 0, j, k
    for j in range(lanes):
        least = min(least, cursors.end[j] - cursors.tap[j])
        most = max(most, cursors.end[j] - cursors.tap[j])
    most = (most + 1) // 2 if pairs else most
    if not least or most > room:
        return 0
    for k in range(most):
        if not (
            take_pairs_in_order(
                cursors, <const int16_t*>weights, lanes, k, row - 4 * lanes,
                <uint32_t*>terms + 2 * lanes * k, offset + k,
            ) if pairs else take_reals_in_order(
                cursors, <const float*>weights, lanes, k, row - lanes,
                <int32_t*>terms + 2 * lanes * k, offset + k,
            )
        ):
            return 0
    return most


cdef bint build_terms(
    const Kernels* kernels, const Sparse* taps, const int16_t* rounded, int32_t span, int32_t row,
    int64_t room, Windows* windows,
) noexcept nogil:
    """Each term reads the window that begins at the first tap left, and takes what it can."""
    cdef WindowKind kind = windows.kind
    cdef int lanes = kernels.lanes, size = lanes * kernels.real_size, j
    cdef int count = size if kind == OF_BYTES else lanes
    cdef int32_t* begin = <int32_t*>windows.begin
    cdef int32_t* offset = <int32_t*>windows.offset
    cdef int32_t base, channel = 0
    cdef int64_t output = 0, outputs = taps.count, t = 0, failures = 0, v
    cdef const int64_t* first_taps = taps.begin
    cdef Cursors cursors
    cdef char* term
    cursors.index = taps.index
    cursors.span, begin[0] = span, 0
    for v in range(ceil_div(windows.n, count)):
        for j in range(count):
            cursors.tap[j] = first_taps[output]
            cursors.end[j], cursors.channel[j] = first_taps[output + (output < outputs)], channel
            channel += 1
            if channel == span:
                output, channel = min(output + 1, outputs), 0
        if failures <= v // 2 and kind != OF_BYTES and kernels.real_size == 4:
            begin[v + 1] = t = t + take_in_order(
                kernels, &cursors, <const void*>rounded if kind == OF_BYTE_PAIRS else taps.weight,
                kind == OF_BYTE_PAIRS, row, room - t, <char*>windows.terms + 2 * size * t,
                offset + t,
            )
            if t > begin[v]:
                continue
            failures += 1
        for j in range(count):
            aim(&cursors, j)
        base = first_of(&cursors, 0, count)
        while base < INT32_MAX:
            if t == room:
                return False
            term = <char*>windows.terms + t * size * (1 if kind == OF_BYTES else 2)
            if kind == OF_BYTES:
                take_bytes(
                    &cursors, count, base, row - 16, <uint8_t*>term, offset + t * (size // 16)
                )
            elif kind == OF_BYTE_PAIRS:
                offset[t] = min(base, row - size)
                take_pairs(
                    &cursors, rounded, lanes, offset[t], <uint8_t*>term, <int16_t*>(term + size)
                )
            elif kernels.real_size == 4:
                offset[t] = min(base, row - lanes)
                take_reals(
                    &cursors, <const float*>taps.weight, lanes, offset[t], <int32_t*>term,
                    <float*>(term + size), t == begin[v],
                )
            else:
                offset[t] = min(base, row - lanes)
                take_reals(
                    &cursors, <const double*>taps.weight, lanes, offset[t], <int32_t*>term,
                    <double*>(term + size), t == begin[v],
                )
            base, t = first_of(&cursors, 0, count), t + 1
        begin[v + 1] = t
    return True


cdef bint build_single_pairs(
    int lanes, const Sparse* taps, const int16_t* rounded, int32_t span, int32_t row,
    Windows* windows,
) noexcept nogil:
    """As build_terms, but three times as fast: for up to two taps, and one term to a vector."""
    cdef int32_t[MAX_LANES + 4] firsts, seconds
    cdef uint32_t[MAX_LANES + 4] weights
    cdef uint32_t* order = <uint32_t*>windows.terms
    cdef int64_t output = 0, v, p, q
    cdef int32_t strays = 0
    cdef int count = 0, j
    (<int32_t*>windows.begin)[0] = 0
    for v in range(ceil_div(windows.n, lanes)):
        while count < lanes:
            p, q = taps.begin[output], taps.begin[output + 1] - 1
            if q < p:
                return False
            for j in range(4):
                firsts[count + j] = taps.index[p] * span + j
                seconds[count + j] = taps.index[q] * span + j
                weights[count + j] = <uint16_t>rounded[p] | <uint32_t>(rounded[q] * (q > p)) << 16
            count, output = count + span, min(output + 1, taps.count - 1)
        (<int32_t*>windows.begin)[v + 1] = v + 1
        strays |= order_pairs(
            firsts, seconds, lanes, row - 4 * lanes, order, <int32_t*>windows.offset + v
        )
        for j in range(lanes):
            order[lanes + j] = weights[j]
        for j in range(4):
            firsts[j], seconds[j] = firsts[lanes + j], seconds[lanes + j]
            weights[j] = weights[lanes + j]
        order, count = order + 2 * lanes, count - lanes
        if strays >= 16:
            return False
    return True


cdef bint build_windows(
    const Kernels* kernels, Dim* dim, WindowKind kind, int64_t span, int64_t most_terms,
    Arena* arena,
) noexcept nogil:
    """For pixels of `span` elements. False if a vector would need over `most_terms` on average."""
    cdef Sparse taps = dim.table.taps
    cdef int vector_bytes = kernels.lanes * kernels.real_size
    cdef int64_t row = dim.source_length * span, n = taps.count * span, i
    cdef int64_t vectors = ceil_div(n, vector_bytes if kind == OF_BYTES else kernels.lanes)
    cdef int64_t room = vectors * most_terms
    # 4 MB.
    if not (vector_bytes if kind == OF_BYTE_PAIRS else MAX_LANES) <= row < 2**30 or room > 2**15:
        return False
    cdef Windows windows
    windows.kind, windows.origin, windows.n = kind, 0, n
    windows.terms = <char*>allocate(arena, room * 2 * vector_bytes)
    windows.begin = <int32_t*>allocate(arena, 4 * (vectors + 1 + 4 * room + taps.begin[taps.count]))
    if arena.has_failed:
        return False
    windows.offset = windows.begin + vectors + 1
    cdef int16_t* rounded = <int16_t*>(windows.offset + 4 * room)
    for i in range(taps.count if kind == OF_BYTE_PAIRS else 0):
        round_weights(&taps, i, BYTE_PAIR_BITS, rounded, 0, False)
    if not (
        kind == OF_BYTE_PAIRS and dim.table.widest <= 2
        and build_single_pairs(kernels.lanes, &taps, rounded, span, row, &windows)
        or build_terms(kernels, &taps, rounded, span, row, room, &windows)
    ):
        return False
    dim.windows = windows
    return True

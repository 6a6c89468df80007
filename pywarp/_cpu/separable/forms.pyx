"""A table in the forms that the special kernels take. simd/kernels.h describes them."""

from libc.math cimport fabs
from libc.stdint cimport INT32_MAX, int16_t, int32_t, int64_t, uint8_t
from libc.string cimport memset

from ..common.arena cimport Arena, allocate
from ..common.formats cimport get_real, set_real
from ..common.machine cimport ceil_div
from ..common.vector cimport (
    BYTE_PAIR_BITS, MAX_LANES, OF_BYTE_PAIRS, OF_BYTES, OF_REALS, FixedTaps, Kernels, Sparse,
    WindowKind, Windows,
)
from .types cimport Dim, Range, sources_of


cdef enum:
    DOWN_BITS = 21  # these leave room in 32 for a byte, its overshoot and a sign
    ACROSS_BITS = 15  # and these for the 16-bit result of the pass down the rows


cdef inline void round_weights(
    const Sparse* taps, int64_t i, int bits, int16_t* rounded, int64_t first, bint by_index
) noexcept nogil:
    """Rounding the running sum keeps an output's total exact, and so a constant image too."""
    cdef double total = 0, before = 0, after
    cdef int64_t p
    for p in range(taps.begin[i], taps.begin[i + 1]):
        total += (<const float*>taps.weight)[p]
        after = (total * (1 << bits) + 6755399441055744.0) - 6755399441055744.0  # 1.5 * 2**52
        rounded[taps.index[p] - first if by_index else p] = <int16_t>(after - before)
        before = after


cdef bint build_fixed(const Dim* dim, bint is_across, Arena* arena, FixedTaps* fixed) noexcept nogil:
    """From float32 weights. False if a window would not fit. Across, they start at even inputs."""
    cdef const Sparse* taps = &dim.table.taps
    cdef int64_t length = dim.source_length + is_across * (dim.source_length % 2), width = 2, i
    cdef int64_t* first = <int64_t*>allocate(arena, 8 * taps.count)
    cdef Range reads
    if first == NULL or not dim.table.direction:
        return False
    for i in range(taps.count):
        reads = sources_of(&dim.table, Range(i, 1))
        first[i] = reads.first - is_across * (reads.first % 2)
        width = max(width, reads.first + reads.count - first[i])
    width += width % 2
    if width > length or width > dim.table.widest + 4:
        return False
    cdef int16_t* weight = <int16_t*>allocate(arena, 2 * width * taps.count)
    if weight == NULL:
        return False
    cdef double largest = 0
    cdef int bits = ACROSS_BITS if is_across else DOWN_BITS
    for i in range(taps.begin[taps.count]):
        largest = max(largest, fabs((<const float*>taps.weight)[i]))
    while largest * (1 << bits) > 32766:
        bits -= 1
    memset(weight, 0, 2 * width * taps.count)
    for i in range(taps.count):
        first[i] = min(first[i], length - width)
        round_weights(taps, i, bits, weight + i * width, first[i], True)
    fixed[0] = FixedTaps(first, weight, 0, taps.count, width // 2, bits)
    return True


cdef struct Cursor:
    # The next tap of one element of the target.
    int64_t tap, end
    int32_t channel, at  # where in the row it reads, or INT32_MAX if it has no more


cdef inline void aim(Cursor* cursor, const Sparse* taps, int64_t span) noexcept nogil:
    cursor.at = INT32_MAX
    if cursor.tap < cursor.end:
        cursor.at = taps.index[cursor.tap] * span + cursor.channel


cdef inline void clear_term(char* term, WindowKind kind, int size, int vector_bytes) noexcept nogil:
    """A term that takes nothing. Adding -0 changes no sum, not even its sign."""
    cdef int k
    for k in range(vector_bytes // 16):
        memset(term + 16 * k, 0 if kind == OF_REALS else 0x80, 16)
        if kind == OF_BYTE_PAIRS:
            memset(term + vector_bytes + 16 * k, 0, 16)
    for k in range(vector_bytes // size if kind == OF_REALS else 0):
        set_real(size, term + vector_bytes, k, -0.0)


cdef inline bint build_terms(
    const Sparse* taps, const int16_t* rounded, WindowKind kind, int size, int vector_bytes,
    int64_t span, int64_t row, int64_t room, Windows* windows,
) noexcept nogil:
    """Each term takes the window that begins at the first tap left, and what it can from that."""
    cdef int group = vector_bytes // size if kind == OF_REALS else 4 if kind == OF_BYTE_PAIRS else 16
    cdef int groups = 1 if kind == OF_REALS else vector_bytes // 16
    cdef int width = group if kind == OF_REALS else 16, g, j, k
    cdef int term_bytes = vector_bytes * (1 if kind == OF_BYTES else 2)
    cdef int32_t* begin = <int32_t*>windows.begin
    cdef int32_t* offset = <int32_t*>windows.offset
    cdef int32_t base, channel = 0
    cdef int64_t output = 0, used = 0, v, t
    cdef Cursor[MAX_LANES] cursors
    cdef char* term
    for v in range(ceil_div(windows.n, group * groups)):
        begin[v] = used
        for g in range(groups):
            base = INT32_MAX
            for j in range(group):
                cursors[j].tap = taps.begin[min(output, taps.count)]
                cursors[j].end = taps.begin[min(output + 1, taps.count)]
                cursors[j].channel = channel
                aim(&cursors[j], taps, span)
                base = min(base, cursors[j].at)
                output, channel = (output + 1, 0) if channel + 1 == span else (output, channel + 1)
            t = begin[v]
            while base < INT32_MAX:
                base, term = min(base, row - width), <char*>windows.terms + t * term_bytes
                if t == used:
                    if used == room:
                        return False
                    clear_term(term, kind, size, vector_bytes)
                    for k in range(groups):
                        offset[t * groups + k] = base
                    for j in range(group if kind == OF_REALS and t == begin[v] else 0):
                        set_real(size, term + vector_bytes, j, 0)  # for those with no taps
                    used += 1
                offset[t * groups + g], t = base, t + 1
                base = take_taps(
                    taps, rounded, kind, size, vector_bytes, span, cursors, group, base, width,
                    term + 16 * g, t == begin[v] + 1,
                )
        begin[v + 1] = used
    return True


cdef inline int32_t take_taps(
    const Sparse* taps, const int16_t* rounded, WindowKind kind, int size, int vector_bytes,
    int64_t span, Cursor* cursors, int group, int32_t base, int width, char* term, bint is_first,
) noexcept nogil:
    """Returns where the first tap that is still left lies."""
    cdef int32_t following = INT32_MAX, place
    cdef Cursor* cursor
    cdef int j, slot
    for j in range(group):
        cursor = &cursors[j]
        if kind == OF_REALS and is_first and cursor.at < INT32_MAX:
            set_real(size, term + vector_bytes, j, -0.0)
        for slot in range(2 if kind == OF_BYTE_PAIRS else 1):
            place = cursor.at - base
            if place >= width:
                break
            if kind == OF_REALS and size == 4:
                (<int32_t*>term)[j] = place
            elif kind == OF_REALS:
                (<int32_t*>term)[2 * j], (<int32_t*>term)[2 * j + 1] = 2 * place, 2 * place + 1
            else:
                (<uint8_t*>term)[j if kind == OF_BYTES else 4 * j + 2 * slot] = place
            if kind == OF_REALS:
                set_real(size, term + vector_bytes, j, get_real(size, taps.weight, cursor.tap))
            elif kind == OF_BYTE_PAIRS:
                (<int16_t*>(term + vector_bytes))[2 * j + slot] = rounded[cursor.tap]
            cursor.tap += 1
            aim(cursor, taps, span)
        following = min(following, cursor.at)
    return following


cdef bint build_windows(
    const Kernels* kernels, Dim* dim, WindowKind kind, int64_t span, int64_t most_terms,
    Arena* arena,
) noexcept nogil:
    """For pixels of `span` elements. False if a vector would need over `most_terms` on average."""
    cdef Sparse taps = dim.table.taps
    cdef int size = kernels.real_size, vector_bytes = kernels.lanes * size
    cdef int64_t row = dim.source_length * span, n = taps.count * span, i
    cdef int64_t vectors = ceil_div(n, vector_bytes if kind == OF_BYTES else kernels.lanes)
    cdef int64_t room = vectors * most_terms
    if not MAX_LANES <= row < 2**30 or room > 2**15:  # 4 MB
        return False
    cdef Windows windows
    windows.kind, windows.origin, windows.n = kind, 0, n
    windows.terms = <char*>allocate(arena, room * 2 * vector_bytes)
    windows.begin = <int32_t*>allocate(arena, 4 * (vectors + 1 + 4 * room + taps.begin[taps.count]))
    if arena.has_failed:
        return False
    windows.offset = windows.begin + vectors + 1
    cdef int16_t* rounded = <int16_t*>(windows.offset + 4 * room)
    cdef bint fits
    if kind == OF_BYTE_PAIRS:
        for i in range(taps.count):
            round_weights(&taps, i, BYTE_PAIR_BITS, rounded, 0, False)
        fits = build_terms(&taps, rounded, OF_BYTE_PAIRS, 4, vector_bytes, span, row, room, &windows)
    elif kind == OF_BYTES:
        fits = build_terms(&taps, NULL, OF_BYTES, 4, vector_bytes, span, row, room, &windows)
    elif size == 4:
        fits = build_terms(&taps, NULL, OF_REALS, 4, vector_bytes, span, row, room, &windows)
    else:
        fits = build_terms(&taps, NULL, OF_REALS, 8, vector_bytes, span, row, room, &windows)
    if fits:
        dim.windows = windows
    return fits

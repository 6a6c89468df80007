from libc.stdint cimport int64_t

from ..common.arena cimport Arena
from ..common.vector cimport FixedTaps, Kernels, WindowKind, Windows
from .types cimport Dim

cdef bint build_fixed(const Dim* dim, bint is_across, Arena* arena, FixedTaps* fixed) noexcept nogil
cdef bint build_windows(
    const Kernels* kernels, Dim* dim, WindowKind kind, int64_t span, int64_t most_terms,
    Arena* arena,
) noexcept nogil


cdef inline FixedTaps some_of(FixedTaps taps, int64_t first, int64_t count) noexcept nogil:
    taps.first, taps.weight = taps.first + first, taps.weight + 2 * taps.pairs * first
    taps.count = min(count, taps.count - first)
    return taps


cdef inline Windows from_vector(Windows windows, int64_t first, int64_t n) noexcept nogil:
    windows.begin, windows.n = windows.begin + first, n
    return windows

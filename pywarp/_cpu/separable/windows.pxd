from libc.stdint cimport int64_t

from ..common.arena cimport Arena
from ..common.vector cimport Kernels, WindowKind, Windows
from .types cimport Dim

cdef bint build_windows(
    const Kernels* kernels, Dim* dim, WindowKind kind, int64_t span, int64_t most_terms,
    Arena* arena,
) noexcept nogil


cdef inline Windows from_vector(Windows windows, int64_t first, int64_t n) noexcept nogil:
    windows.begin, windows.n = windows.begin + first, n
    return windows

from libc.stdint cimport int64_t

from .types cimport Block, Geometry, Program, Span
from ..common.vector cimport Sparse

cdef void find_centres(const Geometry* geometry, Block* block) noexcept nogil
cdef double centre_of(const Block* block, int point, int format, const char* image) noexcept nogil
cdef void load_centres(
    const Program* program, const Block* block, const char* image, int64_t channels, char* reals
) noexcept nogil
cdef void filter_centred(
    const Program* program, const Block* block, const Sparse* taps, Span span, const char* image,
    char* reals,
) noexcept nogil

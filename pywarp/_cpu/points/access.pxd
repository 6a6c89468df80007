from libc.stdint cimport int64_t

from ..common.odometer cimport Odometer
from .types cimport Block, Geometry, Job, Program, Span, TapList
from ..common.vector cimport Stencil

cdef void describe_stencil(
    const Geometry* geometry, const Block* block, int slope, Stencil* stencil
) noexcept nogil
cdef void list_taps(
    const Geometry* geometry, const Block* block, int slope, int first, int count,
    int64_t band_start, int64_t band_stop, TapList* listed,
) noexcept nogil
cdef void walk_channels(
    const Job* job, const Block* block, int64_t part, Odometer* walk
) noexcept nogil
cdef int64_t first_channel(const Job* job, const Block* block, int64_t part) noexcept nogil
cdef void move_values(
    const Program* program, const Block* block, Span span, char* values, char* reals, bint stores
) noexcept nogil
cdef bint is_dense(const Program* program, const Block* block) noexcept nogil
cdef bint is_one_run(const Program* program, const Block* block) noexcept nogil
cdef Span largest_span(
    const Program* program, const Block* block, bint across_points
) noexcept nogil


cdef inline void aim_prefetch(
    const Program* program, const char* image, const char* values, Stencil* stencil
) noexcept nogil:
    stencil.next_image = image + program.image_ahead
    stencil.next_values = values + program.values_ahead

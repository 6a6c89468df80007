from ..common.strided cimport Strided
from .types cimport Dim, Plan, Range

cdef void start_plan(Plan* plan, const Strided* source, const Strided* target) noexcept nogil
cdef Dim* add_dim(
    Plan* plan, const Strided* source, int source_axis, const Strided* target, int target_axis
) noexcept nogil
cdef void copy_plan(const Plan* plan, Plan* copy) noexcept nogil
cdef void narrow_to(Plan* plan, int d, Range targets) noexcept nogil
cdef int run_plan(Plan* plan, bint shares) noexcept nogil

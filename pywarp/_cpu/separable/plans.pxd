from .types cimport Plan, Range

cdef void narrow_to(Plan* plan, int d, Range targets) noexcept nogil
cdef int run_plan(Plan* plan, bint shares) noexcept nogil

from .types cimport Plan

cdef int run_signals(const Plan* plan) noexcept nogil

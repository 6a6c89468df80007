# The vector kernels' interface. simd/kernels.h explains each part.

from libc.stdint cimport int32_t, int64_t, uint32_t


cdef extern from "simd/kernels.h" nogil:
    enum:
        I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64, SWAPPED
        MAX_LANES, MAX_TAPS, BLOCK, PITCH, OVERREAD
        ROUND_DOWN, TIES_UP, TIES_EVEN
        LISTED, GRID, AFFINE, PROJECTIVE

    ctypedef struct Sparse:
        const int64_t* begin
        const int64_t* index
        const void* weight
        int64_t origin, count

    ctypedef struct Line:
        int kind
        bint is_float
        const char* values
        double first, origin, step, shift, divisor_origin, divisor_step, divisor_shift, snap

    ctypedef struct Located:
        int rounding
        double lowest, highest
        int32_t* start
        void* rest
        int32_t* outside

    ctypedef struct Stencil:
        int64_t count
        const int64_t* offset
        const void* weight[3]
        int64_t stride[3]
        int taps[3]

    ctypedef struct Kernels:
        int real_size, lanes
        uint32_t readable
        int64_t (*load)(int, const char*, int64_t, void*) noexcept nogil
        int64_t (*store)(int, const void*, int64_t, char*) noexcept nogil
        int64_t (*transpose)(char**, int, int64_t, void*) noexcept nogil
        int64_t (*untranspose)(const void*, char**, int, int64_t) noexcept nogil
        int64_t (*add_products)(const void*, const void*, int64_t, double*) noexcept nogil
        void (*filter)(
            const Sparse*, int, const char*, int64_t, char*, int64_t, int64_t
        ) noexcept nogil
        void (*spread)(
            const Sparse*, const char*, int64_t, char*, int64_t, int64_t
        ) noexcept nogil
        int (*locate)(const Line*, int, const Located*) noexcept nogil
        void (*weigh)(const void*, int, const double*, int, int, void*) noexcept nogil
        int64_t (*offsets)(int32_t**, const int64_t*, int, int, int64_t*) noexcept nogil
        void (*gather)(const Stencil*, int, int, const char*, char*) noexcept nogil
        void (*scatter)(
            const Stencil*, int, const void*, char*, int64_t, int64_t
        ) noexcept nogil


cdef inline int real_item(const Kernels* kernels) noexcept nogil:
    return F32 if kernels.real_size == 4 else F64


cdef inline bint is_readable(const Kernels* kernels, int item) noexcept nogil:
    return kernels.readable >> item & 1

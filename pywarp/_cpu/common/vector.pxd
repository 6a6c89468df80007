# The vector kernels' interface. simd/kernels.h explains each part.

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint32_t
from libcpp cimport bool


cdef extern from "simd/kernels.h" nogil:
    enum:
        I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64, BOOL, SWAPPED, HALVES_AWAY
        SCALE, PULL, BELOW, ABOVE, CYCLIC, FACTORS
        MAX_LANES, MAX_TAPS, BLOCK, PITCH, NEARBY, OVERREAD, PIXEL_ROWS, PIXEL_ROW_BYTES
        MOST_PIXEL_TAPS, STREAM_AHEAD, WINDOW_ROWS, BYTE_PAIR_BITS, MOST_FLOAT32_TERMS
        ROUND_DOWN, TIES_UP, TIES_AWAY, TIES_EVEN
        BY_STEPPING, BY_CLAMPING
        LISTED, GRID, FIELD, AFFINE, PROJECTIVE

    ctypedef struct Sparse:
        const int64_t* begin
        const int64_t* index
        const void* weight
        int64_t origin, count

    ctypedef struct FixedTaps:
        const int64_t* first
        const int16_t* weight
        int64_t origin, count
        int pairs, bits

    enum WindowKind:
        OF_REALS, OF_BYTE_PAIRS, OF_BYTES

    ctypedef struct Windows:
        WindowKind kind
        const int32_t* begin
        const int32_t* offset
        const char* terms
        int64_t origin, n

    ctypedef struct LineTaps:
        double origin, step, unit, reach, inverse, most
        const double* polynomials
        int pieces, terms, width
        int64_t n

    ctypedef struct Rows:
        const char* source
        char* target
        int64_t source_stride, target_stride, n
        int source_format, target_format
        int64_t new_rows

    ctypedef struct Region:
        const char* row
        int64_t row_bytes, stride, rows

    ctypedef struct Ahead:
        const char* at
        const char* end
        Region regions[2]

    enum BoxPass:
        BOX_VALUES, BOX_SLOPES, BOX_ADJOINT

    ctypedef struct Box:
        Sparse down, across
        char* panel
        char* tile
        int64_t channels
        BoxPass kind "pass"
        bool adds

    ctypedef struct Sweep:
        char* data
        int64_t pitch, length
        const double* factors
        int64_t rows
        int width
        bint up
        int rows_ahead

    ctypedef struct Patch:
        int kind, rows, columns
        bint is_float, is_rough
        const char* values[3]
        const char* next_values
        double top, left, snap
        double lead[2]
        double down[4]
        double origin[4]
        double step[4]
        double shift[4]
        double window[3]

    ctypedef struct Field:
        int rank, count, columns
        bint is_float
        int matrix_rows
        const char* values[3]
        double first[3]
        double matrix[4][4]
        double snap

    ctypedef struct Frame:
        int rank, rounding
        bint is_small
        int32_t before
        int32_t last[3]
        int64_t stride[3]

    ctypedef struct Located:
        int64_t offset[PITCH]
        double rest[3][2 * PITCH]
        int32_t start[3][PITCH]
        int32_t lowest[3]
        int32_t highest[3]

    ctypedef struct Stencil:
        int64_t count
        const int64_t* offset
        const void* weight[3]
        const void* centre
        int64_t stride[3]
        int taps[3]
        int64_t reach
        const char* next_image
        const char* next_values

    enum Boundary:
        CONSTANT, EDGE, SYMMETRIC, REFLECT, WRAP

    ctypedef struct Tiles:
        const char* image
        const double* polynomials
        int64_t pitch, values_pitch
        int format, taps, terms
        int length[2]
        int pads[2]
        float fill

    enum: TILED, AT_AN_EDGE
    const double MOST_TILE_STEPS

    ctypedef struct Plane:
        const char* image
        int format, channels, pixel_bytes
        Boundary boundary[2]
        char fill[16]
        bint rounds_away
        int64_t values_pitch, ahead

    ctypedef struct Lattice:
        const char* image
        int axes[3]
        int has_fill[3]
        float fill
        int64_t ahead
        const char* gy
        char* results[3]
        bool adds

    ctypedef struct Kernels:
        int real_size, lanes
        uint32_t readable
        int64_t (*load)(int, const char*, int64_t, void*) noexcept nogil
        int64_t (*store)(int, const void*, int64_t, char*) noexcept nogil
        void (*transpose)(char**, int, int, int64_t, void*, int64_t, Ahead*) noexcept nogil
        void (*untranspose)(const void*, int64_t, char**, int, int64_t, Ahead*) noexcept nogil
        int64_t (*add_products)(const void*, const void*, int64_t, int64_t, double*) noexcept nogil
        int64_t (*sweep)(const Sweep*, int64_t) noexcept nogil
        void (*filter)(const Sparse*, const Rows*, Ahead*) noexcept nogil
        void (*filter_centred)(
            const Sparse*, const int64_t*, const uint8_t*, const Rows*
        ) noexcept nogil
        void (*filter_bytes)(const FixedTaps*, const Rows*) noexcept nogil
        void (*filter_pixels)(const FixedTaps*, const Rows*, int, int) noexcept nogil
        void (*filter_along)(const Windows*, int, const char**, char**, Ahead*) noexcept nogil
        void (*pick_along)(const Windows*, const char*, char*) noexcept nogil
        bool (*filter_line)(const LineTaps*, const void*, void*) noexcept nogil
        void (*halve)(const Rows*, int64_t, int) noexcept nogil
        void (*spread)(
            const Sparse*, const char*, int64_t, char*, int64_t, int64_t
        ) noexcept nogil
        void (*resample_box)(const Box*, Ahead*) noexcept nogil
        void (*displace)(const Field*, double*) noexcept nogil
        void (*locate)(const Frame*, const Patch*, Located*) noexcept nogil
        void (*weigh)(const void*, int, const double*, int, int, int, void*) noexcept nogil
        int (*list_outside)(const int32_t*, int, int32_t, int32_t, int32_t*) noexcept nogil
        void (*fold)(const int32_t*, int, int32_t, int, Boundary, double, void*) noexcept nogil
        int (*direct)(const Frame*, const Patch*, const Plane*, char*) noexcept nogil
        int (*sample_tiles)(const Patch*, const Tiles*, char*) noexcept nogil
        bool (*sample_cells)(
            const Frame*, const Patch*, const Field*, const Lattice*
        ) noexcept nogil
        void (*gather)(const Stencil*, int, int, const char*, char*) noexcept nogil
        bool (*gather_slopes)(
            const Stencil*, const Stencil*, int, const char*, void*
        ) noexcept nogil
        void (*scatter)(
            const Stencil*, int, const void*, char*, int64_t, int64_t
        ) noexcept nogil


cdef extern from "simd/prefetch.h" nogil:
    void prefetch(const char*)


cdef inline int real_format(const Kernels* kernels) noexcept nogil:
    return F32 if kernels.real_size == 4 else F64


cdef inline bint is_readable(const Kernels* kernels, int format) noexcept nogil:
    return kernels.readable >> format & 1

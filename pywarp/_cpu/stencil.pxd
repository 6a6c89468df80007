from libc.stdint cimport int32_t, int64_t, uint8_t

from .odometer cimport MAX_DIMS
from .vector cimport MAX_TAPS, PITCH, Kernels, Line, Sparse, Stencil


cdef enum Boundary:
    CONSTANT, EDGE, SYMMETRIC, REFLECT, WRAP


cdef enum Ties:
    UP, AWAY, EVEN


cdef enum:  # what is special about a point
    NOTED = 1
    LOSES = 2  # some of its weight falls on the fill
    TURNS = 4  # its window wraps around the end of an axis
    INVALID = 8


cdef enum:
    LISTED_TAPS = 4096  # the room in a TapList


cdef struct Weighting:
    const double* polynomials
    int terms
    bint is_linear  # the weights are just 1 - fraction and fraction
    double total


cdef struct SpatialAxis:
    int64_t length, stride
    int window  # the taps, or the length if that is less
    Weighting weightings[2]  # of the values, and of their slopes
    int coords_item
    int64_t coords_item_stride
    int64_t coords_stride[MAX_DIMS]
    double scale, offset


cdef struct Geometry:
    const Kernels* kernels
    int rank, taps, kind
    int weightings  # how many are needed
    Boundary boundary
    Ties ties
    bint is_spline, has_short_offsets
    double snap
    SpatialAxis axes[3]
    int slots[3]  # the axis in each place of a Stencil, or -1
    # The points of one item: at least two dimensions, cut into blocks on the last two.
    int ndim
    int64_t length[MAX_DIMS]
    int64_t values_stride[MAX_DIMS]
    int64_t block_rows, block_columns
    int64_t depth  # blocks down a panel
    int64_t across, panels, blocks


cdef struct Positions:
    const char* coords[3]
    const double* matrices


cdef struct Block:
    int64_t item
    int64_t index[MAX_DIMS]  # of the first point
    int rows, columns, count, specials
    int64_t largest_offset
    char* weight[2][3]
    int32_t special[PITCH]
    uint8_t state[PITCH]
    uint8_t turn[3][PITCH]  # the window really starts this much further on
    int32_t start[3][PITCH]
    int64_t offset[PITCH]
    int32_t outside[2 * PITCH]
    int64_t outside_pixel[PITCH]
    double lost[2][3][PITCH]
    double coords[PITCH]
    double rest[3][2 * PITCH]
    double weights[2][3][MAX_TAPS * PITCH]


cdef struct TapList:
    Sparse taps
    int64_t begin[PITCH]
    int64_t index[LISTED_TAPS]
    double weight[LISTED_TAPS]


cdef bint place(const Geometry* geometry, Block* block, int64_t item, int64_t number) noexcept nogil
cdef Line matrix_line(
    const Geometry* geometry, const Positions* positions, const Block* block, int axis, int row
) noexcept nogil
cdef void locate_axis(
    const Geometry* geometry, const Positions* positions, Block* block, int axis
) noexcept nogil
cdef void locate(const Geometry* geometry, const Positions* positions, Block* block) noexcept nogil
cdef Stencil stencil_of(const Geometry* geometry, const Block* block, int slope) noexcept nogil
cdef void list_taps(
    const Geometry* geometry, const Block* block, int slope, int first, int count,
    int64_t band_start, int64_t band_stop, TapList* listed,
) noexcept nogil
cdef double fill_weight(
    const Geometry* geometry, const Block* block, int slope, int point
) noexcept nogil

# The data that the parts of the points engine share.

from libc.stdint cimport INT64_MIN, int32_t, int64_t, uint8_t
from libcpp.atomic cimport atomic

from ..common.boundaries cimport FOLDED, MIRRORED, SHORT_WRAP
from ..common.odometer cimport MAX_DIMS
from ..common.vector cimport (
    BLOCK, MAX_LANES, MAX_TAPS, PITCH, Boundary, Field, Frame, Kernels, Located, Patch, Plane,
    Sparse,
)


cdef enum:  # what is special about a point
    NOTED = 1
    READS_FILL = 2  # some of its weight falls on the fill
    WRAPS = 4  # its window wraps around the end of an axis
    INVALID = 8


cdef enum:
    LISTED_TAPS = 4096  # the room in a TapList
    EVERY_SLOPE = 3  # in place of one axis


cdef struct Weighting:
    const double* polynomials
    int terms
    bint is_linear  # the weights are just 1 - fraction and fraction
    double total


cdef struct SpatialAxis:
    int64_t length, stride
    Boundary boundary
    int position_map
    const double* tail  # NULL, or how a spline's coefficients go on; see _core/splines.py
    int window  # the taps, or the length if that is less
    Weighting weightings[2]  # of the values, and of their slopes
    int coords_format
    int64_t coords_item_stride
    int64_t coords_stride[MAX_DIMS]
    double scale, offset  # of a grid
    double first_output, first_input  # under a matrix, where the arrays at hand begin


cdef struct Geometry:
    const Kernels* kernels
    int rank, taps, kind
    int matrix_rows  # 0 if there is none
    bint divides  # by its last row, which is not (0, ..., 0, 1)
    int weightings  # how many are needed
    bint is_halfway, is_cut
    Frame frame
    double snap
    SpatialAxis axes[3]
    int slots[3]  # the axis in each place of a Stencil, or -1
    # The points of one item: at least two dimensions, cut into blocks on the last two.
    int ndim
    int64_t length[MAX_DIMS]
    int64_t values_stride[MAX_DIMS]
    int64_t row_stride, column_stride  # the last two of those
    int64_t block_rows, block_columns
    int64_t depth  # blocks down a panel
    int64_t across, panels, blocks
    bint planes_first  # the next block lies in the next plane, not below


cdef struct Positions:
    const char* coords[3]
    const char* matrices
    int matrix_format
    int64_t matrix_strides[3]  # by item, row and column


cdef struct Block:
    # The arrays of whole vectors come first, so that they are aligned.
    double weights[2][3][MAX_TAPS * PITCH]
    double coords[3][PITCH]
    double displaced[3][PITCH]  # the positions under a field
    Located found
    # The points that are folded one by one, and where their windows start.
    int32_t outside[3][PITCH]
    int64_t outside_start[3][PITCH]
    int outsides[3]
    bint folds_by_vectors[3]  # the other points that are outside
    int64_t largest_offset  # an upper bound
    Patch patch
    Field field
    int64_t item
    int64_t index[MAX_DIMS]  # of the first point
    int rows, columns, count, specials
    bint notes_fill  # else the fill is 0, and no point needs to be marked READS_FILL
    char* weight[2][3]
    int32_t special[PITCH]
    uint8_t state[PITCH]
    uint8_t wrap_shift[3][PITCH]  # the window really starts this much further on
    double lost[2][3][PITCH]
    int64_t centre[PITCH]  # offsets; see centres.pyx
    uint8_t has_centre[PITCH]


cdef struct TapList:
    Sparse taps
    int64_t begin[PITCH]
    int64_t index[LISTED_TAPS]
    double weight[LISTED_TAPS]


cdef enum:
    BUFFER = 8192  # reals


cdef struct Channels:
    int64_t length, image, values  # the last two are strides


cdef struct Program:
    Geometry geometry
    int image_format, values_format
    bint is_complex, is_direct, is_tiled, is_by_cells, is_staged, is_centred
    int64_t items, item_image_stride, item_values_stride
    int64_t images  # as many as the items, or one that they share
    int64_t inner, inner_values_stride  # channels that are adjacent in the image
    int outer_ndim  # the other channels, at least one dimension
    Channels outer[MAX_DIMS]
    int64_t window_taps
    int64_t image_ahead, values_ahead  # bytes from what is read or written to what soon will be
    int64_t reach  # the largest offset from which the vector kernels may read any channel
    int64_t last_start  # the largest offset of a window within an item
    int64_t item_points, blocks_per_task, tasks_per_item
    double work


cdef struct Piles:
    # Counts of a sample of the points, by the run of pixels where their windows start.
    atomic[uint8_t]* counts
    int64_t size, cells  # the counts in all, and the runs of one item; if fewer, they are hashed
    int shift  # from an offset to its run
    atomic[int]* found


cdef struct Job:
    const Program* program
    Positions positions
    char* image
    char* values
    int64_t parts  # into which the outermost channels are cut
    const double* fills
    const char* raw_fills  # the same, in the format of the values
    int64_t fill_mask  # from a channel's number, counted through all items, to that of its fill
    bint has_fill  # that is not 0
    bint fills_invalid  # else a position that is not a number gives NaN
    bint skips_lost  # a block that is outside may just be given the fill
    bint is_direct
    Plane plane
    int64_t first_task  # of a gradient that goes in several runs
    int64_t clears, bands
    bint holds_part  # the image has only the rows of the bands
    Piles* piles  # NULL if they are not looked for
    const int64_t* band_rows
    int32_t* bins  # each block's first row, and the end of its rows
    bint by_matrix
    char* gradient
    int gradient_format
    const int64_t* gradient_strides  # by axis, by item, then by each dimension of the points


cdef struct Scratch:
    double values[BUFFER + MAX_LANES]
    double gy[BUFFER + MAX_LANES]
    double sums[4][PITCH]
    double centres[4][PITCH]
    int32_t inside[BLOCK][2]  # the columns of each row; see cuts.pyx
    Block block
    TapList listed


cdef struct Span:
    # Some points of a block, and some adjacent channels.
    int first, count
    int64_t channel, channels


cdef inline int64_t nowhere() noexcept nogil:
    """The pixel of a position that is not a number."""
    return INT64_MIN


cdef inline bint changes_taps(const Geometry* geometry, int a) noexcept nogil:
    """Whether a position must be mapped first, to find its taps."""
    cdef int map = geometry.axes[a].position_map
    return map == SHORT_WRAP or geometry.taps == 1 and (map == MIRRORED or map == FOLDED)


cdef inline int band_axis(const Geometry* geometry) noexcept nogil:
    cdef int a = 0
    while a + 1 < geometry.rank and geometry.axes[a].length == 1:
        a += 1
    return a

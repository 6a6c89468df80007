from libc.stdint cimport int64_t

from ..common.batch cimport Batch
from ..common.vector cimport Ahead, Kernels, Sparse


cdef enum Pass:
    GATHER, SCATTER, DIFFERENTIATE, COUNT


cdef enum Weights:
    VALUE, BY_START, BY_END


cdef struct Table:
    Sparse taps
    int64_t* begin
    int64_t* index
    double* weight
    void* reals  # the same weights, as the kernels take them


cdef struct Job:
    const Kernels* kernels
    Pass kind
    Batch image, values
    bint averages, aligned
    int64_t sampling_ratio
    Weights gathered[2]  # down and across
    const double* corners  # [box][x1, y1, x2, y2], scaled
    const int64_t* boxes  # sorted by image
    const int64_t* images  # those that have boxes
    const int64_t* first_box  # of each of those
    int64_t width  # channels in a panel; 1 without a panel
    int64_t group, groups  # channels per task
    int64_t splits  # of an image's boxes, or for a scatter of its rows
    int64_t tile[2]  # output rows and columns made at once
    int64_t tiles_across, tiles  # of a box
    int64_t window  # pixels on an axis that one table covers
    int64_t top, bottom  # the rows that a scatter's image holds
    bint adds  # a scatter's panels start from what the image holds
    bint counts  # a scatter in which every tap weighs 1
    int64_t room  # entries in a table
    double* sums  # [group][box][tile][corner]


cdef struct Scratch:
    Table across[3]
    Table down[3]
    Ahead ahead
    char* tile
    char* gy
    char* panel


cdef struct Slot:
    # One tile of one box, and the channels and rows that a task has of the image.
    int64_t image, box, channel, channels, top, bottom
    int64_t first[2]  # output, down and across
    int64_t count[2]


cdef (int64_t, int64_t) windows_of(const Job* job, const Slot* slot, int a) noexcept nogil
cdef void make_table(
    const Job* job, Table* table, const Slot* slot, int a, int64_t window, Weights kind,
    int64_t stride,
) noexcept nogil

"""The way into simd/points/tile_kernels.cpp."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..common.boundaries cimport UNMAPPED
from ..common.formats cimport element_size
from ..common.machine cimport TILES, note_route
from ..common.odometer cimport Odometer, advance
from ..common.vector cimport CONSTANT, F32, TILED, U8, U16, Patch, Tiles
from .access cimport first_channel, walk_channels
from .types cimport Block, Geometry, Job, SpatialAxis


cdef inline bint pads(const SpatialAxis* axis) noexcept nogil:
    """Whether only the fill lies beyond its edges, so that tiles can cross them."""
    return axis.boundary == CONSTANT and axis.position_map == UNMAPPED and axis.tail == NULL


cdef inline int sample_tiles(
    const Job* job, const Block* block, int64_t part, int64_t blocks
) noexcept nogil:
    """A placed block, and those under it up to so many in all. Returns a TileOutcome."""
    cdef const Geometry* geometry = &job.program.geometry
    cdef const SpatialAxis* axis
    cdef Patch patch = block.patch
    cdef Tiles tiles
    cdef Odometer walk
    cdef int64_t channel = first_channel(job, block, part)
    cdef int size = element_size(job.program.image_format), a, outcome
    patch.rows = min(blocks * geometry.block_rows, geometry.length[0] - block.index[0])
    for a in range(2):
        axis = &geometry.axes[a]
        tiles.length[a], tiles.pads[a] = axis.length, pads(axis)
    tiles.format, tiles.taps = job.program.image_format, geometry.taps
    if geometry.weightings:
        tiles.polynomials, tiles.terms = axis.weightings[0].polynomials, axis.weightings[0].terms
    else:
        tiles.format, tiles.terms = U8 if size == 1 else U16 if size == 2 else F32, 0
    tiles.pitch, tiles.values_pitch = geometry.axes[0].stride, geometry.row_stride
    walk_channels(job, block, part, &walk)
    while True:
        tiles.image, tiles.fill = job.image + walk.source, job.fills[channel & job.fill_mask]
        if not geometry.weightings:
            memcpy(&tiles.fill, job.raw_fills + (channel & job.fill_mask) * size, size)
        outcome = geometry.kernels.sample_tiles(&patch, &tiles, job.values + walk.target)
        if outcome != TILED:
            return outcome
        channel += 1
        if not advance(&walk):
            note_route(TILES)
            return TILED

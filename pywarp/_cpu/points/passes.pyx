"""The points engine: turns a plan into what its passes read, and runs them a block at a time."""

from libc.math cimport NAN
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t
from libc.string cimport memset
from libcpp.atomic cimport atomic

from ..common.machine cimport ceil_div, format_of, kernels_for, pointer, run
from .gather cimport describe_plane, gather_task
from .gradient cimport gradient_task
from .scatter cimport bin_task, scatter_task
from .types cimport (
    Geometry, Job, Piles, Program, Scratch, SpatialAxis, Weighting, band_axis,
)
from ..common.vector cimport (
    AFFINE, BLOCK, F16, F64, GRID, LISTED, OVERREAD, PROJECTIVE, ROUND_DOWN, STREAM_AHEAD, SWAPPED,
    TIES_AWAY, TIES_EVEN, TIES_UP, Boundary,
)

import numpy as np

from ..._core.backend import BOUNDARIES, MOST_FLOAT32_TERMS, PILED, SNAP

BLOCK_POINTS = BLOCK
BYTES_AHEAD = STREAM_AHEAD
_TIES = {"up": TIES_UP, "away": TIES_AWAY, "even": TIES_EVEN}


cdef class Sampler:
    """A plan and its blocking, ready to run."""

    cdef Program program
    cdef readonly object blocking  # owns the polynomials
    cdef readonly int64_t blocks, tasks, band_length, scratch

    def __init__(self, plan, blocking) -> None:
        cdef Program* program = &self.program
        cdef int d
        self.blocking, self.scratch = blocking, sizeof(Scratch)
        self.describe(plan, blocking)
        program.image_format = format_of(plan.image_dtype)
        program.values_format = format_of(plan.values_dtype)
        program.is_complex, program.is_direct = plan.is_complex, blocking.is_direct
        program.is_staged, program.is_centred = blocking.is_staged, blocking.is_centred
        program.items, program.item_image_stride, program.item_values_stride = plan.items[:3]
        program.inner, program.inner_values_stride = blocking.inner.length, blocking.inner.values
        program.outer_ndim = len(blocking.outer)
        for d in range(program.outer_ndim):
            program.outer[d] = blocking.outer[d][:3]
        program.window_taps, program.reach = 1, INT64_MAX
        for d in range(program.geometry.rank):
            program.window_taps *= program.geometry.axes[d].window
        if program.image_format % SWAPPED <= F16 or program.inner > 1 or not blocking.reads_runs:
            program.reach = blocking.last_window - OVERREAD
        program.image_ahead, program.values_ahead = blocking.ahead
        program.blocks_per_task = blocking.blocks_per_task
        program.tasks_per_item = ceil_div(program.geometry.blocks, program.blocks_per_task)
        self.blocks = program.items * program.geometry.blocks
        self.tasks = program.items * program.tasks_per_item
        self.band_length = program.geometry.axes[band_axis(&program.geometry)].length

    cdef describe(self, plan, blocking):
        cdef Geometry* geometry = &self.program.geometry
        cdef SpatialAxis* axis
        cdef int a, d, w
        rule = plan.sampling
        geometry.kernels = kernels_for(plan.arithmetic)
        geometry.rank, geometry.taps = len(plan.spatial), rule.method.taps
        geometry.kind = (LISTED, GRID, AFFINE, PROJECTIVE)[blocking.kind]
        geometry.snap = SNAP
        geometry.boundary = <Boundary><int>BOUNDARIES.index(rule.boundary)
        geometry.frame.rank, geometry.frame.before = geometry.rank, (geometry.taps - 1) // 2
        geometry.frame.rounding = ROUND_DOWN if geometry.taps > 1 else _TIES[rule.ties]
        geometry.is_spline = blocking.is_spline
        geometry.frame.is_small = blocking.has_short_offsets
        geometry.weightings, geometry.slots = len(blocking.weightings[0]), blocking.slots
        geometry.ndim = len(blocking.points)
        geometry.block_rows, geometry.block_columns = blocking.rows, blocking.columns
        geometry.depth = blocking.depth
        geometry.across = ceil_div(
            blocking.points[geometry.ndim - 1].length, geometry.block_columns
        )
        geometry.panels = ceil_div(
            blocking.points[geometry.ndim - 2].length, geometry.block_rows * geometry.depth
        )
        geometry.blocks = geometry.depth * geometry.across * geometry.panels
        for d in range(geometry.ndim):
            geometry.length[d] = blocking.points[d].length
            geometry.values_stride[d] = blocking.points[d].values
            geometry.blocks *= geometry.length[d] if d < geometry.ndim - 2 else 1
        geometry.row_stride = geometry.values_stride[geometry.ndim - 2]
        geometry.column_stride = geometry.values_stride[geometry.ndim - 1]
        for a in range(geometry.rank):
            axis = &geometry.axes[a]
            axis.length, axis.stride = blocking.spatial[a][:2]
            axis.window = min(axis.length, geometry.taps)
            geometry.frame.last[a] = axis.length - geometry.taps
            geometry.frame.stride[a] = axis.stride
            for w in range(geometry.weightings):
                rows, is_linear, total = blocking.weightings[a][w]
                axis.weightings[w] = Weighting(
                    <double*>pointer(rows), rows.shape[1], is_linear, total
                )
            if plan.coords_dtypes:
                axis.coords_format = format_of(plan.coords_dtypes[a])
                axis.coords_item_stride = plan.items.coords[a]
                axis.scale, axis.offset = blocking.grid[a] if blocking.grid else (1, 0)
                for d in range(geometry.ndim):
                    axis.coords_stride[d] = blocking.points[d].coords[a]

    cdef Job job_for(self, image, positions, values, fill) except *:
        """`positions` is a tuple of coordinates, or an array of matrices."""
        cdef Job job
        cdef int a
        memset(&job, 0, sizeof(job))
        job.program = &self.program
        job.image = pointer(image)
        job.values = pointer(values)
        job.parts = 1
        job.fill = fill.real, fill.imag
        if isinstance(positions, tuple):
            for a in range(len(positions)):
                job.positions.coords[a] = pointer(positions[a])
        else:
            job.positions.matrices = pointer(positions)
            job.positions.matrix_format = format_of(positions.dtype)
            job.positions.matrix_strides = ((0,) + positions.strides)[-3:]
        return job

    def gather(self, image, positions, values, fill, picks, int64_t parts, int threads) -> int:
        cdef Job job = self.job_for(image, positions, values, fill)
        job.parts = parts
        job.invalid = NAN if F16 <= self.program.values_format % SWAPPED <= F64 else job.fill[0]
        if picks is not None:
            job.picks = pointer(picks)
        job.is_direct = self.program.is_direct and describe_plane(&job)
        return run(gather_task, &job, self.tasks * parts, threads, self.scratch)

    def differentiate(self, image, positions, values, fill, gradient, strides, tasks, threads) -> int:
        """For matrices, `gradient` is a zeroed 4 by 4 float64 sum for each of `tasks`."""
        cdef Job job = self.job_for(image, positions, values, fill)
        job.gradient, job.gradient_format = pointer(gradient), format_of(gradient.dtype)
        job.gradient_strides = <int64_t*>pointer(strides)
        job.first_task = tasks.start
        return run(gradient_task, &job, len(tasks), threads, self.scratch)

    def bin(self, positions, bins, int threads) -> None:
        cdef Job job = self.job_for(bins, positions, bins, 0)
        job.bins = <int32_t*>pointer(bins)
        run(bin_task, &job, self.tasks, threads, self.scratch)

    def scatter(
        self, image, positions, values, int64_t parts, band_rows, bins, int64_t clears, int threads
    ) -> int:
        """Adds to `image`, once each task has zeroed the first `clears` bytes of its item.

        `image` starts at the first band's row.
        """
        cdef const Geometry* geometry = &self.program.geometry
        cdef Job job = self.job_for(image, positions, values, 0)
        cdef Piles piles
        cdef atomic[int] found
        job.parts = parts
        job.clears = clears
        job.bands = len(band_rows) - 1
        job.band_rows = <int64_t*>pointer(band_rows)
        job.holds_part = job.band_rows[job.bands] - job.band_rows[0] < self.band_length
        job.image -= job.band_rows[0] * geometry.axes[band_axis(geometry)].stride
        if bins is not None:
            job.bins = <int32_t*>pointer(bins)
        found.store(False)
        points = self.blocking.item_points
        if geometry.kernels.real_size == 4 and points > MOST_FLOAT32_TERMS:
            # Runs of four to eight pixels keep the counts small beside the image.
            piles.shift = min([dim.image for dim in self.blocking.spatial if dim.image] or [4]).bit_length() + 2
            piles.cells = (self.blocking.last_start >> piles.shift) + 1
            piles.size = min(self.program.items * min(piles.cells, points // 8), 2**31)
            counts = np.zeros(piles.size, np.uint8)
            piles.counts, piles.found = <atomic[uint8_t]*>pointer(counts), &found
            job.piles = &piles
        flags = run(scatter_task, &job, self.program.items * parts * job.bands, threads, self.scratch)
        return PILED if found.load() else flags

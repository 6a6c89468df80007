"""The faults that `make mutate` plants."""

from typing import NamedTuple


class Fault(NamedTuple):
    path: str  # in the package
    right: str
    wrong: str
    tests: str  # a file that must notice


_ROUTES, _ALIGNED = "cpu/test_separable_routes.py", "ops/test_aligned.py"
_PLANES, _GRADIENTS = "cpu/test_planes.py", "ops/test_gradients.py"

_WRONG_NUMBERS = {
    "a polygon's slanted edges count twice": (
        "_core/footprints/taps.h",
        "height / (2 * fabs(width))",
        "height / fabs(width)",
        "ops/test_random_holes.py",
    ),
    "the greatest label wins a tie": (
        "_core/footprints/vote.h",
        "rank_of(plan, label) < rank_of(plan, winner)",
        "rank_of(plan, label) > rank_of(plan, winner)",
        "ops/test_missing.py",
    ),
    "a band misses the footprints that end in it": (
        "_cpu/footprints/passes.pyx",
        "job.bins[k].last >= first:",
        "job.bins[k].first >= first:",
        "ops/test_footprints.py",
    ),
    "a weighted adjoint forgets the coverage": (
        "_engines/missing.py",
        "KEEP if spec.method.sums else DIVIDE",
        "KEEP",
        "ops/test_random_holes.py",
    ),
    "a tap off by one": (
        "_cpu/separable/tables.pyx",
        "first -= (taps - 1) // 2",
        "first -= taps // 2",
        _ROUTES,
    ),
    "a nearest tie that goes down": (
        "_cpu/separable/tables.pyx",
        "nearest(position, line.snap) if",
        "-nearest(-position, line.snap) if",
        "ops/test_aligned.py",
    ),
    "edge weights that are not normalised": (
        "_cpu/separable/tables.pyx",
        "taps.weight[k] /= 1 - lost",
        "pass",
        "ops/test_random.py",
    ),
    "a matrix that is not transposed for the field's gradient": (
        "_cpu/points/gradient.pyx",
        "field.matrix[a][k]",
        "field.matrix[k][a]",
        _GRADIENTS,
    ),
    "a shared image that gets only the first item": (
        "_cpu/points/scatter.pyx",
        "range(image, image + sharers)",
        "range(image, image + min(sharers, 1))",
        "ops/test_deform.py",
    ),
    "a slab that keeps the first outputs' taps": (
        "_cpu/separable/steps.pyx",
        "dim.table.taps.begin + first, count",
        "dim.table.taps.begin, count",
        _ROUTES,
    ),
    "a dropped tail of picks": (
        "_cpu/common/rows.pyx",
        "for k in range(n % 4):",
        "for k in range(0):",
        "ops/test_tails.py",
    ),
    "a dropped last row of windows": (
        "_cpu/separable/filters.pyx",
        "    if count:\n        for d in range(count, WINDOW_ROWS)",
        "    if count > 1:\n        for d in range(count, WINDOW_ROWS)",
        _ROUTES,
    ),
    "a dropped end of a signal": (
        "_cpu/separable/signals.pyx",
        "job.inner.count, dim.target_length)\n    )",
        "job.inner.count, dim.target_length - 1)\n    )",
        _ROUTES,
    ),
    "a fill that is added only once": (
        "_cpu/separable/passes.pyx",
        "lost + (1 - lost) * own[first + i]",
        "max(lost, own[first + i])",
        _ALIGNED,
    ),
    "a zeroed gradient column": (
        "_cpu/points/gradient.pyx",
        "matrix[4 * a + rank] += total",
        "matrix[4 * a + rank] += 0",
        _GRADIENTS,
    ),
    "a gradient that forgets the denominator": (
        "_cpu/points/gradient.pyx",
        "pull = positions[i]",
        "pull = 0.99 * positions[i]",
        _GRADIENTS,
    ),
    "truncation for rounding": (
        "_cpu/common/rows.pyx",
        "format, row.data + i * row.stride, read_element(\n",
        "format, row.data + i * row.stride, <int64_t>read_element(\n",
        "contract/test_dtypes.py",
    ),
    "a spline's tail without the fill": (
        "_cpu/points/weights.pyx",
        "lost += share * tail[TAIL_PIXELS]",
        "pass",
        "ops/test_splines.py",
    ),
    "a colour that stays on its first channels": (
        "_cpu/points/gather.pyx",
        "            channel += plane.channels",
        "            pass",
        "ops/test_edges.py",
    ),
    "a cut that takes the edge pixel": (
        "_cpu/points/cuts.pyx",
        "position >= limit if or_at else position > limit",
        "position > limit",
        "peers/test_ndimage.py",
    ),
    "halves that round to even under SciPy's rules": (
        "_cpu/common/rows.pyx",
        "< 24u << 23",
        "< 0u",
        "peers/test_ndimage.py",
    ),
    "a recent shape that is taken for a new one": (
        "_cpu/common/recent.pyx",
        "and value.shape == (<Outline>kept).shape",
        "",
        "contract/test_recent.py",
    ),
    "truncated corners": (
        "_cpu/regions/calls.py",
        "whole + np.trunc(2 * (corners - whole))",
        "whole",
        "ops/test_stored.py",
    ),
    "a mirror off by one": (
        "_cpu/points/weights.pyx",
        "mirror = period - (axis.boundary == SYMMETRIC)",
        "mirror = period - 1",
        _PLANES,
    ),
    "a box gradient without its scale": (
        "_cpu/regions/calls.py",
        "sums.sum((0, 2)) * rule.spatial_scale",
        "sums.sum((0, 2))",
        _GRADIENTS,
    ),
    "boxes whose taps are weighed and not counted": (
        "_cpu/regions/tables.pyx",
        "1 if job.counts else weight",
        "weight",
        "ops/test_sums.py",
    ),
    "piles that go unnoticed": (
        "_cpu/points/calls.pyx",
        "PILED if found.load() else flags",
        "flags",
        "ops/test_sums.py",
    ),
    "an overflow that is left": (
        "_engines/overflow.py",
        "elif is_huge(source, fill, np.float32):",
        "elif False:",
        "ops/test_sums.py",
    ),
    "a spline's adjoint without its prefilter": (
        "_engines/points.py",
        "spline.transpose_in_place(backend, spec, result.target)",
        "pass",
        _ALIGNED,
    ),
    "a shift's adjoint that goes forward": (
        "_engines/blocks.py",
        "-step if adjoint else step",
        "step",
        "ops/test_tails.py",
    ),
    "a grid half a pixel off": (
        "_cpu/common/specs.pyx",
        "0 if aligned else -0.5",
        "0 if aligned else -0.49",
        "ops/test_tails.py",
    ),
    "an out that may overlap": (
        "_engines/result.py",
        "direct = not overlap.may_overlap(",
        "direct = True or overlap.may_overlap(",
        "contract/test_arrays.py",
    ),
    "an out that may overlap, after a like call": (
        "_cpu/common/recent.pyx",
        " and not meets(out, arrays)",
        "",
        "contract/test_recent.py",
    ),
    "a matrix that need not be finite": (
        "_engines/points.py",
        "        expect_finite(matrices)\n",
        "        pass\n",
        "contract/test_refusals.py",
    ),
    "a check that is skipped after a like call": (
        "_cpu/common/recent.pyx",
        "if kind is not wanted:",
        "if False:",
        "contract/test_recent.py",
    ),
}

_TORCH, _VMAP = "adapters/test_torch_gradients.py", "adapters/test_torch_vmap.py"
_CHUNKED = "adapters/test_dask_points.py"

_WRONG_NUMBERS_ABOVE_THE_ENGINES = {
    "a prefilter's adjoint that is not transposed": (
        "_engines/spline.py",
        "_filtered(backend, spec, True, gy, out)",
        "_filtered(backend, spec._replace(fill=0), False, gy, out)",
        "ops/test_splines.py",
    ),
    "a zoom that ignores grid_mode's half pixel": (
        "ndimage/_affine.py",
        "leads = [0.5 if grid_mode",
        "leads = [0.0 if grid_mode",
        "peers/test_ndimage.py",
    ),
    "a turn about a corner's neighbour": (
        "matrices.py",
        "source = (lengths - 1) / 2 if",
        "source = lengths / 2 if",
        "peers/test_matrices.py",
    ),
    "a tangent that forgets the denominator": (
        "_adapters/primitives/chain.py",
        "(row - position * rows[-1]) * self.reciprocal",
        "row * self.reciprocal",
        _TORCH,
    ),
    "a quotient with a constant divisor": (
        "_adapters/primitives/quotient.py",
        "xp.where(xp.isfinite(total), divisor, fw.detach(divisor))",
        "fw.detach(divisor)",
        _TORCH,
    ),
    "a box's tangent without its scale": (
        "_adapters/primitives/derivatives.py",
        " * spec.pooling.spatial_scale, real)",
        ", real)",
        _TORCH,
    ),
    "batched boxes that all read the first images": (
        "_adapters/primitives/batching.py",
        "index + starts, -1)",
        "index, -1)",
        _VMAP,
    ),
    "a chunk's window without its halo": (
        "_adapters/dask/reach.py",
        "math.floor(position.min()) - halo,",
        "math.floor(position.min()),",
        _CHUNKED,
    ),
    "footprints that lose their neighbours at a seam": (
        "_adapters/dask/sampling.py",
        "if spec.method.has_footprint and max(map(len, points)) > 1:",
        "if False:",
        _CHUNKED,
    ),
}

_FAST_PATHS_THAT_NEVER_RUN = {
    "no tiles": (
        "_cpu/points/plans.pyx",
        "and geometry.length[0] >= 3 and",
        "and geometry.length[0] >= 3000 and",
        "cpu/test_tiles.py",
    ),
    "no separable warps": (
        "_cpu/separable/aligned.pyx",
        "if spec.has_derivative or",
        "if rank or",
        _ALIGNED,
    ),
    "no fused planes": (
        "_cpu/points/plans.pyx",
        "and width >= 16",
        "and width >= 1600",
        _PLANES,
    ),
    "no staged turns": ("_cpu/points/plans.pyx", "STEEP = 0.45", "STEEP = 45", _PLANES),
    "no windows": (
        "_cpu/separable/tiling.pyx",
        "ROWS_PER_TERM = 8",
        "ROWS_PER_TERM = 800",
        _ROUTES,
    ),
    "no shared rows": (
        "_cpu/separable/tiling.pyx",
        "LEAST_SHARED_TAPS = 8",
        "LEAST_SHARED_TAPS = 800",
        "cpu/test_row_kernels.py",
    ),
    "no fixed-point pixels": (
        "_cpu/separable/pixels.pyx",
        "and job.channels >= 3",
        "and job.channels >= 5",
        "cpu/test_byte_pixels.py",
    ),
    "no idle axis": (
        "_engines/points.py",
        "row == unit\n",
        "row == unit[1:]\n",
        _ALIGNED,
    ),
    "no fused cells": (
        "_cpu/points/plans.pyx",
        "2 <= axis.length < NEARBY",
        "200 <= axis.length < NEARBY",
        "cpu/test_cells.py",
    ),
    "no vectors for footprints": (
        "_cpu/footprints/vectors.h",
        "span > INT32_MAX",
        "span > INT8_MAX",
        "cpu/test_holes.py",
    ),
    "no panels of channels": ("_cpu/regions/calls.py", "channels < 3", "channels < 300", _ROUTES),
}

_EVERY = _WRONG_NUMBERS | _WRONG_NUMBERS_ABOVE_THE_ENGINES | _FAST_PATHS_THAT_NEVER_RUN
FAULTS = {name: Fault(*fault) for name, fault in _EVERY.items()}

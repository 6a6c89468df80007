"""What the facade asks of a back end, and the plans that it hands over.

A back end validates nothing. Targets are never empty and never overlap an input, and are
overwritten whole. Strides are in bytes, of any sign and alignment. Plans speak of real dtypes
only: a complex array has a last dimension of two. Where a plan describes an array, the array
itself only supplies its address.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from .check import Shape
from .dtypes import DType
from .methods import Floats, Method

if TYPE_CHECKING:
    from .._cpu.separable.taps import Taps

Array = Any  # a NumPy or a CuPy array

BOUNDARIES = ("constant", "edge", "symmetric", "reflect", "wrap")
TIES = ("up", "away", "even")
SNAP = 1e-9  # a position this close to an integer is that integer; under a matrix, a half too
SPLINE_POLE = 3**0.5 - 2
# A float32 sum of n equal terms errs by 2.3e-8 * n of their total at most, and 1e-5 is promised.
MOST_FLOAT32_TERMS = 432

# The flags that a pass returns. A GPU cannot report, so its kernels avoid both.
OVERFLOWED = 1  # some operation did, perhaps only in a spare lane
PILED = 2  # too many terms fall on one pixel for float32, and the target holds nothing of use


class Axis(NamedTuple):
    """A dimension of the separable engine. Without taps it is carried through."""

    source_length: int
    target_length: int
    source_stride: int
    target_stride: int
    taps: Taps | None


@dataclass(frozen=True, eq=False)
class Separable:
    """Apply each axis's taps. With none, this is a copy that converts."""

    axes: tuple[Axis, ...]  # at least one, outermost first
    source_dtype: DType
    target_dtype: DType
    arithmetic: DType
    picks: bool  # every table has one tap of weight 1 an output: copy exactly
    prepared: dict[Any, Any] = field(default_factory=dict)  # for a back end's own form of this

    @property
    def tables(self) -> list[Taps]:
        return [axis.taps for axis in self.axes if axis.taps]


class Dim(NamedTuple):
    """A dimension of the points engine, with its stride in each array (0 where it has none)."""

    length: int
    image: int
    values: int
    coords: Shape = ()


class Sampling(NamedTuple):
    """The interpolant.

    Under spline3 the image holds B-spline coefficients. With `z` the pole, those `k` pixels beyond
    coefficients `c0` (the edge) and `c1` are ``fill + (c0 - fill) * z**k`` under "constant", and
    ``c0 + (c1 - c0) * z * (z**k - 1) / (1 - z)`` under "edge".
    """

    method: Method
    boundary: str
    derivative: Shape  # an order for each spatial axis
    ties: str = "up"  # for nearest; "even" also reflects the position before rounding it


@dataclass(frozen=True, eq=False)
class Points:
    """Pairs an image with its values at some points. The values are `gy` in a backward pass."""

    spatial: tuple[Dim, ...]  # one to three axes of the image
    items: Dim  # each item has its own image and its own positions
    points: tuple[Dim, ...]  # at least one; under a matrix, exactly the output's spatial axes
    row: int  # the length of the last axis of the points, before it was merged with others
    channels: tuple[Dim, ...]  # at least one, outermost first; they share positions
    is_complex: bool  # odd channels, counted in C order, are imaginary parts
    image_dtype: DType
    values_dtype: DType
    coords_dtypes: tuple[DType, ...]
    arithmetic: DType
    sampling: Sampling
    prepared: dict[Any, Any] = field(default_factory=dict)


class Coordinates(NamedTuple):
    """Positions from one real array per spatial axis, strided as the plan says.

    With `grid`, the position on axis `a` is ``(value + 1) * grid[a][0] + grid[a][1]`` in float64,
    unfused and snapped; and the gradient is laid out ``(items, *points, reversed axes)``. Without,
    it is ``(axes, *points)``.
    """

    arrays: tuple[Array, ...]
    grid: tuple[tuple[float, float], ...] | None = None


class Matrices(NamedTuple):
    """Positions from ``([items,] d or d + 1, d + 1)`` matrices, on the host or the device.

    A row gives ``((m0 * i0 + m1 * i1) + m2 * i2) + m3`` in float64, unfused. The last row of a
    square matrix divides the others. The position is then snapped.
    """

    array: Array


Positions = Coordinates | Matrices


class Prefilter(NamedTuple):
    """The spline's linear system along the middle axis of a C-ordered (outer, length, inner) array.

    Row `i` of the system uses row ``min(i, h) + max(i - (length - 1 - h), 0)`` of `factors` if that
    has ``2 * h + 1 < length`` rows, else row `i`. With its columns (scale, below, above, cyclic):

    1. add ``bias[k % 2]`` to ``x[0]``, then to ``x[-1]``, where `k` is the inner index;
    2. upwards, ``x[i] = scale * x[i] - below * x[i - 1]``;
    3. downwards, ``x[i] -= above * x[i + 1]``;
    4. if `cyclic`, ``x[i] += cyclic * (x[0] - x[-1])``, with the ends as step 3 left them.
    """

    outer: int
    length: int
    inner: int
    dtype: DType  # float32 or float64
    factors: Floats
    bias: tuple[float, float]
    cyclic: bool


class Regions(NamedTuple):
    """How boxes are sampled: as roi_align if `averages`, else as roi_warping."""

    averages: bool
    spatial_scale: float
    round_corners: bool = False
    sampling_ratio: int = 0  # 0 adapts to the box
    aligned: bool = False


class Backend(Protocol):
    detects_piles: bool  # else it scatters only into float64, and only into whole images
    spline_scale: float  # what it expects a spline's coefficients to be multiplied by

    def empty(self, shape: Shape, dtype: DType) -> Array:
        """A new C-ordered array, or MemoryError."""

    def address(self, array: Array) -> int:
        """Where the element at index zero lies."""

    def zero(self, target: Array) -> None: ...

    def view(self, array: Array, offset: int, shape: Shape, strides: Shape, dtype: DType) -> Array:
        """The same memory, from `offset` bytes after the element at index zero."""

    def resample(self, plan: Separable, source: Array, target: Array) -> int: ...

    def shift(self, source: Array, target: Array, ksize: Shape, dilate: Shape) -> None:
        """The arrays differ in byte order at most. No dilation exceeds its axis's length."""

    def assemble(self, source: Array, target: Array, ksize: int, adjoint: bool) -> None: ...

    def prefilter(self, plan: Prefilter, array: Array) -> int:
        """Works in place."""

    def gather_points(
        self, plan: Points, image: Array, positions: Positions, values: Array, fill: complex
    ) -> int:
        """`fill` is a Python int for integer values, and exact."""

    def scatter_points(
        self, plan: Points, image: Array, rows: range, positions: Positions, values: Array
    ) -> int:
        """Writes `image`: C-ordered, aligned, native, and float32 or float64.

        It holds only `rows` of the first spatial axis that is longer than 1.
        """

    def differentiate_points(
        self,
        plan: Points,
        image: Array,
        positions: Positions,
        values: Array,
        fill: complex,
        gradient: Array,
    ) -> int:
        """Writes `gradient`: C-ordered, aligned, native, and float32 or float64."""

    def gather_regions(
        self, rule: Regions, image: Array, rois: Array, values: Array, in_float64: bool
    ) -> int:
        """`rois` is real, with any strides; on the host it has been checked."""

    def scatter_regions(
        self, rule: Regions, image: Array, height: int, rows: range, rois: Array, values: Array
    ) -> int:
        """Writes `image`, which is as in scatter_points, and holds `rows` of `height`."""

    def differentiate_regions(
        self,
        rule: Regions,
        image: Array,
        rois: Array,
        values: Array,
        gradient: Array,
        in_float64: bool,
    ) -> int:
        """Writes `gradient`, which is as in differentiate_points."""

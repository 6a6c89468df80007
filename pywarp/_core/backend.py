"""What the engines ask of a back end.

A back end validates nothing, and makes its own plans. Targets are never empty and never overlap an
input, and are overwritten whole. Strides are of any sign and alignment. A source and its target
are both real or both complex.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from .check import Shape
from .dtypes import DType
from .methods import Floats
from .specs import Points, Pooling, Scaling

Array = Any  # a NumPy or a CuPy array
Arrays = tuple[Array, ...]
Allocator = Callable[[int], tuple[int, Any]]  # from bytes to an address and what keeps it alive

# A float32 sum of n equal terms errs by 2.3e-8 * n of their total at most, and 1e-5 is promised.
MOST_FLOAT32_TERMS = 432
# A back end cuts a longer axis into pieces, and is never given one output with more taps.
TAPS_PER_TABLE = 2**16

# The flags that a pass returns. A GPU cannot report, so its kernels avoid both.
OVERFLOWED = 1  # some operation did, perhaps only in a spare lane
PILED = 2  # too many terms fall on one pixel for float32, and the target holds nothing of use


class Part(NamedTuple):
    """On one axis: the lengths of the whole source and target, and where those at hand begin."""

    source_length: int
    target_length: int
    source_start: int = 0
    target_start: int = 0


Parts = dict[int, Part]  # by axis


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

    def resample(
        self,
        scaling: Scaling,
        adjoint: bool,
        source: Array,
        target: Array,
        parts: Parts | None,
        in_float64: bool,
    ) -> int:
        """Scales the axes of `parts`, or else those whose lengths differ."""

    def shift(self, source: Array, target: Array, ksize: Shape, dilate: Shape) -> None:
        """The arrays differ in byte order at most."""

    def assemble(self, source: Array, target: Array, ksize: int, adjoint: bool) -> None: ...

    def prefilter(self, plan: Prefilter, array: Array) -> int:
        """Works in place."""

    def gather_points(
        self, spec: Points, image: Array, geometry: Arrays, values: Array, in_float64: bool
    ) -> int:
        """`geometry` is the matrices, or else an array of coordinates for each spatial axis.

        The arrays, and not the spec, say what the dtypes are.
        """

    def scatter_points(
        self, spec: Points, image: Array, rows: range, geometry: Arrays, values: Array
    ) -> int:
        """Writes `image`: C-ordered, aligned, native, and float32 or float64.

        It holds only `rows` of the first spatial axis that is longer than 1.
        """

    def differentiate_points(
        self,
        spec: Points,
        image: Array,
        geometry: Arrays,
        values: Array,
        gradient: Array,
        in_float64: bool,
    ) -> int:
        """Writes `gradient`: C-ordered, aligned, native, and float32 or float64.

        It is laid out as the grid or the matrices are, or else as ``(axes, *points)``.
        """

    def gather_regions(
        self, rule: Pooling, image: Array, rois: Array, values: Array, in_float64: bool
    ) -> int:
        """`rois` is real, with any strides; on the host it has been checked."""

    def scatter_regions(
        self, rule: Pooling, image: Array, height: int, rows: range, rois: Array, values: Array
    ) -> int:
        """Writes `image`, which is as in scatter_points, and holds `rows` of `height`."""

    def differentiate_regions(
        self,
        rule: Pooling,
        image: Array,
        rois: Array,
        values: Array,
        gradient: Array,
        in_float64: bool,
    ) -> int:
        """Writes `gradient`, which is as in differentiate_points."""

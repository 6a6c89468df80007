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
from .fills import Fill
from .records import Record
from .specs import Points, Pooling, Scaling
from .splines import System

Array = Any  # a NumPy or a CuPy array
Arrays = tuple[Array, ...]
Shortcut = Callable[..., int]  # see _cpu/common/recent.pyx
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


class Backend(Protocol):
    detects_piles: bool  # else it scatters only into float64, and only into whole images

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

    def prefilter(
        self, systems: dict[int, System], source: Array, target: Array, fill: Fill, for_points: bool
    ) -> int:
        """Solves a system on each of some axes, into a `target` that is as in scatter_points.

        That may be `source` itself. Coefficients `for_points` may be on the back end's own scale.
        """

    def gather_points(
        self, spec: Points, image: Array, geometry: Arrays, values: Array, in_float64: bool
    ) -> int:
        """`geometry` is any coordinates or field, an array to a spatial axis; then any matrices.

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
        by_matrix: bool,
        in_float64: bool,
    ) -> int:
        """Writes each item's `gradient`: C-ordered, aligned, native, and float32 or float64.

        It is laid out as a grid or a matrix is, or else as ``(axes, *points)``.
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

    def run_footprints(self, kind: int, plan: Record, arrays: dict[int, Array]) -> None:
        """A pass of _core/footprints. This gives `plan` the addresses and formats of `arrays`.

        Any that are on the host for a GPU are C-ordered. A scatter's image is as in scatter_points.
        """

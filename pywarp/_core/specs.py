"""A call as a record: all that is known of it from shapes, dtypes and options, without an array.

Each engine has one kind of spec. The same spec serves a call, its adjoint and its gradient.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol

from .boundaries import Boundary
from .check import Shape
from .dtypes import DType
from .fills import Fill
from .methods import AREA, NEAREST, Method

SNAP = 1e-9  # a position this close to an integer is that integer; under a matrix, a half too

# These follow the enums of the back ends.
CENTRES, CORNERS, FLOOR = range(3)
LISTED, GRID, FIELD, AFFINE, PROJECTIVE = range(5)
TIES_UP, TIES_AWAY, TIES_EVEN = range(3)


class Shaped(Protocol):
    """An array, or what stands for one."""

    @property
    def shape(self) -> Shape: ...

    @property
    def dtype(self) -> DType: ...


class Abstract(NamedTuple):
    """An array that is not at hand."""

    shape: Shape
    dtype: DType


class Scaling(NamedTuple):
    """How an axis goes from `n` to `m` pixels.

    Output `i` lies at ``(i + 0.5) * n / m - 0.5`` with CENTRES, at ``i * (n - 1) / (m - 1)`` with
    CORNERS, and in pixel ``i * n // m`` with FLOOR.
    """

    method: Method
    antialias: bool
    alignment: int

    @property
    def of_means(self) -> Scaling:
        """With "area" for "sum"."""
        return self._replace(method=AREA) if self.method.sums else self


UNSCALED = Scaling(NEAREST, False, CENTRES)


class Resizing(NamedTuple):
    """The separable engine's spec. It scales every axis on which the shapes differ."""

    input_shape: Shape
    shape: Shape
    dtype: DType
    scaling: Scaling

    @property
    def method(self) -> Method:
        return self.scaling.method


class Sampling(NamedTuple):
    """The interpolant. If its method is prefiltered, the back end's image holds coefficients."""

    method: Method
    boundaries: tuple[Boundary, ...]  # one for each spatial axis
    derivative: Shape  # likewise, an order
    ties: int = TIES_UP  # for one tap


class Positions(NamedTuple):
    """Where positions come from. Their arrays are the call's geometry, and travel beside it.

    LISTED
        An array for each spatial axis, broadcast together to ``([items,] *points)``; or one
        ``([items,] axes, *points)`` array.
    GRID
        One ``(items, *points, reversed axes)`` array, in which -1 and 1 are the image's edges, or
        if `is_aligned` the centres of its first and last pixels.
    FIELD
        One ``([items,] axes, *points)`` array, which is added to the output's index; then perhaps
        matrices as below, which take that sum.
    AFFINE, PROJECTIVE
        One ``([items,] d or d + 1, d + 1)`` array, on the host or the device. A row gives
        ``((m0 * i0 + m1 * i1) + m2 * i2) + m3``, and the last row of a square one divides.

    The arithmetic is float64 and unfused, and the position is then snapped. With a `snap` of 0 it
    is SciPy's: a row starts from `m3`, and the nearest pixel is ``floor(position + 0.5)`` even
    where that sum is rounded.
    """

    kind: int
    per_item: bool = False  # axis 0 of the values has positions of its own; the image's may be 1
    is_stacked: bool = False  # listed, in one array
    is_aligned: bool = False
    # Under a matrix, for each axis: what is added to the output's index first, and (on the CPU)
    # what is taken from the position last.
    origins: tuple[tuple[float, int], ...] = ()
    snap: float = SNAP
    is_traced: bool = False  # so a matrix that is not finite has no positions, and is not refused


class Points(NamedTuple):
    """The points engine's spec. It pairs an image with its values at some points."""

    input_shape: Shape
    shape: Shape
    dtype: DType
    axes: Shape  # the image's one to three spatial axes
    point_axes: Shape  # where the axes of the points stand in the values
    positions: Positions
    sampling: Sampling
    fill: Fill = 0  # a Python int is exact; a float is rounded as any other value is
    fills_undefined: bool | None = None  # else such a point is NaN; by default, for integers
    rounds_away: bool = False  # halves, in integer values; and a bool is true only from 1 on

    @property
    def method(self) -> Method:
        return self.sampling.method

    @property
    def items(self) -> Shape:
        """Their number, or nothing if all share their positions."""
        return self.shape[: self.positions.per_item]

    @property
    def grid(self) -> tuple[tuple[float, float], ...]:
        """For each axis of a GRID, a and b of the position ``(value + 1) * a + b``."""
        aligned, lengths = self.positions.is_aligned, [self.input_shape[a] for a in self.axes]
        return tuple([((n - aligned) / 2, 0.0 if aligned else -0.5) for n in lengths])


class Missing(NamedTuple):
    """What resize, sample, warp and deform do about missing pixels and labels."""

    weighs: bool  # pixels and outputs may be missing; else the outside is the fill
    fill: Fill  # then of a missing output
    nodata: complex | None = None
    min_valid: float = 0.5
    labels: bool = False
    weight_scale: float = 1  # a power of two that the engine multiplies the weights by


class Filtering(NamedTuple):
    """The prefilter's spec."""

    input_shape: Shape
    shape: Shape
    dtype: DType
    axes: Shape  # any number
    sampling: Sampling
    fill: Fill = 0


class Pooling(NamedTuple):
    """How boxes are sampled: as roi_align if `averages`, else as roi_warping."""

    averages: bool
    spatial_scale: float
    round_corners: bool = False
    sampling_ratio: int = 0  # 0 adapts to the box
    aligned: bool = False
    corner: int = 0  # if not 0, values are derivatives by this column of the scaled boxes
    is_traced: bool = False  # so a bad box gives NaN, and is not refused


class Regions(NamedTuple):
    """The regions engine's spec."""

    input_shape: Shape
    shape: Shape
    dtype: DType
    pooling: Pooling


class Blocks(NamedTuple):
    """The blocks engine's spec: shift, or without `dilate` assemble_2d."""

    input_shape: Shape
    shape: Shape
    dtype: DType
    ksize: Shape
    dilate: Shape | None = None


Spec = Resizing | Points | Filtering | Regions | Blocks

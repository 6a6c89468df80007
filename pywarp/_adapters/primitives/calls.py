"""The primitives. Each takes a `Call`, which says what to do, and `Operands`.

APPLY
    The operator on `x`.
ADJOINT
    Its adjoint on `gy`.
GRADIENT
    The gradient by one geometry, from `x` and `gy`.
WEIGH
    The operator where outputs may be missing: the values, the coverage, and which are missing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ..._core import dtypes
from ..._core.dtypes import DType
from ..._core.specs import AFFINE, FIELD, LISTED, Abstract, Filtering, Missing, Points, Shaped
from ..._ops.table import OPERATORS, EngineWithGeometry, Operator

APPLY, ADJOINT, GRADIENT, WEIGH = KINDS = "apply", "adjoint", "gradient", "weigh"
X, GY, FILL, WEIGHTS = 0, 1, 5, 6  # places in Operands
GEOMETRY = range(2, 5)


class Operands(NamedTuple):
    """Arrays, or None. `fill` and `weights` have as many axes as `x`."""

    x: Any = None
    gy: Any = None
    first: Any = None  # this and the next two are the geometry
    second: Any = None
    third: Any = None
    fill: Any = None  # in place of the call's own
    weights: Any = None

    @property
    def geometry(self) -> tuple[Any, ...]:
        return self[2 : 5 - (self[2] is None) - (self[3] is None) - (self[4] is None)]

    @property
    def source(self) -> Any:
        """The one on whose device the call runs."""
        return self.x if self.gy is None else self.gy


class Call(NamedTuple):
    name: str  # of the operator
    spec: Any
    missing: Missing | None = None
    by: int = 0  # which geometry a GRADIENT is by
    is_channels_last: bool = False  # the image, and so any result of 4 or 5 axes but a gradient
    is_rounded_unasked: bool = False  # to an integer type, which would drop a gradient

    @property
    def operator(self) -> Operator:
        return OPERATORS[self.name]

    @property
    def engine(self) -> EngineWithGeometry:
        return cast(EngineWithGeometry, OPERATORS[self.name].engine)

    @property
    def has_separate_coords(self) -> bool:
        positions = self.spec.positions if type(self.spec) is Points else None
        return positions is not None and positions.kind == LISTED and not positions.is_stacked

    def geometry_names(self, count: int) -> tuple[str, ...]:
        if self.name == "sample" and self.has_separate_coords:
            return tuple(f"coords[{a}]" for a in range(count))
        return self.operator.geometry[:count]

    def changed(self, **fields: Any) -> Call:
        return self._replace(spec=self.spec._replace(**fields))

    def linear_part(self, dtype: DType) -> Call:
        """With no fill and nothing missing, and a result of `dtype`. An undefined point is 0."""
        fields: dict[str, Any] = {"dtype": dtype}
        if type(self.spec) is Points:
            fields.update(fill=0, fills_undefined=True)
        elif type(self.spec) is Filtering:
            fields.update(fill=0)
        return Call(self.name, self.spec._replace(**fields), None, 0, self.is_channels_last)


def results(kind: str, call: Call, source: DType, geometry: Sequence[Shaped]) -> list[Abstract]:
    """`source` is the dtype of `Operands.source`."""
    spec = call.spec
    if kind == ADJOINT:
        return [Abstract(spec.input_shape, source)]
    if kind == GRADIENT:
        return [call.engine.gradient_like(spec, geometry, call.by)]
    more = [dtypes.arithmetic(source, spec.dtype), np.dtype(bool)] if kind == WEIGH else []
    return [Abstract(spec.shape, dtype) for dtype in (spec.dtype, *more)]


def is_channels_last(kind: str, call: Call, ndim: int) -> bool:
    """Of a primitive's first result."""
    return call.is_channels_last and kind != GRADIENT and ndim in (4, 5)


def has_matrix(spec: Points, geometry: Sequence[Any]) -> bool:
    """If so, it is the last of the geometry."""
    return spec.positions.kind >= AFFINE or (spec.positions.kind == FIELD and len(geometry) > 1)

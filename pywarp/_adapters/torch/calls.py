"""From the arguments of a public function to a spec, and its three passes on tensors."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor

from ..._core import dtypes
from ..._core.backend import Array, Arrays, Backend
from ..._core.specs import Points, Resizing
from ..._engines import arrays, points
from ..._ops.table import OPERATORS, EngineWithGeometry, Operator
from . import tensors

_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def _is_channels_last(tensor: Tensor) -> bool:
    if tensor.is_contiguous() or tensor.ndim not in _CHANNELS_LAST:
        return False
    return tensor.is_contiguous(memory_format=_CHANNELS_LAST[tensor.ndim])


@dataclasses.dataclass(frozen=True)
class Call:
    """Everything about a call but its tensors. Not a tuple, which torch.func would take apart."""

    operator: Operator
    spec: Any
    names: tuple[str, ...]  # of the geometry tensors
    by: int = 0  # which of them `gradient` is by

    def changed(self, **fields: Any) -> Call:
        return Call(self.operator, self.spec._replace(**fields), self.names)

    def differentiating(self, by: int) -> Call:
        return Call(self.operator, self.spec, self.names, by)

    def linear_part(self, dtype: torch.dtype) -> Call:
        """With no fill, and a result of `dtype`."""
        own = tensors.numpy_dtype("dtype", dtype)
        return self.changed(dtype=own, **({"fill": 0} if hasattr(self.spec, "fill") else {}))

    def probe(self) -> Call:
        engine = cast(EngineWithGeometry, self.operator.engine)
        return Call(self.operator, engine.probe(self.spec), self.names)

    def _adopted(self, backend: Backend, geometry: Arrays) -> Arrays:
        pairs = zip(self.names, geometry, strict=True)
        return tuple([self.operator.adopt(backend, name, array) for name, array in pairs])

    def linear(self, adjoint: bool, source: Tensor, geometry: Sequence[Tensor]) -> Tensor:
        """The operator or its adjoint. A resized tensor stays channels-last."""
        spec, engine = self.spec, self.operator.engine
        order = None
        if type(spec) is Resizing and _is_channels_last(source):
            order = (0, *range(2, source.ndim), 1)
            shapes = (tuple(shape[a] for a in order) for shape in (spec.input_shape, spec.shape))
            spec = Resizing(next(shapes), next(shapes), spec.dtype, spec.scaling)

        def on_arrays(array: Array, *rest: Array) -> Array:
            backend, array = arrays.first(self.operator.image, array, dtypes.NUMERIC)
            run = engine.adjoint if adjoint else engine.apply
            if order is None:
                return run(backend, spec, array, self._adopted(backend, rest), None)
            result = run(backend, spec, array.transpose(order), (), None)
            return result.transpose(tuple(map(order.index, range(len(order)))))

        return tensors.run(on_arrays, source, *geometry)

    def gradient(self, gy: Tensor, x: Tensor, geometry: Sequence[Tensor]) -> Tensor:
        def on_arrays(values: Array, image: Array, *rest: Array) -> Array:
            backend, values = arrays.first("gy", values, dtypes.INEXACT)
            engine, adopted = (
                cast(EngineWithGeometry, self.operator.engine),
                self._adopted(backend, rest),
            )
            return engine.gradient(backend, self.spec, values, image, adopted, None, self.by)

        return tensors.run(on_arrays, gy, x, *geometry)


def checked(
    name: str, x: Any, geometry: Sequence[Any], options: dict[str, Any]
) -> tuple[Call, list[Tensor]]:
    """The call of an operator, and its geometry as tensors."""
    operator = OPERATORS[name]
    image = tensors.abstract(operator.image, tensors.checked(operator.image, x), operator.family)
    names = operator.geometry[: len(geometry)]
    if names == ("rois",) and x.ndim:
        geometry = [tensors.boxes(geometry[0], x.shape[0])]
    if is_listed := names == ("coords",) and isinstance(geometry[0], tuple | list):
        geometry = geometry[0]
        names = tuple(f"coords[{axis}]" for axis in range(len(geometry)))
    inputs = [tensors.geometry(*pair) for pair in zip(names, geometry, strict=True)]
    given = [tensors.abstract(*pair, dtypes.REAL) for pair in zip(names, inputs, strict=True)]
    options = {key: tensors.option(key, value) for key, value in options.items()}
    if "dtype" in options:
        options["dtype"] = tensors.numpy_dtype("dtype", options["dtype"])
    spec = operator.spec(image, *([tuple(given)] if is_listed else given), **options)
    if (
        isinstance(spec, Points)
        and torch.is_grad_enabled()
        and any(t.requires_grad for t in inputs)
    ):
        points.expect_slopes(spec)
    return Call(operator, spec, names), inputs

"""The class of what linear_operator returns. Importing it imports SciPy."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator

from .._core import dtypes
from .._core.backend import Array, Arrays
from .._core.check import Shape
from .._core.dtypes import DType
from .._core.errors import unmet
from .._core.specs import Missing, Points
from .._engines import missing
from .._engines.arrays import HOST
from .._ops.table import Operator


class _Map(NamedTuple):
    function: Callable[[Array], Array]
    input_shape: Shape


class Flattened(LinearOperator):  # type: ignore[misc]
    """`remake` is a public function and its arguments that give it. A pickle holds only those."""

    def __init__(
        self,
        forward: _Map,
        backward: _Map,
        dtype: DType,
        takes_complex: bool,
        remake: tuple[Callable[..., Any], tuple[Any, ...]],
    ) -> None:
        self.input_shape, self.output_shape = forward.input_shape, backward.input_shape
        super().__init__(dtype, (math.prod(self.output_shape), math.prod(self.input_shape)))
        self._forward, self._backward = forward, backward
        self._takes_complex, self._remake = takes_complex, remake

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return self._remake

    def _adjoint(self) -> Flattened:
        remake = getattr, (self, "H")
        return Flattened(self._backward, self._forward, self.dtype, self._takes_complex, remake)

    _transpose = _adjoint  # every weight is real

    def _matvec(self, vectors: Array) -> Array:
        return self._product(*self._forward, self.shape[0], vectors)

    def _rmatvec(self, vectors: Array) -> Array:
        return self._product(*self._backward, self.shape[1], vectors)

    def _product(
        self, function: Callable[[Array], Array], shape: Shape, rows: int, vectors: Array
    ) -> Array:
        """Apply `function` to each flat vector, promoting as a matrix of its dtype would."""
        vectors = np.asarray(vectors, np.promote_types(vectors.dtype, self.dtype))
        if vectors.dtype.type not in dtypes.INEXACT[0]:
            raise unmet(f"vectors of {dtypes.INEXACT[1]}", vectors.dtype, within="linear_operator")

        def one(vector: Array) -> Array:
            array = vector.reshape(shape)
            if self._takes_complex or array.dtype.kind != "c":
                return function(array).ravel()
            product = function(array.real).astype(array.dtype)
            product.imag = function(array.imag)
            return product.ravel()

        if vectors.ndim == 1 or vectors.shape[-1] != math.prod(shape):  # a vector, or a column
            return one(vectors)
        products = np.empty((*vectors.shape[:-1], rows), vectors.dtype)  # SciPy 1.18 passes stacks
        for index in np.ndindex(vectors.shape[:-1]):
            products[index] = one(vectors[index])
        return products


def flattened(
    operator: Operator,
    spec: Any,
    geometry: Arrays,
    weighing: tuple[Missing, Array | None] | None,
    dtype: DType,
    remake: Callable[[], Any],
) -> Flattened:
    if isinstance(spec, Points):  # an undefined point is then a row of zeros
        spec = spec._replace(fills_undefined=True)

    def forward(x: Array) -> Array:
        own = spec._replace(dtype=x.dtype)
        if weighing:
            return missing.apply(
                HOST, own, weighing[0], x, weighing[1], None, geometry, None
            ).values
        return operator.engine.apply(HOST, own, x, geometry, None)

    def backward(gy: Array) -> Array:
        if weighing:
            return missing.adjoint(HOST, spec, weighing[0], gy, weighing[1], geometry, None)
        return operator.engine.adjoint(HOST, spec, gy, geometry, None)

    maps = _Map(forward, spec.input_shape), _Map(backward, spec.shape)
    return Flattened(*maps, dtype, np.complex128 in operator.family[0], (remake, ()))

"""What the shared rules ask of PyTorch or JAX."""

from __future__ import annotations

import abc
from typing import Any

import numpy as np

from ..._core import dtypes
from ..._core.backend import Array
from ..._core.check import Shape
from ..._core.dtypes import DType
from ..._core.specs import Abstract
from ..._engines import arrays
from .calls import Call, Operands

Tensor = Any  # the framework's array


class Framework(abc.ABC):
    xp: Any  # its namespace, for the functions that both spell as NumPy does

    @abc.abstractmethod
    def bind(self, kind: str, call: Call, operands: Operands) -> Any:
        """Run a primitive, so that the framework's transforms see it."""

    @abc.abstractmethod
    def own(self, name: str, value: Any) -> Tensor | None:
        """`value` as one of the framework's arrays, or None if it is something else."""

    @abc.abstractmethod
    def image(self, name: str, value: Any) -> Tensor: ...

    @abc.abstractmethod
    def from_host(self, array: Array) -> Tensor: ...

    @abc.abstractmethod
    def on_host(self, tensor: Tensor) -> Array | None:
        """A NumPy view, unless it is traced or on a GPU."""

    @abc.abstractmethod
    def option(self, name: str, value: Any) -> Any:
        """An argument that is no operand, as pywarp's own functions take it."""

    @abc.abstractmethod
    def is_bfloat16(self, dtype: Any) -> bool:
        """Of the argument `dtype`."""

    @abc.abstractmethod
    def dtype_of(self, tensor: Tensor) -> DType: ...

    @abc.abstractmethod
    def cast(self, tensor: Tensor, dtype: DType, beside: Tensor | None = None) -> Tensor:
        """And moved to the device of `beside`."""

    @abc.abstractmethod
    def arange(self, length: int, like: Tensor) -> Tensor: ...

    @abc.abstractmethod
    def detach(self, tensor: Tensor) -> Tensor: ...

    def expect_constant(self, name: str, tensor: Tensor) -> None:  # noqa: B027
        """Refuses one that has a derivative, which reading it would lose."""

    def available(self, dtype: DType) -> DType:
        """What the framework has in place of a dtype."""
        return dtype

    def is_channels_last(self, tensor: Tensor) -> bool:
        return False

    @property
    def wide(self) -> DType:
        return self.available(dtypes.FLOAT64)

    def abstract(self, tensor: Tensor) -> Abstract:
        return Abstract(tuple(tensor.shape), self.dtype_of(tensor))

    def operand(self, name: str, value: Any) -> Tensor:
        """Geometry or weights, which may also be constants such as lists."""
        tensor = self.own(name, value)
        if tensor is None:
            array = arrays.beside(arrays.HOST, name, value, dtypes.REAL)
            return self.from_host(np.array(array, array.dtype.name))
        return self.cast(tensor, dtypes.FLOAT32) if tensor.dtype == self.xp.bfloat16 else tensor

    def full(self, shape: Shape, value: float, dtype: DType, beside: Tensor) -> Tensor:
        number = self.cast(self.arange(1, beside), dtype)[0] + value
        return self.xp.broadcast_to(number, shape)

    def sum_to(self, tensor: Tensor, shape: Shape) -> Tensor:
        """The adjoint of broadcasting."""
        extra = tensor.ndim - len(shape)
        axes = [a for a, n in enumerate(shape, extra) if type(n) is int and n == 1]
        axes = [*range(extra), *axes]
        return (tensor.sum(tuple(axes)) if axes else tensor).reshape(shape)

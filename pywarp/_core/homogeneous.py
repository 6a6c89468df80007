"""Checks and completes the square matrices that pywarp.matrices works with."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import dtypes, foreign
from .check import Shape
from .errors import unmet
from .methods import Floats


@np.errstate(over="ignore")
def finite(name: str, value: Any) -> Floats:
    array = foreign.as_array(name, value)
    dtypes.expect_family(f"{name}.dtype", array.dtype, dtypes.REAL)
    numbers = array.astype(np.float64)
    if not np.isfinite(numbers).all():
        raise unmet(f"{name} is finite", numbers[~np.isfinite(numbers)][0])
    return numbers


def tidied(matrix: Any) -> Floats:
    """As a result: C-ordered, with no -0.0."""
    return np.add(finite("the result", matrix), 0.0, order="C")


def of(linear: Floats, shift: Any) -> Floats:
    rank = linear.shape[-1]
    matrix = np.zeros((*linear.shape[:-2], rank + 1, rank + 1))
    matrix[..., :rank, :rank], matrix[..., :rank, rank], matrix[..., rank, rank] = linear, shift, 1
    return tidied(matrix)


def square(
    name: str, value: Any, ranks: Shape = (1, 2, 3), stacks: bool = False, projects: bool = True
) -> Floats:
    """An affine matrix gets its last row."""
    matrix = finite(name, value)
    shapes = [(d + k, d + 1) for d in ranks for k in range(1 + projects)]
    if matrix.shape[-2:] not in shapes or matrix.ndim > 2 + stacks:
        raise unmet(f"{name}.shape in {tuple(shapes)}" + stacks * ", or a stack", matrix.shape)
    return matrix if matrix.shape[-2] == matrix.shape[-1] else of(matrix[..., :-1], matrix[..., -1])


@np.errstate(all="ignore")
def regular(name: str, value: Any, *args: Any, **kwargs: Any) -> Floats:
    """As `square`, for a matrix that has an inverse."""
    matrix = square(name, value, *args, **kwargs)
    try:
        # Bauer's condition number, which neither the units nor a far origin change.
        condition = abs(np.linalg.eigvals(abs(np.linalg.inv(matrix)) @ abs(matrix)))
    except np.linalg.LinAlgError:
        condition = np.array(np.inf)
    if not (condition < 1e14).all():
        raise unmet(f"{name} has an inverse", "it is singular")
    return matrix

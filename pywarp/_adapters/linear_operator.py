"""Any operator and its adjoint as a SciPy LinearOperator."""

from __future__ import annotations

import copy
import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import check, dtypes
from .._core.backend import Array
from .._core.check import Shape, Unmet, public
from .._core.dtypes import DType
from .._ops.table import GRADIENTS, taken_by

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator


def _linear_arguments(f: Callable[..., Array], args: Any, kwargs: Any) -> dict[str, Any]:
    """The arguments after the image, by name, once they are known to leave `f` linear."""
    if not any(f is operator for operator in GRADIENTS):
        raise Unmet(
            "f is one of pywarp's forward functions",
            getattr(f, "__qualname__", repr(f)),
            "pass pywarp.warp, for example; the operator's .H is the adjoint",
        )
    try:
        _, *named = inspect.signature(f).bind(None, *args, **kwargs).arguments.items()
    except TypeError as error:
        raise Unmet(f"the arguments that {f.__name__} takes after the image", error) from None
    arguments = dict(named)
    if arguments.pop("out", None) is not None:
        raise Unmet("no out", "out is given", "solvers keep the vectors that they get back")
    if check.number("fill", arguments.get("fill", 0)) != 0:
        raise Unmet(
            "fill == 0",
            f"{arguments['fill']!r} != 0",
            "any other fill is not linear; subtract f(zeros, fill=fill) from the data",
        )
    return arguments


def _product(
    function: Callable[[Array], Array],
    shape: Shape,
    rows: int,
    dtype: DType,
    takes_complex: bool,
    vectors: Array,
) -> Array:
    """Apply `function` to each flat vector, promoting as a matrix of `dtype` would."""
    vectors = np.asarray(vectors, np.promote_types(vectors.dtype, dtype))

    def one(vector: Array) -> Array:
        array = vector.reshape(shape)
        if takes_complex or array.dtype.kind != "c":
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


@public
def linear_operator(
    f: Callable[..., Array],
    input_shape: Sequence[int],
    *args: Any,
    dtype: Any = np.float64,
    **kwargs: Any,
) -> LinearOperator:
    """Wrap an operator and its exact adjoint for SciPy's solvers.

    Parameters
    ----------
    f : function
        Any of pywarp's forward functions, such as `warp`.
    input_shape : tuple of int
        The whole shape of the image that `f` takes.
    *args, **kwargs
        The arguments of `f` after the image. Arrays among them are copied. `out` and a `fill`
        other than zero are refused.
    dtype : dtype
        The operator's dtype: floating or complex, whichever `f` is.

    Returns
    -------
    scipy.sparse.linalg.LinearOperator
        On arrays flattened in C order: ``matvec`` is `f` and ``rmatvec`` its adjoint. A NaN
        coordinate is a row of zeros.

    Examples
    --------
    >>> from scipy.sparse.linalg import lsqr
    >>> enlarge = pywarp.linear_operator(pywarp.resize, (2,), (4,))
    >>> enlarge @ np.array([4.0, 8.0])
    array([4., 5., 7., 8.])
    >>> lsqr(enlarge, np.array([4.0, 5.0, 7.0, 8.0]))[0].round(6)
    array([4., 8.])
    """
    try:
        from scipy.sparse.linalg import LinearOperator
    except ImportError as error:
        raise ImportError(
            "pywarp.linear_operator needs SciPy, the 'scipy' extra of pywarp-ops. "
            'In a clone of pywarp, run: pip install ".[scipy]"'
        ) from error

    arguments = _linear_arguments(f, args, kwargs)
    shape = check.input_shape(input_shape)
    dtype = dtypes.result(dtypes.FLOAT64, dtypes.FLOAT64, dtype, None)
    dtypes.expect_family("dtype", dtype, dtypes.INEXACT)
    # An image of zeros checks the arguments, and gives NaN just where a position is undefined.
    undefined = np.isnan(f(np.zeros(shape, np.float32), **arguments))
    undefined_rows = np.flatnonzero(undefined)
    arguments = copy.deepcopy(arguments)  # those rows must stay the undefined ones

    def forward(x: Array) -> Array:
        y = f(x, **arguments)
        y.flat[undefined_rows] = 0
        return y

    adjoint, _, takes_complex = GRADIENTS[f]
    backward = functools.partial(adjoint, **taken_by(adjoint, {**arguments, "input_shape": shape}))
    rows, columns = undefined.size, math.prod(shape)
    return LinearOperator(
        (rows, columns),
        matvec=functools.partial(_product, forward, shape, rows, dtype, takes_complex),
        rmatvec=functools.partial(
            _product, backward, undefined.shape, columns, dtype, takes_complex
        ),
        dtype=dtype,
    )

"""Any operator and its adjoint as a SciPy LinearOperator."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from .._core import check, dtypes, fills
from .._core.backend import Array, Arrays
from .._core.check import Shape
from .._core.dtypes import DType
from .._core.errors import public, unmet
from .._core.specs import Abstract, Spec
from .._engines.arrays import HOST
from .._ops import sample
from .._ops.table import OPERATORS, EngineWithGeometry, Operator

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator


def _operator_of(f: Callable[..., Array]) -> Operator:
    for operator in OPERATORS.values():
        if f is operator.function:
            return operator
    raise unmet(
        "f is one of pywarp's forward functions",
        getattr(f, "__qualname__", repr(f)),
        "pass pywarp.warp, for example; the operator's .H is the adjoint",
    )


def _linear_arguments(f: Callable[..., Array], args: Any, kwargs: Any) -> dict[str, Any]:
    """The arguments after the image, by name, once they are known to leave `f` linear."""
    try:
        bound = inspect.signature(f).bind(None, *args, **kwargs)
    except TypeError as error:
        raise unmet(f"the arguments that {f.__name__} takes after the image", error) from None
    bound.apply_defaults()
    _, *named = bound.arguments.items()
    arguments = dict(named)
    if arguments.pop("out", None) is not None:
        raise unmet("no out", "out is given", "solvers keep the vectors that they get back")
    fill = arguments.get("fill", 0)
    if np.any(fills.as_array(fill) if fills.is_array(fill) else check.number("fill", fill)):
        raise unmet(
            "fill == 0",
            f"{fill!r} != 0",
            "any other fill is not linear; subtract f(zeros, fill=fill) from the data",
        )
    return arguments


def _call(operator: Operator, shape: Shape, options: dict[str, Any]) -> tuple[Spec, Arrays]:
    """The geometry is copied, since the rows that are undefined must stay so."""
    if operator.geometry == ("coords",):
        *given, geometry = sample.adopted(HOST, options.pop("coords"))
    else:
        given = [operator.adopt(HOST, name, options.pop(name)) for name in operator.geometry]
        geometry = tuple(given)
    spec = operator.spec(Abstract(shape, dtypes.FLOAT64), *given, **options)
    return spec, tuple(np.array(array) for array in geometry)


def _undefined_rows(operator: Operator, spec: Spec, geometry: Arrays) -> Array:
    if not geometry:
        return np.empty(0, np.intp)
    probe = cast(EngineWithGeometry, operator.engine).probe(spec)
    found = operator.engine.apply(HOST, probe, np.zeros(probe.input_shape, "f"), geometry, None)
    return np.flatnonzero(np.broadcast_to(np.isnan(found), spec.shape))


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
    if vectors.dtype.type not in dtypes.INEXACT[0]:
        raise unmet(f"vectors of {dtypes.INEXACT[1]}", vectors.dtype, within="linear_operator")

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

    operator = _operator_of(f)
    arguments = _linear_arguments(f, args, kwargs)
    shape = check.input_shape(input_shape)
    dtype = dtypes.result(dtypes.FLOAT64, dtypes.FLOAT64, dtype)
    dtypes.expect_family("dtype", dtype, dtypes.INEXACT)
    spec, geometry = _call(operator, shape, arguments)
    undefined_rows = _undefined_rows(operator, spec, geometry)

    def forward(x: Array) -> Array:
        y = operator.engine.apply(HOST, spec._replace(dtype=x.dtype), x, geometry, None)
        y.flat[undefined_rows] = 0
        return y

    def backward(gy: Array) -> Array:
        return operator.engine.adjoint(HOST, spec, gy, geometry, None)

    rows, columns = math.prod(spec.shape), math.prod(shape)
    takes_complex = np.complex128 in operator.family[0]
    return LinearOperator(
        (rows, columns),
        matvec=functools.partial(_product, forward, shape, rows, dtype, takes_complex),
        rmatvec=functools.partial(_product, backward, spec.shape, columns, dtype, takes_complex),
        dtype=dtype,
    )

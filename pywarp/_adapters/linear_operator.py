"""Any operator and its adjoint as a SciPy LinearOperator."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import check, dtypes, fills
from .._core.backend import Array, Arrays
from .._core.check import Shape
from .._core.errors import public, unmet
from .._core.specs import Abstract, Spec
from .._engines.arrays import HOST
from .._ops import missing, sample
from .._ops.table import OPERATORS, Operator

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator

_LINEAR_KEYWORDS = ("weights", "min_valid")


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
    for name, plain in missing.Keywords._field_defaults.items():
        if name not in _LINEAR_KEYWORDS and arguments.pop(name, plain) is not plain:
            raise unmet(f"no {name}", f"{name} is given", "weights keep it linear, and mark holes")
    fill = 0 if arguments.get("fill") is None else arguments["fill"]
    if np.any(fills.as_array(fill) if fills.is_array(fill) else check.number("fill", fill)):
        raise unmet(
            "fill == 0",
            f"{fill!r} != 0",
            "any other fill is not linear; subtract f(zeros, fill=fill) from the data",
        )
    return arguments


def _call(operator: Operator, shape: Shape, options: dict[str, Any]) -> tuple[Spec, Arrays]:
    """Leaves copies in `options`, since the operator must not change with its arguments."""
    names = list(operator.geometry)
    if "field" in names and options["matrix"] is None:
        names.remove("matrix")
    if names == ["coords"]:
        coords, each = sample.adopted(HOST, options["coords"])
        geometry = tuple(map(np.array, each))
        given: list[Any] = [geometry if type(coords) is tuple else geometry[0]]
    else:
        given = [np.array(operator.adopt(HOST, name, options[name])) for name in names]
        geometry = tuple(given)
    options.update(zip(names, given, strict=True))
    rest = {
        name: value for name, value in options.items() if name not in (*names, *_LINEAR_KEYWORDS)
    }
    spec = operator.spec(Abstract(shape, dtypes.FLOAT64), *given, **rest)
    options.update({name: copy.deepcopy(value) for name, value in rest.items()})
    return spec, geometry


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
        The arguments of `f` after the image. Arrays among them are copied. `out`, a `fill`
        other than zero, `nodata`, `return_coverage` and `labels` are refused.
    dtype : dtype
        The operator's dtype: floating or complex, whichever `f` is.

    Returns
    -------
    scipy.sparse.linalg.LinearOperator
        On arrays flattened in C order: ``matvec`` is `f` and ``rmatvec`` its adjoint. A NaN
        coordinate or a missing output is a row of zeros. It has `input_shape` and `output_shape`,
        and can be pickled.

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
        from .flattened import flattened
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
    arguments["dtype"], weighing = dtype, None
    if any(arguments.get(name) is not None for name in _LINEAR_KEYWORDS):
        assert isinstance(spec, missing.Spec)
        weights = copy.deepcopy(missing.checked_weights(HOST, arguments["weights"], spec))
        weighing = missing.weighing(spec, arguments["min_valid"]), weights
        arguments.update(weights=weights, min_valid=weighing[0].min_valid)
    remake = functools.partial(linear_operator, f, shape, **arguments)
    return flattened(operator, spec, geometry, weighing, dtype, remake)

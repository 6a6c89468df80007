"""The keywords for missing data and labels, which resize, sample, warp and deform share."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core import check, dtypes, fills
from .._core.backend import Array, Arrays, Backend
from .._core.check import Shape
from .._core.dtypes import DType
from .._core.errors import InvalidType, unmet
from .._core.fills import Fill
from .._core.specs import Abstract, Filtering, Missing, Points, Resizing, Shaped
from .._engines import arrays, missing, points, separable
from . import sampling

Spec = Points | Resizing
# From the back end, the image and the dtype asked for, to the spec with a fill of 0, its spatial
# axes and the geometry.
Describe = Callable[[Backend, Any, Any], tuple[Spec, Shape, Arrays]]


class Keywords(NamedTuple):
    nodata: Any = None
    weights: Any = None
    min_valid: Any = None
    return_coverage: Any = False
    labels: Any = False


def _refusal(spec: Spec) -> str:
    """What about the call has no meaning here, if anything."""
    if spec.method.is_prefiltered:
        return repr(spec.method.name)
    return "a derivative" if isinstance(spec, Points) and any(spec.sampling.derivative) else ""


def _expect_local(spec: Spec) -> None:
    if refused := _refusal(spec):
        expected = "a local method and no derivative, with missing data or labels"
        raise unmet(expected, refused, 'use "linear" or "cubic", or fill the holes first')


def expect_weights(weights: Shaped, spec: Spec) -> None:
    shape, method = spec.input_shape, spec.method
    if not check.broadcasts(weights.shape, shape):
        hint = "for channels last, pass weights[..., None]" * (weights.shape == shape[:-1])
        raise unmet(f"weights broadcasts to {shape}", weights.shape, hint)
    if weights.dtype.kind != "b" and (method.has_lobes or method.sums):
        hint = "pass weights > 0, and resample the weights themselves linearly"
        raise unmet(f"bool weights for {method.name!r}", weights.dtype, hint)


def expect_usable(weights: Array) -> None:
    if weights.size and weights.dtype.kind in "if":
        with np.errstate(invalid="ignore"):
            extremes = weights.min(), weights.max()
        for extreme in extremes:
            if not 0 <= extreme < math.inf:
                raise unmet("weights are finite and not negative", extreme)


def checked_weights(backend: Backend, value: Any, spec: Spec) -> Array | None:
    if value is None:
        return None
    weights = arrays.beside(backend, "weights", value, dtypes.REAL)
    expect_weights(weights, spec)
    if backend is arrays.HOST:
        expect_usable(weights)
    return weights


def _min_valid(value: Any, spec: Spec) -> float:
    if value is None:
        return 0 if spec.method.sums else 0.5
    share = check.number("min_valid", value)
    if isinstance(share, bool | complex) or not 0 <= share <= 1:
        raise unmet("0 <= min_valid <= 1", repr(value))
    return float(share)


def _blank(nodata: complex | None, dtype: DType) -> Fill:
    """What a missing output holds if no fill is passed."""
    if nodata is None:
        return {"f": math.nan, "c": complex(math.nan, math.nan)}.get(dtype.kind, 0)
    try:
        return check.fill_for(nodata, dtype)
    except InvalidType:
        hint = "pass a fill for the outputs that are missing"
        raise unmet(f"nodata is a value of {dtype.name}", repr(nodata), hint) from None


def _expect_labels(x: Shaped, spec: Spec) -> None:
    if "c" in (x.dtype.kind, spec.dtype.kind):
        raise unmet("real or bool labels", spec.dtype)
    if isinstance(spec, Resizing) and spec.method.taps > 1:
        count = len(separable.changed_axes(spec.input_shape, spec.shape))
        check.expect("the number of axes on which labels are resized", count, "<=", 3)


def with_fill(
    spec: Any, rule: Missing | None, source: DType, axes: Shape, fill: Any
) -> tuple[Any, Missing | None]:
    """Checks a fill for an image of dtype `source`, and puts it where the engine looks for it."""
    shape, is_filter = spec.input_shape, isinstance(spec, Filtering)
    if rule is None:
        filterer = "spline_filter" if is_filter else spec.method.name * spec.method.is_prefiltered
        fill = sampling.checked_fill(fill, spec.dtype, shape, axes, filterer)
        return spec if isinstance(spec, Resizing) else spec._replace(fill=fill), None
    if fill is None:
        return spec, rule._replace(fill=_blank(rule.nodata, spec.dtype) if rule.weighs else 0)
    if not rule.weighs:  # it votes
        fills.checked(fill, dtypes.native(source), shape, axes)
    return spec, rule._replace(fill=fills.checked(fill, spec.dtype, shape, axes))


def described(
    backend: Backend,
    x: Shaped,
    fill: Any,
    dtype: Any,
    given: Keywords,
    describe: Describe,
    mask: Any,
) -> tuple[Spec, Missing | None, Shape, Arrays]:
    """What `describe` gives, with the fill, and a rule if there are missing data or labels."""
    labels = check.flag("labels", given.labels)
    weighs = check.flag("return_coverage", given.return_coverage) or not (
        given.nodata is given.weights is given.min_valid is None
    )
    if labels:  # they are copied, so they take no part in the method's rules for dtypes
        dtype = dtypes.result(x.dtype, x.dtype, dtype)
        spec, axes, geometry = describe(backend, Abstract(x.shape, dtypes.FLOAT64), None)
        spec = spec._replace(dtype=dtype)
    else:
        spec, axes, geometry = describe(backend, x, dtype)
    if not (weighs or labels) and (mask is None or (_refusal(spec) and not mask.any())):
        spec = spec if fill is None else with_fill(spec, None, x.dtype, axes, fill)[0]
        return spec, None, axes, geometry
    _expect_local(spec)
    nodata = None if given.nodata is None else check.number("nodata", given.nodata)
    if labels:
        _expect_labels(x, spec)
    rule = Missing(weighs or mask is not None, 0, nodata, _min_valid(given.min_valid, spec), labels)
    return *with_fill(spec, rule, x.dtype, axes, fill), axes, geometry


def _masked(y: Array, mask: Array, like: Any, out: Any) -> Array:
    if isinstance(out, np.ma.MaskedArray):
        out.mask = mask
        return out
    keeps = isinstance(like, np.ma.MaskedArray) and dtypes.native(like.dtype) == y.dtype
    with np.errstate(over="ignore"):  # NumPy's own default is too large for float16
        return np.ma.MaskedArray(y, mask, fill_value=like.fill_value if keeps else None)


def apply(
    value: Any, method: Any, fill: Any, dtype: Any, given: Keywords, out: Any, describe: Describe
) -> Any:
    """Any forward call, whether or not it turns out to have missing data or labels."""
    labels = check.flag("labels", given.labels)
    backend, x, mask = arrays.first_with_mask("x", value, "nearest" if labels else method)
    dtype = dtypes.requested(dtype, out)
    spec, rule, _, geometry = described(backend, x, fill, dtype, given, describe, mask)
    if rule is None:
        engine: Any = separable if isinstance(spec, Resizing) else points
        y = engine.apply(backend, spec, x, geometry, out)
        return y if mask is None else _masked(y, np.False_, value, out)
    weights, target = checked_weights(backend, given.weights, spec), out
    if mask is not None and isinstance(out, np.ma.MaskedArray):
        check.expect("out.hardmask", out.hardmask, "==", False)
        target = out.data
    covers = bool(given.return_coverage)
    y, coverage, hidden = missing.apply(
        backend, spec, rule, x, weights, mask, geometry, target, covers, mask is not None
    )
    y = y if mask is None else _masked(y, hidden, value, out)
    return (y, coverage) if covers else y


def weighing(spec: Spec, min_valid: Any) -> Missing:
    """The rule under which the operator is linear: a missing output is zero."""
    _expect_local(spec)
    return Missing(True, 0, None, _min_valid(min_valid, spec))


def adjoint(
    backend: Backend,
    spec: Spec,
    gy: Array,
    geometry: Arrays,
    weights: Any,
    min_valid: Any,
    out: Any,
) -> Array:
    if weights is not None or min_valid is not None:
        rule, weights = weighing(spec, min_valid), checked_weights(backend, weights, spec)
        return missing.adjoint(backend, spec, rule, gy, weights, geometry, out)
    if isinstance(spec, Resizing):
        return separable.adjoint(backend, spec, gy, geometry, out)
    return points.adjoint(backend, spec, gy, geometry, out)

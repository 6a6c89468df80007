"""WEIGH as f(w x) / f(w), in steps that can be differentiated. Its values are the engine's own."""

from __future__ import annotations

from ..._core import dtypes
from ..._engines import plans
from .calls import APPLY, Call, Operands
from .framework import Framework, Tensor


def _has_data(fw: Framework, x: Tensor, nodata: complex | None) -> Tensor:
    if (held := plans.held(nodata, fw.dtype_of(x))) is None:
        return True
    return x == x if held != held else x != fw.from_host(held)


def composed(
    fw: Framework, call: Call, operands: Operands, is_missing: Tensor
) -> tuple[Tensor | None, Tensor | None]:
    """The values and the coverage, each None if it has no derivative.

    The two terms of the quotient's derivative nearly cancel on a large background, so this works
    in the widest type that there is.
    """
    assert call.missing
    xp, spec, source = fw.xp, call.spec, fw.dtype_of(operands.x)
    x = fw.cast(operands.x, dtypes.with_parts_of(source, fw.wide))
    is_finite = xp.isfinite(x)
    w = (
        fw.full((), 1, fw.wide, x)
        if operands.weights is None
        else fw.cast(operands.weights, fw.wide)
    )
    # A weight of 0 has a derivative from the right, if its pixel has a value.
    counts = xp.isfinite(w) & ((w > 0) | ((w == 0) & is_finite & (not spec.method.sums)))
    counts = counts & _has_data(fw, operands.x, call.missing.nodata)
    x, w = xp.where(counts, x, 0), xp.where(counts, w, 0)

    geometry = [fw.cast(own, fw.wide) for own in operands.geometry]

    def plain(image: Tensor) -> Tensor:
        own = call.linear_part(fw.dtype_of(image))
        return fw.bind(APPLY, own, Operands(image, None, *geometry))

    has_values = spec.dtype.kind in "fc" and not call.missing.labels
    if spec.method.sums:  # whose weights are bool
        values = xp.where(is_missing, 0, plain(x)) if has_values else None
        return values if values is None else fw.cast(values, spec.dtype), None
    coverage, values = plain(w), None
    if has_values:  # a NaN that is not missing must not reach the other factor's gradient
        total = xp.where(is_missing, 0, plain(xp.where(is_finite, w, fw.detach(w)) * x))
        divisor = xp.where(is_missing, 1, coverage)
        values = total / xp.where(xp.isfinite(total), divisor, fw.detach(divisor))
        values = fw.cast(values, spec.dtype)
    dtype = fw.available(dtypes.arithmetic(source, spec.dtype))
    return values, fw.cast(xp.where(is_missing, 0, coverage), dtype)

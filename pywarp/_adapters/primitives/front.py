"""From the arguments of a public function to a primitive, and back to its result."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core import check, dtypes, fills
from ..._core.specs import Abstract, Points, Regions
from ..._engines import points, regions
from ..._ops import missing, sample
from ..._ops.table import OPERATORS, Operator
from .calls import APPLY, WEIGH, Call, Operands, has_matrix
from .framework import Framework, Tensor


def _in_bfloat16(number: Any) -> Any:
    """A real number, rounded as an image of that type would hold it."""
    if isinstance(number, complex) or not 0 < abs(number) < 2.0**128:
        return number
    mantissa, exponent = np.frexp(float(number))
    return float(np.ldexp(np.rint(mantissa * 2**8), exponent - 8))


def _shaped(fw: Framework, name: str, tensor: Tensor, family: dtypes.Family) -> Abstract:
    shaped = fw.abstract(tensor)
    if shaped.dtype.type not in family[0]:
        dtypes.expect_family(f"{name}.dtype", shaped.dtype, family)
    return shaped


def _geometry(
    fw: Framework, operator: Operator, arguments: dict[str, Any]
) -> tuple[list[Tensor], list[Any]]:
    """Takes it out of `arguments`. Returns it as operands, and as the spec takes it."""
    given = {name: arguments.pop(name) for name in operator.geometry}
    if "field" in given and given["matrix"] is None:
        del given["matrix"]
    coords = given.get("coords")
    if is_listed := isinstance(coords, tuple | list):
        sample.expect_rank(len(coords), coords)
        given = {f"coords[{a}]": own for a, own in enumerate(coords)}
    tensors = [fw.operand(name, value) for name, value in given.items()]
    shaped = [_shaped(fw, *pair, dtypes.REAL) for pair in zip(given, tensors, strict=True)]
    return tensors, [tuple(shaped)] if is_listed else shaped


def _screened(fw: Framework, spec: Any, geometry: list[Tensor]) -> Any:
    """Refuses a bad matrix or box now, if it can be read. Else the call will give NaN."""
    if type(spec) is Regions:
        if (rois := fw.on_host(geometry[0])) is None:
            return spec._replace(pooling=spec.pooling._replace(is_traced=True))
        if type(spec.input_shape[0]) is int:
            regions.expect_boxes(spec, rois)
    elif type(spec) is Points and has_matrix(spec, geometry):
        if (matrix := fw.on_host(geometry[-1])) is None:
            return spec._replace(positions=spec.positions._replace(is_traced=True))
        points.expect_finite(matrix)
    return spec


def _weights(fw: Framework, weights: Tensor, spec: Any) -> Tensor:
    shaped = _shaped(fw, "weights", weights, dtypes.REAL)
    missing.expect_weights(shaped, spec)
    if (array := fw.on_host(weights)) is not None:
        missing.expect_usable(array)
    return weights.reshape((1,) * (len(spec.input_shape) - weights.ndim) + shaped.shape)


def _traced_fill(fw: Framework, arguments: dict[str, Any]) -> Tensor | None:
    """Leaves in `arguments` a fill that is known now, and returns any other."""
    if fw.own("fill", arguments["fill"]) is None:
        return None
    fill = fw.operand("fill", arguments["fill"])
    known = fw.on_host(fill)
    arguments["fill"] = 0 if known is None else known
    if known is None:
        return fill
    fw.expect_constant("fill", fill)
    return None


def _without_colour(fw: Framework, call: Call) -> tuple[Call, Tensor | None]:
    """A call holds only a number; a colour is an operand."""
    colour = getattr(call.missing or call.spec, "fill", 0)
    if not isinstance(colour, np.ndarray):
        return call, None
    call = (
        call._replace(missing=call.missing._replace(fill=0))
        if call.missing
        else call.changed(fill=0)
    )
    return call, fw.from_host(colour)


def run(fw: Framework, name: str, arguments: dict[str, Any]) -> Any:
    """`arguments` are all those of the public function, by name. They are used up."""
    operator, bfloat16 = OPERATORS[name], fw.xp.bfloat16
    x = fw.image(operator.image, arguments.pop(operator.image))
    is_channels_last, dtype = fw.is_channels_last(x), arguments.get("dtype")
    narrows = x.dtype == bfloat16 if dtype is None else fw.is_bfloat16(dtype)
    if narrows and dtype is not None:
        arguments["dtype"] = dtypes.FLOAT32
    geometry, given = _geometry(fw, operator, arguments)
    fill = _traced_fill(fw, arguments) if "fill" in arguments else None
    weights = arguments.pop("weights", None)
    options = {key: fw.option(key, value) for key, value in arguments.items()}
    if "labels" in options:
        options["weights"] = weights = None if weights is None else fw.operand("weights", weights)
    if x.dtype == bfloat16:
        x = fw.cast(x, dtypes.FLOAT32)
        if options.get("nodata") is not None:
            options["nodata"] = _in_bfloat16(check.number("nodata", options["nodata"]))
    image = _shaped(fw, operator.image, x, operator.family)
    spec, rule, axes = operator.described(image, given, options)
    if (available := fw.available(spec.dtype)) != spec.dtype:
        spec, rule, axes = operator.described(image, given, options | {"dtype": available})
    check.expect_ndim(spec.shape)
    is_rounded = spec.dtype.kind in "iu" and dtype is None and spec.method.taps > 1
    call = Call(name, _screened(fw, spec, geometry), rule, 0, is_channels_last, is_rounded)
    if fill is None:
        call, fill = _without_colour(fw, call)
    else:
        fill = fill.reshape(fills.colour_shape(tuple(fill.shape), image.shape, axes))
    weights = None if weights is None else _weights(fw, weights, spec)
    operands = Operands._make([x, None, *geometry, *[None] * (3 - len(geometry)), fill, weights])
    if rule is None or not rule.weighs:
        y = fw.bind(APPLY, call, operands)
    else:
        y, coverage, _ = fw.bind(WEIGH, call, operands)
    y = fw.cast(y, bfloat16) if narrows else y
    return (y, coverage) if options.get("return_coverage") else y

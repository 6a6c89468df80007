"""From the arguments of a public function to its graph."""

from __future__ import annotations

import functools
from typing import Any

import dask.array as da
import numpy as np

from ..._core import dtypes
from ..._core.specs import Missing, Resizing
from ..._engines import arrays, points, separable
from ..._ops import missing, sample
from ..._ops.table import OPERATORS
from . import chunks, readings, resizing, sampling
from .graphs import Graph, Input


def _operand(name: str, value: Any) -> Any:
    """A Dask array, or a copy of any other, since the caller's may change before Dask runs."""
    if isinstance(value, da.Array):
        chunks.expect_array(name, value, dtypes.REAL)
        return value
    array = arrays.beside(arrays.HOST, name, value, dtypes.REAL)
    return np.array(array, dtypes.native(array.dtype))


def _weights(value: Any, spec: Any, like: da.Array) -> da.Array | None:
    if value is None:
        return None
    weights = _operand("weights", value)
    missing.expect_weights(weights, spec)
    if isinstance(weights, np.ndarray):
        missing.expect_usable(weights)
    return chunks.spread(weights, like.chunks)


def _resized(source: Input, spec: Resizing, rule: Missing | None, covers: bool) -> Any:
    x = source.x
    if rule is None:
        return resizing.resized(x, spec.shape, spec.scaling, False, spec.dtype)
    axes = tuple(separable.changed_axes(spec.input_shape, spec.shape))
    lengths = resizing.chunks_for(x, spec.shape)
    graph = Graph(source, spec, rule, covers, axes, tuple(lengths[a] for a in axes))
    read = functools.cache(lambda box: list(readings.of_resizing(spec, axes, box, graph.grid)))
    return graph.results(lambda block: graph.tiled(block, lambda *_: (None, read(block.box))))


def _stacked(each: tuple[Any, ...], x: da.Array, spec: Any) -> da.Array:
    """Coordinates that broadcast together, in the chunks of those that have any."""
    shape = tuple(spec.shape[a] for a in spec.point_axes)
    lengths = list(sampling.chunks_for(x, spec))
    for own in each:
        for back in range(1, 1 + own.ndim * isinstance(own, da.Array)):
            lengths[-back] = (
                own.chunks[-back] if own.shape[-back] == shape[-back] else lengths[-back]
            )
    even = chunks.without_empty(lengths)
    return da.stack([chunks.spread(own.astype(np.float64), even) for own in each])


def forward(name: str, arguments: dict[str, Any]) -> Any:
    """`arguments` are all those of the public function."""
    operator, options = OPERATORS[name], dict(arguments)
    chunks.expect_array("x", x := options.pop("x"), dtypes.NUMERIC)
    listed, matrix = options.pop("coords", options.pop("field", None)), options.pop("matrix", None)
    if name == "sample" and isinstance(listed, tuple | list):
        sample.expect_rank(len(listed), listed)
        listed = tuple(_operand(f"coords[{a}]", own) for a, own in enumerate(listed))
    elif name in ("sample", "deform"):
        listed = _operand(operator.geometry[0], listed)
    if name == "warp" or matrix is not None:
        matrix = np.array(arrays.beside(arrays.HOST, "matrix", matrix, dtypes.REAL), np.float64)
    mask = np.False_ if isinstance(x._meta, np.ma.MaskedArray) else None
    geometry = [own for own in (listed, matrix) if own is not None]
    spec, rule, _ = operator.described(x, geometry, options, mask)
    source = Input(x, _weights(options["weights"], spec, x), bool(rule) and mask is not None)
    covers = bool(options["return_coverage"])
    if name == "resize":
        return _resized(source, spec, rule, covers)
    if matrix is not None:
        points.expect_finite(matrix)
    if not spec.point_axes:  # one point, as a list of one
        listed = tuple(own[None] for own in listed) if type(listed) is tuple else listed[:, None]
        found, axis = forward(name, arguments | {"coords": listed}), spec.axes[0]
        squeezed = tuple(
            own.map_blocks(np.squeeze, axis, drop_axis=axis, meta=own._meta, dtype=own.dtype)
            for own in (found if covers else [found])
        )
        return squeezed if covers else squeezed[0]
    is_in_memory = not any(
        isinstance(own, da.Array) for own in (listed if type(listed) is tuple else [listed])
    )
    if type(listed) is tuple:
        listed = _stacked(listed, x, spec)
        spec = spec._replace(positions=spec.positions._replace(is_stacked=True))
    elif isinstance(listed, np.ndarray):
        lengths = sampling.chunks_for(x, spec)
        listed = da.from_array(listed, (-1,) * (listed.ndim - len(lengths)) + lengths)
    return sampling.sampled(source, spec, rule, covers, listed, matrix, is_in_memory)


def _times(values: Any, factors: Any, divides: bool) -> Any:
    """Zero where the factor is, whatever the value."""
    result = np.zeros(values.shape, np.promote_types(values.dtype, np.float64))
    with np.errstate(all="ignore"):
        operation = np.divide if divides else np.multiply
        return operation(
            chunks.unmasked(values), factors, out=result, where=factors > 0, dtype=result.dtype
        )


def resize_adjoint(gy: da.Array, spec: Resizing, weights: Any, min_valid: Any) -> da.Array:
    """With weights w, and f the plain operator, this is w f'(gy / f(w))."""
    if weights is None and min_valid is None:
        return resizing.resized(gy, spec.input_shape, spec.scaling, True, spec.dtype)
    rule, wide = missing.weighing(spec, min_valid), np.promote_types(gy.dtype, np.float64)
    zeros = da.zeros(spec.input_shape, chunks=resizing.chunks_for(gy, spec.input_shape))
    weights = _weights(True if weights is None else weights, spec, zeros)
    own = spec._replace(dtype=dtypes.FLOAT64)
    coverage = _resized(Input(zeros, weights, False), own, rule, True)[1].rechunk(gy.chunks)
    coverage = coverage.map_blocks(np.sign) if spec.method.sums else coverage
    scaled = gy.map_blocks(_times, coverage, True, dtype=wide)
    sums = resizing.resized(scaled, spec.input_shape, spec.scaling, True, wide)
    return sums.map_blocks(_times, weights, False, dtype=wide).astype(spec.dtype)

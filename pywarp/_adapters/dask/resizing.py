"""The graph of resize and its adjoint.

Both are linear, so each input chunk makes its own share of an output chunk, and the shares are
added up. No task holds more than one input chunk, however strongly an axis shrinks.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import dask.array as da
import numpy as np
from dask.base import tokenize

from ..._core import dtypes
from ..._core.backend import Array, Part, Parts
from ..._core.check import Shape
from ..._core.dtypes import DType
from ..._core.methods import Integers
from ..._core.specs import Scaling
from ..._engines import arrays, copies, overflow, separable
from . import chunks

# An input chunk then reaches about two output chunks on an axis, even with the widest kernel.
_SHORTEST_CHUNK = 8
# Shares that have shrunk more than this are long sums, and small enough to keep in float64.
_MOST_FLOAT32_SHRINKAGE = 4


class _Link(NamedTuple):
    """Along one axis: the input chunk that starts at `origin` feeds outputs `start` to `stop`."""

    chunk: int
    origin: int
    start: int
    stop: int


def _links(
    scaling: Scaling, adjoint: bool, part: Part, edges: Integers, start: int, stop: int
) -> list[_Link]:
    spans: dict[int, tuple[int, int]] = {}
    for outputs, inputs in separable.inputs_read(scaling, adjoint, part, range(start, stop)):
        held_by = chunks.holding(edges, inputs)
        touched, earliest = np.unique(held_by, return_index=True)
        _, latest = np.unique(held_by[::-1], return_index=True)
        for chunk, low, high in zip(touched, outputs[earliest], outputs[::-1][latest], strict=True):
            spans[int(chunk)] = spans.get(int(chunk), (int(low),))[0], int(high) + 1
    return [_Link(chunk, int(edges[chunk]), *span) for chunk, span in spans.items()]


class _Share(NamedTuple):
    values: Array
    is_shrunk: bool  # a part of a sum may overflow where the whole does not


def _share(
    scaling: Scaling,
    adjoint: bool,
    changes: Parts,
    links: Sequence[_Link],
    dtype: DType,
    picks: bool,
    chunk: Array,
) -> _Share:
    chunk = chunks.unmasked(chunk)
    if is_shrunk := not picks and overflow.is_huge(chunk, 0, dtype):
        chunk = overflow.shrunk(chunk)
        dtype = chunk.dtype
    share = np.empty([link.stop - link.start for link in links], dtype)
    parts = {a: Part(*part[:2], links[a].origin, links[a].start) for a, part in changes.items()}
    if share.size:
        arrays.HOST.resample(scaling, adjoint, chunk, share, parts, False)
    return _Share(share, is_shrunk)


def _total(
    shape: Shape, dtype: DType, places: Sequence[tuple[slice, ...]], picks: bool, *shares: _Share
) -> Array:
    parts = [share.values for share in shares]
    if is_shrunk := any(share.is_shrunk for share in shares):
        parts = [
            share.values if share.is_shrunk else overflow.shrunk(share.values) for share in shares
        ]
    total = np.zeros(shape, parts[0].dtype if parts else dtype)
    for place, part in zip(places, parts, strict=True):
        if picks:  # the shares do not overlap, and adding would lose the sign of a zero
            total[place] = part
        else:
            with np.errstate(invalid="ignore", over="ignore"):
                total[place] += part
    if is_shrunk:
        overflow.restore(total)
    if total.dtype == dtype:
        return total
    result = np.empty(shape, dtype)
    copies.copy(arrays.HOST, total, result)
    return result


def _share_dtype(source: DType, target: DType, shrinkage: float) -> DType:
    is_long = shrinkage > _MOST_FLOAT32_SHRINKAGE
    dtype = dtypes.FLOAT64 if is_long else dtypes.arithmetic(source, target)
    return np.promote_types(dtype, np.complex64) if source.kind == "c" else dtype


def chunks_for(x: da.Array, shape: Shape) -> chunks.Chunks:
    wanted = {}
    for a in separable.changed_axes(x.shape, shape):
        length = max(x.chunks[a])
        wanted[a] = max(-(-length * shape[a] // x.shape[a]), min(length, _SHORTEST_CHUNK))
    return chunks.regular(x.chunks, shape, wanted)


def resized(x: da.Array, shape: Shape, scaling: Scaling, adjoint: bool, dtype: DType) -> da.Array:
    changes, result_chunks = separable.changed_axes(x.shape, shape), chunks_for(x, shape)
    links_by_axis = []  # for each output chunk along the axis: its start, its length, its links
    for a, lengths in enumerate(result_chunks):
        edges = chunks.edges(x.chunks[a])
        spans = itertools.pairwise(chunks.edges(lengths).tolist())
        links_by_axis.append(
            [
                (
                    start,
                    stop - start,
                    _links(scaling, adjoint, changes[a], edges, start, stop)
                    if a in changes
                    else [_Link(k, start, start, stop)],
                )
                for k, (start, stop) in enumerate(spans)
            ]
        )

    picks = not changes or (scaling.method.taps == 1 and not adjoint)
    shrinkage = max((x.shape[a] / shape[a] for a in changes), default=1)
    kept_in = dtypes.native(x.dtype) if picks else _share_dtype(x.dtype, dtype, shrinkage)
    name = f"resize-{tokenize(x, shape, scaling, adjoint, dtype)}"
    tasks: chunks.Tasks = {}
    for block in np.ndindex(*map(len, result_chunks)):
        starts, lengths, links = zip(
            *(links_by_axis[a][k] for a, k in enumerate(block)), strict=True
        )
        keys, places = [], []
        for number, corner in enumerate(itertools.product(*links)):
            keys.append((f"share-{name}", *block, number))
            source = (x.name, *(link.chunk for link in corner))
            share = functools.partial(_share, scaling, adjoint, changes, corner, kept_in, picks)
            tasks[keys[-1]] = share, source
            places.append(
                tuple(
                    slice(link.start - start, link.stop - start)
                    for link, start in zip(corner, starts, strict=True)
                )
            )
        tasks[name, *block] = functools.partial(_total, lengths, dtype, places, picks), *keys
    return chunks.array_from(tasks, name, [x], result_chunks, dtype)

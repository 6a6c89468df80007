"""Taking Dask arrays in, choosing the result's chunks, and turning tasks into an array."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from dask.array import Array, from_array
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from ..._core import dtypes, foreign
from ..._core.check import Shape
from ..._core.dtypes import DType, Family
from ..._core.errors import unmet
from ..._core.methods import Integers

Chunks = tuple[Shape, ...]
Tasks = dict[Any, Any]

# A result's chunk may grow to this many elements, or to the input's: 16 MB of float32.
_MODEST_CHUNK = 2**22


def expect_array(name: str, value: Any, family: Family) -> None:
    if not isinstance(value, Array):
        hint = "use pywarp itself, or dask.array.from_array"
        if isinstance(getattr(value, "data", None), Array):
            hint = f"pass {name}.data"
        raise unmet(f"{name} is a Dask array", type(value).__name__, hint)
    if not isinstance(value._meta, np.ndarray):
        raise unmet(f"the chunks of {name} are NumPy arrays", type(value._meta).__name__)
    if any(math.isnan(length) for length in value.shape):
        raise unmet(f"{name}.shape is known", value.shape, f"call {name}.compute_chunk_sizes()")
    dtypes.expect_family(f"{name}.dtype", value.dtype, family)


def unmasked(chunk: Any) -> np.ndarray[Any, Any]:
    """Only a task can tell whether a chunk hides values, whatever the array's metadata says."""
    if hidden := foreign.hidden_values(chunk):
        hint = "make them NaN: dask.array.ma.filled(x.astype(float), numpy.nan)"
        raise unmet("the chunks have no masked values", hidden, hint, "pywarp.dask")
    return np.asarray(chunk)


def edges(lengths: Sequence[int]) -> Integers:
    """Where each chunk starts, then where the last one stops."""
    return np.cumsum((0, *lengths), dtype=np.int64)


def holding(edges: Integers, index: Integers) -> Integers:
    """The chunk that holds each index."""
    return np.searchsorted(edges, index, side="right") - 1


def without_empty(chunks: Sequence[Shape]) -> Chunks:
    return tuple(tuple(filter(None, lengths)) or (0,) for lengths in chunks)


def regular(source: Chunks, shape: Shape, wanted: dict[int, int]) -> Chunks:
    """Even chunks, as Zarr needs, of the `wanted` length on some axes unless that is too large."""
    largest = [max(lengths) for lengths in source]
    limit = max(math.prod(largest), _MODEST_CHUNK)
    others = math.prod(length for axis, length in enumerate(largest) if axis not in wanted)
    lengths = {axis: min(length, shape[axis]) for axis, length in wanted.items()}
    while others * math.prod(lengths.values()) > limit:
        most_grown = max(lengths, key=lambda axis: lengths[axis] / largest[axis])
        lengths[most_grown] = max(-(-lengths[most_grown] // 2), largest[most_grown])
    chunks = list(source)
    for axis, length in lengths.items():
        count, rest = divmod(shape[axis], length)
        chunks[axis] = (length,) * count + (rest,) * (rest > 0)
    return tuple(chunks)


def array_from(
    tasks: Tasks, name: str, sources: Sequence[Any], chunks: Chunks, dtype: DType, kind: Any = np
) -> Array:
    """`kind` is NumPy, or its module of masked arrays."""
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=sources)
    meta = kind.empty((0,) * len(chunks), dtype)
    return Array(graph, name, chunks, meta=meta)


def _views(is_masked: bool, shape: Shape, chunk: Any) -> Any:
    if not is_masked:
        return np.broadcast_to(unmasked(chunk), shape)
    mask = np.broadcast_to(np.ma.getmaskarray(chunk), shape)
    return np.ma.MaskedArray(np.broadcast_to(np.ma.getdata(chunk), shape), mask)


def spread(array: Any, chunks: Chunks, is_masked: bool = False) -> Array:
    """A NumPy or Dask array, broadcast to `chunks` in views. Dask's own trips on empty chunks."""
    pairs = list(zip(array.shape, chunks[len(chunks) - array.ndim :], strict=True))
    own = tuple((1,) if n == 1 else lengths for n, lengths in pairs)
    array = array.rechunk(own) if isinstance(array, Array) else from_array(array, own)
    name, tasks = f"spread-{tokenize(array, chunks, is_masked)}", {}
    for index in np.ndindex(*map(len, chunks)):
        shape = tuple(lengths[k] for lengths, k in zip(chunks, index, strict=True))
        ends = zip(array.shape, index[len(index) - array.ndim :], strict=True)
        source = array.name, *(k * (n != 1) for n, k in ends)
        tasks[name, *index] = functools.partial(_views, is_masked, shape), source
    return array_from(tasks, name, [array], chunks, array.dtype)

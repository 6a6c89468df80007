"""The functions that are given each position."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._core import dtypes
from .._core.backend import Array
from .._core.methods import Floats, Integers
from .._engines import arrays
from . import _arguments, _engine, _slabs

_INDICES, _POSITION = ctypes.POINTER(ctypes.c_ssize_t), ctypes.POINTER(ctypes.c_double)
_C_MAPPING = ctypes.PYFUNCTYPE(
    ctypes.c_int, _INDICES, _POSITION, ctypes.c_int, ctypes.c_int, ctypes.c_void_p
)
_C_INDICES = ("intptr_t", "npy_intp", "long", "long long")


def map_coordinates(
    input: Array,
    coordinates: Array,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> Array:
    """Interpolate an array at given positions.

    Parameters
    ----------
    input : array
        Of any rank: floating, complex, integer or bool.
    coordinates : array
        Of shape ``(input.ndim, ...)``, with pixel centres at the integers.
    output : array or dtype, optional
        The array to fill, or the result's dtype; by default that of `input`.
    order : int
        The spline's degree, from 0 to 5.
    mode : str
        How `input` goes on beyond its edges, by SciPy's names: "constant", "grid-constant",
        "nearest", "mirror", "reflect", "grid-mirror", "wrap" or "grid-wrap".
    cval : number
        The value outside, under the first two.
    prefilter : bool
        If False, `input` already holds the spline's coefficients.

    Returns
    -------
    array
        Of shape ``coordinates.shape[1:]``.

    Examples
    --------
    >>> from pywarp import ndimage
    >>> ndimage.map_coordinates([0.0, 2.0, 8.0], [[0.5, 1.5, 2.5]], order=1)
    array([1., 5., 0.])
    """
    source = _arguments.source(input, order, mode, cval, prefilter)
    _, coords = _arguments.adopted(coordinates)
    if coords.dtype.kind == "c":
        raise TypeError("Complex type not supported, in coordinates")
    if coords.dtype.type not in dtypes.REAL[0]:
        raise RuntimeError(f"coordinate array data type not supported: {coords.dtype}")
    rank, shape = source.x.ndim, _arguments.output_lengths(coords.shape[1:])
    if len(coords) != rank:
        raise RuntimeError(f"invalid shape for coordinate array: {coords.shape} for {rank} axes")
    target = _arguments.target(source.backend, source.x, shape, output)
    coords = arrays.beside(source.backend, "coordinates", coords, dtypes.REAL)
    if rank > _engine.MOST_AXES or not source.x.size:
        coords = _arguments.on_host(coords)
        return _slabs.resampled(source, target, lambda at: coords[:, *at].astype(np.float64))
    axes, point_axes = tuple(range(rank)), tuple(range(len(shape)))
    return _engine.run(source, target, axes, point_axes, _engine.BY_COORDINATES, (coords,))


def _of_capsule(name: str, result: Any, capsule: object, *others: bytes | None) -> Any:
    prototype = ctypes.PYFUNCTYPE(result, ctypes.py_object, *[ctypes.c_char_p] * len(others))
    return prototype((f"PyCapsule_Get{name}", ctypes.pythonapi))(capsule, *others)


def _from_c(mapping: Any, rank: int) -> Callable[[tuple[int, ...]], Sequence[float]]:
    """A `scipy.LowLevelCallable`, which is a tuple that starts with a capsule; or the capsule."""
    capsule = tuple.__getitem__(mapping, 0) if isinstance(mapping, tuple) and mapping else mapping
    if type(capsule).__name__ != "PyCapsule":
        raise ValueError(f"mapping must be callable, or a LowLevelCallable, not {mapping!r}")
    name = _of_capsule("Name", ctypes.c_char_p, capsule)
    signatures = [f"int ({index} *, double *, int, int, void *)".encode() for index in _C_INDICES]
    if name is not None and name not in signatures:
        raise ValueError(f"mapping must have the signature {signatures[0]!r}, not {name!r}")
    function = _C_MAPPING(_of_capsule("Pointer", ctypes.c_void_p, capsule, name))
    data = _of_capsule("Context", ctypes.c_void_p, capsule)

    def call(index: tuple[int, ...]) -> Sequence[float]:
        position = (ctypes.c_double * rank)()
        if not function((ctypes.c_ssize_t * len(index))(*index), position, len(index), rank, data):
            raise RuntimeError("unknown error in mapping function")
        return position[:]

    return call


def geometric_transform(
    input: Array,
    mapping: Any,
    output_shape: Sequence[int] | None = None,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    extra_arguments: tuple[Any, ...] = (),
    extra_keywords: dict[str, Any] | None = None,
) -> Array:
    """Interpolate an array at the positions that a function gives.

    The function is called for each output, which takes most of the time. `map_coordinates` on
    whole arrays is far faster.

    Parameters
    ----------
    input, output, order, mode, cval, prefilter
        As in `map_coordinates`.
    mapping : callable or scipy.LowLevelCallable
        From an output's index, a tuple, to its position in `input`.
    output_shape : tuple of int, optional
        By default that of `input`.
    extra_arguments, extra_keywords
        Passed on to `mapping`.

    Returns
    -------
    array
        Of `output_shape`.

    Examples
    --------
    >>> from pywarp import ndimage
    >>> ndimage.geometric_transform([0.0, 2.0, 8.0], lambda i: (i[0] / 2,), order=1)
    array([0., 1., 2.])
    """
    source = _arguments.source(input, order, mode, cval, prefilter)
    rank, keywords = source.x.ndim, {} if extra_keywords is None else extra_keywords
    shape = _arguments.output_lengths(source.x.shape if output_shape is None else output_shape)
    target = _arguments.target(source.backend, source.x, shape, output)
    if not isinstance(extra_arguments, tuple) or not isinstance(keywords, dict):
        raise RuntimeError("extra_arguments must be a tuple, and extra_keywords a dictionary")
    function = mapping  # which must stay alive, since it may own what a C function reads
    if not callable(mapping):
        function, extra_arguments, keywords = _from_c(mapping, rank), (), {}

    def positions_of(indices: tuple[Integers, ...]) -> Floats:
        each = zip(*(index.tolist() for index in indices), strict=True)
        found = [function(index, *extra_arguments, **keywords)[:rank] for index in each]
        positions = np.array(found, np.float64)
        if positions.shape != (len(found), rank):
            raise RuntimeError(f"mapping must return {rank} numbers, not {found[0]!r}")
        return positions.T

    return _slabs.resampled(source, target, positions_of)

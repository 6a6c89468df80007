"""A call as JSON, without its two shapes, which may be symbolic and travel beside it.

Saved PyTorch programs hold this text. So the fields of these records keep their names and meanings,
and a new field has a default.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core import methods, specs
from ..._core.boundaries import Boundary
from .calls import Call

_RECORDS: dict[str, Any] = {
    record.__name__: record
    for record in (
        *(Call, Boundary, specs.Missing),
        *(specs.Resizing, specs.Points, specs.Filtering, specs.Regions, specs.Blocks),
        *(specs.Scaling, specs.Sampling, specs.Positions, specs.Pooling),
    )
}
_READERS: dict[str, Any] = {
    "Method": methods.named,
    "dtype": np.dtype,
    "complex": lambda parts: complex(*parts),
}


def _plain(value: Any) -> Any:
    if isinstance(value, methods.Method):
        return {"Method": value.name}
    if isinstance(value, np.dtype):
        return {"dtype": value.name}
    if isinstance(value, complex):
        return {"complex": [value.real, value.imag]}
    if not isinstance(value, tuple):
        return value
    if type(value) is tuple:
        return [_plain(item) for item in value]
    record: Any = value
    defaults = record._field_defaults  # compared as text, since -0.0 equals 0
    fields = {
        name: _plain(own)
        for name, own in record._asdict().items()
        if name not in ("input_shape", "shape")
        and not (name in defaults and repr(own) == repr(defaults[name]))
    }
    return {type(value).__name__: fields}


def _typed(plain: Any) -> Any:
    if isinstance(plain, list):
        return tuple(map(_typed, plain))
    if not isinstance(plain, dict):
        return plain
    ((name, content),) = plain.items()
    if name in _READERS:
        return _READERS[name](content)
    fields = {key: _typed(own) for key, own in content.items()}
    if "shape" in _RECORDS[name]._fields:
        fields.update(input_shape=(), shape=())
    return _RECORDS[name](**fields)


def written(call: Call) -> str:
    return json.dumps(_plain(call), separators=(",", ":"))


@functools.lru_cache(1024)
def _shapeless(text: str) -> Call:
    call: Call = _typed(json.loads(text))
    return call


def read(text: str, input_shape: Sequence[int], shape: Sequence[int]) -> Call:
    return _shapeless(text).changed(input_shape=tuple(input_shape), shape=tuple(shape))

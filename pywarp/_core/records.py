"""C structs as NumPy records. They are read from the source, so that each is written down once."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from .dtypes import DType

Record = np.ndarray[Any, np.dtype[np.void]]  # one struct

_SCALARS = {"int": np.int32, "i64": np.int64, "u64": np.uint64, "double": np.float64}


def constant(text: str, name: str) -> int:
    [value] = re.findall(rf"constexpr int {name} = (\d+);", text)
    return int(value)


def struct(text: str, name: str) -> DType:
    """It must have one field a line."""
    [body] = re.findall(rf"^struct {name} {{\n(.*?)^}};", text, re.M | re.S)
    fields: list[Any] = []
    for kind, field, length in re.findall(r"^  (\w+) (\w+)(?:\[(\w+)\])?;", body, re.M):
        shape = (int(length) if length.isdigit() else constant(text, length),) if length else ()
        fields.append((field, _SCALARS.get(kind) or struct(text, kind), shape))
    return np.dtype(fields, align=True)


def _assign(target: Any, fields: dict[str, Any]) -> None:
    for name, value in fields.items():
        if isinstance(value, dict):
            _assign(target[name], value)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            for k, item in enumerate(value):
                _assign(target[name][:, k], item)
        elif isinstance(value, list | tuple | np.ndarray):
            target[name][0, : len(value)] = value
        else:
            target[name] = value


def filled(dtype: DType, fields: dict[str, Any]) -> Record:
    """Dicts fill nested structs, and sequences the start of arrays. The rest is zero."""
    packed = np.zeros(1, dtype)
    _assign(packed, fields)
    return packed

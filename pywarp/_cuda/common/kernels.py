"""The .cu files as Python sees them: their text, kernels, constants and argument structs.

Constants and structs are read from the sources, so that each is written down once.
"""

from __future__ import annotations

import functools
import re
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from ..._core.dtypes import DType

Record = np.ndarray[Any, np.dtype[np.void]]  # a struct, to pass by value

OPTIONS = ("--std=c++17",)
_SCALARS = {"int": np.int32, "i64": np.int64, "u64": np.uint64, "double": np.float64}


class Kernel(NamedTuple):
    """A kernel, and every list of template arguments that it may be launched with."""

    file: str
    name: str
    variants: tuple[str, ...] = ("",)

    def expression(self, variant: str) -> str:
        if variant not in self.variants:
            raise LookupError(f"{self.name} has no variant {variant!r}")
        return f"{self.name}<{variant}>" if variant else self.name

    def first_of(self, *variants: str) -> str:
        return next(variant for variant in variants if variant in self.variants)


@functools.cache
def source_text(file: str) -> str:
    """With its headers joined in, because CuPy's disk cache does not notice an edited one."""
    text = resources.files("pywarp._cuda").joinpath(file).read_text("utf-8")
    return re.sub(r'#include "(.+)"', lambda match: source_text(match[1]), text)


@functools.cache
def constant(file: str, name: str) -> int:
    [value] = re.findall(rf"constexpr int {name} = (\d+);", source_text(file))
    return int(value)


@functools.cache
def struct(file: str, name: str) -> DType:
    [body] = re.findall(rf"^struct {name} {{\n(.*?)^}};", source_text(file), re.M | re.S)
    fields: list[Any] = []
    for kind, field, length in re.findall(r"^  (\w+) (\w+)(?:\[(\w+)\])?;", body, re.M):
        shape = (int(length) if length.isdigit() else constant(file, length),) if length else ()
        fields.append((field, _SCALARS.get(kind) or struct(file, kind), shape))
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


def record(file: str, name: str, /, **fields: Any) -> Record:
    """Dicts fill nested structs, and sequences the start of arrays. The rest is zero."""
    packed = np.zeros(1, struct(file, name))
    _assign(packed, fields)
    return packed


THREADS = constant("common/indexing.cuh", "kThreads")
WARP = constant("common/indexing.cuh", "kWarp")

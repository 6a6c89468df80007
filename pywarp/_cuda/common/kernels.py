"""The .cu files as Python sees them: their text, kernels, constants and argument structs."""

from __future__ import annotations

import functools
import re
from importlib import resources
from typing import Any, NamedTuple

from ..._core import records
from ..._core.dtypes import DType
from ..._core.records import Record

OPTIONS = ("--std=c++17",)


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
    return records.constant(source_text(file), name)


@functools.cache
def struct(file: str, name: str) -> DType:
    return records.struct(source_text(file), name)


def record(file: str, name: str, /, **fields: Any) -> Record:
    return records.filled(struct(file, name), fields)


THREADS = constant("common/indexing.cuh", "kThreads")
WARP = constant("common/indexing.cuh", "kWarp")

"""How a compiled JAX program runs a primitive: it calls back into pywarp, on the host."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from ..._core.check import Shape
from ..._core.specs import Abstract
from ..primitives import calls, running, text
from ..primitives.calls import Call, Operands


class Site(NamedTuple):
    """A call in a form that JAX can hash. Only the operands at `places` are there."""

    text: str
    input_shape: Shape
    shape: Shape
    places: tuple[int, ...]

    @classmethod
    def of(cls, call: Call, operands: Operands) -> Site:
        places = tuple(k for k, own in enumerate(operands) if own is not None)
        return cls(text.written(call), call.spec.input_shape, call.spec.shape, places)

    @property
    def call(self) -> Call:
        return text.read(self.text, self.input_shape, self.shape)

    def operands(self, present: Sequence[Any]) -> Operands:
        by_place = dict(zip(self.places, present, strict=True))
        return Operands(*map(by_place.get, range(len(Operands._fields))))


def results(kind: str, site: Site, present: Sequence[Any]) -> tuple[Abstract, ...]:
    operands = site.operands(present)
    found = calls.results(kind, site.call, operands.source.dtype, operands.geometry)
    return tuple(Abstract(own.shape, jax.dtypes.canonicalize_dtype(own.dtype)) for own in found)


def _structs(shaped: Sequence[Abstract]) -> list[Any]:
    return [jax.ShapeDtypeStruct(*own) for own in shaped]


def _write(kind: str, site: Site, _: Any, targets: Sequence[Any], *present: Any) -> None:
    call, operands = site.call, site.operands(list(map(np.asarray, present)))
    outs = list(map(np.asarray, targets))
    own = calls.results(kind, call, operands.source.dtype, operands.geometry)[0]
    found = running.run(kind, call, operands, outs[0] if outs[0].dtype == own.dtype else None)
    for out, result in zip(outs, found, strict=True):
        if result is not out:
            with np.errstate(over="ignore"):
                out[...] = result


@functools.lru_cache(1024)  # outside jit, JAX compiles anew for each function that it has not seen
def _in_place(kind: str, site: Site, shaped: tuple[Abstract, ...]) -> Callable[..., Any]:
    write = functools.partial(_write, kind, site)
    return buffer_callback(write, _structs(shaped))


def on_cpu(kind: str, *present: Any, site: Site) -> Any:
    """Reads and writes XLA's own buffers."""
    return _in_place(kind, site, results(kind, site, present))(*present)


def by_way_of_host(kind: str, *present: Any, site: Site) -> Any:
    """For any other device. JAX copies the arrays to the host, and the results back."""
    shaped = results(kind, site, present)

    def compute(*arrays: Any) -> list[Any]:
        outs = [np.empty(*own) for own in shaped]
        _write(kind, site, None, outs, *arrays)
        return outs

    return jax.pure_callback(compute, _structs(shaped), *present)

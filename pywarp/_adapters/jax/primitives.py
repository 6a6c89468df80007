"""The primitives as JAX's own, and JAX as a Framework.

JAX finds a gradient by transposing a tangent. So the tangent by geometry is a primitive too, which
takes its direction in the place of `gy`, and whose transpose is the fused GRADIENT.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ..._core import dtypes
from ..._core.backend import Array
from ..._core.dtypes import DType
from ..._core.errors import unmet
from ..._core.specs import Regions
from ..._engines import arrays
from ..primitives import batching as folding
from ..primitives import derivatives, quotient
from ..primitives.calls import ADJOINT, APPLY, GRADIENT, GY, KINDS, WEIGH, Call, Operands, X
from ..primitives.framework import Framework, Tensor
from . import callbacks
from .callbacks import Site

_TANGENT = "tangent"
_PRIMITIVES = {kind: Primitive(f"pywarp_{kind}") for kind in (*KINDS, _TANGENT)}


def _is_traced(value: Any) -> bool:
    return isinstance(value, jax.core.Tracer)


def _varying_alike(present: list[Tensor]) -> list[Tensor]:
    """Under shard_map. The transpose of this sums the gradient of an array that devices share."""
    each = [jax.typeof(own).manual_axis_type.varying for own in present]
    every = frozenset().union(*each)
    pairs = zip(present, each, strict=True)
    return [
        a if own == every else jax.lax.pcast(a, tuple(every - own), to="varying")
        for a, own in pairs
    ]


class _Jax(Framework):
    xp = jnp

    def bind(self, kind: str, call: Call, operands: Operands) -> Any:
        present = _varying_alike([own for own in operands if own is not None])
        found = _PRIMITIVES[kind].bind(*present, site=Site.of(call, operands))
        return found if kind == WEIGH else found[0]

    def own(self, name: str, value: Any) -> Tensor | None:
        if isinstance(value, tuple | list) and any(map(_is_traced, jax.tree.leaves(value))):
            return jnp.asarray(value)
        if type(value) is np.ndarray and value.dtype == jnp.bfloat16:
            return self.from_host(value)
        if not isinstance(value, jax.Array):
            return None
        if value.dtype != jnp.bfloat16:
            dtypes.expect_family(f"{name}.dtype", value.dtype, dtypes.NUMERIC)
        return value

    def image(self, name: str, value: Any) -> Tensor:
        if (array := self.own(name, value)) is not None:
            return array
        array = arrays.beside(arrays.HOST, name, value, dtypes.NUMERIC, method="any")
        return self.from_host(array.astype(dtypes.native(array.dtype), copy=False))

    def from_host(self, array: Array) -> Tensor:
        with jax.ensure_compile_time_eval(), np.errstate(over="ignore"):  # so it can be checked
            return jnp.asarray(array, self.available(array.dtype))

    def on_host(self, tensor: Tensor) -> Array | None:
        is_at_hand = not _is_traced(tensor) and {d.platform for d in tensor.devices()} == {"cpu"}
        return np.asarray(tensor) if is_at_hand else None

    def option(self, name: str, value: Any) -> Any:
        if isinstance(value, tuple | list):
            return tuple(self.option(name, own) for own in value)
        if _is_traced(value):
            hint = "pass a Python number, or name it in jax.jit's static_argnames"
            raise unmet(f"{name} is not traced", "a traced array", hint)
        return np.asarray(value) if isinstance(value, jax.Array) else value

    def is_bfloat16(self, dtype: Any) -> bool:
        return dtype in (jnp.bfloat16, "bfloat16")

    def available(self, dtype: DType) -> DType:
        return np.dtype(jax.dtypes.canonicalize_dtype(dtype))

    def dtype_of(self, tensor: Tensor) -> DType:
        return np.dtype(tensor.aval.dtype if ad.is_undefined_primal(tensor) else tensor.dtype)

    def cast(self, tensor: Tensor, dtype: Any, beside: Tensor | None = None) -> Tensor:
        return tensor.astype(self.available(dtype))

    def arange(self, length: int, like: Tensor) -> Tensor:
        return jnp.arange(length, dtype=dtypes.FLOAT32 if like.dtype == np.float32 else self.wide)

    def detach(self, tensor: Tensor) -> Tensor:
        return jax.lax.stop_gradient(tensor)


JAX = _Jax()


def _along(fw: Framework, call: Call, operands: Operands, direction: Tensor) -> Tensor:
    return fw.bind(_TANGENT, call, operands._replace(gy=direction))


def _composed(kind: str, call: Call, operands: Operands) -> Tensor:
    if kind == GRADIENT:
        return derivatives.composed_gradient(JAX, call, operands)
    return derivatives.tangent(JAX, call, operands._replace(gy=None), operands.gy)


def _tangent(*present: Any, site: Site) -> list[Tensor]:
    return [_composed(_TANGENT, site.call, site.operands(present))]


def _of_some(function: Callable[[Operands], Any], operands: Operands, places: Sequence[int]) -> Any:
    """`function`, of the operands at `places` alone."""

    def own(*some: Tensor) -> Any:
        changed = dict(zip(places, some, strict=True))
        return function(Operands(*(changed.get(k, array) for k, array in enumerate(operands))))

    return own


def _jvp(kind: str, present: Any, present_tangents: Any, *, site: Site) -> Any:
    call, operands = site.call, site.operands(present)
    tangents = site.operands([None if type(own) is ad.Zero else own for own in present_tangents])
    derivatives.expect_differentiable(call, [own is not None for own in tangents])
    results = _PRIMITIVES[kind].bind(*present, site=site)
    places = [k for k, own in enumerate(tangents) if own is not None]

    def through(function: Callable[[Operands], Any]) -> Any:
        primals, moves = ([own[k] for k in places] for own in (operands, tangents))
        return jax.jvp(_of_some(function, operands, places), primals, moves)[1]

    if kind == WEIGH:
        found = [*through(lambda own: quotient.composed(JAX, call, own, results[2])), None]
    elif call.missing or results[0].dtype.kind not in "fc":
        found = [None]
    elif kind in (APPLY, ADJOINT):
        found = [derivatives.push_forward(JAX, kind, call, operands, tangents, _along)]
    elif type(call.spec) is Regions:
        raise derivatives.only_once(call)
    else:
        found = [through(functools.partial(_composed, kind, call))]
    pairs = zip(found, results, strict=True)
    return results, [ad.Zero(jax.typeof(y).to_tangent_aval()) if t is None else t for t, y in pairs]


def _transposed(kind: str, call: Call, operands: Operands, place: int, cotangent: Tensor) -> Tensor:
    """By the operand at `place`. JAX's transposes, unlike gradients, do not conjugate."""
    aval = operands[place].aval
    if kind in (APPLY, ADJOINT):
        needed = [k == place for k in range(len(operands))]
        found = derivatives.pull_back(JAX, kind, call, operands, aval.dtype, cotangent, needed)
        return found[place]
    if kind == _TANGENT and place == GY:
        found = derivatives.gradient(JAX, call, operands._replace(gy=cotangent.conj()))
        return found.astype(aval.dtype)
    zeros = jnp.zeros(aval.shape, aval.dtype)

    def composed(own: Operands) -> Any:
        if kind != WEIGH:
            return _composed(kind, call, own)
        return quotient.composed(JAX, call, own, JAX.bind(WEIGH, call, own._replace(x=zeros))[2])[0]

    return jax.vjp(_of_some(composed, operands, [place]), zeros)[1](cotangent)[0]


def _transpose(kind: str, cotangents: Any, *present: Any, site: Site) -> list[Any]:
    call, operands = site.call, site.operands(present)
    places = [k for k, own in enumerate(operands) if ad.is_undefined_primal(own)]
    rule = call.missing
    if places not in ([X], [GY]) or (rule and (rule.labels or rule.nodata is not None)):
        expected = "a call that is linear: in the image alone, with no nodata and no labels"
        raise unmet(expected, "one that is not", "use jax.vjp", call.name)
    if type(cotangents[0]) is ad.Zero:
        return [None] * len(present)
    found = _transposed(kind, call, operands, places[0], cotangents[0])
    return [found if k == places[0] else None for k in site.places]


def _batched(kind: str, present: Any, axes: Any, *, site: Site) -> Any:
    if kind == _TANGENT:
        return jax.vmap(functools.partial(_tangent, site=site), tuple(axes))(*present), [0]
    size = next(a.shape[axis] for a, axis in zip(present, axes, strict=True) if axis is not None)
    found = folding.batched(JAX, kind, site.call, size, site.operands(present), site.operands(axes))
    return found, [0] * len(found)


def _abstract(kind: str, *present: Any, site: Site) -> list[Any]:
    shaped = callbacks.results(APPLY if kind == _TANGENT else kind, site, present)
    first = present[0]  # which knows the axes of any shard_map
    whole = first.sharding.update(spec=jax.P())
    return [first.update(**own._asdict(), weak_type=False, sharding=whole) for own in shaped]


@functools.lru_cache(1024)
def _compiled(kind: str, site: Site) -> Any:
    return jax.jit(functools.partial(_PRIMITIVES[kind].bind, site=site))


def _eager(kind: str, *present: Any, site: Site) -> Any:
    with jax.disable_jit(False):
        return _compiled(kind, site)(*present)


def _rule(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    """The shared rules broadcast and promote, however strict the user's own code is."""

    def rule(*rest: Any, **parameters: Any) -> Any:
        with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
            return function(*arguments, *rest, **parameters)

    return rule


def _lower(kind: str, function: Any, platform: str | None = None) -> None:
    mlir.register_lowering(_PRIMITIVES[kind], mlir.lower_fun(function), platform)


for _kind, _primitive in _PRIMITIVES.items():
    _primitive.multiple_results = True
    _primitive.def_impl(functools.partial(_eager, _kind))
    _primitive.def_abstract_eval(functools.partial(_abstract, _kind))
    ad.primitive_jvps[_primitive] = _rule(_jvp, _kind)
    ad.primitive_transposes[_primitive] = _rule(_transpose, _kind)
    batching.primitive_batchers[_primitive] = _rule(_batched, _kind)
for _kind in KINDS:
    _lower(_kind, functools.partial(callbacks.by_way_of_host, _kind))
    _lower(_kind, functools.partial(callbacks.on_cpu, _kind), "cpu")
_lower(_TANGENT, _rule(_tangent))

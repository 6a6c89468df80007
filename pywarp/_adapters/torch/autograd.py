"""Both modes of autograd for the primitives, at one level of torch.func.

PyTorch's own hooks would not do: `register_autograd` has no forward mode, and the `jvp` of a
Function is hidden from an outer `jvp`. Both give zeros without a word.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from ..._core.specs import Regions
from ..primitives import derivatives, quotient
from ..primitives.calls import FILL, GRADIENT, WEIGH, Call, Operands
from ..primitives.framework import Framework

Backward = Callable[[Sequence[Any], Tensor, Sequence[bool]], Sequence[Tensor | None]]


def uncompiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keep torch.compile from tracing into pywarp's use of NumPy."""
    if torch.compiler.is_dynamo_compiling():  # not a decorator, which would import the compiler
        return torch.compiler.disable(function)
    return function


class Resampling(_SingleLevelFunction):
    """Gives a backward pass to a result that is already there."""

    @staticmethod
    def forward(ctx: Any, state: tuple[Tensor, Backward, Sequence[Any]], *_: Any) -> Tensor:
        result, ctx.rule, kept = state
        ctx.save_for_backward(*kept)
        return result

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor | None, ...]:
        return None, *uncompiled(ctx.rule)(ctx.saved_tensors, cotangent, ctx.needs_input_grad[1:])


def _recorded(result: Tensor, rule: Backward, kept: Sequence[Any], inputs: Sequence[Any]) -> Any:
    if not torch._C._are_functorch_transforms_active():
        return Resampling.apply((result, rule, kept), *inputs)  # type: ignore[attr-defined]
    with enable_single_level_autograd_function():
        return Resampling.apply((result, rule, kept), *inputs)  # type: ignore[attr-defined]


def _unpacked(tensor: Tensor | None) -> tuple[Any, Tensor | None]:
    primal, tangent = (None, None) if tensor is None else forward_ad.unpack_dual(tensor, level=0)
    return tensor if tangent is None else primal, tangent


def has_derivative(tensor: Tensor) -> bool:
    return (torch.is_grad_enabled() and tensor.requires_grad) or _unpacked(tensor)[1] is not None


def _grafted(value: Tensor, stand_in: Tensor | None) -> Tensor:
    """`value`, with the derivatives of `stand_in`."""
    if stand_in is None:
        return value
    stand_in, tangent = _unpacked(stand_in)
    if stand_in.requires_grad:
        value = _recorded(value, lambda _, cotangent, __: [cotangent], (), [stand_in])
    return value if tangent is None else forward_ad.make_dual(value, tangent, level=0)


def _refuse(call: Call, *_: Any) -> NoReturn:
    raise derivatives.only_once(call)


def _pull_back(
    fw: Framework, kind: str, call: Call, source: Any, kept: Any, cotangent: Tensor, needed: Any
) -> list[Tensor | None]:
    return derivatives.pull_back(fw, kind, call, Operands(*kept), source, cotangent, needed)


def differentiated(
    fw: Framework,
    kind: str,
    call: Call,
    operands: Operands,
    below: Callable[..., Any],
    may_be_dual: bool,
) -> Any:
    """`below` runs a primitive unseen by this level of autograd."""
    primals, tangents, is_followed = operands, None, torch.is_grad_enabled()
    if not (is_followed or may_be_dual):
        return below(kind, call, operands)
    varies = [is_followed and own is not None and own.requires_grad for own in operands]
    if may_be_dual:
        primals, tangents = (Operands(*own) for own in zip(*map(_unpacked, operands), strict=True))
        tangents = tangents if any(own is not None for own in tangents) else None
    is_reverse = True in varies
    if tangents:
        varies = [own or tangent is not None for own, tangent in zip(varies, tangents, strict=True)]
    if True not in varies:
        return below(kind, call, operands)
    derivatives.expect_differentiable(call, varies)
    if kind == GRADIENT and (tangents or type(call.spec) is not Regions):
        return derivatives.composed_gradient(fw, call, operands)
    result = below(kind, call, primals)
    if kind == WEIGH:
        *values, is_missing = result
        return *map(_grafted, values, quotient.composed(fw, call, operands, is_missing)), is_missing
    if call.missing or not (result.is_floating_point() or result.is_complex()):
        return result
    if kind == GRADIENT:
        return _recorded(result, functools.partial(_refuse, call), (), primals)
    if is_reverse:
        # Only a geometry's gradient reads the array in which the primitive is linear.
        kept = operands if True in varies[2:FILL] else (None, None, *operands[2:])
        rule = functools.partial(_pull_back, fw, kind, call, fw.dtype_of(primals.source))
        result = _recorded(result, rule, kept, primals)
    if tangents:
        tangent = derivatives.push_forward(fw, kind, call, primals, tangents)
        return forward_ad.make_dual(result, tangent, level=0)
    return result

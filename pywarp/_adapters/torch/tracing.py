"""PyTorch's tracers cannot see into pywarp, and would record its result as a constant."""

from __future__ import annotations

from typing import NoReturn

import torch
from torch import Tensor
from torch._C import DispatchKey, _TorchDispatchModeKey
from torch.fx import Proxy

# Other modes, such as those that count or checkpoint operations, run on real values.
_MODES = {
    _TorchDispatchModeKey.PROXY: "make_fx or torch.export",
    _TorchDispatchModeKey.FUNCTIONAL: "functionalization",
    _TorchDispatchModeKey.FAKE: "FakeTensorMode",
}
_BEFORE_DISPATCH = DispatchKey.PreDispatch

is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor  # by a transform of torch.func


def _refuse(tracer: str) -> NoReturn:
    raise NotImplementedError(
        f"pywarp.torch cannot be traced by {tracer}: it computes outside PyTorch, so the trace "
        "would not follow its inputs. Call it outside the traced code, or use torch.compile "
        "without fullgraph=True"
    )


def refuse_trace(*inputs: Tensor) -> None:
    if torch._C._is_tracing():
        _refuse("torch.jit.trace or torch.onnx.export")
    if torch._C._dispatch_tls_is_dispatch_key_included(_BEFORE_DISPATCH):
        _refuse(_MODES[_TorchDispatchModeKey.PROXY])
    if torch._C._len_torch_dispatch_stack():
        for key, tracer in _MODES.items():
            if torch._C._get_dispatch_mode(key) is not None:
                _refuse(tracer)
    for tensor in inputs:
        refuse_stand_in(tensor)


def refuse_stand_in(value: object) -> None:
    """Refuse what stands for a tensor, but has no memory of its own to read."""
    if isinstance(value, Tensor):
        if type(value).__torch_dispatch__ is not Tensor.__torch_dispatch__:
            _refuse(f"the tensor subclass {type(value).__name__}")
        if torch._is_functional_tensor(value):
            _refuse(_MODES[_TorchDispatchModeKey.FUNCTIONAL])
    elif isinstance(value, Proxy):
        _refuse("torch.fx")

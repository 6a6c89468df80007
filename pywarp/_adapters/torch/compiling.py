"""Under torch.compile. Its front end cannot follow the checks, so it takes each call as one node.

The stage after that runs the node on fake tensors, and records the registered operators.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .operators import TORCH
from .spellings import run, run_on

_OPERANDS = ("x", "im", "coords", "xs", "ys", "matrix", "field", "grid", "rois", "fill", "weights")


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _node(name: str, **arguments: Any) -> Any:
    return run_on(TORCH, name, arguments)


def _for_a_graph(value: Any) -> Any:
    if isinstance(value, (tuple, list)):  # the compiler cannot follow a union of types
        return [_for_a_graph(item) for item in value]
    return torch.as_tensor(value) if isinstance(value, np.ndarray) else value


def _holds_a_tensor(value: Any) -> bool:
    if isinstance(value, list):
        return any(_holds_a_tensor(item) for item in value)
    return isinstance(value, Tensor)


def apply(name: str, arguments: dict[str, Any]) -> Any:
    own = {key: _for_a_graph(value) for key, value in arguments.items()}
    for key, value in own.items():
        if key not in _OPERANDS and _holds_a_tensor(value):
            torch._dynamo.graph_break(
                msg=f"pywarp must read {key}, which holds a tensor or a NumPy number. "
                "To stay in one graph, pass Python's numbers."
            )
            return run(name, arguments)
    if own.get("dtype") is not None and not isinstance(own["dtype"], torch.dtype):
        own["dtype"] = np.dtype(own["dtype"]).name
    return _node(name, **own)

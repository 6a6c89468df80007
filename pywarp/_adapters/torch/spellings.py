"""A public function's call, with the spellings that only PyTorch has."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..._core import check
from ..._core.errors import unmet
from ..primitives import front
from ..primitives.framework import Framework
from .autograd import uncompiled
from .operators import EAGER


def _boxes(value: Any, batch: int) -> Any:
    """torchvision's list of one (k, 4) tensor for each image, as rows. Anything else is left."""
    if not value:
        return torch.empty(0, 5)
    if not any(isinstance(item, Tensor) and item.ndim == 2 for item in value):
        return value
    check.expect("len(rois)", len(value), "<=", batch, "len(x)")
    for index, item in enumerate(value):
        name = f"rois[{index}]"
        if EAGER.image(name, item).shape[1:] != (4,):
            raise unmet(f"{name}.shape == (k, 4)", tuple(item.shape), "rows are (x1, y1, x2, y2)")
        if item.is_complex():
            raise unmet(f"{name}.dtype is real", item.dtype)
        if item.device != value[0].device:
            raise unmet(f"{name} is on {value[0].device}", item.device, "move it there first")
    # The operators widen all but float32 anyway, and a narrow dtype could not hold the index.
    dtype = torch.float32 if all(item.dtype == torch.float32 for item in value) else torch.float64
    pad = torch.nn.functional.pad
    return torch.cat([pad(item.to(dtype), (1, 0), value=k) for k, item in enumerate(value)])


def run_on(fw: Framework, name: str, arguments: dict[str, Any]) -> Any:
    rois, x = arguments.get("rois"), arguments.get("x")
    if isinstance(rois, tuple | list) and isinstance(x, Tensor) and x.ndim:
        arguments["rois"] = _boxes(rois, x.shape[0])
    return front.run(fw, name, arguments)


def run(name: str, arguments: dict[str, Any]) -> Any:
    """`arguments` are all those of the public function. They are used up."""
    return uncompiled(run_on)(EAGER, name, arguments)

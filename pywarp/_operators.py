"""Each operator with its gradients, for the adapters that treat them all alike."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from . import _blocks, _grid_sample, _regions, _resize, _sample, _sample_2d, _warp
from ._backend import Array

Function = Callable[..., Array]


class Gradients(NamedTuple):
    adjoint: Function
    by_geometry: Function | None = None  # by the coordinates, grid, matrix or boxes
    takes_complex: bool = False


GRADIENTS: dict[Function, Gradients] = {
    _resize.resize: Gradients(_resize.resize_backward, None, True),
    _resize.resize_images: Gradients(_resize.resize_images_backward),
    _blocks.shift: Gradients(_blocks.shift_backward),
    _blocks.assemble_2d: Gradients(_blocks.assemble_2d_backward),
    _sample.sample: Gradients(_sample.sample_backward, _sample.sample_backward_coords, True),
    _warp.warp: Gradients(_warp.warp_backward, _warp.warp_backward_matrix, True),
    _grid_sample.grid_sample: Gradients(
        _grid_sample.grid_sample_backward, _grid_sample.grid_sample_backward_grid
    ),
    _sample_2d.sample_nearest: Gradients(_sample_2d.sample_nearest_backward, None, True),
    _sample_2d.sample_bilinear: Gradients(
        _sample_2d.sample_bilinear_backward, _sample_2d.sample_bilinear_backward_coords, True
    ),
    _sample_2d.sample_lanczos: Gradients(
        _sample_2d.sample_lanczos_backward, _sample_2d.sample_lanczos_backward_coords, True
    ),
    _regions.roi_warping: Gradients(
        _regions.roi_warping_backward, _regions.roi_warping_backward_rois
    ),
    _regions.roi_align: Gradients(_regions.roi_align_backward, _regions.roi_align_backward_rois),
}


@functools.cache
def _parameter_names(function: Function) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)


def taken_by(function: Function, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of an operator's arguments that `function`, one of its gradients, takes too."""
    names = _parameter_names(function)
    return {name: value for name, value in arguments.items() if name in names}

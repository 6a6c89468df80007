"""Each operator with its gradients, for the adapters that treat them all alike."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .._core.backend import Array
from . import blocks, grid_sample, regions, resize, sample, sample_2d, warp

Function = Callable[..., Array]


class Gradients(NamedTuple):
    adjoint: Function
    by_geometry: Function | None = None  # by the coordinates, grid, matrix or boxes
    takes_complex: bool = False


GRADIENTS: dict[Function, Gradients] = {
    resize.resize: Gradients(resize.resize_backward, None, True),
    resize.resize_images: Gradients(resize.resize_images_backward),
    blocks.shift: Gradients(blocks.shift_backward),
    blocks.assemble_2d: Gradients(blocks.assemble_2d_backward),
    sample.sample: Gradients(sample.sample_backward, sample.sample_backward_coords, True),
    warp.warp: Gradients(warp.warp_backward, warp.warp_backward_matrix, True),
    grid_sample.grid_sample: Gradients(
        grid_sample.grid_sample_backward, grid_sample.grid_sample_backward_grid
    ),
    sample_2d.sample_nearest: Gradients(sample_2d.sample_nearest_backward, None, True),
    sample_2d.sample_bilinear: Gradients(
        sample_2d.sample_bilinear_backward, sample_2d.sample_bilinear_backward_coords, True
    ),
    sample_2d.sample_lanczos: Gradients(
        sample_2d.sample_lanczos_backward, sample_2d.sample_lanczos_backward_coords, True
    ),
    regions.roi_warping: Gradients(regions.roi_warping_backward, regions.roi_warping_backward_rois),
    regions.roi_align: Gradients(regions.roi_align_backward, regions.roi_align_backward_rois),
}


@functools.cache
def _parameter_names(function: Function) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)


def taken_by(function: Function, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of an operator's arguments that `function`, one of its gradients, takes too."""
    names = _parameter_names(function)
    return {name: value for name, value in arguments.items() if name in names}

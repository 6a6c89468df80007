"""Image and volume resampling with exact gradients, on NumPy and CuPy arrays."""

from . import matrices as matrices
from ._adapters.linear_operator import linear_operator
from ._core.errors import InvalidType
from ._ops.blocks import assemble_2d, assemble_2d_backward, shift, shift_backward
from ._ops.deform import deform, deform_backward, deform_backward_field, deform_backward_matrix
from ._ops.grid_sample import grid_sample, grid_sample_backward, grid_sample_backward_grid
from ._ops.regions import (
    roi_align,
    roi_align_backward,
    roi_align_backward_rois,
    roi_warping,
    roi_warping_backward,
    roi_warping_backward_rois,
)
from ._ops.resize import resize, resize_backward, resize_images, resize_images_backward
from ._ops.sample import sample, sample_backward, sample_backward_coords
from ._ops.sample_2d import (
    sample_bilinear,
    sample_bilinear_backward,
    sample_bilinear_backward_coords,
    sample_lanczos,
    sample_lanczos_backward,
    sample_lanczos_backward_coords,
    sample_nearest,
    sample_nearest_backward,
)
from ._ops.settings import (
    __version__,
    get_deterministic,
    get_num_threads,
    set_deterministic,
    set_num_threads,
    show_config,
)
from ._ops.spline_filter import spline_filter, spline_filter_backward
from ._ops.warp import warp, warp_backward, warp_backward_matrix

__all__ = [
    "InvalidType",
    "__version__",
    "assemble_2d",
    "assemble_2d_backward",
    "deform",
    "deform_backward",
    "deform_backward_field",
    "deform_backward_matrix",
    "get_deterministic",
    "get_num_threads",
    "grid_sample",
    "grid_sample_backward",
    "grid_sample_backward_grid",
    "linear_operator",
    "resize",
    "resize_backward",
    "resize_images",
    "resize_images_backward",
    "roi_align",
    "roi_align_backward",
    "roi_align_backward_rois",
    "roi_warping",
    "roi_warping_backward",
    "roi_warping_backward_rois",
    "sample",
    "sample_backward",
    "sample_backward_coords",
    "sample_bilinear",
    "sample_bilinear_backward",
    "sample_bilinear_backward_coords",
    "sample_lanczos",
    "sample_lanczos_backward",
    "sample_lanczos_backward_coords",
    "sample_nearest",
    "sample_nearest_backward",
    "set_deterministic",
    "set_num_threads",
    "shift",
    "shift_backward",
    "show_config",
    "spline_filter",
    "spline_filter_backward",
    "warp",
    "warp_backward",
    "warp_backward_matrix",
]

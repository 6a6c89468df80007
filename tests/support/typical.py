"""One ordinary call of each operator and gradient, at any size."""

import numpy as np

from .arrays import as_grid, boxes, noise, smooth, turn
from .calls import OPERATORS, call


def forward(operator, dtype="f4", old=(9, 11), new=(7, 19), channels=3):
    """A call, and the shape of its result."""
    channels = {"shift": 9 * channels + 1, "assemble_2d": 4 * channels}.get(operator, channels)
    coords = smooth(old, new)
    if operator.startswith("sample_"):
        im = noise((*old, channels), dtype)
        return call(operator, im=im, xs=coords[1], ys=coords[0]), (*new, channels)
    x, resized = noise((2, channels, *old), dtype), (2, channels, *new)
    regions = {"rois": boxes(x.shape, 4), "output_shape": new}, (4, channels, *new)
    arguments, shape = {
        "resize": ({"shape": new, "axes": (2, 3)}, resized),
        "resize_images": ({"output_shape": new}, resized),
        "shift": ({"ksize": 3}, x.shape),
        "assemble_2d": ({"ksize": 2}, (2, channels // 4, *old)),
        "sample": ({"coords": coords, "axes": (2, 3)}, resized),
        "warp": ({"matrix": turn(2, 0.3, 0.6, 1.23), "shape": new, "axes": (2, 3)}, resized),
        "deform": (
            {"field": coords - np.indices(new), "matrix": turn(2, 0.1, 0.9, 0.37), "axes": (2, 3)},
            resized,
        ),
        "grid_sample": ({"grid": as_grid(coords, old, 2)}, resized),
    }.get(operator, regions)
    return call(operator, x=x, **arguments), shape


def family(operator, dtype="f4", **sizes):
    one, shape = forward(operator, dtype, **sizes)
    return one.family(noise(shape, dtype if np.dtype(dtype).kind in "fc" else "f4", seed=1))


def named(name, dtype="f4", **sizes):
    return next(
        one for one in family(name.split("_backward")[0], dtype, **sizes) if one.name == name
    )


def every_call(dtype="f4", **sizes):
    return [one for operator in OPERATORS for one in family(operator, dtype, **sizes)]


NAMES = [one.name for one in every_call()]
NAMES_WITH_OUT = [one.name for one in every_call() if one.takes_out]

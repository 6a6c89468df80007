"""The steps of a registration: fields, control grids, shifts and many matrices."""

from functools import partial

import cv2
import numpy as np
import SimpleITK as sitk
import torch
import torch.nn.functional as F
from scipy import ndimage
from scipy.interpolate import BSpline

from .common import (
    Workload,
    floor,
    noise,
    rng,
    rotation,
    scipy_affine,
    size,
    tensor,
    to_grid,
    torch_affine,
    workload,
)
from .everyday import opencv_warp


def _rippled() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A volume, a smooth field, and the positions that it gives."""
    x = noise(*size(128, 128, 128))
    index = np.indices(x.shape)
    field = np.float32(4 * np.sin(index[::-1] / 19 + 0.1))
    return x, field, index + field


@workload("deform/volume")
def volume() -> Workload:
    x, field, coords = _rippled()
    vectors = sitk.GetImageFromArray(np.stack(field[::-1], -1, dtype=float), isVector=True)
    image, transform = sitk.GetImageFromArray(x), sitk.DisplacementFieldTransform(vectors)
    grid = tensor(to_grid(coords, x.shape)).float()
    peers = {
        "simpleitk": lambda: sitk.Resample(image, transform),
        "torch": lambda: F.grid_sample(tensor(x)[None, None], grid, align_corners=False),
    }
    expected = partial(ndimage.map_coordinates, x, coords, order=1, mode="grid-constant")
    return Workload(lambda pw: pw.deform(x, field), expected, peers, floor([x, field], x.shape), 12)


@workload("deform/step")
def step() -> Workload:
    """The value and the gradient by the field."""
    x, field, coords = _rippled()
    gy, grid = noise(*x.shape), tensor(to_grid(coords, x.shape))

    def by_torch(grid: torch.Tensor) -> torch.Tensor:
        image, weights = (tensor(array)[None, None].to(grid.dtype) for array in (x, gy))
        y = F.grid_sample(image, grid := grid.detach().requires_grad_(), align_corners=False)
        return torch.autograd.grad(y, grid, weights)[0][0]

    return Workload(
        lambda pw: (pw.deform(x, field), pw.deform_backward_field(gy, x, field))[1],
        lambda: np.moveaxis(by_torch(grid).numpy()[..., ::-1] * 2 / x.shape, -1, 0),
        {"torch": partial(by_torch, grid.float())},
        floor([x, field, x, gy, field], (4, *x.shape)),
        20,
        1e-2,  # PyTorch's grid is rounded, and so takes the other slope at some kinks
    )


@workload("deform/control-grid")
def control_grid() -> Workload:
    shape = size(160, 160, 160)
    controls, matrix = noise(3, *[n // 8 + 4 for n in shape]), np.c_[np.eye(3) / 8, np.ones(3)]
    knots = (np.arange(m + 4) - 3.0 for m in controls.shape[1:])
    bases = (
        BSpline.design_matrix(np.arange(n) / 8, t, 3) for n, t in zip(shape, knots, strict=True)
    )
    planes, rows, columns = (tensor(basis.toarray()).float() for basis in bases)

    def by_products() -> torch.Tensor:
        stretched = (planes @ tensor(controls).flatten(2)).unflatten(2, controls.shape[2:])
        return rows @ stretched @ columns.T

    return Workload(
        lambda pw: pw.warp(controls, matrix, shape, axes=(1, 2, 3), method="bspline3"),
        by_products,
        {"torch": by_products},
        floor([controls], (3, *shape)),
        1.5,
    )


@workload("deform/subpixel-shift")
def subpixel_shift() -> Workload:
    x, matrix = noise(*size(2048, 2048)), np.array([[1, 0, 3.25], [0, 1, -7.625]])
    return Workload(
        lambda pw: pw.warp(x, matrix, method="cubic_sharp"),
        partial(torch_affine, x, tensor(matrix), "bicubic"),
        {"opencv": partial(opencv_warp(matrix, x.shape, "cubic_sharp"), x)},
        floor([x], x.shape),
        6,
    )


@workload("deform/search")
def search() -> Workload:
    """Fifty shifts of a small image, as an optimiser tries them."""
    x = noise(*size(192, 192))
    matrices = [np.c_[np.eye(2), shift] for shift in rng.uniform(-9, 9, (50, 2))]
    theirs = [opencv_warp(matrix, x.shape, "linear") for matrix in matrices]
    return Workload(
        lambda pw: [pw.warp(x, matrix) for matrix in matrices],
        lambda: [scipy_affine(x, matrix) for matrix in matrices],
        {"opencv": lambda: [call(x) for call in theirs]},
        floor([x] * 50, (50, *x.shape)),
        2,
    )


@workload("deform/many-matrices")
def many_matrices() -> Workload:
    x = noise(*size(256, 256))
    matrices = np.array([rotation(x.shape, degrees, 1) for degrees in range(180)])
    x_first = matrices[:, ::-1, [1, 0, 2]].copy()

    def by_opencv() -> None:
        for matrix, out in zip(x_first, np.empty((180, *x.shape), "f"), strict=True):
            cv2.warpAffine(x, matrix, x.shape[::-1], out, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    return Workload(
        lambda pw: pw.warp(x[None], matrices, axes=(1, 2)),
        lambda: [scipy_affine(x, matrix) for matrix in matrices],
        {"opencv": by_opencv},
        floor([x], (180, *x.shape)),
        2.5,
    )

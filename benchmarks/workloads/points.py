"""Sampling and warping, and their gradients."""

from collections.abc import Iterable
from functools import partial
from types import ModuleType

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage

from .common import (
    Shape,
    Workload,
    aten,
    floor,
    flow,
    noise,
    onnx_op,
    rotation,
    scipy_affine,
    size,
    tensor,
    to_grid,
    torch_affine,
    workload,
)


def lanczos_by_definition(im: np.ndarray, ys: np.ndarray, xs: np.ndarray) -> np.ndarray:
    def fold(index: np.ndarray, n: int) -> np.ndarray:
        index = index % (2 * n)
        return np.minimum(index, 2 * n - 1 - index)

    def taps(coords: np.ndarray, n: int) -> Iterable:
        index = np.floor(coords).astype(int) + np.arange(-2, 4)[:, None, None]
        return zip(
            fold(index, n), np.sinc(coords - index) * np.sinc((coords - index) / 3), strict=True
        )

    columns = list(taps(xs, im.shape[1]))
    return sum(wy * sum(wx * im[i, j] for j, wx in columns) for i, wy in taps(ys, im.shape[0]))


@workload("core/sample-lanczos", "lanczos", (1024, 1024), (), 2)
@workload("core/sample-bilinear-rgb", "bilinear", (1080, 1920), (3,), 1.2)
@workload("core/sample-bilinear", "bilinear", (2048, 2048), (), 1.3)
@workload("core/sample-nearest", "nearest", (2048, 2048), (), 1.2)
def sample_2d(method: str, shape: Shape, channels: Shape, bar: float) -> Workload:
    shape = size(*shape)
    im, coords = noise(*shape, *channels), flow(shape)
    ys, xs = coords
    flag = {
        "nearest": cv2.INTER_NEAREST,
        "bilinear": cv2.INTER_LINEAR,
        "lanczos": cv2.INTER_LANCZOS4,
    }
    peers = {"opencv": partial(cv2.remap, im, xs, ys, flag[method], borderMode=cv2.BORDER_REFLECT)}
    planes = np.moveaxis(np.atleast_3d(im), -1, 0)

    def by_scipy() -> np.ndarray:
        order = int(method == "bilinear")
        y = [ndimage.map_coordinates(p, coords, order=order, mode="reflect") for p in planes]
        return np.stack(y, -1).reshape(im.shape)

    expected = partial(lanczos_by_definition, im, ys, xs)
    if method != "lanczos":
        t, grid = tensor(planes)[None], tensor(to_grid(coords, shape))
        peers["torch"] = partial(F.grid_sample, t, grid, method, "reflection", False)
        peers["scipy"] = expected = by_scipy
    return Workload(
        lambda pw: getattr(pw, f"sample_{method}")(im, xs, ys),
        expected,
        peers,
        floor([im, coords], im.shape),
        bar,
        5e-3 if method == "nearest" else 1e-4,
    )


@workload("warp/grid-sample-backward", True, 3)
@workload("warp/grid-sample", False, 2.5)
def grid_sample(backward: bool, bar: float) -> Workload:
    shape = size(128, 128)
    x, gy = noise(8, 32, *shape), noise(8, 32, *shape)
    grid = to_grid(flow(shape), shape) + noise(8, 1, 1, 2) / 50
    if backward:
        call = partial(
            aten.grid_sampler_2d_backward,
            tensor(gy),
            tensor(x),
            tensor(grid),
            0,
            0,
            False,
            [True] * 2,
        )
        return Workload(
            lambda pw: (
                pw.grid_sample_backward(gy, x.shape, grid),
                pw.grid_sample_backward_grid(gy, x, grid),
            ),
            call,
            {"torch": call},
            floor([x, gy, grid], x.shape),
            bar,
            2e-2,
        )
    peers = {
        "torch": partial(F.grid_sample, tensor(x), tensor(grid), align_corners=False),
        "onnxruntime": onnx_op("GridSample", {"x": x, "grid": grid}),
    }
    return Workload(
        lambda pw: pw.grid_sample(x, grid), peers["torch"], peers, floor([x, grid], x.shape), bar
    )


@workload("warp/affine-f64", np.float64, (2048, 2048), (), "linear", 1.3)
@workload("warp/affine-u8-rgb", np.uint8, (1080, 1920), (3,), "linear", 1.2)
@workload("warp/affine-cubic", np.float32, (2048, 2048), (), "cubic_sharp", 1.5)
@workload("warp/affine-linear", np.float32, (2048, 2048), (), "linear", 1.3)
def affine(dtype: type, shape: Shape, channels: Shape, method: str, bar: float) -> Workload:
    shape = size(*shape)
    x = (noise(*shape, *channels) * 255).astype(dtype)
    matrix = rotation(shape)
    xy = matrix[::-1][:, [1, 0, 2]].copy()
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_LINEAR if method == "linear" else cv2.INTER_CUBIC)
    peers = {"opencv": partial(cv2.warpAffine, x, xy, shape[::-1], flags=flags)}
    expected = partial(scipy_affine, x, matrix)
    if method != "linear":
        expected = partial(torch_affine, x, tensor(matrix), "bicubic")
    return Workload(
        lambda pw: pw.warp(x, matrix, axes=(0, 1), method=method),
        expected,
        peers,
        floor([x], x.shape, dtype),
        bar,
        4e-3 if dtype == np.uint8 else 2e-5,
    )


@workload("warp/matrix-gradient")
def matrix_gradient() -> Workload:
    shape = size(1024, 1024)
    x, gy, matrix = (
        noise(*shape).astype(float),
        noise(*shape).astype(float),
        rotation(shape, 14.3, 0.87),
    )

    def by_torch() -> torch.Tensor:
        m = torch.tensor(matrix, requires_grad=True)
        return torch.autograd.grad(torch_affine(x, m, "bicubic"), m, tensor(gy))[0]

    def ours(pw: ModuleType) -> np.ndarray:
        pw.warp(x, matrix, method="cubic_sharp")  # autograd has to run its forward pass too
        return pw.warp_backward_matrix(gy, x, matrix, method="cubic_sharp")

    return Workload(ours, by_torch, {"torch": by_torch}, floor([x, x, gy], shape, float), 4)


@workload("warp/volume-spline", "spline3", 10)
@workload("warp/volume-adjoint", "adjoint", 8)
@workload("warp/volume-linear", "linear", 8)
def volume(job: str, bar: float) -> Workload:
    shape = size(128, 128, 128)
    x, coords = noise(*shape), flow(shape)
    t, grid = tensor(x)[None, None], tensor(to_grid(coords, shape))
    order = 3 if job == "spline3" else 1
    peers = {"scipy": partial(ndimage.map_coordinates, x, coords, order=order, mode="reflect")}
    ours = lambda pw: pw.sample(x, coords, method=job, boundary="symmetric")  # noqa: E731
    if job == "linear":
        peers["torch"] = lambda: F.grid_sample(t, grid, "bilinear", "reflection", False)[0, 0]
    if job == "adjoint":
        peers = {
            "torch": lambda: aten.grid_sampler_3d_backward(t, t, grid, 0, 2, False, [True, False])[
                0
            ][0, 0]
        }
        ours = lambda pw: pw.sample_backward(x, shape, coords, boundary="symmetric")  # noqa: E731
    return Workload(ours, next(iter(peers.values())), peers, floor([x, coords], shape), bar)

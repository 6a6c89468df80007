"""Ordinary calls on images as people hold them. Each peer is called as its users would."""

import itertools
from collections.abc import Callable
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
    boxes,
    floor,
    flow,
    noise,
    rng,
    rotation,
    size,
    tensor,
    to_grid,
    workload,
)
from .regions import roi_peers

BAR = 1.2
OPENCV_METHODS = {
    "nearest": cv2.INTER_NEAREST,
    "linear": cv2.INTER_LINEAR,
    "cubic_sharp": cv2.INTER_CUBIC,
    "area": cv2.INTER_AREA,
}
TORCH_MODES = {"nearest": "nearest", "linear": "bilinear", "cubic_sharp": "bicubic"}
TOLERANCES = {"u1": 4e-3, "f2": 1e-3}
HD, SQUARE = (1080, 1920), (2048, 2048)


def picture(dtype: str, *shape: int) -> np.ndarray:
    """Noise in the middle half of the dtype's range, so that no cubic saturates."""
    top = np.iinfo(dtype).max if dtype[0] in "iu" else 1
    return ((0.25 + noise(*shape) / 2) * top).astype(dtype)


def planes_of(image: np.ndarray) -> torch.Tensor:
    return tensor(np.atleast_3d(image)).permute(2, 0, 1)[None]


def image_like(planes: torch.Tensor, image: np.ndarray) -> np.ndarray:
    return planes[0].permute(1, 2, 0).numpy().reshape(planes.shape[2:] + image.shape[2:])


def resized(image: np.ndarray, shape: Shape, method: str) -> np.ndarray:
    if method in ("linear", "cubic_sharp"):
        planes = F.interpolate(planes_of(image).double(), shape, mode=TORCH_MODES[method])
        return image_like(planes, image)
    for axis, new in enumerate(shape):
        old, edges = image.shape[axis], np.arange(new + 1)
        if method == "nearest":
            image = image.take((2 * edges[:-1] + 1) * old // (2 * new), axis)
        else:
            covered = np.clip(edges[:, None] * old / new - np.arange(old), 0, 1)
            means = np.tensordot(np.diff(covered, axis=0) * new / old, image, (1, axis))
            image = np.moveaxis(means, 0, axis)
    return image


def positions(matrix: np.ndarray, shape: Shape) -> np.ndarray:
    """Not by tensordot: the threads of BLAS would go on spinning through a timing."""
    rows = np.einsum("ak,k...->a...", matrix, [*np.indices(shape), np.ones(shape)])
    return rows[:-1] / rows[-1] if len(rows) > len(shape) else rows


def sampled(image: np.ndarray, coords: np.ndarray, method: str = "linear") -> np.ndarray:
    grid = tensor(to_grid(coords.astype(float), image.shape[:2]))
    planes = F.grid_sample(planes_of(image).double(), grid, TORCH_MODES[method], "zeros", False)
    return image_like(planes.clamp(min=0) if image.dtype.kind == "u" else planes, image)


def opencv_warp(matrix: np.ndarray, shape: Shape, method: str = "linear") -> Callable:
    """A function of the image, and perhaps of an array to write."""
    order = [1, 0, 2]
    x_first = np.ascontiguousarray(matrix[order[: len(matrix)]][:, order])
    warp = cv2.warpPerspective if len(matrix) == 3 else cv2.warpAffine
    dsize, flags = shape[::-1], OPENCV_METHODS[method] | cv2.WARP_INVERSE_MAP
    return lambda image, out=None: warp(image, x_first, dsize, out, flags)


@workload("everyday/resize-patch", "u1", (64, 64), (3,), (48, 48), "linear")
@workload("everyday/resize-f64", "f8", (1024, 1024), (), (1500, 1500), "cubic_sharp")
@workload("everyday/resize-f32-rgb", "f4", HD, (3,), (480, 854), "linear")
@workload("everyday/resize-labels", "u1", (512, 512), (), (1024, 2048), "nearest")
@workload("everyday/resize-rgb-area", "u1", HD, (3,), (327, 582), "area")
@workload("everyday/resize-gray-half", "u1", None, (), (540, 960), "area")
@workload("everyday/resize-rgba-cubic", "u1", HD, (4,), (480, 854), "cubic_sharp")
@workload("everyday/resize-rgb-nearest", "u1", HD, (3,), (480, 854), "nearest")
@workload("everyday/resize-rgb", "u1", HD, (3,), (224, 224), "linear")
@workload("everyday/resize-gray", "u1", (720, 1280), (), HD, "linear")
def resize(dtype: str, old: Shape | None, channels: Shape, new: Shape, method: str) -> Workload:
    """Without `old`, it halves."""
    new = size(*new)
    x = picture(dtype, *(size(*old) if old else (2 * n for n in new)), *channels)
    peers = {"opencv": partial(cv2.resize, x, new[::-1], interpolation=OPENCV_METHODS[method])}
    if method in TORCH_MODES:
        peers["torch"] = partial(F.interpolate, planes_of(x), new, mode=TORCH_MODES[method])
    return Workload(
        lambda pw: pw.resize(x, new, axes=(0, 1), method=method, antialias=False),
        partial(resized, x, new, method),
        peers,
        floor([x], new + channels, x.dtype),
        BAR,
        TOLERANCES.get(dtype, 1e-4) * (method != "nearest"),
    )


@workload("everyday/resize-crops")
def resize_crops() -> Workload:
    """Sixteen crops a call, whose sizes do not come again for a thousand calls."""
    old, new = size(480, 640), size(224, 224)
    x = picture("u1", *old, 3)
    batches = [[x[:h, :w] for h, w in sizes] for sizes in rng.integers(100, old, (1024, 16, 2))]
    ours, theirs = itertools.cycle(batches), itertools.cycle(batches)
    return Workload(
        lambda pw: tuple(pw.resize(crop, new, axes=(0, 1), antialias=False) for crop in next(ours)),
        lambda: tuple(resized(crop, new, "linear") for crop in batches[0]),
        {"opencv": lambda: tuple(cv2.resize(crop, new[::-1]) for crop in next(theirs))},
        floor(batches[0], (16, *new, 3), np.uint8),
        BAR,
        TOLERANCES["u1"],
    )


@workload("everyday/resize-f16-nhwc")
def resize_features() -> Workload:
    x, new = picture("f2", 8, *size(64, 64), 64), size(128, 128)
    by_torch, t = partial(F.interpolate, size=new, mode="bilinear"), tensor(x).permute(0, 3, 1, 2)
    return Workload(
        lambda pw: pw.resize(x, new, axes=(1, 2), antialias=False),
        lambda: by_torch(t.double()).permute(0, 2, 3, 1),
        {"torch": partial(by_torch, t)},
        floor([x], (8, *new, 64), np.float16),
        BAR,
        TOLERANCES["f2"],
    )


@workload("everyday/resize-fortran")
def resize_fortran() -> Workload:
    """PyTorch is given the transpose, which is C-ordered, and leaves its result that way."""
    transposed, new = noise(*size(150, 256, 256)), size(192, 192, 128)

    def by_torch() -> np.ndarray:
        return (
            F.interpolate(tensor(transposed)[None, None], new[::-1], mode="trilinear")[0, 0]
            .numpy()
            .T
        )

    return Workload(
        lambda pw: pw.resize(transposed.T, new, antialias=False),
        by_torch,
        {"torch": by_torch},
        floor([transposed], new),
        BAR,
    )


@workload("everyday/resize-signal")
def resize_signal() -> Workload:
    old, new = size(1_000_000, 367_501)
    x = noise(old)
    peers = {
        "torch": partial(F.interpolate, tensor(x)[None, None], new, mode="linear"),
        "opencv": partial(cv2.resize, x[None], (new, 1)),
    }
    return Workload(
        lambda pw: pw.resize(x, new, antialias=False),
        lambda: np.interp((np.arange(new) + 0.5) * old / new - 0.5, np.arange(old), x),
        peers,
        floor([x], (new,)),
        BAR,
    )


MOTIONS: dict[str, Callable] = {
    "turn": rotation,
    "zoom": lambda shape: rotation(shape, 0, 0.7),
    "shift": lambda shape: np.array([[1, 0, 3.3], [0, 1, -7.6]]),
    "quarter": lambda shape: np.array([[0.0, 1, 0], [-1, 0, shape[1] - 1]]),
    "keystone": lambda shape: np.vstack(
        [rotation(shape, 5), [0.15 / shape[0], 0.1 / shape[1], 0.9]]
    ),
}


@workload("everyday/warp-patch", "f4", (32, 32), (), "linear", "turn")
@workload("everyday/warp-quarter-turn", "u1", HD, (3,), "nearest", "quarter")
@workload("everyday/warp-zoom", "u1", HD, (), "linear", "zoom")
@workload("everyday/warp-translate", "f4", SQUARE, (), "linear", "shift")
@workload("everyday/warp-i16-nearest", "i2", SQUARE, (), "nearest", "turn")
@workload("everyday/warp-u16-cubic", "u2", SQUARE, (), "cubic_sharp", "turn")
@workload("everyday/warp-rgb-cubic", "u1", HD, (3,), "cubic_sharp", "turn")
@workload("everyday/warp-perspective", "u1", HD, (3,), "linear", "keystone")
def warp(dtype: str, old: Shape, channels: Shape, method: str, motion: str) -> Workload:
    old = size(*old)
    x, matrix = picture(dtype, *old, *channels), MOTIONS[motion](old)
    new = old[::-1] if motion == "quarter" else old
    return Workload(
        lambda pw: pw.warp(x, matrix, new, axes=(0, 1), method=method),
        lambda: sampled(x, positions(matrix, new), method),
        {"opencv": partial(opencv_warp(matrix, new, method), x)},
        floor([x], new + channels, x.dtype),
        BAR,
        TOLERANCES.get(dtype, 1e-3 if method == "nearest" else 1e-4),
    )


@workload("everyday/warp-batch")
def warp_batch() -> Workload:
    shape = size(32, 32)
    x = picture("u1", 256, *shape, 3)
    matrices = np.stack(
        [rotation(shape, *own) for own in rng.uniform((-30, 0.8), (30, 1.2), (256, 2))]
    )
    warps = [opencv_warp(matrix, shape) for matrix in matrices]

    def by_opencv() -> None:
        for own, image, out in zip(warps, x, np.empty_like(x), strict=True):
            own(image, out)

    return Workload(
        lambda pw: pw.warp(x, matrices, axes=(1, 2)),
        lambda: [sampled(image, positions(m, shape)) for image, m in zip(x, matrices, strict=True)],
        {"opencv": by_opencv},
        floor([x], x.shape, np.uint8),
        BAR,
        TOLERANCES["u1"],
    )


@workload("everyday/warp-ct")
def warp_ct() -> Workload:
    shape = size(192, 192, 96)
    x, matrix = np.asfortranarray(picture("i2", *shape)), rotation(shape)
    grid = tensor(to_grid(positions(matrix, shape), shape)).float()

    def by_torch() -> torch.Tensor:
        volume = tensor(x)[None, None].float()
        return F.grid_sample(volume, grid, align_corners=False).round().short()

    by_scipy = partial(ndimage.affine_transform, x, matrix, order=1, mode="grid-constant")
    peers = {"scipy": by_scipy, "torch": by_torch}
    return Workload(
        lambda pw: pw.warp(x, matrix), by_scipy, peers, floor([x], shape, np.int16), BAR
    )


@workload("everyday/scattered-adjoint", "f4", (1024, 1024), (), "scattered adjoint")
@workload("everyday/scattered", "f4", (1024, 1024), (), "scattered")
@workload("everyday/remap-rgb", "u1", HD, (3,), "smooth")
def remap(dtype: str, shape: Shape, channels: Shape, kind: str) -> Workload:
    shape = size(*shape)
    x, coords = picture(dtype, *shape, *channels), flow(shape)
    if kind != "smooth":
        coords = noise(2, *shape) * np.float32(shape).reshape(2, 1, 1) - 0.5
    limit = floor([x, coords], x.shape, x.dtype)
    if not kind.endswith("adjoint"):
        peers = {"opencv": partial(cv2.remap, x, *coords[::-1], cv2.INTER_LINEAR)}
        return Workload(
            lambda pw: pw.sample(x, coords, axes=(0, 1)),
            partial(sampled, x, coords),
            peers,
            limit,
            BAR,
            TOLERANCES.get(dtype, 1e-4),
        )
    t, grid = planes_of(x), tensor(to_grid(coords, shape))

    def by_torch() -> torch.Tensor:
        return aten.grid_sampler_2d_backward(t, t, grid, 0, 0, False, [True, False])[0][0, 0]

    return Workload(
        lambda pw: pw.sample_backward(x, shape, coords), by_torch, {"torch": by_torch}, limit, BAR
    )


@workload("everyday/roi-align-rgb")
def roi_align() -> Workload:
    plane, bins = size(720, 1280), size(112, 112)
    x, rois = noise(1, 3, *plane), boxes(32, 1, *plane)
    peers = roi_peers(x, rois, bins, 2)
    return Workload(
        lambda pw: pw.roi_align(x, rois, bins, sampling_ratio=2, aligned=True),
        peers["torchvision"],
        peers,
        floor([x], (32, 3, *bins)),
        BAR,
    )


def training(ours: Callable, theirs: Callable, tensors: list, tolerance: float) -> Workload:
    """A forward and a backward pass. The first tensor is `gy`, and the rest get gradients."""
    gy, *inputs = tensors
    arrays = [np.ascontiguousarray(t.numpy()) for t in tensors]
    inputs = [t.requires_grad_() for t in inputs]

    def step(forward: Callable) -> tuple:
        y = forward(*inputs)
        return y.detach(), *torch.autograd.grad(y, inputs, gy)

    def by_pywarp(pw: ModuleType) -> tuple:
        import pywarp.torch

        return step(partial(ours, pywarp.torch))

    limit, native = floor(arrays, (sum(a.size for a in arrays),)), partial(step, theirs)
    return Workload(by_pywarp, native, {"torch": native}, limit, BAR, tolerance)


@workload("everyday/torch-upsample")
def torch_upsample() -> Workload:
    old = size(32, 32)
    new = (2 * old[0], 2 * old[1])
    tensors = [tensor(noise(8, *shape, 64)).permute(0, 3, 1, 2) for shape in (new, old)]
    return training(
        lambda adapter, x: adapter.resize(x, new, axes=(2, 3), antialias=False),
        partial(F.interpolate, size=new, mode="bilinear"),
        tensors,
        1e-4,
    )


@workload("everyday/torch-grid-sample")
def torch_grid_sample() -> Workload:
    """A spatial transformer on small images."""
    shape = size(28, 28)
    grid = to_grid(flow(shape), shape) + noise(64, 1, 1, 2) / 50
    return training(
        lambda adapter, x, grid: adapter.grid_sample(x, grid),
        partial(F.grid_sample, align_corners=False),
        [tensor(array) for array in (noise(64, 1, *shape), noise(64, 1, *shape), grid)],
        2e-2,
    )

"""Boxes, forward and backward."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torchvision.ops import roi_align

from .common import Shape, Workload, boxes, floor, noise, onnx_op, size, tensor, workload


def roi_peers(x: np.ndarray, rois: np.ndarray, dst: Shape, ratio: int) -> dict:
    feeds = {"x": x, "rois": rois[:, 1:].copy(), "index": rois[:, 0].astype(np.int64)}
    return {
        "torchvision": partial(roi_align, tensor(x), tensor(rois), dst, 1.0, ratio, True),
        "onnxruntime": onnx_op(
            "RoiAlign", feeds, output_height=dst[0], output_width=dst[1], sampling_ratio=ratio
        ),
    }


def forward(
    ours: Callable, x: np.ndarray, rois: np.ndarray, gy: np.ndarray, ratio: int, bar: float
) -> Workload:
    peers = roi_peers(x, rois, gy.shape[2:], ratio)
    return Workload(ours, peers["torchvision"], peers, floor([x], gy.shape), bar)


def backward(
    ours: Callable, x: np.ndarray, rois: np.ndarray, gy: np.ndarray, ratio: int, bar: float
) -> Workload:
    op = torch.ops.torchvision._roi_align_backward
    peer = partial(op, tensor(gy), tensor(rois), 1.0, *gy.shape[2:], *x.shape, ratio, True)
    return Workload(ours, peer, {"torchvision": peer}, floor([gy], x.shape), bar)


def warping_as_align(rois: np.ndarray, dst: Shape) -> np.ndarray:
    """Boxes whose aligned bin centres are the points that roi_warping samples."""
    half_bin = (rois[:, 3:] - rois[:, 1:3]) / dst[::-1] / 2
    return np.column_stack([rois[:, 0], rois[:, 1:] - np.tile(half_bin, 2) + 0.5]).astype(
        np.float32
    )


@workload("core/roi-warping-backward", True, 15)
@workload("core/roi-warping", False, 5)
def roi_warping(is_backward: bool, bar: float) -> Workload:
    x, dst = noise(1, 512, *size(38, 63)), (14, 14)
    rois = boxes(128, 1, *x.shape[2:]).round()
    same, gy = warping_as_align(rois, dst), noise(128, 512, *dst)
    if is_backward:
        return backward(lambda pw: pw.roi_warping_backward(gy, x.shape, rois), x, same, gy, 1, bar)
    return forward(lambda pw: pw.roi_warping(x, rois, dst), x, same, gy, 1, bar)


@workload("warp/roi-align-backward", True, 15)
@workload("warp/roi-align", False, 8)
def roi_align_fpn(is_backward: bool, bar: float) -> Workload:
    x, dst = noise(2, 256, *size(100, 152)), (7, 7)
    rois, gy = boxes(512, 2, *x.shape[2:]), noise(512, 256, *dst)
    rule, rest = {"sampling_ratio": 2, "aligned": True}, (x, rois, gy, 2, bar)
    if is_backward:
        return backward(lambda pw: pw.roi_align_backward(gy, x.shape, rois, **rule), *rest)
    return forward(lambda pw: pw.roi_align(x, rois, dst, **rule), *rest)

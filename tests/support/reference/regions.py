"""roi_warping and roi_align: a box is a sparse matrix down and another across."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from .algebra import Sparse, quiet, snapped, weigh, wide
from .blocks import pair
from .kernels import round_away

__all__ = [
    "roi_align",
    "roi_align_backward",
    "roi_align_backward_rois",
    "roi_warping",
    "roi_warping_backward",
    "roi_warping_backward_rois",
]


class _Samples(NamedTuple):
    """The samples of one box along one axis."""

    shape: tuple[int, int]  # outputs, pixels
    output: np.ndarray
    position: np.ndarray
    weight: np.ndarray  # zero outside the image
    share: np.ndarray  # the derivative of the position by the box's end

    @property
    def window(self):
        """The pixels that the matrices' columns stand for: all that the samples can touch."""
        n, pixels = self.shape[1], np.clip(self.position, 0, self.shape[1] - 1)
        return (
            slice(int(pixels.min()), min(int(pixels.max()) + 2, n)) if len(pixels) else slice(0, 1)
        )

    def _matrix(self, left, right):
        n, window = self.shape[1], self.window
        pixel = np.minimum(np.floor(np.clip(self.position, 0, n - 1)) + np.array([[0], [1]]), n - 1)
        shape = (self.shape[0], window.stop - window.start)
        return Sparse.of(
            shape, self.output, pixel - window.start, np.array([left, right]) * self.weight
        )

    def values(self):
        fraction = np.clip(self.position, 0, self.shape[1] - 1) % 1
        return self._matrix(1 - fraction, fraction)

    def slopes(self, by_end):
        moving = (self.position >= 0) & (self.position < self.shape[1] - 1)
        rate = moving * (self.share if by_end else 1 - self.share)
        return self._matrix(-rate, rate)


def _warping(corners, n, bins, scale, round_corners=True):
    kind = np.float32 if corners.dtype.char == "f" else np.float64
    corners = wide(corners.astype(kind) * kind(scale))
    start, end = round_away(corners) if round_corners else corners
    j = np.arange(bins)
    position = start + (j * max(end - start, 0)) / bins
    inside = (position >= -0.5) & (position <= n - 0.5)
    return _Samples((bins, n), j, snapped(position), inside * 1.0, j / bins * (end >= start))


def _aligning(corners, n, bins, scale, sampling_ratio=-1, aligned=False):
    start, end = wide(corners) * scale - 0.5 * aligned
    widened = not aligned and end - start < 1
    step = (1.0 if widened else end - start) / bins
    count = float(sampling_ratio if sampling_ratio > 0 else max(math.ceil(step), 0))
    j = np.arange(bins)[:, None]
    if sampling_ratio <= 0 and count > 2 * n + 8:  # list only the samples near the image
        first = np.floor((-2 - start - j * step) * (count / step))
        i = np.clip(first, 0, count - (2 * n + 8)) + np.arange(2 * n + 8)
    else:
        i = np.arange(count)
    count = max(count, 1)
    position = start + j * step + (i + 0.5) * step / count
    weight = ((position >= -1) & (position <= n)) / count
    share = (j + (i + 0.5) / count) / bins * (not widened)
    columns = np.broadcast_arrays(j, snapped(position), weight, share)
    return _Samples((bins, n), *map(np.ravel, columns))


def _boxes(rule, input_shape, rois, lengths, spatial_scale=1.0, *args, **options):
    for box in np.asarray(rois):
        down = rule(box[2::2], input_shape[2], lengths[0], spatial_scale, *args, **options)
        across = rule(box[1::2], input_shape[3], lengths[1], spatial_scale, *args, **options)
        yield (int(box[0]), ..., down.window, across.window), down, across


def _crop(down, across, planes):
    return across.apply(down.apply(planes, 1), 2)


def _forward(rule, x, rois, output_shape, *args, **options):
    x, lengths = wide(x), pair(output_shape)
    boxes = _boxes(rule, x.shape, rois, lengths, *args, **options)
    crops = [_crop(down.values(), across.values(), x[part]) for part, down, across in boxes]
    return np.reshape(crops, (len(rois), x.shape[1], *lengths))


@quiet
def _backward(rule, gy, input_shape, rois, *args, **options):
    gx = np.zeros(input_shape)
    boxes = _boxes(rule, input_shape, rois, gy.shape[2:], *args, **options)
    for own, (part, down, across) in zip(wide(gy), boxes, strict=True):
        rows = across.values().transposed().apply(own, 2)
        gx[part] += down.values().transposed().apply(rows, 1)
    return gx


@quiet
def _backward_rois(rule, gy, x, rois, spatial_scale=1.0, *args, **options):
    x, gradient = wide(x), np.zeros(np.shape(rois))
    boxes = _boxes(rule, x.shape, rois, gy.shape[2:], spatial_scale, *args, **options)
    for row, own, (part, down, across) in zip(gradient, wide(gy), boxes, strict=True):
        rows = down.values().apply(x[part], 1)
        for end in (0, 1):
            row[1 + 2 * end] = weigh(own, across.slopes(end).apply(rows, 2)).sum()
            row[2 + 2 * end] = weigh(own, _crop(down.slopes(end), across.values(), x[part])).sum()
    return gradient * spatial_scale


roi_warping = partial(_forward, _warping)
roi_warping_backward = partial(_backward, _warping)
roi_warping_backward_rois = partial(_backward_rois, _warping)
roi_align = partial(_forward, _aligning)
roi_align_backward = partial(_backward, _aligning)
roi_align_backward_rois = partial(_backward_rois, _aligning)

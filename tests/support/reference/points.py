"""Sampling on up to three axes: every tap of every point, spelled out."""

import math

import numpy as np

from .algebra import quiet, snapped, weigh, wide
from .kernels import LAGS, fold, inverse_filter, period, round_away, tap_weights

_FAR = 56  # this far outside, no method sees more than the edge or the fill
_TERMS_AT_ONCE = 2**18


def _nearest(position, n, boundary, method):
    if method == "nearest_away":
        return round_away(position)
    if method == "nearest":
        return np.floor(position) + (position - np.floor(position) >= 0.5)
    if boundary in ("symmetric", "reflect"):  # PyTorch's way: mirror, then round to even
        half = 0.5 * (boundary == "symmetric")
        position = np.abs(np.fmod(position, period(n, boundary)) + half)
        position = np.abs(np.minimum(position, period(n, boundary) - position)) - half
        position = np.clip(position, 0, n - 1)
    return np.rint(position)


def _axis_taps(position, n, method, boundary, order):
    """Indices on the endlessly padded axis, and weights; each of shape (taps, points)."""
    cycle = period(n, boundary)
    far = np.zeros(len(position), bool) if cycle else (position < -_FAR) | (position > n + _FAR)
    position = np.where(far, np.clip(position, -_FAR, n + _FAR), position)
    if method.startswith("nearest"):
        base, offsets = _nearest(position, n, boundary, method), np.zeros((1, 1), int)
        weights = np.full((1, len(base)), float(order == 0))
    else:
        base = np.floor(position)
        offsets, weights = tap_weights(method, position - base, order)
        weights[:, far] = (offsets == 0) * (order == 0)
    return (base % cycle if cycle else base).astype(np.intp) + offsets, weights


class Stencil:
    """The linear map from an image (*lengths, channels) to values (points, channels).

    The image gets one more element on each axis, which holds the fill.
    """

    inverse_filter = staticmethod(inverse_filter)

    def __init__(self, lengths, positions, method, boundaries, orders):
        cyclic = np.c_[[period(1, boundary) is not None for boundary in boundaries]]
        self.lost = np.where(cyclic, ~np.isfinite(positions), np.isnan(positions)).any(0)
        self.taps, self.filters, self.extent = [], [], []
        for axis, (n, position, order) in enumerate(zip(lengths, positions, orders, strict=True)):
            position, boundary = np.where(self.lost, 0.0, position), boundaries[axis]
            index, weights = self.axis_taps(axis, position, n, method, boundary, order)
            if method.startswith("spline"):  # the taps read coefficients of the padded image
                used, local = np.unique(index.ravel(), return_inverse=True)
                columns = fold(used[:, None] + LAGS, n, boundary)
                matrix = np.zeros((len(used), n + 1))
                np.add.at(
                    matrix, (np.arange(len(used))[:, None], columns), self.inverse_filter(method)
                )
                self.filters.append(matrix)
                index, extent = local.reshape(index.shape), len(used)
            else:
                index, extent = fold(index, n, boundary), n + 1
            self.taps.append((index, weights * ~self.lost))
            self.extent.append(extent)

    def axis_taps(self, axis, *args):
        return _axis_taps(*args)

    def _batches(self, channels):
        """A slice of the points, with flat indices and weights of shape (taps**rank, points)."""
        terms = math.prod(len(index) for index, _ in self.taps) * max(channels, 1)
        size = max(_TERMS_AT_ONCE // terms, 1)
        for start in range(0, len(self.lost), size):
            part = slice(start, start + size)
            flat, product = (array[:, part] for array in self.taps[0])
            for (index, weights), n in zip(self.taps[1:], self.extent[1:], strict=True):
                flat = (flat[:, None] * n + index[:, part]).reshape(-1, flat.shape[-1])
                product = (product[:, None] * weights[:, part]).reshape(flat.shape)
            yield part, flat, product[..., None]

    @quiet
    def gather(self, image, fill):
        """Lost points give zero here."""
        shape = (*(n + 1 for n in image.shape[:-1]), image.shape[-1])
        padded = np.full(shape, fill, np.result_type(image, fill))
        padded[tuple(slice(n) for n in image.shape)] = image
        table = _filtered(padded.view(np.float64), self.filters)
        table = table.reshape(math.prod(self.extent), table.shape[-1])
        values = np.empty((len(self.lost), table.shape[1]))
        for part, flat, weights in self._batches(table.shape[1]):
            values[part] = weigh(weights, table.take(flat, 0)).sum(0)
        return values.view(padded.dtype)

    @quiet
    def scatter(self, values):
        parts = np.ascontiguousarray(values).view(np.float64)
        channels = parts.shape[1]
        table = np.zeros(math.prod(self.extent) * channels)
        for part, flat, weights in self._batches(channels):
            where = flat[..., None] * channels + np.arange(channels)
            np.add.at(table, where.ravel(), weigh(weights, parts[part]).ravel())
        table = _filtered(table.reshape(*self.extent, channels), [m.T for m in self.filters])
        return np.ascontiguousarray(table[(slice(-1),) * len(self.extent)]).view(values.dtype)


def _filtered(array, matrices):
    for axis, matrix in enumerate(matrices):
        array = np.moveaxis(np.tensordot(matrix, array, (1, axis)), 0, axis)
    return array


class Sampler:
    """A Stencil, with the axes of arrays moved to and from where it wants them."""

    stencil_type = Stencil

    def __init__(self, shape, coords, axes=None, method="linear", boundary="constant"):
        arrays = np.broadcast_arrays(*map(wide, coords))
        self.rank, self.points = len(arrays), arrays[0].shape
        self.positions = snapped(np.array([array.ravel() for array in arrays]))
        given = range(self.rank) if axes is None else np.atleast_1d(axes)
        self.axes = [int(a) % len(shape) for a in given]
        self.lengths = [shape[a] for a in self.axes]
        self.channels = [n for a, n in enumerate(shape) if a not in self.axes]
        together = [self.axes[0] + k for k in range(len(self.points))]
        self.point_axes = self.axes if len(self.points) == self.rank else together
        self.method, self.boundary = method, np.broadcast_to(boundary, self.rank).tolist()

    def _stencil(self, orders):
        orders = [0] * self.rank if orders is None else np.atleast_1d(orders).tolist()
        return self.stencil_type(self.lengths, self.positions, self.method, self.boundary, orders)

    def _packed(self, array, axes, leading):
        moved = np.moveaxis(wide(array), axes, range(len(axes)))
        return moved.reshape(*leading, math.prod(self.channels))

    def _unpacked(self, array, axes, leading):
        return np.moveaxis(array.reshape((*leading, *self.channels)), range(len(axes)), axes)

    def _by_channel(self, fill):
        return np.broadcast_to(wide(fill), self.channels).ravel()

    def forward(self, x, fill=0, derivative=None, dtype=None):
        stencil, fill = self._stencil(derivative), self._by_channel(fill)
        values = stencil.gather(self._packed(x, self.axes, self.lengths), fill)
        if dtype is None:
            dtype = np.asarray(x).dtype if derivative is None else float
        values[stencil.lost] = np.nan if np.dtype(dtype).kind in "fc" else fill
        return self._unpacked(values, self.point_axes, self.points)

    def adjoint(self, gy, derivative=None):
        values = self._packed(gy, self.point_axes, [math.prod(self.points)])
        return self._unpacked(self._stencil(derivative).scatter(values), self.axes, self.lengths)

    @quiet
    def gradient(self, gy, x, fill=0):
        image = self._packed(x, self.axes, self.lengths)
        gy = self._packed(gy, self.point_axes, [math.prod(self.points)])
        rows = []
        for orders in np.eye(self.rank, dtype=int):
            stencil = self._stencil(orders)
            slope = stencil.gather(image, self._by_channel(fill))
            row = (weigh(gy.real, slope.real) + weigh(gy.imag, slope.imag)).sum(1)
            rows.append(np.where(stencil.lost, 0.0, row))
        return np.reshape(rows, (self.rank, *self.points))

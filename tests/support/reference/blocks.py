"""shift and assemble_2d, channel by channel and tile by tile."""

import numpy as np

from .algebra import wide

__all__ = ["assemble_2d", "assemble_2d_backward", "shift", "shift_backward"]


def pair(value):
    return tuple(int(item) for item in (value if np.ndim(value) else (value, value)))


def _moved(length, distance):
    """Slices of target and source such that target[r] = source[r - distance]."""
    kept = max(length - abs(distance), 0)
    head, tail = slice(0, kept), slice(length - kept, length)
    return (tail, head) if distance > 0 else (head, tail)


def _channel_moves(shape, ksize, dilate):
    (kh, kw), (dy, dx), (_, c, h, w) = pair(ksize), pair(dilate), shape
    groups = kh * kw
    for k in range(c):
        g = min(k // (c // groups), groups - 1)
        g = {groups // 2: groups - 1, groups - 1: groups // 2}.get(g, g)
        rows, columns = _moved(h, (g // kw - kh // 2) * dy), _moved(w, (g % kw - kw // 2) * dx)
        yield (..., k, rows[0], columns[0]), (..., k, rows[1], columns[1])


def _tiles(shape, k):
    kc, th, tw = shape[1] // k**2, shape[2] // k, shape[3] // k
    for j, i in np.ndindex(k, k):
        tile = slice(j * th, (j + 1) * th), slice(i * tw, (i + 1) * tw)
        yield (..., *tile), (..., slice((j * k + i) * kc, (j * k + i + 1) * kc), *tile)


def _copied(x, shape, moves, adjoint=False):
    x, y = wide(x), np.zeros(shape)
    for move in moves:
        target, source = reversed(move) if adjoint else move
        y[target] = x[source]
    return y


def shift(x, ksize=3, dilate=1):
    return _copied(x, x.shape, _channel_moves(x.shape, ksize, dilate))


def shift_backward(gy, ksize=3, dilate=1):
    return _copied(gy, gy.shape, _channel_moves(gy.shape, ksize, dilate), adjoint=True)


def assemble_2d(x, ksize):
    n, c, h, w = x.shape
    return _copied(x, (n, c // ksize**2, h, w), _tiles(x.shape, ksize))


def assemble_2d_backward(gy, input_shape, ksize):
    return _copied(gy, input_shape, _tiles(input_shape, ksize), adjoint=True)

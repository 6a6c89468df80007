"""Products and sparse matrices in which a weight of zero reads nothing."""

import functools
from typing import NamedTuple

import numpy as np


def quiet(function):
    """NaN and inf are ordinary values here, so they raise no warning."""

    @functools.wraps(function)
    def wrapped(*args, **kwargs):
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return wrapped


def wide(array):
    array = np.asarray(array)
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64, order="C")


@quiet
def weigh(weights, values):
    return np.where(weights == 0, 0.0, weights * values)


@quiet
def snapped(positions, unit=1):
    nearest = np.rint(positions / unit) * unit
    return np.where(np.abs(positions - nearest) <= 1e-9, nearest, positions)


class Sparse(NamedTuple):
    shape: tuple[int, int]
    rows: np.ndarray
    columns: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, shape, rows, columns, weights):
        """From entries that broadcast together. Repeated entries add up."""
        rows, columns, weights = np.broadcast_arrays(rows, columns, weights)
        kept = weights != 0
        return cls(shape, rows[kept], columns[kept].astype(np.intp), weights[kept])

    def transposed(self):
        return Sparse(self.shape[::-1], self.columns, self.rows, self.weights)

    @quiet
    def apply(self, x, axis):
        if x.dtype.kind == "c":  # a complex product would turn inf into NaN
            parts = self.apply(np.stack([x.real, x.imag], -1), axis)
            return np.ascontiguousarray(parts).view(np.complex128)[..., 0]
        x = x.swapaxes(axis, -1)
        y = np.zeros((*x.shape[:-1], self.shape[0]))
        if len(self.rows):
            order = np.argsort(self.rows, kind="stable")
            rows, starts = np.unique(self.rows[order], return_index=True)
            terms = x.take(self.columns[order], -1) * self.weights[order]
            y[..., rows] = np.add.reduceat(terms, starts, -1)
        return y.swapaxes(axis, -1)

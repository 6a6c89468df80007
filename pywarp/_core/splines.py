"""From pixels to a spline's coefficients: how those go on beyond an edge, and the system to solve.

Both back ends get these as tables, and so know nothing of orders or poles.
"""

from __future__ import annotations

import functools

import numpy as np

from .boundaries import EDGE, OUTSIDE, REFLECT, SYMMETRIC, WRAP, Boundary
from .methods import Floats, Method

# An edge's influence shrinks 2.3 times a pixel or more, and this far away it is under 3e-18.
REACH = 48
TAIL_PIXELS = 3  # of an edge, on which the coefficients beyond it depend
SCALE, PULL, BELOW, ABOVE, CYCLIC, FACTORS = 0, 1, 2, 4, 6, 8  # columns of System.factors


class System:
    """How to filter a line in place.

    Element `i` uses row ``min(i, REACH) + max(i - (length - 1 - REACH), 0)`` of `factors` if that
    has fewer rows than the line, else row `i`. With `k` from 0 to ``width - 1``:

    1. ``x[i] += PULL * fill``, which is 0 but for `width` elements at each end;
    2. upwards, ``x[i] = SCALE * x[i] - sum(BELOW[k] * x[i - 1 - k])``;
    3. downwards, ``x[i] -= sum(ABOVE[k] * x[i + 1 + k])``;
    4. ``x[i] += sum(CYCLIC[k] * (x[k] - x[-1 - k]))``, with the ends as step 3 left them.
    """

    def __init__(self, factors: Floats, width: int, pulls: bool, is_cyclic: bool) -> None:
        self.factors, self.width = factors, width  # which is 1 or 2
        self.pulls, self.is_cyclic = pulls, is_cyclic  # whether steps 1 and 4 do anything


def _band(method: Method) -> Floats:
    """The weights of the coefficients around a pixel, at its centre."""
    assert method.weights
    return np.array(method.weights(0.5 * method.is_halfway)[:-1])


def _padded(boundary: Boundary, length: int, padding: int) -> Floats:
    """Each element of the padded axis, from the pixels and the fill."""
    pixels = boundary.fold(np.arange(-padding, length + padding), length)
    return np.eye(length + 1)[np.where(pixels == OUTSIDE, length, pixels)]


def _smoothed(method: Method, padded: Floats) -> Floats:
    """The spline at the pixels' centres, from coefficients that are padded by its origin."""
    length = len(padded) - 2 * method.origin
    terms = [weight * padded[k : k + length] for k, weight in enumerate(_band(method))]
    return np.sum(terms, 0)  # type: ignore[no-any-return]


def _solved(matrix: Floats, right: Floats) -> Floats:
    """The diagonal must dominate. At these sizes OpenBLAS's solver overflows a small stack."""
    both = np.hstack([matrix, right])
    for i in range(len(both)):
        row = both[i] / both[i, i]
        both -= np.outer(both[:, i], row)
        both[i] = row
    return both[:, len(both) :]


@functools.cache
def _tail(method: Method, boundary: Boundary, length: int) -> Floats:
    padding = boundary.padding or REACH + 16
    pixels = _padded(boundary, length, padding)
    closure = SYMMETRIC if boundary.code == EDGE.code else REFLECT
    system = _smoothed(method, _padded(closure, len(pixels), method.origin))[:, :-1]
    # The last row is the fill, which OUTSIDE then picks.
    coefficients = np.vstack([_solved(system, pixels), np.eye(length + 1)[-1]])
    inside = coefficients[[*range(padding, padding + length), OUTSIDE]]
    outside = coefficients[boundary.fold(padding - 1 - np.arange(REACH), len(pixels))]
    rows = np.zeros((REACH, TAIL_PIXELS + 1))
    rows[:, [*range(length), -1]] = np.linalg.solve(inside.T, outside.T).T
    if boundary.code == EDGE.code:
        rows[:, -1] = 0
    else:
        rows[min(padding, REACH - 1) :] = np.eye(TAIL_PIXELS + 1)[-1]
    rows.flags.writeable = False
    return rows


def tail(method: Method, boundary: Boundary, length: int) -> Floats | None:
    """How coefficients go on under "constant" and "edge", if not as pixels do.

    Row `k` weighs the TAIL_PIXELS coefficients from an edge inwards, and then the fill, to give
    the one that is ``k + 1`` beyond the edge. The last row goes on for ever.
    """
    if not method.is_prefiltered or boundary.repeats:
        return None
    return _tail(method, boundary, min(length, method.origin + 1))


def _matrix(method: Method, boundary: Boundary, length: int) -> Floats:
    """From the coefficients and the fill to the pixels."""
    padded, rows = _padded(boundary, length, method.origin), tail(method, boundary, length)
    if rows is not None:
        count = min(length, TAIL_PIXELS)
        for k, row in enumerate(rows[: method.origin]):
            before = np.concatenate([row[:count], np.zeros(length - count)])
            padded[method.origin - 1 - k] = *before, row[-1]
            padded[method.origin + length + k] = *before[::-1], row[-1]
    return _smoothed(method, padded)


@functools.cache
def _system(method: Method, boundary: Boundary, length: int, transposed: bool) -> System:
    # A line that wraps is solved as one that mirrors, and then corrected by Woodbury's formula.
    is_cyclic, width = boundary.code == WRAP.code, method.origin
    whole = _matrix(method, SYMMETRIC if is_cyclic else boundary, length)
    matrix = whole[:, :-1].T if transposed else whole[:, :-1]
    factors, left = np.zeros((length, FACTORS)), matrix.copy()
    factors[:, PULL] = 0 if transposed else -whole[:, -1]
    for i in range(length):  # Crout's elimination
        pivot, later = left[i, i], slice(i + 1, i + 1 + width)
        below, above = left[i, :i][::-1][:width] / pivot, left[i, later] / pivot
        factors[i, SCALE] = 1 / pivot
        factors[i, BELOW : BELOW + len(below)] = below
        factors[i, ABOVE : ABOVE + len(above)] = above
        left[later, later] -= np.outer(left[later, i], above)
    if is_cyclic:
        identity = np.eye(length)
        gaps = (identity - identity[::-1])[: min(width, length // 2)]
        change = _solved(_matrix(method, boundary, length)[:, :-1], matrix) - identity
        factors[:, CYCLIC : CYCLIC + len(gaps)] = change @ gaps.T / 2
    pulls = boundary.code < EDGE.code and not transposed
    return System(factors, width, pulls, is_cyclic)


def system(method: Method, boundary: Boundary, length: int, transposed: bool = False) -> System:
    """The filter after which `method`'s weights give back every pixel, or its transpose."""
    return _system(method, boundary, min(length, 2 * REACH + 1), transposed)

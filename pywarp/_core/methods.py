"""The interpolation methods. Both back ends get them as data, so each is defined only here."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .dtypes import DType

Floats = np.ndarray[Any, np.dtype[np.float64]]
Integers = np.ndarray[Any, np.dtype[np.signedinteger[Any]]]
# The kernel at distances from `piece` to `piece + 1`. It must be analytic in the distance.
Kernel = Callable[[int, Any], Any]
Weights = Callable[[Any], list[Any]]  # of each tap, from the position's fraction

MAX_TERMS = 24


class Method:  # as a dataclass, it would add a tenth to the time of import
    """A kernel and all that the engines must know of it. They never ask for its name."""

    name: str
    taps: int  # 1, 2, 4 or 6; a kernel that spans an odd number of pixels is padded
    weights: Weights | None  # None is the mean over an output's footprint
    polynomial: bool = True
    normalised: bool = True
    interpolates: bool = True  # at a whole position, only that pixel has weight
    is_prefiltered: bool = False  # its taps are the coefficients that make it interpolate
    is_halfway: bool = False  # its pieces meet halfway between pixels; see `polynomials`
    has_lobes: bool = False  # that are negative
    stretches: bool = False  # with the spread of the positions, to antialias
    sums: bool = False  # the mean over a footprint, times its size

    def __init__(self, name: str, taps: int, weights: Weights | None, **traits: bool) -> None:
        vars(self).update(traits, name=name, taps=taps, weights=weights)

    def __repr__(self) -> str:
        return f"named({self.name!r})"

    def changed(self, **changes: Any) -> Method:
        return Method(**vars(self) | changes)

    @property
    def has_footprint(self) -> bool:
        """Whether its taps depend on where the neighbouring outputs lie."""
        return self.stretches or self.weights is None

    @property
    def origin(self) -> int:
        """How many taps lie before the pixel that a position is in."""
        return (self.taps - 1) // 2

    def __reduce__(self) -> tuple[Any, ...]:
        return named, (self.name,)


def _symmetric(kernel: Kernel, taps: int) -> Weights:
    def weights(t: Any) -> list[Any]:
        before = [kernel(piece, piece + t) for piece in reversed(range(taps // 2))]
        return before + [kernel(piece, piece + 1 - t) for piece in range(taps // 2)]

    return weights


def _keys(a: float) -> Weights:
    def kernel(piece: int, d: Any) -> Any:
        if piece == 0:
            return (d - 1) * ((a + 2) * d * d - d - 1)
        return a * (d - 1) * (d - 2) * (d - 2)

    return _symmetric(kernel, 4)


def _b_spline(order: int) -> Method:
    def weights(t: Any) -> list[Any]:
        """By the recursion of Cox and de Boor, less its divisions."""
        row = [t**0]
        for degree in range(1, order + 1):
            pairs = enumerate(zip([0, *row], [*row, 0], strict=True))
            row = [(t + degree - k) * left + (k + 1 - t) * right for k, (left, right) in pairs]
        return [weight / math.factorial(order) for weight in row] + [0 * t] * is_even

    is_even = order % 2 == 0
    taps = order + 1 + is_even
    return Method(f"bspline{order}", taps, weights, interpolates=False, is_halfway=is_even)


def _lanczos3(piece: int, d: Any) -> Any:
    return np.where((d == np.round(d.real)) & (d != 0), 0, np.sinc(d) * np.sinc(d / 3))


NEAREST = Method("nearest", 1, lambda t: [0 * t + 1])
LINEAR = Method("linear", 2, lambda t: [1 - t, t])
CUBIC_SHARP = Method("cubic_sharp", 4, _keys(-0.75), has_lobes=True)
_LANCZOS3 = Method("lanczos3", 6, _symmetric(_lanczos3, 6), polynomial=False, has_lobes=True)
RAW_LANCZOS3 = _LANCZOS3.changed(name="raw_lanczos3", normalised=False)
B_SPLINES = {order: _b_spline(order) for order in range(2, 6)}
SPLINES = {
    order: method.changed(name=f"spline{order}", is_prefiltered=True)
    for order, method in B_SPLINES.items()
}
_KERNELS = (LINEAR, Method("cubic", 4, _keys(-0.5), has_lobes=True), CUBIC_SHARP, _LANCZOS3)
AREA = Method("area", 2, None, interpolates=False)
RESIZING_METHODS = {
    own.name: own for own in (NEAREST, *_KERNELS, AREA, AREA.changed(name="sum", sums=True))
}
SAMPLING_METHODS = RESIZING_METHODS | {
    own.name: own for own in (*SPLINES.values(), *B_SPLINES.values())
}
STRETCHED = {own: own.changed(name=f"antialiased {own.name}", stretches=True) for own in _KERNELS}


def named(name: str) -> Method:
    every = *SAMPLING_METHODS.values(), *STRETCHED.values(), RAW_LANCZOS3
    return next(method for method in every if method.name == name)


def _exact_rows(method: Method, order: int) -> Floats:
    assert method.weights
    t = np.polynomial.Polynomial([0.0, 1.0])
    rows = np.zeros((method.taps, max(method.taps - order, 2)))
    for row, weight in zip(rows, method.weights(t), strict=True):
        weight = weight.deriv(order)
        row[:2] = [end if abs(end) > 1e-12 else 0 for end in (weight(0.0), weight(1.0))]
        if len(row) > 2:
            inner = ((weight - row[0] * (1 - t) - row[1] * t) // (t * (1 - t))).coef
            row[2 : 2 + len(inner)] = inner
    return rows


def _differentiate(method: Method, order: int, fractions: Floats) -> Floats:
    """Derivatives of the weights by Cauchy's formula, which unlike differences loses no digits."""
    assert method.weights
    radius = 0.25
    circle = np.exp(2j * np.pi * np.arange(32) / 32) if order else np.zeros(1)
    weights = np.array(method.weights(fractions[:, None] + radius * circle))
    if method.normalised:
        weights /= weights.sum(0)
    coefficients: Floats = (weights / (radius * circle) ** order).mean(-1).real
    return coefficients * math.factorial(order)


def _fitted_rows(method: Method, order: int, dtype: DType) -> Floats:
    """The shortest interpolant at Chebyshev nodes that is as accurate as `dtype`."""
    ends = _differentiate(method, order, np.array([0.0, 1.0]))
    ends[np.abs(ends) < 1e-12] = 0

    def beyond_chord(t: Floats) -> Floats:
        return _differentiate(method, order, t) - ends @ np.array([1 - t, t])

    def basis(t: Floats, terms: int) -> Floats:
        return np.vander(t, terms, increasing=True) * (t * (1 - t))[:, None]

    probes = np.linspace(0, 1, 41)
    wanted = beyond_chord(probes)
    tolerance = max(float(np.finfo(dtype).eps), 1e-15) * 4**order
    for terms in range(2, MAX_TERMS + 1):
        nodes = (1 - np.cos(np.pi * np.arange(1, terms + 1) / (terms + 1))) / 2
        inner = np.linalg.solve(basis(nodes, terms), beyond_chord(nodes).T)
        if np.abs(basis(probes, terms) @ inner - wanted.T).max() < tolerance:
            break
    return np.hstack([ends, inner.T])


@functools.cache
def polynomials(method: Method, order: int, dtype: DType, raw: bool = False) -> Floats:
    """The `order`-th derivative of each tap's weight, accurate enough for arithmetic in `dtype`.

    Tap `k` is pixel ``floor(position) - origin + k``. With `t` the position's fraction,
    row ``(a, b, q0, q1, ...)`` means ``a * (1 - t) + b * t + t * (1 - t) * (q0 + q1 * t + ...)``.
    This form is exact at whole positions, and keeps a tiny weight from rounding to zero.
    If the method `is_halfway`, `t` is instead the fraction of ``position + 0.5``, and the last row
    is zero. Where the position's own fraction is a half or more, each weight goes to the next tap.
    With `raw`, the weights are the kernel's own, and not normalised.
    """
    method = method.changed(normalised=False) if raw else method
    rows = _exact_rows(method, order) if method.polynomial else _fitted_rows(method, order, dtype)
    rows = np.ascontiguousarray(rows)
    rows.flags.writeable = False
    return rows

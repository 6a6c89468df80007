"""Interpolation kernels with their derivatives, and the boundary rules."""

import math

import numpy as np

RADIUS = {"linear": 1, "cubic": 2, "cubic_sharp": 2, "lanczos3": 3, "raw_lanczos": 3}
RADIUS |= {
    f"{kind}{degree}": degree // 2 + 1 for kind in ("spline", "bspline") for degree in range(2, 6)
}


def _keys(a):
    return [a + 2, -(a + 3), 0, 1], [a, -5 * a, 8 * a, -4 * a]


# Polynomials in the distance, highest power first, for distances from 0 to 1 and from 1 to 2.
_PIECES = {
    "linear": ([-1, 1],),
    "cubic": _keys(-0.5),
    "cubic_sharp": _keys(-0.75),
}
_SINC_SERIES = [
    0 if k % 2 else (-(np.pi**2)) ** (k // 2) / math.factorial(k + 1) for k in range(16, -1, -1)
]


def _sinc(d, order):
    """sinc and its derivatives up to `order`."""
    whole = np.rint(d)
    near = np.abs(d) < 0.1
    safe = np.where(near, 1.0, d)
    terms = [(1 - 2 * (whole % 2)) * np.sin(np.pi * (d - whole)) / (np.pi * safe)]
    if order > 0:
        terms.append((np.cos(np.pi * d) - terms[0]) / safe)
    if order > 1:
        terms.append(-(np.pi**2) * terms[0] - 2 * terms[1] / safe)
    for k, term in enumerate(terms):
        term[near] = np.polyval(np.polyder(_SINC_SERIES, k), d[near])
    return terms


def _lanczos(d, order):
    f, g = _sinc(d, order), _sinc(d / 3, order)
    return [
        sum(math.comb(n, k) * f[n - k] * g[k] / 3**k for k in range(n + 1))
        for n in range(order + 1)
    ]


def b_spline(degree, d, order=0):
    """As a sum of truncated powers. Its derivatives are right-handed."""
    total = 0
    for j in range(degree // 2 + 1):
        base = (degree + 1) / 2 - np.abs(d) - j
        term = np.where((base > 0) | ((base == 0) & (d < 0)), base ** (degree - order), 0)
        total = total + (-1) ** j * math.comb(degree + 1, j) * term
    return total * np.where(d < 0, 1, -1) ** order / math.factorial(degree - order)


LAGS = np.arange(-50, 51)  # beyond which every inverse filter is under 1e-17


def inverse_filter(method):
    """What undoes a spline's smoothing: a two-sided exponential for each pole."""
    degree, wide = int(method[-1]), np.arange(-100, 101)
    poles = np.roots(b_spline(degree, np.arange(-(degree // 2), degree // 2 + 1)))
    response = np.array([1.0])
    for z in poles[abs(poles) < 1]:
        response = np.convolve(response, (1 - z) / (1 + z) * z ** abs(wide))
    return response[len(response) // 2 + LAGS]


def kernel(method, d):
    """The kernel at signed distances `d`, not normalised."""
    d = np.abs(d)
    if method == "lanczos3":
        return np.where(d < 3, _lanczos(d, 0)[0], 0.0)
    return sum(np.polyval(p, d) * (np.floor(d) == k) for k, p in enumerate(_PIECES[method]))


def tap_weights(method, fraction, order):
    """Offsets from floor(position), and the right-hand `order`-th derivative of their weights."""
    offsets = np.arange(1 - RADIUS[method], RADIUS[method] + 1)[:, None]
    d = fraction - offsets
    if "spline" in method:
        return offsets, b_spline(int(method[-1]), d, order)
    if method in _PIECES:
        rows = []
        for offset, distance in zip(offsets[:, 0], d, strict=True):
            sign, piece = (1, -offset) if offset <= 0 else (-1, offset - 1)
            polynomial = np.polyder(_PIECES[method][piece], order)
            rows.append(sign**order * np.polyval(polynomial, sign * distance))
        return offsets, np.array(rows)
    raw = _lanczos(d, order)
    if method == "raw_lanczos":
        return offsets, raw[order]
    total, normalised = [w.sum(0) for w in raw], []
    for n in range(order + 1):  # Leibniz's rule on raw = normalised * total
        known = sum(math.comb(n, k) * normalised[k] * total[n - k] for k in range(n))
        normalised.append((raw[n] - known) / total[0])
    return offsets, normalised[order]


def period(n, boundary):
    return {"symmetric": 2 * n, "reflect": max(2 * n - 2, 1), "wrap": n}.get(boundary)


def fold(index, n, boundary):
    """The pixel that an index of the endlessly padded axis shows, or `n` for the fill."""
    if boundary == "constant":
        return np.where((index < 0) | (index >= n), n, index)
    if boundary == "edge":
        return np.clip(index, 0, n - 1)
    index = index % period(n, boundary)
    return np.where(index < n, index, period(n, boundary) - index - (boundary == "symmetric"))


def round_away(value):
    size = np.abs(value)
    return np.copysign(np.floor(size) + (size - np.floor(size) >= 0.5), value)

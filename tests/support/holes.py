"""Random calls with footprints, missing data and labels, each held to the dense reference."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import pywarp

from . import arrays
from .reference import dense

_KERNELS = ("linear", "linear", "cubic", "cubic_sharp", "lanczos3")
_FOOTPRINTS = ("area", "sum")
_LOCAL = (*_KERNELS, *_FOOTPRINTS, "nearest", "bspline3")


def _pick(rng, choices):
    return list(choices)[rng.integers(len(choices))]


def _laid_out(rng, array):
    layout = _pick(rng, ["c"] * 8 + [name for name in arrays.LAYOUTS if name != "zero_strides"])
    return arrays.LAYOUTS[layout](array)


class Case:
    """A call's geometry and method, with the matrix of each item. Axis 0 always holds items."""

    def __init__(self, rng, methods, stretches):
        self.rng, self.name = rng, _pick(rng, ("resize", "sample", "warp", "deform"))
        self.method = _pick(rng, methods)
        if self.name == "resize" and "spline" in self.method:
            self.name = "warp"
        rank = _pick(rng, (1, 2, 2, 2) + (3,) * (self.method not in _FOOTPRINTS))
        most = (40, 14, 7)[rank - 1]
        self.lengths = tuple(rng.integers(1, most, rank).tolist())
        self.shape = tuple(rng.integers(2, most * 2 // 3 + 1, rank).tolist())
        self.items, self.channels = _pick(rng, (1, 1, 2)), _pick(rng, (1, 1, 1, 3, 9))
        self.images = self.items
        self.options = {"axes": tuple(range(1, rank + 1)), "method": self.method}
        if self.name == "resize":
            own = {"antialias": bool(rng.integers(2))}
            own["align_corners"] = self.method not in _FOOTPRINTS and rng.random() < 0.3
            self.options |= own
            self.geometry = ()
            self.build = lambda method: (
                [dense.of_resize(self.lengths, self.shape, method, **own)] * self.items
            )
        else:
            self._place(stretches and "spline" not in self.method)
        self.matrices = self.build(self.method)
        self.means = self.build("area") if self.method == "sum" else self.matrices
        self.input_shape = (self.images, *self.lengths, self.channels)
        self.output_shape = (self.items, *self.shape, self.channels)

    def _matrix(self, is_projective):
        rng, rank = self.rng, len(self.shape)
        linear = np.eye(rank) * rng.uniform(0.4, 2, rank) + rng.normal(0, 0.4, (rank, rank))
        halves = np.round(2 * linear) / 2  # rounded positions would make a singular one slivers
        if rng.random() < 0.3 and (self.name == "warp" or abs(np.linalg.det(halves)) > 0.1):
            linear = halves
        middles = (np.array([self.lengths, self.shape]) - 1) / 2
        matrix = np.c_[linear, middles[0] - linear @ middles[1]]
        last = [*rng.normal(0, 0.01, rank), 1]
        return np.vstack([matrix, last]) * _pick(rng, (1, -2)) if is_projective else matrix

    def _place(self, stretches):
        rng, rank = self.rng, len(self.shape)
        boundaries = tuple(_pick(rng, ("constant",) * 2 + arrays.BOUNDARIES) for _ in range(rank))
        self.options |= {"boundary": boundaries, "antialias": stretches}
        is_projective, is_stack = rng.random() < 0.3, self.name != "sample" and rng.random() < 0.5
        matrices = [self._matrix(is_projective) for _ in range(self.items if is_stack else 1)]
        field = rng.normal(0, _pick(rng, (0.05, 0.4)), (rank, *self.shape))
        field = field.astype(_pick(rng, ("f4", "f8")))
        if rng.random() < 0.2:
            field.flat[rng.integers(field.size)] = np.nan
        coords, matrix = None, np.array(matrices) if is_stack else matrices[0]
        if self.name == "sample":
            coords = dense.project(matrix, self.shape, field)[2].astype(field.dtype)
            self.geometry = (_laid_out(rng, coords),)
        elif self.name == "warp":
            self.geometry, field = (_laid_out(rng, matrix),), None
        elif is_stack or rng.random() < 0.5:
            self.geometry = _laid_out(rng, field), matrix
        else:
            self.geometry, matrices = (field,), [None]
        self.images = 1 if is_stack and rng.random() < 0.5 else self.items

        def build(method):
            where = self.lengths, self.shape, coords, field
            each = [dense.of_points(*where, m, method, boundaries, stretches) for m in matrices]
            return each * (self.items // len(each))

        self.build = build

    def forward(self, pw, x, **options):
        shape = (self.shape,) * (self.name in ("resize", "warp"))
        return getattr(pw, self.name)(x, *self.geometry, *shape, **self.options, **options)

    def backward(self, pw, gy, **options):
        function = getattr(pw, f"{self.name}_backward")
        return function(gy, self.input_shape, *self.geometry, **self.options, **options)

    def each(self, function, matrices, *images):
        """In the result's shape."""
        shape = (self.items, *self.input_shape[1:])
        flat = [np.broadcast_to(a, shape).reshape(self.items, -1, self.channels) for a in images]
        results = [function(*own) for own in zip(matrices, *flat, strict=True)]
        return np.reshape(results, self.output_shape)

    def transposed(self, gy, matrices):
        rows = gy.reshape(self.items, -1, self.channels)
        parts = [np.nan_to_num(m[:, :-1]).T @ own for m, own in zip(matrices, rows, strict=True)]
        return np.reshape(parts, (-1, *self.input_shape)).sum(0)

    def weights(self):
        rng = self.rng
        shape = [n if rng.random() < 0.75 else 1 for n in self.input_shape][rng.integers(2) :]
        weights = rng.random(shape) < 0.8
        if self.method in ("cubic", "cubic_sharp", "lanczos3", "sum") or rng.random() < 0.3:
            return _laid_out(rng, weights)
        dtype = _pick(rng, ("u1", "i4", "f2", "f4", "f8", "f8"))
        scale = _pick(rng, (1, 1e-50, 1e50)) if dtype == "f8" else 1
        return _laid_out(rng, (weights * rng.uniform(1, 9, shape) * scale).astype(dtype))


def _rounding(dtype):
    """Of each weight. In float32, a position may be off by 1e-5 pixel, at a slope under 2."""
    return 2e-5 if np.dtype(dtype).char in "?bBhHefF" else 1e-11


def _assert_close(result, expected, allowed):
    if result.dtype.kind in "iu":
        limits = np.iinfo(result.dtype)
        expected, allowed = np.clip(np.nan_to_num(expected), limits.min, limits.max), allowed + 0.5
    else:
        allowed = allowed + np.finfo(result.dtype).eps * abs(expected)
    assert_array_equal(np.isnan(result), np.isnan(expected))
    assert not (abs(result - expected) > allowed).any(), np.nanmax(abs(result - expected))


def _image(rng, case, dtype):
    values = rng.uniform(1, 100, (2, *case.input_shape))
    return (values[0] + 1j * values[1] if np.dtype(dtype).kind == "c" else values[0]).astype(dtype)


def _gy(rng, case):
    dtype = _pick(rng, ("f4", "f8", "c16"))
    return _laid_out(rng, arrays.noise(case.output_shape, dtype, seed=rng.integers(1000)))


def check_footprints(pw, rng):
    case = Case(rng, _KERNELS + _FOOTPRINTS * 3, stretches=True)
    x = _image(rng, case, _pick(rng, arrays.NUMBERS))
    if x.dtype.kind == "f" and rng.random() < 0.3:
        x.flat[rng.integers(x.size)] = np.nan
    fill = rng.integers(0, 100, _pick(rng, ((), case.channels)))
    y = case.forward(pw, _laid_out(rng, x), fill=fill)
    is_summed = case.method == "sum" and x.dtype.kind in "iu"
    assert y.dtype == (np.float64 if is_summed else x.dtype)
    expected = case.each(lambda m, own: dense.product(m, own, fill), case.matrices, x)
    if y.dtype.kind in "iu":
        expected = np.where(np.isnan(expected), fill, expected)
    sizes = case.each(lambda m, own: dense.product(abs(m), own, 1), case.matrices, 1)
    is_fixed_point = y.dtype == np.uint8 and case.name == "resize"
    _assert_close(y, expected, 200 * _rounding(y.dtype) * np.nan_to_num(sizes) + is_fixed_point)

    gy = _gy(rng, case)
    sizes = case.transposed(abs(gy), [abs(m) for m in case.matrices])
    gx = case.backward(pw, gy)
    assert gx.dtype == gy.dtype.newbyteorder("=")
    _assert_close(gx, case.transposed(gy, case.matrices), _rounding(gy.dtype) * (sizes + 1))


def _with_holes(pw, rng, case, x):
    """The image as it is passed, the keywords, and each pixel's weight."""
    options, w = {}, np.ones(x.shape)
    if rng.random() < 0.5:
        options["weights"] = case.weights()
        w = w * options["weights"]
    if rng.random() < 0.5 and x.dtype.kind != "b":
        options["nodata"] = _pick(rng, (120, np.nan)) if x.dtype.kind in "fc" else 120
        holes = rng.random(x.shape) < 0.15
        x[holes], w[holes] = options["nodata"], 0
    image = _laid_out(rng, x)
    if rng.random() < 0.3 and pw is pywarp:  # a GPU has no masked arrays
        mask = rng.random(x.shape) < 0.15
        image, w[mask] = np.ma.MaskedArray(image, _laid_out(rng, mask)), 0
    if rng.random() < 0.5:
        options["min_valid"] = _pick(rng, (0, 0.3, 0.5, 0.9, 1))
    return image, options, w


def _coverage(case, w, options):
    """With where the least rounding could decide whether an output is missing."""
    least = options.get("min_valid", 0 if case.method == "sum" else 0.5)
    covered = case.each(lambda m, own: dense.coverage(m, own, least), case.means, w)
    valid = case.each(dense.product, case.means, w > 0)
    gap = abs(valid - least)
    return covered, (gap > 1e-13) & (gap < 1e-4) | (valid != 0) & (abs(valid) < 1e-3)


def _unmasked(y, image, covered, is_doubtful):
    assert isinstance(y, np.ma.MaskedArray) == isinstance(image, np.ma.MaskedArray)
    if isinstance(y, np.ma.MaskedArray):
        assert_array_equal(y.mask[~is_doubtful], (covered == 0)[~is_doubtful])
    return np.asarray(y)


def check_missing(pw, rng):
    case = Case(rng, (*_LOCAL, "bspline2"), stretches=rng.random() < 0.3)
    x = _image(rng, case, _pick(rng, arrays.NUMBERS + ("f4", "f8") * 2))
    image, options, w = _with_holes(pw, rng, case, x)
    if rng.random() < 0.3:
        options["fill"] = rng.integers(100, 110, _pick(rng, ((), case.channels)))
    with np.errstate(over="ignore"):
        y, coverage = case.forward(pw, image, return_coverage=True, **options)
    covered, is_doubtful = _coverage(case, w, options)
    y, sure, rounding = _unmasked(y, image, covered, is_doubtful), ~is_doubtful, _rounding(y.dtype)
    scale, is_narrow = max(w.max(), 1e-300), rounding > 1e-6
    assert coverage.dtype == (np.float32 if is_narrow else np.float64)
    if 1e-30 < scale < 1e30 or not is_narrow:
        assert_allclose(coverage[sure], covered[sure], atol=3 * rounding * scale)
    with np.errstate(all="ignore"):
        sums = case.each(dense.product, case.matrices, np.where(w > 0, w * x, 0))
        divisor = 1 if case.method == "sum" else covered
        blank = options.get("fill", options.get("nodata", np.nan))
        expected = np.where(covered > 0, sums / divisor, blank)
        sizes = case.each(lambda m, own: dense.product(abs(m), own, 1), case.matrices, 1)
        allowed = np.where(covered > 0, (200 + abs(expected)) * sizes * scale / divisor, 0)
    near_nodata = (covered > 0) & (abs(expected - 120) < 1.01) & (y.dtype.kind in "iu")
    if "nodata" in options:
        assert not (y[near_nodata & sure] == 120).any()
    _assert_close(y[sure], expected[sure], (rounding * allowed + near_nodata)[sure])

    options = {"min_valid": 0.5, "weights": case.weights()}
    w = np.ones(x.shape) * options["weights"]
    covered, is_doubtful = _coverage(case, w, options)
    gy = _gy(rng, case)
    gy = np.where(is_doubtful, 0, np.where(covered > 0, gy, np.nan)).astype(gy.dtype)
    divisor = 1 if case.method == "sum" else np.where(covered > 0, covered, 1)
    scaled = np.where(covered > 0, gy, 0) / divisor
    allowed = (
        20 * _rounding(gy.dtype) * (w * case.transposed(abs(scaled), map(abs, case.matrices)) + 1)
    )
    _assert_close(
        case.backward(pw, gy, **options), w * case.transposed(scaled, case.matrices), allowed
    )


def check_labels(pw, rng):
    case = Case(rng, _LOCAL, stretches=rng.random() < 0.3)
    dtype = np.dtype(_pick(rng, arrays.INTEGERS + arrays.FLOATS + ("?",)))
    values = rng.integers(-50 * (dtype.kind in "if"), 50, _pick(rng, (2, 3, 40)))
    values = values % 2 if dtype.kind == "b" else values + 2**60 * (dtype.char in "lL")
    cells = np.indices(case.input_shape).sum(0) // _pick(rng, (1, 4, 9))
    x = rng.choice(values, case.input_shape if rng.random() < 0.3 else 99)
    x = (x if x.ndim > 1 else x[cells]).astype(dtype)
    image, options, w = _with_holes(pw, rng, case, x) if rng.random() < 0.5 else (x, {}, 1)
    weighs = bool(options) or isinstance(image, np.ma.MaskedArray)
    y = case.forward(pw, image, labels=True, fill=1, **options)
    assert y.dtype == dtype
    covered, is_doubtful = _coverage(case, w * np.ones(x.shape), options)
    y, scale = _unmasked(y, image, covered, is_doubtful), np.max(w) or 1

    def winners(matrix, own, weights, shift):
        """Ties that lie `shift` nearer than they should go the other way."""
        labels, totals = dense.votes(matrix, own, weights / scale, None if weighs else 1)
        is_tied = totals >= np.nanmax(totals, 0, initial=-1) - 1e-6 * shift
        return labels[is_tied.argmax(0)]

    low, high = (
        case.each(lambda *own, k=k: winners(*own, k), case.means, x, w) for k in (1e-3, 100)
    )
    is_undefined = np.isnan(case.each(dense.product, case.means, 1))
    blank = np.nan if dtype.kind == "f" and not weighs else 1
    expected, sure = low.copy(), (low == high) & ~(is_doubtful & weighs)
    expected[covered == 0 if weighs else is_undefined] = blank
    assert_array_equal(y[sure], expected[sure])


CHECKS = {"footprints": check_footprints, "missing": check_missing, "labels": check_labels}

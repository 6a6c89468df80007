"""How far the arithmetic may take each element of a result from the reference's.

The *size* of an element is the same call on absolute values: of pixels, `gy`, fill, weights and
chain-rule factors. Rounding errors, in any order of operations, are a multiple of it.
"""

from functools import partial

import numpy as np

from .reference import regions, resizing, samplers
from .reference.algebra import quiet, weigh, wide
from .reference.kernels import RADIUS, tap_weights
from .reference.points import Sampler, Stencil

_HELD_BY_FLOAT32 = "?bBhHefF"

# A term of the widest stencil, 6 taps on 3 axes, meets 18 additions and 4 products, and its 3
# weights a dozen roundings each: under 64 roundings, of 2**-24 each.
_FLOAT32_STENCIL = 64 * 2.0**-24
# What the contract promises of a sum of any length.
_FLOAT32_SUM = 1e-5
# The reference rounds too. Its second derivatives of sinc divide twice by 0.1, which makes 100
# roundings of one on each of 3 axes, and it adds up to a million terms in turn, whose errors
# grow as the root of their number: 1,000 roundings, of 2**-53 each.
_FLOAT64 = 1024 * 2.0**-53
# A weight is a difference of numbers near 1 (as 1 - t is), so even a tiny one is off by 4
# roundings of 1. That is this share of the 64 above. Each derivative has 4 times the coefficients.
_LEAST_WEIGHT = 4 / 64

_FLOAT32_POSITION = 1e-5  # pixels, granted to warp, deform and grid_sample
_SNAP = 1e-9  # pixels
# A position is a sum of up to 4 products, here and in the reference: 8 roundings of its terms.
_FLOAT64_POSITION = 8 * 2.0**-53


def _absolute(array):
    """What reads a NaN or inf is compared exactly, so they count for nothing here."""
    sizes = np.abs(wide(array))
    return np.where(np.isfinite(sizes), sizes, 0.0)


def _nearby(x, axes, reach):
    """The largest pixel within `reach`. A slope may subtract any such pixel from all its taps."""
    for axis in axes:
        index = np.arange(x.shape[axis])
        x = np.max([x.take(index + k, axis, mode="clip") for k in range(-reach, reach + 1)], 0)
    return x


class _SizeStencil(Stencil):
    """Absolute weights. On the axis `moved`, the most that they change within `slack` pixels."""

    @staticmethod
    def inverse_filter(method):
        return np.abs(Stencil.inverse_filter(method))

    def __init__(self, *args, moved, slack):
        self.moved, self.slack = moved, slack
        super().__init__(*args)

    def axis_taps(self, axis, position, n, method, boundary, order):
        if method.startswith("spline") and boundary == "edge" and axis != self.moved:
            position = np.clip(position, -1, n)  # coefficients outside come from those at the edge
        index, weights = super().axis_taps(axis, position, n, method, boundary, order)
        rounded = np.count_nonzero(weights, 0) > 1  # a lone weight is exactly 1
        if axis != self.moved:
            return index, np.abs(weights) + rounded * _LEAST_WEIGHT * 4**order

        # A whole position stays put, so its slope must be the right-hand one. One that is merely
        # near may cross the kink, and then reads one more pixel.
        fraction = np.where(rounded, position % 1, 0.0)
        slack = np.where(fraction > 0, self.slack[axis], 0.0)

        def widened(t):
            padded = np.pad(tap_weights(method, t % 1, order)[1], [(1, 1), (0, 0)])
            rows = np.arange(len(padded))[:, None] - np.floor(t).astype(int)
            return np.take_along_axis(padded, rows % len(padded), 0)

        change = np.abs([widened(fraction + h) - widened(fraction) for h in (slack, -slack)])
        return np.vstack([index[:1] - 1, index, index[-1:] + 1]), change.max(0)


class _SizeSampler(Sampler):
    def __init__(self, sampler, moved=None, slack=None):
        vars(self).update(vars(sampler))
        self.stencil_type = partial(_SizeStencil, moved=moved, slack=slack)


class _SizeSamples(regions._Samples):
    """Absolute weights for one axis of a box."""

    least = _LEAST_WEIGHT

    def values(self):
        fraction = np.clip(self.position, 0, self.shape[1] - 1) % 1
        return self._matrix(1 - fraction + self.least, fraction + self.least)

    def slopes(self, by_end):
        moving = (self.position >= 0) & (self.position < self.shape[1] - 1)
        rate = moving * (np.abs(self.share if by_end else 1 - self.share) + self.least)
        return self._matrix(rate, rate)


class Bounds:
    """Iterating gives ever larger bounds. The last is the real one; the others cost less."""

    def __init__(self, call, expected, dtype):
        self.call, self.expected = call, expected
        self.images = [name for name in ("gy", "x", "im") if name in call.arguments]
        involved = [call.arguments[name].dtype for name in self.images]
        involved += [dtype] * (call.kind != "gradient")
        self.is_float32 = all(own.char in _HELD_BY_FLOAT32 for own in involved)
        is_long = call.kind == "adjoint" or call.operator in ("resize", "roi_align")
        narrow = _FLOAT32_SUM if is_long else _FLOAT32_STENCIL
        self.precision = narrow if self.is_float32 else _FLOAT64

    def __iter__(self):
        # A GPU flushes what is less than this to zero.
        bound = float(np.finfo("f4" if self.is_float32 else "f8").smallest_normal)
        yield bound + self.precision * _absolute(self.expected)  # no result exceeds its size
        images = {name: _absolute(self.call.arguments[name]) for name in self.images}
        family = {"resize": self._resizing, "roi": self._regions}
        terms = family.get(self.call.operator.split("_")[0], self._sampling)
        for term in terms(self.call.replace(**images)):
            bound = bound + np.where(np.isnan(term), 0.0, term)
            yield bound

    def _resizing(self, call):
        options = {"method": "linear", "antialias": True, "align_corners": False}
        if call.operator == "resize_images":
            given = {k: v for k, v in call.arguments.items() if k in ("mode", "align_corners")}
            call = call.replace(**resizing._as_resize(**given))
        options = {key: call.arguments.get(key, value) for key, value in options.items()}

        def matrix_for(n, m):
            is_adjoint = call.kind == "adjoint"
            matrix = resizing._matrix(*((m, n) if is_adjoint else (n, m)), **options)
            weights = np.abs(matrix.weights)
            matrix = matrix._replace(weights=weights + _LEAST_WEIGHT * weights.max())
            return matrix.transposed() if is_adjoint else matrix

        yield self.precision * resizing._to_shape(call.first, self.expected.shape, matrix_for)

    def _regions(self, call):
        slacks = [0]

        def rule(corners, n, bins, scale, *args, **options):
            own = regions._aligning if call.operator == "roi_align" else regions._warping
            samples = _SizeSamples(*own(corners, n, bins, scale, *args, **options))
            slacks.append(_FLOAT64_POSITION * (np.abs(wide(corners) * scale).sum() + n))
            samples.least += min(slacks[-1], _SNAP) / self.precision
            return samples

        if call.kind == "gradient":
            call = call.replace(x=call.arguments["x"] + _nearby(call.arguments["x"], (2, 3), 1))
        run = {"forward": regions._forward, "adjoint": regions._backward}
        run = run.get(call.kind, regions._backward_rois)
        yield self.precision * np.abs(run(rule, **call.arguments))
        if call.operator == "roi_align" and max(slacks) > _SNAP:
            # In a box of millions of pixels, positions are off in proportion to its size and
            # samples weigh in inverse proportion. That leaves float64 roundings of whole pixels.
            yield _FLOAT64 * np.prod([call.arguments[name].max(initial=0) for name in self.images])

    def _sampling(self, call):
        arguments = call.arguments
        x, fill = arguments.get("x", arguments.get("im")), _absolute(arguments.get("fill", 0))
        derivative, pieces = arguments.get("derivative"), list(self._pieces(call))

        @quiet
        def total(prepare):
            result = np.zeros(self.expected.shape)
            for of_image, of_values, sampler, slack, of_geometry, chain in pieces:
                own, image, outside = prepare(sampler, slack, None if x is None else x[of_image])
                outside = samplers.fill_of(of_image, outside, np.shape(x), sampler.axes)
                if call.kind == "forward":
                    result[of_values] = own.forward(image, outside, derivative, float)
                elif call.kind == "adjoint":
                    result[of_image] += own.adjoint(call.first[of_values], derivative)
                else:
                    target = result[of_geometry]
                    by_position = own.gradient(call.first[of_values], image, outside)
                    target += np.reshape(chain(by_position), target.shape)
            return result

        def nearby(sampler, _, image):
            own = _SizeSampler(sampler)
            own.boundary = ["edge" if name == "constant" else name for name in own.boundary]
            return own, _nearby(image, own.axes, RADIUS[own.method]), 0

        def brightest(sampler, _, image):
            level = max(image.max(initial=0), fill.max(initial=0))
            return _SizeSampler(sampler), np.full_like(image, level), level

        def moved(axis, sampler, slack, image):
            return _SizeSampler(sampler, axis, slack), image, fill

        yield self.precision * total(partial(moved, None))
        if not pieces or pieces[0][2].method.startswith("nearest"):
            return
        if pieces[0][2].method.startswith("spline"):
            # The prefilter reaches every pixel, and may be cut off where less than one of the 64
            # roundings is left of it.
            reach = call.first.max(initial=0) if call.kind == "adjoint" else total(brightest)
            yield self.precision / 64 * reach
        if call.kind == "gradient" or (call.kind == "forward" and np.any(derivative)):
            yield self.precision * total(nearby)
        if call.operator in ("warp", "deform", "grid_sample"):
            for axis in range(pieces[0][2].rank):
                yield total(partial(moved, axis))

    def _pieces(self, call):
        """For each Sampler: its parts of the image and of the values, how far its positions may
        be off, its part of the geometry, and the absolute chain rule from them to that."""
        arguments = call.arguments
        image = arguments.get("x", arguments.get("im"))
        shape = arguments["input_shape"] if image is None else image.shape
        keys = ("axes", "method", "boundary", "mode", "padding_mode", "align_corners")
        options = {key: arguments[key] for key in keys if key in arguments}
        if call.operator == "sample":
            yield ..., ..., Sampler(shape, arguments["coords"], **options), None, ..., lambda r: r
        elif call.operator == "grid_sample":
            for k, (one, scale) in enumerate(samplers._grids(shape, arguments["grid"], **options)):
                slack = self._slack(np.abs(one.positions) + np.c_[one.lengths])
                yield k, k, one, slack, k, lambda r, s=scale: (np.moveaxis(r, 0, -1) * s)[..., ::-1]
        elif call.operator in ("warp", "deform"):
            outputs = self.expected if call.kind == "forward" else call.first
            geometry = arguments.get("field"), arguments.get("matrix")
            for item in samplers.items(shape, outputs.shape, *geometry, **options):
                rest = self._projected(item, call.name.endswith("_field"))
                yield item.image, item.values, item.sampler, *rest
        else:
            methods = {"nearest": "nearest_away", "bilinear": "linear", "lanczos": "raw_lanczos"}
            method, coords = methods[call.operator[7:]], (arguments["ys"], arguments["xs"])
            sampler = Sampler(shape, coords, (0, 1), method, "symmetric")
            yield ..., ..., sampler, None, ..., lambda rows: rows[::-1]

    def _slack(self, terms):
        """However large its terms, a position is held to what the contract calls rounding noise."""
        return np.fmin(_FLOAT64_POSITION * terms, _SNAP) + _FLOAT32_POSITION * self.is_float32

    @quiet
    def _projected(self, item, by_field):
        indices, denominator, positions = item.projection
        rank, indices = len(positions), _absolute(indices)
        matrix = np.eye(rank, rank + 1) if item.matrix is None else np.abs(item.matrix)
        terms = np.tensordot(matrix, indices, 1)
        slack = self._slack(
            (terms[:rank] + np.abs(positions) * terms[rank:].sum(0)) / abs(denominator)
        )

        def chain(by_position):
            rows = list(weigh(np.where(denominator == 0, 0, by_position), 1 / abs(denominator)))
            if len(matrix) > rank:  # this row may use a position from before or after snapping
                levers = np.abs(positions) + (slack + _SNAP) / self.precision
                rows.append(weigh(np.array(rows), levers).sum(0))
            if by_field:
                return np.tensordot(matrix[:, :-1], rows, (0, 0))
            return [[weigh(index, row).sum() for index in indices] for row in rows]

        return slack.reshape(rank, -1), item.of_field if by_field else item.of_matrix, chain


def fixed_point(call):
    """The levels by which fixed point may miss an 8-bit result, before that is rounded.

    A 15-bit weight that can hold 1 is off by 2**-15, times a pixel of up to 255, for each tap of
    both passes. Between them, 6 bits of fraction lose 2**-7. The other pass multiplies either by
    its absolute weights, which sum to 1.6 at most. A stretched kernel has more taps, but smaller
    weights, stored more finely: it is allowed what the widest plain one is.
    """
    method = call.arguments.get("method", "linear")
    is_stretched = call.name == "resize" and (
        method == "area" or call.arguments.get("antialias", True)
    )
    taps = 6 if is_stretched else 2 * RADIUS[method]
    gain = 1 if method in ("linear", "area") else 1.6
    return gain * (2 * taps * 255 * 2.0**-15 + 2.0**-7)

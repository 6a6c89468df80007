"""Random valid calls of every operator, for Hypothesis and for the fuzzer."""

import math

import numpy as np

from . import arrays, reference
from .calls import call
from .compare import check, result_dtype

_LENGTHS = (1, 2, 3, 4, 5, 7, 8, 11, 13, 16, 17, 31, 37)
_TAILS = (*range(1, 35), 47, 48, 49, 63, 64, 65, 67)
_COORDINATE_DTYPES = ("f8", "f8", "f8", "f4", "f4", "f2", "i4", "i8", "u1")
_WILD = np.array([2.0**31, 2.0**31 - 1, 2.0**32, 2.0**24, 2.0**53, 2.0**63, 1e9 + 0.25, 1e30, 0.0])
_MOST_ELEMENTS = 6000


def _cast(array, dtype):
    """Convert, saturating what the dtype cannot hold."""
    if np.dtype(dtype).kind != "f":
        limits = np.iinfo(dtype)
        return np.array(np.clip(np.nan_to_num(array), limits.min / 2, limits.max / 2), dtype)
    largest = float(np.finfo(dtype).max)
    return np.array(np.where(np.isinf(array), array, np.clip(array, -largest, largest)), dtype)


class Maker:
    """Makes its choices with a `random.Random`, so that Hypothesis can shrink them.

    With `wild`, geometry may be huge or not finite. With `poison`, images hold NaN and inf; then
    positions are whole or nowhere near whole, since a weight of 1e-12 may round to zero.
    """

    def __init__(self, random, wild=False, poison=False):
        self.random, self.pick, self.wild, self.poison = random, random.choice, wild, poison
        self.rng = np.random.default_rng(random.getrandbits(32))

    def sometimes(self, one_in=4):
        return self.pick(range(one_in)) == one_in - 1

    def flag(self):
        return self.sometimes(2)

    def data(self, shape, dtype):
        array = arrays.noise(shape, dtype, self.rng)
        if self.poison and array.dtype.kind == "f":
            bad = self.pick([[np.nan], [np.inf], [np.nan, np.inf, -np.inf]])
            spots = self.rng.random(shape) < min(0.3, 3 / max(array.size, 1))
            array[spots] = self.rng.choice(bad, spots.sum())
        return array

    def laid_out(self, array):
        layout = self.pick(list(arrays.LAYOUTS)) if self.sometimes(3) else "c"
        if layout == "zero_strides" and array.shape[1:] == (5,):
            return np.broadcast_to(array[:1], array.shape)  # boxes keep their batch index
        return arrays.LAYOUTS[layout](array)

    def lengths(self, rank, choices=_LENGTHS):
        small = _LENGTHS[:9] if rank < 3 else _LENGTHS[:6]
        return (*(self.pick(small) for _ in range(rank - 1)), self.pick(choices))[:rank]

    def channels(self, room):
        if self.sometimes(40):
            return 0
        return self.pick([c for c in arrays.CHANNELS if c * room <= _MOST_ELEMENTS] or [1])

    def arranged(self, lengths, room):
        """A shape that has `lengths` among other axes, and the `axes` argument for it."""
        others = [self.channels(room), self.pick([1, 2, 3])][: self.pick([0, 1, 1, 2])]
        shape, spatial = list(lengths), [True] * len(lengths)
        for length in others:
            at = self.pick([0, len(shape), self.pick(range(len(shape) + 1))])
            shape.insert(at, length)
            spatial.insert(at, False)
        if not others and self.flag():
            return tuple(shape), None
        back = len(shape) * self.flag()
        return tuple(shape), tuple(a - back for a, own in enumerate(spatial) if own)

    def typed(self, shape, method):
        """An image, and perhaps a `dtype` for the result."""
        kinds = arrays.NUMBERS + ("?",) * (method == "nearest")
        x = self.data(shape, self.pick(("f4", "f8") if self.flag() else kinds))
        if not self.sometimes():
            return {"x": x}
        if x.dtype.kind == "c":
            return {"x": x, "dtype": self.pick(arrays.COMPLEXES)}
        if self.poison:  # an integer would hide whether a sum was NaN or inf
            return {"x": x, "dtype": self.pick(arrays.FLOATS)}
        dtype = self.pick(arrays.NUMBERS)
        if x.dtype.kind == "f" and dtype in arrays.INTEGERS:
            x *= 300
        return {"x": x, "dtype": dtype}

    def spoiled(self, values, finite=False):
        if self.wild and self.flag():
            wild = np.r_[_WILD, -_WILD, [] if finite else [np.nan, np.inf, -np.inf] * 3]
            spots = self.rng.random(values.shape) < self.pick([0.05, 0.3])
            values = np.where(spots, self.rng.choice(wild, values.shape), values)
        return values

    def positions(self, lengths, points):
        style = self.pick(["near", "inside", "smooth", "far"])
        if style == "smooth" and len(points) == len(lengths):
            coords = arrays.smooth(lengths, points)
        else:
            margin = {"inside": 0, "far": 60}.get(style, 3)
            coords = arrays.scattered(lengths, points, self.rng, margin)
        steps = self.pick([0, 0, 1, 2, 4])  # whole positions and ties
        return np.rint(coords * steps) / steps if steps else coords

    def points(self, rank):
        shape = self.lengths(self.pick([rank, rank, 1, 1, 2, 3, 0]), _TAILS)
        return (0, *shape[1:]) if self.sometimes(40) else shape

    def coordinates(self, values):
        return _cast(self.spoiled(values), self.pick(_COORDINATE_DTYPES))

    def interpolation(self, shape, axes):
        method = self.pick(arrays.METHODS[: -1 if self.poison else None])
        if not self.poison and self.sometimes():
            method = self.pick(arrays.SPLINES)
        typed = self.typed(shape, method)
        kind = np.dtype(typed.get("dtype", typed["x"].dtype)).kind
        fills = {"b": [1], "u": [7], "i": [-7], "f": [-0.75], "c": [0.5 - 2j]}[kind]
        if self.poison and kind == "f":
            fills += [np.nan, np.inf]
        options = {"method": method, "boundary": self.pick(arrays.BOUNDARIES)}
        options["fill"], channels = self.pick([0, *fills]), np.delete(shape, axes or slice(None))
        rank = len(shape) - len(channels)
        if not self.poison and typed.get("dtype") not in arrays.INTEGERS and self.sometimes(5):
            options["derivative"] = tuple(self.pick([0, 1, 2]) for _ in range(rank))
        if self.sometimes():
            options["boundary"] = tuple(self.pick(arrays.BOUNDARIES) for _ in range(rank))
        if self.sometimes():
            lengths = [self.pick([n, n, 1]) for n in channels[self.pick([0, 1]) :]]
            options["fill"] = self.rng.choice([0, 1, *fills], lengths)
        return typed | options

    def batch(self, room, rank=2):
        lengths = self.lengths(rank, _TAILS)
        items = 0 if self.sometimes(40) else self.pick([1, 2, 3])
        channels = self.channels(max(room, math.prod(lengths)) * items)
        return self.data((items, channels, *lengths), self.pick(arrays.FLOATS))

    def resize(self):
        rank = self.pick([2, 2, 1, 3, 4])
        old, new = self.lengths(rank, _TAILS), self.lengths(rank, _TAILS)
        if self.sometimes():  # whole ratios, and an axis left alone
            new = tuple(self.pick([n, 2 * n, max(n // 2, 1), max(n // 3, 1)]) for n in old)
        shape, axes = self.arranged(old, max(math.prod(old), math.prod(new)))
        method = self.pick(arrays.RESIZE_METHODS)
        options = {"antialias": self.flag(), "align_corners": method != "area" and self.flag()}
        return call(
            "resize", **self.typed(shape, method), shape=new, axes=axes, method=method, **options
        )

    def resize_images(self):
        new, mode = self.lengths(2, _TAILS), self.pick(["bilinear", "bilinear", "nearest"])
        x = self.batch(math.prod(new))
        return call("resize_images", x=x, output_shape=new, mode=mode, align_corners=self.flag())

    def shift(self):
        ksize = self.pick([3, 1, 5, (1, 3), (3, 1), (3, 5)])
        groups = math.prod(reference.blocks.pair(ksize))
        channels = groups * self.pick([1, 2, 3]) + self.pick([0, 1, groups - 1])
        shape = (self.pick([1, 2, 1, 0]), channels, *self.lengths(2, _TAILS))
        steps = [1, 2, 0, -1, -3, 16, 10**12, -(10**30)]
        dilate = (self.pick(steps), self.pick(steps)) if self.flag() else self.pick(steps)
        return call(
            "shift", x=self.data(shape, self.pick(arrays.FLOATS)), ksize=ksize, dilate=dilate
        )

    def assemble_2d(self):
        k = self.pick([2, 1, 3, 4])
        channels = k * k * self.pick([1, 2, 3]) + self.pick([0, k * k - 1])
        shape = (self.pick([1, 2, 1, 0]), channels, *(n + k - 1 for n in self.lengths(2, _TAILS)))
        return call("assemble_2d", x=self.data(shape, self.pick(arrays.FLOATS)), ksize=k)

    def sample(self):
        rank = self.pick([2, 2, 1, 3])
        lengths, points = self.lengths(rank), self.points(rank)
        shape, axes = self.arranged(lengths, math.prod(points) * rank**2)
        values = self.positions(lengths, points)
        if self.sometimes():  # separate arrays that broadcast, each of its own dtype
            cuts = [[slice(self.pick([None, 1])) for _ in points] for _ in values]
            coords = tuple(self.coordinates(values[a, ..., *cut]) for a, cut in enumerate(cuts))
        else:
            coords = self.coordinates(values)
        return call("sample", **self.interpolation(shape, axes), coords=coords, axes=axes)

    def _dtcwt(self, name):
        lengths, points = self.lengths(2), self.points(2)
        shape = lengths + (self.channels(4 * math.prod(points)),) * self.flag()
        im = self.data(shape, self.pick(("f4", "f8") if self.flag() else (*arrays.NUMBERS, "?")))
        coords = self.coordinates(self.positions(lengths, points))
        ys = self.coordinates(coords[0].astype("f8")) if self.sometimes() else coords[0, ...]
        return call(name, im=im, xs=coords[1, ...], ys=ys)

    def _matrix(self, old, new, projective):
        rank, style = len(old), self.pick(["turn", "turn", "shift", "whole", "quarter"])
        if style == "shift":
            matrix = arrays.turn(
                rank, 0, self.pick([1, 0.5, 2]), self.rng.integers(-8, 8, rank) / 4
            )
        elif style == "whole":
            matrix = self.rng.integers(-2, 3, (rank, rank + 1)) * 1.0
        else:
            angle = self.rng.uniform(-3, 3) if style == "turn" else np.pi / 2 * self.pick([1, 2])
            matrix = arrays.turn(rank, angle, self.rng.uniform(0.3, 1.5) if style == "turn" else 1)
            matrix[:, -1] = (np.subtract(old, 1) - matrix[:, :-1] @ np.subtract(new, 1)) / 2
        if projective:
            last = np.r_[self.rng.uniform(-0.003, 0.01, rank), self.pick([1, 1.25, -1])]
            if self.wild and self.sometimes():  # the horizon crosses the image
                last = self.rng.integers(-2, 3, rank + 1)
            matrix = np.vstack([matrix, last])
        return self.spoiled(matrix, finite=True)

    def _stacked(self, shape, axes):
        """The image's shape, and the number of items: none, its own, or several that share it."""
        if not (axes and axes[0] % len(shape) and shape[0] < 9 and self.flag()):
            return shape, ()
        return (1, *shape[1:]) if self.sometimes(3) else shape, shape[:1]

    def _matrices(self, items, old, new):
        rank, projective = len(old), self.sometimes()
        matrices = [self._matrix(old, new, projective) for _ in np.ndindex(items)]
        matrix = np.reshape(matrices, (*items, rank + projective, rank + 1))
        if projective and self.sometimes(3):
            matrix[..., -1, :] = np.eye(rank + 1)[-1]
        return _cast(matrix, "f8" if self.poison else self.pick(_COORDINATE_DTYPES))

    def warp(self):
        rank = self.pick([2, 2, 2, 3, 3, 1])
        old, own = self.lengths(rank), not self.sometimes()
        new = self.lengths(rank, _TAILS) if own else old
        shape, axes = self.arranged(old, math.prod(new) * rank**2)
        shape, items = self._stacked(shape, axes)
        matrix, options = self._matrices(items, old, new), self.interpolation(shape, axes)
        return call("warp", **options, matrix=matrix, shape=new if own else None, axes=axes)

    def deform(self):
        rank = self.pick([2, 2, 3, 3, 1])
        old, new = self.lengths(rank), self.lengths(rank, _TAILS)
        shape, axes = self.arranged(old, math.prod(new) * rank**2)
        shape, items = self._stacked(shape, axes)
        of_field, of_matrix = self.pick([(items, items), (items, ()), ((), items)])
        geometry = {"matrix": self._matrices(of_matrix, old, new)} if self.flag() else {}
        of_field = of_field if geometry else items
        fields = [self.positions(old, new) - np.indices(new) for _ in np.ndindex(of_field)]
        field = np.reshape(fields, (*of_field, rank, *new)) / (4 if geometry else 1)
        field = field if self.poison else self.coordinates(field)
        return call("deform", **self.interpolation(shape, axes), field=field, **geometry, axes=axes)

    def grid_sample(self):
        rank = self.pick([2, 2, 3])
        points, aligned = self.lengths(rank, _TAILS), self.flag()
        x = self.batch(math.prod(points) * rank**2, rank)
        lengths = np.array(x.shape[2:])
        coords = [np.moveaxis(self.positions(lengths, points), 0, -1) for _ in x]
        coords = np.reshape(coords, (len(x), *points, rank))
        grid = (2 * coords + (not aligned)) / np.maximum(lengths - aligned, 1) - 1
        grid = grid[..., ::-1].copy()
        return call(
            "grid_sample",
            x=x,
            grid=grid if self.poison else self.coordinates(grid),
            mode=self.pick(arrays.GRID_MODES),
            padding_mode=self.pick(arrays.PADDING_MODES),
            align_corners=aligned,
        )

    def _regions(self, name, **options):
        lengths, scale = self.lengths(2, _TAILS[:20]), self.pick([1.0, 0.5, 0.0625, 0.3, 2.0])
        x = self.batch(2 * math.prod(lengths))
        rois = arrays.boxes(x.shape, self.pick([1, 2, 5, 3, 0]) * (len(x) > 0), self.rng, 1.5)
        corners = rois[:, 1:]
        if self.sometimes():  # inverted and empty boxes
            corners = corners[:, self.pick([[2, 1, 0, 3], [2, 3, 0, 1], [0, 1, 2, 1]])]
        steps = 0 if self.poison else self.pick([0, 0, 1, 2])
        corners = np.rint(corners * steps) / steps if steps else corners
        rois[:, 1:] = self.spoiled(corners / scale, finite=True)
        rois = _cast(rois, "f8" if self.poison else self.pick(_COORDINATE_DTYPES))
        return call(name, x=x, rois=rois, output_shape=lengths, spatial_scale=scale, **options)

    def forward(self, operator):
        if operator == "roi_warping":
            return self._regions(operator, round_corners=self.flag())
        if operator == "roi_align":
            ratio = self.pick([-1, 2, 0, 1, 3, 9])
            return self._regions(operator, sampling_ratio=ratio, aligned=self.flag())
        return self._dtcwt(operator) if "sample_" in operator else getattr(self, operator)()

    def family(self, operator):
        """A forward call and its backward calls, each with the reference's result."""
        forward = self.forward(operator).map_arrays(self.laid_out)
        y = forward.run(reference)
        dtype = result_dtype(forward)
        if dtype.kind not in "fc" or self.sometimes(8):
            dtype = self.pick(arrays.COMPLEXES if dtype.kind == "c" else arrays.FLOATS)
        calls = forward.family(self.laid_out(self.data(y.shape, dtype)))
        # Whether a slope reads a NaN that the boundary folds onto itself is left open.
        backward = calls[1 : 2 if self.poison else None]
        return [(forward, y), *((one, one.run(reference)) for one in backward)]

    def check(self, pw, one, expected):
        out = None
        if one.takes_out and self.sometimes(3):
            layout = self.pick(list(arrays.WRITABLE_LAYOUTS))
            out = arrays.dirty(expected.shape, result_dtype(one), layout)
        check(pw, one, expected, out)


class LargeMaker(Maker):
    """Plain images large enough for the kernels that take whole rows, tiles and planes."""

    def lengths(self, rank, choices=None):
        if rank != 2:
            return super().lengths(rank, choices or _LENGTHS)
        return self.pick([16, 17, 23, 32, 45]), self.pick([16, 21, 48, 67, 128, 131, 277])

    def channels(self, room):
        return self.pick([1, 1, 3, 4])

    def typed(self, shape, method):
        return {"x": self.data(shape, self.pick(["f4", "f4", "f8", "u1", "u1", "u2"]))}

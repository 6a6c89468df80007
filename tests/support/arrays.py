"""Test data, and the same data laid out in awkward ways."""

import numpy as np

FLOATS = ("f4", "f8", "f2")
COMPLEXES = ("c8", "c16")
INTEGERS = ("u1", "u2", "i2", "i1", "i4", "u4", "i8", "u8")
NUMBERS = FLOATS + INTEGERS + COMPLEXES
METHODS = ("linear", "nearest", "cubic", "cubic_sharp", "lanczos3", "spline3")
SPLINES = tuple(f"{kind}{degree}" for kind in ("spline", "bspline") for degree in range(2, 6))
RESIZE_METHODS = (*METHODS[:-1], "area")
BOUNDARIES = ("constant", "edge", "symmetric", "reflect", "wrap")
GRID_MODES = ("bilinear", "nearest", "bicubic")
PADDING_MODES = ("zeros", "border", "reflection")
CHANNELS = (1, 2, 3, 4, 5, 7, 8, 16, 17, 33, 64)


def noise(shape, dtype="f8", seed=0):
    """Uniform on -1 to 1, or on an integer type's range up to 2**39."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iub":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        values = rng.integers(max(low, -(2**39)), min(high, 2**39), shape, endpoint=True)
    else:
        values = rng.uniform(-1, 1, shape)
        if dtype.kind == "c":
            values = values + 1j * rng.uniform(-1, 1, shape)
    return np.array(values, dtype)


def _holding(view, array):
    view[...] = array
    return view


def _strided(array):
    room = np.zeros([2 * n + 1 for n in array.shape], array.dtype)
    return _holding(room[(..., *(slice(1, None, 2) for _ in array.shape))], array)


def _padded_rows(array):
    room = np.zeros([n + 3 for n in array.shape], array.dtype)
    return _holding(room[(..., *(slice(1, n + 1) for n in array.shape))], array)


def _reversed(array):
    return _holding(array.copy()[(..., *[slice(None, None, -1)] * array.ndim)], array)


def _axis_1_last(array):
    if array.ndim < 3:
        return array.copy()
    return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)


def _unaligned(array):
    room = np.zeros(array.nbytes + 1, np.uint8)
    return _holding(np.ndarray(array.shape, array.dtype, room, 1), array)


def _odd_strides(array):
    return _holding(np.zeros(array.shape, [("pad", "u1"), ("own", array.dtype)])["own"], array)


def _read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def _zero_strides(array):
    """Unlike the other layouts, this changes the contents: the longest axis repeats."""
    if not array.size or not array.ndim:
        return array
    return np.broadcast_to(array.take([0], int(np.argmax(array.shape))), array.shape)


WRITABLE_LAYOUTS = {
    "c": lambda array: array.copy(),
    "fortran": lambda array: array.copy("F"),
    "strided": _strided,
    "padded_rows": _padded_rows,
    "reversed": _reversed,
    "axis_1_last": _axis_1_last,
    "unaligned": _unaligned,
    "odd_strides": _odd_strides,
    "swapped": lambda array: array.astype(array.dtype.newbyteorder()),
}
LAYOUTS = WRITABLE_LAYOUTS | {"read_only": _read_only, "zero_strides": _zero_strides}


def dirty(shape, dtype, layout="c"):
    """An `out` whose contents show if they are kept or added to."""
    return WRITABLE_LAYOUTS[layout](np.full(shape, 77).astype(dtype))


def turn(rank, angle=0.3, zoom=1.0, offset=0.0):
    """An affine matrix that rotates in the plane of each two neighbouring axes."""
    matrix = np.eye(rank) * zoom
    for a in range(rank - 1):
        step = np.eye(rank)
        step[a : a + 2, a : a + 2] = [
            [np.cos(angle), -np.sin(angle)],
            [np.sin(angle), np.cos(angle)],
        ]
        matrix = matrix @ step
    return np.c_[matrix, np.broadcast_to(offset, rank)]


def scattered(lengths, points, seed=0, margin=3):
    """Coordinates all over an array, and up to `margin` pixels around it."""
    rng = np.random.default_rng(seed)
    return np.array([rng.uniform(-margin, n - 1 + margin, points) for n in lengths])


def smooth(lengths, points):
    """A gently bent grid over the array, which leaves it only near the edges."""
    ramps = np.meshgrid(*(np.linspace(0, 1, n) for n in points), indexing="ij")
    bend = np.sin(5 * sum(ramps) + 0.3)
    return np.array([t * (n - 1) + 1.7 * bend for t, n in zip(ramps, lengths, strict=True)])


def as_grid(coords, lengths, items):
    """Coordinates in the layout and units of grid_sample, a little different for each item."""
    grid = (2 * np.moveaxis(coords, 0, -1) + 1) / lengths - 1
    return np.array([grid[..., ::-1] * (1 - 0.03 * item) for item in range(items)])


def boxes(shape, count, seed=0, largest=1.0):
    """Boxes on random items of an (n, c, h, w) batch. Some cross the edges."""
    rng, extent = np.random.default_rng(seed), np.array([shape[3], shape[2]])
    centres = rng.uniform(0, 1, (count, 2)) * extent
    halves = rng.uniform(0, largest / 2, (count, 2)) * extent
    return np.c_[rng.integers(0, max(shape[0], 1), count), centres - halves, centres + halves]

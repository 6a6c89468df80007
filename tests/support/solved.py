"""One run of the reference, shared by the dtypes that have vector kernels."""

import numpy as np

from . import reference
from .arrays import noise
from .compare import assert_matches

# Multiples of a uint8 image that use the whole of each type.
_FACTORS = {"u1": 1, "u2": 257, "i2": -128}


class Solved:
    """A forward call on a uint8 image with no fill, its backward calls, and their results."""

    def __init__(self, forward, shape):
        assert forward.first.dtype == np.uint8
        gy = noise(shape, "f4", seed=1)
        self.calls = [(one, one.run(reference)) for one in forward.family(gy)]

    def check(self, pw):
        for one, expected in self.calls:
            for dtype in ("f4", "f8"):
                images = [name for name in ("gy", "x", "im") if name in one.arguments]
                typed = one.replace(**{name: one.arguments[name].astype(dtype) for name in images})
                assert_matches(typed, typed.run(pw), expected)
        forward, expected = self.calls[0]
        if forward.name in ("resize", "warp") or forward.name.startswith("sample"):
            for dtype, factor in _FACTORS.items():
                typed = forward.on(forward.first.astype(dtype) * np.array(factor, dtype))
                assert_matches(typed, typed.run(pw), expected * factor)

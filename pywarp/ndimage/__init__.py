"""A stand-in for `scipy.ndimage`: ``from pywarp import ndimage``.

Its eight interpolation functions have SciPy's signatures, errors and numbers, and run on pywarp's
engines. Any other name is looked up in `scipy.ndimage`.
"""

from __future__ import annotations

import importlib
from typing import Any

from ._affine import affine_transform, rotate, shift, zoom
from ._filters import spline_filter, spline_filter1d
from ._listed import geometric_transform, map_coordinates

__all__ = [
    "affine_transform",
    "geometric_transform",
    "map_coordinates",
    "rotate",
    "shift",
    "spline_filter",
    "spline_filter1d",
    "zoom",
]

for _name in __all__:  # so that a pickle names only public things
    globals()[_name].__module__ = __name__


def __getattr__(name: str) -> Any:
    missing = f"module {__name__!r} has no attribute {name!r}"
    if name.startswith("__"):
        raise AttributeError(missing)
    try:
        return getattr(importlib.import_module("scipy.ndimage"), name)
    except ImportError as error:
        raise AttributeError(f"{missing}, and SciPy, which has the rest, is missing") from error

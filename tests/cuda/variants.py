"""Every kernel of the CUDA back end, and a small call that launches each of its variants."""

import importlib
import pkgutil
from typing import NamedTuple

import numpy as np

import pywarp._cuda
from pywarp._cuda.common.kernels import Kernel

from ..support import compare, reference
from ..support.calls import call
from ..support.holes import CHECKS

_DTYPES = {"float": "f4", "double": "f8", "Half": "f2", "u8": "u1", "u16": "u2"}
_BITS = {"u8": "u1", "u16": "f2", "u32": "f4", "u64": "f8", "Any": ">f4"}
_ANY = {"float": ">f4", "double": ">f8"}
_METHODS = {0: "lanczos3", 1: "nearest", 2: "linear", 4: "cubic", 6: "lanczos3"}
_SHAPE = (2, 11, 13, 20)


def kernels():
    """Call harness.library first, since the launch code imports CuPy."""
    packages = pkgutil.walk_packages(pywarp._cuda.__path__, "pywarp._cuda.")
    modules = [importlib.import_module(module.name) for module in packages]
    found = {v for module in modules for v in vars(module).values() if isinstance(v, Kernel)}
    return sorted(found)


def noise(shape, dtype="f4", seed=0):
    return np.random.default_rng(seed).uniform(0, 100, shape).astype(dtype)


def _pixel(name, real):
    return _ANY[real] if name == "Any" else _DTYPES[name]


def _filter_lines(source, target, real):
    dtype = "i2" if (source, target) == ("float", "Any") else _pixel(target, real)
    x = noise(_SHAPE, _pixel(source, real))
    return call("resize", x=x, shape=(17, 9), axes=(2, 3), method="cubic", dtype=dtype)


def _warp(pixel, real, rank, taps):
    rank = int(rank) or 2
    matrix = np.eye(rank, rank + 1) + (noise((rank, rank + 1), "f8") - 50) / 200
    x, axes = noise(_SHAPE, _pixel(pixel, real)), tuple(range(4 - rank, 4))
    return call("warp", x=x, matrix=matrix, axes=axes, method=_METHODS[int(taps)], fill=3)


def _sample(*variant):
    warp = _warp(*variant)
    coords = noise((len(warp.arguments["axes"]), 300)) / 4 - 3
    return warp.without("matrix").replace(coords=coords)._replace(name="sample")


def _align(pixel, real):
    rois = np.array([[1, 1.3, 2.2, 15.1, 9.7], [0, -4.2, 5.5, 30.3, 8.1]])
    return call("roi_align", x=noise(_SHAPE, _pixel(pixel, real)), rois=rois, output_shape=(3, 4))


def _spline(shape, real, width):
    x, coords = noise(shape, _DTYPES[real]), noise((1, 50)) - 10
    return call(
        "sample",
        x=x,
        coords=coords,
        axes=(0,),
        method=f"spline{2 * int(width) + 1}",
        boundary="wrap",
    )


def cotangent(forward):
    return (noise(forward.run(reference).shape, "f8", seed=1) / 100).astype(forward.first.dtype)


def _adjoint(forward):
    return forward.adjoint(cotangent(forward))


def _gradient(forward):
    return forward.gradient(cotangent(forward))


def _resize(x, **options):
    return call("resize", x=x, shape=(17, 9), axes=(2, 3), **options)


class Checks(NamedTuple):
    """Random calls of the footprints engine, which hold themselves to the reference."""

    feature: str

    def run(self, pw):
        for seed in range(8):
            CHECKS[self.feature](pw, np.random.default_rng(seed))


class Repeatable(NamedTuple):
    """A call under set_deterministic, which holds itself to the reference."""

    call: object

    def run(self, pw):
        pywarp.set_deterministic(True)
        try:
            return compare.check(pw, self.call)
        finally:
            pywarp.set_deterministic(False)


CALLS = {
    "unpack": lambda: _align("float", "float"),
    "clear": lambda: _adjoint(_align("float", "float")),
    "settle": lambda: Repeatable(_adjoint(_align("float", "float"))),
    "sum_parts": lambda: _gradient(_align("float", "float")),
    "filter_lines": _filter_lines,
    "filter_axis": lambda real: _resize(noise((1, 2, 17, 1500), _DTYPES[real])),
    "pick": lambda bits: _resize(noise(_SHAPE, _BITS[bits]), method="nearest"),
    "move": lambda bits: call("shift", x=noise((2, 11, 5, 7), _BITS[bits]), ksize=3),
    "prefilter_across": lambda *variant: _spline((70, 9), *variant),
    "prefilter_along": lambda *variant: _spline((70, 3), *variant),
    "pick_points": lambda bits, n: _warp("float", "float", n, 1).on(noise(_SHAPE, _BITS[bits])),
    "gather_points": _warp,
    "scatter_points": lambda *variant: _adjoint(_sample(*variant)),
    "differentiate_coords": lambda *variant: _gradient(_sample(*variant)),
    "differentiate_matrix": lambda *variant: _gradient(_warp(*variant)),
    "gather_regions": _align,
    "scatter_regions": lambda *variant: _adjoint(_align(*variant)),
    "differentiate_regions": lambda *variant: _gradient(_align(*variant)),
    "blend_footprints": lambda _, weighs: Checks("missing" if weighs == "true" else "footprints"),
    "vote_footprints": lambda *_: Checks("labels"),
    "scatter_footprints": lambda _: Checks("footprints"),
    "change_elements": lambda _: Checks("missing"),
}


def call_for(kernel, variant):
    return CALLS[kernel.name](*(variant.split(", ") if variant else ()))

"""Each operator as a spec and an engine, for the adapters that treat them all alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from .._core import dtypes
from .._core.backend import Array, Arrays, Backend
from .._core.check import Shape
from .._core.dtypes import Family
from .._core.specs import Abstract, Missing, Points, Shaped, Spec
from .._engines import arrays, points, separable, spline
from .._engines import blocks as blocks_engine
from .._engines import regions as regions_engine
from . import (
    blocks,
    deform,
    grid_sample,
    missing,
    regions,
    resize,
    sample,
    sample_2d,
    spline_filter,
    warp,
)


class Engine(Protocol):
    def apply(self, backend: Backend, spec: Any, x: Array, geometry: Arrays, out: Any) -> Array: ...

    def adjoint(
        self, backend: Backend, spec: Any, gy: Array, geometry: Arrays, out: Any
    ) -> Array: ...


class EngineWithGeometry(Engine, Protocol):
    def gradient(
        self, backend: Backend, spec: Any, gy: Array, x: Array, geometry: Arrays, out: Any, by: int
    ) -> Array: ...

    def gradient_like(self, spec: Any, geometry: Sequence[Shaped], by: int) -> Abstract: ...

    def probe(self, spec: Any) -> Any: ...


class Operator(NamedTuple):
    """`spec` takes the image, then the geometry, then by name every other argument but `out`.

    It reads only shapes and dtypes. A geometry given as a sequence arrives as a tuple. The
    `missing.Keywords` are no part of it.
    """

    function: Callable[..., Array]
    spec: Callable[..., Spec]
    engine: Engine
    family: Family  # of the image
    image: str = "x"
    geometry: tuple[str, ...] = ()  # in the engine's order; deform's matrix may be left out

    def adopt(self, backend: Backend, name: str, value: Any) -> Array:
        return arrays.beside(backend, name, value, dtypes.REAL, or_host=name in ("matrix", "rois"))

    def described(
        self, x: Shaped, geometry: Sequence[Any], options: dict[str, Any], mask: Any = None
    ) -> tuple[Any, Missing | None, Shape]:
        """The spec, the rule for any missing data or labels, and the axes that a fill lacks."""
        if "labels" not in options:
            spec = self.spec(x, *geometry, **options)
            return spec, None, getattr(spec, "axes", ())
        rest = dict(options)
        given = missing.Keywords._make([rest.pop(name) for name in missing.Keywords._fields])

        def describe(_: Backend, x: Shaped, dtype: Any) -> tuple[Any, Shape, Arrays]:
            spec = self.spec(x, *geometry, **rest | {"fill": 0, "dtype": dtype})
            if isinstance(spec, Points):
                return spec, spec.axes, ()
            return spec, resize.spatial_axes(x, rest["shape"], rest["axes"]), ()

        fill, dtype = rest["fill"], rest["dtype"]
        return missing.described(arrays.HOST, x, fill, dtype, given, describe, mask)[:3]


_ANY, _FLOATING = dtypes.NUMERIC, dtypes.FLOATING
_IMAGE_SAMPLER = points, _ANY, "im", ("ys", "xs")
_OF_BOXES = regions_engine, _FLOATING, "x", ("rois",)

OPERATORS = {
    operator.function.__name__: operator
    for operator in (
        Operator(resize.resize, resize.spec, separable, _ANY),
        Operator(resize.resize_images, resize.images_spec, separable, _FLOATING),
        Operator(blocks.shift, blocks.shift_spec, blocks_engine, _FLOATING),
        Operator(blocks.assemble_2d, blocks.assemble_spec, blocks_engine, _FLOATING),
        Operator(sample.sample, sample.spec, points, _ANY, "x", ("coords",)),
        Operator(warp.warp, warp.spec, points, _ANY, "x", ("matrix",)),
        Operator(deform.deform, deform.spec, points, _ANY, "x", ("field", "matrix")),
        Operator(spline_filter.spline_filter, spline_filter.spec, spline, _ANY),
        Operator(grid_sample.grid_sample, grid_sample.spec, points, _FLOATING, "x", ("grid",)),
        Operator(sample_2d.sample_nearest, sample_2d.nearest_spec, *_IMAGE_SAMPLER),
        Operator(sample_2d.sample_bilinear, sample_2d.bilinear_spec, *_IMAGE_SAMPLER),
        Operator(sample_2d.sample_lanczos, sample_2d.lanczos_spec, *_IMAGE_SAMPLER),
        Operator(regions.roi_warping, regions.warping_spec, *_OF_BOXES),
        Operator(regions.roi_align, regions.align_spec, *_OF_BOXES),
    )
}

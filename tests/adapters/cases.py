"""One small call of every operator, with positions clear of the kinks."""

import itertools

import numpy as np

from tests.support.calls import call


def random(*shape, low=-1.0, high=1.0, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape)


def random_complex(*shape):
    return random(*shape) + 1j * random(*shape, seed=1)


AFFINE = np.array([[0.913, 0.217, -0.631], [-0.187, 1.071, 0.419]])
PROJECTIVE = np.vstack([AFFINE, [0.031, -0.023, 1.07]])
BOXES = np.array([[0, 0.31, 0.43, 3.17, 2.61], [1, -0.27, 1.13, 2.39, 3.73]])
_BATCH = random(2, 2, 4, 5)
_POINTS = {"xs": random(2, 3, low=-2, high=6), "ys": random(2, 3, low=-2, high=6, seed=1)}

CALLS = {
    one.name: one
    for one in (
        call("resize", x=random(5, 2, 3), shape=(2, 5), axes=(0, 2), method="cubic"),
        call("resize_images", x=_BATCH, output_shape=(3, 6), align_corners=False),
        call("shift", x=random(1, 4, 3, 4), ksize=(1, 3), dilate=2),
        call("assemble_2d", x=random(1, 5, 3, 4), ksize=2),
        call(
            "sample",
            x=random(4, 2, 5),
            coords=random(2, 6, low=-2, high=6),
            axes=(0, 2),
            method="spline3",
            boundary="reflect",
        ),
        call("spline_filter", x=random(4, 2, 3), order=4, boundary="edge", axes=(0, 2)),
        call("sample_nearest", im=random(4, 5), **_POINTS),
        call("sample_bilinear", im=random(4, 5, 2), **_POINTS),
        call("sample_lanczos", im=random(4, 5), **_POINTS),
        call("warp", x=random(4, 5), matrix=AFFINE, shape=(3, 4), method="cubic", boundary="wrap"),
        call(
            "deform",
            x=random(1, 4, 5),
            field=random(2, 2, 2, 3),
            matrix=PROJECTIVE,
            axes=(1, 2),
            method="bspline3",
        ),
        call("grid_sample", x=_BATCH, grid=1.2 * random(2, 2, 3, 2), mode="bicubic"),
        call(
            "roi_warping",
            x=_BATCH,
            rois=BOXES,
            output_shape=(2, 3),
            spatial_scale=0.9,
            round_corners=False,
        ),
        call("roi_align", x=_BATCH, rois=BOXES, output_shape=2, sampling_ratio=2, aligned=True),
    )
}

SAMPLE = call("sample", x=random(4, 2, 3), coords=random(2, 5, high=4), axes=(0, 2), fill=0.7)
WARP = call("warp", x=random(4, 3), matrix=AFFINE, shape=(3, 2), method="cubic", fill=0.7)
DEFORM = call("deform", x=random(4, 3), field=random(2, 3, 2), method="cubic", fill=0.7)
STACK = WARP.replace(x=random(2, 3, 2, 2), axes=(1, 2))
GRID = CALLS["grid_sample"].replace(x=random(2, 1, 2, 5), grid=1.2 * random(2, 1, 3, 2))
TWICE_DIFFERENTIABLE = {
    **{
        f"sample {method} {boundary}": SAMPLE.replace(method=method, boundary=boundary)
        for method, boundary in [
            ("nearest", "edge"),
            ("linear", "constant"),
            ("cubic", "symmetric"),
            ("cubic_sharp", "reflect"),
            ("lanczos3", "wrap"),
            ("lanczos3", "constant"),
            ("spline3", "constant"),
            ("spline3", "edge"),
            ("spline4", ("constant", "wrap")),
            ("bspline5", "edge"),
        ]
    },
    "sample broadcast": SAMPLE.replace(coords=(random(2, 1, high=4), random(3, high=3))),
    "sample one point": call("sample", x=random(4), coords=np.array([1.3]), method="cubic"),
    "sample volume": call("sample", x=random(2, 3, 2), coords=random(3, 4, high=2)),
    "sample complex": SAMPLE.replace(x=random_complex(4, 2, 3), fill=1j, method="cubic"),
    "sample real to complex": SAMPLE.replace(dtype=np.complex128, fill=1j),
    "sample_bilinear": CALLS["sample_bilinear"],
    "sample_lanczos": CALLS["sample_lanczos"],
    "warp affine": WARP,
    "warp projective": WARP.replace(matrix=PROJECTIVE, axes=(0, 1)),
    "warp affine stack": STACK.replace(matrix=AFFINE + random(2, 2, 3) / 9),
    "warp projective stack": STACK.replace(matrix=PROJECTIVE + random(2, 3, 3) / 50),
    "warp of one axis": call("warp", x=random(5), matrix=PROJECTIVE[1:, 1:], method="bspline4"),
    "warp with a colour": STACK.replace(fill=[[0.3, -2], [1, 5]]),
    "warp volume": call("warp", x=random(2, 3, 2), matrix=np.eye(3, 4) + random(3, 4) / 3),
    "warp complex": WARP.replace(x=random_complex(4, 3), method="spline3"),
    "warp of one image": STACK.replace(x=random(1, 3, 2, 2), matrix=AFFINE + random(2, 2, 3) / 9),
    "deform": DEFORM,
    "deform affine": DEFORM.replace(matrix=AFFINE),
    "deform stack of fields": CALLS["deform"],
    "deform stack of matrices": DEFORM.replace(
        x=random(2, 4, 3), matrix=PROJECTIVE + random(2, 3, 3) / 50, axes=(1, 2)
    ),
    "grid zeros": GRID,
    "grid border": GRID.replace(mode="bilinear", padding_mode="border"),
    "grid reflection": GRID.replace(padding_mode="reflection", align_corners=True),
    "grid volume": call("grid_sample", x=random(1, 1, 2, 3, 4), grid=random(1, 1, 2, 2, 3)),
}

_HOLED = np.where(random(4, 2, 3) > 0.6, np.nan, random(4, 2, 3, seed=1))
_INSIDE = SAMPLE.replace(x=_HOLED, coords=random(2, 6, low=-0.4, high=2.4), nodata=np.nan)
_RESIZE = call("resize", x=_HOLED, shape=(3, 5), axes=(0, 2), nodata=np.nan, fill=0.7)
HOLES = {
    "resize": _RESIZE.replace(weights=random(4, 1, 3, low=0.2), return_coverage=True),
    "resize to sums": _RESIZE.replace(method="sum"),
    "sample": _INSIDE.replace(weights=random(3, low=0.2), min_valid=0.3, return_coverage=True),
    "sample with a colour": _INSIDE.replace(method="cubic", fill=[0.5, 2]),
    "sample complex": _INSIDE.replace(x=_HOLED + 1j * random(4, 2, 3)),
    "warp": WARP.replace(weights=random(4, 3) > -0.7),
    "warp stack": STACK.replace(
        matrix=PROJECTIVE + random(2, 3, 3) / 50,
        method="linear",
        weights=random(2, 3, 2, 1, low=0.2),
    ),
    "deform": CALLS["deform"].replace(weights=random(4, 5, low=0.2), fill=0, return_coverage=True),
}
_SHRINK = WARP.replace(x=random(5, 6), matrix=1.6 * AFFINE)
FOOTPRINTS = {
    "antialias": _SHRINK.replace(antialias=True),
    "area": _SHRINK.replace(method="area", weights=random(5, 6) > -0.7),
    "sum": DEFORM.replace(method="sum", field=random(2, 3, 2) / 5),
    "sample": call("sample", x=random(9), coords=np.array([[0.2, 2.3, 5.1]]), method="area"),
}
LABELS = WARP.replace(x=(4 * random(4, 3)).astype(np.int32), fill=7, labels=True)
EVERY = (
    CALLS
    | {f"holes in {name}": one for name, one in HOLES.items()}
    | {f"footprint of {name}": one for name, one in FOOTPRINTS.items()}
    | {"labels": LABELS, "colour": STACK.replace(fill=np.array([[0.3, -2], [1, 5]]))}
)


def arrays_of(case):
    """The call's floating arrays, less any colour, and the call as a function of those."""
    fixed = {key: own for key, own in case.arguments.items() if key == "fill"}
    arrays = []
    case.without("fill").map_arrays(lambda a: arrays.append(a) if a.dtype.kind != "b" else None)

    def with_arrays(*others):
        remaining = iter(others)
        own = case.without("fill").map_arrays(
            lambda a: a if a.dtype.kind == "b" else next(remaining)
        )
        return own.replace(**fixed)

    return arrays, with_arrays


def batches(case, size=3):
    """For each subset of a call's arrays: those with a batch on their last axis, and its axes."""
    arrays, _ = arrays_of(case)
    for chosen in itertools.product((False, True), repeat=len(arrays)):
        stacks = []
        for array, is_chosen in zip(arrays, chosen, strict=True):
            factors = 1 + np.arange(size) / 16 if array.dtype.kind in "fc" else 1 + np.arange(size)
            stack = (array[..., None] * factors).astype(array.dtype)
            if array is case.arguments.get("rois"):
                stack[:, 0] = array[:, :1]
            stacks.append(stack if is_chosen else array)
        if any(chosen):
            yield (
                stacks,
                tuple(a.ndim if own else None for a, own in zip(arrays, chosen, strict=True)),
            )

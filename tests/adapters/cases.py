"""One small call of every operator, with positions clear of the kinks."""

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

"""Arrays large enough for panels, bands, blocks and several tables, against the reference."""

from functools import partial

import numpy as np
import pytest

from ..support import reference
from ..support.arrays import LAYOUTS, as_grid, boxes, dirty, noise, scattered, smooth, turn
from ..support.calls import call
from ..support.compare import check
from ..support.solved import Solved

pytestmark = pytest.mark.large


def _replaced(shape, axes, lengths):
    shape = np.array(shape)
    shape[list(axes)] = lengths
    return tuple(shape.tolist())


def _resize(shape, axes, new, method="linear", **options):
    forward = call("resize", x=noise(shape, "u1"), shape=new, axes=axes, method=method, **options)
    return forward, _replaced(shape, axes, new)


def _sample(shape, axes, points, place, method="linear", boundary="constant", dtype="f8"):
    coords = place([shape[a] for a in axes], points).astype(dtype)
    forward = call(
        "sample", x=noise(shape, "u1"), coords=coords, axes=axes, method=method, boundary=boundary
    )
    return forward, _replaced(shape, axes, points)


def _warp(shape, axes, new, angle, method="linear", boundary="constant", tilt=0.0, stack=False):
    matrix = turn(len(axes), angle, 0.93)
    matrix[:, -1] = (np.take(shape, axes) - matrix[:, :-1] @ new) / 2
    if tilt:
        matrix = np.vstack([matrix, [tilt] * len(axes) + [1]])
    if stack:
        matrix = np.array([matrix * (1 + 0.01 * k) for k in range(shape[0])])
    options = {"shape": new, "axes": axes, "method": method, "boundary": boundary}
    return call("warp", x=noise(shape, "u1"), matrix=matrix, **options), _replaced(shape, axes, new)


def _grid(shape, points, place, mode, padding_mode):
    grid = as_grid(place(shape[2:], points), shape[2:], shape[0]).astype("f4", order="C")
    forward = call(
        "grid_sample", x=noise(shape, "u1"), grid=grid, mode=mode, padding_mode=padding_mode
    )
    return forward, shape[:2] + points


def _dtcwt(name, shape, points, place):
    ys, xs = place(shape[:2], points).astype("f4")
    return call(name, im=noise(shape, "u1"), xs=xs, ys=ys), points + shape[2:]


def _regions(name, shape, count, new, largest=0.7, **options):
    rois = boxes(shape, count, largest=largest).astype("f4")
    forward = call(name, x=noise(shape, "u1"), rois=rois, output_shape=new, **options)
    return forward, (count, shape[1], *new)


def _blocks(name, shape, channels, **options):
    return call(name, x=noise(shape, "u1"), **options), _replaced(shape, [1], channels)


CASES = {
    "resize up": (_resize, (130, 610), (0, 1), (301, 1303)),
    "resize down": (_resize, (500, 1300), (0, 1), (170, 411), "lanczos3"),
    "resize rgb down": (_resize, (210, 700, 3), (0, 1), (77, 224), "cubic"),
    "resize rgb up": (_resize, (50, 400, 3), (0, 1), (83, 1100), "cubic_sharp"),
    "resize rgba halved": (_resize, (128, 512, 4), (0, 1), (64, 256), "area"),
    "resize rgb nearest": (_resize, (90, 700, 3), (0, 1), (131, 333), "nearest"),
    "resize skipping": (partial(_resize, antialias=False), (2, 300, 900), (1, 2), (41, 67)),
    "resize small planes": (partial(_resize, align_corners=True), (700, 7, 9), (1, 2), (14, 19)),
    "resize rows only": (_resize, (300, 1100), (0,), (97,), "cubic"),
    "resize columns only": (_resize, (200, 1100), (1,), (730,), "cubic"),
    "resize volume": (_resize, (40, 70, 130), (0, 1, 2), (57, 31, 150), "cubic"),
    "resize stack": (_resize, (2, 20, 2, 50, 70), (1, 3, 4), (9, 61, 40)),
    "resize 70 channels": (_resize, (40, 60, 70), (0, 1), (53, 37)),
    "resize long": (_resize, (150_001,), (0,), (110_003,), "cubic"),
    "resize long rows": (_resize, (3, 50_000), (0, 1), (2, 90_001)),
    "resize long columns": (_resize, (90_001, 3), (0, 1), (50_000, 2), "area"),
    "resize 200000 to 2": (_resize, (200_000,), (0,), (2,), "lanczos3"),
    "resize 200000 to 2, skipping": (partial(_resize, antialias=False), (200_000,), (0,), (2,)),
    "resize 1 to 100000": (_resize, (1,), (0,), (100_000,), "cubic"),
    "resize wide to tall": (_resize, (2, 40_000), (0, 1), (40_000, 2)),
    "resize tall to wide": (_resize, (40_000, 1), (0, 1), (3, 40_000), "cubic"),
    "resize volume to a speck": (_resize, (70, 80, 90), (0, 1, 2), (1, 2, 1), "area"),
    "resize three extremes": (_resize, (3000, 1, 40), (0, 1, 2), (2, 3000, 1)),
    "sample line": (_sample, (5000,), (0,), (40_000,), scattered, "cubic", "wrap"),
    "sample plane": (_sample, (300, 1500), (0, 1), (40, 1300), smooth),
    "sample plane, scattered": (
        _sample,
        (700, 500),
        (0, 1),
        (30, 1100),
        scattered,
        "linear",
        "wrap",
    ),
    "sample planes": (_sample, (3, 200, 300), (1, 2), (60, 280), smooth, "cubic", "edge", "f4"),
    "sample rgb": (_sample, (200, 300, 3), (0, 1), (20, 1030), smooth, "linear", "reflect", "f4"),
    "sample 20 planes": (_sample, (20, 60, 90), (1, 2), (50, 100), scattered),
    "sample 70 channels": (_sample, (50, 60, 70), (0, 1), (30, 70), smooth, "linear", "symmetric"),
    "sample labels": (_sample, (300, 400), (0, 1), (50, 1100), smooth, "nearest"),
    "sample spline": (_sample, (200, 330), (0, 1), (60, 300), smooth, "spline3", "reflect"),
    "sample volume": (_sample, (40, 50, 130), (0, 1, 2), (15, 20, 140), smooth),
    "sample volume, scattered": (_sample, (40, 50, 60), (0, 1, 2), (5, 9, 170), scattered, "cubic"),
    "warp level": (_warp, (90, 1500), (0, 1), (60, 1400), 0.01),
    "warp 45 degrees": (_warp, (400, 400), (0, 1), (210, 330), np.pi / 4, "linear", "edge"),
    "warp near 90 degrees": (_warp, (1200, 70), (0, 1), (40, 1100), 1.56, "cubic", "wrap"),
    "warp rgb": (_warp, (200, 300, 3), (0, 1), (130, 270), 0.3),
    "warp rgba": (_warp, (100, 200, 4), (0, 1), (60, 170), -2.8, "cubic_sharp", "symmetric"),
    "warp lanczos": (_warp, (150, 200), (0, 1), (70, 150), 0.2, "lanczos3", "reflect"),
    "warp labels": (_warp, (300, 400), (0, 1), (200, 430), 0.5, "nearest"),
    "warp projective": (partial(_warp, tilt=4e-4), (300, 400), (0, 1), (150, 370), 0.2),
    "warp stack": (partial(_warp, stack=True), (5, 2, 70, 90), (2, 3), (60, 100), 0.4),
    "warp volume": (_warp, (50, 60, 110), (0, 1, 2), (20, 25, 100), 0.2),
    "warp spline volume": (_warp, (30, 40, 70), (0, 1, 2), (9, 11, 75), 0.2, "spline3", "edge"),
    "grid planes": (_grid, (3, 4, 90, 130), (60, 140), smooth, "bilinear", "zeros"),
    "grid bicubic": (_grid, (2, 17, 40, 50), (20, 70), scattered, "bicubic", "reflection"),
    "grid volumes": (_grid, (2, 2, 20, 30, 70), (10, 15, 66), smooth, "bilinear", "border"),
    "bilinear rgb": (_dtcwt, "sample_bilinear", (200, 300, 3), (30_000,), scattered),
    "lanczos plane": (_dtcwt, "sample_lanczos", (150, 200), (10, 1100), smooth),
    "shift": (partial(_blocks, dilate=(2, -3)), "shift", (2, 20, 70, 130), 20),
    "assemble": (partial(_blocks, ksize=3), "assemble_2d", (2, 19, 100, 140), 2),
}
for _name in ("roi_warping", "roi_align"):
    CASES |= {
        f"{_name}, 1 large plane": (_regions, _name, (1, 1, 600, 900), 200, (7, 7), 0.15),
        f"{_name}, 3 planes": (_regions, _name, (2, 3, 200, 300), 200, (14, 14), 0.3),
        f"{_name}, 20 planes": (_regions, _name, (3, 20, 38, 50), 200, (7, 7)),
        f"{_name}, 70 planes": (_regions, _name, (2, 70, 14, 17), 150, (4, 5)),
        f"{_name}, 20 large planes": (_regions, _name, (1, 20, 200, 260), 12, (5, 6)),
        f"{_name}, large crops": (_regions, _name, (1, 2, 90, 1300), 3, (40, 1100), 1.5),
    }


@pytest.fixture(scope="module", params=CASES)
def solved(request):
    build, *arguments = CASES[request.param]
    return Solved(*build(*arguments))


def test_matches_the_reference(pw, solved):
    solved.check(pw)


@pytest.fixture(
    scope="module",
    params=["resize rgb down", "resize stack", "resize long rows", "warp rgb", "sample planes"],
)
def converted(request):
    build, *arguments = CASES[request.param]
    forward, _ = build(*arguments)
    forward = forward.on(forward.first.astype("u2") * np.uint16(257))
    return forward, forward.run(reference)


@pytest.mark.parametrize("layout", ["fortran", "reversed", "swapped", "odd_strides"])
def test_layouts_that_need_converting(pw, converted, layout):
    forward, expected = converted
    check(pw, forward.map_arrays(LAYOUTS[layout]), expected)
    check(pw, forward, expected, dirty(expected.shape, "u2", layout))

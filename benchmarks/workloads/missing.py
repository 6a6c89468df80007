"""Holes, labels and footprints, beside the libraries that people keep for them."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
import SimpleITK as sitk
from drizzle.resample import Drizzle
from rasterio import Affine, warp
from rasterio.enums import Resampling
from scipy import ndimage

from . import common
from .common import Workload, floor, noise, rng, rotation, scipy_affine, size, workload
from .everyday import opencv_warp


def _blobs(shape: tuple[int, ...], labels: int, width: int) -> np.ndarray:
    index = np.indices(shape, np.float32) / width
    cells = (index + np.sin(2 * index[::-1]) / 3 + 1).astype(int)
    return rng.integers(labels, size=cells.max() + np.ones(len(shape), int), dtype="u1")[*cells]


def _by_gdal(
    x: np.ndarray, matrix: np.ndarray, shape: tuple[int, ...], how: str, nodata: float | None = None
) -> Callable[[], object]:
    world, to_corner = Affine(30, 0, 3e5, 0, -30, 5e6), Affine.translation(0.5, 0.5)
    options = {
        "src_transform": world,
        "dst_transform": world @ to_corner @ Affine(*matrix[::-1, [1, 0, 2]].flat) @ ~to_corner,
        "src_crs": "EPSG:32610",
        "dst_crs": "EPSG:32610",
        "src_nodata": nodata,
        "resampling": Resampling[how],
        "num_threads": common.threads,
    }
    return lambda: warp.reproject(x, np.empty(shape, x.dtype), **options)


@workload("missing/nodata-warp")
def nodata_warp() -> Workload:
    x = noise(*size(2048, 2048))
    x[_blobs(x.shape, 10, 40) == 0] = np.nan
    matrix = rotation(x.shape)

    def composed(plain: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        is_valid = x == x
        sums, covered = plain(np.where(is_valid, x, 0)), plain(is_valid.astype("f"))
        return np.divide(sums, covered, out=np.full_like(sums, np.nan), where=covered >= 0.5)

    peers = {
        "gdal": _by_gdal(x, matrix, x.shape, "bilinear", np.nan),
        "opencv": partial(composed, opencv_warp(matrix, x.shape, "linear")),
    }
    expected = partial(composed, lambda image: scipy_affine(image, matrix))
    return Workload(
        lambda pw: pw.warp(x, matrix, nodata=np.nan), expected, peers, floor([x], x.shape), 6
    )


@workload("missing/labels-volume")
def labels_volume() -> Workload:
    x = _blobs(size(96, 96, 96), 30, 12)
    matrix = rotation(x.shape, 14.3, 0.7)
    transform = sitk.AffineTransform(matrix[::-1, 2::-1].ravel(), matrix[::-1, 3])
    theirs = partial(sitk.Resample, sitk.GetImageFromArray(x), transform, sitk.sitkLabelLinear)
    return Workload(
        lambda pw: pw.warp(x, matrix, boundary="edge", labels=True),
        lambda: sitk.GetArrayFromImage(theirs()),
        {"simpleitk": theirs},
        floor([x], x.shape, np.uint8),
        15,
        3e-2,  # SimpleITK gives 0 beyond the volume
    )


@workload("missing/majority")
def majority() -> Workload:
    rows, columns = size(800, 800)
    x = _blobs((5 * rows, 5 * columns), 12, 30)
    cells = x.reshape(rows, 5, columns, 5)
    return Workload(
        lambda pw: pw.resize(x, (rows, columns), method="area", labels=True),
        lambda: np.argmax([(cells == label).sum((1, 3)) for label in range(12)], 0),
        {"gdal": _by_gdal(x, np.array([[5, 0, 2], [0, 5, 2]]), (rows, columns), "mode")},
        floor([x], (rows, columns), np.uint8),
        8,
    )


@workload("missing/keep-flux")
def keep_flux() -> Workload:
    x = noise(*size(1024, 1024))
    matrix = rotation(x.shape, 23, 1.2)
    moved = np.moveaxis(np.indices(x.shape), 0, -1) - matrix[:, 2]
    pixel_map = (moved @ np.linalg.inv(matrix[:, :2]).T)[..., ::-1].copy()

    def by_drizzle() -> Drizzle:
        canvas = Drizzle("square", fillval=0, out_shape=x.shape, disable_ctx=True)
        canvas.add_image(x, exptime=1, pixmap=pixel_map)
        return canvas

    return Workload(
        lambda pw: pw.warp(x, matrix, method="sum"),
        lambda: (canvas := by_drizzle()).out_img * canvas.out_wht,
        {"drizzle": by_drizzle},
        floor([x], x.shape),
        6,
        2e-2,  # drizzle leaves out some pixels along the edges
    )


@workload("missing/antialiased-warp")
def antialiased_warp() -> Workload:
    x, shape = noise(*size(3072, 3072)), size(800, 800)
    matrix = rotation(shape, 15, 3)
    matrix[:, 2] += np.subtract(x.shape, shape) / 2

    def by_blurring() -> np.ndarray:
        """A triangle three pixels wide is a blur by one, and then linear interpolation."""
        taps = np.array([1, 2, 3, 2, 1]) / 9
        blurred = cv2.sepFilter2D(np.pad(x, 3), -1, taps, taps, borderType=cv2.BORDER_CONSTANT)
        moved = np.add(matrix, [0, 0, 3])
        return ndimage.affine_transform(blurred, moved, 0, shape, order=1, mode="grid-constant")

    return Workload(
        lambda pw: pw.warp(x, matrix, shape, antialias=True),
        by_blurring,
        {"gdal": _by_gdal(x, matrix, shape, "bilinear")},
        floor([x], shape),
        8,
    )

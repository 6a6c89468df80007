"""Labels and footprints beside SimpleITK, GDAL and drizzle, where the definitions match."""

import numpy as np
import pytest
import SimpleITK as sitk
from drizzle.resample import Drizzle
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine, warp
from rasterio.enums import Resampling

from pywarp import matrices

from ..support.arrays import noise, turn


def blobs(shape, width):
    coarse = np.random.default_rng(0).integers(0, 9, [n // width + 1 for n in shape], np.uint8)
    return coarse[*np.indices(shape) // width]


@pytest.mark.parametrize("shape", [(40, 50), (14, 15, 16)])
def test_labels_are_simpleitks(pw, shape):
    x, matrix = blobs(shape, 3), turn(len(shape), 0.137, 0.613, 3.21)
    transform = sitk.AffineTransform(matrix[::-1, -2::-1].ravel(), matrix[::-1, -1])
    theirs = sitk.Resample(sitk.GetImageFromArray(x), transform, sitk.sitkLabelLinear, 99)
    theirs = sitk.GetArrayFromImage(theirs)
    assert (theirs != 99).mean() > 0.9
    y = pw.warp(x, matrix, labels=True, boundary="edge")
    assert_array_equal(y[theirs != 99], theirs[theirs != 99])


def by_gdal(x, shape, how, nodata):
    world = Affine(30, 0, 3e5, 0, -30, 5e6)
    places = {
        "src_transform": world,
        "dst_transform": world @ Affine.scale(*np.divide(x.shape, shape)[::-1]),
    }
    places |= dict.fromkeys(("src_crs", "dst_crs"), "EPSG:32610")
    y = np.empty(shape, x.dtype)
    return warp.reproject(x, y, src_nodata=nodata, resampling=Resampling[how], **places)[0]


@pytest.mark.parametrize("shape", [(12, 10), (17, 23)])
def test_an_average_with_nodata_is_gdals(pw, shape):
    x = np.where(blobs((60, 50), 7) < 2, -9999, noise((60, 50)))
    theirs, options = by_gdal(x, shape, "average", -9999), {"nodata": -9999, "min_valid": 0}
    assert_allclose(pw.resize(x, shape, method="area", **options), theirs, atol=1e-9)
    y = pw.warp(x, matrices.resizing(x.shape, shape), shape, method="area", **options)
    assert_allclose(y, theirs, atol=1e-9)


def test_a_majority_is_gdals_mode(pw):
    """GDAL breaks ties by their order in memory."""
    x = blobs((60, 50), 7)
    counts = np.sort([(x == v).reshape(12, 5, 10, 5).sum((1, 3)) for v in range(1, 9)], 0)
    is_clear = (counts[-1] > counts[-2]) | (counts[-1] == 0)
    y = pw.resize(x, (12, 10), method="area", labels=True, nodata=0, min_valid=0)
    assert is_clear.mean() > 0.9
    assert_array_equal(y[is_clear], by_gdal(x, (12, 10), "mode", 0)[is_clear])


@pytest.mark.parametrize("scale", [0.6, 1.4])
def test_a_sum_is_drizzles_square_kernel(pw, scale):
    x = np.pad(noise((30, 34), "f4") + 1, 2)  # it drops some pixels along the edges
    matrix, shape = matrices.enclose(matrices.affine(x.shape, rotate=23, scale=scale), x.shape)
    pixel_map = np.moveaxis(matrices.positions(np.linalg.inv(matrix), x.shape)[::-1], 0, -1)
    canvas = Drizzle("square", fillval=0, out_shape=shape, disable_ctx=True)
    canvas.add_image(x, exptime=1, pixmap=pixel_map.copy())
    y = pw.warp(x, matrix, shape, method="sum")
    assert_allclose(y, canvas.out_img * canvas.out_wht, atol=1e-5)

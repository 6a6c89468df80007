"""Arrays, numbers and transforms as other packages hand them over."""

import astropy.units as u
import dask.array as da
import ml_dtypes
import numpy as np
import pytest
import xarray
from astropy.nddata import CCDData
from astropy.utils.masked import Masked
from matplotlib.transforms import Affine2D
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage import transform

import pywarp
from pywarp import InvalidType

from ..support import typical
from ..support.arrays import noise

X = noise((6, 8))


def test_a_one_bit_picture(pw):
    picture = Image.new("1", (4, 4), 1)
    assert_array_equal(pw.resize(picture, (3, 5), method="nearest", dtype="u1"), 1)
    assert_array_equal(pw.sample_bilinear(picture, [1.5], [1.5]), 1)


@pytest.mark.parametrize("mode", ["P", "PA"])
def test_a_palette_picture_is_not_blended(mode):
    picture, at = Image.fromarray(noise((6, 8, 3), "u1")).convert(mode), ([1.5], [2.5])
    for blend in (
        lambda: pywarp.resize(picture, (3, 4), axes=(0, 1)),
        lambda: pywarp.resize([picture] * 2, (3, 4), axes=(1, 2), method="area"),
        lambda: pywarp.warp(picture, np.eye(2, 3), axes=(0, 1)),
        lambda: pywarp.sample(picture, at, axes=(0, 1)),
        lambda: pywarp.sample_lanczos(picture, *at),
        lambda: pywarp.sample_backward_coords(np.ones(1), picture, at, axes=(0, 1)),
        lambda: pywarp.sample_bilinear_backward_coords(np.ones(1), picture, *at),
        lambda: pywarp.warp_backward_matrix(X, picture, np.eye(2, 3), axes=(0, 1)),
    ):
        with pytest.raises(InvalidType, match=r"palette.*\nHint: .*convert.*nearest"):
            blend()
    assert_array_equal(pywarp.resize(picture, (6, 8), axes=(0, 1), method="nearest"), picture)
    assert_array_equal(pywarp.sample_nearest(picture, [2], [1])[0], np.asarray(picture)[1, 2])


@pytest.mark.parametrize(
    "name", [name for name in dir(ml_dtypes) if name.startswith(("float", "bfloat", "int", "uint"))]
)
def test_other_packages_dtypes_are_refused(name):
    dtype = getattr(ml_dtypes, name)
    for one in map(typical.named, ("resize", "warp", "sample_backward", "roi_align", "shift")):
        for key, value in one.arguments.items():
            if isinstance(value, np.ndarray):
                with pytest.raises(InvalidType, match=rf"{key}\.dtype is"):
                    one.replace(**{key: np.zeros(value.shape, dtype)}).run(pywarp)
    for options in ({"dtype": dtype}, {"out": np.zeros(3, dtype)}):
        with pytest.raises(InvalidType, match="dtype is"):
            pywarp.resize(np.ones(2), 3, **options)


@pytest.mark.parametrize(
    "wrap", [lambda mask: CCDData(X, mask=mask, unit="adu"), lambda mask: Masked(X, mask)]
)
def test_astropys_masks(wrap):
    x = wrap(X > 0.5)
    assert pywarp.resize(x, X.shape).tolist() == np.ma.masked_greater(X, 0.5).tolist()
    assert_allclose(pywarp.resize(x, (1, 1), method="sum").item(), X[X <= 0.5].sum())
    with pytest.raises(InvalidType, match="x has no masked values") as refusal:
        pywarp.spline_filter(x, boundary="edge")
    mended = eval(str(refusal.value).split("NaN: ")[1], {"numpy": np, "x": x})
    assert_array_equal(pywarp.resize(mended, X.shape), np.where(X > 0.5, np.nan, X))
    assert_array_equal(pywarp.resize(wrap(X > 9), X.shape), X)


def test_quantities():
    for name, key in [
        ("warp", "fill"),
        ("roi_align", "spatial_scale"),
        ("roi_align", "sampling_ratio"),
    ]:
        for value in (2 * u.Jy, u.Quantity(2, u.m, int), Masked(2, True)):
            with pytest.raises(InvalidType, match=f"{key} is a"):
                typical.named(name).replace(**{key: value}).run(pywarp)
    assert_array_equal(pywarp.resize(X * u.Jy, X.shape), X)


def test_a_lazy_array_is_not_loaded():
    def load(block):
        raise AssertionError("it was computed")

    lazy = da.ones(X.shape).map_blocks(load, meta=X)
    for x in (lazy, xarray.DataArray(lazy), [lazy], [xarray.DataArray(lazy)]):
        with pytest.raises(InvalidType, match=r"Hint: use pywarp\.dask"):
            pywarp.resize(x, (3, 4), axes=(-2, -1))
    labelled = xarray.DataArray(X, dims=("y", "x"), coords={"mask": (("y", "x"), X > 0)})
    assert_array_equal(pywarp.resize(labelled, X.shape), X)


def test_transforms_that_count_x_first():
    matrix = transform.AffineTransform(translation=(1, 0))
    for theirs in (matrix, [matrix], transform.ProjectiveTransform(), Affine2D()):
        with pytest.raises(InvalidType, match="counts x first\nHint: in 2-D"):
            pywarp.warp(X[None], theirs, axes=(1, 2))
    with pytest.raises(InvalidType) as refusal:
        pywarp.warp_backward(X, X.shape, matrix)
    names = {"numpy": np, "pywarp": pywarp, "matrix": matrix}
    mended = eval(str(refusal.value).split("in 2-D, ")[1].split(" swaps")[0], names)
    assert_allclose(pywarp.warp(X, mended, axes=(0, 1)), transform.warp(X, matrix), 0, 1e-14)

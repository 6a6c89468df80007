"""pywarp.dask on masked chunks, labelled arrays, ties and the largest floats."""

import dask.array as da
import numpy as np
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal

import pywarp
import pywarp.dask
from tests.support.arrays import noise, turn

X = noise((12, 16))


@pytest.mark.parametrize("chunks", [-1, 5])
def test_chunks_that_are_masked_without_saying_so(chunks):
    def masked(above):
        return da.from_array(X, chunks).map_blocks(np.ma.masked_greater, above, meta=X)

    for operator in (
        lambda x: pywarp.dask.resize(x, (12, 8)),
        lambda x: pywarp.dask.resize_backward(x, (12, 8)),
        lambda x: pywarp.dask.warp(x, turn(2)),
        lambda x: pywarp.dask.warp(da.from_array(X, 5), turn(2), weights=abs(x)),
        lambda x: pywarp.dask.sample(da.arange(9.0, chunks=2), (x,)),
    ):
        with pytest.raises(pywarp.InvalidType, match="no masked values"):
            operator(masked(0.5)).compute()
        assert_array_equal(operator(masked(9)), operator(da.from_array(X, chunks)))


def test_a_labelled_array_is_told_what_to_pass():
    with pytest.raises(pywarp.InvalidType, match=r"Hint: pass x\.data"):
        pywarp.dask.resize(xarray.DataArray(da.from_array(X)), (3, 4))


def test_ties_and_corners_are_as_in_memory():
    labels, matrix = noise((40, 51), "u1"), turn(2, np.pi / 2)
    matrix[:, 2] = [19.5, 25.5] - matrix[:, :2] @ [20, 25]
    turned = pywarp.dask.warp(da.from_array(labels, 16), matrix, method="nearest")
    assert_array_equal(turned, pywarp.warp(labels, np.round(matrix * 2) / 2, method="nearest"))
    corners = pywarp.dask.resize(da.arange(9.0, chunks=2), 3, align_corners=True)
    assert_allclose(corners, [0, 4, 8], 1e-14)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("method", ["linear", "cubic"])
def test_the_lowest_float_stays_itself(method, dtype):
    x = noise((64, 64), dtype)
    x[:32] = np.finfo(dtype).min
    y = pywarp.dask.resize(da.from_array(x, 13), (23, 23), method=method).compute()
    assert_array_equal(y[:9], np.finfo(dtype).min)
    assert_allclose(y[15:], pywarp.resize(x, (23, 23), method=method)[15:], 0, 1e-6)


def test_a_sum_of_integers_is_exact():
    x = np.arange(120, dtype="u1").reshape(10, 12)
    lazy = da.from_array(x, 4)
    y = pywarp.dask.resize(lazy, (2, 4), method="sum").compute()
    assert_array_equal(y, x.reshape(2, 5, 4, 3).sum((1, 3), float), strict=True)

"""pywarp.dask on a scheduler with worker processes, from Zarr to Zarr."""

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import pywarp
import pywarp.dask
from tests.support.arrays import noise

pytestmark = pytest.mark.process


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # the default port may be taken
        local_directory=str(tmp_path_factory.mktemp("workers")),
    )
    with cluster, Client(cluster) as client:
        yield client


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("resize", [(9, 100, 31)], {"method": "lanczos3"}),
        ("resize_backward", [(9, 100, 31)], {"method": "cubic"}),
        ("warp", [[[0.5, -0.9, 0, 30], [2, 0, 0, 0.3], [0, 0, 1, 0]], (45, 60, 90)], {}),
        ("warp", [np.eye(3, 4) * 37.1, (6, 6, 6)], {"boundary": "wrap", "method": "cubic"}),
        ("sample", [noise((3, 500)) * 90], {"nodata": np.nan}),
        ("deform", [noise((3, 30, 40, 50))], {"labels": True}),
    ],
    ids=["resize", "resize_backward", "warp by windows", "warp by bins", "sample", "deform"],
)
def test_zarr_to_zarr(tmp_path, name, arguments, options):
    x = noise((60, 80, 90))
    da.from_array(x, (20, 27, 45)).to_zarr(str(tmp_path / "x.zarr"))
    chunked = [
        da.from_array(own, 250 if name == "sample" else 25)
        for own in arguments
        if name in ("sample", "deform")
    ]
    source = da.from_zarr(str(tmp_path / "x.zarr"))
    lazy = getattr(pywarp.dask, name)(source, *(chunked or arguments), **options)
    lazy.to_zarr(str(tmp_path / "y.zarr"))
    expected = getattr(pywarp, name)(x, *arguments, **options)
    np.testing.assert_allclose(da.from_zarr(str(tmp_path / "y.zarr")), expected, atol=1e-11)

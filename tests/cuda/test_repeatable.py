"""Under set_deterministic, a scatter has the same bits in whatever order its threads run."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pywarp

from ..support.calls import call
from .emulator import compiler
from .variants import noise

_X, _TURN = noise((2, 3, 9, 11), "f8"), np.array([[0.2, 0.13, 1.1], [-0.1, 0.3, 4.7]])
_PLANES = {"x": _X, "axes": (2, 3)}
_ROIS = np.array([[1, 1.3, 2.2, 5.1, 6.7], [1, -4.2, 1.5, 7.3, 8.1]] * 3)
SCATTERS = [
    call("sample", **_PLANES, coords=noise((2, 900)) / 9, method="cubic"),
    call("sample_bilinear", im=_X[0, 0] * 1j, xs=noise((900,)) / 9, ys=noise((900,), seed=1) / 9),
    call("warp", **_PLANES, matrix=_TURN, shape=(20, 20), method="spline3"),
    call("warp", **_PLANES, matrix=_TURN, shape=(20, 20), method="area"),
    call("deform", **_PLANES, field=noise((2, 20, 20)) / 99, matrix=_TURN, weights=_X),
    call("grid_sample", x=_X, grid=noise((2, 20, 20, 2)) / 50 - 1, mode="nearest"),
    call("roi_align", x=_X, rois=_ROIS, output_shape=9),
    call("roi_warping", x=_X, rois=_ROIS, output_shape=(9, 9)),
]


@pytest.fixture
def _deterministic():
    pywarp.set_deterministic(True)
    yield
    pywarp.set_deterministic(False)


def in_both_orders(adjoint, on_device, monkeypatch):
    """On a GPU, twice."""
    first = adjoint.run(on_device)
    monkeypatch.setattr(compiler, "settings", compiler.settings ^ {"reversed"})
    return first, adjoint.run(on_device)


def adjoint_of(forward):
    y = forward.run(pywarp)
    return forward.adjoint((noise(y.shape, "f8") - 50).astype(y.dtype) * (1 + y))


@pytest.mark.usefixtures("_deterministic")
@pytest.mark.parametrize("forward", SCATTERS, ids=lambda one: one.name)
def test_every_scatter_repeats(on_device, monkeypatch, forward):
    adjoint = adjoint_of(forward)
    first, second = in_both_orders(adjoint, on_device, monkeypatch)
    assert first.tobytes() == second.tobytes()
    expected = adjoint.run(pywarp)
    assert_allclose(first, expected, 0, 1e-13 * abs(expected).max())


@pytest.mark.toolchain
@pytest.mark.parametrize("forward", SCATTERS, ids=lambda one: one.name)
def test_otherwise_the_order_shows(on_device, monkeypatch, forward):
    first, second = in_both_orders(adjoint_of(forward), on_device, monkeypatch)
    assert (first != second).any()


@pytest.mark.usefixtures("_deterministic")
def test_each_pixel_has_its_own_scale_and_its_own_infinities(on_device):
    terms = [
        [1e308, 1e308, -1.5e308],
        [5e-324, 1e-323, 0],
        [1e-30, 3e-30, -1e-30],
        [1, 2.0**-60, -1],
        [np.inf, 1, np.inf],
        [-np.inf, 1, 0],
        [np.inf, -np.inf, 1],
        [np.nan, 1, np.inf],
        [0, 0, 0],
    ]
    pixels = np.repeat(np.arange(9), 3)[None]
    found = on_device.sample_backward(np.ravel(terms), (9,), pixels)
    expected = [0.5e308, 1.5e-323, 3e-30, 2.0**-60, np.inf, -np.inf, np.nan, np.nan, 0]
    assert_allclose(found, expected, 1e-15)
    assert_array_equal(np.signbit(found[-1]), False)

"""Linear sampling of float32 planes and volumes, which the CPU does in a kernel of its own."""

import numpy as np
import pytest

from ..support.arrays import as_grid, noise, smooth, turn
from ..support.calls import call
from ..support.compare import check
from ..support.routes import taking

pytestmark = pytest.mark.cpu_only

SHAPE = (5, 9, 21)


def _calls(x, new, **options):
    coords, rank = 1.5 * smooth(x.shape, new) - 2.3, x.ndim
    field = coords - np.indices(new)
    for real in ("f4", "f8"):
        yield call("sample", x=x, coords=coords.astype(real), **options)
        yield call("deform", x=x, field=field.astype(real), **options)
    yield call("deform", x=x, field=np.rint(field), **options)
    yield call("deform", x=x, field=field.astype("f4"), matrix=turn(rank, 0.2, 0.9, 1.1), **options)
    yield call("warp", x=x, matrix=turn(rank, 0.3, 0.8, -1.7), shape=new, **options)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("new", [(3, 7, 32), (2, 40, 37), (4, 3, 2), (7, 32), (40, 37), (2, 3)])
@pytest.mark.parametrize("boundary", ["constant", "edge", ("edge", "constant", "edge")])
def test_every_source_of_positions(pw, boundary, new, order):
    x = np.asarray(noise(SHAPE[-len(new) :], "f4"), order=order)
    boundary = boundary if isinstance(boundary, str) else boundary[: x.ndim]
    for forward in _calls(x, new, boundary=boundary, fill=0.7):
        for one in forward.family(noise(new, "f4", seed=1)):
            may_be_tiled = one is forward and x.ndim == 2 and "field" not in one.arguments
            with taking(*["cells"] * (one.kind != "adjoint" and not may_be_tiled)):
                check(pw, one)


@pytest.mark.parametrize("new", [(2, 5, 16), (2, 3, 7), (5, 16), (37, 29), (3, 1100)])
def test_planes_items_and_grids(pw, new):
    rank, shape = len(new), SHAPE[-len(new) :]
    x, fields = noise((2, 3, *shape), "f4"), 3 * noise((2, rank, *new), "f4")
    calls = [call("deform", x=x, field=fields, axes=range(2, 2 + rank), fill=noise((2, 3)))]
    if rank == 3:  # a plane's own warp has other kernels, and its gradient is tested with the tails
        matrices = np.stack([turn(3, angle, 0.8, -1.7) for angle in (0.3, -0.1)])
        calls.append(call("warp", x=x, matrix=matrices, shape=new, axes=(2, 3, 4)))
    grid = 1.3 * as_grid(smooth(shape, new), shape, 2)
    for padding_mode, real in (("zeros", "f4"), ("border", "f4"), ("zeros", "f8")):
        calls.append(call("grid_sample", x=x, grid=grid.astype(real), padding_mode=padding_mode))
    for forward in calls:
        for one in forward.family(noise((2, 3, *new), "f4"))[::2]:
            with taking("cells"):
                check(pw, one)


@pytest.mark.parametrize("wild", [np.nan, np.inf, 2.0**31 - 128, -3e9, 2.0**18, -(2.0**19)])
@pytest.mark.parametrize("boundary", ["constant", "edge"])
@pytest.mark.parametrize("shape", [SHAPE, SHAPE[1:]])
def test_a_wild_point(pw, shape, wild, boundary):
    for axis in range(len(shape)):
        field = noise((len(shape), *shape), "f4")
        field[axis, ..., 4, 17] = wild
        forward = call("deform", x=noise(shape, "f4"), field=field, boundary=boundary, fill=2)
        for one in forward.family(noise(shape, "f4", seed=1)):
            check(pw, one)


@pytest.mark.parametrize("shape", [SHAPE, SHAPE[1:]])
def test_pixels_of_no_weight_are_not_read(pw, shape):
    x = noise(shape, "f4")
    x[..., 4, 5], x[..., 3, 17] = np.nan, np.inf
    for shift in (0, 1, 0.5):
        field = np.zeros((len(shape), *shape), "f4")
        field[-2] = shift
        check(pw, call("deform", x=x, field=field, fill=np.nan))


def test_a_late_plane_that_is_not_finite_restarts_the_gradient(pw):
    x, field = noise((3, 9, 32), "f4"), noise((2, 9, 32), "f4")
    gy = noise(x.shape, "f4", seed=1)
    x[2, 0, 0], gy[2, :3, :3] = np.inf, 0
    check(pw, call("deform", x=x, field=field, axes=(1, 2)).family(gy)[2])

"""Linear sampling of float32 volumes, which the CPU does in a kernel of its own."""

import numpy as np
import pytest

from ..support.arrays import as_grid, noise, smooth, turn
from ..support.calls import call
from ..support.compare import check
from ..support.routes import taking

pytestmark = pytest.mark.cpu_only

SHAPE = (5, 9, 21)


def _calls(x, new, **options):
    coords = 1.5 * smooth(SHAPE, new) - 2.3
    field = coords - np.indices(new)
    for real in ("f4", "f8"):
        yield call("sample", x=x, coords=coords.astype(real), **options)
        yield call("deform", x=x, field=field.astype(real), **options)
    yield call("deform", x=x, field=np.rint(field), **options)
    yield call("deform", x=x, field=field.astype("f4"), matrix=turn(3, 0.2, 0.9, 1.1), **options)
    yield call("warp", x=x, matrix=turn(3, 0.3, 0.8, -1.7), shape=new, **options)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("new", [(3, 7, 32), (2, 40, 37), (4, 3, 2)])
@pytest.mark.parametrize("boundary", ["constant", "edge", ("edge", "constant", "edge")])
def test_every_source_of_positions(pw, boundary, new, order):
    x = np.asarray(noise(SHAPE, "f4"), order=order)
    for forward in _calls(x, new, boundary=boundary, fill=0.7):
        for one in forward.family(noise(new, "f4", seed=1)):
            with taking(*["volume"] * (one.kind != "adjoint")):
                check(pw, one)


def test_planes_items_and_grids(pw):
    x, new = noise((2, 3, *SHAPE), "f4"), (2, 5, 16)
    fields = 3 * noise((2, 3, *new), "f4")
    with taking("volume"):
        check(pw, call("deform", x=x, field=fields, axes=(2, 3, 4), fill=noise((2, 3))))
    grid = 1.3 * as_grid(smooth(SHAPE, new), SHAPE, 2).astype("f4")
    for padding_mode in ("zeros", "border"):
        forward = call("grid_sample", x=x[:, :1], grid=grid, padding_mode=padding_mode)
        for one in forward.family(noise((2, 1, *new), "f4"))[::2]:
            with taking("volume"):
                check(pw, one)


@pytest.mark.parametrize("wild", [np.nan, np.inf, 2.0**31 - 128, -3e9, 2.0**18, -(2.0**19)])
@pytest.mark.parametrize("boundary", ["constant", "edge"])
def test_a_wild_point(pw, wild, boundary):
    for axis in range(3):
        field = noise((3, *SHAPE), "f4")
        field[axis, 3, 4, 17] = wild
        forward = call("deform", x=noise(SHAPE, "f4"), field=field, boundary=boundary, fill=2)
        for one in forward.family(noise(SHAPE, "f4", seed=1)):
            check(pw, one)


def test_pixels_of_no_weight_are_not_read(pw):
    x = noise(SHAPE, "f4")
    x[2, 4, 5], x[3, 3, 17] = np.nan, np.inf
    for shift in (0, 1, 0.5):
        field = np.zeros((3, *SHAPE), "f4")
        field[1] = shift
        check(pw, call("deform", x=x, field=field, fill=np.nan))

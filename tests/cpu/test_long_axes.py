"""Axes too long for one tap table, which go in pieces that share tables where they repeat."""

import pytest

from pywarp._core import cache
from pywarp._cpu.separable import taps

from ..support.arrays import RESIZE_METHODS, noise
from ..support.calls import call
from ..support.compare import check

pytestmark = pytest.mark.cpu_only


@pytest.fixture(autouse=True)
def small_tables(monkeypatch):
    monkeypatch.setattr(taps, "TAPS_PER_TABLE", 96)
    monkeypatch.setattr(cache, "_entries", {})


@pytest.mark.parametrize("method", RESIZE_METHODS)
@pytest.mark.parametrize(
    ("old", "new"),
    [(200, 400), (600, 200), (300, 500), (420, 300), (201, 601), (401, 101), (211, 307), (1, 300)],
)
def test_pieces_make_the_whole(pw, old, new, method):
    x, gy = noise((2, old)), noise((2, new), seed=1)
    for antialias in (False, True):
        for align_corners in (False, method != "area"):
            options = {"method": method, "antialias": antialias, "align_corners": align_corners}
            for one in call("resize", x=x, shape=(new,), axes=(1,), **options).family(gy):
                check(pw, one)


@pytest.mark.parametrize("adjoint", [False, True])
def test_all_but_the_ends_of_a_simple_ratio_share_one_table(adjoint):
    scaling = taps.Scaling(3000, 2000, "cubic", True, False, adjoint)
    pieces = taps.pieces(scaling, range(scaling.target_length))
    found = [taps.shared_taps(scaling, piece, range(scaling.source_length)) for piece in pieces]
    assert len(pieces) > 100
    assert len({id(table) for table, _ in found[2:-2]}) == 1

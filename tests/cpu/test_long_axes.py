"""Axes too long for one tap table, which go in pieces."""

import pytest

from pywarp._core.backend import Part
from pywarp._core.methods import RESIZING_METHODS
from pywarp._core.specs import CENTRES, Scaling
from pywarp._cpu.separable import calls
from pywarp._cuda.common import cache
from pywarp._cuda.separable import taps

from ..support.arrays import RESIZE_METHODS, noise
from ..support.calls import call
from ..support.compare import check
from ..support.routes import taking


@pytest.fixture(autouse=True)
def small_tables(monkeypatch):
    monkeypatch.setattr(taps, "TAPS_PER_TABLE", 96)
    monkeypatch.setattr(cache, "_entries", {})
    before = calls.set_piece_taps(96)
    yield
    calls.set_piece_taps(before)


@pytest.mark.cpu_only
@pytest.mark.parametrize("method", RESIZE_METHODS)
@pytest.mark.parametrize(
    ("old", "new"),
    [(200, 400), (600, 200), (300, 500), (420, 300), (201, 601), (401, 101), (211, 307), (1, 300)],
)
def test_pieces_make_the_whole(pw, old, new, method):
    x, gy = noise((9, old)), noise((9, new), seed=1)
    for antialias in (False, True):
        for align_corners in (False, method != "area"):
            options = {"method": method, "antialias": antialias, "align_corners": align_corners}
            for one in call("resize", x=x, shape=(new,), axes=(1,), **options).family(gy):
                is_long = old > 1 or one.kind == "forward"
                with taking(*["pieces"] * is_long, everywhere=True):
                    check(pw, one)


@pytest.mark.cpu_only
def test_pieces_on_two_axes_of_many_rows(pw):
    forward = call(
        "resize", x=noise((1030, 21, 9), "f4"), shape=(35, 60), axes=(1, 2), method="cubic"
    )
    for one in forward.family(noise((1030, 35, 60), "f4")):
        with taking("pieces", everywhere=True):
            check(pw, one)


@pytest.mark.parametrize("adjoint", [False, True])
def test_on_a_gpu_all_but_the_ends_of_a_simple_ratio_share_one_table(adjoint):
    lengths = Part(2000, 3000) if adjoint else Part(3000, 2000)
    line = taps.Line(Scaling(RESIZING_METHODS["cubic"], True, CENTRES), adjoint, lengths)
    pieces = taps.pieces(line, range(lengths.target_length))
    found = [taps.shared_taps(line, piece, range(lengths.source_length)) for piece in pieces]
    assert len(pieces) > 100
    assert len({id(table) for table, _ in found[2:-2]}) == 1

"""Every row length up to two vectors and a bit, and every channel count with a path of its own."""

import pytest

from ..support import typical
from ..support.arrays import CHANNELS, METHODS, noise, scattered, turn
from ..support.calls import OPERATORS, call
from ..support.solved import Solved


@pytest.fixture(scope="module", params=OPERATORS)
def widths(request):
    sizes = [{"old": (2, 36 - n), "new": (2, n), "channels": 1 + n % 2 * 2} for n in range(1, 35)]
    return [Solved(*typical.forward(request.param, "u1", **size)) for size in sizes]


@pytest.fixture(scope="module", params=OPERATORS)
def channel_counts(request):
    sizes = [{"old": (3, 5), "new": (2, 17), "channels": count} for count in CHANNELS]
    return [Solved(*typical.forward(request.param, "u1", **size)) for size in sizes]


@pytest.fixture(scope="module", params=METHODS)
def interleaved(request):
    """Channels last, and positions so far inside that no tap meets the boundary."""
    solved, lengths = [], (9, 23)
    for count in CHANNELS:
        common = {"x": noise((*lengths, count), "u1"), "axes": (0, 1), "method": request.param}
        coords = scattered(lengths, (2, 19), margin=-3)
        solved.append(Solved(call("sample", **common, coords=coords), (2, 19, count)))
        matrix = turn(2, 0.05, 0.7, 3.1)
        solved.append(Solved(call("warp", **common, matrix=matrix, shape=(2, 19)), (2, 19, count)))
        if request.param == "spline3":
            common["method"] = "area"
        for new in [(4, 9), (10, 35)][: 1 + (count < 9)]:
            solved.append(Solved(call("resize", **common, shape=new), (*new, count)))
    return solved


def test_row_lengths(pw, widths):
    for solved in widths:
        solved.check(pw)


def test_channel_counts(pw, channel_counts):
    for solved in channel_counts:
        solved.check(pw)


def test_interleaved_channels(pw, interleaved):
    for solved in interleaved:
        solved.check(pw)

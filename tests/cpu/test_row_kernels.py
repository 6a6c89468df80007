"""Rows long enough, or short enough, for the CPU's special kernels of the separable engine."""

import numpy as np
import pytest

from pywarp._cpu.common import machine

from ..support.arrays import noise
from ..support.calls import call
from ..support.compare import check
from ..support.routes import taking

pytestmark = pytest.mark.cpu_only


@pytest.mark.parametrize("dtype", ["f4", "f8", ">f8", "f2", "u2", "i1", "i4"])
@pytest.mark.parametrize("rows", [31, 32, 33, 38])
def test_outputs_that_share_their_rows(pw, dtype, rows):
    x = noise((120, 157), dtype)
    for method in ("cubic", "lanczos3"):
        with taking("shared rows"):
            check(pw, call("resize", x=x, shape=(rows, 150), method=method))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_shared_row_reaches_only_the_outputs_that_weigh_it(pw, dtype, poison):
    for row in range(50, 62):
        x = noise((120, 157), dtype)
        x[row, 2 * row] = x[119 - row, -1] = poison
        # A third has zero weights inside each window too.
        with taking("shared rows"):
            check(pw, call("resize", x=x, shape=(40,), axes=(0,), method="lanczos3"))


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1", "i4"])
@pytest.mark.parametrize("width", range(2, 17))
def test_rows_shorter_than_a_vector(pw, dtype, width):
    x = noise((90, width), dtype)
    if x.dtype.kind == "f":
        x[40, 0] = np.nan
    with taking(*["short rows"] * (width < machine.lanes(np.result_type(dtype, "f4")))):
        for new in (3, 37, 200):
            check(pw, call("resize", x=x, shape=(new,), axes=(0,), method="cubic"))


@pytest.mark.parametrize("dtype", ["i1", "i4", ">i4", "u4", "i8"])
def test_integers_convert_exactly_and_saturate_in_whole_vectors(pw, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    edges = [0, 0.5, 1.5, 2.5, 126.5, 127.5, 2**31 - 0.5, 2**32 - 0.5, 2**40 + 0.5, 2**63, np.inf]
    edges += [2**63 - 1024, 2**52 + 1, 2**32 + 2**31]
    reals = np.array([*edges, *np.negative(edges), np.nan] * 5, "f4" if dtype == "i1" else "f8")
    expected = [0 if v != v else round(min(max(v, low), high)) for v in reals.tolist()]
    assert pw.resize(reals, len(reals), dtype=dtype).tolist() == expected
    integers = np.array([low, high, low + 1, high - 1, 0, 1, high // 3, low // 3] * 9, dtype)
    twice = pw.resize(np.stack([integers] * 2), (1,), axes=(0,), dtype=reals.dtype)
    assert twice.tolist() == [integers.astype(reals.dtype).tolist()]

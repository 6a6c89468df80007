"""Sines of degrees, with the bits that SciPy gets: which pixel is nearest may depend on the last.

The coefficients are those of sindg in Stephen L. Moshier's Cephes library.
"""

from __future__ import annotations

import functools
import math

_SINE = (
    1.58962301572218447952e-10,
    -2.50507477628503540135e-8,
    2.75573136213856773549e-6,
    -1.98412698295895384658e-4,
    8.33333333332211858862e-3,
    -1.66666666666666307295e-1,
)
_COSINE = (
    1.13678171382044553091e-11,
    -2.08758833757683644217e-9,
    2.75573155429816611547e-7,
    -2.48015872936186303776e-5,
    1.38888888888806666760e-3,
    -4.16666666666666348141e-2,
    4.99999999999999999798e-1,
)


def cosine_and_sine(degrees: float) -> tuple[float, float]:
    if not math.isfinite(degrees):
        return math.nan, math.nan
    size = math.fmod(abs(degrees), 360)
    quarters = (math.floor(size / 45) + 1) // 2
    z = (size - 90 * quarters) * (math.pi / 180)
    odd, even = (
        z * z * functools.reduce(lambda total, term: total * (z * z) + term, terms)
        for terms in (_SINE, _COSINE)
    )
    cosine, sine = 1 - even, z + z * odd
    for _ in range(quarters):
        cosine, sine = -sine, cosine
    return cosine, -sine if degrees < 0 else sine

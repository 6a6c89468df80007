"""What the footprints engine does at one point, as C++ that both back ends compile."""

from __future__ import annotations

import functools

from .. import records
from ..dtypes import DType

# These follow the enums of plan.h.
IMAGE, WEIGHTS, MASK, VALUES, COVERAGE, MISSING, FILL, MATRIX, COORDS = range(9)
POLYNOMIALS, TABLES = COORDS + 3, COORDS + 4
LISTED, FIELD, MAPPED, TABLED = range(4)
BLEND, VOTE, SCATTER, SPLIT, JOIN, MULTIPLY, DIVIDE, KEEP = range(8)

ARRAYS = POLYNOMIALS
GROUP = 8
TALLY_BYTES = 24  # for each label


@functools.cache
def plan_dtype() -> DType:
    from importlib import resources  # which takes as long to import as pywarp

    return records.struct(resources.files(__name__).joinpath("plan.h").read_text("utf-8"), "Plan")

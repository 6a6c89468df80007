from collections.abc import Sequence

from ..._core.backend import Array, Arrays
from ..._core.methods import Floats
from ..._core.specs import Points

def gather_points(
    spec: Points, image: Array, geometry: Arrays, values: Array, in_float64: bool
) -> int: ...
def scatter_points(
    spec: Points, image: Array, rows: range, geometry: Arrays, values: Array
) -> int: ...
def differentiate_points(
    spec: Points,
    image: Array,
    geometry: Arrays,
    values: Array,
    gradient: Array,
    by_matrix: bool,
    in_float64: bool,
) -> int: ...
def matrix_positions(matrix: Floats, indices: Sequence[Sequence[int]], rounds: bool) -> Floats: ...
def first_non_finite(matrices: Array) -> float | None: ...
def warp(spec: Points, image: Array, matrices: Array, values: Array) -> int: ...

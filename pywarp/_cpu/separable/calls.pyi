from ..._core.backend import Array, Parts
from ..._core.specs import Resizing, Scaling

def resample(
    scaling: Scaling,
    adjoint: bool,
    source: Array,
    target: Array,
    parts: Parts | None,
    in_float64: bool,
) -> int: ...
def set_piece_taps(most: int) -> int: ...
def resize(spec: Resizing, source: Array, target: Array) -> int: ...

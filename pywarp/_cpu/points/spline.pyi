from ..._core.backend import Array
from ..._core.fills import Fill
from ..._core.splines import System

def prefilter(
    systems: dict[int, System], source: Array, target: Array, fill: Fill, for_points: bool
) -> int: ...

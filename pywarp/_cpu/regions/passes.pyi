from ..._core.backend import Array
from ..._core.dtypes import DType
from ..._core.specs import Pooling
from .calls import Boxes, Cut

class RegionPass:
    scratch: int
    tasks: int
    groups: int
    tiles: int
    width: int
    kind: int
    averages: bool
    def __init__(
        self,
        kind: int,
        rule: Pooling,
        arithmetic: DType,
        image: Array,
        height: int,
        rows: range,
        values: Array,
        boxes: Boxes,
        cut: Cut,
        adds: bool,
    ) -> None: ...
    def __call__(self, splits: int, threads: int, sums: Array | None = None) -> int: ...

def lines_in_tile(height: int, line: int) -> int: ...

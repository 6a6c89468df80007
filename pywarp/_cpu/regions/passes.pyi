from ..._core.backend import Array, Regions
from ..._core.dtypes import DType
from .calls import Boxes, Cut

class RegionPass:
    scratch: int
    tasks: int
    def __init__(
        self,
        kind: int,
        rule: Regions,
        arithmetic: DType,
        image: Array,
        values: Array,
        boxes: Boxes,
        cut: Cut,
    ) -> None: ...
    def __call__(self, splits: int, threads: int, sums: Array | None = None) -> None: ...

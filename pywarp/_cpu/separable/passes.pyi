from ..._core.backend import Array, Separable
from .tiling import Tiling

class Resampler:
    scratch: int
    work: float
    def __init__(self, plan: Separable, tiling: Tiling) -> None: ...
    def __call__(self, source: Array, target: Array, threads: int) -> int: ...

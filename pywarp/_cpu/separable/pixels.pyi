from ..._core.backend import Array, Separable
from .forms import PixelTables

ROW_BYTES: int
MOST_TAPS: int

class PixelResampler:
    scratch: int
    work: float
    def __init__(self, plan: Separable, tables: PixelTables) -> None: ...
    def __call__(self, source: Array, target: Array, threads: int) -> int: ...

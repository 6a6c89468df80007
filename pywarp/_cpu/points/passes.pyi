from typing import Any

from ..._core.backend import Array, Points
from .blocking import Blocking

BLOCK_POINTS: int
BYTES_AHEAD: int

class Sampler:
    blocking: Blocking
    blocks: int
    tasks: int
    band_length: int
    scratch: int
    def __init__(self, plan: Points, blocking: Blocking) -> None: ...
    def gather(
        self,
        image: Array,
        positions: Any,
        values: Array,
        fill: complex,
        picks: Array | None,
        parts: int,
        threads: int,
    ) -> None: ...
    def differentiate(
        self,
        image: Array,
        positions: Any,
        values: Array,
        fill: complex,
        gradient: Array,
        strides: Array,
        threads: int,
    ) -> None: ...
    def bin(self, positions: Any, bins: Array, threads: int) -> None: ...
    def scatter(
        self,
        image: Array,
        positions: Any,
        values: Array,
        parts: int,
        band_rows: Array,
        bins: Array | None,
        clears: int,
        threads: int,
    ) -> None: ...

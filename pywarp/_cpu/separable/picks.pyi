from ..._core.backend import Array, Separable

class Picker:
    scratch: int
    work: float
    def __init__(self, plan: Separable) -> None: ...
    def __call__(self, source: Array, target: Array, threads: int) -> int: ...

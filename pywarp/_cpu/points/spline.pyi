from collections.abc import Callable

from ..._core.backend import Array, Prefilter

def prefilter(plan: Prefilter, array: Array, threads_for: Callable[..., int]) -> int: ...

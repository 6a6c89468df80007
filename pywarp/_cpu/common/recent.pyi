from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Spec = TypeVar("_Spec")

class Recent(Generic[_Spec]):
    def __init__(self, function: Callable[..., _Spec], arrays: int) -> None: ...
    def __call__(self, *arguments: Any) -> _Spec: ...

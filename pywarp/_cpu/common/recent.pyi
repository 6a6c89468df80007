from collections.abc import Callable
from typing import Any, Generic, TypeVar

from ..._core.backend import Array, Shortcut
from ..._core.dtypes import DType

_Spec = TypeVar("_Spec")

class Recent(Generic[_Spec]):
    def __init__(
        self,
        function: Callable[..., _Spec],
        arrays: int,
        shortcut_for: Callable[[_Spec, DType], Shortcut | None],
    ) -> None: ...
    def __call__(self, *arguments: Any) -> _Spec: ...
    def result(self, arguments: tuple[Any, ...], out: Any) -> Array | None: ...

"""InvalidType, and how a failed expectation becomes one."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_PUBLIC: set[tuple[str, str]] = set()  # the file and the name of each


class InvalidType(TypeError, ValueError):
    """An argument was refused, before anything was written.

    Examples
    --------
    >>> import numpy as np, pywarp
    >>> try:
    ...     pywarp.resize_images(np.ones((3, 4, 4)), (8, 8))
    ... except pywarp.InvalidType as error:
    ...     print(error)
    Invalid operation is performed in: resize_images
    <BLANKLINE>
    Expect: x.ndim == 4
    Actual: 3 != 4
    """

    __module__ = "pywarp"


def public(function: Function) -> Function:
    """Mark a function that errors name. It is not wrapped, which would slow every call."""
    _PUBLIC.add((function.__code__.co_filename, function.__name__))
    if function.__module__.startswith("pywarp._"):  # so that a pickle names only public things
        function.__module__ = "pywarp"
    return function


def unmet(expected: str, actual: object, hint: str = "", within: str = "pywarp") -> InvalidType:
    """The error for a failed expectation. `within` is named if no public function is running."""
    frame: Any = sys._getframe()
    while frame and (frame.f_code.co_filename, frame.f_code.co_name) not in _PUBLIC:
        frame = frame.f_back
    name = frame.f_code.co_name if frame else within
    return InvalidType(
        f"Invalid operation is performed in: {name}\n\nExpect: {expected}\nActual: {actual}"
        + (hint and f"\nHint: {hint}")
    )

"""InvalidType, and how a failed expectation becomes one."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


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


class Unmet(Exception):
    """A failed expectation, on its way up to the public function that will name itself."""

    def __init__(self, expected: str, actual: object, hint: str = "") -> None:
        super().__init__(f"Expect: {expected}\nActual: {actual}" + (hint and f"\nHint: {hint}"))
        self.actual = actual

    def within(self, function: str) -> InvalidType:
        return InvalidType(f"Invalid operation is performed in: {function}\n\n{self}")


def public(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Report the unmet expectations of `function` as InvalidType."""

    @functools.wraps(function)
    def checked(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except Unmet as unmet:
            raise unmet.within(function.__name__) from None

    if function.__module__.startswith("pywarp._"):  # so that a pickle names only public things
        checked.__module__ = "pywarp"
    return checked

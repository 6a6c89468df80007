"""One cache, bounded in bytes, for tables and plans. They depend on shapes, never on contents."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar, cast

Builder = TypeVar("Builder", bound=Callable[..., Any])

_BUDGET = 12 * 2**20
_BYTES_PER_ENTRY = 2**14  # an allowance for the Python objects, which also bounds the count

# No lock, so none can be left held in a forked child: each step below is atomic in CPython.
_entries: dict[Any, Any] = {}
_sizes: deque[tuple[Any, int]] = deque()
_unchecked = 0


def _remember(key: Any, value: Any) -> None:
    global _unchecked
    size = _BYTES_PER_ENTRY + getattr(value, "nbytes", 0)
    if size > _BUDGET:
        return
    _entries[key] = value
    _sizes.append((key, size))
    _unchecked += size
    if _unchecked < _BUDGET // 16:
        return
    _unchecked = 0
    excess = sum(size for _, size in _sizes.copy()) - _BUDGET
    while excess > 0:
        try:
            oldest, size = _sizes.popleft()
        except IndexError:  # another thread was evicting too
            return
        _entries.pop(oldest, None)
        excess -= size


def bounded(build: Builder) -> Builder:
    """Cache by positional arguments. A value with `nbytes` is charged for them."""

    @functools.wraps(build)
    def cached(*args: Any) -> Any:
        value = _entries.get((build, args))
        if value is None:
            value = build(*args)
            _remember((build, args), value)
        return value

    return cast(Builder, cached)

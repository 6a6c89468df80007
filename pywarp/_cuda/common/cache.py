"""One cache, bounded in bytes, for tables and plans. They depend on shapes, never on contents."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

Builder = TypeVar("Builder", bound=Callable[..., Any])

_BUDGET = 12 * 2**20
_BYTES_PER_ENTRY = 2**14  # an allowance for the Python objects, which also bounds the count

# No lock, so none can be left held in a forked child: each step below is atomic in CPython.
_entries: dict[Any, Any] = {}
_unchecked = 0


def _charges(value: Any) -> dict[int, int]:
    """The bytes of each table that a value keeps alive. Several values may share one."""
    return {id(table): table.nbytes for table in getattr(value, "tables", ())}


def _remember(key: Any, value: Any) -> None:
    global _unchecked
    _entries[key] = value
    _unchecked += _BYTES_PER_ENTRY + sum(_charges(value).values())
    if _unchecked < _BUDGET // 16:
        return
    _unchecked = used = 0
    charged: set[int] = set()
    for older, entry in reversed(_entries.copy().items()):
        charges = _charges(entry)
        used += _BYTES_PER_ENTRY + sum(charges[table] for table in charges.keys() - charged)
        charged.update(charges)
        if used > _BUDGET:
            _entries.pop(older, None)


def bounded(build: Builder) -> Builder:
    """Cache by positional arguments. A value with `tables` is charged for their `nbytes`."""

    @functools.wraps(build)
    def cached(*args: Any) -> Any:
        value = _entries.get((build, args))
        if value is None:
            value = build(*args)
            _remember((build, args), value)
        return value

    return cast(Builder, cached)

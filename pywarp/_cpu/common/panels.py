"""The panel-lines heuristic, which sets how many output rows a task makes."""

from __future__ import annotations

# Elements, so 512 KB of float32: the L2 cache of one core on the smaller current CPUs.
PANEL_BUDGET = 2**17


def panel_lines(
    planes: int,
    source: tuple[int, int],
    target: tuple[int, int],
    taps: tuple[int, int],
    budget: int = PANEL_BUDGET,
) -> int:
    """All the target's lines if their working set fits `budget`, else a power of two that does."""
    line = planes * (source[0] * source[1] // target[0] + taps[0] * taps[1] * target[1])
    fitting = budget // line
    return target[0] if fitting >= target[0] else 1 << max(fitting.bit_length() - 1, 0)


def even_parts(length: int, most: int, multiple: int = 1) -> int:
    """The size that cuts `length` into the fewest parts of about `most`, with none left tiny."""
    parts = -(-length // max(most, 1))
    return min(-(-length // (parts * multiple)) * multiple, length)

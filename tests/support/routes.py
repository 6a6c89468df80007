"""Holds a test of a fast path to having run it. No result shows that."""

import contextlib

from pywarp._cpu.common import machine

# With AVX-512, for one plane. The other instruction sets, and more channels, still test these.
_OVERTAKEN_BY_TILES = {"aligned", "direct", "stepped", "clamped", "staged", "blanked", "trimmed"}


@contextlib.contextmanager
def taking(*routes, everywhere=False):
    """Most fast paths are vector kernels, which the generic instruction set lacks."""
    assert set(routes) <= set(machine.ROUTES)
    machine.take_routes()
    yield
    taken = machine.take_routes()
    taken |= _OVERTAKEN_BY_TILES if "tiles" in taken else set()
    if everywhere or machine.current_isa() != "generic":
        assert set(routes) <= taken, f"only {taken or 'plain loops'} ran"

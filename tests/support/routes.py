"""Holds a test of a fast path to having run it. No result shows that."""

import contextlib

from pywarp._cpu.common import machine


@contextlib.contextmanager
def taking(*routes, everywhere=False):
    """Most fast paths are vector kernels, which the generic instruction set lacks."""
    assert set(routes) <= set(machine.ROUTES)
    machine.take_routes()
    yield
    taken = machine.take_routes()
    if everywhere or machine.current_isa() != "generic":
        assert set(routes) <= taken, f"only {taken or 'plain loops'} ran"

"""Whether scatters on a GPU must repeat bit for bit."""

from contextvars import ContextVar

is_chosen = False  # by set_deterministic, for the whole process
is_imposed = ContextVar("is_imposed", default=False)  # by an adapter, for one call


def is_wanted() -> bool:
    return is_chosen or is_imposed.get()

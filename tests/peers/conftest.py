import pytest

from ..support import reference


@pytest.fixture
def both(pw):
    """A peer's result is held against the reference too, which is how the reference is checked."""
    return reference, pw

"""Results of the code that the operators come from."""

import pytest

from ..support import reference, stored


@pytest.mark.parametrize("name", stored.FILES)
def test_pywarp(pw, name):
    stored.assert_reproduces(pw, name)


@pytest.mark.parametrize("name", stored.FILES)
def test_the_reference(name):
    stored.assert_reproduces(reference, name)

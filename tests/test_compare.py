"""The comparison that most tests rest on must notice a small error in one element."""

import numpy as np
import pytest

from . import reference, typical
from .compare import assert_matches, result_dtype


@pytest.mark.parametrize("name", typical.NAMES_WITH_OUT)
@pytest.mark.parametrize(("dtype", "error"), [("f4", 2e-3), ("f8", 1e-10)])
def test_a_planted_error_is_noticed(name, dtype, error):
    one = typical.named(name, dtype)
    expected = one.run(reference)
    result = expected.astype(result_dtype(one))
    assert_matches(one, result, expected)
    for wrong in (result.flat[-1] + error * np.abs(expected).max(), np.nan, np.inf):
        result.flat[-1] = wrong
        with pytest.raises(AssertionError, match=r"1 of \d+ are wrong"):
            assert_matches(one, result, expected)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i4"])
def test_an_integer_off_by_two_is_noticed(dtype):
    one = typical.named("warp", dtype)
    expected = one.run(reference)
    result = np.rint(expected).astype(dtype)
    assert_matches(one, result, expected)
    result.flat[0] ^= 2
    with pytest.raises(AssertionError, match=r"1 of \d+ are wrong"):
        assert_matches(one, result, expected)

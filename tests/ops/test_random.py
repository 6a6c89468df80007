"""Every operator and gradient against the reference, on random shapes, dtypes and layouts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from .. import fuzz
from ..support.calls import OPERATORS
from ..support.random_calls import Maker


@pytest.mark.parametrize("operator", OPERATORS)
@given(random=st.randoms(use_true_random=False), hazard=st.sampled_from([None, "wild", "poison"]))
def test_matches_the_reference(pw, operator, random, hazard):
    maker = Maker(random, wild=hazard == "wild", poison=hazard == "poison")
    for call, expected in maker.family(operator):
        maker.check(pw, call, expected)


@pytest.mark.large
def test_a_slice_of_the_fuzzer(pw):
    outcomes = {outcome for number in range(150) for outcome in fuzz.run_round(pw, 0, number)}
    assert outcomes == {"matched", "refused"}

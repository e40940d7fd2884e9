import pytest

from negenv import NegenvError
from negenv.api import negotiate_as_human
from tests.support import make_discrete_scenario


def test_human_who_accepts_gets_the_utility_of_the_opponents_offer():
    scenario = make_discrete_scenario([[0.25, 1]], [[1, 0]])
    options = {"scenario": scenario, "role": 0, "seat": "second", "rounds": 4}
    transcript = negotiate_as_human("hardliner", lambda question, default: "accept", print, **options)
    assert transcript.payoffs == pytest.approx((0.25, 1))


def test_human_cannot_play_a_negmas_negotiator():
    with pytest.raises(NegenvError, match="a human cannot play the NegMAS negotiator"):
        negotiate_as_human("negmas:negmas.AspirationNegotiator", input, print, scenario="price_only")

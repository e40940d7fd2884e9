import itertools

import numpy as np
import pytest

from negenv.strategies.strategy import compose_strategy
from tests.strategies.helpers import approx, get_offer_utilities, run_negotiation, with_constant_parameters
from tests.support import make_discrete_scenario

RESERVATION = 0.45
_RNG = np.random.default_rng(0)
OWN_TABLES = [(_RNG.random(size) / 3).tolist() for size in (3, 4, 5)]
OPPONENT_TABLES = [[1 / 3 - score for score in table] for table in OWN_TABLES]
SCENARIO = make_discrete_scenario(OWN_TABLES, OPPONENT_TABLES, reservations=(RESERVATION, 0))


def test_offers_descend_the_ranking_and_stop_at_the_reservation_value():
    ranked_utilities = sorted(map(sum, itertools.product(*OWN_TABLES)), reverse=True)
    expected = [utility for utility in ranked_utilities if utility >= RESERVATION]
    never_accepting = with_constant_parameters(compose_strategy("micro", "ranked", "const"), good_enough=1)
    utilities = get_offer_utilities(run_negotiation(never_accepting, never_accepting, SCENARIO, 70, "first"))
    assert utilities[: len(expected)] == approx(expected)
    assert min(utilities) == approx(expected[-1])


def test_new_offer_is_sent_only_in_return_for_a_new_one():
    offers = run_negotiation("micro", "hardliner", SCENARIO, 30, "first").offers
    assert len({tuple(offer.offer.values()) for offer in offers if offer.side == 0}) == 2


def test_continuous_issue_is_conceded_in_equal_steps():
    assert get_offer_utilities(run_negotiation("micro", "linear", rounds=9))[:4] == approx([1, 0.9, 0.8, 0.7])


def test_agreement_matches_negmas():
    negmas = pytest.importorskip("negmas")
    mechanism = negmas.SAOMechanism(
        issues=[negmas.make_issue(len(table)) for table in OWN_TABLES], n_steps=70
    )
    for tables in (OWN_TABLES, OPPONENT_TABLES):
        values = [dict(enumerate(table)) for table in tables]
        ufun = negmas.LinearAdditiveUtilityFunction(values, issues=mechanism.issues, reserved_value=0.0)
        mechanism.add(negmas.sao.MiCRONegotiator(), ufun=ufun)
    transcript = run_negotiation("micro", "micro", SCENARIO, 70, "first", reservations=0)
    assert tuple(transcript.offers[-1].offer.values()) == mechanism.run().agreement

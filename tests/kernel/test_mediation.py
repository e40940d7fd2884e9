"""The mediator's proposal in worked cases, and its effect on agreements."""

import numpy as np
import pytest

import negenv
from negenv.kernel.payoffs import compute_payoff
from negenv.kernel.state import TerminationReason
from negenv.kernel.step import get_agreement
from tests.support import (
    apply_actions,
    make_discrete_scenario,
    make_negotiation_state,
    make_zero_sum_scenario,
)


def reach_impasse(deadlines=(2, 2), **scenario_options):
    scenario = make_zero_sum_scenario(**scenario_options)
    state = make_negotiation_state(scenario, protocol="mediation", rounds=3, deadlines=deadlines)
    return apply_actions(state, 0.9, 0.1, 0.8, 0.4)


@pytest.mark.parametrize("deadlines", [(2, 3), (3, 2)])
def test_midpoint_is_proposed_at_the_earlier_deadline_and_binds_once_both_accept(deadlines):
    endorsed = apply_actions(reach_impasse(deadlines), "accept")
    assert endorsed.is_running
    agreed = apply_actions(endorsed, "accept")
    assert [compute_payoff(agreed, party).item() for party in (0, 1)] == pytest.approx([0.6, 0.4])


@pytest.mark.parametrize(
    ("reservations", "votes"),
    [
        ((0, 0), ["reject"]),
        ((0, 0), ["accept", "reject"]),
        ((0.7, 0), ["accept"]),
        ((0, 0.5), ["accept"] * 2),
    ],
)
def test_proposal_fails_if_a_party_rejects_it_or_would_fall_below_its_reservation_value(reservations, votes):
    state = apply_actions(reach_impasse(reservations=reservations), *votes)
    assert state.termination_reason == TerminationReason.WITHDRAWAL


def test_listed_issue_goes_to_the_party_that_held_it_and_ties_alternate():
    scores = [[0, 0.1, 0.2]] * 5
    scenario = make_discrete_scenario(scores, [row[::-1] for row in scores])
    state = make_negotiation_state(scenario, protocol="mediation", rounds=2)
    # Only the first party holds issue 0, only the second issue 1, both hold 2 and 3, and 4 is settled.
    offers = [2, 2, 2, 2, 2], [0, 0, 0, 0, 0], [2, 1, 2, 2, 1], [1, 0, 0, 0, 1]
    state = apply_actions(state, *offers, "accept", "accept")
    assert get_agreement(state)[:, 0].tolist() == [2, 0, 2, 0, 1]


def test_mediation_adds_agreements_and_leaves_nobody_below_their_reservation_value():
    options = {"opponents": ["hardliner", "hard_headed"], "rounds": 6, "discounts": 1}
    plain, mediated = (
        negenv.evaluate("hard_headed", 128, protocol=protocol, **options).scores["hard_headed"]
        for protocol in ("alternating", "mediation")
    )
    assert (mediated.deal_rate >= plain.deal_rate).all()
    assert mediated.deal_rate.mean() > plain.deal_rate.mean() + 0.1
    # Where there was no agreement, the payoffs were the reservation values.
    assert np.all(mediated.utility >= plain.utility - 1e-6)
    assert np.all(mediated.opponent_utility >= plain.opponent_utility - 1e-6)


def test_transcript_shows_the_proposal():
    options = {"scenario": make_zero_sum_scenario(), "rounds": 2, "role": 0, "seat": "first"}
    lines = str(negenv.negotiate("hardliner", "hardliner", protocol="mediation", **options)).splitlines()
    assert lines[-3] == "  2  first   accepts the mediator's share 0.5  [0.500 | 0.500]"

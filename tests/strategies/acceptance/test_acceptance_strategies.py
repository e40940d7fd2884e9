"""Acceptance decisions on constructed turns. The reservation value is 0.2, and there are 11 rounds."""

import pytest
import torch

from negenv.strategies.acceptance.probabilistic import compute_acceptance_probability
from negenv.strategies.parts import ACCEPTANCE_STRATEGIES, Proposal
from tests.strategies.helpers import (
    ZERO_SUM_SCENARIO,
    approx,
    call_component,
    get_offer_utilities,
    make_scalar,
    make_turn,
    run_negotiation,
)
from tests.support import make_negotiation_state


def get_decision(name, turn, target=0.7, bid_utility=None, **parameters):
    """Return the name of the first true field of the verdict, or "counter"."""
    proposal = Proposal(None, make_scalar(target if bid_utility is None else bid_utility))
    verdict = call_component(ACCEPTANCE_STRATEGIES[name], turn, make_scalar(target), proposal, **parameters)
    return next((field for field, mask in verdict._asdict().items() if mask is not None and mask), "counter")


@pytest.mark.parametrize(
    ("name", "round_index", "turn_options", "options", "expected_decision"),
    [
        ("next", 3, {"received_utility": 0.62}, {"target": 0.5, "bid_utility": 0.6}, "accept"),
        ("next", 3, {"received_utility": 0.6}, {"target": 0.5, "bid_utility": 0.6}, "accept"),
        ("next", 3, {"received_utility": 0.58}, {"target": 0.5, "bid_utility": 0.6}, "counter"),
        ("two_threshold", 3, {"received_utility": 0.8, "best_utility": 0.35}, {}, "accept"),
        ("two_threshold", 3, {"received_utility": 0.5, "best_utility": 0.35}, {}, "counter"),
        ("two_threshold", 3, {"received_utility": 0.2, "best_utility": 0.35}, {}, "repeat"),
        ("two_threshold", 3, {"received_utility": 0.2, "best_utility": 0.35}, {"walk_away": 1}, "withdraw"),
        ("two_threshold", 3, {"received_utility": 0.8, "best_utility": 0.9}, {}, "repeat"),
        ("two_threshold", 10, {"received_utility": 0.8, "best_utility": 0.9}, {}, "accept"),
        ("three_threshold", 0, {"received_utility": 0.65}, {"target": 0.6}, "accept"),
        ("three_threshold", 0, {"received_utility": 0.65}, {"target": 0.6, "advisory": 1}, "echo"),
        ("three_threshold", 0, {"received_utility": 0.3}, {"target": 0.6}, "counter"),
        ("three_threshold", 0, {"received_utility": 0.09}, {"target": 0.6}, "repeat"),
        ("const", 3, {"received_utility": 0.8}, {"target": 1}, "accept"),
        ("const", 3, {"received_utility": 0.79}, {}, "counter"),
        ("time", 19, {"rounds": 20, "received_utility": 0.3}, {}, "accept"),
        ("time", 18, {"rounds": 20, "received_utility": 0.9}, {}, "counter"),
        ("combi", 3, {"received_utility": 0.7}, {}, "accept"),
        ("combi", 10, {"received_utility": 0.4, "best_utility": 0.4}, {}, "accept"),
        ("combi", 10, {"received_utility": 0.4, "best_utility": 0.5}, {}, "counter"),
        ("closing", 97, {"rounds": 100, "received_utility": 0.3}, {}, "accept"),  # 98/101 ≥ 0.97
        ("closing", 96, {"rounds": 100, "received_utility": 0.9}, {}, "counter"),
        ("closing", 19, {"rounds": 20, "received_utility": 0.9}, {}, "counter"),  # 20/21 < 0.97
        ("closing", 99, {"rounds": 100, "received_utility": 0.61}, {"closing_margin": 0.5}, "accept"),
        ("closing", 99, {"rounds": 100, "received_utility": 0.59}, {"closing_margin": 0.5}, "counter"),
        ("ready", 3, {"received_utility": 0.575}, {"readiness": 0.5}, "accept"),
        ("ready", 3, {"received_utility": 0.57}, {"readiness": 0.5}, "counter"),
        ("ready", 3, {"received_utility": 0.99}, {"readiness": -1}, "counter"),
    ],
)
def test_decision(name, round_index, turn_options, options, expected_decision):
    assert get_decision(name, make_turn(round_index, **turn_options), **options) == expected_decision


def test_acceptance_probability():
    times = torch.tensor([0, 0.5 ** (1 / 3), 1, 0.5])
    probabilities = compute_acceptance_probability(make_scalar(0.6), times)
    assert probabilities.tolist() == approx([0.1351, 0.6, 0.9492, 0.2352])
    assert compute_acceptance_probability(make_scalar(0), times).tolist() == [0] * 4


def test_probabilistic_accepts_at_the_acceptance_probability():
    turn = make_turn(
        5, received_utility=0.6, state=make_negotiation_state(ZERO_SUM_SCENARIO, 20_000, rounds=11)
    )
    verdict = call_component(ACCEPTANCE_STRATEGIES["probabilistic"], turn, None, None)
    assert verdict.accept.float().mean() == approx(0.2352, 0.01)


def test_stonewall_accepts_only_on_its_last_turn_and_above_its_reservation_value():
    transcript = run_negotiation("stonewall", "linear", rounds=9, deadlines=(5, 9))
    assert get_offer_utilities(transcript) == [1] * 4
    assert (transcript.ending, transcript.payoffs[0]) == ("deal", approx(0.4))
    assert run_negotiation("stonewall", "hardliner").ending == "timeout"

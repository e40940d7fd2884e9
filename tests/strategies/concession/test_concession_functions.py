"""Target utilities against independently computed values. The reservation value is 0.2 unless given."""

import pytest

import negenv
from negenv.strategies.opponent_models.markov_chain import MarkovChainState, MoveType
from negenv.strategies.parts import CONCESSION_FUNCTIONS
from tests.strategies.helpers import (
    add_opponent_info,
    approx,
    call_component,
    get_offer_utilities,
    make_column,
    make_polynomial_strategy,
    make_scalar,
    make_state_after_offer,
    make_three_issue_scenario,
    make_turn,
    run_negotiation,
)
from tests.support import DEFAULT_POOL, make_zero_sum_scenario

HARD_HEADED_PARAMETERS = {"head_start": 0.05, "exponent": 20, "floor": 0.585}


def get_target(name, turn, **parameters):
    return call_component(CONCESSION_FUNCTIONS[name], turn, **parameters).item()


@pytest.mark.parametrize(
    ("name", "round_index", "turn_options", "parameters", "expected_target"),
    [
        ("polynomial", 5, {}, {"exponent": 10}, 1 - 0.8 * 0.5**10),
        ("polynomial", 5, {}, HARD_HEADED_PARAMETERS, 0.9792),
        ("polynomial", 19, {"rounds": 21}, HARD_HEADED_PARAMETERS, 0.8379),
        ("feint", 4, {}, {"exponent": 2}, 1 - 0.8 * 0.16 - 0.2 * 0.4 / 0.5),
        ("feint", 6, {}, {"exponent": 2}, 1 - 0.8 * 0.36),
        ("exponential", 0, {}, {}, 1 - 0.8 * 0.05),
        ("exponential", 5, {}, {}, 1 - 0.8 * 0.2236),
        ("exponential", 10, {}, {}, 0.2),
        (
            "reciprocal",
            3,
            {"previous_target": 0.9, "received_utility": 0.4, "previous_utility": 0.3},
            {},
            0.8,
        ),
        (
            "reciprocal",
            3,
            {"previous_target": 0.8, "received_utility": 0.3, "previous_utility": 0.4},
            {},
            0.9,
        ),
        (
            "relative_reciprocal",
            3,
            {"previous_target": 0.9, "received_utility": 0.4, "previous_utility": 0.3},
            {},
            0.8,
        ),
        (
            "relative_reciprocal",
            3,
            {"previous_target": 0.9, "received_utility": 0.4, "previous_utility": 1},
            {},
            0.9,
        ),
        ("scarcity", 5, {}, {}, 0.8917),
        (
            "market",
            5,
            {"previous_target": 0.8, "received_utility": 0.33, "previous_utility": 0.3},
            {},
            0.7267,
        ),
        ("market", 5, {"previous_target": 0.8}, {}, 0.8 - (0.1257 + 0.0643) / 3),
        ("market", 5, {"previous_target": 0.8}, {"competitors": 1}, 0.8 - 0.0643 / 3),
        ("optimal_stopping", 10, {}, {}, 0.6),
        ("optimal_stopping", 9, {}, {}, 0.68),
        ("optimal_stopping", 8, {}, {}, 0.7312),
        ("optimal_stopping", 7, {}, {}, 0.7673),
        ("rule_based", 5, {}, {"urgent": 1}, 0.3273),
        ("rule_based", 5, {}, {"counterparts": 3}, 0.95),
        ("rule_based", 5, {}, {}, 0.6),
        ("paced", 7, {"previous_target": 0.8}, {"haste": 2}, 0.5),
        ("last_offers", 9, {"previous_target": 0.8, "best_utility": 0.4}, {"give_way": 0.5}, 1),
        ("last_offers", 10, {"previous_target": 0.8, "best_utility": 0.4}, {"give_way": 0.5}, 0.6),
    ],
)
def test_target_utility(name, round_index, turn_options, parameters, expected_target):
    assert get_target(name, make_turn(round_index, **turn_options), **parameters) == approx(expected_target)


@pytest.mark.parametrize(("compounding", "expected_target"), [(4, 0.8553), (1, 0.2207)])
def test_compound_target_in_round_10_of_20(compounding, expected_target):
    target = 1
    for round_index in range(11):
        target = get_target("compound", make_turn(round_index, 20, target), compounding=compounding)
    assert target == approx(expected_target)


@pytest.mark.parametrize("offer_count", [12, 13, 40, 5000])
def test_optimal_stopping_follows_its_recursion_at_any_deadline(offer_count):
    expected_target = 0.6
    for _ in range(offer_count - 1):
        expected_target = (1 + expected_target**2) / 2
    assert get_target("optimal_stopping", make_turn(0, offer_count)) == approx(expected_target, 2e-6)


@pytest.mark.parametrize(("opponent_utility", "expected_target"), [(0.4, 0.725), (0.9, 0.8)])
def test_utility_gap_concedes_only_when_better_off(opponent_utility, expected_target):
    turn = add_opponent_info(make_turn(3, previous_target=0.8), last_offer_utility=opponent_utility)
    assert get_target("utility_gap", turn) == approx(expected_target)


@pytest.mark.parametrize(
    ("utilisation", "received_offer", "conceded_fraction"),
    [
        ({1: 0.2, 2: 0.8}, [1, 0, 1], 0.6836),
        ({1: 0.2, 2: 0.8}, [1, 1, 0], 0.2828),
        ({1: 0.2, 2: 0.8}, [0, 0, 0], 0.5233),
        pytest.param({1: 0.9}, [0, 0, 0], 0.5, id="an issue without a utilisation is no resource"),
    ],
)
def test_resource_aware_weights_resources_by_the_received_offer(
    utilisation, received_offer, conceded_fraction
):
    scenario = make_three_issue_scenario(reservation=0.2, utilisation=utilisation)
    turn = make_turn(5, state=make_state_after_offer(received_offer, scenario, rounds=11))
    assert get_target("resource_aware", turn) == approx(1 - 0.8 * conceded_fraction)


@pytest.mark.parametrize(
    ("utilisation", "conceded_fraction"), [({1: 0.2, 2: 0.8}, 0.6836), ({1: 0.8, 2: 0.2}, 0.2828)]
)
def test_resource_aware_concedes_more_on_an_idle_resource(utilisation, conceded_fraction):
    scenario = make_three_issue_scenario(opponent_slopes=(-0.5, -0.4, 0.1), utilisation=utilisation)
    utilities = get_offer_utilities(run_negotiation("resource_aware", "hardliner", scenario, rounds=21))
    assert utilities[10] == approx(1 - conceded_fraction)


@pytest.mark.parametrize(
    ("counts", "concession_probability", "exponent"),
    [((4, 2, 1), 0.5714, 4), ((7, 2, 1), 0.7, 16), ((1, 7, 2), 0.1, 1)],
)
def test_markov_selects_its_exponent_from_the_transition_counts(counts, concession_probability, exponent):
    chain = MarkovChainState(make_column(1, 1, 1, 1, 1, 1, *counts), make_scalar(MoveType.RETREAT))
    assert chain.compute_next_probability(MoveType.CONCEDE).item() == approx(concession_probability)
    target = get_target("markov", make_turn(5, previous_target=0.9)._replace(belief=chain))
    assert target == approx(0.2 + 0.7 * (1 - 0.5**exponent) / (1 - 0.4**exponent))


@pytest.mark.parametrize(
    ("name", "expected_target"), [("boulware", 0.95), ("linear", 0.6), ("conceder", 0.3273)]
)
def test_time_dependent_target_at_half_time(name, expected_target):
    assert get_offer_utilities(run_negotiation(name, "hardliner", rounds=21))[10] == approx(expected_target)


def test_tit_for_tat_opens_below_its_maximum_and_returns_each_concession():
    utilities = get_offer_utilities(run_negotiation("tit_for_tat", "linear", rounds=9))
    assert utilities[:3] == approx([0.95, 0.85, 0.75])


@pytest.mark.parametrize(
    ("opponent", "rounds", "reservation", "agreed_share", "agreement_round"),
    [("conceder", 10, 0, 859, 6), ("linear", 10, 0.2, 642, 8), ("boulware", 6, 0, 461, 5)],
)
def test_boulware_matches_recorded_negmas_agreement(
    opponent, rounds, reservation, agreed_share, agreement_round
):
    scenario = make_zero_sum_scenario(1000, (reservation, reservation))
    transcript = run_negotiation("boulware", opponent, scenario, rounds, "first", clock="negmas")
    assert (transcript.ending, transcript.offers[-1].offer) == ("deal", {"share": agreed_share})
    assert len(transcript.offers) // 2 == agreement_round


def test_boulware_matches_recorded_negmas_timeout():
    scenario = make_zero_sum_scenario(1000)
    assert run_negotiation("boulware", "boulware", scenario, 5, "first", clock="negmas").ending == "timeout"


def test_no_single_exponent_is_best_against_the_whole_default_pool():
    agents = {str(exponent): make_polynomial_strategy(exponent) for exponent in (0.25, 1, 4, 16)}
    results = negenv.evaluate(agents, 150, rounds=20, split="validation")
    best_agents = set()
    for opponent in DEFAULT_POOL:
        rows = [row for row in results.by_opponent if row["opponent"] == opponent]
        best_agents.add(max(rows, key=lambda row: row["utility"])["agent"])
    assert len(best_agents) >= 3

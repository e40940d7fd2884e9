"""The advised decision, the analysis of the opponent, and their text."""

from pathlib import Path

import numpy as np
import pytest

import negenv
from negenv import NegenvError
from negenv.advice.opponent_analysis import classify_concession_pattern
from tests.advice.buyer import CSV_HISTORY, SCENARIO, get_advice, make_opponent_offer, make_own_offer


def test_counteroffer_is_rounded_and_in_the_units_of_the_issues():
    advice = get_advice(CSV_HISTORY, agent="generalist")
    assert (advice.decision, advice.round, advice.rounds) == ("counter", 2, 8)
    assert advice.offered == pytest.approx(0.6 * 300 / 1700 + 0.1)
    scenario = negenv.load_scenario("buyer.yaml", ("buyer", "buyer"))
    assert advice.utility == pytest.approx(scenario.utilities(advice.offer)[0])
    assert advice.offer["Price"] == round(advice.offer["Price"])
    assert "they have conceded on Price (1900.50 to 1500)" in str(advice)


def test_issue_weights_are_inverse_to_the_distance_from_the_first_offer():
    inverse_distances = {"Uptime": 1 / 0.05, "Price": 1 / (0.05 + 400.5 / 1900), "Support": 1 / 1.05}
    total = sum(inverse_distances.values())
    estimates = get_advice(CSV_HISTORY).concerns
    assert [estimate.issue for estimate in estimates] == list(inverse_distances)
    expected_weights = [value / total for value in inverse_distances.values()]
    assert [estimate.weight for estimate in estimates] == pytest.approx(expected_weights)


@pytest.mark.parametrize("agent", ["generalist", "hardliner"])
def test_advice_retracts_no_concession_and_accepts_the_last_demand(agent):
    def get_advice_on(price, **options):
        history = [make_opponent_offer(1700), make_own_offer(900), make_opponent_offer(price)]
        return get_advice(history, agent=agent, **options)

    assert get_advice_on(1600).utility <= 0.6 * 900 / 1700 + 0.4 + 0.01
    assert get_advice_on(900).decision == "accept"
    assert get_advice_on(1100, rounds=2).decision == "accept"


@pytest.mark.parametrize(("price", "expected_decision"), [(1200, "accept"), (1200.001, "walk away")])
def test_reservation_value_holds_exactly_in_the_last_turn(price, expected_decision):
    history = [make_opponent_offer(1700), make_own_offer(300), make_opponent_offer(price)]
    assert get_advice(history, rounds=2).decision == expected_decision


@pytest.mark.parametrize(("offer_count", "expected_rounds"), [(0, 8), (10, 8), (21, 13)])
def test_unknown_deadline_is_stated(offer_count, expected_rounds):
    history = ([make_own_offer(300), make_opponent_offer(1700)] * 11)[22 - offer_count :]
    advice = get_advice(history)
    assert (advice.rounds, advice.is_deadline_known) == (expected_rounds, False)
    assert "deadline unknown" in str(advice)


def test_deadline_before_the_current_round_is_rejected():
    with pytest.raises(NegenvError, match=r"rounds: expected at least 3.*not 2"):
        get_advice([make_own_offer(300), make_opponent_offer(1700)] * 2, rounds=2)


def test_negmas_negotiator_cannot_advise():
    with pytest.raises(NegenvError, match="is a NegMAS negotiator"):
        get_advice([], agent="negmas:negmas.sao.BoulwareTBNegotiator")


@pytest.mark.parametrize("agent", ["generalist", "conceder", "random", "micro"])
def test_advice_respects_the_reservation_value_and_the_veto(agent):
    rng = np.random.default_rng(0)
    loaded_agent = negenv.load_agent(agent)
    decisions = set()
    for offer_count in rng.integers(0, 8, 25):
        history = [
            make_opponent_offer(rng.uniform(100, 2000), rng.choice([99.5, 99.9])) for _ in range(offer_count)
        ]
        for offer in history[-2::-2]:
            offer["party"] = "me"
        advice = get_advice(history, agent=loaded_agent, rounds=4)
        decisions.add(advice.decision)
        assert advice.utility >= advice.reservation - 1e-12
        assert advice.offer is None or advice.offer["Price"] <= 1800
    assert {"accept", "counter"} <= decisions


@pytest.mark.parametrize(("agent", "exponent"), [("linear", 1), ("conceder", 0.25)])
def test_counteroffer_has_the_utility_of_the_agents_offer(agent, exponent):
    history = [make_opponent_offer(1700), make_own_offer(200), make_opponent_offer(1600)]
    # In round 2 of 4, the target price is 100 + 1100 × (1/3)^exponent. The grid has steps of 100.
    expected_price = (100 + 1100 * (1 / 3) ** exponent) // 100 * 100
    assert get_advice(history, agent=agent, rounds=4, simulate=False).offer["Price"] == expected_price


@pytest.mark.parametrize(
    ("utilities", "expected_pattern"),
    [
        ([0.1, 0.2, 0.3], "conceding steadily"),
        ([0.1, 0.11, 0.3], "conceding faster"),
        ([0.1, 0.3, 0.32], "conceding more slowly"),
        ([0.1, 0.3, 0.3], "holding firm, after conceding at first"),
        ([0.3, 0.3], "holding firm"),
        ([0.3, 0.2], "taking back ground"),
    ],
)
def test_concession_pattern_is_classified(utilities, expected_pattern):
    assert classify_concession_pattern(utilities) == expected_pattern


def test_unused_column_is_named_in_the_text_and_the_json():
    advice = get_advice([make_opponent_offer(900) | {"Setup fee": "$250000"}])
    assert advice.unused_columns == advice.to_dict()["unused_columns"] == ["Setup fee"]
    assert str(advice).endswith("does not use these columns of the history: 'Setup fee'.")


def test_control_characters_are_escaped():
    Path("escape.yaml").write_text(SCENARIO.replace("Support", '"Sup\\e[2J\\nport"'), "utf-8")
    offer = {"party": "them", "Price": 1700, "Uptime": 99.9, "Sup\x1b[2J\nport": "E-Mail", "\x07": 1}
    text = str(negenv.advise("linear", "escape.yaml", [offer, offer | {"party": "me", "Price": 200}, offer]))
    assert r"Sup\x1b[2J\nport" in text
    assert text.replace("\n", "").isprintable()
    with pytest.raises(NegenvError, match=r"Sup\\x1b\[2J\\nport is missing"):
        negenv.advise("linear", "escape.yaml", [make_opponent_offer(900)])

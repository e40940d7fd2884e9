"""Counteroffers converge: worked cases, and properties on random scenarios and histories."""

import numpy as np
import pytest

import negenv
from negenv.advice.counteroffers.round_numbers import compute_value, list_round_levels
from negenv.scenarios.issues import RangeIssue
from tests.advice.buyer import get_advice, make_opponent_offer, make_own_offer
from tests.advice.contracts import STORAGE_HEADER, get_storage_advice, sample_offer, write_random_scenario


@pytest.mark.parametrize("agent", ["generalist", "hardliner"])
def test_granted_terms_are_kept_and_the_price_gap_narrows(agent):
    history = (
        STORAGE_HEADER + "them,3.00,36,99.5,upfront\nme,1.60,12,99.9,net 60\nthem,2.80,24,99.9,net 30\n"
        "me,1.90,24,99.9,net 30\nthem,2.52,12,99.99,net 60\n"
    )
    advice = get_storage_advice(history, agent, rounds=5)
    assert advice.offer | {"Price": 0} == {"Price": 0, "Term": 12, "Uptime": 99.99, "Payment": "net 60"}
    assert 1.90 < advice.offer["Price"] <= 2.50
    # Every offer of theirs is vetoed, and has utility 0.
    assert (advice.trend.latest, advice.trend.manner) == (0, "conceding steadily")


def test_price_moves_beyond_a_veto_are_concessions():
    history = [make_opponent_offer(2000), make_own_offer(300), make_opponent_offer(1850)]
    assert get_advice(history).trend.manner == "conceding steadily"


@pytest.mark.parametrize(
    ("issue", "start", "end", "expected_values"),
    [
        (RangeIssue("Price", 1.8, 3.5), 2.27, 2.51, [2.3, 2.35, 2.4, 2.45, 2.5]),
        (RangeIssue("Price", 1.8, 3.5), 2.43, 2.4, [2.43, 2.42, 2.41, 2.4]),
        (RangeIssue("Price", 0, 1e6), 101_234, 149_000, [110_000, 120_000, 130_000, 140_000]),
        (RangeIssue("Term", 6, 36, step=6), 9, 27, [12, 18, 24]),
        (RangeIssue("Seats", 1, 1000, step=1), 130, 610, [200, 300, 400, 500, 600]),
    ],
)
def test_round_values_are_in_the_unit_of_the_issue(issue, start, end, expected_values):
    levels = list_round_levels(issue, issue.compute_level(start), issue.compute_level(end), max_count=6)
    assert [compute_value(issue, level) for level in levels] == pytest.approx(expected_values)


@pytest.mark.parametrize("simulate", [True, False])
@pytest.mark.parametrize(("price", "expected_decision"), [(1100, "accept"), (1500, "walk away")])
def test_advice_without_a_deadline_terminates_against_a_fixed_offer(simulate, price, expected_decision):
    history = [make_opponent_offer(price)]
    while (advice := get_advice(history, agent="hardliner", simulate=simulate)).decision == "counter":
        history += [{"party": "me", **advice.offer}, make_opponent_offer(price)]
        assert advice.round < 20
    assert advice.decision == expected_decision


def test_late_advice_without_a_deadline_concedes():
    history = [make_own_offer(120), make_opponent_offer(1700)] * 59
    assert get_advice(history, agent="hardliner").offer["Price"] >= 120 + (1200 - 120) / 4


def _get_score(scenario, index, offer):
    issue = scenario.issues[index]
    return float(scenario.profiles[0].value_functions[index](issue.encode_value(offer[issue.name])))


def _check_counteroffer(scenario, offer, own_offer, standing_offer):
    profile = scenario.profiles[0]
    assert scenario.utilities(offer)[0] >= profile.reservation - 1e-9
    assert scenario.utilities(offer)[0] > scenario.utilities(standing_offer)[0]
    for index, issue in enumerate(scenario.issues):
        value, own_value, standing_value = (
            compared[issue.name] for compared in (offer, own_offer, standing_offer)
        )
        score, own_score, standing_score = (
            _get_score(scenario, index, compared) for compared in (offer, own_offer, standing_offer)
        )
        assert profile.is_allowed(index, issue.encode_value(value))
        assert standing_score - 1e-9 <= score <= max(own_score, standing_score) + 1e-9
        if isinstance(issue, RangeIssue):
            assert min(own_value, standing_value) <= value <= max(own_value, standing_value)
            assert value == float(f"{value:.4g}")


@pytest.mark.parametrize(("agent", "simulate"), [("generalist", True), ("conceder", False)])
def test_counteroffers_lie_between_the_positions_and_within_the_limits(agent, simulate):
    rng = np.random.default_rng(len(agent))
    loaded_agent = negenv.load_agent(agent)
    decisions = []
    for _ in range(25):
        scenario = write_random_scenario(rng, "random.yaml")
        offers = [sample_offer(rng, scenario) for _ in range(12)]
        offers.sort(key=lambda offer: scenario.utilities(offer)[0])
        history = []
        for number in range(rng.integers(1, 4)):
            history += [{"party": "me", **offers[-1 - number]}, {"party": "them", **offers[2 * number + 1]}]
        rounds = [None, 4, 6, 30][rng.integers(4)]
        advice = negenv.advise(loaded_agent, "random.yaml", history, rounds=rounds, simulate=simulate)
        decisions.append(advice.decision)
        own_offer, standing_offer = (
            {name: row[name] for name in scenario.issue_names} for row in history[-2:]
        )
        if advice.decision == "counter":
            for package in advice.packages:
                _check_counteroffer(scenario, package.offer, own_offer, standing_offer)
        elif advice.decision == "accept":
            assert advice.offer == pytest.approx(standing_offer)
            assert scenario.utilities(standing_offer)[0] >= advice.reservation - 1e-9
    assert decisions.count("counter") >= 12

import numpy as np
import pytest

import negenv
from negenv import NegenvError
from negenv.evaluation.plan import resolve_participants
from negenv.utils import resources
from tests.support import make_random_policy, make_zero_sum_scenario

SYMMETRIC_METRICS = "deal_rate", "welfare", "fairness", "pareto_distance", "nash_distance", "ceiling"


def test_results_are_symmetric_and_independent_of_the_agent_order():
    names = ["boulware", "tit_for_tat", "random", "tuned"]
    options = {"episodes": 38, "rounds": (2, 8)}
    results = negenv.tournament(names, **options)
    assert results.matrix == negenv.tournament(names[::-1], **options).matrix

    rows = {(row["agent"], row["opponent"]): row for row in results.by_opponent}
    assert len(rows) == 12
    for (agent, opponent), row in rows.items():
        mirrored_row = rows[opponent, agent]
        assert row["episodes"] == 40
        assert row["utility"] == pytest.approx(mirrored_row["opponent_utility"])
        for metric in SYMMETRIC_METRICS:
            assert row[metric] == pytest.approx(mirrored_row[metric])
    for row in results.overall:
        assert row["utility"] == pytest.approx(np.mean(list(results.matrix[row["agent"]].values())))


def test_each_agent_plays_the_stronger_role_equally_often():
    scenario = make_zero_sum_scenario(reservations=(0.7, 0))
    results = negenv.tournament({"a": "linear", "b": "linear"}, 4, scenario=scenario)
    assert results.matrix["a"]["b"] == results.matrix["b"]["a"]
    utilities = results.scores["a"].utility[1]
    assert utilities[:2].min() > 0.7 > utilities[2:].max()


def test_pool_members_participate_with_their_parameters():
    participants = resolve_participants(["robust", make_random_policy()], [{}])
    assert participants["stubborn"].ranges["floor"] == (0.55, 0.95)
    assert list(participants)[-1] == f"agent {len(participants)}"
    assert "markov" in negenv.tournament(["default"], 4, rounds=2).opponents


def test_default_participants_are_the_strategies_that_can_play_the_scenarios():
    strategies = set(resources.list_files("strategy"))
    assert set(resolve_participants(None, [{"scenario": "cloud_vm"}])) == strategies
    assert strategies - set(resolve_participants(None, [{}])) >= {"dsl_provider", "reputation"}


def test_fixed_turn_order_is_rejected():
    with pytest.raises(NegenvError, match=r"seat: .* both roles and turn orders"):
        negenv.tournament(["linear", "boulware"], seat="first")

"""Accuracy metrics against worked values, and the model `limits` against known opponents."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch

import negenv
from negenv.strategies.parts import OPPONENT_MODELS, model
from tests.support import make_discrete_scenario

LEVELS = np.linspace(0, 1, 101).tolist()
FIXED_CONDITIONS = {"agent": "hardliner", "episodes": 2, "rounds": 40, "role": 0, "split": "all"}


class ConstantLimits(NamedTuple):
    reservation: torch.Tensor

    def estimate_reservation(self, view):
        return self.reservation

    def estimate_deadline(self, view):
        return 0.5 * view.clock.max_rounds


@pytest.fixture
def constant_model():
    @model(lambda view: ConstantLimits(torch.full_like(view.time, 0.2)))
    def constant_limits(turn, state):
        return state

    yield "constant_limits"
    del OPPONENT_MODELS["constant_limits"]


def measure_on_one_issue(model_name, reservation, opponent="linear", deadline=40):
    scenario = make_discrete_scenario([LEVELS], [LEVELS[::-1]], reservations=(0, reservation))
    records = negenv.evaluate_opponent_models(
        model_name,
        scenario=scenario,
        opponents=opponent,
        vary_opponents=False,
        deadlines=(40, deadline),
        **FIXED_CONDITIONS,
    )
    return {record["time"]: record for record in records}


def test_errors_of_a_constant_estimate_match_worked_values(constant_model):
    records = measure_on_one_issue(constant_model, reservation=0.5, deadline=32)
    assert list(records) == [0.25, 0.5, 0.75]  # Every episode has timed out by round 36.
    assert records[0.5] == pytest.approx(
        {
            "model": constant_model,
            "time": 0.5,
            "episodes": 2,
            "reservation_error": 0.3,
            "reservation_std": 0,
            "deadline_error": 0.3,
            "deadline_std": 0,
        },
        abs=1e-6,
    )


def test_zero_sum_model_is_exact_on_one_opposed_issue():
    record = measure_on_one_issue("concession_weights", reservation=0.5)[0.5]
    assert (record["utility_correlation"], record["weight_error"]) == pytest.approx((1, 0), abs=1e-5)


def test_weight_error_is_the_total_variation_distance():
    # A hardliner moves on no issue, so the estimated weights are equal.
    scenario = make_discrete_scenario([[0, 0.5], [0, 0.5]], [[0.8, 0], [0.2, 0]])
    records = negenv.evaluate_opponent_models(
        "frequency", scenario=scenario, opponents="hardliner", deadlines=40, **FIXED_CONDITIONS
    )
    assert [record["weight_error"] for record in records] == pytest.approx([0.3] * 4)


@pytest.mark.parametrize("reservation", [0.05, 0.7])
def test_limits_estimate_of_a_linear_opponents_reservation_improves_with_time(reservation):
    records = measure_on_one_issue("limits", reservation)
    assert records[0.9]["reservation_error"] < min(0.15, records[0.25]["reservation_error"])


def test_limits_excludes_deadlines_that_have_passed():
    assert measure_on_one_issue("limits", reservation=0.5)[0.9]["deadline_error"] == pytest.approx(
        0, abs=1e-6
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": "markov_chain"}, "has none of the methods"),
        ({"models": "frequncy"}, "frequency"),
        ({"episodes": 5000}, "episodes"),
        ({"protocol": "agenda"}, "protocol: models are scored"),
    ],
)
def test_invalid_argument_is_rejected(arguments, message):
    with pytest.raises(negenv.NegenvError, match=message):
        negenv.evaluate_opponent_models(**{"episodes": 2, "opponents": "linear", **arguments})


def test_anticipating_concedes_for_the_prior_mean_of_the_opponents_deadline():
    # After two offers, the estimate is still the prior mean: 50 × (0.8 + 0.04 × (0.9 + ... + 0.5)) = 47.
    Path("early.yaml").write_text("schedule: anticipating\nparameters: {exponent: 1}")
    scenario = make_discrete_scenario([LEVELS], [LEVELS[::-1]])
    options = {"scenario": scenario, "role": 0, "seat": "first", "rounds": 50, "deadlines": 50}
    env = negenv.BatchedEnv(1, compile=False, opponents="early.yaml", **options)
    env.reset(seed=0)
    for _ in range(2):
        env.step([[-1, 0, 0, 1]])
    assert env.episode.state.parties[1].target_utility.item() == pytest.approx(1 - 1 / 46, abs=2e-4)

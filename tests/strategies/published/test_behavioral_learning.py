import numpy as np
import pytest
import torch

import negenv
from negenv.kernel.actions import Action
from negenv.kernel.step import apply_action
from negenv.strategies.parts import OPPONENT_MODELS, Turn
from negenv.strategies.published.behavioral_learning import compute_tactic_values
from tests.strategies.helpers import (
    ZERO_SUM_SCENARIO,
    approx,
    compute_mean_results,
    make_polynomial_strategy,
    make_scalar,
    run_negotiation,
    run_opponent_model,
    with_constant_parameters,
)
from tests.support import apply_actions, make_negotiation_state, make_zero_sum_scenario

OPPONENT_NAMES = ["conceder", "linear", "boulware", "tit_for_tat"]
HYPOTHESES_BY_TYPE = {"conceder": 3, "linear": 1, "boulware": 3, "mirror": 1, "hardliner": 1}
EXPONENT_RANGES = {"conceder": (0.15, 0.5), "linear": (1, 1), "boulware": (2, 6)}
POSTERIOR_STRATEGY = negenv.load_agent("behavioral_learning")
PRIOR_ONLY_STRATEGY = with_constant_parameters(POSTERIOR_STRATEGY, noise=1e9)


def make_fixed_tactic(exponent):
    return make_polynomial_strategy(exponent, rule="two_threshold")


def compute_type_probabilities(posterior):
    """Return [5, B] in the order of `HYPOTHESES_BY_TYPE`."""
    groups = posterior.probabilities.split(list(HYPOTHESES_BY_TYPE.values()))
    return torch.stack([group.sum(0) for group in groups])


def compute_mean_surplus(agent, **options):
    return np.mean(compute_mean_results(agent, OPPONENT_NAMES, **options).discounted_surplus)


@pytest.mark.parametrize(
    ("opponent", "type_probability", "tactic_values", "payoff", "agreement_round"),
    [
        ("conceder", 1.0, [0.3459, 0.3576, 0.3502, 0.2823], 0.6814, 10),
        ("linear", 0.938, [0.1760, 0.2054, 0.2537, 0.2763], 0.7579, 18),
    ],
)
def test_worked_example(opponent, type_probability, tactic_values, payoff, agreement_round):
    transcript = run_negotiation("behavioral_learning", opponent)
    assert (transcript.payoffs[0], len(transcript.offers) // 2) == (approx(payoff), agreement_round)

    moves = [offer.offer["share"] for offer in transcript.offers[:7]]
    turn = run_opponent_model(
        "behaviour_posterior", make_negotiation_state(ZERO_SUM_SCENARIO, seat="second"), *moves
    )
    type_index = list(HYPOTHESES_BY_TYPE).index(opponent)
    assert compute_type_probabilities(turn.belief)[type_index].item() == approx(type_probability, 5e-4)
    assert compute_tactic_values(turn, make_scalar(0.5)).flatten().tolist() == approx(tactic_values)


@pytest.mark.parametrize(("noise", "min_accuracies"), [(0, [1, 1, 1]), (0.02, [0.95, 0.85, 0.9])])
def test_posterior_classifies_time_dependent_opponents_after_five_offers(noise, min_accuracies):
    rng = np.random.default_rng(0)
    model = OPPONENT_MODELS["behaviour_posterior"]
    num_envs = 600
    for type_index, (low, high) in enumerate(EXPONENT_RANGES.values()):
        exponents = rng.uniform(low, high, num_envs)
        amplitudes = rng.uniform(0.6, 0.9, num_envs)
        state = make_negotiation_state(make_zero_sum_scenario(), num_envs, seat="second")
        posterior = model.init_state(state.get_view(0))
        for round_index in range(5):
            time = round_index / 19
            levels = (
                torch.tensor(amplitudes * time**exponents + rng.normal(0, noise, num_envs))
                .float()
                .clamp(0, 1)
            )
            state = apply_action(state, 1, Action(torch.zeros(num_envs), levels[None], levels))
            posterior = model.update(Turn(state.get_view(0)), posterior, {"noise": 0.02, "retention": 0.95})
            state = apply_actions(state, 0.8 * (1 - time**4) + 0.2)
        accuracy = (compute_type_probabilities(posterior).argmax(0) == type_index).float().mean()
        assert accuracy >= min_accuracies[type_index]


@pytest.mark.parametrize(
    ("agent", "expected_surplus"),
    [
        (POSTERIOR_STRATEGY, [0.269, 0.232, 0.192, 0.142]),
        (PRIOR_ONLY_STRATEGY, [0.263, 0.233, 0.186, 0.084]),
        (make_fixed_tactic(0.25), [0.217, 0.088, 0.027, 0.226]),
        (make_fixed_tactic(1), [0.265, 0.157, 0.069, 0.172]),
        (make_fixed_tactic(4), [0.262, 0.208, 0.132, 0.133]),
        (make_fixed_tactic(16), [0.251, 0.233, 0.193, 0.070]),
    ],
    ids=["posterior", "prior only", "e=0.25", "e=1", "e=4", "e=16"],
)
def test_discounted_surplus(agent, expected_surplus):
    results = compute_mean_results(agent, OPPONENT_NAMES, discount=0.5)
    assert results.discounted_surplus == approx(expected_surplus, 0.0015)


def test_posterior_beats_the_prior_on_the_negmas_clock():
    assert compute_mean_surplus(POSTERIOR_STRATEGY, discount=0.5, clock="negmas") == approx(0.200, 0.0015)
    assert compute_mean_surplus(PRIOR_ONLY_STRATEGY, discount=0.5, clock="negmas") == approx(0.188, 0.0015)


def test_fixed_conceder_is_slightly_better_under_heavy_discounting():
    assert compute_mean_surplus(
        with_constant_parameters(POSTERIOR_STRATEGY, patience=0.2), discount=0.2
    ) == approx(0.107, 0.0015)
    assert compute_mean_surplus(make_fixed_tactic(0.25), discount=0.2) == approx(0.110, 0.0015)

import pytest
import torch

import negenv
from negenv.kernel.step import apply_action
from negenv.strategies.batching.pool import NegotiatorPool, PoolEntry
from tests.strategies.helpers import (
    ZERO_SUM_SCENARIO,
    approx,
    compute_mean_results,
    get_offer_utilities,
    make_polynomial_strategy,
    run_negotiation,
    run_opponent_model,
    with_constant_parameters,
)
from tests.support import apply_actions, make_negotiation_state

OPPONENT_NAMES = ["conceder", "linear", "boulware"]


def test_extrapolation_fits_the_last_three_offers():
    state = make_negotiation_state(ZERO_SUM_SCENARIO, rounds=11, seat="second")
    turn = run_opponent_model("extrapolation", state, 0.1, 1, 0.2, 1, 0.28)
    assert turn.belief.evaluate(torch.tensor([0.3, 0.55, 1])).tolist() == approx([0.34, 0.4025, 0.2])


def test_flips_against_a_conceder():
    transcript = run_negotiation("flip_flop", "conceder")
    assert get_offer_utilities(transcript) == approx([1, 0.9978, 0.7267, 0.6252, 0.5995, 0.5995])
    assert (transcript.ending, transcript.last_mover) == ("deal", 1)


def test_flops_against_a_hardliner():
    utilities = get_offer_utilities(run_negotiation("flip_flop", "hardliner"))
    assert (utilities[10], utilities[15]) == approx((0.9429, 0.8737))


def test_flips_twice_and_then_flops_when_the_opponent_stops_conceding():
    state = make_negotiation_state(ZERO_SUM_SCENARIO, seat="second")
    pool = NegotiatorPool([PoolEntry("agent", negenv.load_agent("flip_flop"))], 1)
    memory = pool.init_memory(state.get_view(0))
    concessions = []
    for round_index in range(9):
        state = apply_actions(state, 0.8 * min(round_index / 19, 0.2))
        memory, action = pool.act(memory, state.get_view(0))
        concessions.append((state.parties[0].target_utility - action.target_utility).item())
        state = apply_action(state, 0, action)
    assert [index for index, concession in enumerate(concessions) if concession > 0.03] == [2, 3]


@pytest.mark.parametrize(
    ("agent", "opponent_names", "expected_rounds", "expected_utility"),
    [
        (make_polynomial_strategy(2), OPPONENT_NAMES, [14.1, 15.9, 18.1], [0.672, 0.567, 0.433]),
        (negenv.load_agent("flip_flop"), OPPONENT_NAMES, [7.8, 14.5, 17.7], [0.570, 0.511, 0.396]),
        (with_constant_parameters("flip_flop", flip=0.25), ["conceder"], [11.7], [0.640]),
    ],
    ids=["base curve", "default flip", "smaller flip"],
)
def test_flipping_trades_utility_for_earlier_agreement(
    agent, opponent_names, expected_rounds, expected_utility
):
    results = compute_mean_results(agent, opponent_names)
    assert results.rounds == approx(expected_rounds, 0.051)
    assert results.utility == approx(expected_utility, 0.00051)

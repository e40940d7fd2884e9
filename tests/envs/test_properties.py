"""Invariants of every negotiation, for any options and actions."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import negenv
from negenv.kernel.state import TerminationReason
from negenv.scenarios.issues import decode_offer
from negenv.spaces.observations.registry import FEATURE_GROUPS
from tests.support import (
    ACTION_MODES,
    REFERENCE_STRATEGIES,
    iterate_steps,
    make_discrete_scenario,
    make_zero_sum_scenario,
    sample_actions,
)

STEP_COUNT = 14
UNNORMALIZED_SCENARIO = make_discrete_scenario(
    [[-3, 1, 8], [0, 2]], [[40, 25, 0], [5, 0]], reservations=(-1, 10)
)
SCENARIOS = [
    "random",
    "cloud_vm",
    "timeslot",
    make_zero_sum_scenario(),
    make_zero_sum_scenario(1000),
    UNNORMALIZED_SCENARIO,
]


def remove_invalid_discounts(options):
    """A discount on a negative reservation value is rejected."""
    has_negative_reservation = options["scenario"] is UNNORMALIZED_SCENARIO and not options["reservations"]
    return options | {"discounts": None} if has_negative_reservation else options


seeds = st.integers(0, 2**32)
env_options = st.fixed_dictionaries(
    {
        "scenario": st.sampled_from(SCENARIOS),
        "action": st.sampled_from(ACTION_MODES),
        "opponents": st.just(REFERENCE_STRATEGIES),
        "rounds": st.tuples(st.just(2), st.integers(2, 12)),
        "clock": st.sampled_from(["default", "negmas"]),
        "breakdown": st.sampled_from([0, 0.1]),
        "reservations": st.none() | st.tuples(st.floats(0, 1), st.floats(0, 1.1)),
        "discounts": st.none() | st.tuples(st.floats(0.01, 1), st.floats(0.01, 1)),
    }
).map(remove_invalid_discounts)


def compute_utility(scenario, role, levels):
    return scenario.utilities(decode_offer(scenario.issues, levels.tolist()))[role]


def assert_payoffs_follow_the_rules(scenario, state, info, env_index, clock):
    is_agreement = info["ending"] == TerminationReason.AGREEMENT
    if is_agreement:
        proposer = state.parties[1 - int(state.current_party[env_index])]
        assert torch.equal(info["agreement"], proposer.offers.latest[:, env_index])
    else:
        assert info["agreement"].isnan().all()
    round_offset = int(clock == "negmas")
    max_rounds = state.clock.max_rounds[env_index].item()
    time = (info["rounds"].item() - 1 + round_offset) / (max_rounds - 1 + 2 * round_offset)
    for party, payoff in enumerate(info["payoffs"].tolist()):
        role = party ^ int(info["role"])
        utility = scenario.reservations[role]
        if is_agreement:
            utility = compute_utility(scenario, role, info["agreement"])
        expected = (
            0 if info["ending"] == TerminationReason.NONE else utility * scenario.discounts[role] ** time
        )
        assert payoff == pytest.approx(expected, rel=1e-5, abs=1e-5)
    assert info["rounds"] <= min(party.deadline[env_index] for party in state.parties)


def assert_reservation_values_are_met(scenario, state, info, env_index):
    for party, party_state in enumerate(state.parties):
        role = party ^ int(info["role"])
        min_utility = scenario.reservations[role] - 2e-6 * party_state.preferences.scale[env_index].item()
        if party_state.offers.offer_count[env_index]:
            assert compute_utility(scenario, role, party_state.offers.latest[:, env_index]) >= min_utility
        if info["ending"] == TerminationReason.AGREEMENT:
            assert compute_utility(scenario, role, info["agreement"]) >= min_utility


@given(env_options, seeds)
def test_payoffs_follow_the_rules_and_reservation_values_are_met(options, seed):
    env = negenv.BatchedEnv(12, **options)
    rng = np.random.default_rng(seed)
    env.reset(seed=seed)
    for _ in range(STEP_COUNT):
        _, terminated, batch_info = env.step_without_reset(sample_actions(env, rng))
        for env_index in range(env.num_envs):
            scenario = env.get_scenario(env_index)
            info = {key: values[env_index] for key, values in batch_info.items()}
            assert_payoffs_follow_the_rules(scenario, env.episode.state, info, env_index, options["clock"])
            assert_reservation_values_are_met(scenario, env.episode.state, info, env_index)
        env.reset_envs(terminated)


@given(env_options, seeds)
def test_observations_lie_in_their_space_and_are_independent_of_the_batch_size(options, seed):
    small_env = negenv.BatchedEnv(5, **options)
    large_env = negenv.BatchedEnv(35, **options)
    rng = np.random.default_rng(seed)
    assert torch.allclose(small_env.reset(seed=seed), large_env.reset(seed=seed)[:5], atol=1e-5)
    for _ in range(STEP_COUNT):
        actions = sample_actions(large_env, rng)
        *small_outputs, _ = small_env.step(actions[:5])
        *large_outputs, info = large_env.step(actions)
        for small_output, large_output in zip(small_outputs, large_outputs, strict=True):
            assert torch.allclose(small_output, large_output[:5], atol=1e-5)
        observations = torch.cat([large_outputs[0], info["terminal_observation"]]).numpy()
        assert all(observation in large_env.single_observation_space for observation in observations)


@pytest.mark.parametrize("action", ACTION_MODES)
@given(seed=seeds, reservation=st.floats(0, 0.99), discount=st.floats(0.1, 1), deadline=st.integers(8, 12))
def test_observations_and_masks_are_independent_of_the_opponents_private_values(
    action, seed, reservation, discount, deadline
):
    """A hardliner offers its best outcome, which is the same in both scenarios."""
    own_scores = [[0, 0.2, 0.5], [0.1, 0.3, 0], [0, 0.2]]
    original = make_discrete_scenario(own_scores, [[0.4, 0.1, 0], [0, 0.3, 0.1], [0.3, 0]], (0.35, 0))
    changed = make_discrete_scenario(
        own_scores, [[0.1, 0, 0.05], [0.6, 0.7, 0], [0.2, 0.1]], (0.35, reservation)
    )
    changed = replace(
        changed, profiles=(changed.profiles[0], replace(changed.profiles[1], discount=discount))
    )

    def iterate_learner_inputs(scenario, opponent_deadline):
        options = {"role": 0, "rounds": 12, "deadlines": (7, opponent_deadline)}
        options |= {"observation": ["default", "history", *FEATURE_GROUPS], "offers_in_info": True}
        env = negenv.BatchedEnv(16, scenario=scenario, opponents="hardliner", action=action, **options)
        for observation, _, _, info in iterate_steps(env, 10, seed):
            yield from (*observation.values(), *info["terminal_observation"].values())
            yield from (info[key].nan_to_num(-1) for key in ("offer", "opponent_offer"))
            if action != "concession":
                yield env.action_masks()

    assert all(
        map(torch.equal, iterate_learner_inputs(original, 12), iterate_learner_inputs(changed, deadline))
    )

"""The `options` of `reset`, through each interface."""

import gymnasium
import numpy as np
import pytest
import torch

import negenv
from tests.support import ENV_ID, iterate_steps

SCENARIOS = ["cloud_vm", "dsl", "timeslot"]
OPPONENTS = ["linear", "boulware", {"agent": "conceder", "weight": 0.05}]
WITHDRAW = 1


def test_options_fix_one_episode():
    env = gymnasium.make(ENV_ID, scenario=SCENARIOS, opponents=OPPONENTS, action="tactic")
    options = {"scenario": "dsl", "opponent": "conceder", "role": 1, "seat": "second", "rounds": 200}
    conditions = []
    for seed, reset_options in [(0, options), (1, options), (None, None), (None, None)]:
        env.reset(seed=seed, options=reset_options)
        rounds = env.unwrapped.batched_env.episode.state.clock.max_rounds.item()
        info = env.step(WITHDRAW)[4]
        conditions.append((info["scenario"], info["opponent"], info["role"], info["moves_first"], rounds))
    assert conditions[:2] == [(1, "conceder", 1, False, 200)] * 2
    assert all(rounds <= 100 for *_, rounds in conditions[2:])


@pytest.mark.parametrize("num_envs", [8, 512])
def test_chosen_opponent_plays_as_it_does_alone_in_the_same_episodes(num_envs):
    options = {"rounds": 12, "seat": "second", "vary_opponents": False, "scenario": "price_only"}
    pooled_env = negenv.BatchedEnv(num_envs, opponents=["linear", "boulware"], **options)
    single_env = negenv.BatchedEnv(num_envs, opponents="boulware", **options)
    for env, reset_options in ((pooled_env, {"opponent": "boulware"}), (single_env, None)):
        env.reset(seed=3)
        env.reset(options=reset_options)
    assert pooled_env.get_current_opponents() == ["boulware"] * num_envs
    for _ in range(4):
        torch.testing.assert_close(
            *(env.step(torch.zeros(num_envs, 4) - 0.5)[0] for env in (pooled_env, single_env))
        )


def test_choice_of_the_sampled_values_changes_nothing():
    env = negenv.BatchedEnv(6, opponents=OPPONENTS)
    expected = env.reset(seed=0)
    episode = env.episode
    options = {
        "scenario": episode.scenario_index.long(),
        "role": episode.role.long(),
        "rounds": episode.state.clock.max_rounds.long().numpy(),
        "opponent": env.get_current_opponents(),
    }
    assert torch.equal(env.reset(seed=0, options=options), expected)


def test_name_selects_among_a_scenarios_variants():
    env = negenv.BatchedEnv(64, scenario=["cloud_vm", "dsl"], variants=8)
    env.reset(seed=0, options={"scenario": "dsl"})
    assert set(env.episode.scenario_index.tolist()) == {4, 5, 6, 7}


def test_vector_envs_take_one_value_for_each_environment():
    vector_env = gymnasium.make_vec(ENV_ID, 3, rounds=10)
    vector_env.reset(seed=0, options={"rounds": [4, None, 6]})
    vector_env.reset(options={"rounds": 7, "reset_mask": np.array([False, False, True])})
    assert vector_env.batched_env.episode.state.clock.max_rounds.tolist() == [4, 10, 7]
    sb3_env = negenv.make_sb3_env(3, rounds=10)
    sb3_env.set_options([{"rounds": 4}, {}, {"rounds": 6, "seat": "first"}])
    for expected in ([4, 10, 6], [10, 10, 10]):
        sb3_env.reset()
        assert sb3_env.batched_env.episode.state.clock.max_rounds.tolist() == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"deadline": 5}, "unsupported reset option 'deadline': reset.. takes only 'scenario', 'opponent'"),
        ({"scenario": "dls"}, "unknown scenario 'dls'"),
        ({"scenario": 3}, "index should be a whole number from 0 to 2, not 3"),
        ({"opponent": "hardliner"}, "reset option 'opponent': unknown opponent"),
        ({"role": "buyer"}, "unknown role"),
        ({"seat": 0}, "unknown seat"),
        ({"rounds": 4}, "rounds should be a whole number from 5 to 100,000, not 4"),
        ({"rounds": [6, 7, 8]}, "one for each of 2 environments, not 3"),
    ],
)
def test_invalid_option_is_rejected_and_loses_no_episode(options, message):
    env, untouched_env = (
        negenv.BatchedEnv(2, scenario=SCENARIOS, opponents="linear", deadlines=5) for _ in range(2)
    )
    for batch in (env, untouched_env):
        list(iterate_steps(batch, 1))
    with pytest.raises(negenv.NegenvError, match=message):
        env.reset(seed=1, options=options)
    assert torch.equal(*(batch.step(torch.zeros(2, 4))[0] for batch in (env, untouched_env)))

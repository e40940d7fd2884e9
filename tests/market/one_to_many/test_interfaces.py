"""`OneToMany` through Gymnasium and SB3, and on other devices and executors."""

import json

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_sb3_env

import negenv
from negenv import NegenvError
from negenv.kernel.pytree import tree_leaves, tree_map
from negenv.market.one_to_many.market import OneToManyMarket
from tests.envs.test_devices import DeviceRecorder
from tests.market.one_to_many.support import ENV_ID, SMALL_OPTIONS, create_env, sample_actions
from tests.support import needs_compiler

OPTIONS = SMALL_OPTIONS | {"opponents": "conceder", "rounds": 3, "providers": 2}


@pytest.mark.filterwarnings("error")
def test_env_passes_the_checkers():
    env = gymnasium.make(ENV_ID, services=2, **OPTIONS).unwrapped
    check_env(env)
    check_sb3_env(env)
    assert len(env.observation_names) == env.observation_space.shape[0]


def test_single_vector_and_sb3_envs_play_the_same_episode():
    actions = np.zeros((2, 8), np.float32)
    single, vector = gymnasium.make(ENV_ID, **OPTIONS), gymnasium.make_vec(ENV_ID, 2, **OPTIONS)
    sb3_env = negenv.make_market_sb3_env("one_to_many", 2, **OPTIONS)
    sb3_env.seed(4)
    observation, _ = single.reset(seed=5)
    np.testing.assert_allclose(vector.reset(seed=4)[0][1], observation, atol=1e-6)
    np.testing.assert_allclose(sb3_env.reset()[1], observation, atol=1e-6)
    terminated = False
    while not terminated:
        _, reward, terminated, truncated, info = single.step(actions[1])
        _, rewards, terminations, _, vector_infos = vector.step(actions)
        _, sb3_rewards, dones, sb3_infos = sb3_env.step(actions)
        assert (terminations[1], dones[1], truncated) == (terminated, terminated, False)
        assert [rewards[1], sb3_rewards[1]] == pytest.approx([reward, reward])
    assert info["utility"] == reward
    assert list(json.loads(json.dumps(info))["agreements"][0]) == ["issue1", "issue2", "issue3"]
    assert info["agreements"] == sb3_infos[1]["agreements"] == vector_infos["agreements"][1]


def test_adapters_report_the_end_of_a_truncating_market_as_a_truncation(monkeypatch):
    monkeypatch.setattr(OneToManyMarket, "ends_by_truncation", True)
    options, withdraw = OPTIONS | {"action": "tactic"}, np.ones((1, 2), int)
    single, vector = gymnasium.make(ENV_ID, **options), gymnasium.make_vec(ENV_ID, 1, **options)
    sb3_env = negenv.make_market_sb3_env("one_to_many", **options)
    for env in (single, vector, sb3_env):
        env.reset()
    assert sb3_env.action_masks().shape == (1, 14)
    assert single.step(withdraw[0])[2:4] == vector.step(withdraw)[2:4] == (False, True)
    assert sb3_env.step(withdraw)[3][0]["TimeLimit.truncated"]


def test_bilateral_features_of_the_adapters_are_rejected():
    with pytest.raises(NegenvError, match="unsupported reset option 'seat'"):
        create_env(1).reset(options={"seat": "first"})
    with pytest.raises(NegenvError, match="a market has several"):
        gymnasium.make_vec(ENV_ID, render_mode="ansi", **OPTIONS)
    with pytest.raises(NegenvError, match="Did you mean 'one_to_many'"):
        negenv.MarketBatchedEnv("one-to-many")


@pytest.mark.parametrize("mode", ["concurrent", "sequential"])
def test_step_has_no_host_synchronization_and_creates_no_cpu_tensor(mode):
    env = create_env(3, "meta", mode=mode, services=2, opponents="boulware")
    action = torch.zeros(3, *env.single_action_space.shape, device="meta")
    env.set_rng_keys(torch.zeros(2, 3, dtype=torch.int32))
    with DeviceRecorder() as recorder:
        env.step(action)
    assert recorder.devices == {"meta"}


def test_dense_reset_equals_sparse_reset():
    env, rng = create_env(32, services=2, rounds=(2, 3)), np.random.default_rng(0)
    env.reset(seed=0)
    for _ in range(2):
        _, done, _ = env.step_without_reset(sample_actions(env, rng))
    assert 0 < done.sum() < 32
    state, observation = tree_map(torch.clone, env._dynamics.reset_dense(env._state, done.float()))
    torch.testing.assert_close(env.reset_envs(done), observation)
    torch.testing.assert_close(tree_leaves(env._state), tree_leaves(state))


@needs_compiler
@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, OPTIONS | {"mode": "sequential", "services": 2}], ids=["default", "sequential"]
)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_compiled_market_equals_the_eager_one(device, options):
    # On a CPU, these are several tiles. Rounding can change a rare bid, and all that follows it.
    num_envs, options = 520, options | {"rounds": (3, 8), "seat": "random"}
    eager = negenv.MarketBatchedEnv("one_to_many", num_envs, compile=False, **options)
    compiled = negenv.MarketBatchedEnv("one_to_many", num_envs, device, compile=True, **options)
    rng, is_equal = np.random.default_rng(0), torch.ones(num_envs, dtype=torch.bool)
    eager.reset(seed=0)
    compiled.reset(seed=0)
    for _ in range(12):
        actions = sample_actions(eager, rng)
        *expected, expected_info = eager.step(actions)
        *actual, info = compiled.step(actions.to(device))
        pairs = zip((*actual, *info.values()), (*expected, *expected_info.values()), strict=True)
        for tensor, expected_tensor in pairs:
            is_close = torch.isclose(tensor.cpu().float(), expected_tensor.float(), atol=1e-3, equal_nan=True)
            is_equal &= is_close.reshape(num_envs, -1).all(1)
    assert compiled.compiled
    assert is_equal.float().mean() > 0.97

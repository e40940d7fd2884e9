"""`Provider` through Gymnasium and SB3, and on other devices and executors."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_sb3_env

import negenv
from tests.envs.test_devices import DeviceRecorder
from tests.market.provider.support import ENV_ID, SMALL_OPTIONS, create_env, sample_actions
from tests.support import needs_compiler

ONE_HOUR = SMALL_OPTIONS | {"horizon": 1}


@pytest.mark.filterwarnings("error")
def test_env_passes_the_checkers():
    env = gymnasium.make(ENV_ID, **ONE_HOUR).unwrapped
    check_env(env)
    check_sb3_env(env)
    assert len(env.observation_names) == env.observation_space.shape[0]


def test_single_vector_and_sb3_envs_play_the_same_episode_until_its_truncation():
    actions = np.float32([[0.5, 1, -1, 1]] * 2)
    single, vector = gymnasium.make(ENV_ID, **ONE_HOUR), gymnasium.make_vec(ENV_ID, 2, **ONE_HOUR)
    sb3_env = negenv.make_market_sb3_env("provider", 2, **ONE_HOUR)
    single.reset(seed=5)
    vector.reset(seed=4)
    sb3_env.seed(4)
    sb3_env.reset()
    for step in range(1, 6):
        observation, reward, terminated, truncated, info = single.step(actions[1])
        _, rewards, terminations, truncations, _ = vector.step(actions)
        _, sb3_rewards, dones, sb3_infos = sb3_env.step(actions)
        assert [rewards[1], sb3_rewards[1]] == pytest.approx([reward, reward])
        assert truncated == truncations[1] == dones[1] == (step == 5)
        assert not terminated
        assert not terminations.any()
    assert sb3_infos[1]["TimeLimit.truncated"]
    np.testing.assert_allclose(sb3_infos[1]["terminal_observation"], observation, atol=1e-6)
    assert info["utility"] == pytest.approx(sb3_infos[1]["utility"])
    assert info["revenue"] > 0


def test_arrivals_follow_the_trace(tmp_path):
    (tmp_path / "demand.csv").write_text("arrivals\n0\n2\n")
    env = create_env(64, trace=tmp_path / "demand.csv", arrival_rate=None, steps_per_hour=2)
    env.reset(seed=0)
    env.step(torch.zeros(64, 4))
    assert 0 < env.episode.first_hour.sum() < 64
    assert torch.equal(env.episode.totals.arrivals, 1 + env.episode.first_hour)


def test_step_has_no_host_synchronization_and_creates_no_cpu_tensor():
    env = create_env(3, "meta")
    action = torch.zeros(3, 4, device="meta")
    env.set_rng_keys(torch.zeros(2, 3, dtype=torch.int32))
    with DeviceRecorder() as recorder:
        env.step(action)
    assert recorder.devices == {"meta"}


@needs_compiler
@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_compiled_env_equals_the_eager_one(device):
    # On a CPU, 600 environments are two tiles. Rounding can change a rare bid, and all that follows it.
    eager = negenv.MarketBatchedEnv("provider", 600, compile=False, horizon=2)
    compiled = negenv.MarketBatchedEnv("provider", 600, device, compile=True, horizon=2)
    rng, is_equal = np.random.default_rng(0), torch.ones(600, dtype=torch.bool)
    torch.testing.assert_close(compiled.reset(seed=0).cpu(), eager.reset(seed=0), atol=1e-4, rtol=0)
    for _ in range(40):  # past an autoreset
        actions = sample_actions(600, rng)
        *expected, expected_info = eager.step(actions)
        *actual, info = compiled.step(actions.to(device))
        pairs = zip((*actual, *info.values()), (*expected, *expected_info.values()), strict=True)
        for tensor, expected_tensor in pairs:
            is_close = torch.isclose(tensor.cpu().float(), expected_tensor.float(), atol=1e-3)
            is_equal &= is_close.view(600, -1).all(1)
    assert compiled.compiled
    assert is_equal.float().mean() > 0.97

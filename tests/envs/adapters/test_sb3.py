import gc
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import negenv
from negenv import NegenvError
from negenv.envs.adapters.sb3 import NegotiationVecEnv
from tests.support import ACTION_MODES, ENV_ID

PPO_OPTIONS = {"n_steps": 8, "batch_size": 32, "n_epochs": 1, "seed": 0, "device": "cpu"}


@pytest.mark.parametrize("scenario", ["random", "cloud_vm"])
@pytest.mark.parametrize("action", ACTION_MODES)
def test_check_env(action, scenario):
    with warnings.catch_warnings(action="error"):
        check_env(gymnasium.make(ENV_ID, action=action, scenario=scenario).unwrapped)


def test_native_vec_env_equals_dummy_vec_env():
    native = negenv.make_sb3_env(3, rounds=(2, 6))
    reference = DummyVecEnv([lambda: gymnasium.make(ENV_ID, rounds=(2, 6))] * 3)
    assert native.seed(4) == reference.seed(4)
    assert np.allclose(native.reset(), reference.reset(), atol=1e-6)
    for actions in np.random.default_rng(0).uniform(-1, 1, (20, 3, 4)).astype(np.float32):
        *outputs, infos = native.step(actions)
        *expected_outputs, expected_infos = reference.step(actions)
        assert all(
            np.allclose(actual, expected, atol=1e-6)
            for actual, expected in zip(outputs, expected_outputs, strict=True)
        )
        for env_index in np.flatnonzero(outputs[2]):
            assert np.allclose(
                infos[env_index]["terminal_observation"],
                expected_infos[env_index]["terminal_observation"],
                atol=1e-6,
            )
            assert (infos[env_index]["ending"], infos[env_index]["TimeLimit.truncated"]) == (
                expected_infos[env_index]["ending"],
                False,
            )


def test_step_does_not_overwrite_the_previous_observation():
    env = negenv.make_sb3_env(8, rounds=2)
    observation = env.reset()
    for _ in range(4):
        snapshot = observation.copy()
        next_observation, *_ = env.step(np.zeros((8, 4)))
        assert np.array_equal(observation, snapshot)
        observation = next_observation


def test_seed_takes_effect_at_the_next_reset():
    reseeded, unchanged = negenv.make_sb3_env(4), negenv.make_sb3_env(4)
    for env in (reseeded, unchanged):
        env.seed(0)
        first = env.reset()
    reseeded.seed(0)
    assert np.array_equal(reseeded.step(np.zeros((4, 4)))[0], unchanged.step(np.zeros((4, 4)))[0])
    assert np.array_equal(reseeded.reset(), first)
    assert not np.array_equal(unchanged.reset(), first)


def test_unknown_attributes_raise():
    env = negenv.make_sb3_env(2)
    assert env.get_attr("render_mode") == [None, None]
    assert not env.has_attr("nonsense")
    with pytest.raises(AttributeError):
        env.get_attr("nonsense")


@pytest.mark.parametrize("scenario", ["random", "cloud_vm"])
@pytest.mark.parametrize("action", ACTION_MODES)
def test_saved_policy_predicts_the_same_actions_as_its_model(action, scenario):
    env = negenv.make_sb3_env(16, action=action, scenario=scenario)
    model = PPO("MlpPolicy", env, **PPO_OPTIONS).learn(128)
    negenv.save_policy(model, "policy")
    observation = env.reset()
    expected = model.predict(observation, deterministic=True)[0]
    assert np.allclose(negenv.load_agent("policy").predict(observation), expected, atol=1e-6)


@pytest.mark.parametrize("action", ["tactic", "offer"])
def test_maskable_ppo_takes_no_invalid_actions(action):
    env = negenv.make_sb3_env(16, action=action, reservations=(0, 0.9), seat="first")
    corrections = []
    env.step_callbacks.append(lambda done, info: corrections.append(int(info["corrections"].sum())))
    MaskablePPO("MlpPolicy", env, **PPO_OPTIONS).learn(256)
    assert sum(corrections) == 0
    PPO("MlpPolicy", env, **PPO_OPTIONS).learn(256)
    assert sum(corrections) > 0


@pytest.mark.parametrize(("algorithm", "ending"), [(MaskablePPO, "withdrawal"), (PPO, "timeout")])
def test_saved_maskable_policy_applies_masks(algorithm, ending):
    model = algorithm("MlpPolicy", negenv.make_sb3_env(4, action="tactic"), **PPO_OPTIONS)
    model.policy.action_net.bias.data[:2] += model.policy.action_net.bias.new_tensor([20, 10])
    negenv.save_policy(model, "policy")
    assert negenv.negotiate("policy", "hardliner", scenario="cloud_vm").ending == ending


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda env: env.set_options({"clock": 5}), "unsupported reset option 'clock'"),
        (lambda env: VecNormalize(env).set_options([{}, {"clock": 5}]), "unsupported reset option"),
        (lambda env: env.seed(-1), "seed should be"),
        (lambda env: env.get_attr("render_mode", indices=2), "indices should be"),
        (lambda env: env.env_is_wrapped(gymnasium.Wrapper, indices=[0, 5]), "indices should be"),
        (lambda env: env.env_method("action_masks", [0]), "takes no arguments"),
        (lambda env: env.render("rgb_array"), "render_mode='ansi'"),
        (lambda env: env.get_images(), "render_mode='ansi'"),
    ],
)
def test_arguments_that_cannot_be_applied_raise(call, message):
    env = negenv.make_sb3_env(2, scenario="price_only", opponents="linear", render_mode="ansi")
    with pytest.raises(NegenvError, match=message):
        call(env)


def test_empty_options_indices_and_pickled_infos():
    env = negenv.make_sb3_env(3, scenario="dsl", opponents="conceder", action="tactic", rounds=2)
    for options in (None, {}, [{}, {}, {}]):
        env.set_options(options)
    env.seed(0)
    env.reset()
    masks = env.env_method("action_masks", indices=[-1, np.int64(0)])
    assert np.array_equal(masks, env.action_masks()[[2, 0]])
    agreements = [info.get("agreement") for _ in range(2) for info in env.step(np.zeros(3))[3]]
    assert any(agreements)
    assert pickle.loads(pickle.dumps(agreements)) == agreements


def test_privileged_observation_is_returned_only_by_step_tensors():
    config = negenv.BatchedEnv(scenario="price_only", opponents="linear", rounds=2).config
    batch = negenv.BatchedEnv.from_config(config._replace(use_asymmetric_critic=True), 2, "cpu", False)
    env = NegotiationVecEnv(batch)
    observations = list(env.reset())
    for _ in range(2):
        step_observations, _, _, infos = env.step(np.zeros((2, 4)))
        observations += [*step_observations, *(info["terminal_observation"] for info in infos if info)]
    assert len(observations) > 6
    assert all(observation in env.observation_space for observation in observations)
    critic_observations, *_ = env.step_tensors(np.zeros((2, 4)))
    assert critic_observations.shape[1] > env.observation_space.shape[0]


def test_interrupted_step_restores_the_garbage_collector(monkeypatch):
    disable = gc.disable

    def disable_and_interrupt():
        disable()
        raise KeyboardInterrupt

    env = negenv.make_sb3_env(2, scenario="price_only", opponents="linear")
    env.reset()
    monkeypatch.setattr(gc, "disable", disable_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        env.step(np.zeros((2, 4)))
    assert gc.isenabled()

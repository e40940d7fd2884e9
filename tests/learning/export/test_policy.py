"""`save_policy` writes a policy that acts as its model does, or raises and writes nothing."""

import pickle
import random
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces, wrappers
from sb3_contrib import ARS, QRDQN, TQC, TRPO, CrossQ, MaskablePPO, RecurrentPPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecCheckNan,
    VecEnv,
    VecFrameStack,
    VecNormalize,
)
from torch import nn

import negenv
from negenv import NegenvError
from tests.support import ENV_ID

ENV_OPTIONS = {"scenario": "price_only", "opponents": "linear", "rounds": 5, "compile": False}
ACTION_SPACE = spaces.Box(-1, 1, (4,), np.float32)
OBSERVATIONS = np.random.default_rng(1).uniform(-1, 1, (64, 36)).astype(np.float32)


def make_env(**options):
    return gymnasium.make(ENV_ID, **ENV_OPTIONS | options)


def make_vec_env(**options):
    return negenv.make_sb3_env(2, **ENV_OPTIONS | options)


def make_model(env, algorithm=PPO, policy=None, use_sde=False, **policy_kwargs):
    """With random weights, since the initial ones give almost the same action for every observation."""
    arguments = {"use_sde": True} if use_sde else {}
    if algorithm in (SAC, TQC, CrossQ, DDPG, DQN, QRDQN):
        arguments["buffer_size"] = 8
    elif algorithm not in (ARS, A2C):
        arguments |= {"n_steps": 8, "batch_size": 8}
    if algorithm is RecurrentPPO:
        policy = "MlpLstmPolicy"
        policy_kwargs["lstm_hidden_size"] = 8
    if policy != "LinearPolicy":
        policy_kwargs["net_arch"] = [8, 8]
    model = algorithm(
        policy or "MlpPolicy", env, policy_kwargs=policy_kwargs, seed=0, device="cpu", **arguments
    )
    for parameter in model.policy.parameters():
        nn.init.normal_(parameter, std=0.3)
    return model


def assert_saved_policy_matches(model, preprocess=np.copy):
    negenv.save_policy(model, "policy")
    expected = model.predict(preprocess(OBSERVATIONS), deterministic=True)[0]
    assert np.allclose(negenv.load_agent("policy").predict(OBSERVATIONS), expected, atol=1e-5)


def assert_rejected(model, message):
    with pytest.raises(NegenvError, match=message):
        negenv.save_policy(model, "policy")
    assert not Path("policy").exists()


class FunctionExtractor(BaseFeaturesExtractor):
    def __init__(self, space, make_function):
        super().__init__(space, space.shape[0])
        self.function = make_function()

    def forward(self, observations):
        return self.function(observations)


class ScaledPolicy(ActorCriticPolicy):
    def _predict(self, observation, deterministic=False):
        return 0.99 * super()._predict(observation, deterministic)


class NoWithdrawalPPO(PPO):
    def predict(self, *args, **kwargs):
        actions, state = super().predict(*args, **kwargs)
        return np.where(actions == 1, 2, actions), state


class LoggingWrapper(gymnasium.Wrapper):
    """Changes only the reward. Reads the scenario, samples from the global RNGs and holds an open file."""

    def __init__(self, env, file):
        super().__init__(env)
        self.file, self.rewards = file, []

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        reward += 1e-3 * (random.random() + np.random.random() + torch.rand(()).item())
        self.rewards.append(reward)
        if terminated:
            self.file.write(f"{self.unwrapped.scenario.name} {info['ending']}\n")
        return observation, reward, terminated, truncated, info


class LateActionOverride(gymnasium.Wrapper):
    def reset(self, **arguments):
        self.step_count = 0
        return self.env.reset(**arguments)

    def step(self, action):
        self.step_count += 1
        return self.env.step(np.ones(4) if self.step_count > 90 else action)


class GymnasiumAdapter(VecEnv):
    """A user's own adapter for a Gymnasium vector env."""

    close = set_attr = env_method = env_is_wrapped = None

    def __init__(self, vector_env):
        self.vector_env = vector_env
        super().__init__(2, vector_env.single_observation_space, vector_env.single_action_space)

    def get_attr(self, name, indices=None):
        return [getattr(self.vector_env.unwrapped, name)] * 2

    def reset(self):
        return self.vector_env.reset(seed=self._seeds)[0]

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        observations, rewards, terminated, *_ = self.vector_env.step(self.actions)
        return observations, rewards, terminated, [{}, {}]


def make_adapted_env(wrap):
    return GymnasiumAdapter(wrap(gymnasium.make_vec(ENV_ID, 2, **ENV_OPTIONS)))


def make_subprocess_env(wrap):
    return SubprocVecEnv([make_env, lambda: wrap(make_env())], start_method="fork")


@pytest.mark.parametrize(
    ("algorithm", "action", "arguments"),
    [
        (PPO, "concession", {"use_sde": True}),
        (PPO, "concession", {"use_sde": True, "squash_output": True}),
        (PPO, "tactic", {"share_features_extractor": False, "activation_fn": nn.ReLU}),
        (A2C, "concession", {}),
        (TRPO, "tactic", {}),
        (SAC, "concession", {}),
        (TQC, "concession", {}),
        (DDPG, "concession", {}),
        (DQN, "tactic", {}),
        (QRDQN, "tactic", {"n_quantiles": 5}),
        (ARS, "concession", {}),
        (ARS, "tactic", {"policy": "LinearPolicy"}),
        (CrossQ, "concession", {"batch_norm": False}),
    ],
)
def test_supported_model_is_saved(algorithm, action, arguments):
    assert_saved_policy_matches(make_model(make_vec_env(action=action), algorithm, **arguments))


@pytest.mark.parametrize(
    ("algorithm", "action", "arguments", "message"),
    [
        (PPO, "concession", {"activation_fn": nn.GELU}, "layers are Linear, GELU"),
        (SAC, "concession", {"use_sde": True}, "Hardtanh"),
        (CrossQ, "concession", {}, "BatchRenorm1d"),
        (RecurrentPPO, "concession", {"n_lstm_layers": 2}, "n_lstm_layers=2"),
        (PPO, "concession", {"policy": ScaledPolicy}, "PPO.predict with ScaledPolicy"),
        (NoWithdrawalPPO, "tactic", {}, "NoWithdrawalPPO.predict"),
    ],
)
def test_unsupported_model_is_rejected(algorithm, action, arguments, message):
    model = make_model(make_vec_env(action=action), algorithm, **arguments)
    if algorithm is NoWithdrawalPPO:
        model.policy.action_net.bias.data[1] += 1
    assert_rejected(model, message)


@pytest.mark.parametrize("algorithm", [PPO, SAC])
@pytest.mark.parametrize("make_function", [lambda: nn.Linear(36, 36), lambda: nn.Hardtanh(-1, 0.999)])
def test_features_extractor_is_rejected(algorithm, make_function):
    model = make_model(
        make_vec_env(),
        algorithm,
        features_extractor_class=FunctionExtractor,
        features_extractor_kwargs={"make_function": make_function},
    )
    assert_rejected(model, "features extractor FunctionExtractor")


def test_non_models_missing_envs_and_nan_weights_are_rejected():
    model = make_model(make_vec_env())
    for not_a_model in (None, "model.zip", PPO, model.policy):
        assert_rejected(not_a_model, "should be a Stable-Baselines3 model")
    assert_rejected(make_model("CartPole-v1"), "needs its negenv environment")
    model.save("model.zip")
    assert_rejected(PPO.load("model.zip", device="cpu"), "pass `env` when you load it")
    model.policy.action_net.bias.data[0] = torch.nan
    assert_rejected(model, "NaN")
    assert_saved_policy_matches(PPO.load("model.zip", make_env(), device="cpu"))


@pytest.mark.parametrize(
    "make_wrapped_env",
    [
        lambda: wrappers.NormalizeReward(wrappers.TimeLimit(make_env(), 3)),
        lambda: wrappers.RescaleAction(
            wrappers.FlattenObservation(make_env()), np.float32(-1), np.float32(1)
        ),
        lambda: wrappers.TransformAction(make_env(), lambda a: a.clip(-1, 1), spaces.Box(-9, 9, (4,))),
        lambda: DummyVecEnv([lambda: wrappers.FlattenObservation(make_env()), make_env]),
        lambda: VecCheckNan(VecNormalize(make_vec_env(render_mode="ansi"), norm_obs=False)),
        lambda: make_adapted_env(wrappers.vector.NormalizeReward),
    ],
)
def test_wrappers_that_keep_observations_and_actions_are_accepted(make_wrapped_env):
    model = make_model(make_wrapped_env())
    model.policy.action_space = ACTION_SPACE  # so that `predict` clips as the environment does
    assert_saved_policy_matches(model)


@pytest.mark.parametrize(
    ("make_wrapped_env", "message"),
    [
        (lambda: wrappers.NormalizeObservation(make_env()), "`update_running_mean` to False"),
        (lambda: VecNormalize(make_vec_env()), "unnormalised.*`training` to False"),
        (lambda: VecNormalize(make_vec_env(), training=False, clip_obs=0.5), "clip_obs=0.5"),
        (lambda: VecFrameStack(make_vec_env(), 2), "VecFrameStack changes the observations"),
        (lambda: wrappers.DelayObservation(make_env(), 1), "DelayObservation changes the observations"),
        (
            lambda: wrappers.TransformObservation(make_env(), lambda x: x.round(3), None),
            "changes the observations",
        ),
        (lambda: wrappers.RescaleAction(make_env(), np.float32(0), np.float32(1)), "the action space"),
        (lambda: wrappers.RescaleAction(make_env(), np.float32(-2), np.float32(2)), "changes the actions"),
        (lambda: wrappers.StickyAction(make_env(action="tactic"), 0.01), "StickyAction changes the actions"),
        (lambda: wrappers.RepeatAction(make_env(), 2), "number of environment steps"),
        (lambda: LateActionOverride(make_env()), "LateActionOverride changes the actions"),
        (
            lambda: DummyVecEnv([make_env, lambda: wrappers.TransformAction(make_env(), np.abs, None)]),
            "TransformAction changes the actions",
        ),
        (
            lambda: make_adapted_env(lambda env: wrappers.vector.TransformObservation(env, np.negative)),
            "TransformObservation changes the observations",
        ),
    ],
)
def test_wrappers_that_change_observations_or_actions_are_rejected(make_wrapped_env, message):
    assert_rejected(make_model(make_wrapped_env()), message)


def test_method_replaced_on_an_instance_is_rejected():
    env = make_env()
    original_step = env.step
    env.step = lambda action: original_step(-action)
    assert_rejected(make_model(env), "`step` was replaced")


def test_action_masks_must_be_the_environments_own():
    def make_masked_model(allowed):
        env = ActionMasker(make_env(action="tactic"), lambda env: env.unwrapped.action_masks() & allowed)
        return make_model(env, MaskablePPO)

    assert_rejected(make_masked_model(np.arange(7) != 1), "ActionMasker changes the action masks")
    assert_saved_policy_matches(make_masked_model(True))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_wrappers_in_subprocesses_are_checked():
    env = make_subprocess_env(lambda env: wrappers.TransformObservation(env, lambda x: -x, None))
    assert_rejected(make_model(env), "TransformObservation changes the observations")
    assert env.reset().shape == (2, 36)
    env.close()

    env = make_subprocess_env(lambda env: Monitor(wrappers.NormalizeReward(env), "monitor.csv"))
    assert_rejected(make_model(VecFrameStack(env, 2)), "VecFrameStack changes the observations")
    model = make_model(VecCheckNan(env))
    assert_saved_policy_matches(model)
    env.close()
    with pytest.raises(NegenvError, match="SubprocVecEnv is closed"):
        negenv.save_policy(model, "policy")


def set_random_statistics(wrapper):
    rng = np.random.default_rng(0)
    wrapper.obs_rms.mean, wrapper.obs_rms.var = rng.uniform(-1, 1, 36), rng.uniform(0.1, 1, 36)
    return wrapper


def test_frozen_normalization_is_folded_into_the_weights():
    vec_env = set_random_statistics(VecNormalize(make_vec_env(), training=False))
    assert_saved_policy_matches(make_model(vec_env), vec_env.normalize_obs)
    env = set_random_statistics(wrappers.NormalizeObservation(make_env()))
    env.update_running_mean = False
    assert_saved_policy_matches(make_model(env), env.observation)


@pytest.mark.parametrize("arguments", [{}, {"shared_lstm": True, "enable_critic_lstm": False}])
def test_recurrent_policy_with_normalization_is_saved(arguments):
    env = set_random_statistics(VecNormalize(make_vec_env(), training=False))
    model = make_model(env, RecurrentPPO, **arguments)
    negenv.save_policy(model, "policy")
    network = negenv.load_agent("policy").network
    model_state, state = None, torch.zeros(8, network.state_size)
    for observations in OBSERVATIONS.reshape(8, 8, 36):
        expected, model_state = model.predict(
            env.normalize_obs(observations), model_state, deterministic=True
        )
        outputs, state = network(torch.from_numpy(observations), state)
        assert np.allclose(outputs.clamp(-1, 1), expected, atol=1e-5)


def test_saving_from_a_callback_does_not_change_training():
    def train(name, is_saving):
        def on_step(local_variables, _):
            if is_saving and local_variables["self"].num_timesteps == 5:
                negenv.save_policy(local_variables["self"], "policy")
            return True

        with Path(f"{name}.log").open("w") as file:
            wrapper = LoggingWrapper(make_env(), file)
            env = VecNormalize(DummyVecEnv([lambda: Monitor(wrapper, name)]), norm_obs=False)
            model = make_model(env).learn(16, ConvertCallback(on_step))
        env.close()
        return (
            nn.utils.parameters_to_vector(model.policy.parameters()).tolist(),
            pickle.dumps(env.ret_rms),
            wrapper.rewards,
            Path(f"{name}.log").read_text(),
            len(Path(f"{name}.monitor.csv").read_text().splitlines()),
        )

    assert train("saving", is_saving=True) == train("plain", is_saving=False)
    assert Path("policy/policy.json").exists()


def test_saving_keeps_the_training_mode_and_calls_no_step_callback():
    env, calls = make_vec_env(), []
    env.step_callbacks.append(lambda *arguments: calls.append(arguments))
    model = make_model(VecCheckNan(env))
    model.policy.train()
    negenv.save_policy(model, "policy")
    assert all(module.training for module in model.policy.modules())
    assert not calls

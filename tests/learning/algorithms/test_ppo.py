"""`TensorPPO` compared with stock PPO."""

import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger

import negenv
from negenv.compiler.inductor import sharded
from negenv.compiler.settings import UncompiledWarning
from negenv.learning.algorithms import compilation, gradients
from negenv.learning.algorithms.networks import ActorCritic
from negenv.learning.algorithms.ppo import TensorPPO
from tests.support import needs_compiler

NUM_ENVS = 16
N_STEPS = 12
HYPERPARAMETERS = {
    "n_steps": N_STEPS,
    "batch_size": NUM_ENVS * N_STEPS,
    "n_epochs": 3,
    "learning_rate": 0.01,
    "ent_coef": 0.02,
    "gamma": 0.97,
    "seed": 0,
}


def create_model(algorithm_class, action):
    env = negenv.make_sb3_env(NUM_ENVS, action=action, rounds=(2, 9), opponents="linear")
    model = algorithm_class("MlpPolicy", env, device="cpu", **HYPERPARAMETERS)
    model.set_logger(Logger(None, []))
    return model


def compile_only_networks(model):
    """The env stays eager, since compiling it takes much longer."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(type(model.env.batched_env), "compiled", True)
        model._setup_tensors(model.env)


@torch.no_grad()
def fill_rollout_buffer(model, samples, step_outputs):
    observations = samples.observations.unflatten(0, (N_STEPS, NUM_ENVS))
    actions = samples.actions.unflatten(0, (N_STEPS, NUM_ENVS))
    episode_starts = np.ones(NUM_ENVS)
    for observation, action, (_, rewards, dones) in zip(observations, actions, step_outputs, strict=True):
        values, log_probs, _ = model.policy.evaluate_actions(observation, action)
        model.rollout_buffer.add(
            observation.numpy(), action.numpy(), rewards.numpy(), episode_starts, values, log_probs
        )
        episode_starts = dones.numpy()
    last_observation, _, _ = step_outputs[-1]
    last_values = model.policy.predict_values(last_observation)
    model.rollout_buffer.compute_returns_and_advantage(last_values, episode_starts)


@pytest.mark.parametrize("action", ["concession", "tactic", "offer"])
@pytest.mark.parametrize(
    "is_compiled", [False, pytest.param(True, marks=needs_compiler)], ids=["eager", "compiled"]
)
def test_update_equals_that_of_stock_ppo_on_the_same_rollout(action, is_compiled, monkeypatch):
    model, stock_model = create_model(TensorPPO, action), create_model(PPO, action)
    step_outputs = []
    step_tensors = model.env.step_tensors

    def record_step(actions):
        step_outputs.append(step_tensors(actions))
        return step_outputs[-1]

    monkeypatch.setattr(model.env, step_tensors.__name__, record_step)
    if is_compiled:
        monkeypatch.setattr(compilation, "_count_shards", lambda batch_size: 2)
        compile_only_networks(model)
    model.learn(NUM_ENVS * N_STEPS)
    assert isinstance(model._gradients, gradients.CompiledGradients) == is_compiled

    fill_rollout_buffer(stock_model, model._samples, step_outputs)
    assert np.allclose(model._samples.advantages, stock_model.rollout_buffer.advantages.flatten(), atol=1e-5)

    initial_weights = stock_model.policy.parameters_to_vector()
    stock_model._current_progress_remaining = 0
    stock_model.train()
    expected_update = stock_model.policy.parameters_to_vector() - initial_weights
    actual_update = model.policy.parameters_to_vector() - initial_weights
    assert np.linalg.norm(actual_update - expected_update) < 0.01 * np.linalg.norm(expected_update)
    for name in ("train/value_loss", "train/entropy_loss", "train/clip_fraction", "train/explained_variance"):
        expected = stock_model.logger.name_to_value[name]
        assert model.logger.name_to_value[name] == pytest.approx(expected, abs=1e-3)


def raise_compiler_error(*args):
    raise RuntimeError("the compiler crashed")


@pytest.mark.parametrize(
    "create_function",
    [raise_compiler_error, lambda *args: raise_compiler_error],
    ids=["tracing", "first call"],
)
def test_failed_compilation_warns_once_for_each_function_and_gives_the_eager_update(
    create_function, monkeypatch
):
    expected = create_model(TensorPPO, "concession").learn(1).policy.parameters_to_vector()
    model = create_model(TensorPPO, "concession")
    monkeypatch.setattr(sharded, "ShardedFunction", create_function)
    with pytest.warns(UncompiledWarning, match="RuntimeError: the compiler crashed") as warnings:  # noqa: PT031
        compile_only_networks(model)
        model.learn(1)
    assert len(warnings) == 2
    assert np.array_equal(model.policy.parameters_to_vector(), expected)


def test_discrete_actions_are_sampled_with_the_policy_probabilities():
    probabilities = torch.tensor([0.05, 0.1, 0.15, 0.2, 0.5, 0, 0])
    network = ActorCritic(create_model(TensorPPO, "tactic").policy)
    noise = torch.empty(40_000, 7)
    network.sample_noise_(noise)
    actions = network.select_actions(probabilities.log().expand_as(noise), noise)
    assert torch.allclose(actions.bincount(minlength=7) / 40_000, probabilities, atol=0.01)


@torch.no_grad()
def test_continuous_actions_are_sampled_with_the_policy_standard_deviations():
    network = ActorCritic(create_model(TensorPPO, "concession").policy)
    means, standard_deviations = torch.tensor([-0.5, 0, 0.2, 1]), torch.tensor([0.1, 0.3, 0.5, 1])
    network.policy.log_std.copy_(standard_deviations.log())
    noise = torch.empty(40_000, 4)
    network.sample_noise_(noise)
    actions = network.select_actions(means.expand_as(noise), noise)
    assert torch.allclose(actions.mean(0), means, atol=0.02)
    assert torch.allclose(actions.std(0), standard_deviations, rtol=0.02)


@pytest.mark.parametrize("action", ["concession", "offer"])
def test_bfloat16_hidden_layers_approximate_the_float32_gradient(action):
    model = create_model(TensorPPO, action).learn(1)
    indices = torch.arange(NUM_ENVS * N_STEPS)
    model._gradients.compute(indices)
    expected = model._gradients.flat_buffer.clone()
    model._network._uses_bfloat16 = True
    model._gradients.compute(indices)
    actual = model._gradients.flat_buffer
    assert 0 < (actual - expected).norm() < 0.02 * expected.norm()

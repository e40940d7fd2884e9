"""When a `BatchedEnv` compiles, and that compiled and eager steps agree."""

import warnings
from contextlib import contextmanager

import numpy as np
import pytest
import torch

import negenv
from negenv.compiler import adaptive, settings
from negenv.compiler.inductor import build
from negenv.envs.batched import BatchedEnv
from negenv.kernel.random import make_keys
from tests.support import iterate_steps, needs_compiler, sample_actions, wait_until


@contextmanager
def hide_compiler():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("CXX", "/no/such/compiler")
        settings.can_compile.cache_clear()
        try:
            yield
        finally:
            settings.can_compile.cache_clear()


@pytest.mark.usefixtures("auto_compilation")
def test_auto_runs_eagerly_without_a_warning_if_there_is_no_compiler():
    with hide_compiler(), warnings.catch_warnings(action="error"):
        env = negenv.BatchedEnv(1024)
        env.reset(seed=0)
    assert not env.compiled


@needs_compiler
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_compiled_steps_equal_the_fallback_without_a_compiler(device):
    """A rounding difference can change a decision, after which that environment diverges permanently."""
    num_envs = 2048
    with hide_compiler(), pytest.warns(settings.UncompiledWarning, match="uncompiled"):
        fallback_env = negenv.BatchedEnv(num_envs, "cpu", compile=True)
    compiled_env = negenv.BatchedEnv(num_envs, device, compile=True)

    def compare_envs(actual, expected):
        return torch.isclose(actual.cpu().float(), expected.float(), atol=1e-4).view(num_envs, -1).all(1)

    rng = np.random.default_rng(0)
    snapshots = []
    is_equal = compare_envs(compiled_env.reset(seed=0), fallback_env.reset(seed=0))
    for _ in range(60):
        actions = sample_actions(fallback_env, rng)
        *expected_outputs, _ = fallback_env.step(actions)
        *outputs, info = compiled_env.step(actions)
        for actual, expected in zip(outputs, expected_outputs, strict=True):
            is_equal &= compare_envs(actual, expected)
        snapshots += [(tensor, tensor.clone()) for tensor in (*outputs, *info.values())]
    assert compiled_env.compiled
    assert not fallback_env.compiled
    assert is_equal.float().mean() > 0.99
    assert all(torch.allclose(tensor, snapshot, atol=0, equal_nan=True) for tensor, snapshot in snapshots)


@needs_compiler
@pytest.mark.usefixtures("auto_compilation")
def test_compilation_in_the_background_does_not_change_the_episodes(monkeypatch):
    """With 2 to 6 rounds, more environments terminate in a step than one sparse reset of a tile handles."""
    monkeypatch.setattr(adaptive, "DEFAULT_EAGER_CALL_COUNT", 4)
    monkeypatch.setattr(build, "has_entries", lambda group: False)
    options = {"opponents": ["linear", "flip_flop"], "rounds": (2, 6), "action": "tactic", "issues": 2}
    config = negenv.BatchedEnv(**options).config._replace(use_asymmetric_critic=True)
    env, eager_env = (BatchedEnv.from_config(config, 777, "cpu", compile) for compile in ("auto", False))

    is_equal = torch.ones(777, dtype=torch.bool)
    was_compiled = []
    steps = zip(iterate_steps(env, 12), iterate_steps(eager_env, 12), strict=True)
    for step_index, ((observations, *_), (expected_observations, *_)) in enumerate(steps):
        was_compiled.append(env.compiled)
        is_equal &= torch.isclose(observations, expected_observations, atol=1e-4).all(1)
        is_equal &= (env.action_masks() == eager_env.action_masks()).all(1)
        if step_index == 4:
            wait_until(lambda: env.action_masks() is not None and env.compiled)
    assert not was_compiled[0]
    assert all(was_compiled[5:])
    assert (~is_equal).sum() <= 3  # Rounding can break a tie differently.
    assert env.get_current_opponents() == eager_env.get_current_opponents()


@needs_compiler
@pytest.mark.usefixtures("auto_compilation")
@pytest.mark.parametrize("num_envs", [300, 1000, 5001])
def test_cached_code_serves_other_batch_sizes_from_the_first_step(num_envs, monkeypatch):
    list(iterate_steps(negenv.BatchedEnv(1024, compile=True), 1))
    monkeypatch.setattr(build.subprocess, "Popen", None)
    env = negenv.BatchedEnv(num_envs, rounds=(2, 9))
    eager_env = negenv.BatchedEnv(num_envs, compile=False, rounds=(2, 9))
    is_equal = torch.ones(num_envs, dtype=torch.bool)
    for (observations, *_), (expected, *_) in zip(
        iterate_steps(env, 6), iterate_steps(eager_env, 6), strict=True
    ):
        assert env.compiled
        is_equal &= torch.isclose(observations, expected, atol=1e-4).all(1)
    assert is_equal.float().mean() > 0.99


@needs_compiler
def test_reseeding_a_compiled_batch_changes_only_the_selected_envs():
    env = negenv.BatchedEnv(1024, compile=True)
    first, second = env.reset(seed=0), env.reset()
    env.reset(seed=0)
    env.reseed_envs([700], make_keys(torch.tensor([700]), "env", 0))
    second[700] = first[700]
    assert torch.equal(env.reset(), second)


@needs_compiler
def test_env_falls_back_to_eager_code_after_a_compilation_error(monkeypatch):
    def collect_observations(compile):
        env = negenv.BatchedEnv(40, compile=compile, scenario="price_only", opponents="linear", rounds=3)
        return torch.stack([observations for observations, *_ in iterate_steps(env, 5)])

    monkeypatch.delattr("negenv.compiler.inductor.tracing.trace")
    with pytest.warns(settings.UncompiledWarning, match="compilation failed with AttributeError"):
        observations = collect_observations(compile=True)
    assert torch.equal(observations, collect_observations(compile=False))

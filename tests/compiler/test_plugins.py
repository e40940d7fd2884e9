"""An environment runs eagerly if a trace would not reproduce an opponent's plugin."""

import random
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import torch

import negenv
from negenv.compiler import adaptive, settings
from negenv.compiler.inductor.plugins import PythonState
from negenv.strategies.parts import schedule
from tests.support import iterate_steps, needs_compiler

PRIVATE_RNG = np.random.default_rng(0)
CALL_COUNTS = [0]
LEVELS = {"target": 0.9}


def make_plugin_env(function, compile):
    schedule()(function)
    Path("plugin.yaml").write_text(f"schedule: {function.__name__}\ngenerator: uniform")
    return negenv.BatchedEnv(
        4, compile=compile, scenario="price_only", opponents="plugin.yaml", rounds=30, role=0, seat="second"
    )


def use_python_rng(turn):
    return turn.time * 0 + (0.5 if random.random() < 1e-9 else 1)


def use_private_rng(turn):
    return turn.time * 0 + (0.5 if PRIVATE_RNG.random() < 1e-9 else 1)


def use_new_rng(turn):
    return turn.time * 0 + np.random.default_rng().random()


def use_torch_rng(turn):
    return torch.rand_like(turn.time)


def count_calls(turn):
    CALL_COUNTS[0] += 1
    return turn.time * 0 + (0.5 if CALL_COUNTS[0] > 1000 else 1)


def branch_on_tensor(turn):
    return 1 - turn.time if turn.time.max() > 0.1 else 1 - turn.time / 2


def convert_to_list(turn):
    return torch.tensor([1 - time for time in turn.time.tolist()])


def convert_to_array(turn):
    return torch.from_numpy(1 - np.asarray(turn.time))


def read_global_level(turn):
    return torch.full_like(turn.time, LEVELS["target"])


@needs_compiler
@pytest.mark.parametrize(
    "function",
    [
        *(use_python_rng, use_private_rng, use_new_rng, use_torch_rng),
        *(count_calls, branch_on_tensor, convert_to_list, convert_to_array),
    ],
)
def test_untraceable_plugin_runs_eagerly(function):
    with pytest.warns(settings.UncompiledWarning, match="a plugin of the opponent 'plugin.yaml'"):
        env = make_plugin_env(function, compile=True)
    assert not env.compiled
    assert all(observations.isfinite().all() for observations, *_ in iterate_steps(env, 2))


@needs_compiler
@pytest.mark.usefixtures("auto_compilation")
def test_untraceable_plugin_keeps_running_when_compilation_is_due(monkeypatch):
    monkeypatch.setattr(adaptive, "DEFAULT_EAGER_CALL_COUNT", 2)
    expected_steps = list(iterate_steps(make_plugin_env(branch_on_tensor, compile=False), 4))
    with pytest.warns(settings.UncompiledWarning, match="cannot be traced"):
        steps = list(iterate_steps(make_plugin_env(branch_on_tensor, compile="auto"), 4))
    assert torch.equal(steps[-1][0], expected_steps[-1][0])


@needs_compiler
def test_plugin_reads_the_new_value_of_a_global_variable(monkeypatch):
    env = make_plugin_env(read_global_level, compile=True)
    assert env.compiled
    monkeypatch.setitem(LEVELS, "target", 0.7)
    with pytest.warns(settings.UncompiledWarning, match="has changed"):
        observations = env.reset(seed=0)
    assert torch.equal(observations, make_plugin_env(read_global_level, compile=False).reset(seed=0))


class LevelReader:
    def __call__(self, turn):
        return self.read_level(turn)

    def read_level(self, turn):
        return read_global_level(turn)

    @staticmethod
    def read_level_statically(turn):
        return read_global_level(turn)


USER_PACKAGE = ModuleType("user_package")
USER_PACKAGE.read_level = read_global_level
USER_PACKAGE.settings = ModuleType("user_package.settings")
USER_PACKAGE.settings.levels = (LEVELS,)


@pytest.mark.parametrize(
    "function",
    [
        pytest.param(partial(read_global_level), id="partial"),
        pytest.param(LevelReader(), id="callable_object"),
        pytest.param(LevelReader().read_level, id="bound_method"),
        pytest.param(lambda turn: LevelReader.read_level_statically(turn), id="static_method"),
        pytest.param(lambda turn: USER_PACKAGE.read_level(turn), id="module_function"),
        pytest.param(lambda turn: USER_PACKAGE.settings.levels[0]["target"], id="submodule_tuple"),
    ],
)
def test_change_of_an_indirectly_read_variable_is_detected(monkeypatch, function):
    state = PythonState([function])
    assert not state.has_changed()
    monkeypatch.setitem(LEVELS, "target", 0.7)
    assert state.has_changed()

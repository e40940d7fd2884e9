"""Traces, padding and tiles in many configurations. The traces are interpreted, not compiled."""

from functools import cache, partial

import pytest
import torch

import negenv
from negenv.compiler.inductor.build import Build
from negenv.compiler.inductor.lowering import build_eager_module
from negenv.compiler.inductor.programs import Program
from negenv.kernel.protocols.registry import PROTOCOLS
from tests.plugins import TargetBoulware
from tests.support import iterate_steps, make_random_policy, needs_compiler

STATEFUL_OPPONENTS = {"flip_flop": 1, "hard_headed": 3, "linear": 2}
MODEL_AGENT = negenv.make_agent(make_random_policy().predict)


@pytest.fixture(autouse=True)
def _interpret_traces(monkeypatch):
    get_module = cache(lambda program: build_eager_module(program._job))

    def bind_calls(program, item_index, thread_index):
        return [partial(get_module(program), *program.work_items[item_index])]

    monkeypatch.setattr(Build, "start", lambda build: None)
    monkeypatch.setattr(Program, "bind_calls", bind_calls)


@needs_compiler
@pytest.mark.parametrize(
    ("num_envs", "options"),
    [
        *((20, {"protocol": name, "scenario": "dsl", "opponents": "hard_headed"}) for name in PROTOCOLS),
        (1, {"scenario": "cloud_vm", "action": "offer"}),
        (20, {"scenario": "cloud_vm", "opponents": "linear", "monotonic_offers": True}),
        (2, {"scenario": "cloud_sla", "opponents": ["micro", "genetic"]}),
        (30, {"scenario": "cloud_vm", "opponents": "linear", "intermediary": "buy_first"}),
        (
            700,
            {"opponents": [{"agent": name, "weight": weight} for name, weight in STATEFUL_OPPONENTS.items()]},
        ),
        (1100, {"opponents": [make_random_policy(), "markov"], "issues": 2}),
        (40, {"observation": ["history", "pressure"], "reward": "shaped_payoff", "opponents": "linear"}),
        (
            30,
            {
                "scenario": ["cloud_vm", "dsl", "timeslot"],
                "scenario_weights": {"dsl": 3},
                "opponents": "linear",
            },
        ),
        (1, {"opponents": [TargetBoulware, "linear"]}),
        (40, {"opponents": [TargetBoulware, MODEL_AGENT, "linear"], "reward": "shaped_payoff"}),
        (600, {"opponents": ["linear", TargetBoulware, MODEL_AGENT], "issues": 2}),
    ],
)
def test_traced_steps_equal_eager_steps(num_envs, options):
    traced_env, eager_env = (
        negenv.BatchedEnv(num_envs, compile=compile, rounds=(4, 8), **options) for compile in (True, False)
    )
    for traced, eager in zip(iterate_steps(traced_env, 10), iterate_steps(eager_env, 10), strict=True):
        torch.testing.assert_close(traced, eager, atol=1e-4, rtol=0, equal_nan=True)
    assert traced_env.compiled
    assert traced_env.get_current_opponents() == eager_env.get_current_opponents()


@needs_compiler
def test_traced_two_party_steps_equal_eager_steps():
    envs = [negenv.TwoPartyBatchedEnv(100, compile=compile, rounds=(2, 4)) for compile in (True, False)]
    for traced, eager in zip(*(iterate_steps(env, 10) for env in envs), strict=True):
        torch.testing.assert_close(traced, eager, atol=1e-4, rtol=0, equal_nan=True)
        assert torch.equal(envs[0].current_role, envs[1].current_role)
    assert envs[0].compiled


@needs_compiler
def test_reset_options_apply_to_a_compiled_environment():
    envs = [
        negenv.BatchedEnv(300, compile=compile, opponents=["linear", "boulware"]) for compile in (True, False)
    ]
    for options in ({"rounds": 3}, {"opponent": "boulware"}):
        torch.testing.assert_close(*(env.reset(seed=0, options=options) for env in envs))
        torch.testing.assert_close(*(env.step(torch.zeros(300, 4))[0] for env in envs), atol=1e-4, rtol=0)
    assert envs[0].compiled


@needs_compiler
def test_nan_from_a_plugin_is_reported_after_a_compiled_step():
    @negenv.register_reward()
    def logarithm(result):
        return (result.payoff - 2).log()

    env = negenv.BatchedEnv(4, compile=True, reward="logarithm", rounds=2, opponents="linear")
    with pytest.raises(negenv.NegenvError, match="the reward 'logarithm' is NaN"):
        list(iterate_steps(env, 3))
    assert env.compiled

from contextlib import nullcontext

import numpy as np
import pytest

import negenv
from negenv import NegenvError
from negenv.agents.policy import Policy
from negenv.compiler.settings import UncompiledWarning
from negenv.kernel.protocols.registry import PROTOCOLS
from tests.envs.adapters.torch_settings import TORCH_SETTINGS
from tests.support import ACTION_MODES, needs_compiler

pettingzoo_test = pytest.importorskip("pettingzoo.test")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("action", ACTION_MODES)
def test_api_test_and_seed_test_pass(protocol, action):
    def make_env():
        return negenv.make_pettingzoo_env(
            scenario="dsl" if protocol.startswith("dsl") else "random", protocol=protocol, action=action
        )

    pettingzoo_test.api_test(make_env(), num_cycles=30)
    pettingzoo_test.seed_test(make_env, num_cycles=30)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("seat", ["first", "second"])
def test_constant_actions_match_a_negotiation_between_constant_policies(protocol, seat):
    options = {
        "scenario": "dsl",
        "protocol": protocol,
        "rounds": 8,
        "seat": seat,
        "private_deadline_chance": 0,
    }
    env = negenv.make_pettingzoo_env(render_mode="ansi", **options)
    codec = negenv.BatchedEnv(**options).codec
    actions = {
        "consumer": [0.1, 0, 0, 1, 0, 0.5][: codec.output_count],
        "provider": [-0.1, 0, 0, 1, 0, -1][: codec.output_count],
    }
    env.reset(seed=0)
    rewards = {}
    for agent in env.agent_iter():
        _, rewards[agent], terminated, _, info = env.last()
        if terminated:
            assert info["payoff"] == rewards[agent]
        env.step(None if terminated else np.float32(actions[agent]))
    expected = negenv.negotiate(
        *(Policy.constant(codec, action) for action in actions.values()), role=0, **options
    )
    assert (info["ending"], info["agreement"]) == ("deal", pytest.approx(expected.agreement, abs=1e-3))
    assert (rewards["consumer"], rewards["provider"]) == pytest.approx(expected.payoffs, abs=1e-5)
    assert env.render().splitlines()[1:] == str(expected).splitlines()[1:]


def test_opponents_option_and_nan_action_raise():
    with pytest.raises(NegenvError, match="opponents: this does not apply"):
        negenv.make_pettingzoo_env(opponents="linear")
    env = negenv.make_pettingzoo_env()
    env.reset()
    with pytest.raises(NegenvError, match="NaN"):
        env.step([np.nan] * 4)


def test_reset_takes_only_its_own_options():
    env = negenv.make_pettingzoo_env(scenario="price_only")
    for seat, expected_agent in (("first", "consumer"), ("second", "provider")):
        env.reset(seed=0, options={"seat": seat})
        assert env.agent_selection == expected_agent
    for options in ({"opponent": "linear"}, {"options": {"rounds": 50}}):
        with pytest.raises(NegenvError, match="unsupported reset option"):
            env.reset(options=options)


@pytest.mark.parametrize("use_setting", TORCH_SETTINGS)
def test_episodes_are_independent_of_torch_settings(use_setting):
    def run_episode(context):
        with context():
            env = negenv.make_pettingzoo_env(scenario="dsl", rounds=2, action="tactic", render_mode="ansi")
            env.reset(seed=0)
        results = []
        for step_context, action in [(nullcontext, 4), (context, 4), (nullcontext, 4), (context, 0)]:
            with step_context():
                env.step(action)
                results.append((env.last()[0].tobytes(), env.rewards, env.render()))
        return results

    assert run_episode(use_setting) == run_episode(nullcontext)


@needs_compiler
def test_compilation_failure_falls_back_to_eager(monkeypatch):
    def raise_error(*arguments):
        raise OSError("read-only file system")

    def collect_observations(compile):
        env = negenv.make_pettingzoo_env(scenario="dsl", action="tactic", compile=compile)
        env.reset(seed=0)
        observations = []
        for _ in range(3):
            env.step(4)
            observations.append(env.last()[0])
        return observations

    monkeypatch.setattr("negenv.compiler.inductor.tracing.trace", raise_error)
    with pytest.warns(UncompiledWarning, match="read-only file system"):
        observations = collect_observations(compile=True)
    assert np.array_equal(observations, collect_observations(compile=False))

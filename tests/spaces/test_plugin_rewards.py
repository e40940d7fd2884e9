"""Rewards that a plugin registers."""

import gymnasium
import numpy as np
import pytest
import torch

import negenv
import tests.plugins  # noqa: F401
from tests.support import ENV_ID, iterate_steps, make_zero_sum_scenario

# The opponent offers the agent 0, 0.25, 0.5 and so on. The agent keeps demanding 1.
OPTIONS = {
    "scenario": make_zero_sum_scenario(),
    "opponents": "linear",
    "vary_opponents": False,
    "role": 0,
    "seat": "second",
    "rounds": 5,
    "private_deadline_chance": 0,
    "action": "tactic",
}
HOLD, ACCEPT = 2, 0


def test_terminal_reward_is_the_plugins_function():
    env = negenv.BatchedEnv(32, reward="quick_agreement", rounds=(2, 6))
    for _, reward, terminated, info in iterate_steps(env, 8):
        expected = info["payoffs"][:, 0] + (info["ending"] == 1) / info["rounds"]
        torch.testing.assert_close(reward, expected * terminated)


def test_shaping_is_paid_on_each_step_through_each_adapter():
    actions, expected = [HOLD, HOLD, ACCEPT], [0.25, 0.25, 0.5]
    single_env = gymnasium.make(ENV_ID, reward="shaped_payoff", **OPTIONS)
    single_env.reset(seed=0)
    assert [single_env.step(action)[1] for action in actions] == pytest.approx(expected, abs=1e-5)
    vector_env = gymnasium.make_vec(ENV_ID, 1, reward="shaped_payoff", **OPTIONS)
    vector_env.reset(seed=0)
    rewards = [vector_env.step(np.array([action]))[1][0] for action in [*actions, HOLD]]
    assert rewards == pytest.approx([*expected, 0], abs=1e-5)  # The last step only resets.
    sb3_env = negenv.make_sb3_env(1, reward="shaped_payoff", **OPTIONS)
    sb3_env.reset()
    infos = [sb3_env.step(np.array([action]))[3] for action in actions]
    assert infos[-1][0]["episode"]["r"] == pytest.approx(1, abs=1e-5)


def test_evaluation_reports_the_terminal_reward():
    results = negenv.evaluate("linear", 16, opponents="conceder", reward="quick_agreement")
    expected = [row["utility"] + row["deal_rate"] / row["rounds"] for row in results.episodes]
    assert results.overall[0]["reward"] == pytest.approx(np.mean(expected))


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda result: result.payoff.mean(), r"the reward 'faulty' should be a tensor of shape \(4,\)"),
        (lambda result: (-result.rounds).log(), "the reward 'faulty' is NaN"),
    ],
)
def test_faulty_reward_is_named(compute, message):
    @negenv.register_reward()
    def faulty(result):
        return compute(result)

    with pytest.raises(negenv.NegenvError, match=message):
        list(iterate_steps(negenv.BatchedEnv(4, reward="faulty", rounds=2), 3))


def test_built_in_names_cannot_be_replaced():
    def payoff(result):
        return result.gain

    with pytest.raises(negenv.NegenvError, match="negenv has already registered the reward 'payoff'"):
        negenv.register_reward()(payoff)

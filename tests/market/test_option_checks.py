"""A market rejects each option that it does not support, or that would have no effect."""

from pathlib import Path

import gymnasium
import pytest

import negenv
from negenv import NegenvError
from negenv.errors import UnusedKeyWarning

ENV_IDS = {"one_to_many": "negenv/OneToMany-v0", "provider": "negenv/Provider-v0"}


def create_env(market, options):
    gymnasium.make(ENV_IDS[market], **options)


def evaluate_strategy(market, options):
    negenv.evaluate("linear", 2, suite=market, **options)


def train_policy(market, options):
    negenv.train(market, "run", ["steps=1", *(f"env.{key}={value}" for key, value in options.items())])


class Withdrawer(negenv.PythonNegotiator):
    def respond(self, turn):
        return self.WITHDRAW


@pytest.mark.parametrize("function", [create_env, evaluate_strategy, train_policy])
@pytest.mark.parametrize("market", ENV_IDS)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rounds": 4, "round_distribution": "log_uniform"}, "round_distribution: it applies to a range"),
        ({"deadlines": 3, "private_deadline_chance": 0.9}, "private_deadline_chance: .* `deadlines`"),
        ({"variants": 0, "split_seed": 1}, "split_seed: .* neither happens"),
        ({"reward": "social"}, "unknown key 'reward'"),
    ],
)
def test_option_without_effect_is_rejected(function, market, options, message):
    with pytest.raises(NegenvError, match=message):
        function(market, options)


def test_action_mode_is_rejected_in_an_evaluation_without_a_policy():
    with pytest.raises(NegenvError, match="action: 'tactic' sets a policy's interface"):
        evaluate_strategy("one_to_many", {"action": "tactic"})


def test_suite_key_without_effect_gives_a_warning():
    env = "{market: one_to_many, variants: 2, rounds: 2, round_distribution: log_uniform}"
    Path("suite.yaml").write_text(f"env: {env}")
    with pytest.warns(UnusedKeyWarning, match="round_distribution"):
        negenv.evaluate("linear", 2, suite="suite.yaml")


@pytest.mark.parametrize("market", ENV_IDS)
def test_python_opponent_is_rejected(market):
    with pytest.raises(NegenvError, match="this agent decides in Python"):
        create_env(market, {"opponents": Withdrawer, "variants": 2})


def test_python_agent_is_rejected_in_an_open_market():
    config = {"variants": 2, "consumers": {"web": {"agent": Withdrawer}}, "providers": {"cloud": {}}}
    with pytest.raises(NegenvError, match=r"consumers\.web\.agent: .* decides in Python"):
        negenv.run_market(config)

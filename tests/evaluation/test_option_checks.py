"""Each option changes the result, or is rejected with the reason."""

from functools import partial
from pathlib import Path

import pytest

import negenv
from negenv import NegenvError
from negenv.agents.policy import Policy
from negenv.api import make_env
from negenv.errors import UnusedKeyWarning
from negenv.spaces.actions.target import ConcessionCodec
from tests.support import make_zero_sum_scenario

ZERO_SUM_OPTIONS = {"scenario": make_zero_sum_scenario(reservations=(0.2, 0.1)), "rounds": 4}
CONCESSION_POLICY = Policy.constant(ConcessionCodec(), [0, 0, 0, 1])

API_FUNCTIONS = {
    "evaluate": partial(negenv.evaluate, "linear", 2),
    "tournament": partial(negenv.tournament, ["linear", "boulware"], 4),
    "negotiate": partial(negenv.negotiate, "linear", "boulware"),
    "intermediaries": partial(negenv.evaluate_intermediaries, episodes=2),
    "batched_env": negenv.BatchedEnv,
    "gymnasium_env": make_env,
}
EVALUATION_FUNCTION_NAMES = "evaluate", "tournament", "negotiate", "intermediaries"


@pytest.mark.parametrize("function_name", API_FUNCTIONS)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reward_mix": 0.3}, "reward_mix: it applies to the rewards 'social' and 'fair'"),
        ({"encoding": "cp1252"}, "encoding: .* read from files"),
        ({"variants": 5}, "variants: .* have none"),
        ({"split_seed": 1}, "split_seed: .* neither happens"),
        ({"deadlines": 3, "private_deadline_chance": 0.9}, "private_deadline_chance: .* `deadlines`"),
        ({"autoreset_mode": "SameStep"}, "autoreset_mode: this applies to gymnasium.make_vec"),
    ],
)
def test_option_without_effect_is_rejected_everywhere(function_name, options, message):
    scenario = negenv.load_scenario("price_only")
    without_ranges = negenv.Scenario(scenario.name, scenario.issues, scenario.profiles)
    with pytest.raises(NegenvError, match=message):
        API_FUNCTIONS[function_name](scenario=without_ranges, rounds=4, **options)


@pytest.mark.parametrize("function_name", EVALUATION_FUNCTION_NAMES)
def test_invalid_or_inapplicable_compile_option_is_rejected(function_name):
    is_applicable = function_name in ("evaluate", "tournament")
    message = "unknown compile setting 'yes'" if is_applicable else "compile: this applies to environments"
    with pytest.raises(NegenvError, match=message):
        API_FUNCTIONS[function_name](scenario="price_only", rounds=4, compile="yes")


@pytest.mark.parametrize("function_name", EVALUATION_FUNCTION_NAMES)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"action": "tactic"}, "action: .* none of these agents is a policy"),
        ({"observe_market": True}, "observe_market: .* none of these agents is a policy"),
        ({"render_mode": "ansi"}, "render_mode: this applies to"),
        ({"device": "abacus"}, "unknown device 'abacus'"),
    ],
)
def test_environment_option_is_rejected_in_evaluations(function_name, options, message):
    with pytest.raises(NegenvError, match=message):
        API_FUNCTIONS[function_name](scenario="price_only", rounds=4, **options)


@pytest.mark.parametrize(
    ("function_name", "options", "message"),
    [
        ("negotiate", {"opponents": "conceder"}, "opponents: one negotiation has one opponent"),
        ("negotiate", {"reward": "gain"}, "reward: a transcript reports payoffs"),
        ("tournament", {"vary_opponents": True}, "vary_opponents: in a tournament"),
        (
            "intermediaries",
            {"forms": "buy_first", "markups": {}},
            "markups: they apply to the form 'neutral'",
        ),
        ("intermediaries", {"forms": "neutral", "seat": "first"}, "seat: a neutral intermediary"),
        ("intermediaries", {"forms": "buy_first", "intermediary": "sell_first"}, "not among `forms`"),
        ("intermediaries", {"agents": "tuned", "forms": "neutral"}, r"agents: \['tuned'\] would not play"),
        ("batched_env", {"render_mode": "ansi"}, "render_mode: this applies to the Gymnasium"),
    ],
)
def test_option_of_another_function_is_rejected(function_name, options, message):
    with pytest.raises(NegenvError, match=message):
        API_FUNCTIONS[function_name](scenario="price_only", **options)


def test_pool_and_weights_are_rejected_where_they_cannot_apply():
    with pytest.raises(NegenvError, match="'default' is a pool"):
        negenv.negotiate("linear", "default", **ZERO_SUM_OPTIONS)
    with pytest.raises(NegenvError, match="weight: in a tournament"):
        negenv.tournament(["linear", {"agent": "boulware", "weight": 2}], **ZERO_SUM_OPTIONS)


def test_training_rejects_an_env_option_without_effect():
    with pytest.raises(NegenvError, match="env: reward_mix"):
        negenv.train("quickstart", "run", ["env.reward_mix=0.3"])
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("env: {action: offer}", "action: "),
        ("env: {variants: 5}", "variants: "),
        ("parts: [{rounds: 3}, {reward_mix: 0.1}]", "reward_mix: "),
    ],
)
def test_suite_key_without_effect_is_reported(text, message):
    Path("suite.yaml").write_text(text)
    with pytest.warns(UnusedKeyWarning, match=message):
        negenv.evaluate("linear", 4, suite="suite.yaml", rounds=3, opponents="linear")


def test_suite_key_may_be_disabled_by_an_option():
    results = negenv.evaluate("linear", 4, suite="cloud", opponents="linear", role=0, **ZERO_SUM_OPTIONS)
    assert [row["scenario"] for row in results.by("scenario")] == ["pie"]


def test_action_is_accepted_only_if_the_policy_has_it():
    transcript = negenv.negotiate(
        CONCESSION_POLICY, "linear", action="concession", device="cpu", **ZERO_SUM_OPTIONS
    )
    assert str(transcript) == str(negenv.negotiate(CONCESSION_POLICY, "linear", **ZERO_SUM_OPTIONS))
    with pytest.raises(NegenvError, match="trained with action='concession'"):
        negenv.negotiate(CONCESSION_POLICY, "linear", action="tactic", **ZERO_SUM_OPTIONS)


def test_reward_and_weights_give_the_mean_reward():
    opponents = [{"agent": "hardliner", "weight": 3}, "conceder"]
    results = negenv.evaluate(
        "linear", 4, opponents=opponents, reward="social", reward_mix=0.25, **ZERO_SUM_OPTIONS
    )
    rewards = [0.75 * row["utility"] + 0.25 * row["opponent_utility"] for row in results.by_opponent]
    (overall,) = results.overall
    assert rewards[0] != pytest.approx(rewards[1])
    assert overall["reward"] == pytest.approx((3 * rewards[0] + rewards[1]) / 4)
    assert overall["utility"] == pytest.approx(sum(row["utility"] for row in results.by_opponent) / 2)
    assert str(overall["reward"]) in results.to_csv()


def test_intermediary_option_selects_the_form_and_weights_apply():
    options = {"episodes": 4, "variants": 2, "rounds": 3, "markups": {"flat": {"fixed": 1}}}
    names = "conceder", "hardliner"
    opponents = [{"agent": names[0], "weight": 3}, names[1]]
    rows = negenv.evaluate_intermediaries(intermediary="sell_first", opponents=opponents, **options).overall
    conceder_profit, hardliner_profit = (
        negenv.evaluate_intermediaries(forms="neutral", opponents=name, **options).overall[0]["profit"]
        for name in names
    )
    assert {row["form"] for row in rows} == {"neutral", "sell_first"}
    assert conceder_profit != hardliner_profit
    assert rows[0]["weighted_profit"] == pytest.approx((3 * conceder_profit + hardliner_profit) / 4)

import csv
import json
from dataclasses import replace

import pytest
import torch

import negenv
from negenv import NegenvError
from negenv.agents.policy import Policy
from negenv.evaluation.brokers.config import DEFAULT_MARKUPS
from negenv.kernel.state import TerminationReason
from negenv.scenarios.issues import RangeIssue
from negenv.strategies.strategy import compose_strategy
from tests.support import make_zero_sum_scenario

OFFERS_RESERVATION_PRICE = compose_strategy("constant").with_parameters({"level": (0, 0)})
LEG_FEATURE_INDEX = -2


def make_price_scenario(buyer_limit, seller_limit):
    """Prices range from 20 to 120. The seller is the first role."""
    scenario = make_zero_sum_scenario(reservations=((seller_limit - 20) / 100, (120 - buyer_limit) / 100))
    return replace(scenario, issues=(RangeIssue("Price", 20, 120),))


def compute_profit_and_deal_rate(form, agent, buyer_limit, seller_limit):
    results = negenv.evaluate_intermediaries(
        [] if form == "neutral" else agent,
        form,
        episodes=2,
        scenario=make_price_scenario(buyer_limit, seller_limit),
        opponents=[OFFERS_RESERVATION_PRICE],
        rounds=4,
        private_deadline_chance=0,
    )
    (row,) = (row for row in results.overall if (row["form"], row["agent"]) == (form, agent))
    return row["profit"], row["deal_rate"]


@pytest.mark.parametrize(("name", "price"), [("fixed", 53), ("proportional", 51.5), ("time_dependent", 55.5)])
def test_markup_on_a_price_of_50_at_half_time(name, price):
    time = torch.tensor(0.5)
    assert DEFAULT_MARKUPS[name].to_consumer_price(torch.tensor(50.0), time) == pytest.approx(price)
    assert DEFAULT_MARKUPS[name].to_provider_price(torch.tensor(price), time) == pytest.approx(50)


@pytest.mark.parametrize(
    ("form", "agent", "buyer_limit", "seller_limit", "expected"),
    [
        ("neutral", "fixed", 90, 50, (3, 1)),
        ("neutral", "proportional", 90, 50, (90 - 90 / 1.03, 1)),
        ("neutral", "time_dependent", 90, 50, (90 - 90 / 1.2, 1)),
        ("buy_first", "stonewall", 90, 50, (40, 1)),
        ("sell_first", "stonewall", 90, 50, (40, 1)),
        pytest.param("neutral", "fixed", 52, 50, (0, 0), id="markup_exceeds_the_zone_of_agreement"),
        pytest.param("buy_first", "stonewall", 10, 50, (-50, 0), id="unsold_purchase_is_lost"),
        pytest.param("sell_first", "stonewall", 90, 115, (-18, 0), id="unfilled_sale_costs_a_fifth"),
        pytest.param("sell_first", "stonewall", 90, 100, (-10, 1), id="loss_is_less_than_the_penalty"),
    ],
)
def test_profit_between_parties_that_offer_their_limits(form, agent, buyer_limit, seller_limit, expected):
    actual = compute_profit_and_deal_rate(form, agent, buyer_limit, seller_limit)
    assert actual == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("form", ["buy_first", "sell_first"])
def test_environment_reward_matches_the_evaluated_profit(form):
    options = {
        "scenario": make_price_scenario(buyer_limit=90, seller_limit=50),
        "opponents": "linear",
        "vary_opponents": False,
        "rounds": 9,
        "seat": "first",
        "private_deadline_chance": 0,
    }
    action = [-0.2, 0, 0, 1]
    env = negenv.BatchedEnv(intermediary=form, compile=False, **options)
    leg_features = [env.reset(seed=0)[0, LEG_FEATURE_INDEX]]
    terminated = False
    while not terminated:
        observation, reward, terminated, info = env.step([action])
        leg_features.append(observation[0, LEG_FEATURE_INDEX])
    agents = {"agent": Policy.constant(env.codec, action)}
    row = negenv.evaluate_intermediaries(agents, form, episodes=1, **options).overall[0]
    assert row["profit"] != 0
    assert 100 * reward.item() == pytest.approx(row["profit"], abs=1e-3)
    assert (leg_features[0], leg_features[-2], leg_features[-1]) == (-1, 1, -1)
    assert info["ending"] == TerminationReason.AGREEMENT


def test_trained_intermediary_outperforms_the_random_baseline():
    overrides = [
        *("env.scenario=dsl", "env.intermediary=buy_first", "env.rounds=[2, 8]", "compile=false"),
        *("env.variants=20", "env.opponents=[boulware, linear, conceder]"),
        *("steps=20480", "num_envs=256", "ppo.n_steps=16", "ppo.batch_size=512"),
        *("evaluation.baselines=[]", "evaluation.every=1e5", "evaluation.episodes=8"),
    ]
    run = negenv.train("quickstart", "run", overrides, progress=False)
    results = negenv.evaluate_intermediaries({"learner": run}, "buy_first", episodes=100, suite=run)
    _, (low, _) = results.lead(("buy_first", "learner"), over=("buy_first", "random"))
    assert low > 0


def test_results_have_breakdowns_and_every_output_format():
    options = {"episodes": 4, "variants": 2, "rounds": 3, "opponents": ["conceder", "linear"]}
    markups = {"a/b": {"fixed": 1}}
    results = negenv.evaluate_intermediaries(intermediary="buy_first", markups=markups, **options)
    data = json.loads(json.dumps(results.to_dict()))
    neutral_row = data["overall"][0]
    assert list(neutral_row) == ["form", "agent", "episodes", "profit", "profit_ci", "deal_rate"]
    assert (neutral_row["form"], neutral_row["agent"], neutral_row["episodes"]) == ("neutral", "a/b", 8)
    assert neutral_row["profit"] == pytest.approx(neutral_row["deal_rate"], abs=1e-3)  # each deal earns 1
    assert neutral_row["profit"] == pytest.approx(sum(data["matrix"]["neutral/a/b"].values()) / 2)
    assert results.lead(("neutral", "a/b"))[0] == pytest.approx(neutral_row["profit"])

    csv_rows = list(csv.DictReader(results.to_csv().splitlines()))
    assert [row["agent"] for row in csv_rows] == data["ranking"]
    expected_profits = sorted((row["profit"] for row in data["overall"]), reverse=True)
    assert [float(row["profit"]) for row in csv_rows] == expected_profits
    assert f"1. {data['ranking'][0]}<td>{expected_profits[0]:.2f}" in results.to_html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenario": "random"}, "needs a scenario with a price"),
        ({"protocol": "burst"}, "cannot be set for an intermediary"),
        ({"forms": "buy"}, "Did you mean 'buy_first'"),
        ({"markups": {"custom": {"rate": -1}}}, "rate"),
    ],
)
def test_invalid_option_is_rejected(options, message):
    with pytest.raises(NegenvError, match=message):
        negenv.evaluate_intermediaries(**options)


def test_suite_with_repeated_meetings_is_rejected(tmp_path):
    (tmp_path / "suite.yaml").write_text("meetings: 3")
    with pytest.raises(NegenvError, match=r"meetings: expected 1 .*not 3"):
        negenv.evaluate_intermediaries(suite="suite.yaml")


def test_same_opponent_plays_both_legs():
    options = {"scenario": "dsl", "opponents": ["conceder", "linear"], "rounds": 4}
    env = negenv.BatchedEnv(64, intermediary="buy_first", compile=False, **options)
    env.reset(seed=0)
    first_leg_opponents = env.get_current_opponents()
    for _ in range(5):
        env.step_without_reset(torch.zeros(64, 4))
    assert env.episode.state.parties[0].broker_state[0].sum() > 30  # most are in the second leg
    assert env.get_current_opponents() == first_leg_opponents

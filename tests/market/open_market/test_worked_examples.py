"""Markets in which a consumer's utility is 1 − price above 0.3, and a provider's is the price above 0.2.

With linear agents and 3 rounds, the offers are 0, 1, 0.35 and 0.6, which the consumer accepts: 5 messages.
"""

from pathlib import Path

import numpy as np
import pytest

import negenv
from negenv.kernel.protocols.registry import PROTOCOLS
from negenv.kernel.state import AGENT, OPPONENT
from negenv.market.open_market import negotiations
from negenv.market.open_market.allocation import allocate_agreements
from negenv.market.open_market.contracts import Contracts

SCENARIO = """
issues:
  Price: {range: [0, 1]}
  vCPUs: {values: [4]}
parties:
  provider: {reservation: 0.2, preferences: {Price: {weight: 1, best: 1, worst: 0}, vCPUs: {weight: 0}}}
  consumer: {reservation: 0.3, preferences: {Price: {weight: 1, best: 0, worst: 1}, vCPUs: {weight: 0}}}
"""
CONSUMER = {"enters": 0, "term": 2, "reputation_weight": 0}


def make_provider(capacity, **options):
    resources = {"vCPUs": {"capacity": capacity, "cost": 0.05}}
    return {"resources": resources, "overbooking_limit": 1, "violation_probability": 0} | options


def run_market(**options):
    Path("scenario.yaml").write_text(SCENARIO)
    (run,) = negenv.run_market({"scenario": "scenario.yaml", "rounds": 3, "hours": 4} | options).runs
    return run


def test_second_consumer_waits_for_the_released_capacity():
    run = run_market(consumers={"a": CONSUMER | {"count": 2}}, providers={"b": make_provider(4)}, hours=5)
    assert run.hourly["agreements"] == [1, 0, 1, 0, 0]
    assert run.hourly["utilisation"] == [1, 1, 1, 1, 0]
    # Hour 0 has a publication, 2 queries and 2 proposals. The full provider withdraws in hours 1 and 3.
    assert run.hourly["discovery_messages"] == [1 + 4 + 4, 1 + 2, 1 + 2 + 2, 1, 1]
    expected = {
        "welfare": 4 * (0.1 + 0.4),
        "consumer_surplus": 4 * 0.1,
        "served": 1,
        "mean_price": 0.6,
        "consumer_spending": 4 * 0.6,
        "provider_profit": 4 * (0.6 - 0.2),
        "intermediary_profit": 0,
        "running_cost": 4 * 0.2,
        "utilisation": 0.8,
        "violations": 0,
        "violation_rate": 0,
        "agreements": 2,
        "negotiations_per_agreement": 1,
        "messages_per_agreement": 19 / 2 + 5 + 1,
        "discovery_messages_per_agreement": 19 / 2,
    }
    assert run.metrics == pytest.approx(expected, abs=1e-5)


def test_overbooked_provider_pays_credits_and_loses_reputation():
    provider = make_provider(4, overbooking_limit=2, overbooking_risk=1, reputation=1, reputation_rate=0.5)
    run = run_market(consumers={"a": CONSUMER | {"count": 3}}, providers={"b": provider}, hours=2, credit=50)
    expected = {"count": 1, "sales": 2, "profit": 4 * (0.6 - 0.3 - 0.2), "utilisation": 2, "violations": 2}
    assert run.groups["providers.b"] == pytest.approx(expected | {"reputation": 0.25}, abs=1e-5)
    assert (run.metrics["violation_rate"], run.metrics["welfare"]) == (1, 0)


def test_intermediary_resells_a_lot_above_a_price_that_moves_with_utilisation():
    markup = {"rate": 0, "early_rate": 0.04, "utilisation_rate": 0.1}
    run = run_market(
        consumers={"a": CONSUMER | {"enters": 1}},
        providers={"b": make_provider(16, leaves=1)},
        intermediaries={
            "c": {"lots": 1, "instances": 2, "term": 4, "reputation_weight": 0, "markup": markup}
        },
    )
    assert run.hourly["unsold_instances"] == [2, 1, 1, 2]
    min_prices = [0.6 * factor * (1 + 0.1 * 0.5) for factor in (1.03, 1.02, 1.01)]
    assert run.hourly["min_price_sum"] == pytest.approx([0, *min_prices], abs=1e-5)
    # The intermediary asks 1 and 0.82, and accepts the consumer's last offer, which is 0.7.
    assert run.hourly["intermediary_profit"] == pytest.approx([-1.2, -0.5, -0.5, -1.2], abs=1e-4)
    assert run.groups["intermediaries.c"]["resold"] == 2 / 8
    assert run.metrics["provider_profit"] == pytest.approx(8 * (0.6 - 0.2), abs=1e-4)


@pytest.mark.parametrize(
    ("issue", "expected_size"),
    [("values: [16, 8, 4, 2]", 4), ("range: [2, 16], step: 1", 7), ("range: [2, 16]", 7.5)],
)
def test_provider_negotiates_only_the_sizes_that_fit(issue, expected_size):
    scenario = SCENARIO.replace("values: [4]", issue).replace("0.2", "0").replace("0.3", "0")
    head, _, tail = scenario.rpartition("{weight: 0}")
    Path("sizes.yaml").write_text(head + "{weight: 9, best: 16, worst: 2}" + tail)
    consumers = {"a": CONSUMER | {"instances": 2, "agent": "hardliner"}}
    run = run_market(
        scenario="sizes.yaml",
        consumers=consumers,
        providers={"b": make_provider(15, agent="conceder")},
        hours=1,
    )
    assert run.metrics["utilisation"] == pytest.approx(2 * expected_size / 15, abs=1e-4)


def test_trace_distributes_the_arrivals():
    Path("trace.csv").write_text("requests\n0\n5\n0\n")
    consumers = {"a": {"count": 6, "timeout": 1, "trace": "trace.csv"}}
    run = run_market(consumers=consumers, providers={"b": make_provider(4)})
    assert run.hourly["searching_consumers"] == [0, 6, 0, 0]


def test_buyer_takes_its_best_agreement_that_fits():
    # Buyers 0 and 1 prefer seller 0, which has capacity for one and prefers buyer 1. Buyer 2 fits neither.
    buyer, seller = np.array([[0, 0, 1, 1, 2], [0, 1, 0, 1, 1]])
    agreements = Contracts._make([np.zeros(5)] * len(Contracts._fields))._replace(
        buyer=buyer, seller=seller, instances=np.array([2, 2, 2, 2, 9]), buyer_surplus=1.0 - seller
    )
    capacity = np.array([3, 4])
    is_signed = allocate_agreements(
        agreements,
        seller_scores=buyer.astype(float),
        can_supply=lambda contracts: contracts.instances <= capacity[contracts.seller],
        sign=lambda contracts: np.subtract.at(capacity, contracts.seller, contracts.instances),
    )
    assert is_signed.tolist() == [False, True, True, False, False]


def test_threads_carry_live_values(monkeypatch):
    states = []
    runner_class = negotiations.EpisodeRunner
    monkeypatch.setattr(
        negotiations, "EpisodeRunner", lambda state, pools: states.append(state) or runner_class(state, pools)
    )
    consumers = {"a": CONSUMER, "late": {"count": 3, "enters": 1, "reputation_weight": 0.5}}
    run_market(consumers=consumers, providers={"b": make_provider(16, reputation=0.5)}, hours=2)
    buyer, seller = (states[1].parties[party].preferences for party in (AGENT, OPPONENT))
    assert (buyer.market.competitors[0], buyer.market.counterparts[0]) == (3, 1)
    assert (seller.market.competitors[0], seller.market.counterparts[0]) == (1, 3)
    assert seller.market.utilisation[0] == 0.25 + 0.125  # with its trend
    assert buyer.denormalize_utility(buyer.max_utility)[0] == pytest.approx(0.5 + 0.5 * 0.6)


def test_each_group_plays_its_own_agent():
    consumers = {agent: {"agent": agent, "count": 10} for agent in ("generalist", "hardliner", "conceder")}
    market = {"hours": 1, "rounds": 12, "variants": 8, "providers": {"a": {"count": 10}}}
    groups = negenv.run_market(market | {"consumers": consumers}).groups["stable"]
    assert groups["consumers.hardliner"]["served"] == 0
    assert groups["consumers.generalist"]["served"] > 0.5
    assert groups["consumers.conceder"]["served"] > 0.5


@pytest.mark.parametrize("protocol", sorted(PROTOCOLS))
def test_protocol_reaches_agreements_within_the_template(protocol):
    consumers = {"a": CONSUMER | {"requires": {"Price": {"min": 0.3, "max": 0.5}}}}
    run = run_market(
        consumers=consumers, providers={"b": make_provider(4)}, protocol=protocol, hours=1, rounds=4
    )
    assert 0.3 - 1e-6 <= run.metrics["mean_price"] <= 0.5
    assert run.hourly["negotiation_messages"][0] >= 4

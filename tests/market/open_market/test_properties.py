"""Invariants of crowded markets, in which every group trades and capacity is scarce."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest
import torch

import negenv
from negenv.kernel.pytree import tree_index, tree_leaves
from negenv.market.open_market.config import MATCHING_METHODS, OpenMarketConfig
from negenv.market.open_market.preparation import prepare_market
from negenv.market.open_market.records import simulate_market, summarize_run
from negenv.market.open_market.simulation import MarketSimulation
from negenv.scenarios.issues import decode_offer
from negenv.strategies.batching.pool import NegotiatorPool

RESOURCES = {"vCPUs": {"capacity": 40, "cost": 0.02}, "RAM": {"capacity": 140, "cost": 0.004}}
MARKET = {
    "hours": 8,
    "rounds": 3,
    "variants": 12,
    "matching": {"max_results": 12, "list_length": 4},
    "consumers": {
        "any": {"count": 160, "instances": [1, 3], "term": [1, 4], "timeout": [1, 3]},
        "large": {"count": 80, "requires": {"RAM": {"min": 16}, "Price": {"max": 0.8}}, "term": [1, 3]},
    },
    "providers": {
        "permanent": {
            "count": 6,
            "resources": RESOURCES,
            "overbooking_limit": 1.2,
            "violation_probability": 0.2,
        },
        "temporary": {
            "count": 6,
            "serves": {"vCPUs": {"max": 4}},
            "resources": RESOURCES,
            "overbooking_limit": 1,
            "enters": [1, 2],
            "leaves": [4, 6],
        },
    },
    "intermediaries": {
        "reseller": {"count": 4, "requires": {"Price": {"max": 0.4}}, "term": [3, 5], "instances": 3}
    },
}


class Trace(NamedTuple):
    simulation: MarketSimulation
    reserved: np.ndarray  # [hours, R, P] during each hour


@pytest.fixture(scope="module")
def config():
    return OpenMarketConfig.parse(MARKET)


@pytest.fixture(scope="module")
def setup(config):
    return prepare_market(config)


@pytest.fixture(scope="module", params=enumerate(MATCHING_METHODS), ids=lambda case: case[1])
def trace(request, config, setup):
    seed, method = request.param
    simulation = MarketSimulation(config.with_matching_method(method), setup, seed)
    totals = [simulation.reserved_hours.copy()]
    for _ in range(config.hours):
        simulation.run_hour()
        totals.append(simulation.reserved_hours.copy())
    return Trace(simulation, np.diff(totals, axis=0))


def test_consumer_has_at_most_one_agreement(trace):
    buyers = trace.simulation.contracts.buyer
    counts = Counter(buyers[buyers < trace.simulation.population.consumer_count])
    assert 60 < len(counts) < 240
    assert max(counts.values()) == 1


def test_capacity_is_reserved_exactly_for_each_term_and_within_the_overbooking_limit(trace):
    contracts, population = trace.simulation.contracts, trace.simulation.population
    expected = np.zeros_like(trace.reserved)
    for index in np.flatnonzero(contracts.seller < population.provider_count):
        _, vcpus, ram, _ = contracts.offer[index].astype(int)
        buyer, start = contracts.buyer[index], contracts.start[index]
        demand = population.buyers.instances[buyer] * np.array([(2, 4, 8)[vcpus], (8, 16, 32)[ram]])
        expected[start : start + population.buyers.term[buyer], :, contracts.seller[index]] += demand
    np.testing.assert_array_equal(trace.reserved, expected)
    peak_utilisation = (trace.reserved / [[40], [140]]).max((0, 1))
    assert 1.1 < peak_utilisation[:6].max() <= 1.2
    assert 0.9 < peak_utilisation[6:].max() <= 1


def test_money_balances(trace):
    run = summarize_run(trace.simulation)
    hourly = {key: np.array(values) for key, values in run.hourly.items()}
    assert hourly["consumer_credits"].sum() > 0
    assert hourly["intermediary_profit"].any()
    expected_cost = (trace.reserved * [[0.02], [0.004]]).sum((1, 2))
    np.testing.assert_allclose(
        hourly["consumer_payments"] - hourly["consumer_credits"],
        hourly["provider_profit"] + hourly["intermediary_profit"] + expected_cost,
        rtol=1e-6,
    )
    spending = sum(group.get("consumer_spending", 0) for group in run.groups.values())
    profit = sum(group.get("profit", 0) for group in run.groups.values())
    assert spending == pytest.approx(run.metrics["consumer_spending"])
    assert spending == pytest.approx(profit + expected_cost.sum())


def test_agreements_meet_templates_reservation_values_and_presence(trace, setup):
    contracts = trace.simulation.contracts
    buyers, sellers, _, _ = trace.simulation.population
    assert set(buyers.group[contracts.buyer]) == set(sellers.group[contracts.seller]) == {0, 1, 2}
    for parties, indices in ((buyers, contracts.buyer), (sellers, contracts.seller)):
        assert (parties.enters[indices] <= contracts.start).all()
        assert (contracts.start < parties.leaves[indices]).all()
    assert contracts.buyer_surplus.min() > -1e-5
    assert contracts.provider_surplus.min() > -1e-5
    for buyer, seller, levels in zip(contracts.buyer, contracts.seller, contracts.offer, strict=True):
        offer = decode_offer(setup.scenario.issues, levels.tolist())
        assert offer["Price"] <= (1.1, 0.8, 0.4)[buyers.group[buyer]] + 1e-6
        assert buyers.group[buyer] != 1 or offer["RAM"] >= 16
        assert sellers.group[seller] != 1 or offer["vCPUs"] <= 4


def test_intermediaries_resell_only_what_they_hold_and_above_cost(trace):
    contracts = trace.simulation.contracts
    _, _, consumer_count, provider_count = trace.simulation.population
    purchases = contracts.select(contracts.buyer >= consumer_count)
    assert len(set(purchases.seller)) > 1
    assert (purchases.seller < provider_count).all()
    covered_count = 0
    for index, lot in enumerate(purchases.buyer - consumer_count):
        start, end = purchases.start[index], purchases.end[index]
        is_in_term = (start <= contracts.start) & (contracts.end <= end)
        resales = contracts.select((contracts.seller == provider_count + lot) & is_in_term)
        covered_count += len(resales.buyer)
        assert (resales.provider == purchases.seller[index]).all()
        assert (resales.offer[:, 1:] <= purchases.offer[index, 1:]).all()
        assert (resales.price / resales.instances >= 1.1 * purchases.price[index] / 3).all()
        for hour in range(start, end):
            assert resales.instances[(resales.start <= hour) & (hour < resales.end)].sum() <= 3
    assert covered_count == (contracts.seller >= provider_count).sum() > 0


def test_seed_repeats_a_run(config, setup):
    config = config.model_copy(update={"hours": 2})
    first, other, repeated = (simulate_market(config, setup, seed) for seed in (5, 6, 5))
    assert first == repeated
    assert first.hourly != other.hourly


def test_no_party_observes_a_competitors_thread(monkeypatch):
    """The competitors' agents change their three threads, and no tensor in the observers' own thread."""
    views = []
    act = NegotiatorPool.act

    def record_view(pool, memory, view):
        views.append(view)
        return act(pool, memory, view)

    monkeypatch.setattr(NegotiatorPool, "act", record_view)

    def record_threads(exponent):
        groups = {"observer": {"agent": "hardliner"}, "competitor": {"parameters": {"exponent": exponent}}}
        market = {"hours": 1, "rounds": 3, "variants": 4, "consumers": groups, "providers": groups}
        views.clear()
        negenv.run_market(market, "all_pairs")
        assert len(views) == 6
        return [tree_leaves(tree_index(tuple(views), thread)) for thread in range(4)]

    threads = zip(record_threads(0.5), record_threads(3), strict=True)
    is_unchanged = [all(map(torch.equal, first, second)) for first, second in threads]
    assert sum(is_unchanged) == 1


def test_matching_cuts_messages():
    market = {
        "hours": 1,
        "rounds": 3,
        "variants": 12,
        "consumers": {"all": {"count": 30}},
        "providers": {"all": {"count": 12}},
    }
    results = negenv.run_market(market, ["stable", "all_pairs"], runs=4)
    _, upper_bound = results.differences["all_pairs"]["messages_per_agreement_ci"]
    assert upper_bound < -0.5 * results.overall["all_pairs"]["messages_per_agreement"]

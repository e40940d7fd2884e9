"""Runs a market, and reduces the run to plain data."""

from typing import Any, NamedTuple

import numpy as np
import torch

from negenv.market.discovery.templates import Mask
from negenv.market.open_market.config import OpenMarketConfig
from negenv.market.open_market.preparation import MarketSetup
from negenv.market.open_market.simulation import MarketSimulation

Metrics = dict[str, float | None]
"""A ratio is None if its denominator is 0."""


class MarketRun(NamedTuple):
    """The results of one matching method and one seed."""

    matching: str
    seed: int
    metrics: Metrics
    groups: dict[str, Metrics]  # by the group's dotted key
    hourly: dict[str, list[float]]  # the fields of `Activity` and `Settlement`


def simulate_market(config: OpenMarketConfig, setup: MarketSetup, seed: int) -> MarketRun:
    with torch.inference_mode():
        simulation = MarketSimulation(config, setup, seed)
        for _ in range(config.hours):
            simulation.run_hour()
    return summarize_run(simulation)


def summarize_run(simulation: MarketSimulation) -> MarketRun:
    hours = [activity._asdict() | settlement._asdict() for activity, settlement in simulation.history]
    hourly = {key: [hour[key] for hour in hours] for key in hours[0]}
    totals = {key: sum(values) for key, values in hourly.items()}
    consumer_count = simulation.population.consumer_count
    message_count = totals["discovery_messages"] + totals["negotiation_messages"]
    all_providers = np.ones(simulation.population.provider_count, dtype=bool)
    metrics = {
        "welfare": totals["welfare"],
        "consumer_surplus": totals["consumer_surplus"],
        "served": _compute_ratio((simulation.contracts.buyer < consumer_count).sum(), consumer_count),
        "mean_price": _compute_ratio(totals["consumer_payments"], totals["running_instances"]),
        "consumer_spending": totals["consumer_payments"] - totals["consumer_credits"],
        "provider_profit": totals["provider_profit"],
        "intermediary_profit": totals["intermediary_profit"],
        "running_cost": totals["running_cost"],
        "utilisation": _compute_utilisation(simulation, all_providers),
        "violations": totals["violations"],
        "violation_rate": _compute_ratio(totals["violated_instances"], totals["running_instances"]),
        "agreements": totals["agreements"],
        "negotiations_per_agreement": _compute_ratio(totals["negotiations"], totals["agreements"]),
        "messages_per_agreement": _compute_ratio(message_count, totals["agreements"]),
        "discovery_messages_per_agreement": _compute_ratio(
            totals["discovery_messages"], totals["agreements"]
        ),
    }
    config = simulation.config
    return MarketRun(config.matching.method, simulation.seed, metrics, _summarize_groups(simulation), hourly)


def _summarize_groups(simulation: MarketSimulation) -> dict[str, Metrics]:
    config, accounts, contracts = simulation.config, simulation.accounts, simulation.contracts
    buyers, sellers, _, provider_count = simulation.population
    instance_hours = contracts.instances * (np.minimum(contracts.end, simulation.hour) - contracts.start)
    groups: dict[str, Metrics] = {}
    for index, (name, consumers) in enumerate(config.consumers.items()):
        is_member = buyers.group == index
        groups[f"consumers.{name}"] = {
            "count": consumers.count,
            "served": _compute_ratio(is_member[contracts.buyer].sum(), consumers.count),
            "consumer_surplus": float(accounts.surplus[is_member].sum()),
            "consumer_spending": float(0 - accounts.buyer_balance[is_member].sum()),
        }
    for index, (name, providers) in enumerate(config.providers.items()):
        is_member = sellers.group == index
        is_provider = is_member[:provider_count]
        groups[f"providers.{name}"] = {
            "count": providers.count,
            "sales": int(is_member[contracts.seller].sum()),
            "profit": float(accounts.seller_balance[is_member].sum()),
            "utilisation": _compute_utilisation(simulation, is_provider),
            "violations": int(accounts.violation_count[is_provider].sum()),
            "reputation": _compute_ratio(
                simulation.data_centres.reputation[is_provider].sum(), providers.count
            ),
        }
    for index, (name, intermediaries) in enumerate(config.intermediaries.items()):
        is_buyer = buyers.group == len(config.consumers) + index
        is_seller = sellers.group == len(config.providers) + index
        is_purchase, is_sale = is_buyer[contracts.buyer], is_seller[contracts.seller]
        groups[f"intermediaries.{name}"] = {
            "count": intermediaries.count,
            "purchases": int(is_purchase.sum()),
            "sales": int(is_sale.sum()),
            "profit": float(
                accounts.buyer_balance[is_buyer].sum() + accounts.seller_balance[is_seller].sum()
            ),
            "resold": _compute_ratio(instance_hours[is_sale].sum(), instance_hours[is_purchase].sum()),
        }
    return groups


def _compute_utilisation(simulation: MarketSimulation, is_included: Mask) -> float | None:
    """Return the reserved fraction of the busiest resource, over each provider's operating hours."""
    capacity_hours = (simulation.data_centres.capacity * simulation.operating_hours)[:, is_included].sum(1)
    if not capacity_hours.all():
        return None
    return float((simulation.reserved_hours[:, is_included].sum(1) / capacity_hours).max())


def _compute_ratio(numerator: Any, denominator: Any) -> float | None:
    return float(numerator / denominator) if denominator else None

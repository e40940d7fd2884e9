"""Loads the scenario and the agents that a market file names, and rejects a market that cannot trade."""

from itertools import compress
from typing import NamedTuple

import numpy as np
import torch

from negenv.agents.base import Agent
from negenv.agents.loading import is_negmas_agent
from negenv.config.opponents import OpponentConfig
from negenv.errors import NegenvError, add_error_context
from negenv.market.base import make_pool_entry
from negenv.market.data_centre.config import build_data_centres
from negenv.market.data_centre.contracts import ContractDecoder, compute_price_gains
from negenv.market.discovery.templates import Templates, encode_template
from negenv.market.open_market.config import BuyerGroup, OpenMarketConfig, PartyGroup, ProviderGroup
from negenv.market.open_market.data_centres import compute_min_demand
from negenv.market.open_market.negotiations import ThreadRunner
from negenv.market.threads import uses_workload_weights
from negenv.scenarios.issues import RangeIssue
from negenv.scenarios.metadata import find_price_issue
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.sources.base import ScenarioSource
from negenv.strategies.batching.pool import PoolEntry

_CPU = torch.device("cpu")


class MarketSetup(NamedTuple):
    """All that the runs of one market file share."""

    scenario: Scenario  # any variant, for its issues
    decoder: ContractDecoder
    thread_runner: ThreadRunner
    templates: dict[str, Templates]  # by group key: what a provider serves, or another party requires


def prepare_market(config: OpenMarketConfig) -> MarketSetup:
    """Raise `NegenvError` if a name cannot be loaded, or if some group could never reach an agreement."""
    episode = config.episode
    source = config.scenarios.build_scenario_source()
    decoder = ContractDecoder.from_source(source, config.resource_names, config.credit, _CPU)
    scenario = source[0]
    price_issue = scenario.issues[find_price_issue(scenario)]
    if config.intermediaries and not isinstance(price_issue, RangeIssue):
        raise NegenvError(f"intermediaries: a markup needs {price_issue.name!r} to be a range, not a list")

    templates, agents = {}, {}
    for key, group in config.groups.items():
        option = "serves" if isinstance(group, ProviderGroup) else "requires"
        with add_error_context(f"{key}.{option}"):
            templates[key] = encode_template(scenario.issues, getattr(group, option))
        with add_error_context(f"{key}.agent"):
            agents[key] = make_pool_entry(key, _load_agent(group, source), source, config.protocol)
    _validate_supply(config, scenario, templates, decoder)
    _validate_resale_terms(config)

    def list_agents(*sections: str) -> list[PoolEntry]:
        return [agents[f"{section}.{name}"] for section in sections for name in getattr(config, section)]

    thread_runner = ThreadRunner(
        source,
        episode,
        _find_buyer_role(scenario),
        (list_agents("consumers", "intermediaries"), list_agents("providers", "intermediaries")),
        decoder.resource_issues,
    )
    return MarketSetup(scenario, decoder, thread_runner, templates)


def _load_agent(group: PartyGroup, source: ScenarioSource) -> Agent:
    if is_negmas_agent(group.agent):  # Checked before loading, which would import its module.
        raise NegenvError("a NegMAS negotiator cannot trade in a market. Use a strategy or a policy")
    agent = OpponentConfig.parse({"agent": group.agent, "parameters": group.parameters}).load(varied=False)
    if isinstance(group, ProviderGroup) and uses_workload_weights(agent) and source.tables.interactions:
        raise NegenvError("workload weights need a scenario without coupled terms")
    return agent


def _find_buyer_role(scenario: Scenario) -> int:
    gains = compute_price_gains(scenario)
    if not min(gains) < 0 < max(gains):
        raise NegenvError(
            f"scenario: one party of {scenario.name} should prefer a low price, and the other a high one"
        )
    return int(np.argmin(gains))


def _validate_supply(
    config: OpenMarketConfig, scenario: Scenario, templates: dict[str, Templates], decoder: ContractDecoder
) -> None:
    is_present = np.array([group.count > 0 for group in config.providers.values()])
    data_centres = build_data_centres(list(config.providers.values()), _CPU)
    served = Templates(*np.stack([templates[f"providers.{name}"] for name in config.providers], axis=1))
    for key, group in config.groups.items():
        if not isinstance(group, BuyerGroup) or group.count == 0:
            continue
        common = served.intersect(templates[key])
        is_served = is_present & ~common.is_empty
        if not is_served.any():
            conflicts = (common.low > common.high)[is_present].any(0)
            names = compress(scenario.issue_names, conflicts)
            raise NegenvError(f"{key}.requires: no provider's `serves` overlaps it, on {', '.join(names)}")
        demand = compute_min_demand(decoder, common, np.full(len(is_present), group.instances[0]))
        fits = data_centres.can_reserve(torch.zeros_like(demand), demand).numpy()
        if not (fits & is_served).any():
            raise NegenvError(
                f"{key}.instances: {group.instances[0]:,} of the smallest instances that it accepts exceed "
                "`capacity` × `overbooking_limit` of every provider that serves it"
            )


def _validate_resale_terms(config: OpenMarketConfig) -> None:
    consumers = [group for group in config.consumers.values() if group.count]
    for name, group in config.intermediaries.items():
        for option in ("term", "instances"):
            _, max_supplied = getattr(group, option)
            min_requested = min(getattr(consumer, option)[0] for consumer in consumers)
            if group.count and max_supplied < min_requested:
                raise NegenvError(
                    f"intermediaries.{name}.{option}: a lot has at most {max_supplied}, but every consumer "
                    f"needs at least {min_requested}"
                )

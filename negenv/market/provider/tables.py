"""Converts the provider's options to tensors, and rejects those that contradict one another."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from negenv.errors import NegenvError
from negenv.kernel.requirements import Requirement
from negenv.market.data_centre.config import build_data_centres
from negenv.market.data_centre.contracts import ContractDecoder, compute_price_gains, find_extreme_levels
from negenv.market.provider.state import ProviderTables
from negenv.scenarios.sources.base import ScenarioSource
from negenv.scenarios.value_functions import FloatArray
from negenv.simulation.sampler import EpisodeSampler, get_second_role_probability

if TYPE_CHECKING:
    from negenv.market.provider.config import ProviderConfig


def build_tables(
    config: "ProviderConfig", scenarios: ScenarioSource, requirements: Requirement, device: torch.device
) -> ProviderTables:
    """Raise `NegenvError` if the scenarios, the data centre and the demand do not fit together."""

    def to_tensor(values: Sequence[object] | FloatArray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=device)

    decoder = ContractDecoder.from_source(scenarios, list(config.resources), config.credit, device)
    _validate_role(config, scenarios)
    _validate_smallest_request(config, scenarios)
    probabilities = _compute_arrival_probabilities(config)
    _, max_term = config.term
    forecasts = sum(np.roll(probabilities, -hours) for hours in range(max_term)) / max_term
    return ProviderTables(
        sampler=EpisodeSampler.from_source(scenarios, config, device, requirements),
        decoder=decoder,
        data_centre=build_data_centres([config], device),
        arrival_probabilities=to_tensor(probabilities),
        arrival_forecasts=to_tensor(np.asarray(forecasts)),
        instance_range=to_tensor(config.instances)[:, None],
        term_range=to_tensor(config.term)[:, None],
        horizon=to_tensor([config.horizon]),
        steps_per_hour=to_tensor([config.steps_per_hour]),
        queue_size=to_tensor([config.queue_size]),
        initial_reputation=to_tensor([config.reputation]),
        reputation_weight=to_tensor([config.reputation_weight]),
    )


def _compute_arrival_probabilities(config: "ProviderConfig") -> FloatArray:
    rates = config.compute_hourly_rates()
    if rates.max() > config.steps_per_hour:
        raise NegenvError(
            f"the demand peaks at {rates.max():.4g} consumers an hour, but at most one arrives in each of "
            f"steps_per_hour={config.steps_per_hour} steps. Raise `steps_per_hour`, or set a lower mean with "
            "`arrival_rate`"
        )
    return rates / config.steps_per_hour


def _validate_role(config: "ProviderConfig", scenarios: ScenarioSource) -> None:
    scenario, role_index = scenarios[0], int(get_second_role_probability(scenarios, config.role))
    if compute_price_gains(scenario)[role_index] < 0:
        raise NegenvError(
            f"role: {scenario.profiles[role_index].name} prefers a low price, but the agent sells the data "
            "centre's capacity. Name the other party"
        )


def _validate_smallest_request(config: "ProviderConfig", scenarios: ScenarioSource) -> None:
    min_instances, _ = config.instances
    for issue in scenarios[0].issues:
        if resource := config.resources.get(issue.name):
            lowest_level, _ = find_extreme_levels(issue)
            min_demand = min_instances * float(issue.decode_level(lowest_level))
            if min_demand > resource.capacity * config.overbooking_limit:
                raise NegenvError(
                    f"resources.{issue.name}: no agreement can fit, since the smallest request is "
                    f"{min_demand:g}, with capacity={resource.capacity:g} and "
                    f"overbooking_limit={config.overbooking_limit:g}"
                )

"""The features of the data centre and of the current request, which follow those of the thread."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from negenv.kernel.state import AGENT
from negenv.market.provider.state import ProviderEpisode, ProviderTables
from negenv.spaces.observations.base import rescale_to_symmetric_range


class ProviderFeatures(NamedTuple):
    """Each field is [B], and is clamped to [0, 1]. Field names are stored in policy files.

    A *load* is the utilisation of the busiest resource, as a fraction of the overbooking limit.
    """

    has_consumer: Tensor
    instances: Tensor  # as a fraction of the maximum
    term: Tensor  # as a fraction of the maximum
    load_if_accepted: Tensor  # with the consumer's latest offer signed, minus 0.5: above 0.5, it is void
    load_if_own_offer: Tensor  # the same for the provider's latest offer
    queue: Tensor
    hour_elapsed: Tensor
    load_next_hour: Tensor  # from the contracts that are signed already
    load_mid_term: Tensor  # the same, half of the longest term ahead
    utilisation_trend: Tensor
    reputation: Tensor
    arrival_rate: Tensor  # the square root of the probability in one step
    arrival_forecast: Tensor  # the same over the longest term


def list_feature_names(resource_names: Iterable[str]) -> tuple[str, ...]:
    return *ProviderFeatures._fields, *(f"load.{name}" for name in resource_names)


def compute_provider_features(tables: ProviderTables, episode: ProviderEpisode) -> Tensor:
    """Return [F, B] in [−1, 1]. They read the thread only through the provider's view."""
    data_centre, thread = tables.data_centre, episode.thread
    view = thread.state.get_view(AGENT)
    has_consumer = view.is_own_turn.float()
    loads = (
        data_centre.compute_utilisation(episode.data_centre.ledger.reserved) / data_centre.overbooking_limit
    )

    def compute_load_with(offer: Tensor) -> Tensor:
        if view.protocol.is_issue_by_issue:  # An offer then has only the current issue.
            return loads[0].amax(0)
        demand = tables.decoder.decode_contract(offer, thread.instances, thread.term).demand
        return (loads[0] + data_centre.compute_utilisation(demand) / data_centre.overbooking_limit).amax(0)

    demand_index = episode.get_demand_index(tables)
    features = ProviderFeatures(
        has_consumer=has_consumer,
        instances=has_consumer * thread.instances / tables.instance_range[1],
        term=has_consumer * thread.term / tables.term_range[1],
        load_if_accepted=has_consumer * (compute_load_with(view.received.latest) - 0.5),
        load_if_own_offer=has_consumer * (compute_load_with(view.own.offers.latest) - 0.5),
        queue=episode.waiting / tables.queue_size.clamp(min=1),
        hour_elapsed=episode.step_in_hour / tables.steps_per_hour,
        load_next_hour=loads[1].amax(0) if len(loads) > 1 else torch.zeros_like(has_consumer),
        load_mid_term=loads[len(loads) // 2].amax(0),
        utilisation_trend=0.5 + episode.data_centre.trend.amax(0),
        reputation=episode.data_centre.reputation,
        arrival_rate=tables.arrival_probabilities[demand_index].sqrt(),
        arrival_forecast=tables.arrival_forecasts[demand_index].sqrt(),
    )
    return rescale_to_symmetric_range(torch.stack([*features, *loads[0]]))

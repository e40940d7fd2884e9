"""The state of the provider's environment. The batch B is the last axis, and counts are float32."""

from typing import Any, NamedTuple

from torch import Tensor

from negenv.kernel.pytree import unbatched
from negenv.kernel.state import NegotiationState
from negenv.market.data_centre.contracts import ContractDecoder
from negenv.market.data_centre.ledger import DataCentreState
from negenv.market.data_centre.rules import DataCentre
from negenv.simulation.negotiators import LearnerMemory
from negenv.simulation.sampler import EpisodeSampler


@unbatched
class ProviderTables(NamedTuple):
    """What all environments share. The options are tensors, so other values need no recompilation."""

    sampler: EpisodeSampler
    decoder: ContractDecoder
    data_centre: DataCentre  # with a batch axis of size 1
    arrival_probabilities: Tensor  # [N] in one step, for each hour of the demand's cycle
    arrival_forecasts: Tensor  # [N] their mean over the longest term that starts in that hour
    instance_range: Tensor  # [2, 1]
    term_range: Tensor  # [2, 1]
    horizon: Tensor  # [1]
    steps_per_hour: Tensor  # [1]
    queue_size: Tensor  # [1]
    initial_reputation: Tensor  # [1]
    reputation_weight: Tensor  # [1]


class ProviderMemory(NamedTuple):
    tables: ProviderTables
    consumer_memory: Any
    provider_memory: Any  # of a bilateral agent that acts in place of a learner, or None


class Thread(NamedTuple):
    """The negotiation with the current consumer. While there is none, it is the last one, terminated."""

    state: NegotiationState
    scenario_index: Tensor  # [B]
    instances: Tensor  # [B] the consumer's demand
    term: Tensor  # [B] in hours
    is_new: Tensor  # [B] 1 until the provider's first turn
    learner_memory: LearnerMemory | None  # None if a bilateral agent acts


class Totals(NamedTuple):
    """Sums over the episode so far. Each field is [B]."""

    revenue: Tensor
    cost: Tensor
    credits: Tensor
    arrivals: Tensor
    contracts: Tensor
    refusals: Tensor  # agreements that were void, because they exceeded the overbooking limit
    violations: Tensor  # hours
    utilisation: Tensor  # of the busiest resource, over the completed hours


class ProviderEpisode(NamedTuple):
    key: Tensor  # [2, B] the consumer that arrives as number n has the key `fold_in(key, n)`
    first_hour: Tensor  # [B] the episode's start, as an index into the demand's cycle
    hour: Tensor  # [B] completed hours
    step_in_hour: Tensor  # [B] completed steps of the current hour
    waiting: Tensor  # [B] the consumers in the queue, who are always the latest arrivals
    thread: Thread
    data_centre: DataCentreState
    totals: Totals

    def get_demand_index(self, tables: ProviderTables) -> Tensor:
        """Return [B] the current hour's index into the tables of arrivals."""
        return ((self.first_hour + self.hour) % len(tables.arrival_probabilities)).long()


class ProviderMetrics(NamedTuple):
    """The keys of `info`. Each is [B], and covers the episode so far."""

    utility: Tensor  # the profit: revenue − cost − credits
    revenue: Tensor
    cost: Tensor
    credits: Tensor
    deal_rate: Tensor  # contracts per arrival
    refusals: Tensor
    utilisation: Tensor  # the mean over the completed hours
    violations: Tensor
    reputation: Tensor

    @classmethod
    def from_episode(cls, episode: ProviderEpisode) -> "ProviderMetrics":
        """No tensor shares memory with `episode`, which a reset overwrites."""
        totals = episode.totals
        return cls(
            utility=totals.revenue - totals.cost - totals.credits,
            revenue=totals.revenue.clone(),
            cost=totals.cost.clone(),
            credits=totals.credits.clone(),
            deal_rate=totals.contracts / totals.arrivals,
            refusals=totals.refusals.clone(),
            utilisation=totals.utilisation / episode.hour.clamp(min=1),
            violations=totals.violations.clone(),
            reputation=episode.data_centre.reputation.clone(),
        )

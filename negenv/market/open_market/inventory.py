"""The intermediaries' lots: contracts with providers, whose instances they resell to consumers."""

import numpy as np
import torch

from negenv.market.discovery.templates import Indices, Levels, Mask, Templates
from negenv.market.open_market.config import OpenMarketConfig
from negenv.market.open_market.contracts import Contracts
from negenv.market.open_market.parties import Population
from negenv.scenarios import grid
from negenv.scenarios.issues import Issue, RangeIssue, parse_number
from negenv.scenarios.metadata import find_price_issue
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.value_functions import ValueFunction

_DIRECTION_INTERVAL_COUNT = 16


class Inventory:
    """The state of L lots. Each attribute is [L] unless marked, and is valid where a lot is not empty.

    Attributes:
        provider: The supplier.
        size: The number of instances.
        sold: The number of instances in running resales.
        min_price: For one instance and one hour.
        limit_offer: [L, I] the purchased offer at the current minimum price. No resale is better for the
            consumer on any issue.
    """

    def __init__(
        self, config: OpenMarketConfig, scenario: Scenario, buyer_role: int, population: Population
    ) -> None:
        self._population = population
        self._groups = list(config.intermediaries.values())
        lots = slice(population.consumer_count, None)
        self._group_indices = population.buyers.group[lots] - len(config.consumers)
        self._buys_below = np.array([group.buys_below for group in self._groups])[self._group_indices]
        self._issues = scenario.issues
        self._price_index = find_price_issue(scenario)
        functions = scenario.profiles[buyer_role].value_functions
        self._directions = np.array(list(map(_find_preferred_direction, scenario.issues, functions)))
        self._directions[self._price_index] = -1
        self._max_levels = np.array([1 if issue.size is None else issue.size - 1 for issue in self._issues])

        self.size = population.buyers.instances[lots]
        self.provider, self.sold, self._start, self._end = np.zeros((4, len(self.size)), dtype=np.int64)
        self._unit_price, self.min_price = np.zeros((2, len(self.size)))
        self.limit_offer: Levels = np.zeros((len(self.size), len(self._issues)), dtype=np.float32)

    @property
    def reference_offers(self) -> Levels:
        """[L, I] the purchased offers, priced halfway to the minimum like a provider's reference offer."""
        offers = self.limit_offer.copy()
        offers[:, self._price_index] = (
            offers[:, self._price_index] + self._max_levels[self._price_index]
        ) / 2
        return offers

    def is_held(self, hour: int) -> Mask:
        return hour < self._end

    def is_buying(self, hour: int, market_utilisation: float) -> Mask:
        return ~self.is_held(hour) & (market_utilisation < self._buys_below)

    def count_unsold(self, hour: int) -> Indices:
        return (self.size - self.sold) * self.is_held(hour)

    def can_supply(self, lots: Indices, instances: Indices, end: Indices) -> Mask:
        """Return [N] whether each of `lots` has that many unsold `instances` until the hour `end`."""
        return (self.sold[lots] + instances <= self.size[lots]) & (end <= self._end[lots])

    def record_contracts(self, contracts: Contracts) -> None:
        """Fill the lots that `contracts` buy, and reserve the instances that they resell."""
        purchases = contracts.select(contracts.buyer >= self._population.consumer_count)
        lots = purchases.buyer - self._population.consumer_count
        self.provider[lots] = purchases.provider
        self._start[lots] = purchases.start
        self._end[lots] = purchases.end
        self._unit_price[lots] = purchases.price / purchases.instances
        self.limit_offer[lots] = purchases.offer
        self.sold += self._count_resold(contracts)

    def release_contracts(self, contracts: Contracts) -> None:
        self.sold -= self._count_resold(contracts)

    def update_prices(self, hour: int, market_utilisation: float) -> Templates:
        """Set each lot's minimum price. Return the templates, which are empty if it exceeds the range."""
        elapsed_fraction = (hour - self._start) / np.maximum(self._end - self._start, 1)
        issue = self._issues[self._price_index]
        for index, group in enumerate(self._groups):
            assert isinstance(issue, RangeIssue)
            lots = (self._group_indices == index) & self.is_held(hour)
            price = group.markup.to_consumer_price(
                torch.from_numpy(self._unit_price[lots]), torch.from_numpy(elapsed_fraction[lots])
            ).numpy() * (1 + group.markup.utilisation_rate * market_utilisation)
            self.min_price[lots] = price
            level = ((price - issue.low) / issue.value_per_level).clip(0, issue.max_level + 1)
            self.limit_offer[lots, self._price_index] = np.ceil(level) if issue.step else level
        return Templates(
            np.where(self._directions > 0, 0, self.limit_offer).astype(np.float32),
            np.where(self._directions < 0, self._max_levels, self.limit_offer).astype(np.float32),
        )

    def _count_resold(self, contracts: Contracts) -> Indices:
        first_lot = self._population.provider_count
        counts = np.bincount(contracts.seller, contracts.instances, minlength=first_lot + len(self.size))
        return counts[first_lot:].astype(np.int64)


def _find_preferred_direction(issue: Issue, function: ValueFunction) -> int:
    """Return 1 if the buyer prefers higher levels, −1 if lower, and 0 if a level has no lesser substitute."""
    if not isinstance(issue, RangeIssue) and np.isnan([parse_number(value) for value in issue.values]).any():
        return 0
    changes = np.diff(function(grid.compute_knots(issue, [], _DIRECTION_INTERVAL_COUNT)))
    return int((changes > 0).any()) - int((changes < 0).any())

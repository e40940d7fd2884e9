"""The providers' data centres during a run. The rules are those of `negenv.market.data_centre`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from negenv.kernel.pytree import tree_index
from negenv.market.data_centre.config import build_data_centres
from negenv.market.data_centre.contracts import Contract, ContractDecoder
from negenv.market.data_centre.ledger import DataCentreState, Ledger, finish_hour
from negenv.market.data_centre.rules import forecast_utilisation
from negenv.market.discovery.templates import Indices, Levels, Mask, Templates
from negenv.market.open_market.config import OpenMarketConfig
from negenv.scenarios.issues import Issue
from negenv.scenarios.value_functions import FloatArray

_MAX_BISECTION_STEPS = 25
_LEDGER_CHUNK_SIZE = 2048
"""Bounds the memory of the ledgers of one contract each."""


class HourOutcome(NamedTuple):
    """Each field is [P]."""

    is_violated: Mask
    credits: FloatArray
    running_cost: FloatArray


def compute_min_demand(decoder: ContractDecoder, templates: Templates, instances: Indices) -> Tensor:
    """Return [R, N] the resources for `instances` [N] of the smallest offer within each of `templates`."""
    return torch.minimum(*(compute_demand(decoder, bound, instances) for bound in templates))


def compute_demand(decoder: ContractDecoder, offers: Levels, instances: Indices) -> Tensor:
    """Return [R, N] the resources for `instances` [N] of `offers` [N, I]."""
    counts = torch.from_numpy(instances).double()
    return decoder.decode_contract(torch.from_numpy(offers).T, counts, term=counts).demand


class DataCentres:
    """The data centre of each of P providers, whose groups are `group_indices`."""

    def __init__(self, config: OpenMarketConfig, group_indices: Indices, max_term: int) -> None:
        groups = list(config.providers.values())
        self._rules = tree_index(build_data_centres(groups, torch.device("cpu")), torch.tensor(group_indices))
        reputation = torch.tensor([group.reputation for group in groups], dtype=torch.float64)[group_indices]
        self._max_term = max_term
        self._state = DataCentreState.create_empty(reputation, len(config.resource_names), max_term)

    @property
    def capacity(self) -> FloatArray:
        """[R, P]"""
        return self._rules.capacity.double().numpy()

    @property
    def reserved(self) -> FloatArray:
        """[R, P] in the current hour."""
        return self._state.reserved.numpy()

    @property
    def unreserved(self) -> FloatArray:
        """[R, P] up to the overbooking limit."""
        return self.capacity * self._rules.overbooking_limit.numpy() - self.reserved

    @property
    def reputation(self) -> FloatArray:
        """[P]"""
        return self._state.reputation.numpy()

    def forecast_utilisation(self) -> FloatArray:
        """Return [R, P] the utilisation that the providers' strategies read."""
        utilisation = self._rules.compute_utilisation(self._state.reserved)
        return forecast_utilisation(utilisation, self._state.trend).numpy()

    def compute_market_utilisation(self, is_included: Mask) -> float:
        """Return the reserved fraction of the busiest resource, over the providers in `is_included` [P]."""
        if not is_included.any():
            return 0.0
        return float((self.reserved[:, is_included].sum(1) / self.capacity[:, is_included].sum(1)).max())

    def can_reserve(self, providers: Indices, demand: Tensor) -> Mask:
        """Return [N] whether each of `providers` has capacity for its column of `demand` [R, N]."""
        index = torch.from_numpy(providers)
        return tree_index(self._rules, index).can_reserve(self._state.reserved[:, index], demand).numpy()

    def narrow_templates(
        self,
        providers: Indices,
        templates: Templates,
        instances: Indices,
        decoder: ContractDecoder,
        issues: Sequence[Issue],
    ) -> Templates:
        """Remove from each of `templates` [N] the resource sizes of which `instances` would not fit.

        The smallest size must fit. The new bound is found by bisection, which suits any kind of issue.
        """
        low, high = templates.low.copy(), templates.high.copy()
        for resource, index in enumerate(decoder.resource_issues):
            is_resource = (torch.arange(len(decoder.resources)) == resource)[:, None]
            low_demand, high_demand = (compute_demand(decoder, bound, instances) for bound in templates)
            is_ascending = (low_demand <= high_demand)[resource].numpy()
            ends = low[:, index], high[:, index]
            fitting, excessive = np.where(is_ascending, ends, ends[::-1])
            offers = templates.low.copy()
            offers[:, index] = excessive
            for _ in range(_MAX_BISECTION_STEPS):
                fits = self.can_reserve(providers, compute_demand(decoder, offers, instances) * is_resource)
                fitting = np.where(fits, offers[:, index], fitting)
                excessive = np.where(fits, excessive, offers[:, index])
                middle = (fitting + excessive) / 2
                offers[:, index] = middle if issues[index].size is None else middle.round()
                if ((offers[:, index] == fitting) | (offers[:, index] == excessive)).all():
                    break
            high[is_ascending, index] = fitting[is_ascending]
            low[~is_ascending, index] = fitting[~is_ascending]
        return Templates(low, high)

    def reserve(self, providers: Indices, contracts: Contract) -> None:
        """Reserve the demand of `contracts` [N] for their terms. A provider may occur several times."""
        for start in range(0, len(providers), _LEDGER_CHUNK_SIZE):
            chunk = slice(start, start + _LEDGER_CHUNK_SIZE)
            added = Ledger.from_contract(tree_index(contracts, chunk), torch.tensor(True), self._max_term)
            for total, addition in zip(self._state.ledger, added, strict=True):
                total.index_add_(-1, torch.from_numpy(providers[chunk]), addition)

    def finish_hour(self, rng: np.random.Generator) -> HourOutcome:
        """Decide the hour's violations, and release the contracts that end with it."""
        running_cost = self._rules.compute_running_cost(self._state.reserved)
        result = finish_hour(self._rules, self._state, torch.from_numpy(rng.random(len(running_cost))))
        self._state = result.state
        return HourOutcome(result.is_violated.numpy(), result.credits.numpy(), running_cost.numpy())

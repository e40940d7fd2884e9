"""The running contracts of a data centre, summed by the hours ahead, so their number costs nothing."""

from typing import NamedTuple

import torch
from torch import Tensor

from negenv.kernel.pytree import broadcast_arange, tree_map
from negenv.market.data_centre.contracts import Contract
from negenv.market.data_centre.rules import DataCentre, update_trend


class Ledger(NamedTuple):
    """Index h of the first axis is the hour that is h hours ahead. Ledgers add up field by field."""

    reserved: Tensor  # [H, R, B]
    credit: Tensor  # [H, B] what a violation in that hour would cost

    @classmethod
    def from_contract(cls, contract: Contract, is_signed: Tensor, max_term: int) -> "Ledger":
        """Return the ledger of one contract each, from the current hour. It is 0 except where `is_signed`."""
        is_running = (broadcast_arange(max_term, contract.term) < contract.term * is_signed).float()
        return cls(is_running[:, None] * contract.demand, is_running * contract.credit)

    def with_contract(self, contract: Contract, is_signed: Tensor) -> "Ledger":
        """Return the ledger with `contract` added where `is_signed` [B]. The term must be at most H."""
        return tree_map(torch.add, self, Ledger.from_contract(contract, is_signed, len(self.credit)))

    def advance_hour(self) -> "Ledger":
        """Return the ledger one hour later, without the contracts whose term has ended."""
        return tree_map(lambda hours: torch.cat([hours[1:], torch.zeros_like(hours[:1])]), self)


class DataCentreState(NamedTuple):
    ledger: Ledger
    reputation: Tensor  # [B] in [0, 1]
    trend: Tensor  # [R, B] the moving average of the hourly change in utilisation
    previous_utilisation: Tensor  # [R, B] at the end of the previous hour

    @classmethod
    def create_empty(cls, reputation: Tensor, resource_count: int, max_term: int) -> "DataCentreState":
        """Return data centres without contracts, with the initial `reputation` [B]."""
        ledger = Ledger(
            reputation.new_zeros(max_term, resource_count, len(reputation)),
            reputation.new_zeros(max_term, len(reputation)),
        )
        zeros = reputation.new_zeros(resource_count, len(reputation))
        return cls(ledger, reputation, zeros, zeros)

    @property
    def reserved(self) -> Tensor:
        """[R, B] in the current hour. No later hour has more, since every contract starts at once."""
        return self.ledger.reserved[0]


class HourResult(NamedTuple):
    state: DataCentreState  # at the start of the next hour
    utilisation: Tensor  # [R, B] in the hour that ended
    is_violated: Tensor  # [B] bool
    credits: Tensor  # [B] the service credits that the provider pays


def finish_hour(data_centre: DataCentre, state: DataCentreState, uniform_sample: Tensor) -> HourResult:
    """Decide the hour's violation by `uniform_sample` [B], pay its credits, and release expired contracts."""
    utilisation = data_centre.compute_utilisation(state.reserved)
    is_violated = uniform_sample < data_centre.compute_violation_probability(state.reserved)
    next_state = DataCentreState(
        ledger=state.ledger.advance_hour(),
        reputation=data_centre.update_reputation(state.reputation, is_violated),
        trend=update_trend(state.trend, state.previous_utilisation, utilisation),
        previous_utilisation=utilisation,
    )
    return HourResult(next_state, utilisation, is_violated, state.ledger.credit[0] * is_violated)

"""Optional data that only some strategies and protocols use. A batch carries it only where it is required."""

from enum import Flag, auto
from typing import Any, NamedTuple

import torch
from torch import Tensor

from negenv.kernel.pytree import UnbatchedTensors


class Requirement(Flag):
    """What a strategy component requires, beyond the default view."""

    NONE = 0
    PRICE = auto()  # `Preferences.price_info`
    LINEAR_PRICE = auto()  # the same, and both parties' utilities are linear in the price
    RANKING = auto()  # `Preferences.ranking`
    OPPONENT_INFO = auto()  # `PartyView.opponent_info`
    VARIANTS = auto()  # one further call for each extra offer of a burst
    ORIGIN = auto()  # `Preferences.origin`
    PAST_MEETINGS = auto()  # `PartyState.past_meetings`, if the parties meet repeatedly
    PLAN = auto()  # `Turn.plan`, from the strategy's planner


class ProfileOrigin(NamedTuple):
    """Identifies a party's profile, for hosts that convert offers to the scenario's own values."""

    profile_index: Tensor  # [B] twice the scenario's index, plus the role
    scenarios: Any  # the `ScenarioSource`


class PriceInfo(NamedTuple):
    """Identifies the price issue, and converts range issues' levels to values. Each field is [I, B]."""

    is_price: Tensor  # 1 or 0
    level_offset: Tensor  # added to a level before it is scaled to a value
    value_per_level: Tensor  # the value per level; 0 for a discrete issue
    utilisation: Tensor  # of the resource; −1 if the scenario does not specify it


class Ranking(NamedTuple):
    """A party's N best outcomes, in descending order of utility."""

    profile_index: Tensor  # [B] the index into `outcomes`
    length: Tensor  # [B] the number of ranked outcomes; 0 if the outcomes cannot be ranked
    outcomes: UnbatchedTensors  # one tensor of levels [P, N, I]

    def get_outcome(self, rank: Tensor) -> Tensor:
        """Return [I, B] the offer with the given `rank` [B]. It is valid only for ranks below `length`."""
        (levels,) = self.outcomes
        offers = levels[self.profile_index.long(), rank.clamp(0, levels.shape[1] - 1).long()]
        return offers.to(torch.float32).T.contiguous()


class MarketInfo(NamedTuple):
    """A party's market. Each field is [B], and negative if the scenario does not specify it."""

    competitors: Tensor  # the number of parties in the same role, including this one
    counterparts: Tensor  # the number of parties in the other role
    utilisation: Tensor  # of the data centre


def fill_missing(values: Tensor, default: Tensor) -> Tensor:
    """Return `values`, with `default` wherever they are negative, which means unspecified."""
    return torch.where(values >= 0, values, default)


class DisclosureRules(NamedTuple):
    """The information that a party can reveal during a negotiation under the `dsl` protocol."""

    is_withheld: Tensor  # [I, B] 1 for an issue that is fixed at its first value until it is added
    discloses_at: Tensor  # [B] the time from which the other party knows this party's limit price


class OpponentPrivateInfo(NamedTuple):
    """The opponent's private values, for strategies with complete information. Each field is [B]."""

    received_utility: Tensor  # the opponent's utility of the latest offer that it received
    reservation: Tensor

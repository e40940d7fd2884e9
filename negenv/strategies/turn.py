"""What a component receives on a turn, and what it returns.

Shapes: B negotiations, I issues, V segments (values) of an issue.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from negenv.kernel import random
from negenv.kernel.arguments import Argument
from negenv.kernel.view import PartyView

_MAX_SAMPLES_PER_ROUND = 4096


class Plan(NamedTuple):
    """How a planner allocates the loss budget (own maximum utility minus target utility) to the issues."""

    shares: Tensor  # [I, B] each issue's utility loss is proportional to its entry
    used: Tensor  # [B] the fraction of the loss budget to spend, in [0, 1]


class Turn(NamedTuple):
    """The context of one party's turn. Each property is [B]."""

    view: PartyView
    opening: bool = False  # True if no offer has been made yet, so the history need not be read
    belief: Any = None  # the state of the opponent model that the component names
    plan: Plan | None = None  # the planner's result, for the bid selector that follows it
    variant: Tensor | None = None  # [B] the index, from 1, of the extra offer of a burst that is being built

    @property
    def time(self) -> Tensor:
        """t: normalized time, from 0 to 1 at the party's own deadline."""
        return self.view.time

    @property
    def previous_target(self) -> Tensor:
        """T⁻: the target utility of the previous turn, or 1 on the first."""
        return self.view.own.target_utility

    @property
    def reservation(self) -> Tensor:
        """r: the reservation value."""
        return self.view.preferences.reservation

    @property
    def offered(self) -> Tensor:
        """y: own utility of the latest received offer."""
        return self.view.own.received_stats.latest

    @property
    def their_concession(self) -> Tensor:
        """Δy: own utility of the latest received offer minus that of the one before."""
        return self.offered - self.view.own.received_stats.previous

    def chance(self, purpose: str, numbers: Tensor | None = None) -> Tensor:
        """Sample uniformly from [0, 1), independently for each negotiation, round and `purpose`.

        Args:
            purpose: The name of the random stream. Two calls with one name in a round give equal samples.
            numbers: int32 indices below 4096 that broadcast against [B], for one sample per index.

        Returns:
            [B], or the broadcast shape of `numbers` and [B].
        """
        counter = self.view.clock.round.int()
        if numbers is not None:
            counter = counter * _MAX_SAMPLES_PER_ROUND + numbers
        return random.sample_uniform(self.view.own.key, random.hash_stream_name(purpose), counter)


class Proposal(NamedTuple):
    """A bid: the offer that a bid selector found."""

    offer: Tensor  # [I, B]
    utility: Tensor  # [B] own utility of `offer`


class ArgumentCandidate(NamedTuple):
    """An argument that a party could send."""

    argument: Argument
    strength: Tensor  # [B] its priority for selection; at most 0 if it does not apply


class Verdict(NamedTuple):
    """An acceptance decision, as Boolean masks [B].

    The first true field takes precedence. Where none is true, the proposal is sent as a counteroffer.
    """

    accept: Tensor  # ignored if the received offer is below the reservation value
    withdraw: Tensor | None = None
    echo: Tensor | None = None  # return the received offer as the counteroffer
    add_issue: Tensor | None = None  # repeat the last own offer, with the withheld issue added
    repeat: Tensor | None = None  # reject or, if the protocol has no such action, repeat the last own offer
    renege: Tensor | None = None  # cancel in a confirmation state, where the default is to confirm
    remove_issue: Tensor | None = None  # remove the added issue. It has the precedence of `add_issue`
    leave_open: Tensor | None = None  # [I, B] the issues to omit from the counteroffer, where that is legal


def count_remaining_offers(view: PartyView) -> Tensor:
    """Return [B] how many more own offers, this turn's included, the opponent can still answer."""
    return view.turns_left - 1 + view.own.moves_first


def get_best_received_utility(view: PartyView) -> Tensor:
    """Return [B] the maximum own utility of the offers received so far."""
    stats = view.own.received_stats
    return torch.maximum(stats.previous_max, stats.latest)

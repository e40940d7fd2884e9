"""The state of one party, and its update when an offer is sent or received."""

from typing import NamedTuple

import torch
from torch import Tensor

from negenv.kernel.actions import Action
from negenv.kernel.arguments import ArgumentHistory
from negenv.kernel.preferences.additive import Preferences
from negenv.kernel.pytree import tree_where

EMA_WINDOW = 4
"""The number of offers that `ReceivedUtilityStats.ema` averages over, approximately."""


class OfferHistory(NamedTuple):
    """A summary of one party's offers. It is public."""

    offer_count: Tensor  # [B]
    latest: Tensor  # [I, B]
    previous: Tensor  # [I, B] equal to `latest` until there are two offers
    first: Tensor  # [I, B]

    def with_offer(self, offer: Tensor) -> "OfferHistory":
        """Return the history with `offer` [I, B] appended."""
        previous, first = tree_where(self.offer_count == 0, (offer, offer), (self.latest, self.first))
        return OfferHistory(self.offer_count + 1, offer, previous, first)


class ReceivedUtilityStats(NamedTuple):
    """A party's own utilities of the offers it has received. Each field is [B], and 0 before any offer."""

    latest: Tensor  # 0 if the offer is vetoed
    previous: Tensor  # equal to `latest` until there are two offers
    first: Tensor
    previous_max: Tensor  # the maximum before `latest`
    mean: Tensor
    ema: Tensor  # exponential moving average
    meets_reservation: Tensor  # 1 if there is a standing offer that meets the reservation value, without veto

    @property
    def is_acceptable(self) -> Tensor:
        """[B] bool: whether there is a standing offer that the party may accept."""
        return self.meets_reservation > 0


class LastAction(NamedTuple):
    """A record of a party's latest action, for transcripts. Each field is [B] unless marked."""

    action_count: Tensor  # the number of actions that the party has taken
    transition_index: Tensor  # the index of the transition taken, among all the protocol's transitions
    round: Tensor
    stage: Tensor
    offers: Tensor  # [M, I, B] the offers sent or, if there were none, the offer that was answered


class PastMeetings(NamedTuple):
    """A party's earlier negotiations with this counterpart. Each field is [B], and 0 if there were none."""

    has_met: Tensor
    mean_payoff: Tensor  # on the normalized scale
    agreement_rate: Tensor
    mean_duration: Tensor  # as a fraction of the party's deadline


class PartyState(NamedTuple):
    """All that one party knows about itself. Only `offers`, `arguments` and `turn_order` are public."""

    preferences: Preferences
    deadline: Tensor  # [B] the private deadline in rounds, at most the public one
    key: Tensor  # [2, B] the party's RNG key
    turn_order: Tensor  # [B] 0 for the first mover and 1 for the second
    offers: OfferHistory  # the offers sent
    target_utility: Tensor  # [B] the target of the latest offer sent; 1 before the first
    last_offer_utility: Tensor  # [B] own utility of the latest offer sent
    received_stats: ReceivedUtilityStats
    last_action: LastAction | None = None  # None under alternating offers, where `offers` suffices
    received_offers: OfferHistory | None = None  # None if equal to the other party's `offers`
    broker_state: Tensor | None = None  # [2, B] an intermediary's leg index, and its first leg's price
    arguments: ArgumentHistory | None = None  # the arguments sent, under a protocol that has them
    past_meetings: PastMeetings | None = None

    @classmethod
    def create_initial(
        cls, preferences: Preferences, deadline: Tensor, key: Tensor, moves_first: Tensor, empty_offer: Tensor
    ) -> "PartyState":
        """Return the state before any action. `empty_offer` is a tensor of zeros with an offer's shape."""
        zeros = torch.zeros_like(preferences.max_utility)
        return cls(
            preferences=preferences,
            deadline=deadline,
            key=key,
            turn_order=(~moves_first).float(),
            offers=OfferHistory(zeros, empty_offer, empty_offer, empty_offer),
            target_utility=zeros + 1,
            last_offer_utility=preferences.max_utility,
            received_stats=ReceivedUtilityStats._make(zeros for _ in ReceivedUtilityStats._fields),
        )

    @property
    def moves_first(self) -> Tensor:
        """[B] bool: whether the party is the first mover in each round."""
        return self.turn_order == 0


def record_offer(
    sender: PartyState, receiver: PartyState, action: Action, standing_offer: Tensor, mask: Tensor
) -> tuple[PartyState, PartyState]:
    """Return the sender's and the receiver's states after an offer.

    Args:
        sender: The party that takes `action`.
        receiver: The other party.
        action: Its offer and target utility enter the sender's history.
        standing_offer: [I, B] the offer that the receiver may now accept.
        mask: [B] bool: the environments in which the offer is sent. The others do not change.
    """
    updated_receiver = _record_received_offer(receiver, standing_offer, sender.offers.offer_count)
    receiver = tree_where(mask, updated_receiver, receiver)
    sender = tree_where(mask, _record_sent_offer(sender, action), sender)
    return sender, receiver


def _record_sent_offer(party: PartyState, action: Action) -> PartyState:
    return party._replace(
        offers=party.offers.with_offer(action.offer),
        target_utility=action.target_utility,
        last_offer_utility=party.preferences.compute_utility(action.offer),
    )


def _record_received_offer(party: PartyState, offer: Tensor, previous_count: Tensor) -> PartyState:
    """Update the utility statistics with `offer` [I, B]. `previous_count` [B] excludes this offer."""
    raw_utility = party.preferences.compute_utility(offer)
    utility = raw_utility.clamp(min=0)  # A vetoed offer has a large negative raw utility.
    is_first = previous_count == 0
    count = previous_count + 1
    stats = party.received_stats
    stats = ReceivedUtilityStats(
        latest=utility,
        previous=torch.where(is_first, utility, stats.latest),
        first=torch.where(is_first, utility, stats.first),
        previous_max=torch.maximum(stats.previous_max, stats.latest),
        mean=stats.mean + (utility - stats.mean) / count,
        ema=stats.ema + (utility - stats.ema) / count.clamp(max=EMA_WINDOW),
        meets_reservation=party.preferences.is_acceptable(offer, raw_utility).float(),
    )
    received_offers = None if party.received_offers is None else party.received_offers.with_offer(offer)
    return party._replace(received_stats=stats, received_offers=received_offers)

"""Alternating offers with several simultaneous offers in each turn."""

import torch
from torch import Tensor

from negenv.kernel.party import PartyState
from negenv.kernel.preferences.additive import Preferences, is_at_least
from negenv.kernel.protocols.alternating import AlternatingOffersProtocol
from negenv.kernel.protocols.base import MatchedAction
from negenv.kernel.protocols.stateful import StatefulProtocol
from negenv.kernel.pytree import broadcast_arange


class BurstProtocol(StatefulProtocol):
    """Of the offers in a turn, the one with the highest utility for the receiver becomes the standing one."""

    name = "burst"
    transition_table = AlternatingOffersProtocol.transition_table
    max_offers_per_turn = 5
    has_observable_state = False
    records_received_offers = True  # The sender must not observe which offer stands.

    def resolve_offers(self, matched_action: MatchedAction, receiver: PartyState) -> tuple[Tensor, Tensor]:
        action = matched_action.action
        if action.extra_offers is None:
            return super().resolve_offers(matched_action, receiver)
        offers = torch.cat([action.offer[None], action.extra_offers])
        return offers, _select_best_offer(receiver.preferences, offers)


def _select_best_offer(preferences: Preferences, offers: Tensor) -> Tensor:
    """Return [I, B] the first of `offers` [M, I, B] that has the highest utility."""
    utilities = torch.vmap(preferences.compute_utility)(offers)
    indices = broadcast_arange(len(offers), utilities[0])
    best_index = torch.where(is_at_least(utilities, utilities.amax(0)), indices, len(offers)).amin(0)
    return torch.where((indices == best_index)[:, None], offers, 0).sum(0)

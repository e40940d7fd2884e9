"""Alternating offers in which a mediator makes one proposal at the deadline."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor

from negenv.kernel.actions import ActionType
from negenv.kernel.party import OfferHistory, PartyState
from negenv.kernel.preferences.additive import Preferences
from negenv.kernel.protocols.base import MatchedAction
from negenv.kernel.protocols.stateful import StatefulProtocol
from negenv.kernel.protocols.transitions import (
    ACCEPT_BINDING,
    MAKE_OFFER,
    WITHDRAW,
    WITHDRAWAL,
    Effect,
    Guard,
    Transition,
    TransitionTable,
)
from negenv.kernel.view import PartyView


def _is_second_mover(view: PartyView) -> Tensor:
    return ~view.own.moves_first


def _has_made_last_offer(first_mover: PartyState) -> Tensor:
    return first_mover.offers.offer_count >= first_mover.deadline


_AT_OWN_DEADLINE = Guard("own deadline", lambda view: view.is_last_decision)
_AT_OTHER_DEADLINE = Guard("the other's deadline", _is_second_mover, _has_made_last_offer)
_IS_ACCEPTABLE = Guard("within its limit", lambda view: view.own.received_stats.is_acceptable)
_REJECT_PROPOSAL = Transition(ActionType.REJECT, WITHDRAWAL, Effect.NONE)
_VERBS = "accepts the mediator's", "rejects the mediator's"


class MediationProtocol(StatefulProtocol):
    """The offer that would time out goes to a mediator, whose compromise both parties must accept."""

    name = "mediation"
    transition_table: ClassVar[TransitionTable] = {
        "open": (MAKE_OFFER, WITHDRAW),
        "offered": (
            Transition(ActionType.OFFER, "mediated", Effect.NONE, _AT_OWN_DEADLINE),
            Transition(ActionType.OFFER, "mediated", Effect.NONE, _AT_OTHER_DEADLINE),
            MAKE_OFFER,
            WITHDRAW,
            ACCEPT_BINDING,
        ),
        "mediated": (
            _REJECT_PROPOSAL,
            Transition(ActionType.ACCEPT, "endorsed", Effect.RETURN_OFFER, _IS_ACCEPTABLE),
        ),
        "endorsed": (_REJECT_PROPOSAL, ACCEPT_BINDING._replace(guard=_IS_ACCEPTABLE)),
    }
    confirmation_states = mediated_states = ("mediated", "endorsed")
    confirmation_verbs: ClassVar[Mapping[str, tuple[str, str]]] = dict.fromkeys(mediated_states, _VERBS)
    records_received_offers = True  # For the receiver, the proposal replaces the last offer.

    def resolve_offers(self, matched_action: MatchedAction, receiver: PartyState) -> tuple[Tensor, Tensor]:
        offer, view = matched_action.action.offer, matched_action.view
        proposal = compute_compromise(receiver.offers, view.own.offers.with_offer(offer), view.preferences)
        is_mediated = matched_action.transitions.select_next_state("mediated")
        return offer[None], torch.where(is_mediated, proposal, offer)


def compute_compromise(first: OfferHistory, second: OfferHistory, preferences: Preferences) -> Tensor:
    """Return [I, B] the mediator's proposal, given the first mover's offers and the second's.

    A range takes the midpoint of the latest offers. A listed issue goes to the party that has kept its first
    value, if only one has. The other disputed issues go to each party in turn. `preferences` gives only the
    kind of each issue, which is public.
    """
    has_first_held, has_second_held = (offers.latest == offers.first for offers in (first, second))
    is_listed = (
        torch.ones_like(has_first_held) if preferences.segments is None else ~preferences.segments.ordered
    )
    is_tied = is_listed & (first.latest != second.latest) & (has_first_held == has_second_held)
    goes_to_first = torch.where(is_tied, is_tied.float().cumsum(0) % 2 == 1, has_first_held)
    proposal = torch.where(goes_to_first, first.latest, second.latest)
    if preferences.segments is None:
        return proposal
    midpoint = (first.latest + second.latest) / 2
    midpoint = torch.where(preferences.segments.continuous, midpoint, midpoint.round())
    return torch.where(is_listed, proposal, midpoint)

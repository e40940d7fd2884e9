"""Alternating offers, the default protocol."""

from typing import TYPE_CHECKING, ClassVar

import torch
from torch import Tensor

from negenv.kernel.actions import ActionType
from negenv.kernel.party import record_offer
from negenv.kernel.preferences.additive import Preferences
from negenv.kernel.protocols.base import MatchedAction, Protocol
from negenv.kernel.protocols.transitions import ACCEPT_BINDING, MAKE_OFFER, WITHDRAW, TransitionTable

if TYPE_CHECKING:  # Both types have `ALTERNATING` as a default.
    from negenv.kernel.state import NegotiationState
    from negenv.kernel.view import PartyView


class AlternatingOffersProtocol(Protocol):
    """Each party accepts the standing offer, makes a counteroffer or withdraws. Acceptance is binding.

    The offer histories determine both the state and the agreement, so this protocol stores no tensors.
    """

    name = "alternating"
    transition_table: ClassVar[TransitionTable] = {
        "open": (MAKE_OFFER, WITHDRAW),
        "offered": (MAKE_OFFER, WITHDRAW, ACCEPT_BINDING),
    }
    has_observable_state = False

    def init_protocol_state(self, preferences: Preferences) -> None:
        return None

    def get_state_index(self, view: "PartyView") -> Tensor:
        return view.received.offer_count.clamp(max=1)

    def has_standing_offer(self, view: "PartyView") -> Tensor:
        return view.received.offer_count > 0

    def compute_stage_info(self, state: "NegotiationState", party_index: int) -> None:
        return None

    def update_state(self, state: "NegotiationState", matched_action: MatchedAction) -> "NegotiationState":
        party_index, action = matched_action.party_index, matched_action.action
        sends_offer = matched_action.transitions.select_action_types(ActionType.OFFER)
        sender, receiver = record_offer(
            state.parties[party_index], state.parties[1 - party_index], action, action.offer, sends_offer
        )
        return state._replace(parties=(sender, receiver) if party_index == 0 else (receiver, sender))

    def get_agreed_offer(self, state: "NegotiationState") -> Tensor:
        # The party that acted last accepted the other party's latest offer.
        first, second = state.parties
        return torch.where(state.current_party == 0, second.offers.latest, first.offers.latest)

    def compute_agreed_utility(self, state: "NegotiationState", party_index: int) -> Tensor:
        # Both parties stored their utility of the offer when it was sent.
        party = state.parties[party_index]
        has_accepted = state.current_party == party_index
        return torch.where(has_accepted, party.received_stats.latest, party.last_offer_utility.clamp(min=0))


ALTERNATING = AlternatingOffersProtocol()

"""The offer states of WS-Agreement Negotiation."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor

from negenv.kernel.actions import OPEN_LEVEL, ActionType
from negenv.kernel.party import PartyState
from negenv.kernel.preferences.additive import Preferences
from negenv.kernel.protocols.base import MatchedAction
from negenv.kernel.protocols.state import ProtocolState
from negenv.kernel.protocols.stateful import StatefulProtocol, get_protocol_state
from negenv.kernel.protocols.transitions import (
    ACCEPT_BINDING,
    WITHDRAW,
    Effect,
    Guard,
    Transition,
    TransitionTable,
)
from negenv.kernel.state import NegotiationState
from negenv.kernel.view import PartyView


def _is_last_round(view: PartyView) -> Tensor:
    return view.clock.round + 1 >= view.clock.max_rounds


def _can_leave_issue_open(view: PartyView) -> Tensor:
    return (view.preferences.has_issue.sum(0) > 1) & ~_is_last_round(view)


_FINAL_OFFER = Transition(ActionType.OFFER, "solicited", guard=Guard("last round", _is_last_round))
_ADVISORY_OFFER = Transition(ActionType.OFFER, "advisory")
_SOLICIT = Transition(ActionType.SOLICIT, "solicited")
_MARK_ACCEPTABLE = Transition(ActionType.ACCEPT, "acceptable", Effect.RETURN_OFFER)
_REJECT = Transition(ActionType.REJECT, "rejected")
_PARTIAL_OFFER = Transition(
    ActionType.PARTIAL_OFFER,
    "incomplete",
    guard=Guard("several issues before the last round", _can_leave_issue_open),
)


class WsAgreementProtocol(StatefulProtocol):
    """An advisory offer allows any reply, and a solicited one only acceptance or rejection.

    An accepted offer is binding only once its proposer commits to it.
    """

    name = "ws_agreement"
    transition_table: ClassVar[TransitionTable] = {
        "open": (_ADVISORY_OFFER, WITHDRAW, _SOLICIT),
        "advisory": (_FINAL_OFFER, _ADVISORY_OFFER, WITHDRAW, _SOLICIT, _MARK_ACCEPTABLE, _REJECT),
        "solicited": (_REJECT, _MARK_ACCEPTABLE),
        "acceptable": (ACCEPT_BINDING, Transition(ActionType.REJECT, "rejected", Effect.NONE)),
        "rejected": (_FINAL_OFFER, _ADVISORY_OFFER, WITHDRAW, _SOLICIT),
    }
    confirmation_states = ("acceptable",)
    confirmation_verbs: ClassVar[Mapping[str, tuple[str, str]]] = {"acceptable": ("commits", "rejects")}


class WsPartialProtocol(WsAgreementProtocol):
    """An advisory offer may also leave issues open. Such a *partial* offer cannot be accepted.

    It is stored in the protocol state alone. So it never is the standing offer, and enters no offer history,
    utility statistic or opponent model.
    """

    name = "ws_partial"
    allows_monotonic_offers = False
    transition_table: ClassVar[TransitionTable] = {
        **WsAgreementProtocol.transition_table,
        **{
            state: (*WsAgreementProtocol.transition_table[state], _PARTIAL_OFFER)
            for state in ("open", "advisory", "rejected")
        },
        "incomplete": (_FINAL_OFFER, _ADVISORY_OFFER, WITHDRAW, _SOLICIT, _REJECT, _PARTIAL_OFFER),
    }
    partial_offer_states = ("incomplete",)

    def init_protocol_state(self, preferences: Preferences) -> ProtocolState:
        protocol_state = super().init_protocol_state(preferences)
        return protocol_state._replace(partial_offer=self.make_empty_offer(preferences))

    def resolve_offers(self, matched_action: MatchedAction, receiver: PartyState) -> tuple[Tensor, Tensor]:
        """A transcript shows the partial offer that an action sends or declines."""
        offer, view, transitions = (
            matched_action.action.offer,
            matched_action.view,
            matched_action.transitions,
        )
        declines = transitions.select_action_types(ActionType.REJECT, ActionType.WITHDRAW)
        is_partial = transitions.select_next_state("incomplete") | (declines & view.is_in("incomplete"))
        partial_offer = get_protocol_state(view).partial_offer
        assert partial_offer is not None
        return torch.where(is_partial, partial_offer, offer)[None], offer

    def update_state(self, state: NegotiationState, matched_action: MatchedAction) -> NegotiationState:
        action, view = matched_action.action, matched_action.view
        is_partial = matched_action.transitions.select_next_state("incomplete")
        protocol_state = get_protocol_state(state)
        assert protocol_state.partial_offer is not None
        levels = action.offer
        if action.open_issues is not None:
            levels = torch.where(action.open_issues * view.preferences.has_issue > 0, OPEN_LEVEL, levels)
        protocol_state = protocol_state._replace(
            partial_offer=torch.where(is_partial, levels, protocol_state.partial_offer)
        )
        # The sender's next concession starts from this target, as it does after a complete offer.
        sender, receiver = (
            state.parties[matched_action.party_index],
            state.parties[1 - matched_action.party_index],
        )
        sender = sender._replace(
            target_utility=torch.where(is_partial, action.target_utility, sender.target_utility)
        )
        parties = (sender, receiver) if matched_action.party_index == 0 else (receiver, sender)
        return super().update_state(
            state._replace(parties=parties, protocol_state=protocol_state),
            matched_action._replace(view=view._replace(protocol_state=protocol_state)),
        )

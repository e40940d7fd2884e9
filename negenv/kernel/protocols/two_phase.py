"""Alternating offers followed by a post-settlement phase."""

from typing import ClassVar

import torch
from torch import Tensor

from negenv.kernel.actions import ActionType
from negenv.kernel.party import PartyState
from negenv.kernel.preferences.additive import TOLERANCE, Preferences
from negenv.kernel.protocols.base import MatchedAction, TerminationMasks
from negenv.kernel.protocols.state import ProtocolState
from negenv.kernel.protocols.stateful import StatefulProtocol, get_protocol_state
from negenv.kernel.protocols.transitions import (
    AGREEMENT,
    MAKE_OFFER,
    WITHDRAW,
    Effect,
    Guard,
    Transition,
    TransitionTable,
)
from negenv.kernel.view import PartyView

POST_SETTLEMENT_ROUNDS = 4


def _meets_receiver_fallback(view: PartyView) -> Tensor:
    return view.preferences.meets_reservation(view.own.received_stats.latest)


def _meets_proposer_fallback(proposer: PartyState) -> Tensor:
    return proposer.preferences.meets_reservation(proposer.last_offer_utility)


_ACCEPT_FALLBACK = Transition(ActionType.ACCEPT, "agreed", Effect.COMMIT_OFFER | Effect.NEW_STAGE)
_PROPOSE_TRADE = Transition(ActionType.OFFER, "traded")
_END_WITH_FALLBACK = Transition(ActionType.WITHDRAW, AGREEMENT, Effect.NONE)
_ACCEPT_TRADE = Transition(
    ActionType.ACCEPT,
    "agreed",
    Effect.COMMIT_OFFER | Effect.END_TURN,
    Guard("neither party loses", _meets_receiver_fallback, _meets_proposer_fallback),
)


class TwoPhaseProtocol(StatefulProtocol):
    """The first agreement becomes a fallback, which a later offer replaces only if neither party loses."""

    name = "two_phase"
    allows_monotonic_offers = False
    transition_table: ClassVar[TransitionTable] = {
        "open": (MAKE_OFFER, WITHDRAW),
        "offered": (MAKE_OFFER, WITHDRAW, _ACCEPT_FALLBACK),
        "agreed": (_PROPOSE_TRADE, _END_WITH_FALLBACK),
        "traded": (_PROPOSE_TRADE, _END_WITH_FALLBACK, _ACCEPT_TRADE),
    }
    post_settlement_states = ("agreed", "traded")
    uses_price_issue = True
    stage_count = 2

    def restrict_preferences(self, protocol_state: ProtocolState, preferences: Preferences) -> Preferences:
        """In the second phase, the reservation value is the utility of the fallback."""
        has_fallback = protocol_state.stage > 0
        fallback_utility = preferences.compute_utility(protocol_state.partial_agreement)
        min_utility = torch.maximum(fallback_utility - TOLERANCE, preferences.min_utility)
        return preferences._replace(
            reservation=torch.where(has_fallback, fallback_utility, preferences.reservation),
            min_utility=torch.where(has_fallback, min_utility, preferences.min_utility),
        )

    def compute_stage_length(
        self, protocol_state: ProtocolState, deadline: Tensor, preferences: Preferences
    ) -> Tensor:
        return torch.where(protocol_state.stage > 0, POST_SETTLEMENT_ROUNDS, deadline)

    def adjust_termination(self, view: PartyView, masks: TerminationMasks) -> TerminationMasks:
        """The second phase cannot break down, and its timeout is an agreement on the fallback."""
        has_fallback = view.is_in(*self.post_settlement_states)
        return masks._replace(
            agreement=masks.agreement | (masks.timeout & has_fallback),
            breakdown=masks.breakdown & ~has_fallback,
        )

    def count_elapsed_rounds(self, matched_action: MatchedAction) -> Tensor:
        # The second phase is not discounted.
        return matched_action.starts_round & (get_protocol_state(matched_action.view).stage == 0)

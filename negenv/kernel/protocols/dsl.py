"""The protocol of the DSL (digital subscriber line) case: rejections, a withheld issue, disclosed limits."""

from typing import ClassVar

import torch
from torch import Tensor

from negenv.kernel.actions import ActionType
from negenv.kernel.preferences.additive import UNAVAILABLE_LOSS, Preferences
from negenv.kernel.protocols.base import MatchedAction
from negenv.kernel.protocols.state import ProtocolState, StageInfo
from negenv.kernel.protocols.stateful import StatefulProtocol, get_protocol_state
from negenv.kernel.protocols.transitions import ACCEPT_BINDING, WITHDRAW, Guard, Transition, TransitionTable
from negenv.kernel.requirements import PriceInfo
from negenv.kernel.state import NegotiationState
from negenv.kernel.view import PartyView


def _has_withheld_issue(view: PartyView) -> Tensor:
    protocol_state = get_protocol_state(view)
    rules = view.preferences.disclosure_rules
    if rules is None:
        return torch.zeros_like(view.is_own_turn)
    is_withheld = rules.is_withheld.amax(0) > protocol_state.is_issue_added
    if protocol_state.is_issue_removed is None:
        return is_withheld
    return is_withheld & (protocol_state.is_issue_removed == 0)


def _has_added_issue(view: PartyView) -> Tensor:
    return get_protocol_state(view).is_issue_added > 0


_PROPOSE = Transition(ActionType.OFFER, "proposed")
_ADD_ISSUE = Transition(
    ActionType.ADD_ISSUE, "proposed", guard=Guard("an issue is withheld", _has_withheld_issue)
)
_REMOVE_ISSUE = Transition(
    ActionType.REMOVE_ISSUE, "rejected", guard=Guard("one was added", _has_added_issue)
)


class DslProtocol(StatefulProtocol):
    """Alternating offers in which a party may also reject without a counteroffer, or add a withheld issue."""

    name = "dsl"
    allows_monotonic_offers = False
    transition_table: ClassVar[TransitionTable] = {
        "open": (_PROPOSE, WITHDRAW, _ADD_ISSUE),
        "proposed": (
            _PROPOSE,
            WITHDRAW,
            _ADD_ISSUE,
            ACCEPT_BINDING,
            Transition(ActionType.REJECT, "rejected"),
        ),
        "rejected": (_PROPOSE, WITHDRAW, _ADD_ISSUE),
    }
    uses_disclosure_rules = True
    uses_price_issue = True

    def restrict_preferences(self, protocol_state: ProtocolState, preferences: Preferences) -> Preferences:
        """Unless it is under negotiation, the withheld issue has only its first value."""
        if preferences.disclosure_rules is None:
            return preferences
        is_fixed = preferences.disclosure_rules.is_withheld * (1 - protocol_state.is_issue_added)
        fixed_loss = (is_fixed * preferences.compute_losses(torch.zeros_like(is_fixed))).sum(0)
        peak = preferences.peak_total - fixed_loss
        first_value_only = torch.where(preferences.segment_levels == 0, 0, UNAVAILABLE_LOSS)
        loss = torch.where(is_fixed > 0, first_value_only, preferences.utility_loss)
        return preferences._replace(
            utility_loss=torch.where(preferences.utility_loss < UNAVAILABLE_LOSS, loss, UNAVAILABLE_LOSS),
            weights=preferences.weights * (1 - is_fixed),
            max_utility=preferences.apply_transform(peak),
            transform=None
            if preferences.transform is None
            else preferences.transform._replace(peak_total=peak),
        )

    def compute_stage_info(self, state: NegotiationState, party_index: int) -> StageInfo:
        stage_info = super().compute_stage_info(state, party_index)
        own = state.parties[party_index].preferences
        other = state.parties[1 - party_index].preferences
        if own.disclosure_rules is None or other.disclosure_rules is None:
            return stage_info

        base_offer = torch.zeros_like(own.weights)
        offer_with_issue = own.disclosure_rules.is_withheld * own.max_level
        issue_utility = own.compute_total(offer_with_issue) - own.compute_total(base_offer)
        stage_info = stage_info._replace(withheld_issue_utility=issue_utility)
        if own.price_info is None:
            return stage_info

        limit_utility = _compute_utility_at_limit_price(own, other, own.price_info, base_offer)
        is_disclosed = state.clock.public_time >= other.disclosure_rules.discloses_at
        return stage_info._replace(opponent_limit_utility=torch.where(is_disclosed, limit_utility, -1))

    def update_state(self, state: NegotiationState, matched_action: MatchedAction) -> NegotiationState:
        # The issue is added first, so that the accompanying offer is evaluated with it.
        protocol_state = get_protocol_state(state)
        adds_issue = matched_action.transitions.select_action_types(ActionType.ADD_ISSUE)
        protocol_state = protocol_state._replace(is_issue_added=protocol_state.is_issue_added + adds_issue)
        return super().update_state(state._replace(protocol_state=protocol_state), matched_action)


class DslRemovalProtocol(DslProtocol):
    """Either party may also remove the added issue. That is final, and rejects any standing offer.

    A removal has no offer of its own, since the party's preferences still included the issue when it acted.
    """

    name = "dsl_removal"
    transition_table: ClassVar[TransitionTable] = {
        state: transitions if state == "open" else (*transitions, _REMOVE_ISSUE)
        for state, transitions in DslProtocol.transition_table.items()
    }

    def init_protocol_state(self, preferences: Preferences) -> ProtocolState:
        protocol_state = super().init_protocol_state(preferences)
        return protocol_state._replace(is_issue_removed=torch.zeros_like(protocol_state.is_issue_added))

    def update_state(self, state: NegotiationState, matched_action: MatchedAction) -> NegotiationState:
        state = super().update_state(state, matched_action)
        protocol_state = get_protocol_state(state)
        assert protocol_state.is_issue_removed is not None
        removes_issue = matched_action.transitions.select_action_types(ActionType.REMOVE_ISSUE)
        protocol_state = protocol_state._replace(
            is_issue_added=protocol_state.is_issue_added * ~removes_issue,
            is_issue_removed=protocol_state.is_issue_removed + removes_issue,
        )
        return state._replace(protocol_state=protocol_state)


def _compute_utility_at_limit_price(
    own: Preferences, other: Preferences, price_info: PriceInfo, base_offer: Tensor
) -> Tensor:
    """Return [B] the `own` utility at the price that gives `other` its reservation value.

    `base_offer` has every issue at level 0. Both utilities are linear in the price.
    """
    max_price_offer = price_info.is_price * own.max_level
    other_base_utility = other.compute_utility(base_offer)
    other_utility_change = other.compute_utility(max_price_offer) - other_base_utility
    price_fraction = ((other.reservation - other_base_utility) / other_utility_change).clamp(0, 1)
    return torch.lerp(own.compute_utility(base_offer), own.compute_utility(max_price_offer), price_fraction)

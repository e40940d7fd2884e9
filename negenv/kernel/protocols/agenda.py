"""Issue-by-issue negotiation."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor

from negenv.kernel.actions import ActionType
from negenv.kernel.party import PartyState
from negenv.kernel.preferences.additive import TOLERANCE, UNAVAILABLE_LOSS, Preferences
from negenv.kernel.protocols.base import MatchedAction
from negenv.kernel.protocols.state import ProtocolState, StageInfo
from negenv.kernel.protocols.stateful import StatefulProtocol, get_protocol_state
from negenv.kernel.protocols.transitions import (
    AGREEMENT,
    MAKE_OFFER,
    WITHDRAW,
    WITHDRAWAL,
    Effect,
    Guard,
    Transition,
    TransitionTable,
)
from negenv.kernel.pytree import broadcast_arange, tree_map_batched, tree_where
from negenv.kernel.state import NegotiationState
from negenv.kernel.view import PartyView

_MIN_ISSUE_WEIGHT = 1e-12
_UNATTAINABLE_UTILITY = 2


def _is_last_issue(view: PartyView) -> Tensor:
    assert view.stage_info is not None
    return view.stage_info.stages_left == 1


_ACCEPT_LAST_ISSUE = Transition(
    ActionType.ACCEPT,
    "complete",
    Effect.COMMIT_OFFER | Effect.RETURN_OFFER,
    Guard("last issue", _is_last_issue),
)
_ACCEPT_ISSUE = Transition(ActionType.ACCEPT, "open", Effect.COMMIT_OFFER | Effect.NEW_STAGE)
_VETO = Transition(ActionType.REJECT, WITHDRAWAL, Effect.NONE)


class AgendaProtocol(StatefulProtocol):
    """Each issue is a stage with an equal number of rounds. Both parties then ratify the whole agreement."""

    name = "agenda"
    transition_table: ClassVar[TransitionTable] = {
        "open": (MAKE_OFFER, WITHDRAW),
        "offered": (MAKE_OFFER, WITHDRAW, _ACCEPT_LAST_ISSUE, _ACCEPT_ISSUE),
        "complete": (Transition(ActionType.ACCEPT, "ratified", Effect.RETURN_OFFER), _VETO),
        "ratified": (Transition(ActionType.ACCEPT, AGREEMENT, Effect.NONE), _VETO),
    }
    confirmation_states = ("complete", "ratified")
    confirmation_verbs: ClassVar[Mapping[str, tuple[str, str]]] = {
        "complete": ("ratifies", "vetoes"),
        "ratified": ("ratifies", "vetoes"),
    }
    is_issue_by_issue = True

    def make_empty_offer(self, preferences: Preferences) -> Tensor:
        return torch.zeros_like(preferences.weights[:1])

    def init_party(
        self, preferences: Preferences, deadline: Tensor, key: Tensor, moves_first: Tensor
    ) -> PartyState:
        party = super().init_party(preferences, deadline, key, moves_first)
        return party._replace(last_offer_utility=torch.ones_like(preferences.max_utility))

    def restrict_preferences(self, protocol_state: ProtocolState, preferences: Preferences) -> Preferences:
        """Return preferences over the current issue alone, rescaled to [0, 1].

        Their reservation value is the minimum at which the party's overall one can still be met.
        """

        def select_issue(table: Tensor) -> Tensor:
            return _select_current_issue(protocol_state, table)

        loss = select_issue(preferences.utility_loss)
        weights = select_issue(preferences.weights)
        loss_scale = 1 / weights[0].clamp(min=_MIN_ISSUE_WEIGHT)
        segments = preferences.segments
        if segments is not None:
            segments = tree_map_batched(select_issue, segments)
            segments = segments._replace(slope=segments.slope * loss_scale)

        settled_loss = _compute_settled_loss(protocol_state, preferences)
        is_feasible = preferences.meets_reservation(preferences.max_utility)

        def compute_min_issue_utility(overall_utility: Tensor) -> Tensor:
            loss_budget = (preferences.compute_loss_budget(overall_utility) - settled_loss).clamp(min=0)
            return torch.where(
                is_feasible, (1 - loss_budget * loss_scale).clamp(min=0), _UNATTAINABLE_UTILITY
            )

        ones = torch.ones_like(preferences.max_utility)
        return Preferences(
            utility_loss=torch.where(loss < UNAVAILABLE_LOSS, loss * loss_scale, UNAVAILABLE_LOSS),
            segments=segments,
            weights=weights * loss_scale,
            max_level=select_issue(preferences.max_level),
            max_utility=ones,
            reservation=compute_min_issue_utility(preferences.reservation),
            min_utility=compute_min_issue_utility(preferences.min_target) - TOLERANCE,
            discount=preferences.discount,
            offset=0 * ones,
            scale=ones,
            market=preferences.market,
            level_bounds=tree_map_batched(select_issue, preferences.level_bounds),
        )

    def compute_stage_length(
        self, protocol_state: ProtocolState, deadline: Tensor, preferences: Preferences
    ) -> Tensor:
        # Floor division. Adding 0.5 keeps an exact quotient from being rounded down in float32.
        return ((deadline + 0.5) / preferences.has_issue.sum(0)).floor()

    def compute_stage_info(self, state: NegotiationState, party_index: int) -> StageInfo:
        protocol_state = get_protocol_state(state)
        preferences = state.parties[party_index].preferences
        max_total = preferences.peak_total - _compute_settled_loss(protocol_state, preferences)
        stage_info = super().compute_stage_info(state, party_index)
        return stage_info._replace(
            stages_left=preferences.has_issue.sum(0) - protocol_state.stage,
            stage_weight=_select_current_issue(protocol_state, preferences.weights)[0],
            max_attainable_utility=preferences.apply_transform(max_total),
        )

    def count_elapsed_rounds(self, matched_action: MatchedAction) -> Tensor:
        # Each issue starts in a new round.
        return matched_action.starts_round.float() + matched_action.transitions.select_effect(
            Effect.NEW_STAGE
        )

    def commit_offer(self, protocol_state: ProtocolState, offer: Tensor, mask: Tensor) -> Tensor:
        is_current_issue = _make_issue_indices(protocol_state) == protocol_state.stage
        return super().commit_offer(protocol_state, offer, mask & is_current_issue)

    def update_state(self, state: NegotiationState, matched_action: MatchedAction) -> NegotiationState:
        state = super().update_state(state, matched_action)
        first, second = map(self._reset_history, state.parties)
        starts_stage = matched_action.transitions.select_effect(Effect.NEW_STAGE)
        return state._replace(parties=tree_where(starts_stage, (first, second), state.parties))

    def _reset_history(self, party: PartyState) -> PartyState:
        """Return the party's state at the start of an issue."""
        initial = self.init_party(party.preferences, party.deadline, party.key, party.moves_first)
        return initial._replace(turn_order=party.turn_order, last_action=party.last_action)


def _make_issue_indices(protocol_state: ProtocolState) -> Tensor:
    """Return [I, 1] the index of each issue."""
    return broadcast_arange(len(protocol_state.partial_agreement), protocol_state.stage)


def _select_current_issue(protocol_state: ProtocolState, table: Tensor) -> Tensor:
    """Return [..., 1, B] the current issue's entries of `table` [..., I, B]."""
    return table.gather(-2, protocol_state.stage.long().expand(*table.shape[:-2], 1, -1))


def _compute_settled_loss(protocol_state: ProtocolState, preferences: Preferences) -> Tensor:
    """Return [B] the total utility loss on the issues that are settled."""
    is_settled = _make_issue_indices(protocol_state) < protocol_state.stage
    return torch.where(is_settled, preferences.compute_losses(protocol_state.partial_agreement), 0).sum(0)

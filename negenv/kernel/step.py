"""The transition function: one action by one party, under any protocol."""

import torch
from torch import Tensor

from negenv.kernel import random
from negenv.kernel.actions import Action
from negenv.kernel.monotonic import enforce_monotonic_offers
from negenv.kernel.party import PartyState
from negenv.kernel.protocols.base import MatchedAction, TerminationMasks
from negenv.kernel.protocols.transitions import AGREEMENT, WITHDRAWAL, Effect, TransitionMasks
from negenv.kernel.state import NegotiationState, TerminationReason
from negenv.kernel.view import PartyView

_BREAKDOWN_STREAM = random.hash_stream_name("breakdown")


def apply_action(state: NegotiationState, party_index: int, action: Action) -> NegotiationState:
    """Return the state after the party takes `action`.

    Only the environments in which it is that party's turn change. An action type that the protocol does not
    allow counts as the current state's default.
    """
    protocol = state.protocol
    view = state.get_view(party_index)
    if protocol.has_monotonic_offers:
        action = enforce_monotonic_offers(view, action)
    other = state.restrict_to_stage(1 - party_index)
    transitions = protocol.match_transitions(view, other, action.action_type)

    ends_round = transitions.select_effect(Effect.END_TURN) & ~view.own.moves_first
    reason = _compute_termination_reason(state, view, other, transitions, ends_round)
    is_running = reason == TerminationReason.NONE
    matched_action = MatchedAction(
        party_index, action, view, transitions, starts_round=ends_round & is_running
    )

    return protocol.update_state(state, matched_action)._replace(
        clock=state.clock._replace(round=state.clock.round + protocol.count_elapsed_rounds(matched_action)),
        current_party=torch.where(view.is_own_turn & is_running, 1 - party_index, state.current_party),
        termination_reason=reason,
    )


def get_agreement(state: NegotiationState) -> Tensor:
    """Return the agreed offer [I, B], which is NaN in environments without an agreement."""
    offer = state.protocol.get_agreed_offer(state)
    return torch.where(state.termination_reason == TerminationReason.AGREEMENT, offer, torch.nan)


def _compute_termination_reason(
    state: NegotiationState,
    view: PartyView,
    other: PartyState,
    transitions: TransitionMasks,
    ends_round: Tensor,
) -> Tensor:
    is_last_round = view.clock.round + 1 >= torch.minimum(view.own.deadline, other.deadline)
    uniform_sample = random.sample_uniform(state.key, _BREAKDOWN_STREAM, state.clock.round.int())
    masks = TerminationMasks(
        agreement=transitions.select_next_state(AGREEMENT),
        withdrawal=transitions.select_next_state(WITHDRAWAL),
        timeout=ends_round & is_last_round,
        breakdown=ends_round & (uniform_sample < state.breakdown_probability),
    )
    masks = state.protocol.adjust_termination(view, masks)
    # In increasing order of precedence.
    reason = torch.where(masks.breakdown, TerminationReason.BREAKDOWN, state.termination_reason)
    reason = torch.where(masks.timeout, TerminationReason.TIMEOUT, reason)
    reason = torch.where(masks.withdrawal, TerminationReason.WITHDRAWAL, reason)
    return torch.where(masks.agreement, TerminationReason.AGREEMENT, reason)

"""One turn of a session, as a pure function of tensors."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from negenv.kernel.actions import Action, ActionType
from negenv.kernel.negotiators.base import Negotiator
from negenv.kernel.preferences.additive import Preferences
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState, TerminationReason
from negenv.simulation.loop import take_turn
from negenv.simulation.negotiators import FixedActionNegotiator


class SessionState(NamedTuple):
    """A batch of one negotiation, with the inputs and the output of a turn."""

    negotiation: NegotiationState
    memory: Any
    received_offer: Tensor  # [I, 1]
    clock: Tensor  # [3, 1] the fields of a `TurnClock`
    action_type: Tensor  # [1]
    offer: Tensor  # [I, 1]


def play_turn(
    negotiator: Negotiator, state: SessionState, is_opening: bool = False, uses_clock: bool = True
) -> SessionState:
    """Apply `state.received_offer` unless `is_opening`, and take the agent's turn.

    With `uses_clock`, `state.clock` replaces the kernel's, whose deadline then does not end the negotiation.
    """
    negotiation = state.negotiation
    if not is_opening:
        if uses_clock:
            negotiation = _resume_with_turn_of(negotiation, OPPONENT)
        ones = torch.ones_like(state.action_type)
        received = Action(ActionType.OFFER * ones, state.received_offer, ones)
        negotiation = take_turn(FixedActionNegotiator(received), None, negotiation, OPPONENT).state
    if uses_clock:
        negotiation = _resume_with_turn_of(_replace_clock(negotiation, state.clock), AGENT)
    memory, negotiation, action = take_turn(
        negotiator, state.memory, negotiation, AGENT, is_opening=is_opening
    )
    return state._replace(
        negotiation=negotiation, memory=memory, action_type=action.action_type.float(), offer=action.offer
    )


def replace_deadline(negotiation: NegotiationState, deadline: Tensor) -> NegotiationState:
    """Replace the public deadline and both private deadlines."""
    own, opponent = negotiation.parties
    return negotiation._replace(
        parties=(own._replace(deadline=deadline), opponent._replace(deadline=deadline)),
        clock=negotiation.clock._replace(max_rounds=deadline),
    )


def replace_preferences(negotiation: NegotiationState, preferences: Preferences) -> NegotiationState:
    own, opponent = negotiation.parties
    return negotiation._replace(parties=(own._replace(preferences=preferences), opponent))


def _replace_clock(negotiation: NegotiationState, clock: Tensor) -> NegotiationState:
    round_index, round_count, moves_first = clock
    negotiation = replace_deadline(negotiation, round_count)
    own, opponent = negotiation.parties
    return negotiation._replace(
        parties=(own._replace(turn_order=1 - moves_first), opponent._replace(turn_order=moves_first)),
        clock=negotiation.clock._replace(round=round_index),
    )


def _resume_with_turn_of(negotiation: NegotiationState, party: int) -> NegotiationState:
    """Give `party` the turn, even if the kernel has terminated the negotiation."""
    return negotiation._replace(
        current_party=torch.full_like(negotiation.current_party, party),
        termination_reason=torch.full_like(negotiation.termination_reason, TerminationReason.NONE),
    )

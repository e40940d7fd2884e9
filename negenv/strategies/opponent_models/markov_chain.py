"""A first-order Markov chain over the opponent's move types."""

from enum import IntEnum
from typing import NamedTuple

import torch
from torch import Tensor

from negenv.kernel.pytree import broadcast_arange
from negenv.kernel.view import PartyView
from negenv.strategies.parts import Turn, model


class MoveType(IntEnum):
    """Whether the opponent's offer raised, kept or lowered own utility."""

    CONCEDE = 0
    HOLD = 1
    RETREAT = 2


MOVE_TYPE_COUNT = len(MoveType)
_TRANSITION_COUNT = MOVE_TYPE_COUNT**2
_UNCHANGED_UTILITY_TOLERANCE = 0.005


def classify_opponent_move(turn: Turn) -> Tensor:
    """Return [B] the `MoveType` of the latest received offer."""
    change = turn.their_concession
    return (change <= _UNCHANGED_UTILITY_TOLERANCE).float() + (change < -_UNCHANGED_UTILITY_TOLERANCE).float()


class MarkovChainState(NamedTuple):
    counts: Tensor  # [9, B] the flattened transition matrix: row by move type, column by the next move type
    last_move: Tensor  # [B] MoveType

    def compute_next_probability(self, move_type: MoveType) -> Tensor:
        """Return [B] the probability that the opponent's next move has `move_type`."""
        indices = broadcast_arange(_TRANSITION_COUNT, self.last_move)
        row_start = MOVE_TYPE_COUNT * self.last_move
        row = torch.where((indices >= row_start) & (indices < row_start + MOVE_TYPE_COUNT), self.counts, 0)
        return torch.where(indices == row_start + move_type, row, 0).sum(0) / row.sum(0)


def _init_markov_chain(view: PartyView) -> MarkovChainState:
    template = view.own.last_offer_utility
    return MarkovChainState(
        counts=template.new_ones(_TRANSITION_COUNT, len(template)),
        last_move=torch.full_like(template, MoveType.HOLD),
    )


@model(_init_markov_chain)
def markov_chain(turn: Turn, state: MarkovChainState) -> MarkovChainState:
    """Counts the transitions between move types. The first needs three offers."""
    move = classify_opponent_move(turn)
    is_transition = broadcast_arange(_TRANSITION_COUNT, move) == MOVE_TYPE_COUNT * state.last_move + move
    return MarkovChainState(state.counts + (is_transition & (turn.view.received.offer_count > 2)), move)

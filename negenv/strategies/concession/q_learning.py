"""Selects the concession exponent from a Q-table, which `learning.algorithms.q_table` learns."""

import torch
from torch import Tensor

from negenv.kernel import random
from negenv.kernel.pytree import broadcast_arange
from negenv.strategies.concession.curves import TACTIC_COUNT, continue_polynomial, get_tactic_exponent
from negenv.strategies.opponent_models.markov_chain import MOVE_TYPE_COUNT, classify_opponent_move
from negenv.strategies.parts import Turn, fraction, schedule
from negenv.strategies.tensor_ops import select_at_argmax

_BIN_COUNT = 5
STATE_COUNT = _BIN_COUNT * _BIN_COUNT * MOVE_TYPE_COUNT
ACTION_COUNT = TACTIC_COUNT

_EXPLORATION_STREAM = random.hash_stream_name("explore")
_RANDOM_ACTION_STREAM = random.hash_stream_name("tactic")


@schedule(table_size=STATE_COUNT * ACTION_COUNT, exploration=fraction(0.0))
def q_learning(turn: Turn, *, table: Tensor, exploration: Tensor) -> Tensor:
    """K(t; e), with the ε-greedy e of 1/4, 1, 4 and 16, where ε = `exploration`."""
    _, action = select_q_action(turn, table, exploration)
    return continue_polynomial(turn, turn.time, get_tactic_exponent(action))


def select_q_action(turn: Turn, table: Tensor, exploration: Tensor | float) -> tuple[Tensor, Tensor]:
    """Select an action ε-greedily.

    Args:
        turn: Its time, its gap T⁻ − y and the opponent's latest move type form the state.
        table: [STATE_COUNT × ACTION_COUNT] the flattened Q-values.
        exploration: ε.

    Returns:
        The state index and the action index, each [B].
    """
    time_bin = _find_bin_index(turn.time)
    gap_bin = _find_bin_index(turn.previous_target - turn.offered)
    state = (time_bin * _BIN_COUNT + gap_bin) * MOVE_TYPE_COUNT + classify_opponent_move(turn)
    actions = broadcast_arange(ACTION_COUNT, state)
    greedy_action = select_at_argmax(table[(state * ACTION_COUNT + actions).long()], actions)

    # Sampled per state and episode, not per turn: one turn of a tactic has too little effect to learn from.
    key = turn.view.own.key
    explores = random.sample_uniform(key, _EXPLORATION_STREAM, state.int()) < exploration
    random_action = (random.sample_uniform(key, _RANDOM_ACTION_STREAM, state.int()) * ACTION_COUNT).floor()
    return state, torch.where(explores, random_action, greedy_action)


def _find_bin_index(value: Tensor) -> Tensor:
    return (value * _BIN_COUNT).floor().clamp(0, _BIN_COUNT - 1)

"""Acceptance strategies that relax near the deadline."""

from torch import Tensor

from negenv.kernel.preferences.additive import is_at_least
from negenv.strategies.acceptance.thresholds import next_
from negenv.strategies.parts import Parameter, Proposal, Turn, Verdict, fraction, rule


@rule(late=Parameter(0.98))
def time(turn: Turn, target: Tensor, proposal: Proposal, *, late: Tensor) -> Verdict:
    """AC_time: accepts if t ≥ `late`. With `late` > 1 it never accepts."""
    return Verdict(accept=is_at_least(turn.time, late))


@rule(late=fraction(0.98))
def combi(turn: Turn, target: Tensor, proposal: Proposal, *, late: Tensor) -> Verdict:
    """AC_combi: accepts as `next` does, or if t ≥ `late` and y ≥ the best earlier y."""
    is_best_so_far = is_at_least(turn.offered, turn.view.own.received_stats.previous_max)
    is_late = is_at_least(turn.time, late)
    return Verdict(accept=next_(turn, target, proposal).accept | (is_late & is_best_so_far))


@rule()
def last_turn(turn: Turn, target: Tensor, proposal: Proposal) -> Verdict:
    """Accepts on the own last turn only."""
    return Verdict(accept=turn.view.turns_left == 1)


@rule()
def last_word(turn: Turn, target: Tensor, proposal: Proposal) -> Verdict:
    """Accepts only if the opponent could not answer a counteroffer."""
    return Verdict(accept=turn.view.is_last_decision)


@rule(closing_time=Parameter(0.97), closing_margin=Parameter(0.0, low=-1.0, high=1.0))
def closing(
    turn: Turn, target: Tensor, proposal: Proposal, *, closing_time: Tensor, closing_margin: Tensor
) -> Verdict:
    """Accepts if (k + 1)/(n + 1) ≥ `closing_time` and y ≥ r + `closing_margin` × (1 − r).

    That is NegMAS's relative time in round k of n. It stays below 1, so a short negotiation may end first.
    """
    is_late = is_at_least((turn.view.clock.round + 1) / (turn.view.own.deadline + 1), closing_time)
    threshold = turn.reservation + closing_margin * (1 - turn.reservation)
    return Verdict(accept=is_late & is_at_least(turn.offered, threshold))

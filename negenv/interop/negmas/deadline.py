"""Converts a NegMAS mechanism's step and time limits to the kernel's rounds."""

import math
from copy import copy
from typing import Any, NamedTuple

from negenv.config.episode import MAX_ROUNDS
from negenv.simulation.sessions.session import TurnClock

_ROUNDS_WITHOUT_LIMIT = 1000
_MAX_TURNS_LEFT = 10_000_000
"""The kernel counts rounds in float32."""
_MIN_ROUND_SECONDS = 1e-3
"""A lower bound on an agent's own computation in one round."""
_EPSILON_SECONDS = 1e-9
_MIN_MARGIN_FRACTION = 0.01
_MAX_MARGIN_FRACTION = 0.1
"""Of the time limit: the bounds on how early the last round is planned."""


class TurnTiming(NamedTuple):
    clock: TurnClock
    is_overtime: bool  # True from the last planned turn onwards, if further turns may follow
    settlement_state: Any  # the mechanism's state after an agreement on this turn's offer
    final_state: Any  # its state in the last round


class DeadlineEstimator:
    """Counts the turns that remain for both negotiators together. Two turns are one round."""

    def __init__(self, nmi: Any) -> None:
        self._turns_per_step = 1 if nmi.one_offer_per_step else 2
        # Without offering_is_accepting, the proposer needs one more turn to accept its own offer.
        self._confirmation_turn_count = 0 if nmi.offering_is_accepting else 1
        self._n_steps = math.inf if nmi.n_steps is None else nmi.n_steps
        # As in NegMAS's relative time, a random ending is a deadline at its expected time.
        self._step_limit = min(self._n_steps, math.ceil(1 / nmi.pend) if nmi.pend > 0 else math.inf)
        expected_seconds = 1 / nmi.pend_per_second if nmi.pend_per_second > 0 else math.inf
        self._time_limit = min(nmi.time_limit, expected_seconds)
        if math.isinf(self._step_limit) and math.isinf(self._time_limit):
            self._step_limit = 2 * _ROUNDS_WITHOUT_LIMIT // self._turns_per_step
        self._previous_time: float | None = None
        self._max_round_seconds = 0.0
        self._response_seconds = 0.0

    @property
    def max_round_count(self) -> int:
        """An upper bound, within the range that the kernel accepts."""
        round_count = min(self._step_limit * self._turns_per_step / 2, self._time_limit / _MIN_ROUND_SECONDS)
        return math.ceil(min(max(round_count, 2), MAX_ROUNDS))

    def record_turn(self, state: Any, turn_order: int) -> TurnTiming:
        """Return the timing of the turn in `state`. `turn_order` is 0 for the first mover, else 1."""
        turn_index = state.step if self._turns_per_step == 1 else 2 * state.step + turn_order
        round_index = turn_index // 2
        round_seconds = max(state.time / max(round_index, 1), _EPSILON_SECONDS)
        # The first interval includes the negotiators' initialization, which does not recur.
        if self._previous_time is not None and round_index > 1:
            self._max_round_seconds = max(self._max_round_seconds, state.time - self._previous_time)
        self._previous_time = state.time

        turns_by_steps = self._step_limit * self._turns_per_step - turn_index
        turns_by_time = self._count_turns_by_time(state.time, round_seconds, turn_order)
        turn_count = min(turns_by_steps, turns_by_time, _MAX_TURNS_LEFT)
        turns_left = max(int(turn_count) - self._confirmation_turn_count, 1)

        # NegMAS increments `step` after the turn that concludes an agreement.
        settlement_step = (turn_index + 1 + self._confirmation_turn_count) // self._turns_per_step + 1
        settlement_time = state.time + 2 * max(round_seconds, self._max_round_seconds)
        final_step = (turn_index + turns_left - 1) // self._turns_per_step
        final_time = state.time + round_seconds * (turns_left - 1) / 2
        return TurnTiming(
            clock=_build_clock(round_index, turns_left),
            is_overtime=turns_left == 1 and turn_count < self._n_steps * self._turns_per_step - turn_index,
            settlement_state=self._predict_state(state, settlement_step, settlement_time),
            final_state=_replace_clock(state, final_step, final_time, relative_time=1.0),
        )

    def record_response_time(self, seconds: float) -> None:
        self._response_seconds = seconds

    def _count_turns_by_time(self, time: float, round_seconds: float, turn_order: int) -> float:
        """Count the turns up to the end of the last whole round, with a margin for slow rounds."""
        if math.isinf(self._time_limit):
            return math.inf
        jitter_fraction = 2 * (self._max_round_seconds - round_seconds) / self._time_limit
        margin_fraction = min(max(jitter_fraction, _MIN_MARGIN_FRACTION), _MAX_MARGIN_FRACTION)
        seconds_left = self._time_limit * (1 - margin_fraction) - time
        if turn_order == 0:
            return 2 * math.floor(seconds_left / round_seconds)
        # A second mover's last turn needs time for its own response, but none for the opponent's.
        return 2 * math.floor((seconds_left - self._response_seconds) / round_seconds) + 1

    def _predict_state(self, state: Any, step: int, time: float) -> Any:
        relative_time = max(
            (step + 1) / (self._step_limit + 1), time / max(self._time_limit, _EPSILON_SECONDS)
        )
        return _replace_clock(state, step, time, min(relative_time, 1.0))


def _build_clock(round_index: int, turns_left: int) -> TurnClock:
    """With an even `turns_left`, the opponent has the last turn, as it does against a first mover."""
    rounds_left = math.ceil(turns_left / 2)
    # The kernel's clock needs two rounds, so a single round is presented as the second.
    round_count = max(round_index + rounds_left, 2)
    return TurnClock(round_count - rounds_left, round_count, moves_first=turns_left % 2 == 0)


def _replace_clock(state: Any, step: int, time: float, relative_time: float) -> Any:
    state = copy(state)
    state.step, state.time, state.relative_time = step, time, relative_time
    return state

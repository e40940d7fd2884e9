"""An agent's state in one NegMAS negotiation, and the checks on each of its responses."""

import math
import time
from collections.abc import Sequence
from copy import copy
from typing import Any

from negmas.sao import ResponseType, SAOResponse

from negenv.agents.base import Agent
from negenv.agents.learned import LearnedAgent
from negenv.compiler.settings import CompileChoice
from negenv.config.episode import EpisodeConfig
from negenv.errors import NegenvError
from negenv.interop.negmas.deadline import DeadlineEstimator, TurnTiming
from negenv.interop.negmas.outcomes import Outcome
from negenv.interop.negmas.profile_import import clip_reservation, find_extreme_levels, read_profile
from negenv.interop.negmas.ufun_reader import UfunReader
from negenv.kernel.actions import ActionType
from negenv.simulation.sessions.session import AgentSession, TurnClock

_RESERVATION_MARGINS = (0.0, 1e-5, 1e-4, 1e-3, 1e-2)
"""Fractions of the utility range. The kernel rounds to float32 and interpolates curves, so its choice may
lie just below the reservation value. It then chooses again, with the next margin added to that value."""


class NegotiationSession:
    """Translates NegMAS states to turns of an `AgentSession`, and checks each action against `ufun`."""

    def __init__(
        self, agent: Agent, config: EpisodeConfig, seed: int, compile: CompileChoice, ufun: Any, nmi: Any
    ) -> None:
        self._nmi = nmi
        self._ufun = UfunReader(ufun, nmi.outcome_space)
        self._deadline = DeadlineEstimator(nmi)
        self._codec, self._profile = read_profile(self._ufun)
        round_count = self._deadline.max_round_count
        config = config.model_copy(update={"rounds": (round_count, round_count), "seat": "first"})
        self._agent_session = AgentSession(agent, self._codec.issues, self._profile, config, seed, compile)

        worst_levels, best_levels = find_extreme_levels(self._profile)
        self._extreme_outcomes = [
            self._codec.decode_levels(worst_levels),
            self._codec.decode_levels(best_levels),
        ]
        self._extreme_utilities = [self._ufun.evaluate(outcome) for outcome in self._extreme_outcomes]
        self._best_levels = best_levels
        self._received_levels = worst_levels  # the opponent's latest valid offer, once there is one
        self._sent_levels: Sequence[float] | None = None
        self._reservation = self._ufun.get_reservation()
        # A policy learned to withdraw because delay discounts its reservation value, unless that is static.
        self._may_withdraw = not (isinstance(agent, LearnedAgent) and self._ufun.has_static_reservation)

    def respond(self, state: Any, turn_order: int, is_own_offer: bool) -> Any:
        """Return the `SAOResponse` to `state.current_offer`. `turn_order` is 0 for the first mover."""
        start_time = time.perf_counter()
        self._validate_stationarity()
        timing = self._deadline.record_turn(state, turn_order)
        self._update_payoffs(state, timing)
        response = self._select_response(state, timing, turn_order, is_own_offer)
        self._deadline.record_response_time(time.perf_counter() - start_time)
        return response

    def _select_response(self, state: Any, timing: TurnTiming, turn_order: int, is_own_offer: bool) -> Any:
        standing_offer = state.current_offer
        is_acceptable = standing_offer is not None and self._is_permitted(standing_offer)
        needs_confirmation = is_own_offer and not self._nmi.offering_is_accepting
        if needs_confirmation and state.n_acceptances > 0 and is_acceptable:
            return SAOResponse(ResponseType.ACCEPT_OFFER, standing_offer)

        is_opening = standing_offer is None and self._sent_levels is None and turn_order == 0
        # The kernel needs an offer on each turn, so a missing or invalid one repeats the latest valid one.
        if standing_offer is not None and not is_own_offer and self._ufun.is_valid(standing_offer):
            self._received_levels = self._codec.encode_outcome(standing_offer)
        received_levels = None if is_opening else self._received_levels
        can_accept = is_acceptable and not is_own_offer
        play_turn = self._play_overtime_turn if timing.is_overtime else self._play_turn
        action_type, levels = play_turn(received_levels, timing.clock, can_accept)
        self._sent_levels = levels

        response = self._codec.build_response(action_type, levels, standing_offer)
        may_repeat_offer = self._nmi.params.get("allow_offering_just_rejected_outcome", True)
        if action_type == ActionType.OFFER and response.outcome == standing_offer and not may_repeat_offer:
            if needs_confirmation:
                return SAOResponse(ResponseType.NO_RESPONSE, None)
            return SAOResponse(ResponseType.ACCEPT_OFFER, standing_offer)
        return response

    def _play_overtime_turn(
        self, received_levels: Sequence[float] | None, clock: TurnClock, can_accept: bool
    ) -> tuple[int, Sequence[float]]:
        """Accept as on the last turn, or else make a last offer, as a first mover does in the last round.

        An agent's counteroffer on the last turn is arbitrary, since the kernel never delivers that offer.
        """
        if can_accept:
            trial_session = copy(self._agent_session)
            action_type, _ = trial_session.respond(received_levels, clock=clock)
            if action_type == ActionType.ACCEPT:
                self._agent_session = trial_session
                return action_type, self._received_levels
        return self._play_turn(received_levels, clock._replace(moves_first=True), can_accept)

    def _play_turn(
        self, received_levels: Sequence[float] | None, clock: TurnClock, can_accept: bool
    ) -> tuple[int, Sequence[float]]:
        """Return a permitted action type with its offer, and advance the agent's session by that turn."""
        worst_utility, best_utility = self._extreme_utilities
        for margin in _RESERVATION_MARGINS:
            trial_session = copy(self._agent_session)
            if margin > 0:
                reservation = self._reservation + margin * (best_utility - worst_utility)
                trial_session.set_reservation(self._clip_reservation(reservation))
            action_type, levels = trial_session.respond(received_levels, clock=clock)
            if action_type == ActionType.ACCEPT and can_accept:
                self._agent_session = trial_session
                return action_type, self._received_levels
            if action_type == ActionType.WITHDRAW and self._may_withdraw:
                if margin == 0:
                    return action_type, levels
            elif self._is_permitted(self._codec.decode_levels(levels)):
                if action_type == ActionType.OFFER and margin == 0:
                    self._agent_session = trial_session
                else:
                    self._agent_session.respond(received_levels, levels, clock=clock)
                return ActionType.OFFER, levels
        return self._repeat_offer(received_levels, clock)

    def _repeat_offer(
        self, received_levels: Sequence[float] | None, clock: TurnClock
    ) -> tuple[int, Sequence[float]]:
        """Offer the previous outcome or else the best one, or withdraw if neither is permitted."""
        for levels in (self._sent_levels, self._best_levels):
            if levels is not None and self._is_permitted(self._codec.decode_levels(levels)):
                self._agent_session.respond(received_levels, levels, clock=clock)
                return ActionType.OFFER, levels
        return ActionType.WITHDRAW, self._best_levels

    def _is_permitted(self, outcome: Outcome) -> bool:
        return self._ufun.is_valid(outcome) and self._ufun.evaluate(outcome) >= self._reservation

    def _update_payoffs(self, state: Any, timing: TurnTiming) -> None:
        reservation = self._ufun.get_reservation(state, timing.settlement_state)
        if reservation != self._reservation:
            self._reservation = reservation
            self._agent_session.set_reservation(self._clip_reservation(reservation))
        multiplier, cost = self._ufun.compute_discount(timing.final_state)
        # A multiplier raises negative utilities, so it is then no reason to agree early.
        _, best_utility = self._extreme_utilities
        self._agent_session.set_discount(multiplier if best_utility > 0 else 1.0, cost)

    def _clip_reservation(self, reservation: float) -> float:
        return clip_reservation(reservation, self._codec.issues, self._profile)

    def _validate_stationarity(self) -> None:
        for outcome, expected_utility in zip(self._extreme_outcomes, self._extreme_utilities, strict=True):
            utility = self._ufun.evaluate(outcome)
            if not math.isclose(utility, expected_utility, abs_tol=1e-12):
                raise NegenvError(
                    f"the utility function is not stationary: the utility of {outcome!r:.200} changed from "
                    f"{expected_utility:g} to {utility:g}. Pass a new function to set_preferences instead"
                )

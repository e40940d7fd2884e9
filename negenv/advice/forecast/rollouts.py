"""Plays each plan against each particle on the batched kernel."""

from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from negenv.advice.context import AdviceContext
from negenv.advice.counteroffers.grid import OfferGrid
from negenv.advice.forecast.inference import Posterior
from negenv.advice.forecast.negotiator import GridNegotiator, to_tensor
from negenv.advice.forecast.replanning import select_last_offers
from negenv.advice.forecast.rollout_builder import Plan, RolloutBuilder
from negenv.advice.scoring import is_permitted
from negenv.kernel.actions import Action, ActionType
from negenv.kernel.pytree import tree_index
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState, TerminationReason
from negenv.kernel.step import get_agreement
from negenv.scenarios.value_functions import FloatArray
from negenv.simulation.loop import take_turn
from negenv.simulation.negotiators import FixedActionNegotiator

_GAIN_EXPONENT = 0.35
"""Risk aversion. The expected utility is flat near its maximum, so a little of it buys many agreements."""
_LAST_OFFER_OPTION_COUNT = 7
_MAX_PLAN_ISSUE_COUNT = 200
"""Plans times issues in one batch, which bounds the memory."""


class Estimate(NamedTuple):
    acceptance_probability: float  # that the counterparty accepts this offer
    agreement_probability: float  # of any agreement by the deadline
    expected_utility: float  # with the reservation value where there is none
    score: float  # the mean of a concave function of the gain over no deal


class _Results(NamedTuple):
    """One entry for each rollout."""

    has_agreement: NDArray[np.bool_]
    payoffs: FloatArray
    scores: FloatArray


def _play_rounds(
    state: NegotiationState, user: GridNegotiator, counterparty: GridNegotiator, count: int
) -> NegotiationState:
    for negotiator, party in [(user, AGENT), (counterparty, OPPONENT)] * count:
        if state.is_running.any():
            state = take_turn(negotiator, None, state, party).state
    return state


class Simulator:
    def __init__(self, context: AdviceContext, grid: OfferGrid, posterior: Posterior) -> None:
        self._context = context
        self._grid = grid
        self._particle_count = len(posterior.floor)
        self._builder = RolloutBuilder(context, grid, posterior)

    def estimate_plans(self, plans: Sequence[Plan]) -> list[Estimate]:
        batch_size = max(_MAX_PLAN_ISSUE_COUNT // len(self._context.issues), 1)
        return [estimate for batch in batched(plans, batch_size) for estimate in self._estimate_batch(batch)]

    def _estimate_batch(self, plans: Sequence[Plan]) -> list[Estimate]:
        plan_indices = torch.arange(len(plans)).repeat_interleave(self._particle_count)
        particle_indices = torch.arange(self._particle_count).repeat(len(plans))
        state = self._builder.build_state(particle_indices)
        user = self._builder.build_user(plans, plan_indices)
        counterparty = self._builder.build_counterparty(particle_indices)

        offer = to_tensor([plan.package.grid_indices for plan in plans])[plan_indices].T
        utility = state.parties[AGENT].preferences.compute_utility(offer)
        first_action = Action(torch.full_like(utility, ActionType.OFFER), offer, utility)
        state = take_turn(FixedActionNegotiator(first_action), None, state, AGENT).state
        state = take_turn(counterparty, None, state, OPPONENT).state
        is_accepted = (state.termination_reason == TerminationReason.AGREEMENT).numpy()
        state = _play_rounds(state, user, counterparty, self._builder.offer_count - 2)
        if self._builder.offer_count == 1:
            results = self._finish_rollouts(state)
        else:
            results = self._replan_last_offers(state, user, counterparty, plan_indices.numpy())
        means = np.reshape([is_accepted, *results], (len(Estimate._fields), len(plans), -1)).mean(2)
        return [Estimate._make(row) for row in means.T.tolist()]

    def _replan_last_offers(
        self,
        state: NegotiationState,
        user: GridNegotiator,
        counterparty: GridNegotiator,
        plan_indices: NDArray[np.int64],
    ) -> _Results:
        """Play several last offers in each running rollout, and keep the one that would be advised."""
        results = self._compute_results(state)
        running = state.is_running.nonzero()[:, 0]
        if len(running) == 0:
            return results
        branches = running.repeat_interleave(_LAST_OFFER_OPTION_COUNT)
        branch_state, user, counterparty = tree_index((state, user, counterparty), branches)
        own = branch_state.parties[AGENT]
        fractions = torch.linspace(0, 1, _LAST_OFFER_OPTION_COUNT + 1)[1:].repeat(len(running))
        user = user._replace(floor=torch.lerp(own.last_offer_utility, own.preferences.reservation, fractions))
        branch_results = self._finish_rollouts(_play_rounds(branch_state, user, counterparty, 1))
        options = _Results._make(field.reshape(len(running), -1) for field in branch_results)

        standing_offers = state.parties[OPPONENT].offers.latest[:, running].T.long()
        observations = self._builder.own_scores[..., 0].gather(0, standing_offers).sum(1).numpy()
        can_accept = state.parties[AGENT].received_stats.is_acceptable[running].numpy()
        indices = running.numpy()
        for plan_index in np.unique(plan_indices[indices]):
            rows = np.flatnonzero(plan_indices[indices] == plan_index)
            selected = select_last_offers(
                observations[rows], options.payoffs[rows], options.scores[rows], can_accept[rows]
            )
            for field, option_field in zip(results, options, strict=True):
                field[indices[rows]] = option_field[rows, selected]
        return results

    def _finish_rollouts(self, state: NegotiationState) -> _Results:
        """A user who moves second accepts the answer to the last offer, if it is within the limits."""
        own = state.parties[AGENT]
        action_type = torch.where(own.received_stats.is_acceptable, ActionType.ACCEPT, ActionType.WITHDRAW)
        action = Action(action_type.float(), own.offers.latest, own.target_utility)
        return self._compute_results(take_turn(FixedActionNegotiator(action), None, state, AGENT).state)

    def _compute_results(self, state: NegotiationState) -> _Results:
        """Use the exact profile, since the kernel's copy leaves out interaction terms."""
        profile = self._context.profile
        agreement = get_agreement(state).T.numpy()
        levels = self._grid.decode(np.nan_to_num(agreement).astype(np.int64))
        has_agreement = ~np.isnan(agreement[:, 0]) & is_permitted(profile, levels)
        utilities = np.where(has_agreement, profile.compute_utility(levels), profile.reservation)
        payoffs = self._discount_utilities(utilities, self._builder.rounds[state.clock.round.long().numpy()])
        worst_payoff = self._discount_utilities(profile.reservation, self._builder.rounds[-1:])
        return _Results(has_agreement, payoffs, (payoffs - worst_payoff).clip(min=0) ** _GAIN_EXPONENT)

    def _discount_utilities(self, utilities: FloatArray | float, rounds: FloatArray) -> FloatArray:
        """Return the payoffs, with time counted from now."""
        profile = self._context.profile
        time = (rounds - self._builder.rounds[0]) / (self._context.horizon - 1)
        return utilities * profile.discount**time - profile.depreciation * time

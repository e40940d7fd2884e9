"""Builds the initial state and the two negotiators of a batch of rollouts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from negenv.advice.context import AdviceContext
from negenv.advice.counteroffers.grid import OfferGrid
from negenv.advice.counteroffers.packages import Package
from negenv.advice.forecast.inference import Posterior
from negenv.advice.forecast.negotiator import GridNegotiator, build_preferences, stack_issues, to_tensor
from negenv.advice.scoring import invert_transform
from negenv.kernel import random
from negenv.kernel.clock import Clock
from negenv.kernel.party import OfferHistory, PartyState
from negenv.kernel.preferences.additive import Preferences
from negenv.kernel.pytree import tree_index
from negenv.kernel.state import AGENT, NegotiationState, init_party_state
from negenv.scenarios.value_functions import FloatArray

_MAX_SIMULATED_OFFER_COUNT = 4
"""Of the user's. With a later deadline, each simulated round stands for several."""
_UNKNOWN_DEADLINE_BREAKDOWN_PROBABILITY = 0.15
_OWN_CONCESSION_EXPONENT = 1.5


class Plan(NamedTuple):
    """The user sends `package` now, and concedes towards `final_package` until the last offer is due."""

    package: Package
    final_package: Package


def _list_simulated_rounds(context: AdviceContext, offer_count: int) -> FloatArray:
    """Return the real round, from 0, of each simulated one. A second mover also answers in one more.

    The counterparty's next turn and its last two are kept, since they decide most negotiations.
    """
    next_round, last_round = len(context.history.opponent_offers), context.horizon - 1
    rounds = np.r_[np.linspace(next_round, last_round - 1, offer_count - 1), last_round]
    return rounds if context.history.moves_first else np.r_[next_round - 1, rounds]


class RolloutBuilder:
    """The simulated game: at most a few rounds, on the grid's values."""

    def __init__(self, context: AdviceContext, grid: OfferGrid, posterior: Posterior) -> None:
        self._context = context
        self._grid = grid
        self._posterior = posterior
        self.offer_count = min(context.remaining_offer_count, _MAX_SIMULATED_OFFER_COUNT)
        self.rounds = _list_simulated_rounds(context, self.offer_count)
        # The user's utilities are totals, scaled so that the grid spans at most [0, 1].
        self._start_total = float(context.profile.compute_total(grid.start))
        self._scale = float(sum(np.ptp(values.losses) for values in grid.issues)) or 1.0
        self.own_scores = stack_issues(
            [1 / len(grid.issues) - values.losses[None] / self._scale for values in grid.issues], padding=0
        )

    def _scale_total(self, total: float) -> float:
        return 1 + (total - self._start_total) / self._scale

    def build_user(self, plans: Sequence[Plan], plan_indices: Tensor) -> GridNegotiator:
        final_losses = [sum(self._grid.get_losses(plan.final_package.grid_indices)) for plan in plans]
        floor = (1 - to_tensor(final_losses) / self._scale)[plan_indices]
        progress = np.arange(len(self.rounds)) / max(self.offer_count - 1, 1)
        remaining = 1 - progress.clip(max=1) ** _OWN_CONCESSION_EXPONENT
        retention = np.r_[1, remaining[1:] / remaining[:-1].clip(min=1e-9)]
        gains = stack_issues([gains[None] for gains in self._posterior.compute_gains()], padding=0)
        return GridNegotiator(
            objective=gains.expand(-1, -1, len(floor)),
            floor=floor,
            retention=to_tensor(retention)[:, None].expand(-1, len(floor)),
            gain=0 * floor,
            accepts_last_offer=torch.ones_like(floor, dtype=torch.bool),
        )

    def build_counterparty(self, particle_indices: Tensor) -> GridNegotiator:
        context, behaviour = self._context, self._posterior.behaviour
        latest_round = max(len(context.history.opponent_offers) - 1, 0)
        retention = behaviour.compute_retention(context, np.r_[latest_round, self.rounds])

        scores = stack_issues(self._posterior.scores, padding=0)
        random_factors = to_tensor(np.random.default_rng(0).random(scores.shape[1:]))
        objective = torch.lerp(-scores * random_factors, self.own_scores, to_tensor(behaviour.efficiency))
        fields = (self._posterior.floor, retention, behaviour.gain, behaviour.accepts_last_offer)
        floor, retention_tensor, gain, accepts = (to_tensor(field)[..., particle_indices] for field in fields)
        return GridNegotiator(objective[..., particle_indices], floor, retention_tensor, gain, accepts > 0)

    def build_state(self, particle_indices: Tensor) -> NegotiationState:
        context, posterior = self._context, self._posterior
        zeros = torch.zeros(len(particle_indices))
        key = random.make_keys(particle_indices, "advice", 0)
        deadline = zeros + len(self.rounds)

        def build_party(preferences: Preferences, offer: Sequence[int], moves_first: bool) -> PartyState:
            party = init_party_state(preferences, deadline, key, zeros + moves_first > 0)
            latest = to_tensor(offer)[:, None] + zeros
            return party._replace(offers=OfferHistory(zeros + 1, latest, latest, latest))

        moves_first = context.history.moves_first
        own_preferences = tree_index(self._build_own_preferences(), 0 * particle_indices)
        user = build_party(own_preferences, [0] * len(context.issues), moves_first)
        if context.own_offer is None:  # A first offer is no concession.
            user = user._replace(offers=user.offers._replace(offer_count=zeros))
        counterparty = build_party(
            tree_index(self._build_counterparty_preferences(), particle_indices),
            [len(values.levels) - 1 for values in self._grid.issues],
            not moves_first,
        )
        received_utility = to_tensor(posterior.received_utility)[particle_indices]
        counterparty = counterparty._replace(
            target_utility=to_tensor(posterior.offered_utility)[particle_indices],
            received_stats=counterparty.received_stats._replace(latest=received_utility),
        )
        breakdown_probability = _UNKNOWN_DEADLINE_BREAKDOWN_PROBABILITY if context.deadline is None else 0
        return NegotiationState(
            parties=(user, counterparty),
            clock=Clock(zeros, deadline, zeros),
            current_party=zeros + AGENT,
            termination_reason=zeros,
            breakdown_probability=zeros + breakdown_probability,
            key=key,
            env_index=torch.arange(len(zeros), dtype=torch.float32),
        )

    def _build_own_preferences(self) -> Preferences:
        profile = self._context.profile
        is_allowed = stack_issues(
            [
                profile.is_allowed(index, values.levels)[None]
                for index, values in enumerate(self._grid.issues)
            ],
            padding=0,
        )
        reservation = self._scale_total(invert_transform(profile, profile.reservation))
        scores = torch.where(is_allowed > 0, self.own_scores, -torch.inf)
        return build_preferences(scores, to_tensor([reservation]))

    def _build_counterparty_preferences(self) -> Preferences:
        tables = []
        for scores, is_allowed in zip(self._posterior.scores, self._posterior.is_allowed, strict=True):
            table = np.where(is_allowed, scores, -np.inf)
            table[:, -1] = scores[:, -1]  # Whatever it has offered, it allows.
            tables.append(table)
        return build_preferences(stack_issues(tables, -np.inf), to_tensor(self._posterior.reservation))

"""The negotiator of both simulated parties. A level is an index into the grid's values of an issue."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from negenv.kernel.actions import Action
from negenv.kernel.preferences.additive import TOLERANCE, UNAVAILABLE_LOSS, Preferences, is_at_least
from negenv.kernel.pytree import apply_mask_penalty
from negenv.kernel.view import PartyView
from negenv.strategies.bid_selection.search import maximize_opponent_utility
from negenv.strategies.constraints import build_constrained_action


class GridNegotiator(NamedTuple):
    """Concedes as a `Behaviour` describes, with offers between the two parties' latest."""

    objective: Tensor  # [V, I, B] what it maximizes among the offers that meet its target
    floor: Tensor  # [B]
    retention: Tensor  # [R, B] by round
    gain: Tensor  # [B]
    accepts_last_offer: Tensor  # [B] bool

    def init_memory(self, view: PartyView) -> None:
        return None

    def make_opening_offer(self, memory: None, view: PartyView) -> Action:
        return self.act(memory, view)[1]

    def act(self, memory: None, view: PartyView) -> tuple[None, Action]:
        stats = view.own.received_stats
        retention = self.retention.gather(0, view.clock.round.long()[None])[0]
        preferences, previous_target = view.preferences, view.own.target_utility
        target = torch.minimum(
            torch.lerp(self.floor, previous_target, retention),
            previous_target - self.gain * (stats.latest - stats.previous),
        )
        target = torch.maximum(target, preferences.reservation)
        if view.is_last_decision[view.is_own_turn].all():  # No offer would be answered, so none is searched.
            accepts = is_at_least(stats.latest, target) | self.accepts_last_offer
            return None, build_constrained_action(view, view.own.offers.latest, target, accepts)

        levels = preferences.segment_levels
        violation = (levels - view.own.offers.latest) * (levels - view.received.latest)
        losses = apply_mask_penalty(preferences.utility_loss, violation).clamp(max=UNAVAILABLE_LOSS)
        min_losses = losses.amin(0)
        max_utility = preferences.max_utility - min_losses.sum(0)
        restricted = preferences._replace(utility_loss=losses - min_losses, max_utility=max_utility)
        proposal = maximize_opponent_utility(restricted, (max_utility - target).clamp(min=0), self.objective)

        accepts = is_at_least(stats.latest, torch.minimum(target, proposal.utility))
        return None, build_constrained_action(view, proposal.offer, target, accepts)


def stack_issues(tables: Sequence[np.ndarray], padding: float) -> Tensor:
    """Return [V, I, N] from one array [N, V] for each issue."""
    shape = max(table.shape[1] for table in tables), len(tables), len(tables[0])
    stacked = np.full(shape, padding, dtype=float)
    for index, table in enumerate(tables):
        stacked[: table.shape[1], index] = table.T
    return to_tensor(stacked)


def build_preferences(scores: Tensor, reservation: Tensor) -> Preferences:
    """Return the additive preferences with `scores` [V, I, B], which are −∞ for a veto or padding."""
    max_scores = scores.amax(0)
    losses = (max_scores - scores).clamp(max=UNAVAILABLE_LOSS)
    ones = torch.ones_like(reservation)
    return Preferences(
        utility_loss=losses,
        segments=None,
        weights=torch.where(losses < UNAVAILABLE_LOSS, losses, 0).amax(0),
        max_level=torch.full_like(max_scores, len(scores) - 1),
        max_utility=max_scores.sum(0),
        reservation=reservation,
        min_utility=reservation - TOLERANCE,
        discount=ones,
        offset=0 * ones,
        scale=ones,
    )


def to_tensor(values: ArrayLike) -> Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float32)

"""Models of the opponent's utility function.

The states of this family have `weights` [I, B], the opponent's estimated issue weights, and
`estimate_opponent_utilities`, which returns [V, I, B] what each segment adds to the opponent's utility.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from negenv.kernel.preferences.additive import Preferences
from negenv.kernel.view import PartyView
from negenv.strategies.parts import Parameter, Turn, model
from negenv.strategies.tensor_ops import normalize, power, safe_divide

_FAMILY = "preferences"
_MOVEMENT_SMOOTHING = 0.05


class FrequencyModelState(NamedTuple):
    """A value's estimated score is its count divided by the issue's maximum count."""

    weights: Tensor  # [I, B], summing to 1
    counts: Tensor  # [V, I, B]

    def estimate_opponent_utilities(self, preferences: Preferences) -> Tensor:
        return self.counts * self._utility_per_count

    def estimate_offer_utility(self, preferences: Preferences, offer: Tensor) -> Tensor:
        """Return [B] the opponent's estimated utility of `offer`."""
        return (preferences.gather_at_offer(self.counts, offer) * self._utility_per_count).sum(0)

    @property
    def _utility_per_count(self) -> Tensor:
        return self.weights / self.counts.amax(0)


class ZeroSumModelState(NamedTuple):
    """A value's estimated score is 1 minus own score."""

    weights: Tensor  # [I, B], summing to 1

    def estimate_opponent_utilities(self, preferences: Preferences) -> Tensor:
        return self.weights * safe_divide(preferences.utility_loss, preferences.weights).clamp(max=1)


def init_frequency_model(view: PartyView) -> FrequencyModelState:
    return FrequencyModelState(
        normalize(view.preferences.has_issue), torch.ones_like(view.preferences.utility_loss)
    )


def init_zero_sum_model(view: PartyView) -> ZeroSumModelState:
    return ZeroSumModelState(normalize(view.preferences.has_issue))


@model(
    init_frequency_model,
    family=_FAMILY,
    learning_rate=Parameter(0.2),
    first_count=Parameter(0.0),
    fading=Parameter(0.0),
)
def frequency(
    turn: Turn,
    state: FrequencyModelState,
    *,
    learning_rate: Tensor | float,
    first_count: Tensor | float,
    fading: Tensor | float,
) -> FrequencyModelState:
    """Counts the offered values, and adds `learning_rate`/I to the weight of each unchanged issue.

    The first offer counts `first_count`, and the n-th after it n^(−`fading`). On a range issue, nearby
    levels count in proportion to their similarity.
    """
    preferences = turn.view.preferences
    received = turn.view.received
    is_first_offer = received.offer_count == 1

    is_unchanged = preferences.compute_similarity(received.latest, received.previous) * preferences.has_issue
    weight_increments = is_unchanged * torch.where(is_first_offer, 0, learning_rate)
    weights = state.weights + weight_increments / preferences.has_issue.sum(0)

    later_count = power((received.offer_count - 1.0).clamp(min=1), -fading)
    count_increment = torch.where(is_first_offer, first_count, later_count)
    similarity = preferences.compute_similarity(preferences.segment_levels, received.latest)
    return FrequencyModelState(normalize(weights), state.counts + count_increment * similarity)


@model(init_zero_sum_model, family=_FAMILY)
def concession_weights(turn: Turn, state: ZeroSumModelState) -> ZeroSumModelState:
    """Weights each issue inversely to the change in own score since the opponent's first offer."""
    preferences = turn.view.preferences
    received = turn.view.received
    loss_change = preferences.compute_losses(received.latest) - preferences.compute_losses(received.first)
    movement = safe_divide(loss_change.abs(), preferences.weights)
    return ZeroSumModelState(compute_concession_weights(movement, preferences.has_issue))


def compute_concession_weights(movement: Tensor, has_issue: Tensor | float = 1.0) -> Tensor:
    """Return the issue weights ŵ_i ∝ 1/(0.05 + movement_i), normalized along the first axis.

    Args:
        movement: [I, ...] how far the opponent has moved on each issue, in [0, 1].
        has_issue: 0 for padding issues, and 1 for the others.
    """
    return normalize(has_issue / (_MOVEMENT_SMOOTHING + movement))

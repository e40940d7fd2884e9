"""Searches over the issues' segments that enumerate no outcomes.

A search first determines the loss on each issue, and only then looks up the levels. `opponent_utilities`
[V, I, B] is what each segment is estimated to add to the opponent's utility.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from negenv.kernel.preferences.additive import UNAVAILABLE_LOSS, Preferences
from negenv.kernel.pytree import apply_mask_penalty, broadcast_arange, tree_where
from negenv.strategies.parts import Proposal
from negenv.strategies.tensor_ops import ROUNDING_TOLERANCE, safe_divide, select_at_argmax

_IMPROVEMENT_STEP_COUNT = 2
_MAX_SMALL_ISSUE_COUNT = 8
"""Up to this many issues, the improvement steps compensate for a coarse bisection."""
_COARSE_BISECTION_STEP_COUNT = 3
_FINE_BISECTION_STEP_COUNT = 7
_TIE_BREAK_WEIGHT = 0.02
"""The weight of own loss in the objective, so that the budget is spent where the estimates are flat."""


class _Selection(NamedTuple):
    """The value selected for each issue. Each field is [I, B]."""

    loss: Tensor
    objective: Tensor


class _Candidates(NamedTuple):
    """The point in each segment with the greatest loss within the issue's budget. Each is [V, I, B]."""

    levels: Tensor
    loss: Tensor
    objective: Tensor  # far below 0 where the whole segment exceeds the budget


def maximize_opponent_utility(
    preferences: Preferences, loss_budget: Tensor, opponent_utilities: Tensor
) -> Proposal:
    """Approximately maximize the sum of `opponent_utilities` over the offers within `loss_budget`.

    This is a multiple-choice knapsack problem. Bisection finds the greatest multiplier m at which each
    issue's best value under m × opponent utility − (1 − m) × loss is feasible. Single-issue improvements
    spend the rest of the budget.
    """
    multiplier = torch.zeros_like(loss_budget)
    feasible_loss = infeasible_loss = torch.zeros_like(preferences.weights)
    is_small = len(feasible_loss) <= _MAX_SMALL_ISSUE_COUNT
    for step in range(_COARSE_BISECTION_STEP_COUNT if is_small else _FINE_BISECTION_STEP_COUNT):
        midpoint = multiplier + 0.5 ** (step + 1)
        lagrangian = midpoint / (1 - midpoint) * opponent_utilities - preferences.utility_loss
        loss = select_at_argmax(lagrangian, preferences.utility_loss)
        multiplier, feasible_loss, infeasible_loss = tree_where(
            loss.sum(0) <= loss_budget, (midpoint, loss, infeasible_loss), (multiplier, feasible_loss, loss)
        )
    if not is_small:
        # Many issues may change value at the same multiplier, and the improvement steps reach only a few.
        higher_loss = torch.maximum(feasible_loss, infeasible_loss)
        feasible_loss = _fill_budget(feasible_loss, higher_loss, loss_budget, start_fraction=0)
    start_objective = opponent_utilities + _TIE_BREAK_WEIGHT * preferences.utility_loss
    objective = _get_candidates(preferences, feasible_loss, start_objective).objective.amax(0)
    selection = _improve_selection(
        preferences, _Selection(feasible_loss, objective), loss_budget, start_objective
    )
    return _build_proposal(preferences, selection, start_objective)


def allocate_budget(
    preferences: Preferences, loss_budget: Tensor, issue_shares: Tensor, uniform_sample: Tensor | None = None
) -> Proposal:
    """Split `loss_budget` in proportion to `issue_shares` [I, B], rounding each issue's loss down.

    With `uniform_sample` [B], the budget that rounding leaves is spent too, starting at a random issue.
    """
    issue_budgets = safe_divide(loss_budget * issue_shares, issue_shares.sum(0))
    selection = _select_within_budgets(
        preferences, issue_budgets + _get_rounding_tolerance(preferences), None
    )
    if uniform_sample is not None:
        shortfall = selection.loss + ROUNDING_TOLERANCE - preferences.utility_loss
        next_loss = apply_mask_penalty(preferences.utility_loss, shortfall).amin(0)
        next_loss = torch.where(next_loss < UNAVAILABLE_LOSS, next_loss, selection.loss)
        loss = _fill_budget(selection.loss, next_loss, loss_budget, start_fraction=uniform_sample)
        selection = _improve_selection(preferences, _Selection(loss, objective=loss), loss_budget, None)
    return _build_proposal(preferences, selection, None)


def find_levels_within_budgets(
    preferences: Preferences, issue_budgets: Tensor, start_objective: Tensor | None = None
) -> Tensor:
    """Return [I, B] the level with the best objective among those within `issue_budgets` [I, B]."""
    candidates = _get_candidates(preferences, issue_budgets, start_objective)
    return select_at_argmax(candidates.objective, candidates.levels)


def _fill_budget(
    loss: Tensor, higher_loss: Tensor, loss_budget: Tensor, start_fraction: Tensor | float
) -> Tensor:
    """Raise consecutive issues from `loss` to `higher_loss` while the total stays within `loss_budget`.

    The order is cyclic, and starts at `start_fraction` of the cumulative increase.
    """
    increase = higher_loss - loss
    total_increase = increase.sum(0)
    preceding = _compute_exclusive_cumsum(increase) - start_fraction * total_increase
    cumulative = (
        torch.where(preceding < -ROUNDING_TOLERANCE, preceding + total_increase, preceding) + increase
    )
    return torch.where(cumulative <= loss_budget - loss.sum(0), higher_loss, loss)


def _compute_exclusive_cumsum(values: Tensor) -> Tensor:
    if len(values) > _MAX_SMALL_ISSUE_COUNT:
        return values.cumsum(0) - values
    # More arithmetic than cumsum, but the compiler fuses it with the surrounding loops.
    is_earlier = broadcast_arange(len(values), values) < broadcast_arange(len(values), values[0])
    return torch.where(is_earlier, values[:, None], 0).sum(0)


def _get_rounding_tolerance(preferences: Preferences) -> Tensor | float:
    """Return the margin that keeps rounding from excluding a discrete value. Continuous issues need none."""
    if preferences.segments is None:
        return ROUNDING_TOLERANCE
    return ROUNDING_TOLERANCE * ~preferences.segments.continuous


def _improve_selection(
    preferences: Preferences, selection: _Selection, loss_budget: Tensor, start_objective: Tensor | None
) -> _Selection:
    """Repeatedly give the unspent budget to the one issue whose objective gains most from it."""
    tolerance = _get_rounding_tolerance(preferences)
    issue_indices = broadcast_arange(len(selection.loss), loss_budget)
    for _ in range(_IMPROVEMENT_STEP_COUNT):
        unspent_budget = loss_budget - selection.loss.sum(0)
        issue_budgets = selection.loss + unspent_budget + 3 * tolerance
        alternative = _select_within_budgets(preferences, issue_budgets, start_objective)
        gain = alternative.objective - selection.objective
        is_best_issue = issue_indices == select_at_argmax(gain, issue_indices)
        selection = tree_where(is_best_issue & (gain > 0), alternative, selection)
    return selection


def _build_proposal(
    preferences: Preferences, selection: _Selection, start_objective: Tensor | None
) -> Proposal:
    issue_budgets = selection.loss + _get_rounding_tolerance(preferences)
    offer = find_levels_within_budgets(preferences, issue_budgets, start_objective)
    return Proposal(offer, preferences.peak_total - selection.loss.sum(0))


def _select_within_budgets(
    preferences: Preferences, issue_budgets: Tensor, start_objective: Tensor | None
) -> _Selection:
    candidates = _get_candidates(preferences, issue_budgets, start_objective)
    max_objective = candidates.objective.amax(0)
    if start_objective is None:
        return _Selection(loss=max_objective, objective=max_objective)
    return _Selection(select_at_argmax(candidates.objective, candidates.loss, max_objective), max_objective)


def _get_candidates(
    preferences: Preferences, issue_budgets: Tensor, start_objective: Tensor | None
) -> _Candidates:
    """`start_objective` [V, I, B] is the objective at each segment's start. Without it, that is own loss."""
    levels = preferences.segment_levels
    loss = preferences.utility_loss
    objective = start_objective
    excess = loss - issue_budgets
    segments = preferences.segments
    if segments is not None:
        start = segments.start
        end = segments.end
        distance = ((issue_budgets - loss) / segments.slope.clamp(min=1e-30)).clamp(min=0)
        distance = torch.where(segments.continuous, distance, distance.floor())
        distance = torch.minimum(distance, (end - start).abs())
        levels = start + distance * (end - start).sign()
        # Rounding must not carry a level past its segment's end, where a discontinuity or a veto may lie.
        levels = levels.clamp(torch.minimum(start, end), torch.maximum(start, end))
        # On a steep segment, rounding a level to float32 can exceed the budget: step back by one float.
        rounding_loss = segments.slope * ((levels - start).abs() - distance)
        levels = torch.where(rounding_loss > ROUNDING_TOLERANCE, torch.nextafter(levels, start), levels)
        extra_loss = segments.slope * distance
        loss = loss + extra_loss
        if objective is not None:
            objective = objective + _TIE_BREAK_WEIGHT * extra_loss
    if objective is None:
        objective = loss
    return _Candidates(levels, loss, apply_mask_penalty(objective, excess, sign=-1))

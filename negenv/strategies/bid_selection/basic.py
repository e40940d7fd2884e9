"""Bid selectors that apply to any scenario and do not start from the received offer."""

import torch
from torch import Tensor

from negenv.kernel.pytree import broadcast_arange
from negenv.strategies.bid_selection.targets import find_best_bid_for_opponent, find_uniform_bid
from negenv.strategies.constraints import clip_target
from negenv.strategies.opponent_models.preferences import frequency
from negenv.strategies.parts import Plan, Proposal, Turn, fraction, generator, planner
from negenv.strategies.tensor_ops import safe_divide


@generator()
def uniform(turn: Turn, target: Tensor) -> Proposal:
    """The same own score on every issue."""
    return find_uniform_bid(turn.view.preferences, target)


@generator(leeway=fraction(0.0))
def lenient(turn: Turn, target: Tensor, *, leeway: Tensor) -> Proposal:
    """`uniform` for the target minus `leeway`. NegMAS's tolerance is 1e-4."""
    return uniform(turn, clip_target(turn.view, target - leeway))


@planner()
def naive(turn: Turn, loss_budget: Tensor) -> Plan:
    """A random outcome just above the target. If all issues are continuous, it is `uniform`."""
    preferences = turn.view.preferences
    issue_indices = broadcast_arange(len(preferences.weights), loss_budget, torch.int32)
    uniform_samples = 1 - turn.chance("naive shares", issue_indices)
    # Near the worst outcome every issue must lose almost its whole weight, so the noise shrinks.
    noise_scale = 1 - safe_divide(loss_budget, preferences.weights.sum(0))
    multipliers = 1 - noise_scale.clamp(min=0) * (1 - uniform_samples**3)
    if preferences.segments is not None:
        is_all_continuous = (preferences.segments.continuous | (preferences.has_issue == 0)).all(0)
        multipliers = torch.where(is_all_continuous, 1, multipliers)
    return Plan(shares=multipliers * preferences.weights, used=torch.ones_like(loss_budget))


@generator(model=frequency.__name__)
def greedy(turn: Turn, target: Tensor) -> Proposal:
    """The offer with the greatest estimated opponent utility among those that meet the target."""
    preferences = turn.view.preferences
    return find_best_bid_for_opponent(
        preferences, target, turn.belief.estimate_opponent_utilities(preferences)
    )

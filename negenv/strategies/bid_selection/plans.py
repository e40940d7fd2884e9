"""What planners share: building a `Plan`, and the search that turns one into an offer."""

import torch
from torch import Tensor

from negenv.strategies.bid_selection.search import allocate_budget
from negenv.strategies.bid_selection.targets import find_bid_at_target
from negenv.strategies.parts import Plan, Proposal, Turn
from negenv.strategies.registry import Component
from negenv.strategies.tensor_ops import safe_divide

_MIN_SQUARED_WEIGHT = 1e-24


def make_uniform_plan(turn: Turn, loss_budget: Tensor) -> Plan:
    """Return the plan that spends the whole budget and gives every issue the same score."""
    return Plan(shares=turn.view.preferences.weights, used=torch.ones_like(loss_budget))


def make_plan_from_losses(losses: Tensor, loss_budget: Tensor) -> Plan:
    """Return the plan that has `losses`, scaled down if their sum exceeds `loss_budget`."""
    return Plan(shares=losses, used=safe_divide(losses.sum(0), loss_budget).clamp(max=1))


def compute_received_losses(turn: Turn) -> Tensor:
    """Return the losses of the latest received offer."""
    return turn.view.preferences.compute_losses(turn.view.received.latest)


def project_onto_budget(losses: Tensor, weights: Tensor, loss_budget: Tensor) -> Tensor:
    """Return the losses within `loss_budget` whose scores are nearest to those of `losses`.

    Each score s_i becomes min(s_i + μw_i, 1), so each loss falls by μw_i², with the least sufficient μ.
    """
    squared_weights = weights**2
    saturation_points = losses / squared_weights.clamp(min=_MIN_SQUARED_WEIGHT)
    # For each issue, solve for μ as if only the issues that saturate no earlier moved. μ is the maximum.
    is_moving = saturation_points[:, None] >= saturation_points
    excess_loss = torch.where(is_moving, losses[:, None], 0).sum(0) - loss_budget
    reduction_rate = torch.where(is_moving, squared_weights[:, None], 0).sum(0)
    multiplier = (excess_loss / reduction_rate.clamp(min=_MIN_SQUARED_WEIGHT)).amax(0).clamp(min=0)
    return (losses - multiplier * squared_weights).clamp(min=0)


def select_planned_bid(turn: Turn, target: Tensor) -> Proposal:
    """Return the bid that meets `target` with about the losses of `turn.plan`."""
    plan = turn.plan
    assert plan is not None
    preferences = turn.view.preferences
    uniform_sample = turn.chance("naive start")

    def search(loss_budget: Tensor) -> Proposal:
        return allocate_budget(preferences, plan.used * loss_budget, plan.shares, uniform_sample)

    return find_bid_at_target(preferences, target, search, uniform_sample=uniform_sample)


# A strategy runs both a planner and a bid selector, but may name only one. These fill the other role.
DEFAULT_PLANNER = Component("", make_uniform_plan)
DEFAULT_BID_SELECTOR = Component("", select_planned_bid)

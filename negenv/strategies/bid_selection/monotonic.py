"""Moves a bid into the interval that `monotonic_offers` allows, so that no bid selector needs to know it."""

import torch
from torch import Tensor

from negenv.kernel.monotonic import OfferInterval
from negenv.kernel.preferences.additive import TOLERANCE
from negenv.kernel.view import PartyView
from negenv.strategies.bid_selection.search import allocate_budget
from negenv.strategies.tensor_ops import safe_divide


def project_onto_interval(view: PartyView, offer: Tensor) -> Tensor:
    """Return `offer` if it is in the interval, and otherwise a similar one that is, with about its utility.

    Clipping alone would change the utility, often to below the reservation value. So the clipped losses are
    rescaled to the offer's total loss, and searched for among the values in the interval.
    """
    preferences, interval = view.preferences, OfferInterval.from_view(view)
    losses = preferences.compute_losses(offer)
    restricted = interval.restrict(preferences)
    min_losses = restricted.utility_loss.amin(0)
    restricted = restricted._replace(utility_loss=restricted.utility_loss - min_losses)

    total_loss = torch.minimum(losses.sum(0), preferences.compute_loss_budget(preferences.min_target))
    budget = (total_loss - min_losses.sum(0)).clamp(min=0)
    max_budgets = (interval.max_loss - min_losses).clamp(min=0)
    issue_budgets = torch.minimum((losses - min_losses).clamp(min=0), max_budgets)
    headroom = max_budgets - issue_budgets
    headroom_fraction = safe_divide(budget - issue_budgets.sum(0), headroom.sum(0)).clamp(0, 1)
    issue_budgets = issue_budgets + headroom * headroom_fraction
    projected = allocate_budget(
        restricted, budget, issue_budgets, uniform_sample=torch.zeros_like(budget)
    ).offer

    # Of two values with one score, the received one is taken, so that the parties agree on it.
    received = view.received.latest
    received_excess = preferences.compute_losses(received) - preferences.compute_losses(projected)
    is_tie = (received_excess.abs() <= TOLERANCE / len(losses)) & _is_available(view, received)
    merged = torch.where(is_tie, received, projected)

    # The search is additive and rounds, so each result is checked.
    result = view.own.offers.latest
    for candidate in (projected, merged):
        is_valid = preferences.is_acceptable(candidate, preferences.compute_utility(candidate))
        result = torch.where(is_valid & interval.contains(preferences, candidate), candidate, result)
    return torch.where(interval.contains_values(offer, losses).all(0), offer, result)


def _is_available(view: PartyView, offer: Tensor) -> Tensor:
    """Return [I, B] whether each value of `offer` is free of the party's vetoes."""
    preferences = view.preferences
    is_available = (preferences.utility_loss <= preferences.weights + TOLERANCE).float()
    return preferences.gather_at_offer(is_available, offer) > 0

"""Meeting a target utility under any preferences, with a search that assumes additive ones."""

from collections.abc import Callable

import torch
from torch import Tensor

from negenv.kernel.preferences.additive import Preferences, is_at_least
from negenv.kernel.pytree import broadcast_arange
from negenv.strategies.bid_selection.search import allocate_budget, maximize_opponent_utility
from negenv.strategies.parts import Proposal
from negenv.strategies.tensor_ops import select_at_argmax

_ERROR_MARGIN = 0.25
"""The second search reduces its loss budget by this fraction of the first one's absolute error."""
_STORED_OFFER_PENALTY = 0.03
"""How much nearer to the target a stored offer must be to win, since it ignores the search's objective."""
_INFEASIBILITY_PENALTY = 4
_EXCLUDED_UTILITY = -1


def find_bid_at_target(
    preferences: Preferences,
    target: Tensor,
    search: Callable[[Tensor], Proposal],
    opponent_utilities: Tensor | None = None,
    uniform_sample: Tensor | None = None,
) -> Proposal:
    """Return a bid whose true utility meets `target`.

    With interaction terms, the additive losses are only an estimate. Then `search` runs again with its error
    corrected, and both results compete with stored offers that are known to meet the target.

    Args:
        preferences: Own preferences.
        target: [B] the target utility.
        search: Maps a loss budget [B] to a bid.
        opponent_utilities: [V, I, B]. If given, the candidate with the greatest sum of them is selected.
            Otherwise the one nearest to the target is.
        uniform_sample: [B]. If given, it selects the only stored offer that competes.
    """
    loss_budget = preferences.compute_loss_budget(target)
    first = search(loss_budget)
    if preferences.transform is None:
        return first
    if preferences.interactions is None:
        return Proposal(first.offer, preferences.compute_utility(first.offer))

    first_total = preferences.compute_total(first.offer)
    error = first.utility - first_total
    second = search((loss_budget - error - _ERROR_MARGIN * error.abs()).clamp(min=0))
    searched_utilities = torch.stack(
        [preferences.apply_transform(first_total), preferences.compute_utility(second.offer)]
    )

    stored_offers, stored_utilities = preferences.interactions.get_candidates(target)
    if uniform_sample is not None:
        stored_count = len(stored_offers)
        is_sampled = broadcast_arange(stored_count, uniform_sample) == (uniform_sample * stored_count).floor()
        stored_utilities = torch.where(is_sampled, stored_utilities, _EXCLUDED_UTILITY)
    offers = torch.cat([first.offer[None], second.offer[None], stored_offers])
    utilities = torch.cat([searched_utilities, stored_utilities])

    indices = broadcast_arange(len(offers), target)
    if opponent_utilities is None:
        scores = -utilities - _STORED_OFFER_PENALTY * (indices >= len(searched_utilities))
    else:
        scores = preferences.gather_at_offer(opponent_utilities, offers[:, None]).sum(1)
    scores = torch.where(is_at_least(utilities, target), scores, utilities - _INFEASIBILITY_PENALTY)
    is_best = indices == select_at_argmax(scores, indices)
    return Proposal(
        torch.where(is_best[:, None], offers, 0).sum(0), torch.where(is_best, utilities, 0).sum(0)
    )


def find_uniform_bid(preferences: Preferences, target: Tensor) -> Proposal:
    """Return the bid that meets `target` with about the same own score on every issue."""

    def search(loss_budget: Tensor) -> Proposal:
        return allocate_budget(preferences, loss_budget, preferences.weights)

    return find_bid_at_target(preferences, target, search)


def find_best_bid_for_opponent(
    preferences: Preferences, target: Tensor, opponent_utilities: Tensor
) -> Proposal:
    """Return the bid that meets `target` with approximately the greatest sum of `opponent_utilities`."""

    def search(loss_budget: Tensor) -> Proposal:
        return maximize_opponent_utility(preferences, loss_budget, opponent_utilities)

    return find_bid_at_target(preferences, target, search, opponent_utilities)

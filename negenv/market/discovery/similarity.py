"""The similarity of what a buyer requests and what a seller advertises, by which each ranks the other."""

from torch import Tensor

from negenv.kernel.preferences.additive import Preferences
from negenv.strategies.bid_selection.targets import find_best_bid_for_opponent
from negenv.strategies.tensor_ops import safe_divide


def find_reference_offer(preferences: Preferences) -> Tensor:
    """Return [I, B] the offer that a party gives the broker, halfway to its reservation value.

    It concedes on the issues that cost the party least, so it shows the party's priorities.
    """
    target = (preferences.max_utility + preferences.reservation.clamp(max=preferences.max_utility)) / 2
    opposed_utilities = safe_divide(preferences.utility_loss, preferences.weights).clamp(max=1)
    return find_best_bid_for_opponent(preferences, target, opposed_utilities / len(preferences.weights)).offer


def compute_similarity(weights: Tensor, issue_similarities: Tensor) -> Tensor:
    """Return [N] the mean of `issue_similarities` [I, N], with the ranking party's issue `weights`."""
    return safe_divide((weights * issue_similarities).sum(0), weights.sum(0))

"""The last offer that later advice would select in a rollout, from what the user would then have observed."""

import numpy as np
from numpy.typing import NDArray

from negenv.scenarios.value_functions import FloatArray

_NEIGHBOUR_COUNT = 32


def select_last_offers(
    observations: FloatArray, payoffs: FloatArray, scores: FloatArray, can_accept: NDArray[np.bool_]
) -> NDArray[np.int64]:
    """Return [N] the index of the last offer for each of N rollouts, out of K by increasing concession.

    The user does not know which particle the counterparty is. So each offer is judged by its mean result in
    the rollouts with the nearest observations, which stand for the user's posterior at that time.

    Args:
        observations: [N] the user's total of the standing offer.
        payoffs: [N, K] the result of each last offer. Where `can_accept`, index K − 1 is to accept instead.
        scores: [N, K] the concave function of `payoffs` that the advice maximizes.
        can_accept: [N] whether the standing offer is within the user's limits.
    """
    distances = np.abs(observations[:, None] - observations)
    radii = np.sort(distances, axis=1)[:, min(_NEIGHBOUR_COUNT, len(distances)) - 1]
    is_neighbour = distances <= radii[:, None]
    np.fill_diagonal(is_neighbour, len(distances) == 1)  # A rollout's own result is not known in advance.
    weights = is_neighbour / is_neighbour.sum(1, keepdims=True)
    indices = (weights @ scores).argmax(1)
    expected_payoffs = (weights @ payoffs)[np.arange(len(indices)), indices]
    return np.where(can_accept & (payoffs[:, -1] >= expected_payoffs), payoffs.shape[1] - 1, indices)

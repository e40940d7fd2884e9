"""A symmetric Nash equilibrium of a symmetric two-player game, which need not be zero-sum."""

import numpy as np

from negenv.scenarios.value_functions import FloatArray

_MIN_PROBABILITY = 1e-6
"""The solver's feasibility tolerance. Smaller probabilities are rounding errors."""
_DECIMALS = 9


def find_symmetric_equilibrium(payoffs: FloatArray) -> FloatArray:
    """Return the probabilities [N] of the symmetric equilibrium with the highest payoff.

    `payoffs[i, j]` is the payoff of strategy i against strategy j. Strategies with equal rows and equal
    columns get equal probabilities.
    """
    signatures = np.hstack([payoffs, payoffs.T]).round(_DECIMALS)
    _, representatives, group_indices, group_sizes = np.unique(
        signatures, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    probabilities = _solve_equilibrium(payoffs[np.ix_(representatives, representatives)])
    return (probabilities / group_sizes)[group_indices]


def _solve_equilibrium(payoffs: FloatArray) -> FloatArray:
    """Maximize the value v over probabilities x and binary support indicators s, as a mixed-integer program.

    No strategy earns more than v against x, and each strategy in the support earns v.
    """
    from scipy.optimize import Bounds, LinearConstraint, milp  # SciPy is slow to import.

    count = len(payoffs)
    unit_payoffs = (payoffs - payoffs.min()) / (np.ptp(payoffs) or 1)  # so that no regret exceeds 1
    identity = np.eye(count)
    zeros = np.zeros((count, count))
    ones = np.ones((count, 1))
    # The variables are x, s and v, in that order.
    constraints = [
        LinearConstraint(np.r_[np.ones(count), np.zeros(count + 1)], lb=1, ub=1),  # Σx = 1
        LinearConstraint(np.hstack([identity, -identity, 0 * ones]), ub=0),  # x ≤ s
        LinearConstraint(np.hstack([-unit_payoffs, zeros, ones]), lb=0),  # regret ≥ 0
        LinearConstraint(np.hstack([-unit_payoffs, identity, ones]), ub=1),  # regret ≤ 1 − s
    ]
    result = milp(
        np.r_[np.zeros(2 * count), -1],
        constraints=constraints,
        integrality=np.r_[np.zeros(count), np.ones(count), 0],
        bounds=Bounds(0, 1),
    )
    assert result.success, result.message  # Every finite symmetric game has a symmetric equilibrium.
    probabilities = np.where(result.x[:count] < _MIN_PROBABILITY, 0, result.x[:count])
    return probabilities / probabilities.sum()

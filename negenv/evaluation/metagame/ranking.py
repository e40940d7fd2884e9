"""Ranks a tournament's agents by their payoff against the equilibrium mixture."""

from collections.abc import Mapping

import numpy as np

from negenv.evaluation.metagame.equilibrium import find_symmetric_equilibrium
from negenv.evaluation.records.summary import Row

_REGRET_DECIMALS = 6
"""The solver's precision. All agents in the equilibrium must tie at the regret 0."""


def rank_by_equilibrium(matrix: Mapping[str, Mapping[str, float]]) -> list[Row]:
    """Return one row for each agent, by ascending `equilibrium_regret` and then descending probability.

    `matrix` has the mean payoff by agent and opponent, self-play included. docs/evaluation.md lists the keys.
    """
    names = sorted(matrix)  # If several equilibria are best, the choice must not depend on the given order.
    payoffs = np.array([[matrix[agent][opponent] for opponent in names] for agent in names])
    probabilities = find_symmetric_equilibrium(payoffs)
    equilibrium_payoffs = payoffs @ probabilities
    regrets = (equilibrium_payoffs.max() - equilibrium_payoffs).round(_REGRET_DECIMALS)
    max_regrets = (payoffs.max(0) - payoffs).max(1)
    return [
        {
            "agent": names[index],
            "equilibrium_probability": float(probabilities[index]),
            "equilibrium_regret": float(regrets[index]),
            "max_regret": float(max_regrets[index]),
            "self_play": float(payoffs[index, index]),
        }
        for index in np.lexsort((-probabilities, regrets))
    ]

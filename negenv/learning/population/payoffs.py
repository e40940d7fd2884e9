"""The payoff matrix of a population, which grows by one member at a time."""

from collections.abc import Sequence

import numpy as np

from negenv.agents.base import Agent
from negenv.config.env import EnvConfig
from negenv.evaluation.evaluator import Evaluator
from negenv.evaluation.metrics import INFO_METRICS
from negenv.scenarios.value_functions import FloatArray

_SEED_NAMESPACE = "population", 0, 0
"""Independent of the episodes on which each run is validated."""
_EPISODES_PER_SAMPLE = 4  # both turn orders in both roles


def create_payoff_evaluator(config: EnvConfig, episode_count: int) -> Evaluator:
    """Return an evaluator of validation episodes that are symmetric in the two parties."""
    config = config.model_copy(update={"split": "validation" if config.split == "train" else "all"})
    episode_count += -episode_count % _EPISODES_PER_SAMPLE
    return Evaluator(
        config.build_scenario_source(), config, episode_count, _SEED_NAMESPACE, plays_both_roles=True
    )


def extend_payoffs(payoffs: FloatArray, members: Sequence[Agent], evaluator: Evaluator) -> FloatArray:
    """Return the mean payoffs [N, N] of `members`. `payoffs` has those of a prefix, which are kept."""
    extended = np.zeros((len(members), len(members)))
    extended[: len(payoffs), : len(payoffs)] = payoffs
    for index in range(len(payoffs), len(members)):
        stats = evaluator.run_episodes(members[index], members[: index + 1])
        extended[: index + 1, index] = INFO_METRICS["opponent_utility"](stats).double().mean(1).numpy()
        extended[index, : index + 1] = INFO_METRICS["utility"](stats).double().mean(1).numpy()
    return extended

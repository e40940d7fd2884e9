"""The metrics (KPIs). Each is the mean of one value per episode, episodes without agreement included."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from negenv.evaluation.frontiers import ParetoFrontiers
from negenv.kernel import payoffs
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState, TerminationReason
from negenv.scenarios.value_functions import FloatArray
from negenv.simulation.terminal_stats import compute_terminal_stats
from negenv.spaces.rewards import EpisodeResult, Reward

EpisodeStats = dict[str, Tensor]
"""Terminal statistics, under the keys of an environment's `info` and a few more.

A statistic of both parties has a last axis of size 2, with the agent first. `agreement` has the issues.
"""

KPI_KEYS = (
    "utility",
    "opponent_utility",
    "deal_rate",
    "rounds",
    "welfare",
    "gain",
    "last_round_deals",
    "fairness",
    "pareto_distance",
    "nash_distance",
    "ceiling",
)
"""The stored names of the fields of `EpisodeMetrics`, in order: JSON keys, CSV columns, TensorBoard tags."""


class EpisodeMetrics(NamedTuple):
    """One agent's metrics, each [opponents, episodes]. docs/evaluation.md defines them."""

    utility: FloatArray
    opponent_utility: FloatArray
    deal_rate: FloatArray
    rounds: FloatArray
    welfare: FloatArray
    gain: FloatArray
    last_round_deals: FloatArray  # NaN without an agreement, so that the mean is a fraction of the agreements
    fairness: FloatArray
    pareto_distance: FloatArray
    nash_distance: FloatArray
    ceiling: FloatArray

    def to_dict(self) -> dict[str, FloatArray]:
        return dict(zip(KPI_KEYS, self, strict=True))

    def compute_rewards(self, reward: Reward) -> FloatArray:
        """Each episode's terminal reward."""
        arrays = self.utility, self.opponent_utility, self.gain, self.fairness, self.deal_rate, self.rounds
        result = EpisodeResult._make(torch.tensor(array).flatten() for array in arrays)
        # In a round robin, an agent's episodes against itself are NaN.
        rewards = reward.compute_terminal_reward(result, is_terminated=~result.payoff.isnan())
        return rewards.double().numpy().reshape(self.utility.shape)

    def compute_means(self) -> dict[str, float | None]:
        """The mean of each metric, by its stored name."""
        return {key: compute_defined_mean(values) for key, values in self.to_dict().items()}


class BrokerMetrics(NamedTuple):
    """One intermediary's metrics, each [opponents, episodes]."""

    profit: FloatArray  # in the unit of the price
    deal_rate: FloatArray  # 1 if both legs end in agreement

    def to_dict(self) -> dict[str, FloatArray]:
        return {"profit": self.profit, "deal_rate": self.deal_rate}


class MarketMetrics(NamedTuple):
    """One agent's metrics in a market, by the market's own names. Each is [1, episodes]."""

    arrays: dict[str, FloatArray]

    @property
    def utility(self) -> FloatArray:
        return self.arrays["utility"]

    def to_dict(self) -> dict[str, FloatArray]:
        return dict(self.arrays)

    def compute_means(self) -> dict[str, float | None]:
        return {key: compute_defined_mean(values) for key, values in self.arrays.items()}


def select_market_metrics(info: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The entries of a market's `info` that have one number for each episode."""
    return {key: values for key, values in info.items() if values.dim() == 1}


INFO_METRICS: Mapping[str, Callable[[EpisodeStats], Tensor]] = {
    "utility": lambda stats: stats["payoffs"][..., AGENT],
    "opponent_utility": lambda stats: stats["payoffs"][..., OPPONENT],
    "deal_rate": lambda stats: (stats["ending"] == TerminationReason.AGREEMENT).float(),
    "rounds": lambda stats: stats["rounds"],
    "welfare": lambda stats: stats["payoffs"].sum(-1),
}
"""The metrics that need only an environment's `info`, and so are also logged for training episodes."""


def compute_defined_mean(values: FloatArray) -> float | None:
    """The mean of the `values` that are not NaN, or None if there are none."""
    defined_values = values[~np.isnan(values)]
    return float(defined_values.mean()) if defined_values.size else None


def compute_episode_stats(state: NegotiationState) -> EpisodeStats:
    """The statistics of a batch of terminated negotiations."""

    def stack_parties(compute: Callable[[NegotiationState, int], Tensor]) -> Tensor:
        return torch.stack([compute(state, AGENT), compute(state, OPPONENT)], dim=-1)

    terminal_stats = compute_terminal_stats(state)
    return {
        "payoffs": terminal_stats.payoffs,
        "utilities": stack_parties(payoffs.compute_final_utility),
        "gains": stack_parties(payoffs.compute_surplus),
        "ending": terminal_stats.ending,
        "rounds": terminal_stats.rounds,
        "agreement": terminal_stats.agreement,
        "earlier_deadline": torch.minimum(state.parties[AGENT].deadline, state.parties[OPPONENT].deadline),
        "fairness": payoffs.compute_fairness(state),
    }


def compute_metrics(stats: EpisodeStats, frontiers: ParetoFrontiers) -> EpisodeMetrics:
    """`stats` are host tensors [opponents, episodes, ...] of the episodes that `frontiers` describes."""
    tensors = {key: compute(stats) for key, compute in INFO_METRICS.items()}
    is_last_round = (stats["rounds"] == stats["earlier_deadline"]).float()
    tensors["last_round_deals"] = torch.where(tensors["deal_rate"] > 0, is_last_round, torch.nan)
    tensors["gain"] = stats["gains"][..., AGENT]
    tensors["fairness"] = stats["fairness"]

    arrays = {key: values.double().numpy() for key, values in tensors.items()}
    points = stats["utilities"].double().numpy()
    arrays["pareto_distance"] = frontiers.compute_distances(points)
    arrays["nash_distance"] = np.linalg.norm(points - frontiers.nash_points, axis=-1)
    arrays["ceiling"] = np.broadcast_to(frontiers.utility_upper_bounds, points.shape[:-1])
    return EpisodeMetrics._make(arrays[key] for key in KPI_KEYS)


def compute_broker_metrics(stats: EpisodeStats) -> BrokerMetrics:
    """`stats` are host tensors [opponents, episodes] from a `BrokerEvaluator`."""
    return BrokerMetrics(
        profit=stats["profit"].double().numpy(),
        deal_rate=INFO_METRICS["deal_rate"](stats).double().numpy(),
    )

"""Fixed episodes for intermediaries. Each opponent acts for both the consumer and the provider."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from negenv.agents.base import Agent
from negenv.config.env import EnvConfig
from negenv.evaluation.evaluator import EpisodeBatch, EpisodeIndices, Evaluator, make_block_pool
from negenv.evaluation.metrics import INFO_METRICS, KPI_KEYS, EpisodeMetrics, EpisodeStats
from negenv.kernel.requirements import Requirement
from negenv.kernel.state import AGENT, NegotiationState
from negenv.simulation import brokering
from negenv.simulation.loop import EpisodeRunner
from negenv.simulation.neutral_intermediary import Markup as Markup
from negenv.simulation.neutral_intermediary import run_neutral_intermediary
from negenv.simulation.sampler import Episode
from negenv.simulation.transcript import Transcript

_APPLICABLE_METRICS = ("utility", "deal_rate")


class BrokerEvaluator(Evaluator):
    """The agent is the intermediary in `config.intermediary`. Its payoff is profit over the price range."""

    def __init__(
        self, config: EnvConfig, episodes: int, seed_namespace: tuple[str | int, ...], device: str = "cpu"
    ) -> None:
        scenarios = config.build_scenario_source()
        super().__init__(scenarios, config.episode, episodes, seed_namespace, device=device)
        assert config.intermediary is not None
        self._mode = config.intermediary

    def compute_agent_metrics(self, stats: EpisodeStats) -> EpisodeMetrics:
        """Return the utility and the agreement rate. The other metrics assume two parties, and are NaN."""
        metrics = {key: INFO_METRICS[key](stats).double().numpy() for key in _APPLICABLE_METRICS}
        undefined = np.full_like(metrics["utility"], np.nan)
        return EpisodeMetrics._make(metrics.get(key, undefined) for key in KPI_KEYS)

    def record_transcripts(self, name: str, agent: Agent, opponents: Mapping[str, Agent]) -> list[Transcript]:
        """Return no transcripts, since a transcript cannot represent two legs."""
        return []

    def sample_episodes(
        self, episode_indices: EpisodeIndices, requirements: Requirement = Requirement.NONE
    ) -> Episode:
        """Return the initial states of the first legs."""
        episode = super().sample_episodes(episode_indices, requirements | Requirement.PRICE)
        return brokering.start_first_leg(episode)

    @torch.inference_mode()
    def run_neutral_episodes(self, markup: Markup, opponents: Sequence[Agent]) -> EpisodeStats:
        """Like `run_episodes`, for a neutral intermediary. The mode must be `buy_first`, for its roles."""
        chunks = [self._run_neutral_chunk(markup, opponents, indices) for indices in self.split_episodes()]
        return {key: torch.cat([chunk[key] for chunk in chunks], dim=1).cpu() for key in chunks[0]}

    def _run_neutral_chunk(
        self, markup: Markup, opponents: Sequence[Agent], episode_indices: EpisodeIndices
    ) -> EpisodeStats:
        pool = make_block_pool(opponents, len(opponents) * len(episode_indices))
        episode = super().sample_episodes(
            np.tile(episode_indices, len(opponents)), pool.requirements | Requirement.PRICE
        )
        sale, profit = run_neutral_intermediary(episode.state, markup, pool)
        block_by_opponent = np.argsort(pool.order).tolist()
        return {
            key: values.unflatten(0, (len(opponents), -1))[block_by_opponent]
            for key, values in _build_stats(sale, profit).items()
        }

    def _iterate_finished(self, batch: EpisodeBatch) -> Iterator[tuple[Tensor, EpisodeStats]]:
        first_leg = EpisodeRunner(batch.episode.state, batch.pools).run_episodes()
        episode = brokering.start_second_leg(batch.episode._replace(state=first_leg), self._mode)
        for env_indices, state in EpisodeRunner(episode.state, batch.pools).iterate_finished(self._alignment):
            yield env_indices, _build_stats(state, brokering.compute_profit(state, self._mode))


def _build_stats(state: NegotiationState, profit: Tensor) -> EpisodeStats:
    """`profit` [B] is in units of the price range's span, and the `profit` key in currency units."""
    _, span = brokering.get_price_range(state.parties[AGENT].preferences)
    return {"payoffs": profit[:, None], "profit": profit * span, "ending": state.termination_reason}

"""The per-episode metrics of a finished evaluation, and their aggregates."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from negenv.errors import make_unknown_name_error
from negenv.evaluation.metagame.ranking import rank_by_equilibrium
from negenv.evaluation.metrics import BrokerMetrics, EpisodeMetrics, MarketMetrics, compute_defined_mean
from negenv.evaluation.records.labels import EpisodeLabels
from negenv.evaluation.records.outcomes import EpisodeOutcomes
from negenv.evaluation.records.samples import SampleSource, record_samples
from negenv.evaluation.records.summary import (
    EvaluationKind,
    ResultSummary,
    Row,
    get_agent_name,
    get_score_key,
    join_broker_name,
    split_broker_name,
)
from negenv.evaluation.statistics import ConfidenceInterval, compute_difference_interval
from negenv.scenarios.value_functions import FloatArray
from negenv.utils import resources

if TYPE_CHECKING:
    from rich.console import Group

type _EpisodeSelection = slice | NDArray[np.bool_]
_ALL_EPISODES = slice(None)


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The results of `evaluate`, `tournament` or `evaluate_intermediaries`.

    The score is `utility` or, for intermediaries, `profit`. Every opponent has equal weight in it.
    In a market, the counterparts are sampled together, and count as one opponent with the market's name.
    An intermediary's full name is `FORM/AGENT`, and its rows have the columns `form` and `agent`.

    Attributes:
        kind: Which of the three functions produced the results.
        seed: The seed that selected the episodes.
        opponents: The opponents' names, in the order of the first axis of `scores` and `rewards`.
        scores: Each agent's metrics, as arrays [opponents, episodes].
        episode_labels: Each episode's scenario, role and seat, and its cluster for the bootstrap.
        settings: The arguments that repeat the evaluation, as JSON data.
        rewards: Each agent's rewards [opponents, episodes]. Empty if their weighted mean equals the score.
        opponent_weights: The opponents' weights in the mean of `rewards`. None means equal weights.
        pooled_agents: For each config with several training seeds, the agents that are pooled under its name.
        notes: Caveats on the scores, such as opponents that a policy was trained against.
        has_parts_by_role: Whether the suite's parts put the agents in different roles.
        sample_source: The data for the plots and transcripts of `to_html`. None for intermediaries.
        outcomes: Each episode's ending and agreement, which `episodes` decodes. None for intermediaries.
        version: The version of negenv that played the episodes.
        self_play_payoffs: In a tournament, each agent's mean payoff against itself. It is in no score.
    """

    kind: EvaluationKind
    seed: int
    opponents: tuple[str, ...]
    scores: Mapping[str, EpisodeMetrics | BrokerMetrics | MarketMetrics]
    episode_labels: EpisodeLabels
    settings: dict[str, Any]
    rewards: Mapping[str, FloatArray] = field(default_factory=dict)
    opponent_weights: Sequence[float] | None = None
    pooled_agents: Mapping[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    has_parts_by_role: bool = False
    sample_source: SampleSource | None = None
    outcomes: EpisodeOutcomes | None = None
    version: str = field(default_factory=resources.get_version)
    self_play_payoffs: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def overall(self) -> list[Row]:
        """One row for each agent, in the given order, followed by the pooled agents."""
        return [self._make_row(agent, {}) for agent in self._runs_by_agent]

    @property
    def ranking(self) -> list[Row]:
        """The rows of `overall`, by descending score."""
        return sorted(self.overall, key=lambda row: -row[get_score_key(self.kind)])

    @cached_property
    def by_opponent(self) -> list[Row]:
        """One row for each agent and `opponent`."""
        return [
            self._make_row(agent, {"opponent": self.opponents[index]}, opponent_indices=[index])
            for agent in self._runs_by_agent
            for index in self._get_opponent_indices(agent)
        ]

    @cached_property
    def episodes(self) -> list[Row]:
        """One record for each agent, opponent and episode, which `pandas.DataFrame` takes.

        Records with the same `episode` number have the same scenario, role, turn order and deadline.
        """
        return list(self.iterate_episodes())

    def iterate_episodes(self) -> Iterator[Row]:
        """Yield the records of `episodes`, without keeping them."""
        labels = {key: values.tolist() for key, values in self.episode_labels.breakdowns.items()}
        for agent, metrics in self.scores.items():
            agent_columns = split_broker_name(agent) if self.kind == "intermediaries" else {"agent": agent}
            arrays = metrics.to_dict()
            if self.rewards and self.kind != "intermediaries":
                arrays["reward"] = self.rewards[agent]
            for opponent_index in self._get_opponent_indices(agent):
                outcomes = self.outcomes and self.outcomes.list_outcomes(agent, opponent_index)
                metric_rows = zip(
                    *(values[opponent_index].tolist() for values in arrays.values()), strict=True
                )
                for index, values in enumerate(metric_rows):
                    yield {
                        **agent_columns,
                        "opponent": self.opponents[opponent_index],
                        "episode": index,
                        **{key: names[index] for key, names in labels.items()},
                        **(outcomes[index] if outcomes else {}),
                        **{
                            key: None if math.isnan(value) else value
                            for key, value in zip(arrays, values, strict=True)
                        },
                    }

    def by(self, key: str) -> list[Row]:
        """One row for each agent and each value of `key`.

        Args:
            key: `"scenario"`, `"role"` or `"seat"`. Intermediaries have only `"scenario"`.

        Raises:
            NegenvError: If `key` is none of these.
        """
        if key not in self.episode_labels.breakdowns:
            raise make_unknown_name_error("breakdown", key, self.episode_labels.breakdowns)
        labels = self.episode_labels.breakdowns[key]
        return [
            self._make_row(agent, {key: label}, episodes=labels == label)
            for agent in self._runs_by_agent
            for label in np.unique(labels).tolist()
        ]

    @property
    def matrix(self) -> dict[str, dict[str, float]]:
        """The mean score by agent and opponent."""
        matrix: dict[str, dict[str, float]] = {}
        for row in self.by_opponent:
            matrix.setdefault(get_agent_name(row), {})[row["opponent"]] = row[get_score_key(self.kind)]
        return matrix

    @cached_property
    def equilibrium(self) -> list[Row]:
        """A tournament's agents, by their regret against the equilibrium mixture. Otherwise empty."""
        if not self.self_play_payoffs:
            return []
        return rank_by_equilibrium(
            {agent: {**row, agent: self.self_play_payoffs[agent]} for agent, row in self.matrix.items()}
        )

    @cached_property
    def comparisons(self) -> list[Row]:
        """The paired difference in score for each pair of agents."""
        return [self._compare_agents(*pair) for pair in combinations(self._runs_by_agent, 2)]

    @property
    def headline_agent(self) -> str:
        """The first pooled agent. Without one, an evaluation's first agent, or else the top-ranked agent.

        A pooled agent comes first because the best of several seeds overestimates its config.
        """
        if self.pooled_agents:
            return next(iter(self.pooled_agents))
        return next(iter(self.scores)) if self.kind == "evaluation" else get_agent_name(self.ranking[0])

    @cached_property
    def headline(self) -> list[Row]:
        """The comparisons of `headline_agent` with the others, by rank. Pooled runs appear only as one."""
        return self._compare_with_others(self.headline_agent)

    def lead(
        self, agent: str | tuple[str, str], over: str | tuple[str, str] | None = None
    ) -> tuple[float, ConfidenceInterval | None]:
        """Compute the paired difference in mean score between two agents.

        Args:
            agent: An agent's name. An intermediary may also be given as `(form, agent)`.
            over: The agent whose score is subtracted. None subtracts 0.

        Returns:
            The difference and its 95% confidence interval, which is None if the episodes form one cluster.

        Raises:
            NegenvError: If a name is not in the results.
        """
        scores = self._get_episode_scores(self._resolve_name(agent))
        if over is None:
            baseline_scores = np.zeros_like(scores[:1])
        else:
            baseline_scores = self._get_episode_scores(self._resolve_name(over))
        cluster_ids = self.episode_labels.get_cluster_ids(_ALL_EPISODES)
        interval = compute_difference_interval(scores, baseline_scores, cluster_ids)
        return float(scores.mean() - baseline_scores.mean()), interval

    def to_dict(self) -> dict[str, Any]:
        """Return all aggregates, the notes and the settings as JSON data."""
        return {
            "overall": self.overall,
            "by_opponent": self.by_opponent,
            **{f"by_{key}": self.by(key) for key in self.episode_labels.breakdowns},
            "comparisons": self.comparisons,
            "ranking": [get_agent_name(row) for row in self.ranking],
            "matrix": self.matrix,
            **({"equilibrium": self.equilibrium} if self.equilibrium else {}),
            "notes": self.notes,
            "headline": self.headline,
            "version": self.version,
            "settings": self.settings,
        }

    def to_csv(self) -> str:
        """Return the ranking, with each agent's metrics and its score against each opponent, as CSV."""
        from negenv.reporting.csv_export import format_csv

        return format_csv(self._summarize(self.headline_agent))

    def to_html(self) -> str:
        """Return a self-contained HTML report. It replays a few episodes for its curves and transcripts."""
        from negenv.reporting.html import render_html

        summary = self._summarize(
            self.headline_agent if self.pooled_agents else get_agent_name(self.ranking[0])
        )
        samples = None if self.sample_source is None else record_samples(self.sample_source, summary)
        return render_html(summary, samples)

    def __rich__(self) -> "Group":
        from negenv.reporting.tables import format_results

        return format_results(self._summarize(self.headline_agent))

    def _summarize(self, reference_agent: str) -> ResultSummary:
        return ResultSummary(
            kind=self.kind,
            seed=self.seed,
            opponents=self.opponents,
            ranking=self.ranking,
            by_opponent=self.by_opponent,
            by_role=self.by("role") if self.has_parts_by_role else [],
            matrix=self.matrix,
            equilibrium=self.equilibrium,
            reference_agent=reference_agent,
            comparisons=self._compare_with_others(reference_agent),
            notes=self.notes,
            version=self.version,
            settings=self.settings,
        )

    @cached_property
    def _runs_by_agent(self) -> dict[str, list[str]]:
        return {agent: [agent] for agent in self.scores} | dict(self.pooled_agents)

    def _resolve_name(self, agent: str | tuple[str, str]) -> str:
        name = join_broker_name(*agent) if isinstance(agent, tuple) else agent
        if name not in self._runs_by_agent:
            raise make_unknown_name_error("agent", name, self._runs_by_agent)
        return name

    def _get_opponent_indices(self, agent: str) -> list[int]:
        excluded_name = agent if self.kind == "tournament" else None
        return [index for index, name in enumerate(self.opponents) if name != excluded_name]

    def _get_episode_scores(self, agent: str, opponent_indices: list[int] | None = None) -> FloatArray:
        """[runs, episodes], averaged over the opponents."""
        opponent_indices = opponent_indices or self._get_opponent_indices(agent)
        scores = (self.scores[run].to_dict()[get_score_key(self.kind)] for run in self._runs_by_agent[agent])
        return np.array([run_scores[opponent_indices].mean(0) for run_scores in scores])

    def _compare_with_others(self, agent: str) -> list[Row]:
        excluded_names = {agent}.union(*self.pooled_agents.values())
        names = map(get_agent_name, self.ranking)
        return [self._compare_agents(agent, name) for name in names if name not in excluded_names]

    def _compare_agents(self, agent: str, versus: str) -> Row:
        difference, interval = self.lead(agent, versus)
        return {
            "agent": agent,
            "versus": versus,
            "difference": difference,
            "difference_ci": None if interval is None else list(interval),
        }

    def _make_row(
        self,
        agent: str,
        group_columns: Row,
        opponent_indices: list[int] | None = None,
        episodes: _EpisodeSelection = _ALL_EPISODES,
    ) -> Row:
        """The means over the selected opponents and episodes, which `group_columns` describe."""
        opponent_indices = opponent_indices or self._get_opponent_indices(agent)
        runs = self._runs_by_agent[agent]
        metrics_by_run = [self.scores[run].to_dict() for run in runs]
        metrics = {
            key: np.vstack([values[key][opponent_indices][:, episodes] for values in metrics_by_run])
            for key in metrics_by_run[0]
        }
        means = {key: compute_defined_mean(values) for key, values in metrics.items()}
        scores = self._get_episode_scores(agent, opponent_indices)[:, episodes]
        cluster_ids = self.episode_labels.get_cluster_ids(episodes)
        interval = compute_difference_interval(scores, np.zeros_like(scores[:1]), cluster_ids)

        is_broker = self.kind == "intermediaries"
        score_key = get_score_key(self.kind)
        row: Row = {
            **(split_broker_name(agent) if is_broker else {"agent": agent}),
            **group_columns,
            "episodes": metrics[score_key].size,
            score_key: means.pop(score_key),
            # As released, `profit_ci` is a tuple and `utility_ci` is a list.
            f"{score_key}_ci": interval if interval is None or is_broker else list(interval),
            **means,
        }
        if self.rewards:
            mean_reward = self._compute_mean_reward(runs, opponent_indices, episodes)
            row["weighted_profit" if is_broker else "reward"] = mean_reward
        return row

    def _compute_mean_reward(
        self, runs: list[str], opponent_indices: list[int], episodes: _EpisodeSelection
    ) -> float:
        """The mean reward of an environment that samples each opponent in proportion to its weight."""
        rewards = [self.rewards[run][opponent_indices][:, episodes] for run in runs]
        weights = self.opponent_weights and [self.opponent_weights[index] for index in opponent_indices]
        return float(np.average(np.mean(rewards, axis=(0, 2)), weights=weights))

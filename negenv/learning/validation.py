"""Scoring a policy on held-out episodes, and saving it with its score in the run directory."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from negenv.agents.base import Agent
from negenv.agents.loading import load_agents, validate_batched_agent
from negenv.agents.policy import Policy
from negenv.agents.policy_files import save_policy
from negenv.compiler.settings import can_compile
from negenv.config.env import EnvConfig
from negenv.errors import add_error_context
from negenv.evaluation.brokers.evaluator import BrokerEvaluator
from negenv.evaluation.compiled.runner import Pairing, PairingRunner
from negenv.evaluation.evaluator import Evaluator
from negenv.evaluation.market.evaluator import MarketEvaluator
from negenv.evaluation.market.run import replace_tuned_agent
from negenv.evaluation.metrics import INFO_METRICS, EpisodeMetrics, EpisodeStats, MarketMetrics
from negenv.evaluation.suites import Suite
from negenv.learning.config import TrainingConfig
from negenv.learning.runs.directory import RunDirectory
from negenv.market.base import MarketConfig
from negenv.market.registry import MARKET_KEY
from negenv.scenarios.value_functions import FloatArray
from negenv.simulation.transcript import Transcript
from negenv.spaces.rewards import Reward
from negenv.utils.stored_names import VALIDATION_RNG_LABEL, BestKey, RunKey

_MAX_TRANSCRIPTS = 8
_MIN_COMPILED_EPISODE_COUNT = 200_000
"""In all validations of a run. Fewer take less time eagerly than their dozen programs take to compile."""
_SEED_NAMESPACE = VALIDATION_RNG_LABEL, 0, 0
"""Independent of the run's seed, so that all runs are scored on the same episodes."""


class ValidationResult(NamedTuple):
    policy: Policy
    metrics: EpisodeMetrics | MarketMetrics  # each [opponents, episodes]
    utility: float  # the mean over all episodes
    reward: float  # the mean of `env.reward`, which selects the best policy
    utility_by_opponent: dict[str, float]


class Validator(ABC):
    """Scores policies and the baselines on the same held-out episodes.

    Attributes:
        latest_utility: The mean utility of the policy that was scored last.
        latest_reward: Its mean reward.
    """

    def __init__(self, config: TrainingConfig, directory: RunDirectory) -> None:
        self._config = config
        self._directory = directory
        self._baselines = load_agents(config.evaluation.baselines)
        self.latest_utility = float("nan")
        self.latest_reward = float("nan")

    @property
    @abstractmethod
    def baseline_means(self) -> dict[str, float]:
        """Each baseline's mean utility."""

    @abstractmethod
    def score_policy(self, policy: Policy) -> ValidationResult:
        """Run `policy` on the validation episodes."""

    def compute_baseline_gaps(self, result: ValidationResult) -> dict[str, float]:
        """Return the best baseline's utility minus the policy's, by opponent, where those are defined."""
        return {}

    def record_transcripts(self, policy: Policy) -> list[Transcript]:
        """Return one episode against each of the first opponents, if an episode is one negotiation."""
        return []

    def save_result(self, result: ValidationResult, steps: int) -> None:
        """Save the policy as last/, as initial/ at step 0, and as best/ if its reward is the highest yet."""
        directory, description, policy = self._directory, self._config.description, result.policy
        if steps == 0:
            provenance = policy.provenance
            if provenance:
                provenance = provenance.before_training(is_pretrained=bool(self._config.init_from))
            save_policy(replace(policy, provenance=provenance), directory.initial, description)
        save_policy(policy, directory.last, description)
        best = directory.read_metadata().get(RunKey.BEST)
        if best is None or result.reward > best[BestKey.REWARD]:
            self.save_as_best(result, steps)
        directory.update_metadata({RunKey.STEPS: steps, RunKey.BASELINES: self.baseline_means})

    def save_as_best(self, result: ValidationResult, steps: int) -> None:
        save_policy(result.policy, self._directory.best, self._config.description)
        best = {BestKey.STEPS: steps, BestKey.UTILITY: result.utility, BestKey.REWARD: result.reward}
        self._directory.update_metadata({RunKey.BEST: best})


def create_validator(config: TrainingConfig, directory: RunDirectory) -> Validator:
    """Raise `NegenvError` if a baseline cannot play the validation episodes."""
    env_config = config.env.model_copy(
        update={"split": "validation" if config.env.split == "train" else "all"}
    )
    if isinstance(env_config, MarketConfig):
        return MarketValidator(config, directory, env_config)
    return BilateralValidator(config, directory, env_config)


class MarketValidator(Validator):
    """`evaluation.episodes` is the total, since one episode has several opponents."""

    def __init__(self, config: TrainingConfig, directory: RunDirectory, env_config: MarketConfig) -> None:
        super().__init__(config, directory)
        self._evaluator = MarketEvaluator(env_config, config.evaluation.episodes, _SEED_NAMESPACE)
        self._baselines = replace_tuned_agent(self._baselines, Suite(env={MARKET_KEY: env_config.market}))
        for name, baseline in self._baselines.items():
            with add_error_context(name):
                self._evaluator.validate_agent(baseline)

    @cached_property
    def baseline_means(self) -> dict[str, float]:
        return {
            name: float(self._evaluator.run_episodes(baseline).utility.mean())
            for name, baseline in self._baselines.items()
        }

    def score_policy(self, policy: Policy) -> ValidationResult:
        metrics = self._evaluator.run_episodes(policy)
        self.latest_utility = self.latest_reward = float(metrics.utility.mean())
        return ValidationResult(policy, metrics, self.latest_utility, self.latest_reward, {})


class BilateralValidator(Validator):
    """Each agent plays `evaluation.episodes` episodes against each opponent."""

    def __init__(self, config: TrainingConfig, directory: RunDirectory, env_config: EnvConfig) -> None:
        super().__init__(config, directory)
        self._reward = Reward(env_config.reward, env_config.reward_mix)
        episode_count = config.evaluation.episodes
        self._evaluator = (
            BrokerEvaluator(env_config, episode_count, _SEED_NAMESPACE)
            if env_config.intermediary
            else Evaluator(env_config.build_scenario_source(), env_config, episode_count, _SEED_NAMESPACE)
        )
        self._opponents = env_config.load_batched_opponents(self._evaluator.scenarios, env_config.protocol)
        self._runner = PairingRunner(self._evaluator, should_compile_validation(config, len(self._opponents)))
        for name, baseline in self._baselines.items():
            with add_error_context(name):
                validate_batched_agent(baseline, self._evaluator.scenarios, env_config.protocol)

    @property
    def baseline_means(self) -> dict[str, float]:
        return {name: float(utilities.mean()) for name, utilities in self._baseline_utilities.items()}

    def score_policy(self, policy: Policy) -> ValidationResult:
        (stats,) = self._run_agents([policy])
        metrics = self._evaluator.compute_agent_metrics(stats)
        self.latest_reward = float(metrics.compute_rewards(self._reward).mean())
        self.latest_utility = float(metrics.utility.mean())
        utility_by_opponent = dict(zip(self._opponents, metrics.utility.mean(1).tolist(), strict=True))
        return ValidationResult(policy, metrics, self.latest_utility, self.latest_reward, utility_by_opponent)

    def compute_baseline_gaps(self, result: ValidationResult) -> dict[str, float]:
        if not self._baselines:
            return {}
        gaps = np.max(list(self._baseline_utilities.values()), axis=0) - result.metrics.utility.mean(1)
        return dict(zip(self._opponents, gaps.tolist(), strict=True))

    def record_transcripts(self, policy: Policy) -> list[Transcript]:
        opponents = dict(islice(self._opponents.items(), _MAX_TRANSCRIPTS))
        return list(self._evaluator.record_transcripts("policy", policy, opponents))

    @cached_property
    def _baseline_utilities(self) -> dict[str, FloatArray]:
        """Each baseline's mean utility against each opponent [opponents]."""
        results = self._run_agents(self._baselines.values())
        return {
            name: INFO_METRICS["utility"](stats).double().mean(1).numpy()
            for name, stats in zip(self._baselines, results, strict=True)
        }

    def _run_agents(self, agents: Iterable[Agent]) -> list[EpisodeStats]:
        return self._runner.run_pairings([Pairing(agent, list(self._opponents.values())) for agent in agents])


def should_compile_validation(config: TrainingConfig, opponent_count: int) -> bool:
    """Decide from `config` alone: if the cache's contents counted, a seeded run would not be repeatable."""
    episode_count = config.steps // config.evaluation.every * config.evaluation.episodes * opponent_count
    is_plain_negotiation = isinstance(config.env, EnvConfig) and not config.env.intermediary
    if config.compile is False or not is_plain_negotiation or episode_count < _MIN_COMPILED_EPISODE_COUNT:
        return False
    return can_compile("cpu")

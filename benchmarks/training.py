"""PPO through `negenv train`, against stock SB3 PPO with the same network and hyperparameters."""

import time
from collections.abc import Iterator, Sequence
from itertools import pairwise, starmap
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from stable_baselines3 import PPO
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import DummyVecEnv
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import negenv
from benchmarks.timing import run_in_subprocess
from negenv.config.env import EnvConfig
from negenv.envs.adapters.sb3 import NegotiationVecEnv
from negenv.envs.batched import BatchedEnv
from negenv.learning.callbacks.rollout import RolloutCallback
from negenv.learning.config import TrainingConfig, load_config
from negenv.learning.export.actor_extraction import ACTIVATIONS
from negenv.learning.export.policy import export_policy
from negenv.learning.runs.directory import RunDirectory
from negenv.learning.validation import create_validator
from negenv.utils.device import use_single_thread

# Stock PPO has no asymmetric critic, so it is disabled for both trainers.
_OVERRIDES = "steps=8e6", "evaluation.every=2e6", "network.informed_critic=false"
_SEEDS = range(3)
_NEGMAS_NUM_ENVS = 128  # Fewer than the quickstart's, to fit in memory. A rollout is then one minibatch.
_NEGMAS_TIMED_ROLLOUTS = 3


class ScalarEvent(NamedTuple):
    wall_time: float
    step: int
    value: float = 0


class TrainingLog(NamedTuple):
    """The events of one run. Timing starts at the end of the second rollout, after all compilation."""

    rollout_ends: Sequence[ScalarEvent]
    validation_scores: Sequence[ScalarEvent]

    @property
    def steps_per_second(self) -> float:
        """The throughput, validation time included."""
        return _compute_steps_per_second(self.rollout_ends[0], self.validation_scores[-1])

    @property
    def steps_per_second_without_validation(self) -> float:
        """The median throughput of one rollout and update."""
        return median(starmap(_compute_steps_per_second, pairwise(self.rollout_ends)))

    def format_time_to_score(self, target_score: float) -> str:
        """Return the time until a validation first reached `target_score`, or "never"."""
        for event in self.validation_scores:
            if event.value >= target_score:
                return f"{event.wall_time - self.rollout_ends[0].wall_time:.0f} s"
        return "never"


def _compute_steps_per_second(start: ScalarEvent, end: ScalarEvent) -> float:
    return (end.step - start.step) / (end.wall_time - start.wall_time)


def benchmark_training() -> Iterator[str]:
    """Yield a Markdown table of median throughputs. The trainers run alternately, seed by seed."""
    negenv_logs: list[TrainingLog] = []
    stock_logs: list[TrainingLog] = []
    for seed in _SEEDS:
        overrides = (*_OVERRIDES, f"seed={seed}")
        log, tuned_score = run_in_subprocess(train_with_negenv, overrides)
        negenv_logs.append(log)
        stock_logs.append(run_in_subprocess(_train_with_stock_ppo, overrides))

    yield f"| Trainer | Steps/s | Between validations | Time to `tuned`'s {tuned_score:.3f} | Last score |"
    yield "|---|--:|--:|--:|--:|"
    negenv_rates = _compute_median_rates(negenv_logs)
    for name, logs in (("`negenv train`", negenv_logs), ("Stock PPO on negenv", stock_logs)):
        rates = " | ".join(map(_format_rate, _compute_median_rates(logs), negenv_rates))
        times = ", ".join(log.format_time_to_score(tuned_score) for log in logs)
        scores = ", ".join(f"{log.validation_scores[-1].value:.3f}" for log in logs)
        yield f"| {name} | {rates} | {times} | {scores} |"
    negmas_rate = run_in_subprocess(_measure_stock_ppo_on_negmas)
    yield f"| Stock PPO on NegMAS | {_format_rate(negmas_rate, negenv_rates[0])} | | | |"


def _compute_median_rates(logs: Sequence[TrainingLog]) -> tuple[float, float]:
    """Return the steps per second with and without validation."""
    return (
        median(log.steps_per_second for log in logs),
        median(log.steps_per_second_without_validation for log in logs),
    )


def _format_rate(rate: float, negenv_rate: float) -> str:
    if rate == negenv_rate:
        return f"{rate:,.0f}"
    return f"{rate:,.0f} (`negenv train`: {negenv_rate / rate:.3g}×)"


def read_scalars(run_directory: Path, tag: str) -> list[ScalarEvent]:
    """Return the TensorBoard events of `tag`."""
    events = EventAccumulator(str(run_directory / "tensorboard")).Reload().Scalars(tag)
    return [ScalarEvent(event.wall_time, event.step, event.value) for event in events]


def train_with_negenv(overrides: Sequence[str], config: str = "quickstart") -> tuple[TrainingLog, float]:
    """Return the run's log, and the score of `tuned` on the same validation episodes."""
    with TemporaryDirectory() as directory:
        run_directory = negenv.train(config, directory, overrides, progress=False)
        # The last loss is logged after training, and the first score before it.
        log = TrainingLog(
            rollout_ends=read_scalars(run_directory, "train/loss")[:-1],
            validation_scores=read_scalars(run_directory, "eval/utility")[1:],
        )
        return log, read_scalars(run_directory, "eval_baseline/tuned")[0].value


class _TimingCallback(RolloutCallback):
    """Records the events of a `TrainingLog`, validating as often as `negenv train` does."""

    def __init__(self, config: TrainingConfig) -> None:
        super().__init__()
        self._validation = create_validator(config, RunDirectory(Path()))
        self._validation_interval = config.evaluation.every
        self.rollout_ends: list[ScalarEvent] = []
        self.validation_scores: list[ScalarEvent] = []

    def _on_rollout_end(self) -> None:
        self.rollout_ends.append(ScalarEvent(time.time(), self.num_timesteps))

    def _on_rollout_start(self) -> None:
        if self.num_timesteps // self._validation_interval > len(self.validation_scores):
            self._validate()

    def _on_training_end(self) -> None:
        self._validate()

    @use_single_thread()
    def _validate(self) -> None:
        self._validation.score_policy(export_policy(self.model))
        self.validation_scores.append(
            ScalarEvent(time.time(), self.num_timesteps, self._validation.latest_utility)
        )


def _train_with_stock_ppo(overrides: Sequence[str]) -> TrainingLog:
    config = load_config("quickstart", overrides)
    assert isinstance(config.env, EnvConfig)
    env = NegotiationVecEnv(BatchedEnv.from_config(config.env.resolve(), config.num_envs, "cpu", True))
    callback = _TimingCallback(config)
    _create_stock_ppo(config, env).learn(config.steps, callback)
    return TrainingLog(callback.rollout_ends[1:], callback.validation_scores)


def _measure_stock_ppo_on_negmas() -> float:
    """Return the steps per second, after one rollout of warm-up."""
    from benchmarks.negmas_baseline import NegmasEnv  # The GPU benchmark must run without NegMAS.

    config = load_config("quickstart", _OVERRIDES)
    model = _create_stock_ppo(config, DummyVecEnv([NegmasEnv] * _NEGMAS_NUM_ENVS)).learn(1)
    rollout_steps = model.num_timesteps
    start_time = time.perf_counter()
    model.learn(_NEGMAS_TIMED_ROLLOUTS * rollout_steps, reset_num_timesteps=False)
    return (model.num_timesteps - rollout_steps) / (time.perf_counter() - start_time)


def _create_stock_ppo(config: TrainingConfig, env: Any) -> PPO:
    hyperparameters = config.ppo.model_dump()
    hyperparameters["learning_rate"] = LinearSchedule(*config.ppo.learning_rate, end_fraction=1.0)
    policy_kwargs = {
        "net_arch": list(config.network.layers),
        "activation_fn": ACTIVATIONS[config.network.activation],
        "log_std_init": config.network.log_std_init,
    }
    return PPO(
        "MlpPolicy", env, policy_kwargs=policy_kwargs, seed=config.seed, device="cpu", **hyperparameters
    )

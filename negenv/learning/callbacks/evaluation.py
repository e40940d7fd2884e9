"""The callback that evaluates and checkpoints a run.

Each evaluation reseeds the episodes and the exploration noise, so everything after it depends only on its
checkpoint. A resumed run therefore repeats an uninterrupted one.
"""

import time
from collections.abc import Callable
from typing import cast

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.utils import set_random_seed

from negenv.agents.policy import Policy
from negenv.envs.adapters.sb3 import NegotiationVecEnv
from negenv.envs.batched import BatchedEnv
from negenv.errors import NegenvError, add_error_context
from negenv.kernel import random
from negenv.learning.callbacks.rollout import RolloutCallback
from negenv.learning.callbacks.tensorboard import log_hyperparameters, log_transcripts, log_validation_result
from negenv.learning.config import TrainingConfig
from negenv.learning.distributed import DistributedContext
from negenv.learning.league import League
from negenv.learning.runs.directory import RunDirectory
from negenv.learning.validation import ValidationResult, Validator
from negenv.utils.device import use_single_thread
from negenv.utils.stored_names import TRAINING_RNG_LABEL

EvaluationHook = Callable[[int, float], None]
"""Takes the step count and the validation reward."""

_TRANSCRIPT_INTERVAL_SECONDS = 60
"""Recording and plotting the transcripts takes a second or two."""


class DivergedError(NegenvError):
    """Training has made a weight NaN or infinite."""


def validate_weights(model: BaseAlgorithm) -> None:
    """Raise `DivergedError` unless all weights of `model` are finite."""
    if not torch.nn.utils.parameters_to_vector(model.policy.parameters()).isfinite().all():
        raise DivergedError(
            f"the loss became NaN or infinite by step {model.num_timesteps:,}. The run directory keeps the "
            "last finite policy. Try a lower learning_rate"
        )


def truncate_unfinished_episodes(buffer: ReplayBuffer) -> None:
    """Mark the latest transition of each unfinished episode as a truncation, before all envs are reset.

    An n-step return then stops at that transition, and bootstraps from its next observation.
    """
    if buffer.size():
        index = buffer.pos - 1
        is_unfinished = buffer.dones[index] == 0
        buffer.timeouts[index, is_unfinished] = 1
        buffer.dones[index, is_unfinished] = 1


class EvalCheckpointCallback(RolloutCallback):
    """Evaluates at the start of training, every `evaluation.every` steps, and at the end.

    Attributes:
        evaluated_steps: The step count at the latest evaluation.
    """

    def __init__(
        self,
        config: TrainingConfig,
        directory: RunDirectory,
        league: League | None,
        distributed: DistributedContext,
        validator: Validator,
        export_policy: Callable[[BaseAlgorithm], Policy],
        on_evaluation: EvaluationHook | None,
    ) -> None:
        super().__init__()
        self._config = config
        self._directory = directory
        self._league = league
        self._distributed = distributed
        self._export_policy = export_policy
        self._on_evaluation = on_evaluation
        self._next_transcript_time = time.monotonic()
        self.validator = validator
        self.evaluated_steps = 0

    def _on_training_start(self) -> None:
        log_hyperparameters(self.logger, self._config)
        # A resumed run has already saved the results of this step.
        self._start_interval(should_save=self.model.num_timesteps == 0)

    def _on_rollout_start(self) -> None:
        # At the end of a rollout, its steps would be counted but not yet trained on.
        steps, interval = self.model.num_timesteps, self._config.evaluation.every
        if steps // interval > self.evaluated_steps // interval:
            self._start_interval(should_save=True)
            if self._on_evaluation:
                self._on_evaluation(steps, self.validator.latest_reward)

    def _on_training_end(self) -> None:
        self.evaluated_steps = self.model.num_timesteps
        self._distributed.run_on_main(lambda: self._evaluate_policy(should_save=True))

    def _start_interval(self, should_save: bool) -> None:
        """Evaluate in the main process, then update the opponents and reset the envs in all processes."""
        env = cast(NegotiationVecEnv, self.training_env)
        self.evaluated_steps = self.model.num_timesteps
        snapshots, baseline_gaps = self._distributed.run_on_main(
            lambda: self._compute_league_inputs(self._evaluate_policy(should_save))
        )
        if self._league and self._league.is_dynamic:
            pool = self._league.build_pool(snapshots, baseline_gaps)
            cast(BatchedEnv, env.batched_env).set_opponents(pool)
            total_weight = sum(entry.weight for entry in pool)
            for entry in pool:
                self.logger.record(f"share/{entry.name}", entry.weight / total_weight)
        self._reseed_and_reset(env)

    def _reseed_and_reset(self, env: NegotiationVecEnv) -> None:
        seed, steps, rank = self._config.seed, self.model.num_timesteps, self._distributed.rank
        set_random_seed(int(np.random.SeedSequence([seed, steps, rank]).generate_state(1)[0]))
        # SB3 seeds env i with seed + i, under which runs with adjacent seeds share nearly all episodes.
        env_indices = rank * env.num_envs + torch.arange(env.num_envs)
        env.set_rng_keys(random.make_keys(env_indices, TRAINING_RNG_LABEL, seed, steps))
        if isinstance(self.model, OffPolicyAlgorithm) and self.model.replay_buffer is not None:
            truncate_unfinished_episodes(self.model.replay_buffer)
        self.model._last_obs = env.reset()
        self.model._last_episode_starts = np.ones(env.num_envs, dtype=bool)

    @use_single_thread()
    def _evaluate_policy(self, should_save: bool) -> ValidationResult:
        validate_weights(self.model)
        result = self.validator.score_policy(self._export_policy(self.model))
        if should_save:
            with add_error_context(self._directory.path):
                self._save_results(result)
        return result

    def _save_results(self, result: ValidationResult) -> None:
        """Write the log, the checkpoint and the policies. Resuming can rebuild only the last of these."""
        steps = self.model.num_timesteps
        log_validation_result(self.logger, result, self.validator.baseline_means)
        if steps >= self._config.steps or time.monotonic() >= self._next_transcript_time:
            log_transcripts(self.logger, self.validator.record_transcripts(result.policy))
            self._next_transcript_time = time.monotonic() + _TRANSCRIPT_INTERVAL_SECONDS
        self.logger.dump(steps)
        if steps > 0:
            self._directory.save_checkpoint(self.model)
        self.validator.save_result(result, steps)

    @use_single_thread()
    def _compute_league_inputs(self, result: ValidationResult) -> tuple[list[Policy], dict[str, float]]:
        if self._league is None:
            return [], {}
        with add_error_context(self._directory.path):
            snapshots = self._league.save_and_sample_snapshots(result.policy, self.model.num_timesteps)
            return snapshots, self.validator.compute_baseline_gaps(result)

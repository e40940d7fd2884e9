"""One training run, from its config to its run directory."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import cast

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback

from negenv.compiler.inductor.cache import import_dynamo
from negenv.compiler.settings import should_compile
from negenv.envs.adapters.sb3 import NegotiationVecEnv
from negenv.envs.batched import BatchedEnv
from negenv.errors import add_error_context
from negenv.learning.algorithms.factory import create_model, distribute_model, import_algorithm
from negenv.learning.algorithms.fine_tuning import copy_actor_weights, load_initial_policy
from negenv.learning.callbacks.evaluation import EvalCheckpointCallback, EvaluationHook, validate_weights
from negenv.learning.callbacks.progress import report_progress
from negenv.learning.callbacks.rollout import EpisodeStatsCallback, LogStdAnnealingCallback
from negenv.learning.callbacks.tensorboard import attach_logger
from negenv.learning.config import TrainingConfig
from negenv.learning.config.checks import (
    validate_action_space,
    validate_options_are_used,
    validate_world_size,
)
from negenv.learning.distributed import DistributedContext
from negenv.learning.export.policy import export_policy
from negenv.learning.league import League
from negenv.learning.runs.built_in_policies import select_built_in_policies
from negenv.learning.runs.checkpoints import Checkpoint, restore_checkpoint
from negenv.learning.runs.directory import RunDirectory
from negenv.learning.runs.recovery import (
    reconcile_with_checkpoint,
    restore_latest_checkpoint,
    validate_has_checkpoint,
)
from negenv.learning.runs.resume_checks import (
    InputIdentity,
    identify_inputs,
    inherit_path_ids,
    validate_resume,
)
from negenv.learning.validation import create_validator
from negenv.market.base import MarketConfig
from negenv.market.batched import MarketBatchedEnv
from negenv.utils.device import resolve_device
from negenv.utils.resources import USES_FORMAT_1_POLICIES
from negenv.utils.stored_names import RunKey

_SHORT_ROLLOUT_LOG_INTERVAL = 32
"""In vector steps, for the algorithms whose rollouts are too short to log each one."""


def run_training(
    config: TrainingConfig,
    output_directory: Path | None,
    resume: bool,
    show_progress: bool,
    on_evaluation: EvaluationHook | None = None,
    sweep_path_ids: Sequence[str] | None = None,
) -> Path:
    """Train a policy for `config.steps` steps.

    Args:
        config: The run's settings.
        output_directory: The run directory, or None for an unused one under runs/.
        resume: Whether to continue the run in that directory from its latest checkpoint.
        show_progress: Whether to report progress on stderr.
        on_evaluation: Called after each evaluation except the first and the last.
        sweep_path_ids: For a run of a sweep, the identifiers that replace the config's paths in its recipe.

    Returns:
        The run directory.

    Raises:
        NegenvError: The config is invalid, the directory cannot be used, or training diverged.
    """
    import_dynamo()  # torch's optimizers import it, which fails if its cache directory is unusable.
    distributed = DistributedContext.from_environment()
    validate_world_size(config, distributed.world_size)
    device = resolve_device(distributed.select_local_device(config.device))

    with distributed.init_process_group(device), ExitStack() as stack:
        # 1. Build the environment and validate everything, before the first write to the directory.
        directory = distributed.run_on_main(lambda: RunDirectory.select(config, output_directory, resume))
        stack.enter_context(select_built_in_policies([directory.path]))
        league, env = _create_env(config, directory, device, distributed.world_size)
        import_algorithm(config.algorithm)
        # A sweep has checked its options, and those of an existing run can no longer change.
        if sweep_path_ids is None and not distributed.run_on_main(lambda: directory.is_run):
            validate_options_are_used(config, env.batched_env.codec)
        initial_policy = load_initial_policy(config, env.batched_env.codec)
        with add_error_context("evaluation"):
            validator = create_validator(config, directory)
        identity = distributed.run_on_main(
            lambda: _validate_and_lock(config, directory, resume, sweep_path_ids, stack)
        )

        # 2. Build the model, and restore it from the latest checkpoint.
        model = create_model(config, env, device)
        if initial_policy is not None:
            copy_actor_weights(initial_policy, model)
        checkpoint = _restore_in_all_processes(model, directory, distributed)
        recipe = config.compute_recipe(identity.path_ids)
        export = partial(
            export_policy, parent=initial_policy, recipe=recipe, name=config.name, seed=config.seed
        )

        # 3. Write run.json, and roll the directory's results back or forward to the checkpoint.
        was_reconciled = False
        if distributed.is_main_process:
            metadata = {
                RunKey.DEVICE: str(device),
                RunKey.COMPILED: env.batched_env.compiled,
                RunKey.PROCESS_COUNT: distributed.world_size,
                RunKey.INPUT_DIGESTS: identity.digests,
                RunKey.RECIPE_PATH_IDS: identity.path_ids,
            }
            if USES_FORMAT_1_POLICIES.get():
                metadata[RunKey.FORMAT_1_POLICIES] = True
            directory.write_start_files(config, metadata)
            if checkpoint:
                was_reconciled = reconcile_with_checkpoint(model, checkpoint, directory, validator, export)

        # 4. Give all processes the same weights, and the self-play opponents the model's architecture.
        distribute_model(model, config, distributed)
        if league and league.is_dynamic:
            placeholders = [export(model)] * config.self_play.snapshots
            cast(BatchedEnv, env.batched_env).set_opponents(league.build_pool(placeholders, baseline_gaps={}))

        # 5. Learn. Opening the log hides the curves beyond the checkpoint, which a finished run may need too.
        is_finished = model.num_timesteps >= config.steps
        if was_reconciled or not is_finished:
            log_directory = directory.tensorboard if distributed.is_main_process else None
            stack.enter_context(attach_logger(model, log_directory))
        if not is_finished:
            evaluation = EvalCheckpointCallback(
                config, directory, league, distributed, validator, export, on_evaluation
            )
            log_interval = 1 if config.is_ppo_variant else _SHORT_ROLLOUT_LOG_INTERVAL
            callbacks: list[BaseCallback] = [EpisodeStatsCallback(env, log_interval, distributed), evaluation]
            if show_progress and distributed.is_main_process:
                progress = report_progress(directory.path, config.steps, evaluation)
                callbacks.append(stack.enter_context(progress))
            train_model(model, config, callbacks)
    return directory.path


def _create_env(
    config: TrainingConfig, directory: RunDirectory, device: torch.device, world_size: int
) -> tuple[League | None, NegotiationVecEnv]:
    """Return the league, which a market lacks, and this process's part of the environments."""
    if isinstance(config.env, MarketConfig):
        with add_error_context("env"):
            market = config.env.create_market(device)
            market_env = MarketBatchedEnv.from_market(
                market,
                config.num_envs // world_size,
                device,
                should_compile(config.compile, device),
                config.use_asymmetric_critic,
            )
        validate_action_space(config, market)
        return None, NegotiationVecEnv(market_env)
    with add_error_context("env"):
        env_config = config.env.resolve()._replace(
            flattens_observations=True, use_asymmetric_critic=config.use_asymmetric_critic
        )
        league = League(config, env_config, directory.snapshots)
        is_compiled = should_compile(config.compile, device)
        batched_env = BatchedEnv.from_config(
            league.env_config, config.num_envs // world_size, device, is_compiled
        )
    validate_action_space(config, league.env_config)
    return league, NegotiationVecEnv(batched_env)


def _validate_and_lock(
    config: TrainingConfig,
    directory: RunDirectory,
    resume: bool,
    path_ids: Sequence[str] | None,
    stack: ExitStack,
) -> InputIdentity:
    """Lock `directory` until `stack` closes, and return the identity of the run's inputs."""

    def validate_directory() -> InputIdentity:
        directory.validate_output(config, resume)
        if not directory.is_run:
            return identify_inputs(config, inherit_path_ids(config) if path_ids is None else path_ids)
        identity = validate_resume(config, directory)
        validate_has_checkpoint(directory)
        return identity

    metadata = directory.read_metadata()
    identity = validate_directory()
    stack.enter_context(directory.lock_for_writing())
    # Another process may have trained here before the lock was acquired.
    return identity if directory.read_metadata() == metadata else validate_directory()


def _restore_in_all_processes(
    model: BaseAlgorithm, directory: RunDirectory, distributed: DistributedContext
) -> Checkpoint | None:
    checkpoint = distributed.run_on_main(lambda: restore_latest_checkpoint(model, directory))
    if checkpoint and not distributed.is_main_process:
        restore_checkpoint(model, checkpoint)
    return checkpoint


def train_model(model: BaseAlgorithm, config: TrainingConfig, callbacks: list[BaseCallback]) -> None:
    """Train `model` up to `config.steps`, with `callbacks` and any annealing of `log_std`."""
    network = config.network
    if network.log_std_final is not None:
        annealing = LogStdAnnealingCallback(network.log_std_init, network.log_std_final, config.steps)
        callbacks = [*callbacks, annealing]
    remaining_steps = config.steps - model.num_timesteps
    try:
        # EpisodeStatsCallback decides when to write the log.
        model.learn(remaining_steps, callbacks, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
    except ValueError:
        validate_weights(model)  # NaN weights first show as an invalid action or distribution.
        raise

"""Many runs of one config, in one directory that any number of workers may share.

A worker holds a lock on the run that it trains. A run that is neither finished nor locked was abandoned, and
the next worker resumes it.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from filelock import BaseFileLock, FileLock, Timeout

from negenv.errors import NegenvError, add_error_context
from negenv.learning.algorithms.factory import import_algorithm
from negenv.learning.callbacks.evaluation import DivergedError, EvaluationHook
from negenv.learning.config import TrainingConfig, load_config
from negenv.learning.config.checks import validate_action_space, validate_options_are_used
from negenv.learning.distributed import DistributedContext
from negenv.learning.inputs.references import list_paths
from negenv.learning.metadata import read_json_object, read_run_metadata
from negenv.learning.runs.directory import RunDirectory
from negenv.learning.runs.resume_checks import (
    describe_pools,
    identify_inputs,
    read_path_ids,
    read_stored_settings,
    validate_digests,
    validate_inputs,
)
from negenv.learning.training import run_training
from negenv.utils import stored_names
from negenv.utils.device import resolve_device
from negenv.utils.io import write_atomically
from negenv.utils.stored_names import BestKey, RunKey, SweepKey

_REQUIRED_KEYS = {SweepKey.FORMAT, SweepKey.ID, SweepKey.RECIPE, SweepKey.SEARCH}


class RunResult(NamedTuple):
    """One run of a sweep."""

    directory: Path  # the run directory
    state: str  # complete, running, pruned or failed
    reward: float | None  # the best validation reward
    settings: Mapping[str, Any]  # the values that distinguish it from the other runs, by dotted key


class Sweep:
    """A directory of runs. Nothing is written before `create_or_join`.

    Args:
        config_source: A YAML file, or the name of a shipped config.
        overrides: `KEY=VALUE` strings that apply to all runs.
        output_directory: The sweep's directory, or None for runs/NAME-sweep.
        show_progress: Whether each run reports progress on stderr.

    Raises:
        NegenvError: The config is invalid, its device is unavailable, or torchrun started this process.
    """

    def __init__(
        self,
        config_source: str | Path,
        overrides: Sequence[str],
        output_directory: Path | None,
        show_progress: bool,
    ) -> None:
        if DistributedContext.from_environment().world_size > 1:
            raise NegenvError(
                "a sweep does not run under torchrun. Start the same command once for each worker"
            )
        self._config_source = config_source
        self._overrides = overrides
        self._show_progress = show_progress
        self.base_config = self.load_config({})
        # A device or file that this worker lacks must raise here, and not mark a run as failed.
        resolve_device(self.base_config.device)
        with add_error_context("env"):
            self._env_config = self.base_config.env.resolve()
        self.path = output_directory or Path(
            stored_names.DEFAULT_RUNS_DIRECTORY, f"{self.base_config.name}-sweep"
        )
        self._metadata_path = self.path / stored_names.SWEEP_METADATA_FILE
        self._locks_directory = self.path / stored_names.SWEEP_LOCKS_DIRECTORY
        self.metadata: dict[str, Any] = {}  # the content of sweep.json, after `create_or_join`

    def load_config(self, settings: Mapping[str, Any]) -> TrainingConfig:
        """Return the config of one run. `settings` overrides the sweep's own values, by dotted key."""
        run_overrides = [f"{key}={json.dumps(value)}" for key, value in settings.items()]
        return load_config(self._config_source, [*self._overrides, *run_overrides])

    def create_or_join(self, search: Mapping[str, str], example_settings: Mapping[str, Any]) -> None:
        """Create the sweep, or verify that the existing one has the same settings and inputs.

        `search` describes the range of each searched key, and `example_settings` has a value for each.
        """
        with add_error_context(self.path):
            stored_metadata = self._read_metadata()
        if not stored_metadata:
            self._validate_options(example_settings)
        with add_error_context(self.path):
            self.metadata = self._build_metadata(stored_metadata, search)
            self._locks_directory.mkdir(parents=True, exist_ok=True)
            with self.get_lock(stored_names.SWEEP_LOCK_NAME):
                # Another worker may have written the metadata before the lock was acquired.
                latest_metadata = self._read_metadata()
                if latest_metadata != stored_metadata:
                    self.metadata = self._build_metadata(latest_metadata, search)
                if self.metadata != latest_metadata:
                    write_atomically(self._metadata_path, json.dumps(self.metadata, indent=2).encode())

    def validate_unchanged(self, config: TrainingConfig) -> None:
        """Raise if `config` or an input was edited since the sweep started. Each run rereads the files."""
        with add_error_context(self.path):
            self._validate_metadata(config, self.metadata, self.metadata[SweepKey.SEARCH])

    def _validate_options(self, example_settings: Mapping[str, Any]) -> None:
        codec = self._env_config.codec
        if not example_settings:
            validate_action_space(self.base_config, self._env_config)
            import_algorithm(self.base_config.algorithm)
        validate_options_are_used(self.base_config, codec, example_settings)
        for key, value in example_settings.items():
            validate_options_are_used(self.load_config({key: value}), codec, example_settings)

    def _read_metadata(self) -> dict[str, Any]:
        """Return the content of sweep.json, which is empty for a new sweep. Raise for any other directory."""
        # Listed first, because another worker writes sweep.json before any run.
        names = {entry.name for entry in self.path.iterdir()} if self.path.exists() else set()
        metadata = read_json_object(self._metadata_path)
        if not metadata.keys() >= _REQUIRED_KEYS:
            if names - {self._locks_directory.name, f".{self._metadata_path.name}.partial"}:
                raise NegenvError(
                    "this directory is not empty, and holds no sweep. Choose another with --out"
                )
            return {}
        if metadata[SweepKey.FORMAT] != stored_names.SWEEP_FORMAT:
            raise NegenvError(
                f"this sweep has format {metadata[SweepKey.FORMAT]}, "
                f"and this negenv reads format {stored_names.SWEEP_FORMAT}"
            )
        return metadata

    def _build_metadata(self, stored_metadata: dict[str, Any], search: Mapping[str, str]) -> dict[str, Any]:
        if not stored_metadata:
            identity = identify_inputs(self.base_config)
            return {
                SweepKey.FORMAT: stored_names.SWEEP_FORMAT,
                SweepKey.ID: uuid4().hex,
                SweepKey.RECIPE: self.base_config.compute_recipe(identity.path_ids),
                SweepKey.SEARCH: dict(search),
                SweepKey.NAME: self.base_config.name,
                SweepKey.INPUT_DIGESTS: identity.digests,
                SweepKey.RECIPE_PATH_IDS: identity.path_ids,
            }
        if SweepKey.INPUT_DIGESTS not in stored_metadata:
            return self._upgrade_metadata(stored_metadata, search)
        self._validate_metadata(self.base_config, stored_metadata, search)
        return stored_metadata

    def _upgrade_metadata(self, stored_metadata: dict[str, Any], search: Mapping[str, str]) -> dict[str, Any]:
        """Complete a sweep.json of the first release, whose recipe hashes paths, from its runs."""
        runs = self._list_runs()
        path_ids = read_path_ids(runs[0]) if runs else list_paths(self.base_config.to_document())
        metadata = {
            **stored_metadata,
            SweepKey.NAME: read_stored_settings(runs[0])["name"] if runs else self.base_config.name,
            SweepKey.INPUT_DIGESTS: identify_inputs(self.base_config).digests,
            SweepKey.RECIPE_PATH_IDS: path_ids,
        }
        self._validate_metadata(self.base_config, metadata, search)
        if evaluated_runs := [directory for directory in runs if RunKey.BEST in directory.read_metadata()]:
            validate_inputs(self.base_config, evaluated_runs[0])
        return metadata

    def _validate_metadata(
        self, config: TrainingConfig, metadata: Mapping[str, Any], search: Mapping[str, str]
    ) -> None:
        recipe = config.compute_recipe(metadata[SweepKey.RECIPE_PATH_IDS])
        if recipe != metadata[SweepKey.RECIPE] or search != metadata[SweepKey.SEARCH]:
            raise NegenvError(
                f"this sweep was started with other settings{describe_pools(config)}. Choose another --out"
            )
        validate_digests(config, metadata[SweepKey.INPUT_DIGESTS], identify_inputs(config).digests)

    def _list_runs(self) -> list[RunDirectory]:
        prefixes = stored_names.SEED_RUN_PREFIX, stored_names.TRIAL_RUN_PREFIX
        directories = [
            RunDirectory(path) for path in sorted(self.path.iterdir()) if path.name.startswith(prefixes)
        ]
        return [directory for directory in directories if directory.is_run]

    def get_lock(self, name: str) -> BaseFileLock:
        """Return the lock of a run or of the whole sweep, without acquiring it."""
        return FileLock(self._locks_directory / name)

    def try_lock(self, name: str) -> BaseFileLock | None:
        """Acquire and return the lock `name`, or return None if another worker holds it."""
        try:
            return self.get_lock(name).acquire(blocking=False).lock
        except Timeout:
            return None

    def train_run(
        self, name: str, config: TrainingConfig, on_evaluation: EvaluationHook | None = None
    ) -> float:
        """Train or resume the run `name`, and return its best validation reward."""
        run_path = run_training(
            config,
            self.path / name,
            resume=True,
            show_progress=self._show_progress,
            on_evaluation=on_evaluation,
            sweep_path_ids=self.metadata[SweepKey.RECIPE_PATH_IDS],
        )
        return RunDirectory(run_path).read_metadata()[RunKey.BEST][BestKey.REWARD]

    def train_seeds(self, seeds: Sequence[int]) -> list[RunResult]:
        """Train each of `seeds` that is unfinished and has no other worker. Return the result of each."""
        configs = {seed: self.load_config({"seed": seed}) for seed in seeds}
        self.create_or_join(search={}, example_settings={})
        for seed, config in configs.items():
            directory = self._get_seed_directory(seed)
            if self._read_result(seed).state != "running":
                continue
            lock = self.try_lock(directory.path.name)
            if lock is None:
                continue
            try:
                self.validate_unchanged(config)
                self.train_run(directory.path.name, config)
            except DivergedError as error:
                directory.update_metadata({RunKey.FAILED: str(error)})
            finally:
                lock.release()
        return [self._read_result(seed) for seed in configs]

    def _get_seed_directory(self, seed: int) -> RunDirectory:
        return RunDirectory(self.path / f"{stored_names.SEED_RUN_PREFIX}{seed}")

    def _read_result(self, seed: int) -> RunResult:
        directory = self._get_seed_directory(seed)
        metadata = read_run_metadata(directory.path) or {}
        state = "running"
        if RunKey.FAILED in metadata:
            state = "failed"
        elif metadata.get(RunKey.STEPS, 0) >= self.base_config.steps:
            # A finished run whose checkpoints were deleted stays complete.
            with add_error_context(directory.path):
                checkpoint = next(directory.iterate_readable_checkpoints(), None)
            if checkpoint is None or checkpoint.steps >= self.base_config.steps:
                state = "complete"
        best_reward = metadata.get(RunKey.BEST, {}).get(BestKey.REWARD)
        return RunResult(directory.path, state, best_reward, {"seed": seed})

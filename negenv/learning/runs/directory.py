"""The directory of a run: its files, and exclusive access to them."""

import json
import platform
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import Any, Self

import torch
from filelock import FileLock, Timeout
from stable_baselines3.common.base_class import BaseAlgorithm

from negenv.errors import NegenvError, add_error_context
from negenv.learning.config import TrainingConfig
from negenv.learning.inputs.references import list_paths
from negenv.learning.metadata import read_run_metadata
from negenv.learning.runs.checkpoints import Checkpoint, DamagedCheckpointError, read_checkpoint
from negenv.utils import resources, stored_names
from negenv.utils.io import dump_yaml, parse_json, read_text, write_atomically
from negenv.utils.stored_names import RunKey

_PASSWORD_PATTERN = r"(?<=://).*(?=@)|(?<=password=)[^&]*"
"""Matches the credentials in a sweep's storage URL, which are masked in run.json."""
_RECORDED_PACKAGES = "negenv", "numpy", "gymnasium", "stable-baselines3"
_STEPS_PATTERN = "[0-9]" * stored_names.STEP_DIGITS


class RunDirectory:
    """The paths of a run's files, and the operations that read and write them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_path = path / stored_names.CONFIG_FILE
        self.metadata_path = path / stored_names.RUN_METADATA_FILE
        self.best = path / stored_names.BEST_DIRECTORY
        self.last = path / stored_names.LAST_DIRECTORY
        self.initial = path / stored_names.INITIAL_DIRECTORY
        self.checkpoints = path / stored_names.CHECKPOINTS_DIRECTORY
        self.snapshots = path / stored_names.SNAPSHOTS_DIRECTORY
        self.tensorboard = path / stored_names.TENSORBOARD_DIRECTORY
        self.discarded = path / stored_names.DISCARDED_DIRECTORY

    @classmethod
    def select(cls, config: TrainingConfig, output_directory: Path | None, resume: bool) -> Self:
        """Return the directory for the run, after `validate_output`. Nothing is written yet."""
        directory = cls(output_directory or _select_default_path(config.name, resume))
        directory.validate_output(config, resume)
        return directory

    @property
    def is_run(self) -> bool:
        return read_run_metadata(self.path) is not None

    def validate_output(self, config: TrainingConfig, resume: bool) -> None:
        """Raise unless the directory is empty or a run to resume, and training would replace no input."""
        with add_error_context(self.path):
            if self._is_empty():
                return
            metadata = read_run_metadata(self.path)
            if metadata is None:
                raise NegenvError(
                    "this directory is not empty, and is not a run: it has no valid "
                    f"{self.metadata_path.name}. Choose another with --out"
                )
            if not resume:
                raise NegenvError(
                    "this directory is not empty. Choose another with --out, or add --resume to continue"
                )
            if metadata[RunKey.FORMAT] != stored_names.RUN_FORMAT:
                raise NegenvError(
                    f"this run has format {metadata[RunKey.FORMAT]}, "
                    f"and this negenv reads format {stored_names.RUN_FORMAT}"
                )
            self._validate_inputs_are_not_outputs(config)

    @contextmanager
    def lock_for_writing(self) -> Iterator[None]:
        """Exclude other processes. The operating system releases the lock if this process is killed."""
        with add_error_context(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                held_lock = FileLock(self.path / stored_names.RUN_LOCK_FILE).acquire(blocking=False)
            except Timeout:
                raise NegenvError("another process is training in this directory") from None
        with held_lock:
            yield

    def write_start_files(self, config: TrainingConfig, entries: Mapping[RunKey, Any]) -> None:
        """Write run.json, with `entries`, and config.yaml unless `config` was read from that file."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        versions = {
            "python": platform.python_version(),
            "torch": torch.__version__,  # includes the build tag, which the package metadata may omit
            **{name: version(name) for name in _RECORDED_PACKAGES},
        }
        with add_error_context(self.path):
            # run.json comes first, because it is what identifies the directory as a run.
            self.update_metadata(
                {
                    RunKey.FORMAT: stored_names.RUN_FORMAT,
                    RunKey.STARTED: self.read_metadata().get(RunKey.STARTED, now),
                    RunKey.COMMAND: [re.sub(_PASSWORD_PATTERN, "***", argument) for argument in sys.argv],
                    RunKey.SEED: config.seed,
                    RunKey.VERSIONS: versions,
                    **entries,
                    RunKey.CONFIG: config.to_document(),
                }
            )
            if not self.is_source_of(config):
                write_atomically(self.config_path, dump_yaml(config.to_document()).encode())
            self.checkpoints.mkdir(exist_ok=True)

    def is_source_of(self, config: TrainingConfig) -> bool:
        """Whether `config` was read from this run's config.yaml."""
        source = config.source.path
        return (
            source is not None
            and source.exists()
            and self.config_path.exists()
            and source.samefile(self.config_path)
        )

    def read_metadata(self) -> dict[str, Any]:
        with add_error_context(self.metadata_path):
            return parse_json(read_text(self.metadata_path)) if self.metadata_path.exists() else {}

    def update_metadata(self, entries: Mapping[RunKey, Any]) -> None:
        write_atomically(
            self.metadata_path, json.dumps({**self.read_metadata(), **entries}, indent=2).encode()
        )

    def save_checkpoint(self, model: BaseAlgorithm) -> None:
        archive = BytesIO()
        model.save(archive)
        write_atomically(self.get_checkpoint_path(model.num_timesteps), archive.getvalue())

    def get_checkpoint_path(self, steps: int) -> Path:
        return self.checkpoints / (stored_names.format_steps(steps) + stored_names.CHECKPOINT_SUFFIX)

    def list_checkpoints(self) -> list[Path]:
        """Return the checkpoint files, latest first."""
        paths = self.checkpoints.glob(_STEPS_PATTERN + stored_names.CHECKPOINT_SUFFIX)
        return sorted(filter(Path.is_file, paths), reverse=True)

    def list_snapshots(self) -> list[Path]:
        return sorted(self.snapshots.glob(_STEPS_PATTERN))

    def iterate_readable_checkpoints(self) -> Iterator[Checkpoint]:
        """Yield the undamaged checkpoints, latest first."""
        for path in self.list_checkpoints():
            with suppress(DamagedCheckpointError):
                yield read_checkpoint(path)

    def _is_empty(self) -> bool:
        """Ignores the files that a run leaves if it is killed before it has written run.json."""
        if not self.path.exists():
            return True
        partial_names = {f".{file.name}.partial" for file in (self.metadata_path, self.config_path)}
        return all(
            entry.name in partial_names
            or (entry.name == stored_names.RUN_LOCK_FILE and entry.lstat().st_size == 0)
            for entry in self.path.iterdir()
        )

    def _validate_inputs_are_not_outputs(self, config: TrainingConfig) -> None:
        outputs = self.metadata_path, self.best, self.last, self.initial, self.checkpoints, self.snapshots
        output_paths = [output.resolve() for output in outputs]
        for name in [*list_paths(config.to_document()), *config.source.pool_paths]:
            path = resources.expand_path(name).resolve()
            # As an agent, a run directory resolves to its best policy.
            if path == self.path.resolve() or any(map(path.is_relative_to, output_paths)):
                raise NegenvError(f"training would overwrite its input {name}. Copy it out of the run first")


def _select_default_path(name: str, resume: bool) -> Path:
    """Return the first unused path of runs/NAME, runs/NAME-2 and so on, or the only run to resume."""
    first_path = Path(stored_names.DEFAULT_RUNS_DIRECTORY, name)
    numbered_paths = (Path(stored_names.DEFAULT_RUNS_DIRECTORY, f"{name}-{number}") for number in count(2))
    if not first_path.exists():
        return first_path
    if not resume:
        return next(path for path in numbered_paths if not path.exists())
    if next(numbered_paths).exists():
        raise NegenvError(f"there are several runs of {name}: name the one to resume with --out")
    return first_path

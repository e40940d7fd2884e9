"""Progress on stderr: a bar on a terminal, and otherwise one line for each evaluation."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from negenv.learning.callbacks.evaluation import EvalCheckpointCallback
from negenv.learning.callbacks.rollout import RolloutCallback
from negenv.text import escape_control_characters


@contextmanager
def report_progress(
    run_directory: Path, total_steps: int, evaluation: EvalCheckpointCallback
) -> Iterator[RolloutCallback]:
    """Yield the callback that reports progress. It must follow `evaluation` in the list of callbacks."""
    console = Console(stderr=True)
    # FORCE_COLOR makes Rich treat a log file as interactive.
    if console.is_jupyter or (sys.stderr.isatty() and console.is_interactive):
        with Progress(*Progress.get_default_columns(), TimeElapsedColumn(), console=console) as progress:
            yield _ProgressBarCallback(progress, total_steps, evaluation)
    else:
        yield _ProgressLogCallback(run_directory, total_steps, evaluation)


class _ProgressBarCallback(RolloutCallback):
    def __init__(self, progress: Progress, total_steps: int, evaluation: EvalCheckpointCallback) -> None:
        super().__init__()
        self._progress = progress
        self._validator = evaluation.validator
        self._task = progress.add_task("Compiling", total=total_steps)

    def _on_rollout_end(self) -> None:
        description = f"Training (validation utility {self._validator.latest_utility:.3f})"
        self._progress.update(self._task, completed=self.model.num_timesteps, description=description)

    def _on_training_end(self) -> None:
        self._on_rollout_end()  # The last validation follows the last rollout.


class _ProgressLogCallback(RolloutCallback):
    def __init__(self, run_directory: Path, total_steps: int, evaluation: EvalCheckpointCallback) -> None:
        super().__init__()
        self._name = escape_control_characters(str(run_directory))
        self._total_steps = total_steps
        self._evaluation = evaluation
        self._start_time = time.monotonic()
        self._logged_steps: int | None = None

    def _on_rollout_start(self) -> None:
        if self._evaluation.evaluated_steps != self._logged_steps:
            self._log_evaluation()

    def _on_training_end(self) -> None:
        self._log_evaluation()

    def _log_evaluation(self) -> None:
        self._logged_steps = self._evaluation.evaluated_steps
        validator = self._evaluation.validator
        elapsed = timedelta(seconds=round(time.monotonic() - self._start_time))
        print(
            f"{self._name}: step {self._logged_steps:,} of {self._total_steps:,}, "
            f"validation reward {validator.latest_reward:.3f}, "
            f"validation utility {validator.latest_utility:.3f}, "
            f"elapsed {elapsed}",
            file=sys.stderr,
            flush=True,
        )

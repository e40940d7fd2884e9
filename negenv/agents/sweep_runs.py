"""Finds the runs of a sweep directory, so that the directory can be passed in place of them."""

import warnings
from pathlib import Path

from negenv.errors import NegenvError, add_error_context
from negenv.utils.io import parse_json, parse_yaml, read_text
from negenv.utils.stored_names import CONFIG_FILE, RUN_METADATA_FILE, SWEEP_METADATA_FILE, RunKey


class UnfinishedRunsWarning(UserWarning):
    """Some runs of a sweep are left out of an evaluation."""


def is_sweep(path: Path) -> bool:
    with add_error_context(str(path)[:200]):
        return (path / SWEEP_METADATA_FILE).is_file()


def list_sweep_runs(directory: Path) -> list[Path]:
    """Return the finished runs, in numerical order. The others would lower the mean over the seeds.

    Raises:
        NegenvError: If no run has finished, or a run's files are damaged.
    """
    runs = [path.parent for path in directory.glob(f"*/{RUN_METADATA_FILE}")]
    runs.sort(key=lambda run: (len(run.name), run.name))
    finished_runs = [run for run in runs if _is_finished(run)]
    if not finished_runs:
        raise NegenvError(f"{directory}: no run of this sweep has finished. Name a run to score it as it is")
    if unfinished_names := [run.name for run in runs if run not in finished_runs]:
        message = (
            f"{directory}: these runs are unfinished, pruned or failed, and are left out: {unfinished_names}"
        )
        warnings.warn(message, UnfinishedRunsWarning, stacklevel=1)
    return finished_runs


def _is_finished(run: Path) -> bool:
    with add_error_context(run):
        metadata = parse_json(read_text(run / RUN_METADATA_FILE))
        config = parse_yaml(read_text(run / CONFIG_FILE))
        try:
            return RunKey.FAILED not in metadata and metadata.get(RunKey.STEPS, 0) >= float(config["steps"])
        except (AttributeError, LookupError, TypeError, ValueError):
            raise NegenvError(f"{RUN_METADATA_FILE} or {CONFIG_FILE} has no valid `steps`") from None

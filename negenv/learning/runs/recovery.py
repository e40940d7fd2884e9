"""Restoring the latest usable checkpoint, and making the rest of the run directory agree with it."""

import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from stable_baselines3.common.base_class import BaseAlgorithm

from negenv.agents.policy import Policy
from negenv.agents.policy_files import load_policy
from negenv.errors import NegenvError, add_error_context
from negenv.learning.runs.checkpoints import (
    Checkpoint,
    DamagedCheckpointError,
    read_checkpoint,
    restore_checkpoint,
)
from negenv.learning.runs.directory import RunDirectory
from negenv.learning.validation import Validator
from negenv.text import escape_control_characters
from negenv.utils.device import use_single_thread
from negenv.utils.stored_names import BestKey, RunKey


def validate_has_checkpoint(directory: RunDirectory) -> None:
    """Raise if the run has been trained but has no readable checkpoint."""
    with add_error_context(directory.path):
        if _is_trained(directory) and next(directory.iterate_readable_checkpoints(), None) is None:
            raise _make_no_checkpoint_error()


def restore_latest_checkpoint(model: BaseAlgorithm, directory: RunDirectory) -> Checkpoint | None:
    """Load the latest usable checkpoint into `model` and return it, or None if the run is untrained."""
    paths = directory.list_checkpoints()
    problems = []
    recorded_steps = directory.read_metadata().get(RunKey.STEPS, 0)
    if paths and recorded_steps > int(paths[0].stem):
        problems.append(f"{directory.get_checkpoint_path(recorded_steps)} is missing")
    with add_error_context(directory.path):
        for path in paths:
            try:
                checkpoint = read_checkpoint(path)
                restore_checkpoint(model, checkpoint)
            except DamagedCheckpointError as error:
                problems.append(str(error))
                continue
            if problems:
                message = f"Warning: {'; '.join(problems)}. Resuming from the earlier checkpoint {path}"
                print(escape_control_characters(message), file=sys.stderr, flush=True)
            return checkpoint
        if _is_trained(directory):
            raise _make_no_checkpoint_error()
    return None


@use_single_thread()
def reconcile_with_checkpoint(
    model: BaseAlgorithm,
    checkpoint: Checkpoint,
    directory: RunDirectory,
    validator: Validator,
    export: Callable[[BaseAlgorithm], Policy],
) -> bool:
    """Match the policies and run.json to `checkpoint`, which `model` holds. Return whether any differed."""
    metadata = directory.read_metadata()
    recorded_steps = metadata.get(RunKey.STEPS, 0)
    best_steps = metadata.get(RunKey.BEST, {}).get(BestKey.STEPS)
    is_best_valid = best_steps is not None and best_steps <= checkpoint.steps and _is_readable(directory.best)
    with add_error_context(directory.path):
        _discard_later_results(directory, checkpoint.steps, recorded_steps)
        if recorded_steps == checkpoint.steps and is_best_valid and _is_readable(directory.last):
            return False
        policy = export(model)
        if not is_best_valid:
            candidates = _export_earlier_policies(model, checkpoint, directory, export)
            with suppress(NegenvError):
                candidates[0] = replace(load_policy(directory.initial), provenance=policy.provenance)
            _select_best_policy({**candidates, checkpoint.steps: policy}, validator)
        validator.save_result(validator.score_policy(policy), checkpoint.steps)
    return True


def _is_trained(directory: RunDirectory) -> bool:
    return bool(directory.read_metadata().get(RunKey.STEPS) or directory.list_checkpoints())


def _make_no_checkpoint_error() -> NegenvError:
    return NegenvError(
        "this run has trained policies but no usable checkpoint, and starting over would overwrite them. "
        "Restore its checkpoints, or move the run away to train it again"
    )


def _is_readable(policy_directory: Path) -> bool:
    try:
        load_policy(policy_directory)
    except NegenvError:
        return False
    return True


def _discard_later_results(directory: RunDirectory, steps: int, recorded_steps: int) -> None:
    """Keep everything from after `steps` under discarded/, since training may not reproduce it."""
    paths = [*directory.list_checkpoints(), *directory.list_snapshots()]
    later_paths = [path for path in paths if int(path.stem) > steps]
    if not later_paths and recorded_steps <= steps:
        return
    destinations = (directory.discarded / str(index) for index in count(1))
    destination = next(path for path in destinations if not path.exists())
    destination.mkdir(parents=True)
    shutil.copy(directory.metadata_path, destination)
    for policy_directory in filter(Path.is_dir, (directory.best, directory.last)):
        shutil.copytree(policy_directory, destination / policy_directory.name)
    for path in later_paths:
        (destination / path.parent.name).mkdir(exist_ok=True)
        shutil.move(path, destination / path.parent.name)


def _export_earlier_policies(
    model: BaseAlgorithm,
    latest: Checkpoint,
    directory: RunDirectory,
    export: Callable[[BaseAlgorithm], Policy],
) -> dict[int, Policy]:
    """Return the policy of each checkpoint before `latest`, by step count. `model` ends at `latest`."""
    policies = {}
    for checkpoint in directory.iterate_readable_checkpoints():
        if checkpoint.steps < latest.steps:
            with suppress(DamagedCheckpointError):
                restore_checkpoint(model, checkpoint)
                policies[checkpoint.steps] = export(model)
    restore_checkpoint(model, latest)
    return policies


def _select_best_policy(policies: dict[int, Policy], validator: Validator) -> None:
    # As in training, the earliest of equal rewards is the best.
    results = {steps: validator.score_policy(policies[steps]) for steps in sorted(policies)}
    best_steps = max(results, key=lambda steps: results[steps].reward)
    validator.save_as_best(results[best_steps], best_steps)

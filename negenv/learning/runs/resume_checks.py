"""Verifying that a run is resumed with the settings and inputs that it was started with."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from negenv.agents.policy_files import load_policy
from negenv.agents.provenance import AgentFingerprint, Provenance
from negenv.config.opponents import OpponentConfig
from negenv.errors import NegenvError, add_error_context
from negenv.learning.config import TrainingConfig
from negenv.learning.config.recipe import compute_path_ids, compute_recipe
from negenv.learning.inputs.digests import InputDigests, compute_input_digests, describe_changed_inputs
from negenv.learning.inputs.references import Document, InputKind, list_paths, list_references, replace_paths
from negenv.learning.metadata import read_provenance
from negenv.learning.runs.directory import RunDirectory
from negenv.learning.validation import create_validator
from negenv.utils.device import use_single_thread
from negenv.utils.io import parse_yaml, read_text
from negenv.utils.schema import as_list
from negenv.utils.stored_names import BestKey, RunKey

_MUTABLE_KEYS = {"name", "description", "steps", "device", "compile"}
"""The config keys that may change when a run is resumed."""
_REPLAY_TOLERANCE = 1e-3
"""On another CPU, rounding can change the outcome of a rare validation episode."""


class InputIdentity(NamedTuple):
    digests: InputDigests
    path_ids: list[str]  # the identifier that replaces each path in the recipe


def identify_inputs(config: TrainingConfig, path_ids: Sequence[str] | None = None) -> InputIdentity:
    """Return the identity of a new run's inputs. A run of a sweep is given the sweep's `path_ids`."""
    document = config.to_document()
    digests = compute_input_digests(document)
    return InputIdentity(digests, compute_path_ids(document, digests) if path_ids is None else list(path_ids))


def inherit_path_ids(config: TrainingConfig) -> list[str] | None:
    """Return the path ids of the run whose config.yaml `config` is, if only the seed differs from that run.

    The two runs then share their recipe, even if the first release made the earlier one.
    """
    if config.source.path is None:
        return None
    directory = RunDirectory(config.source.path.parent)
    if not directory.is_run or not directory.is_source_of(config):
        return None
    try:
        if _find_changed_settings(config, read_stored_settings(directory)) not in ([], ["seed"]):
            return None
        return validate_inputs(config, directory).path_ids
    except NegenvError:
        return None


def validate_resume(config: TrainingConfig, directory: RunDirectory) -> InputIdentity:
    """Raise if `config` or its inputs differ from those of the run in `directory`. Return their identity."""
    with add_error_context(directory.path):
        stored = read_stored_settings(directory)
        _validate_settings(config, stored, directory)
        if RunKey.CONFIG not in directory.read_metadata() and directory.is_source_of(config):
            _validate_recipe(config, stored, directory)
        return validate_inputs(config, directory)


def validate_inputs(config: TrainingConfig, directory: RunDirectory) -> InputIdentity:
    """Raise if an input of `config` differs in content from that of the run in `directory`."""
    metadata = directory.read_metadata()
    identity = identify_inputs(config, read_path_ids(directory))
    if RunKey.INPUT_DIGESTS in metadata:
        validate_digests(config, metadata[RunKey.INPUT_DIGESTS], identity.digests)
    elif provenance := read_provenance(directory.path):
        _raise_for_changes(_compare_with_provenance(config, provenance))
        _validate_scores_reproduce(config, directory)
    return identity


def validate_digests(config: TrainingConfig, stored: InputDigests, current: InputDigests) -> None:
    _raise_for_changes(describe_changed_inputs(config.to_document(), stored, current))


def read_path_ids(directory: RunDirectory) -> list[str]:
    metadata = directory.read_metadata()
    if RunKey.RECIPE_PATH_IDS in metadata:
        return metadata[RunKey.RECIPE_PATH_IDS]
    return list_paths(read_stored_settings(directory))  # The first release hashed the paths themselves.


def read_stored_settings(directory: RunDirectory) -> dict[str, Any]:
    """Return the run's resolved config document. Its paths need not exist."""
    with add_error_context(directory.config_path.name):
        document = directory.read_metadata().get(RunKey.CONFIG) or parse_yaml(
            read_text(directory.config_path)
        )
        if not isinstance(document, dict) or not isinstance(document.get("env"), dict):
            raise NegenvError("this is not the resolved config of a run")
        # Config would open each opponent's file, to see whether it is a pool.
        entries = as_list(document["env"].pop("opponents", []))
        opponents = [
            OpponentConfig.parse(entry if isinstance(entry, dict) else {"agent": entry}) for entry in entries
        ]
        settings = TrainingConfig.parse(document).to_document()
    settings["env"]["opponents"] = [opponent.model_dump(mode="json") for opponent in opponents]
    return settings


def describe_pools(config: TrainingConfig) -> str:
    """Return a suffix for an error about `env.opponents`, under which an edit to a pool file is reported."""
    pool_paths = config.source.pool_paths
    return f" (including the pool {', '.join(pool_paths)})" if pool_paths else ""


def _raise_for_changes(changes: Sequence[str]) -> None:
    if changes:
        raise NegenvError(
            f"{' and '.join(changes)} changed after training started. Restore the original content, "
            "or start again with another --out"
        )


def _find_changed_settings(config: TrainingConfig, stored: Document) -> list[str]:
    previous, current = _flatten_settings(stored), _flatten_settings(config.to_document())
    return [key for key in current if key not in _MUTABLE_KEYS and current[key] != previous.get(key)]


def _validate_settings(config: TrainingConfig, stored: Document, directory: RunDirectory) -> None:
    changed = _find_changed_settings(config, stored)
    if "algorithm" in changed:
        changed = ["algorithm"]
    if changed:
        names = [key + describe_pools(config) if key == "env.opponents" else key for key in changed]
        hint = "Restore them" if directory.is_source_of(config) else f"Resume it from {directory.config_path}"
        raise NegenvError(
            f"this run was started with other settings for {', '.join(names)}. {hint}, "
            "or start again with another --out"
        )


def _flatten_settings(document: Document) -> dict[str, Any]:
    """Return the values by dotted key. Paths are masked, because inputs are compared by content."""
    settings: dict[str, Any] = {}
    for key, value in replace_paths(document, lambda reference: "").items():
        if isinstance(value, dict):
            settings |= {f"{key}.{name}": entry for name, entry in value.items()}
        else:
            settings[key] = value
    return settings


# A run of the first release has neither settings nor digests in run.json. The checks below use what it has.


def _validate_recipe(config: TrainingConfig, stored: Document, directory: RunDirectory) -> None:
    """Detect edits to config.yaml, which is the only copy of the settings, by the hash in the policies."""
    provenance = read_provenance(directory.path)
    if provenance is None:
        return
    checkpoints = directory.iterate_readable_checkpoints()
    step_counts = {stored["steps"], *(checkpoint.total_steps for checkpoint in checkpoints)}
    non_default_values = config.to_document(exclude_defaults=True)
    recipes = [
        compute_recipe({**stored, "steps": steps}, non_default_values, list_paths(stored))
        for steps in step_counts
    ]
    if provenance.recipe not in recipes or provenance.seed != config.seed:
        raise NegenvError(
            f"this run was started with other settings than {directory.config_path.name} now holds. "
            f"Undo all edits except those to {', '.join(sorted(_MUTABLE_KEYS))}, "
            "or start again with another --out"
        )


def _compare_with_provenance(config: TrainingConfig, provenance: Provenance) -> list[str]:
    changes = []
    if set(config.env.build_scenario_source().fingerprints) != set(provenance.scenarios):
        changes.append(" or ".join(_describe_inputs(config, "scenario")))
    # The provenance ends with any self-play opponents, which the config does not list.
    for entry, stored in zip(config.env.opponents, provenance.opponents, strict=False):
        current = AgentFingerprint.from_agent(entry.load(config.env.vary_opponents))
        shared_names = current.ranges.keys() & stored.ranges.keys()
        has_other_ranges = any(current.ranges[name] != stored.ranges[name] for name in shared_names)
        if current.parts != stored.parts or has_other_ranges:
            changes.append(f"the opponent {entry.agent}")
    return changes


def _describe_inputs(config: TrainingConfig, kind: InputKind) -> list[str]:
    references = list_references(config.to_document())
    return [f"the {kind} {reference.target}" for reference in references if reference.kind == kind]


def _validate_scores_reproduce(config: TrainingConfig, directory: RunDirectory) -> None:
    """Replay the validation episodes, since provenance omits discounts, reservation values and tables."""
    files = [reference for reference in list_references(config.to_document()) if reference.is_path]
    if not files:
        return
    stored, replayed = _replay_validation(config, directory)
    if _are_scores_close(stored, replayed):
        return
    # An unseeded plugin makes the scores vary from one replay to the next, so that they prove nothing.
    _, replayed_again = _replay_validation(config, directory)
    if replayed_again == replayed:
        _raise_for_changes([" or ".join(f"the {file.kind} {file.target}" for file in files)])


@use_single_thread()
def _replay_validation(config: TrainingConfig, directory: RunDirectory) -> tuple[list[float], list[float]]:
    """Return the stored and the current mean utilities of the baselines, or else of the best policy."""
    metadata = directory.read_metadata()
    validator = create_validator(config, directory)
    if baseline_means := metadata.get(RunKey.BASELINES):
        return list(baseline_means.values()), list(validator.baseline_means.values())
    if RunKey.BEST not in metadata:
        return [], []
    try:
        best_policy = load_policy(directory.best)
    except NegenvError:
        return [], []  # Resuming rebuilds a damaged best policy.
    return [metadata[RunKey.BEST][BestKey.UTILITY]], [validator.score_policy(best_policy).utility]


def _are_scores_close(first: Sequence[float], second: Sequence[float]) -> bool:
    return len(first) == len(second) and all(
        math.isclose(a, b, rel_tol=_REPLAY_TOLERANCE, abs_tol=_REPLAY_TOLERANCE)
        for a, b in zip(first, second, strict=True)
    )

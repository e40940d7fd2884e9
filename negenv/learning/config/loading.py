"""Reading a training config from YAML, and applying `KEY=VALUE` overrides."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from negenv.config.env import resolve_relative_paths
from negenv.errors import NegenvError, add_error_context
from negenv.learning.config.inheritance import parse_with_policy_settings
from negenv.learning.config.schema import ConfigSource, NetworkConfig, TrainingConfig, list_unused_sections
from negenv.learning.inputs.references import list_paths
from negenv.learning.inputs.relocation import relocate_inputs
from negenv.learning.metadata import read_run_metadata
from negenv.utils import resources
from negenv.utils.io import parse_yaml, read_text
from negenv.utils.overrides import apply_override
from negenv.utils.stored_names import CONFIG_FILE


def load_config(name_or_path: str | Path, overrides: Sequence[str] = ()) -> TrainingConfig:
    """Read a training config. For a run's own config.yaml, inputs that have moved are located by content.

    Args:
        name_or_path: A YAML file, or the name of a shipped config.
        overrides: `KEY=VALUE` strings with dotted keys and YAML values, applied in order.

    Returns:
        The validated config, with absolute paths.

    Raises:
        NegenvError: The file or an override is invalid, or a moved input has changed.
    """
    path = resources.find_file("config", name_or_path)
    relocation_errors: dict[str, str] = {}
    with add_error_context(path):
        document = parse_yaml(read_text(path))
        if not isinstance(document, dict):
            raise NegenvError("expected a YAML mapping, with one `key: value` on each line")
        run_metadata = read_run_metadata(path.parent) if path.name == CONFIG_FILE else None
        if run_metadata is not None:
            document, relocation_errors = relocate_inputs(document, path.parent, run_metadata)
    document = resolve_relative_paths({"name": path.stem, **document}, path.parent)
    file_keys = _list_dotted_keys(document)

    overridden_keys = _apply_overrides(document, overrides)
    document = resolve_relative_paths(document, Path.cwd())
    input_paths = list_paths(document)
    with add_error_context(f"{name_or_path} with its overrides" if overrides else name_or_path):
        for input_path in input_paths:
            if input_path in relocation_errors:
                raise NegenvError(relocation_errors[input_path])
        config = parse_with_policy_settings(document)

    file_keys = _exclude_listed_defaults(file_keys, config) if run_metadata is None else set()
    # Parsing replaces each pool by its members.
    resolved_paths = list_paths(config.to_document())
    pool_paths = tuple(name for name in input_paths if name not in resolved_paths)
    config._source = ConfigSource(
        path.absolute(), pool_paths, frozenset(file_keys), frozenset(overridden_keys)
    )
    return config


def _apply_overrides(document: dict[str, Any], overrides: Sequence[str]) -> set[str]:
    """Modify `document` in place, and return the dotted keys that `overrides` set."""
    file_sections = set(document)
    overridden_keys: set[str] = set()
    for override in overrides:
        key, value = apply_override(document, override, example="ppo.n_epochs=4")
        overridden_keys |= _list_dotted_keys({key: value})
    if "algorithm" in overridden_keys:
        # The file's hyperparameters belong to the algorithm that was overridden.
        for section in file_sections.intersection(list_unused_sections(str(document["algorithm"]))):
            del document[section]
    return overridden_keys


def _list_dotted_keys(document: Mapping[str, Any]) -> set[str]:
    keys = set()
    for key, value in document.items():
        if isinstance(value, dict):
            keys |= {f"{key}.{name}" for name in value}
        else:
            keys.add(key)
    return keys


def _exclude_listed_defaults(file_keys: set[str], config: TrainingConfig) -> set[str]:
    """A file that lists every key of `network`, as a resolved config does, sets only those it changes."""
    if all(f"network.{name}" in file_keys for name in NetworkConfig.model_fields if name != "options"):
        return file_keys & _list_dotted_keys(config.to_document(exclude_defaults=True))
    return file_keys

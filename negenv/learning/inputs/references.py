"""The entries of a config document that name scenarios and agents."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from typing import Any, Literal, NamedTuple

from negenv.agents.loading import is_agent_path
from negenv.scenarios.sources.loading import RANDOM_SCENARIO_NAME
from negenv.utils import resources

Document = Mapping[str, Any]
InputKind = Literal["scenario", "opponent", "baseline", "initial policy", "trace"]

_INPUT_KEYS: dict[InputKind, tuple[str, str]] = {
    "scenario": ("env", "scenario"),
    "opponent": ("env", "opponents"),
    "baseline": ("evaluation", "baselines"),
    "initial policy": ("", "init_from"),
    "trace": ("env", "trace"),
}


class InputReference(NamedTuple):
    kind: InputKind
    location: str  # such as env.opponents.2, which is also its key among the stored digests
    target: str  # a shipped name or a path

    @property
    def is_path(self) -> bool:
        if self.kind == "scenario":
            return self.target != RANDOM_SCENARIO_NAME and self.target not in resources.list_files("scenario")
        return is_agent_path(self.target) and self.target not in resources.list_files("pool")


def list_references(document: Document) -> list[InputReference]:
    return [reference for reference, _, _ in _iterate_references(document)]


def list_paths(document: Document) -> list[str]:
    return [reference.target for reference in list_references(document) if reference.is_path]


def replace_paths(document: Document, replace: Callable[[InputReference], str]) -> dict[str, Any]:
    """Return a copy of `document` in which each path is the result of `replace`."""
    result = deepcopy(dict(document))
    for reference, container, key in _iterate_references(result):
        if reference.is_path:
            container[key] = replace(reference)
    return result


def _iterate_references(document: Document) -> Iterator[tuple[InputReference, Any, str | int]]:
    """Yield each reference, its container and its key there. Malformed entries are left to the schema."""
    for kind, (section_name, key) in _INPUT_KEYS.items():
        section = document.get(section_name) if section_name else document
        if not isinstance(section, dict) or key not in section:
            continue
        entries: list[tuple[Any, str | int]] = [(section, key)]
        if isinstance(section[key], list):
            entries = [(section[key], index) for index in range(len(section[key]))]
        for index, (container, entry_key) in enumerate(entries):
            if isinstance(container[entry_key], dict) and "agent" in container[entry_key]:
                container, entry_key = container[entry_key], "agent"
            if isinstance(target := container[entry_key], str):
                yield (
                    InputReference(kind, f"{section_name}.{key}.{index}".lstrip("."), target),
                    container,
                    entry_key,
                )

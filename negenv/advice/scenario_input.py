"""Loads the user's party, and what the scenario says about the counterpart, from any kind of source."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from negenv.advice.file_objects import read_file_object
from negenv.advice.forecast.profiles import CounterpartProfiles, sample_from_prior, sample_from_ranges
from negenv.errors import NegenvError, add_error_context
from negenv.scenarios.formats.native import reader as native_reader
from negenv.scenarios.formats.native.prior import has_prior_counterpart
from negenv.scenarios.formats.profile_selection import SINGLE_PROFILE
from negenv.scenarios.issues import Issue
from negenv.scenarios.profile import Profile
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.sources.loading import load_party
from negenv.utils import resources
from negenv.utils.io import MAX_DEPTH, make_depth_error, parse_json, parse_yaml, read_text

ScenarioSpec = str | Path | Scenario | Mapping[str, Any] | IO[str] | IO[bytes]

_CACHED_SCENARIO_COUNT = 16


class UserScenario(NamedTuple):
    issues: Sequence[Issue]
    profile: Profile
    counterparts: CounterpartProfiles
    notes: Sequence[str] = ()


def load_user_scenario(source: ScenarioSpec, role: str | None, encoding: str) -> UserScenario:
    if isinstance(source, Scenario):
        has_one_party = has_prior_counterpart(source)
        issues, profile = load_party(source, role or (source.roles[0] if has_one_party else None), encoding)
        other_roles = [] if has_one_party else [name for name in source.roles if name != profile.name]
        return _add_counterparts(issues, profile, other_roles, lambda _: source)
    if isinstance(source, str | Path):
        path = resources.list_files("scenario").get(str(source)) or resources.expand_path(source)
        if path.suffix.lower() in (".yaml", ".yml") and path.is_file():
            with add_error_context(path):
                text = read_text(path, encoding)
                if native_reader.is_scenario(parse_yaml(text)):
                    return _parse_native_scenario(text, role)
        issues, profile = load_party(source, role, encoding)
        return UserScenario(issues, profile, sample_from_prior(issues, profile))
    with add_error_context("scenario"):
        if isinstance(source, Mapping):
            return _parse_native_scenario(json.dumps(_convert_to_text(source)), role, parse_json)
        if hasattr(source, "read") and isinstance(content := read_file_object(source, encoding), str):
            return _parse_native_scenario(content, role)
        raise NegenvError(f"expected a path, a Scenario, a mapping or a YAML file object, not {source!r:.80}")


def _convert_to_text(node: object, depth: int = 0) -> object:
    """Return Python data as the YAML parser would: with each number, date and flag as a string."""
    if depth > MAX_DEPTH:
        raise make_depth_error()
    if isinstance(node, Mapping):
        return {str(key): _convert_to_text(value, depth + 1) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_convert_to_text(value, depth + 1) for value in node]
    return None if node is None else str(node)


@lru_cache(maxsize=_CACHED_SCENARIO_COUNT)
def _parse_native_scenario(
    text: str, role: str | None, parse: Callable[[str], Any] = parse_yaml
) -> UserScenario:
    """Cached by content, since sampling the counterpart's ranges is a large part of one piece of advice."""
    document = parse(text)
    scenario = _read_party(document, role)
    profile = scenario.profiles[0]
    # Another party without ranges is never read, so it need not even be valid.
    other_roles = [
        name
        for name, party in document["parties"].items()
        if name != profile.name and "between" in str(party)
    ]
    if len(document["parties"]) > 2:
        other_roles = []
    return _add_counterparts(scenario.issues, profile, other_roles, partial(_read_party, document))


def _read_party(document: object, role: str | None) -> Scenario:
    """Return the scenario in which both parties are `role`."""
    [scenario] = native_reader.read_scenarios(document, "scenario", (role, role) if role else SINGLE_PROFILE)
    return scenario


def _add_counterparts(
    issues: Sequence[Issue], profile: Profile, other_roles: Sequence[str], load: Callable[[str], Scenario]
) -> UserScenario:
    counterparts, notes = None, []
    try:
        if other_roles:
            counterparts = sample_from_ranges(load(other_roles[0]), other_roles[0])
    except NegenvError as error:
        notes.append(f"The ranges for {other_roles[0]} are invalid, so a neutral prior is used: {error}")
    return UserScenario(issues, profile, counterparts or sample_from_prior(issues, profile), notes)

"""Loading of a scenario or a scenario set from a built-in name or a path, in any supported format."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, PositiveFloat

from negenv.errors import NegenvError, add_error_context
from negenv.scenarios.formats import directory
from negenv.scenarios.formats.native import reader as native_reader
from negenv.scenarios.formats.profile_selection import (
    ALL_PAIRS,
    SINGLE_PROFILE,
    ProfileSelection,
    select_profile_pairs,
)
from negenv.scenarios.issues import Issue
from negenv.scenarios.profile import Profile
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.sources import mixed
from negenv.utils import resources
from negenv.utils.schema import Schema

RANDOM_SCENARIO_NAME = "random"
"""The name of the generated scenarios."""
MAX_MEMBERS = 5_000

_MAX_REPORTED_ERRORS = 10


class LoadedScenarios(NamedTuple):
    """One scenario or a set. Each member, by name, has one scenario for each selected pair of profiles."""

    members: dict[str, list[Scenario]]
    is_set: bool
    weights: Mapping[str, float] | None = (
        None  # of each member. None gives each scenario the same probability
    )

    @property
    def scenarios(self) -> list[Scenario]:
        return [scenario for member in self.members.values() for scenario in member]


class _MemberEntry(Schema):
    path: str
    profiles: Any = None
    encoding: str | None = None
    weight: PositiveFloat | None = None


class _SetFile(Schema):
    description: str | None = None
    scenarios: list[Any] = Field(min_length=1, max_length=MAX_MEMBERS)


class _SetListing(NamedTuple):
    """A set whose members have not been read yet."""

    base_directory: Path  # of the members' relative paths
    entries: list[_MemberEntry]


def load_scenario(
    name_or_path: str | Path, profiles: Sequence[str] | None = None, encoding: str = "utf-8"
) -> Scenario:
    """Load one scenario.

    Args:
        name_or_path: The name of a built-in scenario, a scenario YAML file, or a Genius, GeniusWeb, NegMAS or
            NegoLog directory. A domain file selects that domain from its directory.
        profiles: The two parties, in order: file names in a directory, or keys of `parties` in YAML. Required
            if there are more than two.
        encoding: The text encoding of files that do not declare their own.

    Returns:
        The scenario, with each `between` range at its midpoint.

    Raises:
        NegenvError: If a file is missing, invalid or over a size limit, if the two profiles are ambiguous, or
            if `name_or_path` is a set of scenarios or `"random"`.
    """
    loaded = load_scenarios(name_or_path, profiles, encoding)
    scenarios = loaded.scenarios
    if loaded.is_set or len(scenarios) > 1:
        raise NegenvError(
            f"{name_or_path}: this is a set of {len(scenarios)} scenarios. Load one of them, "
            "or pass the set as an environment's `scenario`"
        )
    return scenarios[0]


def load_party(
    scenario: str | Path | Scenario, role: str | None, encoding: str
) -> tuple[tuple[Issue, ...], Profile]:
    """Return the issues and the profile of `role`, or the only profile. No other profile needs to exist."""
    selection = (role, role) if role else SINGLE_PROFILE
    if isinstance(scenario, Scenario):
        [(role, _)] = select_profile_pairs(scenario.roles, selection)
        return scenario.issues, scenario.profiles[scenario.roles.index(role)]
    scenario = load_scenario(scenario, selection, encoding)
    return scenario.issues, scenario.profiles[0]


def load_scenarios(
    name_or_path: str | Path, profiles: ProfileSelection = None, encoding: str = "utf-8"
) -> LoadedScenarios:
    """Like `load_scenario`, but also accept a set, and `profiles="all"`."""
    if name_or_path == RANDOM_SCENARIO_NAME:
        raise NegenvError(
            f"{RANDOM_SCENARIO_NAME!r} is a generator, so it cannot be loaded. "
            "Pass it as an environment's `scenario`"
        )
    path = resources.find_file("scenario", name_or_path, (RANDOM_SCENARIO_NAME,))
    with add_error_context(path):
        content = _read_path(path, validate_profiles(profiles), encoding)
        if not isinstance(content, _SetListing):
            return LoadedScenarios({path.name: content}, is_set=False)
        if profiles not in (None, ALL_PAIRS):
            raise NegenvError(
                f"for a set, `profiles` can only be 'all', not {profiles!r:.200}. "
                "A set file can name a pair for each member"
            )
        return _read_members(content, profiles, encoding)


def validate_profiles(profiles: Any) -> ProfileSelection:
    """Return the option `profiles` as None, "all" or two names. Raise `NegenvError` for anything else."""
    if profiles is None or profiles == ALL_PAIRS:
        return profiles
    if not isinstance(profiles, list | tuple) or len(profiles) != 2:
        raise NegenvError(f"expected two profiles' names or 'all', not {profiles!r:.200}")
    return str(profiles[0]), str(profiles[1])


def _read_path(path: Path, selection: ProfileSelection, encoding: str) -> list[Scenario] | _SetListing:
    if path.is_dir():
        return _read_directory(path, selection, encoding)
    document = directory.read_document(path, encoding)
    if directory.is_domain(document):
        return directory.ScenarioDirectory(path.parent, encoding, path.name).read_scenarios(selection)
    if directory.is_profile(document):
        raise NegenvError(f"this is one party's profile. Pass its directory, {str(path.parent)!r}, instead")
    if isinstance(document, dict) and "scenarios" in document:
        return _SetListing(path.parent, _parse_set_file(document))
    if mixed.is_generator(document):
        if selection not in (None, ALL_PAIRS):
            raise NegenvError("a generator has the two parties A and B, so `profiles` does not apply")
        return [mixed.read_generator(document, path.stem)]
    if path.suffix.lower() == ".xml":
        raise NegenvError("this is neither a Genius domain nor a profile")
    return native_reader.read_scenarios(document, path.stem, selection)


def _read_directory(path: Path, selection: ProfileSelection, encoding: str) -> list[Scenario] | _SetListing:
    """A directory is a set if it has members, and no domain or profile file of its own."""
    files = directory.ScenarioDirectory(path, encoding)
    member_names = [
        entry.name
        for entry in directory.list_visible_entries(path)
        if entry.is_dir() and any(entry.iterdir())
    ]
    member_names += [
        name for name, document in files.documents.items() if native_reader.is_scenario(document)
    ]
    if files.profile_names or not member_names or any(map(directory.is_domain, files.documents.values())):
        return files.read_scenarios(selection)
    # An unreadable file may be a member, so its error must be reported.
    return _SetListing(
        path, [_MemberEntry(path=name) for name in sorted([*member_names, *files.read_errors])]
    )


def _parse_set_file(document: dict[str, Any]) -> list[_MemberEntry]:
    entries = _SetFile.parse(document).scenarios
    with add_error_context("scenarios"):
        return [
            _MemberEntry.parse(entry if isinstance(entry, dict) else {"path": entry}) for entry in entries
        ]


def _read_members(listing: _SetListing, selection: ProfileSelection, encoding: str) -> LoadedScenarios:
    member_count = len(listing.entries)
    if member_count > MAX_MEMBERS:
        raise NegenvError(f"the set's {member_count:,} members exceed the limit of {MAX_MEMBERS:,}")
    members: dict[str, list[Scenario]] = {}
    weights: dict[str, float] = {}
    errors = []
    for entry in listing.entries:
        try:
            with add_error_context(entry.path):
                path = _find_member(listing.base_directory, entry.path)
                content = _read_path(
                    path, validate_profiles(entry.profiles) or selection, entry.encoding or encoding
                )
                if isinstance(content, _SetListing):
                    raise NegenvError("this is itself a set. A set's members must be single scenarios")
        except NegenvError as error:
            errors.append(error)
        else:
            # The resolved name, so that another spelling of the path cannot move a member to another split.
            members.setdefault(path.resolve().name, []).extend(content)
            weights[path.resolve().name] = weights.get(path.resolve().name, 0) + (entry.weight or 1)
    if errors:
        error_lines = "".join(f"\n  {error}" for error in errors[:_MAX_REPORTED_ERRORS])
        raise NegenvError(
            f"{len(errors)} of the set's {member_count} members cannot be read:{error_lines}\n"
            "`profiles: all` uses every pair of profiles. A set file gives each member its own options"
        )
    has_weights = any(entry.weight is not None for entry in listing.entries)
    return LoadedScenarios(members, is_set=True, weights=weights if has_weights else None)


def _find_member(base_directory: Path, name_or_path: str) -> Path:
    """A file in `base_directory` takes precedence over a built-in scenario of the same name."""
    if name_or_path in resources.list_files("scenario") and not (base_directory / name_or_path).exists():
        return resources.find_file("scenario", name_or_path)
    return resources.find_file("scenario", base_directory / resources.expand_path(name_or_path))

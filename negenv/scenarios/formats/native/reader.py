"""Native YAML: one file that defines the issues, in their real units, and each party's preferences."""

import unicodedata
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from negenv.errors import NegenvError, add_error_context
from negenv.scenarios.formats.native.party_schema import PartyEntry
from negenv.scenarios.formats.native.prior import add_prior_counterpart
from negenv.scenarios.formats.profile_selection import (
    ALL_PAIRS,
    SINGLE_PROFILE,
    ProfileSelection,
    select_profile_pairs,
)
from negenv.scenarios.issues import DiscreteIssue, Issue, RangeIssue, parse_value, validate_issue_count
from negenv.scenarios.scenario import Scenario
from negenv.utils.io import reject_split_numbers
from negenv.utils.schema import Range, Schema

_FractionSampler = Callable[[], float]
"""Returns the position in [0, 1] at which the next `between` range is resolved."""

_BETWEEN_DECIMALS = 12


class _IssueEntry(Schema):
    values: list[str] | None = None
    range: tuple[float, float] | None = None
    step: float | None = None
    unit: str = ""

    def build_issue(self, name: str) -> Issue:
        if self.range is not None and self.values is None:
            return RangeIssue(name, *self.range, self.step, self.unit)
        if self.values is not None and self.range is None and self.step is None:
            return DiscreteIssue(name, tuple(map(parse_value, self.values)), self.unit)
        raise NegenvError("expected either `values`, or `range` with an optional `step`")


class _ScenarioFile(Schema):
    name: str | None = None
    description: str | None = None
    issues: dict[str, _IssueEntry]
    parties: dict[str, Any]


class _BetweenEntry(Schema):
    between: Range[float]


def is_scenario(document: object) -> bool:
    return isinstance(document, dict) and "parties" in document


def read_issues(document: Any) -> dict[str, Issue]:
    if isinstance(document, dict):
        with add_error_context("issues"):
            reject_split_numbers(document.get("issues"))
    file = _ScenarioFile.parse(normalize_unicode(document))
    validate_issue_count(len(file.issues))
    issues = {}
    for issue_name, entry in file.issues.items():
        with add_error_context(f"issues.{issue_name}"):
            issues[issue_name] = entry.build_issue(issue_name)
    return issues


def read_scenarios(document: Any, default_name: str, selection: ProfileSelection) -> list[Scenario]:
    """Return one scenario for each selected pair of parties.

    A number given as `{between: [low, high]}` takes its midpoint, and is sampled uniformly in each variant.
    The counterpart of a file's only party is the neutral prior.
    """
    issues = read_issues(document)
    file = _ScenarioFile.parse(normalize_unicode(document))
    if len(file.parties) == 1 and selection in (None, ALL_PAIRS):
        [scenario] = read_scenarios(document, default_name, SINGLE_PROFILE)
        return [add_prior_counterpart(scenario)]

    scenarios = []
    for roles in select_profile_pairs(file.parties, selection):
        for role in roles:
            with add_error_context(f"parties.{role}"):
                reject_split_numbers(file.parties[role])
        build_scenario = partial(_build_scenario, file, file.name or default_name, issues, roles)
        scenario = build_scenario(lambda: 0.5)
        has_ranges = _resolve_ranges(file.parties, lambda: 0) != file.parties
        if has_ranges:
            # An invalid bound is reported now, and not by whichever variant first comes near it.
            with add_error_context("with every `between` at its lower bound"):
                build_scenario(lambda: 0.0)
            with add_error_context("with every `between` at its upper bound"):
                build_scenario(lambda: 1.0)
            scenario = replace(
                scenario, sample_variant=partial(_sample_variant, scenario.name, build_scenario)
            )
        scenarios.append(scenario)
    return scenarios


def normalize_unicode(node: Any) -> Any:
    """Apply NFC to every string, so that composed and decomposed accents compare equal."""
    if isinstance(node, dict):
        return {normalize_unicode(key): normalize_unicode(value) for key, value in node.items()}
    if isinstance(node, list):
        return list(map(normalize_unicode, node))
    return unicodedata.normalize("NFC", node) if isinstance(node, str) else node


def _sample_variant(
    name: str, build_scenario: Callable[[_FractionSampler], Scenario], rng: np.random.Generator
) -> Scenario:
    with add_error_context(f"a variant of {name}"):
        return build_scenario(rng.random)


def _build_scenario(
    file: _ScenarioFile,
    name: str,
    issues: dict[str, Issue],
    roles: tuple[str, str],
    sample_fraction: _FractionSampler,
) -> Scenario:
    profiles = []
    for role in roles:
        with add_error_context(f"parties.{role}"):
            party = PartyEntry.parse(_resolve_ranges(file.parties[role], sample_fraction))
            profiles.append(party.build_profile(role, issues))
    return Scenario(name, tuple(issues.values()), (profiles[0], profiles[1]), file.description or "")


def _resolve_ranges(node: Any, sample_fraction: _FractionSampler) -> Any:
    """Return a copy of `node` with a number in place of each `between` range."""
    if isinstance(node, list):
        return [_resolve_ranges(entry, sample_fraction) for entry in node]
    if not isinstance(node, dict):
        return node
    if isinstance(node.get("between"), list):
        low, high = _BetweenEntry.parse(node).between
        return round(low + sample_fraction() * (high - low), _BETWEEN_DECIMALS)
    resolved_node = {}
    for key, value in node.items():
        with add_error_context(key):
            resolved_node[key] = _resolve_ranges(value, sample_fraction)
    return resolved_node

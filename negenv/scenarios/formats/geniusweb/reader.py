"""GeniusWeb JSON: a directory with one file for each profile, each of which embeds the domain."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, ConfigDict, Field
from pydantic.alias_generators import to_camel

from negenv.errors import NegenvError, add_error_context
from negenv.scenarios.formats.common import (
    ExternalSchema,
    build_lookup_table,
    build_weighted_functions,
    compute_bid_utility,
)
from negenv.scenarios.formats.geniusweb.extras import EXTRAS_FILENAME, ProfileExtras
from negenv.scenarios.issues import DiscreteIssue, Issue, RangeIssue
from negenv.scenarios.profile import Profile
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.value_functions import ValueFunction, interpolate_points

PROFILE_KEY = "LinearAdditiveUtilitySpace"


class _CamelCaseSchema(ExternalSchema):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)


class _Range(_CamelCaseSchema):
    low: float
    high: float
    step: float


class _ValueSet(_CamelCaseSchema):
    values: list[str] | None = None
    range: _Range | None = None


class _Domain(_CamelCaseSchema):
    name: str
    issues_values: dict[str, _ValueSet]


class _DiscreteUtilities(_CamelCaseSchema):
    value_utilities: dict[str, float]


class _NumericUtilities(_CamelCaseSchema):
    low_value: float
    low_utility: float
    high_value: float
    high_utility: float


class _IssueUtilities(_CamelCaseSchema):
    discrete: _DiscreteUtilities | None = Field(
        None, validation_alias=AliasChoices("discreteutils", "DiscreteValueSetUtilities")
    )
    numeric: _NumericUtilities | None = Field(
        None, validation_alias=AliasChoices("numberutils", "NumberValueSetUtilities")
    )


class _Bid(_CamelCaseSchema):
    issuevalues: dict[str, str]


class _UtilitySpace(_CamelCaseSchema):
    domain: _Domain
    issue_utilities: dict[str, _IssueUtilities]
    issue_weights: dict[str, float]
    reservation_bid: _Bid | None = None


def is_domain(document: object) -> bool:
    return isinstance(document, dict) and "issuesValues" in document


def is_profile(document: object) -> bool:
    return isinstance(document, dict) and PROFILE_KEY in document


def read_scenario(documents: Mapping[str, Any], profile_files: tuple[str, str]) -> Scenario:
    """Return the scenario of `profile_files`. The first defines the order of issues and values."""
    first_file = profile_files[0]
    with add_error_context(first_file):
        domain = _UtilitySpace.parse(documents[first_file][PROFILE_KEY]).domain
        issues = _build_issues(domain)
    extras = documents.get(EXTRAS_FILENAME)
    profiles = []
    for filename in profile_files:
        with add_error_context(filename):
            space = _UtilitySpace.parse(documents[filename][PROFILE_KEY])
            if _convert_values_to_sets(_build_issues(space.domain)) != _convert_values_to_sets(issues):
                raise NegenvError(f"its domain differs from the one in {first_file}")
            profile = _build_profile(Path(filename).stem, space, issues)
        if isinstance(extras, dict) and filename in extras:
            with add_error_context(f"{EXTRAS_FILENAME}: {filename}"):
                profile = ProfileExtras.parse(extras[filename]).restore_profile(profile)
        profiles.append(profile)
    return Scenario(domain.name, tuple(issues.values()), (profiles[0], profiles[1]))


def _build_issues(domain: _Domain) -> dict[str, Issue]:
    issues: dict[str, Issue] = {}
    for name, value_set in domain.issues_values.items():
        with add_error_context(f"issuesValues.{name}"):
            if value_set.values is not None:
                issues[name] = DiscreteIssue(name, tuple(dict.fromkeys(value_set.values)))
            elif value_set.range is not None:
                issues[name] = RangeIssue(
                    name, value_set.range.low, value_set.range.high, value_set.range.step
                )
            else:
                raise NegenvError("expected `values` or `range`")
    return issues


def _convert_values_to_sets(issues: Mapping[str, Issue]) -> dict[str, object]:
    return {
        name: set(issue.values) if isinstance(issue, DiscreteIssue) else issue
        for name, issue in issues.items()
    }


def _build_profile(name: str, space: _UtilitySpace, issues: Mapping[str, Issue]) -> Profile:
    functions = build_weighted_functions(
        issues, "issueUtilities", space.issue_utilities, space.issue_weights, _build_value_function
    )
    reservation_bid = space.reservation_bid.issuevalues if space.reservation_bid else {}
    return Profile(name, tuple(functions.values()), compute_bid_utility(reservation_bid, issues, functions))


def _build_value_function(issue: Issue, utilities: _IssueUtilities) -> ValueFunction:
    if isinstance(issue, DiscreteIssue):
        if utilities.discrete is None:
            raise NegenvError("a discrete issue needs `DiscreteValueSetUtilities`")
        return build_lookup_table(issue, utilities.discrete.value_utilities)
    endpoints = utilities.numeric
    if endpoints is None:
        raise NegenvError("a range needs `NumberValueSetUtilities`")
    if endpoints.low_value > issue.low or endpoints.high_value < issue.decode_level(issue.max_level):
        raise NegenvError(
            f"`lowValue` {endpoints.low_value:g} and `highValue` {endpoints.high_value:g} do not cover "
            f"the range from {issue.low:g} to {issue.high:g}"
        )
    points = {(endpoints.low_value, endpoints.low_utility), (endpoints.high_value, endpoints.high_utility)}
    return interpolate_points(issue, points)

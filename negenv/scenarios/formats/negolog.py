"""NegoLog JSON: a directory with one file for each profile, and no domain file."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from negenv.errors import NegenvError, add_error_context
from negenv.scenarios.formats.common import (
    ExternalSchema,
    build_lookup_table,
    build_weighted_functions,
    compute_bid_utility,
)
from negenv.scenarios.issues import DiscreteIssue
from negenv.scenarios.profile import Profile
from negenv.scenarios.scenario import Scenario

_RESERVATION_TOLERANCE = 1e-9


class _ProfileEntry(ExternalSchema):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)
    issues: dict[str, dict[str, float]]
    issue_weights: dict[str, float]
    reservation_value: float | None = None
    reservation_bid: dict[str, str] | None = None


def is_domain(document: object) -> bool:
    return False


def is_profile(document: object) -> bool:
    return isinstance(document, dict) and "issueWeights" in document and "issues" in document


def read_scenario(documents: Mapping[str, Any], profile_files: tuple[str, str]) -> Scenario:
    """Return the scenario of `profile_files`, without a name. The first defines the issues."""
    with add_error_context(profile_files[0]):
        issues = _build_issues(_ProfileEntry.parse(documents[profile_files[0]]))
    profiles = []
    for filename in profile_files:
        with add_error_context(filename):
            entry = _ProfileEntry.parse(documents[filename])
            profiles.append(_build_profile(Path(filename).stem, entry, issues))
    return Scenario("", tuple(issues.values()), (profiles[0], profiles[1]))


def _build_issues(entry: _ProfileEntry) -> dict[str, DiscreteIssue]:
    issues = {}
    for name, value_scores in entry.issues.items():
        with add_error_context(f"issues.{name}"):
            issues[name] = DiscreteIssue(name, tuple(value_scores))
    return issues


def _build_profile(name: str, entry: _ProfileEntry, issues: Mapping[str, DiscreteIssue]) -> Profile:
    functions = build_weighted_functions(
        issues, "issues", entry.issues, entry.issue_weights, build_lookup_table
    )

    reservation = entry.reservation_value
    if entry.reservation_bid is not None:
        bid_utility = compute_bid_utility(entry.reservation_bid, issues, functions)
        if reservation is None:
            reservation = bid_utility
        elif not math.isclose(reservation, bid_utility, abs_tol=_RESERVATION_TOLERANCE):
            raise NegenvError(
                f"`reservationValue` is {reservation:g}, but the utility of `reservationBid` is "
                f"{bid_utility:g}. Remove one of them"
            )
    return Profile(name, tuple(functions.values()), reservation or 0.0)

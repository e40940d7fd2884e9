"""Serialization of any scenario as native YAML, with weights applied and `normalise: none`."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from negenv.errors import NegenvError
from negenv.scenarios import grid
from negenv.scenarios.formats.common import get_distinct_roles
from negenv.scenarios.issues import DiscreteIssue, Issue, Value
from negenv.scenarios.profile import Interval, Profile
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.value_functions import PiecewiseFunction, ValueFunction
from negenv.utils.io import MAX_YAML_CHARACTERS, dump_yaml


def serialize_scenario(scenario: Scenario) -> str:
    """Return the YAML text. Raise `NegenvError` if it is too long to be loaded again."""
    roles = get_distinct_roles(scenario)
    document = {
        "name": scenario.name,
        "description": scenario.description,
        "issues": {issue.name: _serialize_issue(issue) for issue in scenario.issues},
        "parties": {
            role: _serialize_profile(scenario.issues, profile)
            for role, profile in zip(roles, scenario.profiles, strict=True)
        },
    }
    text = dump_yaml(_omit_defaults(document, description=""))
    if len(text) > MAX_YAML_CHARACTERS:
        raise NegenvError(
            f"the YAML would have {len(text):,} characters, over the limit of {MAX_YAML_CHARACTERS:,}"
        )
    return text


def _omit_defaults(entries: dict[str, Any], **defaults: Any) -> dict[str, Any]:
    """Return `entries` without those that are None or equal to their default."""
    return {key: value for key, value in entries.items() if value is not None and value != defaults.get(key)}


def _serialize_issue(issue: Issue) -> dict[str, Any]:
    if isinstance(issue, DiscreteIssue):
        return _omit_defaults({"values": list(issue.values), "unit": issue.unit}, unit="")
    return _omit_defaults({"range": [issue.low, issue.high], "step": issue.step, "unit": issue.unit}, unit="")


def _serialize_profile(issues: Sequence[Issue], profile: Profile) -> dict[str, Any]:
    party = {
        "normalise": "none",
        "reservation": float(profile.reservation),
        "discount": float(profile.discount),
        "depreciation": float(profile.depreciation),
        "offset": float(profile.offset),
        "cap": float(profile.cap),
        "prospect": None if profile.prospect_reference is None else {"reference": profile.prospect_reference},
        "market": None if profile.market is None else _omit_defaults(asdict(profile.market)),
        "holds_back": None if profile.withheld_issue is None else issues[profile.withheld_issue].name,
        "discloses_at": profile.discloses_at,
        "initial_reservation": profile.initial_reservation,
        "preferences": {
            issue.name: _serialize_preference(issue, index, profile) for index, issue in enumerate(issues)
        },
        "coupled": _serialize_interaction_terms(issues, profile),
    }
    return _omit_defaults(party, discount=1, depreciation=0, offset=0, cap=math.inf, coupled={})


def _serialize_preference(issue: Issue, issue_index: int, profile: Profile) -> dict[str, Any]:
    preference = {"weight": 1, **_serialize_value_function(issue, profile.value_functions[issue_index])}
    if issue_index in profile.utilisation:
        # The reader multiplies the weight by 1 + utilisation, which the scores already include.
        utilisation = profile.utilisation[issue_index]
        preference |= {"weight": 1 / (1 + utilisation), "utilisation": utilisation}
    if issue_index in profile.allowed_intervals:
        intervals = profile.allowed_intervals[issue_index]
        preference["only"] = [
            entry for interval in intervals for entry in _serialize_interval(issue, interval)
        ]
    return preference


def _serialize_interaction_terms(issues: Sequence[Issue], profile: Profile) -> dict[str, Any]:
    has_unique_names = len({term.name for term in profile.interaction_terms}) == len(
        profile.interaction_terms
    )
    entries = {}
    for term_number, term in enumerate(profile.interaction_terms, start=1):
        name = term.name if has_unique_names else f"{term.name} ({term_number})"
        factors = {
            issues[index].name: _serialize_value_function(issues[index], factor)
            for index, factor in term.factors.items()
        }
        entries[name] = {"amount": float(term.amount), "times": factors}
    return entries


def _serialize_value_function(issue: Issue, function: ValueFunction) -> dict[str, Any]:
    if not isinstance(function, PiecewiseFunction):
        return {"table": {issue.decode_level(level): float(function(level)) for level in function.levels}}
    if function.power != 1:
        return {
            "concave": "log" if function.power == 0 else "sqrt",
            "worst": _decode_unrounded(issue, function.levels[0]),
            "best": _decode_unrounded(issue, function.levels[-1]),
            "at_best": function.scores[-1],
            "veto": False,
        }
    if issue.size is None:
        return {
            "points": {_decode_unrounded(issue, level): float(function(level)) for level in function.levels}
        }
    knots = grid.compute_knots(issue, function.levels).tolist()
    return {"points": {issue.decode_level(level): float(function(level)) for level in knots}}


def _serialize_interval(issue: Issue, interval: Interval) -> list[Any]:
    """Return the entries of `only` that allow `interval`."""
    low, high = interval
    if isinstance(issue, DiscreteIssue):
        return list(issue.values[int(low) : int(high) + 1])
    return [[_decode_unrounded(issue, low), _decode_unrounded(issue, high)]]


def _decode_unrounded(issue: Issue, level: float) -> Value:
    """Like `decode_level`, but the value may lie between two steps or outside the range."""
    if isinstance(issue, DiscreteIssue):
        return issue.decode_level(level)
    return float(issue.low + level * issue.value_per_level)

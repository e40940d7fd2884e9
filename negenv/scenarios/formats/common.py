"""Validation and conversions that several readers share."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from pydantic import ConfigDict, model_validator

from negenv.errors import NegenvError, add_error_context, make_unknown_name_error
from negenv.scenarios.issues import MAX_VALUES, Issue, reject_unknown_issues, validate_issue_count
from negenv.scenarios.profile import Profile
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.value_functions import LookupTable, ValueFunction
from negenv.utils.schema import Schema

_GAME_FEATURE_KEY = re.compile(r"constraint|discount|reserv|^(cost|invalid|outcomes)$", re.IGNORECASE)
_MAX_REPORTED_ERRORS = 5


class Domain(NamedTuple):
    """A named outcome space, without preferences."""

    name: str
    issues: tuple[Issue, ...]


class ExternalSchema(Schema):
    """A mapping in another tool's file. Unread keys are ignored, unless they would change the game."""

    model_config = ConfigDict(extra="ignore")

    @model_validator(mode="wrap")
    @classmethod
    def _reject_unsupported_features(cls, data: Any, validate: Callable[[Any], Self]) -> Self:
        model = validate(data)
        supported_keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key, value in data.items():
            is_set = value not in (None, [], {})
            if is_set and key not in supported_keys and _GAME_FEATURE_KEY.search(str(key)):
                raise NegenvError(
                    f"the key {key!r:.80} is not supported here. Supported keys: {', '.join(supported_keys)}"
                )
        return model


def read_with_matching_domain(
    domain_files: Sequence[str],
    profile_files: tuple[str, str],
    read_domain: Callable[[str], Domain],
    read_profile: Callable[[str, str], Profile],
) -> Scenario:
    """Return the scenario of `profile_files` and the only domain that both are valid for.

    `read_domain` takes a domain's file name. `read_profile` takes a profile's file name and a domain's.
    """
    if not domain_files:
        raise NegenvError("there is no domain file")
    scenarios: dict[str, Scenario] = {}
    errors = []
    for domain_file in domain_files:
        try:
            with add_error_context(domain_file):
                domain = read_domain(domain_file)
                validate_issue_count(len(domain.issues))
            profiles = []
            for profile_file in profile_files:
                with add_error_context(profile_file):
                    profiles.append(read_profile(profile_file, domain_file))
            scenario = Scenario(domain.name, domain.issues, (profiles[0], profiles[1]))
        except NegenvError as error:
            errors.append(f"with the domain {domain_file}: {error}" if len(domain_files) > 1 else str(error))
        else:
            if all(other.issues != scenario.issues for other in scenarios.values()):
                scenarios[domain_file] = scenario
    if len(scenarios) > 1:
        raise NegenvError(
            f"the profiles match the domains {' and '.join(scenarios)}. Pass one of them as the scenario"
        )
    if not scenarios:
        raise NegenvError("; ".join(errors[:_MAX_REPORTED_ERRORS]))
    return next(iter(scenarios.values()))


def validate_issue_names(names: Iterable[str], expected_names: Iterable[str]) -> None:
    """Raise `NegenvError` unless `names` are `expected_names`, in any order."""
    names = dict.fromkeys(names)
    expected_names = dict.fromkeys(expected_names)
    reject_unknown_issues(names, expected_names)
    for name in expected_names:
        if name not in names:
            raise NegenvError(f"the issue {name!r} is missing")


def build_weighted_functions[IssueType: Issue, Scores](
    issues: Mapping[str, IssueType],
    scores_key: str,
    scores_by_issue: Mapping[str, Scores],
    issue_weights: Mapping[str, float],
    build_function: Callable[[IssueType, Scores], ValueFunction],
) -> dict[str, ValueFunction]:
    """Return each issue's value function times its entry in `issueWeights`.

    `scores_key` is the file's key for `scores_by_issue`, which errors name.
    """
    with add_error_context(scores_key):
        validate_issue_names(scores_by_issue, issues)
    with add_error_context("issueWeights"):
        validate_issue_names(issue_weights, issues)
    functions = {}
    for name, issue in issues.items():
        with add_error_context(f"{scores_key}.{name}"):
            functions[name] = build_function(issue, scores_by_issue[name]).scale_scores(issue_weights[name])
    return functions


def compute_bid_utility(
    bid: Mapping[str, str], issues: Mapping[str, Issue], value_functions: Mapping[str, ValueFunction]
) -> float:
    """Return the utility of a `reservationBid`. An omitted issue adds 0."""
    utility = 0.0
    for issue_name, value in bid.items():
        with add_error_context(f"reservationBid.{issue_name}"):
            if issue_name not in issues:
                raise make_unknown_name_error("issue", issue_name, issues)
            utility += float(value_functions[issue_name](issues[issue_name].encode_value(value)))
    return utility


def build_lookup_table(
    issue: Issue, scores: Mapping[str, float], ignore_unknown_values: bool = False
) -> LookupTable:
    """Return `scores` by level. Raise `NegenvError` unless every value of `issue` has exactly one."""
    if issue.size is None or issue.size > MAX_VALUES:
        raise NegenvError(
            f"a table cannot score a range that is continuous or has over {MAX_VALUES:,} values"
        )
    score_by_level: dict[float, float] = {}
    for value, score in scores.items():
        if ignore_unknown_values and value not in issue:
            continue
        level = issue.encode_value(value)
        if level in score_by_level:
            raise NegenvError(f"the value {issue.decode_level(level)!r} is scored twice")
        score_by_level[level] = score
    for level in range(issue.size):
        if level not in score_by_level:
            raise NegenvError(f"the value {issue.decode_level(level)!r} has no score")
    return LookupTable(tuple(score_by_level[level] for level in range(issue.size)))


def get_distinct_roles(scenario: Scenario) -> tuple[str, str]:
    """Return the parties' names, numbered if they would otherwise collide in an exported file."""
    first, second = scenario.roles
    if first.casefold() == second.casefold():
        return f"{first} 1", f"{second} 2"
    return first, second

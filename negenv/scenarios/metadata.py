"""Price, market and disclosure data of scenarios, which only some strategies and protocols require."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from negenv.errors import NegenvError, add_error_context
from negenv.scenarios.issues import RangeIssue
from negenv.scenarios.profile import Market
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.value_functions import FloatArray, is_linear

_MISSING_VALUE = -1.0
"""In an array, the placeholder for a number that the profile does not define."""


def has_price(scenario: Scenario) -> bool:
    return len(_list_price_issues(scenario)) == 1


def find_price_issue(scenario: Scenario) -> int:
    """Return the index of the issue named "price" or, failing that, the only one whose name contains it."""
    indices = _list_price_issues(scenario)
    if len(indices) != 1:
        raise NegenvError(
            f"it needs one issue with 'price' in its name, and {scenario.name} has {len(indices)}"
        )
    return indices[0]


def validate_linear_price(scenario: Scenario) -> None:
    """Raise `NegenvError` unless both utilities are additive, without vetoes, and linear in the price."""
    index = find_price_issue(scenario)
    issue = scenario.issues[index]
    for profile in scenario.profiles:
        function = profile.value_functions[index]
        has_constant_slope = (
            isinstance(issue, RangeIssue)
            and is_linear(issue, function)
            and function(0) != function(issue.max_level)
        )
        if not has_constant_slope or not profile.is_additive:
            raise NegenvError(
                "it needs a price range that both parties score linearly, with no vetoes, coupled terms or "
                f"prospect theory. In {scenario.name}, the profile {profile.name} does not meet this"
            )


def build_price_info(scenarios: Sequence[Scenario], issue_count: int) -> FloatArray:
    """Return [4, P, I]: 1 for the price issue, a range's lower bound in levels, its value per level, and the
    resource's utilisation."""
    price_info = np.zeros((4, len(scenarios), 2, issue_count))
    is_price, low_in_levels, value_per_level, utilisation = price_info
    utilisation[:] = _MISSING_VALUE
    for scenario_index, scenario in enumerate(scenarios):
        is_price[scenario_index, :, find_price_issue(scenario)] = 1
        for issue_index, issue in enumerate(scenario.issues):
            both_profiles = np.s_[scenario_index, :, issue_index]
            if isinstance(issue, RangeIssue):
                low_in_levels[both_profiles] = issue.low / issue.value_per_level
                value_per_level[both_profiles] = issue.value_per_level
            utilisation[both_profiles] = [
                profile.utilisation.get(issue_index, _MISSING_VALUE) for profile in scenario.profiles
            ]
    return price_info.reshape(len(price_info), -1, issue_count)


def build_market_info(scenarios: Sequence[Scenario]) -> FloatArray | None:
    """Return [3, P] the fields of each `Market`, with −1 where missing, or None if no profile has one."""
    markets = [profile.market for scenario in scenarios for profile in scenario.profiles]
    if not any(markets):
        return None
    fields = np.array([astuple(market or Market()) for market in markets], dtype=float)
    return np.nan_to_num(fields, nan=_MISSING_VALUE).T


def build_disclosure_rules(
    scenarios: Sequence[Scenario], issue_count: int
) -> tuple[FloatArray, FloatArray] | None:
    """Return [P, I] whether each issue is withheld, and [P] the time at which the limit price is disclosed.

    Return None if no profile withholds an issue or discloses its limit.
    """
    is_withheld = np.zeros((len(scenarios), 2, issue_count))
    disclosure_times = np.full((len(scenarios), 2), np.inf)
    for scenario_index, scenario in enumerate(scenarios):
        for role, profile in enumerate(scenario.profiles):
            if profile.withheld_issue is not None:
                _validate_withheld_issue(scenario, profile.withheld_issue)
                is_withheld[scenario_index, :, profile.withheld_issue] = 1
            if profile.discloses_at is not None:
                with add_error_context("discloses_at"):
                    validate_linear_price(scenario)
                disclosure_times[scenario_index, role] = profile.discloses_at
    if not is_withheld.any() and not np.isfinite(disclosure_times).any():
        return None
    return is_withheld.reshape(-1, issue_count), disclosure_times.ravel()


def build_initial_reservations(scenarios: Sequence[Scenario]) -> FloatArray | None:
    """Return [P] each profile's first limit, which is −∞ without one. Return None if no profile has one."""
    limits = [profile.initial_reservation for scenario in scenarios for profile in scenario.profiles]
    if all(limit is None for limit in limits):
        return None
    return np.array([-np.inf if limit is None else limit for limit in limits])


def _list_price_issues(scenario: Scenario) -> list[int]:
    names = [name.strip().casefold() for name in scenario.issue_names]
    exact_matches = [index for index, name in enumerate(names) if name == "price"]
    return exact_matches or [index for index, name in enumerate(names) if "price" in name]


def _validate_withheld_issue(scenario: Scenario, issue_index: int) -> None:
    for profile in scenario.profiles:
        if profile.interaction_terms or not profile.is_allowed(issue_index, 0):
            raise NegenvError(
                f"holds_back: {scenario.issue_names[issue_index]} cannot be withheld, because {profile.name} "
                "has coupled terms or vetoes its first value"
            )

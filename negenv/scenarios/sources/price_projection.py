"""Scenarios as an intermediary negotiates them: only the price, with other issues at their first value."""

from dataclasses import replace

from negenv.errors import NegenvError
from negenv.scenarios import metadata
from negenv.scenarios.issues import RangeIssue
from negenv.scenarios.profile import Profile
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.sources.base import ScenarioList, ScenarioSource, get_weights
from negenv.scenarios.value_functions import PiecewiseFunction

_MAX_RESERVATION = 2
"""Any reservation value above 1 rejects every price."""
_MIN_UTILITY_SPAN = 1e-12


def project_onto_price(source: ScenarioSource) -> ScenarioList:
    """Return scenarios with one continuous price, the buyer first, and utilities that span [0, 1].

    Raises:
        NegenvError: If a scenario has no linear price, or lacks a buyer or a seller.
    """
    if not source.explicit_scenarios:
        raise NegenvError("an intermediary needs a scenario with a price, such as `dsl`")
    scenarios = [_project_scenario(scenario) for scenario in source.explicit_scenarios]
    return ScenarioList(scenarios, split_seed=source.split_seed, weights=get_weights(source))


def _project_scenario(scenario: Scenario) -> Scenario:
    metadata.validate_linear_price(scenario)
    price_index = metadata.find_price_issue(scenario)
    price_issue = scenario.issues[price_index]
    assert isinstance(price_issue, RangeIssue)
    min_price_levels = [0] * len(scenario.issues)
    max_price_levels = min_price_levels.copy()
    max_price_levels[price_index] = price_issue.max_level

    buyers: list[Profile] = []
    sellers: list[Profile] = []
    for profile in scenario.profiles:
        min_price_utility = float(profile.compute_utility(min_price_levels))
        max_price_utility = float(profile.compute_utility(max_price_levels))
        is_seller = max_price_utility > min_price_utility
        utility_span = max(abs(max_price_utility - min_price_utility), _MIN_UTILITY_SPAN)
        reservation = (profile.reservation - min(min_price_utility, max_price_utility)) / utility_span
        projected_profile = Profile(
            profile.name,
            (PiecewiseFunction((0, 1), (0, 1) if is_seller else (1, 0)),),
            reservation=min(max(reservation, 0), _MAX_RESERVATION),
            discount=profile.discount,
            market=profile.market,
        )
        (sellers if is_seller else buyers).append(projected_profile)
    if not buyers or not sellers:
        raise NegenvError(
            f"an intermediary needs a buyer and a seller, but {scenario.name} has two "
            f"{'buyers' if buyers else 'sellers'}"
        )
    return Scenario(scenario.name, (replace(price_issue, step=None),), (buyers[0], sellers[0]))

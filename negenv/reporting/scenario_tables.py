"""A scenario, or a set of scenarios, as terminal tables."""

import math
from collections.abc import Sequence

from rich.console import Group
from rich.table import Column, Table

from negenv.reporting.formatting import make_literal_text
from negenv.scenarios import grid
from negenv.scenarios.analysis.solution_points import Analysis, SolutionPoint
from negenv.scenarios.issues import DiscreteIssue, Issue, format_issue_value
from negenv.scenarios.profile import Profile
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.sources.base import assign_splits
from negenv.scenarios.sources.loading import LoadedScenarios

_MAX_LISTED_VALUES = 12
_MAX_LISTED_TERMS = 5
_MAX_EXACT_OUTCOME_COUNT = 10**12 - 1
_LEVEL_DECIMALS = 7
"""Breakpoints that agree to this many decimals share a row."""


def get_solution_points(analysis: Analysis) -> dict[str, SolutionPoint]:
    """The solution points that exist, by display name."""
    points = {
        "Nash": analysis.nash,
        "Kalai–Smorodinsky": analysis.kalai_smorodinsky,
        "Greatest welfare": analysis.greatest_welfare,
    }
    return {name: point for name, point in points.items() if point is not None}


def format_scenario(scenario: Scenario) -> Group:
    """The size, description, preferences and analysis of `scenario`."""
    heading = f"{scenario.name}: {len(scenario.issues)} issues, {_format_outcome_count(scenario)} outcomes"
    description_lines = [line for line in scenario.description.split("\n") if line]
    if scenario.sample_variant:
        description_lines.append("Its ranges are shown at their midpoints.")
    return Group(
        make_literal_text(heading, style="bold"),
        *map(make_literal_text, description_lines),
        format_preferences(scenario, scenario.profiles),
        _format_solution_points(scenario),
        *map(make_literal_text, _describe_analysis(scenario)),
    )


def format_scenario_set(scenario_set: LoadedScenarios, split_seed: int) -> Table:
    """One row for each scenario in `scenario_set`, with the splits that hold it under `split_seed`."""
    is_split = scenario_set.is_set and len(scenario_set.members) > 1
    splits_by_member = assign_splits(scenario_set.members, split_seed) if is_split else {}
    title = f"A set, split with seed {split_seed}"
    table = _create_table(title, "member", "parties", "issues", "outcomes", "split")
    for name, scenarios in scenario_set.members.items():
        splits = ", ".join(splits_by_member.get(name, ["all"]))
        for scenario in scenarios:
            roles = ", ".join(scenario.roles)
            _add_row(table, name, roles, len(scenario.issues), _format_outcome_count(scenario), splits)
    return table


def format_preferences(scenario: Scenario, profiles: Sequence[Profile]) -> Table:
    """The utility of each issue value and the other parameters of `profiles`, one column a profile."""
    profile_names = [profile.name for profile in profiles]
    table = _create_table("What each value adds to utility", "issue", "value", *profile_names)
    for issue_index, issue in enumerate(scenario.issues):
        _add_issue_rows(table, issue, issue_index, profiles)
        table.add_section()
    _add_parameter_row(table, "offset", [profile.offset for profile in profiles], unset_value=0)
    _add_parameter_row(table, "cap", [profile.cap for profile in profiles], unset_value=math.inf)
    _add_parameter_row(table, "reference", [profile.prospect_reference for profile in profiles])
    _add_parameter_row(table, "depreciation", [profile.depreciation for profile in profiles], unset_value=0)
    _add_parameter_row(table, "reservation", [profile.reservation for profile in profiles])
    _add_parameter_row(table, "discount", [profile.discount for profile in profiles])
    if any(profile.interaction_terms for profile in profiles):
        _add_row(table, "coupled terms", "", *map(_format_interaction_terms, profiles))
    return table


def _format_outcome_count(scenario: Scenario) -> str:
    count = scenario.n_outcomes
    if count is None:
        return "infinitely many"
    return f"{count:,}" if count <= _MAX_EXACT_OUTCOME_COUNT else f"about 10^{len(str(count)) - 1}"


def _add_issue_rows(table: Table, issue: Issue, issue_index: int, profiles: Sequence[Profile]) -> None:
    levels = _select_listed_levels(issue, issue_index, profiles)
    for row_index, level in enumerate(levels[:_MAX_LISTED_VALUES]):
        utilities = [
            f"{profile.value_functions[issue_index](level):.3f}"
            if profile.is_allowed(issue_index, level)
            else "veto"
            for profile in profiles
        ]
        value = format_issue_value(issue, issue.decode_level(level)).removeprefix(issue.name).strip()
        _add_row(table, _format_issue_title(issue) if row_index == 0 else "", value, *utilities)
    if len(levels) > _MAX_LISTED_VALUES:
        _add_row(table, "", f"and {len(levels) - _MAX_LISTED_VALUES} more")


def _add_parameter_row(
    table: Table, name: str, values: Sequence[float | None], unset_value: float | None = None
) -> None:
    """Cells at `unset_value` are empty, and a row without any other value is omitted."""
    cells = ["" if value == unset_value else f"{value:.3f}" for value in values]
    if any(cells):
        _add_row(table, name, "", *cells)


def _format_interaction_terms(profile: Profile) -> str:
    names = [term.name for term in profile.interaction_terms]
    return str(len(names)) if len(names) > _MAX_LISTED_TERMS else ", ".join(names)


def _format_issue_title(issue: Issue) -> str:
    if isinstance(issue, DiscreteIssue):
        return issue.name
    if issue.step is None:
        return f"{issue.name} (continuous)"
    return f"{issue.name} (step {issue.step:g})"


def _select_listed_levels(issue: Issue, issue_index: int, profiles: Sequence[Profile]) -> list[float]:
    """Every value of a discrete issue. For a range, its bounds, breakpoints and veto boundaries."""
    breakpoints = [level for profile in profiles for level in profile.value_functions[issue_index].levels]
    for profile in profiles:
        for allowed_interval in profile.allowed_intervals.get(issue_index, ()):
            breakpoints += allowed_interval
    if issue.size is not None:
        return grid.compute_knots(issue, breakpoints).tolist()
    return sorted({0, 1, *(round(level, _LEVEL_DECIMALS) for level in breakpoints if 0 < level < 1)})


def _format_solution_points(scenario: Scenario) -> Table:
    title = f"Analysis ({'exact' if scenario.analysis.exact else 'approximate'})"
    table = _create_table(title, "point", *scenario.roles, "offer")
    for name, point in get_solution_points(scenario.analysis).items():
        offer = ", ".join(format_issue_value(issue, point.offer[issue.name]) for issue in scenario.issues)
        _add_row(table, name, *(f"{utility:.3f}" for utility in point.utilities), offer)
    return table


def _describe_analysis(scenario: Scenario) -> list[str]:
    analysis = scenario.analysis
    qualifier = "" if analysis.exact else " found"
    if analysis.zone.size:
        _, is_exhaustive = analysis.sampled_utilities
        utility_ranges = ", ".join(
            f"{role} {utilities.min():.3f} to {utilities.max():.3f}"
            for role, utilities in zip(scenario.roles, analysis.zone.T, strict=True)
        )
        fraction = f"{'' if is_exhaustive else 'about '}{analysis.zone_share:.1%}"
        zone_description = f"{fraction} of outcomes. On the frontier: {utility_ranges}"
    else:
        zone_description = f"none{qualifier}"
    return [
        f"Pareto frontier: {len(analysis.frontier):,} points{qualifier}",
        f"Zone of agreement: {zone_description}",
        f"Conflict: {analysis.conflict:.2f} (0 is none, 0.71 is zero-sum and 1 is winner takes all)",
    ]


def _create_table(title: str, *headings: str) -> Table:
    columns = [Column(make_literal_text(heading), overflow="fold") for heading in headings]
    return Table(*columns, title=title, title_justify="left")


def _add_row(table: Table, *cells: object) -> None:
    table.add_row(*(make_literal_text(str(cell)) for cell in cells))

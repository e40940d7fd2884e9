"""A plot of a scenario's utility space."""

from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from negenv.reporting.scenario_tables import get_solution_points
from negenv.scenarios.analysis.solution_points import Analysis
from negenv.scenarios.scenario import Scenario
from negenv.text import escape_control_characters

_MAX_SAMPLED_OUTCOMES = 5_000
_MAX_OUTCOMES_WITH_LARGE_MARKERS = 499
_MAX_FRONTIER_MARKERS = 60
_SOLUTION_POINT_STYLES = ("o", 17, "C1"), ("s", 10, "C2"), ("^", 6, "C3")
"""Marker, size and color. The markers are hollow and differ in size, because the points often coincide."""


def plot_scenario(scenario: Scenario, draw_overlay: Callable[[Axes], None] | None = None) -> Figure:
    """Plot the outcomes, the Pareto frontier, the solution points and the reservation values.

    Args:
        scenario: The scenario, such as one from `load_scenario`.
        overlay: A function that draws on the axes before the legend is created.

    Returns:
        A Matplotlib figure, with the first role's utility on the x axis.
    """
    figure = Figure(figsize=(6.5, 6.8), layout="constrained")
    axes = figure.add_subplot()
    _draw_analysis(axes, scenario.analysis)
    if draw_overlay:
        draw_overlay(axes)
    axes.axvline(scenario.reservations[0], color="0.3", linestyle=":", label="reservation values")
    axes.axhline(scenario.reservations[1], color="0.3", linestyle=":")
    # Matplotlib would print a control character in its warning about a missing glyph.
    first_role, second_role = map(escape_control_characters, scenario.roles)
    axes.set_title(escape_control_characters(scenario.name), parse_math=False)
    axes.set_xlabel(f"utility to {first_role}", parse_math=False)
    axes.set_ylabel(f"utility to {second_role}", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, labelspacing=0.9)
    return figure


def _draw_analysis(axes: Axes, analysis: Analysis) -> None:
    outcomes, is_exhaustive = analysis.sampled_utilities
    if not is_exhaustive:
        outcomes = outcomes[:_MAX_SAMPLED_OUTCOMES]
    axes.plot(
        *outcomes.T,
        ".",
        color="0.72",
        markersize=7 if len(outcomes) <= _MAX_OUTCOMES_WITH_LARGE_MARKERS else 2,
        label="outcomes" if is_exhaustive else "a sample of outcomes",
        rasterized=True,
    )
    axes.plot(
        *analysis.frontier.T,
        ".-" if len(analysis.frontier) <= _MAX_FRONTIER_MARKERS else "-",
        color="C0",
        label="Pareto frontier" if analysis.exact else "Pareto frontier (approximate)",
    )
    for (name, point), style in zip(
        get_solution_points(analysis).items(), _SOLUTION_POINT_STYLES, strict=False
    ):
        marker, size, color = style
        axes.plot(
            *point.utilities,
            marker,
            markersize=size,
            markeredgewidth=1.6,
            fillstyle="none",
            color=color,
            label=name,
        )

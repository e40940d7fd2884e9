"""A market's hourly values, with one line for each matching method."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from negenv.market.open_market.records import MarketRun
from negenv.reporting.result_plots import get_agent_color
from negenv.scenarios.value_functions import FloatArray

_COLUMN_COUNT = 3
_LINE_STYLES = "solid", "dashed", "dotted"
"""Distinguish lines that coincide, such as the number of providers."""
_HOUR_TICK_STEPS = 1, 1.2, 2.4, 3, 4.8, 6, 10

Hourly = Mapping[str, FloatArray]


class _Panel(NamedTuple):
    title: str
    compute: Callable[[Hourly], FloatArray]
    is_fraction: bool = False


def _compute_ratios(numerators: FloatArray, denominators: FloatArray) -> FloatArray:
    return numerators / np.where(denominators > 0, denominators, np.nan)


def _compute_per_agreement(hourly: Hourly, *keys: str) -> FloatArray:
    return _compute_ratios(
        np.sum([hourly[key] for key in keys], axis=0).cumsum(), hourly["agreements"].cumsum()
    )


_PANELS = (
    _Panel("Consumers searching", lambda hourly: hourly["searching_consumers"]),
    _Panel("Providers operating", lambda hourly: hourly["providers"]),
    _Panel("Utilisation", lambda hourly: hourly["utilisation"], is_fraction=True),
    _Panel("Welfare per hour", lambda hourly: hourly["welfare"]),
    _Panel("Provider profit per hour", lambda hourly: hourly["provider_profit"]),
    _Panel(
        "Price per instance-hour",
        lambda hourly: _compute_ratios(hourly["consumer_payments"], hourly["running_instances"]),
    ),
    _Panel("Violations so far", lambda hourly: hourly["violations"].cumsum()),
    _Panel(
        "Negotiations per agreement so far", lambda hourly: _compute_per_agreement(hourly, "negotiations")
    ),
    _Panel(
        "Messages per agreement so far",
        lambda hourly: _compute_per_agreement(hourly, "discovery_messages", "negotiation_messages"),
    ),
)
_INTERMEDIARY_PANELS = (
    _Panel("Intermediaries' unsold instances", lambda hourly: hourly["unsold_instances"]),
    _Panel(
        "Intermediaries' minimum price",
        lambda hourly: _compute_ratios(hourly["min_price_sum"], hourly["lots"]),
    ),
    _Panel("Intermediary profit so far", lambda hourly: hourly["intermediary_profit"].cumsum()),
)


def plot_hours(runs_by_method: Mapping[str, Sequence[MarketRun]], has_intermediaries: bool) -> Figure:
    """Plot the means over each method's seeds."""
    panels = _PANELS + _INTERMEDIARY_PANELS if has_intermediaries else _PANELS
    row_count = len(panels) // _COLUMN_COUNT
    figure = Figure(figsize=(11.5, 2.5 * row_count + 0.6), layout="constrained")
    all_axes = figure.subplots(row_count, _COLUMN_COUNT, sharex=True).ravel()
    for index, (method, runs) in enumerate(runs_by_method.items()):
        hourly = {key: np.mean([run.hourly[key] for run in runs], axis=0) for key in runs[0].hourly}
        for axes, panel in zip(all_axes, panels, strict=True):
            values = panel.compute(hourly)
            marker = "o" if len(values) == 1 else None
            axes.plot(
                values,
                color=get_agent_color(index),
                linestyle=_LINE_STYLES[index],
                marker=marker,
                label=method,
            )
    for axes, panel in zip(all_axes, panels, strict=True):
        axes.set_title(panel.title, loc="left", fontsize="medium")
        axes.update_datalim([(0, 0)])
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=_HOUR_TICK_STEPS))
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        if panel.is_fraction:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in all_axes[-_COLUMN_COUNT:]:
        axes.set_xlabel("hour")
    handles, labels = all_axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper left", ncols=len(labels), frameon=False)
    return figure

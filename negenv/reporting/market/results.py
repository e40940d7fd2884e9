"""The runs of a market, and their means over seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from negenv.evaluation.statistics import compute_difference_interval
from negenv.market.open_market.records import MarketRun, Metrics
from negenv.utils import resources

if TYPE_CHECKING:
    from rich.console import Group

Estimates = dict[str, Any]
"""Each metric's mean over the seeds and, under its key plus `_ci`, its 95% interval. Either may be None."""


@dataclass
class MarketResults:
    """The result of `run_market`. `rich.print` shows its tables.

    Attributes:
        name: The name of the market file.
        runs: One for each matching method and seed.
        settings: The complete config, and the arguments of `run_market`.
    """

    name: str
    runs: list[MarketRun]
    settings: dict[str, Any]

    @cached_property
    def runs_by_method(self) -> dict[str, list[MarketRun]]:
        methods = dict.fromkeys(run.matching for run in self.runs)
        return {method: [run for run in self.runs if run.matching == method] for method in methods}

    @cached_property
    def overall(self) -> dict[str, Estimates]:
        """The market's metrics, by matching method."""
        return {
            method: _estimate_means([run.metrics for run in runs])
            for method, runs in self.runs_by_method.items()
        }

    @cached_property
    def groups(self) -> dict[str, dict[str, Estimates]]:
        """Each group's metrics, by matching method and then by the group's dotted key."""
        return {
            method: {key: _estimate_means([run.groups[key] for run in runs]) for key in runs[0].groups}
            for method, runs in self.runs_by_method.items()
        }

    @cached_property
    def differences(self) -> dict[str, Estimates]:
        """For each other method, the first method's metrics minus its own, paired by seed."""
        (_, first_runs), *others = self.runs_by_method.items()
        return {
            method: _estimate_means(list(map(_subtract_metrics, first_runs, runs))) for method, runs in others
        }

    def to_dict(self) -> dict[str, Any]:
        """Return all results as JSON data."""
        return {
            "overall": self.overall,
            "differences": self.differences,
            "groups": self.groups,
            "runs": [run._asdict() for run in self.runs],
            "name": self.name,
            "settings": self.settings,
            "version": resources.get_version(),
        }

    def to_html(self) -> str:
        """Return a self-contained HTML report, with plots over time."""
        from negenv.reporting.market.html import render_html  # matplotlib takes a second to import.

        return render_html(self)

    def __rich__(self) -> "Group":
        from negenv.reporting.market.tables import format_results

        return format_results(self)


def _subtract_metrics(first: MarketRun, second: MarketRun) -> Metrics:
    return {
        key: None if value is None or (other := second.metrics[key]) is None else value - other
        for key, value in first.metrics.items()
    }


def _estimate_means(samples: Sequence[Metrics]) -> Estimates:
    estimates: Estimates = {}
    for key in samples[0]:
        values = np.array([[sample[key] for sample in samples if sample[key] is not None]], dtype=float)
        interval = compute_difference_interval(values, np.zeros_like(values), np.arange(values.size))
        estimates[key] = float(values.mean()) if values.size else None
        estimates[f"{key}_ci"] = None if interval is None else list(interval)
    return estimates

"""Evaluation results as a self-contained HTML page."""

import json
from pathlib import Path
from typing import Any

from matplotlib import colormaps
from matplotlib.colors import Normalize, to_hex

from negenv.evaluation.records.samples import ReportSamples
from negenv.evaluation.records.summary import ResultSummary, get_agent_name
from negenv.reporting.formatting import EQUILIBRIUM_HEADINGS, format_metric, get_metric_headings
from negenv.reporting.images import encode_data_url
from negenv.reporting.pages import render_page
from negenv.reporting.result_plots import get_agent_color, plot_concession_curves, plot_outcomes
from negenv.reporting.tables import format_difference

_TEMPLATE_PATH = Path(__file__).with_name("report.html")
_TRACK_MARGIN_PERCENT = 2
_HEAT_MAP_RANGE = 0.55
"""The fraction of the color map that is used. Its darker end would make the numbers illegible."""


def render_html(summary: ResultSummary, samples: ReportSamples | None) -> str:
    """The report page. Without `samples`, it has no plots and no transcripts."""
    interval_scale = Normalize()
    interval_scale.autoscale(
        [
            end
            for row in summary.ranking
            for end in (row[summary.score_key], *(row[summary.interval_key] or ()))
        ]
    )
    heat_map_scale = Normalize()
    heat_map_scale.autoscale([row[summary.score_key] for row in summary.by_opponent])

    def to_track_percent(score: float) -> float:
        track_width = 100 - 2 * _TRACK_MARGIN_PERCENT
        return round(_TRACK_MARGIN_PERCENT + track_width * float(interval_scale(score)), 1)

    def to_heat_map_color(score: float) -> str:
        return to_hex(colormaps["YlGnBu"](_HEAT_MAP_RANGE * float(heat_map_scale(score))))

    return render_page(
        _TEMPLATE_PATH,
        summary=summary,
        matrix_columns=summary.ranked_agents if summary.kind == "tournament" else summary.opponents,
        metric_headings={
            key: heading
            for key, heading in get_metric_headings(summary.ranking[0]).items()
            if key not in (summary.interval_key, "ceiling")
        },
        equilibrium_headings=EQUILIBRIUM_HEADINGS,
        differences={
            row["versus"]: format_difference(row["difference"], row["difference_ci"])
            for row in summary.comparisons
        },
        settings_json=json.dumps(summary.settings, indent=2, ensure_ascii=False),
        samples=None if samples is None else _render_samples(samples),
        format_metric=format_metric,
        get_agent_name=get_agent_name,
        to_track_percent=to_track_percent,
        to_heat_map_color=to_heat_map_color,
    )


def _render_samples(samples: ReportSamples) -> dict[str, Any]:
    return {
        "legend": [(agent, get_agent_color(index)) for index, agent in enumerate(samples.plotted_agents)],
        "outcomes_url": encode_data_url(plot_outcomes(samples.outcome_panels, samples.plotted_agents)),
        "concessions_url": encode_data_url(plot_concession_curves(samples.concession_curves)),
        "transcripts": samples.transcripts,
    }

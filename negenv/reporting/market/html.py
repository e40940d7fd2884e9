"""A market's results as a self-contained HTML page."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from negenv.reporting.images import encode_data_url
from negenv.reporting.market.plots import plot_hours
from negenv.reporting.market.tables import build_group_tables, build_overall_tables, list_notes
from negenv.reporting.pages import render_page
from negenv.utils import resources

if TYPE_CHECKING:
    from negenv.reporting.market.results import MarketResults

_TEMPLATE_PATH = Path(__file__).with_name("market.html")


def render_html(results: "MarketResults") -> str:
    config = results.settings["config"]
    return render_page(
        _TEMPLATE_PATH,
        description=config["description"],
        notes=list_notes(results),
        overall_tables=build_overall_tables(results),
        group_tables=[build_group_tables(results, method) for method in results.overall],
        plot_url=encode_data_url(plot_hours(results.runs_by_method, bool(config["intermediaries"]))),
        settings_json=json.dumps(results.settings, indent=2, ensure_ascii=False),
        version=resources.get_version(),
    )

"""A market's results as tables of text, which the terminal and the HTML page share."""

from typing import TYPE_CHECKING, Any, NamedTuple

from rich.console import Group

from negenv.reporting.formatting import make_literal_text
from negenv.reporting.tables import create_table

if TYPE_CHECKING:
    from negenv.reporting.market.results import Estimates, MarketResults

_AMOUNT, _COUNT, _RATIO, _PERCENTAGE = ",.1f", ",.0f", ",.2f", ".1%"
_METRICS = {
    "welfare": ("welfare", _AMOUNT),
    "consumer_surplus": ("consumer surplus", _AMOUNT),
    "served": ("consumers served", _PERCENTAGE),
    "mean_price": ("price per instance-hour", ",.3f"),
    "consumer_spending": ("consumer spending", _AMOUNT),
    "provider_profit": ("provider profit", _AMOUNT),
    "intermediary_profit": ("intermediary profit", _AMOUNT),
    "running_cost": ("running cost", _AMOUNT),
    "utilisation": ("utilisation", _PERCENTAGE),
    "violations": ("violations", _COUNT),
    "violation_rate": ("instance-hours violated", _PERCENTAGE),
    "agreements": ("agreements", _COUNT),
    "negotiations_per_agreement": ("negotiations per agreement", _RATIO),
    "messages_per_agreement": ("messages per agreement", _AMOUNT),
    "discovery_messages_per_agreement": ("  of which for discovery", _AMOUNT),
    "count": ("count", _COUNT),
    "purchases": ("lots bought", _COUNT),
    "sales": ("sales", _COUNT),
    "profit": ("profit", _AMOUNT),
    "reputation": ("reputation", _RATIO),
    "resold": ("inventory resold", _PERCENTAGE),
}
"""The heading and the number format of each JSON key."""
_COMPARED_KEYS = (
    "welfare",
    "served",
    "provider_profit",
    "negotiations_per_agreement",
    "messages_per_agreement",
)
_UNDEFINED = "–"


class TextTable(NamedTuple):
    """The first column has names, and the others numbers."""

    title: str
    headings: list[str]
    rows: list[list[str]]


def format_results(results: "MarketResults") -> Group:
    """The groups' tables are those of the first method. The overall table stays on a terminal's screen."""
    tables = []
    for title, headings, rows in (
        *build_group_tables(results, next(iter(results.overall))),
        *build_overall_tables(results),
    ):
        table = create_table(title, headings[:1], headings[1:])
        for row in rows:
            table.add_row(*map(make_literal_text, row))
        tables.append(table)
    return Group(*tables, *(make_literal_text(f"Note: {note}") for note in list_notes(results)))


def build_overall_tables(results: "MarketResults") -> list[TextTable]:
    """Return the metrics of each method, and then the first method's differences from the others."""
    first_method, first_runs = next(iter(results.runs_by_method.items()))
    seeds = (
        f"seed {first_runs[0].seed}" if len(first_runs) == 1 else f"{len(first_runs)} seeds, 95% intervals"
    )
    keys = list(first_runs[0].metrics)
    if not results.settings["config"]["intermediaries"]:
        keys.remove("intermediary_profit")
    tables = [
        TextTable(
            f"{results.name}: {len(first_runs[0].hourly['welfare']):,} hours, {seeds}",
            ["matching", *results.overall],
            [
                [_METRICS[key][0], *(_format_mean(row, key) for row in results.overall.values())]
                for key in keys
            ],
        )
    ]
    if differences := results.differences:
        rows = [
            [_METRICS[key][0], *(_format_mean(row, key, sign="+") for row in differences.values())]
            for key in _COMPARED_KEYS
        ]
        tables.append(
            TextTable("Differences on the same seeds", [f"{first_method} minus", *differences], rows)
        )
    return tables


def build_group_tables(results: "MarketResults", method: str) -> list[TextTable]:
    """Return a table of means for each kind of party in the market."""
    tables: dict[str, TextTable] = {}
    for group_key, estimates in results.groups[method].items():
        section, _, name = group_key.partition(".")
        keys = [key for key in estimates if key in _METRICS]
        headings = ["group", *(_METRICS[key][0] for key in keys)]
        table = tables.setdefault(
            section, TextTable(f"{section.capitalize()}, {method} matching", headings, [])
        )
        table.rows.append([name, *(_format_number(estimates[key], key) for key in keys)])
    return list(tables.values())


def list_notes(results: "MarketResults") -> list[str]:
    """Name the groups that made no agreement in any run."""
    notes = []
    for key in results.runs[0].groups:
        rows = [run.groups[key] for run in results.runs]
        if rows[0]["count"] and not any(row.get("served") or row.get("sales") for row in rows):
            outcome = "bought" if key.startswith("consumers.") else "sold"
            notes.append(
                f"{key} {outcome} nothing. Check that its hours, ranges, instances and terms overlap those "
                "of other parties, and that their reservation values allow an agreement."
            )
    return notes


def _format_number(value: Any, key: str, sign: str = "") -> str:
    return _UNDEFINED if value is None else format(value, f"{sign}z{_METRICS[key][1]}")


def _format_mean(estimates: "Estimates", key: str, sign: str = "") -> str:
    """The interval is shown by its half-width, since it is nearly symmetric."""
    text = _format_number(estimates[key], key, sign)
    if (interval := estimates[f"{key}_ci"]) is None:
        return text
    low, high = interval
    return f"{text} ± {_format_number((high - low) / 2, key)}"

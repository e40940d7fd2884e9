"""Evaluation results as terminal tables."""

from collections.abc import Sequence
from itertools import batched

from rich import box
from rich.console import Group
from rich.table import Column, Table

from negenv.evaluation.records.summary import ResultSummary, Row
from negenv.reporting.formatting import (
    EQUILIBRIUM_HEADINGS,
    METRIC_HEADINGS,
    format_metric,
    get_metric_headings,
    make_literal_text,
)

_BREAKDOWN_KEYS = "utility", "utility_ci", "deal_rate"
_OVERALL_KEYS = *_BREAKDOWN_KEYS, "rounds", "ceiling", "reward"
_SECONDARY_KEYS = (
    "opponent_utility",
    "gain",
    "last_round_deals",
    "welfare",
    "pareto_distance",
    "nash_distance",
    "fairness",
)
_BROKER_KEYS = "profit", "profit_ci", "deal_rate", "weighted_profit"
_MAX_MATRIX_COLUMNS = 8
_MAX_MARKET_COLUMNS = 4


def format_results(summary: ResultSummary) -> Group:
    """The tables of `summary`. The overall table comes late, so that it stays on a terminal's screen."""
    overall_title = f"Overall, {summary.episodes_per_agent:,} episodes each"
    if summary.kind == "intermediaries":
        return Group(_format_rows(overall_title, summary.ranking, ["form", "agent"], _BROKER_KEYS))

    tables = []
    if summary.kind == "tournament":
        tables += [*_format_payoff_matrix(summary), _format_equilibrium(summary.equilibrium)]
    elif len(summary.opponents) > 1:
        tables.append(_format_breakdown(summary.by_opponent, "opponent", summary.opponents))
    if summary.by_role:
        roles = sorted({row["role"] for row in summary.by_role})
        tables.append(_format_breakdown(summary.by_role, "role", roles))
    headings = get_metric_headings(summary.ranking[0])
    further_keys = dict.fromkeys([*_SECONDARY_KEYS, *headings])
    secondary_keys = [key for key in further_keys if key in headings and key not in _OVERALL_KEYS]
    # A market's own metrics have longer headings, which would leave no width for the names.
    is_market = any(key not in METRIC_HEADINGS for key in secondary_keys)
    for keys in batched(secondary_keys, _MAX_MARKET_COLUMNS if is_market else len(secondary_keys)):
        tables.append(_format_rows("Further metrics", summary.ranking, ["agent"], keys))
    tables.append(_format_rows(overall_title, summary.ranking, ["agent"], _OVERALL_KEYS))
    if summary.kind == "evaluation" and summary.comparisons:
        tables.append(_format_comparisons(summary))
    return Group(*tables, *(make_literal_text(f"Note: {note}") for note in summary.notes))


def format_difference(difference: float, interval: Sequence[float] | None) -> str:
    """A signed `difference`, followed by its confidence `interval` if it has one."""
    if interval is None:
        return f"{difference:+.3f}"
    low, high = interval
    return f"{difference:+.3f} ({low:+.3f} to {high:+.3f})"


def create_table(title: str, name_headings: Sequence[str], number_headings: Sequence[str]) -> Table:
    return Table(
        *(Column(heading, overflow="fold") for heading in name_headings),
        *(Column(heading, justify="right", no_wrap=True) for heading in number_headings),
        title=make_literal_text(title, style="bold"),
        title_justify="left",
        box=box.SIMPLE_HEAD,
        padding=(0, 0, 0, 1),
    )


def _format_rows(
    title: str, rows: Sequence[Row], name_keys: Sequence[str], metric_keys: Sequence[str]
) -> Table:
    """Metrics that `rows` lack get no column."""
    headings = get_metric_headings(rows[0])
    metric_keys = [key for key in metric_keys if key in headings]
    table = create_table(title, name_keys, [headings[key] for key in metric_keys])
    for row in rows:
        _add_metric_row(table, row, name_keys, metric_keys)
    return table


def _format_breakdown(rows: Sequence[Row], group_key: str, groups: Sequence[str]) -> Table:
    """One block of rows for each of the `groups`, which are the values of `group_key`."""
    name_keys = group_key, "agent"
    table = create_table(f"By {group_key}", name_keys, [METRIC_HEADINGS[key] for key in _BREAKDOWN_KEYS])
    ranked_rows = sorted(rows, key=lambda row: -row["utility"])
    for group in groups:
        if table.row_count:
            table.add_row()
        for row in ranked_rows:
            if row[group_key] == group:
                _add_metric_row(table, row, name_keys, _BREAKDOWN_KEYS)
    return table


def _add_metric_row(table: Table, row: Row, name_keys: Sequence[str], metric_keys: Sequence[str]) -> None:
    names = [make_literal_text(row[key]) for key in name_keys]
    table.add_row(*names, *(format_metric(key, row[key]) for key in metric_keys))


def _format_equilibrium(rows: Sequence[Row]) -> Table:
    table = create_table("By equilibrium", ["agent"], list(EQUILIBRIUM_HEADINGS.values()))
    for row in rows:
        _add_metric_row(table, row, ["agent"], list(EQUILIBRIUM_HEADINGS))
    return table


def _format_comparisons(summary: ResultSummary) -> Table:
    table = create_table(f"The lead of {summary.reference_agent}", ["over"], ["lead (95% interval)"])
    for row in summary.comparisons:
        table.add_row(
            make_literal_text(row["versus"]), format_difference(row["difference"], row["difference_ci"])
        )
    return table


def _format_payoff_matrix(summary: ResultSummary) -> list[Table]:
    """Columns are headed by rank, and are split over several tables to fit a terminal."""
    agents_by_rank = list(enumerate(summary.ranked_agents, start=1))
    tables = []
    for columns in batched(agents_by_rank, _MAX_MATRIX_COLUMNS):
        headings = [str(rank) for rank, _ in columns]
        table = create_table("Each row's payoff against each column", [""], headings)
        for rank, agent in agents_by_rank:
            payoffs = [summary.matrix[agent].get(opponent) for _, opponent in columns]
            cells = ["" if payoff is None else f"{payoff:.2f}" for payoff in payoffs]
            table.add_row(make_literal_text(f"{rank:>2} {agent}"), *cells)
        tables.append(table)
    return tables

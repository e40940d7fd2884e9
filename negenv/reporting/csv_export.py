"""Evaluation results as CSV."""

import csv
import json
import re
from collections.abc import Iterable
from io import StringIO

from negenv.evaluation.records.summary import ResultSummary, Row, get_agent_name
from negenv.reporting.formatting import get_metric_headings

# A spreadsheet evaluates a cell that starts like a formula, and may split cells at semicolons or tabs.
_FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=\s*[=+\-@])")


def format_csv(summary: ResultSummary) -> str:
    """The ranking, with each agent's metrics and its score against each opponent."""
    all_keys = "episodes", *get_metric_headings(summary.ranking[0])
    metric_keys = [key for key in all_keys if key != summary.interval_key]
    interval_headings = f"{summary.score_key}_low", f"{summary.score_key}_high"
    opponent_headings = [_escape_formulas(f"against {name}") for name in summary.opponents]
    text = StringIO()
    writer = csv.writer(text)
    writer.writerow(["rank", "agent", *metric_keys, *interval_headings, *opponent_headings])
    for rank, row in enumerate(summary.ranking, start=1):
        agent = get_agent_name(row)
        metrics = [row[key] for key in metric_keys]
        interval = row[summary.interval_key] or (None, None)
        scores = [summary.matrix[agent].get(opponent) for opponent in summary.opponents]
        writer.writerow([rank, _escape_formulas(agent), *metrics, *interval, *scores])
    return text.getvalue()


def format_episodes_csv(records: Iterable[Row]) -> str:
    """One row for each of `Results.episodes`. An agreement is JSON, since issues differ by scenario."""
    text = StringIO()
    writer = csv.writer(text)
    for index, record in enumerate(records):
        if index == 0:
            writer.writerow(record)
        cells = (
            json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else value
            for value in record.values()
        )
        writer.writerow(_escape_formulas(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue()


def _escape_formulas(text: str) -> str:
    return _FORMULA_START.sub(r"\1'", text)

"""Reads the arrivals of a trace, and converts them to a rate for each hour."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from negenv.errors import NegenvError, add_error_context, make_unknown_name_error
from negenv.market.data_centre.trace.table import is_data, read_trace_table
from negenv.market.data_centre.trace.times import SECONDS_PER_HOUR, find_time_columns, read_timeline
from negenv.scenarios.value_functions import FloatArray
from negenv.utils import resources
from negenv.utils.io import read_text
from negenv.utils.tables.numerals import Quantity, SeparatorEvidence, infer_decimal_separator, parse_quantity
from negenv.utils.tables.table import Row, Table, normalize_text, split_words

_MAX_HOURS = 1_000_000
_DEMAND_WORDS = frozenset({"arrivals", "consumers", "customers", "demand", "requests", "jobs", "rate"})
_RATE_SECONDS = {
    **dict.fromkeys(["per s", "per sec", "per second", "rps", "qps"], 1),
    **dict.fromkeys(["per min", "per minute", "rpm"], 60),
    **dict.fromkeys(["per h", "per hr", "per hour", "hourly"], SECONDS_PER_HOUR),
    **dict.fromkeys(["per day", "daily"], 24 * SECONDS_PER_HOUR),
}
"""The time unit of a rate, by the words in its heading."""


def read_trace(path: str | Path, column: str | None = None, encoding: str = "utf-8") -> FloatArray:
    """Return [N] the arrivals in each hour from the trace's first row on.

    Args:
        path: A CSV file. Each row has the number of arrivals in one interval, and may have its time. Without
            times, each row is one hour. With them, the rows may be in any order.
        column: The heading of the arrivals, if several columns could be meant.
        encoding: The file's text encoding.

    Raises:
        NegenvError: If the file is missing, malformed or ambiguous. The message gives the line.
    """
    path = resources.expand_path(path)
    with add_error_context("trace"):
        if not path.exists():
            raise resources.make_missing_path_error(path)
    with add_error_context(path):
        if path.suffix.lower() in (".xls", ".xlsx", ".ods", ".numbers"):
            raise NegenvError("a trace is a CSV file. Save the sheet as CSV")
        return _parse_trace(read_text(path, encoding), column).copy()


@lru_cache(maxsize=4)
def _parse_trace(text: str, column: str | None) -> FloatArray:
    table = read_trace_table(text)
    if not table.rows:
        raise NegenvError("there are no rows of numbers")
    time_columns = find_time_columns(table)
    index = _find_arrival_column(table, time_columns, column)
    rows, interval_seconds = read_timeline(table, [other for other in time_columns if other != index])
    arrivals = _read_arrivals(table, rows, index)
    if not arrivals.any():
        raise NegenvError(f"every value of {table.get_column_name(index)!r} is 0, so there is no demand")
    arrivals *= _get_rate_factor(table.headings[index], interval_seconds)
    return _resample_to_hours(arrivals, interval_seconds)


def _find_arrival_column(table: Table, time_columns: Sequence[int], column: str | None) -> int:
    names = {index: table.get_column_name(index) for index in range(len(table.headings))}
    if column is not None:
        candidates = [
            index for index, name in names.items() if normalize_text(name) == normalize_text(column)
        ]
        if not candidates:
            raise make_unknown_name_error("trace_column", column, names.values())
    else:
        candidates = [
            index
            for index in names
            if index not in time_columns and any(map(is_data, table.get_column(index)))
        ]
        # A column without a heading, among some that have one, is a row index.
        candidates = [index for index in candidates if table.headings[index]] or candidates
        named = [index for index in candidates if _DEMAND_WORDS.intersection(split_words(names[index]))]
        candidates = named or candidates
    if not candidates:
        raise NegenvError(
            "there is no column of numbers besides the time. Add one with the heading `arrivals`"
        )
    if len(candidates) > 1:
        choices = ", ".join(repr(names[index]) for index in candidates)
        raise NegenvError(f"any of {choices:.300} could be the arrivals. Select one with `trace_column`")
    return candidates[0]


def _read_arrivals(table: Table, rows: Sequence[Row], index: int) -> FloatArray:
    cells = [(table.locate_cell(row, index), row.get_cell(index).text) for row in rows]
    quantities = [_parse_count(location, text) for location, text in cells]
    separator = infer_decimal_separator(
        [
            SeparatorEvidence(location, text, next(iter(quantity.interpretations)))
            for (location, text), quantity in zip(cells, quantities, strict=True)
            if len(quantity.interpretations) == 1
        ]
    )
    arrivals = []
    for (location, text), quantity in zip(cells, quantities, strict=True):
        if separator is None and quantity.is_ambiguous:
            decimal_number, grouped_number = sorted(quantity.interpretations.values())
            raise NegenvError(
                f"{location}: {text!r} could be {decimal_number} or {grouped_number}, and no other number "
                f"decides the decimal separator. Write {decimal_number}0 or {grouped_number}"
            )
        arrivals.append(float(quantity.interpretations[separator.symbol if separator else "."]))
    return np.array(arrivals)


def _parse_count(location: str, text: str) -> Quantity:
    if not text:
        raise NegenvError(f"{location}: the value is missing. Write 0 for no arrivals")
    quantity = parse_quantity(text)
    if quantity is not None and min(quantity.interpretations.values()) < 0:
        raise NegenvError(f"{location}: a number of arrivals cannot be negative, but this is {text!r:.80}")
    if quantity is None or quantity.unit_text or math.isinf(max(quantity.interpretations.values())):
        raise NegenvError(f"{location}: expected a number of arrivals, without a unit, not {text!r:.80}")
    return quantity


def _get_rate_factor(heading: str, interval_seconds: float) -> float:
    """Return what converts a value to the arrivals in its row: 1, unless `heading` says that it is a rate."""
    words = split_words(heading.replace("/", " per "))
    for word, next_word in pairwise([*words, ""]):
        if unit_seconds := _RATE_SECONDS.get(f"per {next_word}" if word == "per" else word):
            return interval_seconds / unit_seconds
    if "rate" in words and interval_seconds != SECONDS_PER_HOUR:
        raise NegenvError(
            f"the heading {heading!r} has no unit, and the rows are not hours. Write `arrivals per hour` "
            "for a rate, or `arrivals` for a count in each row"
        )
    return 1


def _resample_to_hours(arrivals: FloatArray, interval_seconds: float) -> FloatArray:
    """Spread each row evenly over its interval. An incomplete last hour keeps its rate."""
    row_edges = np.arange(len(arrivals) + 1) * interval_seconds / SECONDS_PER_HOUR
    if row_edges[-1] > _MAX_HOURS:
        raise NegenvError(f"the trace covers {row_edges[-1]:,.0f} hours, but the limit is {_MAX_HOURS:,}")
    hour_edges = np.append(np.arange(math.ceil(row_edges[-1])), row_edges[-1])
    cumulative_arrivals = np.interp(hour_edges, row_edges, np.append(0, arrivals.cumsum()))
    return np.diff(cumulative_arrivals) / np.diff(hour_edges)

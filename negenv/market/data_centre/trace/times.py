"""Reads the times of a trace's rows, and checks that they are evenly spaced."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from negenv.errors import NegenvError
from negenv.market.data_centre.trace.table import is_data
from negenv.utils.tables.dates import DateOrder, Timestamp, infer_date_orders, parse_date, parse_serial_date
from negenv.utils.tables.numerals import parse_quantity
from negenv.utils.tables.table import Row, Table, normalize_unicode, split_words

SECONDS_PER_HOUR = 3600
_SECONDS_PER_DAY = 24 * SECONDS_PER_HOUR
_SECONDS_PER_UNIT = {"second": 1, "minute": 60, "hour": SECONDS_PER_HOUR, "day": _SECONDS_PER_DAY}
_TIME_WORDS = frozenset({"time", "timestamp", "date", "datetime", "ts", "t", "period", "step", "epoch"})
_QUALIFIER_WORDS = frozenset({"of", "the", "in", "start", "utc", "local", "unix", "elapsed", "index"})
_MAX_SPACING_ERROR = 0.02
"""Loggers' timestamps jitter, and a spreadsheet's day counts are rounded."""


class Timeline(NamedTuple):
    rows: Sequence[Row]  # oldest first
    interval_seconds: float


def find_time_columns(table: Table) -> list[int]:
    """Return the columns that have a heading such as `time` or `hour`, or start with a date or a time."""
    indices = []
    for index, heading in enumerate(table.headings):
        cell = table.rows[0].get_cell(index)
        quantity = parse_quantity(cell.text)
        is_number = quantity is not None and not quantity.unit_text  # "1 200" is also January of the year 200
        has_time_heading = _is_time_heading(heading) and any(map(is_data, table.get_column(index)))
        if has_time_heading or (parse_date(cell.text) and not is_number):
            indices.append(index)
    return indices


def read_timeline(table: Table, time_columns: Sequence[int]) -> Timeline:
    """Without a time column, the rows are consecutive hours. Raise `NegenvError` if the spacing is uneven."""
    if not time_columns or len(table.rows) < 2:
        return Timeline(table.rows, SECONDS_PER_HOUR)
    located_cells = [
        (table.locate_cell(row, index), row.get_cell(index)) for row in table.rows for index in time_columns
    ]
    timelines, errors = [], []
    # An order of day and month that is wrong makes the spacing uneven, or else makes no difference.
    for order in infer_date_orders(located_cells):
        try:
            timelines.append(_build_timeline(table, _read_seconds(table, time_columns, order)))
        except NegenvError as error:
            errors.append(error)
    if not timelines:
        raise errors[0]
    return min(timelines, key=lambda timeline: timeline.interval_seconds)


def _get_heading_words(heading: str) -> set[str]:
    return {
        word.removesuffix("s") if len(word) > 2 else word for word in split_words(heading)
    } - _QUALIFIER_WORDS


def _is_time_heading(heading: str) -> bool:
    words = _get_heading_words(heading.partition("(")[0])
    return bool(words) and words <= _TIME_WORDS | _SECONDS_PER_UNIT.keys()


class _TimeColumn(NamedTuple):
    seconds: list[float]
    resolution: str  # "datetime", or the unit that it counts: a key of `_SECONDS_PER_UNIT`


def _read_seconds(table: Table, time_columns: Sequence[int], order: DateOrder) -> list[float]:
    """A full timestamp suffices. Otherwise, the first column of days, of hours and so on are added up."""
    columns: dict[str, list[float]] = {}
    for index in time_columns:
        column = _read_time_column(table, index, order)
        columns.setdefault(column.resolution, column.seconds)
    if "datetime" in columns:
        return columns["datetime"]
    seconds = [sum(parts) for parts in zip(*columns.values(), strict=True)]
    return seconds if "day" in columns else _unwrap_days(seconds)


def _read_time_column(table: Table, index: int, order: DateOrder) -> _TimeColumn:
    texts = [normalize_unicode(cell.text) for cell in table.get_column(index)]
    words = _get_heading_words(table.headings[index])
    unit = next((unit for unit in _SECONDS_PER_UNIT if unit in words), None)
    is_serial_date = unit in (None, "day") and parse_serial_date(texts[0])
    if not parse_date(texts[0]) and not is_serial_date:
        return _read_counter_column(table, index, texts, unit)
    timestamps = []
    for row, text in zip(table.rows, texts, strict=True):
        timestamp = (parse_date(text) or parse_serial_date(text)).get(order)
        if timestamp is None:
            raise NegenvError(
                f"{table.locate_cell(row, index)}: {text!r:.80} is not a time. Write YYYY-MM-DD HH:MM"
            )
        timestamps.append(timestamp)
    if not any("month" in timestamp.fields for timestamp in timestamps):
        return _TimeColumn([_to_seconds(timestamp) % _SECONDS_PER_DAY for timestamp in timestamps], "hour")
    has_times = any(timestamp.value.time() != datetime.min.time() for timestamp in timestamps)
    return _TimeColumn(list(map(_to_seconds, timestamps)), "datetime" if has_times else "day")


def _read_counter_column(table: Table, index: int, texts: Sequence[str], unit: str | None) -> _TimeColumn:
    """Read numbers in the heading's `unit`. Without one, they must count the rows."""
    for row, text in zip(table.rows, texts, strict=True):
        if not re.fullmatch(r"\d{1,15}([.,]\d+)?", text):
            raise NegenvError(f"{table.locate_cell(row, index)}: {text!r:.80} is not a number or a time")
    numbers = [float(text.replace(",", ".")) for text in texts]
    if unit is None and min(abs(later - earlier) for earlier, later in pairwise(numbers)) != 1:
        raise NegenvError(
            f"the column {table.get_column_name(index)!r} has no unit. Name it `hour`, `minute` or `second`"
        )
    unit = unit or "hour"
    return _TimeColumn([number * _SECONDS_PER_UNIT[unit] for number in numbers], unit)


def _to_seconds(timestamp: Timestamp) -> float:
    """A time without a zone is read as UTC, so that the result is the same on every machine."""
    return timestamp.value.replace(tzinfo=timestamp.value.tzinfo or UTC).timestamp()


def _unwrap_days(seconds: Sequence[float]) -> list[float]:
    """Add a day at each midnight, if the times of day are in chronological order or its reverse."""
    unwrapped = np.unwrap(seconds, period=_SECONDS_PER_DAY)
    gaps = np.diff(unwrapped)
    is_ordered = (gaps >= 0).all() or (gaps <= 0).all()
    return unwrapped.tolist() if is_ordered and max(seconds) <= _SECONDS_PER_DAY else list(seconds)


def _build_timeline(table: Table, seconds: Sequence[float]) -> Timeline:
    times, rows = zip(*sorted(zip(seconds, table.rows, strict=True), key=lambda pair: pair[0]), strict=True)
    gaps = [later - earlier for earlier, later in pairwise(times)]
    [(interval, _)] = Counter(round(gap) for gap in gaps).most_common(1)
    for (earlier, later), gap in zip(pairwise(rows), gaps, strict=True):
        if gap == 0:
            raise NegenvError(
                f"{later.location} has the same time as {earlier.location}. Give one row for each interval, "
                "in UTC if the clocks change"
            )
    for (earlier, later), gap in zip(pairwise(rows), gaps, strict=True):
        if abs(gap - interval) > _MAX_SPACING_ERROR * interval:
            raise NegenvError(
                f"{later.location} is {gap / 60:g} minutes after {earlier.location}, but the usual interval "
                f"is {interval / 60:g} minutes. Give one row for each interval, with 0 for no arrivals"
            )
    return Timeline(rows, interval)

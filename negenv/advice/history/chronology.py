"""Checks that the rows of a history run from the oldest offer to the newest."""

import re
from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple

from negenv.errors import NegenvError
from negenv.utils.tables.dates import (
    DateInterpretations,
    DateOrder,
    Timestamp,
    make_ambiguous_date_error,
    parse_date_cell,
    parse_serial_date,
)
from negenv.utils.tables.table import Cell, Table, split_words

# Words in the heading of the offer's date: those that suffice, those that do above dates, and qualifiers.
_DATE_WORDS = {"date", "datetime", "timestamp", "datum", "fecha"}
_EVENT_WORDS = {"time", "day", "when", "dated", "sent", "received", "created", "submitted", "issued"}
_QUALIFIER_WORDS = {
    "offer", "quote", "bid", "email", "message", "negotiation", "of", "at", "on", "and", "utc",
}  # fmt: skip
# With one of these words, a column is a contract term, whose values may fall from offer to offer.
_TERM_WORDS = {
    "delivery", "deliver", "ship", "shipping", "start", "starts", "end", "ends", "due", "lead", "live",
    "effective", "completion", "payment", "response", "renewal", "valid", "validity", "expiry", "expires",
    "expiration", "until", "deadline",
}  # fmt: skip
_EXPIRY_WORDS = frozenset({"valid", "expiry", "expires", "expiration"})
_ROUND_WORDS = frozenset({"round", "rnd", "runde", "ronda", "turn", "seq", "sequence", "iteration"})
_COUNTER_WORDS = {
    "#", "no", "nr", "num", "number", "id", "index", "step", "rev", "revision", "version", "offer", "quote",
    "bid", "ref", "reference", "order", "day", "week",
}  # fmt: skip
_LABELED_NUMBER_PATTERN = re.compile(r"(?P<label>.{0,40}?)(?P<number>\d{1,18})(?:[.,]0*)?[^\d.,%]{0,20}")
# Without a full year, a longer gap means that the year changed or that its position was misread.
_MAX_GAP_WITHOUT_YEAR = timedelta(days=183)
_MAX_GAP_WITH_TWO_DIGIT_YEAR = timedelta(days=364)


class _DatedRow(NamedTuple):
    location: str
    text: str
    interpretations: DateInterpretations


def find_date_columns(table: Table, indices: Sequence[int]) -> list[int]:
    """Return the columns among `indices` that give the date or the time of each offer."""
    date_indices = []
    for index in indices:
        words = _get_heading_words(table, index)
        if not words or not words <= _DATE_WORDS | _EVENT_WORDS:
            continue
        if words & _DATE_WORDS or any(_parse_offer_date(cell) for cell in table.get_column(index)):
            date_indices.append(index)
    return date_indices


def validate_chronology(table: Table, indices: Sequence[int], date_orders: Sequence[DateOrder]) -> list[int]:
    """Raise `NegenvError` unless the rows are oldest first. Return which of `indices` are dates or rounds."""
    date_indices = find_date_columns(table, indices)
    is_order_shown = False
    for rows in _read_date_columns(table, date_indices):
        is_order_shown |= _validate_dates(rows, date_orders)

    round_indices = []
    other_indices = [index for index in indices if index not in date_indices]
    for index in other_indices:
        words = _get_heading_words(table, index)
        if words & _ROUND_WORDS and words <= _ROUND_WORDS | _COUNTER_WORDS and _read_counters(table, index):
            is_order_shown |= _validate_rounds(table, index)
            round_indices.append(index)

    if not is_order_shown:
        for index in other_indices:
            _validate_not_reversed(table, index, date_orders)
    return date_indices + round_indices


def _get_heading_words(table: Table, index: int) -> set[str]:
    """Omit qualifiers and parentheses: `Date of offer (CET)` gives `date`."""
    return set(split_words(table.headings[index].partition("(")[0])) - _QUALIFIER_WORDS


def _parse_offer_date(cell: Cell) -> DateInterpretations:
    """In a column of dates, `3.1` is a date too, and so is a serial number."""
    text = f"{cell.text}." if re.fullmatch(r"\d\d?\.\d\d?", cell.text) else cell.text
    return parse_date_cell(cell._replace(text=text)) or parse_serial_date(cell.text)


def _read_date_column(table: Table, index: int) -> dict[str, _DatedRow]:
    """Return the rows that have a value in column `index`, by location."""
    return {
        row.location: _DatedRow(table.locate_cell(row, index), cell.text, _parse_offer_date(cell))
        for row, cell in zip(table.rows, table.get_column(index), strict=True)
        if cell.text
    }


def _read_date_columns(table: Table, indices: Sequence[int]) -> list[list[_DatedRow]]:
    """A column of times of day is merged into the first column of dates."""
    date_columns: list[dict[str, _DatedRow]] = []
    time_columns: list[dict[str, _DatedRow]] = []
    for index in indices:
        column = _read_date_column(table, index)
        for row in column.values():
            if not row.interpretations:
                raise NegenvError(
                    f"{row.location}: {row.text!r:.80} is not a date. Write YYYY-MM-DD, or leave it empty"
                )
        has_dates = any(
            "month" in time.fields for row in column.values() for time in row.interpretations.values()
        )
        (date_columns if has_dates else time_columns).append(column)
    if not date_columns or not time_columns:
        return [list(column.values()) for column in date_columns + time_columns]

    dates, times = date_columns[0], time_columns[0]
    for location in dates.keys() & times.keys():
        dates[location] = _add_time_of_day(dates[location], times[location])
    return [list(column.values()) for column in date_columns]


def _add_time_of_day(date_row: _DatedRow, time_row: _DatedRow) -> _DatedRow:
    time = next(iter(time_row.interpretations.values())).value.timetz()
    interpretations = {
        order: date._replace(value=date.value.combine(date.value, time), fields=date.fields | {"hour"})
        for order, date in date_row.interpretations.items()
    }
    return _DatedRow(date_row.location, f"{date_row.text} {time_row.text}", interpretations)


def _compute_gap(earlier: Timestamp, later: Timestamp) -> timedelta:
    """Return `later - earlier`, from the fields that both state."""
    shared_fields = earlier.fields & later.fields
    start, end = earlier.value, later.value
    if start.tzinfo is None or end.tzinfo is None or "hour" not in shared_fields:
        start, end = start.replace(tzinfo=None), end.replace(tzinfo=None)
    defaults = {"year": 2000, "month": 1, "day": 1, "hour": 0}
    replacements = {name: value for name, value in defaults.items() if name not in shared_fields}
    if "hour" not in shared_fields:
        replacements |= {"minute": 0, "second": 0, "microsecond": 0}
    return end.replace(**replacements) - start.replace(**replacements)  # type: ignore[arg-type]


def _compute_gaps(rows: Sequence[_DatedRow], orders: Sequence[DateOrder]) -> dict[DateOrder, list[timedelta]]:
    """Return the gaps between consecutive rows, for each order under which every row is a date."""
    return {
        order: [
            _compute_gap(earlier.interpretations[order], later.interpretations[order])
            for earlier, later in pairwise(rows)
        ]
        for order in orders
        if all(order in row.interpretations for row in rows)
    }


def _is_descending(gaps: Sequence[timedelta]) -> bool:
    return any(gaps) and max(gaps) <= timedelta()


def _validate_dates(rows: Sequence[_DatedRow], orders: Sequence[DateOrder]) -> bool:
    """Return whether the dates advance. Their day-month order matters only if it reverses the rows."""
    gaps_by_order = _compute_gaps(rows, orders)
    if len(rows) < 2:
        return False
    if not gaps_by_order:
        row = next(row for row in rows if orders[0] not in row.interpretations)
        raise NegenvError(
            f"{row.location}: {row.text!r} does not have the {orders[0].value}. Write YYYY-MM-DD"
        )
    ascending_orders = [order for order, gaps in gaps_by_order.items() if min(gaps) >= timedelta()]
    if not ascending_orders:
        gaps = next(iter(gaps_by_order.values()))
        index = next(index for index, gap in enumerate(gaps) if gap < timedelta())
        has_year = all("year" in date.fields for date in rows[index].interpretations.values())
        raise NegenvError(
            f"{rows[index + 1].location}: the dates are out of order: {rows[index + 1].text!r} follows "
            f"{rows[index].text!r}. List the oldest offer first{'' if has_year else ', and write the years'}"
        )
    if any(_is_descending(gaps) for gaps in gaps_by_order.values()):
        row = next(row for row in rows if len(set(row.interpretations.values())) > 1)
        raise NegenvError(f"{row.location}: {make_ambiguous_date_error(row.text, row.interpretations)}")

    order = min(ascending_orders, key=lambda order: max(gaps_by_order[order]))
    for (earlier, later), gap in zip(pairwise(rows), gaps_by_order[order], strict=True):
        if gap > _get_max_gap(earlier.interpretations[order], later.interpretations[order]):
            raise NegenvError(
                f"{later.location}: without four-digit years, it is unclear whether {later.text!r} is after "
                f"{earlier.text!r}. Write dates as YYYY-MM-DD"
            )
    return any(gaps_by_order[order])


def _get_max_gap(earlier: Timestamp, later: Timestamp) -> timedelta:
    if "year" not in earlier.fields & later.fields:
        return _MAX_GAP_WITHOUT_YEAR
    return _MAX_GAP_WITH_TWO_DIGIT_YEAR if later.has_two_digit_year else timedelta.max


def _read_counters(table: Table, index: int) -> list[tuple[str, int]]:
    """Return the (location, number) of each cell such as `2`, `R2` or `2nd` in column `index`."""
    return [
        (table.locate_cell(row, index), int(match["number"]))
        for row in table.rows
        if (match := _LABELED_NUMBER_PATTERN.fullmatch(row.get_cell(index).text))
    ]


def _validate_rounds(table: Table, index: int) -> bool:
    """Return whether the rounds advance at all."""
    counters = _read_counters(table, index)
    for (_, earlier), (location, later) in pairwise(counters):
        if later < earlier:
            raise NegenvError(
                f"{location}: the rounds are out of order: {later} follows {earlier}. "
                "List the oldest offer first"
            )
    location, first_round = counters[0]
    is_first_row = location == table.locate_cell(table.rows[0], index)
    if first_round > 1 and is_first_row and "round" in split_words(table.headings[index]):
        raise NegenvError(
            f"{location}: the history begins in round {first_round}. List all the offers, or count from 1"
        )
    return counters[-1][1] > first_round


def _validate_not_reversed(table: Table, index: int, orders: Sequence[DateOrder]) -> None:
    """Reject a column, under any heading, whose dates or serial numbers only fall."""
    words = set(split_words(table.headings[index]))
    if words & _TERM_WORDS and not words & _EXPIRY_WORDS:
        return
    texts = [cell.text for cell in table.get_column(index) if cell.text]
    dated_rows = [row for row in _read_date_column(table, index).values() if row.interpretations]
    if any(parse_date_cell(cell) for cell in table.get_column(index)):
        is_reversed = any(map(_is_descending, _compute_gaps(dated_rows, orders).values()))
    else:
        numbers = [number for _, number in _read_counters(table, index)]
        steps = {earlier - later for earlier, later in pairwise(numbers)}
        is_descending = len(numbers) == len(texts) and any(steps) and min(steps) >= 0
        is_reversed = is_descending and (
            words <= _COUNTER_WORDS | _ROUND_WORDS or (max(steps) == 1 and numbers[-1] <= 1)
        )
    if is_reversed:
        raise NegenvError(
            f"the column {table.get_column_name(index)!r} falls from {texts[0]!r:.40} to {texts[-1]!r:.40}, "
            "so the newest offer may be first. List the oldest offer first or, if it is, add a `round` column"
        )

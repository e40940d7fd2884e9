"""Dates in text, and whether a file writes the day or the month first."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import Enum
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from negenv.errors import NegenvError
from negenv.utils.tables.table import Cell, normalize_unicode

if TYPE_CHECKING:
    from dateutil.parser import parserinfo

_MONTH_NAME_LOCALES = ("de", "es", "fr", "it", "nl", "pt")
_MAX_DATE_LENGTH = 80
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_UNIX_EPOCH = datetime(1970, 1, 1)
# dateutil fills missing fields from a default, so two defaults reveal which are missing. Both are leap years.
_DEFAULT_DATE = datetime(2000, 1, 1)
_OTHER_DEFAULT_DATE = datetime(2004, 3, 2, 1)
_UTC_OFFSET_HOURS = {
    "PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6, "CDT": -5, "EST": -5, "EDT": -4,
    "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "SGT": 8, "JST": 9, "AEST": 10, "AEDT": 11,
}  # fmt: skip
_NUMERIC_DATE = re.compile(
    r"(?P<weekday_or_time>(?:[^\W\d]+[.,]* )?(?:\d\d?:[\d:]+(?: ?[AaPp][Mm])?,? )?)"
    r"(?P<first>\d\d?)(?P<separator>[./-]) ?(?P<second>\d\d?)"
    r"(?:(?P=separator) ?(?P<year>\d{4}|\d\d)(?![\d:])|\.?(?![\d:./-]))"
)


class DateOrder(Enum):
    DAY_FIRST = "day first"
    MONTH_FIRST = "month first"


class Timestamp(NamedTuple):
    value: datetime
    fields: frozenset[str]  # which of year, month, day and hour the text states
    has_two_digit_year: bool = False  # in an all-numeric date, where it could also be the day


DateInterpretations = dict[DateOrder, Timestamp]
"""A cell's timestamp under each order for which it is valid. It is empty if the cell is not a date."""


def parse_date_cell(cell: Cell) -> DateInterpretations:
    if isinstance(cell.value, datetime):
        return _make_interpretations(cell.value)
    return parse_date(cell.text)


def parse_serial_date(text: str) -> DateInterpretations:
    """Read a spreadsheet's day count or a Unix time. Only a heading can tell them from other numbers."""
    if re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", text):
        return _make_interpretations(_SPREADSHEET_EPOCH + timedelta(days=float(text.replace(",", "."))))
    if re.fullmatch(r"1\d{9}(\d{3}|\.\d+)?", text):
        return _make_interpretations(_UNIX_EPOCH + timedelta(seconds=int(text[:10])))
    return {}


def _make_interpretations(value: datetime) -> DateInterpretations:
    has_time = value.time() != _DEFAULT_DATE.time()
    fields = {"year", "month", "day", "hour"} if has_time else {"year", "month", "day"}
    return dict.fromkeys(DateOrder, Timestamp(value, frozenset(fields)))


@lru_cache(maxsize=4096)
def parse_date(text: str) -> DateInterpretations:
    text = normalize_unicode(text)
    is_number = re.fullmatch(r"[-+]?\d*[.,]?\d*", text) and not re.fullmatch(r"(19|20)\d{6}", text)
    if len(text) > _MAX_DATE_LENGTH or is_number:
        return {}
    text = re.sub(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]", r"\1-\2-\3 ", text)
    text = re.sub(r"(?:GMT|UTC)(?=[-+]\d)", "", text)  # dateutil would invert the offset, as POSIX does

    if match := _NUMERIC_DATE.match(text):
        return _parse_numeric_date(match)
    timestamp = _parse_timestamp(text)
    return dict.fromkeys(DateOrder, timestamp) if timestamp else {}


def _parse_numeric_date(match: re.Match[str]) -> DateInterpretations:
    """dateutil's `dayfirst` is only a preference, so each order is rewritten with the year first."""
    year = match["year"] or str(_DEFAULT_DATE.year)
    full_year = f"20{year}" if len(year) == 2 else year
    remainder = f"{match['weekday_or_time']} {match.string[match.end() :]}"
    month_and_day_by_order = {
        DateOrder.DAY_FIRST: (match["second"], match["first"]),
        DateOrder.MONTH_FIRST: (match["first"], match["second"]),
    }
    interpretations = {}
    for order, (month, day) in month_and_day_by_order.items():
        timestamp = _parse_timestamp(f"{full_year}-{month}-{day} {remainder}")
        if timestamp and timestamp.value.month == int(month):
            fields = timestamp.fields if match["year"] else timestamp.fields - {"year"}
            interpretations[order] = Timestamp(timestamp.value, fields, has_two_digit_year=len(year) == 2)
    return interpretations


def _parse_timestamp(text: str) -> Timestamp | None:
    """Return None unless `text` states a month or a time of day."""
    from dateutil import parser

    try:
        value, other_value = (
            parser.parse(text, _get_parser_info(), default=default, tzinfos=_get_utc_offset)
            for default in (_DEFAULT_DATE, _OTHER_DEFAULT_DATE)
        )
        value.utcoffset()  # raises if the offset is a day or more
    except (ValueError, ArithmeticError):
        return None
    names = ("year", "month", "day", "hour")
    fields = frozenset(name for name in names if getattr(value, name) == getattr(other_value, name))
    is_time_of_day = fields == {"hour"} and re.search(r"(?i)\d:\d|\d ?[ap]\.?m\b", text)
    return Timestamp(value, fields) if "month" in fields or is_time_of_day else None


def _get_utc_offset(zone_name: str | None, offset_seconds: int | None) -> int | None:
    if offset_seconds is None and zone_name in _UTC_OFFSET_HOURS:
        return _UTC_OFFSET_HOURS[zone_name] * 3600
    return offset_seconds


@cache
def _get_parser_info() -> "parserinfo":
    from babel.dates import get_month_names
    from dateutil.parser import parserinfo

    month_names = [list(names) for names in parserinfo.MONTHS]
    for locale in _MONTH_NAME_LOCALES:
        for width in ("wide", "abbreviated"):
            for context in ("format", "stand-alone"):
                for month, name in get_month_names(width, context, locale).items():
                    month_names[month - 1].append(name.rstrip("."))

    class MultilingualParserInfo(parserinfo):
        JUMP = [*parserinfo.JUMP, "de", "uhr"]  # noqa: RUF012
        MONTHS = [tuple(names) for names in month_names]  # type: ignore[misc]  # noqa: RUF012

    return MultilingualParserInfo()


def infer_date_orders(located_cells: Sequence[tuple[str, Cell]]) -> list[DateOrder]:
    """Return the orders under which every date among the (location, cell) pairs is valid."""
    evidence: dict[DateOrder, tuple[str, str]] = {}
    for location, cell in located_cells:
        interpretations = parse_date_cell(cell)
        if len(interpretations) == 1:
            evidence.setdefault(next(iter(interpretations)), (location, cell.text))
    if len(evidence) > 1:
        (order, (location, text)), (other_order, (other_location, other_text)) = evidence.items()
        raise NegenvError(
            f"{other_location}: {other_text!r} has the {other_order.value}, but {text!r} ({location}) "
            f"has the {order.value}. Write dates as YYYY-MM-DD"
        )
    if evidence:
        return list(evidence)
    matches = [_NUMERIC_DATE.match(cell.text) for _, cell in located_cells if parse_date_cell(cell)]
    if {match["separator"] for match in matches if match} == {"."}:
        return [DateOrder.DAY_FIRST]  # month-first locales use no points
    return list(DateOrder)


def make_ambiguous_date_error(text: str, interpretations: DateInterpretations) -> NegenvError:
    dates = " or ".join(
        f"{timestamp.value.day} {timestamp.value:%B}" for timestamp in interpretations.values()
    )
    return NegenvError(
        f"{text!r} could be {dates}, and no other date shows whether the day or the month is first. "
        "Write dates as YYYY-MM-DD"
    )

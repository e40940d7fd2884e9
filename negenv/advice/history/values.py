"""Converts a cell, or an answer at a prompt, to a level of its issue."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from negenv.advice.history.units import Unit, UnitValidator, parse_issue_unit, parse_unit
from negenv.errors import NegenvError, add_error_context, make_unknown_name_error
from negenv.scenarios.issues import DiscreteIssue, Issue, RangeIssue
from negenv.text import escape_control_characters
from negenv.utils.tables.dates import (
    DateOrder,
    Timestamp,
    make_ambiguous_date_error,
    parse_date,
    parse_date_cell,
    parse_serial_date,
)
from negenv.utils.tables.numerals import DecimalSeparator, Quantity, format_number, parse_quantity
from negenv.utils.tables.table import Cell, normalize_text

# The two values of "1,500" differ by a factor of 1,000, so this margin around a narrow range admits one.
_PLAUSIBILITY_FACTOR = 10


class FormatConventions(NamedTuple):
    """How one file writes numbers and dates."""

    decimal_separator: DecimalSeparator = DecimalSeparator(".", is_assumed=True)
    date_orders: Sequence[DateOrder] = tuple(DateOrder)


class ValueNotInIssueError(NegenvError):
    """The cell is well-formed, but the issue does not have its value. `number` is that value, if any."""

    def __init__(self, message: object, number: Decimal | None = None) -> None:
        super().__init__(message)
        self.number = number


class ValueReader:
    """Reads the cells of one issue."""

    def __init__(self, issue: Issue) -> None:
        self.issue = issue
        self.unit_validator = UnitValidator(issue)
        self._values = issue.values if isinstance(issue, DiscreteIssue) else ()

    def read_level(self, cell: Cell, conventions: FormatConventions, unit_texts: Sequence[str] = ()) -> float:
        """`unit_texts` are the units that other cells and the heading state for `cell`."""
        if cell.is_uncalculated_formula:
            raise NegenvError(
                f"the formula {cell.text!r:.80} has no stored result. "
                "Recalculate and save the workbook in a spreadsheet program, or enter the value"
            )
        if not cell.text:
            raise NegenvError("there is no value")
        level = self.find_level_by_name(cell)
        if level is not None and self.unit_validator.get_multiplier(*unit_texts) == 1:
            return level
        if self.has_dates:
            return self._read_date_level(cell, conventions.date_orders)

        quantity = self.parse_cell_quantity(cell)
        if quantity is None:
            raise self._make_invalid_value_error(cell)
        number = self._select_reading(cell, quantity, conventions.decimal_separator, unit_texts)
        level = self._levels_by_quantity.get((number, self._parse_full_unit(quantity.unit_text)))
        if level is not None:
            return level
        if not self._numeric_values:
            raise self._make_invalid_value_error(cell)
        number *= self._get_multiplier(cell, quantity, unit_texts)
        number_text = format_number(number)
        try:
            return self.issue.encode_value(number_text)
        except NegenvError as error:
            prefix = "" if number_text == cell.text else f"{cell.text!r}: "
            raise ValueNotInIssueError(f"{prefix}{error}", number) from None

    def find_level_by_name(self, cell: Cell) -> int | None:
        """Return the level of the discrete value that `cell` spells, if there is exactly one."""
        levels = self._levels_by_name.get(_normalize_name(cell.text), [])
        if len(levels) > 1:
            levels = [level for level in levels if str(self._values[level]) == cell.text]
        return levels[0] if len(levels) == 1 else None

    def parse_cell_quantity(self, cell: Cell) -> Quantity | None:
        if isinstance(cell.value, datetime):
            return None
        quantity = parse_quantity(cell.text)
        if quantity and cell.value is not None:
            return quantity._replace(interpretations=dict.fromkeys(".,", cell.value))
        return quantity

    def is_plausible(self, number: Decimal) -> bool:
        """Return whether `number` has the order of magnitude of the issue's values."""
        if not self._numeric_values:
            return False
        low, high = min(self._numeric_values), max(self._numeric_values)
        low = min(low * _PLAUSIBILITY_FACTOR, low / _PLAUSIBILITY_FACTOR)
        high = max(high * _PLAUSIBILITY_FACTOR, high / _PLAUSIBILITY_FACTOR)
        return low <= number <= high

    def _select_reading(
        self, cell: Cell, quantity: Quantity, separator: DecimalSeparator, unit_texts: Sequence[str]
    ) -> Decimal:
        """The issue's range never selects a reading. It can only reject one that rests on an assumption."""
        if not quantity.is_ambiguous:
            return next(iter(quantity.interpretations.values()))
        number = quantity.interpretations[separator.symbol]
        if not separator.is_assumed:
            return number
        decimal_number, grouped_number = sorted(quantity.interpretations.values(), key=abs)
        if number == grouped_number and parse_unit(quantity.unit_text).currencies:
            return number  # "$4,500" is a formatted amount
        other_reading = decimal_number if number == grouped_number else grouped_number
        if self.is_plausible(other_reading * self._get_multiplier(cell, quantity, unit_texts)):
            raise NegenvError(
                f"{cell.text!r} could be {decimal_number} or {grouped_number}, and no other number "
                f"decides the decimal separator. Write {decimal_number}0 or {grouped_number}"
            )
        return number

    def _get_multiplier(self, cell: Cell, quantity: Quantity, unit_texts: Sequence[str]) -> Decimal:
        with add_error_context(repr(cell.text)):
            return self.unit_validator.get_multiplier(quantity.unit_text, *unit_texts)

    def _read_date_level(self, cell: Cell, orders: Sequence[DateOrder]) -> int:
        interpretations = parse_date_cell(cell) or parse_serial_date(cell.text)
        timestamps = {interpretations[order] for order in orders if order in interpretations}
        if len(timestamps) > 1:
            raise make_ambiguous_date_error(cell.text, interpretations)
        for timestamp in timestamps:
            levels = [
                level
                for level, value in self._dates_by_level.items()
                if value.value == timestamp.value and value.fields - {"hour"} <= timestamp.fields
            ]
            if len(levels) == 1:
                return levels[0]
        raise self._make_invalid_value_error(cell)

    def _make_invalid_value_error(self, cell: Cell) -> NegenvError:
        if isinstance(self.issue, RangeIssue):
            return NegenvError(f"{cell.text!r:.80} is not a number")
        return ValueNotInIssueError(make_unknown_name_error("value", cell.text, self._values))

    def _parse_full_unit(self, unit_text: str) -> Unit:
        return parse_unit(unit_text, parse_issue_unit(self.issue))

    @property
    def has_dates(self) -> bool:
        return bool(self._dates_by_level) and not self._numeric_values

    @cached_property
    def _levels_by_name(self) -> dict[str, list[int]]:
        levels = defaultdict(list)
        for level, value in enumerate(self._values):
            levels[_normalize_name(str(value))].append(level)
        return levels

    @cached_property
    def _dates_by_level(self) -> dict[int, Timestamp]:
        """The discrete values that are unambiguous dates or times, unlike `24/7` or `10-20`."""
        dates = {}
        for level, value in enumerate(self._values):
            timestamps = set(parse_date(str(value)).values())
            if len(timestamps) == 1 and not re.fullmatch(r"\d\d?[./-]\d\d?", str(value)):
                dates[level] = timestamps.pop()
        return dates

    @cached_property
    def _quantities_by_level(self) -> dict[int, Quantity]:
        quantities = {level: parse_quantity(str(value)) for level, value in enumerate(self._values)}
        return {
            level: quantity
            for level, quantity in quantities.items()
            if quantity and "." in quantity.interpretations
        }

    @cached_property
    def _levels_by_quantity(self) -> dict[tuple[Decimal, Unit], int]:
        """The discrete values that include a unit, such as `8 GB` or `$500`."""
        return {
            (quantity.interpretations["."], self._parse_full_unit(quantity.unit_text)): level
            for level, quantity in self._quantities_by_level.items()
            if quantity.unit_text
        }

    @cached_property
    def _numeric_values(self) -> list[float]:
        """The bounds of a range, or the discrete values that are plain numbers."""
        if isinstance(self.issue, RangeIssue):
            return [self.issue.low, self.issue.high]
        quantities = self._quantities_by_level.values()
        return [float(quantity.interpretations["."]) for quantity in quantities if not quantity.unit_text]


def _normalize_name(text: str) -> str:
    """Control characters match their escaped form, which is what a prompt shows."""
    return escape_control_characters(normalize_text(text))

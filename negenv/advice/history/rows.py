"""Reads the offers in the rows of one counterparty: blanks, revisions, drafts and unlisted values."""

from collections.abc import Sequence
from typing import NamedTuple

from negenv.advice.history.columns import IssueColumn
from negenv.advice.history.offers import HistoryEntry
from negenv.advice.history.units import parse_unit
from negenv.advice.history.values import FormatConventions, ValueNotInIssueError, ValueReader
from negenv.errors import NegenvError, add_error_context
from negenv.scenarios.issues import RangeIssue
from negenv.scenarios.profile import Profile
from negenv.scenarios.value_functions import PiecewiseFunction
from negenv.utils.tables.numerals import parse_quantity
from negenv.utils.tables.table import Row, Table, split_words

_DRAFT_MARKERS = (["draft"], ["unsent"], ["not", "sent"], ["my", "draft"], ["our", "draft"])


class RowOffers(NamedTuple):
    entries: list[HistoryEntry]
    draft: list[float] | None
    notes: list[str]


class OfferReader:
    """Reads rows of `table`. With `profile`, a number outside its issue is read if the profile scores it."""

    def __init__(
        self,
        table: Table,
        columns: Sequence[IssueColumn],
        readers: Sequence[ValueReader],
        conventions: FormatConventions,
        profile: Profile | None,
    ) -> None:
        self._table = table
        self._columns = columns
        self._readers = readers
        self._conventions = conventions
        self._profile = profile

    def read_offers(
        self, rows: Sequence[Row], is_own_by_row: Sequence[bool], unused_indices: Sequence[int]
    ) -> RowOffers:
        entries: list[HistoryEntry] = []
        draft, notes = None, list[str]()
        for row, is_own in zip(rows, is_own_by_row, strict=True):
            previous = next((entry.levels for entry in reversed(entries) if entry.is_own == is_own), None)
            levels = self.read_row(row, previous, notes)
            is_marked = any(
                split_words(row.get_cell(index).text) in _DRAFT_MARKERS for index in unused_indices
            )
            if is_own and is_marked and row is rows[-1]:
                draft = levels
                notes.append(f"{row.location} is marked as a draft, so it counts as not sent.")
            elif entries and entries[-1].is_own == is_own:
                entries[-1] = HistoryEntry(is_own, levels)
                owner = "your" if is_own else "their"
                notes.append(f"{row.location} follows {owner} own offer, so it replaces that as a revision.")
            else:
                entries.append(HistoryEntry(is_own, levels))
        opponent_rows = [row for row, is_own in zip(rows, is_own_by_row, strict=True) if not is_own]
        if opponent_rows:
            notes += self._list_unscored_amounts(opponent_rows[-1], unused_indices)
        return RowOffers(entries, draft, notes)

    def read_row(self, row: Row, previous: Sequence[float] | None, notes: list[str]) -> list[float]:
        """Return the row's levels, and append to `notes`. A blank repeats the level in `previous`."""
        is_blank = [not row.get_cell(column.column_index).text for column in self._columns]
        if previous is not None and all(is_blank):
            raise NegenvError(
                f"{row.location}: no issue has a value. Remove the row, or fill in the repeated offer"
            )
        levels = []
        for index in range(len(self._columns)):
            if is_blank[index] and previous is not None:
                levels.append(previous[index])
            else:
                levels.append(self._read_level(row, index, notes))
        if any(is_blank):
            names = [
                reader.issue.name
                for reader, is_missing in zip(self._readers, is_blank, strict=True)
                if is_missing
            ]
            notes.append(f"{row.location} has no {', '.join(names)}, so that party's last value is repeated.")
        return levels

    def _read_level(self, row: Row, issue_index: int, notes: list[str]) -> float:
        table, column, reader = self._table, self._columns[issue_index], self._readers[issue_index]
        unit_texts = []
        for index in column.unit_column_indices:
            unit_texts.append(row.get_cell(index).text)
            with add_error_context(table.locate_cell(row, index)):
                reader.unit_validator.validate_unit(unit_texts[-1])
        location = table.locate_cell(row, column.column_index)
        with add_error_context(location):
            reader.unit_validator.validate_unit(column.heading_unit)
            cell = row.get_cell(column.column_index)
            try:
                return reader.read_level(cell, self._conventions, [*unit_texts, column.heading_unit])
            except ValueNotInIssueError as error:
                level, note = self._score_unlisted_value(issue_index, error)
        notes.append(f"{location}: {cell.text} {note}")
        return level

    def _score_unlisted_value(self, index: int, error: ValueNotInIssueError) -> tuple[float, str]:
        """Return the level of a number that the issue does not have, and how the profile scores it."""
        reader = self._readers[index]
        issue, function = reader.issue, self._profile and self._profile.value_functions[index]
        if not (isinstance(issue, RangeIssue) and isinstance(function, PiecewiseFunction)) or not (
            error.number is not None and reader.is_plausible(error.number)
        ):
            sentence = str(error) if str(error).endswith("?") else f"{error}."
            raise NegenvError(
                f"{sentence} If the offer is as written, extend the issue in the scenario, and score the new "
                "value in your preferences"
            ) from None
        level = issue.compute_level(float(error.number))
        if 0 <= level <= issue.max_level:
            return level, "lies between two steps, and is scored by interpolation."
        nearest_level = min(max(level, function.levels[0]), function.levels[-1])
        if nearest_level == level:
            return level, "is outside the issue's range, and is scored by your preferences."
        nearest = f"{issue.low + nearest_level * issue.value_per_level:.9g}"
        return (
            level,
            f"is outside the issue's range, and scores the same as {nearest}, where your preferences end.",
        )

    def _list_unscored_amounts(self, row: Row, unused_indices: Sequence[int]) -> list[str]:
        notes = []
        for index in unused_indices:
            text = row.get_cell(index).text
            quantity = parse_quantity(text)
            if quantity and parse_unit(quantity.unit_text).currencies:
                notes.append(
                    f"Warning: their latest offer has {self._table.get_column_name(index)} {text:.60}, which "
                    "is not an issue, so no figure here counts it. If it is a term, add it to the scenario."
                )
        return notes

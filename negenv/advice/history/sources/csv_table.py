"""Reads a CSV history, and detects numbers that an unquoted comma has split across cells."""

import csv
import re
from collections.abc import Sequence
from io import StringIO

from negenv.advice.history.columns import NOTE_WORDS, Layout, make_missing_header_error, score_header_row
from negenv.advice.history.size_limits import MAX_COLUMNS, validate_table_size
from negenv.advice.history.units import is_compatible, parse_issue_unit, parse_unit
from negenv.advice.history.values import ValueReader
from negenv.errors import NegenvError
from negenv.scenarios.issues import Issue
from negenv.utils.tables.csv_rows import DELIMITERS, iterate_csv_rows, validate_row_widths
from negenv.utils.tables.numerals import parse_quantity
from negenv.utils.tables.table import MAX_TITLE_ROWS, Cell, Row, Table, split_words

_MAX_HEADER_LINES = 20  # quoted headings may contain line breaks


def read_csv_table(text: str, issues: Sequence[Issue]) -> Table:
    if not text.strip(' \t\r\n,;"'):
        return Table()
    lines = list(StringIO(text, newline=""))
    try:
        header_index, delimiter = _find_header(lines, issues)
    except csv.Error as error:
        raise NegenvError(f"not a CSV table ({error})") from None

    rows: list[Row] = []
    for row in iterate_csv_rows(lines, delimiter, header_index):
        validate_table_size(len(rows), len(row.cells))
        rows.append(row)
    header, *offers = rows
    validate_row_widths(offers, len(header.cells), delimiter)
    return Table([cell.text for cell in header.cells], offers, delimiter, "".join(lines[:header_index]))


def _find_header(lines: Sequence[str], issues: Sequence[Issue]) -> tuple[int, str]:
    """Return the line index and the delimiter that give the most required headings."""
    scores = {}
    for line_index in range(min(len(lines), MAX_TITLE_ROWS)):
        for delimiter in DELIMITERS:
            header_lines = lines[line_index : line_index + _MAX_HEADER_LINES]
            texts = next(csv.reader(header_lines, delimiter=delimiter, skipinitialspace=True), [])
            scores[line_index, delimiter] = score_header_row(texts[:MAX_COLUMNS], issues)
            if scores[line_index, delimiter] > len(issues):
                return line_index, delimiter
    if not any(scores.values()):
        raise make_missing_header_error(issues)
    return max(scores, key=lambda key: scores[key])


def reject_split_numbers(table: Table, layout: Layout, readers: Sequence[ValueReader]) -> None:
    """Reject a row that is also a complete offer if two adjacent cells are one number, as in `them,4,500`.

    Such a split moves the later cells one column to the right, so the column after the last issue is filled.
    """
    readers_by_index = {
        column.column_index: reader for column, reader in zip(layout.issue_columns, readers, strict=True)
    }
    overflow_index = max(readers_by_index) + 1
    if table.delimiter != "," or overflow_index >= len(table.headings):
        return
    heading_words = set(split_words(table.headings[overflow_index]))
    has_own_data = bool(heading_words) and not heading_words & NOTE_WORDS
    has_own_data &= all(cell.text[:1].isdigit() for cell in table.get_column(overflow_index))

    for row in table.rows:
        # From the right, so that the search ends at the first issue that a shift would leave without a value.
        for index in reversed(range(overflow_index)):
            left_text, right_cell = row.get_cell(index).text, row.get_cell(index + 1)
            reader, joined_text = readers_by_index.get(index), f"{left_text},{right_cell.text}"
            is_adjacent = left_text[-1:].isdigit() and right_cell.text[:1].isdigit()
            if (
                is_adjacent
                and joined_text in row.source
                and _is_one_number(joined_text, reader, has_own_data)
            ):
                raise NegenvError(
                    f"{table.locate_cell(row, index)}: is {joined_text} one number? If so, put it in quotes. "
                    "If not, put a space after the comma"
                )
            if reader and not _could_be_value(right_cell, reader):
                break


def _could_be_value(cell: Cell, reader: ValueReader) -> bool:
    if reader.find_level_by_name(cell) is not None:
        return True
    quantity = parse_quantity(cell.text)
    return quantity is not None and (reader.has_dates or _has_issue_unit(quantity.unit_text, reader.issue))


def _has_issue_unit(unit_text: str, issue: Issue) -> bool:
    expected = parse_issue_unit(issue)
    return is_compatible(parse_unit(unit_text, expected), expected)


def _is_one_number(text: str, reader: ValueReader | None, overflow_has_own_data: bool) -> bool:
    """`reader` is None if `text` starts in a column that is not an issue's."""
    quantity = parse_quantity(text)
    if quantity is None or (reader and not _has_issue_unit(quantity.unit_text, reader.issue)):
        return False
    grouped_number = quantity.interpretations.get(".")
    if grouped_number is not None:
        return not overflow_has_own_data or (reader is not None and reader.is_plausible(grouped_number))
    if overflow_has_own_data or re.search(r",\d{4}", text):
        return False
    return reader is None or quantity.interpretations[","] in reader.issue

"""Finds the delimiter, the headings and the data rows of a trace."""

import csv
import re
from collections.abc import Sequence
from io import StringIO
from itertools import pairwise

from negenv.errors import NegenvError
from negenv.utils.tables.csv_rows import DELIMITERS, iterate_csv_rows, validate_row_widths
from negenv.utils.tables.dates import parse_date
from negenv.utils.tables.table import MAX_TITLE_ROWS, Cell, Row, Table, normalize_unicode, split_words

_NUMBER_START = re.compile(r"[-+−(]?[.,]?\d")
_SUMMARY_WORDS = frozenset({"total", "totals", "sum", "subtotal", "average", "mean"})
_DELIMITER_SAMPLE_SIZE = 200


def read_trace_table(text: str) -> Table:
    """Omit a title, comments and summary rows. A file that starts with its data gets empty headings."""
    lines = list(StringIO(text, newline=""))
    delimiter = _find_delimiter(lines)
    rows = [row for row in iterate_csv_rows(lines, delimiter) if not _is_comment(row)]
    if rows and all(is_data(cell) for cell in rows[0].cells if cell.text):
        headings = [""] * len(rows[0].cells)
    else:
        header_index = _find_header_index(rows)
        headings = _read_headings(rows[: header_index + 1])
        rows = rows[header_index + 1 :]
    rows = [row for row in rows if not _is_summary(row)]
    validate_row_widths(rows, len(headings), delimiter)
    return Table(headings, rows, delimiter)


def is_data(cell: Cell) -> bool:
    """Return whether `cell` is meant as a number or a time, even if it is malformed."""
    return bool(_NUMBER_START.match(normalize_unicode(cell.text)) or parse_date(cell.text))


def _find_delimiter(lines: Sequence[str]) -> str:
    """The comma is tried last, since it may also be a decimal separator."""
    sample = [line for line in lines[:_DELIMITER_SAMPLE_SIZE] if line.strip()]
    for delimiter in reversed(DELIMITERS):
        try:
            split_count = sum(len(texts) > 1 for texts in csv.reader(sample, delimiter=delimiter))
        except csv.Error as error:
            raise NegenvError(f"not a CSV table ({error})") from None
        if 2 * split_count > len(sample):
            return delimiter
    return ","


def _find_header_index(rows: Sequence[Row]) -> int:
    """Return the first of the widest rows that have no data and precede a row that has."""
    widths = {
        index: _count_values(row)
        for index, (row, next_row) in enumerate(pairwise(rows[:MAX_TITLE_ROWS]))
        if not any(map(is_data, row.cells)) and any(map(is_data, next_row.cells))
    }
    if not widths:
        raise NegenvError("expected a row of headings, such as `time,arrivals`, and rows of numbers below it")
    return max(widths, key=lambda index: widths[index])


def _read_headings(rows: Sequence[Row]) -> list[str]:
    """`rows` end with the header. If the row above it is as wide, the last one has the columns' units."""
    *earlier_rows, header = rows
    above = earlier_rows[-1] if earlier_rows else Row("", [])
    if _count_values(above) < max(_count_values(header), 2) or any(map(is_data, above.cells)):
        return [cell.text for cell in header.cells]
    return [f"{cell.text} ({header.get_cell(index).text})" for index, cell in enumerate(above.cells)]


def _count_values(row: Row) -> int:
    return sum(bool(cell.text) for cell in row.cells)


def _is_comment(row: Row) -> bool:
    """A spreadsheet's error, such as `#N/A`, is no comment, and nor is the heading `#`."""
    return row.cells[0].text.startswith(("# ", "##", "```"))


def _is_summary(row: Row) -> bool:
    first_text = next(cell.text for cell in row.cells if cell.text)
    return not first_text[0].isdigit() and bool(_SUMMARY_WORDS.intersection(split_words(first_text)))

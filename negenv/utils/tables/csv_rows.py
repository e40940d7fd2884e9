"""Splits the lines of a CSV file into rows."""

import csv
from collections.abc import Iterator, Sequence

from negenv.errors import NegenvError
from negenv.utils.tables.table import Cell, Row

DELIMITERS = ",;\t"


def iterate_csv_rows(lines: Sequence[str], delimiter: str, start_index: int = 0) -> Iterator[Row]:
    """Yield each row that is not blank, from the line at `start_index`."""
    reader = csv.reader(lines[start_index:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line_index = start_index
    try:
        for texts in reader:
            end_index = start_index + reader.line_num
            if "".join(texts).strip():
                cells = [Cell(text.strip()) for text in texts]
                yield Row(f"line {line_index + 1}", cells, "".join(lines[line_index:end_index]))
            line_index = end_index
    except csv.Error as error:
        raise NegenvError(f"line {line_index + 1}: not valid CSV ({error}). Check its quotes") from None


def validate_row_widths(rows: Sequence[Row], heading_count: int, delimiter: str) -> None:
    """Raise `NegenvError` for a row with data past the last heading."""
    for row in rows:
        if any(cell.text for cell in row.cells[heading_count:]):
            raise NegenvError(
                f"{row.location}: there are more cells than headings. "
                f"Put quotes around each value that contains {delimiter!r}, such as a number or a note"
            )

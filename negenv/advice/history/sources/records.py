"""Reads a history from a list of mappings, as YAML, JSON and Python programs give it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from negenv.advice.history.size_limits import validate_table_size
from negenv.errors import NegenvError
from negenv.scenarios.issues import Issue
from negenv.utils.tables.table import Cell, Row, Table, normalize_text


def read_record_table(records: object, issues: Sequence[Issue]) -> Table:
    if records is None:
        return Table()
    if not isinstance(records, list | tuple) or not all(isinstance(record, Mapping) for record in records):
        raise NegenvError("expected a list of offers, each with a `party` and a value for each issue")
    validate_table_size(len(records), 0)

    issue_names = tuple(issue.name for issue in issues)
    headings: dict[str, str] = {}  # the first spelling of each key
    cells_by_location = {}
    for number, record in enumerate(records, start=1):
        location = f"offer {number}"
        _reject_split_numbers(record, location)
        cells = {}
        for key, value in record.items():
            column_key = _get_column_key(str(key), issue_names)
            if column_key in cells:
                raise NegenvError(f"{location}: {headings[column_key]} is given twice")
            headings.setdefault(column_key, str(key))
            validate_table_size(number, len(headings))
            cells[column_key] = Cell.from_value(value)
        cells_by_location[location] = cells
    rows = [
        Row(location, [cells.get(column_key, Cell()) for column_key in headings])
        for location, cells in cells_by_location.items()
    ]
    return Table(list(headings.values()), rows)


@lru_cache(maxsize=1024)
def _get_column_key(key: str, issue_names: tuple[str, ...]) -> str:
    """Keys that differ in letter case share a column, unless they are the names of different issues."""
    if key in issue_names:
        return key
    normalized_key = normalize_text(key)
    return next((name for name in issue_names if normalize_text(name) == normalized_key), normalized_key)


def _reject_split_numbers(record: Mapping[object, object], location: str) -> None:
    """YAML reads `{Price: 4,500}` as a price of 4, and a key `500` without a value."""
    previous_key, previous_value = None, None
    for key, value in record.items():
        if value is None and str(key)[:1].isdigit() and str(previous_value)[-1:].isdigit():
            raise NegenvError(
                f"{location}: {previous_key}: is {previous_value},{key} one value? If so, put it in quotes"
            )
        previous_key, previous_value = key, value

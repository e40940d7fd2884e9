"""Selects the reader for a history: a path, a file object, a DataFrame, or Python data."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Protocol

from negenv.advice.file_objects import read_file_object
from negenv.advice.history.size_limits import validate_table_size
from negenv.advice.history.sources.csv_table import read_csv_table
from negenv.advice.history.sources.records import read_record_table
from negenv.advice.history.sources.workbook import read_workbook_file, read_workbook_table
from negenv.errors import NegenvError
from negenv.scenarios.issues import Issue
from negenv.utils.io import parse_yaml, read_text
from negenv.utils.tables.table import Cell, Row, Table

_YAML_LIST_START = re.compile(r"(\s*(#.*|---)\n)*\s*(\[\s*[{\]]|- )")


class DataFrame(Protocol):
    """A pandas DataFrame, which negenv does not depend on."""

    def to_dict(self, orient: Any) -> Any: ...


HistorySource = (
    str | Path | IO[str] | IO[bytes] | DataFrame | Sequence[Mapping[str, Any]] | Mapping[str, Sequence[Any]]
)


def read_file_table(path: Path, issues: Sequence[Issue], encoding: str) -> Table:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        return read_workbook_file(path, issues)
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise NegenvError("save the sheet as .xlsx or CSV")
    text = read_text(path, encoding)
    if suffix in (".yaml", ".yml", ".json"):
        return read_record_table(parse_yaml(text), issues)
    return read_csv_table(text, issues)


def read_object_table(source: Any, issues: Sequence[Issue], encoding: str) -> Table:
    """Read any source but a path. A file object's content determines its format."""
    if hasattr(source, "columns") and hasattr(source, "itertuples"):
        return _read_data_frame(source)
    if hasattr(source, "read"):
        content = read_file_object(source, encoding)
        if isinstance(content, bytes):
            return read_workbook_table(content, issues)
        if _YAML_LIST_START.match(content):
            return read_record_table(parse_yaml(content), issues)
        return read_csv_table(content, issues)
    if isinstance(source, Mapping):
        source = _convert_mapping(source)
    return read_record_table(source, issues)


def _convert_mapping(mapping: Mapping[Any, Any]) -> list[Mapping[Any, Any]]:
    """Return the offers in a mapping from headings to columns, or in one that is a single offer."""
    lengths = {len(column) if isinstance(column, list | tuple) else None for column in mapping.values()}
    if lengths == {None}:
        return [mapping]
    if len(lengths) > 1:
        raise NegenvError("expected each key of the history to have a list of the same length")
    return [dict(zip(mapping, values, strict=True)) for values in zip(*mapping.values(), strict=True)]


def _read_data_frame(frame: Any) -> Table:
    if any(name is not None for name in frame.index.names):  # A named index, such as the date, is a column.
        frame = frame.reset_index(allow_duplicates=True)
    validate_table_size(*frame.shape)
    rows = []
    values_and_masks = zip(frame.itertuples(index=False), frame.isna().itertuples(index=False), strict=True)
    for number, (values, masks) in enumerate(values_and_masks, start=1):
        cells = [
            Cell() if is_missing else Cell.from_value(value)
            for value, is_missing in zip(values, masks, strict=True)
        ]
        if any(cell.text for cell in cells):
            rows.append(Row(f"row {number}", cells))
    return Table([str(heading).strip() for heading in frame.columns], rows)

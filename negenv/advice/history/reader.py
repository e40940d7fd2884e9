"""Reads a table of offers, one in each row and the oldest first, as a history for each counterparty."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from negenv.advice.history.chronology import find_date_columns, validate_chronology
from negenv.advice.history.columns import NO_COLUMN, IssueColumn, Layout, resolve_layout
from negenv.advice.history.offers import History
from negenv.advice.history.parties import group_rows, read_ownership, validate_single_counterparty
from negenv.advice.history.rows import OfferReader
from negenv.advice.history.sources.csv_table import reject_split_numbers
from negenv.advice.history.sources.loading import HistorySource, read_file_table, read_object_table
from negenv.advice.history.values import FormatConventions, ValueReader
from negenv.errors import NegenvError, add_error_context, make_unknown_name_error
from negenv.scenarios.issues import Issue
from negenv.scenarios.profile import Profile
from negenv.text import escape_control_characters
from negenv.utils import resources
from negenv.utils.tables.dates import DateOrder, infer_date_orders
from negenv.utils.tables.numerals import DecimalSeparator, SeparatorEvidence, infer_decimal_separator
from negenv.utils.tables.table import Cell, Row, Table, normalize_text


def read_histories(
    source: HistorySource,
    issues: Sequence[Issue],
    role: str,
    encoding: str = "utf-8",
    profile: Profile | None = None,
) -> list[History]:
    """Return at least one history.

    Args:
        source: The offers.
        issues: The scenario's issues.
        role: The user's party.
        encoding: That of a text file.
        profile: If given, a number outside its issue is accepted wherever this profile scores it.
    """
    with open_table(source, issues, encoding) as table:
        return _read_histories(table, issues, role, profile)


@contextmanager
def open_table(source: HistorySource, issues: Sequence[Issue], encoding: str) -> Iterator[Table]:
    """Read `source`, and add its path to each error in the block."""
    try:
        if not isinstance(source, str | Path):
            yield read_object_table(source, issues, encoding)
            return
        path = resources.expand_path(source)
        if not path.exists():
            raise resources.make_missing_path_error(path)
        with add_error_context(path):
            yield read_file_table(path, issues, encoding)
    except NegenvError as error:
        raise NegenvError(escape_control_characters(str(error))) from None


def read_draft(
    values: Mapping[str, Any], issues: Sequence[Issue], profile: Profile, own_offer: Sequence[float] | None
) -> list[float]:
    """Return the levels of a draft. An issue that it omits keeps its level in `own_offer`."""
    if not isinstance(values, Mapping):
        raise NegenvError(f"draft: expected a mapping from issues to values, not {values!r:.80}")
    names = [issue.name for issue in issues]
    cells = [Cell()] * len(issues)
    for key, value in values.items():
        matches = [name for name in names if name == key] or [
            name for name in names if normalize_text(name) == normalize_text(key)
        ]
        if not matches:
            raise NegenvError(f"draft: {make_unknown_name_error('issue', key, names)}")
        cells[names.index(matches[0])] = Cell.from_value(value)
    table = Table(names, [Row("draft", cells)])
    layout = Layout(NO_COLUMN, [IssueColumn(index, "", []) for index in range(len(issues))], [])
    reader, _ = build_offer_reader(table, layout, issues, profile)
    return reader.read_row(table.rows[0], own_offer, notes=[])


def build_offer_reader(
    table: Table, layout: Layout, issues: Sequence[Issue], profile: Profile | None
) -> tuple[OfferReader, FormatConventions]:
    readers = [ValueReader(issue) for issue in issues]
    reject_split_numbers(table, layout, readers)
    conventions = FormatConventions(
        _infer_decimal_separator(table, layout, readers), _infer_date_orders(table, layout, readers)
    )
    return OfferReader(table, layout.issue_columns, readers, conventions, profile), conventions


def _read_histories(
    table: Table, issues: Sequence[Issue], role: str, profile: Profile | None
) -> list[History]:
    if not table.rows:
        return [History([], [], list(table.unused_sheets))]
    layout = resolve_layout(table, issues)
    reader, conventions = build_offer_reader(table, layout, issues, profile)
    is_own_by_row = read_ownership(table, layout.party_index, role)
    name_index, row_indices_by_name = group_rows(table, layout, is_own_by_row, role)
    other_indices = [index for index in layout.other_indices if index != name_index]

    histories = []
    for name, row_indices in row_indices_by_name.items():
        # A file may list one counterparty after another, so the dates are checked for each.
        part = table._replace(rows=[table.rows[index] for index in row_indices])
        is_own = [is_own_by_row[index] for index in row_indices]
        order_indices = validate_chronology(part, other_indices, conventions.date_orders)
        unused_indices = [index for index in other_indices if index not in order_indices]
        if name is None:
            validate_single_counterparty(part, layout.party_index, unused_indices, is_own, role)
        entries, draft, notes = reader.read_offers(part.rows, is_own, unused_indices)
        unused_columns = [table.get_column_name(index) for index in unused_indices]
        histories.append(History(entries, unused_columns, list(table.unused_sheets), notes, name, draft))
    return histories


def _infer_decimal_separator(
    table: Table, layout: Layout, readers: Sequence[ValueReader]
) -> DecimalSeparator:
    evidence, weak_evidence = [], []
    for row in table.rows:
        for column, reader in zip(layout.issue_columns, readers, strict=True):
            cell = row.get_cell(column.column_index)
            quantity = reader.parse_cell_quantity(cell)
            if quantity is None or reader.has_dates:
                continue
            location = table.locate_cell(row, column.column_index)
            symbol = min(quantity.interpretations, key=lambda symbol: abs(quantity.interpretations[symbol]))
            if len(quantity.interpretations) == 1 and reader.find_level_by_name(cell) is None:
                evidence.append(SeparatorEvidence(location, cell.text, symbol))
            elif len(quantity.interpretations) == 1 or (quantity.is_ambiguous and "%" in quantity.unit_text):
                # A listed value may be spelled as in the scenario, and a percentage has no thousands.
                weak_evidence.append(SeparatorEvidence(location, cell.text, symbol))

    if separator := infer_decimal_separator(evidence):
        return separator
    # Spreadsheets write semicolons in the locales that have a decimal comma.
    default_symbol = "," if table.delimiter == ";" else "."
    if separator := infer_decimal_separator(weak_evidence):
        return separator._replace(is_assumed=separator.symbol != default_symbol)
    return DecimalSeparator(default_symbol, is_assumed=True)


def _infer_date_orders(table: Table, layout: Layout, readers: Sequence[ValueReader]) -> list[DateOrder]:
    date_indices = find_date_columns(table, layout.other_indices)
    located_cells = []
    for row in table.rows:
        located_cells += [(table.locate_cell(row, index), row.get_cell(index)) for index in date_indices]
        for column, reader in zip(layout.issue_columns, readers, strict=True):
            cell = row.get_cell(column.column_index)
            # A value that is spelled as in the scenario says nothing about the history's convention.
            if reader.has_dates and reader.find_level_by_name(cell) is None:
                located_cells.append((table.locate_cell(row, column.column_index), cell))
    return infer_date_orders(located_cells)

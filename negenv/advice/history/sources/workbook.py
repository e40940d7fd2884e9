"""Reads a history from an .xlsx workbook."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from negenv.advice.history.columns import make_missing_header_error, score_header_row
from negenv.advice.history.size_limits import MAX_OFFERS, validate_table_size
from negenv.errors import NegenvError
from negenv.scenarios.issues import Issue
from negenv.utils.io import report_input, validate_file_size
from negenv.utils.tables.numerals import format_number
from negenv.utils.tables.table import MAX_TITLE_ROWS, Cell, Row, Table

MAX_UNCOMPRESSED_BYTES = 32 << 20
MAX_SHEETS = 100
MAX_CELLS = 2_000_000  # of a sheet, including the empty ones before the last cell of each row

_FORMAT_TOKEN = re.compile(
    r"""
    "(?P<quoted>[^"]*)" | \\(?P<escaped>.) | \[\$(?P<currency>[^\]-]*)[^\]]*\]
    | \[[^\]]*\] | [_*]. | General | [Ee][-+]  # colours, conditions, padding and the number itself
    | (?P<scaling>(?<=[0\#]),+(?![0\#?,]))
    | (?P<percent>%) | (?P<section_end>;) | (?P<literal>[^0\#?.,@/])
    """,
    re.VERBOSE,
)


def read_workbook_file(path: Path, issues: Sequence[Issue]) -> Table:
    report_input(path)
    validate_file_size(path.stat().st_size)
    return read_workbook_table(path.read_bytes(), issues)


def read_workbook_table(content: bytes, issues: Sequence[Issue]) -> Table:
    """Return the one visible sheet that has the required headings."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about workbook features that openpyxl skips
            rows_by_sheet = _read_sheets(content)
    except (NegenvError, OSError, ImportError):
        raise
    except Exception as error:  # openpyxl has no exception type of its own for a damaged file
        raise NegenvError(
            f"not a readable .xlsx workbook ({error!s:.200}). Save it again without a password, or as CSV"
        ) from None
    if not rows_by_sheet:
        return Table()

    scores_by_sheet = {
        name: [score_header_row([cell.text for cell in row.cells], issues) for row in rows[:MAX_TITLE_ROWS]]
        for name, rows in rows_by_sheet.items()
    }
    best_score = max(max(scores) for scores in scores_by_sheet.values())
    if best_score == 0:
        raise make_missing_header_error(issues)
    tables = {
        name: _make_table(rows_by_sheet[name], scores.index(best_score))
        for name, scores in scores_by_sheet.items()
        if best_score in scores
    }
    names = [name for name, table in tables.items() if table.rows] or list(tables)[:1]
    if len(names) > 1:
        raise NegenvError(
            f"the sheets {', '.join(map(repr, names))} each hold offers. "
            "Hide all but one, or save that one as CSV"
        )
    return tables[names[0]]._replace(unused_sheets=[name for name in rows_by_sheet if name != names[0]])


def _make_table(rows: Sequence[Row], header_index: int) -> Table:
    offers = rows[header_index + 1 :]
    column_count = max(len(row.cells) for row in rows[header_index:])
    validate_table_size(len(offers), column_count)
    headings = [rows[header_index].get_cell(index).text for index in range(column_count)]
    title = " ".join(cell.text for row in rows[:header_index] for cell in row.cells)
    return Table(headings, offers, title=title)


def _read_sheets(content: bytes) -> dict[str, list[Row]]:
    """Return the non-empty rows of each visible sheet that has any."""
    from openpyxl import load_workbook

    with ZipFile(BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNCOMPRESSED_BYTES:
            raise NegenvError(
                f"the workbook is larger than the limit of {MAX_UNCOMPRESSED_BYTES >> 20} MB uncompressed"
            )
        # Libraries that write formulas store 0 as each result, and set this flag to have them recalculated.
        needs_calculation = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")

    # openpyxl gives either the stored results or the formulas, so the file is opened once for each.
    with (
        closing(load_workbook(BytesIO(content), read_only=True, data_only=True, keep_links=False)) as results,
        closing(load_workbook(BytesIO(content), read_only=True, keep_links=False)) as formulas,
    ):
        if len(results.worksheets) > MAX_SHEETS:
            raise NegenvError(f"the workbook has more than the limit of {MAX_SHEETS} sheets")
        rows_by_sheet = {
            sheet.title: list(_iterate_rows(sheet, formulas[sheet.title], needs_calculation))
            for sheet in results.worksheets
            if sheet.sheet_state == "visible"
        }
    return {name: rows for name, rows in rows_by_sheet.items() if rows}


def _iterate_rows(result_sheet: Any, formula_sheet: Any, needs_calculation: bool) -> Iterator[Row]:
    """Stops after enough rows to exceed `MAX_OFFERS`."""
    result_sheet.reset_dimensions()  # some programs store dimensions that leave out rows
    formula_sheet.reset_dimensions()
    row_pairs: Iterable[tuple[Any, Any]] = zip(result_sheet.rows, formula_sheet.rows, strict=True)
    cell_count = row_count = 0
    for row_number, (results, formulas) in enumerate(row_pairs, start=1):
        cell_count += max(len(results), 1)
        if cell_count > MAX_CELLS:
            raise NegenvError(
                f"the sheet {result_sheet.title!r} has more than the limit of {MAX_CELLS:,} cells"
            )
        cells = [_convert_cell(*pair, needs_calculation) for pair in zip(results, formulas, strict=True)]
        while cells and not cells[-1].text:
            cells.pop()
        if cells:
            yield Row(f"sheet {result_sheet.title!r}, row {row_number}", cells)
            row_count += 1
        if row_count > MAX_TITLE_ROWS + MAX_OFFERS:
            return


def _convert_cell(result: Any, formula: Any, needs_calculation: bool) -> Cell:
    if formula.data_type == "f":
        has_no_result = result.value is None and result.data_type != "str"
        if has_no_result or (needs_calculation and result.value == 0):
            return Cell(str(getattr(formula.value, "text", formula.value)), is_uncalculated_formula=True)
    cell = Cell.from_value(result.value)
    if isinstance(cell.value, Decimal):
        return _apply_number_format(cell.value, result.number_format or "")
    return cell


def _apply_number_format(number: Decimal, number_format: str) -> Cell:
    """Return the unrounded number with the unit that the format displays: 0.995 as `0%` is `99.5 %`."""
    unit_text, thousands_count = "", 0
    for token in _FORMAT_TOKEN.finditer(number_format):
        if token["section_end"]:  # the later sections differ in how they show the sign
            break
        if token["percent"]:
            number *= 100
        thousands_count += len(token["scaling"] or "")
        unit_text += "".join(filter(None, token.group("quoted", "escaped", "currency", "percent", "literal")))
    if re.search(r"(?i)(?<![a-z])(k|m|mn|mio|bn)(?![a-z])", unit_text):
        number /= 1000**thousands_count
    number = Decimal(f"{number:.15g}")  # a spreadsheet's precision: 0.1 + 0.2 is 0.3
    return Cell(f"{format_number(number)} {unit_text.strip(' +')}".strip(), number)

from datetime import date
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from openpyxl import Workbook

from negenv import NegenvError
from negenv.scenarios.issues import DiscreteIssue, RangeIssue
from tests.advice.histories import read_source, read_values

WORKBOOK_PATH = Path("history.xlsx")
OFFERS = [["party", "Price"], ["them", 2500]]


def save_workbook(rows_by_sheet, number_format="General", hidden_sheet=None):
    """`number_format` applies to cell B2 of each sheet."""
    workbook = Workbook()
    workbook.remove(workbook.active)
    for name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if number_format != "General":
            sheet["B2"].number_format = number_format
        sheet.sheet_state = "hidden" if name == hidden_sheet else "visible"
    workbook.save(WORKBOOK_PATH)
    return WORKBOOK_PATH


def replace_in_archive(old, new):
    with ZipFile(WORKBOOK_PATH) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in content for content in contents.values())
    with ZipFile(WORKBOOK_PATH, "w", ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content.replace(old, new))


@pytest.mark.parametrize(
    ("unit", "value", "number_format", "expected"),
    [
        ("USD", 2.125, "General", 2.125),
        ("USD", 2.125, '"$"#,##0', 2.125),
        ("USD", 4200, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', 4200),
        ("USD", 4200, "[$$-409]#,##0.00;[Red]-[$$-409]#,##0.00", 4200),
        ("USD", 4200, "0.00E+00", 4200),
        ("USD", 4200, '$0.0,"k"', 4200),
        ("USD", 4.2, '0.0"k"', 4200),
        ("USD", "$4,200.50", "@", 4200.5),
        ("EUR", 4200, "#,##0.00\\ [$€-407]", 4200),
        ("%", 0.9995, "0%", 99.95),
        ("%", 99.5, '0.0"%"', 99.5),
        ("months", 12, '0" months"', 12),
    ],
)
def test_cell_is_read_in_the_unit_that_its_format_shows(unit, value, number_format, expected):
    path = save_workbook({"Offers": [["party", "Price"], ["them", value]]}, number_format)
    assert read_values(path, [RangeIssue("Price", 0, 5000, unit=unit)]) == [pytest.approx(expected)]


@pytest.mark.parametrize(
    "number_format", ["#,##0.00\\ [$€-407]", "[$CHF] 0", '"£"0', "0 €", "0%", '0" years"']
)
def test_another_unit_in_a_number_format_is_rejected(number_format):
    with pytest.raises(NegenvError, match=r"sheet 'Offers', row 2: Price: .* is not the issue's unit"):
        read_source(save_workbook({"Offers": OFFERS}, number_format))


def test_date_cells_are_values_and_give_the_order():
    issues = [DiscreteIssue("Start", ("2027-01-04", "2027-04-01"))]
    header = [["Quotes"], [], ["date", "party", "Start"]]
    rows = [[date(2026, 3, 2), "them", date(2027, 4, 1)], [date(2026, 3, 4), "me", date(2027, 1, 4)]]
    assert read_values(save_workbook({"Offers": header + rows}), issues) == ["2027-04-01", "2027-01-04"]
    with pytest.raises(NegenvError, match="row 5: date: the dates are out of order"):
        read_source(save_workbook({"Offers": header + rows[::-1]}), issues)


def test_formula_needs_a_stored_result():
    save_workbook({"Offers": [["party", "Price"], ["them", "=2000+500"]]})
    with pytest.raises(NegenvError, match=r"row 2: Price: the formula '=2000\+500' has no stored result"):
        read_source(WORKBOOK_PATH)
    replace_in_archive(b"<v />", b"<v>0</v>")
    with pytest.raises(NegenvError, match="has no stored result"):
        read_source(WORKBOOK_PATH)
    replace_in_archive(b"<v>0</v>", b"<v>2500</v>")
    assert read_values(WORKBOOK_PATH) == [2500]


def test_the_sheet_with_offers_is_chosen_and_the_others_are_named():
    history = read_source(save_workbook({"Cover": [["Price", "list"]], "Empty": [], "Offers": OFFERS}))
    assert (len(history.entries), history.unused_sheets) == (1, ["Cover"])


def test_several_visible_sheets_with_offers_are_rejected():
    sheets = {"Acme": OFFERS, "Borealis": [["party", "Price"], ["them", 1250]]}
    with pytest.raises(NegenvError, match="the sheets 'Acme', 'Borealis' each hold offers"):
        read_source(save_workbook(sheets))
    assert read_values(save_workbook(sheets, hidden_sheet="Borealis")) == [2500]


def test_wrong_stored_dimensions_lose_no_row():
    save_workbook({"Offers": [*OFFERS, ["me", 1250]]})
    replace_in_archive(b'ref="A1:B3"', b'ref="A1:B2"')
    assert read_values(WORKBOOK_PATH) == [2500, 1250]


def test_damaged_or_oversized_workbook_is_rejected():
    WORKBOOK_PATH.write_text("party,Price\n")
    with pytest.raises(NegenvError, match=r"not a readable \.xlsx workbook"):
        read_source(WORKBOOK_PATH)
    save_workbook({"Offers": OFFERS})
    replace_in_archive(b"</sheetData>", b" " * (33 << 20) + b"</sheetData>")
    with pytest.raises(NegenvError, match="limit of 32 MB uncompressed"):
        read_source(WORKBOOK_PATH)
    with pytest.raises(NegenvError, match="limit of 2,000 offers"):
        read_source(save_workbook({"Offers": OFFERS + [["me"]] * 2001}))

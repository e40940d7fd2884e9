import pytest

from negenv import NegenvError
from negenv.scenarios.issues import RangeIssue
from tests.advice.histories import PRICE_ISSUE, make_csv, read_source, read_values


@pytest.mark.parametrize("title", ["From,Acme\n", "Price,negotiation\n\n", 'The 24" monitors\n', "sep=,\n"])
def test_title_is_not_the_header(title):
    assert read_values(f"{title}party,Price\nthem,2500\n") == [2500]


def test_issue_whose_name_starts_with_another_gets_its_own_column():
    issues = [PRICE_ISSUE, RangeIssue("Price cap", 0, 5000, unit="USD")]
    assert read_values("party,price_cap,Price ($)\nthem,5000,2500\n", issues) == [2500]


def test_repeated_issue_is_rejected():
    with pytest.raises(NegenvError, match="Price is given twice"):
        read_source("party,Price,Price\nthem,1,2\n")
    with pytest.raises(NegenvError, match="offer 1: Price is given twice"):
        read_source([{"party": "them", "Price": 1, "price": 2}])


def test_unused_columns_with_data_are_named():
    history = "round,party,Price,Setup fee,empty,,note\n1,them,4200,,,x,\n1,me,2000,$250000,,,too high\n"
    assert read_source(history).unused_columns == ["Setup fee", "column 6", "note"]
    offers = [{"party": "them", "Price": 1, "Fee": float("nan")}, {"Party": "me", "price": 2, "Tax": 5}]
    assert read_source(offers).unused_columns == ["Tax"]


@pytest.mark.parametrize(
    ("heading", "texts"),
    [
        ("Anbieter", ["Acme", "", "Borealis"]),
        ("x", ["acme", "acme", "borealis"]),
        ("x", ["A", "A", "B"]),
        ("x", ["Vendor 1", "me", "Vendor 2"]),
        ("x", ["first choice ltd", "", "Best Buy Inc."]),
        ("x", ["华为", "", "阿里"]),
        ("x", ["New Relic", "", "First Solar"]),
        ("Company", ["3M", "Our Firm", "O2"]),
        ("from", ["Acme Cloud", "Our Firm", "Borealis & Sons"]),
        ("email", ["sales@acme.example", "", "bids@borealis.example"]),
        ("note", ["Acme", "", "Borealis"]),
    ],
)
def test_names_under_an_unclear_heading_are_rejected(heading, texts):
    with pytest.raises(NegenvError, match=f"the column '{heading}' names several counterparties: '.+', '.+'"):
        read_source(make_csv({heading: texts}))


@pytest.mark.parametrize(
    "columns",
    [
        {"vendor": ["Acme", "me", "ACME, Inc."]},
        {"vendor": ["AMD", "AMD", "AMD"]},
        {"to": ["Our Firm", "Acme", "Our Firm"]},
        {"note": ["Initial", "Too high", "Revised"]},
        {"note": ["ouch", "", "better"]},
        {"Vendor ref": ["Q-1001", "", "Q-1002"]},
        {"x": ["Rejected", "Rejected", "Open"]},
        {"Packaging": ["loose", "crate", "box"]},
        {"Fee": ["$500", "none", "2 months"]},
        {"email": ["sales@acme.example", "", "legal@acme.example"]},
        {"Site": ["Dublin", "", "Frankfurt"], "party": ["Acme", "me", "Acme"]},
    ],
)
def test_other_text_column_is_only_named(columns):
    assert read_source(make_csv(columns)).unused_columns == [next(iter(columns))]


def test_total_row_is_rejected():
    with pytest.raises(NegenvError, match=r"line 3: party: the cell is empty.*such as a total"):
        read_source("party,Price\nthem,100\n,100\n")


def test_limits_are_enforced():
    with pytest.raises(NegenvError, match="limit of 2,000 offers"):
        read_source(make_csv({"Price": [1] * 2001}))
    with pytest.raises(NegenvError, match="limit of 500 columns"):
        read_source("party,Price" + ",x" * 500)
    assert len(read_source(make_csv({"Price": [1] * 2000})).entries) == 2000


def test_unclosed_quote_names_its_line():
    with pytest.raises(NegenvError, match="line 2: not valid CSV"):
        read_source('party,Price,note\nthem,1,"open\nme,2,\n')

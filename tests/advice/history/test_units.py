import pytest

from negenv import NegenvError
from negenv.scenarios.issues import DiscreteIssue, RangeIssue
from tests.advice.histories import PRICE_ISSUE, make_csv, read_source, read_values


def make_issues(unit):
    return [RangeIssue("Price", 0, 5000, unit=unit)]


@pytest.mark.parametrize(
    ("unit", "text", "expected"),
    [
        ("USD", "US$ 40", 40), ("CAD", "$40", 40), ("CAD", "C$40", 40),
        ("CAD", "$40 CAD", 40), ("$", "40 USD", 40),
        ("EUR/month", "40 euros per month", 40), ("EUR/month", "€40/mo", 40), ("SEK", "40 kr", 40),
        ("PLN", "40 zł", 40), ("CHF", "chf 40", 40), ("CNY", "¥40", 40),
        ("INR", "₹40", 40), ("INR", "Rs.40", 40),
        ("USD/GPU-hour", "$40/hr", 40), ("months", "1 month", 1),
        ("months", "12-month", 12), ("m", "40 m", 40),
        ("% of the price", "40%", 40), ("hours from now", "4h", 4), ("GB", "40gb", 40), ("ms", "40 ms", 40),
        ("kUSD", "$40k", 40), ("kUSD", "40", 40), ("kUSD", "$1.5M", 1500), ("K", "40 K", 40), ("", "€40", 40),
        ("per month", "$40", 40), ("USD per 1000 calls", "$40 / 1000 calls", 40), ("m²", "40 m2", 40),
    ],
)  # fmt: skip
def test_issue_unit_is_accepted(unit, text, expected):
    assert read_values(make_csv({"Price": [text]}), make_issues(unit)) == [pytest.approx(expected)]


@pytest.mark.parametrize(
    ("unit", "text"),
    [
        ("USD", "€40"), ("USD", "40 EUR"), ("USD", "40 eur"), ("USD", "£40"),
        ("USD", "CA$40"), ("USD", "R$ 40"),
        ("USD", "$40 CAD"), ("USD", "40 kr"), ("USD", "40¢"), ("USD", "40%"), ("CAD", "US$40"), ("$", "A$40"),
        ("EUR", "$40"), ("JPY", "CN¥40"), ("months", "$40"), ("months", "3 years"), ("USD/month", "$40/year"),
        ("USD/month", "40 p.a."), ("USD", "$40/month"), ("GB", "2 TB"), ("GB", "40 Gb"), ("ms", "2 s"),
        ("USD per 1000 calls", "$4/call"), ("kUSD", "$40"), ("", "3 years"), ("", "40%"),
        ("USD cents", "$0.05"),
    ],
)  # fmt: skip
def test_another_unit_in_a_cell_is_rejected(unit, text):
    with pytest.raises(NegenvError, match=r"line 2: Price: .*(not the issue's unit|no multiplier)"):
        read_source(make_csv({"Price": [text]}), make_issues(unit))


@pytest.mark.parametrize(
    ("heading", "expected"),
    [("Price ($/GPU-hr)", 4), ("price_usd", 4), ("Price in USD", 4), ("Price\n[$]", 4), ("Price (k$)", 4000)],
)
def test_heading_may_state_the_unit(heading, expected):
    assert read_values(make_csv({heading: [4]}), make_issues("USD/GPU-hour")) == [pytest.approx(expected)]


@pytest.mark.parametrize("heading", ["Price (EUR)", "Price €", "price_eur", "Price per year", "Price ($000)"])
def test_another_unit_in_a_heading_is_rejected(heading):
    with pytest.raises(NegenvError, match=r"the heading .* is not the issue's unit, 'USD'"):
        read_source(make_csv({heading: [4]}))


def test_heading_with_the_issue_currency_is_chosen():
    history = make_csv({"Price (EUR)": [40], "Price (USD)": [44]})
    assert read_values(history) == [pytest.approx(44)]
    assert read_source(history).unused_columns == ["Price (EUR)"]


@pytest.mark.parametrize("heading", ["Currency", "ccy", "Price currency", "Unit", "Währung"])
def test_currency_column_is_checked(heading):
    assert read_source(make_csv({"Price": [1, 2], heading: ["USD", "$"]})).unused_columns == []
    with pytest.raises(NegenvError, match=f"line 3: {heading}: 'EUR' is not the issue's unit"):
        read_source(make_csv({"Price": [1, 2], heading: ["USD", "EUR"]}))


def test_unit_column_is_checked():
    issues = [PRICE_ISSUE, RangeIssue("Term", 1, 36, unit="months")]
    with pytest.raises(NegenvError, match="line 2: Unit: 'years' is not the issue's unit, 'months'"):
        read_source("party,Price,Term,Unit\nthem,40,3,years\n", issues)


def test_currency_in_the_title_is_checked():
    assert read_values("Prices in USD, valid in May\nparty,Price\nthem,50\n") == [50]
    with pytest.raises(NegenvError, match="the title states the currency 'EUR'"):
        read_source("All prices in EUR\nparty,Price\nthem,50\n")


@pytest.mark.parametrize(
    "columns",
    [{"Price": ["$1", "€2"]}, {"Price (USD)": ["1", "€2"]}, {"Price": [1, 2], "currency": ["USD", "GBP"]}],
)
def test_mixed_currencies_are_rejected_if_the_issue_has_no_unit(columns):
    with pytest.raises(NegenvError, match=r"line 3: .* is another currency than"):
        read_source(make_csv(columns), make_issues(""))


def test_issue_name_may_state_the_unit():
    issues = [RangeIssue("Price (EUR)", 0, 100)]
    assert read_values("party,Price (EUR)\nthem,€50\n", issues) == [50]
    with pytest.raises(NegenvError, match="not the issue's unit"):
        read_source("party,Price (EUR)\nthem,$50\n", issues)


@pytest.mark.parametrize(
    ("values", "text", "expected"),
    [
        (("8 GB", "16 GB"), "16GB", "16 GB"),
        (("$500", "$1,000"), "1000.00 USD", "$1,000"),
        (("1 year", "1 month"), "1 Years", "1 year"),
        (("1.1", "1.10"), "1.10", "1.10"),
        ((12, 24, "unlimited"), "24.0", 24),
    ],
)
def test_listed_value_is_matched_with_its_unit(values, text, expected):
    assert read_values(make_csv({"Price": [text]}), [DiscreteIssue("Price", values)]) == [expected]


@pytest.mark.parametrize("text", ["€500", "500", "8 TB"])
def test_listed_value_with_another_unit_is_rejected(text):
    with pytest.raises(NegenvError, match="unknown value"):
        read_source(make_csv({"Price": [text]}), [DiscreteIssue("Price", ("$500", "8 GB"))])

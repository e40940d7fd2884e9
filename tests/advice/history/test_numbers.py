from decimal import Decimal

import numpy as np
import pytest
from babel.numbers import format_currency

from negenv import NegenvError
from negenv.scenarios.issues import DiscreteIssue, RangeIssue
from tests.advice.histories import PRICE_ISSUE, make_csv, read_source, read_values

WIDE_PRICE_ISSUE = RangeIssue("Price", -1e7, 1e7, unit="USD")
UNIT_PRICE_ISSUE = RangeIssue("Price", 0, 3.5, unit="USD/GPU-hour")
UPTIME_ISSUE = DiscreteIssue("Uptime", (99.5, 99.95), "%")
TERM_ISSUE = RangeIssue("Term", 1, 1000, step=1, unit="months")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$5,500", 5500), ("USD 4,200.00", 4200), ("4.200,50 $", 4200.5),
        ("1 500", 1500), ("1\u202f500,250", 1500.25),
        ("1'500.25", 1500.25), ("0.085", 0.085), ("0,085", 0.085), ("$.50", 0.5),
        ("4.5k", 4500), ("$1.2M", 1.2e6),
        ("1,5 million dollars", 1.5e6), ("(1,200.50)", -1200.5), ("($1,200)", -1200), ("$ (20)", -20),
        ("-$5", -5), ("$−5", -5), ("+5", 5), ("12,34,567.50", 1234567.5),
        ("1,00,000", 1e5), ("1,234,567", 1234567),
        ("1.234.567", 1234567), ("1.500,-", 1500), ("4.800e+03", 4800),
        ("\uff14\uff12", 42), ("4200 (usd)", 4200),
    ],
)  # fmt: skip
def test_number_spelling_is_read(text, expected):
    assert read_values(make_csv({"Price": [text]}), [WIDE_PRICE_ISSUE]) == [pytest.approx(expected, abs=1e-6)]


@pytest.mark.parametrize("locale", ["en_US", "en_IN", "de_DE", "de_CH", "fr_FR", "nl_NL", "pt_BR", "sv_SE"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_amounts_formatted_by_locale_are_read(locale, delimiter):
    amounts = [1234567.5, -1500, 0.25]
    texts = [format_currency(amount, "USD", locale=locale) for amount in amounts]
    assert read_values(make_csv({"Price": texts}, delimiter), [WIDE_PRICE_ISSUE]) == pytest.approx(amounts)


@pytest.mark.parametrize(
    "text",
    [
        "4200-4500",
        "500-",
        "~4200",
        "<4200",
        "4200+",
        "1,2,3",
        "12,34.5",
        "NaN",
        "inf",
        "#DIV/0!",
        "2.8¹",
        "9" * 40,
    ],
)
def test_malformed_number_is_rejected(text):
    with pytest.raises(NegenvError, match="line 2: Price: "):
        read_source(make_csv({"Price": [text]}), [WIDE_PRICE_ISSUE])


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1,500", "2.5"], [1500, 2.5]),
        (["1,500", "2,5"], [1.5, 2.5]),
        (["1.500", "2,5"], [1500, 2.5]),
        (["1.500", "0.085"], [1.5, 0.085]),
    ],
)
@pytest.mark.parametrize("delimiter", ",;\t")
def test_one_cell_decides_the_separator_for_the_file(texts, expected, delimiter):
    assert read_values(make_csv({"Price": texts}, delimiter)) == pytest.approx(expected)


@pytest.mark.parametrize(("uptime", "expected"), [("99.5", 1500), ("99,5", 1.5), ("99.950%", 1500)])
def test_another_column_decides_the_separator(uptime, expected):
    history = make_csv({"Price": ["1,500"], "Uptime": [uptime]})
    assert read_values(history, [PRICE_ISSUE, UPTIME_ISSUE]) == [pytest.approx(expected)]


def test_listed_value_does_not_overrule_semicolons():
    with pytest.raises(NegenvError, match=r"could be 1\.500 or 1500"):
        read_source("party;Price;Uptime\nthem;1.500;99.5\n", [PRICE_ISSUE, UPTIME_ISSUE])


def test_listed_value_keeps_its_scenario_spelling_beside_decimal_commas():
    assert read_values("party;Price;Uptime\nthem;1900,5;99.5\n", [PRICE_ISSUE, UPTIME_ISSUE]) == [
        pytest.approx(1900.5)
    ]


@pytest.mark.parametrize("text", ["2.125", "$2.125"])
def test_unit_price_with_three_decimals_is_read(text):
    assert read_values(f"party,Price\nthem,{text}\n", [UNIT_PRICE_ISSUE]) == [pytest.approx(2.125)]
    assert read_values(f"- {{party: them, Price: {text}}}", [UNIT_PRICE_ISSUE], "h.yaml") == [
        pytest.approx(2.125)
    ]


@pytest.mark.parametrize("text", ["4.500", "4,500", "5.500", "5,500"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_ambiguous_number_never_gets_the_smaller_reading(text, delimiter):
    with pytest.raises(NegenvError, match=f"line 2: Price: '{text}' could be {text[0]}.500 or {text[0]}500"):
        read_source(make_csv({"Price": [text]}, delimiter))


def test_range_does_not_select_the_reading():
    with pytest.raises(NegenvError, match=r"line 2: Price: '\$5,500': '5500' is not a number from 0 to 5000"):
        read_source(make_csv({"Price": ["$5,500"]}))
    with pytest.raises(NegenvError, match=r"could be 2\.125 or 2125"):
        read_source(make_csv({"Price": ["2,125"]}), [UNIT_PRICE_ISSUE])
    with pytest.raises(NegenvError, match="'2125' is not a number from"):
        read_source(make_csv({"Price": ["2,125", "2.5"]}), [UNIT_PRICE_ISSUE])


def test_conflicting_separators_name_both_cells():
    with pytest.raises(
        NegenvError, match=r"line 3: Price: '2,50' .* comma, but '4,200.00' \(line 2: Price\)"
    ):
        read_source(make_csv({"Price": ["4,200.00", "2,50"]}))


@pytest.mark.parametrize("value", [2.125, Decimal("2.125"), np.float32(2.125)])
def test_typed_number_has_no_convention(value):
    assert read_values([{"party": "them", "Price": value}]) == [pytest.approx(2.125)]


@pytest.mark.parametrize(
    ("history", "number"),
    [
        ("party,Price,Term,note\nthem,4,800,12\n", "4,800"),
        ("party,Term,Price,note\nthem,12,$4,800.50\n", r"\$4,800.50"),
        ("party,Term,Price,\nthem,12,4,800 USD\n", "4,800 USD"),
        ("party,Term,Price,Fee\nthem,12,4,800\nme,12,2,000\n", "4,800"),
        ("party,Term,Price,Fee\nthem,12,430,5\nme,12,200,\n", "430,5"),
        ("party,Price,Term,note\nthem,430,50,12\n", "430,50"),
        ("party,Fee,Term,Price,note\nthem,1,500,12,4200\n", "1,500"),
    ],
)
def test_number_split_by_unquoted_comma_is_rejected(history, number):
    with pytest.raises(NegenvError, match=f"line 2: .*is {number} one number"):
        read_source(history, [PRICE_ISSUE, TERM_ISSUE])


@pytest.mark.parametrize(
    "history",
    [
        "party,Price,Term\nthem,480,120\n",
        "party,Price,Term,note\nthem,480,120,first quote\n",
        "party,Term,Price,note\nthem,12,480,3 year deal\n",
        "party,Term,Price,note\nthem,12, 480, 100\n",
        "party,Term,Price,Seats\nthem,12,480,100\n",
        "party,Term,Price,Seats\nthem,12,480,10\n",
        "party,Price,Term,round\nthem,480,12,1\n",
        "party,Price,Term,date\nthem,480,12,15-Mar-26\n",
    ],
)
def test_adjacent_numbers_are_not_a_split_number(history):
    assert read_values(history, [PRICE_ISSUE, TERM_ISSUE]) == [pytest.approx(480)]


@pytest.mark.parametrize(
    ("price", "message"),
    [("$4,500", r"is \$4,500 one value"), ("4.500", "could be"), ("'4,500'", "could be"), ("€40", "unit")],
)
def test_yaml_follows_the_same_rules(price, message):
    with pytest.raises(NegenvError, match=f"offer 1: Price: .*{message}"):
        read_source(f"- {{party: them, Price: {price}}}", filename="history.yaml")

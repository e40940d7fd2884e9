from datetime import date, datetime

import pytest

from negenv import NegenvError
from negenv.scenarios.issues import DiscreteIssue
from tests.advice.histories import make_csv, read_source, read_values

START_DATE_ISSUE = DiscreteIssue("Start", ("2027-01-04", "2027-04-01", "2027-04-15"))
OFFER_TIMES = [datetime(2025, 12, 30, 14), datetime(2026, 1, 28, 9), datetime(2026, 2, 2, 11)]
DATE_FORMATS = [
    "%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y", "%d %b %Y %H:%M", "%B %d, %Y",
    "%d/%m/%Y", "%m/%d/%y %I:%M %p",
    "%d.%m.%Y", "%d. %m. %Y", "%Y-%m-%dT%H:%M:%S+02:00",
    "%a, %d %b %Y %H:%M:%S GMT", "%a %d/%m/%Y", "%H:%M %d-%m-%y",
    "%Y年%m月%d日", "%b %Y",
]  # fmt: skip


@pytest.mark.parametrize(
    "texts",
    [
        *([time.strftime(date_format) for time in OFFER_TIMES] for date_format in DATE_FORMATS),
        ["28. Februar 2026", "2. März 2026", "3 de mayo de 2026"],
        ["28 Feb", "March 2nd", "5 Mar"],
        ["28.2.", "2.3.", "5.3."],
        ["1/5/2026", "1/9/2026", "2/3/2026"],
        ["46081", "46083.5", "46090"],
        ["1772236800", "1772409600", "1772668800"],
        ["9:30", "11:00", "2:15 pm"],
        ["2026-03-02T15:00+01:00", "2026-03-02 09:30 EST", "2026-03-02 18:00 GMT+3"],
        ["2026-03-02 15:00", "2026-03-02", "2026-03-03T01:00Z"],
        ["2026-03-02", "", "2026-03-05"],
    ],
    ids=lambda texts: texts[0],
)
def test_dates_are_parsed_and_their_order_is_checked(texts):
    history = read_source(make_csv({"date": texts}))
    assert (len(history.entries), history.unused_columns) == (3, [])
    with pytest.raises(NegenvError, match="dates are out of order"):
        read_source(make_csv({"date": texts[::-1]}))


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["1/3/2026", "2/2/2026", "3/1/2026"], "line 2: date: '1/3/2026' could be 1 March or 3 January"),
        (
            ["13/1/2026", "1/14/2026"],
            r"line 3: date: '1/14/2026' has the month first, but '13/1/2026' \(line 2",
        ),
        (["2/1/2026", "1/2/2026", "1/20/2026"], "line 3: date: the dates are out of order"),
        (["3 Jan", "28 Dec"], "line 3: date: without four-digit years"),
        (["26-04-02", "26-03-28"], "line 3: date: without four-digit years"),
        (["2026-03-02", "last Tuesday"], "line 3: date: 'last Tuesday' is not a date"),
        (["Monday"], "line 2: date: 'Monday' is not a date"),
        (["2026-02-30"], "is not a date"),
        (["7"], "is not a date"),
    ],
)
def test_unclear_date_is_rejected(texts, message):
    with pytest.raises(NegenvError, match=message):
        read_source(make_csv({"date": texts}))


def test_time_column_orders_the_offers_of_one_day():
    dates = ["2026-03-02", "2026-03-03", "2026-03-03"]
    assert len(read_source(make_csv({"Date": dates, "Time": ["16:00", "9:00", "10:00"]})).entries) == 3
    with pytest.raises(NegenvError, match="line 4: Date: the dates are out of order"):
        read_source(make_csv({"Date": dates, "Time": ["8:00", "10:00", "9:00"]}))


@pytest.mark.parametrize(
    ("heading", "texts"),
    [
        *((heading, ["2 Mar 2026", "4 Mar 2026", "15 Mar 2026"]) for heading in
          ["Quote Date", "sent_at", "createdAt", "Datum", "Eingang", "Valid until", "x", ""]),
        ("Round", ["R1", "R1", "R2"]), ("Round no.", ["1st", "2nd", "final"]),
        ("#", [1, 2, 3]), ("Week", [9, 10, 14]),
        ("Quote ID", ["Q-1001", "Q-1020", "Q-1043"]), ("Rev", ["v1", "v2", "v3"]), ("Lfd", [0, 1, 2]),
    ],
)  # fmt: skip
def test_reversed_file_is_rejected_under_any_heading(heading, texts):
    assert len(read_source(make_csv({heading: texts})).entries) == 3
    with pytest.raises(NegenvError, match="List the oldest offer first"):
        read_source(make_csv({heading: texts[::-1]}))


@pytest.mark.parametrize(
    "columns",
    [
        {"Delivery date": ["2026-09-01", "2026-06-01"]},
        {"Seats": [50, 40]},
        {"Round trip (ms)": [40, 30]},
        {"Day rate": [48000, 45000]},
        {"x": ["2026-09-01", "2026-06-01"], "round": [1, 2]},
    ],
)
def test_falling_term_is_not_a_reversed_file(columns):
    assert read_source(make_csv(columns)).unused_columns == [next(iter(columns))]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Start": ["1 April 2027"]}, ["2027-04-01"]),
        ({"Start": ["01.04.2027"]}, ["2027-04-01"]),
        ({"Start": ["4/1/2027", "4/15/27"]}, ["2027-04-01", "2027-04-15"]),
        ({"Start": ["4/1/2027"], "date": ["30/12/2026"]}, ["2027-01-04"]),
    ],
)
def test_date_value_follows_the_convention_of_the_file(columns, expected):
    assert read_values(make_csv(columns), [START_DATE_ISSUE]) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4/1/2027", "could be 4 January or 1 April"),
        ("April 2027", "unknown value"),
        ("2 Apr 2027", "unknown value"),
    ],
)
def test_date_value_is_not_chosen_by_the_listed_values(text, message):
    with pytest.raises(NegenvError, match=f"line 2: Start: .*{message}"):
        read_source(make_csv({"Start": [text]}), [DiscreteIssue("Start", ("2027-04-01", "2027-06-01"))])


def test_listed_value_is_no_evidence_of_the_date_order():
    history = make_csv({"Support": ["24/7"], "date": ["3/15/2026"]})
    assert read_values(history, [DiscreteIssue("Support", ("24/7", "8/5"))]) == ["24/7"]


def test_typed_dates_are_read():
    offers = [
        {"party": "them", "Start": date(2027, 4, 1), "date": datetime(2026, 3, 2, 9)},
        {"party": "me", "Start": datetime(2027, 1, 4), "date": date(2026, 3, 2)},
    ]
    assert read_values(offers, [START_DATE_ISSUE]) == ["2027-04-01", "2027-01-04"]

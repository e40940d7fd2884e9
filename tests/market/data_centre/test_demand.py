"""Demand from a rate, a daily cycle, and a trace as people save it."""

from pathlib import Path

import pytest

from negenv.errors import NegenvError
from negenv.market.data_centre.demand import DemandConfig

RATES = [1200, 2.5, 0]
EQUIVALENT_TRACES = {
    "one column": "arrivals\n1200\n2.5\n0\n",
    "no headings": "1200\n2.5\n0",
    "timestamps": "time,requests,region\n2027-03-01 23:00,1200,eu\n"
    "2027-03-02 00:00,2.5,eu\n2027-03-02 01:00,0,eu\n",
    "German spreadsheet": "\ufeffBericht;\r\n;\r\nZeit;Anfragen\r\n"
    "01.03.2027 08:00;1.200\r\n01.03.2027 09:00;2,5\r\n"
    "01.03.2027 10:00;0\r\nTotal;1.202,5\r\n;\r\n",
    "newest first": "timestamp\tjobs\n1803895200\t0\n1803891600\t2.5\n1803888000\t1 200\n",
    "date and time": 'Date,Time,Load\n3/1/2027,11:00 PM,"1,200"\n3/2/2027,12:00 AM,2.5\n3/2/2027,1:00 AM,0\n',
    "hours of the day": "# exported\nhour,arrivals,errors\nh,count,count\n23,1200,1\n0,2.5,0\n1,0,0\n",
    "row index": ",load\n0,1200\n1,2.5\n2,0\n",
    "half hours": "time,load\n08:00,700\n08:30,500\n09:00,2\n09:30,0.5\n10:00,0\n",
    "rates": "minute,jobs/hour\n0,1000\n30,1400\n60,2\n90,3\n120,0\n150,0\n",
    "clock change": "time,load\n2027-03-28T01:00+01:00,1200\n"
    "2027-03-28T03:00+02:00,2.5\n2027-03-28T04:00+02:00,0\n",
}


def read_rates(text, file_encoding="utf-8", **options):
    Path("demand.csv").write_bytes(text.encode(file_encoding))
    return DemandConfig.parse({"trace": "demand.csv", **options}).compute_hourly_rates().tolist()


def test_daily_cycle_has_its_mean_and_its_peak():
    rates = DemandConfig(arrival_rate=4, daily_amplitude=0.5, peak_hour=9).compute_hourly_rates()
    assert (rates.mean(), rates[9], rates[21]) == pytest.approx((4, 6, 2))
    assert set(DemandConfig().compute_hourly_rates()) == {2}


@pytest.mark.parametrize("text", EQUIVALENT_TRACES.values(), ids=EQUIVALENT_TRACES)
def test_saved_trace_equals_the_clean_one(text):
    assert read_rates(text) == pytest.approx(RATES)


def test_options_select_the_column_the_encoding_and_the_mean():
    options = {"trace_column": "zürich", "trace_encoding": "utf-16", "arrival_rate": 4}
    assert read_rates("Genf,Zürich\n5,10\n5,30\n", "utf-16", **options) == pytest.approx([2, 6])


def test_hours_of_a_day_may_be_in_any_order():
    assert read_rates("hour,jobs\n18,24\n0,6\n12,18\n6,12\n")[::6] == pytest.approx([1, 2, 3, 4])


def test_daily_rows_are_spread_over_their_hours():
    assert read_rates("date,jobs\n01/02/2027,24\n02/02/2027,48\n") == pytest.approx([1] * 24 + [2] * 24)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected a row of headings"),
        ("hour,load\n0,1\n1,\n", "line 3: load: the value is missing"),
        ("hour,load\n0,n/a\n1,2\n", "line 2: load: expected a number.*'n/a'"),
        ("load\n1\n#N/A\n2\n", "line 3: load: expected a number"),
        ("load\n1\n2k\n", "line 3: load: expected a number of arrivals, without a unit"),
        ("load\n1\n-2\n", "line 3: load: .*cannot be negative"),
        ("load\n1\n1e999\n", "line 3: load: expected a number"),
        ("load\n0\n0\n", "every value of 'load' is 0"),
        ("load\n1.200\n3\n", "line 2: load: '1.200' could be 1.200 or 1200"),
        ("load\n1,5\n2,5\n", "line 2: there are more cells than headings"),
        ("a;b\nx;1,5\nx;2.5\n", "line 3: b: '2.5' implies a decimal point"),
        ("east,west\n1,2\n3,4\n", "any of 'east', 'west' .*`trace_column`"),
        ("hour,load\n0,1\n1,1\n2,1\n4,1\n", "line 5 is 120 minutes after line 4"),
        ("hour,load\n0,1\n1,1\n1,2\n", "line 4 has the same time as line 3"),
        ("time,load\n08:00,1\nnoon,1\n", "line 3: time: 'noon' is not a time"),
        ("minute,jobs\nNaN,1\n5,1\n10,1\n", "line 2: minute: 'NaN' is not a number or a time"),
        ("time,load\n0,1\n300,1\n", "the column 'time' has no unit"),
        ("minute,rate\n0,1\n5,1\n", "the heading 'rate' has no unit"),
        ('load\n1\n"2\n', "line 3: not valid CSV"),
    ],
)
def test_broken_trace_is_rejected_with_its_cause(text, message):
    with pytest.raises(NegenvError, match=rf"^demand\.csv: {message}"):
        read_rates(text)

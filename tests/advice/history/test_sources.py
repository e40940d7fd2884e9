"""A mapping, a DataFrame and a file object each give the advice that the files give."""

import csv
import datetime
import json
from functools import partial
from io import BytesIO, StringIO

import pytest
from openpyxl import Workbook

import negenv
from negenv import NegenvError
from negenv.utils.io import parse_yaml
from tests.advice.contracts import STORAGE_HISTORY, STORAGE_SCENARIO, get_storage_advice

RECORDS = list(csv.DictReader(StringIO(STORAGE_HISTORY)))
advise = partial(negenv.advise, "boulware", rounds=5, simulate=False)


def make_workbook():
    workbook, content = Workbook(), BytesIO()
    for row in csv.reader(StringIO(STORAGE_HISTORY)):
        workbook.active.append(row)
    workbook.save(content)
    return BytesIO(content.getvalue())


def make_data_frame():
    pandas = pytest.importorskip("pandas")
    frame = pandas.read_csv(StringIO(STORAGE_HISTORY), dtype={"Term": "Int64"}).set_index("party")
    frame.iloc[-1, 1] = pandas.NA  # repeats their last term
    return frame


@pytest.mark.parametrize(
    "make_history",
    [
        lambda: StringIO(STORAGE_HISTORY),
        lambda: BytesIO(STORAGE_HISTORY.encode("utf-8-sig")),
        lambda: StringIO(json.dumps(RECORDS, indent=2)),
        lambda: {name: [record[name] for record in RECORDS] for name in RECORDS[0]},
        make_workbook,
        make_data_frame,
    ],
    ids=["text", "bytes", "json", "columns", "workbook", "data frame"],
)
def test_history_object_gives_the_same_advice(make_history):
    expected = get_storage_advice(rounds=5, simulate=False)
    assert advise("storage.yaml", make_history()) == expected


def test_scenario_object_gives_the_same_advice():
    expected = get_storage_advice(rounds=5, simulate=False)
    document = parse_yaml(STORAGE_SCENARIO)
    document["issues"]["Price"]["range"] = (1, 3.0)
    document["issues"]["Uptime"]["values"] = [99.5, 99.9, 99.99]
    document["parties"]["buyer"]["preferences"]["Price"]["veto"] = True
    assert advise(document, RECORDS) == advise(StringIO(STORAGE_SCENARIO), RECORDS) == expected
    assert advise(negenv.load_scenario("storage.yaml"), RECORDS) == expected


def test_dates_in_a_mapping_are_values():
    dates = [datetime.date(2027, 2, 1), datetime.date(2027, 3, 1)]
    party = {"preferences": {"Start": {"weight": 1, "table": dict(zip(dates, (1, 0), strict=True))}}}
    scenario = {"issues": {"Start": {"values": dates}}, "parties": {"buyer": party}}
    assert advise(scenario, {"party": "them", "Start": dates[1]}).offer == {"Start": "2027-02-01"}


def test_file_object_uses_the_encoding():
    expected = get_storage_advice(rounds=5, simulate=False)
    content = STORAGE_HISTORY.encode("utf-16")
    assert advise("storage.yaml", BytesIO(content), history_encoding="utf-16") == expected
    with pytest.raises(NegenvError, match="`history_encoding`"):
        advise("storage.yaml", BytesIO(content))


def test_exhausted_file_object_is_rejected():
    file = StringIO(STORAGE_HISTORY)
    file.read()
    with pytest.raises(NegenvError, match=r"nothing left to read. Call `seek\(0\)`"):
        advise(parse_yaml(STORAGE_SCENARIO), file)

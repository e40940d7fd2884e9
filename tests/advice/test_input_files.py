"""Each spelling of a history gives the same advice, and an invalid one gives an error with its location."""

from pathlib import Path

import pytest

import negenv
from negenv import NegenvError
from tests.advice.buyer import CSV_HISTORY, SCENARIO, get_advice, make_opponent_offer, make_own_offer


@pytest.mark.parametrize(
    "history",
    [
        "\ufeffparty;Price;Uptime;Support\r\nthem;1900,5;99,5;E-Mail\r\n;;;\r\nme;300;99,9;Téléphone\r\n"
        "them;1500;99,5;Téléphone\r\n;;;\r\n",
        "sep=;\nRound;PARTY;price (EUR);uptime;SUPPORT;Date;;\n"
        "1;Seller;1.900,50 €;99,50%;e-mail;3.1.;;\n"
        "1;Buyer;300 EUR;99,90 %;TE\u0301LE\u0301PHONE;;;\n2;seller;1.500;99,5;téléphone",
        '\n"Support", "who", "Uptime", "Price"\nE-Mail, they, 99.50, "1,900.5"\n'
        'Téléphone , us,99.9,300.00\nTéléphone,them,99.5,"1,500"',
        "party\tPrice\tUptime\tSupport\nthem\t1\u00a0900,5\t99,5\tE-Mail\n"
        "me\t300\t99,9\tTéléphone\nthem\t1 500\t99,5\tTéléphone\n",
        "Talks with Acme;;\n\n" + CSV_HISTORY,
    ],
    ids=["semicolons", "formatted", "quoted", "tabs", "title"],
)
def test_spreadsheet_export_gives_the_same_advice(history):
    assert get_advice(history) == get_advice(CSV_HISTORY)


def test_yaml_and_list_give_the_same_advice():
    offers = [
        make_opponent_offer(1900.5, 99.5, "E-Mail"),
        make_own_offer(300),
        make_opponent_offer(1500, 99.5),
    ]
    assert get_advice(str(offers), "history.yaml") == get_advice(offers) == get_advice(CSV_HISTORY)


@pytest.mark.parametrize(
    ("old_text", "new_text", "message"),
    [
        ("1900.5", "1900,5", "line 2: there are more cells than headings"),
        ("party,Price,Uptime,Support\n", "", "no row of headings"),
        ("1500", "25000", "line 4: Price: '25000' is not a number from 100 to 2000"),
        ("1900.5", "", "line 2: Price: there is no value"),
        ("1500,99.5,Téléphone", ",,", "line 4: no issue has a value"),
        ("Uptime", "Uptme", "Uptime is missing. Is it 'Uptme'"),
        ("party", "x", "no `party` that says whose"),
        ("\nme,", "\nbuyr,", "whose offer is 'buyr'"),
        ("E-Mail", "Fax", "unknown value 'Fax'"),
        ("them,1500,99.5,Téléphone\n", "", "it is their turn"),
    ],
)
def test_invalid_history_is_rejected(old_text, new_text, message):
    with pytest.raises(NegenvError, match=message):
        get_advice(CSV_HISTORY.replace(old_text, new_text))


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("round", (2, 1, None), "rounds are out of order"),
        ("round", (4, 4, 5), "begins in round 4"),
        ("date", ("2027-01-05", "2027-01-04", "2026-12-30"), "dates are out of order"),
        ("date", ("5.1.2027", "4.1.2027", "30.12.2026"), "dates are out of order"),
    ],
)
def test_misordered_or_incomplete_history_is_rejected(column, values, message):
    offers = [make_opponent_offer(900), make_own_offer(300), make_opponent_offer(800)]
    with pytest.raises(NegenvError, match=message):
        get_advice([offer | {column: value} for offer, value in zip(offers, values, strict=True)])


def test_ambiguous_comma_is_rejected():
    with pytest.raises(NegenvError, match="is 430,50 one number"):
        get_advice("party,Uptime,Support,Price,note\nthem,99.9,E-Mail,430,50")
    with pytest.raises(NegenvError, match="is 1200,5 one value"):
        get_advice("- {party: them, Price: 1200,5, Uptime: 99.9, Support: E-Mail}", "history.yaml")
    Path("wide.yaml").write_text(SCENARIO.replace("[100, 2000]", "[0, 2000]"), "utf-8")
    with pytest.raises(NegenvError, match=r"could be 1\.500 or 1500"):
        negenv.advise("linear", "wide.yaml", [make_opponent_offer("1,500")])


def test_scenario_with_several_parties_requires_a_role():
    with pytest.raises(NegenvError, match=r"role.*consumer, provider"):
        negenv.advise("linear", "cloud_vm")


@pytest.mark.parametrize(
    ("scenario_encoding", "history_encoding"),
    [
        ("utf-8", "cp1252"),
        ("utf-8", "utf-16"),
        ("utf-8", "utf-16-le"),
        ("cp1252", "cp1252"),
        ("cp1252", "utf-8"),
        ("utf-16", "utf-8-sig"),
    ],
)
def test_scenario_and_history_each_have_an_encoding(scenario_encoding, history_encoding):
    expected = get_advice(CSV_HISTORY)
    Path("buyer.yaml").write_text(SCENARIO, scenario_encoding)
    Path("history.csv").write_text(CSV_HISTORY, history_encoding)
    options = {"encoding": scenario_encoding}
    if not history_encoding.startswith("utf-8"):
        options["history_encoding"] = history_encoding
    assert negenv.advise("linear", "buyer.yaml", "history.csv", **options) == expected


def test_wrong_encoding_is_rejected():
    with pytest.raises(NegenvError, match="unknown encoding 'utf-9'"):
        get_advice(CSV_HISTORY, encoding="utf-9")
    with pytest.raises(NegenvError, match="history_encoding: this applies only to a file"):
        get_advice([], history_encoding="cp1252")
    Path("history.csv").write_text(CSV_HISTORY, "cp1252")
    with pytest.raises(NegenvError, match=r"history\.csv: the file is not utf-8 text.*`history_encoding`"):
        negenv.advise("linear", "buyer.yaml", "history.csv")

"""Histories as buyers keep them: unlisted values, blanks, revisions, drafts and several vendors."""

import pytest

from negenv import NegenvError
from tests.advice.contracts import STORAGE_HEADER, STORAGE_HISTORY, STORAGE_SCENARIO, get_storage_advice

LATEST_ROW = "them,2.40,36,99.9,upfront\n"


def get_advice_on_latest(row, **options):
    return get_storage_advice(STORAGE_HISTORY.replace(LATEST_ROW, row), rounds=5, simulate=False, **options)


@pytest.mark.parametrize(
    ("row", "expected_utility", "expected_note"),
    [
        ("them,2.40,27,99.9,upfront\n", 0.05 + 0.075 + 0.1, "line 6: Term: 27 lies between two steps"),
        (
            "them,2.40,48,99.9,upfront\n",
            0.15,
            "Term: 48 is outside the issue's range, and scores the same as 36",
        ),
        ("them,0.90,36,99.9,upfront\n", 0.6, "Price: 0.90 is outside the issue's range"),
        ("them,3.40,12,99.9,upfront\n", 0, "Price: 3.40 is outside the issue's range"),
        ("them,2.40,,,net 30\n", 0.05 + 0.1 + 0.08, "line 6 has no Term, Uptime, so that party's last value"),
        (LATEST_ROW + "them,2.30,,,\n", 0.2, "line 7 follows their own offer, so it replaces that"),
    ],
)
def test_irregular_offer_is_scored_with_a_note(row, expected_utility, expected_note):
    advice = get_advice_on_latest(row)
    assert (advice.round, advice.offered) == (3, pytest.approx(expected_utility))
    assert expected_note in str(advice)
    assert all(package.offer["Term"] <= 36 for package in advice.packages)


@pytest.mark.parametrize(("price", "expected_vetoes"), [(3.4, []), (4.1, [("Price", 4.1, 4.0, 0.1)])])
def test_veto_beyond_the_range_applies_where_the_scenario_puts_it(price, expected_vetoes):
    scenario = STORAGE_SCENARIO.replace("worst: 2.50", "worst: 4.00")
    assert (
        get_advice_on_latest(f"them,{price},12,99.9,upfront\n", scenario=scenario).vetoes == expected_vetoes
    )


def test_value_that_no_table_scores_is_rejected():
    with pytest.raises(NegenvError, match=r"line 6: Payment: unknown value 'net 45'.*score the new value"):
        get_advice_on_latest("them,2.40,36,99.9,net 45\n")


def test_amount_in_an_unused_column_gets_a_warning():
    history = "party,Price,Term,Uptime,Payment,Setup\nthem,2.40,36,99.9,upfront,$9000\n"
    assert "Warning: their latest offer has Setup $9000" in str(get_storage_advice(history, simulate=False))


def test_last_row_marked_as_a_draft_is_assessed_and_not_sent():
    history = STORAGE_HISTORY.replace("Payment\n", "Payment,note\n") + "me,1.90,,,,Draft\n"
    advice = get_storage_advice(history, rounds=5)
    assert advice == get_storage_advice(rounds=5, draft={"Price": 1.9})


QUOTES = (
    "vendor,date," + STORAGE_HEADER + "Acme,2027-01-04,them,2.00,24,99.9,upfront\n"
    "Acme,2027-01-08,me,1.60,12,99.99,net 60\nAcme,2027-01-09,them,1.90,24,99.9,upfront\n"
    "Borealis,2027-01-05,them,1.80,24,99.9,net 30\nCumulus,2027-01-06,them,2.60,12,99.99,net 60\n"
    "Cumulus,2027-01-07,me,1.50,12,99.99,net 60\n"
)


def test_vendors_are_ranked_and_the_best_other_quote_is_the_outside_option():
    best = get_storage_advice(QUOTES, rounds=4)
    summary = [
        (
            advice.counterparty,
            round(advice.offered, 6),
            advice.outside_option,
            round(advice.reservation, 6),
            advice.round,
        )
        for advice in [best, *best.others]
    ]
    assert summary == [
        ("Borealis", 0.63, "Acme", 0.5, 1),
        ("Acme", 0.5, "Borealis", 0.63, 2),
        ("Cumulus", 0, "Borealis", 0.63, 2),
    ]
    acme, cumulus = best.others
    assert (acme.decision, cumulus.decision) == ("counter", "wait")
    assert min(package.utility for package in acme.packages) >= 0.63
    assert [advice["counterparty"] for advice in best.to_dict()["others"]] == ["Acme", "Cumulus"]
    assert "is each one's outside option" in str(best)


def test_only_one_of_two_equal_quotes_is_accepted():
    rows = ["Acme,2.4,24,99.9,upfront", "me,1.5,12,99.9,net 60", "Acme,2.0,24,99.9,upfront"]
    history = "vendor," + STORAGE_HEADER
    for name in ("Acme", "Borealis"):
        history += "".join(f"{name},{row.replace('Acme', 'them')}\n" for row in rows)
    best = get_storage_advice(history, rounds=2)
    assert (best.decision, best.others[0].decision) == ("accept", "walk away")


def test_vendors_may_be_named_in_the_party_column():
    rows = ["Acme,2.0,24,99.9,upfront", "me,1.5,12,99.9,net 60", "Borealis,1.8,24,99.9,upfront"]
    best = get_storage_advice(STORAGE_HEADER + "\n".join(rows), simulate=False)
    assert [(advice.counterparty, advice.decision) for advice in [best, *best.others]] == [
        ("Borealis", "counter"),
        ("Acme", "wait"),
    ]


@pytest.mark.parametrize(
    ("parties", "message"),
    [
        (["Acme", "Borealis", "me"], "line 4: party: the history has several counterparties, so which"),
        (["Acme", "Our Firm", "Acme"], "If one is you, write buyer or me"),
    ],
)
def test_row_of_an_unclear_counterparty_is_rejected(parties, message):
    with pytest.raises(NegenvError, match=message):
        get_storage_advice(STORAGE_HEADER + "".join(f"{party},2,24,99.9,upfront\n" for party in parties))

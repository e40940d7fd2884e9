"""The explanation, against figures worked from the storage contract, where a cent is worth 0.005."""

import json
from html.parser import HTMLParser
from io import StringIO

import pytest

import negenv
from negenv import NegenvError
from negenv.advice.context import AdviceContext
from negenv.advice.explanation.comparison import describe_trade
from negenv.advice.history.reader import read_histories
from negenv.advice.scenario_input import load_user_scenario
from negenv.scenarios.issues import encode_offer
from tests.advice.contracts import STORAGE_HEADER, STORAGE_HISTORY, STORAGE_SCENARIO, get_storage_advice


def test_table_has_both_positions_and_each_movement():
    advice = get_storage_advice(
        STORAGE_HISTORY.replace("2.80,36,99.5,upfront", "2.80,36,99.5,net 30"), rounds=5
    )
    assert [(row.issue, row.own_value, row.opponent_value, row.movement) for row in advice.comparison] == [
        ("Price", 1.75, 2.4, "conceded"),
        ("Term", 18, 36, "held"),
        ("Uptime", 99.99, 99.9, "conceded"),
        ("Payment", "net 30", "upfront", "hardened"),
    ]
    assert [row.advised_value for row in advice.comparison] == list(advice.offer.values())
    assert "They have gone back on Payment (net 30 to upfront)." in str(advice)
    assert json.loads(json.dumps(advice.to_dict()))["comparison"][1]["opponent_value"] == 36


def test_money_equivalents_and_prices_follow_the_slope_of_the_price():
    advice = get_storage_advice(rounds=5)
    # Apart from the price, their terms are worth 0.1, so the price must supply 0.25.
    assert advice.price.limit_price == 2.00
    assert advice.price.gain_over_reservation == pytest.approx(2 * (advice.utility - 0.35), abs=0.005)
    assert advice.price.gain_over_offer == pytest.approx(2 * (advice.utility - 0.15), abs=0.005)
    break_even_price = 2.5 - 2 * (advice.packages[0].expected_utility - 0.1)
    assert break_even_price - 0.01 < advice.price.acceptance_price <= break_even_price
    assert advice.comparison[0].money_equivalent == pytest.approx(2.4 - advice.offer["Price"])


def test_seller_accepts_at_or_above_a_price():
    scenario = STORAGE_SCENARIO.replace("best: 1.50, worst: 2.50", "best: 2.50, worst: 1.50")
    advice = get_storage_advice(STORAGE_HEADER + "them,1.60,12,99.9,upfront\n", scenario=scenario, rounds=5)
    # The reservation value is 0.55, and their other terms are worth 0.3.
    assert (advice.price.is_lower_better, advice.price.limit_price) == (False, 2.00)
    assert "or more" in str(advice)


def test_broken_vetoes_are_named_with_their_excess():
    scenario = STORAGE_SCENARIO.replace("net 60: 10}}", "net 60: 10}, only: [net 30, net 60]}")
    scenario = scenario.replace("Payment: upfront}", "Payment: net 30}")
    advice = get_storage_advice(STORAGE_HEADER + "them,2.62,36,99.9,upfront\n", scenario=scenario)
    assert advice.vetoes == [("Price", 2.62, 2.5, 0.12), ("Payment", "upfront", "net 30", None)]
    assert "Price 2.62 USD/TB-day is 0.12 beyond your limit of 2.50" in advice.reason
    assert advice.price.limit_price is None


def test_packages_differ_in_their_trades_and_have_about_equal_value():
    packages = get_storage_advice(agent="linear", rounds=4, simulate=False).packages
    assert len({package.trade for package in packages}) == len(packages) > 1
    assert [package.utility for package in packages] == pytest.approx(
        [packages[0].utility] * len(packages), abs=0.02
    )


def test_trade_names_the_concession_and_the_request():
    history = STORAGE_HEADER + "me,1.60,30,99.9,net 30\nthem,1.62,36,99.9,net 30\n"
    scenario = STORAGE_SCENARIO.replace("Term: {weight: 20", "Term: {weight: 1")
    advice = get_storage_advice(history, "hardliner", scenario, rounds=9, simulate=False)
    assert advice.packages[0].trade == "Term 36 months in return for Price 1.60 USD/TB-day"


@pytest.mark.parametrize(
    ("draft", "expected_utility", "expected_problems"),
    [
        ({"price": "$1.90"}, 0.3 + 0.15 + 0.2 + 0.08, []),
        ({"Price": 1.7}, 0.4 + 0.15 + 0.2 + 0.08, ["Price 1.70 USD/TB-day takes back your offer of 1.75"]),
        (
            {"Uptime": 99.5},
            0.375 + 0.15 + 0.08,
            ["Uptime 99.5% asks for less than the 99.9 that they already offer"],
        ),
        ({"Price": 2.4, "Term": 36}, 0.05 + 0.2 + 0.08, ["it is worth less to you than no deal"]),
    ],
)
def test_draft_is_scored_and_checked(draft, expected_utility, expected_problems):
    advice = get_storage_advice(rounds=5, draft=draft, simulate=False)
    assert advice.draft.utility == pytest.approx(expected_utility)
    assert advice.draft.problems == expected_problems
    assert advice.draft.money_equivalent == pytest.approx(2 * (expected_utility - advice.utility), abs=0.005)


def test_draft_with_an_unknown_issue_is_rejected():
    with pytest.raises(NegenvError, match=r"draft: unknown issue 'Prize'\. Did you mean 'Price'"):
        get_storage_advice(draft={"Prize": 2})


class _PageParser(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_page_has_a_plot_and_keeps_the_users_text_as_text():
    name = "Price <script>alert(1)</script> $\\frac{$ {{7*7}}"
    scenario = {
        "issues": {name: {"range": [1, 9], "unit": "<b>"}},
        "parties": {"me": {"preferences": {name: {"weight": 1, "best": 1, "worst": 9}}}},
    }
    page = _PageParser(negenv.advise("linear", scenario, [{"party": "them", name: 8}]).to_html())
    assert page.tags.count("img") == 1
    assert not {"script", "b"}.intersection(page.tags)
    assert f"{name} (<b>)" in page.text


def test_offer_that_moves_each_open_issue_part_of_the_way_is_no_trade():
    history = STORAGE_HEADER + "me,1.60,12,99.9,net 30\nthem,2.40,36,99.9,net 30\n"
    user = load_user_scenario(StringIO(STORAGE_SCENARIO), "buyer", "utf-8")
    [offers] = read_histories(StringIO(history), user.issues, "buyer")
    context = AdviceContext(user.issues, user.profile, offers, deadline=5)
    offer = encode_offer(context.issues, {"Price": 1.8, "Term": 24, "Uptime": 99.9, "Payment": "net 30"})
    assert describe_trade(context, offer) == (
        "Price 1.80 USD/TB-day (from 1.60) and Term 24 months (from 12), with the other terms as quoted"
    )
    assert describe_trade(context, context.own_offer) == "our last offer stands"


def test_advice_to_walk_away_does_not_say_to_accept():
    history = STORAGE_HEADER + "them,2.80,36,99.9,net 30\nme,1.60,12,99.9,net 30\nthem,2.70,36,99.9,net 30\n"
    text = " ".join(str(get_storage_advice(history, rounds=2)).split())
    assert "Walk away." in text
    assert "Their present terms beat no deal at 2.16 USD/TB-day or less." in text

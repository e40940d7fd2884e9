"""The simulated estimates, against cases whose answers follow from the counterparty's ranges."""

import numpy as np
import pytest

import negenv
from negenv.advice.forecast.replanning import select_last_offers
from tests.advice.contracts import STORAGE_HISTORY, STORAGE_SCENARIO, STORAGE_VENDOR, get_storage_advice


def get_price_advice(history, rounds, seller_limit=(40, 80), **buyer):
    """The buyer's utility is 1 − Price/100, with a limit of 80. The seller's limit is uniform."""
    scenario = {
        "issues": {"Price": {"range": [0, 100]}},
        "parties": {
            "buyer": {
                "reservation": 0.2,
                "preferences": {"Price": {"weight": 1, "best": 0, "worst": 100}},
                **buyer,
            },
            "seller": {
                "reservation": {"Price": {"between": seller_limit}},
                "preferences": {"Price": {"weight": 1, "best": 100, "worst": 0}},
            },
        },
    }
    offers = [{"party": party, "Price": price} for party, price in history]
    return negenv.advise("boulware", scenario, offers, role="buyer", rounds=rounds)


def test_last_offer_is_accepted_about_as_often_as_it_exceeds_the_sellers_limit():
    advice = get_price_advice([("me", 10), ("them", 100)], rounds=2)
    [package] = advice.packages
    price = package.offer["Price"]
    # An ultimatum at p has the score (80 − p)^0.35 × (p − 40)/40, which peaks at 69.6. The grid's step is 5.
    assert 65 <= price <= 75
    assert -0.25 < package.acceptance_probability - (price - 40) / 40 < 0.05
    assert package.agreement_probability == package.acceptance_probability
    assert package.expected_utility == pytest.approx(0.2 + package.agreement_probability * (80 - price) / 100)


def get_agreement_probability(seller_prices, rounds, buyer_step=0):
    """Every limit that the seller may have leaves room for an agreement."""
    history = []
    for index, price in enumerate(seller_prices):
        history += [("me", 20 + buyer_step * index), ("them", price)]
    return get_price_advice(history, rounds, seller_limit=(40, 60)).packages[0].agreement_probability


def test_agreement_becomes_less_likely_the_longer_the_seller_holds_firm():
    early, late = (get_agreement_probability([100] * count, rounds=8) for count in (1, 7))
    assert late < 0.5 < early - 0.1 < 0.8


def test_concessions_that_head_for_the_limit_make_agreement_likely():
    assert get_agreement_probability([100, 93, 86, 79], rounds=8) > 0.9


def test_concessions_that_level_off_beyond_the_limit_make_agreement_unlikely():
    prices = [100, 92, 90, 90, 90, 90, 90]
    assert get_agreement_probability(prices, rounds=8, buyer_step=5) < 0.4


def test_seller_may_be_reciprocal_until_it_ignores_a_concession():
    untested, tested = (get_agreement_probability([100] * 7, rounds=8, buyer_step=step) for step in (0, 5))
    assert tested < untested - 0.1


@pytest.mark.parametrize("is_observable", [True, False])
def test_simulated_last_offer_depends_only_on_what_the_user_observes(is_observable):
    # Only a soft counterparty accepts offer 0, and all accept offer 1. Offer 2 gains nothing.
    is_soft = np.arange(160) % 4 == 0
    payoffs = np.c_[is_soft, np.full(160, 0.5), np.zeros(160)]
    observations = is_soft * float(is_observable)
    indices = select_last_offers(observations, payoffs, payoffs, can_accept=np.zeros(160, dtype=bool))
    assert (indices == np.where(is_soft & is_observable, 0, 1)).all()


def test_simulated_user_accepts_a_standing_offer_that_beats_the_last_offers_mean():
    standing_utilities = np.array([0.1, 0.1, 0.1, 0.6])
    payoffs = np.c_[np.full(4, 0.5), standing_utilities]
    indices = select_last_offers(np.zeros(4), payoffs, payoffs, can_accept=np.ones(4, dtype=bool))
    assert indices.tolist() == [0, 0, 0, 1]


def test_profiles_that_the_history_rules_out_are_dropped():
    # An offer of 58 shows that the limit is below 58, where it was as likely to be above 60.
    advice = get_price_advice([("me", 10), ("them", 100), ("me", 20), ("them", 58)], rounds=3)
    assert advice.decision == "accept" or advice.offer["Price"] < 58
    assert advice.packages[0].acceptance_probability > (advice.packages[0].offer["Price"] - 40) / 40 + 0.2


def test_agreement_is_unlikely_where_the_limits_cross():
    advice = get_price_advice([("them", 100), ("me", 20), ("them", 99)], rounds=5, seller_limit=(90, 98))
    assert (advice.packages[0].agreement_probability, advice.packages[0].expected_utility) == (
        0,
        pytest.approx(0.2),
    )
    assert "An agreement is unlikely" in advice.reason


def test_cost_of_time_makes_an_early_offer_worth_accepting():
    history = [("them", 100), ("me", 20), ("them", 70)]
    assert get_price_advice(history, rounds=8).decision == "counter"
    assert get_price_advice(history, rounds=8, discount=0.05).decision == "accept"


def test_ranges_decide_which_issue_is_conceded():
    def get_term(term_weights):
        vendor = STORAGE_VENDOR.replace("[25, 45]", term_weights)
        advice = get_storage_advice(STORAGE_HISTORY, scenario=STORAGE_SCENARIO + vendor, rounds=4)
        assert advice.counterpart_model == "ranges"
        return advice.offer["Term"]

    assert get_term("[0, 1]") == 18 < get_term("[80, 90]")


def test_other_party_without_ranges_is_not_read():
    scenario = STORAGE_SCENARIO + "  vendor: {preferences: nonsense}\n"
    assert get_storage_advice(scenario=scenario, rounds=5) == get_storage_advice(rounds=5)


def test_invalid_or_contradicted_ranges_get_a_note():
    advice = get_storage_advice(scenario=STORAGE_SCENARIO + STORAGE_VENDOR.replace("Uptime: {w", "Up: {w"))
    assert advice.counterpart_model == "prior"
    assert "The ranges for vendor are invalid" in advice.notes[0]
    advice = get_price_advice([("them", 30)], rounds=5)
    assert advice.notes == ["They have offered more than your ranges for them allow. Widen those ranges."]


@pytest.mark.parametrize(("name", "role"), [("cloud_sla", 0), ("cloud_sla", 1), ("timeslot", 0), ("dsl", 1)])
def test_advice_on_coupled_and_nonlinear_preferences_is_within_the_limits(name, role):
    transcript = negenv.negotiate(
        "boulware", "boulware", scenario=name, role=role, seat="second", rounds=9, variants=0
    )
    history = [{"party": ("me", "them")[entry.side], **entry.offer} for entry in transcript.offers[:5]]
    scenario = negenv.load_scenario(name)
    advice = negenv.advise("linear", name, history, role=scenario.roles[role], rounds=4)
    assert advice.decision == "counter"
    for package in advice.packages:
        assert scenario.utilities(package.offer)[role] == pytest.approx(package.utility)
        assert package.utility >= max(scenario.reservations[role], advice.offered) - 1e-9


def test_last_offer_keeps_a_gain_even_if_agreement_is_unlikely():
    advice = get_price_advice([("me", 10), ("them", 100)], rounds=2, seller_limit=(60, 100))
    assert advice.utility > advice.reservation + 0.01

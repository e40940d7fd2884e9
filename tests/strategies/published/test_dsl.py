from pathlib import Path

import pytest

import negenv
from negenv.utils import resources
from tests.strategies.helpers import run_negotiation, with_constant_parameters

CUSTOMER, PROVIDER = 0, 1


def get_distinct_prices(transcript, party):
    prices = [round(offer.offer["Price"], 2) for offer in transcript.offers if offer.side == party]
    return list(dict.fromkeys(prices))


@pytest.mark.parametrize("seat", ["first", "second"])
@pytest.mark.parametrize(
    ("known_limit", "expected_asks"), [(0, [100, 88.4, 79.12, 71.70, 65.76, 61.01]), (70, [100, 66.5, 61.6])]
)
def test_worked_example(known_limit, expected_asks, seat):
    provider = with_constant_parameters("dsl_provider", known_limit=known_limit)
    transcript = run_negotiation("dsl_customer", provider, "dsl", seat=seat)
    assert get_distinct_prices(transcript, CUSTOMER) == [25, 33.3]
    assert get_distinct_prices(transcript, PROVIDER) == expected_asks
    assert (transcript.ending, transcript.last_mover) == ("deal", CUSTOMER)
    assert transcript.offers[-1].offer["Extra"] == "none"


@pytest.mark.parametrize(
    ("customer_parameters", "provider_parameters", "withdrawing_party"),
    [({"market_value": 95}, {}, CUSTOMER), ({}, {"known_limit": 39}, PROVIDER)],
)
def test_party_withdraws_without_a_zone_of_agreement(
    customer_parameters, provider_parameters, withdrawing_party
):
    customer = with_constant_parameters("dsl_customer", **customer_parameters)
    provider = with_constant_parameters("dsl_provider", **provider_parameters)
    transcript = run_negotiation(customer, provider, "dsl", seat="first")
    assert (transcript.ending, transcript.last_mover) == ("withdrawal", withdrawing_party)


def write_scenario(initial_limit, final_limit):
    limits = (
        f"reservation: {{Price: {final_limit}, Extra: none}}\n"
        f"    initial_reservation: {{Price: {initial_limit}, Extra: none}}"
    )
    text = resources.find_file("scenario", "dsl").read_text()
    text = text.replace("reservation: {Price: {between: [55, 85]}, Extra: none}", limits)
    Path("limits.yaml").write_text(text.replace("discloses_at", "# discloses_at"))
    return "limits.yaml"


@pytest.mark.parametrize(
    ("initial_limit", "final_limit", "expected_limit"),
    [(40, 70, 60), (40, 52, 52), (50, 70, 50)],
    ids=["to the market value", "to the final limit", "not at all"],
)
def test_customer_revises_a_limit_below_three_quarters_of_the_market(
    initial_limit, final_limit, expected_limit
):
    scenario = negenv.load_scenario(write_scenario(initial_limit, final_limit))
    transcript = run_negotiation("dsl_customer", "dsl_provider", scenario, seat="first", protocol="dsl")
    second_bid = 25 + 0.2 * (0.95 * expected_limit - 25)
    assert get_distinct_prices(transcript, CUSTOMER)[:2] == pytest.approx([25, second_bid], abs=0.01)
    modem_value = 6 * (transcript.agreement["Extra"] == "modem")
    assert transcript.agreement["Price"] - modem_value <= expected_limit


def test_initial_limit_may_not_lie_beyond_the_final_one():
    with pytest.raises(negenv.NegenvError, match=r"initial_reservation: .* is below that of `reservation`"):
        negenv.load_scenario(write_scenario(80, 70))

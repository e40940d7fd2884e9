"""No agreement lies below a reservation value in the scenario's own float64 terms."""

from pathlib import Path

import numpy as np
import pytest
import torch

import negenv
from negenv.kernel.state import TerminationReason
from negenv.scenarios.issues import DiscreteIssue, RangeIssue, decode_offer
from negenv.scenarios.profile import Profile
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.value_functions import LookupTable, PiecewiseFunction
from negenv.strategies.parts import Proposal, generator
from tests.support import make_discrete_scenario

PROTOCOLS = [
    "alternating",
    "confirm",
    "ws_agreement",
    "burst",
    "agenda",
    "two_phase",
    "dsl",
    "mediation",
    "dsl_removal",
    "ws_partial",
]
ROUND_COUNT = 6


def make_price_scenario(low, high, step, buyer_limit, seller_limit, score_range=None):
    """Scores run from 0 to 1 over `score_range`, which is the whole range by default."""
    issue = RangeIssue("Price", low, high, step)
    levels = tuple(issue.compute_level(value) for value in score_range or (low, high))
    profiles = []
    for name, scores, limit in (("buyer", (1, 0), buyer_limit), ("seller", (0, 1), seller_limit)):
        curve = PiecewiseFunction(levels, scores)
        profiles.append(Profile(name, (curve,), float(curve(issue.encode_value(limit)))))
    return Scenario("price", (issue,), tuple(profiles))


def make_zero_sum_scenario(rng, score_range, offset, scale, gap):
    """A price and three listed issues. The reservation values sum to `gap` more than any outcome gives."""
    price_weight, scores = rng.uniform(0.3, 0.5), rng.uniform(0, 0.15, (3, 40))
    issues = (RangeIssue("Price", 0, 1), *(DiscreteIssue(f"i{i}", tuple(range(40))) for i in range(3)))
    profiles, first_reservation = [], rng.uniform(0.4, 0.55)
    for sign, reservation in ((1, first_reservation), (-1, price_weight + 0.45 - first_reservation + gap)):
        curve = PiecewiseFunction(score_range, (0, scale * price_weight)[::sign])
        tables = [LookupTable(tuple(scale * (row if sign > 0 else 0.15 - row))) for row in scores]
        profiles.append(Profile(str(sign), (curve, *tables), offset + scale * reservation, offset=offset))
    return Scenario("zero sum", issues, tuple(profiles))


def collect_agreements(num_envs=64, rounds=ROUND_COUNT, opponents=("linear", "boulware"), **options):
    """Return (scenario, agreement) pairs. Both parties concede to their reservation values."""
    env = negenv.BatchedEnv(
        num_envs, opponents=opponents, rounds=rounds, private_deadline_chance=0, **options
    )
    env.reset(seed=0)
    action = torch.zeros(num_envs, *env.single_action_space.shape)
    for _ in range(rounds + 6):
        info = env.step_without_reset(action)[2]
    assert (info["ending"] != TerminationReason.NONE).all()
    agreements = []
    for index in (info["ending"] == TerminationReason.AGREEMENT).nonzero()[:, 0].tolist():
        scenario = env.get_scenario(index)
        agreements.append((scenario, decode_offer(scenario.issues, info["agreement"][index].tolist())))
    return agreements


def assert_reservations_are_met(agreements):
    for scenario, agreement in agreements:
        for utility, reservation in zip(scenario.utilities(agreement), scenario.reservations, strict=True):
            assert utility >= reservation - 1e-14 * abs(reservation)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("step", [None, 0.01])
def test_no_agreement_where_limits_are_one_cent_apart(protocol, step):
    scenario = make_price_scenario(0, 100_000, step, buyer_limit=60_000, seller_limit=60_000.01)
    assert collect_agreements(16, scenario=scenario, protocol=protocol) == []


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(("low", "limit"), [(0, 61_234.57), (1e9, 1_000_025_000.07)])
def test_agreement_where_limits_are_equal(protocol, low, limit):
    scenario = make_price_scenario(low, low + 100_000, 0.01, buyer_limit=limit, seller_limit=limit)
    agreements = collect_agreements(16, scenario=scenario, protocol=protocol, seat="second")
    assert [agreement for _, agreement in agreements] == [{"Price": limit}] * 16


@pytest.mark.parametrize("score_range", [None, (59_990, 60_010)])
def test_agreement_lies_in_a_narrow_zone(score_range):
    scenario = make_price_scenario(0, 100_000, None, 60_000.05, 60_000, score_range)
    prices = [agreement["Price"] for _, agreement in collect_agreements(16, scenario=scenario)]
    assert len(prices) == 16
    assert all(60_000 <= price <= 60_000.05 for price in prices)


@pytest.mark.parametrize(
    ("score_range", "offset", "scale"),
    [((0, 1), 0, 1), ((0.6, 0.6001), 0, 1), ((0, 1), 0, 1e-7), ((0, 1), 1e9, 1e4), ((0, 1), -5e8, 1e9)],
)
def test_several_issues_at_any_scale(score_range, offset, scale):
    rng = np.random.default_rng(0)
    without_zone = [make_zero_sum_scenario(rng, score_range, offset, scale, 1e-7) for _ in range(8)]
    assert collect_agreements(scenario=without_zone) == []
    with_zone = [make_zero_sum_scenario(rng, score_range, offset, scale, -0.2) for _ in range(8)]
    agreements = collect_agreements(scenario=with_zone)
    assert len(agreements) > 32
    assert_reservations_are_met(agreements)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_final_offer_to_a_party_that_accepts_it_meets_the_reservation_value(protocol):
    Path("last_turn.yaml").write_text("schedule: constant\nrule: last_turn")
    agreements = collect_agreements(
        scenario="cloud_vm", opponents="last_turn.yaml", rounds=12, reservations=(0.37, 0), protocol=protocol
    )
    assert agreements
    assert_reservations_are_met(agreements)


@pytest.mark.parametrize(("reservation", "agreement_count"), [(0.3, 8), (0.3 + 1e-7, 0)])
def test_listed_outcome_is_acceptable_only_from_its_exact_utility(reservation, agreement_count):
    scenario = make_discrete_scenario(
        [[0.1, 0.5], [0.2, 0.5]], [[0.5, 0], [0.5, 0]], reservations=(reservation, 0.9)
    )
    assert len(collect_agreements(8, scenario=scenario, role=0)) == agreement_count


def test_indistinguishable_reservation_value_raises():
    scenario = make_discrete_scenario(
        [[-1e9, 0.1, 0.5], [0, 0.5]], [[1, 0.5, 0], [0, 0]], reservations=(0.7, 0)
    )
    with pytest.raises(negenv.NegenvError, match="too close to distinguish"):
        negenv.BatchedEnv(1, scenario=scenario)


def test_plugin_generator_cannot_offer_below_the_reservation_value():
    @generator()
    def first_value(turn, target):
        return Proposal(torch.zeros_like(turn.view.preferences.weights), target)

    Path("plugin.yaml").write_text("schedule: constant\ngenerator: first_value")
    scenario = make_discrete_scenario([[0, 0.6, 1]], [[1, 0.5, 0]], reservations=(0.5, 0))
    transcript = negenv.negotiate("plugin.yaml", "linear", scenario=scenario, role=0, rounds=4)
    assert {move.offer["i0"] for move in transcript.offers if move.side == 0} == {2}


def test_every_cent_is_a_valid_value_at_one_billion():
    issue = RangeIssue("Price", 1_000_000_000.01, 1_000_050_000.07, 0.01)
    assert issue.size == 5_000_007
    levels = [issue.encode_value(f"1000025000.{cents:02}") for cents in range(100)]
    assert levels == list(range(2_499_999, 2_500_099))
    with pytest.raises(negenv.NegenvError, match=r"nearest value is 1000025000\.01$"):
        issue.encode_value(1_000_025_000.012)


def make_negative_scenario(discount):
    issue = RangeIssue("Price", 100, 500)
    buyer = Profile("buyer", (PiecewiseFunction((0, 1), (-100, -500)),), -400, discount)
    return Scenario(
        "costs", (issue,), (buyer, Profile("seller", (PiecewiseFunction((0, 1), (100, 500)),), 200))
    )


@pytest.mark.parametrize(
    ("discount", "options"), [(0.5, {}), (1, {"discounts": 0.9}), (1, {"discounts": (1, 0.9), "role": 1})]
)
def test_discount_with_a_negative_reservation_value_raises(discount, options):
    with pytest.raises(negenv.NegenvError, match=r"buyer has discount=0\.\d and the negative reservation"):
        negenv.BatchedEnv(1, scenario=make_negative_scenario(discount), **options)


@pytest.mark.parametrize("options", [{"discounts": 1}, {"discounts": (1, 0.9), "role": 0}])
def test_negative_reservation_value_is_valid_without_a_discount(options):
    agreements = collect_agreements(8, scenario=make_negative_scenario(0.5), **options)
    assert len(agreements) == 8
    assert_reservations_are_met(agreements)

"""Offers against independently computed values. Own issue weights are 0.5, 0.3 and 0.2."""

import pytest
import torch

from negenv.kernel.requirements import Requirement
from negenv.scenarios.issues import RangeIssue
from negenv.scenarios.profile import Profile
from negenv.scenarios.scenario import Scenario
from negenv.strategies.bid_selection import genetic
from negenv.strategies.bid_selection.burst import compute_burst_size
from negenv.strategies.bid_selection.trade_offs import trade_between_issues
from negenv.strategies.opponent_models.preferences import ZeroSumModelState
from negenv.strategies.parts import BID_SELECTORS, Turn
from tests.strategies.helpers import (
    OPPONENT_WEIGHTS,
    OWN_WEIGHTS,
    RECEIVED_SCORES,
    approx,
    call_component,
    make_column,
    make_linear_functions,
    make_scalar,
    make_state_after_offer,
    make_three_issue_scenario,
    make_turn,
)
from tests.support import get_selected_offer, make_negotiation_state

OWN_WEIGHT_COLUMN = make_column(*OWN_WEIGHTS)
EXACT_OPPONENT_MODEL = ZeroSumModelState(make_column(*OPPONENT_WEIGHTS))


@pytest.mark.parametrize(
    ("name", "received_scores", "expected_scores"),
    [
        ("uniform", RECEIVED_SCORES, [0.7, 0.7, 0.7]),
        ("naive", RECEIVED_SCORES, [0.7, 0.7, 0.7]),
        ("nearest", RECEIVED_SCORES, [0.6658, 0.9395, 0.4263]),
        ("nearest", [0.1, 0.9, 0.2], [0.6345, 1, 0.4138]),
        ("nearest", [0.9, 0.8, 0.7], [0.9, 0.8, 0.7]),
        ("burst", RECEIVED_SCORES, [0.6658, 0.9395, 0.4263]),
        ("price_only", RECEIVED_SCORES, [0.96, 0.6, 0.2]),
        ("price_only", [0.1, 0, 0], [1, 6 / 13, 4 / 13]),
    ],
)
def test_counteroffer(name, received_scores, expected_scores):
    offer = get_selected_offer(name, make_state_after_offer(received_scores), 0.7)
    assert offer.flatten().tolist() == approx(expected_scores)


@pytest.mark.parametrize("name", ["nearest", "price_only", "random_swap", "genetic", "burst"])
def test_opening_offer_is_uniform(name):
    state = make_negotiation_state(make_three_issue_scenario(), 1, Requirement.PRICE)
    assert get_selected_offer(name, state, 0.7).flatten().tolist() == approx([0.7] * 3)


def test_greedy_concedes_the_issues_that_the_opponent_values_most():
    turn = Turn(make_state_after_offer().get_view(0), belief=EXACT_OPPONENT_MODEL)
    proposal = call_component(BID_SELECTORS["greedy"], turn, make_scalar(0.7))
    assert proposal.offer.flatten().tolist() == approx([1, 0.6667, 0])


def test_trade_between_issues():
    losses = trade_between_issues(
        OWN_WEIGHT_COLUMN * (1 - make_column(*RECEIVED_SCORES)),
        OWN_WEIGHT_COLUMN,
        raised_issue=make_scalar(0),
        lowered_issue=make_scalar(2),
        score_increase=make_scalar(0.2),
        returned_fraction=make_scalar(0.2),
    )
    assert (1 - losses / OWN_WEIGHT_COLUMN).flatten().tolist() == approx([0.3, 0.6, 0.1])
    assert 1 - losses.sum().item() == approx(0.35)


def test_random_swap_offers_are_distinct_and_at_the_target():
    offers = get_selected_offer("random_swap", make_state_after_offer(num_envs=200), 0.7)
    assert (OWN_WEIGHT_COLUMN * offers).sum(0).tolist() == approx([0.7] * 200)
    assert len(offers.T.unique(dim=0)) == 200


def test_burst_grows_as_the_utility_gap_closes():
    assert compute_burst_size(torch.tensor([0.8, 0.1]), make_scalar(5)).tolist() == [2, 5]


@pytest.mark.parametrize(
    ("round_index", "expected_scores"), [(1, [1, 0.6667, 0]), (2, [1, 0, 1]), (3, [0.4, 1, 1])]
)
def test_burst_rotates_the_order_of_issues(round_index, expected_scores):
    turn = make_turn(round_index, received_utility=0.6, state=make_state_after_offer())._replace(
        belief=EXACT_OPPONENT_MODEL
    )
    plan = call_component(BID_SELECTORS["burst"], turn, make_scalar(0.3))
    assert (1 - plan.shares / OWN_WEIGHT_COLUMN).flatten().tolist() == approx(expected_scores)


def test_genetic_fitness():
    genes = 1 - make_column(1, 2 / 3, 0)
    fitness = genetic.compute_fitness(
        genes, OWN_WEIGHT_COLUMN, EXACT_OPPONENT_MODEL.weights, make_scalar(0.5)
    )
    assert 1 + fitness.item() == approx(0.7 + 0.5 * 0.6)


def test_evolution_increases_fitness_within_the_loss_budget(monkeypatch):
    turn = make_turn(19, state=make_state_after_offer(num_envs=300))._replace(belief=EXACT_OPPONENT_MODEL)

    def compute_final_fitness():
        losses = call_component(BID_SELECTORS["genetic"], turn, torch.full([300], 0.3)).shares
        assert losses.sum(0).max() <= 0.3 + 1e-6
        return genetic.compute_fitness(
            losses / OWN_WEIGHT_COLUMN, OWN_WEIGHT_COLUMN, EXACT_OPPONENT_MODEL.weights, make_scalar(2)
        )

    evolved_fitness = compute_final_fitness()
    monkeypatch.setattr(genetic, "_GENERATION_COUNT", 0)
    initial_fitness = compute_final_fitness()
    assert (evolved_fitness >= initial_fitness - 1e-6).all()
    assert (evolved_fitness > initial_fitness + 0.01).float().mean() > 0.9


@pytest.mark.parametrize(("round_index", "expected_units", "expected_price"), [(1, 110, 21.8), (3, 90, 17.8)])
def test_mrs_prices_a_change_at_the_substitution_rate_with_a_margin(
    round_index, expected_units, expected_price
):
    """The buyer's rate is 0.2 per unit, and its uniform offer is 100 units for 20."""
    issues = RangeIssue("Price", 0, 40), RangeIssue("Units", 0, 200)
    profiles = Profile("A", make_linear_functions(-0.5, 0.5)), Profile("B", make_linear_functions(0.5, -0.5))
    turn = make_turn(round_index, state=make_state_after_offer([1, 0], Scenario("mrs", issues, profiles)))
    offer, utility = call_component(BID_SELECTORS["mrs"], turn, make_scalar(0.5))
    assert (offer * make_column(40, 200)).flatten().tolist() == approx([expected_price, expected_units])
    assert (utility.item() - 0.5) * 80 == approx(0.2)

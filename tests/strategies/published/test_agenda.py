import pytest
import torch

import negenv
from negenv.strategies.bid_selection.plans import make_uniform_plan
from negenv.strategies.parts import BID_SELECTORS
from negenv.strategies.strategy import compose_strategy
from tests.strategies.helpers import call_component, make_scalar, make_state_after_offer, run_opponent_model


def test_best_received_offer_returns_once_it_meets_the_target():
    best_offer, later_offer = [0.2, 1, 1], [0, 0, 1]  # with the utilities 0.6 and 0.2
    state = make_state_after_offer([0, 0, 0], reservations=0)
    turn = run_opponent_model("stored_offers", state, [1, 1, 1], best_offer, [1, 1, 1], later_offer)
    turn = turn._replace(plan=make_uniform_plan(turn, make_scalar(1)))
    searched, stored = (
        call_component(BID_SELECTORS["stored_or_planned"], turn, make_scalar(target)) for target in (0.7, 0.5)
    )
    assert searched.utility >= 0.7 - 1e-6
    assert stored.offer[:, 0].tolist() == pytest.approx(best_offer)


def test_it_searches_as_genetic_until_then():
    genetic = compose_strategy("polynomial", "genetic")
    offers = [
        torch.tensor(
            [
                move.utilities
                for move in negenv.negotiate(agent, "hardliner", rounds=6, reservations=0.7).offers
            ]
        )
        for agent in ("agenda_genetic", genetic)
    ]
    torch.testing.assert_close(*offers)


@pytest.mark.parametrize(
    ("planner", "generator", "message"),
    [
        ("greedy", "stored_or_planned", "unknown planner 'greedy'"),
        ("genetic", "greedy", "'greedy' does not read the plan"),
        ("genetic", "naive", "write `generator: genetic`"),
    ],
)
def test_planner_that_would_be_ignored_is_rejected(planner, generator, message):
    with pytest.raises(negenv.NegenvError, match=message):
        compose_strategy("polynomial", generator, planner=planner)

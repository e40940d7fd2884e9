import pytest

from negenv.strategies.parts import CONCESSION_FUNCTIONS
from tests.strategies.helpers import (
    add_opponent_info,
    approx,
    call_component,
    make_turn,
    run_negotiation,
    with_constant_parameters,
)
from tests.support import make_zero_sum_scenario

for_each_discount = pytest.mark.parametrize(
    ("opponent_discount", "surplus_fraction"), [(0.8, 0.7143), (0.9, 0.5263)]
)


@for_each_discount
def test_target_is_the_equilibrium_fraction_of_the_surplus(opponent_discount, surplus_fraction):
    turn = add_opponent_info(make_turn(0), reservation=0.3)
    target = call_component(CONCESSION_FUNCTIONS["rubinstein"], turn, their_patience=opponent_discount)
    assert target.item() == approx(0.2 + 0.5 * surplus_fraction)


@for_each_discount
@pytest.mark.parametrize("reservations", [(0, 0), (0.1, 0.3)])
def test_self_play_agrees_on_the_first_offer(opponent_discount, surplus_fraction, reservations):
    proposer = with_constant_parameters("rubinstein", own_patience=0.9, their_patience=opponent_discount)
    responder = with_constant_parameters("rubinstein", own_patience=opponent_discount, their_patience=0.9)
    transcript = run_negotiation(
        proposer, responder, make_zero_sum_scenario(reservations=reservations), seat="first"
    )
    assert (transcript.ending, len(transcript.offers)) == ("deal", 1)
    assert transcript.payoffs[0] == approx(reservations[0] + surplus_fraction * (1 - sum(reservations)))

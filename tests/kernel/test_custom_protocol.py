"""A new protocol needs only one class and one registry entry."""

from typing import ClassVar

import pytest

import negenv
from negenv.kernel.protocols.registry import PROTOCOLS
from negenv.kernel.protocols.stateful import StatefulProtocol
from negenv.kernel.protocols.transitions import ACCEPT_BINDING, MAKE_OFFER, WITHDRAW, TransitionTable
from negenv.strategies.strategy import compose_strategy
from tests.support import make_zero_sum_scenario

ENV_OPTIONS = {"protocol": "ultimatum", "role": 0, "rounds": 10, "private_deadline_chance": 0}


class UltimatumProtocol(StatefulProtocol):
    """The first mover makes one offer. Any reply other than acceptance is a withdrawal."""

    name = "ultimatum"
    transition_table: ClassVar[TransitionTable] = {
        "open": (MAKE_OFFER, WITHDRAW),
        "offered": (WITHDRAW, ACCEPT_BINDING),
    }


@pytest.fixture(autouse=True)
def _register_protocol(monkeypatch):
    monkeypatch.setitem(PROTOCOLS, UltimatumProtocol.name, UltimatumProtocol())


def make_constant_strategy(utility):
    return compose_strategy("constant").with_parameters({"level": (utility, utility)})


@pytest.mark.parametrize(
    ("proposer_utility", "expected_ending", "expected_payoffs"),
    [(0.7, "deal", (0.7, 0.3)), (0.9, "withdrawal", (0.1, 0.2))],
)
def test_strategies_negotiate_under_a_custom_protocol(proposer_utility, expected_ending, expected_payoffs):
    proposer, responder = make_constant_strategy(proposer_utility), make_constant_strategy(0.25)
    scenario = make_zero_sum_scenario(reservations=(0.1, 0.2))
    transcript = negenv.negotiate(proposer, responder, scenario=scenario, seat="first", **ENV_OPTIONS)
    assert len(transcript.offers) == 1
    assert transcript.ending == expected_ending
    assert transcript.payoffs == pytest.approx(expected_payoffs, abs=1e-4)


def test_learner_gets_masks_and_payoffs_under_a_custom_protocol():
    env = negenv.BatchedEnv(
        2,
        compile=False,
        scenario=make_zero_sum_scenario(reservations=(0.1, 0.2)),
        opponents=[{"agent": make_constant_strategy(0.6), "name": "proposer"}],
        action="tactic",
        seat="second",
        **ENV_OPTIONS,
    )
    env.reset(seed=0)
    assert env.legal_moves().tolist() == [[False, True, True, False, False, False]] * 2
    accept_tactic, linear_tactic = 0, 4
    _, _, terminated, info = env.step([accept_tactic, linear_tactic])
    assert terminated.all()
    assert info["payoffs"].flatten().tolist() == pytest.approx([0.4, 0.6, 0.1, 0.2], abs=1e-4)

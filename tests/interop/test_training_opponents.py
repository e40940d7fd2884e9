"""NegMAS classes as opponents in environments and in training."""

import random

import numpy as np
import pytest
import torch

import negenv
from tests.learning.runs import SIMPLE_TASK_OVERRIDES, train_tiny_run
from tests.support import iterate_steps, make_zero_sum_scenario

negmas = pytest.importorskip("negmas")
BOULWARE = "negmas:negmas.sao.BoulwareTBNegotiator"


@pytest.mark.parametrize("seat", ["first", "second"])
@pytest.mark.parametrize("pace", [-1.0, 0.0])
def test_opponent_plays_as_it_does_in_an_evaluation(seat, pace):
    options = {"scenario": make_zero_sum_scenario(40, (0.2, 0.3)), "role": 0, "seat": seat, "rounds": 9}
    action = torch.tensor([[pace, 0, -1, 1]])
    expected = negenv.negotiate(
        negenv.make_agent(lambda rows: action.expand(len(rows), 4)), BOULWARE, **options
    )
    env = negenv.BatchedEnv(
        1, opponents=negmas.sao.BoulwareTBNegotiator, private_deadline_chance=0, **options
    )
    env.reset(seed=0)
    terminated, offers = False, []
    while not terminated:
        offers += [level for level in env.get_latest_offers().opponent_offer[0].tolist() if level == level]
        _, _, terminated, info = env.step(action)
    assert offers == [entry.offer["share"] for entry in expected.offers if entry.side == 1][: len(offers)]
    assert len(offers) >= 3
    assert info["payoffs"][0].tolist() == pytest.approx(expected.payoffs)
    assert info["ending"].item() == {"deal": 1, "withdrawal": 2, "timeout": 3}[expected.ending]


def test_random_opponent_repeats_with_the_seed_and_leaves_global_generators_alone():
    def play():
        env = negenv.BatchedEnv(2, opponents="negmas:negmas.sao.RandomNegotiator", rounds=4)
        return torch.stack([step[0] for step in iterate_steps(env, 5)])

    expected = play()
    states = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    assert torch.equal(play(), expected)
    assert states == (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist())


class Crashing(negmas.sao.SAONegotiator):
    def propose(self, state, dest=None):
        raise ArithmeticError("on purpose")


def test_crash_reaches_the_user(monkeypatch):
    monkeypatch.setattr(negmas.sao, "Crashing", Crashing, raising=False)
    with pytest.raises(
        ArithmeticError, match=r"raised by the negotiator negmas:negmas\.sao\.Crashing"
    ) as error:
        negenv.BatchedEnv(1, opponents="negmas:negmas.sao.Crashing", seat="second").reset(seed=0)
    assert error.traceback[-1].name == "propose"


def test_scenarios_with_too_many_outcomes_are_refused():
    with pytest.raises(negenv.NegenvError, match="at most 1,000,000, but these have up to 100,000,000"):
        negenv.BatchedEnv(opponents=BOULWARE, issues=8, values=10)


def test_evaluation_notes_that_a_policy_was_trained_against_the_class():
    overrides = (
        *SIMPLE_TASK_OVERRIDES,
        "env.scenario=random",
        f"env.opponents={BOULWARE}",
        "steps=32",
        "num_envs=8",
    )
    run = train_tiny_run("run", *overrides, "evaluation.episodes=2", "env.rounds=3")
    notes = negenv.evaluate(run, 2, suite=run, yardsticks=False).notes
    assert any("was trained against 1 of these 1 opponents" in note for note in notes)

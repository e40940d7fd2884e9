"""Subclasses of `PythonNegotiator`, as agents and as opponents."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import negenv
from negenv.agents.python_agent import ReplacedActionWarning
from negenv.scenarios.issues import decode_offer, encode_offer
from tests.plugins import TargetBoulware
from tests.reference import offer_search
from tests.reference.negotiation import Party
from tests.support import iterate_steps, make_discrete_scenario, make_zero_sum_scenario


class PlainBoulware(negenv.PythonNegotiator):
    """It selects offers in real units, with the scalar reference's search."""

    def respond(self, turn):
        preferences = turn.preferences
        party = Party(
            preferences.issues,
            replace(preferences.profile, reservation=preferences.reservation),
            turn.deadline,
            (turn.seed % 2**32, turn.seed >> 32),
            turn.moves_first,
            round_offset=0,
            sent_offers=turn.sent_offers,
        )
        target = party.clip_target(1 - (1 - preferences.reservation) * turn.time**4)
        offer = decode_offer(preferences.issues, offer_search.find_naive_offer(party, target))
        threshold = target if party.is_last_decision else preferences.compute_utility(offer)
        if turn.offer is not None and preferences.compute_utility(turn.offer) >= threshold - 1e-6:
            return self.ACCEPT
        return offer


class Scripted(negenv.PythonNegotiator):
    turns = []  # noqa: RUF012 - shared on purpose

    def __init__(self, *answers):
        self.answers = list(answers)

    def respond(self, turn):
        self.turns.append(turn)
        return self.answers.pop(0)


@pytest.mark.parametrize("negotiator", [PlainBoulware, TargetBoulware])
@pytest.mark.parametrize("seed", range(4))
def test_python_boulware_makes_the_moves_of_the_built_in_one(negotiator, seed):
    actual, expected = (
        negenv.negotiate(agent, "conceder", seed, rounds=(8, 20)) for agent in (negotiator, "boulware")
    )
    assert (actual.moves, actual.ending, actual.payoffs) == (
        expected.moves,
        expected.ending,
        expected.payoffs,
    )


def test_python_boulware_scores_what_the_built_in_one_scores():
    results = negenv.evaluate(
        ["python:TargetBoulware", "boulware"], 32, opponents=["linear", "tit_for_tat"], rounds=(4, 16)
    )
    np.testing.assert_allclose(*(metrics.utility for metrics in results.scores.values()), atol=1e-6)


@pytest.mark.parametrize(
    ("num_envs", "options"), [(40, {}), (256, {}), (40, {"intermediary": "sell_first", "scenario": "dsl"})]
)
def test_python_opponent_equals_the_built_in_one(num_envs, options):
    python_env = negenv.BatchedEnv(
        num_envs, opponents=[TargetBoulware, "hard_headed"], rounds=(3, 8), **options
    )
    built_in_env = negenv.BatchedEnv(
        num_envs, opponents="boulware", vary_opponents=False, rounds=(3, 8), **options
    )
    for env in (python_env, built_in_env):
        env.reset(seed=0)
    is_comparable = torch.tensor([name == "TargetBoulware" for name in python_env.get_current_opponents()])
    assert is_comparable.sum() >= num_envs / 4
    for _ in range(8):
        actions = torch.zeros(num_envs, 4) - 0.5
        (*_, reward, terminated, info), (*_, expected_reward, _, expected_info) = (
            env.step(actions) for env in (python_env, built_in_env)
        )
        torch.testing.assert_close(
            info["terminal_observation"][is_comparable], expected_info["terminal_observation"][is_comparable]
        )
        torch.testing.assert_close(reward[is_comparable], expected_reward[is_comparable])
        if num_envs < 256:
            is_comparable &= ~terminated


def test_turn_has_own_preferences_and_offers_in_real_units():
    Scripted.turns.clear()
    scenario = negenv.load_scenario("cloud_vm")
    offer = (
        negenv.negotiate("hardliner", "hardliner", scenario=scenario, role=1, seat="first", rounds=2)
        .offers[0]
        .offer
    )
    options = {
        "role": 1,
        "seat": "second",
        "rounds": 5,
        "deadlines": (3, 5),
        "reservations": (0.3, 0.6),
        "discounts": (0.9, 0.5),
    }
    transcript = negenv.negotiate(Scripted(offer, Scripted.WITHDRAW), "linear", scenario=scenario, **options)
    _, turn = Scripted.turns
    assert (turn.round, turn.deadline, turn.time, turn.moves_first) == (1, 3, 0.5, False)
    assert turn.sent_offers == (offer,)
    assert list(turn.received_offers) == [entry.offer for entry in transcript.offers[::2]]
    preferences = turn.preferences
    assert (preferences.role, preferences.reservation, preferences.discount) == (scenario.roles[1], 0.3, 0.9)
    assert preferences.compute_utility(turn.offer) == pytest.approx(scenario.utilities(turn.offer)[1])
    assert transcript.ending == "withdrawal"


def test_utility_lookup_equals_the_scenarios_on_listed_values():
    Scripted.turns.clear()
    transcript = negenv.negotiate(Scripted(Scripted.WITHDRAW), "linear")
    preferences, rng = Scripted.turns[0].preferences, np.random.default_rng(0)
    for offer in (preferences.sample_offer(rng) for _ in range(20)):
        assert encode_offer(preferences.issues, offer)
        assert preferences.compute_utility(offer) == pytest.approx(transcript.compute_utilities(offer)[0])


def test_each_episode_has_its_own_object_and_only_its_own_turns():
    Scripted.turns.clear()
    env = negenv.BatchedEnv(
        256, opponents=[Scripted(1.0, 1.0), {"agent": "hardliner", "weight": 3}], rounds=2, seat="first"
    )
    env.reset(seed=0)
    for _ in range(4):
        env.step(torch.tensor([-1.0, -1, -1, 0]).expand(256, 4))
    assert len(Scripted.turns) == 4 * env.get_current_opponents().count("Scripted") == 256


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"share": 11}, "share: 11 is not a number from 0 to 10"),
        ({"shares": 1}, "unknown issue 'shares'"),
        (None, "expected an offer as a dict"),
        (float("nan"), "expected an offer as a dict"),
        (Scripted.ACCEPT, "there is no offer to accept"),
    ],
)
def test_illegal_answer_names_the_class(answer, message):
    with pytest.raises(negenv.NegenvError, match=f"Scripted.respond returned .*{message}"):
        negenv.negotiate(Scripted(answer), "linear", scenario=make_zero_sum_scenario(10), seat="first")


def test_action_below_the_reservation_value_is_replaced():
    scenario = make_discrete_scenario([[0, 0.6, 1]], [[1, 0.5, 0]], reservations=(0.6, 0))
    negotiator = Scripted({"i0": 0}, {"i0": 1}, Scripted.ACCEPT)
    with pytest.warns(ReplacedActionWarning, match="Scripted"):
        transcript = negenv.negotiate(
            negotiator,
            "hardliner",
            scenario=scenario,
            role=0,
            seat="first",
            rounds=3,
            private_deadline_chance=0,
        )
    assert [entry.offer["i0"] for entry in transcript.offers[::2]] == [2, 1, 1]


def test_exception_reaches_the_user_with_its_traceback():
    class Faulty(negenv.PythonNegotiator):
        def respond(self, turn):
            return turn.offer["no such issue"]

    env = negenv.BatchedEnv(2, opponents=Faulty, seat="first")
    with pytest.raises(KeyError, match="raised by the negotiator Faulty") as error:
        list(iterate_steps(env, 2))
    assert error.traceback[-1].name == "respond"


def test_unsupported_use_is_explained():
    with pytest.raises(negenv.NegenvError, match="Python negotiators play alternating offers, not `agenda`"):
        negenv.negotiate(TargetBoulware, "linear", protocol="agenda")
    with pytest.raises(negenv.NegenvError, match="pass it with --plugin"):
        negenv.load_agent("python:Missing")
    with pytest.raises(negenv.NegenvError, match="Incomplete should define the method respond"):
        negenv.load_agent(type("Incomplete", (negenv.PythonNegotiator,), {}))

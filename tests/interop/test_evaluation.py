"""NegMAS negotiators as agents and opponents in negenv's evaluations."""

import itertools
import random
import time
from pathlib import Path

import numpy as np
import pytest

import negenv
from negenv import NegenvError
from negenv.agents.loading import load_agents
from negenv.evaluation.plan import EvaluationPlan
from negenv.evaluation.run import run_evaluation
from negenv.evaluation.suites import Suite

negmas = pytest.importorskip("negmas")
from negenv.interop.negmas import batch_runner, make_negotiator  # noqa: E402
from tests.interop.support import convert_scenario, run_mechanism  # noqa: E402

BOULWARE = "negmas:negmas.sao.BoulwareTBNegotiator"
CONCEDER = "negmas:negmas.sao.ConcederTBNegotiator"
PONPOKO = "negmas:negmas_negolog.PonPokoAgent"
SMALL_CONTRACT = """
issues: {Price: {range: [10, 50], step: 2}, Term: {range: [1, 6], step: 1}}
parties:
  buyer:
    preferences: {Price: {weight: 2, best: 10, worst: 44, veto: true}, Term: {weight: 1, best: 1, worst: 6}}
  seller:
    preferences: {Price: {weight: 2, best: 50, worst: 10}, Term: {weight: 1, best: 6, worst: 1}}
    coupled: {refunds: {adds_to: Price, amount: -0.02, times: {Price: value, Term: value}}}
"""


class CrashingNegotiator(negmas.sao.BoulwareTBNegotiator):
    def respond(self, state, *arguments, **keywords):
        if self.ufun.reserved_value > 0.3:
            raise IndexError("no bids left")
        return super().respond(state, *arguments, **keywords)


def evaluate_with_plan(agent, episodes, suite="default", **options):
    """Return the results, and the parts of the plan, whose evaluators hold the initial conditions."""
    plan = EvaluationPlan(Suite.load(suite), load_agents(agent), options, episodes)
    return run_evaluation(plan, {}), plan.parts


@pytest.mark.parametrize(
    ("opponent", "min_equal_count"),
    # MiCRO repeats a random earlier offer, which may lead to another agreement.
    [("BoulwareTBNegotiator", 12), ("NaiveTitForTatNegotiator", 12), ("MiCRONegotiator", 6)],
)
def test_payoffs_equal_those_in_a_plain_mechanism(opponent, min_equal_count):
    results, parts = evaluate_with_plan("tuned", 12, opponents=f"negmas:negmas.sao.{opponent}", rounds=15)
    evaluator = parts[0].evaluator
    scores = results.scores["tuned"]
    equal_count = 0
    keys = "scenario", "role", "moves_first", "reservations"
    initial_conditions = zip(*(evaluator.initial_conditions[key] for key in keys), strict=True)
    for episode, (scenario_index, role, moves_first, reservations) in enumerate(initial_conditions):
        issues, ufuns = convert_scenario(evaluator.scenarios[scenario_index])
        own_ufun, opponent_ufun = ufuns[role], ufuns[1 - role]
        own_ufun.reserved_value, opponent_ufun.reserved_value = reservations.tolist()
        parties = [(make_negotiator("tuned"), own_ufun), (getattr(negmas.sao, opponent)(), opponent_ufun)]
        agreement = run_mechanism(issues, parties, moves_first, n_steps=15).agreement
        payoffs = scores.utility[0, episode], scores.opponent_utility[0, episode]
        equal_count += payoffs == pytest.approx((own_ufun(agreement), opponent_ufun(agreement)), abs=1e-5)
    assert equal_count >= min_equal_count


def test_results_do_not_depend_on_batch_size_and_global_rng_state_is_preserved():
    pytest.importorskip("negmas_negolog")

    def get_global_rng_state():
        return random.getstate(), np.random.get_state()[1].tolist(), random.Random

    def evaluate(batch_size):
        options = {"opponents": [PONPOKO, "linear", BOULWARE], "rounds": 5, "issues": 2, "values": 3}
        return negenv.evaluate("tuned", 70, batch_size=batch_size, **options).to_dict()

    initial_rng_state = get_global_rng_state()
    assert evaluate(batch_size=1000) == evaluate(batch_size=1)
    assert get_global_rng_state() == initial_rng_state


def test_local_class_gives_the_same_results_in_worker_processes(monkeypatch):
    """MiCRO samples from a set of its past offers, whose order must not depend on the process."""

    class LocalNegotiator(negmas.sao.MiCRONegotiator):
        pass

    def evaluate():
        options = {"opponents": "negmas:negmas.sao.LocalNegotiator", "rounds": 30, "issues": 3, "values": 3}
        return negenv.evaluate("boulware", 64, **options).to_dict()

    monkeypatch.setattr(negmas.sao, "LocalNegotiator", LocalNegotiator, raising=False)
    expected = evaluate()
    monkeypatch.setattr(batch_runner, "MIN_SESSIONS_FOR_MULTIPROCESSING", 1)
    assert evaluate() == expected


def test_results_do_not_depend_on_wall_time(monkeypatch):
    pytest.importorskip("negmas_negolog")
    options = {"opponents": PONPOKO, "rounds": 20, "values": 3, "reservations": 0}
    expected = negenv.evaluate("boulware", 12, **options).overall
    monkeypatch.setattr(time, "perf_counter", itertools.count(0, 0.7).__next__)
    assert negenv.evaluate("boulware", 12, **options).overall == expected


def test_outside_suite_runs_eight_opponents_under_six_configurations():
    pytest.importorskip("negmas_negolog")
    results, parts = evaluate_with_plan("tuned", 12, suite="outside", issues=3, values=3)
    has_reservations = [part.evaluator.initial_conditions["reservations"].any() for part in parts]
    assert len(results.opponents) == 8
    assert results.notes == []
    assert has_reservations[1::2] == [False] * 3
    assert 40 < results.scores["tuned"].rounds.max() <= 100
    assert "HardHeaded" in results.to_html()


def test_negmas_negotiators_enter_a_tournament():
    results = negenv.tournament([BOULWARE, CONCEDER, "stonewall"], 8, rounds=10, reservations=0)
    assert results.ranking[-1]["agent"].endswith("ConcederTBNegotiator")
    assert results.matrix["stonewall"][BOULWARE] != results.matrix[BOULWARE]["stonewall"]


@pytest.mark.parametrize(
    "scenario",
    [
        "small.yaml",
        "price_only",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("cloud_vm", "cloud_sla", "timeslot")),
    ],
)
def test_negmas_negotiator_agrees_on_ranges_interactions_and_vetoes(scenario):
    Path("small.yaml").write_text(SMALL_CONTRACT)
    (metrics,) = negenv.evaluate("conceder", 2, scenario=scenario, opponents=CONCEDER, rounds=10).overall
    assert metrics["deal_rate"] > 0
    assert metrics["gain"] > 0


def test_crash_counts_as_a_disagreement_and_is_reported(monkeypatch):
    monkeypatch.setattr(negmas.sao, "CrashingNegotiator", CrashingNegotiator, raising=False)
    opponent = "negmas:negmas.sao.CrashingNegotiator"
    results, parts = evaluate_with_plan("boulware", 20, opponents=opponent, rounds=6)
    has_crashed = parts[0].evaluator.initial_conditions["reservations"][:, 1] > 0.3
    assert not results.scores["boulware"].deal_rate[0, has_crashed].any()
    assert "CrashingNegotiator" in results.to_html()
    assert f"crashed in {has_crashed.sum()} negotiations" in results.notes[0]
    with pytest.raises(NegenvError, match=r"failed in every negotiation.*no bids left"):
        negenv.evaluate("boulware", 2, opponents=opponent, reservations=0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"opponents": "negmas:negmas.sao.BoulwareTB"}, "Did you mean 'BoulwareTBNegotiator'"),
        ({"opponents": "negmas:negmas.Negotiator"}, "unknown negotiator"),
        ({"opponents": "negmas:Boulware"}, "expected negmas:MODULE.CLASS"),
        ({"opponents": "negmas:nowhere.Boulware"}, "No module named 'nowhere'"),
        ({"opponents": "negmas:pathlib.Path"}, "unknown negotiator 'Path'"),
        ({"opponents": BOULWARE, "issues": 8, "values": 10}, "at most 1,000,000"),
        ({"opponents": BOULWARE, "breakdown": 0.1}, "no breakdown"),
        ({"opponents": BOULWARE, "monotonic_offers": True}, "does not enforce it"),
    ],
)
def test_invalid_option_is_rejected(options, message):
    with pytest.raises(NegenvError, match=message):
        negenv.evaluate("linear", 2, **options)


def test_sample_transcripts_have_the_scored_payoffs_with_mixed_opponents():
    results, parts = evaluate_with_plan(
        "linear", 6, opponents=[BOULWARE, "conceder"], rounds=9, reservations=0
    )
    part = parts[0]
    transcripts = part.evaluator.record_transcripts("linear", part.agents["linear"], part.opponents)
    payoffs = [transcript.payoffs[0] for transcript in transcripts]
    assert payoffs == pytest.approx(results.scores["linear"].utility[[0, 1], [0, 5]])

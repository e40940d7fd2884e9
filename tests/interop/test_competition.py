"""The competition benchmark and its trace cache, with NegMAS's own negotiators as the suite's members."""

from dataclasses import replace
from pathlib import Path

import pytest
import typer

import negenv
from negenv.evaluation.suites import Suite

negmas = pytest.importorskip("negmas")
from benchmarks import competition  # noqa: E402
from negenv.interop.negmas import batch_runner  # noqa: E402
from negenv.interop.negmas.trace_cache import cache_traces  # noqa: E402

MEMBERS = [
    {"name": "Boulware", "agent": "negmas:negmas.sao.BoulwareTBNegotiator"},
    {"name": "Conceder", "agent": "negmas:negmas.sao.ConcederTBNegotiator"},
]
SUITE = Suite(episodes=8, env={"opponents": MEMBERS}, parts=({"rounds": 4}, {"rounds": 6, "reservations": 0}))
SMALL_SIZE = {"issues": 2, "values": 3}
DOMAIN = """
issues: {Price: %s}
parties:
  buyer: {discount: 0.5, preferences: {Price: {weight: 1, best: 0, worst: 10}}}
  seller: {preferences: {Price: {weight: 1, best: 10, worst: 0}}}
"""


class PrintingNegotiator(negmas.sao.BoulwareTBNegotiator):
    def on_negotiation_start(self, state):
        print("negotiation started")


def test_suite_has_each_deadline_with_and_without_reservation_values():
    suite = Suite.load("competition")
    parts = competition.select_parts(suite, [20, 1000]).parts
    expected = [(20, False), (20, True), (1000, False), (1000, True)]
    assert [(int(part["rounds"]), "reservations" in part) for part in parts] == expected
    with pytest.raises(typer.BadParameter, match=r"expected any of \[20, 100, 1000\]"):
        competition.select_parts(suite, [50])


def test_cache_skips_only_equal_negotiations_between_external_agents(monkeypatch):
    expected = competition.score_agents(SUITE, ["linear"], [], SMALL_SIZE, None)
    with cache_traces(Path("traces")):
        competition.score_agents(SUITE, ["conceder"], [], SMALL_SIZE, None)
        started_specs = []
        runner_class = batch_runner.MechanismRunner

        def create_runner(spec, classes):
            started_specs.append(spec)
            return runner_class(spec, classes)

        monkeypatch.setattr(batch_runner, "MechanismRunner", create_runner)
        actual = competition.score_agents(SUITE, ["linear"], [], SMALL_SIZE, None)
        assert actual.matrix == expected.matrix
        assert [spec.kernel_party for spec in started_specs] == [0] * 16

        started_specs.clear()
        competition.score_agents(SUITE, [], ["Boulware"], {**SMALL_SIZE, "split": "validation"}, None)
        assert [spec.kernel_party for spec in started_specs] == [None] * 16


def test_domains_are_discrete_and_get_private_reservation_values_and_no_discounts():
    Path("domains").mkdir()
    Path("domains/discrete.yaml").write_text(DOMAIN % "{range: [0, 10], step: 1}")
    Path("domains/continuous.yaml").write_text(DOMAIN % "{range: [0, 10]}")
    domains = competition.load_domains(Path("domains"))
    assert [domain.name for domain in domains] == ["discrete"]

    suite = competition.replace_scenarios(SUITE, domains)
    metrics = competition.score_agents(suite, ["conceder"], ["Boulware"], {}, None).scores["conceder"]
    reservations = metrics.utility - metrics.gain
    assert reservations[:, :4].min() > 0
    assert reservations[:, 4:] == pytest.approx(0, abs=1e-6)
    assert metrics.welfare[metrics.deal_rate == 1] == pytest.approx(1)
    assert metrics.deal_rate.any()


def test_output_of_an_external_agent_goes_to_stderr(capsys):
    agent = replace(negenv.load_agent(MEMBERS[0]["agent"]), path="printing.PrintingNegotiator")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(batch_runner, "load_negotiator_class", lambda path: PrintingNegotiator)
        negenv.evaluate("linear", 2, opponents=[agent], rounds=2, issues=1)
    output = capsys.readouterr()
    assert (output.out, output.err) == ("", "negotiation started\n" * 2)


def test_each_installed_member_negotiates_without_an_error():
    pytest.importorskip("negmas_genius_agents")
    pytest.importorskip("anl_agents.anl2026")
    results = negenv.evaluate("conceder", 2, suite="competition", rounds=20, reservations=0, issues=3)
    assert len(results.opponents) == 18
    assert results.notes == []

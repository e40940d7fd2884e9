"""The bridge's compiled moves equal its eager ones, and its sessions share their code."""

import copy

import negmas
import numpy as np
import pytest
from negmas.preferences.value_fun import TableFun

from negenv.compiler.executor import CompilationError
from negenv.compiler.inductor.build import Build
from negenv.compiler.settings import UncompiledWarning
from negenv.config.episode import EpisodeConfig
from negenv.interop.negmas import Negotiator
from negenv.simulation.sessions import programs
from negenv.simulation.sessions.session import AgentSession, TurnClock
from tests.support import make_random_policy, make_zero_sum_scenario, needs_compiler

pytestmark = needs_compiler


def run_negotiation(agent, compile, value_counts=(3, 4, 5), moves_first=True, dynamic_reservation=True):
    """Return all offers and the agreement of a negotiation against Boulware."""
    rng = np.random.default_rng(0)
    issues = [negmas.make_issue([f"v{index}" for index in range(count)]) for count in value_counts]
    ufuns = []
    for _ in range(2):
        tables = [TableFun({value: rng.random() for value in issue.all}) for issue in issues]
        weights = rng.dirichlet(np.ones(len(issues))).tolist()
        ufuns.append(negmas.LinearAdditiveUtilityFunction(tables, weights, issues=issues, reserved_value=0.3))
    ufun = negmas.preferences.ExpDiscountedUFun(
        ufuns[0], 0.99, dynamic_reservation=dynamic_reservation, outcome_space=ufuns[0].outcome_space
    )
    negotiators = [
        Negotiator(agent, compile=compile, ufun=ufun),
        negmas.sao.AspirationNegotiator(ufun=ufuns[1]),
    ]
    mechanism = negmas.SAOMechanism(issues=issues, n_steps=12)
    for negotiator in negotiators if moves_first else negotiators[::-1]:
        mechanism.add(negotiator)
    agreement = mechanism.run().agreement
    return mechanism.offers, agreement


@pytest.mark.parametrize("agent", ["generalist", "flip_flop"])
@pytest.mark.parametrize("options", [{}, {"moves_first": False, "dynamic_reservation": False}], ids=str)
def test_moves_equal_the_eager_ones(interpreted_programs, agent, options):
    expected = run_negotiation(agent, False, **options)
    assert interpreted_programs.call_count == 0
    assert run_negotiation(agent, True, **options) == expected
    assert interpreted_programs.call_count > 2


def test_one_program_serves_a_size_class(interpreted_programs):
    for value_counts in ((16,), (2, 9, 3), (2,) * 8):
        assert run_negotiation("generalist", True, value_counts) == run_negotiation(
            "generalist", False, value_counts
        )
    assert len(interpreted_programs.built_entries) == 1


@pytest.mark.usefixtures("auto_compilation")
def test_auto_compiles_after_many_moves_for_later_negotiations(interpreted_programs, monkeypatch):
    monkeypatch.setattr(programs, "EAGER_TURN_COUNT", 3)
    expected = run_negotiation("boulware", "auto")
    assert not interpreted_programs.built_entries
    assert run_negotiation("boulware", "auto") == expected
    assert len(interpreted_programs.built_entries) == 1
    assert interpreted_programs.call_count == 0
    assert run_negotiation("boulware", "auto") == expected
    assert interpreted_programs.call_count > 0


def test_failed_compilation_falls_back_to_eager_moves(interpreted_programs, monkeypatch):
    def fail(build):
        raise CompilationError("a full disk")

    monkeypatch.setattr(Build, "start", fail)
    with pytest.warns(UncompiledWarning, match="a full disk"):
        assert run_negotiation("boulware", True) == run_negotiation("boulware", False)


@pytest.mark.parametrize("copy_session", [copy.copy, copy.deepcopy])
def test_copy_of_a_compiled_session_is_a_snapshot(interpreted_programs, copy_session):
    scenario = make_zero_sum_scenario()
    session = AgentSession(
        make_random_policy(), scenario.issues, scenario.profiles[0], EpisodeConfig(), compile=True
    )
    session.respond([0.0], clock=TurnClock(0, 9, False))
    snapshot = copy_session(session)
    clocks = [TurnClock(round_index, 9, False) for round_index in range(1, 4)]
    expected = [session.respond([0.1], clock=clock) for clock in clocks]
    assert [snapshot.respond([0.1], clock=clock) for clock in clocks] == expected
    assert session.respond([0.1], clock=clocks[0]) != expected[0]


@pytest.mark.slow
def test_compiled_code_gives_the_eager_moves():
    for value_counts in ((3, 4, 5), (7, 2)):
        assert run_negotiation("generalist", True, value_counts) == run_negotiation(
            "generalist", False, value_counts
        )

"""Compiled evaluation gives the eager results, and compiles only if that saves time."""

import numpy as np
import pytest
import torch

import negenv
from negenv.compiler.executor import CompilationError
from negenv.compiler.inductor.build import Build
from negenv.compiler.settings import UncompiledWarning
from negenv.evaluation.compiled import builds, runner
from negenv.learning.config import load_config
from negenv.learning.validation import should_compile_validation
from negenv.strategies.parts import schedule
from negenv.strategies.strategy import compose_strategy
from tests.support import make_random_policy, needs_compiler

pytestmark = needs_compiler

SMALL_OPTIONS = {"scenario": "price_only", "opponents": ["conceder", "hardliner"], "rounds": 3}


def assert_equal_scores(actual, expected, max_mismatch_fraction=0):
    for name, metrics in expected.scores.items():
        is_equal = np.isclose(actual.scores[name], metrics, atol=1e-5, equal_nan=True).all(0)
        assert 1 - is_equal.mean() <= max_mismatch_fraction, name


@pytest.mark.parametrize(
    "options",
    [
        {"issues": 3, "values": 4, "breakdown": 0.05},
        {"scenario": "cloud_sla", "seat": "second", "batch_size": 320},
        *({"scenario": "dsl", "variants": 4, "protocol": name} for name in ("confirm", "two_phase", "dsl")),
        {"issues": 2, "values": 3, "protocol": "agenda"},
    ],
    ids=str,
)
def test_evaluation_equals_the_eager_one(interpreted_programs, options):
    options = {"episodes": 401, "rounds": (2, 7), "opponents": ["flip_flop", "random"], **options}
    agents = {"tuned": "tuned"} if "protocol" in options else {"policy": make_random_policy()}
    expected = negenv.evaluate(agents, yardsticks=False, compile=False, **options)
    assert interpreted_programs.call_count == 0
    assert_equal_scores(negenv.evaluate(agents, yardsticks=False, compile=True, **options), expected)
    assert interpreted_programs.call_count > 0


def test_tournament_needs_one_program_for_each_set_of_components(interpreted_programs):
    options = {"rounds": 5, "issues": 3, "values": 3}
    negenv.tournament(["boulware", "linear"], 8, compile=True, **options)
    assert len(interpreted_programs.built_entries) == 2  # a turn and the summary
    agents = ["conceder", "micro", "linear"]  # Only `micro` reads the ranking in the episodes.
    actual = negenv.tournament(agents, 300, compile=True, **options)
    assert len(interpreted_programs.built_entries) == 3
    assert_equal_scores(actual, negenv.tournament(agents, 300, compile=False, **options))


@pytest.mark.usefixtures("auto_compilation")
def test_repeated_evaluations_compile_once_that_pays(interpreted_programs, monkeypatch, caplog):
    # Each evaluation has 2,000 episodes, and each episode counts for two of the three programs.
    monkeypatch.setattr(builds, "BREAK_EVEN_EPISODE_COUNT", 3000)
    for _ in range(2):
        negenv.evaluate("linear", 1000, **SMALL_OPTIONS)
    assert not interpreted_programs.built_entries
    negenv.evaluate("linear", 1000, **SMALL_OPTIONS)
    assert len(interpreted_programs.built_entries) == 3
    assert "compiling 3 programs" in caplog.text

    interpreted_programs.call_count = 0
    negenv.evaluate("linear", runner.MIN_AUTO_EPISODE_COUNT // 2 - 1, **SMALL_OPTIONS)
    assert interpreted_programs.call_count == 0
    # `random` has no program, so only the other agent's episodes run in compiled code.
    actual = negenv.evaluate(["random", "boulware"], 500, **SMALL_OPTIONS)
    assert interpreted_programs.call_count > 0
    assert len(interpreted_programs.built_entries) == 3
    assert_equal_scores(actual, negenv.evaluate(["random", "boulware"], 500, compile=False, **SMALL_OPTIONS))


def test_failed_compilation_falls_back_to_eager_code(interpreted_programs, monkeypatch):
    def fail(build):
        raise CompilationError("a full disk")

    monkeypatch.setattr(Build, "start", fail)
    with pytest.warns(UncompiledWarning, match="a full disk"):
        actual = negenv.evaluate("linear", 8, compile=True, **SMALL_OPTIONS)
    assert_equal_scores(actual, negenv.evaluate("linear", 8, compile=False, **SMALL_OPTIONS))


def test_untraceable_plugin_runs_eagerly(interpreted_programs):
    @schedule()
    def read_time_in_python(turn):
        return torch.tensor([1 - time for time in turn.time.tolist()])

    agents = {"plugin": compose_strategy("read_time_in_python")}
    with pytest.warns(UncompiledWarning, match="read_time_in_python.* cannot be traced"):
        actual = negenv.evaluate(agents, 8, compile=True, **SMALL_OPTIONS)
    assert interpreted_programs.call_count == 0
    assert_equal_scores(actual, negenv.evaluate(agents, 8, compile=False, **SMALL_OPTIONS))


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [([], False), (["evaluation.every=5e4"], True), (["evaluation.every=5e4", "compile=false"], False)],
)
def test_only_long_runs_compile_their_validation(overrides, expected):
    assert should_compile_validation(load_config("quickstart", overrides), opponent_count=10) is expected


@pytest.mark.slow
def test_compiled_evaluation_equals_the_eager_one_for_any_batch_size():
    options = {"episodes": 1000, "opponents": ["boulware", "conceder"], "yardsticks": False}
    actual = negenv.evaluate("generalist", compile=True, **options)
    assert_equal_scores(actual, negenv.evaluate("generalist", compile=False, **options), 0.005)
    assert (
        negenv.evaluate("generalist", compile=True, batch_size=192, **options).to_dict() == actual.to_dict()
    )

"""`Results`: its headline, its recorded settings, and its independence of the caller's state."""

import gc
import html
import json
import re
import weakref
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from io import StringIO
from pathlib import Path

import pytest
import torch
from rich.console import Console

import negenv
from negenv.agents.policy import Policy
from negenv.agents.provenance import Provenance
from negenv.evaluation.evaluator import Evaluator
from negenv.evaluation.plan import EvaluationPlan
from negenv.evaluation.run import run_evaluation
from negenv.evaluation.suites import Suite
from negenv.spaces.actions.target import ConcessionCodec
from tests.support import make_zero_sum_scenario

SMALL_TASK_OPTIONS = {"scenario": "price_only", "rounds": [3, 4], "variants": 2}


def make_trained_policy(seed, pace=0.0, split_seed=None):
    provenance = Provenance(
        opponents=(), scenarios=(), recipe="r", name="ppo", seed=seed, split_seed=split_seed
    )
    return replace(Policy.constant(ConcessionCodec(), [pace, 0, 0, 1]), provenance=provenance)


def test_results_outlive_their_evaluator_and_input_files():
    negenv.export_scenario(make_zero_sum_scenario(), "scenario.yaml")
    options = {"scenario": "scenario.yaml", "opponents": "conceder", "rounds": 3}
    plan = EvaluationPlan(Suite(), {"linear": negenv.load_agent("linear")}, options, 2)
    results = run_evaluation(plan, {})
    evaluator_reference = weakref.ref(plan.parts[0].evaluator)
    del plan
    gc.collect()
    Path("scenario.yaml").unlink()
    assert evaluator_reference() is None
    payoff = results.scores["linear"].utility[0, 0]
    assert f"linear against conceder: deal, payoff {payoff:.3f}" in results.to_html()


def test_unknown_agent_or_breakdown_is_rejected():
    results = negenv.evaluate("linear", 2, opponents="linear", **SMALL_TASK_OPTIONS)
    with pytest.raises(negenv.NegenvError, match="Did you mean 'linear'"):
        results.lead("linear", over="lineer")
    with pytest.raises(negenv.NegenvError, match="Did you mean 'role'"):
        results.by("roles")


def test_pooled_agent_is_the_headline_of_several_seeds():
    agents = {
        "better_seed": make_trained_policy(0, pace=-0.5),
        "worse_seed": make_trained_policy(1, pace=0.5),
        "linear": "linear",
    }
    results = negenv.evaluate(
        agents, 8, yardsticks=False, opponents="conceder", scenario=make_zero_sum_scenario(), rounds=6
    )
    utilities = {row["agent"]: row["utility"] for row in results.overall}
    expected = (utilities["better_seed"] + utilities["worse_seed"]) / 2 - utilities["linear"]
    assert results.ranking[0]["agent"] == "better_seed"

    (headline,) = results.to_dict()["headline"]
    assert (headline["agent"], headline["versus"]) == ("ppo (2 seeds)", "linear")
    assert headline["difference"] == pytest.approx(expected)
    terminal = StringIO()
    Console(file=terminal).print(results)
    assert f"{expected:+.3f}" in terminal.getvalue().partition("The lead of ppo (2 seeds)")[2]
    page = results.to_html()
    assert f"{expected:+.3f}" in page.partition("the lead of ppo (2 seeds)")[2]
    recorded = re.search('<pre id="settings">(.*?)</pre>', page, re.DOTALL)[1]
    assert json.loads(html.unescape(recorded)) == results.settings
    assert f"negenv {version('negenv')}" in page


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (negenv.evaluate, {"agents": "linear", "suite": "short", "opponents": ["micro", "boulware"]}),
        (negenv.tournament, {"agents": ["linear", "boulware"], "protocol": "confirm"}),
        (negenv.evaluate_intermediaries, {"forms": "neutral", "opponents": "conceder"}),
    ],
)
def test_recorded_settings_repeat_the_evaluation(function, arguments):
    recorded = json.loads(
        json.dumps(function(episodes=4, seed=7, **SMALL_TASK_OPTIONS, **arguments).to_dict())
    )
    settings = recorded["settings"]
    Path("resolved.yaml").write_text(json.dumps(settings.pop("resolved_suite")))
    options = settings.pop("options")
    assert recorded["version"] == version("negenv")
    for repeated in (function(**settings, **options), function(**{**settings, "suite": "resolved.yaml"})):
        assert json.loads(json.dumps(repeated.overall)) == recorded["overall"]


def test_intermediaries_are_scored_under_the_split_seed_of_their_run():
    Path("set.yaml").write_text("scenarios: [dsl, price_only]")
    arguments = {
        "forms": "buy_first",
        "episodes": 2,
        "scenario": "set.yaml",
        "opponents": "linear",
        "rounds": 2,
    }
    results = negenv.evaluate_intermediaries(make_trained_policy(0, split_seed=5), **arguments)
    assert results.settings["resolved_suite"]["parts"][0]["split_seed"] == 5
    with pytest.raises(negenv.NegenvError, match="may hold what a run was trained on"):
        negenv.evaluate_intermediaries(make_trained_policy(0, split_seed=5), split_seed=0, **arguments)


@contextmanager
def use_float64_and_inference_mode():
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_default_dtype(torch.float32)


def test_results_do_not_depend_on_the_callers_torch_settings():
    def compute_outputs():
        results = negenv.evaluate("generalist", 2, yardsticks=False, opponents="linear", **SMALL_TASK_OPTIONS)
        return (
            results.to_dict(),
            results.to_html().partition("Sample negotiations")[2],
            negenv.tournament(["linear", "micro"], 4, **SMALL_TASK_OPTIONS).to_dict(),
            negenv.evaluate_intermediaries(
                forms="neutral", episodes=2, opponents="linear", **SMALL_TASK_OPTIONS
            ).overall,
            str(negenv.negotiate(negenv.load_agent("generalist"), "linear", **SMALL_TASK_OPTIONS)),
        )

    with use_float64_and_inference_mode():
        outputs = compute_outputs()
        assert torch.get_default_dtype() is torch.float64
    assert outputs == compute_outputs()


@pytest.mark.parametrize(("variable", "expected_count"), [("UNRELATED", 1), ("OMP_NUM_THREADS", 2)])
def test_evaluation_uses_one_thread_unless_openmp_is_configured(
    monkeypatch, request, variable, expected_count
):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    for name in ("OMP_NUM_THREADS", "OMP_WAIT_POLICY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(variable, "2")
    thread_counts = []
    run_episodes = Evaluator.run_episodes

    def run_and_count_threads(*arguments, **keywords):
        thread_counts.append(torch.get_num_threads())
        return run_episodes(*arguments, **keywords)

    monkeypatch.setattr(Evaluator, "run_episodes", run_and_count_threads)
    negenv.evaluate("linear", 2, opponents="linear", **SMALL_TASK_OPTIONS)
    assert (thread_counts, torch.get_num_threads()) == ([expected_count], 2)

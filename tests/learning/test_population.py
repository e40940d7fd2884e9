"""Population training on a one-issue scenario."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import negenv
from negenv import NegenvError
from negenv.config.env import EnvConfig
from negenv.learning.population import psro
from negenv.learning.population.payoffs import create_payoff_evaluator, extend_payoffs
from tests.learning.conftest import skip_transcripts
from tests.learning.runs import SIMPLE_TASK_OVERRIDES, read_last_weights, read_metadata, train_tiny_run
from tests.support import make_zero_sum_scenario

OVERRIDES = (
    *SIMPLE_TASK_OVERRIDES,
    *("steps=512", "evaluation.every=512", "env.rounds=4"),
    "population={iterations: 2, members: [conceder, boulware], share: 0.25, episodes: 8}",
)


def read_population(directory):
    return json.loads(Path(directory, "population.json").read_text())


@pytest.fixture(scope="module")
def population_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs") / "population"
    with pytest.MonkeyPatch.context() as monkeypatch:
        skip_transcripts(monkeypatch)
        assert train_tiny_run(directory, *OVERRIDES).parent == directory
    return directory


def test_payoff_matrix_has_each_row_against_each_column():
    scenario = make_zero_sum_scenario(reservations=(0, 0))
    config = EnvConfig(scenario=scenario, rounds=4, private_deadline_chance=0)
    members = [negenv.load_agent(name) for name in ("hardliner", "conceder")]
    payoffs = extend_payoffs(np.zeros((0, 0)), members, create_payoff_evaluator(config, 3))
    assert payoffs == pytest.approx(np.array([[0, 1], [0, 0.5]]), abs=1e-4)


def test_each_run_plays_the_equilibrium_of_the_earlier_members(population_directory):
    metadata = read_population(population_directory)
    assert metadata["members"] == ["conceder", "boulware", "iteration-0", "iteration-1"]
    payoffs = np.array(metadata["payoffs"])
    for count, iteration in enumerate(metadata["iterations"], start=2):
        mixture = np.array([iteration["mixture"][name] for name in metadata["members"][:count]])
        value = mixture @ payoffs[:count, :count] @ mixture
        assert (payoffs[:count, :count] @ mixture).max() == pytest.approx(value, abs=1e-5)
        assert iteration["response_gain"] == pytest.approx(payoffs[count, :count] @ mixture - value)

        fixed, *members = read_metadata(population_directory / iteration["run"])["config"]["env"]["opponents"]
        assert (fixed["agent"], fixed["weight"]) == ("linear", 0.75)
        expected = {f"member {name}": value / 4 for name, value in iteration["mixture"].items() if value}
        assert {member["name"]: member["weight"] for member in members} == pytest.approx(expected)


def test_interrupted_training_resumes_to_the_same_population(population_directory, monkeypatch):
    run_training = psro.run_training

    def interrupt_after_run(*arguments):
        run_training(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as context:
        context.setattr(psro, "run_training", interrupt_after_run)
        with pytest.raises(KeyboardInterrupt):
            train_tiny_run("run", *OVERRIDES, "population.iterations=1")
    train_tiny_run("run", *OVERRIDES, resume=True)
    assert read_population("run") == read_population(population_directory)
    assert read_last_weights("run/iteration-1") == read_last_weights(population_directory / "iteration-1")


@pytest.mark.parametrize(
    ("override", "resume", "message"),
    [
        ("seed=0", False, "add --resume"),
        ("env.rounds=5", True, "the settings of the runs changed"),
        ("population.share=1", True, "population.share changed"),
        ("population.members=linear", True, "population.members changed"),
        ("population.iterations=1", True, "2 are complete"),
        ("env.seat=first", True, "env.seat cannot be 'first'"),
        ("population.members=[linear, linear]", True, "listed twice"),
    ],
)
def test_invalid_continuation_is_rejected(population_directory, override, resume, message):
    shutil.copytree(population_directory, "run")
    with pytest.raises(NegenvError, match=message):
        train_tiny_run("run", *OVERRIDES, override, resume=resume)
    assert read_population("run") == read_population(population_directory)


def test_sweep_rejects_a_population():
    with pytest.raises(NegenvError, match="a sweep trains single runs"):
        negenv.sweep("quickstart", "sweep", OVERRIDES)

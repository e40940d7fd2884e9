"""Hyperparameter searches."""

import gc
from pathlib import Path

import optuna
import pytest

import negenv
from negenv import NegenvError
from negenv.learning.config import load_config
from negenv.learning.sweeps.sweep import Sweep
from tests.learning.runs import SIMPLE_TASK_OVERRIDES, TINY_OVERRIDES, build_set_arguments, read_metadata
from tests.processes import CliProcess

LEARNING_RATES = {"ppo.learning_rate": "1e-4..1e-2:log"}


def run_sweep(*overrides, **options):
    overrides = [*TINY_OVERRIDES, *SIMPLE_TASK_OVERRIDES, *overrides]
    return negenv.sweep("quickstart", "sweep", overrides, progress=False, **options)


@pytest.fixture
def trial_configs(monkeypatch):
    """Replace training by three evaluations whose reward is `ent_coef`, and collect the complete trials."""
    configs = []

    def report_ent_coef(sweep, name, config, on_evaluation):
        for index in (1, 2, 3):
            on_evaluation(index * config.evaluation.every, config.ppo.ent_coef)
        configs.append(config)
        return config.ppo.ent_coef

    monkeypatch.setattr(Sweep, "train_run", report_ent_coef)
    return configs


def test_two_workers_share_a_search_and_resume_the_trial_of_a_killed_worker():
    arguments = [
        "sweep",
        "quickstart",
        "--out",
        "sweep",
        *build_set_arguments(*SIMPLE_TASK_OVERRIDES, "steps=4096"),
    ]
    arguments += ["--search", "ppo.learning_rate=1e-4..1e-2:log", "--trials", 3]
    killed_worker = CliProcess(*arguments)
    killed_worker.wait_for_file("sweep/trial-0/checkpoints/*.zip")
    killed_worker.stop()
    checkpoint_path = Path("sweep/trial-0/checkpoints/000000001024.zip")
    modification_time = checkpoint_path.stat().st_mtime_ns

    for worker in [CliProcess(*arguments), CliProcess(*arguments)]:
        exit_code, output = worker.wait_for_exit()
        assert (exit_code, "The best trial" in output) == (0, True), output
    results = run_sweep("steps=4096", search=LEARNING_RATES, trials=3)
    assert [result.state for result in results] == ["complete"] * 3
    assert checkpoint_path.stat().st_mtime_ns == modification_time
    assert len({result.settings["ppo.learning_rate"] for result in results}) == 3
    for run_directory, _, reward, values in results:
        assert reward == read_metadata(run_directory)["best"]["reward"]
        assert load_config(run_directory / "config.yaml").ppo.learning_rate[0] == values["ppo.learning_rate"]


@pytest.mark.parametrize("storage", [None, "sqlite:///study.db"])
def test_weak_trials_are_pruned_and_the_best_comes_first(trial_configs, storage):
    search = {"ppo.ent_coef": "0..1", "ppo.n_epochs": "1..2", "network.layers": "[[8], [8, 8]]"}
    results = run_sweep(search=search, trials=25, storage=storage)

    def get_max_ent_coef(state):
        return max(result.settings["ppo.ent_coef"] for result in results if result.state == state)

    assert results[0].reward == get_max_ent_coef("complete") > get_max_ent_coef("pruned")
    assert 0.8 < results[0].reward < 1
    assert {config.ppo.n_epochs for config in trial_configs} == {1, 2}
    assert {config.network.layers for config in trial_configs} == {(8,), (8, 8)}
    assert Path("sweep/study.log").exists() == (storage is None)
    gc.collect()  # An unclosed connection warns here, and fails this test.


def test_optuna_log_level_is_raised_only_during_the_search(monkeypatch):
    levels = []

    def record_level(*args):
        levels.append(optuna.logging.get_verbosity())
        return 0.0

    monkeypatch.setattr(Sweep, "train_run", record_level)
    run_sweep(search=LEARNING_RATES, trials=1)
    assert levels == [optuna.logging.WARNING]
    assert optuna.logging.get_verbosity() == optuna.logging.INFO


def test_trials_with_invalid_settings_fail_individually():
    with pytest.raises(NegenvError, match=r"every trial failed. The last: maskable_ppo cannot learn"):
        run_sweep(search={"algorithm": ["maskable_ppo"]}, trials=2)


@pytest.mark.parametrize(
    ("overrides", "options", "message"),
    [
        ([], {"search": {"ppo.n_epocs": "1..4"}}, "Did you mean 'n_epochs'"),
        ([], {"search": {"ppo.n_epochs": "0..4"}}, "n_epochs"),
        ([], {"search": {"ppo.ent_coef": "0..1:log"}}, "above 0"),
        ([], {"search": {"ppo.ent_coef": "1..0"}}, "LOW < HIGH"),
        ([], {"search": {"ppo.ent_coef": "0.1"}}, "expected LOW..HIGH"),
        ([], {"search": {"env.opponents": "[conceder, hardliner]"}}, "how trials are scored"),
        ([], {"search": {"seed": "1..4"}}, "Use --seeds"),
        ([], {"search": LEARNING_RATES, "seeds": 2}, "one seed"),
        (
            [],
            {"search": LEARNING_RATES, "storage": "no-such-kind://me:secret@/db"},
            "^(?!.*secret).*cannot open",
        ),
        (["device=cuda:99"], {"search": LEARNING_RATES}, "not available"),
        ([], {"trials": 5}, "belong to a search"),
        ([], {"seeds": 0}, "seeds"),
    ],
)
def test_invalid_arguments_are_rejected_before_anything_is_written(overrides, options, message):
    with pytest.raises(NegenvError, match=message):
        run_sweep(*overrides, **options)
    assert not Path("sweep").exists()

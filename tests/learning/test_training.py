"""What a run writes, and how its seed and output directory are used."""

import shutil
import sys

import numpy as np
import pytest
import torch
from stable_baselines3 import PPO

import negenv
from negenv import NegenvError
from negenv.envs.adapters.sb3 import NegotiationVecEnv
from negenv.learning.config import load_config
from tests.learning.runs import (
    SIMPLE_TASK_OVERRIDES,
    TINY_OVERRIDES,
    read_evaluation_steps,
    read_files,
    read_last_weights,
    read_metadata,
    read_scalars,
    train_tiny_run,
)
from tests.support import needs_compiler, record_calls


def test_run_directory_records_its_settings_and_versions(tiny_run):
    metadata = read_metadata(tiny_run)
    assert list(metadata) == [
        *("format", "started", "command", "seed", "versions", "device", "compiled", "processes"),
        *("input_digests", "recipe_path_ids", "config", "best", "steps", "baselines"),
    ]
    assert (metadata["seed"], metadata["steps"], metadata["compiled"]) == (0, 2048, False)
    assert metadata["versions"]["torch"] == torch.__version__
    assert load_config(tiny_run / "config.yaml") == load_config("quickstart", TINY_OVERRIDES)


@needs_compiler
def test_compiled_training_repeats_exactly():
    # Without the informed critic, the environment's code is that of other tests.
    overrides = "compile=auto", "num_envs=512", "steps=4096", "network.informed_critic=false"
    first, second = (train_tiny_run(name, *overrides, "evaluation.baselines=[]") for name in ("a", "b"))
    assert read_metadata(first)["compiled"]
    assert read_last_weights(first) == read_last_weights(second)
    assert read_scalars(first) == read_scalars(second)


def test_checkpoints_load_in_plain_sb3_and_the_last_equals_the_last_policy(tiny_run):
    first_path, last_path = sorted((tiny_run / "checkpoints").iterdir())
    assert PPO.load(first_path, device="cpu").num_timesteps == 1024
    observations = negenv.BatchedEnv(20).reset(seed=0).numpy()
    expected, _ = PPO.load(last_path, device="cpu").predict(observations, deterministic=True)
    assert np.allclose(negenv.load_agent(tiny_run / "last").predict(observations), expected, atol=1e-6)


def test_run_directory_loads_as_the_policy_with_the_best_validation_score(tiny_run):
    best_steps, best_utility = max(read_scalars(tiny_run), key=lambda point: point[1])
    assert read_metadata(tiny_run)["best"] == {
        "steps": best_steps,
        "reward": pytest.approx(best_utility),
        "utility": pytest.approx(best_utility),
    }
    torch.testing.assert_close(
        negenv.load_agent(tiny_run).network.weights, negenv.load_agent(tiny_run / "best").network.weights
    )


def test_same_seed_gives_the_same_policy(tiny_run):
    assert read_last_weights(train_tiny_run("again")) == read_last_weights(tiny_run)


def test_adjacent_seeds_give_other_policies_and_share_no_rng_key(monkeypatch):
    calls = record_calls(monkeypatch, NegotiationVecEnv, "set_rng_keys")
    first, second = (
        train_tiny_run(f"run{seed}", *SIMPLE_TASK_OVERRIDES, f"seed={seed}", "steps=1") for seed in (0, 1)
    )
    assert read_last_weights(first) != read_last_weights(second)
    assert len(torch.cat([keys for _, keys in calls], dim=1).T.unique(dim=0)) == 2 * 128


def test_existing_run_is_not_overwritten(tiny_run):
    original_files = read_files(tiny_run)
    with pytest.raises(NegenvError, match="not empty"):
        train_tiny_run(tiny_run)
    with pytest.raises(NegenvError, match="other settings for seed"):
        train_tiny_run(tiny_run, "seed=5", resume=True)
    assert read_files(tiny_run) == original_files


def test_default_run_directories_are_numbered_and_resumed_only_if_unambiguous():
    def train_default(resume):
        return train_tiny_run(
            None, *SIMPLE_TASK_OVERRIDES, "steps=1", "ppo.n_steps=2", resume=resume
        ).as_posix()

    paths = [train_default(resume) for resume in (False, True, False)]
    assert paths == ["runs/quickstart", "runs/quickstart", "runs/quickstart-2"]
    with pytest.raises(NegenvError, match="several runs of quickstart"):
        train_default(resume=True)


def test_resume_starts_a_missing_run_and_continues_an_existing_one():
    train_tiny_run("run", *SIMPLE_TASK_OVERRIDES, "steps=1024", resume=True)
    assert read_evaluation_steps(train_tiny_run("run", *SIMPLE_TASK_OVERRIDES, resume=True)) == [
        0,
        1024,
        2048,
    ]


def test_storage_password_is_masked_in_the_recorded_command(tiny_run, monkeypatch):
    shutil.copytree(tiny_run, "run")
    monkeypatch.setattr(sys, "argv", ["negenv", "--storage", "postgresql://me:se@cret@db/study"])
    assert read_metadata(train_tiny_run("run", resume=True))["command"][-1] == "postgresql://***@db/study"


@pytest.mark.parametrize("action", ["concession", "tactic"])
def test_training_improves_on_the_initial_policy(action):
    overrides = (
        "steps=60000",
        "num_envs=512",
        "ppo.n_steps=16",
        "ppo.batch_size=512",
        "evaluation={every: 60000, baselines: []}",
    )
    run = train_tiny_run("run", f"env.action={action}", *overrides, "evaluation.episodes=2")
    agents = {"last": run / "last", "initial": run / "initial"}
    results = negenv.evaluate(agents, 300, yardsticks=False, rounds=(2, 8))
    _, (lower_bound, _) = results.lead("last", over="initial")
    assert lower_bound > 0

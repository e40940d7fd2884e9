"""Run directories and sweeps of format 1 open and resume, after their project has moved."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import sb3_contrib
import stable_baselines3
import torch
from safetensors.torch import load_file

import negenv
from negenv.agents.policy_files import save_policy
from tests.compatibility.cases import RUN_NAMES, SEARCH_SPACE
from tests.learning.runs import read_scalars

pytestmark = pytest.mark.usefixtures("stored_project")


def list_checkpoint_steps(run_directory):
    return sorted(int(path.stem) for path in Path(run_directory).glob("checkpoints/*.zip"))


def read_policy_metadata(policy_directory):
    return json.loads(Path(policy_directory, "policy.json").read_text())


def read_weights(run_directory):
    return load_file(Path(run_directory, "last/policy.safetensors"))


@pytest.mark.parametrize("run_name", RUN_NAMES)
def test_policy_files_are_written_as_released(run_name):
    save_policy(negenv.load_agent(f"runs/{run_name}/last"), Path("copy"))
    for file_name in ("policy.json", "policy.safetensors"):
        assert Path("copy", file_name).read_bytes() == Path("runs", run_name, "last", file_name).read_bytes()


@pytest.mark.parametrize("run_name", RUN_NAMES)
def test_run_resumes(run_name):
    run_directory = f"runs/{run_name}"
    stored_checkpoints = {path: path.read_bytes() for path in Path(run_directory).glob("checkpoints/*.zip")}
    negenv.train(f"configs/{run_name}.yaml", run_directory, ["steps=384"], resume=True, progress=False)
    assert list_checkpoint_steps(run_directory) == [128, 256, 384]
    assert all(path.read_bytes() == content for path, content in stored_checkpoints.items())


def test_released_run_resumes_against_the_released_generalist(tmp_path):
    with tarfile.open(Path(__file__).parent / "format_1" / "best_response.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    stored_opponents = read_policy_metadata("response/last")["provenance"]["opponents"]
    for steps in (256, 384):  # The first call upgrades run.json.
        negenv.train("response/config.yaml", "response", [f"steps={steps}"], resume=True, progress=False)
    assert list_checkpoint_steps("response") == [128, 256, 384]
    assert read_policy_metadata("response/last")["provenance"]["opponents"] == stored_opponents

    negenv.train("response/config.yaml", "new_run", ["steps=128"], progress=False)
    assert read_policy_metadata("new_run/last")["provenance"]["opponents"] != stored_opponents


def test_resumed_run_equals_the_one_that_the_release_resumed():
    """The optimizer state, the schedules, the seeds and the curves all carry over."""
    stored_curve = read_scalars("runs/ppo")
    negenv.train("runs/ppo/config.yaml", "runs/ppo", ["steps=384"], resume=True, progress=False)
    torch.testing.assert_close(read_weights("runs/ppo"), read_weights("runs/ppo_resumed"), atol=1e-5, rtol=0)
    assert read_scalars("runs/ppo")[:-1] == stored_curve
    assert [step for step, _ in read_scalars("runs/ppo")] == [0, 128, 256, 384]


def test_new_run_has_the_released_provenance():
    """It holds the config hash, the opponents' component names and the scenarios' fingerprints."""
    negenv.train("configs/confirm.yaml", "new_run", progress=False)
    assert read_policy_metadata("new_run/last") == read_policy_metadata("runs/confirm/last")


def test_sweep_adds_a_seed_and_keeps_its_runs():
    stored_weights = Path("runs/sweep/seed-1/last/policy.safetensors").read_bytes()
    negenv.sweep("configs/ppo.yaml", "runs/sweep", seeds=3, progress=False)
    assert list_checkpoint_steps("runs/sweep/seed-2") == [128, 256]
    assert Path("runs/sweep/seed-1/last/policy.safetensors").read_bytes() == stored_weights


def test_search_adds_a_trial():
    negenv.sweep("configs/ppo.yaml", "runs/search", search=SEARCH_SPACE, trials=2, progress=False)
    assert sorted(path.name for path in Path("runs/search").glob("trial-*")) == ["trial-0", "trial-1"]
    assert list_checkpoint_steps("runs/search/trial-1") == [128, 256]


@pytest.mark.parametrize(
    ("run_name", "algorithm"),
    [
        ("ppo", stable_baselines3.PPO),
        ("per_value", stable_baselines3.PPO),
        ("offer", stable_baselines3.PPO),
        ("a2c", stable_baselines3.A2C),
        ("sac", stable_baselines3.SAC),
        ("td3", stable_baselines3.TD3),
        ("dqn", stable_baselines3.DQN),
        ("maskable_ppo", sb3_contrib.MaskablePPO),
    ],
)
def test_checkpoint_opens_in_plain_sb3_and_acts_like_the_policy(run_name, algorithm):
    model = algorithm.load(f"runs/{run_name}/checkpoints/000000000256.zip", device="cpu")
    observations = np.random.default_rng(0).uniform(-1, 1, (16, *model.observation_space.shape))
    observations = observations.astype(np.float32)
    expected_actions = negenv.load_agent(f"runs/{run_name}/last").predict(observations)
    actions, _ = model.predict(observations, deterministic=True)
    np.testing.assert_allclose(actions, expected_actions, atol=1e-5)


def test_recurrent_checkpoint_opens_in_plain_sb3_with_the_policy_weights():
    model = sb3_contrib.RecurrentPPO.load("runs/recurrent_ppo/checkpoints/000000000256.zip", device="cpu")
    assert torch.equal(
        model.policy.lstm_actor.weight_ih_l0, read_weights("runs/recurrent_ppo")["input.weight"]
    )

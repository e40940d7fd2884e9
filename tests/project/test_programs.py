"""The example programs and the benchmarks."""

import importlib
import runpy
import sys
from functools import partial

import pytest
import torch

import negenv
from benchmarks.timing import BenchmarkCase, EnvTimer
from negenv.evaluation.results import Results
from negenv.kernel import random
from negenv.learning.config.loading import load_config
from tests.processes import run_script
from tests.project.programs import run_python
from tests.support import REPOSITORY_ROOT


def test_plain_sb3_example_saves_an_agent():
    output = run_script(
        REPOSITORY_ROOT / "train/plain_sb3.py",
        "--out",
        "policy",
        "--steps",
        512,
        "--num-envs",
        8,
        "--episodes",
        8,
    )
    assert "boulware" in output
    assert negenv.negotiate("policy", "linear").ending is not None


EXAMPLE_AGENTS = {
    "cleanrl_ppo": "cleanrl_ppo",
    "attention": "runs/attention",
    "imitation": "fine-tuned",
    "torchrl_ppo": "torchrl_ppo",
}


def run_example(name, monkeypatch, *arguments):
    """Return the results that the program prints."""
    pytest.importorskip("torchrl" if name == "torchrl_ppo" else "minari")
    monkeypatch.setattr(Results, "__rich__", lambda results: printed.append(results) or "")
    monkeypatch.setenv("MINARI_DATASETS_PATH", "datasets")
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    printed = []
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(REPOSITORY_ROOT / "train" / f"{name}.py"), run_name="__main__")
    return printed[0]


@pytest.mark.parametrize("name", EXAMPLE_AGENTS)
def test_example_trains_and_evaluates_its_agent(name, monkeypatch):
    sizes = ["--demonstrations", 4, "--updates", 2] if name == "imitation" else []
    monkeypatch.setattr(negenv, "evaluate", partial(negenv.evaluate, rounds=4, opponents="linear"))
    monkeypatch.setattr(negenv, "train", train_briefly)
    results = run_example(name, monkeypatch, "--steps", 256, "--num-envs", 8, "--episodes", 2, *sizes)
    assert results.headline_agent == EXAMPLE_AGENTS[name]


def train_briefly(config, out, overrides, train=negenv.train):
    return train(config, out, [*overrides, "env.rounds=4", "env.opponents=linear", "evaluation.baselines=[]"])


ENV_FRACTIONS = {"random": 0.75, "cloud": 0.25}


@pytest.fixture
def multi_task(monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY_ROOT / "train")
    module = importlib.import_module("multi_task")
    tasks = {
        "random": {"opponents": ["linear", "boulware"], "rounds": 3},
        "cloud": {"scenario": "cloud_vm", "variants": 2, "opponents": "markov", "rounds": 3},
    }
    monkeypatch.setattr(module, "TASKS", tasks)
    phases = [phase._replace(env_fractions=ENV_FRACTIONS) for phase in module.PHASES]
    monkeypatch.setattr(module, "PHASES", phases)
    return module


def test_concatenated_env_steps_as_its_tasks_do(multi_task):
    config = load_config("generalist", ["num_envs=8", "compile=false"])
    env = multi_task.create_env(config, ENV_FRACTIONS)
    task_envs = multi_task.create_env(config, ENV_FRACTIONS).envs
    keys = random.make_keys(torch.arange(8), "test")
    env.set_rng_keys(keys)
    env.reset_all_envs()
    for task_env, task_keys in zip(task_envs, keys.split([6, 2], dim=1), strict=True):
        task_env.set_rng_keys(task_keys)
        task_env.reset_all_envs()
    for actions in torch.rand(4, 8, 4, generator=torch.Generator().manual_seed(0)) - 0.5:
        observations, rewards, _, _ = env.step_with_autoreset(actions, env.all_envs_mask)
        first, second = (
            task_env.step_with_autoreset(task_actions, task_env.all_envs_mask)
            for task_env, task_actions in zip(task_envs, actions.split([6, 2]), strict=True)
        )
        assert torch.equal(rewards, torch.cat([first[1], second[1]]))
        assert torch.equal(observations[:6], torch.cat([first[0], torch.zeros(6, 1)], dim=1))
        assert torch.equal(observations[6:, :-3], second[0][:, :-1])
        assert observations[6:, -3:].tolist() == [[0, 0, 1]] * 2


@pytest.mark.usefixtures("multi_task")
def test_rebuilt_generalist_records_the_opponents_of_all_tasks(monkeypatch):
    sizes = ["--set", "steps=512", "--set", "num_envs=8", "--set", "compile=false"]
    monkeypatch.setattr(sys, "argv", ["shipped", "generalist", "policy", *sizes])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(REPOSITORY_ROOT / "train/shipped.py"), run_name="__main__")
    provenance = negenv.load_agent("policy").provenance
    for name, is_expected in (("linear", True), ("markov", True), ("micro", False)):
        assert provenance.was_trained_against(negenv.load_agent(name, varied=True)) == is_expected


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLE_AGENTS)
@pytest.mark.usefixtures("auto_compilation")
def test_example_beats_random_at_its_full_length(name, monkeypatch):
    _, (lower_bound, _) = run_example(name, monkeypatch).lead(EXAMPLE_AGENTS[name], over="random")
    assert lower_bound > 0


@pytest.mark.parametrize(
    ("interface", "num_envs"),
    [
        ("BatchedEnv", 8),
        ("TwoPartyBatchedEnv", 8),
        ("gymnasium.make_vec", 8),
        ("make_sb3_env", 8),
        ("gymnasium.make", 1),
    ],
)
def test_benchmark_counts_rounds_and_negotiations(interface, num_envs, monkeypatch):
    monkeypatch.setattr("benchmarks.timing._WARMUP_STEPS", 1)
    options = {"rounds": 2, "compile": False}
    if interface != "TwoPartyBatchedEnv":
        options["opponents"] = "linear"
    throughput = EnvTimer(BenchmarkCase(interface, num_envs, options)).measure_throughput(0.3)
    assert 0 < throughput.negotiations <= throughput.rounds * 2


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_scenario_benchmark_runs():
    scenario_directory = REPOSITORY_ROOT / "tests/scenarios/files/genius"
    assert " MB |" in run_python(
        "-m", "benchmarks.scenarios", scenario_directory, "--no-negmas", "--repeats", 1
    )

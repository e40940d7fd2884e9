"""Configs that name a plugin's network, observation group, reward and negotiator."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from stable_baselines3 import PPO

import negenv
import tests.plugins
from tests.learning.runs import (
    PLUGIN_OVERRIDES,
    SIMPLE_TASK_OVERRIDES,
    build_set_arguments,
    read_last_weights,
    read_metadata,
    train_tiny_run,
)
from tests.processes import CliProcess

SELF_PLAY = "self_play.share=0.25"


@pytest.fixture(scope="module")
def plugin_run(tmp_path_factory):
    return train_tiny_run(tmp_path_factory.mktemp("plugins") / "run", *PLUGIN_OVERRIDES, SELF_PLAY)


def run_command(*arguments, **keywords):
    return CliProcess(*arguments, **keywords).wait_for_exit()


def test_saved_policy_acts_as_the_trained_model(plugin_run):
    policy = negenv.load_agent(plugin_run / "last")
    model = PPO.load(max(plugin_run.glob("checkpoints/*.zip")))
    env = negenv.BatchedEnv(16, scenario="price_only", **policy.interface_options)
    env.reset(seed=0)
    observation, *_ = env.step(torch.zeros(16, 4))
    expected, _ = model.predict(env.observation_layout.flatten(observation).numpy(), deterministic=True)
    torch.testing.assert_close(policy.predict(observation), torch.from_numpy(expected))

    initial_weights = negenv.load_agent(plugin_run / "initial").network.weights
    for name in ("encoder.embedding.weight", "encoder.normalization.running_mean"):
        assert not torch.equal(policy.network.weights[name], initial_weights[name])
    best = read_metadata(plugin_run)["best"]
    assert best["reward"] > best["utility"]


def test_policy_names_its_plugins_and_loading_runs_none(plugin_run):
    metadata = json.loads((plugin_run / "best/policy.json").read_text())
    assert metadata["encoder"] == {"name": "PooledHistory", "options": {"width": 5}, "plugin": "plugins.py"}
    Path("plugins.py").write_text("open('was_run', 'w')")
    status, output = run_command("evaluate", plugin_run)
    assert status == 2
    assert "needs the observation group 'pressure', which plugins.py registered" in output
    assert not Path("was_run").exists()


def test_resumed_run_equals_an_uninterrupted_one_unless_the_plugin_has_changed(plugin_run):
    shutil.copy(tests.plugins.__file__, "mine.py")
    shutil.copytree(plugin_run, "run")
    max(Path("run").glob("checkpoints/*.zip")).unlink()
    shutil.rmtree("run/last")
    command = "train", "run/config.yaml", "--out", "run", "--resume", "--plugin", "mine.py"
    source = Path("mine.py").read_text()

    Path("mine.py").write_text(source.replace(".mean(1)", ".sum(1)"))
    status, output = run_command(*command)
    assert status == 2
    assert "the code of the network 'PooledHistory' changed" in output

    Path("mine.py").write_text(source.replace(".mean(1)))", ".mean(1)))  # a comment"))
    status, output = run_command(*command)
    assert status == 0, output
    assert read_last_weights("run") == read_last_weights(plugin_run)


def test_sweep_trains_with_plugins_and_its_directory_is_scored():
    plugin = "--plugin", tests.plugins.__file__
    arguments = build_set_arguments(*PLUGIN_OVERRIDES, "steps=512")
    status, output = run_command("sweep", "quickstart", "--out", "sweep", "--seeds", 2, *plugin, *arguments)
    assert status == 0, output
    status, output = run_command(
        "evaluate", "sweep", "--suite", "sweep", "--episodes", 4, "--json", "out.json", *plugin
    )
    assert status == 0, output
    agents = [row["agent"] for row in json.loads(Path("out.json").read_text())["overall"]]
    assert (agents[:2], agents[-1]) == (["sweep/seed-0", "sweep/seed-1"], "quickstart (2 seeds)")


@pytest.mark.parametrize(
    "overrides",
    [
        ("algorithm=sac", "sac.learning_starts=128", "sac.gradient_steps=1"),
        ("algorithm=dqn", "env.action=tactic", "dqn.learning_starts=128"),
        ("algorithm=recurrent_ppo", "ppo.n_steps=2"),
    ],
)
def test_other_algorithms_train_and_fine_tune_a_plugin_network(overrides):
    common = [
        "steps=256",
        "num_envs=64",
        "compile=false",
        "env.rounds=4",
        "evaluation.episodes=4",
        *PLUGIN_OVERRIDES,
        *overrides,
    ]
    first = negenv.train("quickstart", "first", ["env.action=concession", *common], progress=False)
    second = negenv.train(
        "quickstart", "second", [*common, f"init_from={first / 'last'}", "seed=1"], progress=False
    )
    assert (
        (second / "initial/policy.safetensors").read_bytes()
        == read_last_weights(first)
        != read_last_weights(second)
    )


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("network.kind=PoolHistory", "unknown network 'PoolHistory'. Did you mean 'PooledHistory'"),
        ("network.options={depth: 2}", "the network 'PooledHistory' does not take the options"),
        ("network.kind=perceptron", "only a plugin's network has options"),
        ("env.reward=missing", "unknown reward 'missing'.*--plugin"),
    ],
)
def test_invalid_plugin_setting_is_rejected_before_anything_is_written(override, message):
    with pytest.raises(negenv.NegenvError, match=message):
        train_tiny_run("run", *PLUGIN_OVERRIDES, override)
    assert not Path("run/run.json").exists()


def test_network_with_a_wrong_output_is_named():
    @negenv.register_network()
    class Unpooled(torch.nn.Module):
        def __init__(self, observation_space):
            super().__init__()

        def forward(self, history):
            return history

    with pytest.raises(
        negenv.NegenvError,
        match=r"'Unpooled' should return a tensor of shape \(2, features\), not shape \(2, 8, 6\)",
    ):
        train_tiny_run("run", *SIMPLE_TASK_OVERRIDES, "env.observation=history", "network.kind=Unpooled")

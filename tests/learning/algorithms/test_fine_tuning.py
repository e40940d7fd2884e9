"""`init_from`."""

import shutil
from pathlib import Path

import pytest
import torch

import negenv
from negenv.learning.config import load_config
from tests.learning.runs import SIMPLE_TASK_OVERRIDES, read_recipe, train_tiny_run


def test_run_starts_from_the_shipped_policy_and_remembers_its_opponents():
    run = train_tiny_run("run", *SIMPLE_TASK_OVERRIDES, "init_from=generalist", "steps=512")
    generalist, initial, last = map(negenv.load_agent, ("generalist", run / "initial", run / "last"))
    torch.testing.assert_close(initial.network.weights, generalist.network.weights, rtol=0, atol=0)
    distance = (last.network.weights["0.weight"] - generalist.network.weights["0.weight"]).abs().max()
    assert 0 < distance < 0.05
    assert last.provenance.was_trained_against(negenv.load_agent("boulware"))


def test_network_and_interface_are_inherited_and_the_policy_is_an_input_of_the_run():
    settings = (
        "network.layers=[7]",
        "network.activation=tanh",
        "env.observation=history",
        "env.history_length=3",
    )
    train_tiny_run("parent", *SIMPLE_TASK_OVERRIDES, "steps=512", *settings)
    child = train_tiny_run("child", *SIMPLE_TASK_OVERRIDES, "steps=512", "init_from=parent/last")
    config = load_config(child / "config.yaml")
    assert (config.network.layers, config.network.activation, config.env.history_length) == ((7,), "tanh", 3)
    assert read_recipe(child) != read_recipe("parent")

    shutil.copy("parent/initial/policy.safetensors", "parent/last")
    with pytest.raises(negenv.NegenvError, match=r"the initial policy .*parent/last changed"):
        negenv.train(child / "config.yaml", child, resume=True, progress=False)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["init_from=boulware"], "init_from: expected a saved policy, but 'boulware' is not one"),
        (["network.layers=[3]"], r"network.layers: the policy in init_from has \[128, 128\], not \[3\]"),
        (["env.action=tactic"], "env.action: the policy in init_from has 'concession'"),
        (["env.protocol=confirm"], "36 inputs and 4 outputs are not this environment's 46 and 5"),
        (["algorithm=recurrent_ppo"], "this policy has no LSTM"),
    ],
)
def test_incompatible_policy_is_rejected(overrides, message):
    with pytest.raises(negenv.NegenvError, match=message):
        train_tiny_run("run", *SIMPLE_TASK_OVERRIDES, "init_from=generalist", *overrides)
    assert not Path("run").exists()

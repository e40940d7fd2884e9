"""Training in two processes, over gloo on the loopback interface."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import tests.plugins
from negenv import NegenvError
from tests.learning.runs import (
    PLUGIN_OVERRIDES,
    SIMPLE_TASK_OVERRIDES,
    build_set_arguments,
    read_evaluation_steps,
    read_metadata,
    train_tiny_run,
)
from tests.processes import CliProcess
from tests.support import REPOSITORY_ROOT

LOOPBACK_INTERFACE = "lo0" if sys.platform == "darwin" else "lo"
UPDATE_RECORDER_PLUGIN = """
import os
import torch
from negenv.learning.algorithms.ppo import TensorPPO

original_train = TensorPPO.train
updates = []

def flatten(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])

def record_update(model):
    parameters, samples = list(model.policy.parameters()), model._samples
    loss, _ = model._compute_loss(samples, torch.tensor(0.2), samples.advantages)
    local_gradient = flatten(torch.autograd.grad(loss, parameters))
    original_train(model)
    updates.append({
        "local_gradient": local_gradient,
        "applied_gradient": flatten(parameter.grad for parameter in parameters),
        "weights": flatten(parameters),
        "observations": samples.observations,
    })
    torch.save(updates, f"updates{os.environ['RANK']}")

TensorPPO.train = record_update
"""


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def build_train_arguments(*overrides):
    Path("spy.py").write_text(UPDATE_RECORDER_PLUGIN)
    return [
        "train",
        "quickstart",
        "--out",
        "run",
        "--plugin",
        "spy.py",
        "--resume",
        *build_set_arguments(*overrides),
    ]


def start_ranks(*overrides, plugin_arguments=()):
    """Start two processes with the environment variables that torchrun sets."""
    environment = {
        "WORLD_SIZE": "2",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(find_free_port()),
        "GLOO_SOCKET_IFNAME": LOOPBACK_INTERFACE,
    }
    arguments = [*build_train_arguments(*SIMPLE_TASK_OVERRIDES, *overrides), *plugin_arguments]
    return [CliProcess(*arguments, environment=environment | {"RANK": str(rank)}) for rank in range(2)]


def test_torchrun_ranks_play_other_episodes_and_average_their_gradients():
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={find_free_port()}"]
    arguments = build_train_arguments(
        *("ppo.n_epochs=1", "ppo.max_grad_norm=1e9", "self_play.share=0.2", "curriculum=1"),
        *("env.opponents=[linear, boulware]", "evaluation.baselines=[linear]"),
    )
    environment = {
        "PYTHONPATH": str(REPOSITORY_ROOT),
        "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": LOOPBACK_INTERFACE,
    }
    job = subprocess.run(
        [*launcher, "-m", "negenv", *arguments], env=os.environ | environment, capture_output=True, text=True
    )
    assert (job.returncode, job.stdout.count("The run is in")) == (0, 1), job.stderr

    main_updates, other_updates = torch.load("updates0"), torch.load("updates1")
    assert len(main_updates) == 2048 // (128 * 4)
    for main, other in zip(main_updates, other_updates, strict=True):
        assert torch.equal(main["weights"], other["weights"])
        assert len(main["observations"]) == 64 * 4
        assert not (main["observations"] == other["observations"]).all(1).any()
        mean_gradient = (main["local_gradient"] + other["local_gradient"]) / 2
        assert torch.allclose(main["applied_gradient"], mean_gradient, atol=1e-5)
    assert read_evaluation_steps("run") == [0, 1024, 2048]
    assert len(list(Path("run/tensorboard").iterdir())) == 1


def test_ranks_train_a_plugins_network_against_its_snapshots():
    overrides = *PLUGIN_OVERRIDES, "self_play.share=0.25", "steps=1024", "evaluation.every=512"
    for process in start_ranks(*overrides, plugin_arguments=["--plugin", tests.plugins.__file__]):
        exit_code, output = process.wait_for_exit()
        assert exit_code == 0, output
    (*_, main_update), (*_, other_update) = torch.load("updates0"), torch.load("updates1")
    assert torch.equal(main_update["weights"], other_update["weights"])


def test_killed_rank_ends_the_job_and_its_checkpoint_resumes():
    main_process, other_process = start_ranks("steps=1e9")
    main_process.wait_for_file("run/checkpoints/*.zip")
    other_process.stop()
    exit_code, output = main_process.wait_for_exit()
    assert (exit_code, "another process of this job has stopped" in output) == (2, True), output

    total_steps = int(max(Path("run/checkpoints").glob("*.zip")).stem) + 1024
    for process in start_ranks(f"steps={total_steps}"):
        exit_code, output = process.wait_for_exit()
        assert exit_code == 0, output
    assert read_metadata("run")["steps"] == total_steps
    assert len(torch.load("updates1")) == 2


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("num_envs=33", "num_envs: 33 is not divisible"),
        ("ppo.batch_size=33", "ppo.batch_size: 33 is not divisible"),
        ("algorithm=maskable_ppo", "only ppo"),
    ],
)
def test_config_that_cannot_be_divided_is_rejected(override, message, monkeypatch):
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(NegenvError, match=message):
        train_tiny_run("run", override)
    assert not Path("run").exists()

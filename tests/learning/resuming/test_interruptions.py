"""Runs that are killed, fill the disk or diverge."""

import random
import signal
import time
from pathlib import Path

import pytest

import negenv
from negenv import NegenvError
from negenv.learning.algorithms.ppo import TensorPPO
from negenv.utils.device import use_single_thread
from tests.learning.runs import (
    SIMPLE_TASK_OVERRIDES,
    build_set_arguments,
    read_evaluation_steps,
    read_files,
    read_last_weights,
    read_metadata,
    read_scalars,
    train_tiny_run,
)
from tests.processes import CliProcess

# Every feature whose state must survive a restart.
STATEFUL_OVERRIDES = (
    *("steps=7168", "self_play={share: 0.2, snapshots: 2}", "curriculum=1", "network.log_std_final=-2"),
    *("env.opponents=[linear, random]", "evaluation.baselines=[boulware]", "num_envs=64", "ppo.n_steps=8"),
)
TRAIN_ARGUMENTS = "train", "quickstart", "--out", "run", "--resume"


def test_run_that_is_stopped_at_random_times_ends_like_an_uninterrupted_one():
    rng = random.Random(0)
    for index, signal_number in enumerate((signal.SIGKILL, signal.SIGINT, signal.SIGTERM), start=1):
        process = CliProcess(*TRAIN_ARGUMENTS, *build_set_arguments(*STATEFUL_OVERRIDES))
        process.wait_for_file(f"run/checkpoints/*{1024 * index}.zip")
        time.sleep(rng.uniform(0, 0.1))
        exit_code, output = process.stop(signal_number)
        assert exit_code != 0
        assert "Traceback" not in output
        negenv.load_agent("run")
    with use_single_thread():  # as in the child processes
        resumed = train_tiny_run("run", *STATEFUL_OVERRIDES, resume=True)
        uninterrupted = train_tiny_run("uninterrupted", *STATEFUL_OVERRIDES)
    assert read_last_weights(resumed) == read_last_weights(uninterrupted)
    assert read_metadata(resumed)["best"] == read_metadata(uninterrupted)["best"]
    for tag in ("eval/utility", "utility/all", "train/loss", "share/linear"):
        assert read_scalars(resumed, tag) == read_scalars(uninterrupted, tag)


def test_full_disk_stops_the_run_with_a_message_and_loses_nothing():
    checkpoint_files = read_files(train_tiny_run("run", *SIMPLE_TASK_OVERRIDES, "steps=1024") / "checkpoints")
    process = CliProcess(
        *TRAIN_ARGUMENTS, *build_set_arguments(*SIMPLE_TASK_OVERRIDES), max_file_size=150_000
    )
    exit_code, output = process.wait_for_exit()
    assert (exit_code, "File too large" in output) == (2, True), output
    assert read_files("run/checkpoints") == checkpoint_files
    assert read_evaluation_steps(train_tiny_run("run", *SIMPLE_TASK_OVERRIDES, resume=True)) == [
        0,
        1024,
        2048,
    ]


def test_second_process_cannot_write_to_an_active_run():
    process = CliProcess(*TRAIN_ARGUMENTS, *build_set_arguments(*SIMPLE_TASK_OVERRIDES, "steps=1e9"))
    try:
        process.wait_for_file("run/config.yaml")
        with pytest.raises(NegenvError, match="another process is training"):
            train_tiny_run("run", *SIMPLE_TASK_OVERRIDES, resume=True)
        assert "1000000000" in Path("run/config.yaml").read_text()
    finally:
        process.stop()


@pytest.mark.parametrize("first_nan_step", [1536, 2048])
def test_nan_loss_stops_the_run_and_keeps_the_last_finite_policy(first_nan_step, monkeypatch):
    compute_loss = TensorPPO._compute_loss

    def compute_nan_loss(model, *args):
        loss, metrics = compute_loss(model, *args)
        return loss * (float("nan") if model.num_timesteps >= first_nan_step else 1), metrics

    monkeypatch.setattr(TensorPPO, "_compute_loss", compute_nan_loss)
    with pytest.raises(NegenvError, match="loss became NaN"):
        train_tiny_run("run", *SIMPLE_TASK_OVERRIDES)
    assert read_metadata("run")["steps"] == 1024
    assert [path.stem for path in Path("run/checkpoints").iterdir()] == ["000000001024"]
    weights = negenv.load_agent("run/last").network.weights
    assert all(tensor.isfinite().all() for tensor in weights.values())

"""What a run writes to TensorBoard and to stderr."""

import re
import sys
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

import negenv
from negenv.envs.adapters.sb3 import NegotiationVecEnv
from negenv.evaluation.metrics import EpisodeMetrics
from negenv.learning.callbacks import evaluation
from tests.learning.runs import (
    SIMPLE_TASK_OVERRIDES,
    TINY_OVERRIDES,
    read_evaluation_steps,
    read_events,
    read_scalars,
    train_tiny_run,
)
from tests.support import DEFAULT_POOL

THREE_EVALUATION_OVERRIDES = "steps=16", "num_envs=2", "ppo.n_steps=2", "env.rounds=2", "evaluation.every=8"


def test_tensorboard_holds_scalars_a_figure_transcripts_and_hyperparameters(tiny_run):
    events = read_events(tiny_run)
    tags = events.Tags()
    assert set(tags["scalars"]) >= {
        *(f"{metric}/{name}" for metric in ("utility", "deal_rate", "rounds") for name in DEFAULT_POOL),
        *(f"eval/{metric}" for metric in EpisodeMetrics._fields),
        *("train/approx_kl", "eval_baseline/boulware", "eval_against/linear"),
    }
    assert (tags["images"], tags["histograms"]) == (["eval/negotiations"], [])
    assert "custom_scalars__config__" in tags["tensors"]
    first_transcript = events.Tensors("transcript/boulware/text_summary")[0]
    assert b"    random validation" in first_transcript.tensor_proto.string_val[0]
    assert "_hparams_/session_start_info" in events.PluginTagToContent("hparams")


def test_steps_are_summed_over_envs_and_the_last_update_is_logged(tiny_run):
    assert read_evaluation_steps(tiny_run) == [0, 1024, 2048]
    assert [step for step, _ in read_scalars(tiny_run, "train/loss")] == [1024, 1024, 2048, 2048]


def test_logged_utility_is_the_mean_over_all_episodes_of_a_rollout(monkeypatch):
    final_rewards = []
    step_tensors = NegotiationVecEnv.step_tensors

    def record_rewards(env, actions):
        observation, reward, done = step_tensors(env, actions)
        final_rewards.extend(reward[done].tolist())
        return observation, reward, done

    monkeypatch.setattr(NegotiationVecEnv, step_tensors.__name__, record_rewards)
    run = train_tiny_run(
        "run", "ppo.n_steps=16", "env.opponents=[linear, conceder]", "evaluation.baselines=[]"
    )
    assert len(final_rewards) > 100  # the size of SB3's own window
    assert read_scalars(run, "utility/all") == [(2048, pytest.approx(np.mean(final_rewards)))]


@pytest.mark.parametrize(("seconds_per_call", "expected_count"), [(0, 2), (61, 3)])
def test_transcripts_are_logged_at_both_ends_and_at_most_once_a_minute_between(
    seconds_per_call, expected_count, monkeypatch
):
    calls = []
    monkeypatch.setattr(evaluation, "time", SimpleNamespace(monotonic=count(step=seconds_per_call).__next__))
    monkeypatch.setattr(evaluation, "log_transcripts", lambda *args: calls.append(args))
    train_tiny_run("run", *SIMPLE_TASK_OVERRIDES, *THREE_EVALUATION_OVERRIDES)
    assert len(calls) == expected_count


def test_progress_bar_ends_on_the_last_score(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    overrides = [*TINY_OVERRIDES, *SIMPLE_TASK_OVERRIDES, "steps=1024", "ppo.learning_rate=0.01"]
    run = negenv.train("quickstart", "run", overrides)
    first_score, last_score = (f"{score:.3f}" for _, score in read_scalars(run))
    assert first_score != last_score
    assert f"Training (validation utility {last_score})" in capsys.readouterr().err


def test_each_evaluation_logs_a_line_without_a_terminal(capsys):
    overrides = [*TINY_OVERRIDES, *SIMPLE_TASK_OVERRIDES, *THREE_EVALUATION_OVERRIDES]
    run = negenv.train("quickstart", "run\x1b[2J", overrides)
    pattern = r"run\\x1b\[2J: step (\d+) of 16, validation reward \S+, validation utility (\S+), elapsed \S+"
    lines = [re.fullmatch(pattern, line).groups() for line in capsys.readouterr().err.splitlines()]
    assert lines == [(str(steps), f"{utility:.3f}") for steps, utility in read_scalars(run)]
    assert [steps for steps, _ in lines] == ["0", "8", "16"]

    negenv.train("quickstart", "silent", overrides, progress=False)
    assert capsys.readouterr() == ("", "")


def test_log_std_is_clamped_to_its_annealed_upper_bound():
    overrides = "network={log_std_init: 0, log_std_final: -2}", "ppo.learning_rate=0"
    run = train_tiny_run("run", *SIMPLE_TASK_OVERRIDES, *THREE_EVALUATION_OVERRIDES, *overrides)
    # The four rollouts start after 0, 4, 8 and 12 of the 16 steps.
    assert [std for _, std in read_scalars(run, "train/std")] == pytest.approx(np.exp([0, -0.5, -1, -1.5]))

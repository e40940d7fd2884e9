"""Self-play snapshots and the curriculum."""

from collections import Counter
from pathlib import Path

import pytest
import torch

import negenv
from negenv import NegenvError
from negenv.envs.adapters.sb3 import NegotiationVecEnv
from negenv.envs.batched import BatchedEnv
from negenv.kernel.pytree import tree_leaves
from negenv.learning.config import load_config
from negenv.learning.league import League
from tests.learning.runs import SIMPLE_TASK_OVERRIDES, read_scalars, train_tiny_run
from tests.support import record_calls


def create_league(*overrides):
    config = load_config("quickstart", [*SIMPLE_TASK_OVERRIDES, "evaluation.baselines=[linear]", *overrides])
    return League(config, config.env.resolve(), Path("snapshots"))


def test_snapshots_take_their_fraction_of_the_envs_and_follow_the_policy(monkeypatch):
    calls = record_calls(monkeypatch, BatchedEnv, "set_opponents")
    overrides = (
        *SIMPLE_TASK_OVERRIDES,
        "self_play={share: 0.5, snapshots: 2}",
        "num_envs=256",
        "ppo.n_steps=4",
    )
    run = train_tiny_run("run", *overrides, "steps=3072")
    batched_env, _ = calls[-1]
    assert Counter(batched_env.get_current_opponents()) == {"linear": 128, "self": 64, "past self 1": 64}
    assert read_scalars(run, "utility/self")

    def is_in_env_state(snapshot_path):
        state_tensors = tree_leaves(batched_env._state)
        weights = negenv.load_agent(snapshot_path).network.weights.values()
        return all(any(torch.equal(tensor, weight) for tensor in state_tensors) for weight in weights)

    snapshot_paths = sorted((run / "snapshots").iterdir())
    assert [int(path.name) for path in snapshot_paths] == [0, 1024, 2048]
    assert is_in_env_state(snapshot_paths[-1])
    assert not all(map(is_in_env_state, snapshot_paths))

    train_tiny_run("run", *overrides, "steps=4096", resume=True)
    assert len(list((run / "snapshots").iterdir())) == 4


def test_curriculum_samples_the_opponent_with_the_larger_baseline_gap_more_often(monkeypatch):
    """`stonewall` gets far more than the untrained policy from `linear`, and less from `hardliner`."""
    opponent_counts = Counter()
    step_tensors = NegotiationVecEnv.step_tensors

    def count_opponents(env, actions):
        opponent_counts.update(env.batched_env.get_current_opponents())
        return step_tensors(env, actions)

    monkeypatch.setattr(NegotiationVecEnv, step_tensors.__name__, count_opponents)
    run = train_tiny_run(
        "run",
        *("curriculum=1", "steps=1024", "num_envs=512", "ppo.n_steps=2", "env.discounts=1"),
        *("env.opponents=[linear, hardliner]", "evaluation={baselines: [stonewall], episodes: 60}"),
    )
    # The z-scores of two gaps are 1 and -1, so the weights are 2 and 1/2.
    assert read_scalars(run, "share/linear") == [(1024, pytest.approx(0.8))]
    assert opponent_counts["linear"] / opponent_counts.total() == pytest.approx(0.8, abs=0.06)


def test_curriculum_limits_each_weight_factor_to_four_and_keeps_the_total_weight():
    league = create_league("curriculum=2", "env.opponents=[linear, hardliner, conceder]")
    # The z-scores are -1.22, 0 and 1.22, so the unclipped factors would be 0.18, 1 and 5.5.
    pool = league.build_pool([], {"linear": 0.0, "hardliner": 0.1, "conceder": 0.2})
    assert [entry.weight for entry in pool] == pytest.approx([3 * factor / 5.25 for factor in (0.25, 1, 4)])


def test_opponent_with_a_snapshot_name_is_rejected():
    with pytest.raises(NegenvError, match="self-play needs the name 'self'"):
        create_league("self_play.share=0.5", "env.opponents=[{agent: linear, name: self}]")

"""`collect_dataset`, read back through Minari."""

from pathlib import Path

import numpy as np
import pytest
import torch

import negenv
from negenv.datasets import collection
from negenv.spaces.observations.features import BASE_FEATURE_NAMES
from tests.plugins import TargetBoulware

minari = pytest.importorskip("minari")

FIXED_EPISODE = {"role": 0, "rounds": 12, "private_deadline_chance": 0, "vary_opponents": False}


@pytest.fixture(autouse=True)
def _use_temporary_datasets(monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))


@pytest.mark.parametrize(
    ("agent", "options"),
    [
        ("boulware", {}),
        ("tit_for_tat", {"action": "tactic", "observation": ["default", "history"]}),
        ("linear", {"action": "offer", "scenario": "dsl", "protocol": "ws_agreement"}),
        ("generalist", {}),
        (TargetBoulware, {"action": "offer", "observation": "history"}),
    ],
)
def test_recorded_actions_reproduce_the_recorded_episodes(agent, options, monkeypatch):
    monkeypatch.setattr(collection, "_MAX_NUM_ENVS", 1)
    monkeypatch.setattr(collection, "_INITIAL_CAPACITY", 2)
    options = {"rounds": (3, 9), "opponents": ["linear", "conceder"], **options}
    negenv.collect_dataset(agent, "tests/mine-v0", 3, seed=5, **options)
    dataset = minari.load_dataset("tests/mine-v0")
    assert (dataset.total_episodes, dataset.total_steps) == (3, sum(map(len, dataset)))

    env = negenv.BatchedEnv(1, **options)
    assert (dataset.observation_space, dataset.action_space) == (
        env.single_observation_space,
        env.single_action_space,
    )
    assert dataset.recover_environment().observation_space == env.single_observation_space
    observation, flatten = env.reset(seed=5), env.observation_layout.flatten
    for episode, metadata in zip(dataset, dataset.storage.get_episode_metadata(range(3)), strict=True):
        observations, rewards = [flatten(observation)[0]], []
        for action in episode.actions:
            assert action in env.single_action_space
            observation, reward, terminated, info = env.step(np.asarray(action)[None])
            observations.append(flatten(info["terminal_observation"])[0])
            rewards.append(reward.item())
        assert terminated
        torch.testing.assert_close(flatten(episode.observations), torch.stack(observations))
        assert episode.rewards.tolist() == rewards
        assert episode.terminations.tolist() == [False] * (len(rewards) - 1) + [True]
        assert metadata["payoffs"] == info["payoffs"][0].tolist()
        assert metadata["opponent"] == env.opponent_names[info["opponent"]]


@pytest.mark.parametrize("seat", ["first", "second"])
@pytest.mark.parametrize("agent", ["boulware", "tit_for_tat", "stonewall", "hard_headed"])
def test_actions_make_the_heuristics_own_moves(agent, seat):
    options = {"scenario": "price_only", "seat": seat, **FIXED_EPISODE}
    transcript = negenv.negotiate(agent, "linear", **options)
    own_offers = [entry for entry in transcript.offers if entry.side == 0]
    (issue,) = transcript.scenario.issues
    (episode,) = negenv.collect_dataset(agent, "offer-v0", 1, opponents="linear", action="offer", **options)
    expected_levels = [issue.encode_value(entry.offer[issue.name]) for entry in own_offers]
    np.testing.assert_allclose(episode.infos["offer"][1 : 1 + len(own_offers), 0], expected_levels, atol=1e-4)
    assert episode.rewards[-1] == pytest.approx(transcript.payoffs[0], abs=1e-4)

    # `concession` has the same targets and decisions, but returns an earlier offer that meets a target.
    (episode,) = negenv.collect_dataset(agent, "concession-v0", 1, opponents="linear", **options)
    targets = (episode.observations[1 : 1 + len(own_offers), BASE_FEATURE_NAMES.index("target")] + 1) / 2
    np.testing.assert_allclose(targets, [entry.utilities[0] for entry in own_offers], atol=1e-4)
    if transcript.last_mover == 0:
        assert episode.rewards[-1] == pytest.approx(transcript.payoffs[0], abs=1e-4)


def test_linear_concession_is_recorded_as_the_expected_actions():
    options = {"scenario": "price_only", "seat": "first", "opponents": "hardliner", **FIXED_EPISODE}
    (episode,) = negenv.collect_dataset("linear", "mine-v0", 1, action="tactic", **options)
    assert episode.actions.tolist() == [2] + [4] * 11  # hold at its best offer, and then haste 1
    (episode,) = negenv.collect_dataset("linear", "mine-v1", 1, **options)
    np.testing.assert_allclose(episode.actions[:, :3], [[-1, 0, -1]] + [[0, 0, -1]] * 11, atol=1e-3)


def test_policy_records_its_own_actions():
    policy = negenv.load_agent("generalist")
    for episode in negenv.collect_dataset(policy, "mine-v0", 5, rounds=6):
        np.testing.assert_allclose(episode.actions, policy.predict(episode.observations[:-1]), atol=1e-5)


def test_episodes_are_a_fixed_list_without_a_bias_towards_short_ones(monkeypatch):
    monkeypatch.setattr(collection, "_MAX_NUM_ENVS", 256)
    options = {"opponents": ["hardliner", "conceder"], "rounds": 12, "scenario": "price_only"}
    dataset = negenv.collect_dataset("hardliner", "mine-v0", 512, **options)
    opponents = [metadata["opponent"] for metadata in dataset.storage.get_episode_metadata(range(512))]
    assert opponents.count("hardliner") == 256
    assert 16 < opponents[:64].count("hardliner") < 48


def test_failure_leaves_no_dataset_and_an_existing_one_is_kept():
    class Faulty(negenv.PythonNegotiator):
        def respond(self, turn):
            return 1 / (3 - turn.round)

    with pytest.raises(ZeroDivisionError):
        negenv.collect_dataset(Faulty, "mine-v0", 8, opponents="hardliner")
    assert not any(Path("datasets").iterdir())
    negenv.collect_dataset("linear", "mine-v0", 1, rounds=2)
    with pytest.raises(negenv.NegenvError, match="mine-v0 already exists"):
        negenv.collect_dataset("linear", "mine-v0", 2)
    with pytest.raises(negenv.NegenvError, match="dataset_id: expected NAME-vN"):
        negenv.collect_dataset("linear", "../mine-v0")
    assert minari.load_dataset("mine-v0").total_episodes == 1

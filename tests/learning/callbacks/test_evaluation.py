"""Each evaluation resets the envs, which a replay buffer must record as a truncation."""

import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.buffers import NStepReplayBuffer

import negenv
from negenv.learning import training
from negenv.learning.callbacks.evaluation import truncate_unfinished_episodes

OVERRIDES = [
    *("steps=16", "num_envs=2", "compile=false", "env.scenario=price_only", "env.opponents=hardliner"),
    *("env.variants=0", "evaluation={every: 8, episodes: 2, baselines: []}"),
]


@pytest.mark.parametrize(
    ("is_terminal", "expected_done"), [(False, 0), (True, 1)], ids=["open episode", "finished episode"]
)
def test_n_step_return_stops_at_the_reset(is_terminal, expected_done):
    space = spaces.Box(0, 100, (1,))
    buffer = NStepReplayBuffer(8, space, space, device="cpu", n_steps=3, gamma=0.5)

    def add_transition(observation, reward, done=False):
        observations = np.array([[observation]])
        buffer.add(observations, observations + 1, np.zeros(1), np.array([reward]), np.array([done]), [{}])

    add_transition(0, reward=1)
    add_transition(1, reward=2, done=is_terminal)
    truncate_unfinished_episodes(buffer)
    add_transition(50, reward=100)
    add_transition(51, reward=100)
    sample = buffer._get_samples(np.array([0]))
    assert sample.rewards.item() == 1 + 0.5 * 2
    assert (sample.next_observations.item(), sample.discounts.item()) == (2, 0.5**2)
    assert sample.dones.item() == expected_done


@pytest.mark.parametrize("algorithm", ["sac", "td3", "dqn"])
def test_evaluation_marks_a_truncation_in_the_replay_buffer(algorithm, monkeypatch):
    models = []
    create_model = training.create_model

    def record_model(*args):
        models.append(create_model(*args))
        return models[-1]

    monkeypatch.setattr(training, "create_model", record_model)
    negenv.train(
        algorithm, "run", [*OVERRIDES, "env.rounds=10", f"{algorithm}.buffer_size=64"], progress=False
    )
    buffer = models[0].replay_buffer
    # The evaluation at step 8 follows the fourth vector step.
    assert buffer.dones[3].all()
    assert buffer.timeouts[3].any()
    assert not np.delete(buffer.timeouts, 3, axis=0).any()
    is_discontinuous = (buffer.next_observations[:7] != buffer.observations[1:8]).any(-1)
    assert buffer.dones[:7][is_discontinuous].all()

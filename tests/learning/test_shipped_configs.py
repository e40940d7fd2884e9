"""Each shipped bilateral config trains for a few steps, and its policy acts as its checkpoint does."""

import numpy as np
import pytest
import torch

import negenv
from negenv.config.env import EnvConfig
from negenv.envs.adapters.sb3 import NegotiationVecEnv
from negenv.envs.batched import BatchedEnv
from negenv.kernel.state import AGENT
from negenv.learning.algorithms.factory import create_model
from negenv.learning.config import load_config
from negenv.learning.runs.checkpoints import restore_checkpoint
from negenv.learning.runs.directory import RunDirectory
from negenv.market.registry import list_markets
from negenv.utils import resources
from tests.learning.runs import read_scalars

OVERRIDES = [
    *("steps=512", "num_envs=16", "compile=false", "env.rounds=[3, 8]", "env.variants=3"),
    *("evaluation.every=512", "evaluation.episodes=2", "evaluation.baselines=[boulware]"),
]
NUM_ENVS = 64
BILATERAL_CONFIGS = [name for name in resources.list_files("config") if name not in list_markets()]


def train_config(name, overrides):
    config = load_config(name)
    if config.is_ppo_variant:
        overrides = [*overrides, "ppo.n_steps=8", "steps=256"]  # The others log every 32 vector steps.
    elif not config.is_on_policy:
        overrides = [*overrides, f"{config.algorithm}.learning_starts=448"]
    return negenv.train(name, "run", [*OVERRIDES, *overrides], progress=False)


def create_env(config):
    options = config.env.model_dump() | {"opponents": "boulware", "seat": "second", "rounds": 8}
    env_config = EnvConfig.parse(options).resolve()
    # The critic has one input for each opponent of the run.
    snapshot_count = config.self_play.snapshots if config.self_play.share else 0
    opponent_count = len(config.env.opponents) + snapshot_count if config.use_asymmetric_critic else 1
    opponents = [env_config.opponents[0]._replace(name=str(index)) for index in range(opponent_count)]
    env_config = env_config._replace(opponents=opponents, use_asymmetric_critic=config.use_asymmetric_critic)
    return NegotiationVecEnv(BatchedEnv.from_config(env_config, NUM_ENVS, "cpu", False))


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        *(pytest.param(name, [], id=name) for name in BILATERAL_CONFIGS),
        pytest.param("recurrent_ppo", ["env.protocol=agenda", "env.issues=[1, 4]"], id="recurrent agenda"),
    ],
)
def test_saved_policy_acts_as_the_checkpoint_does(name, overrides):
    run = train_config(name, ["env.issues=[1, 4]"] if name == "agenda" else overrides)
    _, training_utility = read_scalars(run, "utility/all")[-1]
    assert 0 < abs(training_utility) < 1

    config = load_config(run / "config.yaml")
    policy = negenv.load_agent(run / "last")
    env = create_env(config)
    model = create_model(config, env, torch.device("cpu"))
    restore_checkpoint(model, next(RunDirectory(run).iterate_readable_checkpoints()))
    observations = env.reset()
    model_state, episode_starts = None, np.ones(NUM_ENVS, dtype=bool)
    memory = policy.init_memory(env.batched_env.episode.state.get_view(AGENT))
    for _ in range(12):  # longer than an episode, so that recurrent states are reset
        view = env.batched_env.episode.state.get_view(AGENT)
        masks = {"action_masks": env.action_masks()} if policy.masked else {}
        actions, model_state = model.predict(
            observations, model_state, episode_starts, deterministic=True, **masks
        )
        memory, actual = policy.act(memory, view)
        expected = env.batched_env.codec.decode(
            memory.codec_memory.opponent_stats, view, torch.tensor(actions).float()
        ).action
        is_acting = view.is_own_turn
        assert torch.equal(actual.action_type[is_acting], expected.action_type[is_acting])
        assert torch.allclose(actual.target_utility[is_acting], expected.target_utility[is_acting], atol=1e-4)
        observations, _, episode_starts, _ = env.step(actions)

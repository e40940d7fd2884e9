"""The asymmetric critic, the per_value actor, and checkpoints under plain Stable-Baselines3."""

import base64
import json
import pickletools
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3

import negenv
from negenv.config.env import EnvConfig
from negenv.envs.batched import BatchedEnv
from negenv.learning.config import load_config
from tests.compatibility.conftest import stored_project  # noqa: F401
from tests.payoffs import assert_payoffs_match_scenario
from tests.support import make_zero_sum_scenario

ALGORITHM_CLASSES = {
    "ppo": PPO,
    "a2c": A2C,
    "sac": SAC,
    "td3": TD3,
    "dqn": DQN,
    "maskable_ppo": MaskablePPO,
    "recurrent_ppo": RecurrentPPO,
}
POLICY_CLASS_MODULE = "negenv.learning.actor_critics"
PICKLED_CLASS_BY_CONFIG = {
    **dict.fromkeys(["a2c", "sac", "td3", "dqn", "maskable_ppo", "recurrent_ppo", "offer"]),
    "ppo": "InformedCriticPolicy",
    "per_value": "PerValuePolicy",
}


def assert_loads_and_learns(checkpoint_path):
    config = load_config(checkpoint_path.parent.parent / "config.yaml")
    options = config.env.model_dump(include={"action", "issues", "values", "protocol", "observe_market"})
    # SB3 stores TD3's action noise for a fixed number of envs.
    env = negenv.make_sb3_env(config.num_envs, **options, opponents="linear", rounds=4, compile=False)
    # SB3 warns on loading any off-policy model whose n_steps is above 1. Its buffer keeps the stored value.
    short_rollout_arguments = {"n_steps": 2} if config.is_on_policy else {"learning_starts": 0, "n_steps": 1}
    if config.is_ppo_variant:
        short_rollout_arguments["batch_size"] = 2 * config.num_envs
    model = ALGORITHM_CLASSES[config.algorithm].load(
        checkpoint_path, env, device="cpu", **short_rollout_arguments
    )
    assert model.num_timesteps == int(checkpoint_path.stem)
    initial_weights = model.policy.parameters_to_vector()
    assert not np.array_equal(model.learn(4).policy.parameters_to_vector(), initial_weights)


def list_pickled_negenv_names(checkpoint_path):
    """Return the [module, name] pair of each negenv object that the checkpoint pickles."""
    with ZipFile(checkpoint_path) as archive:
        attributes = json.loads(archive.read("data"))
        assert not any(
            b"negenv" in archive.read(name) for name in archive.namelist() if name.endswith(".pth")
        )
    names = []
    for attribute in attributes.values():
        if isinstance(attribute, dict) and ":serialized:" in attribute:
            opcodes = pickletools.genops(base64.b64decode(attribute[":serialized:"]))
            strings = [argument for _, argument, _ in opcodes if isinstance(argument, str)]
            names += [
                strings[index : index + 2] for index, text in enumerate(strings) if is_negenv_module(text)
            ]
    return names


def is_negenv_module(text):
    return text.partition(".")[0] == "negenv"


@pytest.mark.usefixtures("stored_project")
@pytest.mark.filterwarnings("error")
def test_every_released_checkpoint_loads_and_learns_in_plain_sb3():
    checkpoint_paths = sorted(Path("runs").rglob("*.zip"))
    assert len(checkpoint_paths) == 31
    for path in checkpoint_paths:
        assert_loads_and_learns(path)


@pytest.mark.usefixtures("stored_project")
@pytest.mark.parametrize(("config_name", "class_name"), PICKLED_CLASS_BY_CONFIG.items())
@pytest.mark.filterwarnings("ignore::negenv.errors.UnusedKeyWarning")
def test_new_checkpoint_pickles_only_its_policy_class(config_name, class_name):
    run = negenv.train(f"configs/{config_name}.yaml", "run", ["steps=72"], progress=False)
    (checkpoint_path,) = (run / "checkpoints").iterdir()
    assert list_pickled_negenv_names(checkpoint_path) == (
        [[POLICY_CLASS_MODULE, class_name]] if class_name else []
    )
    assert_loads_and_learns(checkpoint_path)


def test_opponent_reservation_value_reaches_the_critic_and_not_the_actor(tiny_run):
    def get_observation(opponent_reservation):
        env_config = EnvConfig(reservations=(0.2, opponent_reservation), opponents="default", seat="first")
        resolved = env_config.resolve()._replace(use_asymmetric_critic=True)
        return BatchedEnv.from_config(resolved, 32, "cpu", False).reset(seed=0)

    low_observation, high_observation = get_observation(0.3), get_observation(0.7)
    extractor = PPO.load(max((tiny_run / "checkpoints").iterdir()), device="cpu").policy.mlp_extractor
    assert torch.equal(extractor.forward_actor(low_observation), extractor.forward_actor(high_observation))
    assert not torch.allclose(
        extractor.forward_critic(low_observation), extractor.forward_critic(high_observation)
    )


@pytest.fixture(scope="module")
def per_value_policy(tmp_path_factory):
    overrides = [
        *("steps=64", "num_envs=16", "ppo.n_steps=4", "compile=false"),
        *("env.issues=2", "env.values=3", "env.rounds=3", "env.opponents=linear"),
        "evaluation={episodes: 2, baselines: []}",
    ]
    return negenv.load_agent(negenv.train("offer", tmp_path_factory.mktemp("run"), overrides, progress=False))


@pytest.mark.parametrize(
    ("scenario", "size_options"),
    [("cloud_sla", {}), (make_zero_sum_scenario(), {}), ("random", {"issues": 20, "values": 25})],
    ids=["interactions", "range", "large"],
)
def test_per_value_policy_plays_scenarios_of_any_size(per_value_policy, scenario, size_options):
    assert_payoffs_match_scenario(scenario, episodes=40, opponents=[per_value_policy], **size_options)

    # An actor that always offers, and scores a value only by its own utility loss, makes its best offer.
    weights = {name: torch.zeros_like(tensor) for name, tensor in per_value_policy.network.weights.items()}
    weights["2.bias"] = torch.tensor([1.0, 0, 0, -1, 0, 0, 0, 0, 0])
    greedy_policy = replace(per_value_policy, network=replace(per_value_policy.network, weights=weights))
    transcript = negenv.negotiate(greedy_policy, "conceder", scenario=scenario, seat="first", **size_options)
    max_utility = transcript.scenario.pareto()[:, transcript.role].max()
    assert transcript.offers[0].utilities[0] == pytest.approx(max_utility)

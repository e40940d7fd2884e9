"""The public function that records offline datasets."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import gymnasium
from gymnasium.envs.registration import EnvSpec

from negenv.agents.learned import LearnedAgent
from negenv.agents.loading import AgentSpec, load_agent, make_unique_name, validate_batched_agent
from negenv.compiler.settings import CompileChoice
from negenv.config.keywords import EnvOptions, reject_keywords, resolve_options
from negenv.errors import add_error_context
from negenv.kernel.context import with_default_torch_settings
from negenv.utils import resources
from negenv.utils.schema import validate_integer

if TYPE_CHECKING:
    from minari import MinariDataset

_MAX_EPISODES = 10_000_000


@with_default_torch_settings
def collect_dataset(
    agent: AgentSpec,
    dataset_id: str,
    episodes: int = 1000,
    seed: int = 0,
    compile: CompileChoice = "auto",
    **options: Unpack[EnvOptions],
) -> "MinariDataset":
    """Record an agent's episodes as a Minari dataset, with its moves expressed as a learner's actions.

    Args:
        agent: A strategy, a policy, a model or a Python negotiator, as anything that `load_agent` accepts.
        dataset_id: The name under which Minari stores it, such as `"negenv/boulware-v0"`.
        episodes: The number of episodes.
        seed: Selects the episodes.
        compile: As in `BatchedEnv`.
        **options: The environment options. `action` and `observation` default to a policy's or a model's.

    Returns:
        The dataset, which `minari.load_dataset(dataset_id)` opens again.

    Raises:
        NegenvError: If Minari is not installed, `dataset_id` is malformed or already used, an option is
            invalid, or `agent` is incompatible with the scenarios or the protocol.
    """
    from negenv.datasets.collection import choose_num_envs, collect_episodes
    from negenv.datasets.demonstration import DemonstrationEnv
    from negenv.datasets.minari_writer import find_new_dataset_path, write_dataset

    find_new_dataset_path(dataset_id)
    episodes = validate_integer("episodes", episodes, 1, _MAX_EPISODES)
    seed = validate_integer("seed", seed, 0)
    reject_keywords(
        options, ["offers_in_info", "device"], "a dataset is recorded on the CPU, and always has the offers"
    )
    loaded_agent, name = load_agent(agent), make_unique_name(agent, 1, ())
    env_options: dict[str, Any] = dict(options)
    if isinstance(loaded_agent, LearnedAgent):
        defaults = loaded_agent.interface_options
        env_options = ({"action": defaults["action"]} if "observation" in options else defaults) | env_options
    config = resolve_options(env_options, "episodes", "seed")
    with add_error_context(name):
        validate_batched_agent(loaded_agent, config.scenarios, config.episode.protocol)

    _, max_rounds = config.episode.rounds
    env = DemonstrationEnv(
        loaded_agent, config, choose_num_envs(episodes, max_rounds, config.codec.feature_count), compile
    )
    metadata = {
        "algorithm_name": name,
        "description": f"Recorded by negenv {resources.get_version()} with seed {seed}.",
    }
    chunks = collect_episodes(env, episodes, seed)
    return write_dataset(
        dataset_id,
        chunks,
        env.observation_layout,
        env.single_action_space,
        _build_env_spec(env_options),
        metadata,
    )


def _build_env_spec(options: Mapping[str, Any]) -> EnvSpec | None:
    """Return what `recover_environment` needs, or None if an option is an object in memory."""
    try:
        kwargs = json.loads(json.dumps(options, default=os.fspath))
    except TypeError:
        return None
    return replace(gymnasium.spec("negenv/Negotiation-v0"), kwargs=kwargs)

"""Plays a fixed list of a market's episodes, with a market's policy or with a bilateral agent."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from negenv.agents.base import Agent
from negenv.agents.learned import LearnedAgent, select_greedy_action
from negenv.agents.policy import Policy, compute_actor_outputs
from negenv.errors import NegenvError
from negenv.evaluation import DEFAULT_BATCH_SIZE
from negenv.evaluation.evaluator import MAX_EPISODES
from negenv.evaluation.metrics import MarketMetrics, select_market_metrics
from negenv.kernel import random
from negenv.market.base import Market, MarketConfig
from negenv.market.batched import MarketBatchedEnv
from negenv.simulation.loop import COMPACTION_THRESHOLD
from negenv.spaces.actions.market import MarketCodec
from negenv.utils.device import resolve_device
from negenv.utils.schema import validate_integer


class MarketEvaluator:
    """Episode i depends only on `seed_namespace` and i, so all agents meet the same counterparts.

    Args:
        config: The market's options.
        episode_count: The number of episodes for each agent.
        seed_namespace: Selects the episodes.
        batch_size: The maximum number of episodes that run at once.
        device: The torch device.
        compile: Whether to wait for compiled code. Strategies with the same components share theirs.

    Attributes:
        scenario_indices: Each episode's first scenario, after a run of a market that reports `scenarios`.
    """

    def __init__(
        self,
        config: MarketConfig,
        episode_count: int,
        seed_namespace: tuple[str | int, ...],
        batch_size: int = DEFAULT_BATCH_SIZE,
        device: str = "cpu",
        compile: bool = False,
    ) -> None:
        self.config = config
        self.episode_count = validate_integer("episodes", episode_count, 1, MAX_EPISODES)
        self.scenario_indices: NDArray[np.int64] | None = None
        self._batch_size = validate_integer("batch_size", batch_size, 1)
        self._device = resolve_device(device)
        self._compile = compile
        self._keys = random.make_keys(torch.arange(self.episode_count), *seed_namespace)

    def validate_agent(self, agent: Agent) -> None:
        """Raise `NegenvError` unless `agent` can play this market."""
        self._create_market(agent)

    @torch.no_grad()
    def run_episodes(self, agent: Agent) -> MarketMetrics:
        """Return the metrics of `agent`. Raise `NegenvError` if it cannot play this market."""
        market = self._create_market(agent)
        infos = [self._run_batch(agent, market, keys) for keys in self._keys.split(self._batch_size, dim=1)]
        info = {key: torch.cat([batch_info[key] for batch_info in infos]).cpu() for key in infos[0]}
        if "scenarios" in info:
            self.scenario_indices = info["scenarios"][:, 0].long().numpy()
        metrics = select_market_metrics(info)
        return MarketMetrics({key: values.double().numpy()[None] for key, values in metrics.items()})

    def _run_batch(self, agent: Agent, market: Market[Any, Any], keys: Tensor) -> dict[str, Tensor]:
        """Return the `info` of the step in which each episode ended."""
        env = MarketBatchedEnv.from_market(market, keys.shape[1], self._device, self._compile)
        env.set_rng_keys(keys)
        observation = env.reset_all_envs()
        actor_state = torch.zeros(env.num_envs, agent.network.state_size if isinstance(agent, Policy) else 0)
        episode_indices = torch.arange(env.num_envs, device=env.device)
        is_running = torch.ones_like(episode_indices, dtype=torch.bool)
        final_info: dict[str, Tensor] = {}
        while is_running.any():
            if not self._compile and is_running.sum() < COMPACTION_THRESHOLD * env.num_envs:
                running_indices = is_running.nonzero()[:, 0]
                env = env.copy_envs(running_indices)
                observation = observation[running_indices]
                actor_state = actor_state[running_indices.cpu()]
                episode_indices = episode_indices[running_indices]
                is_running = is_running[running_indices]
            actions, actor_state = _select_actions(agent, env, observation, actor_state)
            _, done, info = env.step_without_reset(actions)
            observation = info.pop("terminal_observation")
            just_ended = done & is_running
            for key, values in info.items():
                final_info.setdefault(key, values)[episode_indices[just_ended]] = values[just_ended]
            is_running = ~done
        return final_info

    def _create_market(self, agent: Agent) -> Market[Any, Any]:
        if not isinstance(agent, LearnedAgent) or not isinstance(agent.codec, MarketCodec):
            return self.config.create_market(self._device, agent)
        agent.codec.validate_market(self.config.market)
        market = self.config.with_policy_interface(agent.codec).create_market(self._device)
        agent.validate_market_spaces(market.codec)
        if agent.is_recurrent and not isinstance(agent, Policy):
            raise NegenvError(
                "a recurrent model cannot be scored in a market. Save it with save_policy first"
            )
        return market


def is_market_agent(agent: Any) -> bool:
    """Return whether `agent` takes a market's own actions, and is not run in each of its threads."""
    return isinstance(agent, LearnedAgent) and isinstance(agent.codec, MarketCodec)


def _select_actions(
    agent: Any, env: MarketBatchedEnv, observation: Tensor, state: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the actions and the next recurrent state. A market that runs `agent` itself ignores them."""
    if not is_market_agent(agent):
        return observation.new_zeros(env.num_envs, *env.single_action_space.shape or ()), state
    legal_mask = env.action_masks().cpu() if agent.masked else None
    if not isinstance(agent, Policy):
        return agent.compute_actions(observation.cpu(), legal_mask), state
    outputs, state = compute_actor_outputs(agent.network, env.codec, observation.cpu(), state)
    return select_greedy_action(env.codec, outputs, legal_mask), state

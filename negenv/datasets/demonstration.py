"""An environment in which any agent demonstrates the action that a learner would have to take."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from negenv.agents.learned import LearnedAgent
from negenv.agents.model_agent import ModelAgent
from negenv.agents.policy import Policy
from negenv.compiler.settings import CompileChoice
from negenv.config.resolved import ResolvedEnvConfig
from negenv.envs.batched import BatchedEnv
from negenv.envs.stepping.dynamics import EnvState
from negenv.kernel.negotiators.hosted import HostedNegotiator, Request, count_own_actions
from negenv.kernel.pytree import tree_where
from negenv.kernel.requirements import Requirement
from negenv.kernel.state import AGENT
from negenv.spaces.actions.base import ActionCodec
from negenv.spaces.actions.inversion import encode_action
from negenv.strategies.batching.pool import NegotiatorPool, PoolEntry


class _DemonstratorMemory(NamedTuple):
    pool_memory: Any
    target_utility: Tensor  # [B] its own latest, from which the environment's may differ


class DemonstrationEnv(BatchedEnv):
    """A model with this environment's interface gives its own actions. Other agents' moves are encoded."""

    def __init__(self, agent: Any, config: ResolvedEnvConfig, num_envs: int, compile: CompileChoice) -> None:
        self._model: ModelAgent | None = None
        self._demonstrators = [PoolEntry("agent", agent)]
        if isinstance(agent, LearnedAgent) and _has_same_interface(agent.codec, config.codec):
            self._model = agent.to_model_agent() if isinstance(agent, Policy) else agent  # type: ignore[assignment]
        elif isinstance(agent, HostedNegotiator) or (isinstance(agent, Policy) and agent.uses_plugins):
            compile = False  # The demonstrator's turn is one function, which would have to call Python.
        self._pool = NegotiatorPool(self._demonstrators, num_envs, use_blocks=False)
        self._initialize(config, num_envs, "cpu", compile)

    def demonstrate(self, observations: Tensor, turn_indices: Tensor, is_running: Tensor) -> Tensor:
        """Return the actions for the flat `observations`, which follow `turn_indices` [B] earlier steps."""
        if self._model is None:
            return self._executor.run(self._encode_moves)
        if self._model.masked:
            observations = torch.cat([observations, self.action_masks()], dim=1)
        actions = self._host(Request(torch.arange(self.num_envs), is_running, turn_indices, observations))
        return actions[:, 0] if len(self.codec.nvec) == 1 else actions

    def _init_state(self, keys: Tensor) -> EnvState:
        state = super()._init_state(keys)
        view = state.episode.state.get_view(AGENT)
        if self._model is not None:
            self._host = self._model.create_host(view)
            return state
        memory = _DemonstratorMemory(self._pool.init_memory(view), torch.ones_like(view.env_index))
        return state._replace(demonstrator_memory=memory)

    def _get_requirements(self) -> Requirement:
        return super()._get_requirements() | self._pool.requirements

    def _list_guarded_agents(self) -> list[PoolEntry]:
        return [*super()._list_guarded_agents(), *self._demonstrators]

    def _encode_moves(self, state: EnvState) -> tuple[EnvState, Tensor]:
        memory: _DemonstratorMemory = state.demonstrator_memory
        view = state.episode.state.get_view(AGENT, self._pool.requirements)
        own = view.own
        target_utility = torch.where(own.offers.offer_count > 0, memory.target_utility, own.target_utility)
        own_view = view._replace(own=own._replace(target_utility=target_utility))
        is_opening = view.is_own_turn & (count_own_actions(view) == 0) & own.moves_first
        opening = self._pool.make_opening_offer(memory.pool_memory, own_view._replace(is_own_turn=is_opening))
        pool_memory, response = self._pool.act(
            memory.pool_memory, own_view._replace(is_own_turn=view.is_own_turn & ~is_opening)
        )
        move = tree_where(is_opening, opening, response)
        stats = state.episode_state.learner_memory.codec_memory.opponent_stats
        actions = encode_action(self.codec, stats, view._replace(opponent_info=None), move)
        return state._replace(
            demonstrator_memory=_DemonstratorMemory(pool_memory, move.target_utility)
        ), actions.contiguous()


def _has_same_interface(first: ActionCodec, second: ActionCodec) -> bool:
    return type(first) is type(second) and vars(first) == vars(second)

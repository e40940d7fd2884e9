"""Adds seeding, autoreset and tiles to a `Market`, so that the bilateral environment's stepper runs it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from negenv.compiler.layout import Tiling
from negenv.envs.stepping.dynamics import (
    EnvDynamics,
    SparseResetOutput,
    StepOutput,
    compute_reset_mask,
    select_reset_indices,
)
from negenv.kernel import random
from negenv.kernel.pytree import clone_batched_tensors, tree_index, tree_map_batched, tree_where
from negenv.market.base import Market

_MIN_RESETS_PER_TILE = 16
"""With more threads, episodes end sooner. A tile that exceeds its limit costs a second pass over all."""


class MarketState(NamedTuple):
    env_index: Tensor  # [B]
    rng_key: Tensor  # [2, B] episode n has the key `fold_in(rng_key, n)`
    episode_count: Tensor  # [B] int32 episodes started so far
    is_done: Tensor  # [B] 1 from the end of an episode until its reset
    memory: Any
    episode: Any

    def needs_reset(self, reset_modes: Tensor) -> Tensor:
        """Return the mask [B] of the environments that `reset_modes` [B] selects."""
        return compute_reset_mask(reset_modes, self.is_done)


@dataclass(frozen=True)
class MarketDynamics:
    """The counterpart of `EnvDynamics`, whose methods of the same names describe these."""

    market: Market[Any, Any]
    use_asymmetric_critic: bool

    @property
    def max_resets_per_tile(self) -> int:
        return max(EnvDynamics.max_resets_per_tile // self.market.thread_count, _MIN_RESETS_PER_TILE)

    def init_state(self, rng_key: Tensor) -> MarketState:
        env_index = torch.arange(rng_key.shape[1], dtype=torch.float32, device=rng_key.device)
        memory = self.market.init_memory(rng_key)
        state = MarketState(
            env_index=env_index,
            rng_key=rng_key,
            episode_count=torch.zeros_like(env_index, dtype=torch.int32),
            is_done=torch.zeros_like(env_index),
            memory=memory,
            episode=self.market.start_episodes(memory, rng_key),
        )
        return clone_batched_tensors(state)  # `reset_sparse` writes in place.

    def step_without_reset(self, state: MarketState, action: Tensor) -> tuple[MarketState, StepOutput]:
        memory, episode, reward, done, metrics = self.market.step(state.memory, state.episode, action)
        was_done = state.is_done > 0
        output = StepOutput(
            observation=self._observe(memory, episode),
            reward=torch.where(was_done, 0, reward),
            terminated=done | was_done,
            terminal_stats=metrics,
        )
        return state._replace(is_done=output.terminated.float(), memory=memory, episode=episode), output

    def reset_dense(self, state: MarketState, reset_modes: Tensor) -> tuple[MarketState, Tensor]:
        needs_reset = state.needs_reset(reset_modes)
        keys = random.fold_in(state.rng_key, state.episode_count)
        masks_by_size = {len(needs_reset): needs_reset}

        def select(old: Tensor, new: Tensor) -> Tensor:
            size = old.shape[-1]
            if size not in masks_by_size:
                masks_by_size[size] = needs_reset.repeat(size // len(needs_reset))
            return tree_where(masks_by_size[size], new, old)

        episode = tree_map_batched(select, state.episode, self.market.start_episodes(state.memory, keys))
        state = _count_resets(state._replace(episode=episode), needs_reset)
        return state, self._observe(state.memory, episode)

    def reset_sparse(
        self, state: MarketState, reset_modes: Tensor, max_count: int | None = None
    ) -> tuple[MarketState, SparseResetOutput]:
        needs_reset = state.needs_reset(reset_modes)
        indices, is_selected = select_reset_indices(needs_reset, max_count)
        # As in `EnvDynamics`, the cast avoids invalid C++ for reads and writes through one index tensor.
        inputs = state.rng_key, state.episode_count, state.env_index
        rng_key, episode_count, env_index = tree_index(inputs, indices.int())
        episodes = self.market.start_episodes(state.memory, random.fold_in(rng_key, episode_count))
        entry_indices = _EntryIndices(indices, len(reset_modes))
        tree_map_batched(
            lambda old, new: old.index_copy_(old.dim() - 1, entry_indices[old.shape[-1]], new),
            state.episode,
            episodes,
        )
        output = SparseResetOutput(
            env_indices=env_index.int(),
            observations=self._observe(state.memory, episodes),
            pending_reset_modes=reset_modes * (needs_reset & ~is_selected),
        )
        return _count_resets(state, is_selected), output

    def compute_action_masks(self, state: MarketState) -> tuple[MarketState, Tensor]:
        masks = self.market.compute_action_masks(state.memory, state.episode)
        if masks is None:
            masks = state.is_done.new_ones(len(state.is_done), self.market.codec.output_count).bool()
        return state, masks

    def _observe(self, memory: Any, episode: Any) -> Tensor:
        features = self.market.observe(memory, episode)
        if self.use_asymmetric_critic:
            features = torch.cat([features, self.market.observe_privileged(memory, episode)])
        return features.T.contiguous()


class MarketPadding:
    """As `EnvPadding`. A tile has fewer environments, so that it holds as many threads as a bilateral one."""

    def __init__(self, num_envs: int, thread_count: int) -> None:
        self.tiling = Tiling([num_envs], [1 / thread_count])

    def add_padding(self, state: MarketState) -> MarketState:
        padded_state = select_envs(state, self.tiling.source_indices)
        env_index = torch.full_like(padded_state.env_index, self.tiling.num_envs)
        env_index[self.tiling.padded_indices] = state.env_index
        return padded_state._replace(env_index=env_index)

    def remove_padding(self, state: MarketState) -> MarketState:
        return select_envs(state, self.tiling.padded_indices)


class _EntryIndices(dict[int, Tensor]):
    """Maps the size of a last axis to its entries that belong to the environments `env_indices`."""

    def __init__(self, env_indices: Tensor, num_envs: int) -> None:
        super().__init__({num_envs: env_indices})
        self._num_envs = num_envs

    def __missing__(self, size: int) -> Tensor:
        env_indices = self[self._num_envs]
        offsets = torch.arange(0, size, self._num_envs, device=env_indices.device)
        self[size] = (offsets[:, None] + env_indices).flatten()
        return self[size]


def select_envs(state: MarketState, env_indices: Tensor) -> MarketState:
    """Return the state of the environments `env_indices`, which may repeat."""
    entry_indices = _EntryIndices(env_indices, len(state.env_index))
    return tree_map_batched(lambda tensor: tensor[..., entry_indices[tensor.shape[-1]]], state)


def _count_resets(state: MarketState, mask: Tensor) -> MarketState:
    return state._replace(episode_count=state.episode_count + mask, is_done=state.is_done * ~mask)

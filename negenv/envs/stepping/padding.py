"""Pads an environment's state to whole tiles, for compiled code on a CPU."""

import torch
from torch import Tensor

from negenv.compiler.layout import Tiling
from negenv.envs.stepping.dynamics import EnvState
from negenv.kernel.pytree import tree_index
from negenv.strategies.batching.layout import Blocks
from negenv.strategies.batching.pool import NegotiatorPool


class EnvPadding:
    """A padding environment is a copy of a real one, with the index `num_envs`. It is never autoreset."""

    def __init__(self, opponents: NegotiatorPool, num_envs: int) -> None:
        self._opponents = opponents
        self._blocks = opponents.layout.blocks
        if self._blocks is None:
            self.tiling = Tiling([num_envs])
            self._padded_blocks = None
        else:
            self.tiling = Tiling(self._blocks.sizes, opponents.layout.probabilities)
            self._padded_blocks = Blocks.from_sizes(self.tiling.padded_block_sizes)

    def add_padding(self, state: EnvState) -> EnvState:
        padded_state = self._select_envs(state, self.tiling.source_indices, self._padded_blocks)
        env_index = torch.full_like(padded_state.env_index, self.tiling.num_envs)
        env_index[self.tiling.padded_indices] = state.env_index
        return padded_state._replace(env_index=env_index)

    def remove_padding(self, state: EnvState) -> EnvState:
        return self._select_envs(state, self.tiling.padded_indices, self._blocks)

    def _select_envs(self, state: EnvState, indices: Tensor, blocks: Blocks | None) -> EnvState:
        opponent_memory = self._opponents.select_memory(state.opponent_memory, indices, blocks)
        selected_state = tree_index(state._replace(opponent_memory=None), indices)
        return selected_state._replace(opponent_memory=opponent_memory)

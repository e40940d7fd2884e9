"""Partitions a batch into tiles of one fixed size, so that all batch sizes can share compiled code.

A batch consists of blocks: ranges of environments that run different code. Each tile has the same number of
slots for a block, which is the block's *capacity*. In the *padded batch*, each block is extended to fill its
slots in all tiles. With n tiles, tile t holds the entries t, t + n, t + 2n and so on of the padded batch.
"""

import math
from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor

_MAX_ENVS_PER_TILE = 512
"""A tile stays in one core's cache through a step and its resets."""
_VECTOR_WIDTH = 16


class Tiling:
    """The tiles of a batch. The last slot of every tile is padding.

    Args:
        block_sizes: The number of environments in each block.
        block_fractions: The fraction of the batch that each block approximates. The capacities are computed
            from these, since exact sizes would make them depend on the batch size.

    Attributes:
        padded_block_sizes: The size of each block in the padded batch.
        padded_indices: [num_envs] each environment's index in the padded batch.
        source_indices: [tile_count × tile_size] for each entry of the padded batch, an environment of its
            block: its own, unless the entry is padding.
    """

    def __init__(self, block_sizes: Sequence[int], block_fractions: Sequence[float] = (1.0,)) -> None:
        self.num_envs = sum(block_sizes)
        envs_per_tile = min(1 << (self.num_envs - 1).bit_length(), _MAX_ENVS_PER_TILE)
        reserved_counts = [*[0] * (len(block_sizes) - 1), 1]
        capacities = [
            _VECTOR_WIDTH * math.ceil((fraction * envs_per_tile + reserved_count) / _VECTOR_WIDTH)
            for fraction, reserved_count in zip(block_fractions, reserved_counts, strict=True)
        ]
        self.tile_size = sum(capacities)
        self.tile_count = max(
            math.ceil(size / (capacity - reserved_count))
            for size, capacity, reserved_count in zip(block_sizes, capacities, reserved_counts, strict=True)
        )
        self.padded_block_sizes = [capacity * self.tile_count for capacity in capacities]

        padded_indices, source_indices = [], []
        starts, padded_starts = (
            accumulate(sizes, initial=0) for sizes in (block_sizes, self.padded_block_sizes)
        )
        for size, padded_size, start, padded_start in zip(
            block_sizes, self.padded_block_sizes, starts, padded_starts, strict=False
        ):
            padded_indices.append(padded_start + torch.arange(size))
            source_indices.append(start + torch.arange(padded_size) % size)
        self.padded_indices = torch.cat(padded_indices)
        self.source_indices = torch.cat(source_indices)

    def split(self, tensor: Tensor) -> Tensor:
        """Return the tiles [tile_count, ..., slots] of a padded batch, or of whole blocks of one."""
        return tensor.unflatten(-1, (-1, self.tile_count)).movedim(-1, 0)

    def merge(self, tiles: Tensor) -> Tensor:
        """Invert `split`."""
        return tiles.movedim(0, -1).flatten(-2)


def find_first_nonzero(mask: Tensor, count: int) -> Tensor:
    """Return the indices [count] of the first nonzero entries of `mask` [tile_size], whose values are 0 or 1.

    If there are fewer than `count`, the remaining indices are that of the tile's last (padding) slot.
    """
    # A two-level prefix sum. `cumsum` would split the compiled loop in two.
    groups = mask.view(-1, _VECTOR_WIDTH).float()
    prefix_sums = (_compute_prefix_sum(groups.T) + _compute_prefix_sum(groups.sum(1)) - groups.sum(1)).T
    is_before_match = prefix_sums.flatten() <= torch.arange(count)[:, None]
    return is_before_match.float().sum(1).clamp(max=len(mask) - 1).long()


def _compute_prefix_sum(values: Tensor) -> Tensor:
    """Return the inclusive prefix sum along axis 0, computed as a masked reduction."""
    indices = torch.arange(len(values)).view(-1, *[1] * (values.dim() - 1))
    return torch.where(indices[:, None] <= indices, values[:, None], 0).sum(0)

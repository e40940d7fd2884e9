"""How a batch's environments are divided among the members of a pool."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_MIN_ENVS_FOR_BLOCKS = 256
_MIN_BLOCK_SIZE = 2
# These four determine the member of each environment, so their values are part of every seeded result.
_ENVS_PER_SIZE_UNIT = 512
_MIN_UNITS_PER_BLOCK = 4
_PREFERRED_UNIT_MULTIPLE = 8
_MAX_ROUNDING_ERROR = 0.1


@dataclass(frozen=True)
class Blocks:
    """The contiguous environments of each member. `edges` has each block's start, then the batch size."""

    edges: tuple[int, ...]

    @classmethod
    def from_sizes(cls, sizes: Iterable[int]) -> Self:
        return cls(tuple(accumulate(sizes, initial=0)))

    @property
    def sizes(self) -> list[int]:
        return [stop - start for start, stop in pairwise(self.edges)]

    def scale_edges(self, num_envs: int) -> tuple[int, ...]:
        """Return the edges within `num_envs`: the batch, or a tile with equal parts of each block."""
        return tuple(edge * num_envs // self.edges[-1] for edge in self.edges)

    def split(self, values: Tensor) -> tuple[Tensor, ...]:
        """Split `values` [B] into one tensor for each member."""
        return values.tensor_split(self.edges[1:-1])

    def align_mask(self, mask: Tensor, alignment: int) -> Tensor:
        """Extend `mask` [B] so that its count in each block is a positive multiple of `alignment`."""
        aligned_masks = []
        for block_mask in self.split(mask):
            selected_count = int(block_mask.sum())
            extra_count = -selected_count % alignment if selected_count else alignment
            aligned_masks.append(block_mask | ((~block_mask).cumsum(0) <= extra_count))
        return torch.cat(aligned_masks)


@dataclass(frozen=True)
class BatchLayout:
    """With blocks, an environment runs only its own member. Without them, each episode samples one."""

    probabilities: tuple[float, ...]  # of each member
    blocks: Blocks | None

    @classmethod
    def from_weights(cls, weights: Sequence[float], num_envs: int, use_blocks: bool | None = None) -> Self:
        """Compute the layout of a batch.

        Args:
            weights: Each member's relative frequency.
            num_envs: The batch size.
            use_blocks: None selects blocks, of round sizes, if the batch is large enough to hold all members
                in proportion. With True, the sizes are as exact as possible.
        """
        probabilities = np.array(weights) / sum(weights)
        exact_sizes = num_envs * probabilities
        is_large = num_envs >= _MIN_ENVS_FOR_BLOCKS and exact_sizes.min() >= _MIN_BLOCK_SIZE
        blocks = None
        if use_blocks:
            blocks = Blocks.from_sizes(_apportion_envs(exact_sizes, multiple=1))
        elif use_blocks is None and is_large:
            blocks = Blocks.from_sizes(_round_block_sizes(exact_sizes, num_envs))
        return cls(tuple(probabilities.tolist()), blocks)

    def make_thresholds(self, device: torch.device) -> Tensor:
        """Return [members - 1, 1] where each later member starts: an index, or without blocks a quantile."""
        if self.blocks is None:
            thresholds = list(accumulate(self.probabilities[:-1]))
        else:
            thresholds = list(self.blocks.edges[1:-1])
        return torch.tensor(thresholds, dtype=torch.float32, device=device)[:, None]


def _round_block_sizes(exact_sizes: NDArray[np.float64], num_envs: int) -> list[int]:
    """Round to multiples of a power of 2 that grows with the batch, so that blocks fill whole vectors."""
    unit = 1 << (math.ceil(num_envs / _ENVS_PER_SIZE_UNIT) - 1).bit_length()
    while unit > 1 and exact_sizes.min() < _MIN_UNITS_PER_BLOCK * unit:
        unit //= 2
    sizes = _apportion_envs(exact_sizes, multiple=unit * _PREFERRED_UNIT_MULTIPLE)
    if np.abs(sizes / exact_sizes - 1).max() > _MAX_ROUNDING_ERROR:
        return _apportion_envs(exact_sizes, multiple=unit)
    return sizes


def _apportion_envs(exact_sizes: NDArray[np.float64], multiple: int) -> list[int]:
    """Round the sizes to multiples of `multiple` by largest remainder. The last block takes the rest."""
    num_envs = round(exact_sizes.sum())
    exact_units = exact_sizes / multiple
    units = np.floor(exact_units + 1e-9).astype(int)
    unassigned_count = num_envs // multiple - units.sum()
    by_decreasing_remainder = np.argsort(units - exact_units, kind="stable")
    units[by_decreasing_remainder[:unassigned_count]] += 1
    sizes: list[int] = (multiple * units[:-1]).tolist()
    return [*sizes, num_envs - sum(sizes)]

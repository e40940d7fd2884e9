"""The partition of a batch into tiles, and the staging buffers that convert to and from it."""

import numpy as np
import pytest
import torch

from negenv.compiler.inductor.buffers import create_staging_buffer
from negenv.compiler.layout import Tiling, find_first_nonzero


@pytest.mark.parametrize(
    ("num_envs", "expected_tile_size", "expected_tile_count"),
    [(2, 16, 1), (16, 32, 1), (17, 48, 1), (512, 528, 1), (527, 528, 1), (528, 528, 2), (4096, 528, 8)],
)
def test_tile_size_and_count(num_envs, expected_tile_size, expected_tile_count):
    tiling = Tiling([num_envs])
    assert (tiling.tile_size, tiling.tile_count) == (expected_tile_size, expected_tile_count)


@pytest.mark.parametrize("block_sizes", [(75, 225), (256, 768), (1000, 3099), (16_384, 49_152)])
def test_each_tile_has_the_same_slots_for_each_block_and_ends_with_padding(block_sizes):
    tiling = Tiling(block_sizes, (0.25, 0.75))
    env_indices = torch.arange(sum(block_sizes))
    assert torch.equal(tiling.source_indices[tiling.padded_indices], env_indices)

    tiles = tiling.split(tiling.source_indices)
    assert torch.equal(tiling.merge(tiles), tiling.source_indices)
    assert tiles.shape[1] == 128 + 400
    assert (tiles[:, :128] < block_sizes[0]).all()
    assert (tiles[:, 128:] >= block_sizes[0]).all()
    last_slots = tiling.split(torch.arange(tiles.numel()))[:, -1]
    assert not torch.isin(last_slots, tiling.padded_indices).any()


@pytest.mark.parametrize("density", [0, 0.02, 0.5, 1])
def test_find_first_nonzero_returns_ordered_indices_then_the_padding_index(density):
    mask = np.random.default_rng(0).random(528) < density
    expected_indices = [*np.flatnonzero(mask), *[527] * 32][:32]
    assert find_first_nonzero(torch.from_numpy(mask), 32).tolist() == expected_indices


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.bool])
@pytest.mark.parametrize("block_sizes", [(512, 512), (700, 701)])
def test_tiled_staging_buffer_holds_each_env_in_its_slot_and_restores_the_batch(block_sizes, dtype):
    tiling = Tiling(block_sizes, (0.5, 0.5))
    values = (torch.arange(3 * tiling.num_envs) % 7).view(3, -1).T.to(dtype)
    buffer = create_staging_buffer((tiling.tile_size, 3), values, tiling)
    buffer.write(values)
    padded_batch = tiling.merge(buffer.tensor.transpose(1, 2)).T
    assert torch.equal(padded_batch[tiling.padded_indices].to(dtype), values)
    assert buffer.read().dtype == dtype
    assert torch.equal(buffer.read(), values)

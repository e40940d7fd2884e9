"""Staging buffers: tensors at fixed addresses, which hold the arguments and results of compiled code."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from negenv.compiler.layout import Tiling


class StagingBuffer:
    """A buffer of `shape`, with the dtype and device of `template`."""

    def __init__(self, shape: Sequence[int], template: Tensor) -> None:
        self.tensor = torch.zeros(tuple(shape), dtype=template.dtype, device=template.device)

    def write(self, values: Tensor) -> None:
        """Copy `values` into the buffer."""
        self.tensor.copy_(values)

    def read(self) -> Tensor:
        """Return a copy of the contents."""
        return self.tensor.clone()


class CpuStagingBuffer(StagingBuffer):
    """Copies with NumPy, which has less overhead."""

    def __init__(self, shape: Sequence[int], template: Tensor) -> None:
        super().__init__(shape, template)
        self._array = self.tensor.numpy()

    def write(self, values: Tensor) -> None:
        self._array[...] = values.numpy()

    def read(self) -> Tensor:
        return torch.from_numpy(self._array.copy())


class TiledStagingBuffer(StagingBuffer):
    """Holds [tile_count, *tile_shape], and reads and writes CPU tensors whose axis 0 covers all tiles.

    If `tile_shape[0]` is the tile size, axis 0 is the batch without its padding. Otherwise it has
    `tile_shape[0]` entries from each tile.
    """

    def __init__(self, tile_shape: Sequence[int], template: Tensor, tiling: Tiling) -> None:
        self._is_mask = template.dtype == torch.bool  # Vectorized kernels store float32 faster.
        super().__init__((tiling.tile_count, *tile_shape), template.float() if self._is_mask else template)
        rows_per_tile, *row_shape = tile_shape
        self._rows = self.tensor.numpy().reshape(-1, *row_shape)
        self._row_indices = np.arange(len(self._rows))
        if rows_per_tile == tiling.tile_size:
            slots, tiles = np.divmod(tiling.padded_indices.numpy(), tiling.tile_count)
            self._row_indices = tiles * rows_per_tile + slots

    def write(self, values: Tensor) -> None:
        rows = np.ascontiguousarray(values.numpy(), self._rows.dtype)
        _view_rows_as_scalars(self._rows)[self._row_indices] = _view_rows_as_scalars(rows)

    def read(self) -> Tensor:
        rows = self._rows.take(self._row_indices, axis=0, mode="clip")  # "clip" skips the bounds check.
        return torch.from_numpy(rows.astype(bool) if self._is_mask else rows)


def _view_rows_as_scalars(array: np.ndarray) -> np.ndarray:
    """Return a vector with one opaque element for each row, so that NumPy's inner loop runs over the rows."""
    return array.reshape(-1).view((np.void, array[0].nbytes)) if array.ndim > 1 else array


def create_staging_buffer(shape: Sequence[int], template: Tensor, tiling: Tiling | None) -> StagingBuffer:
    """Return a buffer for tensors like `template`. With a `tiling`, `shape` is that of one tile."""
    if tiling is not None:
        return TiledStagingBuffer(shape, template, tiling)
    if template.device.type == "cpu":
        return CpuStagingBuffer(shape, template)
    return StagingBuffer(shape, template)
